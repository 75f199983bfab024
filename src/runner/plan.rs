//! Decides which tests run, and why.

use std::collections::{BTreeSet, HashSet};

use super::Session;
use super::assess::{Assessment, Trial};
use crate::impact::Lineage;
use crate::matrix::Sequence;
use crate::store::{Chosen, History, ImageId, Selection, ShardPlan};
use crate::suite::Test;
use crate::tree::Outcome;
use crate::{Error, Result};

/// Which tests a plan selects.
#[derive(Clone, Copy)]
pub enum Aim<'a> {
    /// All, in the suite's own order.
    Everything,
    Affected,
    /// Those that a run so far has affected, and whatever they need, on this machine. A test that it has taken is
    /// taken again only if it ran ahead of a file's writer, and is among those that may be retried.
    AffectedBy {
        taken: &'a HashSet<usize>,
        may_retry: &'a HashSet<usize>,
    },
}

/// How soon a selected test should run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    FailedLastTime,
    New,
    Affected,
}

/// What is decided for one test of the suite.
#[derive(Default)]
pub struct Decision {
    /// It matches the filter, or is needed by a test that does, and is not obsolete.
    pub is_considered: bool,
    /// Why it must run, if it must.
    pub need: Option<(Urgency, String)>,
    pub trial: Option<Trial>,
    pub was_pending: bool,
    /// Its last outcome may be wrong, since it did not find a file as an earlier test leaves it.
    pub ran_too_soon: bool,
    /// What it will record if it runs.
    pub lineage: Lineage,
}

pub struct Plan {
    /// One for each test of the suite.
    pub decisions: Vec<Decision>,
    /// Which tests wait for which, if both run.
    pub ordering: Sequence,
    /// The selected tests in running order, and those that the budget leaves out.
    pub order: Vec<usize>,
    pub deferred: Vec<usize>,
    pub selection: Selection,
    pub shard: Option<ShardPlan>,
    pub changes: BTreeSet<(ImageId, ImageId)>,
}

impl Plan {
    /// Counts the tests that only a later plan of the same run selects as this one's too.
    pub fn take_in(&mut self, later: &Self) {
        let selection = &mut self.selection;
        let indices = later.order.iter().chain(&later.deferred);
        for (&index, chosen) in indices.zip(later.selection.selected.iter().chain(&later.selection.deferred)) {
            if self.decisions[index].need.is_none() {
                self.decisions[index].need = later.decisions[index].need.clone();
                self.order.push(index);
                self.shard.iter_mut().for_each(|shard| shard.tests.push(chosen.name.clone()));
                selection.selected.push(chosen.clone());
                selection.unaffected -= 1;
                selection.unaffected_seconds -= chosen.seconds.unwrap_or(0.0);
            }
        }
    }
}

impl Decision {
    /// Its recording holds, so running it again shows only whether it varies.
    pub fn is_unaffected(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.objection.is_none() && !trial.outcome.is_failure())
    }
}

fn need(test: &Test, history: Option<&History>, trial: Option<&Trial>) -> Option<(Urgency, String)> {
    let said = |urgency, reason: &str| Some((urgency, reason.to_owned()));
    match (history.and_then(|history| history.recordings.first()).map(|latest| latest.outcome), trial) {
        (None, _) => said(Urgency::New, "it is new"),
        (Some(Outcome::Failed), _) => said(Urgency::FailedLastTime, "it failed last time"),
        (Some(Outcome::Timeout), _) => said(Urgency::FailedLastTime, "it timed out last time"),
        (_, None) => said(Urgency::New, "its recording is damaged, or from another version of callgrove"),
        (_, Some(Trial { objection: Some(objection), .. })) => said(Urgency::Affected, objection),
        _ if history.is_some_and(|history| history.is_pending) => {
            said(Urgency::Affected, "it was due in an earlier run, and did not finish")
        }
        _ if test.always_runs => said(Urgency::Affected, "it is marked `always`"),
        _ => None,
    }
}

