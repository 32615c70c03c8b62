//! Files too large to hold as text.

use std::fs::File;
use std::io::{BufReader, Chain, Cursor, Read};
use std::path::Path;

use super::InputError;

/// The bytes of a file's first part.
const HEAD: usize = 1 << 16;

/// A file as UTF-8, with its first part at hand for telling its kind.
pub(crate) struct Stream {
    pub(crate) name: String,
    pub(crate) head: String,
    reader: Chain<Cursor<Vec<u8>>, Box<dyn Read + Send>>,
}

impl Stream {
    pub(crate) fn open(path: &Path) -> Result<Stream, InputError> {
        let name = path.display().to_string();
        let unreadable = |error| InputError::new(format!("cannot read {name}: {error}"));
        let file = File::open(path).map_err(unreadable)?;
        let mut decoded =
            encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
        let mut start = Vec::with_capacity(HEAD);
        decoded.by_ref().take(HEAD as u64).read_to_end(&mut start).map_err(unreadable)?;
        let head = encoding_rs::UTF_8.decode_without_bom_handling(&start).0.trim_start().to_owned();
        Ok(Stream { name, head, reader: Cursor::new(start).chain(Box::new(decoded)) })
    }

    /// Present for a file that is so short that its first part is all of it.
    pub(crate) fn whole(&self) -> Option<&[u8]> {
        Some(&self.reader.get_ref().0.get_ref()[..]).filter(|start| start.len() < HEAD)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.head.starts_with(['{', '['])
    }

    /// The whole file, from its first byte.
    pub(crate) fn into_reader(self) -> BufReader<impl Read> {
        BufReader::with_capacity(1 << 16, self.reader)
    }

    pub(crate) fn into_source(self) -> Result<super::Source, InputError> {
        super::Source::from_reader(self.name, self.reader)
    }
}
