//! Chooses the inputs to run, and scores them. Nothing here runs a program or touches the store.

mod borders;
mod leads;
mod summary;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::domain::Domain;
use super::{Options, Oracle, Outcome, Record, Spec, Strategy};
use crate::engine::Random;
use crate::engine::evolution::{Breeding, Individual};
use crate::impact::hash_of;
use borders::Borders;
use leads::{Leads, Scout};
use summary::Summary;

const POPULATION: usize = 96;
/// Of every 16 children, this many give their places to scouts and to newcomers.
const SCOUTS: usize = 8;
const NEWCOMERS: usize = 2;
/// This many of the scouts look for the borders of failures, while any is vague.
const BORDER_SCOUTS: usize = 3;
/// A newcomer is the most novel of this many random inputs.
const NEWCOMER_DRAWS: usize = 2;
/// How often a place is filled without asking the oracle. It can't foresee a new fault, and scouts find most of those.
const UNASKED_SCOUTS: f64 = 0.25;
const UNASKED_OTHERS: f64 = 0.05;
/// After this many inputs that were run already, or look dull, any new one will do.
const ATTEMPTS: usize = 24;

/// An input, as the population holds it.
#[derive(Clone)]
pub struct Specimen {
    pub input: Vec<u64>,
    scout: Option<Scout>,
    /// `None` until it has been run.
    outcome: Option<Outcome>,
    /// The place, among the record's features, of the rarest that it reached.
    rarest: Option<usize>,
    /// The generations that it has lived through.
    age: u32,
}

impl Specimen {
    pub fn new(input: Vec<u64>) -> Self {
        Self { input, scout: None, outcome: None, rarest: None, age: 0 }
    }

    pub fn has_run(&self) -> bool {
        self.outcome.is_some()
    }
}

pub struct Search {
    pub record: Record,
    pub leads: Leads,
    pub oracle: Option<Oracle>,
    /// The candidates that the oracle turned down.
    pub skipped: usize,
    /// Inputs to run before any other, the last first.
    pub inherited: Vec<Vec<u64>>,
    pub random: Random,
    strategy: Strategy,
    summary: Summary,
    borders: Borders,
    /// A hash of each input that has been chosen.
    chosen: FxHashSet<u128>,
}

pub fn breeding() -> Breeding {
    Breeding { child_density: 2.0 / 3.0, mutation_rate: 1.0, tournament_size: 3, ..Breeding::default() }
}

fn draw(domains: &[Domain], random: &mut Random) -> Vec<u64> {
    domains.iter().map(|domain| domain.draw(random)).collect()
}

/// The mother's input, with a few of the father's values.
pub fn cross(mother: &Specimen, father: &Specimen, random: &mut Random) -> Specimen {
    let inherit = |(&hers, &his): (&u64, &u64)| if random.random_bool(0.2) { his } else { hers };
    Specimen::new(mother.input.iter().zip(&father.input).map(inherit).collect())
}

/// Changes one value, and now and then more.
pub fn mutate(domains: &[Domain], input: &mut [u64], random: &mut Random) {
    loop {
        let parameter = random.random_range(0..input.len());
        let (domain, level) = (&domains[parameter], &mut input[parameter]);
        *level = match random.random_range(0..16) {
            0 => domain.landmark(random),
            1..8 => domain.draw(random),
            _ => domain.nudge(*level, random),
        };
        if random.random_bool(0.7) {
            return;
        }
    }
}

impl Search {
    pub fn new(spec: &Spec, options: &Options, random: Random) -> Self {
        Self {
            record: Record::new(spec),
            leads: Leads::default(),
            oracle: None,
            skipped: 0,
            inherited: Vec::new(),
            random,
            strategy: options.strategy,
            summary: Summary::new(options.fossils, spec.domains.len()),
            borders: Borders::default(),
            chosen: FxHashSet::default(),
        }
    }

    /// A first population. In a resumed campaign it has the latest inputs of each outcome.
    pub fn founders(&mut self) -> Vec<Specimen> {
        let (record, random) = (&self.record, &mut self.random);
        let each = (POPULATION / 2).div_ceil(record.by_outcome.len().max(1));
        let latest = record.by_outcome.values().flat_map(|fossils| fossils.iter().rev().take(each));
        let known = latest.map(|&fossil| Specimen {
            outcome: Some(record.outcomes[fossil]),
            ..Specimen::new(record.input(fossil).to_vec())
        });
        let fresh = std::iter::repeat_with(|| Specimen::new(draw(&record.spec.domains, random)));
        known.take(POPULATION * 2 / 3).chain(fresh).take(POPULATION).collect()
    }

    /// Makes each child an input that has not been run. There must be enough of those left.
    pub fn choose(&mut self, survivors: &[Individual<Specimen>], children: &mut [&mut Specimen]) {
        self.leads.rank(&self.record);
        for (place, child) in children.iter_mut().enumerate() {
            if let Some(input) = self.inherited.pop().filter(|input| self.chosen.insert(hash_of(input))) {
                **child = Specimen::new(input);
                continue;
            }
            // Stepping by five spreads the roles out, for a generation that is cut short.
            let role = place * 5 % 16;
            let unasked = if role < SCOUTS { UNASKED_SCOUTS } else { UNASKED_OTHERS };
            let asks_oracle = self.oracle.is_some() && !self.random.random_bool(unasked);
            let mut has_skipped = false;
            for attempt in 0..ATTEMPTS {
                match role {
                    _ if self.strategy == Strategy::Random => **child = self.random_specimen(),
                    _ if survivors.is_empty() => **child = self.newcomer(),
                    _ if role < BORDER_SCOUTS && attempt == 0 => **child = self.border_scout(),
                    _ if role < SCOUTS && !has_skipped => **child = self.scout(),
                    _ if role < SCOUTS + NEWCOMERS && !has_skipped => **child = self.newcomer(),
                    _ if attempt > 0 => **child = self.variation(survivors),
                    _ => {}
                }
                if self.chosen.contains(&hash_of(&child.input)) {
                    continue;
                } else if attempt + 1 == ATTEMPTS || !(asks_oracle && self.looks_dull(&child.input)) {
                    break;
                }
                child.scout.take().into_iter().for_each(|scout| self.leads.recall(scout));
                (has_skipped, self.skipped) = (true, self.skipped + 1);
            }
            self.make_new(child);
        }
    }

