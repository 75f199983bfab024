//! The test's shared area: its header, and the log of events.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use crate::layout::{EVENTS_SIZE, EVENTS_START, Event, Header, MARKS_START, TAG_LENGTH, flag};
use crate::stack;
use crate::sys::{self, Fd};

/// Where the area is mapped. No probe is in place until this is set.
pub static BASE: AtomicUsize = AtomicUsize::new(0);

/// The area of this name, which ends in a NUL, if it is still there.
pub fn open(name: &[u8]) -> Option<Fd> {
    let (tag, path) = name.split_at_checked(TAG_LENGTH)?;
    let file = Fd::open(path.as_ptr(), sys::O_RDWR)?;
    let mut found = [0; TAG_LENGTH];
    // SAFETY: the kernel stays inside the buffer.
    unsafe {
        sys::call(sys::PREAD, [file.0, found.as_mut_ptr() as usize, TAG_LENGTH, core::mem::offset_of!(Header, area)])
    };
    (found == tag).then_some(file)
}

/// Maps the area of this name, in place of any earlier one.
pub fn attach(name: &[u8]) -> bool {
    let earlier = BASE.load(Relaxed);
    let flags = sys::MAP_SHARED | sys::MAP_NORESERVE | if earlier == 0 { 0 } else { sys::MAP_FIXED };
    let base = open(name).and_then(|file| {
        // SAFETY: only the earlier area is replaced.
        unsafe { sys::map(earlier, MARKS_START, sys::PROT_READ_WRITE, flags, Some((&file, 0))) }
    });
    base.inspect(|&base| BASE.store(base, Relaxed)).is_some()
}

pub fn at<T>(offset: usize) -> *mut T {
    (BASE.load(Relaxed) + offset) as *mut T
}

/// For the fields that never change. The counters are reached through [`counter`].
pub fn header() -> &'static Header {
    // SAFETY: the area stays mapped, and starts with its header.
    unsafe { &*at(0) }
}

/// A word of the area that every thread and process of the test may change.
pub fn counter(offset: usize) -> &'static AtomicU32 {
    // SAFETY: callers pass the offset of an aligned word inside the area.
    unsafe { AtomicU32::from_ptr(at(offset)) }
}

pub fn raise(flag: u32) {
    counter(core::mem::offset_of!(Header, flags)).fetch_or(flag, Relaxed);
}

pub fn log(kind: u16, text: &[u8]) {
    log_event(Event { kind, ..Event::default() }, text);
}

pub fn log_event(event: Event, text: &[u8]) {
    let size = (size_of::<Event>() + text.len()).next_multiple_of(8);
    let reserve = |used: u32| (used as usize + size <= EVENTS_SIZE).then(|| used + size as u32);
    let Ok(start) = counter(core::mem::offset_of!(Header, event_bytes)).fetch_update(Relaxed, Relaxed, reserve) else {
        return raise(flag::EVENTS_FULL);
    };
    let place = at::<Event>(EVENTS_START + start as usize);
    // SAFETY: these bytes were just reserved. The kind goes last, so that a kill leaves no half event.
    unsafe {
        place.write(Event {
            text_length: text.len() as u32,
            kind: 0,
            in_project: stack::is_in_project().into(),
            process: sys::call(sys::GETPID, []) as u32,
            ..event
        });
        place.add(1).cast::<u8>().copy_from_nonoverlapping(text.as_ptr(), text.len());
        AtomicU16::from_ptr(&raw mut (*place).kind).store(event.kind, Release);
    }
}

static RECENT: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

/// Logs an event unless this process lately logged the same one, so that a loop does not fill the log.
pub fn log_once(event: Event, text: &[u8]) {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let facts = [event.kind.into(), event.module.into(), stack::is_in_project().into(), event.file.inode];
    let hash = facts.into_iter().chain(text.iter().map(|&byte| byte.into())).fold(1, mix);
    if RECENT[hash as usize % RECENT.len()].swap(hash, Relaxed) != hash {
        log_event(event, text);
    }
}
