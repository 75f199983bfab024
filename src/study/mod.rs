//! Comparing techniques: make suites with [`Recipe`], run a [`Design`] on them, and draw an [`Analysis`] from the
//! results. [`Overview`] sums up a single suite.

pub(crate) mod analysis;
pub(crate) mod call_map;
mod design;
pub(crate) mod overview;
mod results;
mod run;
mod subject;
mod synth;

pub use analysis::{Analysis, Dataset, Question};
pub use design::Design;
pub use overview::Overview;
pub use run::{Shard, Tally, run};
pub use synth::{CostDistribution, Recipe, Synthetic};

/// Every way to take one value from each list. The last list varies fastest.
fn product<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |prefixes, list| {
        let extended =
            prefixes.iter().flat_map(|prefix| list.iter().map(|value| [prefix, std::slice::from_ref(value)].concat()));
        extended.collect()
    })
}
