//! The supervisor's side of a fork server: a libtest binary, loaded and patched once, that forks for each test.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::memory_file::{Plain, short_path};
use super::{Area, Capture, Exit, Invocation, Tracer};
use crate::probe::layout::ForkRequest;

pub struct ForkServer {
    process: Child,
    control: UnixStream,
    program: std::path::PathBuf,
}

impl ForkServer {
    /// Each test's name, of at most `longest` bytes, becomes the last argument. Fails if the runtime does not load.
    pub fn start(tracer: &Tracer, invocation: &Invocation, longest: usize) -> io::Result<Self> {
        let area = Area::for_server(tracer, invocation.words.len() as u32)?;
        let (control, theirs) = UnixStream::pair()?;
        // If nothing replaces this name, no test has it.
        let mut command = tracer.command(&invocation.with([" ".repeat(longest.max(1))]), Some(&area));
        let process = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        drop(command);
        let server = Self { process, control, program: invocation.program() };
        tracer.watchdog.watch(server.process.id(), Instant::now(), None, &[], || server.next_status())?;
        Ok(server)
    }

    /// `descriptor` is the address of the test's libtest descriptor, or zero.
    pub fn run(
        &self,
        tracer: &Tracer,
        name: &str,
        descriptor: u64,
        area: &mut Area,
        output: &Capture,
        timeout: Option<Duration>,
    ) -> io::Result<Exit> {
        let (area_name, output_path) = (short_path(&area.name()), short_path(&output.path()));
        let mut request =
            ForkRequest { area: area_name, output: output_path, descriptor, name_length: name.len() as u64 };
        let start = Instant::now();
        (&self.control).write_all(&[request.bytes(), name.as_bytes()].concat())?;
        let child = i32::read_from(&self.control)? as u32;
        area.expect(child, self.program.clone());
        tracer.watchdog.watch(child, start, timeout, &[output], || self.next_status())
    }

    fn next_status(&self) -> io::Result<ExitStatus> {
        i32::read_from(&self.control).map(ExitStatus::from_raw)
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
