//! The difference between two versions of a file, line by line.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag};

use super::Text;

/// Each list is sorted.
#[derive(Debug, Default)]
pub struct Edits {
    /// The old lines that were changed or deleted.
    pub removed: Vec<u32>,
    /// The old lines that are followed by an insertion. Zero is the start of the file.
    pub before_insertions: Vec<u32>,
    /// The new lines that were changed or inserted.
    pub added: Vec<u32>,
    kept: FxHashMap<u32, u32>,
}

impl Edits {
    pub fn between(old: &Text, new: &Text) -> Self {
        /// After this the difference is still right, but may not be the smallest.
        const PATIENCE: Duration = Duration::from_secs(1);
        let ((old_lines, old), (new_lines, new)) = (old.written(), new.written());
        let mut edits = Self::default();
        let deadline = Some(Instant::now() + PATIENCE);
        for step in similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, deadline) {
            let (tag, old_range, new_range) = step.as_tag_tuple();
            if tag == DiffTag::Insert {
                edits.before_insertions.push(old_lines[..old_range.start].last().copied().unwrap_or(0));
            }
            let (was, is) = (&old_lines[old_range], &new_lines[new_range]);
            if tag == DiffTag::Equal {
                edits.kept.extend(was.iter().copied().zip(is.iter().copied()));
            } else {
                edits.removed.extend(was);
                edits.added.extend(is);
            }
        }
        edits
    }

    /// Where an old line is now, if it is as it was.
    pub fn moved(&self, line: u32) -> Option<u32> {
        self.kept.get(&line).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }
}
