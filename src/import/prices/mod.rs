//! Providers' price lists, turned into a catalog of VMs.

mod aws;
mod azure;
mod names;
mod table;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::input::{InputError, Source, Stream, suggest};
use crate::base::wildcard::Wildcard;
use crate::catalog::{Arch, Listing};

/// What to take from price lists, and what they do not say themselves.
#[derive(Debug, Clone, Default)]
pub struct CatalogImport {
    /// The default is told from the format or from the types' names, and is otherwise the first file's name.
    pub provider: Option<String>,
    /// Needed where the files have several.
    pub region: Option<String>,
    /// The default is the files' own, and otherwise USD.
    pub currency: Option<String>,
    /// The date of the prices. The default is the files' own, and otherwise the day on which the first was saved.
    pub as_of: Option<String>,
    /// Keeps only the types with these names, in which `*` stands for any text.
    pub offers: Vec<String>,
    /// A table of name, cpu and memory, for price lists that have no sizes.
    pub sizes: Option<PathBuf>,
    /// Writes only the `types` list, to follow an `[[offers]]` table of one's own.
    pub types_only: bool,
}

/// A catalog file's text, and what was read, skipped and assumed.
#[derive(Debug, Clone)]
pub struct ImportedCatalog {
    /// The file.
    pub toml: String,
    /// For whoever runs the import.
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rate {
    OnDemand,
    Spot,
    OneYear,
    ThreeYears,
}

/// What one record says about a type of VM. Whatever is absent is unknown.
#[derive(Debug, Clone, Default)]
struct Record {
    name: String,
    region: Option<String>,
    zone: Option<String>,
    /// vCPUs and GiB.
    size: Option<(f64, f64)>,
    gpu: Option<f64>,
    /// The GiB of disk that the price includes.
    storage: Option<f64>,
    arch: Option<Arch>,
    is_previous: Option<bool>,
    /// For an hour.
    rates: BTreeMap<Rate, f64>,
}

/// Everything read so far.
#[derive(Default)]
struct Harvest {
    /// Records of other regions are dropped as they come.
    wanted_region: Option<String>,
    regions: std::collections::BTreeSet<String>,
    records: Vec<Record>,
    skipped: BTreeMap<&'static str, usize>,
    provider: Option<&'static str>,
    currency: Option<String>,
    as_of: Option<String>,
    remarks: Vec<String>,
}

impl Harvest {
    fn skip(&mut self, reason: &'static str) {
        *self.skipped.entry(reason).or_default() += 1;
    }

    /// Notes whether the page that was read last has a further one.
    fn links_on(&mut self, has_more: bool) {
        const MORE_PAGES: &str = "The last page links to a further one, so some types may be missing.";
        self.remarks.retain(|remark| remark != MORE_PAGES);
        self.remarks.extend(has_more.then(|| MORE_PAGES.to_owned()));
    }

    /// A region may go by several names; the first is the one to show.
    fn is_wanted(&mut self, names: &[Option<&str>]) -> bool {
        let mut names = names.iter().flatten().peekable();
        let Some(&&first) = names.peek() else { return true };
        if !self.regions.contains(first) {
            self.regions.insert(first.to_owned());
        }
        self.wanted_region.as_ref().is_none_or(|wanted| names.any(|name| name.eq_ignore_ascii_case(wanted)))
    }

    fn priced_in(&mut self, currency: &str) -> Result<(), String> {
        match self.currency.get_or_insert_with(|| currency.to_uppercase()) {
            known if known.eq_ignore_ascii_case(currency) => Ok(()),
            known => Err(format!("prices are in both {known} and {currency}: import one currency at a time")),
        }
    }

    fn read(&mut self, path: &Path) -> Result<(), InputError> {
        let stream = Stream::open(path)?;
        let name = stream.name.clone();
        if !stream.is_json() {
            return table::read(&stream.into_source()?, self, true);
        }
        let is_azure = ["\"retailPrice\"", "\"BillingCurrency\""].iter().any(|key| stream.head.contains(key));
        let read =
            if is_azure { azure::read(stream.into_reader(), self) } else { aws::read(stream.into_reader(), self) };
        read.map_err(|error| InputError::new(format!("{name}: {error}")))
    }

