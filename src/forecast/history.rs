//! Which of today's functions each recent commit changed.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::source::git::Patch;

/// For each file, the function that each line is in.
pub type Owners = FxHashMap<String, Vec<Option<usize>>>;

/// The functions that each patch changed. Patches come newest first, and are undone one by one, so that a function
/// is followed however it has moved.
pub fn changed_functions(mut owners: Owners, patches: &[Patch]) -> Vec<BTreeSet<usize>> {
    let undo = |patch: &Patch| {
        let mut changed = BTreeSet::new();
        for (file, hunks) in patch {
            let Some(lines) = owners.get_mut(file) else { continue };
            for hunk in hunks.iter().rev() {
                let (start, end) = (hunk.lines.start, hunk.lines.end);
                lines.resize(lines.len().max(end + 1), None);
                let around = start.checked_sub(1).and_then(|before| lines[before]).filter(|&it| lines[end] == Some(it));
                // Writing a whole new function changes none that a test had run.
                changed.extend(around);
                changed.extend(lines[start..end].iter().flatten().filter(|_| hunk.replaced > 0));
                let owner = around.or(lines[start..end].iter().find_map(|&owner| owner));
                lines.splice(start..end, std::iter::repeat_n(owner, hunk.replaced));
            }
        }
        changed
    };
    patches.iter().map(undo).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::git::Hunk;

    #[test]
    fn a_function_is_followed_back_past_one_that_was_added_above_it() {
        let owners = [("a.c".to_owned(), [0, 0, 0, 1, 1, 1].map(Some).to_vec())].into_iter().collect();
        let patch = |replaced, lines| vec![("a.c".to_owned(), vec![Hunk { replaced, lines }])];
        let changed = changed_functions(owners, &[patch(1, 1..2), patch(0, 0..3), patch(2, 1..1)]);
        assert_eq!(changed, [BTreeSet::from([0]), BTreeSet::new(), BTreeSet::from([1])]);
    }
}
