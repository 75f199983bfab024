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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::samples::{assert_near, suite};

    #[test]
    fn ce_matches_kapfhammer_and_soffa() {
        let matrix = suite(&[(5.0, &[1, 2]), (10.0, &[1, 2, 3, 5]), (4.0, &[1, 4, 5])]);
        let areas =
            [([0, 1, 2], 36), ([1, 0, 2], 36), ([0, 2, 1], 48), ([1, 2, 0], 41), ([2, 0, 1], 55), ([2, 1, 0], 55)];
        areas.iter().for_each(|(order, area)| assert_near(score(&matrix, order, None).ce, f64::from(*area) / 95.0));
    }

    #[test]
    fn apfd_matches_rothermel() {
        let matrix = suite(&[
            (1.0, &[1, 5]),
            (1.0, &[1, 5, 6, 7]),
            (1.0, &[1, 2, 3, 4, 5, 6, 7]),
            (1.0, &[5]),
            (1.0, &[8, 9, 10]),
        ]);
        let faults = Faults::new(&matrix, &matrix).unwrap();
        for (order, value) in [([0, 1, 2, 3, 4], 0.5), ([4, 3, 2, 1, 0], 0.64), ([2, 4, 1, 0, 3], 0.84)] {
            let scores = score(&matrix, &order, Some(&faults));
            let FaultScores { apfd, apfdc, napfd } = scores.faults.unwrap();
            [scores.aprc, apfd, apfdc, napfd].into_iter().for_each(|metric| assert_near(metric, value));
        }
    }

    #[test]
    fn severities_and_partial_orders() {
        let matrix = suite(&[(2.0, &[1]), (4.0, &[2]), (4.0, &[3])]);
        let mut faults = Faults::new(&matrix, &suite(&[(1.0, &[7]), (1.0, &[]), (1.0, &[8])])).unwrap();
        faults.severities_mut()[1] = 4.0;
        assert_near(score(&matrix, &[0, 1, 2], Some(&faults)).faults.unwrap().apfdc, (9.0 + 4.0 * 2.0) / 50.0);
        let partial = score(&matrix, &[1, 0], Some(&faults));
        assert_near(partial.faults.unwrap().napfd, 0.5 - 2.0 / 4.0 + 0.5 / 4.0);
        assert_near(partial.ce, (6.0 + 4.0) / 30.0);
        assert_near(partial.coverage, 2.0 / 3.0);
    }

    #[test]
    fn empty_suites_and_zero_costs_have_scores() {
        assert_eq!(score(&suite(&[]), &[], None), Scores { ce: 1.0, aprc: 1.0, coverage: 1.0, faults: None });
        let free = suite(&[(0.0, &[1]), (0.0, &[2])]);
        assert_eq!(
            [score(&free, &[0, 1], None).ce, score(&free, &[0], None).ce, score(&free, &[], None).ce],
            [1.0, 0.5, 0.0]
        );
    }
}
