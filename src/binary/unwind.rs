//! Unwind information: each function's extent, and its table of landing pads and caught types.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, DwEhPe, EhFrame, LittleEndian, Reader, UnwindSection};
use serde::{Deserialize, Serialize};

use super::{Bytes, Elf};

/// A function as the unwinder knows it.
#[derive(Clone, Debug)]
pub struct Unwind {
    pub range: Range<u64>,
    pub table: Option<u64>,
    /// The routine that reads the table, or a word that points to it.
    pub personality: Option<u64>,
}

/// What happens when an exception passes through calls in a range. Offsets are from the function's start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    pub range: Range<u32>,
    pub pad: Option<u32>,
    /// In order: zero cleans up, a positive number catches that entry of the types, and a negative one filters.
    pub actions: Vec<i64>,
}

#[derive(Debug, Default)]
pub struct ExceptionTable {
    pub call_sites: Vec<CallSite>,
    /// Each type's description, or a word that points to it. Zero catches everything.
    pub types: Vec<u64>,
}

/// Sorted by address.
pub fn read_all(elf: &Elf) -> gimli::Result<Vec<Unwind>> {
    let Some(section) = elf.section_named(".eh_frame") else { return Ok(Vec::new()) };
    let frames = EhFrame::new(elf.bytes(section.range.clone()), LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.range.start);
    let mut entries = frames.entries(&bases);
    let mut all = Vec::new();
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(partial) = entry {
            let entry = partial.parse(EhFrame::cie_from_offset)?;
            // The entry of a signal's return code starts a byte early, in the padding.
            let start = entry.initial_address().saturating_add(entry.is_signal_trampoline().into());
            all.push(Unwind {
                range: start..entry.end_address(),
                table: entry.lsda().map(gimli::Pointer::pointer).filter(|&address| address != 0),
                personality: entry.personality().map(gimli::Pointer::pointer),
            });
        }
    }
    all.sort_unstable_by_key(|entry| entry.range.start);
    Ok(all)
}

/// Reads a language-specific data area, whose layout is GCC's. `bytes` start at `address` and may run past its end.
pub fn read_table(bytes: &[u8], address: u64) -> gimli::Result<ExceptionTable> {
    const MOST_ACTIONS: usize = 1024;
    let whole = Bytes::new(bytes, LittleEndian);
    let from = |offset: Option<usize>| {
        let rest = offset.and_then(|offset| bytes.get(offset..)).ok_or(gimli::Error::UnsupportedOffset)?;
        Ok::<_, gimli::Error>(Bytes::new(rest, LittleEndian))
    };
    let mut input = whole;
    let pads_from = DwEhPe(input.read_u8()?);
    if !pads_from.is_absent() {
        return Err(gimli::Error::UnsupportedPointerEncoding(pads_from));
    }
    let type_encoding = DwEhPe(input.read_u8()?);
    let types_distance = if type_encoding.is_absent() { 0 } else { input.read_uleb128()? as usize };
    let types_end = input.offset_from(whole).saturating_add(types_distance);
    let site_encoding = DwEhPe(input.read_u8()?);
    let sites_size = input.read_uleb128()? as usize;
    let mut sites = input.split(sites_size)?;
    let actions_start = input.offset_from(whole);

    let mut table = ExceptionTable::default();
    let mut type_count = 0;
    while !sites.is_empty() {
        let mut field = || read_number(&mut sites, site_encoding).map(|number| number as u32);
        let (start, length, pad) = (field()?, field()?, field()?);
        let mut actions = Vec::new();
        let mut next = (sites.read_uleb128()? as usize).checked_sub(1).map(|at| actions_start.saturating_add(at));
        while next.is_some() && actions.len() < MOST_ACTIONS {
            let mut record = from(next)?;
            let action = record.read_sleb128()?;
            actions.push(action);
            type_count = type_count.max(action);
            if action < 0 {
                // A filter lists the types that may pass, and ends in a zero.
                let mut list = from(types_end.checked_add(!action as usize))?;
                while let Some(index @ 1..) = list.read_uleb128().ok().filter(|_| actions.len() < MOST_ACTIONS) {
                    actions.push(index as i64);
                    type_count = type_count.max(index as i64);
                }
            }
            let here = record.offset_from(whole);
            next = Some(record.read_sleb128()?).filter(|&step| step != 0).map(|step| here.wrapping_add(step as usize));
        }
        let pad = (pad != 0).then_some(pad);
        table.call_sites.push(CallSite { range: start..start.saturating_add(length), pad, actions });
    }

    let size = if matches!(type_encoding.format(), gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4) { 4 } else { 8 };
    for index in (1..=type_count as usize).take_while(|_| !type_encoding.is_absent()) {
        let offset = index.checked_mul(size).and_then(|back| types_end.checked_sub(back));
        let value = read_number(&mut from(offset)?, type_encoding)?;
        let is_relative = value != 0 && type_encoding.application() == gimli::DW_EH_PE_pcrel;
        table.types.push(if is_relative { value.wrapping_add(address + offset.unwrap_or(0) as u64) } else { value });
    }
    Ok(table)
}

fn read_number(input: &mut Bytes, encoding: DwEhPe) -> gimli::Result<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
        gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input.read_i32().map(|number| number as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => input.read_u64(),
        _ => Err(gimli::Error::UnsupportedPointerEncoding(encoding)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `try { f(); } catch (T) {}`: two call sites, one action, and one type 0x100 bytes past its own entry.
    const TABLE: [u8; 20] = [0xff, 0x9b, 17, 1, 8, 4, 5, 16, 1, 30, 5, 0, 0, 1, 0, 0, 0, 1, 0, 0];

    #[test]
    fn a_table_gives_its_pads_and_types() {
        let table = read_table(&TABLE, 0x1000).unwrap();
        let expected = [
            CallSite { range: 4..9, pad: Some(16), actions: vec![1] },
            CallSite { range: 30..35, pad: None, actions: vec![] },
        ];
        assert_eq!(table.call_sites, expected);
        assert_eq!(table.types, [0x1000 + 16 + 0x100]);
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn a_damaged_table_is_read_or_refused(damage in prop::collection::vec((0..20_usize, any::<u8>()), 1..6)) {
            let mut bytes = TABLE;
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            prop_assert!(read_table(&bytes, 0x1000).is_ok_and(|table| table.types.len() <= 5) || read_table(&bytes, 0).is_err());
        }
    }
}
