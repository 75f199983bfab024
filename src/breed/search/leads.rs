//! Follows up each input that reached something new.
//!
//! Such a *lead* is often a step towards a fault, but the next step is a needle again, and a population loses a
//! lead before chance finds that. So leads are kept for good, and *scouts* vary those that are least explored.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::breed::{Outcome, Record};
use crate::engine::Random;
use crate::format::blob::{self, Kind};

const PROGRESS_BLOB: Kind = Kind { magic: *b"CGBP", version: 1 };
/// Multiples of these square roots spread evenly, alone and together: a sweep of 200 values leaves no gap of 1%.
const STRIDES: [f64; 8] = [2.0, 3.0, 21.0, 41.0, 29.0, 31.0, 13.0, 33.0];
/// Once each parameter has been changed alone, one scout in this many still changes only one.
const LONE_CHANGES: u64 = 6;
/// Another input that comes the same way explores a lead too, but less well than this many times fewer scouts.
const VISITS_PER_SCOUT: u64 = 4;
/// Each timeout costs the whole time limit, so a lead that hangs gets only this many scouts for each parameter.
const HANGING_SCOUTS: u64 = 2;

/// What has been done to one parameter of a lead.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sweep {
    /// How many values it has been given.
    values: u64,
    /// The runs that tell something of it.
    runs: f64,
    /// Its share of those that lost what the lead had reached.
    blame: f64,
}

