//! Writes a run's plan and its results into the store.

use std::collections::HashSet;

use rayon::prelude::*;

use super::Session;
use super::assess::Trial;
use super::observe::Observation;
use super::plan::{Decision, Plan};
use crate::Result;
use crate::format::blob;
use crate::host::Binary;
use crate::impact::{Evidence, Input, Subject, Surroundings};
use crate::source::Sources;
use crate::store::{ImageId, LastChange, Listed, NewRecording, Store, StoredTree};
use crate::suite::Test;
use crate::tree::{Outcome, TestResult};

fn recording(
    outcome: Outcome,
    seconds: f64,
    evidence: &Evidence,
    tree: Vec<u8>,
    replaces: Option<i64>,
) -> NewRecording {
    let images = evidence.modules.iter().map(|module| module.image).collect();
    NewRecording { outcome, seconds, images, evidence: blob::encode(Evidence::BLOB, evidence), tree, replaces }
}

/// A test that has ended, and what is to be saved of it.
pub struct Finished {
    /// Indexes the suite's tests.
    pub index: usize,
    pub result: TestResult,
    recording: NewRecording,
    /// Those that the recording names.
    binaries: Vec<Binary>,
    has_outputs: bool,
    found_other_inputs: bool,
}

impl Finished {
    /// A test that varies keeps what its earlier runs did.
    pub fn new(
        index: usize,
        test: &Test,
        result: TestResult,
        observation: Observation,
        decision: &Decision,
        surroundings: &Surroundings,
    ) -> Self {
        /// A test that looks for a new random name each time would otherwise gather them for ever.
        const MOST_INPUTS: usize = 4096;
        let Observation { mut evidence, tree, mut binaries } = observation;
        (evidence.lineage, evidence.timeout) = (decision.lineage.clone(), test.timeout);
        // One more run shows whether what it leaves gets in its way. A new name each time must not earn another.
        let is_leftover = |input: &Input| matches!(input.subject, Subject::Leftover(_));
        if decision.trial.as_ref().is_some_and(|trial| trial.evidence.inputs.iter().any(is_leftover)) {
            evidence.inputs.retain(|input| !is_leftover(input));
        }
        let found_other_inputs = decision.trial.as_ref().is_some_and(|trial| evidence.contradicts(&trial.evidence));
        let is_same_world = decision.is_unaffected() && !found_other_inputs;
        if let Some(trial) = decision.trial.as_ref().filter(|trial| is_same_world || trial.evidence.varies) {
            let mut earlier = trial.evidence.clone();
            earlier.modules.retain(|module| trial.binaries.iter().flatten().any(|binary| binary.image == module.image));
            binaries.extend(trial.binaries.iter().flatten().cloned());
            evidence.absorb(&earlier);
            let known: HashSet<_> = evidence.inputs.iter().map(|input| input.subject.clone()).collect();
            let others = earlier
                .inputs
                .into_iter()
                .filter(|input| !known.contains(&input.subject))
                .take(MOST_INPUTS.saturating_sub(known.len()));
            let others = others.map(|Input { subject, .. }| Input {
                state: surroundings.state(&subject, test.environment()),
                subject,
            });
            evidence.inputs.extend(others.filter(|input| input.state.is_some()));
        }
        let replaces = decision.trial.as_ref().filter(|_| is_same_world).map(|trial| trial.recording);
        let recording = recording(result.outcome, result.seconds, &evidence, tree.pack(), replaces);
        Self { index, result, recording, binaries, has_outputs: !evidence.outputs.is_empty(), found_other_inputs }
    }
}

/// The same recording, on the current binaries and with its functions' current names.
fn carried(trial: &Trial, tree: Vec<u8>) -> NewRecording {
    let renamed = || {
        let mut stored = StoredTree::unpack(&tree).ok()?;
        stored
            .keys
            .iter_mut()
            .for_each(|key| *key = trial.renames.iter().find_map(|renames| renames.get(key).copied()).unwrap_or(*key));
        Some(stored.pack())
    };
    let renamed = (!trial.renames.is_empty()).then(renamed).flatten();
    recording(trial.outcome, trial.seconds, &trial.evidence, renamed.unwrap_or(tree), Some(trial.recording))
}

pub struct Saver<'a> {
    session: &'a Session<'a>,
    store: &'a Store,
    /// The images that the store is known to hold.
    held: HashSet<ImageId>,
    /// A test that it saved has changed a file.
    pub has_seen_outputs: bool,
    /// The tests that it saved, and that found an input otherwise than last time.
    pub found_other_inputs: HashSet<usize>,
}

