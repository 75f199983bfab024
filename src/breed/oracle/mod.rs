//! Predicts how an input will end, without running it.

mod network;

use indexmap::IndexMap;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::domain::Domain;
use super::search::attracts;
use super::{Outcome, Record};
use crate::engine::Random;
use network::Network;

/// A number is shown to the network on rulers with these many marks, so that it can learn wide and narrow ranges.
const RULERS: [usize; 4] = [2, 9, 41, 201];
/// One fossil in this many is never learnt from.
const HELD_OUT: usize = 5;
/// The examples that are trained on for each new fossil, and the most at one time.
const STEPS_EACH: usize = 24;
const MOST_STEPS: usize = 400_000;
/// An input is dull if it is less likely than this to fail.
const DULL: f32 = 0.6;
/// The oracle turns nothing down until it has learnt from this many failures.
const FEWEST_FAILURES: usize = 3;

/// A small neural network that learns outcomes from a [`Record`]. It only advises: no failure is reported on its word.
#[derive(Clone, Debug)]
pub struct Oracle {
    domains: Vec<Domain>,
    network: Network,
    /// The network's classes, each with the fossils to learn it from.
    lessons: IndexMap<Outcome, Vec<usize>>,
    /// How many of the record's fossils it has met.
    met: usize,
    random: Random,
}

/// How often an [`Oracle`] names the very outcome, on inputs that it has not learnt from. A share of none is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// How many inputs it was tried on.
    pub held_out: usize,
    /// Over all of them.
    pub overall: Option<f64>,
    /// Over those that fail.
    pub on_errors: Option<f64>,
    /// The mean of the shares for each kind of failure, so that a rare kind counts as much as a common one.
    pub per_error: Option<f64>,
}

fn is_held_out(fossil: usize) -> bool {
    fossil % HELD_OUT == HELD_OUT - 1
}

fn width(domain: &Domain) -> usize {
    if domain.is_ordered() { RULERS.iter().sum() } else { domain.last() as usize + 1 }
}

impl Oracle {
    /// Learns from four in five of the record's fossils.
    pub fn trained_on(record: &Record, seed: u64) -> Self {
        let (domains, mut random) = (record.spec.domains.clone(), Random::seed_from_u64(!seed));
        let network = Network::new(domains.iter().map(width).sum(), &mut random);
        let mut oracle = Self { domains, network, lessons: IndexMap::new(), met: 0, random };
        oracle.catch_up(record);
        oracle
    }

    /// Learns more, from the same record now that it has grown.
    pub(super) fn catch_up(&mut self, record: &Record) {
        let new = std::mem::replace(&mut self.met, record.len())..record.len();
        for fossil in new.clone().filter(|&fossil| !is_held_out(fossil)) {
            if !self.lessons.contains_key(&record.outcomes[fossil]) {
                self.network.add_class(&mut self.random);
            }
            self.lessons.entry(record.outcomes[fossil]).or_default().push(fossil);
        }
        for step in 0..(new.len() * STEPS_EACH).min(MOST_STEPS) {
            // Most examples come from anywhere, but what is new and what is rare get shares of their own.
            let fossil = match step % 8 {
                0 | 1 => self.random.random_range(new.clone()),
                2 => {
                    let fossils = &self.lessons[self.random.random_range(0..self.lessons.len())];
                    *fossils.choose(&mut self.random).expect("a class has an example")
                }
                _ => self.random.random_range(0..new.end),
            };
            if let Some(class) = self.lessons.get_index_of(&record.outcomes[fossil]).filter(|_| !is_held_out(fossil)) {
                self.network.train(&self.encode(record.input(fossil)), class);
            }
        }
    }

    /// A choice lights one input. On each ruler, a number is shared between the two marks around it.
    fn encode(&self, input: &[u64]) -> Vec<(usize, f32)> {
        let (mut sparse, mut start) = (Vec::with_capacity(2 * RULERS.len() * input.len()), 0);
        for (domain, &level) in self.domains.iter().zip(input) {
            if domain.is_ordered() {
                for marks in RULERS {
                    let position = domain.share(level) * (marks - 1) as f64;
                    let below = (position as usize).min(marks - 2);
                    let past = (position - below as f64) as f32;
                    sparse.extend([(start + below, 1.0 - past), (start + below + 1, past)]);
                    start += marks;
                }
            } else {
                sparse.push((start + level as usize, 1.0));
                start += width(domain);
            }
        }
        sparse
    }

    fn chances(&self, input: &[u64]) -> impl Iterator<Item = (Outcome, f32)> {
        self.lessons.keys().copied().zip(self.network.predict(&self.encode(input)))
    }

    pub(super) fn expects_nothing_of(&self, input: &[u64]) -> bool {
        let failures: usize = self.lessons.iter().filter(|it| attracts(*it.0)).map(|it| it.1.len()).sum();
        failures >= FEWEST_FAILURES
            && self.chances(input).filter(|it| attracts(it.0)).map(|it| it.1).sum::<f32>() < DULL
    }

    /// Its accuracy on the fifth of its own record that it did not learn from.
    pub(super) fn held_out_accuracy(&self, record: &Record) -> Accuracy {
        self.accuracy(record, (0..record.len()).filter(|&fossil| is_held_out(fossil)))
    }

    /// Its accuracy on another campaign's record. `None` if that has other parameters.
    pub fn accuracy_on(&self, record: &Record) -> Option<Accuracy> {
        (record.spec.domains == self.domains).then(|| self.accuracy(record, 0..record.len()))
    }

    fn accuracy(&self, record: &Record, fossils: impl Iterator<Item = usize>) -> Accuracy {
        let mut tallies = IndexMap::<Outcome, (f64, f64)>::new();
        for fossil in fossils {
            let guess = self.chances(record.input(fossil)).max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0);
            let (right, all) = tallies.entry(record.outcomes[fossil]).or_default();
            *right += f64::from(guess == Some(record.outcomes[fossil]));
            *all += 1.0;
        }
        let share = |parts: &mut dyn Iterator<Item = (f64, f64)>| {
            parts.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(right, all)| right / all)
        };
        let errors = || tallies.iter().filter(|(outcome, _)| outcome.is_failure()).map(|(_, &tally)| tally);
        Accuracy {
            held_out: tallies.values().map(|&(_, all)| all as usize).sum(),
            overall: share(&mut tallies.values().copied()),
            on_errors: share(&mut errors()),
            per_error: share(&mut errors().map(|(right, all)| (right / all, 1.0))),
        }
    }
}
