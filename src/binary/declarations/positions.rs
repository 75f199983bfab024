//! Rust's functions that read the line of a panic.

use gimli::{AttributeValue, UnitRef};

use super::each_entry;
use crate::binary::{Bytes, names};

/// Whether a function of this unit that reads a panic location's line was inlined anywhere.
pub fn inlines_position_reader(unit: UnitRef<Bytes>) -> gimli::Result<bool> {
    let mut is_found = false;
    each_entry(unit, (gimli::DW_TAG_subprogram, gimli::DW_AT_inline), |entry| {
        let symbol = match entry.attr_value(gimli::DW_AT_specification) {
            Some(AttributeValue::UnitRef(declared)) => unit.entry(declared)?.attr_value(gimli::DW_AT_linkage_name),
            _ => entry.attr_value(gimli::DW_AT_linkage_name),
        };
        let symbol = symbol.map(|symbol| unit.attr_string(symbol)).transpose()?;
        is_found |= symbol.is_some_and(|symbol| reads_position(&symbol.to_string_lossy()));
        Ok(())
    })?;
    Ok(is_found)
}

/// Whether this is one of the standard library's functions that read a panic location's line or column.
pub fn reads_position(symbol: &str) -> bool {
    let is_suspect = symbol.contains("Location") && symbol.contains("panic")
        || symbol.contains("Panic") && symbol.contains("Info") && names::has_segment(symbol, "fmt");
    is_suspect && !only_handles_location(symbol)
}

/// Whether a function that holds code of `Location`'s is known to leave its line and column alone.
pub fn only_handles_location(symbol: &str) -> bool {
    let name = names::readable(symbol);
    name.contains("drop_in_place")
        || name.contains("Location") && (name.ends_with("::caller") || name.contains("::file"))
}
