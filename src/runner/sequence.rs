//! The tests that must run because other tests do.

use std::collections::HashMap;

use super::Session;
use super::plan::{Decision, Urgency};
use super::shared_files::FileLinks;
use crate::impact::ABSENT;

impl Session<'_> {
    /// Each test's cleanups.
    pub(super) fn cleanups(&self) -> Vec<Vec<usize>> {
        let tests = &self.suite.tests;
        if tests.iter().all(|test| test.cleanups.is_empty()) {
            return vec![Vec::new(); tests.len()];
        }
        let index: HashMap<_, _> = tests.iter().map(|test| &test.name).zip(0..).collect();
        tests.iter().map(|test| test.cleanups.iter().filter_map(|name| index.get(name).copied()).collect()).collect()
    }

    /// These tests, their prerequisites and their cleanups, however indirect.
    pub(super) fn with_companions(&self, tests: &[usize]) -> Vec<usize> {
        let (cleanups, mut is_taken) = (self.cleanups(), vec![false; self.suite.tests.len()]);
        let mut waiting = tests.to_vec();
        while let Some(index) = waiting.pop() {
            if !std::mem::replace(&mut is_taken[index], true) {
                waiting.extend(self.suite.sequence.prerequisites(index).chain(cleanups[index].iter().copied()));
            }
        }
        (0..is_taken.len()).filter(|&index| is_taken[index]).collect()
    }

    /// A test may fail on the state that an affected test leaves, and each needs its prerequisites' state again.
    pub(super) fn follow_sequence(&self, files: &FileLinks, decisions: &mut [Decision], runnable: &[usize]) {
        let tests = &self.suite.tests;
        let sequence = &self.suite.sequence.with_links(tests.len(), &files.needs);
        let ordering = &self.suite.ordering.with_links(tests.len(), &files.feeds);
        if ordering.is_empty() {
            return;
        }
        let select = |decision: &mut Decision, index: usize, reason: String| {
            let is_added = decision.is_considered && decision.need.is_none() && !tests[index].is_ignored;
            is_added.then(|| decision.need = Some((Urgency::Affected, reason))).is_some()
        };
        for index in ordering.arrange(runnable) {
            if let Some(earlier) = ordering.prerequisites(index).find(|&it| decisions[it].need.is_some()) {
                select(&mut decisions[index], index, format!("it comes after {}, which must run", tests[earlier].name));
            }
        }
        let cleanups = self.cleanups();
        let mut is_cleanup = vec![false; tests.len()];
        cleanups.iter().flatten().for_each(|&index| is_cleanup[index] = true);
        let mut waiting: Vec<_> = runnable.iter().rev().copied().filter(|&it| decisions[it].need.is_some()).collect();
        while let Some(index) = waiting.pop() {
            let name = &tests[index].name;
            let follows =
                !is_cleanup[index] && ordering.prerequisites(index).count() > sequence.prerequisites(index).count();
            let links = if follows && self.may_lack_files(index, &decisions[index]) { ordering } else { sequence };
            let earlier = links.prerequisites(index).map(|it| (it, format!("{name} comes after it")));
            let later = cleanups[index].iter().map(|&it| (it, format!("it cleans up after {name}")));
            for (other, reason) in earlier.chain(later) {
                waiting.extend(select(&mut decisions[other], other, reason).then_some(other));
            }
        }
    }

    /// Whether a test that only follows others may not find what they make now, as in a fresh build folder.
    fn may_lack_files(&self, index: usize, decision: &Decision) -> bool {
        let (surroundings, environment) = (self.surroundings(), self.suite.tests[index].environment());
        decision.trial.as_ref().is_none_or(|trial| {
            let mut found = trial.evidence.inputs.iter().filter(|input| input.state != Some(ABSENT));
            trial.outcome.is_failure()
                || trial.evidence.untraced.is_some()
                || trial.evidence.lineage.earlier != decision.lineage.earlier
                || found.any(|input| surroundings.state(&input.subject, environment) != input.state)
        })
    }
}
