use std::time::Duration;

use clap::ValueEnum;

use super::*;
use crate::engine::Metric;
use crate::engine::samples::{Shape, assert_near, closed_subsets, covered_by, families, is_cover, is_runnable, suite};

fn run(matrix: &Matrix, options: ReduceOptions) -> Reduction {
    let reduction = reduce(matrix, &options, &Control::default()).unwrap();
    assert!(is_cover(matrix, &reduction.tests) && is_runnable(matrix, &reduction.tests), "{options:?}");
    reduction
}

/// The least cost of each set of requirements, built up one test at a time.
fn cheapest_by_table(matrix: &Matrix) -> f64 {
    let mut least = vec![f64::INFINITY; 1 << matrix.requirement_count()];
    least[0] = 0.0;
    for (index, test) in matrix.tests().iter().enumerate() {
        let mask: usize = matrix.covers(index).iter().map(|id| 1 << id).sum();
        (0..least.len()).for_each(|set| least[set | mask] = least[set | mask].min(least[set] + test.cost));
    }
    least[least.len() - 1]
}

#[test]
fn exact_matches_brute_force_with_and_without_prerequisites() {
    for seed in 0..150 {
        let matrix = Shape::new(9, 12, 0.3).linked(if seed % 2 == 0 { 0.0 } else { 0.5 }).sample(seed);
        let covers: Vec<_> = closed_subsets(&matrix).filter(|tests| is_cover(&matrix, tests)).collect();
        let cheapest = run(&matrix, ReduceOptions::default());
        assert_near(cheapest.cost, covers.iter().map(|tests| matrix.cost_of(tests)).fold(f64::INFINITY, f64::min));
        let fewest = run(&matrix, ReduceOptions { objective: Objective::Count, ..Default::default() });
        assert_eq!(Some(fewest.tests.len()), covers.iter().map(Vec::len).min());
        assert!(cheapest.optimal && fewest.optimal && cheapest.lower_bound == cheapest.cost);
    }
}

#[test]
fn exact_matches_a_table_where_it_has_to_branch() {
    for seed in 0..45 {
        let matrix = Shape::new(45, 14, 0.2).sample(seed);
        let reduction = run(&matrix, ReduceOptions { algorithm: Reducer::Exact, ..Default::default() });
        assert_near(reduction.cost, cheapest_by_table(&matrix));
        assert!(reduction.optimal);
    }
}

#[test]
fn many_chains_need_no_branching() {
    // In each of 100 groups, two cheap steps in sequence lose narrowly to one test that stands alone.
    let mut builder = crate::matrix::MatrixBuilder::default();
    for group in 0..100 {
        let key = builder.requirement([group.to_string()]);
        builder.test(format!("first {group}"), 3.0, [], &[]);
        builder.test(format!("second {group}"), 1.0, [key], &[format!("first {group}")]);
        builder.test(format!("alone {group}"), 3.5, [key], &[]);
    }
    let reduction = run(&builder.finish().unwrap(), ReduceOptions::default());
    assert_eq!((reduction.cost, reduction.optimal), (350.0, true));
}

#[test]
fn independent_parts_add_up() {
    // Each triangle needs two of its three sides, though half of each would do.
    let sides: Vec<_> = (0..60).map(|side| [side, side / 3 * 3 + (side + 1) % 3]).collect();
    let reduction = run(&suite(&Vec::from_iter(sides.iter().map(|ends| (1.5, &ends[..])))), ReduceOptions::default());
    assert_eq!((reduction.cost, reduction.optimal), (60.0, true));
}

#[test]
fn every_algorithm_gives_a_minimal_cover_and_a_true_bound() {
    for seed in 0..24 {
        let matrix = Shape::new(16, 20, 0.2).linked(if seed % 2 == 0 { 0.0 } else { 0.3 }).sample(seed);
        let optimum = run(&matrix, ReduceOptions::default()).cost;
        for (&algorithm, &metric) in
            Reducer::value_variants().iter().flat_map(|a| Metric::value_variants().iter().map(move |m| (a, m)))
        {
            for time_limit in [None, Some(Duration::ZERO)] {
                let found = run(&matrix, ReduceOptions { algorithm, metric, time_limit, ..Default::default() });
                assert!(found.lower_bound <= optimum + 1e-9 && optimum <= found.cost + 1e-9);
                assert!(!found.optimal || found.cost <= optimum + 1e-9);
                for place in 0..found.tests.len() {
                    let fewer = [&found.tests[..place], &found.tests[place + 1..]].concat();
                    assert!(!is_cover(&matrix, &fewer) || !is_runnable(&matrix, &fewer));
                }
            }
        }
    }
}

#[test]
fn a_search_that_runs_out_of_work_repeats_on_any_number_of_threads() {
    let matrix = Shape::new(400, 150, 0.04).sample(1);
    let search = |threads: usize| {
        let solve = || {
            exact::solve(&Suite::timed(&matrix), matrix.sequence(), 6_000_000, &Clock::start(&Control::default(), None))
        };
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(solve)
    };
    let (cover, bound) = search(1);
    let greedy = run(&matrix, ReduceOptions { algorithm: Reducer::Greedy, ..Default::default() });
    assert!(is_cover(&matrix, &cover));
    assert!(greedy.lower_bound < bound && bound < matrix.cost_of(&cover) && matrix.cost_of(&cover) < greedy.cost);
    assert_eq!(search(3), (cover, bound));
}

#[test]
fn redundant_tests_go_dearest_first() {
    let matrix = suite(&[(1.0, &[1]), (3.0, &[1, 2]), (1.0, &[2])]);
    assert_eq!(redundancy::prune(&Suite::timed(&matrix), matrix.sequence(), &[0, 1, 2]), [0, 2]);
}

#[test]
fn stand_ins_are_kept_and_cover_the_dropped_test() {
    for seed in 0..20 {
        let matrix = Shape::new(25, 80, 0.15).sample(seed);
        let reduction = run(&matrix, ReduceOptions { algorithm: Reducer::Greedy, ..Default::default() });
        let dropped = reduction.dropped(&matrix);
        assert_eq!(dropped.len() + reduction.tests.len(), 25);
        for (&test, stand_ins) in dropped.iter().zip(stand_ins(&matrix, &reduction.tests, &dropped)) {
            assert!(stand_ins.iter().all(|other| reduction.tests.contains(other)));
            assert!(covered_by(&matrix, &[test]).is_subset(&covered_by(&matrix, &stand_ins)));
        }
    }
}

#[test]
fn a_suite_that_covers_nothing_reduces_to_nothing() {
    for matrix in [suite(&[]), suite(&[(1.0, &[]), (0.0, &[])])] {
        for &algorithm in Reducer::value_variants() {
            let Reduction { tests, cost, optimal, .. } =
                run(&matrix, ReduceOptions { algorithm, ..Default::default() });
            assert_eq!((tests, cost, optimal), (vec![], 0.0, true));
        }
    }
}

#[test]
fn every_algorithm_pays_for_a_shared_prerequisite_once_and_only_if_it_is_worth_it() {
    for (setup_cost, cheapest) in [(10.0, 12.0), (30.0, 20.0)] {
        let matrix = families(&[(0.0, 20, 1.0, 0), (setup_cost, 20, 0.1, 0)]);
        for &algorithm in Reducer::value_variants() {
            assert_near(run(&matrix, ReduceOptions { algorithm, ..Default::default() }).cost, cheapest);
        }
    }
}
