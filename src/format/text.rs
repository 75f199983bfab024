//! Bytes to text.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use crate::{Error, Result};

/// A file's text, without a byte-order mark. UTF-16 is known by its mark; anything else must be UTF-8.
pub fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let converted = match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, true) => return Err(not_text(path, &text, text.find(char::REPLACEMENT_CHARACTER))),
        (Cow::Borrowed(text), ..) if text.len() == bytes.len() => None,
        (text, ..) => Some(text.into_owned()),
    };
    let text = converted.map_or_else(|| String::from_utf8(bytes).map_err(|cause| Error::input(path, cause)), Ok)?;
    match text.find('\0') {
        None if text.contains('\r') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        None => Ok(text),
        offset => Err(not_text(path, &text, offset)),
    }
}

/// The line, from 1, that holds a byte.
pub(super) fn line_at(text: &str, offset: usize) -> u64 {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u64 + 1
}

fn not_text(path: &Path, text: &str, offset: Option<usize>) -> Error {
    Error::input_at(path, line_at(text, offset.unwrap_or(0)), "this is not UTF-8 text; save the file as UTF-8")
}
