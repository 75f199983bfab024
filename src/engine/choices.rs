//! The named values that options choose among.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// How a heuristic judges a test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// Most new coverage for its cost
    #[default]
    Ratio,
    /// Most new coverage
    Coverage,
    /// Least cost
    Cost,
}

/// What a reduction makes small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Objective {
    /// The kept tests' total cost
    #[default]
    Time,
    /// The number of kept tests
    Count,
}

/// A way to reduce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reducer {
    /// Exact, but stops after a second or two of work
    #[default]
    Auto,
    /// The proven optimum, however long it takes
    Exact,
    /// Take the best test, strike what it covers, repeat
    Greedy,
    /// Take the best pair of tests
    #[value(name = "2-optimal")]
    #[serde(rename = "2-optimal")]
    TwoOptimal,
    /// Take the best --k tests
    KWay,
    /// Rarely covered requirements first (Harrold, Gupta and Soffa)
    Hgs,
    /// Discard what is dominated, and be greedy only when stuck (Tallam and Gupta)
    DelayedGreedy,
}

/// A way to prioritize.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prioritizer {
    /// Greedy, then a brief local search with random kicks
    #[default]
    Auto,
    /// The greedy reduction, repeated on the tests that are left
    Greedy,
    /// One sort by the metric
    Total,
    /// The 2-optimal reduction, repeated
    #[value(name = "2-optimal")]
    #[serde(rename = "2-optimal")]
    TwoOptimal,
    /// The k-way reduction, repeated
    KWay,
    /// The HGS reduction, repeated
    Hgs,
    /// The delayed-greedy reduction, repeated
    DelayedGreedy,
    /// Evolve a population of orders
    Genetic,
    /// Move tests until no move helps
    HillClimbing,
    /// Move tests at random, ever less willing to lose
    Annealing,
    /// The best of --evaluations random orders
    Random,
    /// The order as given
    Original,
    /// The order as given, backwards
    Reverse,
}

/// What an order should make large.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fitness {
    /// Requirements covered against time
    #[default]
    Ce,
    /// Requirements covered against the number of tests
    Aprc,
    /// Faults revealed against the number of tests
    Apfd,
    /// Severity of faults revealed against time
    Apfdc,
}

/// Where a search starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// From the greedy order
    #[default]
    Greedy,
    /// From chance
    Random,
}

/// How two orders make a third.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Crossover {
    /// Cycle
    Cx,
    /// Maximal preservative
    Mpx,
    /// Order
    Ox1,
    /// Order-based
    Ox2,
    /// Partially mapped
    Pmx,
    /// Position-based
    #[default]
    Pos,
    /// Voting: keep where the parents agree, and fill the rest at random
    Vr,
}

/// How an order changes by chance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mutation {
    /// Move a run
    Dm,
    /// Swap two tests
    #[default]
    Em,
    /// Move one test
    Ism,
    /// Move a run and reverse it
    Ivm,
    /// Reverse a run in place
    Sim,
    /// Shuffle a run
    Sm,
}
