use std::time::Duration;

use clap::ValueEnum;

use super::lineup::Survey;
use super::*;
use crate::engine::samples::{
    Shape, assert_near, closed_subsets, covered_by, families, is_runnable, permutations, suite,
};
use crate::engine::{Crossover, Mutation, score};

fn options(algorithm: Prioritizer, evaluations: u64) -> PrioritizeOptions {
    PrioritizeOptions { algorithm, evaluations: Some(evaluations), population: 20, ..Default::default() }
}

fn run(matrix: &Matrix, faults: Option<&Faults>, options: &PrioritizeOptions) -> Prioritization {
    let result = prioritize(matrix, faults, options, &Control::default()).unwrap();
    assert!(is_runnable(matrix, &result.order), "{options:?}");
    assert!(options.budget.is_some() || result.order.len() == matrix.tests().len(), "{options:?}");
    result
}

fn faults_of(matrix: &Matrix, seed: u64) -> Faults {
    let mut faults = Faults::new(matrix, &Shape::new(matrix.tests().len(), 6, 0.3).sample(seed + 1000)).unwrap();
    faults.severities_mut().iter_mut().zip(1..).for_each(|(severity, rank)| *severity = f64::from(rank * rank) / 3.0);
    faults
}

fn measure(matrix: &Matrix, faults: &Faults, order: &[usize], fitness: Fitness) -> f64 {
    let scores = score(matrix, order, Some(faults));
    match fitness {
        Fitness::Ce => scores.ce,
        Fitness::Aprc => scores.aprc,
        Fitness::Apfd => scores.faults.unwrap().apfd,
        Fitness::Apfdc => scores.faults.unwrap().apfdc,
    }
}

#[test]
fn auto_matches_brute_force_for_every_fitness() {
    for seed in 0..30 {
        let matrix = Shape::new(6, 10, 0.35).linked(if seed % 2 == 0 { 0.0 } else { 0.4 }).sample(seed);
        let faults = faults_of(&matrix, seed);
        let orders: Vec<_> = permutations(6).into_iter().filter(|order| is_runnable(&matrix, order)).collect();
        for &fitness in Fitness::value_variants() {
            let found = run(&matrix, Some(&faults), &PrioritizeOptions { fitness, ..Default::default() }).order;
            let best = orders.iter().map(|order| measure(&matrix, &faults, order, fitness)).fold(0.0, f64::max);
            assert_near(measure(&matrix, &faults, &found, fitness), best);
        }
    }
}

#[test]
fn fast_scores_and_predicted_moves_match_plain_scoring() {
    for seed in 0..12 {
        let matrix = Shape::new(12, 25, 0.25).linked(if seed % 2 == 0 { 0.0 } else { 0.3 }).sample(seed);
        let (faults, start) = (faults_of(&matrix, seed), original_order(&matrix));
        for &fitness in Fitness::value_variants() {
            let goal = Goal::new(&matrix, Some(&faults), fitness).unwrap();
            let bits = Bits::new(&goal.suite);
            let whole = Judge::new(&goal, &bits)
                .fitness(&Vec::from_iter(start.iter().map(|&test| test as u32)), &mut bits.nothing());
            assert_near(whole, measure(&matrix, &faults, &start, fitness));

            let field = Field::new(&goal, matrix.sequence());
            let (mut lineup, mut survey) = (Lineup::new(&field, &start), Survey::default());
            for &test in field.movers.iter().cycle().take(24) {
                lineup.survey(&field, test, &mut survey);
                let mut outcomes = Vec::new();
                for place in lineup.allowed(&field, test) {
                    let mut moved = lineup.clone();
                    moved.shift(&field, &survey, place);
                    assert_near(moved.delay / 1e9, (lineup.delay + survey.changes[place]) / 1e9);
                    assert_near(moved.fitness(&field), measure(&matrix, &faults, &moved.order(), fitness));
                    assert!(is_runnable(&matrix, &moved.order()));
                    outcomes.push(moved);
                }
                lineup = outcomes.swap_remove(test % outcomes.len());
            }
        }
    }
}

