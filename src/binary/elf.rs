//! The ELF tables of a linked x86-64 program.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SectionFlags, SymbolKind, elf,
};

use super::Unreadable;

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
    bytes: &'data [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol<'data> {
    pub name: &'data str,
    pub address: u64,
    pub size: u64,
    /// For a local symbol, the source file that the symbol table puts it under. Otherwise empty.
    pub file: &'data str,
}

/// What the loader writes into a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee<'data> {
    Local(u64),
    /// A symbol of another module, and an offset. A copied variable is one too.
    Import(&'data str, i64),
    /// Part of the way to a thread-local: its symbol, if it has one, and an offset.
    ThreadLocal(&'data str, i64),
}

pub struct Elf<'data> {
    pub(super) file: ElfFile64<'data, LittleEndian>,
    /// Holds what was stripped from the file.
    debug_file: Option<ElfFile64<'data, LittleEndian>>,
    /// What is loaded, by address. Zeroed thread-locals take no addresses, and are left out.
    pub sections: Vec<Section<'data>>,
    /// These three are sorted by address, then name. A thread-local's address is its offset in the block.
    pub functions: Vec<Symbol<'data>>,
    pub objects: Vec<Symbol<'data>>,
    pub thread_locals: Vec<Symbol<'data>>,
    /// The words that hold addresses, sorted.
    pub pointers: Vec<(u64, Pointee<'data>)>,
    /// Those that point into this module unless another defines the same symbol first. Sorted.
    interposable: Vec<u64>,
    pub exports: Vec<Symbol<'data>>,
    /// Every symbol that the loader looks up for this module, whether or not the module defines it too.
    pub imports: Vec<&'data str>,
    /// The functions that the loader calls to choose another.
    pub resolvers: Vec<u64>,
    /// The size of the thread-local block, which ends at the thread pointer.
    pub thread_block_size: u64,
}

impl<'data> Elf<'data> {
    pub fn parse(bytes: &'data [u8]) -> Result<Self, Unreadable> {
        Self::with_debug_file(bytes, None)
    }

    pub fn with_debug_file(bytes: &'data [u8], debug_file: Option<&'data [u8]>) -> Result<Self, Unreadable> {
        let (file, debug_file) =
            (ElfFile64::<LittleEndian>::parse(bytes)?, debug_file.map(ElfFile64::parse).transpose()?);
        if file.architecture() != Architecture::X86_64 {
            return Err(Unreadable::Unsupported("is not an x86-64 program"));
        }
        let (sections, thread_block_size) = loaded_sections(&file)?;
        if sections.is_empty() {
            return Err(Unreadable::Unsupported("has no section headers"));
        }
        let symbols = |kinds: &[SymbolKind]| {
            let all = file.symbols().chain(file.dynamic_symbols()).chain(debug_file.iter().flat_map(|it| it.symbols()));
            let (mut symbols, mut source) = (Vec::new(), "");
            for symbol in all {
                if symbol.kind() == SymbolKind::File {
                    source = symbol.name().unwrap_or_default();
                } else if kinds.contains(&symbol.kind()) {
                    let file = if symbol.is_local() { source } else { "" };
                    symbols.extend(defined(symbol).map(|symbol| Symbol { file, ..symbol }));
                }
            }
            symbols.sort_unstable_by_key(|symbol| (symbol.address, symbol.name));
            symbols.dedup_by_key(|symbol| (symbol.address, symbol.name));
            symbols
        };
        let mut elf = Self {
            functions: symbols(&[SymbolKind::Text]),
            objects: symbols(&[SymbolKind::Data]),
            thread_locals: symbols(&[SymbolKind::Tls]),
            exports: file.dynamic_symbols().filter_map(defined).collect(),
            sections,
            thread_block_size,
            pointers: Vec::new(),
            interposable: Vec::new(),
            imports: Vec::new(),
            resolvers: Vec::new(),
            file,
            debug_file,
        };
        elf.read_relocations()?;
        if !elf.is_relocatable() {
            elf.guess_pointers();
        }
        elf.pointers.sort_by_key(|&(address, _)| address);
        elf.pointers.dedup_by_key(|&mut (address, _)| address);
        elf.interposable.sort_unstable();
        elf.imports.sort_unstable();
        elf.imports.dedup();
        Ok(elf)
    }

    fn read_relocations(&mut self) -> Result<(), Unreadable> {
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
    fn guess_pointers(&mut self) {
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

    /// Whether the program can be loaded anywhere, so that its code holds no absolute address.
    pub fn is_relocatable(&self) -> bool {
        self.file.kind() != ObjectKind::Executable
    }

    /// Whether a number is in, or just past, something that code may point at.
    pub fn could_be_address(&self, number: u64) -> bool {
        let is_inside = |address| self.section_at(address).is_some_and(|it| it.kind != SectionKind::Metadata);
        self.span().start < number && number <= self.span().end && (is_inside(number) || is_inside(number - 1))
    }

    /// From the first loaded byte to the last.
    pub fn span(&self) -> Range<u64> {
        self.sections[0].range.start..self.sections[self.sections.len() - 1].range.end
    }

    pub fn entry(&self) -> u64 {
        self.file.entry()
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'data>> {
        let section = self.sections.get(self.sections.partition_point(|section| section.range.end <= address))?;
        section.range.contains(&address).then_some(section)
    }

    pub fn section_named(&self, name: &str) -> Option<&Section<'data>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// As much of the range as the file holds, within one section.
    pub fn bytes(&self, range: Range<u64>) -> &'data [u8] {
        let Some(section) = self.section_at(range.start) else { return &[] };
        let rest = section.bytes.get((range.start - section.range.start) as usize..).unwrap_or_default();
        &rest[..rest.len().min(range.end.saturating_sub(range.start) as usize)]
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.bytes(address..u64::MAX).first_chunk().map(|word| u64::from_le_bytes(*word))
    }

    pub fn pointers_in(&self, range: Range<u64>) -> &[(u64, Pointee<'data>)] {
        let rest = &self.pointers[self.pointers.partition_point(|&(address, _)| address < range.start)..];
        &rest[..rest.partition_point(|&(address, _)| address < range.end)]
    }

    pub fn pointer_at(&self, address: u64) -> Option<Pointee<'data>> {
        self.pointers_in(address..address.saturating_add(1)).first().map(|&(_, pointee)| pointee)
    }

    /// Whether the loader fills this word by a symbol's name, so that another module's definition may win.
    pub fn is_interposable(&self, word: u64) -> bool {
        self.interposable.binary_search(&word).is_ok()
    }

    /// What the loader maps at these whole pages of one segment. Pages past the file's end are left short.
    pub fn pages(&self, range: Range<u64>) -> Option<&'data [u8]> {
        let covers = |start: u64, size: u64| {
            start & !0xfff <= range.start && range.end <= start.saturating_add(size).saturating_add(0xfff)
        };
        let segment = self.file.segments().find(|segment| covers(segment.address(), segment.size()))?;
        let offset = segment.file_range().0.checked_add(range.start)?.checked_sub(segment.address())?;
        let rest = self.file.data().get(offset as usize..)?;
        Some(&rest[..rest.len().min((range.end - range.start) as usize)])
    }

    /// Any section's content, decompressed. Empty if there is no such section.
    pub fn section_content(&self, name: &str) -> Result<Cow<'data, [u8]>, Unreadable> {
        let section = self.debug_file.iter().chain([&self.file]).find_map(|file| file.section_by_name(name));
        Ok(section.map(|section| section.uncompressed_data()).transpose()?.unwrap_or_default())
    }
}

fn defined<'data>(symbol: ElfSymbol64<'data, '_, LittleEndian>) -> Option<Symbol<'data>> {
    symbol.section_index()?;
    Some(Symbol { name: symbol.name().ok()?, address: symbol.address(), size: symbol.size(), file: "" })
}

/// The sections, and the size of the thread-local block.
fn loaded_sections<'data>(file: &ElfFile64<'data, LittleEndian>) -> Result<(Vec<Section<'data>>, u64), Unreadable> {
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
