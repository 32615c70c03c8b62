//! What was detected, as the start of another file.

use std::str::FromStr;

use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, context};
use toml_edit::{Array, DocumentMut, Item, Table, Value, value};

use super::detected::{Detected, Service};
use crate::base::input::{InputError, keyword, suggest};
use crate::base::toml_text::{comment, number, parent_table};

/// What to write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DetectedAs {
    /// An experiment's spec.
    Spec,
    /// A Compose file.
    Compose,
    /// The `[resources]` of a problem.
    Resources,
}

impl FromStr for DetectedAs {
    type Err = String;

    fn from_str(text: &str) -> Result<DetectedAs, String> {
        keyword(
            text,
            "target",
            &[("spec", DetectedAs::Spec), ("compose", DetectedAs::Compose), ("resources", DetectedAs::Resources)],
        )
    }
}

impl Detected {
    /// Of alternatives, only one is written: that of `profile`, or else that of no profile, or else the first.
    pub fn write(&self, target: DetectedAs, profile: Option<&str>) -> Result<String, InputError> {
        let profiles =
            self.services.iter().flat_map(|service| &service.profiles).map(String::as_str).unique().collect_vec();
        if let Some(unknown) = profile.filter(|profile| !profiles.contains(profile)) {
            return Err(InputError::new(format!("there is no profile `{unknown}`: {}", suggest(unknown, profiles))));
        }
        let rank = |service: &&Service| {
            (!service.profiles.iter().any(|own| Some(&**own) == profile), !service.profiles.is_empty())
        };
        let (mut chosen, mut head): (Vec<&Service>, _) = (Vec::new(), String::new());
        for service in self.services.iter().sorted_by_key(rank) {
            match chosen.iter().find(|other| service.alternatives.contains(&other.name)) {
                Some(other) => {
                    head += &comment(&format!(
                        "{} is left out, as an alternative to {} (--profile).",
                        service.name, other.name
                    ))
                }
                None => chosen.push(service),
            }
        }
        Ok(head
            + &match target {
                DetectedAs::Spec => spec(&chosen).to_string(),
                DetectedAs::Compose => {
                    compose(&chosen).map_err(|error| InputError::new(format!("in a template: {error}")))?
                }
                DetectedAs::Resources => resources(&chosen).to_string(),
            })
    }
}

fn found(service: &Service) -> String {
    comment(&format!("Found at {}:{}.", service.evidence[0].file, service.evidence[0].line))
}

fn resources(services: &[&Service]) -> DocumentMut {
    let mut resources = parent_table();
    for (index, service) in services.iter().enumerate() {
        let mut resource = Table::new();
        let system = service.system.as_ref().map(|system| comment(&format!("As a {system}."))).unwrap_or_default();
        resource.decor_mut().set_prefix(format!("{}{}{system}", if index > 0 { "\n" } else { "" }, found(service)));
        for (key, size) in [("cpu", service.middleware.cpu), ("memory", service.middleware.memory)] {
            let Some(size) = size.map(|size| size * f64::from(1 + service.replicas)) else { continue };
            resource[key] = value(number(size).decorated(" ", " # a guess"));
        }
        if service.kind == "browser" {
            resource["service"] = value("browser");
        }
        resources[&service.name] = Item::Table(resource);
    }
    let mut document = DocumentMut::new();
    document["resources"] = Item::Table(resources);
    document
}

fn compose(services: &[&Service]) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // A string of JSON is one of YAML too.
    environment.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
    let described = |service: &&Service| {
        let middleware = &service.middleware;
        Some(context! {
            name => service.name.clone(),
            found => Serde(found(service).lines().collect_vec()),
            image => middleware.image.clone()?,
            port => middleware.port,
            environment => Serde(&middleware.environment),
            cpus => middleware.cpu.map(|cpu| cpu.to_string()),
            mebibytes => middleware.memory.map(|gib| format!("{:.0}", gib * 1024.0)),
            has_replicas => service.system.is_some(),
        })
    };
    let services = services.iter().filter_map(described).collect_vec();
    environment.render_str(include_str!("../../../templates/detected-compose.yml"), context! { services })
}

fn spec(services: &[&Service]) -> DocumentMut {
    let has =
        |component: &str| services.iter().any(|service| service.middleware.component.as_deref() == Some(component));
    let is_backing = |service: &&&Service| !["browser", "web server", "application server"].contains(&&*service.kind);
    let (mut components, mut used) = (parent_table(), Array::new());
    // What goes above the next table. A service that no template runs is only a comment there.
    let mut above = String::new();
    for service in services.iter().filter(is_backing) {
        let name: String = service.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        above += &format!("\n{}", found(service));
        let Some(kind) = &service.middleware.component else {
            above +=
                &comment("No template runs this: give a command that listens on $HOST:$PORT, and add it to `uses`.");
            above += &(comment(&format!("[components.{name}]")) + &comment("type = \"command\""));
            continue;
        };
        let mut component = Table::from_iter([("type", kind)]);
        component.decor_mut().set_prefix(std::mem::take(&mut above));
        if service.system.is_some() {
            component["replicas"] = value(i64::from(service.replicas));
        }
        components[&name] = Item::Table(component);
        used.push(name);
    }
    let mut app = application(has("tomcat"), used);
    app.decor_mut().set_prefix(above + "\n");
    components["app"] = Item::Table(app);
    if has("nginx") {
        components["nginx"] = Item::Table(Table::from_iter([("uses", Value::from_iter(["app"]))]));
    }
    let target = if has("nginx") { "nginx" } else { "app" };
    let mut document = DocumentMut::new();
    document["platform"] = value("local");
    document["components"] = Item::Table(components);
    document["workload"] = Item::Table(Table::from_iter([("target", target), ("path", "/")]));
    document["factors"] = Item::Table(Table::from_iter([("clients", Value::from_iter([4, 16]))]));
    document
}

/// The application's own component, with a comment where the user has to fill it in.
fn application(is_on_tomcat: bool, used: Array) -> Table {
    let mut app = Table::from_iter([("type", if is_on_tomcat { "tomcat" } else { "command" })]);
    let (key, remark) = if is_on_tomcat {
        ("uses", "app = \"target/app.war\"")
    } else {
        app["command"] = value("echo Give the command that starts the application. >&2; exit 1");
        ("command", "It gets $HOST and $PORT to listen on, and $NAME_URL for each that it uses.")
    };
    app["uses"] = value(used);
    if let Some(mut key) = app.key_mut(key) {
        key.leaf_decor_mut().set_prefix(comment(remark));
    }
    app
}
