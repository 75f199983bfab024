//! One test's calling-context tree.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

/// A node as a depth-first walk meets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The node.
    pub node: NodeId,
    /// Its frame.
    pub frame: FrameId,
    /// The number of frames above it.
    pub depth: usize,
    /// Whether it has no children.
    pub is_leaf: bool,
    /// Whether it is its parent's last child.
    pub is_last: bool,
}

impl CallTree {
    /// The tree whose node `index + 1` has this parent and frame, or the rule that they break.
    pub(crate) fn from_nodes(nodes: Vec<(NodeId, FrameId)>) -> Result<Self, &'static str> {
        if nodes.iter().enumerate().any(|(index, (parent, _))| parent.index() > index) {
            return Err("a call comes before its caller");
        }
        let mut seen = FxHashSet::with_capacity_and_hasher(nodes.len(), Default::default());
        if !nodes.iter().all(|&call| seen.insert(call)) {
            return Err("a caller lists the same function twice");
        }
        let tree = Self { nodes };
        let (mut path, mut on_path) = (Vec::new(), FxHashSet::default());
        for visit in tree.walk() {
            for left in path.drain(visit.depth..) {
                on_path.remove(&left);
            }
            if !on_path.insert(visit.frame) {
                return Err("a function is on one path twice");
            }
            path.push(visit.frame);
        }
        Ok(tree)
    }

    /// Each node but the root, depth first, with siblings in the order of their first calls.
    pub fn walk(&self) -> impl Iterator<Item = Visit> + use<'_> {
        // The root is nobody's child or sibling, so it stands for "none".
        let mut first_child = vec![NodeId::ROOT; self.len() + 1];
        let mut next_sibling = first_child.clone();
        for (node, parent, _) in self.nodes().rev() {
            next_sibling[node.index()] = std::mem::replace(&mut first_child[parent.index()], node);
        }
        let mut pending = Vec::from_iter((!self.is_empty()).then_some((first_child[0], 0)));
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop()?;
            let (sibling, child) = (next_sibling[node.index()], first_child[node.index()]);
            let (is_last, is_leaf) = (sibling == NodeId::ROOT, child == NodeId::ROOT);
            pending.extend((!is_last).then_some((sibling, depth)));
            pending.extend((!is_leaf).then_some((child, depth + 1)));
            Some(Visit { node, frame: self.nodes[node.index() - 1].1, depth, is_leaf, is_last })
        })
    }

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

/// Each node is the distance back to its parent, which is small and compresses well, and its frame.
impl Serialize for CallTree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.nodes().map(|(node, parent, frame)| (node.0 - parent.0, frame.0)))
    }
}

/// Checks the tree's own rules. Whether its frames exist is for the owner of the frame table to check.
impl<'de> Deserialize<'de> for CallTree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nodes = Vec::<(u32, u32)>::deserialize(deserializer)?.into_iter().zip(1u32..);
        let nodes = nodes.map(|((back, frame), node)| (NodeId(node.wrapping_sub(back)), FrameId(frame)));
        Self::from_nodes(nodes.collect()).map_err(serde::de::Error::custom)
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
