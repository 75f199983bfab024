//! A test's first process leads a process group, so that all of the test can be killed. Under its own runner it does not.

use core::sync::atomic::AtomicIsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys;

static LEADER: AtomicIsize = AtomicIsize::new(0);

/// Called in the process that was started as the test.
pub fn become_test() {
    sys::die_with_parent();
    // SAFETY: the call takes no pointer.
    LEADER.store(unsafe { sys::call(sys::GETPID, []) }, Relaxed);
}

/// `setsid` is refused to a group's leader, so the test steps out first. The new session's group has the same id.
pub fn make_way_for_session() {
    // SAFETY: the calls take no pointer, and signal zero is not sent.
    unsafe {
        let process = sys::call(sys::GETPID, []);
        if process != LEADER.load(Relaxed) {
            return;
        }
        sys::call(sys::SETPGID, [0, sys::call(sys::GETPGID, [sys::call(sys::GETPPID, []) as usize]) as usize]);
        // While its children keep the group alive the call fails anyway, and the test must stay within reach.
        if sys::call(sys::KILL, [-process as usize, 0]) == 0 {
            sys::call(sys::SETPGID, [0, 0]);
        }
    }
}
