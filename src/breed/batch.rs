//! Runs a batch of inputs in parallel.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{mem, thread};

use super::subject::Execution;
use crate::Result;

/// While a slow batch runs, what has ended is handed over this often. A kill loses little more.
const HANDOVER: Duration = Duration::from_millis(200);

/// Calls `execute` for each index below `count`, until it fails or gives `None`. `receive` gets the results in
/// order of index, so they don't depend on the number of workers.
pub fn run(
    count: usize,
    workers: usize,
    execute: impl Fn(usize) -> Result<Option<Execution>> + Sync,
    mut receive: impl FnMut(Vec<(usize, Execution)>) -> Result<()>,
) -> Result<()> {
    let (next, has_stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let ended = Mutex::new(Vec::new());
    let work = || {
        while let index = next.fetch_add(1, Relaxed)
            && index < count
            && !has_stopped.load(Relaxed)
        {
            match execute(index) {
                Ok(Some(execution)) => ended.lock().unwrap().push((index, execution)),
                other => {
                    has_stopped.store(true, Relaxed);
                    return other.map(drop);
                }
            }
        }
        Ok(())
    };
    thread::scope(|threads| {
        // Nothing is sent: the channel closes when the last worker ends.
        let (alive, all_ended) = mpsc::channel::<()>();
        let spawn = |alive| threads.spawn(|| (work(), drop(alive)).0);
        let workers: Vec<_> = std::iter::repeat_n(alive, workers.min(count)).map(spawn).collect();
        let (mut waiting, mut received) = (Vec::new(), 0);
        loop {
            let is_over = all_ended.recv_timeout(HANDOVER) != Err(RecvTimeoutError::Timeout);
            waiting.extend(mem::take(&mut *ended.lock().unwrap()));
            waiting.sort_unstable_by_key(|&(index, _)| index);
            let ready = (received..).zip(&waiting).take_while(|(due, (index, _))| is_over || due == index).count();
            if ready > 0 {
                received += ready;
                receive(waiting.drain(..ready).collect()).inspect_err(|_| has_stopped.store(true, Relaxed))?;
            }
            if is_over {
                return workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"));
            }
        }
    })
}
