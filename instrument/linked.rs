//! The probe runtime for static probes, which is linked into each test's program.
//!
//! It builds the same tree, in the same area, as the preloaded one. It patches nothing, and so sees no inputs.
//! Outside callgrove each probe returns at once.

#![no_std]
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
// Much of what it shares with the preloaded runtime is of use only there.
#![allow(dead_code)]

mod area;
mod extents;
mod layout;
mod path;
mod planner;
mod stack;
mod sys;
mod tls;
mod tree;

use core::arch::naked_asm;

/// Defines the symbol that a compiler's probes call. It passes on the argument, the caller's code and the caller's frame.
macro_rules! probe {
    ($symbol:ident, $argument:literal, $action:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol() {
            naked_asm!($argument, "mov rsi, [rsp]", "mov rdx, rbp", "jmp {}", sym $action)
        }
    };
}

probe!(__cyg_profile_func_enter, "", enter);
probe!(__cyg_profile_func_exit, "", exit);
probe!(__tsan_func_entry, "xor edi, edi", enter);
probe!(__tsan_func_exit, "xor edi, edi", exit);

#[unsafe(no_mangle)]
extern "C" fn __tsan_init() {}
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_trace_pc_guard() {}
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_trace_pc_guard_init() {}

/// The project's function that a probe is in, unless the probe is that of another function, inlined there.
fn probed(named: usize, return_address: usize) -> Option<extents::Function> {
    let function = extents::find(return_address - 1)?;
    (named == 0 || function.owns(named)).then_some(function)
}

extern "C" fn enter(named: usize, return_address: usize, frame_pointer: usize) {
    if let Some(function) = probed(named, return_address) {
        function.mark();
        stack::enter(frame_pointer, function.frame());
    }
}

extern "C" fn exit(named: usize, return_address: usize, frame_pointer: usize) {
    if probed(named, return_address).is_some() {
        stack::leave(frame_pointer);
    }
}

/// Defines what `--wrap` calls: `action`, with the first argument and the caller's stack pointer, and then the real
/// function. That is weak, since only some programs have it.
macro_rules! wrap {
    ($wrapper:ident, $real:literal, $action:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $wrapper() {
            naked_asm!(
                concat!(".weak ", $real),
                "push rdi", "push rsi", "push rsi",
                "lea rsi, [rsp + 32]",
                "call {}",
                "pop rsi", "pop rsi", "pop rdi",
                concat!("jmp [rip + ", $real, "@GOTPCREL]"),
                sym $action,
            )
        }
    };
}

wrap!(__wrap_longjmp, "__real_longjmp", jump);
wrap!(__wrap__longjmp, "__real__longjmp", jump);
wrap!(__wrap_siglongjmp, "__real_siglongjmp", jump);
wrap!(__wrap___longjmp_chk, "__real___longjmp_chk", jump);
wrap!(__wrap___cxa_begin_catch, "__real___cxa_begin_catch", catch);
wrap!(__wrap_dlclose, "__real_dlclose", unload);

unsafe extern "C" fn jump(buffer: *const usize) {
    if extents::is_recording() {
        // SAFETY: the program is passing this buffer to `longjmp`.
        stack::resume_at(unsafe { tls::jump_target(buffer) });
    }
}

/// clang's probes do not fire as an exception passes through.
extern "C" fn catch(_exception: usize, stack_pointer: usize) {
    if extents::is_recording() {
        stack::resume_at(stack_pointer);
    }
}

extern "C" fn unload() {
    extents::forget_libraries();
}

#[cfg(linked)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { core::arch::asm!("ud2", options(noreturn)) }
}
