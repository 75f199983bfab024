//! When a bound is close enough to be a proof.

/// Rounding error in a bound stays far below this share of it.
const TOLERANCE: f64 = 1e-9;

/// The least by which two covers' costs can differ.
#[derive(Clone, Copy, Debug)]
pub enum Grain {
    /// Every cost is a whole number.
    Whole,
    Fine,
}

impl Grain {
    pub fn of(costs: &[f64]) -> Self {
        if costs.iter().all(|cost| cost.fract() == 0.0) { Self::Whole } else { Self::Fine }
    }

    /// Where the bound is this or more, nothing is cheaper than `cost`.
    pub fn cutoff(self, cost: f64) -> f64 {
        match self {
            Self::Whole => cost - 1.0 + (cost * TOLERANCE).clamp(1e-6, 0.5),
            Self::Fine => cost * (1.0 - TOLERANCE),
        }
    }

    /// The least cost that a cover can have, given a bound.
    pub fn round_up(self, bound: f64) -> f64 {
        match self {
            Self::Whole => (bound * (1.0 - TOLERANCE) - 1e-6).ceil().abs(),
            Self::Fine => bound,
        }
    }
}
