//! Call trees: what each test called, in context. No I/O.

mod call_tree;
mod forest;

pub use call_tree::{CallTree, NodeId, TreeBuilder};
pub use forest::{Forest, Frame, FrameId, Outcome, SourceLine, TestTree};
