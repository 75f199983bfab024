//! What a module asks of the loader.

use std::collections::HashSet;

use object::LittleEndian;
use object::read::elf::ProgramHeader;

use super::Elf;

const DT_NEEDED: u64 = 1;
const DT_RPATH_AND_RUNPATH: [u64; 2] = [15, 29];
/// `DT_SYMBOLIC`, `DT_BIND_NOW`, `DT_FLAGS` and `DT_FLAGS_1`.
const DT_MODES: [u64; 4] = [16, 24, 30, 0x6fff_fffb];

impl<'data> Elf<'data> {
    /// The libraries that it asks for.
    pub fn needed(&self) -> impl Iterator<Item = &'data [u8]> {
        self.dynamic_strings(&[DT_NEEDED])
    }

    /// The folders in which it says to look for them.
    pub fn search_path(&self) -> impl Iterator<Item = &'data [u8]> {
        self.dynamic_strings(&DT_RPATH_AND_RUNPATH).flat_map(|list| list.split(|&byte| byte == b':'))
    }

    /// How its symbols are bound and its memory is protected, as pairs of a tag and a value.
    pub fn load_modes(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        use object::elf::{PT_GNU_RELRO, PT_GNU_STACK};
        let headers = self.file.elf_program_headers().iter();
        let protections = headers.filter(|it| [PT_GNU_STACK, PT_GNU_RELRO].contains(&it.p_type(LittleEndian)));
        let protections = protections.map(|it| (it.p_type(LittleEndian).0.into(), it.p_flags(LittleEndian).0.into()));
        protections.chain(self.dynamic_entries(&DT_MODES))
    }

    fn whole(&self, section: &str) -> &'data [u8] {
        self.section_named(section).map_or(&[], |section| self.bytes(section.range.clone()))
    }

    fn dynamic_entries(&self, tags: &'static [u64]) -> impl Iterator<Item = (u64, u64)> + use<'data> {
        let entries = self.whole(".dynamic").as_chunks::<16>().0.iter().map(|entry| u128::from_le_bytes(*entry));
        entries.map(|entry| (entry as u64, (entry >> 64) as u64)).filter(|(tag, _)| tags.contains(tag))
    }

    fn dynamic_strings(&self, tags: &'static [u64]) -> impl Iterator<Item = &'data [u8]> {
        let strings = self.whole(".dynstr");
        let string_at = move |(_, offset)| strings.get(offset as usize..)?.split(|&byte| byte == 0).next();
        self.dynamic_entries(tags).filter_map(string_at)
    }
}

/// The symbols by which a module is linked with others.
pub struct Linkage {
    /// Those that the loader looks up for it.
    pub imports: HashSet<String>,
    pub exports: HashSet<String>,
}

impl Linkage {
    pub fn of(elf: &Elf) -> Self {
        Self {
            imports: elf.imports.iter().map(|&name| name.to_owned()).collect(),
            exports: elf.exports.iter().map(|symbol| symbol.name.to_owned()).collect(),
        }
    }
}
