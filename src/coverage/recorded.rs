//! The store's current recordings, binary by binary.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::module::{Module, Visit};
use crate::format::blob;
use crate::impact::{Evidence, ModuleTrace, Snapshot};
use crate::source::Sources;
use crate::store::{ImageId, Siblings, Store};
use crate::{Error, Result};

pub(crate) struct RecordedTest {
    pub name: String,
    pub after: Vec<String>,
    pub seconds: f64,
    /// `None` if it has never run.
    pub evidence: Option<Evidence>,
    /// It has yet to run on the code that other tests have.
    pub is_behind: bool,
}

impl RecordedTest {
    pub fn traces(&self) -> &[ModuleTrace] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.modules)
    }

    /// Whether all that it runs was seen. A doctest's is not.
    pub fn is_traced(&self) -> bool {
        !self.traces().is_empty() && self.evidence.as_ref().is_some_and(|evidence| evidence.untraced.is_none())
    }
}

/// What each test in a store ran.
pub struct Coverage<'a> {
    pub(crate) store: &'a Store,
    pub(crate) tests: Vec<RecordedTest>,
    pub(crate) sources: Sources,
}

impl<'a> Coverage<'a> {
    /// Reads each test's current recording.
    pub fn read(store: &'a Store) -> Result<Self> {
        let (current, sources) = (store.current()?, Sources::read(store)?);
        let decode = |(.., bytes): &(i64, f64, Vec<u8>)| blob::decode::<Evidence>(Evidence::BLOB, bytes);
        let evidence: Vec<_> = current
            .par_iter()
            .map(|test| {
                test.recording
                    .as_ref()
                    .map(decode)
                    .transpose()
                    .map_err(|it| format!("the recording of {} {it}", test.name))
            })
            .collect::<Result<_, _>>()
            .map_err(|cause| store.damaged(cause))?;

        // A Cargo test's own binary is known by the start of the test's name.
        let binary = |name: &str, trace: &ModuleTrace| {
            trace.place.as_ref().map_or_else(|| name.split(' ').next().unwrap_or(name).to_owned(), ToString::to_string)
        };
        let mut newest = HashMap::new();
        for (test, evidence) in current.iter().zip(&evidence) {
            for trace in evidence.iter().flat_map(|evidence| &evidence.modules) {
                let seen = (test.recording.as_ref().map(|&(id, ..)| id), trace.image);
                newest.entry(binary(&test.name, trace)).and_modify(|it| *it = seen.max(*it)).or_insert(seen);
            }
        }
        let Siblings(siblings) = store.note()?.unwrap_or_default();
        let is_same_code = |one, other| one == other || siblings.contains(&one) && siblings.contains(&other);
        let tests = current.into_iter().zip(evidence).map(|(test, evidence)| {
            let is_old = |trace: &ModuleTrace| {
                !is_same_code(newest[&binary(&test.name, trace)].1, trace.image)
                    || sources.outdated.contains(&trace.image)
            };
            let is_behind = test.is_pending || evidence.as_ref().is_none_or(|it| it.modules.iter().any(is_old));
            let seconds = test.recording.map_or(0.0, |(_, seconds, _)| seconds);
            RecordedTest { name: test.name, after: test.after, seconds, evidence, is_behind }
        });
        Ok(Self { store, tests: tests.collect(), sources })
    }

    /// What the user should know of any result: which tests count for less than they run.
    pub fn doubts(&self) -> Vec<String> {
        let doubt = |is_so: &dyn Fn(&RecordedTest) -> bool, fault: &str| {
            let mut tests = self.tests.iter().filter(|test| is_so(test));
            let first = &tests.next()?.name;
            Some(format!("{fault}: {first}{}", and_more(tests.count())))
        };
        let behind = doubt(
            &|test| test.is_behind,
            "some tests have yet to run on the latest code, which `callgrove run` will do",
        );
        let untraced = doubt(&|test| !test.is_behind && !test.is_traced(), "some tests run code that is not traced");
        behind.into_iter().chain(untraced).collect()
    }

    /// The name of a test that was recorded at function precision.
    pub(crate) fn test_without_edges(&self) -> Option<&str> {
        let lacks_edges = |test: &&RecordedTest| test.traces().iter().any(|trace| trace.without_edges.is_none());
        self.tests.iter().filter(|test| !test.is_behind).find(lacks_edges).map(|test| test.name.as_str())
    }

    pub(crate) fn need_edges(&self) -> Result<()> {
        self.test_without_edges().map_or(Ok(()), |test| {
            Err(Error::Usage(format!(
                "this needs edges, and {test} was recorded without them; run `callgrove record --precision edge` first"
            )))
        })
    }

    pub(super) fn snapshot(&self, image: ImageId) -> Result<Option<Snapshot>> {
        Ok(self.store.image(image)?.and_then(|image| Snapshot::unpack(image).ok()))
    }

    /// Gives `work` each binary in turn, with each of its functions' visits. `takes_old` counts the tests that are behind.
    pub(super) fn each_module(
        &self,
        takes_old: bool,
        mut work: impl FnMut(ImageId, &Module, &[Vec<&Visit>]) -> Result<()>,
    ) -> Result<()> {
        let mut visits = BTreeMap::<_, Vec<_>>::new();
        for (index, test) in self.tests.iter().enumerate().filter(|(_, test)| takes_old || !test.is_behind) {
            test.traces().iter().for_each(|trace| visits.entry(trace.image).or_default().push((index, trace)));
        }
        let damaged = || self.store.damaged("a binary's functions are missing or damaged");
        visits.into_iter().try_for_each(|(image, visits)| {
            let snapshot = self.snapshot(image)?.ok_or_else(damaged)?;
            let module = Module::new(&snapshot, &self.sources).ok_or_else(damaged)?;
            work(image, &module, &module.by_function(&module.visits(&visits)))
        })
    }
}

/// What follows the one example that a message names.
pub(super) fn and_more(others: usize) -> String {
    if others == 0 { String::new() } else { format!(" and {others} more") }
}
