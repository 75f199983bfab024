//! What a change from one binary to another means for each test that ran the old one.

mod carry;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::compare::{Comparison, PairId, Taint, export};
use super::edge_walk::{Route, Versions};
use super::snapshot::{NodeKind, Snapshot};
use super::{Evidence, ModuleTrace};
use crate::Precision;
use crate::binary::{Linkage, names};

/// One test's use of the old binary.
pub struct Question<'a> {
    pub evidence: &'a Evidence,
    pub trace: &'a ModuleTrace,
    /// The test's name in this binary, if it is a libtest binary and the test's own.
    pub case: Option<&'a str>,
    /// The symbols of each of the test's other modules. `None` for one that can't be read.
    pub others: Box<dyn Fn() -> Vec<Option<Arc<Linkage>>> + Sync + 'a>,
}

/// A route on which a pair of functions agree: what they refer to on it, and its marks in the new one.
struct Walked {
    references: Vec<PairId>,
    marks: Vec<u32>,
}

/// A reason that is put into words only if it is the one given.
type Explanation<'a> = Box<dyn Fn() -> String + 'a>;

pub struct Findings<'a> {
    comparison: Comparison<'a>,
    /// Without panic locations' positions, and with them.
    taints: [Taint; 2],
    /// For each old project function, whether it needs a closer look.
    is_suspect: [Vec<bool>; 2],
    /// `None` where the two versions disagree.
    walks: FxHashMap<(PairId, Route), Option<Walked>>,
    /// The exported symbols that were added, removed, or lead to a difference.
    changed_exports: Vec<&'a str>,
    /// The symbols that only the new binary needs from other modules.
    new_imports: Vec<&'a str>,
}

impl<'a> Findings<'a> {
    pub fn new(old: &'a Snapshot, new: &'a Snapshot, questions: &[Question], precision: Precision) -> Self {
        let mut comparison = Comparison::new(old, new);
        if questions.iter().any(|question| question.roots(old, new).is_none()) {
            old.index.test_table.zip(new.index.test_table).map(|(old, new)| comparison.pair(old, new));
        }
        let is_new = |name: &&String| old.index.imports.binary_search(name).is_err() && export(new, name).is_none();
        let mut this = Self {
            taints: [false, true].map(|it| comparison.taint(it)),
            comparison,
            is_suspect: Default::default(),
            walks: FxHashMap::default(),
            changed_exports: Vec::new(),
            new_imports: new.index.imports.iter().filter(is_new).map(String::as_str).collect(),
        };
        // A walk pairs what the two versions refer to, which may taint more functions, which need walks.
        loop {
            let suspect = |taint: &Taint| {
                this.comparison
                    .partners
                    .iter()
                    .map(|pairs| pairs.is_empty() || pairs.iter().any(|&it| taint.reaches(it)))
                    .collect()
            };
            this.is_suspect = this.taints.each_ref().map(suspect);
            if precision == Precision::Function || !this.walk_new_routes(questions) {
                break;
            }
            this.taints = [false, true].map(|it| this.comparison.taint(it));
        }
        let differs = |name: &&str| match (export(old, name), export(new, name)) {
            (Some(was), Some(is)) => {
                this.comparison.find(was, is).is_none_or(|pair| this.comparison.affects_referrer(&this.taints[1], pair))
            }
            _ => true,
        };
        let exports = old.index.exports.iter().chain(&new.index.exports).map(|(name, _)| name.as_str());
        this.changed_exports = exports.filter(differs).collect();
        this
    }

    /// Indexes the taints.
    fn sensitivity(&self, question: &Question) -> usize {
        let old = self.comparison.old;
        let functions = &old.index.functions;
        let own_tests = match question.own_case().and_then(|case| old.test(case)) {
            Some(test) => std::slice::from_ref(test),
            None => &old.index.tests,
        };
        usize::from(
            question.evidence.shows_positions
                || own_tests.iter().any(|test| test.reads_positions)
                || self.ran(question).iter().any(|&it| functions[it as usize].reads_positions),
        )
    }

