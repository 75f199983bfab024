//! Asks the supervisor for a module's plan.

use crate::area;
use crate::layout::{PlanReply, PlanRequest, ShortPath};
use crate::sys::{self, Fd};

pub fn ask(attempt: u32, path: &[u8]) -> Option<PlanReply> {
    const AF_UNIX: u16 = 1;
    const SOCK_STREAM: usize = 1;
    #[repr(C)]
    struct Address(u16, ShortPath);
    let address = Address(AF_UNIX, area::header().planner);
    // SAFETY: the kernel reads a `sockaddr_un`, which the address holds, and any bytes are a reply.
    unsafe {
        let socket = Fd::new(sys::call(sys::SOCKET, [AF_UNIX.into(), SOCK_STREAM | sys::O_CLOEXEC]))?;
        loop {
            match sys::call(sys::CONNECT, [socket.0, &raw const address as usize, 110]) {
                0 => break,
                sys::EINTR => {}
                _ => return None,
            }
        }
        sys::send(socket.0, &PlanRequest { attempt, path_length: path.len() as u32 })?;
        sys::send(socket.0, path)?;
        sys::receive(socket.0)
    }
}
