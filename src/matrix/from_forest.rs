//! Call trees to requirements.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::{Matrix, MatrixBuilder};
use crate::tree::{CallTree, Forest, Outcome};
use crate::{Error, Result};

/// The caller in a `call` requirement when test code makes the call.
const TEST_CALLER: &str = "<test>";

/// What counts as one thing to cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequirementKind {
    /// A root-to-leaf path of a call tree
    #[default]
    Path,
    /// A caller and a callee
    Call,
    /// A function
    Function,
    /// A line of source
    Line,
    /// A basic block
    Block,
    /// An edge between basic blocks
    Edge,
    /// A definition of a variable and a use that it reaches
    DefUse,
}

impl RequirementKind {
    /// Whether call trees alone give this kind. The others need the store's record of edges.
    pub fn comes_from_trees(self) -> bool {
        matches!(self, Self::Path | Self::Call | Self::Function)
    }
}

impl fmt::Display for RequirementKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| out.write_str(value.get_name()))
    }
}

impl Matrix {
    /// The path, call or function requirements of a forest. Test code is spliced out, ignored tests are left
    /// out, and failed tests stay.
    pub fn from_forest(forest: &Forest, kind: RequirementKind) -> Result<Self> {
        if !kind.comes_from_trees() {
            return Err(Error::Usage(format!(
                "call trees hold no {kind} requirements; use path, call or function, or read them from the store"
            )));
        }
        let mut builder = MatrixBuilder::default();
        let words: Vec<_> =
            forest.frames.iter().map(|frame| (!frame.is_test_code).then(|| builder.labels.word(&frame.name))).collect();
        let mut has_callee = Vec::new();
        for test in forest.tests.iter().filter(|test| test.outcome != Outcome::Ignored) {
            let labels = &mut builder.labels;
            let covers = match kind {
                RequirementKind::Path => paths(&test.tree, &words, labels, &mut has_callee),
                RequirementKind::Call => calls(&test.tree, &words, labels),
                _ => functions(&test.tree, &words, labels),
            };
            builder.test(&test.name, test.seconds, covers, &test.after);
        }
        builder.finish()
    }
}

/// `words` has each frame's name, or nothing for test code. `has_callee` is scratch space, all false between calls.
fn paths(tree: &CallTree, words: &[Option<u32>], labels: &mut Labels, has_callee: &mut Vec<bool>) -> Vec<u32> {
    // Splicing can give several nodes one path, so a leaf is judged by its path and not by its node.
    let mut paths = vec![Labels::EMPTY];
    has_callee.resize(has_callee.len().max(labels.len() + tree.len()), false);
    has_callee[Labels::EMPTY as usize] = true;
    for (_, parent, frame) in tree.nodes() {
        let above = paths[parent.index()];
        paths.push(words[frame.index()].map_or(above, |word| {
            has_callee[above as usize] = true;
            labels.extend(above, word)
        }));
    }
    let leaves = paths.iter().copied().filter(|&path| !has_callee[path as usize]).collect();
    paths.iter().for_each(|&path| has_callee[path as usize] = false);
    leaves
}

fn calls(tree: &CallTree, words: &[Option<u32>], labels: &mut Labels) -> Vec<u32> {
    let mut callers = vec![labels.word(TEST_CALLER)];
    let mut calls = Vec::new();
    for (_, parent, frame) in tree.nodes() {
        let (caller, callee) = (callers[parent.index()], words[frame.index()]);
        callers.push(callee.unwrap_or(caller));
        if let Some(callee) = callee {
            let prefix = labels.extend(Labels::EMPTY, caller);
            calls.push(labels.extend(prefix, callee));
        }
    }
    calls
}

fn functions(tree: &CallTree, words: &[Option<u32>], labels: &mut Labels) -> Vec<u32> {
    tree.nodes()
        .filter_map(|(_, _, frame)| words[frame.index()])
        .map(|word| labels.extend(Labels::EMPTY, word))
        .collect()
}
