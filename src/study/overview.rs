//! One suite, summed up: what ordering and reducing it would gain, and where its time goes.

use rayon::prelude::*;

use super::call_map::CallMap;
use crate::Result;
use crate::engine::{self, Control, PrioritizeOptions, ReduceOptions, Reduction};
use crate::matrix::Matrix;
use crate::tree::Forest;

/// How many of the slowest tests are looked at closely.
const SLOWEST: usize = 20;
/// How many redundant tests are explained.
const EXPLAINED: usize = 500;

/// The facts behind [`crate::report::suite_page`].
#[derive(Debug)]
pub struct Overview<'a> {
    pub(crate) matrix: &'a Matrix,
    pub(crate) forest: Option<&'a Forest>,
    pub(crate) original: Curve,
    pub(crate) prioritized: Curve,
    /// The reduced suite, itself prioritized.
    pub(crate) reduced: Curve,
    pub(crate) reduction: Reduction,
    /// The dearest tests that the reduction drops, each with the kept tests that stand in for it.
    pub(crate) redundant: Vec<(usize, Vec<usize>)>,
    pub(crate) slowest: Vec<SlowTest>,
    pub(crate) calls: CallMap,
}

/// Coverage against cost, for one order.
#[derive(Debug)]
pub(crate) struct Curve {
    /// The cost so far and the share covered, after each test that covers something new.
    pub steps: Vec<(f64, f64)>,
    /// The tests up to the last such.
    pub tests_needed: usize,
    pub tests: usize,
    pub cost: f64,
    /// Over the whole suite's cost, so that all curves compare.
    pub ce: f64,
}

#[derive(Debug)]
pub(crate) struct SlowTest {
    pub test: usize,
    /// The requirements that no other test covers.
    pub unique: usize,
    /// The share of its requirements that each of the slowest tests covers too.
    pub shared: Vec<f64>,
    /// The test that covers the largest share of its requirements, and that share.
    pub closest: Option<(usize, f64)>,
}

impl<'a> Overview<'a> {
    /// Prioritizes and reduces the suite with the default algorithms. `forest` holds the matrix's trees, if it has any.
    pub fn of(matrix: &'a Matrix, forest: Option<&'a Forest>, control: &Control) -> Result<Self> {
        let prioritized =
            |matrix| engine::prioritize(matrix, None, &PrioritizeOptions::default(), control).map(|found| found.order);
        let (order, reduction) =
            rayon::join(|| prioritized(matrix), || engine::reduce(matrix, &ReduceOptions::default(), control));
        let (order, reduction) = (order?, reduction?);
        let kept = matrix.subset(&reduction.tests);
        let reduced: Vec<usize> = prioritized(&kept)?.into_iter().map(|index| reduction.tests[index]).collect();
        let mut dropped = reduction.dropped(matrix);
        dropped.truncate(EXPLAINED);
        let stand_ins = engine::stand_ins(matrix, &reduction.tests, &dropped);
        Ok(Self {
            matrix,
            forest,
            original: Curve::of(matrix, &engine::original_order(matrix)),
            prioritized: Curve::of(matrix, &order),
            reduced: Curve::of(matrix, &reduced),
            reduction,
            redundant: dropped.into_iter().zip(stand_ins).collect(),
            slowest: slowest(matrix),
            calls: forest.map_or_else(|| CallMap::of_labels(matrix), |forest| CallMap::of_trees(matrix, forest)),
        })
    }
}

impl Curve {
    fn of(matrix: &Matrix, order: &[usize]) -> Self {
        let (mut steps, mut tests_needed, mut cost, mut covered) = (Vec::new(), 0, 0.0, 0);
        for (place, (&test, gain)) in order.iter().zip(engine::new_coverage(matrix, order)).enumerate() {
            cost += matrix.tests()[test].cost;
            covered += gain;
            if gain > 0 {
                steps.push((cost, covered as f64 / matrix.requirement_count() as f64));
                tests_needed = place + 1;
            }
        }
        let mut is_left = vec![true; matrix.tests().len()];
        order.iter().for_each(|&test| is_left[test] = false);
        let whole: Vec<usize> = order.iter().copied().chain((0..is_left.len()).filter(|&test| is_left[test])).collect();
        Self { steps, tests_needed, tests: order.len(), cost, ce: engine::score(matrix, &whole, None).ce }
    }

    /// The cost at which this share is covered.
    pub fn cost_to_cover(&self, share: f64) -> f64 {
        self.steps.iter().find(|step| step.1 >= share).map_or(0.0, |step| step.0)
    }
}

fn slowest(matrix: &Matrix) -> Vec<SlowTest> {
    let tests = matrix.tests();
    let mut chosen: Vec<usize> = (0..tests.len()).collect();
    chosen.sort_by(|&a, &b| tests[b].cost.total_cmp(&tests[a].cost));
    chosen.truncate(SLOWEST);
    let coverers = matrix.rows().transposed(matrix.requirement_count());
    let examine = |&test: &usize| {
        let (mut common, mut unique) = (vec![0u32; tests.len()], 0);
        for &requirement in matrix.covers(test) {
            let others = &coverers[requirement as usize];
            unique += usize::from(others.len() == 1);
            others.iter().for_each(|&other| common[other as usize] += 1);
        }
        let share = |other: usize| f64::from(common[other]) / f64::from(common[test].max(1));
        let others = (0..tests.len()).filter(|&other| other != test && common[other] > 0);
        let closest = others.min_by(|&a, &b| common[b].cmp(&common[a]).then(tests[a].cost.total_cmp(&tests[b].cost)));
        SlowTest {
            test,
            unique,
            shared: chosen.iter().map(|&other| share(other)).collect(),
            closest: closest.map(|other| (other, share(other))),
        }
    };
    chosen.par_iter().map(examine).collect()
}
