//! From a spec to the files of an experiment.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;

use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::design::Design;
use super::folder::files_under;
use super::spec::{Component, Spec, WORKLOAD, check_variable};
use super::templates::Templates;
use crate::base::input::{InputError, Source, suggest};
use crate::base::units::Millis;

const MOST_COPIED_BYTES: u64 = 1 << 30;

/// Scripts that run an experiment by themselves.
#[derive(Debug, Clone)]
pub struct Experiment {
    /// `run.sh`, and all that it needs.
    pub files: Vec<GeneratedFile>,
    /// The machines that it creates and their price, where it creates any.
    pub bill: Option<String>,
}

/// One file of an experiment.
#[derive(Debug, Clone, Hash)]
pub struct GeneratedFile {
    /// Within the experiment's folder.
    pub name: String,
    /// Its bytes.
    pub content: Vec<u8>,
    /// For a copy of a program.
    pub is_executable: bool,
}

fn generated(name: String, text: String) -> GeneratedFile {
    GeneratedFile { name, content: text.into_bytes(), is_executable: false }
}

/// The files that settings name.
fn copies(design: &Design, folder: &Path) -> Result<Vec<GeneratedFile>, InputError> {
    let named = design.deployments.iter().flatten().flat_map(|(_, component)| {
        let path = |key: &String| component.settings.get(key)?.as_str().filter(|path| !path.is_empty());
        component.paths.iter().filter_map(move |key| Some((format!("files/{}/{key}", component.name), path(key)?)))
    });
    let (named, mut copies, mut bytes) = (named.unique().collect_vec(), Vec::new(), 0);
    if let Some((place, _)) = named.iter().duplicates_by(|named| &named.0).next() {
        return Err(InputError::new(format!("a path cannot be a factor: {place}")));
    }
    for (place, root) in named {
        for (relative, path) in files_under(&folder.join(root))? {
            let unreadable = |error| InputError::new(format!("cannot read {}: {error}", path.display()));
            let metadata = path.metadata().map_err(unreadable)?;
            bytes += metadata.len();
            if bytes > MOST_COPIED_BYTES {
                return Err(InputError::new(format!(
                    "the files to copy are past the limit of 1 GiB at {}",
                    path.display()
                )));
            }
            #[cfg(unix)]
            let is_executable = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
            #[cfg(not(unix))]
            let is_executable = false;
            let name =
                format!("{place}/{}", relative.to_string_lossy().replace('\\', "/")).trim_end_matches('/').to_owned();
            copies.push(GeneratedFile { name, content: std::fs::read(&path).map_err(unreadable)?, is_executable });
        }
    }
    Ok(copies)
}

fn all_nodes(component: &Component) -> impl Iterator<Item = &String> {
    component.nodes.iter().chain(&component.replicas)
}

