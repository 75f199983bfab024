//! The probe runtime, which is preloaded into each test.
//!
//! It runs inside other people's processes, at any instruction, in signal handlers and between `vfork`
//! and `exec`. So it takes no lock, never allocates from the heap, holds no file descriptor, and makes
//! its own system calls, which leave `errno` alone.

#![cfg_attr(not(test), no_std)]
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
// Outside the real build nothing starts the runtime.
#![cfg_attr(not(preloaded), allow(dead_code))]

mod area;
mod environment;
mod files;
mod fork_server;
#[cfg(preloaded)]
mod freestanding;
mod group;
mod hooks;
mod layout;
mod limits;
mod modules;
mod path;
mod planner;
mod stack;
mod stubs;
mod sys;
mod tls;
mod tree;

use layout::{event, flag};

unsafe extern "C" {
    static program_invocation_name: *const u8;
}

/// The library is linked with `-z initfirst`, so this runs before every other initialiser, libc's included.
unsafe extern "C" fn start(_count: i32, arguments: *mut *mut u8, variables: *mut *mut u8) {
    // SAFETY: the loader passes the process's own arguments and environment, and no other thread exists yet.
    unsafe {
        let Some(name) = environment::take_ours(variables) else { return };
        if !area::attach(name) {
            return;
        }
        if sys::call(sys::GETPPID, []) == area::header().supervisor as isize {
            group::become_test();
        }
        modules::hide_runtime();
        modules::patch_new();
        if area::header().fork_argument != 0 {
            fork_server::serve(*arguments.add(area::header().fork_argument as usize));
        }
        if *program_invocation_name != 0 {
            area::raise(flag::STARTED_LATE);
        }
        announce(arguments);
    }
}

/// Logs this process's arguments, which the kernel laid out end to end.
unsafe fn announce(arguments: *mut *mut u8) {
    // SAFETY: the array ends in a null, and each string in a NUL.
    let text = unsafe {
        let length = sys::strings(arguments).iter().map(|&word| sys::c_bytes(word).len() + 1).sum();
        if length == 0 { &[] } else { core::slice::from_raw_parts(*arguments, length) }
    };
    area::log(event::STARTED, text);
}

#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *mut *mut u8, *mut *mut u8) = start;
