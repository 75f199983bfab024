//! Bytes to text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memmap2::Mmap;

use crate::{Error, Result};

/// From this size on, mapping a file is quicker than copying it.
const MAPPED_BYTES: u64 = 1 << 18;

/// The largest file that is read.
const BYTE_LIMIT: u64 = 1 << 30;

/// Lends a file's bytes to `parse`.
pub fn with_bytes<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let file = File::open(path).map_err(Error::io(path))?;
    let too_large = || Error::input(path, format_args!("is larger than the limit of {} MiB", BYTE_LIMIT >> 20));
    match file.metadata().map_err(Error::io(path))?.len() {
        size if size > BYTE_LIMIT => Err(too_large()),
        // SAFETY: the map is only read, and ends with this call. As with any mapped input, another program must
        // not rewrite the file meanwhile.
        MAPPED_BYTES.. => parse(&unsafe { Mmap::map(&file) }.map_err(Error::io(path))?),
        // A pipe has no size.
        _ => {
            let mut copy = Vec::new();
            let size = file.take(BYTE_LIMIT + 1).read_to_end(&mut copy).map_err(Error::io(path))?;
            if size as u64 > BYTE_LIMIT { Err(too_large()) } else { parse(&copy) }
        }
    }
}

/// Lends a file's text to `parse`, with no byte-order mark and with every line ending in `\n`.
/// UTF-16 is known by its mark; anything else must be UTF-8.
pub fn with<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    with_bytes(path, |bytes| decode(path, bytes, parse))
}

fn decode<T>(path: &Path, bytes: &[u8], parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed && memchr::memchr2(b'\0', b'\r', text.as_bytes()).is_none() {
        return parse(&text);
    }
    match text.find(|letter| letter == '\0' || (is_malformed && letter == char::REPLACEMENT_CHARACTER)) {
        None => parse(&text.replace("\r\n", "\n").replace('\r', "\n")),
        Some(offset) => Err(Error::input_at(path, line_at(&text, offset), "this is not UTF-8 text; save it as UTF-8")),
    }
}

/// A file's text, as [`with`] lends it.
pub fn read(path: &Path) -> Result<String> {
    with(path, |text| Ok(text.to_owned()))
}

/// The line, from 1, that holds a byte.
pub fn line_at(text: &str, offset: usize) -> u64 {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u64 + 1
}
