//! Files that live in memory, and the plain structs that are passed through them.
//!
//! They need no cleaning up after a kill, a full disk can't fault a test that has one mapped, and no other
//! user can replace them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::probe::layout::{Event, ForkRequest, Header, Link, PlanReply, PlanRequest, ShortPath};

pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name ends in a NUL, and a new descriptor is nobody else's.
    match unsafe { libc::memfd_create(c"callgrove".as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// Forbids writing from now on. False while some process has the file mapped to write to it.
pub fn seal(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_WRITE) == 0 }
}

/// How another process opens a file that this one holds.
pub fn path_of(file: &impl AsRawFd) -> String {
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
