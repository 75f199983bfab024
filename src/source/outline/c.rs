//! Tells C and C++ functions from the other declarations that have brackets and braces.

use super::Reader;

/// Words that take brackets, and name no function.
const NOT_NAMES: &str = "__attribute__ __declspec __typeof__ _Alignas _Atomic alignas asm catch constexpr decltype \
    explicit for if noexcept requires return sizeof switch throw typeof while";

/// What has been read of a declaration.
#[derive(Clone, Copy, PartialEq)]
enum Heading {
    Unknown,
    /// With the token of its name.
    Function(usize),
    /// A constructor, from the colon on.
    Initialisers(usize),
    Data,
}

impl Reader<'_> {
    pub(super) fn read_c(&mut self) {
        use Heading::{Data, Function, Initialisers, Unknown};
        let (mut at, mut heading) = (0, Unknown);
        while let Some(token) = self.tokens.get(at) {
            let (mut last, before) = (self.ends[at], at.wrapping_sub(1));
            heading = match (token.text, heading) {
                (b";" | b"}", _) | (b"{", Data) => Unknown,
                // A namespace or a class may hold functions.
                (b"{", Unknown) => {
                    last = at;
                    Unknown
                }
                (b"{", Initialisers(_)) if self.is_word(before) || self.is(before, ">") => heading,
                (b"{", Function(name) | Initialisers(name)) => {
                    match self.tokens[name].text.starts_with(b"TEST") {
                        true => self.outline.test_code.push(self.lines(name, at)),
                        false => self.add_function(name, at),
                    }
                    Unknown
                }
                (b"=", _) | (_, Data) => Data,
                (b"<", _) => {
                    last = self.closing_angle(at).unwrap_or(at);
                    heading
                }
                (b"operator", _) => {
                    let end = self.siblings(at).find(|&it| self.is(it, "(") || self.is(it, ";"));
                    last = end.filter(|&it| self.is(it, "(")).map_or(at, |it| self.ends[it]);
                    Function(at)
                }
                (b"(", Unknown) => self.declared_at(at).map_or(Unknown, Function),
                // A macro may stand before a function, for its type or an attribute.
                (b"(", Function(name)) if self.is_macro(name) => {
                    self.declared_at(at).filter(|&it| !self.is_macro(it)).map_or(heading, Function)
                }
                (b":", Function(name)) if !self.is(before, ":") && !self.is(at + 1, ":") => Initialisers(name),
                (b"class" | b"struct" | b"union" | b"enum", _) if self.is_macro(at + 1) && self.is(at + 2, "(") => {
                    last = self.ends[at + 2];
                    Unknown
                }
                // What came before was another variable, or a macro that needs no semicolon.
                (b",", Function(_)) => Unknown,
                (b"namespace" | b"class" | b"struct" | b"enum" | b"union" | b"extern", _) => Unknown,
                (b"public" | b"protected" | b"private", _) => Unknown,
                _ => heading,
            };
            at = last + 1;
        }
    }

    fn is_word(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is_word())
    }

    fn is_macro(&self, index: usize) -> bool {
        self.is_word(index) && !self.tokens[index].text.iter().any(u8::is_ascii_lowercase)
    }

    /// The end of a template's parameters or arguments.
    fn closing_angle(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        self.siblings(open).take_while(|&it| !self.is(it, ";") && !self.is(it, "}")).find(|&it| {
            depth += i32::from(self.is(it, "<")) - i32::from(self.is(it, ">"));
            depth == 0
        })
    }

    /// The name of the function that this round bracket declares, if it declares one.
    fn declared_at(&self, mut open: usize) -> Option<usize> {
        loop {
            let (before, close) = (open.wrapping_sub(1), self.ends[open]);
            let is_pointer = |it| self.is(it, "*") || self.is(it, "&");
            let has_suffix = self.is(close + 1, "(") || self.is(close + 1, "[") && !self.is(close + 2, "[");
            if NOT_NAMES.split(' ').any(|word| self.is(before, word)) {
                return None;
            } else if !has_suffix && !is_pointer(open + 1) {
                return self.is_word(before).then_some(before);
            }
            // It holds a declarator and not parameters, as in `(*table[])(int)`, `(*get(int))(int)` and `(max)(int)`.
            let mut inside = self.siblings(open + 1).take_while(|&it| it < close);
            match inside.clone().find(|&it| self.is(it, "(")) {
                Some(inner) => open = inner,
                None => return close.checked_sub(1).filter(|&it| self.is_word(it) && !inside.any(is_pointer)),
            }
        }
    }
}
