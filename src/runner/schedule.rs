//! Hands out work in order, as far as sequences and locks allow.

use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex};

/// What one worker does in one go: a test, or a package's doctests.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Indexes the suite's tests.
    pub tests: Vec<usize>,
    /// The tests of other tasks that must have ended.
    pub after: Vec<usize>,
    pub is_serial: bool,
    pub locks: Vec<String>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Task>,
    ended: HashSet<usize>,
    held: HashSet<String>,
    running: usize,
    is_alone: bool,
    started: usize,
}

pub struct Schedule {
    state: Mutex<State>,
    changed: Condvar,
}

impl Schedule {
    pub fn new(tasks: Vec<Task>) -> Self {
        Self { state: Mutex::new(State { waiting: tasks.into(), ..State::default() }), changed: Condvar::new() }
    }

    /// Waits for a task that may start, and gives its place in the starting order. `None` when none is left.
    pub fn take(&self) -> Option<(usize, Task)> {
        let mut state = self.state.lock().unwrap();
        loop {
            let is_ready = |task: &Task| {
                task.after.iter().all(|test| state.ended.contains(test))
                    && !task.locks.iter().any(|it| state.held.contains(it))
            };
            // Doctests run together, so a sequence through two of them can't be kept; it must not stop the run.
            let next = state.waiting.iter().position(is_ready).or((state.running == 0).then_some(0));
            // Nothing overtakes a serial task that is ready, or it might wait for ever.
            let may_start = |&next: &usize| {
                state.waiting.get(next).is_some_and(|task| !state.is_alone && (!task.is_serial || state.running == 0))
            };
            if let Some(task) = next.filter(may_start).and_then(|next| state.waiting.remove(next)) {
                state.held.extend(task.locks.iter().cloned());
                (state.running, state.started, state.is_alone) = (state.running + 1, state.started + 1, task.is_serial);
                return Some((state.started, task));
            } else if state.waiting.is_empty() {
                return None;
            }
            state = self.changed.wait(state).unwrap();
        }
    }

    pub fn finish(&self, task: &Task) {
        let mut state = self.state.lock().unwrap();
        state.ended.extend(&task.tests);
        state.held.retain(|lock| !task.locks.contains(lock));
        (state.running, state.is_alone) = (state.running - 1, false);
        self.changed.notify_all();
    }

    /// Nothing more starts.
    pub fn stop(&self) {
        self.state.lock().unwrap().waiting.clear();
        self.changed.notify_all();
    }
}
