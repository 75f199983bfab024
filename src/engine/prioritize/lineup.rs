//! An order in which the effect of moving one test to every place is found in a single pass.
//!
//! Only tests that are the first to cover something, or that a sequence binds, stand in the line. The rest wait
//! outside, where their order does not matter.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::goal::Goal;
use crate::engine::suite::Suite;
use crate::matrix::{Lists, Sequence};

/// The place of a test that is not in the line, and the heir of a requirement that no other test in it covers.
const OUTSIDE: u32 = u32::MAX;

/// What every [`Lineup`] of one search shares.
pub struct Field<'a> {
    pub goal: &'a Goal<'a>,
    sequence: &'a Sequence,
    /// With equal requirements merged.
    suite: Suite<'static>,
    weights: Vec<f64>,
    total_weight: f64,
    coverers: Lists,
    is_bound: Vec<bool>,
    /// The tests that are worth moving: of those with equal coverage, only the cheapest.
    pub movers: Vec<usize>,
}

impl<'a> Field<'a> {
    pub fn new(goal: &'a Goal<'a>, sequence: &'a Sequence) -> Self {
        let (suite, weights) = goal.suite.merged(|id| goal.weight(id));
        let is_bound: Vec<_> = (0..suite.len()).map(|test| sequence.binds(test)).collect();
        let mut cheapest = FxHashMap::default();
        for test in (0..suite.len()).filter(|&test| !is_bound[test] && !suite.covers[test].is_empty()) {
            let twin = cheapest.entry(&suite.covers[test]).or_insert(test);
            if suite.costs[test] < suite.costs[*twin] {
                *twin = test;
            }
        }
        let mut movers: Vec<_> =
            cheapest.into_values().chain((0..suite.len()).filter(|&test| is_bound[test])).collect();
        movers.sort_unstable();
        Self {
            goal,
            sequence,
            coverers: suite.coverers(),
            total_weight: weights.iter().sum(),
            suite,
            weights,
            is_bound,
            movers,
        }
    }
}

#[derive(Clone, Copy)]
struct Member {
    test: u32,
    is_bound: bool,
    cost: f64,
    /// The weight that it is the first to cover.
    gain: f64,
}

#[derive(Clone)]
pub struct Lineup {
    line: Vec<Member>,
    /// Each test's place in the line.
    places: Vec<u32>,
    /// Each requirement's first test in the line.
    owners: Vec<u32>,
    /// How many tests in the line cover each requirement.
    covering: Vec<u32>,
    /// The weighted sum of the times at which requirements are covered. Less is better.
    pub delay: f64,
}

/// What moving one test would do. Place `p` means just before the line's present member `p`.
#[derive(Default)]
pub struct Survey {
    test: usize,
    /// For each of the test's requirements, the first other test in the line that covers it.
    heirs: Vec<u32>,
    /// For each place, the weight that its member would inherit from the test, and then could lose to it.
    inherited: Vec<f64>,
    shared: Vec<f64>,
    /// For each place, the change in delay.
    pub changes: Vec<f64>,
    /// The steps that the survey took.
    pub work: usize,
}

impl Lineup {
    /// `order` must cover everything, hold every bound test and respect the sequence.
    pub fn new(field: &Field, order: &[usize]) -> Self {
        let suite = &field.suite;
        let (places, owners) = (vec![OUTSIDE; suite.len()], vec![OUTSIDE; suite.requirements]);
        let mut lineup = Self { line: Vec::new(), places, owners, covering: vec![0; suite.requirements], delay: 0.0 };
        for &test in order {
            let mut gain = 0.0;
            for &id in &suite.covers[test] {
                if lineup.owners[id as usize] == OUTSIDE {
                    lineup.owners[id as usize] = test as u32;
                    gain += field.weights[id as usize];
                }
            }
            if gain > 0.0 || field.is_bound[test] {
                lineup.line.push(Member {
                    test: test as u32,
                    is_bound: field.is_bound[test],
                    cost: suite.costs[test],
                    gain,
                });
                suite.covers[test].iter().for_each(|&id| lineup.covering[id as usize] += 1);
            }
        }
        lineup.renumber(field);
        lineup
    }

    pub fn len(&self) -> usize {
        self.line.len()
    }

    pub fn test_at(&self, place: usize) -> usize {
        self.line[place].test as usize
    }

    /// The line, up to the last test that covers something new.
    pub fn order(&self) -> Vec<usize> {
        (0..self.line.iter().rposition(|member| member.gain > 0.0).map_or(0, |last| last + 1))
            .map(|place| self.test_at(place))
            .collect()
    }

    pub fn fitness(&self, field: &Field) -> f64 {
        field.goal.fitness(self.delay, field.total_weight)
    }

    /// The steps that a copy takes.
    pub fn size(&self) -> usize {
        self.line.len() + (self.places.len() + self.owners.len()) / 4
    }

