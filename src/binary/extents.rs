//! How far the data at an address reaches.
//!
//! An extent that is too short hides a change, so each source is used only where it is sure: a symbol's
//! size, then the linker's map, then the width of a load or the end of a string. Otherwise the extent is
//! all the bytes that no symbol claims.

use std::ops::Range;

use super::link_map::Content;
use super::{Elf, LinkMap, Program, Section, SectionKind, names, x86};

/// What code does with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It reads or writes just this many bytes there.
    Access(u32),
    /// It keeps the address, and may reach anything around it.
    Address,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object<'data> {
    pub range: Range<u64>,
    /// Empty if it has no symbol.
    pub name: &'data str,
}

pub struct Extents<'a, 'data> {
    elf: &'a Elf<'data>,
    /// Sorted and disjoint.
    named: Vec<Object<'data>>,
    map: &'a LinkMap,
    /// Their entries change whenever code moves, and may pass for text. Not needed where there is a map.
    jump_tables: Vec<Range<u64>>,
    /// Every address that code or data refers to, sorted.
    referenced: &'a [u64],
    /// C's strings end in a NUL. Rust's don't.
    strings_are_terminated: bool,
}

fn is_text(byte: u8) -> bool {
    byte >= b' ' || matches!(byte, b'\t' | b'\n' | b'\r' | 0x1b)
}

fn is_custom(section: &Section) -> bool {
    const USUAL: [&str; 10] =
        [".data", ".bss", ".rodata", ".ldata", ".lbss", ".lrodata", ".dynbss", ".copyrel", ".common", ".interp"];
    match section.kind {
        SectionKind::Code => false,
        SectionKind::Constant | SectionKind::Variable => !USUAL.iter().any(|usual| section.name.starts_with(usual)),
        _ => !section.name.starts_with('.'),
    }
}

