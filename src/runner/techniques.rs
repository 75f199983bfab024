//! Sets the published selection techniques side by side, on the current change.

use std::collections::BTreeMap;

use serde::Serialize;

use super::plan::{Aim, Decision, Plan, Urgency};
use super::{Options, Session};
use crate::coverage::{Change, Coverage, Votes};
use crate::store::Selection;
use crate::{Error, Precision, Result};

/// What one technique would run.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Technique {
    /// Such as `DejaVu`.
    pub name: &'static str,
    /// Whether it selects every test that runs something changed.
    pub is_safe: bool,
    /// In the suite's order.
    pub tests: Vec<String>,
    /// What those took when they last ran.
    pub seconds: f64,
}

/// What each technique makes of a change.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What [`Session::select`] gives.
    #[serde(flatten)]
    pub selection: Selection,
    /// What all the tests took when they last ran.
    pub seconds: f64,
    /// TestTube, Pythia, DejaVu, Ball and data flow.
    pub techniques: Vec<Technique>,
}

impl Session<'_> {
    /// What each technique would select. All of them take the tests that must run whatever code they ran.
    pub fn compare(self) -> Result<Comparison> {
        let [by_function, by_edge] =
            [Precision::Function, Precision::Edge].map(|precision| Options { precision, ..self.options.clone() });
        let asked = self.options.precision;
        let mut session = self;
        // Recordings must stay on the binaries that they were made on.
        session.may_write = false;
        session.options = &by_function;
        let coarse = session.plan(Aim::Affected)?;
        session.options = &by_edge;
        let fine = session.plan(Aim::Affected)?;
        let votes = session.votes(&coarse)?;

        let is_needed =
            |plan: &Plan, test: usize| plan.decisions[test].trial.as_ref().is_some_and(|it| it.objection.is_some());
        let technique =
            |name, is_safe, selects: &dyn Fn(usize) -> bool| session.technique(name, is_safe, &coarse, selects);
        let techniques = vec![
            technique("TestTube", true, &|test| is_needed(&coarse, test)),
            technique("Pythia", false, &|test| votes[test].pythia),
            // The walk of whole graphs does not follow data or stack slots, and finds all that a test's own walk does.
            technique("DejaVu", true, &|test| {
                is_needed(&fine, test) || votes[test].deja_vu && is_needed(&coarse, test)
            }),
            technique("Ball", true, &|test| is_needed(&fine, test)),
            technique("data flow", false, &|test| votes[test].data_flow),
        ];
        let seconds = fine.decisions.iter().flat_map(|it| &it.trial).fold(0.0, |sum, trial| sum + trial.seconds);
        let selection = if asked == Precision::Edge { fine.selection } else { coarse.selection };
        Ok(Comparison { selection, seconds, techniques })
    }

    fn votes(&self, plan: &Plan) -> Result<Vec<Votes>> {
        let nothing = || Error::Usage("there is no recording to compare with; run `callgrove record` first".to_owned());
        let coverage = Coverage::read(self.store.as_ref().ok_or_else(nothing)?)?;
        coverage.need_edges()?;
        let change = Change::new(coverage.sources, &self.root);
        let mut groups = BTreeMap::new();
        for (test, trial) in plan.decisions.iter().enumerate().filter_map(|(test, it)| Some((test, it.trial.as_ref()?)))
        {
            for (trace, binary) in trial.evidence.modules.iter().zip(&trial.binaries) {
                if let Some(binary) = binary.as_ref().filter(|binary| binary.image != trace.image) {
                    groups.entry((trace.image, binary.image)).or_insert((binary, Vec::new())).1.push((test, trace));
                }
            }
        }
        let mut votes = vec![Votes::default(); plan.decisions.len()];
        for ((old, _), (binary, uses)) in groups {
            let (tests, traces): (Vec<usize>, Vec<_>) = uses.into_iter().unzip();
            let Ok((old, new)) = self.snapshots(old, binary)? else { continue };
            for (test, more) in tests.into_iter().zip(change.votes(&old, &new, &traces).unwrap_or_default()) {
                votes[test].pythia |= more.pythia;
                votes[test].deja_vu |= more.deja_vu;
                votes[test].data_flow |= more.data_flow;
            }
        }
        Ok(votes)
    }

    fn technique(&self, name: &'static str, is_safe: bool, plan: &Plan, selects: &dyn Fn(usize) -> bool) -> Technique {
        let tests = &self.suite.tests;
        let runnable: Vec<_> =
            (0..tests.len()).filter(|&test| plan.decisions[test].is_considered && !tests[test].is_ignored).collect();
        let mut decisions: Vec<_> = tests.iter().map(|_| Decision::default()).collect();
        for &test in &runnable {
            let Decision { trial, was_pending, .. } = &plan.decisions[test];
            let is_due = trial.as_ref().is_none_or(|trial| {
                trial.outcome.is_failure() || trial.objection.is_some() && trial.changed_frames.is_empty()
            });
            let runs = is_due || *was_pending || tests[test].always_runs || selects(test);
            decisions[test].need = runs.then(|| (Urgency::Affected, String::new()));
        }
        self.follow_sequence(&self.file_links(&plan.decisions, |_| true), &mut decisions, &runnable);
        let selected = runnable.into_iter().filter(|&test| decisions[test].need.is_some());
        let trials = selected.clone().flat_map(|test| &plan.decisions[test].trial);
        let seconds = trials.fold(0.0, |sum, trial| sum + trial.seconds);
        Technique { name, is_safe, tests: selected.map(|test| tests[test].name.clone()).collect(), seconds }
    }
}
