//! The marks that a test set in one module: the functions that it entered, then the edges that it took.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A sorted set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks(Vec<u32>);

impl Marks {
    pub fn within(&self, range: Range<u32>) -> &[u32] {
        let rest = &self.0[self.0.partition_point(|&mark| mark < range.start)..];
        &rest[..rest.partition_point(|&mark| mark < range.end)]
    }

    pub fn contains(&self, mark: u32) -> bool {
        self.0.binary_search(&mark).is_ok()
    }

    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }
}

impl FromIterator<u32> for Marks {
    fn from_iter<I: IntoIterator<Item = u32>>(marks: I) -> Self {
        let mut marks: Vec<_> = marks.into_iter().collect();
        marks.sort();
        marks.dedup();
        Self(marks)
    }
}

/// Stored as the steps between marks, which are small.
impl Serialize for Marks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        serializer.collect_seq(self.0.iter().map(|&mark| mark - std::mem::replace(&mut last, mark)))
    }
}

impl<'de> Deserialize<'de> for Marks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut marks = Vec::<u32>::deserialize(deserializer)?;
        (1..marks.len()).for_each(|index| marks[index] = marks[index].saturating_add(marks[index - 1]));
        Ok(Self(marks))
    }
}
