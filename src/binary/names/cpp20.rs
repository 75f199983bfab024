//! Brings the symbols of C++20 coroutines and modules into forms that the demangler reads.

/// The parts that gcc splits a coroutine into take a type whose name is the coroutine's symbol and `.Frame`.
pub fn coroutine_of(part: &str) -> Option<&str> {
    const FRAME: &str = ".Frame";
    let (before, _) = part.split_once(FRAME)?;
    let is_whole_name =
        |&(at, _): &(usize, char)| before[..at].ends_with(&(before.len() - at + FRAME.len()).to_string());
    before.char_indices().find(is_whole_name).map(|(at, _)| &before[at..])
}

/// The name that starts a text with its length, and the rest.
fn counted_name(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    rest.split_at_checked(text[..text.len() - rest.len()].parse().ok()?)
}

/// The word of a module's name that starts a text, after `.` or a partition's `:`, and the rest.
fn module_word(text: &str) -> Option<(char, &str, &str)> {
    let (joint, text) = text.strip_prefix("WP").map(|it| (':', it)).or(text.strip_prefix('W').map(|it| ('.', it)))?;
    counted_name(text).map(|(word, rest)| (joint, word, rest))
}

pub fn module_name(mangled: &str) -> Option<String> {
    let words = std::iter::successors(module_word(mangled), |&(.., rest)| module_word(rest));
    String::from_iter(words.map(|(joint, word, _)| format!("{joint}{word}"))).get(1..).map(str::to_owned)
}

/// A symbol without the C++ modules that its names belong to, which the demangler cannot read. `None` if it has none.
/// References to earlier parts count the modules too, so each becomes `_`.
pub fn without_modules(symbol: &str) -> Option<String> {
    let (mut plain, mut rest, mut has_module) = (String::new(), symbol, false);
    let is_digit = |it: char| it.is_ascii_digit();
    while let Some(first) = rest.chars().next() {
        let reference = rest.strip_prefix('S').and_then(|it| it.trim_start_matches(is_digit).strip_prefix('_'));
        let (kept, after) = if let Some((.., after)) = module_word(rest) {
            has_module = true;
            ("", after)
        } else if let Some(after) = reference {
            // One that leads a name is its module or its scope.
            (if after.starts_with(is_digit) { "" } else { "1_" }, after)
        } else {
            let after = match first {
                // The digit of a constructor, a destructor or a template's parameter is no length.
                'C' | 'D' | 'T' => rest[1..].strip_prefix(is_digit).unwrap_or(&rest[1..]),
                _ => counted_name(rest).map_or(&rest[first.len_utf8()..], |(_, after)| after),
            };
            rest.split_at(rest.len() - after.len())
        };
        plain.push_str(kept);
        rest = after;
    }
    has_module.then_some(plain)
}
