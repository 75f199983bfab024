//! Tests that need the state that other tests leave.

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, IntoNeighbors, NodeFiltered, Reversed, Visitable, Walker};
use rustc_hash::FxHashMap;

use crate::{Error, Result};

/// Which tests must run before which. It has no cycle. Tests are known by index.
#[derive(Clone, Debug, Default)]
pub struct Sequence {
    /// An edge leads from a test to a prerequisite. With no edges there are no nodes either.
    graph: DiGraph<(), ()>,
}

impl Sequence {
    /// From each test's name and the names of its prerequisites. A prerequisite that is not among the tests is
    /// passed over. A cycle is an error that names its tests.
    pub fn new<'a>(tests: impl IntoIterator<Item = (&'a str, &'a [String])>) -> Result<Self> {
        let tests: Vec<_> = tests.into_iter().collect();
        let index: FxHashMap<&str, usize> = tests.iter().enumerate().map(|(index, &(name, _))| (name, index)).collect();
        let edges = tests.iter().enumerate().flat_map(|(test, (_, after))| {
            after.iter().filter_map(|name| index.get(name.as_str())).map(move |&before| (test, before))
        });
        let sequence = Self::from_edges(tests.len(), edges.collect());
        let is_cycle = |group: &Vec<NodeIndex>| group.len() > 1 || sequence.graph.contains_edge(group[0], group[0]);
        let Some(mut cycle) = kosaraju_scc(&sequence.graph).into_iter().find(is_cycle) else { return Ok(sequence) };
        cycle.sort();
        let names: Vec<_> = cycle.iter().map(|test| format!("`{}`", tests[test.index()].0)).collect();
        Err(Error::Usage(format!("`after` makes a cycle of {}; remove one of its links", names.join(", "))))
    }

    fn from_edges(tests: usize, mut edges: Vec<(usize, usize)>) -> Self {
        let mut graph = DiGraph::default();
        if !edges.is_empty() {
            (0..tests).for_each(|_| _ = graph.add_node(()));
        }
        // In this order a depth-first walk finishes earlier prerequisites first.
        edges.sort_unstable();
        edges.dedup();
        graph.extend_with_edges(edges.into_iter().map(|(test, before)| (test as u32, before as u32)));
        Self { graph }
    }

    /// The sequence among new tests, each of which is the given old test or has no links.
    pub(super) fn rearranged(&self, sources: &[Option<usize>]) -> Self {
        let moved: FxHashMap<usize, usize> =
            sources.iter().zip(0..).filter_map(|(&old, new)| Some((old?, new))).collect();
        let new = |node: NodeIndex| moved.get(&node.index()).copied();
        let edges = self.graph.raw_edges().iter().filter_map(|edge| Some((new(edge.source())?, new(edge.target())?)));
        Self::from_edges(sources.len(), edges.collect())
    }

    /// The sequence among only these tests, in this order.
    pub(crate) fn subset(&self, tests: &[usize]) -> Self {
        self.rearranged(&Vec::from_iter(tests.iter().copied().map(Some)))
    }

    /// With these links too, each from one of `tests` tests to one that [`Self::arrange`] puts earlier.
    #[cfg(probes)]
    pub(crate) fn with_links(&self, tests: usize, links: &[(usize, usize)]) -> Self {
        let own = self.graph.raw_edges().iter().map(|edge| (edge.source().index(), edge.target().index()));
        Self::from_edges(tests, own.chain(links.iter().copied()).collect())
    }

    /// Whether tests may run in any order.
    pub fn is_empty(&self) -> bool {
        self.graph.edge_count() == 0
    }

    /// The tests that this one names in `after`.
    pub fn prerequisites(&self, test: usize) -> impl Iterator<Item = usize> + '_ {
        self.graph.neighbors_directed(NodeIndex::new(test), Direction::Outgoing).map(NodeIndex::index)
    }

    /// The tests that name this one in `after`.
    pub fn dependents(&self, test: usize) -> impl Iterator<Item = usize> + '_ {
        self.graph.neighbors_directed(NodeIndex::new(test), Direction::Incoming).map(NodeIndex::index)
    }

    /// Whether the test has a prerequisite or is one.
    pub fn binds(&self, test: usize) -> bool {
        self.prerequisites(test).chain(self.dependents(test)).next().is_some()
    }

    /// Whether several tests name this one in `after`.
    pub(crate) fn is_shared(&self, test: usize) -> bool {
        self.dependents(test).nth(1).is_some()
    }

    /// The test and all that need it, however indirectly.
    pub(crate) fn with_dependents(&self, test: usize) -> Vec<usize> {
        self.downstream(&[test])
    }

    /// The tests and all that need any of them, in an order that they can run in.
    pub(crate) fn downstream(&self, tests: &[usize]) -> Vec<usize> {
        if self.is_empty() {
            return tests.to_vec();
        }
        let mut last_first = post_order(Reversed(&self.graph), tests.iter().copied());
        last_first.reverse();
        last_first
    }

    /// The same order, but with each test's prerequisites added or moved up to come before it.
    pub fn arrange(&self, order: &[usize]) -> Vec<usize> {
        self.arrange_among(order, |_| true)
    }

    /// As [`arrange`](Self::arrange), but without the tests that are not wanted, or what only they lead to.
    pub(crate) fn arrange_among(&self, order: &[usize], is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let wanted = order.iter().copied().filter(|&test| is_wanted(test));
        if self.is_empty() {
            return wanted.collect();
        }
        post_order(&NodeFiltered::from_fn(&self.graph, |node| is_wanted(node.index())), wanted)
    }
}

/// All that the starts lead to, each after all that it leads to.
fn post_order<Graph>(graph: Graph, starts: impl Iterator<Item = usize>) -> Vec<usize>
where
    Graph: IntoNeighbors<NodeId = NodeIndex> + Visitable,
{
    let (mut walk, mut order) = (DfsPostOrder::empty(graph), Vec::new());
    for start in starts {
        walk.move_to(NodeIndex::new(start));
        order.extend((&mut walk).iter(graph).map(NodeIndex::index));
    }
    order
}
