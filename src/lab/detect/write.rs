//! What was detected, as the start of another file.

use std::str::FromStr;

use itertools::Itertools;

use super::detected::{Detected, Service};
use crate::base::input::{InputError, keyword, suggest};
use crate::base::toml_text::{comment, quoted};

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
                DetectedAs::Spec => spec(&chosen),
                DetectedAs::Compose => compose(&chosen),
                DetectedAs::Resources => chosen.iter().map(|service| resource(service)).join("\n"),
            })
    }
}

fn found(service: &Service) -> String {
    comment(&format!("Found at {}:{}.", service.evidence[0].file, service.evidence[0].line))
}

fn resource(service: &Service) -> String {
    let sizes = [("cpu", service.middleware.cpu), ("memory", service.middleware.memory)];
    let sizes = sizes
        .iter()
        .filter_map(|(key, size)| Some(format!("{key} = {} # a guess\n", (*size)? * f64::from(1 + service.replicas))));
    let system = service.system.as_ref().map(|system| comment(&format!("As a {system}."))).unwrap_or_default();
    let supplied = if service.kind == "browser" { "service = \"browser\"\n" } else { "" };
    format!("{}{system}[resources.{}]\n{}{supplied}", found(service), quoted(&service.name), sizes.collect::<String>())
}

fn compose(services: &[&Service]) -> String {
    let service = |service: &&Service| {
        let (middleware, json) = (&service.middleware, |text: &str| serde_json::Value::from(text).to_string());
        let mut lines = vec![format!("image: {}", json(middleware.image.as_ref()?))];
        lines.extend(middleware.port.map(|port| format!("ports: [\"127.0.0.1:{port}:{port}\"]")));
        lines.extend(
            (!middleware.environment.is_empty())
                .then(|| format!("environment: {}", serde_json::json!(middleware.environment))),
        );
        lines.extend(middleware.cpu.map(|cpu| format!("cpus: {cpu} # a guess")));
        lines.extend(middleware.memory.map(|gib| format!("mem_limit: {:.0}m # a guess", gib * 1024.0)));
        lines.extend(
            service.system.as_ref().map(|_| "# A hint calls for replicas, which only --to spec sets up.".to_owned()),
        );
        let found = found(service).lines().map(|line| format!("  {line}\n")).join("");
        Some(format!("{found}  {}:\n    {}\n", json(&service.name), lines.join("\n    ")))
    };
    let services = services.iter().filter_map(service).join("");
    format!("services:{}", if services.is_empty() { " {}\n".to_owned() } else { format!("\n{services}") })
}

fn spec(services: &[&Service]) -> String {
    let (mut text, mut used) = ("platform = \"local\"\n".to_owned(), Vec::new());
    let has =
        |component: &str| services.iter().any(|service| service.middleware.component.as_deref() == Some(component));
    for service in
        services.iter().filter(|service| !["browser", "web server", "application server"].contains(&&*service.kind))
    {
        let name: String = service.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let replicas =
            service.system.as_ref().map(|_| format!("replicas = {}\n", service.replicas)).unwrap_or_default();
        text += &format!("\n{}", found(service));
        text += &match &service.middleware.component {
            Some(component) => format!("[components.{name}]\ntype = {}\n{replicas}", quoted(component)),
            None => format!(
                "# No template runs this: give a command that listens on $HOST:$PORT, and add it to `uses`.\n# [components.{name}]\n# type = \"command\"\n"
            ),
        };
        used.extend(service.middleware.component.as_ref().map(|_| quoted(&name)));
    }
    let app = match has("tomcat") {
        true => "type = \"tomcat\"\n# app = \"target/app.war\"",
        false => {
            "type = \"command\"\n# It gets $HOST and $PORT to listen on, and $NAME_URL for each that it uses.\ncommand = \"echo Give the command that starts the application. >&2; exit 1\""
        }
    };
    text += &format!("\n[components.app]\n{app}\nuses = [{}]\n", used.join(", "));
    text += if has("nginx") { "\n[components.nginx]\nuses = [\"app\"]\n" } else { "" };
    text + &format!(
        "\n[workload]\ntarget = \"{}\"\npath = \"/\"\n\n[factors]\nclients = [4, 16]\n",
        if has("nginx") { "nginx" } else { "app" }
    )
}
