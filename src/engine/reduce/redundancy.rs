//! Tests that others make needless.

use std::cmp::Reverse;

use crate::engine::bits::Words;
use crate::engine::suite::Suite;
use crate::matrix::{Matrix, Sequence};

/// The tests and their prerequisites, less those that the rest make redundant, dearest first.
pub fn prune(suite: &Suite, sequence: &Sequence, chosen: &[usize]) -> Vec<usize> {
    let mut kept = sequence.arrange(chosen);
    let mut is_kept = vec![false; suite.len()];
    let mut coverers = vec![0u32; suite.requirements];
    for &test in &kept {
        is_kept[test] = true;
        suite.covers[test].iter().for_each(|&id| coverers[id as usize] += 1);
    }
    // Taken from the end. Of equally dear tests the earlier one stays.
    let mut pending = kept.clone();
    pending.sort_unstable_by(|&a, &b| suite.costs[a].total_cmp(&suite.costs[b]).then(a.cmp(&b)));
    while let Some(test) = pending.pop() {
        let is_needed = suite.covers[test].iter().any(|&id| coverers[id as usize] == 1)
            || sequence.dependents(test).any(|later| is_kept[later]);
        if is_kept[test] && !is_needed {
            is_kept[test] = false;
            suite.covers[test].iter().for_each(|&id| coverers[id as usize] -= 1);
            pending.extend(sequence.prerequisites(test));
        }
    }
    kept.retain(|&test| is_kept[test]);
    kept
}

/// A stand-in is the best of at most this many candidates, which bounds the work on requirements that many cover.
const CANDIDATES: usize = 16;

/// For each of the `dropped` tests, a few `kept` tests that between them cover all that it covers.
pub fn stand_ins(matrix: &Matrix, kept: &[usize], dropped: &[usize]) -> Vec<Vec<usize>> {
    let words_of = |tests: &[usize]| Words::new(tests.iter().map(|&test| matrix.covers(test)));
    let (kept_words, dropped_words) = (words_of(kept), words_of(dropped));
    let width = matrix.requirement_count().div_ceil(64);
    let holders = kept_words.places.transposed(width);
    let mut wanted = vec![0u64; width];
    let explain = |index: usize| {
        let mut rarest_first = dropped_words.places[index].to_vec();
        rarest_first.sort_by_key(|&word| holders[word as usize].len());
        dropped_words.of(index).for_each(|(word, mask)| wanted[word] = mask);
        let mut stand_ins = Vec::new();
        for word in rarest_first.into_iter().map(|word| word as usize) {
            while wanted[word] != 0 {
                let gain = |&other: &usize| {
                    kept_words.of(other).map(|(word, mask)| (mask & wanted[word]).count_ones()).sum::<u32>()
                };
                let candidates = holders[word].iter().map(|&other| other as usize);
                let candidates = candidates.filter(|&other| kept_words.mask(other, word) & wanted[word] != 0);
                let Some(best) = candidates.take(CANDIDATES).min_by_key(|other| Reverse(gain(other))) else { break };
                kept_words.of(best).for_each(|(word, mask)| wanted[word] &= !mask);
                stand_ins.push(kept[best]);
            }
            wanted[word] = 0;
        }
        stand_ins
    };
    (0..dropped.len()).map(explain).collect()
}
