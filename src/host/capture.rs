//! Takes a process's output, through a pipe as its own runner would. A file would be emptied by `>/dev/stderr`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::path_of;

/// So that a test that never stops printing holds nobody up.
const MOST_AT_ONCE: usize = 1 << 20;

/// It holds no writing end, so that it can tell when nothing else does.
#[derive(Clone)]
pub struct Capture(Arc<Mutex<Taken>>);

struct Taken {
    reader: PipeReader,
    /// How much is kept at each end.
    kept: usize,
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

#[derive(PartialEq, Eq)]
pub enum Flow {
    Busy,
    Quiet,
    /// Nothing has it open for writing.
    Ended,
}

fn set_flags(reader: &PipeReader, flags: i32) {
    // SAFETY: the descriptor is open.
    unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, flags) };
}

impl Capture {
    pub const USUAL: usize = 1 << 20;

    pub fn new(kept: usize) -> io::Result<Self> {
        let (reader, _) = io::pipe()?;
        set_flags(&reader, libc::O_NONBLOCK);
        Ok(Self(Arc::new(Taken { reader, kept, head: Vec::new(), left_out: 0, tail: VecDeque::new() }.into())))
    }

    /// Opening this for writing gives a writing end.
    pub fn path(&self) -> String {
        path_of(&self.0.lock().unwrap().reader)
    }

    pub fn writer(&self) -> io::Result<File> {
        File::options().write(true).open(self.path())
    }

    /// Takes in what the pipe holds.
    pub fn drain(&self) -> Flow {
        self.0.lock().unwrap().drain()
    }

    /// Waits a while for what a test's children still have to print, as a `tee` does.
    pub fn wait_for_end(&self) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let start = Instant::now();
        while self.drain() != Flow::Ended && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn content(&self) -> Vec<u8> {
        self.drain();
        let Taken { head, left_out, tail, .. } = &mut *self.0.lock().unwrap();
        let gap = if *left_out == 0 { String::new() } else { format!("\n[{left_out} bytes left out]\n") };
        [head, gap.as_bytes(), tail.make_contiguous()].concat()
    }
}

impl Taken {
    fn drain(&mut self) -> Flow {
        let mut bytes = Vec::new();
        // An empty pipe that has a writer ends this with an error, after all that was there.
        let result = (&self.reader).take(MOST_AT_ONCE as u64).read_to_end(&mut bytes);
        let (early, late) = bytes.split_at(bytes.len().min(self.kept - self.head.len()));
        self.head.extend(early);
        self.tail.extend(late);
        self.left_out += self.tail.drain(..self.tail.len().saturating_sub(self.kept)).len();
        match result {
            Ok(..MOST_AT_ONCE) => Flow::Ended,
            _ if bytes.is_empty() => Flow::Quiet,
            _ => Flow::Busy,
        }
    }
}

impl Drop for Taken {
    /// A server that the test left running must be able to go on writing.
    fn drop(&mut self) {
        if let Some(Ok(mut reader)) = (self.drain() != Flow::Ended).then(|| self.reader.try_clone()) {
            set_flags(&reader, 0);
            let _ = thread::Builder::new().spawn(move || io::copy(&mut reader, &mut io::sink()));
        }
    }
}
