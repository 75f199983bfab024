//! How good an order is.
//!
//! Each metric is the mean, over requirements or faults, of the share of the run that is still to come when one is
//! first covered. An order may leave tests out; it is then judged as the start of a run of the whole suite, and
//! what it never covers earns nothing.

use serde::Serialize;

use crate::matrix::{Faults, Matrix};

/// The metrics of an order, each from 0 to 1. With nothing to cover, each is 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// Coverage effectiveness: requirements covered against time.
    pub ce: f64,
    /// Requirements covered against the number of tests.
    pub aprc: f64,
    /// The share of requirements that the order covers at all.
    pub coverage: f64,
    /// Present if faults were given.
    #[serde(flatten)]
    pub faults: Option<FaultScores>,
}

/// The metrics that need known faults.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FaultScores {
    /// Faults revealed against the number of tests.
    pub apfd: f64,
    /// Severity revealed against time.
    pub apfdc: f64,
    /// APFD over only the tests in the order.
    pub napfd: f64,
}

/// Scores an order of distinct tests.
pub fn score(matrix: &Matrix, order: &[usize], faults: Option<&Faults>) -> Scores {
    let (time, count) = (matrix.total_cost(), matrix.tests().len() as f64);
    let (timed, counted) = (|test: usize| matrix.tests()[test].cost, |_| 1.0);
    let covering = Curve::new(matrix, order, |_| 1.0);
    Scores {
        ce: covering.area(timed, time, 0.0),
        aprc: covering.area(counted, count, 0.5),
        coverage: covering.area(|_| 0.0, 0.0, 0.0),
        faults: faults.map(|faults| {
            let revealing = Curve::new(faults.matrix(), order, |_| 1.0);
            FaultScores {
                apfd: revealing.area(counted, count, 0.5),
                apfdc: Curve::new(faults.matrix(), order, |fault| faults.severities()[fault]).area(timed, time, 0.5),
                napfd: revealing.area(counted, order.len() as f64, 0.5),
            }
        }),
    }
}

/// How many requirements each test of an order is the first to cover.
pub fn new_coverage(matrix: &Matrix, order: &[usize]) -> Vec<usize> {
    Curve::new(matrix, order, |_| 1.0).gains.into_iter().map(|gain| gain as usize).collect()
}

struct Curve<'a> {
    order: &'a [usize],
    /// The weight that each test of the order is the first to cover.
    gains: Vec<f64>,
    total: f64,
}

impl<'a> Curve<'a> {
    fn new(matrix: &Matrix, order: &'a [usize], weight: impl Fn(usize) -> f64) -> Self {
        let mut covered = vec![false; matrix.requirement_count()];
        let mut left = covered.len();
        let mut gains = vec![0.0; order.len()];
        for (gain, &test) in gains.iter_mut().zip(order) {
            if left == 0 {
                break;
            }
            for &id in matrix.covers(test) {
                if !covered[id as usize] {
                    covered[id as usize] = true;
                    *gain += weight(id as usize);
                    left -= 1;
                }
            }
        }
        Self { order, gains, total: (0..covered.len()).map(weight).sum() }
    }

    /// The share of the ideal area in a run of this `length`. `credit` is the share of its own cost for which a
    /// test's coverage already counts.
    fn area(&self, cost: impl Fn(usize) -> f64, length: f64, credit: f64) -> f64 {
        let (mut elapsed, mut area, mut covered) = (0.0, 0.0, 0.0);
        for (&test, gain) in self.order.iter().zip(&self.gains) {
            elapsed += cost(test);
            area += gain * (length - elapsed + credit * cost(test));
            covered += gain;
        }
        match (self.total, length) {
            (0.0, _) => 1.0,
            (total, 0.0) => covered / total,
            (total, length) => (area / (total * length)).clamp(0.0, 1.0),
        }
    }
}