#[test]
fn every_algorithm_orders_every_test_whatever_the_suite_or_the_time() {
    let odd = [suite(&[]), suite(&[(1.0, &[1])]), suite(&[(1.0, &[]), (2.0, &[])]), suite(&[(0.0, &[1]), (0.0, &[2])])];
    for matrix in (0..6).map(|seed| Shape::new(15, 20, 0.2).linked(0.4).sample(seed)).chain(odd) {
        for &algorithm in Prioritizer::value_variants() {
            let options = options(algorithm, 150);
            assert!(run(&matrix, None, &options).evaluations <= 150);
            run(&matrix, None, &PrioritizeOptions { start: Start::Random, islands: 3, ..options.clone() });
            assert!(run(&matrix, None, &PrioritizeOptions { time_limit: Some(Duration::ZERO), ..options }).cut_short);
        }
    }
}

#[test]
fn simple_orders() {
    let matrix = suite(&[(4.0, &[1, 2]), (1.0, &[1]), (2.0, &[]), (3.0, &[1, 2, 3])]);
    let order =
        |algorithm, metric| run(&matrix, None, &PrioritizeOptions { algorithm, metric, ..Default::default() }).order;
    assert_eq!(order(Prioritizer::Original, Metric::Ratio), [0, 1, 2, 3]);
    assert_eq!(order(Prioritizer::Reverse, Metric::Ratio), [3, 2, 1, 0]);
    assert_eq!(order(Prioritizer::Total, Metric::Ratio), [1, 3, 0, 2]);
    assert_eq!(order(Prioritizer::Total, Metric::Coverage), [3, 0, 1, 2]);
}

#[test]
fn every_search_beats_chance() {
    let matrix = Shape::new(30, 60, 0.1).sample(2);
    let ce = |options: PrioritizeOptions| {
        score(&matrix, &run(&matrix, None, &PrioritizeOptions { start: Start::Random, ..options }).order, None).ce
    };
    let (chance, genetic) = (ce(options(Prioritizer::Random, 2000)), options(Prioritizer::Genetic, 2000));
    for algorithm in [Prioritizer::Auto, Prioritizer::HillClimbing, Prioritizer::Annealing] {
        assert!(ce(options(algorithm, 2000)) > chance, "{algorithm:?}");
    }
    for &crossover in Crossover::value_variants() {
        assert!(ce(PrioritizeOptions { crossover, ..genetic.clone() }) > chance, "{crossover:?}");
    }
    for &mutation in Mutation::value_variants() {
        assert!(ce(PrioritizeOptions { mutation, ..genetic.clone() }) > chance, "{mutation:?}");
    }
}

#[test]
fn searches_stop_at_their_target() {
    let matrix = Shape::new(30, 60, 0.1).sample(2);
    let target = score(&matrix, &run(&matrix, None, &options(Prioritizer::Random, 100)).order, None).ce - 1e-9;
    for algorithm in [Prioritizer::Auto, Prioritizer::Annealing, Prioritizer::Genetic, Prioritizer::Random] {
        let options =
            PrioritizeOptions { start: Start::Random, target_fitness: Some(target), ..options(algorithm, 50_000) };
        let found = run(&matrix, None, &options);
        assert!(found.evaluations < 25_000 && score(&matrix, &found.order, None).ce >= target, "{algorithm:?}");
    }
}

#[test]
fn an_interrupt_returns_the_best_so_far() {
    let matrix = Shape::new(30, 60, 0.1).sample(2);
    for algorithm in
        [Prioritizer::Auto, Prioritizer::Annealing, Prioritizer::Genetic, Prioritizer::Random, Prioritizer::Hgs]
    {
        let mut control = Control::default();
        let interrupt = control.interrupt.clone();
        control.on_progress = Some(std::sync::Arc::new(move |_| interrupt.raise()));
        let options = PrioritizeOptions { start: Start::Random, ..options(algorithm, 100_000) };
        let found = prioritize(&matrix, None, &options, &control).unwrap();
        assert!(found.cut_short && found.evaluations < 50_000 && found.order.len() == 30, "{algorithm:?}");
    }
}

#[test]
fn a_seed_repeats_on_any_number_of_threads() {
    // Large enough that a generation is scored on several threads.
    let matrix = Shape::new(150, 4000, 0.02).sample(2);
    let genetic = PrioritizeOptions { start: Start::Random, ..options(Prioritizer::Genetic, 300) };
    let threaded = PrioritizeOptions { population: 150, ..genetic.clone() };
    for options in
        [options(Prioritizer::Auto, 1500), threaded, PrioritizeOptions { islands: 3, population: 3, ..genetic }]
    {
        let search = |threads: usize, seed: u64| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| prioritize(&matrix, None, &options, &Control { seed, ..Control::default() }).unwrap())
        };
        assert_eq!(search(1, 7), search(4, 7));
        assert!(options.algorithm == Prioritizer::Auto || search(1, 7) != search(1, 8));
    }
}

