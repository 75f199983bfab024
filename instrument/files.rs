//! Logs what each system call is about to do with a path.

use crate::layout::{Event, event};
use crate::path::PathBuffer;
use crate::stubs::Registers;
use crate::sys::{self, AT_FDCWD};
use crate::{area, environment, group, limits, stack, tls};

const AT_SYMLINK_NOFOLLOW: usize = 0x100;
const AT_EMPTY_PATH: usize = 0x1000;

/// The numbers are those of [`crate::layout::WATCHED_SYSCALLS`].
pub unsafe fn before_syscall(registers: &mut Registers) {
    let &mut Registers { rax: number, rdi: a, rsi: b, rdx: c, r10: d, r8: e, .. } = registers;
    // SAFETY: the arguments are the program's own, for this very call.
    unsafe {
        match number as u32 {
            2 => open(b, AT_FDCWD, a),
            257 => open(c, a, b),
            437 if c != 0 => open(*(c as *const usize), a, b),
            85 => note(event::OVERWRITTEN, AT_FDCWD, a),
            // stat, access, truncate, chdir, chmod, getxattr; then their `at` forms and statx
            4 | 21 | 76 | 80 | 90 | 191 => note(event::LOOKED_FOR, AT_FDCWD, a),
            262 if d & AT_SYMLINK_NOFOLLOW != 0 => note(event::READ_LINK, a, b),
            332 if c & AT_SYMLINK_NOFOLLOW != 0 => note(event::READ_LINK, a, b),
            262 | 268 | 269 | 332 | 439 => note(event::LOOKED_FOR, a, b),
            // lstat, readlink, lgetxattr; readlinkat
            6 | 89 | 192 => note(event::READ_LINK, AT_FDCWD, a),
            267 => note(event::READ_LINK, a, b),
            78 | 217 => note_at(event::LISTED, a, c"".as_ptr().cast(), AT_EMPTY_PATH),
            // mkdir and mknod; rmdir and unlink
            83 | 133 => note(event::MADE, AT_FDCWD, a),
            258 | 259 => note(event::MADE, a, b),
            49 => bind(b),
            84 | 87 => note(event::REMOVED, AT_FDCWD, a),
            263 => note(event::REMOVED, a, b),
            // rename and link; symlink
            82 | 86 => alias((AT_FDCWD, a), (AT_FDCWD, b)),
            264 | 265 | 316 => alias((a, b), (c, d)),
            88 => symlink(a, AT_FDCWD, b),
            266 => symlink(a, b, c),
            59 => exec(AT_FDCWD, a, c, |variables| sys::call(number, [a, b, variables])),
            322 => exec(a, b, d, |variables| sys::call(number, [a, b, c, variables, e])),
            60 => stack::release(),
            112 => group::make_way_for_session(),
            160 => registers.rsi = limits::with_room(a, b),
            302 if a == 0 => registers.rdx = limits::with_room(b, c),
            425 => unseen(b"io_uring"),
            155 | 161 | 165 | 308 => unseen(b"another root, mount or namespace"),
            _ => {}
        }
    }
}

fn open(flags: usize, folder: usize, path: usize) {
    const O_CREAT_EXCL: usize = 0o300;
    const O_TRUNC: usize = 0o1000;
    const O_DIRECTORY_OR_PATH: usize = 0o10200000;
    let kind = match flags {
        _ if flags & O_DIRECTORY_OR_PATH != 0 => event::LOOKED_FOR,
        _ if flags & O_CREAT_EXCL == O_CREAT_EXCL => event::MADE,
        _ if flags & O_TRUNC != 0 => event::OVERWRITTEN,
        _ if flags & 3 == sys::O_WRONLY => event::WRITTEN,
        _ => event::READ,
    };
    // What a write in place leaves depends on how long the file was.
    if kind == event::WRITTEN && flags & sys::O_APPEND == 0 {
        note(event::LOOKED_FOR, folder, path);
    }
    note(kind, folder, path);
}

/// Binding a local socket to a path makes a file.
unsafe fn bind(address: usize) {
    const AF_UNIX: u16 = 1;
    let path = address.wrapping_add(size_of_val(&AF_UNIX));
    let is_readable = sys::stamp(AT_FDCWD, path as *const u8, 0).is_some();
    // SAFETY: the kernel has just read the bytes after the family.
    if is_readable && unsafe { (address as *const u16).read_unaligned() } == AF_UNIX {
        note(event::MADE, AT_FDCWD, path);
    }
}

fn unseen(cause: &[u8]) {
    area::log_once(Event { kind: event::UNSEEN, ..Event::default() }, cause);
}

fn note(kind: u16, folder: usize, path: usize) {
    let follows_links = !matches!(kind, event::READ_LINK | event::REMOVED | event::ALIAS | event::MADE);
    note_at(kind, folder, path as *const u8, if follows_links { 0 } else { AT_SYMLINK_NOFOLLOW });
}

#[inline(never)]
fn note_at(kind: u16, folder: usize, path: *const u8, flags: usize) {
    // SAFETY: the state is this thread's own.
    if unsafe { (*tls::thread()).muted } != 0 {
        return;
    }
    let Some(file) = sys::stamp(folder, path, flags) else { return };
    // SAFETY: the kernel has just read the path.
    let path = unsafe { sys::c_bytes(path) };
    if path.is_empty() && flags & AT_EMPTY_PATH == 0 {
        return;
    }
    let mut buffer = PathBuffer::new();
    let event = Event { kind, file, ..Event::default() };
    match buffer.absolute(folder, path) {
        None => unseen(b"a path that could not be resolved"),
        Some(path) if matches!(kind, event::READ | event::LOOKED_FOR | event::READ_LINK | event::LISTED) => {
            area::log_once(event, path);
        }
        Some(path) => area::log_event(event, path),
    }
}

fn alias(source: (usize, usize), name: (usize, usize)) {
    note(event::ALIAS_SOURCE, source.0, source.1);
    note(event::ALIAS, name.0, name.1);
}

/// A link's target is logged as it is written, since a relative one starts at the link.
unsafe fn symlink(target: usize, folder: usize, name: usize) {
    if sys::stamp(folder, target as *const u8, 0).is_some() {
        // SAFETY: the kernel has just read the target.
        area::log(event::ALIAS_SOURCE, unsafe { sys::c_bytes(target as *const u8) });
        note(event::ALIAS, folder, name);
    }
}

/// Makes the call with the runtime added to the environment. If that fails, the program's own call follows.
unsafe fn exec(folder: usize, path: usize, variables: usize, call: impl Fn(usize) -> isize) {
    note_at(event::EXEC, folder, path as *const u8, AT_EMPTY_PATH);
    // SAFETY: the program is passing this array to the kernel.
    if let Some(variables) = unsafe { environment::with_ours(variables as *mut *mut u8) } {
        const E2BIG: isize = -7;
        if call(variables as usize) != E2BIG {
            area::log(event::EXEC_FAILED, &[]);
        }
    }
}
