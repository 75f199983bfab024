//! A suite's trees, over one table of frames.

use serde::{Deserialize, Serialize};

use super::CallTree;

/// A frame's place in [`Forest::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId(pub u32);

impl FrameId {
    /// For tables with an entry per frame.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    /// The file, relative to the project where it is inside it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// A function as trees know it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The demangled name, without a hash.
    pub name: String,
    /// Where it is defined, if known.
    pub source: Option<SourceLine>,
    /// Test code is recorded, but is spliced out of requirements.
    pub is_test_code: bool,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It passed.
    Passed,
    /// It failed, crashed or was killed.
    Failed,
    /// It ran past its time limit.
    Timeout,
    /// It is marked as ignored, disabled or skipped.
    Ignored,
}

impl Outcome {
    /// Whether this outcome fails a run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Timeout)
    }
}

/// How one run of a test went.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// How long it took.
    pub seconds: f64,
    /// Why its tree may be incomplete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    /// Why it failed, in a line, such as `exit status 101`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// What it printed, if it failed. This is never stored.
    #[serde(skip)]
    pub output: String,
}

/// One test's recording.
#[derive(Clone, Debug, PartialEq)]
pub struct TestTree {
    /// The test's name, unique in its forest.
    pub name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Its measured time, which is its cost.
    pub seconds: f64,
    /// The tests that must run before it.
    pub after: Vec<String>,
    /// Why the tree may be incomplete. Empty if it is exact.
    pub doubts: Vec<String>,
    /// What it called.
    pub tree: CallTree,
}

/// The trees of a suite, in its original order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forest {
    /// Every frame that a tree names. No two have the same name and the same `is_test_code`.
    pub frames: Vec<Frame>,
    /// The tests.
    pub tests: Vec<TestTree>,
}
