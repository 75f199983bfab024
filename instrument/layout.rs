//! The memory and messages that the runtime and the main program share. Both compile this file.
//!
//! Each test has one *area*, a sparse shared file: a [`Header`], the call cache, the [`Link`]s of its
//! tree, its [`Event`]s, and then the marks of every module.

// Each side uses only its half of the constants.
#![allow(dead_code)]

pub const PAGE: usize = 4096;

/// Holds the area's name. The runtime takes it, and itself, out of the environment.
pub const AREA_VARIABLE: &str = "CALLGROVE_AREA";

/// An area's name is a tag of this length, and then a path under `/proc`. A process that outlives its test may
/// find another file at that path, so the tag is checked against the header's.
pub const TAG_LENGTH: usize = 16;

pub const CACHE_START: usize = 1024;
pub const CACHE_ENTRIES: usize = 8192;
pub const LINKS_START: usize = CACHE_START + CACHE_ENTRIES * 4;
/// The node of the test itself. A node's id is its link's offset in the area, in links.
pub const ROOT: u32 = (LINKS_START / size_of::<Link>()) as u32;
pub const EVENTS_START: usize = 128 << 20;
pub const LINKS_END: u32 = (EVENTS_START / size_of::<Link>()) as u32;
pub const EVENTS_SIZE: usize = 32 << 20;
pub const MARKS_START: usize = EVENTS_START + EVENTS_SIZE;

/// A path that ends in a NUL, as long as a socket's may be.
pub type ShortPath = [u8; 112];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    /// Stays zero: an empty cache entry points here, and must match no key.
    pub no_key: u64,
    pub next_link: u32,
    pub event_bytes: u32,
    pub flags: u32,
    /// The process that started the test. Its direct children die with it.
    pub supervisor: u32,
    /// If not zero, the process runs no test: it forks one for each [`ForkRequest`], whose name replaces this argument.
    pub fork_argument: u32,
    pub unused: u32,
    pub area: ShortPath,
    pub runtime: ShortPath,
    pub planner: ShortPath,
}

/// Bits of [`Header::flags`].
pub mod flag {
    pub const TREE_FULL: u32 = 1;
    pub const STACK_FULL: u32 = 1 << 1;
    /// Calls and returns did not nest.
    pub const UNBALANCED: u32 = 1 << 2;
    pub const EVENTS_FULL: u32 = 1 << 3;
    pub const UNWOUND: u32 = 1 << 4;
    pub const PANICKED: u32 = 1 << 5;
    /// The stack grew deep enough for the size of a frame to matter.
    pub const DEEP: u32 = 1 << 6;
    /// Libraries' initialisers ran before the runtime's.
    pub const STARTED_LATE: u32 = 1 << 7;
    /// Project code ran on more than one thread, or on both sides of a fork.
    pub const THREADED: u32 = 1 << 8;
}

/// A call from a node to a frame. The links out of one node form a binary trie on the key's bits.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link {
    /// The frame's key, XOR `parent`.
    pub key: u64,
    /// Where the call leads: to this link, or to an ancestor if it recurses. Zero until the link is in use.
    pub node: u32,
    pub parent: u32,
    pub callees: u32,
    pub siblings: [u32; 2],
    pub unused: u32,
}

/// Something a process did. Its text follows it, and the next event starts at a multiple of 8.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub text_length: u32,
    /// An [`event`] constant, written last.
    pub kind: u16,
    /// Whether project code was on the thread's stack.
    pub in_project: u16,
    pub process: u32,
    pub module: u32,
    /// For a path, what was there just before.
    pub file: FileStamp,
}

/// All zero if there is no such file.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct FileStamp {
    pub mode: u64,
    pub size: u64,
    pub inode: u64,
    pub modified: u64,
    pub changed: u64,
}

