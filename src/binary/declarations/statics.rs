//! Static objects: how they are aligned, and which code can name them.

use gimli::{Abbreviation, AttributeValue, Operation, UnitRef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Entry, abbreviations, each_entry};
use crate::binary::Bytes;

/// An object at a fixed address.
pub struct Static {
    pub address: u64,
    /// If it states one.
    pub alignment: Option<u64>,
    /// Only its own unit's code can name it.
    pub is_private: bool,
}

/// A program's statics, as far as the project's units declare them.
#[derive(Default)]
pub struct Statics {
    alignments: FxHashMap<u64, u64>,
    /// The unit of each private one, and each unit's functions.
    owners: FxHashMap<u64, usize>,
    functions: FxHashSet<(usize, usize)>,
    units: usize,
    pub are_units_mixed: bool,
}

impl Statics {
    pub fn add_unit(&mut self, statics: Vec<Static>, functions: Vec<usize>) {
        self.units += 1;
        self.alignments.extend(statics.iter().filter_map(|it| Some((it.address, it.alignment?))));
        let private: Vec<_> = statics.iter().filter(|it| it.is_private).map(|it| (it.address, self.units)).collect();
        self.functions.extend(functions.into_iter().filter(|_| !private.is_empty()).map(|it| (self.units, it)));
        self.owners.extend(private);
    }

    pub fn alignment(&self, address: u64) -> Option<u64> {
        self.alignments.get(&address).copied()
    }

    /// Whether this function's source may name the object at this address.
    pub fn is_visible_to(&self, address: u64, function: usize) -> bool {
        self.are_units_mixed || self.owners.get(&address).is_none_or(|&unit| self.functions.contains(&(unit, function)))
    }
}

pub fn statics(unit: UnitRef<Bytes>) -> gimli::Result<Vec<Static>> {
    // Rust splits a crate into units as it pleases.
    let language = unit.entry(unit.header.root_offset())?.attr_value(gimli::DW_AT_language);
    let has_privacy = language != Some(AttributeValue::Language(gimli::DW_LANG_Rust));
    let is_private = |entry: &Entry| {
        let is_own = |it: &Entry| !it.has_attr(gimli::DW_AT_external) && !it.has_attr(gimli::DW_AT_abstract_origin);
        is_own(entry)
            && match entry.attr_value(gimli::DW_AT_specification) {
                Some(AttributeValue::UnitRef(declared)) => unit.entry(declared).is_ok_and(|it| is_own(&it)),
                other => other.is_none(),
            }
    };
    let describe = |entry: &Entry| {
        let place = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
        let address = match place.operations(unit.encoding()).next().ok()?? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => unit.address(index).ok()?,
            _ => return None,
        };
        // An optimised local may be described as having an object's address for its value.
        place.operations(unit.encoding()).nth(1).is_none().then_some(())?;
        let alignment = entry.attr_value(gimli::DW_AT_alignment).and_then(|it| it.udata_value());
        Some(Static { address, alignment, is_private: has_privacy && is_private(entry) })
    };
    let mut found = Vec::new();
    each_entry(unit, (gimli::DW_TAG_variable, gimli::DW_AT_location), |entry| {
        found.extend(describe(entry));
        Ok(())
    })?;
    Ok(found)
}

/// Whether link-time optimisation has moved code between this unit and another.
pub fn is_mixed_with_others(unit: UnitRef<Bytes>) -> bool {
    abbreviations(&unit).flat_map(Abbreviation::attributes).any(|it| it.form() == gimli::DW_FORM_ref_addr)
}
