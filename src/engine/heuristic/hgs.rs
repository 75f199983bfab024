//! Harrold, Gupta and Soffa (1993): requirements with few coverers are seen to first.
//!
//! The rule takes the test in the most unmarked covering sets of the smallest size, and breaks ties on each next
//! size. That is the greatest *profile* in dictionary order, and marking can only lower a profile, so a lazy queue
//! finds it.

use std::cmp::Reverse;

use super::lazy::{LazyQueue, Merit};
use crate::engine::Metric;
use crate::engine::control::{Clock, Progress};
use crate::engine::suite::Suite;

/// For each size of covering set, smallest first, how many unmarked sets of that size hold the test.
type Profile = Box<[(Reverse<u32>, u32)]>;

pub fn choose(suite: &Suite, metric: Metric, clock: &Clock) -> Vec<usize> {
    // A marked requirement has size 0.
    let mut sizes = suite.coverer_counts();
    let mut scratch = Vec::new();
    let mut key = |test: usize, sizes: &[u32]| {
        scratch.clear();
        scratch.extend(suite.covers[test].iter().map(|&id| sizes[id as usize]).filter(|&size| size > 0));
        let merit = Merit::of(metric, scratch.len() as u32, suite.costs[test])?;
        scratch.sort_unstable();
        let profile: Profile = scratch.chunk_by(u32::eq).map(|run| (Reverse(run[0]), run.len() as u32)).collect();
        Some((profile, merit))
    };
    let mut queue = LazyQueue::new(0..suite.len(), |test| key(test, &sizes));
    let mut chosen = Vec::new();
    while !clock.is_up()
        && let Some(test) = queue.pop(|test| key(test, &sizes))
    {
        suite.covers[test].iter().for_each(|&id| sizes[id as usize] = 0);
        chosen.push(test);
        clock.report(Progress::Chosen(chosen.len()));
    }
    chosen
}
