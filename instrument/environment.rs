//! Keeps the runtime's two variables out of a test's sight, and hands them to every program it starts.

use crate::layout::AREA_VARIABLE;
use crate::{area, stack, sys};

const PRELOAD: &[u8] = b"LD_PRELOAD";

fn value_of<'a>(entry: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    entry.strip_prefix(name)?.strip_prefix(b"=")
}

/// Undoes what the supervisor or [`with_ours`] did, and returns the area's name.
pub unsafe fn take_ours(variables: *mut *mut u8) -> Option<&'static [u8]> {
    // SAFETY: the caller passes the process's environment, whose array and strings are writable.
    unsafe {
        let count = sys::strings(variables).len();
        let entry = |index: usize| sys::c_bytes(*variables.add(index));
        let name = (0..count).find_map(|index| value_of(entry(index), AREA_VARIABLE.as_bytes()))?;
        let mut kept = 0;
        for index in 0..count {
            let mut text = *variables.add(index);
            if let Some(libraries) = value_of(entry(index), PRELOAD) {
                // The runtime comes first. The name is written again in front of any others.
                let Some(colon) = libraries.iter().position(|&byte| byte == b':') else { continue };
                text = text.add(colon + 1);
                text.copy_from_nonoverlapping(PRELOAD.as_ptr(), PRELOAD.len());
                text.add(PRELOAD.len()).write(b'=');
            } else if value_of(entry(index), AREA_VARIABLE.as_bytes()).is_some() {
                continue;
            }
            variables.add(kept).write(text);
            kept += 1;
        }
        (kept..count).for_each(|index| variables.add(index).write_volatile(core::ptr::null_mut()));
        Some(name)
    }
}

/// A copy of an environment that also loads the runtime, or `None` if the child cannot be traced.
pub unsafe fn with_ours(variables: *mut *mut u8) -> Option<*const usize> {
    // A process that has outlived its test, or become another user's, can't reach the runtime either.
    area::open(&area::header().area)?;
    let header = area::header();
    // SAFETY: the caller passes an environment. The header's paths end in NULs.
    let (entries, runtime, area) =
        unsafe { (sys::strings(variables), sys::c_bytes(header.runtime.as_ptr()), sys::c_bytes(header.area.as_ptr())) };
    // SAFETY: an environment's entries end in NULs.
    let value = |entry: *mut u8, name| value_of(unsafe { sys::c_bytes(entry) }, name);
    // A child with an area already belongs to another callgrove, which this test is running.
    if entries.iter().any(|&entry| value(entry, AREA_VARIABLE.as_bytes()).is_some()) {
        return None;
    }

    let (array, words) = stack::scratch()?.split_at_mut_checked(entries.len() + 3)?;
    // SAFETY: words are valid as bytes.
    let mut room = unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast::<u8>(), size_of_val(words)) };
    let mut join = |parts: &[&[u8]]| {
        let start = room.as_ptr() as usize;
        for part in parts {
            room.split_off_mut(..part.len())?.copy_from_slice(part);
        }
        Some(start)
    };
    let preload = match entries.iter().rev().find_map(|&entry| value(entry, PRELOAD)) {
        Some(others) => join(&[PRELOAD, b"=", runtime, b":", others, b"\0"])?,
        None => join(&[PRELOAD, b"=", runtime, b"\0"])?,
    };
    let ours = [preload, join(&[AREA_VARIABLE.as_bytes(), b"=", area, b"\0"])?, 0];
    let theirs = entries.iter().filter(|&&entry| value(entry, PRELOAD).is_none()).map(|&entry| entry as usize);
    array.iter_mut().zip(theirs.chain(ours)).for_each(|(place, entry)| *place = entry);
    Some(array.as_ptr())
}
