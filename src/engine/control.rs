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
    is_silent: bool,
}

impl<'a> Clock<'a> {
    pub fn start(control: &'a Control, limit: Option<Duration>) -> Self {
        Self { control, deadline: limit.and_then(|limit| Instant::now().checked_add(limit)), is_silent: false }
    }

    /// For a part of the work whose own progress would mislead.
    pub fn without_progress(&self) -> Self {
        Self { is_silent: true, ..*self }
    }

    pub fn is_up(&self) -> bool {
        self.control.interrupt.is_raised() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn report(&self, progress: Progress) {
        if let Some(report) = &self.control.on_progress
            && !self.is_silent
        {
            report(progress);
        }
    }

    /// A generator of its own for each of several searches, so that their threads' timing does not matter.
    pub fn random(&self, stream: usize) -> Random {
        Random::seed_from_u64(self.control.seed ^ (stream as u64).rotate_right(24))
    }
}

/// A budget of work. Counting steps, and not seconds, is what lets a seed repeat a search on any machine.
/// A step is about one visit to a matrix entry, or a nanosecond.
pub(super) struct Effort<'a> {
    clock: &'a Clock<'a>,
    limit: u64,
    spent: u64,
    /// The clock is next read once this much is spent.
    next_look: u64,
}

impl<'a> Effort<'a> {
    const STEPS_BETWEEN_LOOKS: u64 = 200_000;

    pub fn new(clock: &'a Clock<'a>, limit: u64) -> Self {
        Self { clock, limit, spent: 0, next_look: 0 }
    }

    /// A budget of at most `steps` of what is left of this one, which must be charged for it afterwards.
    pub fn portion(&self, steps: u64) -> Self {
        Self::new(self.clock, steps.min(self.limit.saturating_sub(self.spent)))
    }

    pub fn spend(&mut self, steps: usize) {
        self.spent += steps as u64;
    }

    pub fn charge(&mut self, portion: &Self) {
        self.spent += portion.spent;
        self.next_look = 0;
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// Whether the steps or the time have run out.
    pub fn is_spent(&mut self) -> bool {
        if self.spent >= self.next_look {
            self.next_look = self.spent + Self::STEPS_BETWEEN_LOOKS;
            if self.clock.is_up() {
                self.limit = 0;
            }
        }
        self.spent >= self.limit
    }
}
