//! What is reached through the x86-64 thread pointer.

use core::arch::{asm, global_asm};

use crate::stack::Thread;

global_asm!(
    ".pushsection .tbss.callgrove, \"awT\", @nobits",
    ".balign 8",
    ".globl callgrove_thread",
    ".hidden callgrove_thread",
    "callgrove_thread: .zero {thread_size}",
    ".popsection",
    thread_size = const size_of::<Thread>(),
);

/// Initial-exec TLS, which needs no call into the loader.
#[inline]
pub fn thread() -> *mut Thread {
    let address;
    // SAFETY: it only reads the thread pointer and the GOT.
    unsafe {
        asm!(
            "mov {0}, fs:[0]",
            "add {0}, [rip + callgrove_thread@GOTTPOFF]",
            out(reg) address,
            options(nostack, pure, readonly),
        );
    }
    address
}

/// The stack pointer in a glibc `jmp_buf`, which keeps it scrambled with a per-process secret.
pub unsafe fn jump_target(buffer: *const usize) -> usize {
    let secret: usize;
    // SAFETY: the caller passes a `jmp_buf`, and the secret is in every thread's control block.
    unsafe {
        asm!("mov {0}, fs:[0x30]", out(reg) secret, options(nostack, pure, readonly));
        buffer.add(6).read().rotate_right(17) ^ secret
    }
}
