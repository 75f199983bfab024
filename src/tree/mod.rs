//! Call trees: what each test called, in context. No I/O.

mod call_tree;
mod forest;
mod subset;

pub use call_tree::{CallTree, NodeId, TreeBuilder, Visit};
pub use forest::{Forest, Frame, FrameId, Outcome, SourceLine, TestResult, TestTree};