impl<'a> Saver<'a> {
    pub fn new(session: &'a Session) -> Result<Self> {
        Ok(Self {
            session,
            store: session.writable_store()?,
            held: HashSet::new(),
            has_seen_outputs: false,
            found_other_inputs: HashSet::new(),
        })
    }

    /// Before any test starts: the suite, and which tests are due, so that a kill leaves them due.
    /// `whole` is the plan with all that the run has selected so far.
    pub fn begin(&self, plan: &Plan, whole: &Plan, keeps_selection: bool) -> Result<()> {
        let (tests, store) = (&self.session.suite.tests, self.store);
        let listed: Vec<_> = tests
            .iter()
            .filter(|test| !test.is_obsolete && !test.is_ignored)
            .map(|test| Listed { name: &test.name, after: &test.after })
            .collect();
        let left_out: HashSet<_> =
            tests.iter().filter(|test| test.is_obsolete || test.is_ignored).map(|test| test.name.as_str()).collect();
        store.together(|| {
            store.list(&listed, |name| !self.session.would_list(name) && !left_out.contains(name))?;
            let due = plan.order.iter().chain(&plan.deferred).filter(|&&index| !plan.decisions[index].was_pending);
            due.into_iter().try_for_each(|&index| store.set_pending(&tests[index].name, true))?;
            store.set_shard_plan(whole.shard.as_ref())?;
            if keeps_selection && !(plan.order.is_empty() && plan.changes.is_empty()) {
                store.set_note(&whole.selection)?;
            }
            Ok(())
        })
    }

    fn hold<'b>(&mut self, binaries: impl Iterator<Item = &'b Binary>) -> Result<()> {
        for binary in binaries {
            if self.held.insert(binary.image) && self.store.frames(binary.image)?.is_none() {
                self.store.add_image(binary.image, &self.session.analyses.image(binary)?)?;
            }
        }
        Ok(())
    }

    /// Moves the recordings of the tests that do not run to the current binaries, so that the next run need not compare them.
    pub fn carry_forward(&mut self, plan: &Plan, is_running: impl Fn(usize) -> bool) -> Result<()> {
        const BATCH: usize = 1024;
        let (tests, store) = (&self.session.suite.tests, self.store);
        let unaffected = plan
            .decisions
            .iter()
            .enumerate()
            .filter(|&(index, decision)| decision.is_unaffected() && !is_running(index));
        let trials: Vec<_> = unaffected
            .filter_map(|(index, decision)| Some((index, decision.trial.as_ref().filter(|trial| trial.is_carried)?)))
            .collect();
        for batch in trials.chunks(BATCH) {
            let trees: Vec<_> =
                batch.iter().map(|(_, trial)| store.tree_blob(trial.recording)).collect::<Result<_>>()?;
            let recordings: Vec<_> =
                batch.par_iter().zip(trees).map(|((_, trial), tree)| carried(trial, tree)).collect();
            self.hold(batch.iter().flat_map(|(_, trial)| trial.binaries.iter().flatten()))?;
            store.together(|| {
                batch
                    .iter()
                    .zip(&recordings)
                    .try_for_each(|((index, _), it)| store.add_recording(&tests[*index].name, it).map(drop))
            })?;
        }
        Ok(())
    }

    pub fn save<'f>(&mut self, tests: impl Iterator<Item = &'f Finished> + Clone) -> Result<()> {
        self.hold(tests.clone().flat_map(|test| &test.binaries))?;
        self.has_seen_outputs |= tests.clone().any(|test| test.has_outputs);
        self.found_other_inputs.extend(tests.clone().filter(|test| test.found_other_inputs).map(|test| test.index));
        let save_one = |Finished { result, recording, .. }: &Finished| {
            self.store.add_recording(&result.name, recording)?;
            self.store.set_pending(&result.name, false)
        };
        self.store.together(|| tests.into_iter().try_for_each(save_one))
    }

    pub fn end(&self, plan: &Plan) -> Result<()> {
        let (store, digests) = (self.store, self.session.analyses.digests.take_new());
        store.together(|| {
            let change: Vec<_> = plan.changes.iter().copied().filter(|(_, new)| self.held.contains(new)).collect();
            if !change.is_empty() {
                store.set_note(&LastChange(change))?;
            }
            let trials = plan.decisions.iter().flat_map(|decision| &decision.trial);
            let checked = trials.flat_map(|trial| trial.binaries.iter().flatten()).map(|binary| binary.image).collect();
            Sources::refresh(store, &self.session.suite.scope, &self.held, &checked, self.session.built)?;
            if !digests.is_empty() {
                store.add_digests(&digests)?;
            }
            if self.held.is_empty() && plan.order.is_empty() && plan.selection.obsolete == 0 {
                Ok(())
            } else {
                store.prune()
            }
        })
    }
}
