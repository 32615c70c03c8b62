//! Catalogs and their offers.

use itertools::Itertools;

use super::document::{Document, Table};
use super::figures::{counted, exact};
use crate::catalog::{ListedBilling, ListedOffer, Listing};

fn contents(listing: &Listing) -> String {
    let kinds = listing.offers.iter().map(|offer| offer.kind).sorted().dedup_with_count();
    kinds.map(|(count, kind)| counted(count, kind)).join(", ")
}

fn list_table(listings: &[Listing]) -> Table {
    let mut table = Table::new(&["catalog", "default", "region", "as of", "currency", "offers"], &[0, 1, 2, 3, 4, 5]);
    for listing in listings {
        let provider = listing.provider.clone();
        let default = if listing.default { "yes" } else { "no" }.to_owned();
        let [region, as_of] = [provider.region, provider.as_of].map(Option::unwrap_or_default);
        table.push([provider.catalog, default, region, as_of, provider.currency, contents(listing)]);
    }
    table
}

pub(super) fn list(listings: &[Listing]) -> Document {
    let mut document = Document::default();
    document.table(list_table(listings));
    document.data = list_table(listings);
    document
}

fn price(billing: &ListedBilling) -> String {
    let part = |(&key, &price): (&&str, &f64)| match key {
        "instance" => exact(price),
        _ => format!("{}/{key}", exact(price)),
    };
    billing.price.iter().map(part).join(" + ")
}

fn size(offer: &ListedOffer, capacity: &str) -> String {
    offer.sizes.get(capacity).cloned().unwrap_or_default()
}

pub(super) fn show(listing: &Listing) -> Document {
    let (mut document, provider) = (Document::default(), &listing.provider);
    let region = provider.region.as_ref().map(|region| format!(" {region}")).unwrap_or_default();
    let date = provider.as_of.as_ref().map_or("undated".to_owned(), |date| format!("as of {date}"));
    document.heading(format!("{}{region}, {date}: {}", provider.catalog, contents(listing)));

    let (plain, others): (Vec<_>, Vec<_>) = listing
        .offers
        .iter()
        .partition(|offer| offer.billings.iter().all(|billing| billing.price.keys().all(|&key| key == "instance")));
    if !plain.is_empty() {
        let billings =
            plain.iter().flat_map(|offer| &offer.billings).map(|billing| &*billing.name).unique().collect_vec();
        let header = [&["offer", "kind", "cpu", "memory"][..], &billings, &["remarks"]].concat();
        let mut table = Table::new(&header, &[0, 1, header.len() - 1]);
        for offer in plain {
            let under = |name: &&str| {
                offer.billings.iter().find(|billing| billing.name == *name).map(price).unwrap_or_default()
            };
            let gpus = offer.sizes.get("gpu").map(|count| format!("{count} GPU"));
            let cells = [offer.name.clone(), offer.kind.to_string(), size(offer, "cpu"), size(offer, "memory")];
            table.push(
                cells
                    .into_iter()
                    .chain(billings.iter().map(under))
                    .chain([gpus.iter().chain(&offer.remarks).join(", ")]),
            );
        }
        document.table(table);
    }
    for offer in others {
        let sizes = offer.sizes.iter().map(|(capacity, sizes)| format!("{capacity} {sizes}"));
        let facts = [offer.kind.to_string()].into_iter().chain(sizes).chain(offer.remarks.clone()).join("; ");
        document.paragraph(format!("{}: {facts}", offer.name));
        document.list(offer.billings.iter().map(|billing| format!("{}: {}", billing.name, price(billing))).collect());
    }
    let source = provider.source.as_ref().map(|source| format!(" Source: {source}.")).unwrap_or_default();
    document.paragraph(format!("Prices are {} an hour, before any boot disk.{source}", provider.currency));

    document.data = Table::new(&["offer", "kind", "arch", "cpu", "memory", "billing", "priced", "price"], &[0, 5]);
    for offer in &listing.offers {
        for (billing, (priced, price)) in
            offer.billings.iter().flat_map(|billing| billing.price.iter().map(move |part| (billing, part)))
        {
            let names = [offer.name.clone(), offer.kind.to_string(), offer.arch.to_string()];
            let sizes = [size(offer, "cpu"), size(offer, "memory")];
            document.data.push(names.into_iter().chain(sizes).chain([
                billing.name.clone(),
                (*priced).to_owned(),
                crate::base::units::trimmed(*price, 10),
            ]));
        }
    }
    document
}
