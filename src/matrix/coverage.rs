//! The matrix itself.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::labels::Labels;
use super::{Lists, Sequence};

/// A test as the matrix knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// Its name, unique in the matrix.
    pub name: String,
    /// Its time in seconds, or any other cost. Finite and not negative.
    pub cost: f64,
}

impl Test {
    /// Whether a number can be a cost. The upper limit keeps every sum and product finite.
    pub(crate) fn is_cost(cost: f64) -> bool {
        (0.0..=1e100).contains(&cost)
    }
}

/// Which tests cover which requirements. Make one with a [`MatrixBuilder`](super::MatrixBuilder),
/// [`Matrix::from_forest`] or [`format::matrix::read`](crate::format::matrix::read).
///
/// A test is known by its index in the original order, and a requirement by an id below
/// [`requirement_count`](Self::requirement_count). Every requirement is covered by some test.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    tests: Vec<Test>,
    covers: Lists,
    sequence: Sequence,
    /// Each requirement's key into `legend`.
    keys: Vec<u32>,
    legend: Arc<Legend>,
}

/// What keys stand for.
#[derive(Debug, Default)]
pub(super) enum Legend {
    /// Each key is its own label.
    #[default]
    Plain,
    Numbers(Vec<u64>),
    Words(Labels),
}

impl Matrix {
    /// `covers` holds each test's keys, sorted. Keys that are in use become requirements `0..`, in the same order.
    pub(super) fn new(tests: Vec<Test>, mut covers: Lists, sequence: Sequence, legend: Arc<Legend>) -> Self {
        let keys = close_gaps(&mut covers);
        Self { tests, covers, sequence, keys, legend }
    }

    /// A matrix whose requirements are labelled by the numbers in `covers`, which are sorted.
    pub(crate) fn numbered(tests: Vec<Test>, covers: Lists) -> Self {
        Self::new(tests, covers, Sequence::default(), Arc::default())
    }

    /// A matrix in which `covers`, sorted, uses every index into `numbers`, the requirements' labels.
    pub(crate) fn numbered_by(tests: Vec<Test>, covers: Lists, numbers: Vec<u64>) -> Self {
        let keys = (0..numbers.len() as u32).collect();
        Self { tests, covers, sequence: Sequence::default(), keys, legend: Arc::new(Legend::Numbers(numbers)) }
    }

    /// The tests, in their original order.
    pub fn tests(&self) -> &[Test] {
        &self.tests
    }

    /// The requirements that a test covers, sorted.
    pub fn covers(&self, test: usize) -> &[u32] {
        &self.covers[test]
    }

    /// The number of requirements.
    pub fn requirement_count(&self) -> usize {
        self.keys.len()
    }

    /// The number of pairs of a test and a requirement that it covers.
    pub fn entry_count(&self) -> usize {
        self.covers.items().len()
    }

    /// What a requirement stands for, such as a path's frames, root first.
    pub fn label(&self, requirement: u32) -> Vec<Cow<'_, str>> {
        let key = self.keys[requirement as usize];
        match &*self.legend {
            Legend::Numbers(numbers) => vec![numbers[key as usize].to_string().into()],
            Legend::Words(labels) => labels.spell(key).into_iter().map(Cow::Borrowed).collect(),
            Legend::Plain => vec![key.to_string().into()],
        }
    }

    /// Which tests must run before which.
    pub fn sequence(&self) -> &Sequence {
        &self.sequence
    }

    /// The cost of the whole suite.
    pub fn total_cost(&self) -> f64 {
        self.tests.iter().fold(0.0, |sum, test| sum + test.cost)
    }

    /// The cost of some tests.
    pub fn cost_of(&self, tests: &[usize]) -> f64 {
        tests.iter().fold(0.0, |sum, &test| sum + self.tests[test].cost)
    }

    /// The names of some tests.
    pub fn names_of(&self, tests: &[usize]) -> Vec<&str> {
        tests.iter().map(|&test| self.tests[test].name.as_str()).collect()
    }

    /// The matrix of only these tests, in this order, and of what they cover. No test may be given twice.
    pub fn subset(&self, tests: &[usize]) -> Self {
        self.rearranged(tests.iter().map(|&test| (self.tests[test].clone(), Some(test))))
    }

    /// A matrix of other tests, each of which takes the row of one of this matrix's, or covers nothing.
    pub(crate) fn rearranged(&self, rows: impl Iterator<Item = (Test, Option<usize>)>) -> Self {
        let (tests, sources): (Vec<_>, Vec<_>) = rows.unzip();
        let row = |source: &Option<usize>| source.map_or(&[][..], |test| self.covers(test));
        let covers = sources.iter().map(|source| row(source).iter().map(|&id| self.keys[id as usize])).collect();
        Self::new(tests, covers, self.sequence.rearranged(&sources), self.legend.clone())
    }

    pub(crate) fn rows(&self) -> &Lists {
        &self.covers
    }

    pub(crate) fn index_by_name(&self) -> FxHashMap<&str, usize> {
        self.tests.iter().enumerate().map(|(index, test)| (test.name.as_str(), index)).collect()
    }
}

/// Replaces each key by its rank among the distinct keys, and returns those.
fn close_gaps(covers: &mut Lists) -> Vec<u32> {
    let span = covers.iter().filter_map(<[u32]>::last).max().map_or(0, |&largest| largest as usize + 1);
    let items = covers.items_mut();
    if span > 8 * items.len() {
        // A table with a slot for each key would outweigh the matrix.
        let mut keys = items.to_vec();
        keys.sort_unstable();
        keys.dedup();
        items.iter_mut().for_each(|item| *item = keys.partition_point(|key| key < item) as u32);
        return keys;
    }
    let mut ranks = vec![0; span];
    items.iter().for_each(|&key| ranks[key as usize] = 1);
    let keys: Vec<u32> = (0..span).filter(|&key| ranks[key] == 1).map(|key| key as u32).collect();
    keys.iter().zip(0..).for_each(|(&key, rank)| ranks[key as usize] = rank);
    items.iter_mut().for_each(|item| *item = ranks[*item as usize]);
    keys
}
