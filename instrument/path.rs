//! Paths, worked out on the stack.

use core::mem::MaybeUninit;

use crate::sys::{self, AT_FDCWD};

pub struct PathBuffer(MaybeUninit<[u8; Self::SIZE]>);

impl PathBuffer {
    const SIZE: usize = 4096;

    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// What the link at `path`, which ends in a NUL, points to.
    pub fn read_link(&mut self, path: &[u8]) -> Option<&[u8]> {
        let start = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the kernel fills as much of the buffer as it says.
        unsafe {
            let length = sys::call(sys::READLINK, [path.as_ptr() as usize, start as usize, Self::SIZE]);
            Some(core::slice::from_raw_parts(start, usize::try_from(length).ok()?))
        }
    }

    /// `path`, as seen from the open `folder`.
    pub fn absolute<'a>(&'a mut self, folder: usize, path: &'a [u8]) -> Option<&'a [u8]> {
        if path.starts_with(b"/") {
            return Some(path);
        }
        let start = self.0.as_mut_ptr().cast::<u8>();
        let mut length = if folder as i32 == AT_FDCWD as i32 {
            // SAFETY: the kernel stays inside the buffer. It counts the NUL.
            usize::try_from(unsafe { sys::call(sys::GETCWD, [start as usize, Self::SIZE]) } - 1).ok()?
        } else {
            let mut link = *b"/proc/thread-self/fd/\0\0\0\0\0\0\0\0\0\0\0";
            let fd = folder as u32;
            let digits = fd.checked_ilog10().unwrap_or(0) + 1;
            for (place, digit) in (0..digits).rev().zip(&mut link[21..]) {
                *digit = b'0' + (fd / 10_u32.pow(place) % 10) as u8;
            }
            self.read_link(&link)?.len()
        };
        let start = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the length is checked, and every byte up to it is written.
        unsafe {
            if !path.is_empty() {
                (length + 1 + path.len() <= Self::SIZE).then_some(())?;
                start.add(length).write(b'/');
                start.add(length + 1).copy_from_nonoverlapping(path.as_ptr(), path.len());
                length += 1 + path.len();
            }
            Some(core::slice::from_raw_parts(start, length))
        }
    }
}
