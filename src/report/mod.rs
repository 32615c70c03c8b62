//! Results as text, pages and pictures. Nothing here prices anything: every figure comes from the result.

mod breakeven;
mod catalog;
mod chart;
mod check;
mod detail;
mod document;
mod experiment;
mod figures;
mod frontier;
mod html;
mod model;
mod page;
mod plot;
mod recommend;
mod replay;
mod share;
mod words;

use std::str::FromStr;

use document::Document;
use serde::Serialize;

use crate::analysis::{Breakevens, Check, Context, Frontier, Recommendations, Shares, Study};
use crate::base::input::keyword;
use crate::catalog::Listing;
use crate::import::Imported;
use crate::lab::detect::Detected;
use crate::lab::experiment::Outcome;
use crate::lab::model::{CostModel, Verified};
use crate::lab::replay::{Recorded, Replayed};

/// How a result is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// For a terminal.
    #[default]
    Table,
    /// Everything, for programs.
    Json,
    /// For a pull request or a wiki.
    Markdown,
    /// The main table, for a spreadsheet.
    Csv,
    /// One page with charts, which works offline.
    Html,
}

/// One chart, as a file of its own.
#[derive(Debug, Clone)]
pub struct Picture {
    /// Such as `option-1-usage.svg`.
    pub name: String,
    /// Its text.
    pub svg: String,
}

fn pictures(document: &Document) -> Vec<Picture> {
    document
        .charts()
        .into_iter()
        .map(|chart| Picture { name: format!("{}.svg", chart.name), svg: chart.file() })
        .collect()
}

impl Study {
    /// The report, as `testimate report` writes it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || page::study(self))
    }

    /// The report's charts.
    pub fn pictures(&self) -> Vec<Picture> {
        pictures(&page::study(self))
    }
}

impl FromStr for Format {
    type Err = String;
    fn from_str(text: &str) -> Result<Format, String> {
        keyword(
            text,
            "format",
            &[
                ("table", Format::Table),
                ("json", Format::Json),
                ("markdown", Format::Markdown),
                ("csv", Format::Csv),
                ("html", Format::Html),
            ],
        )
    }
}

fn render(result: &impl Serialize, format: Format, document: impl FnOnce() -> Document) -> String {
    match format {
        Format::Json => serde_json::to_string_pretty(result).expect("results hold only text keys") + "\n",
        Format::Table => document().text(),
        Format::Markdown => document().markdown(),
        Format::Csv => document().csv(),
        Format::Html => html::page(&document()),
    }
}

impl Listing {
    /// Its offers, as `testimate catalog show` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || catalog::show(self))
    }

    /// One line for each, as `testimate catalog list` prints them.
    pub fn render_all(listings: &[Listing], format: Format) -> String {
        let providers = listings.iter().map(|listing| &listing.provider).collect::<Vec<_>>();
        render(&providers, format, || catalog::list(listings))
    }
}

impl Context {
    /// Today's bill, as `testimate cost` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || if format == Format::Html { page::cost(self) } else { detail::cost(self) })
    }
}

impl Recommendations {
    /// The best option of each, for one `[matrix]` at several strengths.
    pub fn render_strengths(results: &[Recommendations], format: Format) -> String {
        render(&results, format, || model::strengths(results))
    }

    /// The ranking, as `testimate recommend` prints it. `show` is the rank of a row to give in full detail.
    pub fn render(&self, format: Format, show: Option<usize>) -> String {
        render(self, format, || {
            if format == Format::Html { page::ranking(self, show) } else { recommend::document(self, show) }
        })
    }
}

impl CostModel {
    /// Its formulas, as `testimate model fit` prints them. As JSON, it is the model file.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || model::formulas(self))
    }
}

impl Verified {
    /// The verdict, as `testimate model verify` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || model::verdict(self))
    }
}

impl Outcome {
    /// The scenarios side by side, as `testimate experiment run` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || experiment::scenarios(self))
    }
}

impl Detected {
    /// Each service with its evidence, as `testimate detect` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || experiment::services(self))
    }
}

impl Replayed {
    /// The verdict, as `testimate replay run` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || replay::verdict(self))
    }
}

impl Recorded {
    /// What the captures hold, as `testimate replay import --dry-run` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || {
            let mut document = Document::with_data(document::Table::new(&["host", "pairs"], &[0]));
            self.remarks().into_iter().for_each(|remark| document.paragraph(remark));
            self.hosts.iter().for_each(|(host, pairs)| document.data.push([host.clone(), pairs.to_string()]));
            document
        })
    }
}

impl Imported {
    /// What was read, as `testimate import --dry-run` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || {
            let mut document = Document::default();
            self.remarks.iter().for_each(|remark| document.paragraph(remark));
            document.data = document::Table::new(&["kind", "items", "seconds"], &[0]);
            document.data.push([self.kind.to_owned(), self.items.to_string(), self.seconds.to_string()]);
            document
        })
    }
}

impl Check {
    /// The verdict, as `testimate check` prints it.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || check::document(self))
    }
}

impl Frontier {
    /// The table and plot, as `testimate frontier` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || frontier::document(self))
    }
}

impl Breakevens {
    /// The tables and plots, as `testimate breakeven` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || breakeven::document(self))
    }
}

impl Shares {
    /// Before and after, as `testimate share` prints them.
    pub fn render(&self, format: Format) -> String {
        render(self, format, || if format == Format::Html { share::page(self) } else { share::document(self) })
    }

    /// The charts of its page.
    pub fn pictures(&self) -> Vec<Picture> {
        pictures(&share::page(self))
    }
}
