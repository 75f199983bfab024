//! Shrinks a suite without losing its cheapest cover. This is delayed greedy's core and the exact method's presolve.
//!
//! A test can become a subset of another only by losing a requirement, and a requirement only by losing a test, so
//! only those that have just shrunk are looked at again.

use std::collections::VecDeque;

use super::lazy::{LazyQueue, Merit};
use crate::engine::Metric;
use crate::engine::control::{Clock, Effort, Progress};
use crate::engine::suite::Suite;
use crate::matrix::Lists;

/// Tallam and Gupta (2005): shrink, and take one test greedily only when that is stuck.
pub fn delayed_greedy(suite: &Suite, metric: Metric, clock: &Clock) -> Vec<usize> {
    let costs = if metric == Metric::Coverage { vec![1.0; suite.len()] } else { suite.costs.clone() };
    let mut table = Shrinking::new(&Suite { costs, ..suite.merged(|_| 1.0).0 });
    let merit = |table: &Shrinking, test: usize| Merit::of(metric, table.tests.degrees[test], suite.costs[test]);
    let mut queue = LazyQueue::new(0..suite.len(), |test| merit(&table, test));
    let mut effort = Effort::new(clock, u64::MAX);
    while table.shrink(&mut effort)
        && let Some(test) = queue.pop(|test| merit(&table, test))
    {
        table.take(test);
        clock.report(Progress::Chosen(table.taken.len()));
    }
    table.taken
}

/// The tests, each with its requirements; or the requirements, each with its tests.
struct Side {
    /// Sorted. The dead are cleared out of a list only when it is next read.
    lists: Vec<Vec<u32>>,
    /// The living in each list; 0 for a list that is itself dead.
    degrees: Vec<u32>,
    /// A bit for each living member, and perhaps some dead: a quick way to rule out a subset.
    prints: Vec<u64>,
    shrunk: VecDeque<u32>,
    is_queued: Vec<bool>,
}

fn print(list: &[u32]) -> u64 {
    list.iter().fold(0, |print, &id| print | 1 << (id.wrapping_mul(0x9e37_79b1) >> 26))
}

impl Side {
    fn new(lists: &Lists) -> Self {
        let mut shortest_first = Vec::from_iter(0..lists.len() as u32);
        shortest_first.sort_by_key(|&id| lists[id as usize].len());
        Self {
            lists: lists.iter().map(<[u32]>::to_vec).collect(),
            degrees: lists.iter().map(|list| list.len() as u32).collect(),
            prints: lists.iter().map(print).collect(),
            shrunk: shortest_first.into(),
            is_queued: vec![true; lists.len()],
        }
    }

    /// The next living list that has shrunk.
    fn next_shrunk(&mut self) -> Option<usize> {
        std::iter::from_fn(|| self.shrunk.pop_front()).map(|id| id as usize).find(|&id| {
            self.is_queued[id] = false;
            self.degrees[id] > 0
        })
    }

    fn tidy(&mut self, id: usize, other: &Self) {
        if self.lists[id].len() > self.degrees[id] as usize {
            self.lists[id].retain(|&member| other.degrees[member as usize] > 0);
            self.prints[id] = print(&self.lists[id]);
        }
    }

    fn kill(&mut self, id: usize, other: &mut Self) {
        if std::mem::take(&mut self.degrees[id]) == 0 {
            return;
        }
        for member in std::mem::take(&mut self.lists[id]) {
            if other.degrees[member as usize] > 0 {
                other.degrees[member as usize] -= 1;
                if !std::mem::replace(&mut other.is_queued[member as usize], true) {
                    other.shrunk.push_back(member);
                }
            }
        }
    }

    /// Tidies a living list, and returns its member that is in the fewest lists: any superset is one of those.
    fn rarest(&mut self, id: usize, other: &mut Self, effort: &mut Effort) -> usize {
        self.tidy(id, other);
        let rarest = self.lists[id].iter().map(|&member| member as usize).min_by_key(|&member| other.degrees[member]);
        let rarest = rarest.expect("a living list has a living member");
        other.tidy(rarest, self);
        effort.spend(self.lists[id].len() + 8 * other.lists[rarest].len());
        rarest
    }

    /// Whether the tidy list `small` lies within another.
    #[inline]
    fn is_subset(&self, small: usize, large: usize) -> bool {
        self.prints[small] & !self.prints[large] == 0
            && self.degrees[small] <= self.degrees[large]
            && small != large
            && self.lists[small].iter().rev().all(|member| self.lists[large].binary_search(member).is_ok())
    }
}

/// What is left of a suite as tests are taken and dropped.
pub struct Shrinking {
    tests: Side,
    requirements: Side,
    costs: Vec<f64>,
    taken: Vec<usize>,
}

impl Shrinking {
    pub fn new(suite: &Suite) -> Self {
        let requirements = Side::new(&suite.coverers());
        Self { tests: Side::new(&suite.covers), requirements, costs: suite.costs.clone(), taken: Vec::new() }
    }

    pub fn into_taken(self) -> Vec<usize> {
        self.taken
    }

    /// Whether the test is neither taken nor dropped.
    pub fn is_open(&self, test: usize) -> bool {
        self.tests.degrees[test] > 0
    }

    /// Whether the requirement is neither covered nor implied by another.
    pub fn is_wanted(&self, requirement: usize) -> bool {
        self.requirements.degrees[requirement] > 0
    }

    pub fn take(&mut self, test: usize) {
        self.taken.push(test);
        for requirement in self.tests.lists[test].clone() {
            self.requirements.kill(requirement as usize, &mut self.tests);
        }
    }

    /// Applies the three rules until nothing changes. Returns false if the effort ran out first.
    pub fn shrink(&mut self, effort: &mut Effort) -> bool {
        while !effort.is_spent() {
            if let Some(requirement) = self.requirements.next_shrunk() {
                self.examine_requirement(requirement, effort);
            } else if self.tests.shrunk.is_empty() {
                return true;
            } else {
                // Tests go in a batch, or each one dropped would have its requirements examined again.
                while !effort.is_spent()
                    && let Some(test) = self.tests.next_shrunk()
                {
                    self.examine_test(test, effort);
                }
            }
        }
        false
    }

    /// Takes a sole coverer, or drops the requirements that covering this one must also cover.
    fn examine_requirement(&mut self, requirement: usize, effort: &mut Effort) {
        let test = self.requirements.rarest(requirement, &mut self.tests, effort);
        if self.requirements.degrees[requirement] == 1 {
            return self.take(test);
        }
        let candidates = self.tests.lists[test].iter().map(|&other| other as usize);
        let implied: Vec<_> = candidates.filter(|&other| self.requirements.is_subset(requirement, other)).collect();
        implied.into_iter().for_each(|other| self.requirements.kill(other, &mut self.tests));
    }

    /// Drops the test if one that is no dearer covers all that it does. Of equals the earlier stays.
    fn examine_test(&mut self, test: usize, effort: &mut Effort) {
        let requirement = self.tests.rarest(test, &mut self.requirements, effort);
        let (tests, costs) = (&self.tests, &self.costs);
        let replaces = |other: usize| {
            costs[other] <= costs[test]
                && tests.is_subset(test, other)
                && (other < test || costs[other] < costs[test] || tests.degrees[other] > tests.degrees[test])
        };
        if self.requirements.lists[requirement].iter().any(|&other| replaces(other as usize)) {
            self.tests.kill(test, &mut self.requirements);
        }
    }
}
