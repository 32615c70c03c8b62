//! The built-in offer that a job's labels stand for. A label that does not prove one is kept as it is.

use crate::base::input::regex;

/// The group of the runners that every repository has. Any other holds runners that the account has named itself.
const STANDARD_GROUP: &str = "GitHub Actions";

/// Absent where the listing has no labels.
pub(super) fn github(labels: &[impl AsRef<str>], group: Option<&str>) -> Option<String> {
    let own_group = group.filter(|group| !["", STANDARD_GROUP].contains(group));
    let [label] = labels else { return joined(labels) };
    let (label, lower) = (label.as_ref(), label.as_ref().to_lowercase());
    Some(match (standard(&lower), own_group) {
        (Some(offer), None) => format!("github/{offer}"),
        // The name alone would be read back as the standard runner's.
        (Some(_), Some(group)) => format!("{label} in {group}"),
        (None, _) => larger(&lower).map(|offer| format!("github/{offer}")).or_else(|| joined(labels))?,
    })
}

/// A cell of the timings table. One bare label is read as GitHub would.
pub(super) fn in_table(cell: &str) -> String {
    github(&[cell], None).filter(|_| !cell.contains([',', ' '])).unwrap_or_else(|| cell.to_owned())
}

/// Some controllers put the id of its run into each label, which would make every job's runner another.
fn joined(labels: &[impl AsRef<str>]) -> Option<String> {
    let joined = itertools::join(labels.iter().map(AsRef::as_ref), ",");
    (!labels.is_empty()).then(|| regex!(r"\d{6,}").replace_all(&joined, "*").into_owned())
}

fn standard(label: &str) -> Option<&'static str> {
    let (system, rest) = label.split_once('-')?;
    let (version, variant) = rest.split_once('-').unwrap_or((rest, ""));
    let number = version.parse::<f64>().ok();
    (version == "latest" || number.is_some() && (system != "ubuntu" || version.contains('.'))).then_some(())?;
    Some(match (system, variant) {
        ("ubuntu", "") => "ubuntu-latest",
        ("ubuntu", "arm") => "ubuntu-24.04-arm",
        ("windows", "") => "windows-latest",
        ("windows", studio) if studio.starts_with("vs20") => "windows-latest",
        ("windows", "arm") => "windows-11-arm",
        // Up to version 13, the plain label meant Intel.
        ("macos", "") if number.is_none_or(|number| number >= 14.0) => "macos-latest",
        ("macos", "" | "intel") => "macos-15-intel",
        _ => return None,
    })
}

/// A larger runner has whatever name its owner gave it, and most say their size.
fn larger(label: &str) -> Option<String> {
    if let Some(size) = regex!(r"^macos-(?:latest|\d+)-(x?large)$").captures(label) {
        return Some(format!("macos-latest-{}", &size[1]));
    }
    let named = regex!(r"^(ubuntu|linux|windows)(?:.*[-_])?(4|8|16|32|64|96)[-_]?cores?(?:[-_]|$)").captures(label)?;
    let has = |words: &[&str]| label.split(['-', '_']).any(|word| words.contains(&word));
    let family = match (&named[1], has(&["arm", "arm64"])) {
        _ if has(&["gpu"]) => return None,
        ("windows", true) => return None,
        ("windows", false) => "windows-latest",
        (_, true) => "ubuntu-arm",
        (_, false) => "ubuntu-latest",
    };
    Some(format!("{family}-{}-cores", &named[2]))
}

/// A job without a tag for a size gets GitLab.com's small runner, unless the runner's description names another.
pub(super) fn gitlab(tags: &[String], description: &str) -> Option<String> {
    let is_hosted = description.contains("runners-manager") && description.contains("gitlab.com");
    let mut sizes = tags.iter().map(String::as_str).chain(description.split('.').filter(|_| is_hosted));
    match sizes.find(|size| size.starts_with("saas-")).or(is_hosted.then_some("saas-linux-small-amd64")) {
        Some(size) => Some(format!("gitlab/{size}")),
        // The tag alone would be read back as GitHub's label.
        None => joined(tags).map(|tag| if in_table(&tag) == tag { tag } else { format!("{tag} in GitLab") }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_an_offer_only_where_it_proves_one() {
        let labels = [
            ("ubuntu-22.04", "GitHub Actions", "github/ubuntu-latest"),
            ("ubuntu-24.04-arm", "", "github/ubuntu-24.04-arm"),
            ("Windows-2022", "", "github/windows-latest"),
            ("macos-13", "", "github/macos-15-intel"),
            ("macos-14", "", "github/macos-latest"),
            ("macos-15-xlarge", "Default", "github/macos-latest-xlarge"),
            ("ubuntu-22.04-16core", "Default", "github/ubuntu-latest-16-cores"),
            ("linux-arm64-8-cores", "Default", "github/ubuntu-arm-8-cores"),
            ("windows-latest-8-cores", "Default", "github/windows-latest-8-cores"),
            ("ubuntu-latest", "Big ones", "ubuntu-latest in Big ones"),
            ("ubuntu-large", "Default", "ubuntu-large"),
            ("ubuntu-large", "", "ubuntu-large"),
            ("ubuntu-16", "Default", "ubuntu-16"),
            ("ubuntu-gpu-4-cores", "Default", "ubuntu-gpu-4-cores"),
            ("ubuntu-48-cores", "Default", "ubuntu-48-cores"),
            ("runs-on=1234567890/runner=2cpu-linux-x64", "Default", "runs-on=*/runner=2cpu-linux-x64"),
            ("buildjet-4vcpu-ubuntu-2204", "Default", "buildjet-4vcpu-ubuntu-2204"),
        ];
        for (label, group, offer) in labels {
            assert_eq!(github(&[label], Some(group)).as_deref(), Some(offer));
        }
    }
}