#[test]
fn a_budget_buys_the_most_coverage_that_it_can() {
    for seed in 0..120 {
        let matrix = Shape::new(9, 20, 0.25).linked([0.0, 0.4, 1.0, 1.8][seed as usize % 4]).sample(seed);
        let budget = matrix.total_cost() * [0.0, 0.15, 0.3, 0.5, 1.1][seed as usize % 5];
        let affordable = closed_subsets(&matrix).filter(|tests| matrix.cost_of(tests) <= budget + 1e-9);
        let most = affordable.map(|tests| covered_by(&matrix, &tests).len()).max();
        let options = PrioritizeOptions { budget: Some(budget), ..Default::default() };
        for order in [run(&matrix, None, &options).order, within_budget(&matrix, budget)] {
            assert!(matrix.cost_of(&order) <= budget + 1e-9 && is_runnable(&matrix, &order));
            assert_eq!(Some(covered_by(&matrix, &order).len()), most, "seed {seed}");
            assert!(budget < matrix.total_cost() || order.len() == 9);
        }
    }
}

#[test]
fn dues_count_each_unpaid_prerequisite_once() {
    for seed in 0..30 {
        let matrix = Shape::new(12, 5, 0.3).linked(1.8).sample(seed);
        let (suite, sequence) = (Suite::timed(&matrix), matrix.sequence());
        let (mut dues, mut paid) = (Dues::new(&suite, sequence), Vec::new());
        for next in 0..12 {
            for test in 0..12 {
                let lacking = sequence.arrange(&[test]).into_iter().filter(|test| !paid.contains(test));
                assert_near(dues.of(test), matrix.cost_of(&Vec::from_iter(lacking)));
            }
            let unpaid = dues.unpaid(&[next]);
            dues.pay(&unpaid);
            paid.extend(unpaid);
        }
    }
}

#[test]
fn a_dear_prerequisite_is_judged_with_the_tests_that_share_it() {
    let matrix = families(&[(0.0, 20, 1.0, 0), (5.0, 10, 0.1, 20), (10.0, 50, 0.1, 30), (10.0, 40, 0.1, 80)]);
    for (budget, most) in [(6.0, 10), (15.0, 50), (21.0, 60), (29.0, 90)] {
        assert_eq!(covered_by(&matrix, &within_budget(&matrix, budget)).len(), most);
    }
    let best = Vec::from_iter((32..124).chain(21..32).chain(0..21));
    for algorithm in [Prioritizer::Greedy, Prioritizer::Auto] {
        let order = run(&matrix, None, &options(algorithm, 200)).order;
        assert_near(score(&matrix, &order, None).ce, score(&matrix, &best, None).ce);
    }
}

#[test]
fn a_pick_that_runs_out_of_time_is_cut_short() {
    let matrix = Shape::new(300, 600, 0.03).sample(1);
    let time_limit = Some(Duration::from_millis(40));
    let options = PrioritizeOptions { budget: Some(30.0), time_limit, ..options(Prioritizer::Original, 1) };
    assert!(run(&matrix, None, &options).cut_short);
}

#[test]
fn a_rule_stops_charging_for_a_prerequisite_that_has_run() {
    // The first test after the set-up is worth it alone, and the second only once it is paid for.
    let mut builder = crate::matrix::MatrixBuilder::default();
    let keys = Vec::from_iter((0..40).map(|id| builder.requirement([id.to_string()])));
    builder.test("setup", 10.0, [], &[]);
    builder.test("wide", 1.0, keys[10..].to_vec(), &["setup".into()]);
    builder.test("also wide", 1.0, keys[3..10].to_vec(), &["setup".into()]);
    builder.test("narrow", 0.1, [keys[0]], &["setup".into()]);
    (1..3).for_each(|id| builder.test(format!("free {id}"), 2.0, [keys[id]], &[]));
    let matrix = builder.finish().unwrap();
    for algorithm in [Prioritizer::Greedy, Prioritizer::TwoOptimal] {
        assert_eq!(run(&matrix, None, &options(algorithm, 1)).order[4..], [4, 5], "{algorithm:?}");
    }
}
