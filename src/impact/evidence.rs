//! All that a test was seen to depend on.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Input, Marks, Output, Place};
use crate::format::blob::Kind;
use crate::store::ImageId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// A salted hash of how the test is run and judged.
    pub definition: u128,
    /// The time limit that it ran under. Only a tighter one can make it fail.
    pub timeout: Option<Duration>,
    /// Why this is not all, so that the test must always run.
    pub untraced: Option<String>,
    pub modules: Vec<ModuleTrace>,
    /// The other programs and libraries that it loaded. Their content is among the inputs.
    pub foreign: Vec<Place>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub lineage: Lineage,
    /// The names that it looked up with `dlsym`.
    pub symbols: Vec<String>,
    pub unwound: bool,
    /// Its stack grew deep enough for a larger frame to overflow it.
    pub is_deep: bool,
    /// It panicked where the message, with its line number, could be read.
    pub shows_positions: bool,
    /// Project code ran on several threads, whose timing may decide which branches it takes.
    pub is_threaded: bool,
    /// It has taken different paths through the same code.
    pub varies: bool,
    /// A process that it started, such as a server, was still running when it ended.
    pub leaves_process: bool,
}

/// Which versions of the tests before it a test ran after. Each test's own passes don't show that they pass together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// A random number, drawn again whenever a change affects the test.
    pub version: u64,
    /// By name. Zero for a test that does not run.
    pub earlier: BTreeMap<String, u64>,
}

/// What a test ran of one of the project's binaries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleTrace {
    /// `None` for a Cargo test's own binary, whose name changes with its flags.
    pub place: Option<Place>,
    pub image: ImageId,
    pub marks: Marks,
    /// The functions whose edges are not among the marks. `None` if no edges are.
    pub without_edges: Option<Marks>,
    /// The test started its own binary again, and so may have run any other test in it.
    pub is_restarted: bool,
}

impl ModuleTrace {
    pub fn has_edges_of(&self, function: u32) -> bool {
        self.without_edges.as_ref().is_some_and(|without| !without.contains(function))
    }
}

impl Evidence {
    pub const BLOB: Kind = Kind { magic: *b"CGEV", version: 1 };

    /// Whether a file that both runs used was otherwise in this one.
    pub fn contradicts(&self, earlier: &Self) -> bool {
        if self.inputs == earlier.inputs {
            return false;
        }
        let (same, places): (HashSet<_>, HashSet<_>) =
            self.inputs.iter().map(|input| (input, input.subject.place())).unzip();
        let mut files = earlier.inputs.iter().filter(|input| input.subject.place().is_some());
        files.any(|input| !same.contains(input) && places.contains(&input.subject.place()))
    }

    /// Adds what an earlier run of the same code did.
    pub fn absorb(&mut self, earlier: &Self) {
        for other in &earlier.modules {
            let Some(own) = self.modules.iter_mut().find(|own| own.image == other.image) else {
                self.varies = true;
                self.modules.push(other.clone());
                continue;
            };
            let all = own.marks.union(&other.marks);
            self.varies |= own.without_edges == other.without_edges && all != other.marks;
            // Edges that only one of the runs recorded are still the test's, unless it varies, when none are used.
            own.without_edges = own.without_edges.take().or_else(|| other.without_edges.clone());
            own.marks = all;
            own.is_restarted |= other.is_restarted;
        }
        self.symbols
            .extend(earlier.symbols.iter().filter(|it| !self.symbols.contains(it)).cloned().collect::<Vec<_>>());
        self.foreign
            .extend(earlier.foreign.iter().filter(|it| !self.foreign.contains(it)).cloned().collect::<Vec<_>>());
        self.unwound |= earlier.unwound;
        self.is_threaded |= earlier.is_threaded;
        self.is_deep |= earlier.is_deep;
        self.shows_positions |= earlier.shows_positions;
        self.leaves_process |= earlier.leaves_process;
        self.varies |= earlier.varies;
    }
}
