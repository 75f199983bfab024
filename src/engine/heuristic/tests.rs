//! Each fast rule against a plain reading of it.

use std::cmp::Reverse;

use super::*;
use crate::engine::Control;
use crate::engine::samples::{Shape, covered_by, is_cover, suite};
use crate::matrix::Matrix;

const METRICS: [Metric; 3] = [Metric::Ratio, Metric::Coverage, Metric::Cost];

/// Dense and narrow, sparse and wide, and full of twins.
fn samples() -> impl Iterator<Item = (Matrix, Metric)> {
    let shapes = [(Shape::new(11, 14, 0.25), 30), (Shape::new(9, 3, 0.4), 12), (Shape::new(12, 90, 0.1), 6)];
    let matrices = shapes.into_iter().flat_map(|(shape, count)| (0..count).map(move |seed| shape.sample(seed)));
    matrices.flat_map(|matrix| METRICS.map(|metric| (matrix.clone(), metric)))
}

fn cover(rule: Rule, matrix: &Matrix, metric: Metric) -> Vec<usize> {
    rule.cover(&Suite::timed(matrix), metric, &Clock::start(&Control::default(), None))
}

fn gain(matrix: &Matrix, chosen: &[usize], group: &[usize]) -> usize {
    covered_by(matrix, group).difference(&covered_by(matrix, chosen)).count()
}

fn worth(metric: Metric, gain: usize, cost: f64) -> f64 {
    match metric {
        Metric::Ratio => gain as f64 / cost,
        Metric::Coverage => gain as f64,
        Metric::Cost => -cost,
    }
}

/// The first of the items with the greatest key.
fn first_best<T, K: PartialOrd>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Option<T> {
    items.into_iter().reduce(|best, next| if key(&next) > key(&best) { next } else { best })
}

fn combinations(items: &[usize], size: usize) -> Vec<Vec<usize>> {
    let from = |at: usize| {
        combinations(&items[at + 1..], size - 1).into_iter().map(move |rest| [vec![items[at]], rest].concat())
    };
    if size == 0 { vec![Vec::new()] } else { (0..items.len()).flat_map(from).collect() }
}

fn plain_k_way(matrix: &Matrix, metric: Metric, k: usize, tests: &[usize]) -> Vec<usize> {
    let mut chosen = Vec::new();
    loop {
        let judge = |group: &[usize]| worth(metric, gain(matrix, &chosen, group), matrix.cost_of(group));
        let mut useful: Vec<_> = tests.iter().copied().filter(|&test| gain(matrix, &chosen, &[test]) > 0).collect();
        if useful.is_empty() {
            return chosen;
        }
        useful.sort_by(|&a, &b| judge(&[b]).partial_cmp(&judge(&[a])).unwrap());
        let groups = combinations(&useful, k.min(useful.len())).into_iter().map(|group| (judge(&group), group));
        for test in first_best(groups, |(worth, _)| *worth).unwrap().1 {
            if gain(matrix, &chosen, &[test]) > 0 {
                chosen.push(test);
            }
        }
    }
}

#[test]
fn greedy_and_k_way_match_enumeration() {
    for (matrix, metric) in samples() {
        let all = others(matrix.tests().len(), &[]);
        assert_eq!(cover(Rule::Greedy, &matrix, metric), plain_k_way(&matrix, metric, 1, &all));
        for k in 1..=3 {
            assert_eq!(cover(Rule::KWay(k), &matrix, metric), plain_k_way(&matrix, metric, k, &all), "{metric:?} {k}");
        }
    }
}

#[test]
fn an_order_is_one_cover_after_another() {
    for (matrix, metric) in samples() {
        for (rule, k) in [(Rule::Greedy, 1), (Rule::KWay(2), 2)] {
            let (count, mut expected) = (matrix.tests().len(), Vec::new());
            for _ in 0..count {
                expected.extend(plain_k_way(&matrix, metric, k, &others(count, &expected)));
            }
            expected.extend(others(count, &expected));
            assert_eq!(rule.order(&Suite::timed(&matrix), metric, &Clock::start(&Control::default(), None)), expected);
        }
    }
}