    /// The places that keep the test after its prerequisites and before its dependents.
    pub fn allowed(&self, field: &Field, test: usize) -> RangeInclusive<usize> {
        if !field.is_bound[test] {
            return 0..=self.line.len();
        }
        let place = |test: usize| self.places[test] as usize;
        let first = field.sequence.prerequisites(test).map(|before| place(before) + 1).max().unwrap_or(0);
        first..=field.sequence.dependents(test).map(place).min().unwrap_or(self.line.len())
    }

    /// Works out what moving the test to each place would do.
    pub fn survey(&self, field: &Field, test: usize, survey: &mut Survey) {
        let length = self.line.len();
        let orphaned = self.find_heirs(field, test, survey);
        let (cost, credit, is_bound) = (field.suite.costs[test], field.goal.credit, field.is_bound[test]);
        // Walking backwards through the line without the test: `uncovered` is the weight still to cover at a place,
        // `taken` the part of it that the test would cover there, and `saved` what that would spare later members.
        let (mut uncovered, mut taken, mut saved) = (orphaned, orphaned, 0.0);
        survey.changes.resize(length + 1, 0.0);
        survey.changes[length] = cost * (1.0 - credit) * orphaned;
        let members = self.line.iter().zip(&survey.inherited).zip(&survey.shared).zip(&mut survey.changes);
        for (((member, inherited), &shared), change) in members.rev() {
            if member.test != test as u32 {
                let gain = member.gain + inherited;
                (uncovered, taken) = (uncovered + gain, taken + shared);
                let leaves = shared == gain && !member.is_bound;
                saved += member.cost * (if leaves { uncovered } else { taken } - credit * shared);
            }
            *change = if taken > 0.0 || is_bound { cost * (uncovered - credit * taken) - saved } else { 0.0 };
        }
        if let Some(&now) = survey.changes.get(self.places[test] as usize) {
            survey.changes.iter_mut().for_each(|change| *change -= now);
        }
        survey.work += 3 * length + 30;
    }

    /// Fills in who would cover the test's requirements without it, and returns the weight that nobody would.
    fn find_heirs(&self, field: &Field, test: usize, survey: &mut Survey) -> f64 {
        let covers = &field.suite.covers[test];
        (survey.test, survey.work) = (test, 2 * covers.len());
        survey.heirs.clear();
        survey.heirs.extend(covers.iter().map(|&id| self.owners[id as usize]));
        for weights in [&mut survey.inherited, &mut survey.shared] {
            weights.clear();
            weights.resize(self.line.len(), 0.0);
        }
        let mut orphaned = 0.0;
        for (&id, heir) in covers.iter().zip(&mut survey.heirs) {
            let weight = field.weights[id as usize];
            if *heir != test as u32 {
                survey.shared[self.places[*heir as usize] as usize] += weight;
            } else if self.covering[id as usize] == 1 {
                *heir = OUTSIDE;
                orphaned += weight;
            } else {
                // Counting from just past the owner wraps its own place round to the largest.
                let (coverers, next) = (&field.coverers[id as usize], self.places[test] + 1);
                let distances = coverers.iter().map(|&other| self.places[other as usize].wrapping_sub(next));
                let place = (next + distances.fold(u32::MAX, u32::min)) as usize;
                *heir = self.line[place].test;
                survey.inherited[place] += weight;
                survey.shared[place] += weight;
                survey.work += coverers.len() / 2;
            }
        }
        orphaned
    }

    /// Moves the test that was just surveyed. Any test that is left with nothing to add steps outside.
    /// Returns the steps taken.
    pub fn shift(&mut self, field: &Field, survey: &Survey, place: usize) -> usize {
        let (test, suite) = (survey.test, &field.suite);
        let mut gain = 0.0;
        self.line.iter_mut().zip(&survey.inherited).for_each(|(member, inherited)| member.gain += inherited);
        self.line.iter_mut().zip(&survey.shared).skip(place).for_each(|(member, shared)| member.gain -= shared);
        for (&id, &heir) in suite.covers[test].iter().zip(&survey.heirs) {
            let is_first = heir == OUTSIDE || self.places[heir as usize] as usize >= place;
            self.owners[id as usize] = if is_first { test as u32 } else { heir };
            self.covering[id as usize] += 1;
            gain += if is_first { field.weights[id as usize] } else { 0.0 };
        }
        if let Some(old) = self.line.get_mut(self.places[test] as usize) {
            (old.gain, old.is_bound) = (0.0, false);
        }
        self.line
            .insert(place, Member { test: test as u32, is_bound: field.is_bound[test], cost: suite.costs[test], gain });
        self.line.retain(|member| {
            let stays = member.gain > 0.0 || member.is_bound;
            if !stays {
                self.places[member.test as usize] = OUTSIDE;
                suite.covers[member.test as usize].iter().for_each(|&id| self.covering[id as usize] -= 1);
            }
            stays
        });
        self.renumber(field);
        4 * (self.line.len() + suite.covers[test].len())
    }

    fn renumber(&mut self, field: &Field) {
        let (mut elapsed, mut delay) = (0.0, 0.0);
        for (member, place) in self.line.iter().zip(0..) {
            self.places[member.test as usize] = place;
            elapsed += member.cost;
            delay += member.gain * (elapsed - field.goal.credit * member.cost);
        }
        self.delay = delay;
    }
}
