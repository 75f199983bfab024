//! Take the best `k` tests, judged together.
//!
//! Groups are tried in dictionary order of their members' own ranks, and the first of equally good groups wins.
//! Tests are ranked only as far down as a bound says that a better group could reach.

use super::lazy::{LazyQueue, Merit};
use crate::engine::Metric;
use crate::engine::bits::{Bits, Covered};
use crate::engine::control::{Clock, Progress};
use crate::engine::suite::Suite;

/// The clock is read once in this many groups.
const CLOCK_PERIOD: u64 = 1024;

pub fn choose(suite: &Suite, bits: &Bits, metric: Metric, k: usize, clock: &Clock) -> Vec<usize> {
    let mut search = Search {
        suite,
        bits,
        metric,
        clock,
        least_cost: 0.0,
        covered: bits.nothing(),
        queue: LazyQueue::new(0..suite.len(), |test| {
            Merit::of(metric, suite.covers[test].len() as u32, suite.costs[test])
        }),
        ranked: Vec::new(),
        group: Vec::new(),
        best: None,
        tried: 0,
        is_up: false,
    };
    let mut cheapest_last = Vec::from_iter(0..suite.len());
    cheapest_last.sort_unstable_by(|&a, &b| suite.costs[b].total_cmp(&suite.costs[a]));
    let mut layers = vec![bits.nothing(); k];
    let mut chosen = Vec::new();
    while !clock.is_up() && search.rank(0).is_some() {
        while cheapest_last.pop_if(|&mut test| bits.gain(test, &search.covered) == 0).is_some() {}
        search.least_cost = cheapest_last.last().map_or(0.0, |&test| suite.costs[test]);
        search.rank(k - 1);
        let size = k.min(search.ranked.len());
        layers.iter_mut().for_each(|layer| layer.clone_from(&search.covered));
        search.extend(0, 0, 0.0, &mut layers[..size]);
        for test in search.best.take().map_or(Vec::new(), |(_, group)| group) {
            if bits.strike(test, &mut search.covered) > 0 {
                chosen.push(test);
            }
        }
        search.ranked.drain(..).for_each(|member| search.queue.push(member.merit, member.test));
        clock.report(Progress::Chosen(chosen.len()));
    }
    chosen
}

/// A test that still covers something new, judged alone.
#[derive(Clone, Copy)]
struct Member {
    test: usize,
    gain: u32,
    cost: f64,
    merit: Merit,
}

struct Search<'a> {
    suite: &'a Suite<'a>,
    bits: &'a Bits,
    metric: Metric,
    clock: &'a Clock<'a>,
    /// Of any test that still covers something new.
    least_cost: f64,
    covered: Covered,
    /// The tests that are not yet in `ranked`.
    queue: LazyQueue<Merit>,
    ranked: Vec<Member>,
    group: Vec<usize>,
    best: Option<(Merit, Vec<usize>)>,
    tried: u64,
    is_up: bool,
}

impl Search<'_> {
    fn rank(&mut self, rank: usize) -> Option<Member> {
        while self.ranked.len() <= rank {
            let mut member = None;
            self.queue.pop(|test| {
                let (gain, cost) = (self.bits.gain(test, &self.covered), self.suite.costs[test]);
                member = Merit::of(self.metric, gain, cost).map(|merit| Member { test, gain, cost, merit });
                member.map(|member| member.merit)
            })?;
            self.ranked.extend(member);
        }
        Some(self.ranked[rank])
    }

    /// Tries each way to complete the group from rank `from` on. There is a layer for each place still to fill, and
    /// the first holds what is covered with the group so far.
    fn extend(&mut self, from: usize, gain: u32, cost: f64, layers: &mut [Covered]) {
        let places = layers.len();
        let Some((covered, deeper)) = layers.split_first_mut() else { return };
        for rank in from.. {
            let Some(member) = self.rank(rank).filter(|_| !self.is_up) else { return };
            if !self.could_win(gain, cost, places, member) {
                return;
            }
            self.tried += 1;
            self.is_up = self.tried.is_multiple_of(CLOCK_PERIOD) && self.clock.is_up();
            if !self.could_win(gain + member.gain, cost + member.cost, places - 1, member) {
                continue;
            }
            let (gain, cost) = (gain + self.bits.gain(member.test, covered), cost + member.cost);
            if !self.could_win(gain, cost, places - 1, member) {
                continue;
            }
            self.group.push(member.test);
            if let Some(next) = deeper.first_mut() {
                next.clone_from(covered);
                self.bits.strike(member.test, next);
                self.extend(rank + 1, gain, cost, deeper);
            } else {
                self.best = Merit::of(self.metric, gain, cost).map(|merit| (merit, self.group.clone()));
            }
            self.group.pop();
        }
    }

    /// Whether a group with this gain and cost might beat the best, once `places` more members that are no better
    /// than `limit` have joined it.
    fn could_win(&self, gain: u32, cost: f64, places: usize, limit: Member) -> bool {
        let Some((Merit(best), _)) = self.best else { return true };
        let (gain, more) = (f64::from(gain), places as f64);
        let bound = match self.metric {
            Metric::Coverage => gain + more * f64::from(limit.gain),
            Metric::Cost => -(0..places).fold(cost, |sum, _| sum + limit.cost),
            Metric::Ratio if places == 0 => gain / cost,
            Metric::Ratio => {
                // The group's ratio lies between its ratio so far and the newcomers', and is nearest to the former
                // when they cost least. Each covers something, so none costs less than 1 / ratio.
                let ratio = limit.merit.0;
                let added = more * self.least_cost.max(1.0 / ratio);
                ratio.max((gain + ratio * added) / (cost + added))
            }
        };
        bound > best
    }
}
