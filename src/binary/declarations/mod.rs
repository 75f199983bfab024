//! What only DWARF's declarations tell about a unit, and neither its code nor its line table.

mod positions;
mod statics;

use gimli::{Abbreviation, DebuggingInformationEntry, DwAt, DwTag, UnitRef};

use super::Bytes;
pub use positions::{inlines_position_reader, only_handles_location, reads_position};
pub use statics::{Static, Statics, is_mixed_with_others, statics};

type Entry<'data> = DebuggingInformationEntry<Bytes<'data>>;

/// Compilers number these from one.
fn abbreviations<'unit>(unit: &'unit UnitRef<Bytes>) -> impl Iterator<Item = &'unit Abbreviation> {
    (1..).map_while(|code| unit.abbreviations.get(code))
}

/// Visits the entries that have this tag and attribute.
fn each_entry<'data>(
    unit: UnitRef<Bytes<'data>>,
    (tag, name): (DwTag, DwAt),
    mut visit: impl FnMut(&Entry<'data>) -> gimli::Result<()>,
) -> gimli::Result<()> {
    let is_wanted = |it: &Abbreviation| it.tag() == tag && it.attributes().iter().any(|it| it.name() == name);
    if !abbreviations(&unit).any(is_wanted) {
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
