//! The sections that are loaded, and what kind of thing each holds.

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, SectionFlags, elf};

use crate::binary::Unreadable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Code,
    /// Stubs that jump through the GOT.
    Plt,
    Got,
    /// Data that the program cannot change, though the loader may relocate it.
    Constant,
    Variable,
    /// The initial values of thread-locals.
    ThreadLocal,
    /// Pointers to what runs before and after `main`.
    Initializers,
    /// Tables for the loader, the unwinder or the debugger.
    Metadata,
}

pub struct Section<'data> {
    pub name: &'data str,
    pub range: Range<u64>,
    pub kind: SectionKind,
    /// Empty if the section starts out as zeros.
    pub(super) bytes: &'data [u8],
}

/// The sections, and the size of the thread-local block.
pub fn loaded_sections<'data>(file: &ElfFile64<'data, LittleEndian>) -> Result<(Vec<Section<'data>>, u64), Unreadable> {
    let mut sections: Vec<Section> = Vec::new();
    let (mut block, mut block_alignment) = (None::<Range<u64>>, 1);
    for section in file.sections() {
        let SectionFlags::Elf { sh_type, sh_flags } = section.flags() else { continue };
        if !sh_flags.contains(elf::SHF_ALLOC) || section.size() == 0 {
            continue;
        }
        let name = section.name()?;
        let end = section.address().checked_add(section.size()).filter(|&end| end < 1 << 40);
        let range = section.address()..end.ok_or(Unreadable::Unsupported("has a section out of range"))?;
        let kind = match sh_type {
            _ if sh_flags.contains(elf::SHF_TLS) => {
                block = Some(block.map_or(range.start, |block| block.start)..range.end);
                block_alignment = section.align().clamp(block_alignment, 1 << 32);
                if sh_type == elf::SHT_NOBITS {
                    continue;
                }
                SectionKind::ThreadLocal
            }
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => SectionKind::Initializers,
            _ if matches!(name, ".ctors" | ".dtors") => SectionKind::Initializers,
            _ if name.starts_with(".plt") || name == ".iplt" => SectionKind::Plt,
            _ if sh_flags.contains(elf::SHF_EXECINSTR) => SectionKind::Code,
            _ if name.starts_with(".got") => SectionKind::Got,
            _ if [".eh_frame", ".gcc_except_table", ".debug", ".relro_padding", ".sframe"]
                .iter()
                .any(|it| name.starts_with(it)) =>
            {
                SectionKind::Metadata
            }
            elf::SHT_PROGBITS | elf::SHT_NOBITS
                if sh_flags.contains(elf::SHF_WRITE) && !name.starts_with(".data.rel.ro") =>
            {
                SectionKind::Variable
            }
            elf::SHT_PROGBITS | elf::SHT_NOBITS => SectionKind::Constant,
            _ => SectionKind::Metadata,
        };
        sections.push(Section { name, range, kind, bytes: section.data()? });
    }
    sections.sort_by_key(|section| section.range.start);
    if sections.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
        return Err(Unreadable::Unsupported("has sections that overlap"));
    }
    Ok((sections, block.map_or(0, |block| block.end.saturating_sub(block.start).next_multiple_of(block_alignment))))
}
