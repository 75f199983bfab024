//! What the engine's commands share: a progress line, Ctrl-C, and the wording of figures.

use std::sync::Arc;
use std::time::Duration;

use callgrove::engine::{Control, Progress};
use indicatif::{ProgressBar, ProgressStyle};

use super::globals::{Globals, catch_interrupt};
use super::output;

/// Work that ends sooner than this shows no progress.
const QUIET_TIME: Duration = Duration::from_millis(500);

/// Runs a search that Ctrl-C cuts short.
pub fn watched<T>(globals: &Globals, search: impl FnOnce(&Control) -> callgrove::Result<T>) -> anyhow::Result<T> {
    let line = ProgressBar::new_spinner();
    line.set_style(ProgressStyle::with_template("{elapsed:>4} {wide_msg}")?);
    let shown = line.clone();
    let show = move |progress| {
        if !shown.is_hidden() && shown.elapsed() > QUIET_TIME {
            shown.set_message(format!("{}; Ctrl-C keeps the best so far", describe(progress)));
        }
    };
    let control = Control { seed: globals.seed, interrupt: catch_interrupt()?, on_progress: Some(Arc::new(show)) };
    let result = search(&control);
    line.finish_and_clear();
    if control.interrupt.is_raised() {
        output::warning("interrupted; this is the best so far");
    }
    Ok(result?)
}

fn describe(progress: Progress) -> String {
    match progress {
        Progress::Cover { cost, lower_bound } => format!("cost {}, bound {}", number(cost), number(lower_bound)),
        Progress::Order { fitness, evaluations } => format!("fitness {fitness:.6} after {evaluations} evaluations"),
        Progress::Chosen(count) => format!("{} chosen", output::count(count, "test")),
    }
}

/// A cost, as a time if it is in seconds.
pub fn cost(cost: f64, is_timed: bool) -> String {
    match is_timed {
        true if cost < 1.0 => format!("{:.1} ms", cost * 1e3),
        true => format!("{cost:.2} s"),
        false => number(cost),
    }
}

/// A number to six decimals at most.
fn number(number: f64) -> String {
    format!("{number:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn percent(part: f64, whole: f64) -> String {
    let share = if whole > 0.0 { 100.0 * part / whole } else { 0.0 };
    // Nearly all must not read as all.
    format!("{:.1}%", if part < whole { share.min(99.9) } else { share })
}
