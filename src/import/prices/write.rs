//! The text of an imported catalog.

use itertools::Itertools;

use super::{Rate, Record, names};
use crate::base::toml_text::quoted;
use crate::base::units::trimmed;
use crate::catalog::{Arch, vm_rules};

/// For a provider whose billing rules are not built in.
const PLAIN_RULES: &str = r#"[[offers]]
kind = "vm"
startup = "1m"
startup_estimated = true
# For jobs that need storage, add disk = { size = 30, system = 10, gib_month = 0.10 } at your provider's price.
# For a provider that bills whole hours, add period = "1h" to pay-as-you-go.
billing = [
    { name = "pay-as-you-go" },
    { name = "spot", spot = true },
    { name = "1-year", term = "1y" },
    { name = "3-year", term = "3y" },
]
"#;

pub(super) struct Head<'a> {
    pub(super) provider: &'a str,
    pub(super) region: Option<String>,
    pub(super) currency: String,
    pub(super) as_of: Option<String>,
    pub(super) source: String,
}

/// Everything above the list of types.
pub(super) fn head(head: &Head, remarks: &mut Vec<String>) -> String {
    let Head { provider, region, currency, as_of, source } = head;
    let keys = [
        ("provider", Some(*provider)),
        ("region", region.as_deref()),
        ("currency", Some(currency)),
        ("as_of", as_of.as_deref()),
        ("source", Some(source)),
    ];
    let keys = keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", quoted(value?)))).join("");
    let rules = match vm_rules(provider) {
        Some(rules) if currency == "USD" => {
            remarks.push(format!(
                "Billing rules, startup and the boot disk's price are those of the built-in `{provider}`."
            ));
            rules.to_owned()
        }
        Some(rules) => {
            remarks.push(format!(
                "The boot disk's price is known only in USD, and is left out: add `disk` in {currency}."
            ));
            rules.lines().filter(|line| !line.starts_with("disk")).map(|line| format!("{line}\n")).collect()
        }
        None => {
            remarks
                .push("Billing by the second and a startup of 1m are assumed: edit the [[offers]] table.".to_owned());
            PLAIN_RULES.to_owned()
        }
    };
    format!("{keys}\n{rules}")
}

pub(super) fn types(provider: &str, types: &[Record]) -> String {
    let row = |record: &Record| {
        let (name, (cpu, memory)) = (&record.name, record.size.unwrap_or_default());
        let billing = |rate: Rate| ["pay-as-you-go", "spot", "1-year", "3-year"][rate as usize];
        let prices =
            record.rates.iter().map(|(&rate, &price)| format!("{} = {}", billing(rate), trimmed(price, 8))).join(", ");
        let keys = [
            Some(format!("name = {}, cpu = {}, memory = {}", quoted(name), trimmed(cpu, 4), trimmed(memory, 4))),
            record.gpu.map(|count| format!("gpu = {}", trimmed(count, 4))),
            record
                .storage
                .filter(|_| vm_rules(provider).is_none())
                .map(|size| format!("disk = {{ size = {} }}", trimmed(size, 4))),
            (record.arch.unwrap_or_else(|| names::arch(provider, name)) == Arch::Arm64)
                .then(|| "arch = \"arm64\"".to_owned()),
            names::is_burstable(provider, name).then(|| "burstable = true".to_owned()),
            record
                .is_previous
                .unwrap_or_else(|| names::is_previous(provider, name))
                .then(|| "previous_generation = true".to_owned()),
            names::sustained_use(provider, name).map(|rates| format!("sustained_use = {rates}")),
            Some(format!("prices = {{ {prices} }}")),
        ];
        format!("    {{ {} }},\n", keys.into_iter().flatten().join(", "))
    };
    format!("types = [\n{}]\n", types.iter().map(row).join(""))
}
