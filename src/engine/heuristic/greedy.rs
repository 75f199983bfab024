//! Take the best test, strike what it covers, repeat.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::lazy::{Entry, LazyQueue, Merit};
use crate::engine::Metric;
use crate::engine::bits::Bits;
use crate::engine::suite::Suite;

/// Adds to `chosen` until it covers all that the suite does.
pub fn complete(suite: &Suite, bits: &Bits, metric: Metric, mut chosen: Vec<usize>) -> Vec<usize> {
    let mut covered = bits.nothing();
    chosen.iter().for_each(|&test| _ = bits.strike(test, &mut covered));
    let merit = |test: usize, covered: &[u64]| Merit::of(metric, bits.gain(test, covered), suite.costs[test]);
    let mut queue = LazyQueue::new(0..suite.len(), |test| merit(test, &covered));
    while let Some(test) = queue.pop(|test| merit(test, &covered)) {
        bits.strike(test, &mut covered);
        chosen.push(test);
    }
    chosen
}

/// These tests by their merit when nothing is covered yet. Those that cover nothing come last.
pub fn by_total_merit(suite: &Suite, metric: Metric, mut tests: Vec<usize>) -> Vec<usize> {
    tests.sort_by_cached_key(|&test| (Reverse(total_merit(suite, metric, test)), test));
    tests
}

fn total_merit(suite: &Suite, metric: Metric, test: usize) -> Option<Merit> {
    Merit::of(metric, suite.covers[test].len() as u32, suite.costs[test])
}

/// Orders `tests` as one greedy cover after another.
///
/// A suite with much overlap takes nearly as many rounds as it has tests, so a round touches only the tests that it
/// has to judge, and of tests with equal coverage only the best.
pub fn order(suite: &Suite, bits: &Bits, metric: Metric, tests: Vec<usize>) -> Vec<usize> {
    let ranked = by_total_merit(suite, metric, tests);
    let (useful, idle) = ranked.split_at(ranked.partition_point(|&test| !suite.covers[test].is_empty()));
    let mut next_twin = vec![None; suite.len()];
    let mut first_twins = FxHashMap::default();
    let mut coverers_left = vec![0u32; suite.requirements];
    for &test in useful.iter().rev() {
        next_twin[test] = first_twins.insert(&suite.covers[test], test);
        suite.covers[test].iter().for_each(|&id| coverers_left[id as usize] += 1);
    }
    let mut coverable = coverers_left.iter().filter(|&&count| count > 0).count() as u32;
    let entry = |test: usize| Some((total_merit(suite, metric, test)?, Reverse(test)));
    let mut unjudged: BinaryHeap<Entry<Merit>> = first_twins.into_values().filter_map(entry).collect();

    let (mut order, mut covered, mut drawn) = (Vec::new(), bits.nothing(), Vec::new());
    let mut is_placed = vec![false; suite.len()];
    while coverable > 0 {
        let (round_start, mut uncovered) = (order.len(), coverable);
        let mut judged = LazyQueue::new([], |_| None);
        while uncovered > 0 {
            let merit = |test: usize| Merit::of(metric, bits.gain(test, &covered), suite.costs[test]);
            if unjudged.peek() > judged.peek() {
                let Some((_, Reverse(test))) = unjudged.pop() else { break };
                drawn.push(test);
                merit(test).into_iter().for_each(|merit| judged.push(merit, test));
            } else if let Some(test) = judged.refresh_top(merit) {
                uncovered -= bits.strike(test, &mut covered);
                is_placed[test] = true;
                order.push(test);
            }
        }
        for &test in &order[round_start..] {
            bits.wipe(test, &mut covered);
            for &id in &suite.covers[test] {
                coverers_left[id as usize] -= 1;
                coverable -= u32::from(coverers_left[id as usize] == 0);
            }
        }
        let successor = |test: usize| if is_placed[test] { next_twin[test] } else { Some(test) };
        unjudged.extend(drawn.drain(..).filter_map(successor).filter_map(entry));
    }
    order.extend(idle);
    order
}
