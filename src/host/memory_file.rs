//! Files that live in memory, and the plain structs that are passed through them.
//!
//! They need no cleaning up after a kill, a full disk can't fault a test that has one mapped, and no other
//! user can replace them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::probe::layout::{Event, ForkRequest, Header, Link, PlanReply, PlanRequest, ShortPath};

pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name ends in a NUL, and a new descriptor is nobody else's.
    match unsafe { libc::memfd_create(c"callgrove".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// How another process opens a file that this one holds.
pub fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

pub fn short_path(text: &str) -> ShortPath {
    let mut path = [0; size_of::<ShortPath>()];
    path[..text.len()].copy_from_slice(text.as_bytes());
    path
}

/// A struct that the runtime shares.
///
/// # Safety
/// It has no padding, and any bytes are a valid value.
pub unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        // SAFETY: by the trait's contract.
        unsafe { std::mem::zeroed() }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: by the trait's contract.
        unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(self).cast(), size_of::<Self>()) }
    }

    fn read_from(mut source: impl io::Read) -> io::Result<Self> {
        let mut value = Self::zeroed();
        source.read_exact(value.bytes()).map(|()| value)
    }
}

macro_rules! plain {
    ($($name:ty),*) => {
        // SAFETY: each is `repr(C)`, and made of integers laid out with no gap.
        $(unsafe impl Plain for $name {})*
    };
}

plain!(Header, Link, Event, PlanRequest, PlanReply, ForkRequest, i32);

/// Takes a process's output. Unlike a pipe it needs no reader, and a daemon that a test leaves can go on writing.
#[derive(Clone)]
pub struct Capture {
    file: Arc<File>,
    /// How much is kept at each end.
    kept: u64,
}

impl Capture {
    pub const USUAL: u64 = 1 << 20;

    pub fn new(kept: u64) -> io::Result<Self> {
        let file = memory_file()?;
        // SAFETY: the descriptor is open. Every copy of it then writes at the end.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_APPEND) };
        Ok(Self { file: file.into(), kept })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Gives back the memory of the middle of a long output.
    pub fn trim(&self) {
        if let Some(excess @ 1..) = self.size().checked_sub(2 * self.kept) {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the descriptor is open.
            unsafe { libc::fallocate(self.file.as_raw_fd(), mode, self.kept as i64, excess as i64) };
        }
    }

    pub fn content(&self) -> Vec<u8> {
        let size = self.size();
        let part = |start: u64, length: u64| {
            let mut bytes = vec![0; length as usize];
            self.file.read_exact_at(&mut bytes, start).map(|()| bytes).unwrap_or_default()
        };
        match size.checked_sub(2 * self.kept) {
            None | Some(0) => part(0, size),
            Some(excess) => {
                [part(0, self.kept), format!("\n[{excess} bytes left out]\n").into(), part(size - self.kept, self.kept)]
                    .concat()
            }
        }
    }
}
