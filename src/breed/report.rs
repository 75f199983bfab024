//! What a campaign found.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::subject::Subject;
use super::{Accuracy, Options, Outcome, Record, Trigger, batch, triggers};
use crate::Result;

/// How often each kind's example is run again, and the most such runs in all.
const REPEATS: usize = 3;
const MOST_REPEATS: usize = 100;

/// Why a campaign stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    /// The record is as long as was asked.
    Executions,
    /// The time ran out.
    TimeLimit,
    /// Every possible input has been run.
    Exhausted,
    /// The interrupt was raised.
    Interrupted,
}

/// What a campaign found, resumed executions included. It serializes as `breed --json` prints it.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The inputs that have been run. The repeats of failures are not counted.
    pub executions: usize,
    /// How many of those were in the store already.
    pub resumed: usize,
    /// Why it stopped.
    pub stop: Stop,
    /// The root-to-leaf paths that were seen.
    pub paths: usize,
    /// The branches that were taken.
    pub branches: usize,
    /// One for each exit status, signal or timeout.
    pub failures: Vec<Failure>,
    /// The oracle's accuracy, if there was one.
    pub oracle: Option<Accuracy>,
    /// The candidates that the oracle turned down this time.
    pub skipped: usize,
    /// The wall time that went on executions this time.
    pub running_seconds: f64,
    /// The wall time that went on choosing, scoring and saving inputs this time.
    pub breeding_seconds: f64,
    /// Every execution.
    #[serde(skip)]
    pub record: Record,
}

/// One kind of failure.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// How the program ends.
    pub kind: Outcome,
    /// The distinct inputs that ended so.
    pub count: usize,
    /// The execution, from 1, that first did.
    pub first_execution: usize,
    /// That input: each parameter's value.
    pub example: IndexMap<String, Value>,
    /// The command for the example.
    pub command: Vec<String>,
    /// How many more times the example was run, with no probes.
    pub reruns: usize,
    /// How many of those times it ended the same way.
    pub repeats: usize,
    /// What it printed on one of them.
    pub output: String,
    /// The ranges that set it off, the best attested first. None if there is too little to go on.
    pub triggers: Vec<Trigger>,
}

pub(super) fn failures(record: &Record, subject: &dyn Subject, options: &Options) -> Result<Vec<Failure>> {
    let mut kinds: Vec<_> = record.kinds_of_failure().collect();
    kinds.sort();
    let describe = |kind| {
        let fossils = record.fossils_of(kind);
        Failure {
            kind,
            count: fossils.len(),
            first_execution: fossils[0] + 1,
            example: record.spec.named_values(record.input(fossils[0])),
            command: record.spec.words(record.input(fossils[0])),
            reruns: 0,
            repeats: 0,
            output: String::new(),
            triggers: triggers::of(record, kind),
        }
    };
    let mut failures: Vec<_> = kinds.par_iter().copied().map(describe).collect();

    let repeat = |index: usize| match options.interrupt.is_raised() {
        true => Ok(None),
        false => subject.repeat(record.input(record.fossils_of(kinds[index % kinds.len()])[0])),
    };
    batch::run((REPEATS * kinds.len()).min(MOST_REPEATS), options.workers(), repeat, |ended| {
        for (index, execution) in ended {
            let failure = &mut failures[index % kinds.len()];
            failure.reruns += 1;
            if execution.outcome == failure.kind {
                (failure.repeats, failure.output) = (failure.repeats + 1, execution.output);
            }
        }
        Ok(())
    })?;
    Ok(failures)
}
