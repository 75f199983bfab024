//! Reads the numbers of a large text quickly.

use std::fmt::Display;
use std::path::Path;

use crate::format::text;
use crate::matrix::Test;
use crate::{Error, Result};

/// A cursor over numbers that blanks, commas or semicolons separate.
pub struct Scanner<'a> {
    path: &'a Path,
    text: &'a str,
    offset: usize,
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\t' | b',' | b';' | b'|' | b'"')
}

impl<'a> Scanner<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, offset: 0 }
    }

    /// Moves past the lines at the top that do not start with a number.
    pub fn skip_titles(&mut self) {
        let is_title =
            |line: &&str| !line.trim_start_matches([' ', '\t', '"']).starts_with(|c: char| c.is_ascii_digit());
        self.offset = self.text.split_inclusive('\n').take_while(is_title).map(str::len).sum();
    }

    /// Whether any word is left.
    pub fn has_more(&mut self) -> bool {
        self.skip_while(is_separator).is_some()
    }

    /// Whether another word is on this line. If not, moves to the next line.
    #[inline]
    pub fn line_has_more(&mut self) -> bool {
        if let Some([b' ', b'0'..=b'9', ..]) = self.text.as_bytes().get(self.offset..) {
            return true;
        }
        let next = self.skip_while(|byte| byte != b'\n' && is_separator(byte));
        self.offset += usize::from(next == Some(b'\n'));
        next.is_some_and(|byte| byte != b'\n')
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Moves past such bytes, and returns the one after them.
    #[inline]
    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while bytes.get(self.offset).is_some_and(|&byte| skips(byte)) {
            self.offset += 1;
        }
        bytes.get(self.offset).copied()
    }

    /// The next word as a whole number. `what` is its name in messages.
    #[inline(always)]
    pub fn integer(&mut self, what: &str) -> Result<u64> {
        // The usual case is one space and a few digits.
        if let Some(&[b' ', ref rest @ ..]) = self.text.as_bytes().get(self.offset..)
            && let Some((number, length)) = rest.first_chunk().and_then(short_integer)
        {
            self.offset += 1 + length;
            return Ok(number);
        }
        self.any_integer(what)
    }

    fn any_integer(&mut self, what: &str) -> Result<u64> {
        let word = self.word(what)?;
        word.parse().map_err(|_| {
            self.error(format!("expected {what}, a whole number of at most 19 digits, but found `{word:.40}`"))
        })
    }

    pub fn cost(&mut self) -> Result<f64> {
        let word = self.word("a cost")?;
        let cost = word.parse().ok().filter(|&cost| Test::is_cost(cost));
        cost.map(f64::abs)
            .ok_or_else(|| self.error(format!("`{word:.40}` cannot be a cost; it must be from 0 to 1e100")))
    }

    fn word(&mut self, what: &str) -> Result<&'a str> {
        if !self.has_more() {
            return Err(self.error(format!("the file ends where {what} should be, short of what its header promises")));
        }
        let start = self.offset;
        self.skip_while(|byte| !is_separator(byte));
        Ok(&self.text[start..self.offset])
    }

    /// An error that names the current line.
    #[cold]
    pub fn error(&self, message: impl Display) -> Error {
        Error::input_at(self.path, text::line_at(self.text, self.offset.min(self.text.trim_end().len())), message)
    }
}

/// The value and length of the one to fifteen digits that start `bytes`, if a space or a line's end follows them.
#[inline(always)]
fn short_integer(bytes: &[u8; 16]) -> Option<(u64, usize)> {
    let (halves, _) = bytes.as_chunks::<8>();
    let (mut number, mut length) = leading_digits(halves[0])?;
    if length == 8
        && let Some((low, more)) = leading_digits(halves[1])
    {
        (number, length) = (number * 10u64.pow(more as u32) + low, length + more);
    }
    matches!(bytes.get(length), Some(b' ' | b'\n')).then_some((number, length))
}

/// The value and length of the digits that start `bytes`, worked out in one machine word.
#[inline(always)]
fn leading_digits(bytes: [u8; 8]) -> Option<(u64, usize)> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(bytes) ^ (EACH_BYTE * u64::from(b'0'));
    // The top bit of each byte that is above 9. A carry can spoil only bytes after the first such.
    let others = (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80);
    let length = others.trailing_zeros() / 8;
    // Neighbouring digits are joined into pairs, then fours, then the whole.
    let ones = digits.checked_shl(64 - 8 * length)?;
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff, length as usize))
}
