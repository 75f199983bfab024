//! Ends the process groups of tests that run too long, or of all tests on an interrupt, and keeps their output flowing.

use std::collections::HashMap;
use std::io;
use std::process::ExitStatus;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::capture::Flow;
use super::{Capture, Ending, Exit};
use crate::Interrupt;

const TICK: Duration = Duration::from_millis(10);
/// While a test is printing.
const SHORT_TICK: Duration = Duration::from_micros(200);

#[derive(Default)]
struct Watch {
    /// False while the group is known only from its requests for plans.
    is_test: bool,
    deadline: Option<Instant>,
    outputs: Vec<Capture>,
    ending: Ending,
    /// How many of its processes wait for a plan now, and how long they have waited in all.
    waiting: u32,
    waited: Duration,
}

#[derive(Clone)]
pub struct Watchdog {
    watched: Arc<Mutex<HashMap<u32, Watch>>>,
    _ends_thread_when_dropped: Sender<()>,
}

impl Watchdog {
    pub fn start(interrupt: Interrupt) -> io::Result<Self> {
        let watched = Arc::new(Mutex::new(HashMap::<u32, Watch>::new()));
        let (sender, receiver) = mpsc::channel();
        let shared = watched.clone();
        thread::Builder::new().spawn(move || {
            let mut tick = TICK;
            while receiver.recv_timeout(std::mem::replace(&mut tick, TICK)) == Err(RecvTimeoutError::Timeout) {
                for (&group, watch) in shared.lock().unwrap().iter_mut().filter(|(_, watch)| watch.is_test) {
                    if watch.outputs.iter().filter(|output| output.drain() == Flow::Busy).count() > 0 {
                        tick = SHORT_TICK;
                    }
                    watch.ending = match watch.deadline {
                        _ if interrupt.is_raised() => Ending::Interrupted,
                        Some(deadline) if watch.waiting == 0 && deadline + watch.waited <= Instant::now() => {
                            Ending::TimedOut
                        }
                        _ => continue,
                    };
                    // SAFETY: the call takes no pointer.
                    unsafe { libc::killpg(group as i32, libc::SIGKILL) };
                }
            }
        })?;
        Ok(Self { watched, _ends_thread_when_dropped: sender })
    }

    /// Watches a process group, started at `start`, until `wait` gives its status.
    pub fn watch(
        &self,
        group: u32,
        start: Instant,
        timeout: Option<Duration>,
        outputs: &[&Capture],
        wait: impl FnOnce() -> io::Result<ExitStatus>,
    ) -> io::Result<Exit> {
        self.change(group, |watch| {
            (watch.is_test, watch.deadline) = (true, timeout.and_then(|timeout| start.checked_add(timeout)));
            watch.outputs = outputs.iter().copied().cloned().collect();
        });
        let (status, elapsed) = (wait(), start.elapsed());
        let Watch { ending, waited, .. } = self.watched.lock().unwrap().remove(&group).unwrap_or_default();
        Ok(Exit { status: status?, ending, seconds: elapsed.saturating_sub(waited).as_secs_f64() })
    }

    /// Stops a group's clock during `work`, which it waits for and which is not its own.
    pub fn excuse<T>(&self, group: u32, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        self.change(group, |watch| watch.waiting += 1);
        let result = work();
        self.change(group, |watch| {
            (watch.waiting, watch.waited) = (watch.waiting.saturating_sub(1), watch.waited + start.elapsed())
        });
        result
    }

    fn change(&self, group: u32, change: impl FnOnce(&mut Watch)) {
        change(self.watched.lock().unwrap().entry(group).or_default());
    }
}
