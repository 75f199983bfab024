//! Reads a linked program: its ELF tables, its unwind and debug information, and its machine code.
//!
//! [`Program`] is the result. Nothing here knows about probes or tests' recordings.

mod debug_file;
mod debug_info;
mod declarations;
mod elf;
mod extents;
mod link_map;
pub mod names;
mod program;
mod scope;
mod unwind;
mod variables;
pub mod x86;

pub use debug_file::debug_file_of;
pub use debug_info::LineRow;
pub use declarations::{only_handles_location, reads_position};
pub use elf::{Elf, Linkage, Pointee, Section, SectionKind};
pub use extents::{Extents, Object, Use};
pub use link_map::{Content, LinkMap, map_beside, map_path};
pub use program::{Function, LoadedProgram, Program, ProjectFunction};
pub use scope::{Patterns, Scope};
pub use unwind::CallSite;
pub use variables::{FrameBase, Locals, Variable};

/// Why a file could not be read as a program. Reads as the end of "FILE: …".
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("is not a readable x86-64 ELF file ({0})")]
    Elf(#[from] object::Error),
    #[error("has damaged debug or unwind information ({0})")]
    Dwarf(#[from] gimli::Error),
    #[error("{0}")]
    Unsupported(&'static str),
}

type Bytes<'data> = gimli::EndianSlice<'data, gimli::LittleEndian>;
