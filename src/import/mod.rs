//! Other tools' files, turned into ours.

mod commented_toml;
mod prices;
mod suite;

pub use prices::{CatalogImport, ImportedCatalog, import_catalog};
pub use suite::{Billed, BilledWorkflow, FileSummary, Import, Imported, import};
