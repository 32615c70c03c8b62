//! The text of an imported catalog.

use toml_edit::{DocumentMut, InlineTable, Item, Table, Value, value};

use super::{Rate, Record, names};
use crate::base::toml_text::{number, one_per_line, rounded};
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

/// A whole catalog: the head, and one `[[offers]]` table with the provider's billing rules and the types.
pub(super) fn catalog(head: &Head, types: &[Record], remarks: &mut Vec<String>) -> String {
    let Head { provider, region, currency, as_of, source } = head;
    let mut catalog: DocumentMut =
        vm_rules(provider).unwrap_or(PLAIN_RULES).parse().expect("the built-in rules are TOML");
    let keys = [
        ("provider", Some(*provider)),
        ("region", region.as_deref()),
        ("currency", Some(currency)),
        ("as_of", as_of.as_deref()),
        ("source", Some(source)),
    ];
    catalog.extend(keys.into_iter().filter_map(|(key, text)| Some((key, text?))));

    let offers = catalog["offers"][0].as_table_mut().expect("the built-in rules are one [[offers]] table");
    put_blank_line_above(offers);
    remarks.push(match vm_rules(provider) {
        Some(_) if currency == "USD" => {
            format!("Billing rules, startup and the boot disk's price are those of the built-in `{provider}`.")
        }
        Some(_) => {
            offers.remove("disk");
            format!("The boot disk's price is known only in USD, and is left out: add `disk` in {currency}.")
        }
        None => "Billing by the second and a startup of 1m are assumed: edit the [[offers]] table.".to_owned(),
    });
    offers.insert("types", list(provider, types));
    catalog.to_string()
}

/// The `types` key alone.
pub(super) fn types_only(provider: &str, types: &[Record]) -> String {
    let mut document = DocumentMut::new();
    document.insert("types", list(provider, types));
    document.to_string()
}

fn put_blank_line_above(table: &mut Table) {
    let comments = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
    let prefix = format!("\n{comments}");
    table.decor_mut().set_prefix(prefix);
}

fn list(provider: &str, types: &[Record]) -> Item {
    value(one_per_line(types.iter().map(|record| row(provider, record))))
}

fn row(provider: &str, record: &Record) -> InlineTable {
    let (name, (cpu, memory)) = (&record.name, record.size.unwrap_or_default());
    // The built-in rules have a disk of their own.
    let storage = record.storage.filter(|_| vm_rules(provider).is_none());
    let is_arm = record.arch.unwrap_or_else(|| names::arch(provider, name)) == Arch::Arm64;
    let is_previous = record.is_previous.unwrap_or_else(|| names::is_previous(provider, name));
    let billing = |rate: Rate| ["pay-as-you-go", "spot", "1-year", "3-year"][rate as usize];
    let keys: [(&str, Option<Value>); _] = [
        ("name", Some(name.into())),
        ("cpu", Some(rounded(cpu, 4))),
        ("memory", Some(rounded(memory, 4))),
        ("gpu", record.gpu.map(|count| rounded(count, 4))),
        ("disk", storage.map(|size| Value::from_iter([("size", rounded(size, 4))]))),
        ("arch", is_arm.then(|| "arm64".into())),
        ("burstable", names::is_burstable(provider, name).then(|| true.into())),
        ("previous_generation", is_previous.then(|| true.into())),
        ("sustained_use", names::sustained_use(provider, name).map(|rates| Value::from_iter(rates.map(number)))),
        ("prices", Some(record.rates.iter().map(|(&rate, &price)| (billing(rate), rounded(price, 8))).collect())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
