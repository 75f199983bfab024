//! The one slow entry point: does what a probe asks.

use crate::layout::{Event, event, flag, hook};
use crate::stubs::Registers;
use crate::{area, files, fork_server, modules, stack, sys, tls};

/// Called by `callgrove_hook` with the registers of the probed instruction.
pub unsafe extern "C" fn dispatch(registers: &mut Registers) {
    let named = |kind| Event { kind, ..Event::default() };
    let thread = tls::thread();
    // SAFETY: the planner puts each hook only where the registers hold what is read from them here.
    unsafe {
        match registers.hook as u32 {
            hook::ENTER => stack::enter(registers.argument, registers.rax as u64),
            hook::EXIT => stack::exit(registers.argument),
            hook::SYSCALL => files::before_syscall(registers),
            hook::GETENV if registers.rdi != 0 => {
                let name = sys::c_bytes(registers.rdi as *const u8);
                // This one decides what a panic prints, which a parent process may read.
                if (*thread).muted == 0 || name == b"RUST_BACKTRACE" {
                    area::log_once(named(event::VARIABLE), name);
                }
            }
            hook::WHOLE_ENVIRONMENT if (*thread).muted == 0 => {
                let module = modules::with_trampoline(registers.return_address);
                area::log_once(Event { module, ..named(event::WHOLE_ENVIRONMENT) }, &[]);
            }
            hook::DLSYM if registers.rsi != 0 => {
                area::log_once(named(event::SYMBOL), sys::c_bytes(registers.rsi as *const u8));
            }
            hook::DLMOPEN => area::log_once(named(event::UNSEEN), b"dlmopen"),
            hook::LIBRARIES_CHANGED => modules::patch_new(),
            hook::LANDING => {
                let frame_of: unsafe extern "C" fn(usize) -> usize = core::mem::transmute(registers.argument);
                area::raise(flag::UNWOUND);
                stack::resume_at(frame_of(registers.rdi));
            }
            hook::UNWINDING => area::raise(flag::UNWOUND),
            hook::LONGJMP => stack::resume_at(tls::jump_target(registers.rdi as *const usize)),
            hook::SWITCH_STACK => area::raise(flag::UNBALANCED),
            hook::PANIC => area::raise(flag::PANICKED),
            hook::MUTE => (*thread).muted += 1,
            hook::UNMUTE => (*thread).muted = (*thread).muted.saturating_sub(1),
            hook::TEST_TABLE => fork_server::narrow_table(registers),
            _ => {}
        }
    }
}