#[test]
fn hgs_matches_its_rule() {
    for (matrix, metric) in samples() {
        let tests = 0..matrix.tests().len();
        let size = |id: &u32| tests.clone().filter(|&test| matrix.covers(test).contains(id)).count();
        let mut chosen = Vec::new();
        while !is_cover(&matrix, &chosen) {
            let marked = covered_by(&matrix, &chosen);
            let judge = |test: usize| {
                let mut counts = vec![0; tests.len() + 1];
                matrix.covers(test).iter().filter(|id| !marked.contains(id)).for_each(|id| counts[size(id)] += 1);
                let worth = worth(metric, counts.iter().sum(), matrix.cost_of(&[test]));
                (counts, worth, Reverse(test))
            };
            chosen.push(first_best(tests.clone().map(judge), Clone::clone).unwrap().2.0);
        }
        assert_eq!(cover(Rule::Hgs, &matrix, metric), chosen);
    }
}

#[test]
fn delayed_greedy_avoids_the_trap_in_tallam_and_gupta() {
    let matrix = suite(&[(1.0, &[1, 2, 3]), (1.0, &[1, 4]), (1.0, &[2, 5]), (1.0, &[3, 6]), (1.0, &[5])]);
    assert_eq!(cover(Rule::Greedy, &matrix, Metric::Coverage), [0, 1, 2, 3]);
    assert_eq!(others(5, &cover(Rule::DelayedGreedy, &matrix, Metric::Coverage)), [0, 4]);
}

#[test]
fn delayed_greedy_keeps_a_cheaper_subset_only_where_cost_counts() {
    let matrix = suite(&[(1.0, &[1]), (1.0, &[2]), (9.0, &[1, 2]), (9.0, &[1, 2])]);
    assert_eq!(cover(Rule::DelayedGreedy, &matrix, Metric::Coverage), [2]);
    assert_eq!(cover(Rule::DelayedGreedy, &matrix, Metric::Ratio), [0, 1]);
}

#[test]
fn shrinking_stops_only_when_no_rule_applies() {
    for seed in 0..200 {
        let matrix = Shape::new(14, 12, 0.3).sample(seed);
        let (suite, control) = (Suite::timed(&matrix), Control::default());
        let mut table = dominance::Shrinking::new(&suite);
        assert!(table.shrink(&mut crate::engine::control::Effort::new(&Clock::start(&control, None), u64::MAX)));
        let tests: Vec<_> = (0..suite.len()).filter(|&test| table.is_open(test)).collect();
        let wanted: Vec<_> = (0..suite.requirements).filter(|&id| table.is_wanted(id)).collect();
        let covers = |test: usize, id: usize| matrix.covers(test).contains(&(id as u32));
        for &a in &wanted {
            assert!(tests.iter().filter(|&&test| covers(test, a)).count() > 1);
            assert!(wanted.iter().all(|&b| a == b || tests.iter().any(|&test| covers(test, a) && !covers(test, b))));
        }
        for &a in &tests {
            let differs = |b: usize| wanted.iter().any(|&id| covers(a, id) && !covers(b, id));
            assert!(tests.iter().all(|&b| a == b || suite.costs[a] < suite.costs[b] || differs(b)));
        }
    }
}

#[test]
fn sparse_and_dense_bits_count_alike() {
    for shape in
        [Shape::new(20, 300, 0.3), Shape::new(20, 900, 0.3), Shape::new(20, 2000, 0.3), Shape::new(900, 4000, 0.002)]
    {
        let matrix = shape.sample(1);
        let (bits, order) = (Bits::new(&Suite::timed(&matrix)), Vec::from_iter(0..20));
        let expected: Vec<_> = order.iter().map(|&test| gain(&matrix, &order[..test], &[test]) as u32).collect();
        let mut covered = bits.nothing();
        for &test in &order {
            assert_eq!([bits.gain(test, &covered), bits.strike(test, &mut covered)], [expected[test]; 2]);
        }
        let collect = |gains: Vec<u32>, _, gain| [gains, vec![gain]].concat();
        assert_eq!(bits.fold(&Vec::from_iter(0..20), u32::MAX, &mut covered, collect), expected);
    }
}
