use std::ops::ControlFlow;
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use super::selection::Selector;
use super::*;
use crate::engine::Random;

/// Checks how often each of four individuals is drawn within one generation.
#[track_caller]
fn check_odds(breeding: Breeding, fitness: [f64; 4], odds: [f64; 4]) {
    const DRAWS: usize = 20_000;
    let (mut selector, mut random, mut shares) = (Selector::new(breeding), Random::seed_from_u64(1), [0.0; 4]);
    selector.weigh(fitness.into_iter());
    (0..DRAWS).for_each(|_| shares[selector.draw(&mut random)] += 1.0 / DRAWS as f64);
    let expected = odds.map(|each| each / odds.iter().sum::<f64>());
    let agree =
        |(share, expected): (&f64, &f64)| (share - expected).abs() < 0.012 && (*share == 0.0) == (*expected == 0.0);
    assert!(shares.iter().zip(&expected).all(agree), "{shares:?} is not {expected:?}");
}

#[test]
fn each_selection_draws_with_its_odds() {
    let fitness = [0.8, 0.24, 0.08, 0.0];
    let by = |selection| Breeding { selection, tournament_size: 2, truncation_share: 0.6, ..Breeding::default() };
    check_odds(by(Selection::Roulette), fitness, fitness);
    check_odds(by(Selection::Random), fitness, fitness);
    check_odds(by(Selection::Truncation), fitness, [1.0, 1.0, 0.0, 0.0]);
    // Of the 16 pairs, the best is in 7. A tournament that was drawn once would have one winner.
    check_odds(by(Selection::Tournament), fitness, [7.0, 5.0, 3.0, 1.0]);
    check_odds(by(Selection::NoisyTournament), fitness, [5.8, 4.6, 3.4, 2.2]);
    check_odds(by(Selection::Roulette), [0.0; 4], [1.0; 4]);
    check_odds(by(Selection::Random), [0.0; 4], [1.0; 4]);
}

#[test]
fn a_transform_comes_before_the_wheel() {
    for selection in [Selection::Roulette, Selection::Random] {
        let by = |transform| Breeding { selection, transform, ..Breeding::default() };
        check_odds(by(Transform::Exponential), [0.8, 0.24, 0.08, 0.0], [0.9, 0.5, 0.3, 0.1]);
        check_odds(by(Transform::Windowing), [0.8, 0.24, 0.08, 0.0], [4.0, 3.0, 2.0, 1.0]);
    }
}

/// A number from 0 to 100 that is fitter the larger it is. It logs what it is asked to score.
#[derive(Default)]
struct Climb {
    /// The survivors and children of each generation.
    sizes: Vec<(usize, usize)>,
    /// Makes small numbers the fit ones, survivors included.
    is_reversed: bool,
    verdict: Option<Result<ControlFlow<()>, &'static str>>,
}

impl Problem for Climb {
    type Genome = i32;
    type Error = &'static str;

    fn cross(&mut self, mother: &i32, father: &i32, child: &mut i32, _: &mut Random) {
        *child = (mother + father) / 2;
    }

    fn mutate(&mut self, genome: &mut i32, random: &mut Random) {
        *genome = (*genome + random.random_range(-9..=9)).clamp(0, 100);
    }

    fn evaluate(
        &mut self,
        survivors: &mut [Individual<i32>],
        children: &mut [Individual<i32>],
    ) -> Result<ControlFlow<()>, Self::Error> {
        self.sizes.push((survivors.len(), children.len()));
        for individual in survivors.iter_mut().chain(children) {
            individual.fitness = f64::from(if self.is_reversed { 100 - individual.genome } else { individual.genome });
        }
        self.verdict.unwrap_or(Ok(ControlFlow::Continue(())))
    }
}

fn evolution(child_density: f64) -> Evolution<i32> {
    Evolution::new((0..10).collect(), Breeding { child_density, ..Breeding::default() }, Random::seed_from_u64(1))
}

#[test]
fn each_limit_ends_the_run() {
    let run = |limits: Limits| {
        let (mut evolution, mut climb) = (evolution(0.6), Climb::default());
        (evolution.run(&mut climb, &limits).unwrap(), evolution, climb.sizes)
    };
    let (ending, _, sizes) = run(Limits { evaluations: Some(25), ..Limits::default() });
    assert_eq!((ending, sizes), (Ending::Evaluations, vec![(0, 10), (4, 6), (4, 6), (7, 3)]));
    let (ending, evolved, _) = run(Limits { generations: Some(3), ..Limits::default() });
    assert_eq!((ending, evolved.generations(), evolved.evaluations()), (Ending::Generations, 3, 28));
    let (ending, peaked, _) = run(Limits { target_fitness: Some(100.0), ..Limits::default() });
    assert_eq!((ending, peaked.best().genome), (Ending::Target, 100));
    let (ending, stalled, _) = run(Limits { stagnation: Some(15), ..Limits::default() });
    assert_eq!((ending, stalled.generations()), (Ending::Stagnation, peaked.generations() + 15));
    assert_eq!(run(Limits { deadline: Some(Instant::now()), ..Limits::default() }).0, Ending::Deadline);
    let interrupted = Limits::default();
    interrupted.interrupt.raise();
    assert_eq!(run(interrupted).0, Ending::Interrupted);
}

#[test]
fn the_best_survives_even_when_all_should_be_children() {
    let (mut evolution, mut best) = (evolution(1.0), 0);
    for generations in 0..60 {
        evolution.run(&mut Climb::default(), &Limits { generations: Some(generations), ..Limits::default() }).unwrap();
        assert!(evolution.best().genome >= best);
        best = evolution.best().genome;
    }
}

#[test]
fn the_problem_can_fail_stop_and_change_its_mind() {
    let mut evolution = evolution(0.5);
    let mut climb = Climb { verdict: Some(Ok(ControlFlow::Break(()))), ..Climb::default() };
    assert_eq!(evolution.run(&mut climb, &Limits::default()), Ok(Ending::Asked));
    climb.verdict = Some(Err("broken"));
    assert_eq!(evolution.run(&mut climb, &Limits::default()), Err("broken"));
    assert_eq!((evolution.evaluations(), evolution.best().genome), (10, 9));
    evolution.admit(Individual { genome: 90, fitness: 90.0 });
    assert_eq!(evolution.best().genome, 90);
    let mut descend = Climb { is_reversed: true, ..Climb::default() };
    evolution.run(&mut descend, &Limits { generations: Some(1), ..Limits::default() }).unwrap();
    assert_eq!(evolution.population().last().unwrap().genome, 90);
}
