//! Starts a libtest binary's tests by forking, which spares each one the loader's work and the patching.
//!
//! The fork comes before any initialiser has run, so a test shares no state with an earlier one.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::layout::ForkRequest;
use crate::stubs::Registers;
use crate::sys::{self, Fd};
use crate::{area, group, modules};

unsafe extern "C" {
    fn fork() -> i32;
}

/// The supervisor's socket is the server's standard input.
const CONTROL: usize = 0;

static DESCRIPTOR: AtomicUsize = AtomicUsize::new(0);

/// Returns only in a child. `name` is the argument that holds the test's name, with room for the longest.
pub unsafe fn serve(name: *mut u8) {
    // SAFETY: the caller passes one of the process's arguments, and no other thread exists.
    unsafe {
        if until_forked(name, sys::c_bytes(name).len()).is_none() {
            sys::call(sys::EXIT_GROUP, [127]);
        }
    }
}

unsafe fn until_forked(name: *mut u8, room: usize) -> Option<()> {
    sys::send(CONTROL, &0_i32)?;
    // SAFETY: any bytes are a request, and the name is checked against its room.
    unsafe {
        loop {
            let request: ForkRequest = sys::receive(CONTROL)?;
            let length = usize::try_from(request.name_length).ok().filter(|&length| length <= room)?;
            name.write_bytes(0, room);
            sys::receive_bytes(CONTROL, name, length)?;
            let child = fork();
            if child == 0 {
                return become_test(&request);
            }
            (child > 0).then_some(())?;
            // Both sides make the group, so that it exists before anyone signals it.
            sys::call(sys::SETPGID, [child as usize, child as usize]);
            sys::send(CONTROL, &child)?;
            let mut status = 0_i32;
            while sys::call(sys::WAIT4, [child as usize, &raw mut status as usize, 0]) == sys::EINTR {}
            sys::send(CONTROL, &status)?;
        }
    }
}

unsafe fn become_test(request: &ForkRequest) -> Option<()> {
    group::become_test();
    let input = Fd::open(c"/dev/null".as_ptr().cast(), 0)?;
    let output = Fd::open(request.output.as_ptr(), sys::O_WRONLY)?;
    // SAFETY: the calls take no pointer, and replace only the standard streams.
    unsafe {
        sys::call(sys::SETPGID, [0, 0]);
        for (from, to) in [(&input, 0), (&output, 1), (&output, 2)] {
            sys::call(sys::DUP2, [from.0, to]);
        }
    }
    area::attach(&request.area).then_some(())?;
    modules::move_to_new_area();
    if request.descriptor != 0 {
        DESCRIPTOR.store(modules::program_bias() + request.descriptor as usize, Relaxed);
    }
    Some(())
}

/// Shows libtest only the test that it is about to pick, or each process would copy and sort the whole suite.
pub unsafe fn narrow_table(registers: &mut Registers) {
    let descriptor = DESCRIPTOR.swap(0, Relaxed);
    if descriptor == 0 {
        return;
    }
    // SAFETY: a descriptor is sent only when `main` was seen to pass its table in these registers.
    let table = unsafe { core::slice::from_raw_parts(registers.rdi as *const usize, registers.rsi) };
    if let Some(entry) = table.iter().find(|&&entry| entry == descriptor) {
        (registers.rdi, registers.rsi) = (core::ptr::from_ref(entry) as usize, 1);
    }
}
