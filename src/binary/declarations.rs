//! What only DWARF's declarations tell about a unit, and neither its code nor its line table.

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, Operation, UnitRef};

use super::{Bytes, names};

type Entry<'data> = DebuggingInformationEntry<Bytes<'data>>;

/// Visits the entries that have this tag and attribute.
fn each_entry<'data>(
    unit: UnitRef<Bytes<'data>>,
    (tag, name): (DwTag, DwAt),
    mut visit: impl FnMut(&Entry<'data>) -> gimli::Result<()>,
) -> gimli::Result<()> {
    let is_wanted = |it: &gimli::Abbreviation| it.tag() == tag && it.attributes().iter().any(|it| it.name() == name);
    // Compilers number these from one, and most units have none that is wanted.
    if !(1..).map_while(|code| unit.abbreviations.get(code)).any(is_wanted) {
        return Ok(());
    }
    let (mut entries, mut entry) = (unit.entries_raw(None)?, Entry::null());
    while !entries.is_empty() {
        match entries.read_abbreviation()? {
            Some(abbreviation) if is_wanted(abbreviation) => {
                entries.read_attributes(abbreviation.attributes(), &mut entry.attrs)?;
                visit(&entry)?;
            }
            Some(abbreviation) => entries.skip_attributes(abbreviation.attributes())?,
            None => {}
        }
    }
    Ok(())
}

/// The address of each static object that states its alignment, with that alignment.
pub fn alignments(unit: UnitRef<Bytes>) -> gimli::Result<Vec<(u64, u64)>> {
    let aligned = |entry: &Entry| {
        let place = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
        let address = match place.operations(unit.encoding()).next().ok()?? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => unit.address(index).ok()?,
            _ => return None,
        };
        Some((address, entry.attr_value(gimli::DW_AT_alignment)?.udata_value()?))
    };
    let mut found = Vec::new();
    each_entry(unit, (gimli::DW_TAG_variable, gimli::DW_AT_alignment), |entry| {
        found.extend(aligned(entry));
        Ok(())
    })?;
    Ok(found)
}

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
