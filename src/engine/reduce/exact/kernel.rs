//! A part of a suite, numbered afresh so that it is quick to go through.

use std::borrow::Cow;

use petgraph::unionfind::UnionFind;

use crate::engine::suite::Suite;
use crate::matrix::Lists;

pub struct Kernel {
    pub suite: Suite<'static>,
    /// Each test's index in the suite that this was cut from.
    pub origins: Vec<usize>,
}

impl Kernel {
    /// The wanted requirements, and those of `tests` that cover any. Also returns each requirement's old id.
    pub fn new(
        suite: &Suite,
        tests: impl IntoIterator<Item = usize>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> (Self, Vec<usize>) {
        let wanted: Vec<_> = (0..suite.requirements).filter(|&id| is_wanted(id)).collect();
        let mut new_ids = vec![Lists::DROPPED; suite.requirements];
        wanted.iter().zip(0..).for_each(|(&old, new)| new_ids[old] = new);
        (Self::renumbered(suite, tests, &new_ids, wanted.len()), wanted)
    }

    fn renumbered(suite: &Suite, tests: impl IntoIterator<Item = usize>, new_ids: &[u32], requirements: usize) -> Self {
        let (mut covers, mut origins) = (Lists::default(), Vec::new());
        for test in tests {
            if suite.covers[test].iter().any(|&id| new_ids[id as usize] != Lists::DROPPED) {
                covers.push_renamed(&suite.covers[test], new_ids);
                origins.push(test);
            }
        }
        let costs = origins.iter().map(|&test| suite.costs[test]).collect();
        Self { suite: Suite { covers: Cow::Owned(covers), requirements, costs }, origins }
    }

    /// The parts that share no requirement. Their origins are in the suite that this was cut from.
    pub fn into_parts(self) -> Vec<Self> {
        let mut groups = UnionFind::new(self.suite.requirements);
        self.suite.covers.iter().for_each(|row| row.iter().for_each(|&id| _ = groups.union(row[0], id)));
        let leaders = groups.into_labeling();
        let mut sizes = vec![0; leaders.len()];
        let mut new_ids = Vec::new();
        for &leader in &leaders {
            new_ids.push(sizes[leader as usize]);
            sizes[leader as usize] += 1;
        }
        let leader = |test: usize| leaders[self.suite.covers[test][0] as usize] as usize;
        let mut tests = Vec::from_iter(0..self.suite.len());
        tests.sort_by_key(|&test| (sizes[leader(test)], leader(test)));
        let part = |tests: &[usize]| {
            let mut part =
                Self::renumbered(&self.suite, tests.iter().copied(), &new_ids, sizes[leader(tests[0])] as usize);
            part.origins.iter_mut().for_each(|origin| *origin = self.origins[*origin]);
            part
        };
        tests.chunk_by(|&a, &b| leader(a) == leader(b)).map(part).collect()
    }

    pub fn origins_of(&self, tests: &[usize]) -> Vec<usize> {
        tests.iter().map(|&test| self.origins[test]).collect()
    }
}
