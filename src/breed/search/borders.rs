//! Finds where each kind of failure begins and ends, so that the ranges in the report are sharp.
//!
//! From the first example of a kind, each number is moved alone, up and down, by bisection.

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::attracts;
use crate::breed::Record;
use crate::engine::Random;

/// A border is known well enough once the doubt is this many times smaller than its distance from the example.
const SHARPNESS: u64 = 200;

/// One direction of one parameter. Distances are in levels from the example.
struct Side {
    example: usize,
    parameter: usize,
    is_upward: bool,
    /// How far the parameter can go.
    room: u64,
    /// The farthest that is known to fail the same way.
    inside: u64,
    /// The nearest beyond that which is known not to.
    outside: Option<u64>,
}

impl Side {
    fn is_open(&self) -> bool {
        let is_vague = |outside: u64| outside - self.inside > (self.inside / SHARPNESS).max(1);
        self.outside.map_or(self.inside < self.room, is_vague)
    }

    /// There is some chance in it, so that an input that was run before the example was found is not a dead end.
    fn next_distance(&self, random: &mut Random) -> u64 {
        let Some(outside) = self.outside else {
            return if random.random_bool(0.9) { self.room } else { random.random_range(self.inside + 1..=self.room) };
        };
        let (near, far) = (self.inside as f64 + 1.0, outside as f64);
        // Halving the ratio, and not the difference, is quick for narrow ranges too.
        ((near * (far / near).powf(random.random_range(0.4..0.6))) as u64).clamp(self.inside + 1, outside - 1)
    }
}

/// The sides that are still open, those of one example together.
#[derive(Default)]
pub struct Borders(Vec<Side>);

impl Borders {
    /// Takes note of the record's last fossil, whatever chose it.
    pub fn learn(&mut self, record: &Record) {
        let fossil = record.len() - 1;
        let (input, outcome) = (record.input(fossil), record.outcomes[fossil]);
        let mut has_changed = false;
        for sides in self.0.chunk_by_mut(|a, b| a.example == b.example) {
            let (example, kind) = (record.input(sides[0].example), record.outcomes[sides[0].example]);
            let mut changes = (0..input.len()).filter(|&parameter| input[parameter] != example[parameter]);
            let (Some(parameter), None) = (changes.next(), changes.next()) else { continue };
            let (is_upward, distance) =
                (input[parameter] > example[parameter], input[parameter].abs_diff(example[parameter]));
            let side = sides.iter_mut().find(|side| (side.parameter, side.is_upward) == (parameter, is_upward));
            if let Some(side) = side.filter(|it| distance > it.inside && it.outside.is_none_or(|far| distance < far)) {
                if outcome == kind {
                    side.inside = distance
                } else {
                    side.outside = Some(distance)
                }
                has_changed = true;
            }
        }
        if attracts(outcome) && record.fossils_of(outcome).len() == 1 {
            for (parameter, domain) in record.spec.domains.iter().enumerate().filter(|(_, it)| it.is_ordered()) {
                let ways = [(false, input[parameter]), (true, domain.last() - input[parameter])];
                let side =
                    |(is_upward, room)| Side { example: fossil, parameter, is_upward, room, inside: 0, outside: None };
                self.0.extend(ways.map(side));
            }
            has_changed = true;
        }
        if has_changed {
            self.0.retain(Side::is_open);
        }
    }

    /// An input that narrows a border down, if any is still vague.
    pub fn probe(&self, record: &Record, random: &mut Random) -> Option<Vec<u64>> {
        let side = self.0.iter().choose(random)?;
        let (mut input, distance) = (record.input(side.example).to_vec(), side.next_distance(random));
        let level = &mut input[side.parameter];
        *level = if side.is_upward { *level + distance } else { *level - distance };
        Some(input)
    }
}
