//! From values to pixels, with round numbers marked along the way.

use super::{Plot, Point};
use crate::report::wording;

/// About this many pixels lie between ticks.
const TICK_GAP: f64 = 80.0;
/// Even a short axis has about this many steps.
const FEWEST_STEPS: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    pub from: f64,
    pub to: f64,
}

impl Scale {
    /// Exactly this range of values, over this range of pixels.
    pub fn new(low: f64, high: f64, (from, to): Point) -> Self {
        Self { low, high: if high > low { high } else { low + 1.0 }, from, to }
    }

    /// The values, with a little room on each side.
    pub fn around(values: impl IntoIterator<Item = f64>, pixels: Point) -> Self {
        let (low, high) =
            values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        // Differences in the last digits are rounding, and are not blown up into a picture.
        let room = if high - low > 1e-9 * high.abs() { 0.05 * (high - low) } else { 0.01 * high.abs().max(1e-3) };
        Self::new(low - room, high + room, pixels)
    }

    pub fn at(&self, value: f64) -> f64 {
        self.from + (value - self.low) / (self.high - self.low) * (self.to - self.from)
    }

    /// The multiples of a step of 1, 2 or 5 times a power of ten, and that step.
    fn round_values(&self, least_step: f64) -> (Vec<f64>, f64) {
        let rough = ((self.high - self.low) * TICK_GAP / (self.to - self.from).abs().max(FEWEST_STEPS * TICK_GAP))
            .max(least_step);
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|multiple| 1.4 * multiple * power >= rough).unwrap_or(10.0);
        let (first, last) = ((self.low / step - 1e-9).ceil() as i64, (self.high / step + 1e-9).floor() as i64);
        ((first..=last).take(20).map(|index| index as f64 * step).collect(), step)
    }

    pub fn ticks(&self) -> Vec<(f64, String)> {
        let (values, step) = self.round_values(0.0);
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let text =
            |value: f64| if decimals > 9 || step > 1e8 { wording::short(value) } else { format!("{value:.decimals$}") };
        values.into_iter().map(|value| (value, text(value))).collect()
    }

    /// For a scale of logarithms to base ten.
    pub fn log_ticks(&self) -> Vec<(f64, String)> {
        let powers = self.round_values(1.0).0;
        let values = if powers.len() >= 2 {
            powers.into_iter().map(|power| 10f64.powf(power)).collect()
        } else {
            Self { low: 10f64.powf(self.low), high: 10f64.powf(self.high), ..*self }.round_values(0.0).0
        };
        let mut ticks: Vec<_> = values.into_iter().map(|value| (value.log10(), wording::short(value))).collect();
        ticks.dedup_by(|next, kept| (self.at(next.0) - self.at(kept.0)).abs() < TICK_GAP / 2.0);
        ticks
    }
}

impl Plot {
    /// Grid lines between two heights, with their values and the axis's name below.
    pub(super) fn x_axis(&mut self, scale: &Scale, ticks: Vec<(f64, String)>, (bottom, top): Point, name: &str) {
        for (value, text) in ticks {
            self.line("grid", [(scale.at(value), top), (scale.at(value), bottom)]);
            self.label("muted middle", (scale.at(value), bottom + 13.0), &text);
        }
        self.line("axis", [(scale.from, bottom), (scale.to, bottom)]);
        self.label("muted middle", ((scale.from + scale.to) / 2.0, bottom + 32.0), name);
    }

    /// Grid lines between two sides, with their values on the left and the axis's name above.
    pub(super) fn y_axis(&mut self, scale: &Scale, ticks: Vec<(f64, String)>, (left, right): Point, name: &str) {
        for (value, text) in ticks {
            self.line("grid", [(left, scale.at(value)), (right, scale.at(value))]);
            self.label("muted end", (left - 8.0, scale.at(value)), &text);
        }
        self.label("muted", (12.0, scale.to - 16.0), name);
    }
}
