//! The linker's map of a program, which gives the extent of data that has no symbol.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// How the linker filled an input section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// One object, or several that can't be told apart.
    Whole,
    /// Merged strings whose characters have this size.
    Strings(u64),
    /// Merged constants of this size.
    Constants(u64),
}

/// The data input sections, by address.
#[derive(Debug, Default)]
pub struct LinkMap(pub Vec<(Range<u64>, Content)>);

pub fn map_path(binary: &Path) -> PathBuf {
    binary.with_added_extension("map")
}

/// The map that was written when this binary was linked: it is named after the binary, and has the same time.
pub fn map_beside(binary: &Path) -> Option<PathBuf> {
    let map = map_path(binary);
    (fs::metadata(&map).ok()?.modified().ok()? == fs::metadata(binary).ok()?.modified().ok()?).then_some(map)
}

impl LinkMap {
    /// Reads the layouts of lld, mold, GNU ld and gold. A line in no known layout says nothing.
    pub fn parse(text: &str) -> Self {
        let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        let mut pieces = Vec::new();
        let mut add = |name: &str, start: Option<u64>, size: Option<u64>| {
            if let (Some(content), Some(start @ 1..), Some(size @ 1..)) = (content_of(name), start, size) {
                pieces.push((start..start.saturating_add(size), content));
            }
        };
        // GNU ld first lists the sections that it dropped.
        let text = &text[memchr::memmem::find(text.as_bytes(), b"Linker script and memory map").unwrap_or(0)..];
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if line.starts_with(" .") {
                // NAME ADDRESS SIZE FILE, where a long name has a line to itself.
                let mut words = line.split_ascii_whitespace();
                let name = words.next().unwrap_or_default();
                if words.clone().next().is_none() {
                    words = lines.next().unwrap_or_default().split_ascii_whitespace();
                }
                add(name, words.next().and_then(hex), words.next().and_then(hex));
            } else if let Some((columns, name)) = line.strip_suffix(')').and_then(|line| line.rsplit_once('(')) {
                // lld: ADDRESS LOAD-ADDRESS SIZE ALIGNMENT FILE:(NAME). mold has no load address, and a decimal size.
                let mut words = columns.split_ascii_whitespace();
                let address = words.next().unwrap_or_default();
                let size = if address.starts_with("0x") {
                    words.next().and_then(|it| it.parse().ok())
                } else {
                    words.nth(1).and_then(hex)
                };
                add(name, hex(address), size);
            }
        }
        pieces.sort_by_key(|(range, _)| range.start);
        // GNU ld gives each section that it merged away the next one's address and its own old size.
        pieces.dedup_by(|later, earlier| {
            let overlaps = later.0.start < earlier.0.end;
            if overlaps {
                let content = if earlier.1 == later.1 { earlier.1 } else { Content::Whole };
                *earlier = (earlier.0.start..earlier.0.end.max(later.0.end), content);
            }
            overlaps
        });
        Self(pieces)
    }
}

fn content_of(name: &str) -> Option<Content> {
    let size_after = |marker| name.rsplit_once(marker)?.1.split('.').next()?.parse().ok().filter(|&size| size > 0);
    let is_data = [".rodata", ".data", ".bss"].iter().any(|prefix| name.starts_with(prefix));
    is_data.then(|| {
        size_after(".str")
            .map(Content::Strings)
            .or(size_after(".cst").map(Content::Constants))
            .unwrap_or(Content::Whole)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LLD: &str = "\
             VMA              LMA     Size Align Out     In      Symbol
           11500            11500       40    16 .rodata
           11500            11500       20     1         <internal>:(.rodata.str1.1)
           11520            11520       10     8         <internal>:(.rodata.cst8)
           11530            11530        b     1         lib (1).rlib(a.o):(.rodata..Lanon.1)
           12000            12000       30    16         a.o:(.text.f)
";
    const GNU: &str = "\
Discarded input sections
 .rodata.gone   0x0000000000000010        0x5 a.o
Linker script and memory map
.rodata         0x0000000000011500       0x40
 .rodata.str1.1
                0x0000000000011500       0x20 a.o
                                         0x28 (size before relaxing)
 .rodata.cst8   0x0000000000011520       0x10 a.o
 .rodata..Lanon.1
                0x0000000000011530        0xb lib.rlib(a.o)
";

    #[test]
    fn each_linkers_layout_gives_the_same_pieces() {
        let expected = [
            (0x11500..0x11520, Content::Strings(1)),
            (0x11520..0x11530, Content::Constants(8)),
            (0x11530..0x1153b, Content::Whole),
        ];
        assert_eq!(LinkMap::parse(LLD).0, expected);
        assert_eq!(LinkMap::parse(GNU).0, expected);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn a_damaged_map_gives_sorted_pieces(at in 0..400_usize, junk in "[ 0-9a-fx:().\n]{0,20}") {
            for text in [LLD, GNU] {
                let (before, after) = text.split_at(at.min(text.len()));
                let pieces = LinkMap::parse(&format!("{before}{junk}{after}")).0;
                prop_assert!(pieces.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start));
            }
        }
    }
}
