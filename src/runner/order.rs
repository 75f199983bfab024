//! Puts the selected tests in running order, and fits them to a budget.

use rayon::prelude::*;

use super::Session;
use super::plan::{Decision, Urgency};
use crate::matrix::{MatrixBuilder, Sequence};
use crate::store::StoredTree;
use crate::suite::Job;
use crate::{Result, engine, format};

/// The paths, less test code, that end at one of the changed frames or at a call that one makes. Each is a hash.
fn changed_paths(StoredTree { keys, tree, .. }: &StoredTree, changed: &[u64]) -> Vec<u64> {
    let is_changed: Vec<_> = keys.iter().map(|key| changed.contains(key)).collect();
    let mut nodes = vec![(0_u64, false)];
    let mut paths = Vec::new();
    for (_, parent, frame) in tree.nodes() {
        let ((above, is_under_change), key) = (nodes[parent.index()], keys[frame.index()]);
        let is_test_code = crate::store::is_test_code_key(key);
        let path = if is_test_code && !is_changed[frame.index()] {
            above
        } else {
            (above.rotate_left(23) ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        nodes.push((path, is_changed[frame.index()]));
        paths.extend((is_changed[frame.index()] || is_under_change).then_some(path));
    }
    paths
}

impl Session<'_> {
    /// The selected tests, in order.
    pub(super) fn order(
        &self,
        ordering: &Sequence,
        decisions: &[Decision],
        keeps_suite_order: bool,
    ) -> Result<Vec<usize>> {
        let tests = &self.suite.tests;
        let seconds = |index: usize| decisions[index].trial.as_ref().map(|trial| trial.seconds);
        let with = |urgency| -> Vec<_> {
            (0..tests.len()).filter(|&it| decisions[it].need.as_ref().is_some_and(|need| need.0 == urgency)).collect()
        };
        let named = self
            .options
            .order
            .as_ref()
            .map(|file| format::order::read(file, tests.iter().map(|test| test.name.as_str())));
        let mut order = named.transpose()?.unwrap_or_default();
        if keeps_suite_order {
            order.extend(0..tests.len());
        } else {
            let mut failed = with(Urgency::FailedLastTime);
            failed.sort_by(|&a, &b| seconds(a).partial_cmp(&seconds(b)).unwrap_or(std::cmp::Ordering::Equal));
            // Doctests are new whenever a line moves, and run as one slow batch.
            let (doctests, new): (Vec<_>, _) =
                with(Urgency::New).into_iter().partition(|&it| matches!(tests[it].job, Job::Doctest(_)));
            order.extend([failed, new, self.by_changed_paths(decisions, &with(Urgency::Affected))?, doctests].concat());
        }
        let mut is_placed: Vec<_> = decisions.iter().map(|decision| decision.need.is_none()).collect();
        order.retain(|&index| !std::mem::replace(&mut is_placed[index], true));
        Ok(ordering.arrange(&order).into_iter().filter(|&index| decisions[index].need.is_some()).collect())
    }

    /// The tests that run, and those that the budget leaves out.
    pub(super) fn within_budget(&self, order: Vec<usize>, decisions: &[Decision]) -> (Vec<usize>, Vec<usize>) {
        let (tests, sequence) = (&self.suite.tests, &self.suite.sequence);
        let seconds = |index: usize| decisions[index].trial.as_ref().map(|trial| trial.seconds);
        let Some(budget) = self.options.budget.map(|budget| budget.as_secs_f64()) else {
            return (order, Vec::new());
        };

        // The order is by worth per second, so the best subset is, near enough, whatever fits in turn.
        let known: Vec<_> = (0..tests.len()).filter_map(seconds).collect();
        let usual = known.iter().sum::<f64>() / known.len().max(1) as f64;
        let mut busy_until = vec![0.0_f64; self.jobs().min(order.len())];
        let mut ends = vec![None; tests.len()];
        let mut owed = std::collections::HashSet::new();
        order.into_iter().partition(|&index| {
            let prerequisites = sequence.prerequisites(index).filter(|&it| decisions[it].need.is_some());
            let ready = prerequisites.map(|it| ends[it].unwrap_or(f64::INFINITY)).fold(0.0, f64::max);
            let soonest = (0..busy_until.len()).min_by(|&a, &b| busy_until[a].total_cmp(&busy_until[b])).unwrap_or(0);
            let workers = if tests[index].is_serial { &mut busy_until[..] } else { &mut busy_until[soonest..=soonest] };
            let end = workers.iter().copied().fold(ready, f64::max) + seconds(index).unwrap_or(usual);
            ends[index] = (end <= budget || end.is_finite() && owed.contains(&tests[index].name)).then_some(end);
            owed.extend(tests[index].cleanups.iter().filter(|_| ends[index].is_some()));
            ends[index].inspect(|&end| workers.fill(end)).is_some()
        })
    }

    /// The most changed paths per second first. A test that is affected by its inputs has its reason for a path.
    fn by_changed_paths(&self, decisions: &[Decision], affected: &[usize]) -> Result<Vec<usize>> {
        let trials: Vec<_> = affected.iter().map(|&index| decisions[index].trial.as_ref()).collect();
        let blob_of = |trial: &Option<&super::assess::Trial>| match (trial, &self.store) {
            (Some(trial), Some(store)) if !trial.changed_frames.is_empty() => store.tree_blob(trial.recording),
            _ => Ok(Vec::new()),
        };
        let blobs: Vec<_> = trials.iter().map(blob_of).collect::<Result<_>>()?;
        let paths_of = |(blob, trial): (&Vec<u8>, &Option<&super::assess::Trial>)| {
            Some(changed_paths(&StoredTree::unpack(blob).ok()?, &(*trial)?.changed_frames))
        };
        let paths: Vec<_> = blobs.par_iter().zip(&trials).map(paths_of).collect();

        let mut builder = MatrixBuilder::default();
        let mut keys = rustc_hash::FxHashMap::default();
        let mut doctests = Vec::new();
        let mut rows = Vec::new();
        for ((&index, trial), paths) in affected.iter().zip(trials).zip(paths) {
            if matches!(self.suite.tests[index].job, Job::Doctest(_)) {
                doctests.push(index);
                continue;
            }
            let mut covers: Vec<_> = paths
                .into_iter()
                .flatten()
                .map(|path| *keys.entry(path).or_insert_with(|| builder.requirement([path.to_string()])))
                .collect();
            covers.extend(trial.and_then(|trial| trial.objection.as_ref()).map(|reason| builder.requirement([reason])));
            builder.test(index.to_string(), trial.map_or(0.0, |trial| trial.seconds.max(0.0)), covers, &[]);
            rows.push(index);
        }
        Ok(engine::greedy_order(&builder.finish()?).into_iter().map(|row| rows[row]).chain(doctests).collect())
    }
}
