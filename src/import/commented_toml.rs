//! A commented TOML document, built from top to bottom in the order that it is read.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Key, Table, Value};

use crate::base::toml_text::{comment, parent_table};

/// Keys go into the table that was opened last. Comments and blank lines go above whatever comes next.
#[derive(Default)]
pub(super) struct CommentedToml {
    document: DocumentMut,
    /// The header of the table that was opened last. Empty for the top level.
    header: Vec<String>,
    tables_opened: isize,
    /// `toml_edit` keeps comments as part of the next key or header, so they wait here for it.
    lines_above: String,
}

impl CommentedToml {
    /// Prose, which is wrapped.
    pub(super) fn comment(&mut self, text: &str) {
        self.lines_above += &comment(text);
    }

    /// A line of TOML that the reader may uncomment.
    pub(super) fn example(&mut self, line: &str) {
        self.lines_above.extend(["# ", line, "\n"]);
    }

    pub(super) fn blank_line(&mut self) {
        self.lines_above.push('\n');
    }

    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        let mut key = Key::new(key);
        key.leaf_decor_mut().set_prefix(std::mem::take(&mut self.lines_above));
        table_at(&mut self.document, &self.header).insert_formatted(&key, Item::Value(value.into()));
    }

    /// As [`Self::set`] for each, but the table is looked up once, which counts where there are many keys.
    pub(super) fn set_all<'a>(&mut self, mut pairs: impl Iterator<Item = (&'a str, Value)>) {
        let Some((key, value)) = pairs.next() else { return };
        self.set(key, value);
        table_at(&mut self.document, &self.header).extend(pairs);
    }

    /// Opens `[a.b]`.
    pub(super) fn table(&mut self, header: &[&str]) {
        let (table, parent, name) = self.open(header);
        parent.insert(name, Item::Table(table));
    }

    /// Opens a further `[[a.b]]`.
    pub(super) fn array_table(&mut self, header: &[&str]) {
        let (table, parent, name) = self.open(header);
        let tables = parent.entry(name).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
        tables.as_array_of_tables_mut().expect("a header is of one kind").push(table);
    }

    /// Returns a new table, the one that is to hold it, and its name there.
    fn open(&mut self, header: &[&str]) -> (Table, &mut Table, &str) {
        let mut table = Table::new();
        table.decor_mut().set_prefix(std::mem::take(&mut self.lines_above));
        // Without a position, a table would be printed straight after its parent.
        self.tables_opened += 1;
        table.set_position(Some(self.tables_opened));
        self.header = header.iter().map(|&name| name.to_owned()).collect();
        let (name, parents) = self.header.split_last().expect("a header has a name");
        (table, table_at(&mut self.document, parents), name)
    }

    /// Takes some keys out of a table that was written before, and puts another in.
    pub(super) fn replace(&mut self, header: &[&str], old: [&str; 2], (key, value): (&str, String)) {
        let table = table_at(&mut self.document, &header.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
        table.retain(|key, _| !old.contains(&key));
        table.insert(key, toml_edit::value(value));
    }

    pub(super) fn text(&mut self) -> String {
        self.document.set_trailing(&self.lines_above);
        self.document.to_string()
    }
}

/// As in TOML itself, the name of an array of tables means its last table, and a parent needs no header of its own.
fn table_at<'a>(root: &'a mut Table, header: &[String]) -> &'a mut Table {
    header.iter().fold(root, |parent, name| {
        let table = match parent.entry(name).or_insert_with(|| Item::Table(parent_table())) {
            Item::ArrayOfTables(tables) => tables.iter_mut().last(),
            item => item.as_table_mut(),
        };
        table.expect("a header names tables")
    })
}