/// Values of [`Event::kind`], each with its text.
pub mod event {
    /// The arguments, each ending in a NUL.
    pub const STARTED: u16 = 1;
    /// The module's path.
    pub const LOADED: u16 = 2;
    /// The path of a module whose plan could not be applied.
    pub const NOT_PATCHED: u16 = 3;
    pub const EXEC: u16 = 4;
    pub const EXEC_FAILED: u16 = 5;
    pub const READ: u16 = 6;
    pub const LOOKED_FOR: u16 = 7;
    pub const LISTED: u16 = 8;
    /// The file's old content is dropped.
    pub const OVERWRITTEN: u16 = 9;
    /// The file is opened to add to it, or made if it is not there.
    pub const WRITTEN: u16 = 10;
    /// A file or folder is made, which fails if there is one.
    pub const MADE: u16 = 11;
    pub const REMOVED: u16 = 12;
    /// The source of the next `ALIAS` of this process: what is renamed or linked to.
    pub const ALIAS_SOURCE: u16 = 13;
    pub const ALIAS: u16 = 14;
    /// The variable's name.
    pub const VARIABLE: u16 = 15;
    pub const WHOLE_ENVIRONMENT: u16 = 16;
    /// The name passed to `dlsym`.
    pub const SYMBOL: u16 = 17;
    /// What the process used that hides its inputs.
    pub const UNSEEN: u16 = 18;
    pub const READ_LINK: u16 = 19;
}

/// What a probe asks of the runtime's one slow entry point.
pub mod hook {
    pub const ENTER: u32 = 1;
    pub const EXIT: u32 = 2;
    pub const SYSCALL: u32 = 3;
    pub const GETENV: u32 = 4;
    pub const WHOLE_ENVIRONMENT: u32 = 5;
    pub const DLSYM: u32 = 6;
    pub const DLMOPEN: u32 = 7;
    pub const LIBRARIES_CHANGED: u32 = 8;
    /// `_Unwind_SetIP`. The argument is the address of `_Unwind_GetCFA`.
    pub const LANDING: u32 = 9;
    pub const UNWINDING: u32 = 10;
    pub const LONGJMP: u32 = 11;
    pub const SWITCH_STACK: u32 = 12;
    pub const PANIC: u32 = 13;
    pub const MUTE: u32 = 14;
    pub const UNMUTE: u32 = 15;
    /// libtest's `main`, which takes the table of tests.
    pub const TEST_TABLE: u32 = 16;
}

/// The x86-64 system calls that the runtime acts on. A site known to make another is not probed.
pub const WATCHED_SYSCALLS: [u32; 47] = [
    2, 4, 6, 21, 49, 59, 60, 76, 78, 80, 82, 83, 84, 85, 86, 87, 88, 89, 90, 112, 133, 155, 160, 161, 165, 191, 192,
    217, 257, 258, 259, 262, 263, 264, 265, 266, 267, 268, 269, 302, 308, 316, 322, 332, 425, 437, 439,
];

/// Sent to the planner's socket, followed by a module's path.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PlanRequest {
    /// How many places for the trampolines were already taken.
    pub attempt: u32,
    pub path_length: u32,
}

pub const PLAN_ATTEMPTS: u32 = 8;

/// In place of an attempt, asks for a module's [`Extent`]s. The reply's `text_size` is their size.
pub const EXTENTS: u32 = u32::MAX;

/// Code of one of the project's functions, by which a static probe finds its frame. They are sorted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: u64,
    pub end: u64,
    pub frame: u64,
    pub mark: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PlanReply {
    pub module: u32,
    pub unused: u32,
    /// Where the module's marks are in any area.
    pub marks_offset: u64,
    pub layout: PlanLayout,
    /// The plan: the trampolines, then the patched text. Empty if there is nothing to patch.
    pub file: ShortPath,
}

/// How to map a plan. Addresses are the module's own, before it is moved by loading.
///
/// The region is a page of [`Stubs`], the marks, and the trampolines.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PlanLayout {
    pub region: u64,
    pub marks_size: u64,
    pub trampolines_size: u64,
    pub text: u64,
    pub text_size: u64,
    /// The dynamic section, and the text's first word: they tell that the plan is for what was loaded.
    pub dynamic: u64,
    pub first_word: u64,
}

/// The runtime's entry points, which trampolines call through.
#[repr(C)]
pub struct Stubs {
    pub enter: usize,
    pub exit: usize,
    pub hook: usize,
}

/// Asks a fork server for one test. The test's name follows; the reply is a process id, then its wait status.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ForkRequest {
    pub area: ShortPath,
    pub output: ShortPath,
    /// The address of the test's libtest descriptor, or zero.
    pub descriptor: u64,
    pub name_length: u64,
}
