//! Symbols as people read them.

use std::borrow::Cow;

pub fn is_rust(symbol: &str) -> bool {
    let has_hash = |stem: &str| stem.len() > 20 && stem.as_bytes()[stem.len() - 20..].starts_with(b"17h");
    symbol.starts_with("_R") || symbol.starts_with("_ZN") && has_hash(symbol.split(".llvm.").next().unwrap_or(symbol))
}

/// The demangled name, without a hash and without the suffix of a compiler's clone, such as `.isra.0`.
pub fn readable(symbol: &str) -> Cow<'_, str> {
    if is_rust(symbol) {
        return addr2line::demangle(symbol, gimli::DW_LANG_Rust).map_or(symbol.into(), Cow::Owned);
    }
    let stem = symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol);
    let demangled = stem.starts_with("_Z").then(|| addr2line::demangle(stem, gimli::DW_LANG_C_plus_plus));
    demangled.flatten().map_or(stem.into(), Cow::Owned)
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
        assert_eq!(owner_of_cold_part("parse.cold.1"), Some("parse"));
        assert_eq!(owner_of_cold_part("parse.colder"), None);
    }
}
