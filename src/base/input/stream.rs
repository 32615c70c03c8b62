//! Files too large to hold as text.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use super::InputError;

/// A file as UTF-8, with its first part at hand for telling its kind.
pub(crate) struct Stream {
    pub(crate) name: String,
    pub(crate) head: String,
    reader: Box<dyn Read + Send>,
}

impl Stream {
    pub(crate) fn open(path: &Path) -> Result<Stream, InputError> {
        let name = path.display().to_string();
        let unreadable = |error| InputError::new(format!("cannot read {name}: {error}"));
        let file = File::open(path).map_err(unreadable)?;
        let mut decoded =
            encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
        let mut head = Vec::new();
        decoded.by_ref().take(1 << 16).read_to_end(&mut head).map_err(unreadable)?;
        let text = String::from_utf8_lossy(&head).trim_start().to_owned();
        Ok(Stream { name, head: text, reader: Box::new(Cursor::new(head).chain(decoded)) })
    }

    pub(crate) fn is_json(&self) -> bool {
        self.head.starts_with(['{', '['])
    }

    /// The whole file, from its first byte.
    pub(crate) fn into_reader(self) -> impl BufRead {
        BufReader::with_capacity(1 << 16, self.reader)
    }

    pub(crate) fn into_source(self) -> Result<super::Source, InputError> {
        super::Source::from_reader(self.name, self.reader)
    }
}
