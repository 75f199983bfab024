//! Takes a process's output, through a pipe as its own runner would. A file would be emptied by `>/dev/stderr`.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::thread;

/// The pipe is emptied on the watchdog's ticks, so its size sets how fast a test can print.
const PIPE_SIZE: usize = 1 << 20;

#[derive(Clone)]
pub struct Capture {
    // Dropped first, so that the other end can tell whether anyone else still writes.
    writer: Arc<PipeWriter>,
    taken: Arc<Mutex<Taken>>,
}

struct Taken {
    reader: PipeReader,
    /// How much is kept at each end.
    kept: usize,
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

fn set_flags(reader: &PipeReader, flags: i32) {
    // SAFETY: the descriptor is open.
    unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, flags) };
}

impl Capture {
    pub const USUAL: usize = 1 << 20;

    pub fn new(kept: usize) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        set_flags(&reader, libc::O_NONBLOCK);
        // SAFETY: the descriptor is open. If this is refused, a test that prints much is only slower.
        unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETPIPE_SZ, PIPE_SIZE) };
        let taken = Taken { reader, kept, head: Vec::new(), left_out: 0, tail: VecDeque::new() };
        Ok(Self { writer: writer.into(), taken: Arc::new(taken.into()) })
    }

    pub fn writer(&self) -> &PipeWriter {
        &self.writer
    }

    /// Takes in what the pipe holds. False if that was nothing.
    pub fn drain(&self) -> bool {
        let Taken { reader, kept, head, left_out, tail } = &mut *self.taken.lock().unwrap();
        let mut bytes = Vec::new();
        // An empty pipe ends this with an error, after all that was there.
        let _ = reader.take(PIPE_SIZE as u64).read_to_end(&mut bytes);
        let (early, late) = bytes.split_at(bytes.len().min(*kept - head.len()));
        head.extend(early);
        tail.extend(late);
        *left_out += tail.drain(..tail.len().saturating_sub(*kept)).len();
        !bytes.is_empty()
    }

    pub fn content(&self) -> Vec<u8> {
        self.drain();
        let Taken { head, left_out, tail, .. } = &mut *self.taken.lock().unwrap();
        let gap = if *left_out == 0 { String::new() } else { format!("\n[{left_out} bytes left out]\n") };
        [head, gap.as_bytes(), tail.make_contiguous()].concat()
    }
}

impl Drop for Taken {
    /// A server that the test left running must be able to go on writing.
    fn drop(&mut self) {
        let has_ended = io::copy(&mut (&self.reader).take(PIPE_SIZE as u64), &mut io::sink())
            .is_ok_and(|length| length < PIPE_SIZE as u64);
        if let Some(Ok(mut reader)) = (!has_ended).then(|| self.reader.try_clone()) {
            set_flags(&reader, 0);
            let _ = thread::Builder::new().spawn(move || io::copy(&mut reader, &mut io::sink()));
        }
    }
}
