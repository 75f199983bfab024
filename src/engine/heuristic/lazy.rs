//! Finds the best test without judging every test again.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::engine::Metric;

/// A test's worth by some metric. More is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merit(pub f64);

impl Merit {
    /// `None` for a test that adds nothing.
    pub fn of(metric: Metric, gain: u32, cost: f64) -> Option<Self> {
        (gain > 0).then(|| match metric {
            Metric::Ratio => Self(f64::from(gain) / cost.abs()),
            Metric::Coverage => Self(f64::from(gain)),
            Metric::Cost => Self(0.0 - cost),
        })
    }
}

impl Eq for Merit {}

impl Ord for Merit {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Merit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A key and its test. Of equal keys the earlier test is greater.
pub type Entry<Key> = (Key, Reverse<usize>);

/// Tests by a key that can only fall (Minoux 1978). An old key is then an upper bound, so only the top needs
/// bringing up to date.
pub struct LazyQueue<Key>(BinaryHeap<Entry<Key>>);

impl<Key: Ord> LazyQueue<Key> {
    /// The tests that have a key.
    pub fn new(tests: impl IntoIterator<Item = usize>, mut key: impl FnMut(usize) -> Option<Key>) -> Self {
        Self(tests.into_iter().filter_map(|test| Some((key(test)?, Reverse(test)))).collect())
    }

    pub fn peek(&self) -> Option<&Entry<Key>> {
        self.0.peek()
    }

    pub fn push(&mut self, key: Key, test: usize) {
        self.0.push((key, Reverse(test)));
    }

    /// Removes the test whose present key is best. A test with no key is discarded.
    pub fn pop(&mut self, mut key: impl FnMut(usize) -> Option<Key>) -> Option<usize> {
        while !self.0.is_empty() {
            if let Some(test) = self.refresh_top(&mut key) {
                return Some(test);
            }
        }
        None
    }

    /// Brings the top up to date, and removes it if it already was.
    pub fn refresh_top(&mut self, key: impl FnOnce(usize) -> Option<Key>) -> Option<usize> {
        let mut top = self.0.peek_mut()?;
        let test = top.1.0;
        match key(test) {
            Some(key) if key >= top.0 => return Some(PeekMut::pop(top).1.0),
            Some(key) => top.0 = key,
            None => _ = PeekMut::pop(top),
        }
        None
    }
}