    fn looks_dull(&self, input: &[u64]) -> bool {
        self.oracle.as_ref().is_some_and(|oracle| oracle.expects_nothing_of(input))
    }

    /// Ends even when nearly every input has been chosen, by counting on from a random one.
    fn make_new(&mut self, child: &mut Specimen) {
        for attempt in 0.. {
            if self.chosen.insert(hash_of(&child.input)) {
                return;
            } else if attempt < ATTEMPTS {
                *child = self.random_specimen();
                continue;
            }
            for (level, domain) in child.input.iter_mut().zip(&self.record.spec.domains) {
                *level = if *level == domain.last() { 0 } else { *level + 1 };
                if *level != 0 {
                    break;
                }
            }
        }
    }

    fn random_specimen(&mut self) -> Specimen {
        Specimen::new(draw(&self.record.spec.domains, &mut self.random))
    }

    fn newcomer(&mut self) -> Specimen {
        let (domains, random) = (&self.record.spec.domains, &mut self.random);
        let candidates = std::iter::repeat_with(|| {
            let level = |it: &Domain| if random.random_bool(0.1) { it.landmark(random) } else { it.draw(random) };
            let input: Vec<_> = domains.iter().map(level).collect();
            (self.summary.standing(domains, &input).distance, input)
        });
        let (_, input) = candidates.take(NEWCOMER_DRAWS).max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are draws");
        Specimen::new(input)
    }

    fn border_scout(&mut self) -> Specimen {
        self.borders.probe(&self.record, &mut self.random).map_or_else(|| self.scout(), Specimen::new)
    }

    fn scout(&mut self) -> Specimen {
        match self.leads.scout(&self.record, &mut self.random) {
            Some((input, scout)) => Specimen { scout: Some(scout), ..Specimen::new(input) },
            None => self.newcomer(),
        }
    }

    fn variation(&mut self, survivors: &[Individual<Specimen>]) -> Specimen {
        let mut input = survivors.choose(&mut self.random).expect("there are survivors").genome.input.clone();
        mutate(&self.record.spec.domains, &mut input, &mut self.random);
        Specimen::new(input)
    }

    /// Adds an input that has been run to the record. The result is whether it reached anything new.
    pub fn learn(&mut self, specimen: &mut Specimen, outcome: Outcome, seconds: f64, coverage: &[u64]) -> bool {
        let is_discovery = self.record.add(&specimen.input, outcome, seconds, coverage);
        specimen.outcome = Some(outcome);
        specimen.rarest = self.leads.learn(&self.record, coverage, specimen.scout.take());
        self.borders.learn(&self.record);
        self.chosen.insert(hash_of(&specimen.input));
        self.summary.add(&self.record.spec.domains, &specimen.input, attracts(outcome), &mut self.random);
        is_discovery
    }

    /// Fitness is novelty plus proximity, each from 0 to 1.
    pub fn score<'a>(&self, population: impl Iterator<Item = &'a mut Individual<Specimen>>) {
        if self.strategy == Strategy::Random {
            return;
        }
        let domains = &self.record.spec.domains;
        let stand = |individual: &'a mut Individual<Specimen>| {
            let mut standing = self.summary.standing(domains, &individual.genome.input);
            // Its own offspring now surround it, which a summary is too coarse to show.
            individual.genome.age += 1;
            standing.distance /= individual.genome.age as f32;
            (standing, individual)
        };
        let mut population: Vec<_> = population.map(stand).collect();
        population.sort_by(|a, b| b.0.distance.total_cmp(&a.0.distance));
        let farthest = population[0].0.distance;
        let mut fellows = FxHashMap::<Outcome, f64>::default();
        for (standing, Individual { genome, fitness }) in population {
            let rarity = genome.rarest.map_or(0.0, |place| (self.leads.visits_to(place) as f64 + 1.0).sqrt().recip());
            let novelty = (f64::from(standing.distance / farthest) + rarity) / 2.0;
            let proximity = match genome.outcome {
                // Failures of one kind share their reward, or the commonest kind would crowd out the rest.
                Some(outcome) if attracts(outcome) => {
                    let rank = fellows.entry(outcome).and_modify(|rank| *rank += 1.0).or_insert(0.0);
                    0.3 + 0.7 / (1.0 + *rank / 4.0)
                }
                _ => 0.3 * f64::from(standing.closeness),
            };
            *fitness = if genome.outcome == Some(Outcome::Timeout) { 0.0 } else { 0.5 * novelty + proximity };
        }
    }
}

/// Whether more inputs with this outcome are wanted. Each timeout costs the whole time limit, so those are not.
pub fn attracts(outcome: Outcome) -> bool {
    outcome.is_failure() && outcome != Outcome::Timeout
}
