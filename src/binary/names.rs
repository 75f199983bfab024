//! Symbols as people read them.

mod cpp20;

use std::borrow::Cow;

use cpp20::{coroutine_of, module_name, without_modules};

/// gcc names a file's initialiser after the first symbol in the file.
const FILE_INITIALISER: &str = "_GLOBAL__sub_I_";
const MODULE_INITIALISER: &str = "_ZGI";

pub fn is_rust(symbol: &str) -> bool {
    let has_hash = |stem: &str| stem.len() > 20 && stem.as_bytes()[stem.len() - 20..].starts_with(b"17h");
    symbol.starts_with("_R") || symbol.starts_with("_ZN") && has_hash(symbol.split(".llvm.").next().unwrap_or(symbol))
}

/// The demangled name, without a hash and without the suffix of a compiler's clone, such as `.isra.0`.
pub fn readable(symbol: &str) -> Cow<'_, str> {
    if is_rust(symbol) {
        return addr2line::demangle(symbol, gimli::DW_LANG_Rust).map_or(symbol.into(), Cow::Owned);
    }
    if let Some(first) = symbol.strip_prefix(FILE_INITIALISER).filter(|first| first.starts_with("_Z")) {
        return format!("{FILE_INITIALISER}{}", readable(first)).into();
    }
    let symbol = symbol.trim_start_matches("DW.ref.");
    let symbol = coroutine_of(symbol).unwrap_or(symbol);
    let stem = symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol);
    let demangle = |symbol: &str| addr2line::demangle(symbol, gimli::DW_LANG_C_plus_plus);
    let demangled = match stem.strip_prefix(MODULE_INITIALISER) {
        Some(module) => module_name(module).map(|name| format!("initializer for module {name}")),
        None if stem.starts_with("_Z") => demangle(stem).or_else(|| demangle(&without_modules(stem)?)),
        None => None,
    };
    demangled.map_or(stem.into(), Cow::Owned)
}

/// Whether it is in `std`, or local to a function that is.
pub fn is_of_cpp_library(symbol: &str) -> bool {
    symbol.strip_prefix("_Z").is_some_and(|rest| rest.trim_start_matches(['Z', 'N', 'K']).starts_with("St"))
}

/// A name without its parameters and its templates' arguments, if it is too long to read with them.
pub fn brief(name: &str) -> String {
    const LONG: usize = 80;
    let mut depth = 0_usize;
    let outside = |letter: char| {
        let before = depth;
        depth = (depth + usize::from("<(".contains(letter))).saturating_sub(usize::from(">)".contains(letter)));
        match (before, depth) {
            (0, 1) => format!("{letter}…"),
            (_, 0) => letter.to_string(),
            _ => String::new(),
        }
    };
    // Rust's `<Type as Trait>::method` has all that matters in its brackets.
    if name.len() <= LONG || name.starts_with('<') { name.to_owned() } else { name.chars().map(outside).collect() }
}

/// Whether the compiler wrote this function to start a C++ module, or to start or end gcc's sanitizers.
pub fn is_generated(symbol: &str) -> bool {
    [MODULE_INITIALISER, "_sub_I_", "_sub_D_"].iter().any(|prefix| symbol.starts_with(prefix))
}

/// The function that a rarely run part was split from, if this is such a part.
pub fn owner_of_cold_part(symbol: &str) -> Option<&str> {
    let (owner, rest) = symbol.rsplit_once(".cold")?;
    (!is_rust(symbol) && rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())).then_some(owner)
}

/// Whether a Rust symbol, in either mangling, has this path segment. It is far cheaper than demangling.
pub fn has_segment(symbol: &str, segment: &str) -> bool {
    symbol
        .match_indices(segment)
        .any(|(at, _)| symbol[..at].trim_end_matches('_').ends_with(&segment.len().to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_and_clone_suffixes_are_dropped() {
        assert_eq!(readable("_ZN4shop5total17h0123456789abcdefE"), "shop::total");
        assert_eq!(readable("_ZN4shop5total17h0123456789abcdefE.llvm.123"), "shop::total");
        assert_eq!(readable("_RNvNtCsjrHSEGnQ3l9_3std2rt19lang_start_internal"), "std::rt::lang_start_internal");
        assert_eq!(readable("_Z2f3j.constprop.0"), "f3(unsigned int)");
        assert_eq!(readable("parse.part.0"), "parse");
        assert_eq!(readable("f"), "f", "a C name is not a mangled C++ type");
        assert_eq!(
            brief(&format!("std::map<{}>::at(int const&) const", "std::pair<int, int>, ".repeat(4))),
            "std::map<…>::at(…) const"
        );
        assert_eq!(owner_of_cold_part("parse.cold.1"), Some("parse"));
        assert_eq!(owner_of_cold_part("parse.colder"), None);
    }

    #[test]
    fn coroutines_and_modules_are_read() {
        for (symbol, name) in [
            ("_Z3genP13_Z3genv.Frame.actor", "gen()"),
            ("_Z3genPZ3genvE13_Z3genv.Frame.destroy", "gen()"),
            ("_ZN1n1C1mEPNS0_20_ZN1n1C1mEiPKc.FrameE.actor", "n::C::m(int, char const*)"),
            ("_Z3genv.resume", "gen()"),
            ("_ZGIW4shopW4coreWP4part", "initializer for module shop.core:part"),
            ("_ZW1m5SW2abv", "SW2ab()"),
            ("_ZN2nsW4shopW4core1SC2ES2_", "ns::S::S(_)"),
            ("_ZN2nsW4shopW4core2twIiEET_S3_", "int ns::tw<int>(_)"),
            ("_ZW4shopW4core1hS0_1PPS1_N2nsS0_1SE", "h(P, _*, ns::S)"),
            ("_ZW9m", "_ZW9m"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }
}
