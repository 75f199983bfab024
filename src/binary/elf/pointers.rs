//! Finds the words of a program that hold addresses.

use std::collections::HashSet;

use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf};

use super::{Elf, Pointee, SectionKind, defined};
use crate::binary::Unreadable;

impl Elf<'_> {
    pub(super) fn read_relocations(&mut self) -> Result<(), Unreadable> {
        let table = self.file.dynamic_symbol_table();
        let relocations = || self.file.dynamic_relocations().into_iter().flatten();
        let copy = RelocationFlags::Elf { r_type: elf::R_X86_64_COPY };
        let copies: HashSet<_> =
            relocations().filter(|(_, it)| it.flags() == copy).map(|(address, _)| address).collect();
        // A variable that the loader copies in is a library's, though the program's table defines it.
        self.exports.retain(|symbol| !copies.contains(&symbol.address));
        for (address, relocation) in relocations() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let symbol = match (relocation.target(), &table) {
                (RelocationTarget::Symbol(index), Some(table)) => Some(table.symbol_by_index(index)?),
                _ => None,
            };
            let name = symbol.and_then(|symbol| symbol.name().ok()).unwrap_or_default();
            let addend = relocation.addend();
            self.imports.extend(symbol.map(|_| name));
            let pointee = match (r_type, symbol.and_then(defined).filter(|it| !copies.contains(&it.address))) {
                (elf::R_X86_64_NONE, _) => continue,
                (elf::R_X86_64_RELATIVE, _) if relocation.has_implicit_addend() => continue,
                (elf::R_X86_64_RELATIVE, _) => Pointee::Local(addend as u64),
                (elf::R_X86_64_IRELATIVE, _) => {
                    self.resolvers.push(addend as u64);
                    Pointee::Local(addend as u64)
                }
                (
                    elf::R_X86_64_DTPMOD64 | elf::R_X86_64_DTPOFF64 | elf::R_X86_64_TPOFF64 | elf::R_X86_64_TLSDESC,
                    _,
                ) => Pointee::ThreadLocal(name, addend),
                (_, None) => Pointee::Import(name, addend),
                (_, Some(symbol)) => {
                    self.interposable.push(address);
                    Pointee::Local(symbol.address.wrapping_add_signed(addend))
                }
            };
            if self.section_at(address).is_some_and(|section| section.kind == SectionKind::Code) {
                return Err(Unreadable::Unsupported("has relocations in its code"));
            }
            self.pointers.push((address, pointee));
        }
        for section in self.file.elf_section_table().iter() {
            use object::read::elf::SectionHeader;
            for address in section.relr(LittleEndian, self.file.data())?.into_iter().flatten() {
                self.pointers.extend(self.word(address).map(|word| (address, Pointee::Local(word))));
            }
        }
        Ok(())
    }

    /// A program at a fixed address keeps no list of its pointers, so any word that could be one counts.
    pub(super) fn guess_pointers(&mut self) {
        use SectionKind::{Constant, Got, Initializers, ThreadLocal, Variable};
        let mut found = Vec::new();
        for section in
            self.sections.iter().filter(|it| matches!(it.kind, Constant | Variable | ThreadLocal | Got | Initializers))
        {
            let mut at = 0;
            while let Some(word) = section.bytes.get(at..).and_then(<[u8]>::first_chunk) {
                let word = u64::from_le_bytes(*word);
                if self.could_be_address(word) {
                    found.push((section.range.start + at as u64, Pointee::Local(word)));
                    at += 7;
                }
                at += 1;
            }
        }
        self.pointers.append(&mut found);
    }
}
