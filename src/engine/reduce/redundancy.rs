//! Tests that others make needless.

use crate::engine::bits::Bits;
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
const CANDIDATES: usize = 32;

/// For each of the `dropped` tests, a few `kept` tests that between them cover all that it covers.
pub fn stand_ins(matrix: &Matrix, kept: &[usize], dropped: &[usize]) -> Vec<Vec<usize>> {
    let suite = Suite::timed(matrix).subset(kept);
    let (bits, coverers) = (Bits::new(&suite), suite.coverers());
    // Whatever the dropped test does not cover counts as covered already.
    let mut covered: Vec<u64> = bits.nothing().iter().map(|word| !word).collect();
    let place = |id: u32| (id as usize / 64, 1 << (id % 64));
    let explain = |&test: &usize| {
        let mut rarest_first = matrix.covers(test).to_vec();
        rarest_first.sort_by_key(|&id| coverers[id as usize].len());
        rarest_first.iter().map(|&id| place(id)).for_each(|(word, bit)| covered[word] &= !bit);
        let mut stand_ins = Vec::new();
        for id in rarest_first {
            let (word, bit) = place(id);
            if covered[word] & bit == 0 {
                let candidates = coverers[id as usize].iter().take(CANDIDATES).rev();
                if let Some(&best) = candidates.max_by_key(|&&other| bits.gain(other as usize, &covered)) {
                    bits.strike(best as usize, &mut covered);
                    stand_ins.push(kept[best as usize]);
                }
                covered[word] |= bit;
            }
        }
        stand_ins
    };
    dropped.iter().map(explain).collect()
}
