//! Spells as `\u{1b}` the characters that a terminal, a line or XML 1.0 cannot carry.

use std::borrow::Cow;

const OPENING: &str = "\\u{";

/// Escapes control characters, non-characters and whatever would read as an escape.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_also(text, |_, _| false)
}

/// As [`escape`], and also each character for which `is_reserved(offset, character)`.
pub fn escape_also(text: &str, is_reserved: impl Fn(usize, char) -> bool) -> Cow<'_, str> {
    let is_unsafe = |(at, character): (usize, char)| {
        character.is_control()
            || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
            || text[at..].starts_with(OPENING)
            || is_reserved(at, character)
    };
    if !text.char_indices().any(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        if is_unsafe((at, character)) { escaped.extend(character.escape_unicode()) } else { escaped.push(character) }
    }
    escaped.into()
}

/// Undoes [`escape`]. Anything that is not a whole escape stays as it is.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut pieces = text.split(OPENING);
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escaped = piece.split_once('}');
        match escaped.and_then(|(hex, rest)| Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest))) {
            Some((character, rest)) => {
                plain.push(character);
                plain.push_str(rest);
            }
            None => plain.extend([OPENING, piece]),
        }
    }
    plain.into()
}
