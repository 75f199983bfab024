//! Runs a design.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use serde::Serialize;

use super::design::{Design, Task, Trial};
use super::results::{Measured, Results, run_id};
use crate::engine::{self, Control};
use crate::{Error, Interrupt, Result};

/// One of several nearly equal parts of a study, written `I/N` with I from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole study.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// A run's id settles its shard, since its place in the design moves when the design grows.
    fn holds(self, id: u64) -> bool {
        id % self.count as u64 == self.index as u64 - 1
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let parts = parts.filter(|&(index, count)| (1..=count).contains(&index));
        parts.map(|(index, count)| Self { index, count }).ok_or("expected I/N with I from 1 to N, such as 2/4")
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}-of-{}", self.index, self.count)
    }
}

/// How far a study, or a shard of it, has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Its runs.
    pub runs: usize,
    /// Those that were in the results file already.
    pub resumed: usize,
    /// Those that are in it now.
    pub done: usize,
}

/// Makes each run that `results` lacks, and appends it as it ends. There are as many at a time as rayon has threads.
/// An interrupt drops the runs in hand, so that none is recorded half done.
pub fn run(
    design: &Design,
    results: &Path,
    shard: Shard,
    interrupt: &Interrupt,
    mut on_progress: impl FnMut(Tally),
) -> Result<Tally> {
    let (mut results, done) = Results::open(results, design)?;
    let ids = (0..design.run_count()).map(|index| (index, run_id(design.trial(index))));
    let (resumed, pending): (Vec<_>, Vec<_>) =
        ids.filter(|&(_, id)| shard.holds(id)).partition(|(_, id)| done.contains(id));
    let mut tally = Tally { runs: resumed.len() + pending.len(), resumed: resumed.len(), done: resumed.len() };
    on_progress(tally);
    let next = AtomicUsize::new(0);
    let work = |finished: mpsc::Sender<_>| {
        while let Some(&(index, _)) = pending.get(next.fetch_add(1, Ordering::Relaxed)) {
            let trial = design.trial(index);
            let measured = measure(trial, interrupt);
            if interrupt.is_raised() || finished.send((trial, measured)).is_err() {
                break;
            }
        }
    };
    // Each worker is a pool of one thread, so that a parallel algorithm cannot borrow time from its neighbours.
    let pools = (0..rayon::current_num_threads().min(pending.len()))
        .map(|_| rayon::ThreadPoolBuilder::new().num_threads(1).build());
    let pools = pools.collect::<Result<Vec<_>, _>>().map_err(|error| Error::Usage(format!("{error}; lower -j")))?;
    std::thread::scope(|scope| {
        let (finished, arrivals) = mpsc::channel();
        for (pool, finished) in pools.iter().zip(std::iter::repeat(finished)) {
            scope.spawn(move || pool.install(|| work(finished)));
        }
        for (trial, measured) in arrivals {
            results.append(trial, &measured?)?;
            tally.done += 1;
            on_progress(tally);
        }
        Ok(tally)
    })
}

fn measure(Trial { subject, technique, seed }: Trial, interrupt: &Interrupt) -> Result<Measured> {
    let (matrix, faults) = (&subject.matrix, subject.faults.as_ref());
    let control = Control { seed, interrupt: interrupt.clone(), on_progress: None };
    let start = Instant::now();
    let (tests, evaluations, optimal, cut_short) = match &technique.task {
        Task::Prioritize(options) => {
            let found = engine::prioritize(matrix, faults, options, &control)?;
            (found.order, Some(found.evaluations), None, found.cut_short)
        }
        Task::Reduce(options) => {
            let found = engine::reduce(matrix, options, &control)?;
            (found.tests, None, Some(found.optimal), found.cut_short)
        }
    };
    Ok(Measured {
        seconds: start.elapsed().as_secs_f64(),
        scores: engine::score(matrix, &tests, faults),
        kept: tests.len(),
        cost: matrix.cost_of(&tests),
        faults_lost: faults.map(|faults| faults.missed_by(&tests).len()),
        optimal,
        evaluations,
        cut_short,
    })
}
