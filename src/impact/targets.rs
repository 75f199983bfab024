//! What an address in a program stands for, and what that holds.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::Path;

use xxhash_rust::xxh3::Xxh3Default;

use super::snapshot::NodeKind;
use crate::binary::x86::stub_slot;
use crate::binary::{Extents, Function, Object, Pointee, Program, SectionKind, Use, names};
use crate::paths;

/// Something that becomes a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Thing<'data> {
    Function(usize),
    Data(Object<'data>),
    /// Its range is of offsets in the thread-local block.
    ThreadLocal(Object<'data>),
    Import(&'data str),
    /// See [`NodeKind::Named`].
    Named(Vec<Thing<'data>>),
    /// The same, of every object that has a name.
    AllNamed,
    /// An address that is in nothing, such as that of the ELF header.
    Nothing,
}

impl Thing<'_> {
    pub fn has_name(&self) -> bool {
        matches!(self, Self::Data(object) | Self::ThreadLocal(object) if !object.name.is_empty())
    }
}

/// A thing, and an offset in it.
pub type Aim<'data> = (Thing<'data>, u64);

/// Set in an offset if another module's symbol of the same name, such as a test's mock, may stand in for the thing.
pub const INTERPOSABLE: u64 = 1 << 62;

/// How far before a table an optimiser is taken to point, as it does for `table[i - 1]`.
const LARGEST_BIAS: u64 = 1024;

pub struct Description<'data> {
    pub kind: NodeKind,
    pub hash: u64,
    pub position: u64,
    pub symbol: &'data str,
    pub file: &'data str,
    pub holds_root: bool,
    pub references: Vec<Thing<'data>>,
}

impl<'data> Description<'data> {
    pub fn new(kind: NodeKind, hash: u64, symbol: &'data str, references: Vec<Thing<'data>>) -> Self {
        Self { kind, hash, position: 0, symbol, file: "", holds_root: false, references }
    }
}

pub struct Resolver<'a, 'data> {
    pub program: &'a Program<'data>,
    pub extents: Extents<'a, 'data>,
    pub masks_positions: bool,
    pub root: &'a Path,
}

