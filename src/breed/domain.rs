//! The values that a parameter can take.
//!
//! Every kind is a run of levels from 0, so the search need only know whether they are in order. An input is one
//! level for each parameter, and different levels are different values.

use rand::RngExt;
use serde::Serialize;
use serde_json::Value;

use crate::engine::Random;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Domain {
    Int {
        low: i64,
        high: i64,
    },
    /// The two ends, and between them the multiples of ten to the power of `exponent`.
    Float {
        low: f64,
        high: f64,
        exponent: i32,
    },
    Choice(Vec<Value>),
}

/// A value as it is passed to the program.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn multiple(value: f64, exponent: i32) -> i64 {
    (value / 10_f64.powi(exponent)).round() as i64
}

impl Domain {
    /// About a billion steps, or fewer where an `f64` could not tell them apart.
    pub fn float(low: f64, high: f64) -> Self {
        let magnitude = |number: f64| number.max(1e-280).log10().floor() as i32;
        let exponent = (magnitude(high / 2.0 - low / 2.0) - 8).max(magnitude(low.abs().max(high.abs())) - 13);
        Self::Float { low, high, exponent }
    }

    /// The highest level.
    pub fn last(&self) -> u64 {
        match *self {
            Self::Int { low, high } => high.abs_diff(low),
            Self::Float { low, high, exponent } => multiple(high, exponent).abs_diff(multiple(low, exponent)),
            Self::Choice(ref choices) => choices.len() as u64 - 1,
        }
    }

    pub fn is_ordered(&self) -> bool {
        !matches!(self, Self::Choice(_))
    }

    pub fn value(&self, level: u64) -> Value {
        match *self {
            Self::Int { low, .. } => low.wrapping_add_unsigned(level).into(),
            Self::Float { low, .. } if level == 0 => low.into(),
            Self::Float { high, .. } if level == self.last() => high.into(),
            Self::Float { low, exponent, .. } => {
                // Multiplying would give 0.30000000000000004 for 0.3.
                let decimal = format!("{}e{exponent}", multiple(low, exponent) + level as i64);
                decimal.parse::<f64>().expect("this is a number").into()
            }
            Self::Choice(ref choices) => choices[level as usize].clone(),
        }
    }

    /// Where a level lies, from 0 to 1.
    pub fn share(&self, level: u64) -> f64 {
        (level as f64 + 0.5) / (self.last() as f64 + 1.0)
    }

    /// The reverse of [`Self::share`].
    pub fn level_at(&self, share: f64) -> u64 {
        ((share * (self.last() as f64 + 1.0)) as u64).min(self.last())
    }

    pub fn draw(&self, random: &mut Random) -> u64 {
        random.random_range(0..=self.last())
    }

    /// A level where faults gather: at or near either end, or zero.
    pub fn landmark(&self, random: &mut Random) -> u64 {
        let zero = match *self {
            Self::Int { low, .. } => low.min(0).unsigned_abs(),
            Self::Float { low, exponent, .. } => multiple(low, exponent).min(0).unsigned_abs(),
            Self::Choice(_) => return self.draw(random),
        };
        let level = [0, zero.min(self.last()), self.last()][random.random_range(0..3)];
        if random.random() { level } else { self.step(level, self.any_scale(random), random) }
    }

    /// A level near this one, usually from a thousandth to a quarter of the range away.
    pub fn nudge(&self, level: u64, random: &mut Random) -> u64 {
        if !self.is_ordered() {
            return self.draw(random);
        }
        let usual = self.last() as f64 * random.random_range(-10.0..-2.0_f64).exp2();
        let distance = if random.random_bool(0.2) { self.any_scale(random) } else { usual };
        self.step(level, distance, random)
    }

    /// A distance with every order of magnitude as likely.
    fn any_scale(&self, random: &mut Random) -> f64 {
        (self.last() as f64 / 4.0 + 1.0).powf(random.random())
    }

    fn step(&self, level: u64, distance: f64, random: &mut Random) -> u64 {
        let distance = (distance as u64).max(1);
        let goes_up = level == 0 || level < self.last() && random.random();
        if goes_up { level.saturating_add(distance).min(self.last()) } else { level.saturating_sub(distance) }
    }
}
