//! What the three large clouds' type names say.

use super::Record;
use crate::catalog::Arch;

/// A name such as `Standard_D4ads_v5`.
struct AzureName<'a> {
    series: &'a str,
    number: u32,
    /// Starts with a hyphen where the vCPUs are constrained.
    features: &'a str,
    version: u32,
}

fn azure(name: &str) -> Option<AzureName<'_>> {
    let size = name.strip_prefix("Standard_").or(name.strip_prefix("Basic_"))?;
    let (size, version) = size.rsplit_once("_v").map_or((size, Some(1)), |(size, v)| (size, v.parse().ok()));
    let (series, rest) = size.split_at(size.find(|c: char| c.is_ascii_digit())?);
    let (number, features) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some(AzureName { series, number: number.parse().ok()?, features, version: version? })
}

/// The letters before the generation, and those after it: `c7gd.large` gives `c` and `gd`.
fn aws(name: &str) -> Option<(&str, &str)> {
    let (family, size) = name.split_once('.')?;
    let is_size = ["nano", "micro", "small", "medium", "large", "metal"].iter().any(|word| size.contains(word));
    let (class, rest) = family.split_once(|c: char| c.is_ascii_digit()).filter(|_| is_size)?;
    Some((class, rest.split('-').next()?))
}

fn gcp_series(name: &str) -> &str {
    name.split('-').next().unwrap_or(name)
}

/// The cloud that most of the names belong to.
pub(super) fn provider(records: &[Record]) -> Option<&'static str> {
    let is_gcp = |name: &str| {
        let series = gcp_series(name).as_bytes();
        let is_series = (2..=3).contains(&series.len()) && series[1].is_ascii_digit();
        is_series && ["-standard-", "-highmem-", "-highcpu-", "-highgpu-"].iter().any(|class| name.contains(class))
    };
    let most =
        |is_theirs: &dyn Fn(&str) -> bool| 2 * records.iter().filter(|r| is_theirs(&r.name)).count() > records.len();
    let clouds = [
        ("azure", most(&|name| azure(name).is_some())),
        ("aws", most(&|name| aws(name).is_some())),
        ("gcp", most(&is_gcp)),
    ];
    clouds.into_iter().find(|(_, is_theirs)| *is_theirs).map(|(cloud, _)| cloud)
}

/// vCPUs and GiB, for those of Azure's D, E and F sizes that follow their series' fixed ratio.
pub(super) fn size(provider: &str, name: &str) -> Option<(f64, f64)> {
    let AzureName { series, number, features, version } = azure(name).filter(|_| provider == "azure")?;
    features.chars().all(|feature| "adlmps".contains(feature)).then_some(())?;
    let is_ampere = features.contains('p') && version == 5;
    let (gib_per_vcpu, most_vcpus) = match (series, version, features.contains('l'), features.contains('m')) {
        ("D", 5.., true, false) => (2, 96),
        ("D", 3.., false, false) => (4, if is_ampere { 48 } else { 96 }),
        ("E", 3.., false, false) if is_ampere => (8, 20),
        ("E", 3.., false, false) => (8, if version >= 5 { 64 } else { 48 }),
        ("F", 2, false, false) => (2, 72),
        ("F", 6.., true, false) => (2, 64),
        ("F", 6.., false, false) => (4, 64),
        ("F", 6.., false, true) => (8, 64),
        _ => return None,
    };
    (number <= most_vcpus).then(|| (f64::from(number), f64::from(number * gib_per_vcpu)))
}

/// Why a type's row would mislead.
pub(super) fn unusable(provider: &str, record: &Record) -> Option<&'static str> {
    let name = &*record.name;
    let has_gpu = provider == "gcp" && ["a2", "a3", "a4", "a4x", "g2", "g4"].contains(&gcp_series(name));
    let reasons = [
        (name.contains("metal") || provider == "aws" && name.starts_with("mac"), "of bare metal"),
        (has_gpu && record.gpu.is_none(), "with GPUs that the list does not count, or does not price"),
        (provider == "gcp" && name.contains("custom-"), "custom types"),
        (record.size.is_some_and(|(_, memory)| memory < 1.0), "with under 1 GiB, which the OS takes"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

pub(super) fn arch(provider: &str, name: &str) -> Arch {
    let is_arm = match provider {
        "aws" => aws(name).is_some_and(|(class, features)| class == "a" || features.starts_with('g')),
        "gcp" => gcp_series(name).len() == 3 && gcp_series(name).ends_with('a'),
        "azure" => azure(name).is_some_and(|name| name.features.split('_').next().is_some_and(|f| f.contains('p'))),
        _ => false,
    };
    if is_arm { Arch::Arm64 } else { Arch::X86_64 }
}

/// Whether it cannot count on all of its vCPUs all of the time.
pub(super) fn is_burstable(provider: &str, name: &str) -> bool {
    match provider {
        "aws" => aws(name).is_some_and(|(class, _)| class == "t") || name.contains("-flex."),
        "gcp" => ["-micro", "-small", "-medium"].iter().any(|size| name.ends_with(size)),
        "azure" => azure(name).is_some_and(|name| name.series == "B"),
        _ => false,
    }
}

pub(super) fn is_previous(provider: &str, name: &str) -> bool {
    match provider {
        "aws" => ["a1", "c1", "c3", "cr1", "g2", "i2", "m1", "m2", "m3", "r3", "t1"]
            .contains(&name.split('.').next().unwrap_or("")),
        "gcp" => ["n1", "f1", "g1"].contains(&gcp_series(name)),
        "azure" => azure(name).is_some_and(|name| match name.series {
            "A" | "G" | "GS" | "DS" => true,
            "D" | "E" => name.version <= 4,
            "F" => name.version == 1,
            _ => false,
        }),
        _ => false,
    }
}

/// Google's rates for each successive quarter of a month of use.
pub(super) fn sustained_use(provider: &str, name: &str) -> Option<[f64; 4]> {
    match gcp_series(name) {
        "n1" | "m1" | "m2" if provider == "gcp" => Some([1.0, 0.8, 0.6, 0.4]),
        "n2" | "n2d" | "c2" if provider == "gcp" => Some([1.0, 0.8678, 0.733, 0.6]),
        _ => None,
    }
}
