//! What a caller can do to long work: seed it, watch it, stop it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;

use super::Random;
use crate::Interrupt;

/// How far a search has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// The cheapest cover so far.
    Cover {
        /// Its cost.
        cost: f64,
        /// No cover costs less than this.
        lower_bound: f64,
    },
    /// The best order so far.
    Order {
        /// Its fitness.
        fitness: f64,
        /// The orders and moves scored so far.
        evaluations: u64,
    },
    /// A heuristic has chosen this many tests.
    Chosen(usize),
}

/// The surroundings of one call to the engine.
#[derive(Clone, Default)]
pub struct Control {
    /// The seed of every random choice.
    pub seed: u64,
    /// Once this is raised, a search returns its best so far.
    pub interrupt: Interrupt,
    /// Called often, and from any thread.
    pub on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

/// A [`Control`] with a time limit that has started to run.
pub(super) struct Clock<'a> {
    pub control: &'a Control,
    pub deadline: Option<Instant>,
}

impl<'a> Clock<'a> {
    pub fn start(control: &'a Control, limit: Option<Duration>) -> Self {
        Self { control, deadline: limit.and_then(|limit| Instant::now().checked_add(limit)) }
    }

    pub fn is_up(&self) -> bool {
        self.control.interrupt.is_raised() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn report(&self, progress: Progress) {
        if let Some(report) = &self.control.on_progress {
            report(progress);
        }
    }

    /// A generator of its own for each of several searches, so that their threads' timing does not matter.
    pub fn random(&self, stream: usize) -> Random {
        Random::seed_from_u64(self.control.seed ^ (stream as u64).rotate_right(24))
    }
}
