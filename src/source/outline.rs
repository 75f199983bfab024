//! Finds the functions in a file's tokens, and the parts of it that are test code.

mod c;

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::tokens::{Language, Token};

/// A function with a body. One inside another is part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// In order.
    pub functions: Vec<Definition>,
    /// Items under `#[test]` or `#[cfg(test)]`, and C++ `TEST` macros.
    pub test_code: Vec<RangeInclusive<u32>>,
}

struct Reader<'a> {
    tokens: &'a [Token<'a>],
    /// For an opening bracket, its closing one. For any other token, itself.
    ends: Vec<usize>,
    outline: Outline,
}

impl Outline {
    pub fn of(tokens: &[Token], language: Language) -> Self {
        let (mut ends, mut open): (Vec<_>, Vec<usize>) = ((0..tokens.len()).collect(), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            match token.text {
                b"(" | b"[" | b"{" => open.push(index),
                b")" | b"]" | b"}" => open.pop().into_iter().for_each(|start| ends[start] = index),
                _ => {}
            }
        }
        let mut reader = Reader { tokens, ends, outline: Self::default() };
        match language {
            Language::Rust => reader.read_rust(),
            Language::C => reader.read_c(),
        }
        reader.outline
    }
}

impl Reader<'_> {
    fn is(&self, index: usize, text: &str) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is(text))
    }

    /// The tokens from `start` on, without what is inside brackets.
    fn siblings(&self, start: usize) -> impl Iterator<Item = usize> + Clone {
        let count = self.tokens.len();
        std::iter::successors(Some(start), |&index| Some(self.ends.get(index)? + 1)).take_while(move |&it| it < count)
    }

    fn lines(&self, first: usize, last: usize) -> RangeInclusive<u32> {
        self.tokens[first].line..=self.tokens[self.ends[last]].line
    }

    /// The `{` or `;` that ends the heading of a Rust item.
    fn heading_end(&self, start: usize) -> usize {
        let is_end = |&index: &usize| matches!(self.tokens[index].text, b"{" | b";" | b"}");
        self.siblings(start).find(is_end).unwrap_or(self.tokens.len() - 1)
    }

    fn add_function(&mut self, name: usize, body: usize) {
        let (lines, name) = (self.lines(name, body), String::from_utf8_lossy(self.tokens[name].text).into_owned());
        self.outline.functions.push(Definition { name, lines });
    }

    fn read_rust(&mut self) {
        let mut at = 0;
        while let Some(token) = self.tokens.get(at) {
            let is_named = self.tokens.get(at + 1).is_some_and(Token::is_word);
            let last = match token.text {
                b"#" if self.is(at + 1, "[") && self.is_test_attribute(at + 1) => {
                    let end = self.heading_end(at);
                    self.outline.test_code.push(self.lines(at, end));
                    end
                }
                b"#" if self.is(at + 1, "!") && self.is(at + 2, "[") && self.is_test_attribute(at + 2) => {
                    let end = self.siblings(at).find(|&index| self.is(index, "}")).unwrap_or(self.tokens.len() - 1);
                    self.outline.test_code.push(self.lines(at, end));
                    end
                }
                // What a macro is given need not become code.
                b"!" => (at + 1 + usize::from(is_named)).min(self.tokens.len() - 1),
                b"fn" if is_named => {
                    let end = self.heading_end(at);
                    if self.is(end, "{") {
                        self.add_function(at + 1, end);
                    }
                    end
                }
                _ => {
                    at += 1;
                    continue;
                }
            };
            at = self.ends[last] + 1;
        }
    }

    fn is_test_attribute(&self, open: usize) -> bool {
        let inside = &self.tokens[open..=self.ends[open]];
        let has = |word| inside.iter().any(|token| token.is(word));
        match self.is(open + 1, "cfg") {
            true => has("test") && !has("not") && !has("any"),
            false => {
                inside.iter().take_while(|token| !token.is("(")).any(|token| token.is("test") || token.is("bench"))
            }
        }
    }
}
