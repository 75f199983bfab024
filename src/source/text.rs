//! What is kept of one file. Comments and spacing are no part of it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::outline::{Definition, Outline};
use super::tokens::{Language, tokens};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LineKind {
    #[default]
    Blank,
    /// Only such as `});`. Any code that it has is the compiler's.
    Punctuation,
    Code,
    /// It starts with a Rust attribute. Any code that it has is derived.
    Attribute,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    lines: Vec<(LineKind, u32)>,
    outline: Outline,
}

impl Text {
    pub fn of(file: &str, content: &[u8]) -> Self {
        let language = Language::of_file(file).unwrap_or(Language::C);
        let mut tokens = tokens(content, language);
        let mut lines = Vec::<(LineKind, u32)>::new();
        for token in &tokens {
            for (index, part) in (token.line as usize - 1..).zip(token.text.split(|&byte| byte == b'\n')) {
                lines.resize(lines.len().max(index + 1), Default::default());
                let (kind, hash) = &mut lines[index];
                *hash = xxh3_64_with_seed(part.strip_suffix(b"\r").unwrap_or(part), (*hash).into()) as u32;
                *kind = (*kind).max(match token.text {
                    b"#" if language == Language::Rust && *kind == LineKind::Blank => LineKind::Attribute,
                    b"{" | b"}" | b"(" | b")" | b"]" | b";" | b"," => LineKind::Punctuation,
                    _ => LineKind::Code,
                });
            }
        }
        tokens.retain(|token| !token.is_directive);
        Self { lines, outline: Outline::of(&tokens, language) }
    }

    pub fn kind(&self, line: u32) -> LineKind {
        self.lines.get((line as usize).wrapping_sub(1)).map_or(LineKind::Blank, |&(kind, _)| kind)
    }

    /// The numbers and the hashes of the lines that are not blank.
    pub(super) fn written(&self) -> (Vec<u32>, Vec<u32>) {
        let lines = (1..).zip(&self.lines).filter(|(_, (kind, _))| *kind != LineKind::Blank);
        lines.map(|(number, &(_, hash))| (number, hash)).unzip()
    }

    pub fn functions(&self) -> &[Definition] {
        &self.outline.functions
    }

    pub fn function_at(&self, line: u32) -> Option<&Definition> {
        let all = self.functions();
        all.get(all.partition_point(|it| *it.lines.end() < line)).filter(|it| it.lines.contains(&line))
    }

    /// The function or the test code that a line is in.
    pub fn span_at(&self, line: u32) -> Option<&RangeInclusive<u32>> {
        self.function_at(line).map(|function| &function.lines).or(self.test_code_at(line))
    }

    /// Whether a line says something outside any function, as that of a constant, a type or a macro does.
    pub fn is_declaration(&self, line: u32) -> bool {
        self.kind(line) == LineKind::Code && self.span_at(line).is_none()
    }

    pub fn is_test_code(&self, line: u32) -> bool {
        self.test_code_at(line).is_some()
    }

    fn test_code_at(&self, line: u32) -> Option<&RangeInclusive<u32>> {
        let all = &self.outline.test_code;
        all.get(all.partition_point(|lines| *lines.end() < line)).filter(|lines| lines.contains(&line))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RUST: &str = r##"/* fn a() { /* } */ } */
fn first<'a>(x: &'a [u8; 2]) -> char { let _ = r#"}"#; '}' }
trait T { fn declared(); fn given() {
} }
macro_rules! m { () => { fn hidden() {} } }
#[cfg(not(test))]
fn live(f: fn(u8)) { "\" {"; }
#[cfg(test)]
mod checks {
    fn helper() {}
}
"##;

    const CPP: &str = r#"#define OPEN { \
  f() {
namespace a { static int table[] = { f(1) };
template <class T = int> T twice(T x) { return 1'000 + '}'; }
struct __attribute__((packed)) S { int declared(); bool operator==(S) const {
  return R"x(})")x"; } }; }
TEST(S, Works) { }
"#;

    fn functions(text: &Text) -> Vec<(&str, u32, u32)> {
        text.functions().iter().map(|it| (&*it.name, *it.lines.start(), *it.lines.end())).collect()
    }

    #[test]
    fn functions_and_test_code_are_found() {
        let (rust, cpp) = (Text::of("a.rs", RUST.as_bytes()), Text::of("a.cc", CPP.as_bytes()));
        assert_eq!(functions(&rust), [("first", 2, 2), ("given", 3, 4), ("live", 7, 7)]);
        assert_eq!((1..13).filter(|&line| rust.is_test_code(line)).collect::<Vec<_>>(), [8, 9, 10, 11]);
        assert_eq!(functions(&cpp), [("twice", 4, 4), ("operator", 5, 6)]);
        assert!(cpp.is_test_code(7));
    }

    #[test]
    fn c_declarators_are_told_apart() {
        for (source, expected) in [
            ("static int (*const TABLE[])(int) = { inc };", ""),
            ("int (S::*members[])(int) = { &S::a }; int (&row)[2] = { 1, 2 };", ""),
            ("int (*one)(int) { inc }; int (*(*deep[2])(int))(int) { 0 }; int (*p) { &x };", ""),
            ("std::map<int, std::function<int(int)>> by_id = { {0, inc} }; std::function<int(int)> f { inc };", ""),
            ("std::function<int(int)> f = [](int x) { return x; };", ""),
            ("ALIGNED(8) int a[] = { 1 }; typeof(a) b { 1 }; DEFINE(c) = { 1 }; S d(1), e { 2 };", ""),
            ("template <class T> concept C = requires(T a) { a + a; };", ""),
            ("int (*get(int n))(int) { return inc; } int (&row())[2] { return r; }", "get row"),
            ("int (max)(int a) { return a; } std::function<int(int)> make() { return inc; }", "max make"),
            (
                "API(int) first(void) { } void second() LOCKS(m) { } auto third() -> A<int(int), B> { }",
                "first second third",
            ),
            ("struct ALIGNED(8) S : Base<int(int)> { S() : a{1}, b(2), C<int>{} { } void f() { } };", "S f"),
            ("class A { PROPERTY(x) public: bool operator<(A) const { } A &operator=(A) { } };", "operator operator"),
        ] {
            let text = Text::of("a.cc", format!("{source}\nvoid last() {{ }}").as_bytes());
            let names: Vec<_> = functions(&text).into_iter().map(|(name, ..)| name).collect();
            assert_eq!(names, Vec::from_iter(expected.split_whitespace().chain(["last"])), "{source}");
        }
    }

    #[test]
    fn comments_spacing_and_line_endings_change_nothing() {
        let saved = format!("\u{feff}{}", RUST.replace("fn ", "fn  ").replace('\n', " // why\r\n"));
        assert_eq!(Text::of("a.rs", saved.as_bytes()), Text::of("a.rs", RUST.as_bytes()));
        assert_ne!(Text::of("a.rs", b"f(\"a b\")"), Text::of("a.rs", b"f(\"a  b\")"));
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn damaged_files_still_give_ordered_outlines(cuts in prop::collection::vec((0..400_usize, 0..30_usize), 1..6)) {
            for (file, source) in [("a.rs", RUST), ("a.cc", CPP), ("a.rs", CPP), ("a.cc", RUST)] {
                let mut bytes = source.as_bytes().to_vec();
                for &(at, length) in &cuts {
                    bytes.drain(at.min(bytes.len())..(at + length).min(bytes.len()));
                }
                let text = Text::of(file, &bytes);
                prop_assert!(text.functions().is_sorted_by(|a, b| a.lines.end() <= b.lines.start()));
            }
        }
    }
}