    fn ran<'q>(&self, question: &Question<'q>) -> &'q [u32] {
        question.trace.marks.within(0..self.comparison.old.function_count())
    }

    fn route(&self, question: &Question, function: u32) -> Option<Route> {
        let Evidence { unwound, is_deep, is_threaded, varies, .. } = *question.evidence;
        let range = self.comparison.old.index.functions[function as usize].edge_marks.clone();
        let marks = question.trace.marks.within(range.clone()).iter().map(|mark| mark - range.start);
        // Such a test may take other edges the next time.
        (question.trace.has_edges_of(function) && !varies && !is_threaded).then(|| Route {
            marks: marks.collect(),
            unwound,
            is_deep,
        })
    }

    /// The functions that a test ran and that are tainted, each with such a pair. `None` if it has no partner.
    fn suspects<'s>(
        &'s self,
        question: &'s Question,
        sensitivity: usize,
    ) -> impl Iterator<Item = (u32, Option<PairId>)> + 's {
        let suspects =
            self.ran(question).iter().filter(move |&&function| self.is_suspect[sensitivity][function as usize]);
        suspects.flat_map(move |&function| {
            let partners = &self.comparison.partners[function as usize];
            let tainted = partners.iter().filter(move |&&pair| self.taints[sensitivity].reaches(pair));
            tainted.map(|&pair| Some(pair)).chain(partners.is_empty().then_some(None)).map(move |pair| (function, pair))
        })
    }

    fn function_of(&self, pair: PairId) -> [usize; 2] {
        let Comparison { old, new, pairs, .. } = &self.comparison;
        [old.graph[pairs[pair].old].kind, new.graph[pairs[pair].new].kind].map(|kind| match kind {
            NodeKind::Project(function) => function as usize,
            _ => unreachable!("partners are project functions"),
        })
    }

    /// Whether there were any.
    fn walk_new_routes(&mut self, questions: &[Question]) -> bool {
        let routes_of = |question: &Question| -> Vec<_> {
            let suspects = self.suspects(question, self.sensitivity(question));
            suspects
                .filter_map(|(function, pair)| Some((pair?, self.route(question, function)?)))
                .filter(|it| !self.walks.contains_key(it))
                .collect()
        };
        let mut routes = FxHashMap::<PairId, FxHashSet<Route>>::default();
        for (pair, route) in questions.par_iter().flat_map_iter(routes_of).collect::<Vec<_>>() {
            routes.entry(pair).or_default().insert(route);
        }
        if routes.is_empty() {
            return false;
        }
        let bodies = rayon::join(|| self.comparison.old.bodies(), || self.comparison.new.bodies());
        let walk = |(pair, routes): (PairId, FxHashSet<Route>)| -> Vec<_> {
            let [was, is] = self.function_of(pair);
            let versions =
                bodies.0.zip(bodies.1).and_then(|(old, new)| Versions::new(&old.functions[was], &new.functions[is]));
            routes
                .into_par_iter()
                .map(|route| (versions.as_ref().and_then(|it| it.walk(&route)), pair, route))
                .collect()
        };
        for (agreement, pair, route) in routes.into_par_iter().flat_map_iter(walk).collect::<Vec<_>>() {
            let walked = agreement.map(|agreement| Walked {
                references: agreement.references.into_iter().map(|(old, new)| self.comparison.pair(old, new)).collect(),
                marks: agreement.marks,
            });
            self.walks.insert((pair, route), walked);
        }
        true
    }

    fn walked(&self, question: &Question, function: u32, pair: PairId) -> Option<&Walked> {
        self.walks.get(&(pair, self.route(question, function)?))?.as_ref()
    }

    /// Why the test is affected, and the changed functions that it ran. `None` if it is not.
    pub fn affected(&self, question: &Question) -> Option<(String, Vec<u32>)> {
        let comparison @ Comparison { old, new, .. } = &self.comparison;
        let sensitivity = self.sensitivity(question);
        let taint = &self.taints[sensitivity];
        let name = |function: u32| old.frames[function as usize].name.as_str();
        let mut changed = Vec::new();
        // The most telling reason is a function of the product's that itself changed.
        let mut best: Option<((bool, bool), Explanation)> = None;
        for (function, pair) in self.suspects(question, sensitivity) {
            let explain: Explanation = match pair.map(|pair| (pair, self.walked(question, function, pair))) {
                None => Box::new(move || format!("{} changed or was removed", name(function))),
                Some((pair, None)) => Box::new(move || comparison.explain(taint, None, pair)),
                Some((_, Some(walked))) => {
                    match walked.references.iter().find(|&&it| comparison.affects_referrer(taint, it)) {
                        Some(&referred) => Box::new(move || comparison.explain(taint, Some(name(function)), referred)),
                        None => continue,
                    }
                }
            };
            let rank = (pair.is_some(), !old.frames[function as usize].is_test_code);
            best = best.filter(|(other, _)| *other >= rank).or(Some((rank, explain)));
            changed.push(function);
        }
        let from = |start: &str, was: u32, is: u32| match comparison.find(was, is) {
            Some(pair) => {
                comparison.affects_referrer(taint, pair).then(|| comparison.explain(taint, Some(start), pair))
            }
            None => Some(format!("{start} changed")),
        };
        let definition = || match (question.roots(old, new), old.index.test_table, new.index.test_table) {
            (Some((was, is)), ..) => from("the test's definition", was, is),
            (None, Some(was), Some(is)) => from("the binary's tests", was, is),
            (None, was, is) => (was != is).then(|| "the test harness changed".to_owned()),
        };
        let startup = || from("start-up code", old.index.startup, new.index.startup);
        Some((
            best.map(|(_, explain)| explain())
                .or_else(definition)
                .or_else(|| self.broken_link(question))
                .or_else(startup)?,
            changed,
        ))
    }

    /// How the binary no longer fits the test's other modules.
    fn broken_link(&self, question: &Question) -> Option<String> {
        if self.changed_exports.is_empty() && self.new_imports.is_empty() {
            return None;
        }
        let others = (question.others)();
        let is_used = |name: &&&str| {
            question.evidence.symbols.iter().any(|it| it == **name)
                || others.iter().any(|other| other.as_ref().is_none_or(|it| it.imports.contains(**name)))
        };
        let is_missing = |name: &&&str| !others.iter().flatten().any(|other| other.exports.contains(**name));
        let changed = self.changed_exports.iter().find(is_used).map(|name| (name, "changed"));
        let (name, fault) = changed.or_else(|| Some((self.new_imports.iter().find(is_missing)?, "is not defined")))?;
        Some(format!("{} {fault}", names::readable(name)))
    }
}

impl Question<'_> {
    /// The test's name, if it can be told from the binary's other tests.
    fn own_case(&self) -> Option<&str> {
        self.case.filter(|_| !self.trace.is_restarted)
    }

    /// The test's old and new descriptors.
    fn roots(&self, old: &Snapshot, new: &Snapshot) -> Option<(u32, u32)> {
        let case = self.own_case()?;
        Some((old.test(case)?.node, new.test(case)?.node))
    }
}
