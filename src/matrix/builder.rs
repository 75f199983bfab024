//! Builds a matrix test by test.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::coverage::Legend;
use super::labels::Labels;
use super::{Lists, Matrix, Sequence, Test};
use crate::{Error, Result};

/// Grows a [`Matrix`].
///
/// ```
/// # fn main() -> callgrove::Result<()> {
/// let mut builder = callgrove::matrix::MatrixBuilder::default();
/// let parse = builder.requirement(["src/parse.rs", "12"]);
/// let print = builder.requirement(["src/print.rs", "40"]);
/// builder.test("reads", 0.2, [parse], &[]);
/// builder.test("round_trips", 0.5, [parse, print], &["reads".to_owned()]);
/// let matrix = builder.finish()?;
/// assert_eq!(matrix.label(matrix.covers(1)[1]), ["src/print.rs", "40"]);
/// # Ok(()) }
/// ```
#[derive(Debug, Default)]
pub struct MatrixBuilder {
    pub(super) labels: Labels,
    tests: Vec<Test>,
    covers: Lists,
    after: Vec<Vec<String>>,
}

impl MatrixBuilder {
    /// The key of the requirement with this label, for [`test`](Self::test). Equal labels get equal keys.
    /// A key is not the requirement's id in the finished matrix, which leaves out what no test covers.
    pub fn requirement(&mut self, label: impl IntoIterator<Item = impl AsRef<str>>) -> u32 {
        label.into_iter().fold(Labels::EMPTY, |prefix, word| {
            let word = self.labels.word(word.as_ref());
            self.labels.extend(prefix, word)
        })
    }

    /// Adds a test. `covers` holds keys in any order, with repeats or not. `after` names the tests that must
    /// run before it; those that are never added are passed over.
    pub fn test(
        &mut self,
        name: impl Into<String>,
        cost: f64,
        covers: impl IntoIterator<Item = u32>,
        after: &[String],
    ) {
        self.tests.push(Test { name: name.into(), cost });
        self.covers.push_set(&mut covers.into_iter().collect());
        self.after.push(after.to_vec());
    }

    /// The matrix. Fails on a repeated name, a negative or NaN cost, an unknown key, or a cycle of prerequisites.
    pub fn finish(self) -> Result<Matrix> {
        let mut names = FxHashSet::default();
        for (Test { name, cost }, covers) in self.tests.iter().zip(self.covers.iter()) {
            if !names.insert(name) {
                return Err(Error::Usage(format!("two tests are named `{name}`")));
            }
            if !Test::is_cost(*cost) {
                return Err(Error::Usage(format!(
                    "test `{name}` costs {cost:?}; a cost is a finite number, 0 or more"
                )));
            }
            if covers.last().is_some_and(|&key| key as usize >= self.labels.len()) {
                return Err(Error::Usage(format!("test `{name}` covers a requirement that was never added")));
            }
        }
        let sequence = Sequence::new(self.tests.iter().zip(&self.after).map(|(test, after)| (&*test.name, &**after)))?;
        Ok(Matrix::new(self.tests, self.covers, sequence, Arc::new(Legend::Words(self.labels))))
    }
}
