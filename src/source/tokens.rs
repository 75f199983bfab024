//! Splits Rust, C or C++ into tokens, well enough to drop comments and to match brackets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
}

impl Language {
    pub fn of_file(file: &str) -> Option<Self> {
        match file.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "rs" => Some(Self::Rust),
            "c" | "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "inl" | "ipp" => Some(Self::C),
            "cppm" | "ccm" | "cxxm" | "ixx" => Some(Self::C),
            _ => None,
        }
    }
}

/// A word, a literal, or one byte of punctuation.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a [u8],
    /// Where it starts, from 1.
    pub line: u32,
    /// It is part of a C preprocessor directive.
    pub is_directive: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_word(&self) -> bool {
        is_word_byte(self.text[0])
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

pub fn tokens(text: &[u8], language: Language) -> Vec<Token<'_>> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (mut tokens, mut line, mut is_directive) = (Vec::new(), 1, false);
    while let Some(&first) = rest.first() {
        let (length, is_token) = match rest {
            [b'\\', b'\n', ..] => (2, false),
            [b'\\', b'\r', b'\n', ..] => (3, false),
            [b'/', b'/', ..] => (memchr::memchr(b'\n', rest).unwrap_or(rest.len()), false),
            [b'/', b'*', ..] => (block_comment(rest, language), false),
            [b'"', ..] => (quoted(rest, language), true),
            [b'\'', ..] if language == Language::C || is_character(rest) => (quoted(rest, language), true),
            _ if is_word_byte(first) => (word(rest, language), true),
            _ => (1, !first.is_ascii_whitespace()),
        };
        let (text, after) = rest.split_at(length.min(rest.len()));
        is_directive = is_directive && first != b'\n' || language == Language::C && first == b'#';
        tokens.extend(is_token.then_some(Token { text, line, is_directive }));
        line += text.iter().filter(|&&byte| byte == b'\n').count() as u32;
        rest = after;
    }
    tokens
}

fn block_comment(text: &[u8], language: Language) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'*', b'/', ..] => (at + 2, depth - 1),
            [b'/', b'*', ..] if language == Language::Rust => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// Whether a Rust quote starts a character, and not a lifetime.
fn is_character(text: &[u8]) -> bool {
    let width = text.get(1).map_or(1, |first| first.leading_ones().max(1) as usize);
    text.get(1) == Some(&b'\\') || text.get(1 + width) == Some(&b'\'')
}

fn quoted(text: &[u8], language: Language) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' => at += 2,
            // An apostrophe in `#error` or under `#if 0` is never closed.
            b'\n' if language == Language::C => break,
            _ if byte == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    at
}

/// A word or a number, or the raw string that it starts.
fn word(text: &[u8], language: Language) -> usize {
    let has_separators = language == Language::C && text[0].is_ascii_digit();
    let length = text.iter().take_while(|&&byte| is_word_byte(byte) || has_separators && byte == b'\'').count();
    let (word, rest) = text.split_at(length);
    let raw = match (language, word, rest) {
        (Language::Rust, b"r" | b"br" | b"cr", _) => {
            let hashes = rest.iter().take_while(|&&byte| byte == b'#').count();
            (rest.get(hashes) == Some(&b'"')).then(|| (hashes + 1, [b"\"", &rest[..hashes]].concat()))
        }
        (Language::C, b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', tag @ ..]) => {
            let open = tag.iter().take(17).position(|&byte| byte == b'(');
            open.map(|open| (open + 2, [b")", &tag[..open], b"\""].concat()))
        }
        _ => None,
    };
    raw.map_or(length, |(opening, closing)| {
        memchr::memmem::find(&rest[opening..], &closing).map_or(text.len(), |at| length + opening + at + closing.len())
    })
}
