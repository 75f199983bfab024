//! A run from its plan to its report.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::execute::Limits;
use super::plan::{Aim, Plan};
use super::save::Saver;
use super::{Event, Session, Shard};
use crate::store::Selection;
use crate::tree::{Outcome, TestResult};
use crate::{Error, Interrupt, Result};

/// Which tests a run takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Every test, in the suite's order.
    Record,
    /// Only those that can fail, the likeliest first.
    Affected,
    /// Those, and then the rest, to show what selection would have missed.
    Audit,
}

/// How a run may end early.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Start no more tests once one has failed.
    pub fail_fast: bool,
    /// Once this is raised, running tests are killed, and stay due with those that have not started.
    pub interrupt: Interrupt,
}

/// What a run did.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// What was selected, and why.
    pub selection: Selection,
    /// In starting order, and then the ignored tests.
    pub results: Vec<TestResult>,
    /// The binary id, or the kind of suite, of each result.
    pub groups: Vec<Arc<str>>,
    /// The selected tests that did not finish. The next run takes them.
    pub pending: Vec<String>,
    /// For [`Mode::Audit`].
    pub audit: Option<Audit>,
}

/// What selection would have done to a run of everything.
#[derive(Debug, Default, Serialize)]
pub struct Audit {
    /// The tests that failed, and that it would have skipped.
    pub missed: Vec<String>,
    /// How many tests it would have skipped.
    pub skipped: usize,
    /// What those took.
    pub skipped_seconds: f64,
}

impl Audit {
    /// From the results of the tests that selection would have skipped.
    fn of<'a>(skipped: impl Iterator<Item = &'a TestResult>) -> Self {
        let mut audit = Self::default();
        for result in skipped {
            audit.missed.extend(result.outcome.is_failure().then(|| result.name.clone()));
            audit.skipped += 1;
            audit.skipped_seconds += result.seconds;
        }
        audit
    }
}

fn ignored(name: &str) -> TestResult {
    let (name, doubts, output) = (name.to_owned(), Vec::new(), String::new());
    TestResult { name, outcome: Outcome::Ignored, seconds: 0.0, doubts, failure: None, output }
}

impl Session<'_> {
    /// Runs tests and records them. A test that fails is a result, and no error.
    pub fn run(self, mode: Mode, options: &RunOptions) -> Result<RunReport> {
        let tests = &self.suite.tests;
        if mode == Mode::Audit && self.options.shard.is_some() {
            return Err(Error::Usage("an audit runs every test on one machine; drop --shard".to_owned()));
        }
        let mut saver = Saver::new(&self)?;
        let mut plan = self.plan(if mode == Mode::Record { Aim::Everything } else { Aim::Affected })?;
        let order = if mode == Mode::Audit {
            plan.ordering = self.ordering_of(&plan.decisions, |_| true);
            self.selected_then_the_rest(&plan)
        } else {
            plan.order.clone()
        };
        saver.begin(&plan, &plan, mode != Mode::Record)?;
        (self.listener)(Event::Starting(order.len(), &plan.selection));
        let deadline = self.options.budget.and_then(|budget| Instant::now().checked_add(budget));
        let limits = Limits { options, deadline };
        let mut ran = self.execute(&plan, &order, limits, &mut saver)?;
        saver.end(&plan)?;
        let found_other_inputs = saver.found_other_inputs;
        if !ran.is_empty() && (saver.has_seen_outputs || mode == Mode::Affected && plan.selection.unaffected > 0) {
            self.run_readers(mode, &mut plan, limits, &mut ran)?;
        }

        let ended: HashSet<_> = ran.iter().map(|&(index, _)| index).collect();
        let unfinished = plan.order.iter().chain(&plan.deferred).filter(|index| !ended.contains(index));
        let pending = unfinished.map(|&index| tests[index].name.clone()).collect();
        let unselected = ran
            .iter()
            .filter(|&&(index, _)| plan.decisions[index].need.is_none() && !found_other_inputs.contains(&index));
        let audit = (mode == Mode::Audit).then(|| Audit::of(unselected.map(|(_, result)| result)));

        let is_whole_suite = mode != Mode::Affected || plan.selection.new == plan.selection.total;
        if is_whole_suite && self.options.shard.is_none_or(Shard::is_first) {
            let left_out = (0..tests.len()).filter(|&it| plan.decisions[it].is_considered && tests[it].is_ignored);
            ran.extend(left_out.map(|index| (index, ignored(&tests[index].name))));
        }
        let (groups, results) = ran.into_iter().map(|(index, result)| (tests[index].group.clone(), result)).unzip();
        Ok(RunReport { selection: plan.selection, results, groups, pending, audit })
    }

    /// Runs the tests whose files the others have just changed, and adds them to the plan.
    fn run_readers(
        &self,
        mode: Mode,
        first: &mut Plan,
        limits: Limits,
        ran: &mut Vec<(usize, TestResult)>,
    ) -> Result<()> {
        let mut may_retry: HashSet<_> = ran.iter().map(|&(index, _)| index).collect();
        let mut taken = may_retry.clone();
        while !limits.options.interrupt.is_raised() {
            taken.extend((0..first.decisions.len()).filter(|&index| first.decisions[index].need.is_some()));
            let next = self.plan(Aim::AffectedBy { taken: &taken, may_retry: &may_retry })?;
            if next.selection.selected.is_empty() && next.selection.deferred.is_empty() {
                break;
            }
            first.take_in(&next);
            let mut saver = Saver::new(self)?;
            saver.begin(&next, first, mode != Mode::Record)?;
            // They stay due, and are listed as such.
            if next.order.is_empty() || limits.options.fail_fast && ran.iter().any(|(_, it)| it.outcome.is_failure()) {
                break;
            }
            (self.listener)(Event::Added(&next.selection.selected));
            let again = self.execute(&next, &next.order, limits, &mut saver)?;
            saver.end(&next)?;
            may_retry.retain(|index| next.decisions[*index].need.is_none());

            let places: HashMap<_, _> = ran.iter().map(|&(index, _)| index).zip(0_usize..).collect();
            for (index, result) in again {
                match places.get(&index).map(|&place| &mut ran[place].1) {
                    Some(earlier) if earlier.outcome.is_failure() && !next.decisions[index].ran_too_soon => {}
                    Some(earlier) => *earlier = result,
                    None => ran.push((index, result)),
                }
            }
        }
        Ok(())
    }

    fn selected_then_the_rest(&self, plan: &Plan) -> Vec<usize> {
        let tests = &self.suite.tests;
        let is_spared = |&index: &usize| {
            plan.decisions[index].is_considered && plan.decisions[index].need.is_none() && !tests[index].is_ignored
        };
        let all: Vec<_> = plan.order.iter().copied().chain((0..tests.len()).filter(is_spared)).collect();
        // A cleanup that was selected now has more tests to wait for.
        let taken: HashSet<_> = all.iter().collect();
        plan.ordering.arrange(&all).into_iter().filter(|index| taken.contains(index)).collect()
    }
}
