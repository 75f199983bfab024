//! The ELF tables of a linked x86-64 program.

mod loading;
mod pointers;
mod sections;

use std::borrow::Cow;
use std::ops::Range;

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::Unreadable;
pub use loading::Linkage;
use sections::loaded_sections;
pub use sections::{Section, SectionKind};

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
    file: ElfFile64<'data, LittleEndian>,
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
