//! Each thread's shadow stack: the node, and the place on the real stack, of every open call.
//!
//! These are the slow paths. The usual call and return are in `stubs.rs`.

use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, compiler_fence};

use crate::layout::{ROOT, flag};
use crate::{area, sys, tls, tree};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Call {
    /// Just below the call's return address. Zero in a forked child, whose stack the kernel wipes.
    slot: usize,
    node: u64,
}

/// Thread-local, and all zero in a new thread.
#[repr(C)]
pub struct Thread {
    top: *mut Call,
    /// A push from here or above takes the slow path. It starts at the base, so that a thread's first call does.
    limit: *mut Call,
    base: *mut Call,
    owner: isize,
    /// While not zero, files and variables are read on no test's behalf.
    pub muted: usize,
}

/// Past either of these, a little more in each frame may overflow the stack.
const DEEP_CALLS: usize = 128;
const DEEP_BYTES: usize = 128 << 10;
const CALLS: usize = 256 << 10;
const SCRATCH_WORDS: usize = 128 << 10;
const SIZE: usize = CALLS * size_of::<Call>() + SCRATCH_WORDS * 8;

/// This thread's state, with a stack whose top may be read.
fn ready() -> Option<*mut Thread> {
    const MADV_WIPEONFORK: usize = 18;
    let thread = tls::thread();
    // SAFETY: only this thread, and its signal handlers, use its state. The limit is set last, and until
    // then every push comes here.
    unsafe {
        if (*thread).base.is_null() {
            let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS | sys::MAP_NORESERVE;
            let Some(base) = sys::map(0, SIZE, sys::PROT_READ_WRITE, flags, None) else {
                area::raise(flag::STACK_FULL);
                return None;
            };
            sys::call(sys::MADVISE, [base, SIZE, MADV_WIPEONFORK]);
            (*thread).base = base as *mut Call;
        }
        let base = (*thread).base;
        if (*base).slot == 0 {
            (*thread).owner = sys::call(sys::GETTID, []);
            (*thread).top = base;
            compiler_fence(SeqCst);
            base.write(Call { slot: usize::MAX, node: ROOT.into() });
            (*thread).limit = base;
        }
    }
    Some(thread)
}

/// The alternate signal stack, if there is one.
fn signal_stack() -> Range<usize> {
    let mut stack = [0_usize; 3];
    // SAFETY: the buffer has the size of `stack_t`.
    unsafe { sys::call(sys::SIGALTSTACK, [0, stack.as_mut_ptr() as usize]) };
    stack[0]..stack[0] + stack[2]
}

/// Closes the calls that cannot be open when the stack pointer is at `pointer`, and says if there were any.
unsafe fn close_below(thread: *mut Thread, pointer: usize) -> bool {
    let alternate = signal_stack();
    // A handler's stack may lie anywhere, so its addresses don't compare with the thread's own.
    let is_gone = |slot: usize| match (alternate.contains(&slot), alternate.contains(&pointer)) {
        (true, false) => true,
        (false, true) => false,
        _ => slot < pointer,
    };
    // SAFETY: the stack is ready, and its first entry is above every pointer.
    unsafe {
        let top = (*thread).top;
        while is_gone((*(*thread).top).slot) {
            (*thread).top = (*thread).top.sub(1);
        }
        top != (*thread).top
    }
}

pub fn enter(slot: usize, frame: u64) {
    static HAS_ENTERED: AtomicBool = AtomicBool::new(false);
    let Some(thread) = ready() else { return };
    // SAFETY: the stack is ready, and the limit keeps the push inside it.
    unsafe {
        if (*thread).limit == (*thread).base {
            if HAS_ENTERED.swap(true, SeqCst) {
                area::raise(flag::THREADED);
            }
            (*thread).limit = (*thread).base.add(DEEP_CALLS);
        }
        if (*(*thread).top).slot <= slot && close_below(thread, slot + 1) {
            area::raise(flag::UNBALANCED);
        }
        let top = (*thread).top;
        let call = Call { slot, node: tree::call((*top).node as u32, frame).into() };
        if top != (*thread).base && (*(*thread).base.add(1)).slot.saturating_sub(slot) > DEEP_BYTES {
            area::raise(flag::DEEP);
        }
        if top >= (*thread).limit {
            area::raise(flag::DEEP);
            (*thread).limit = (*thread).base.add(CALLS - 1);
            if top >= (*thread).limit {
                return area::raise(flag::STACK_FULL);
            }
        }
        // A signal handler may use the entry before it is published, so it is written again after.
        top.add(1).write_volatile(call);
        (&raw mut (*thread).top).write_volatile(top.add(1));
        top.add(1).write_volatile(call);
    }
}

/// Any return, for probes that have no quick path of their own.
#[allow(dead_code, reason = "only the linked runtime calls it")]
pub fn leave(slot: usize) {
    let Some(thread) = ready() else { return };
    // SAFETY: the stack is ready, and its first entry matches no slot.
    unsafe { if (*(*thread).top).slot == slot { (*thread).top = (*thread).top.sub(1) } else { exit(slot) } }
}

/// A return that is not from the call on top.
pub fn exit(slot: usize) {
    let Some(thread) = ready() else { return };
    // SAFETY: the stack is ready.
    unsafe {
        // A forked child returns from its parent's calls, which it never entered.
        if (*thread).top != (*thread).base {
            close_below(thread, slot + 1);
            area::raise(flag::UNBALANCED);
        }
    }
}

/// An unwinder or `longjmp` is about to resume the frame whose stack pointer this is.
pub fn resume_at(pointer: usize) {
    if let Some(thread) = ready() {
        // SAFETY: the stack is ready. The resumed frame's own slot is below its return address, so may equal the pointer.
        unsafe { close_below(thread, pointer) };
    }
}

pub fn is_in_project() -> bool {
    let thread = tls::thread();
    // SAFETY: the state is this thread's own.
    unsafe { (*thread).top != (*thread).base }
}

/// Memory that a `vfork` child can use without leaving a mapping behind in its parent.
pub fn scratch() -> Option<&'static mut [usize]> {
    // SAFETY: the words follow the calls in this thread's mapping, and are used for one system call at a time.
    ready().map(|thread| unsafe { core::slice::from_raw_parts_mut((*thread).base.add(CALLS).cast(), SCRATCH_WORDS) })
}

/// The thread is ending.
pub fn release() {
    let thread = tls::thread();
    // SAFETY: the mapping is forgotten before it goes. A raw `clone` shares the state, but is not its owner.
    unsafe {
        let base = (*thread).base;
        if !base.is_null() && (*thread).owner == sys::call(sys::GETTID, []) {
            thread.write_volatile(core::mem::zeroed());
            sys::call(sys::MUNMAP, [base as usize, SIZE]);
        }
    }
}
