//! Asks git for old text and for history. Files are named from the project's root.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Text;
use crate::{Error, Result};

/// Keeps the user's settings from changing the shape of a patch.
const PATCH: [&str; 9] = [
    "--patch",
    "--unified=0",
    "--inter-hunk-context=0",
    "--relative",
    "--no-prefix",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
];

fn git(root: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["-c", "core.quotePath=false", "--no-optional-locks"]).args(arguments);
    let output = command.current_dir(root).stdin(Stdio::null()).output().map_err(Error::io("git"))?;
    let said = || Error::Usage(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim()));
    if output.status.success() { Ok(output.stdout) } else { Err(said()) }
}

/// A commit, and the files that are not as they were in it.
pub struct Revision<'a> {
    root: &'a Path,
    commit: String,
    pub changed_files: BTreeSet<String>,
}

impl<'a> Revision<'a> {
    pub fn find(root: &'a Path, name: &str) -> Result<Self> {
        let commit = git(root, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
            .map_err(|cause| Error::Usage(format!("`{name}` is not a commit of this project; {cause}")))?;
        let commit = String::from_utf8_lossy(&commit).trim().to_owned();
        let mut names = git(root, &["diff", "--name-only", "-z", "--relative", "--no-renames", &commit, "--"])?;
        names.extend(git(root, &["ls-files", "-z", "--others", "--exclude-standard"])?);
        let changed_files = String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect();
        Ok(Self { root, commit, changed_files })
    }

    /// A file as it was, if that is different. One that was not there is empty.
    pub fn text(&self, file: &str) -> Option<Text> {
        let read = || git(self.root, &["cat-file", "blob", &format!("{}:./{file}", self.commit)]).unwrap_or_default();
        self.changed_files.contains(file).then(|| Text::of(file, &read()))
    }
}

/// Lines that replaced some others.
#[derive(Debug, PartialEq)]
pub struct Hunk {
    pub replaced: usize,
    /// Counted from zero.
    pub lines: Range<usize>,
}

/// Each file with its hunks, in order.
pub type Patch = Vec<(String, Vec<Hunk>)>;

/// What is not committed, and then each of the last `most` commits to source files, newest first.
pub fn history(root: &Path, most: usize) -> Result<Vec<Patch>> {
    let files = ["--", "*.rs", "*.c", "*.cc", "*.cpp", "*.cxx", "*.h", "*.hh", "*.hpp", "*.hxx"];
    let count = format!("--max-count={most}");
    // A commit with no parent, as in a shallow clone, adds everything and says nothing of what changes.
    let log =
        ["log", "--first-parent", "-m", "--min-parents=1", "--no-show-signature", "--format=tformat:commit", &count];
    let mut text = git(root, &[&["diff", "HEAD"][..], &PATCH, &files].concat())?;
    text.extend(git(root, &[&log[..], &PATCH, &files].concat())?);
    Ok(patches(&String::from_utf8_lossy(&text)))
}

fn patches(text: &str) -> Vec<Patch> {
    let (mut patches, mut patch, mut is_header) = (Vec::new(), Patch::new(), false);
    for line in text.lines() {
        if line == "commit" {
            patches.push(std::mem::take(&mut patch));
        } else if line.starts_with("diff ") {
            is_header = true;
        } else if let Some(file) = line.strip_prefix("+++ ").filter(|_| is_header) {
            patch.push((file.trim_end_matches('\t').to_owned(), Vec::new()));
            is_header = false;
        } else if let Some((hunk, (_, hunks))) = hunk(line).zip(patch.last_mut()) {
            hunks.push(hunk);
        }
    }
    patches.push(patch);
    patches
}

fn hunk(line: &str) -> Option<Hunk> {
    let range = |text: &str| -> Option<(usize, usize)> {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse::<u32>().ok()? as usize, count.parse::<u32>().ok()? as usize))
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let ((_, replaced), (start, count)) = (range(old)?, range(new)?);
    // An empty range is given by the line before it.
    let start = if count == 0 { start } else { start.checked_sub(1)? };
    Some(Hunk { replaced, lines: start..start + count })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_looks_like_a_header_is_not_one() {
        let log =
            "commit\n\ndiff --git a b.c a b.c\n--- a b.c\t\n+++ a b.c\t\n@@ -2 +2 @@\n-x\n+++ y\n@@ -5,2 +4,0 @@ f\n";
        let hunks = vec![Hunk { replaced: 1, lines: 1..2 }, Hunk { replaced: 2, lines: 4..4 }];
        assert_eq!(patches(log), [vec![], vec![("a b.c".to_owned(), hunks)]]);
    }
}
