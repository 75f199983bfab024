//! The lines that have code in the project's compiled functions, and how much it says that a line has none.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::module::Module;

#[derive(Default)]
pub struct Linked {
    files: FxHashMap<Arc<str>, File>,
    /// Of all the files together.
    lead: Lead,
}

#[derive(Default)]
struct File {
    lines: BTreeSet<u32>,
    lead: Lead,
}

/// By how many the optimised functions outnumber the plain ones. `None` if no function shows which it is.
type Lead = Option<i64>;

impl Linked {
    pub fn add(&mut self, module: &Module) {
        for body in &module.bodies.functions {
            let mut rows = body.lines.iter().filter(|row| row.line != 0).peekable();
            // Few compilers say whether they optimised, so it mostly shows in where variables live.
            let vote = if body.locals.is_optimized { Some(1) } else { body.locals.variables.first().map(|_| -1) };
            if let Some((vote, first)) = vote.zip(rows.peek()) {
                *self.files.entry(module.file(first).clone()).or_default().lead.get_or_insert(0) += vote;
                *self.lead.get_or_insert(0) += vote;
            }
            rows.for_each(|row| _ = self.files.entry(module.file(row).clone()).or_default().lines.insert(row.line));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_code(&self, file: &str, lines: RangeInclusive<u32>) -> bool {
        self.files.get(file).is_some_and(|file| file.lines.range(lines).next().is_some())
    }

    /// If so, a function with no code may still have run: folded to a constant, or inlined into a library's function.
    pub fn is_optimized(&self, file: &str) -> bool {
        self.files.get(file).and_then(|file| file.lead).or(self.lead).is_some_and(|lead| lead >= 0)
    }
}