/// One stage for each component, in the order of their dependencies, and then the plan.
fn deployment(
    number: usize,
    components: &[(usize, Component)],
    templates: &Templates,
    shared: &Value,
) -> Result<Vec<GeneratedFile>, InputError> {
    let (mut files, mut levels) = (Vec::new(), BTreeMap::<usize, Vec<&String>>::new());
    for (level, component) in components {
        let uses = component
            .uses
            .iter()
            .filter_map(|name| components.iter().map(|other| &other.1).find(|other| other.name == *name));
        let (settings, uses) = (Serde(&component.settings), Serde(uses.collect_vec()));
        let context =
            context! { component => Serde(component), settings, uses, deployment => number, ..shared.clone() };
        let text = templates.render(&format!("components/{}.sh", component.r#type), &context)?;
        files.push(generated(format!("deployments/{number}/{}.sh", component.name), text));
        if component.name != WORKLOAD {
            levels.entry(*level).or_default().extend(&component.nodes);
            component.replicas.iter().for_each(|replica| levels.entry(level + 1).or_default().push(replica));
        }
    }
    let (nodes, levels) =
        (components.iter().rev().flat_map(|part| all_nodes(&part.1)).collect_vec(), levels.into_values().collect_vec());
    let plan = templates.render("plan.sh", &context! { nodes => Serde(nodes), levels => Serde(levels) })?;
    files.push(generated(format!("deployments/{number}/the-plan.sh"), plan));
    Ok(files)
}

impl Experiment {
    /// Reads a spec, and writes its scripts in memory.
    pub fn generate(spec: impl AsRef<Path>) -> Result<Experiment, InputError> {
        let source = Source::read(spec.as_ref())?;
        let path = std::path::absolute(spec).map_err(|error| InputError::new(error.to_string()))?;
        let (folder, mut spec) = (path.parent().unwrap_or(&path), source.parse_toml::<Spec>()?);
        let mut templates = Templates::load(spec.templates.as_ref().map(|own| folder.join(own)).as_deref())?;
        let platform = source.convert_or(&spec.platform, "local", |name| {
            let known =
                templates.names("platforms", ".sh").filter(|name| !["cloud", "over-ssh"].contains(name)).collect_vec();
            let (name, hosts, addresses) = (name.to_lowercase(), spec.ssh.hosts.len(), spec.ssh.addresses.len());
            match &*name {
                "ssh" if hosts == 0 || !spec.ssh.hosts.iter().all_unique() => {
                    Err("give different `hosts` under [ssh]".to_owned())
                }
                "ssh" if addresses > 0 && addresses != hosts => {
                    Err("under [ssh], give one address for each host".to_owned())
                }
                _ if known.contains(&&*name) => Ok(name),
                _ => Err(format!("unknown platform `{name}`: {}", suggest(&name, known))),
            }
        })?;
        spec.secrets
            .0
            .iter()
            .try_for_each(|name| check_variable(name))
            .map_err(|message| InputError::new(format!("under `secrets`, {message}")))?;
        for path in
            [&mut spec.ssh.key, &mut spec.ssh.known_hosts].into_iter().flatten().filter(|path| !path.starts_with('~'))
        {
            *path = folder.join(&*path).to_string_lossy().into_owned();
        }
        let (design, machines) = (Design::new(&spec, &source, &templates)?, spec.machines.on(&platform, folder)?);
        let components = design.deployments.iter().flatten().map(|part| &part.1);
        let packages_by_node: BTreeMap<_, _> =
            components.flat_map(|part| all_nodes(part).map(|node| (node, &part.packages))).collect();
        let bill = machines.as_ref().map(|machines| machines.bill.clone());
        let shared = context! {
            repetitions => spec.repetitions.map_or(1, std::num::NonZero::get),
            ready_within => spec.ready_within.unwrap_or(Millis::MINUTE * 3).seconds().ceil() as i64,
            packages => Serde(packages_by_node.values().copied().flatten().unique().collect_vec()),
            all_nodes => Serde(packages_by_node.keys().collect_vec()),
            packages_by_node => Serde(&packages_by_node),
            secrets => Serde(&spec.secrets.0),
            header => &design.header,
            scenarios => Serde(&design.scenarios),
            ssh => Serde(&spec.ssh),
            machines => Serde(&machines),
            bill => bill.clone(),
            spec_folder => folder.to_string_lossy().into_owned(),
        };
        let aspects = [spec.os.as_deref().unwrap_or("debian"), "monitoring", "logging"]
            .into_iter()
            .chain(spec.aspects.0.iter().map(String::as_str));
        for aspect in [format!("platforms/{platform}.sh")]
            .into_iter()
            .chain(aspects.unique().map(|name| format!("aspects/{name}.sh")))
        {
            templates.add_aspect(&aspect, &shared)?;
        }
        let mut files = copies(&design, folder)?;
        for (number, components) in (1..).zip(&design.deployments) {
            files.extend(deployment(number, components, &templates, &shared)?);
        }
        let resources = [
            ("node.sh".to_owned(), "node.sh"),
            (format!("platforms/{platform}.tf"), "tofu/main.tf"),
            (format!("platforms/{platform}.yml"), "compose.yml"),
        ];
        for (template, name) in resources.into_iter().filter(|resource| templates.source(&resource.0).is_some()) {
            files.push(generated(name.to_owned(), templates.render(&template, &shared)?));
        }
        // Further repetitions may join the results. Anything else that changes makes another experiment.
        let once = templates.render("run.sh", &context! { repetitions => 1, ready_within => 0, ..shared.clone() })?;
        let fingerprint = format!("{:016x}", rustc_hash::FxBuildHasher.hash_one((&files, once)));
        files.push(generated(
            "run.sh".to_owned(),
            templates.render("run.sh", &shared)?.replacen("@FINGERPRINT@", &fingerprint, 1),
        ));
        Ok(Experiment { files, bill })
    }
}
