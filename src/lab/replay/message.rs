//! An HTTP request and its response, wherever they were seen.

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

/// A larger body is not kept, compressed or not.
pub(super) const LARGEST_BODY: usize = 32 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Message {
    /// Names are in lower case.
    pub(super) headers: Vec<(String, String)>,
    /// Absent where it is too large, or was not recorded.
    pub(super) body: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Exchange {
    /// Tell clients and their connections apart.
    pub(super) client: u64,
    pub(super) connection: u64,
    /// It comes from a browser's archive, which holds other sites' requests too.
    pub(super) is_archived: bool,
    /// From the start of the capture.
    pub(super) at: Duration,
    pub(super) took: Duration,
    pub(super) method: String,
    pub(super) host: String,
    /// With its query.
    pub(super) path: String,
    pub(super) request: Message,
    pub(super) status: u16,
    pub(super) response: Message,
}

impl Message {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| &*header.1)
    }

    /// Without its compression. Absent where that is broken, or yields too much.
    pub(super) fn content(&self) -> Option<Cow<'_, [u8]>> {
        let mut content = Cow::Borrowed(self.body.as_deref()?);
        let encodings =
            self.header("content-encoding").filter(|_| !content.is_empty()).unwrap_or_default().to_lowercase();
        for encoding in encodings.rsplit(',').map(str::trim).take(4) {
            let (bytes, mut plain) = (&content[..], Vec::new());
            let reader: Box<dyn Read> = match encoding {
                "" | "identity" => continue,
                "gzip" | "x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
                // Some servers leave out the zlib header, whose method is 8.
                "deflate" if bytes.first()? & 0x0f == 8 => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
                "deflate" => Box::new(flate2::bufread::DeflateDecoder::new(bytes)),
                "br" => Box::new(brotli_decompressor::Decompressor::new(bytes, 4096)),
                "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(bytes).ok()?),
                _ => return None,
            };
            reader
                .take(LARGEST_BODY as u64 + 1)
                .read_to_end(&mut plain)
                .ok()
                .filter(|&length| length <= LARGEST_BODY)?;
            content = Cow::Owned(plain);
        }
        Some(content)
    }
}

/// The host, without any login, and the path with its query. A bare path has no host.
pub(super) fn split_url(url: &str) -> (&str, Cow<'_, str>) {
    let url = url.split('#').next().unwrap_or(url);
    let Some((_, rest)) = url.split_once("://").filter(|parts| parts.0.chars().all(char::is_alphabetic)) else {
        return ("", url.into());
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    (
        authority.rsplit('@').next().unwrap_or(authority),
        if path.starts_with('/') { path.into() } else { format!("/{path}").into() },
    )
}

pub(super) fn digest(bytes: &[u8]) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    format!("{} bytes, CRC-32 {:08x}", bytes.len(), checksum.sum())
}

pub(super) fn hash(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(), value)
}
