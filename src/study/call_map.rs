//! Every test's tree laid over one tree for the suite.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::matrix::Matrix;
use crate::tree::{CallTree, Forest, Frame, FrameId, NodeId, TreeBuilder};

/// Nodes are numbered depth first, from 0, with no root.
#[derive(Debug)]
pub(crate) struct CallMap {
    pub frames: Vec<Frame>,
    pub node_frames: Vec<u32>,
    pub node_depths: Vec<usize>,
    /// The number of tests that reach each node.
    pub node_tests: Vec<u32>,
    /// The nodes of each of the matrix's tests, in ascending order.
    pub test_nodes: Vec<Vec<u32>>,
}

impl CallMap {
    /// Test code is spliced out, as it is from requirements.
    pub fn of_trees(matrix: &Matrix, forest: &Forest) -> Self {
        let (mut suite, rows) = (TreeBuilder::default(), matrix.index_by_name());
        let mut reached = vec![Vec::new(); matrix.tests().len()];
        for (test, &row) in forest.tests.iter().filter_map(|test| Some((test, rows.get(&*test.name)?))) {
            let nodes = &mut reached[row];
            nodes.push(NodeId::ROOT);
            for (_, parent, frame) in test.tree.nodes() {
                let caller = nodes[parent.index()];
                nodes.push(if forest.frames[frame.index()].is_test_code { caller } else { suite.call(caller, frame) });
            }
        }
        Self::new(forest.frames.clone(), &suite.finish(), reached.into_iter())
    }

    /// Takes each requirement's label for a path. Where labels are single words, the tree is flat.
    pub fn of_labels(matrix: &Matrix) -> Self {
        let (mut suite, mut names) = (TreeBuilder::default(), IndexSet::<_, FxBuildHasher>::default());
        let leaf = |requirement| {
            let frames = matrix.label(requirement).into_iter().map(|word| FrameId(names.insert_full(word).0 as u32));
            frames.fold(NodeId::ROOT, |caller, frame| suite.call(caller, frame))
        };
        let leaves: Vec<NodeId> = (0..matrix.requirement_count() as u32).map(leaf).collect();
        let frames = names.into_iter().map(|name| Frame { name: name.into(), source: None, is_test_code: false });
        let reached =
            (0..matrix.tests().len()).map(|test| matrix.covers(test).iter().map(|&id| leaves[id as usize]).collect());
        Self::new(frames.collect(), &suite.finish(), reached)
    }

    /// A test reaches the nodes given for it, and those above them.
    fn new(frames: Vec<Frame>, suite: &CallTree, reached: impl Iterator<Item = Vec<NodeId>>) -> Self {
        let (mut numbers, mut node_frames, mut node_depths) = (vec![0; suite.len() + 1], Vec::new(), Vec::new());
        for (number, visit) in (0u32..).zip(suite.walk()) {
            numbers[visit.node.index()] = number;
            node_frames.push(visit.frame.0);
            node_depths.push(visit.depth);
        }
        let (mut node_tests, mut last_test) = (vec![0; suite.len()], vec![usize::MAX; suite.len() + 1]);
        let test_nodes = reached.enumerate().map(|(test, nodes)| {
            let mut own = Vec::new();
            for node in nodes {
                let is_new = |node: &NodeId| std::mem::replace(&mut last_test[node.index()], test) != test;
                own.extend(
                    suite.ancestry(node).map(|(node, _)| node).take_while(is_new).map(|node| numbers[node.index()]),
                );
            }
            own.iter().for_each(|&number| node_tests[number as usize] += 1);
            own.sort_unstable();
            own
        });
        let test_nodes = test_nodes.collect();
        Self { frames, node_frames, node_depths, node_tests, test_nodes }
    }
}
