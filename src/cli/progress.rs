//! Shows a session's events: the build's output, a progress bar, and each failure as it happens.

use std::sync::Mutex;
use std::time::Duration;

use callgrove::runner::Event;
use callgrove::store::Chosen;
use callgrove::tree::{Outcome, TestResult};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::globals::WAITING;
use super::output::{self, BAD};
use super::{search, select};

pub struct Progress {
    bar: ProgressBar,
    /// The tests that are running, oldest first.
    running: Mutex<Vec<String>>,
    shows_selection: bool,
}

impl Progress {
    pub fn new(shows_selection: bool) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {pos}/{len} {wide_msg}")
            .expect("the template is valid");
        Self {
            bar: ProgressBar::hidden().with_style(style.progress_chars("=> ")),
            running: Mutex::default(),
            shows_selection,
        }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Waiting => output::note(WAITING),
            Event::BuildOutput(line) => output::note(line),
            Event::Warning(message) => output::warning(message),
            Event::Starting(count, selection) => {
                if self.shows_selection {
                    show_reasons(&selection.selected);
                    output::note(select::summary(selection));
                }
                self.bar.set_length(count as u64);
                self.bar.reset_elapsed();
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
                (!self.bar.is_hidden()).then(|| self.bar.enable_steady_tick(Duration::from_millis(200)));
            }
            Event::Added(tests) => {
                self.bar.inc_length(tests.len() as u64);
                self.bar.suspend(|| {
                    show_reasons(tests);
                    output::note(format!("running {} on files that those changed", output::count(tests.len(), "test")));
                });
            }
            Event::Started(name) => self.update(|running| running.push(name.to_owned())),
            Event::Finished(result) => {
                self.update(|running| running.retain(|name| *name != result.name));
                self.bar.inc(1);
                if result.outcome.is_failure() {
                    self.bar.suspend(|| show_failure(result));
                }
            }
            _ => {}
        }
    }

    fn update(&self, change: impl FnOnce(&mut Vec<String>)) {
        if !self.bar.is_hidden() {
            let mut running = self.running.lock().unwrap();
            change(&mut running);
            self.bar.set_message(output::printable(&running.join(", ")));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn show_reasons(tests: &[Chosen]) {
    /// With more selected tests than this, `select` is the place to read their reasons.
    const MOST_REASONS: usize = 10;
    if tests.len() <= MOST_REASONS {
        select::table(tests).for_each(|line| output::note(format_args!("  {line}")));
    }
}

pub fn headline(result: &TestResult) -> String {
    let label = if result.outcome == Outcome::Timeout { "TIMEOUT" } else { "FAILED" };
    format!("{BAD}{label}{BAD:#} {}", output::printable(&result.name))
}

fn show_failure(result: &TestResult) {
    let cause = result.failure.as_deref().unwrap_or_default();
    output::note(format_args!("{} ({cause}, {})", headline(result), search::cost(result.seconds, true)));
    let text: String = result.output.trim_matches('\n').lines().map(|line| format!("    {line}\n")).collect();
    (!text.is_empty()).then(|| output::note(text));
}
