//! Part of a forest, as a forest of its own.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::{Forest, FrameId};

impl Forest {
    /// The test with this name or, if there is none, those whose names contain it; with only the frames they use.
    pub fn matching(mut self, name: &str) -> Self {
        let is_exact = self.tests.iter().any(|test| test.name == name);
        self.tests.retain(|test| if is_exact { test.name == name } else { test.name.contains(name) });
        let kept: FxHashSet<String> = self.tests.iter().map(|test| test.name.clone()).collect();
        let mut used = IndexSet::new();
        for test in &mut self.tests {
            test.after.retain(|earlier| kept.contains(earlier));
            test.tree = test.tree.map_frames(|frame| Some(FrameId(used.insert_full(frame).0 as u32)));
        }
        Self { frames: used.iter().map(|frame| self.frames[frame.index()].clone()).collect(), tests: self.tests }
    }
}