impl Sweep {
    /// About the chance that a new value loses what the lead reached. Never 0 or 1.
    fn suspicion(self) -> f64 {
        (self.blame + 0.1) / (self.runs + 0.2)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Lead {
    fossil: usize,
    /// The places, among the record's features, of those that it was first to reach.
    features: Range<usize>,
    scouts: u64,
    sweeps: Vec<Sweep>,
}

/// Where an input came from, so that its lead can learn from it.
#[derive(Clone)]
pub struct Scout {
    lead: usize,
    /// The rarest thing that the lead reached.
    target: u64,
    swept: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Leads {
    leads: Vec<Lead>,
    /// For each of the record's features, the passing and the failing runs that reached it.
    visits: Vec<[u64; 2]>,
    /// The least explored lead first: its effort, its index, and the place of its rarest feature.
    #[serde(skip)]
    queue: BinaryHeap<Reverse<(u64, usize, usize)>>,
}

impl Leads {
    /// Takes note of the record's last fossil. The result is the place of the rarest feature that it reached.
    pub fn learn(&mut self, record: &Record, coverage: &[u64], scout: Option<Scout>) -> Option<usize> {
        let (fossil, features) = (record.len() - 1, self.visits.len()..record.features.len());
        if !features.is_empty() {
            self.visits.resize(features.end, [0; 2]);
            let sweeps = vec![Sweep::default(); record.spec.domains.len()];
            self.leads.push(Lead { fossil, features, scouts: 0, sweeps });
        }
        if let Some(Scout { lead, target, swept }) = scout {
            self.leads[lead].learn(&swept, coverage.contains(&target));
        }
        let mut rarest = None;
        for place in coverage.iter().filter_map(|feature| record.features.get_index_of(feature)) {
            self.visits[place][usize::from(record.outcomes[fossil].is_failure())] += 1;
            rarest = rarest.filter(|&other| self.visits_to(other) <= self.visits_to(place)).or(Some(place));
        }
        rarest
    }

    /// A run that fails explores nothing further on, so those count only where no run has passed.
    pub fn visits_to(&self, place: usize) -> u64 {
        let [passing, failing] = self.visits[place];
        if passing > 0 { passing } else { failing }
    }

    /// Decides whose turn it is. Call it before each generation.
    pub fn rank(&mut self, record: &Record) {
        let entry = |(index, lead): (usize, &Lead)| {
            let rarest = lead.features.clone().min_by_key(|&place| self.visits_to(place))?;
            Some(Reverse((lead.scouts + self.visits_to(rarest) / VISITS_PER_SCOUT, index, rarest)))
        };
        self.queue = self.leads.iter().enumerate().filter_map(entry).collect();
        self.queue.retain(|&Reverse((_, index, _))| self.leads[index].wants_scouts(record));
    }

    /// A variation of the least explored lead.
    pub fn scout(&mut self, record: &Record, random: &mut Random) -> Option<(Vec<u64>, Scout)> {
        let Reverse((effort, index, rarest)) = self.queue.pop()?;
        let lead = &mut self.leads[index];
        let (input, swept) = lead.vary(record, random);
        self.queue.extend(lead.wants_scouts(record).then_some(Reverse((effort + 1, index, rarest))));
        Some((input, Scout { lead: index, target: record.features[rarest], swept }))
    }

    /// Takes back a scout that will not be run, so that its lead keeps its turn.
    pub fn recall(&mut self, scout: Scout) {
        self.leads[scout.lead].scouts -= 1;
    }

    pub fn progress(&self) -> Vec<u8> {
        blob::encode(PROGRESS_BLOB, self)
    }

    /// Takes up saved progress, which may be of a shorter record. Without it, leads are only explored again.
    pub fn restore(&mut self, progress: &[u8]) {
        let saved: Self = blob::decode(PROGRESS_BLOB, progress).unwrap_or_default();
        self.visits.iter_mut().zip(saved.visits).for_each(|(visits, saved)| *visits = saved);
        for (lead, saved) in self.leads.iter_mut().zip(saved.leads) {
            lead.scouts = saved.scouts;
            lead.sweeps.iter_mut().zip(saved.sweeps).for_each(|(sweep, saved)| *sweep = saved);
        }
    }
}

impl Lead {
    /// Changing one parameter shows whether it matters. Those that don't are then swept all at once.
    fn vary(&mut self, record: &Record, random: &mut Random) -> (Vec<u64>, Vec<usize>) {
        let (mut input, width) = (record.input(self.fossil).to_vec(), self.sweeps.len() as u64);
        let lone = match self.scouts {
            turn if turn < width => Some(turn),
            turn => turn.is_multiple_of(LONE_CHANGES).then_some(turn / LONE_CHANGES % width),
        };
        let mut swept = Vec::new();
        let nudged = random.random_bool(0.2).then(|| random.random_range(0..width));
        for (parameter, ((level, domain), sweep)) in
            (0..).zip(input.iter_mut().zip(&record.spec.domains).zip(&mut self.sweeps))
        {
            let is_swept =
                lone.map_or_else(|| random.random_bool((1.0 - sweep.suspicion()).powi(2)), |lone| lone == parameter);
            if is_swept && lone.is_none() && random.random_bool(0.05) {
                *level = domain.landmark(random);
            } else if is_swept {
                swept.push(parameter as usize);
                sweep.values += 1;
                let stride = STRIDES[parameter as usize % STRIDES.len()].sqrt();
                *level = domain.level_at((domain.share(*level) + sweep.values as f64 * stride).fract());
            } else if lone.is_none() && nudged == Some(parameter) {
                // The next test may be of the same parameter, and narrower.
                *level = domain.nudge(*level, random);
            }
        }
        self.scouts += 1;
        (input, swept)
    }

    /// The blame for a loss is shared by the parameters that were swept, and most falls on those already suspected.
    fn learn(&mut self, swept: &[usize], has_kept: bool) {
        let suspicion: f64 = swept.iter().map(|&parameter| self.sweeps[parameter].suspicion()).sum();
        for &parameter in swept {
            let sweep = &mut self.sweeps[parameter];
            let blame = if has_kept { 0.0 } else { sweep.suspicion() / suspicion };
            (sweep.runs, sweep.blame) = (sweep.runs + if has_kept { 1.0 } else { blame }, sweep.blame + blame);
        }
    }

    fn wants_scouts(&self, record: &Record) -> bool {
        record.outcomes[self.fossil] != Outcome::Timeout || self.scouts < HANGING_SCOUTS * self.sweeps.len() as u64
    }
}
