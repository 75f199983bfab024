//! One test's calling-context tree.

use rustc_hash::FxHashMap;

use super::FrameId;

/// A node's place in its [`CallTree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The test itself. It has no frame.
    pub const ROOT: Self = Self(0);

    /// For tables of [`CallTree::len`] + 1 entries, the root's first.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Frames in their calling contexts.
///
/// A parent comes before its children, siblings differ in frame, and no frame is on a path twice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallTree {
    /// The parent and frame of node `index + 1`.
    nodes: Vec<(NodeId, FrameId)>,
}

impl CallTree {
    /// The number of nodes, the root aside.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the test called nothing.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Each node but the root, with its parent and frame, parents first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, NodeId, FrameId)> + '_ {
        self.nodes.iter().enumerate().map(|(index, &(parent, frame))| (NodeId(index as u32 + 1), parent, frame))
    }

    /// The nodes and frames from `node` up to, but without, the root.
    pub fn ancestry(&self, mut node: NodeId) -> impl Iterator<Item = (NodeId, FrameId)> + '_ {
        std::iter::from_fn(move || {
            let (parent, frame) = self.nodes[node.index().checked_sub(1)?];
            Some((std::mem::replace(&mut node, parent), frame))
        })
    }

    /// The same tree with each frame replaced. Where `replace` gives `None` the node is spliced out,
    /// and its children go to its parent.
    pub fn map_frames(&self, mut replace: impl FnMut(FrameId) -> Option<FrameId>) -> Self {
        let mut builder = TreeBuilder::default();
        let mut moved = vec![NodeId::ROOT];
        for &(parent, frame) in &self.nodes {
            let parent = moved[parent.index()];
            moved.push(replace(frame).map_or(parent, |frame| builder.call(parent, frame)));
        }
        builder.finish()
    }
}

/// Grows a [`CallTree`] call by call.
#[derive(Debug, Default)]
pub struct TreeBuilder {
    tree: CallTree,
    callees: FxHashMap<(NodeId, FrameId), NodeId>,
}

impl TreeBuilder {
    /// The node that a call from `caller` to `frame` reaches. A frame already on the path returns to its node.
    pub fn call(&mut self, caller: NodeId, frame: FrameId) -> NodeId {
        *self.callees.entry((caller, frame)).or_insert_with(|| {
            let on_path = self.tree.ancestry(caller).find(|&(_, above)| above == frame);
            on_path.map(|(node, _)| node).unwrap_or_else(|| {
                self.tree.nodes.push((caller, frame));
                NodeId(self.tree.nodes.len() as u32)
            })
        })
    }

    /// The tree so far.
    pub fn finish(self) -> CallTree {
        self.tree
    }
}
