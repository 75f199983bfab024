//! Reads the numbers of a large text quickly.

use std::fmt::Display;
use std::path::Path;

use crate::format::text;
use crate::matrix::Test;
use crate::{Error, Result};

/// A cursor over numbers that blanks, commas or semicolons separate.
#[derive(Clone)]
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
    fn line_has_more(&mut self) -> bool {
        let next = self.skip_while(|byte| byte != b'\n' && is_separator(byte));
        self.offset += usize::from(next == Some(b'\n'));
        next.is_some_and(|byte| byte != b'\n')
    }

    /// The bytes that are left.
    pub fn remaining(&self) -> usize {
        self.text.len() - self.offset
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

    /// Visits the next `count` whole numbers. `what` is their name in messages.
    pub fn integers(&mut self, what: &str, mut count: u64, mut visit: impl FnMut(u64)) -> Result<()> {
        while count > 0 {
            visit(self.integer(what)?);
            count -= 1 + self.plain_integers(count - 1, &mut visit);
        }
        Ok(())
    }

    /// Visits the whole numbers on this line, and moves to the next.
    pub fn integers_on_line(&mut self, what: &str, mut visit: impl FnMut(u64)) -> Result<()> {
        while self.line_has_more() {
            visit(self.integer(what)?);
            self.plain_integers(u64::MAX, &mut visit);
        }
        Ok(())
    }

    /// The usual case, and the hot loop: up to `most` numbers, each after one space. Returns how many there were.
    #[inline(always)]
    fn plain_integers(&mut self, most: u64, visit: &mut impl FnMut(u64)) -> u64 {
        let (mut rest, mut count, mut last_length) = (&self.text.as_bytes()[self.offset..], 0, 1);
        while count < most
            && let Some([b' ', word @ ..]) = rest.first_chunk::<17>()
        {
            let guess = same_length(word, last_length);
            let Some((number, length)) = (if guess.is_some() { guess } else { short_integer(word) }) else { break };
            visit(number);
            (rest, count, last_length) = (&rest[1 + length..], count + 1, length);
        }
        self.offset = self.text.len() - rest.len();
        count
    }

    pub fn integer(&mut self, what: &str) -> Result<u64> {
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

const EACH_BYTE: u64 = u64::MAX / 255;

/// The number that starts `bytes`, if it has this length. Neighbours mostly do, and a guess that the processor
/// predicts lets it start on the next number without waiting for this one's length.
#[inline(always)]
fn same_length(bytes: &[u8; 16], length: usize) -> Option<(u64, usize)> {
    let word = Word::new(bytes.as_chunks().0[0]);
    let fits = (1..8).contains(&length) && bytes[length] == b' ' && word.non_digits() << (64 - 8 * length) == 0;
    fits.then(|| (word.value(length), length))
}

/// The value and length of the one to fifteen digits that start `bytes`, if a space or a line's end follows them.
#[inline(always)]
fn short_integer(bytes: &[u8; 16]) -> Option<(u64, usize)> {
    let (halves, _) = bytes.as_chunks();
    let (mut number, mut length) = Word::new(halves[0]).leading_number()?;
    if length == 8
        && let Some((low, more)) = Word::new(halves[1]).leading_number()
    {
        (number, length) = (number * 10u64.pow(more as u32) + low, length + more);
    }
    matches!(bytes.get(length), Some(b' ' | b'\n')).then_some((number, length))
}

/// Eight characters in one machine word, with each digit as its value.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    #[inline(always)]
    fn new(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes) ^ (EACH_BYTE * u64::from(b'0')))
    }

    /// The top bit of each byte that is above 9. A carry can spoil only bytes after the first such.
    #[inline(always)]
    fn non_digits(self) -> u64 {
        (self.0.wrapping_add(EACH_BYTE * 0x76) | self.0) & (EACH_BYTE * 0x80)
    }

    /// The number that the first one to eight digits make. They are joined into pairs, then fours, then the whole.
    #[inline(always)]
    fn value(self, length: usize) -> u64 {
        let ones = self.0 << (64 - 8 * length);
        let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }

    #[inline(always)]
    fn leading_number(self) -> Option<(u64, usize)> {
        let length = self.non_digits().trailing_zeros() as usize / 8;
        (length > 0).then(|| (self.value(length), length))
    }
}
