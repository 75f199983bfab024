//! The fossil record: every input that was run, and what came of it.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::subject::Feature;
use super::{Outcome, Spec};

/// Every input that a campaign has run, each once and oldest first, with its outcome and time.
#[derive(Clone, Debug)]
pub struct Record {
    pub(super) spec: Spec,
    /// All inputs, end to end.
    levels: Vec<u64>,
    pub(super) outcomes: Vec<Outcome>,
    pub(super) seconds: Vec<f64>,
    /// The fossils of each outcome, in the order in which the outcomes were first seen.
    pub(super) by_outcome: IndexMap<Outcome, Vec<usize>, FxBuildHasher>,
    /// All that has been reached, in the order in which it first was.
    pub(super) features: IndexSet<u64, FxBuildHasher>,
    /// Each fossil that reached something new, with all that it reached.
    pub(super) discoveries: Vec<(usize, Vec<u64>)>,
}

impl Record {
    pub(super) fn new(spec: &Spec) -> Self {
        Self {
            spec: spec.clone(),
            levels: Vec::new(),
            outcomes: Vec::new(),
            seconds: Vec::new(),
            by_outcome: IndexMap::default(),
            features: IndexSet::default(),
            discoveries: Vec::new(),
        }
    }

    /// Whether the new fossil reached anything new.
    pub(super) fn add(&mut self, input: &[u64], outcome: Outcome, seconds: f64, coverage: &[u64]) -> bool {
        let (fossil, known) = (self.outcomes.len(), self.features.len());
        self.levels.extend(input);
        self.outcomes.push(outcome);
        self.seconds.push(seconds);
        self.by_outcome.entry(outcome).or_default().push(fossil);
        self.features.extend(coverage);
        let is_discovery = self.features.len() > known;
        self.discoveries.extend(is_discovery.then(|| (fossil, coverage.to_vec())));
        is_discovery
    }

    /// How each execution ended, oldest first.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    pub(super) fn len(&self) -> usize {
        self.outcomes.len()
    }

    pub(super) fn input(&self, fossil: usize) -> &[u64] {
        let width = self.spec.domains.len();
        &self.levels[fossil * width..][..width]
    }

    pub(super) fn fossils_of(&self, outcome: Outcome) -> &[usize] {
        self.by_outcome.get(&outcome).map_or(&[], Vec::as_slice)
    }

    pub(super) fn kinds_of_failure(&self) -> impl Iterator<Item = Outcome> {
        self.by_outcome.keys().copied().filter(|outcome| outcome.is_failure())
    }

    pub(super) fn failing(&self) -> usize {
        self.len() - self.fossils_of(Outcome::PASSED).len()
    }

    pub(super) fn reached(&self, kind: Feature) -> usize {
        self.features.iter().filter(|&&feature| kind.is_kind_of(feature)).count()
    }
}
