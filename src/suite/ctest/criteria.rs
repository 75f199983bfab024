//! How CTest judges a test that has exited: by its status, its output, or the reverse of either.

use regex::bytes::{Regex, RegexBuilder};

/// By default, a test passes if its status is zero. The expressions are CMake's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Criteria {
    pub will_fail: bool,
    pub pass: Vec<String>,
    pub fail: Vec<String>,
    pub skip: Vec<String>,
    pub skip_status: Option<i32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Passed,
    Skipped,
    Failed(String),
}

impl Criteria {
    /// Whether a part of the output that was not kept could turn a failure into a pass.
    pub fn needs_whole_output(&self) -> bool {
        !self.pass.is_empty() || !self.fail.is_empty()
    }

    pub fn judge(&self, status: i32, output: &[u8]) -> Judgement {
        let output = by_lines(output);
        let found = |all: &[String]| all.iter().find(|expression| is_match(expression, &output)).cloned();
        let failure = match found(&self.fail) {
            Some(expression) => Some(format!("its output matches `{expression}`")),
            None if self.pass.is_empty() => (status != 0).then(|| format!("exit status: {status}")),
            None => found(&self.pass).is_none().then(|| format!("its output lacks `{}`", self.pass.join("` or `"))),
        };
        match (failure, self.will_fail) {
            _ if self.skip_status == Some(status) || found(&self.skip).is_some() => Judgement::Skipped,
            (None, false) | (Some(_), true) => Judgement::Passed,
            (None, true) => Judgement::Failed("it is marked WILL_FAIL, and did not fail".to_owned()),
            (Some(failure), false) => Judgement::Failed(failure),
        }
    }
}

/// CTest reads a line at a time, and ends each with a plain line feed.
fn by_lines(output: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(output.len() + 1);
    for line in output.split_inclusive(|byte| b"\n\0".contains(byte)) {
        let ended = line.strip_suffix(b"\n").or_else(|| line.strip_suffix(b"\0"));
        text.extend(ended.map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line)));
        text.push(b'\n');
    }
    text
}

/// As in CTest, an expression that does not compile matches nothing.
fn is_match(expression: &str, text: &[u8]) -> bool {
    // Every discovered GoogleTest case has such an expression, and compiling one takes longer than many a case.
    let is_plain = |it: &str| !it.contains(['\\', '^', '$', '.', '[', '*', '+', '?', '|', '(', ')']);
    if is_plain(&expression.replace("\\[", "").replace("\\]", "")) {
        return memchr::memmem::find(text, expression.replace('\\', "").as_bytes()).is_some();
    }
    compile(expression).is_some_and(|regex| regex.is_match(text))
}

/// CMake has no classes and no counts: a backslash only quotes, and not even that within brackets.
fn compile(expression: &str) -> Option<Regex> {
    let literal = |byte: u8| format!("\\x{byte:02x}");
    let (mut bytes, mut pattern) = (expression.bytes().peekable(), String::new());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => pattern += &literal(bytes.next()?),
            b'[' => {
                pattern += if bytes.next_if_eq(&b'^').is_some() { "[^" } else { "[" };
                pattern += &literal(bytes.next()?);
                loop {
                    match bytes.next()? {
                        b']' => break pattern.push(']'),
                        b'-' if bytes.peek() != Some(&b']') => pattern += &format!("-{}", literal(bytes.next()?)),
                        member => pattern += &literal(member),
                    }
                }
            }
            b'*' | b'+' | b'?' if pattern.ends_with(['*', '+', '?', '(']) => return None,
            b'^' | b'$' | b'.' | b'*' | b'+' | b'?' | b'|' | b'(' | b')' => pattern.push(byte.into()),
            _ => pattern += &literal(byte),
        }
    }
    RegexBuilder::new(&pattern).unicode(false).dot_matches_new_line(true).build().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn expressions_are_read_as_cmake_reads_them() {
        let matches = |expression, text: &str| is_match(expression, &by_lines(text.as_bytes()));
        assert!(matches("a.b", "a\r\nb") && matches("^ok\n$", "ok") && !matches("^b", "a\nb"));
        assert!(matches(r"x{2}\d+", "x{2}dd") && !matches(r"\d+", "12"));
        assert!(matches(r"^[]\a-c-]+\.", r"]\b-.") && matches("[^a-z]é", "1é"));
        assert!(matches(r"\[  SKIPPED \]", "[  SKIPPED ] a") && !matches(r"\[  SKIPPED \]", "SKIPPED"));
        assert!(!matches("(a", "(a") && !matches("a+?", "a"));
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn the_short_cut_agrees_with_the_expression(expression in r"[ab\\\[\]^*(){}|-]{0,5}", text in r"[ab\\\[\]{}-]{0,9}") {
            let compiled = compile(&expression).is_some_and(|regex| regex.is_match(text.as_bytes()));
            prop_assert_eq!(is_match(&expression, text.as_bytes()), compiled);
        }
    }
}