impl Session<'_> {
    /// What [`run`](Self::run) would run, in its order, and why.
    pub fn select(&self) -> Result<Selection> {
        Ok(self.plan(Aim::Affected)?.selection)
    }

    /// The tests that the command line asks for.
    fn matching(&self) -> Result<Vec<usize>> {
        let (tests, filter, libtest) = (&self.suite.tests, self.options.filter.as_ref(), &self.options.cargo.libtest);
        let matching: Vec<_> = (0..tests.len()).filter(|&index| libtest.admits(&tests[index], filter)).collect();
        match filter.or(libtest.filters.first()).filter(|_| matching.iter().all(|&index| tests[index].is_obsolete)) {
            Some(filter) if libtest.exact => Err(Error::Usage(format!("no test's name is `{filter}`"))),
            Some(filter) => Err(Error::Usage(format!("no test's name contains `{filter}`"))),
            None => Ok(matching),
        }
    }

    pub(super) fn plan(&self, aim: Aim) -> Result<Plan> {
        let (tests, takes_all) = (&self.suite.tests, matches!(aim, Aim::Everything));
        let (obsolete, matching): (Vec<_>, Vec<_>) =
            self.matching()?.into_iter().partition(|&it| tests[it].is_obsolete);
        let mut decisions: Vec<_> = tests.iter().map(|_| Decision::default()).collect();
        self.with_companions(&matching).into_iter().for_each(|index| decisions[index].is_considered = true);
        let runnable: Vec<_> =
            (0..tests.len()).filter(|&index| decisions[index].is_considered && !tests[index].is_ignored).collect();

        let histories = self.store.as_ref().map(|store| store.histories()).transpose()?.unwrap_or_default();
        let asked: Vec<_> = runnable.iter().map(|&index| (&tests[index], histories.get(&tests[index].name))).collect();
        let Assessment { trials, changes } = self.assess(&asked, !takes_all)?;
        runnable.iter().zip(trials).for_each(|(&index, trial)| decisions[index].trial = trial);
        let files = self.file_links(&decisions, |_| true);
        self.object_to_stale_reads(&files, &mut decisions);
        self.trace_lineage(&mut decisions, &runnable, &histories);
        for (&index, (test, history)) in runnable.iter().zip(asked) {
            let decision = &mut decisions[index];
            let need = need(test, history, decision.trial.as_ref());
            decision.need = match aim {
                Aim::Everything => need.or_else(|| Some((Urgency::Affected, "every test is recorded".to_owned()))),
                Aim::Affected => need,
                Aim::AffectedBy { taken, may_retry } => {
                    need.filter(|_| !taken.contains(&index) || decision.ran_too_soon && may_retry.contains(&index))
                }
            };
            decision.was_pending = history.is_some_and(|history| history.is_pending);
        }
        self.follow_sequence(&files, &mut decisions, &runnable);

        let ordering = self.ordering_of(&decisions, |decision| decision.need.is_some());
        let order = self.order(&ordering, &decisions, takes_all)?;
        let (order, shard) = match aim {
            Aim::AffectedBy { .. } => (order, None),
            _ => self.own_share(&ordering, order, &decisions, &histories)?,
        };
        let (order, deferred) = self.within_budget(order, &decisions);
        let chosen = |&index: &usize| Chosen {
            name: tests[index].name.clone(),
            reason: decisions[index].need.as_ref().map(|(_, reason)| reason.clone()).unwrap_or_default(),
            seconds: decisions[index].trial.as_ref().map(|trial| trial.seconds),
        };
        let unaffected: Vec<_> = runnable.iter().filter(|&&index| decisions[index].need.is_none()).collect();
        let names: HashSet<_> = tests.iter().map(|test| test.name.as_str()).collect();
        let gone = histories
            .iter()
            .filter(|(name, history)| history.is_present && !names.contains(name.as_str()) && self.would_list(name));
        let selection = Selection {
            total: runnable.len(),
            selected: order.iter().map(chosen).collect(),
            deferred: deferred.iter().map(chosen).collect(),
            new: runnable
                .iter()
                .filter(|&&index| histories.get(&tests[index].name).is_none_or(|it| it.recordings.is_empty()))
                .count(),
            unaffected: unaffected.len(),
            obsolete: gone.count() + obsolete.len(),
            unaffected_seconds: unaffected
                .iter()
                .filter_map(|&&index| decisions[index].trial.as_ref())
                .fold(0.0, |sum, trial| sum + trial.seconds),
            analysis_seconds: self.built.elapsed().as_secs_f64(),
        };
        Ok(Plan { decisions, ordering, order, deferred, selection, changes, shard })
    }

    /// Whether a test of this name would be in the suite as it was listed, if it still existed.
    pub(super) fn would_list(&self, name: &str) -> bool {
        self.suite
            .only_groups
            .as_ref()
            .is_none_or(|groups| name.split_once(' ').is_some_and(|(group, _)| groups.contains(group)))
    }
}