    fn region(&self) -> Result<Option<String>, InputError> {
        let known = || self.regions.iter().map(String::as_str);
        match &self.wanted_region {
            Some(wanted)
                if self.records.is_empty()
                    && !known().any(|known| known.eq_ignore_ascii_case(wanted))
                    && !self.regions.is_empty() =>
            {
                Err(InputError::new(format!("no prices for region `{wanted}`: {}", suggest(wanted, known()))))
            }
            None if self.regions.len() > 1 => Err(InputError::new(format!(
                "these prices are for {} regions: give --region, and {}",
                self.regions.len(),
                suggest("", known())
            ))),
            wanted => Ok(self.records.iter().find_map(|record| record.region.clone()).or(wanted.clone())),
        }
    }
}

/// Reads SkyPilot's CSV, AWS Price List JSON, Azure Retail Prices pages, or any table of name, cpu, memory and price.
pub fn import_catalog(files: &[PathBuf], options: &CatalogImport) -> Result<ImportedCatalog, InputError> {
    let first = files.first().ok_or_else(|| InputError::new("give at least one file of prices"))?;
    let mut harvest = Harvest { wanted_region: options.region.clone(), ..Harvest::default() };
    files.iter().try_for_each(|path| harvest.read(path))?;
    if let Some(currency) = &options.currency {
        harvest.priced_in(currency).map_err(InputError::new)?;
    }
    let region = harvest.region()?;
    let mut sizes = Harvest::default();
    if let Some(path) = &options.sizes {
        table::read(&Source::read(path)?, &mut sizes, false)?;
    }
    let recognised = || harvest.provider.or_else(|| names::provider(&harvest.records)).map(str::to_owned);
    let provider = options.provider.as_ref().map(|name| name.to_lowercase()).or_else(recognised);
    let provider = provider.unwrap_or_else(|| first.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    let types = types(&mut harvest, &provider, &sizes.records, &options.offers);

    let skipped = harvest.skipped.iter().map(|(reason, count)| format!("{count} {reason}")).join("; ");
    let skipped = (!skipped.is_empty()).then(|| format!("Skipped: {skipped}."));
    if types.is_empty() {
        return Err(InputError::new(format!(
            "no VM with a size and a price was found. {}",
            skipped.unwrap_or_default()
        )));
    }
    let mut remarks = vec![format!("Read {} VM types of {provider}.", types.len())];
    remarks.extend(skipped.into_iter().chain(harvest.remarks));
    let unchecked = options.region.as_ref().filter(|_| harvest.regions.is_empty());
    remarks.extend(
        unchecked.map(|region| format!("The files name no region, so all their prices are taken to be for {region}.")),
    );
    let as_of = options.as_of.clone().or(harvest.as_of).or_else(|| {
        let saved = jiff::Timestamp::try_from(first.metadata().ok()?.modified().ok()?).ok()?.strftime("%F").to_string();
        remarks.push(format!("The prices have no date, so the file's is used: {saved} (--as-of)."));
        Some(saved)
    });
    let currency = harvest.currency.unwrap_or_else(|| {
        remarks.push("The prices name no currency, so USD is assumed (--currency).".to_owned());
        "USD".to_owned()
    });
    let source = files.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()).take(3).join(", ");
    let head = write::Head { provider: &provider, region, currency, as_of, source };
    let whole = write::catalog(&head, &types, &mut remarks);
    remarks.extend(Listing::of(&Source::new("the imported catalog", &whole), &[])?.warnings);
    Ok(ImportedCatalog { toml: if options.types_only { write::types_only(&provider, &types) } else { whole }, remarks })
}

/// One complete record for each type.
fn types(harvest: &mut Harvest, provider: &str, sizes: &[Record], patterns: &[String]) -> Vec<Record> {
    let patterns = patterns.iter().map(|pattern| Wildcard::ignoring_case(pattern)).collect_vec();
    let sizes: BTreeMap<String, &Record> = sizes.iter().map(|record| (record.name.to_lowercase(), record)).collect();
    let mut records = std::mem::take(&mut harvest.records);
    records.retain(|record| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(&record.name)));
    records.sort_by(|a, b| a.name.cmp(&b.name));
    let mut types = Vec::new();
    for zones in records.chunk_by(|a, b| a.name == b.name) {
        let mut merged = merge(zones);
        if zones
            .iter()
            .flat_map(|zone| &zone.rates)
            .any(|(rate, &price)| price > 0.0 && !merged.rates.contains_key(rate))
        {
            harvest.skip("spot or reserved rates that save nothing");
        }
        if let Some(sized) = sizes.get(&merged.name.to_lowercase()).filter(|_| merged.size.is_none()) {
            (merged.size, merged.gpu) = (sized.size, sized.gpu);
        }
        merged.size = merged.size.or_else(|| names::size(provider, &merged.name));
        match names::unusable(provider, &merged) {
            Some(reason) => harvest.skip(reason),
            None if !merged.rates.contains_key(&Rate::OnDemand) => harvest.skip("without an on-demand price"),
            None if merged.size.is_none() => harvest.skip("of unknown size (--sizes)"),
            None => types.push(merged),
        }
    }
    types.sort_by_cached_key(|record| (crate::catalog::family_of(&record.name), record.size.map(|size| size.0 as u64)));
    types
}

/// Spot is the mean over zones, and any other rate the highest. A rate that saves nothing on on-demand is dropped.
fn merge(zones: &[Record]) -> Record {
    let rate = |rate: Rate| {
        let prices = zones.iter().filter_map(|record| Some((&record.zone, *record.rates.get(&rate)?)));
        let prices = prices.filter(|(_, price)| *price > 0.0).unique_by(|(zone, price)| (*zone, price.to_bits()));
        let prices = prices.map(|(_, price)| price).collect_vec();
        let highest = prices.iter().copied().reduce(f64::max)?;
        Some((rate, if rate == Rate::Spot { prices.iter().sum::<f64>() / prices.len() as f64 } else { highest }))
    };
    let on_demand = rate(Rate::OnDemand);
    let others = [Rate::Spot, Rate::OneYear, Rate::ThreeYears].into_iter().filter_map(rate);
    Record {
        size: zones.iter().find_map(|record| record.size),
        rates: others.filter(|(_, price)| on_demand.is_some_and(|(_, most)| *price < most)).chain(on_demand).collect(),
        ..zones[0].clone()
    }
}
