//! What fitness is measured against: all fossils, a sample of them, or counts in a grid.

use rand::RngExt;

use crate::breed::Fossils;
use crate::breed::domain::Domain;
use crate::engine::Random;

const SAMPLE: usize = 256;
/// The grid has about this many cells. With many parameters it has more, and they share the table's places.
const CELLS: f64 = 4096.0;
const TABLE_BITS: u32 = 16;

/// Where an input stands. Both are from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    /// How far it is from other inputs.
    pub distance: f32,
    /// How near it is to failures.
    pub closeness: f32,
}

pub enum Summary {
    Points {
        tried: Points,
        failures: Points,
    },
    /// Each cell's inputs, and the failures among them.
    Grid {
        bins: f64,
        cells: Vec<[u32; 2]>,
    },
}

/// An even sample of the points that were offered, a column for each parameter.
pub struct Points {
    columns: Vec<Vec<f32>>,
    capacity: usize,
    offered: usize,
}

/// Two numbers are at most 1 apart, and two choices at least 1.
fn coordinate(domain: &Domain, level: u64) -> f32 {
    if domain.is_ordered() { domain.share(level) as f32 } else { level as f32 }
}

impl Points {
    fn offer(&mut self, domains: &[Domain], input: &[u64], random: &mut Random) {
        let place = if self.offered < self.capacity { self.offered } else { random.random_range(0..=self.offered) };
        self.offered += 1;
        if place < self.capacity {
            for ((column, domain), &level) in self.columns.iter_mut().zip(domains).zip(input) {
                column.resize(column.len().max(place + 1), 0.0);
                column[place] = coordinate(domain, level);
            }
        }
    }

    /// The root mean square gap to the nearest point other than the input's own, or 1 if there is none.
    fn nearest(&self, domains: &[Domain], input: &[u64]) -> f32 {
        let mut least = domains.len() as f32;
        for start in (0..self.columns[0].len()).step_by(SAMPLE) {
            let mut sums = [0.0_f32; SAMPLE];
            for ((column, domain), &level) in self.columns.iter().zip(domains).zip(input) {
                let here = coordinate(domain, level);
                for (sum, there) in sums.iter_mut().zip(&column[start..]) {
                    *sum += ((there - here) * (there - here)).min(1.0);
                }
            }
            // Positive floats are in the order of their bits, which vectorizes. Less one, zero is the greatest.
            let bits = sums.iter().map(|sum| sum.to_bits().wrapping_sub(1)).fold(least.to_bits() - 1, u32::min);
            least = f32::from_bits(bits + 1);
        }
        (least / domains.len() as f32).sqrt()
    }
}

fn cell(bins: f64, domains: &[Domain], input: &[u64]) -> usize {
    let bin = |(domain, &level): (&Domain, &u64)| {
        if domain.is_ordered() { (domain.share(level) * bins) as u64 } else { level }
    };
    let mix = |hash: u64, bin: u64| (hash.rotate_left(23) ^ bin).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (domains.iter().zip(input).map(bin).fold(1, mix) >> (64 - TABLE_BITS)) as usize
}

impl Summary {
    pub fn new(fossils: Fossils, parameters: usize) -> Self {
        let points = |capacity| Points { columns: vec![Vec::new(); parameters], capacity, offered: 0 };
        match fossils {
            Fossils::All => Self::Points { tried: points(usize::MAX), failures: points(usize::MAX) },
            Fossils::Sample => Self::Points { tried: points(SAMPLE), failures: points(SAMPLE) },
            Fossils::Grid => {
                let bins = CELLS.powf(1.0 / parameters as f64).round().max(2.0);
                Self::Grid { bins, cells: vec![[0; 2]; 1 << TABLE_BITS] }
            }
        }
    }

    pub fn add(&mut self, domains: &[Domain], input: &[u64], is_failure: bool, random: &mut Random) {
        match self {
            Self::Points { tried, failures } => {
                tried.offer(domains, input, random);
                is_failure.then(|| failures.offer(domains, input, random));
            }
            Self::Grid { bins, cells } => {
                let [tried, failures] = &mut cells[cell(*bins, domains, input)];
                (*tried, *failures) = (tried.saturating_add(1), failures.saturating_add(is_failure.into()));
            }
        }
    }

    pub fn standing(&self, domains: &[Domain], input: &[u64]) -> Standing {
        match self {
            Self::Points { tried, failures } => Standing {
                distance: tried.nearest(domains, input),
                closeness: (1.0 - failures.nearest(domains, input)).powi(8),
            },
            Self::Grid { bins, cells } => {
                let [tried, failures] = cells[cell(*bins, domains, input)].map(|count| count as f32);
                Standing { distance: (1.0 + tried).sqrt().recip(), closeness: failures / (1.0 + tried) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn the_nearest_of_all_fossils_is_that_of_brute_force() {
        let domains = [Domain::Int { low: 0, high: 999 }, Domain::Choice(vec![1.into(), 2.into(), 3.into()])];
        let (random, mut summary) = (&mut Random::seed_from_u64(1), Summary::new(Fossils::All, 2));
        let inputs: Vec<_> = (0..700).map(|_| domains.each_ref().map(|domain| domain.draw(random))).collect();
        inputs.iter().for_each(|input| summary.add(&domains, input, false, random));
        for input in &inputs[..50] {
            let gap =
                |other: &[u64; 2]| (other[0].abs_diff(input[0]) as f32 / 1000.0).hypot(f32::from(other[1] != input[1]));
            let nearest = inputs.iter().filter(|other| *other != input).map(gap).fold(f32::MAX, f32::min);
            let Standing { distance, closeness } = summary.standing(&domains, input);
            assert!((distance - nearest / 2_f32.sqrt()).abs() < 1e-5 && closeness == 0.0);
        }
    }

    #[test]
    fn every_summary_tells_a_crowd_of_failures_from_empty_space() {
        let (domains, random) = ([Domain::Int { low: 0, high: 99_999 }], &mut Random::seed_from_u64(1));
        for fossils in [Fossils::All, Fossils::Sample, Fossils::Grid] {
            let mut summary = Summary::new(fossils, 1);
            (0..2000).for_each(|level| summary.add(&domains, &[level], true, random));
            let [crowded, empty] = [1000, 90_000].map(|level| summary.standing(&domains, &[level]));
            assert!(crowded.distance < 0.3 && empty.distance > 0.8 && crowded.closeness > 0.9 && empty.closeness < 0.1);
        }
    }
}
