//! What a test's recording owes to the tests before it.

use std::collections::{BTreeMap, HashMap};

use super::Session;
use super::plan::Decision;
use crate::format::blob;
use crate::impact::{Evidence, Lineage};
use crate::store::History;

impl Session<'_> {
    /// Objects to each recording that was made after other versions of the tests before it, as when only those ran
    /// since. Gives each test the lineage that it will have if it runs.
    pub(super) fn trace_lineage(
        &self,
        decisions: &mut [Decision],
        runnable: &[usize],
        histories: &HashMap<String, History>,
    ) {
        let (tests, ordering) = (&self.suite.tests, &self.suite.ordering);
        let last_version = |index: usize| {
            let latest = histories.get(&tests[index].name)?.recordings.first()?;
            let evidence: Evidence = blob::decode(Evidence::BLOB, &latest.evidence).ok()?;
            (!tests[index].is_ignored && !tests[index].is_obsolete).then_some(evidence.lineage.version)
        };
        for index in ordering.arrange(runnable) {
            if runnable.binary_search(&index).is_err() {
                decisions[index].lineage.version = last_version(index).unwrap_or(0);
                continue;
            }
            let version_of = |other: usize| (tests[other].name.clone(), decisions[other].lineage.version);
            let earlier: BTreeMap<_, _> = ordering.prerequisites(index).map(version_of).collect();
            let decision = &mut decisions[index];
            if let Some(trial) = decision.trial.as_mut().filter(|trial| trial.objection.is_none()) {
                let recorded = &trial.evidence.lineage.earlier;
                let mut names = earlier.keys().chain(recorded.keys());
                let changed = names.find(|&name| earlier.get(name) != recorded.get(name));
                let serves_others = trial.evidence.leaves_process && ordering.dependents(index).next().is_some();
                trial.objection = match changed {
                    Some(name) => Some(format!("it comes after {name}, which a change has affected")),
                    None => serves_others.then(|| "it leaves a process running for the tests after it".to_owned()),
                };
            }
            let kept = decision.trial.as_ref().filter(|_| decision.is_unaffected());
            let version = kept.map_or_else(rand::random, |trial| trial.evidence.lineage.version);
            decision.lineage = Lineage { version, earlier };
        }
    }
}