impl<'a, 'data> Extents<'a, 'data> {
    pub fn new(program: &'a Program<'data>, map: &'a LinkMap) -> Self {
        let elf = &program.elf;
        let sized = elf.objects.iter().filter(|symbol| symbol.size > 0);
        let mut named: Vec<_> =
            sized.map(|it| Object { range: it.address..it.address.saturating_add(it.size), name: it.name }).collect();
        // ThinLTO gives anonymous constants names, which change with every build.
        named.iter_mut().filter(|object| object.name.starts_with("anon.")).for_each(|object| object.name = "");
        // Code walks a section with a name of its own from end to end, as `linkme` and linker scripts' tables do.
        let own_sections = elf.sections.iter().filter(|section| is_custom(section));
        named.extend(own_sections.map(|section| Object { range: section.range.clone(), name: section.name }));
        named.sort_by_key(|object| (object.range.start, std::cmp::Reverse(object.range.end)));
        named.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            if overlaps {
                earlier.range.end = earlier.range.end.max(later.range.end);
            }
            overlaps
        });
        let strings_are_terminated = !program.functions.iter().any(|function| names::is_rust(function.name));
        let jump_tables = if map.0.is_empty() { x86::jump_tables(program) } else { Vec::new() };
        Self { elf, named, map, jump_tables, referenced: &program.survey.data, strings_are_terminated }
    }

    pub fn named(&self) -> &[Object<'data>] {
        &self.named
    }

    /// The object that holds `address`. A pointer just past a section's end belongs to its last object.
    pub fn object_at(&self, address: u64, usage: Use) -> Option<Object<'data>> {
        // Rust's `main` loads a byte of this, only so that the linker keeps it.
        self.elf.section_at(address).is_none_or(|section| section.name != ".debug_gdb_scripts").then_some(())?;
        let is_data = |address| self.elf.section_at(address).filter(|it| it.kind != SectionKind::Metadata);
        let (address, section) =
            [address, address.wrapping_sub(1)].into_iter().find_map(|it| Some((it, is_data(it)?)))?;
        let mut gap = section.range.clone();
        if let Err(object) = narrow(&mut gap, address, &self.named, |object| &object.range) {
            let Use::Access(width) = usage else { return Some(object.clone()) };
            // A wide load may take in a neighbour too.
            let end = object.range.end.max(address + u64::from(width));
            let is_constant = section.kind == SectionKind::Constant;
            return Some(if is_constant {
                Object { range: object.range.start..end, ..*object }
            } else {
                object.clone()
            });
        }
        if let Err(table) = narrow(&mut gap, address, &self.jump_tables, |table| table) {
            return Some(Object { range: table.clone(), name: "" });
        }
        let mut content = None;
        if let Err((piece, kind)) = narrow(&mut gap, address, &self.map.0, |(piece, _)| piece) {
            (gap, content) = (gap.start.max(piece.start)..gap.end.min(piece.end), Some((piece.start, *kind)));
        }
        let range = match (content, usage) {
            _ if section.kind != SectionKind::Constant => gap,
            (_, Use::Access(width @ 1..)) if self.elf.pointers_in(gap.clone()).is_empty() => {
                address..address + u64::from(width)
            }
            (Some((_, Content::Strings(unit))), _) => self.string_around(address, unit, gap),
            (Some((start, Content::Constants(size))), _) => {
                let start = address - (address - start) % size;
                start..start.saturating_add(size)
            }
            (None, _) if self.strings_are_terminated => self.unmapped_constant(address, gap),
            _ => gap,
        };
        Some(Object { range, name: "" })
    }

    /// The string at `offset` in `host`, if that may be one of its own that the linker stored as the host's tail.
    pub fn tail_of(&self, host: &Object, offset: u64) -> Option<Object<'data>> {
        let text = self.elf.bytes(host.range.clone()).strip_suffix(&[0])?;
        let is_string = self.strings_are_terminated && host.name.is_empty() && text.iter().copied().all(is_text);
        let is_used_whole = self.referenced.binary_search(&host.range.start).is_ok();
        (is_string && is_used_whole).then(|| Object { range: host.range.start + offset..host.range.end, name: "" })
    }

    /// The runs of constants that no symbol claims, and that meet this range.
    pub fn unclaimed_constants(&self, range: Range<u64>) -> Vec<Object<'data>> {
        let mut runs = Vec::new();
        for section in self.elf.sections.iter().filter(|section| section.kind == SectionKind::Constant) {
            let mut address = range.start.max(section.range.start);
            while address < range.end.min(section.range.end) {
                let mut gap = section.range.clone();
                let named = narrow(&mut gap, address, &self.named, |object| &object.range).map_err(|it| &it.range);
                if let Err(claimed) = named.and_then(|()| narrow(&mut gap, address, &self.jump_tables, |table| table)) {
                    address = claimed.end;
                    continue;
                }
                address = gap.end;
                let has_content = self.elf.bytes(gap.clone()).iter().any(|&byte| byte != 0);
                runs.extend(has_content.then_some(Object { range: gap, name: "" }));
            }
        }
        runs
    }

    fn string_around(&self, address: u64, unit: u64, within: Range<u64>) -> Range<u64> {
        let is_end = |at: u64| self.elf.bytes(at..at.saturating_add(unit)).iter().all(|&byte| byte == 0);
        let (mut start, mut end) =
            (address - (address - within.start) % unit, address - (address - within.start) % unit);
        while start >= within.start.saturating_add(unit) && !is_end(start - unit) {
            start -= unit;
        }
        while end < within.end && !is_end(end) {
            end = end.saturating_add(unit);
        }
        start..end.saturating_add(unit).min(within.end)
    }

    /// A C constant with no symbol and no map: a string, or else all up to the strings on either side.
    fn unmapped_constant(&self, address: u64, gap: Range<u64>) -> Range<u64> {
        let stops = &self.referenced[self.referenced.partition_point(|&stop| stop <= gap.start)..];
        let stops = &stops[..stops.partition_point(|&stop| stop < gap.end)];
        let piece = |index: usize| {
            let start = index.checked_sub(1).map_or(gap.start, |before| stops[before]);
            start..stops.get(index).copied().unwrap_or(gap.end)
        };
        // Text, then NULs, and nothing else that anyone could have reached from its start.
        let is_string = |index: usize| {
            let bytes = self.elf.bytes(piece(index));
            let tail = &bytes[bytes.iter().take_while(|&&byte| is_text(byte)).count()..];
            !tail.is_empty() && tail.iter().all(|&byte| byte == 0)
        };
        let here = stops.partition_point(|&stop| stop <= address);
        let first = (0..here).rev().find(|&index| is_string(index)).map_or(0, |index| index + 1);
        let last = (here..stops.len()).find(|&index| is_string(index)).unwrap_or(stops.len());
        let all = self.elf.bytes(piece(first).start..piece(last).end);
        let (before, after) = all.split_at(((address - piece(first).start) as usize).min(all.len()));
        let length = after.iter().take_while(|&&byte| is_text(byte)).count();
        if length == after.len() || after[length..].iter().any(|&byte| byte != 0) {
            return piece(first).start..piece(last).end;
        }
        // The address may be inside the string, or the linker may have made it the tail of a longer one.
        address - before.iter().rev().take_while(|&&byte| is_text(byte)).count() as u64..address + length as u64 + 1
    }
}

/// Shrinks `gap` to the room between the sorted items around `address`, unless one holds it.
fn narrow<'a, T>(
    gap: &mut Range<u64>,
    address: u64,
    items: &'a [T],
    range: impl Fn(&T) -> &Range<u64>,
) -> Result<(), &'a T> {
    let next = items.partition_point(|item| range(item).end <= address);
    match items.get(next) {
        Some(item) if range(item).start <= address => return Err(item),
        Some(item) => gap.end = gap.end.min(range(item).start),
        None => {}
    }
    if let Some(before) = next.checked_sub(1) {
        gap.start = gap.start.max(range(&items[before]).end);
    }
    Ok(())
}