impl<'data> Resolver<'_, 'data> {
    /// The GOT and the PLT are looked through, since only the linker decides what is in them and where.
    pub fn resolve(&self, address: u64, usage: Use) -> Aim<'data> {
        let elf = &self.program.elf;
        match elf.section_at(address).map(|section| section.kind) {
            Some(SectionKind::Plt) => {
                stub_slot(elf, address).map_or((Thing::Nothing, 0), |slot| self.through_got(slot))
            }
            Some(SectionKind::Got) => self.through_got(address),
            _ => self.direct(address, usage),
        }
    }

    fn direct(&self, address: u64, usage: Use) -> Aim<'data> {
        if let Some(function) = Function::index_at(&self.program.functions, address) {
            return (Thing::Function(function), address - self.program.functions[function].range.start);
        }
        let aim = |object: Object<'data>| {
            let offset = address - object.range.start;
            (Thing::Data(object), offset)
        };
        self.extents.object_at(address, usage).map_or((Thing::Nothing, 0), aim)
    }

    fn through_got(&self, slot: u64) -> Aim<'data> {
        let elf = &self.program.elf;
        match elf.pointer_at(slot) {
            Some(Pointee::Local(address)) => self.as_bound(slot, self.direct(address, Use::Address)),
            // A library's own thread-local has its offset in the next slot.
            Some(Pointee::ThreadLocal("", addend)) if elf.pointer_at(slot + 8).is_none() => {
                (self.thread_block(), elf.word(slot + 8).unwrap_or(0).wrapping_add_signed(addend))
            }
            Some(pointee) => self.follow(pointee),
            None => {
                let word = elf.word(slot).unwrap_or(0);
                let offset = elf.thread_block_size.checked_sub(word.wrapping_neg()).filter(|_| word != 0);
                offset.map_or((Thing::Nothing, word), |offset| self.thread_local(offset))
            }
        }
    }

    fn as_bound(&self, word: u64, (thing, offset): Aim<'data>) -> Aim<'data> {
        (thing, if self.program.elf.is_interposable(word) { offset | INTERPOSABLE } else { offset })
    }

    fn follow(&self, pointee: Pointee<'data>) -> Aim<'data> {
        match pointee {
            Pointee::Local(address) => self.resolve(address, Use::Address),
            Pointee::Import(name, addend) => (Thing::Import(name), addend as u64),
            Pointee::ThreadLocal("", addend) => (self.thread_block(), addend as u64),
            Pointee::ThreadLocal(name, addend) => {
                match self.program.elf.thread_locals.iter().find(|it| it.name == name) {
                    Some(symbol) => self.thread_local(symbol.address.wrapping_add_signed(addend)),
                    None => (Thing::Import(name), addend as u64),
                }
            }
        }
    }

    fn thread_block(&self) -> Thing<'data> {
        Thing::ThreadLocal(Object { range: 0..self.program.elf.thread_block_size, name: "" })
    }

    pub fn thread_local(&self, offset: u64) -> Aim<'data> {
        let symbols = &self.program.elf.thread_locals;
        let before = &symbols[..symbols.partition_point(|symbol| symbol.address <= offset)];
        match before.iter().rev().find(|symbol| symbol.size > 0).filter(|symbol| offset - symbol.address < symbol.size)
        {
            Some(symbol) => {
                let object =
                    Object { range: symbol.address..symbol.address.saturating_add(symbol.size), name: symbol.name };
                (Thing::ThreadLocal(object), offset - symbol.address)
            }
            None => (self.thread_block(), offset),
        }
    }

    /// The object that ends at `address`, since C may point just past one. For an optimised function, also those that
    /// start soon after and that it can name.
    pub fn neighbours(&self, address: u64, optimised_function: Option<usize>) -> Thing<'data> {
        let named = self.extents.named();
        let reach = address + optimised_function.map_or(0, |_| LARGEST_BIAS);
        let near =
            named[named.partition_point(|it| it.range.end < address)..].iter().take_while(|it| it.range.start <= reach);
        let may_be_meant = |it: &&Object| {
            let is_visible = |function| self.program.statics.is_visible_to(it.range.start, function);
            !it.range.contains(&address) && (it.range.end == address || optimised_function.is_none_or(is_visible))
        };
        Thing::Named(near.filter(may_be_meant).cloned().map(Thing::Data).filter(Thing::has_name).collect())
    }

    /// For other people's code and tables. Their short strings end up as the tails of the project's longer ones.
    pub fn without_host(&self, aim: Aim<'data>) -> Aim<'data> {
        match &aim {
            (Thing::Data(host), offset @ 1..INTERPOSABLE) => {
                self.extents.tail_of(host, *offset).map_or(aim, |tail| (Thing::Data(tail), 0))
            }
            _ => aim,
        }
    }

    /// The constants with no symbol that an index added to `address` may be meant for.
    pub fn nameless_tables_after(&self, address: u64) -> impl Iterator<Item = Thing<'data>> {
        self.extents.unclaimed_constants(address..address + LARGEST_BIAS).into_iter().map(Thing::Data)
    }

    /// Anything but a function.
    pub fn describe(&self, thing: &Thing<'data>) -> Description<'data> {
        let elf = &self.program.elf;
        match thing {
            Thing::Data(object) => {
                let is_variable = elf.section_at(object.range.start).is_some_and(|it| it.kind == SectionKind::Variable);
                self.describe_data(
                    object,
                    object.range.clone(),
                    if is_variable { NodeKind::Variable } else { NodeKind::Constant },
                )
            }
            Thing::ThreadLocal(object) => {
                let values = elf
                    .sections
                    .iter()
                    .find(|it| it.kind == SectionKind::ThreadLocal)
                    .map_or(0..0, |it| it.range.clone());
                let at = |offset: u64| values.start.saturating_add(offset).min(values.end);
                self.describe_data(object, at(object.range.start)..at(object.range.end), NodeKind::Variable)
            }
            Thing::Import(name) => {
                let hash = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
                Description::new(NodeKind::Import, hash, name, Vec::new())
            }
            Thing::Named(things) => Description::new(NodeKind::Named, 0, "", things.clone()),
            Thing::AllNamed => self.describe(&Thing::Named(
                self.extents.named().iter().cloned().map(Thing::Data).filter(Thing::has_name).collect(),
            )),
            Thing::Nothing | Thing::Function(_) => Description::new(NodeKind::Constant, 0, "", Vec::new()),
        }
    }

    fn describe_data(&self, object: &Object<'data>, content: Range<u64>, kind: NodeKind) -> Description<'data> {
        let elf = &self.program.elf;
        let mut bytes = elf.bytes(content.clone()).to_vec();
        let mut mask = |range: Range<u64>| {
            let end = (range.end as usize).min(bytes.len());
            bytes[(range.start as usize).min(end)..end].fill(0);
        };
        let mut hasher = Xxh3Default::new();
        let mut references = Vec::new();
        // Tables that the C++ compiler makes never point past an object.
        let is_c_variable = !object.name.is_empty() && !object.name.starts_with("_ZT") && !names::is_rust(object.name);
        for &(address, pointee) in elf.pointers_in(content.clone()) {
            let (at, aim) = (address - content.start, self.as_bound(address, self.follow(pointee)));
            let (thing, offset) = if names::is_of_cpp_library(object.name) { self.without_host(aim) } else { aim };
            mask(at..at + 8);
            (at, offset).hash(&mut hasher);
            if let (Pointee::Local(to), Thing::Data(_), true) = (pointee, &thing, is_c_variable) {
                references.push(self.neighbours(to, None));
            }
            references.push(thing);
        }
        let mut position = 0;
        if kind == NodeKind::Constant && self.is_panic_location(object, &references) {
            position = elf.word(content.start + 16).unwrap_or(0);
            mask(16..24);
        }
        if let Some(table) = &self.program.test_table
            && table.starts.binary_search(&content.start).is_ok()
        {
            table.position.clone().into_iter().for_each(mask);
        }
        // Zeros at the end say no more than the size, and may be in a section with no content.
        let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        (object.range.end - object.range.start, &bytes[..length]).hash(&mut hasher);
        self.program.statics.alignment(content.start).hash(&mut hasher);
        let symbol = elf.objects.binary_search_by_key(&(content.start, object.name), |it| (it.address, it.name));
        let file = symbol.map_or("", |index| elf.objects[index].file);
        let holds_root = paths::around_root(self.root, &bytes).nth(1).is_some();
        Description { position, file, holds_root, ..Description::new(kind, hasher.finish(), object.name, references) }
    }

    /// A `Location` is a file name, a line and a column. Unlike any `&str`, its name is followed by a NUL of its own.
    fn is_panic_location(&self, object: &Object, references: &[Thing]) -> bool {
        let (elf, start) = (&self.program.elf, object.range.start);
        let (Some(Pointee::Local(text)), Some(length), [Thing::Data(string)]) =
            (elf.pointer_at(start), elf.word(start + 8), references)
        else {
            return false;
        };
        let is_source_file = |name: &[u8]| {
            name.rsplit(|&byte| byte == b'/').next().is_some_and(|it| self.program.file_names.contains(it))
        };
        self.masks_positions
            && object.name.is_empty()
            && object.range.end - start == 24
            && text.checked_add(length).is_some_and(|end| string.range.end == end.wrapping_add(1))
            && elf.bytes(text..string.range.end).strip_suffix(&[0]).is_some_and(is_source_file)
    }
}
