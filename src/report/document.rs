//! One layout-free document, and its three renderings. Users' text is made harmless here and nowhere else.

use itertools::Itertools;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style, Width};

const WIDTH: usize = 100;

#[derive(Default)]
pub(super) struct Document {
    blocks: Vec<Block>,
    /// What CSV holds: the main table with its numbers in full.
    pub(super) data: Table,
}

enum Block {
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    /// Lines whose characters must stay in their columns.
    Drawing(Vec<String>),
}

#[derive(Default)]
pub(super) struct Table {
    header: Vec<String>,
    /// The columns that hold words. The others hold figures.
    text_columns: Vec<usize>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new(header: &[&str], text_columns: &[usize]) -> Table {
        Table {
            header: header.iter().map(|&title| title.to_owned()).collect(),
            text_columns: text_columns.to_vec(),
            rows: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Drops a column, for one that has nothing to say.
    pub(super) fn without(mut self, column: usize) -> Table {
        self.rows.iter_mut().chain([&mut self.header]).for_each(|row| drop(row.remove(column)));
        self.text_columns.retain(|&text| text != column);
        self.text_columns.iter_mut().for_each(|text| *text -= usize::from(*text > column));
        self
    }

    fn build(&self, escape: fn(&str) -> String) -> tabled::Table {
        let rows = [&self.header].into_iter().chain(&self.rows);
        let mut table = Builder::from_iter(rows.map(|row| row.iter().map(|cell| escape(cell)))).build();
        for column in (0..self.header.len()).filter(|column| !self.text_columns.contains(column)) {
            table.modify(Columns::one(column), Alignment::right());
        }
        table
    }

    fn text(&self) -> String {
        let mut table = self.build(printable);
        table.with(Style::blank()).with(Padding::new(0, 1, 0, 0));
        let width =
            |column: usize| self.rows.iter().map(|row| textwrap::core::display_width(&row[column])).max().unwrap_or(0);
        if let Some(widest) = self.text_columns.iter().copied().max_by_key(|&column| width(column)) {
            let room = (width(widest) + WIDTH + 1).saturating_sub(table.total_width()).max(24);
            table.modify(Columns::one(widest), Width::wrap(room).keep_words(true));
        }
        table.to_string().lines().map(str::trim_end).join("\n")
    }

    fn markdown(&self) -> String {
        let line = |row: &Vec<String>| format!("| {} |", row.iter().map(|cell| markdown_text(cell)).join(" | "));
        let rule = (0..self.header.len())
            .map(|column| if self.text_columns.contains(&column) { "---" } else { "---:" })
            .join(" | ");
        [line(&self.header), format!("| {rule} |")].into_iter().chain(self.rows.iter().map(line)).join("\n")
    }
}

impl Document {
    pub(super) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(super) fn paragraph(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    pub(super) fn list(&mut self, items: Vec<String>) {
        self.blocks.extend((!items.is_empty()).then_some(Block::List(items)));
    }

    pub(super) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    /// The lines must hold none of the user's text.
    pub(super) fn drawing(&mut self, lines: Vec<String>) {
        self.blocks.push(Block::Drawing(lines));
    }

    pub(super) fn text(&self) -> String {
        let fill = |text: &str, first: &str, rest: &str| {
            let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest);
            textwrap::fill(
                &printable(text),
                options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false),
            )
        };
        let block = |block: &Block| match block {
            Block::Heading(text) | Block::Paragraph(text) => fill(text, "", ""),
            Block::List(items) => items.iter().map(|item| fill(item, "  ", "    ")).join("\n"),
            Block::Table(table) => table.text(),
            Block::Drawing(lines) => lines.iter().map(|line| line.trim_end()).join("\n"),
        };
        let gap = |block: &Block| if matches!(block, Block::List(_)) { "\n" } else { "\n\n" };
        self.blocks
            .iter()
            .enumerate()
            .map(|(index, next)| format!("{}{}", if index == 0 { "" } else { gap(next) }, block(next)))
            .join("")
            + "\n"
    }

    pub(super) fn markdown(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(text) => format!("### {}", markdown_text(text)),
            Block::Paragraph(text) => markdown_text(text),
            Block::List(items) => items.iter().map(|item| format!("- {}", markdown_text(item))).join("\n"),
            Block::Table(table) => table.markdown(),
            Block::Drawing(lines) => format!("```text\n{}\n```", lines.iter().map(|line| line.trim_end()).join("\n")),
        };
        self.blocks.iter().map(block).join("\n\n") + "\n"
    }

    pub(super) fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [&self.data.header].into_iter().chain(&self.data.rows) {
            // A spreadsheet would run a cell that starts like a formula.
            let cell = |(column, cell): (usize, &String)| {
                let is_formula =
                    self.data.text_columns.contains(&column) && cell.trim_start().starts_with(['=', '+', '-', '@']);
                format!("{}{}", if is_formula { "'" } else { "" }, printable(cell))
            };
            writer.write_record(row.iter().enumerate().map(cell)).expect("rows are as long as the header");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
    }
}

/// Control characters could break a line or drive the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn markdown_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // A word joiner keeps a name from mentioning someone.
        '@' => "@&#8288;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '>' => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escaped).collect()
}
