//! Keeps the runtime's own mappings from counting against a limit that a test sets on its address space.

use crate::layout::MARKS_START;
use crate::{stack, sys};

const RLIMIT_AS: usize = 9;
/// The area, and an allowance for trampolines and shadow stacks.
const OURS: usize = MARKS_START + (32 << 20);

/// The pointer to pass to the kernel in place of `limits`, a `struct rlimit` for `resource`.
pub unsafe fn with_room(resource: usize, limits: usize) -> usize {
    let Some([soft, hard, ..]) = (resource as u32 as usize == RLIMIT_AS && limits != 0).then(stack::scratch).flatten()
    else {
        return limits;
    };
    let mut current = [0_usize; 2];
    // SAFETY: the program is passing `limits` to the kernel, and the buffer has the same size.
    let asked = unsafe {
        sys::call(sys::GETRLIMIT, [RLIMIT_AS, current.as_mut_ptr() as usize]);
        (limits as *const [usize; 2]).read_unaligned()
    };
    // Raising the hard limit may be refused, so that is left as the program asked for it.
    [*soft, *hard] = asked.map(|limit| limit.saturating_add(OURS).min(current[1].max(limit)));
    core::ptr::from_mut(soft) as usize
}
