//! What is kept of a binary: its reference graph, and its project functions' code.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use petgraph::graph::{DiGraph, NodeIndex};
use serde::{Deserialize, Serialize};

use crate::binary::x86::{Field, Listing, Shape};
use crate::binary::{LineRow, Locals, names};
use crate::format::blob::{self, BlobError, Kind};
use crate::store::{FRAMES_BLOB, Image};
use crate::tree::Frame;

const GRAPH_BLOB: Kind = Kind { magic: *b"CGGR", version: 1 };
const BODIES_BLOB: Kind = Kind { magic: *b"CGBO", version: 1 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeKind {
    /// It has probes, so counts only for the tests that ran it. Indexes the project's functions.
    Project(u32),
    /// It counts for every test that ran something that refers to it. So do the rest.
    Function,
    Constant,
    /// Data that can change, so that which one is meant matters as well as what it holds.
    Variable,
    Import,
    /// Objects that may be used, though nothing says so. Each is compared with the new one of its name.
    Named,
    /// What runs or is needed in every process.
    Startup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub kind: NodeKind,
    /// Of its content, with every address masked.
    #[serde(with = "fixed_width")]
    pub hash: u64,
    /// The line and column of a panic location, which the hash leaves out. Otherwise zero.
    pub position: u64,
    /// Its symbol, in [`Index::symbols`].
    pub symbol: Range<u32>,
    /// For a local object, a hash of its source file's name. Many files have a `static` of one name.
    pub file: u32,
    /// It spells out the project's root, and so changes when the checkout moves.
    pub holds_root: bool,
}

/// Hashes don't shrink as variable-width numbers, and are slow to read as them.
mod fixed_width {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(f64::from_bits(*hash))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        f64::deserialize(deserializer).map(f64::to_bits)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionEntry {
    pub node: u32,
    pub edge_marks: Range<u32>,
    /// It, or unprobed code that it uses, reads a panic location's line.
    pub reads_positions: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestEntry {
    pub name: String,
    /// Its libtest descriptor's node and address.
    pub node: u32,
    pub address: u64,
    /// It takes one of `serial_test`'s locks, which no longer hold once each test has its own process.
    pub is_serial: bool,
    /// Unprobed code that it leads to, such as its own body once inlined, reads a panic location's line.
    pub reads_positions: bool,
}

/// The ways into the graph. Numbers are nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// All the nodes' symbols, end to end.
    pub symbols: String,
    pub startup: u32,
    /// The project's functions.
    pub functions: Vec<FunctionEntry>,
    /// libtest's tests, by name, and its table of them.
    pub tests: Vec<TestEntry>,
    pub test_table: Option<u32>,
    /// Both sorted by name.
    pub exports: Vec<(String, u32)>,
    pub imports: Vec<String>,
}

/// A field of an instruction that leads elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BodyReference {
    pub instruction: u32,
    pub field: Field,
    /// The node, and the offset in it. `None` for a jump table, which the shape describes.
    pub target: Option<(u32, u64)>,
}

impl BodyReference {
    /// The node, if the field leads to its very start.
    pub fn start_of(&self) -> Option<u32> {
        self.target.filter(|&(_, offset)| offset & !super::targets::INTERPOSABLE == 0).map(|(node, _)| node)
    }
}

/// A project function, for the walk along a test's edges and for coverage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body {
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    pub shape: Shape,
    /// By instruction.
    pub references: Vec<BodyReference>,
    /// The nodes of its personality routine and of the types that it catches.
    pub handlers: Vec<u32>,
    /// An exception can't pass through a function that has none.
    pub has_unwind_table: bool,
    pub lines: Vec<LineRow>,
    pub locals: Locals,
}

impl Body {
    pub fn listing(&self) -> Listing {
        Listing::of_code(&self.code, self.shape.clone())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bodies {
    /// What line rows index.
    pub files: Vec<String>,
    pub functions: Vec<Body>,
}

/// Functions and data, each with its references in order.
pub type Graph = DiGraph<Node, ()>;

pub struct Snapshot {
    pub graph: Graph,
    pub index: Index,
    /// The frame of each project function.
    pub frames: Vec<Frame>,
    /// Most comparisons need no bodies, so they stay packed until one does.
    bodies: OnceLock<Option<Bodies>>,
    packed_bodies: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct GraphWire<'a> {
    nodes: Vec<(Node, u32)>,
    /// Each node's references, end to end.
    references: Vec<u32>,
    index: Cow<'a, Index>,
}

/// The graph of these nodes, given with how many of `references` each one has.
pub fn graph_of(nodes: Vec<(Node, u32)>, references: &[u32]) -> Option<Graph> {
    let mut graph = Graph::with_capacity(nodes.len(), references.len());
    let counts: Vec<_> = nodes.into_iter().map(|(node, count)| (graph.add_node(node), count)).collect();
    let mut rest = references;
    for (node, count) in counts {
        // petgraph lists a node's newest edge first.
        for &target in rest.split_off(..count as usize)?.iter().rev() {
            graph.try_add_edge(node, target.into(), ()).ok()?;
        }
    }
    Some(graph)
}

impl Snapshot {
    pub fn new(graph: Graph, index: Index, frames: Vec<Frame>, bodies: Bodies) -> Self {
        Self { graph, index, frames, bodies: Some(bodies).into(), packed_bodies: Vec::new() }
    }

    pub fn symbol(&self, node: NodeIndex) -> &str {
        let Range { start, end } = self.graph[node].symbol;
        self.index.symbols.get(start as usize..end as usize).unwrap_or_default()
    }

    pub fn name(&self, node: NodeIndex) -> Cow<'_, str> {
        names::readable(self.symbol(node))
    }

    pub fn function_count(&self) -> u32 {
        self.index.functions.len() as u32
    }

    pub fn test(&self, name: &str) -> Option<&TestEntry> {
        let tests = &self.index.tests;
        tests.binary_search_by(|test| test.name.as_str().cmp(name)).ok().map(|index| &tests[index])
    }

    /// `None` if they were damaged in the store.
    pub fn bodies(&self) -> Option<&Bodies> {
        let is_whole = |bodies: &Bodies| bodies.functions.len() == self.index.functions.len();
        self.bodies.get_or_init(|| blob::decode(BODIES_BLOB, &self.packed_bodies).ok().filter(is_whole)).as_ref()
    }

    pub fn pack(&self) -> Image {
        let pack_graph = || {
            let nodes =
                self.graph.node_indices().map(|it| (self.graph[it].clone(), self.graph.neighbors(it).count() as u32));
            let references =
                self.graph.node_indices().flat_map(|node| self.graph.neighbors(node)).map(|it| it.index() as u32);
            let wire = GraphWire {
                nodes: nodes.collect(),
                references: references.collect(),
                index: Cow::Borrowed(&self.index),
            };
            blob::encode(GRAPH_BLOB, &wire)
        };
        let pack_bodies = || match self.bodies.get() {
            Some(Some(bodies)) if self.packed_bodies.is_empty() => blob::encode(BODIES_BLOB, bodies),
            _ => self.packed_bodies.clone(),
        };
        let (graph, bodies) = rayon::join(pack_graph, pack_bodies);
        Image { frames: blob::encode(FRAMES_BLOB, &self.frames), graph, bodies }
    }

    pub fn unpack(image: Image) -> Result<Self, BlobError> {
        let GraphWire { nodes, references, index } = blob::decode(GRAPH_BLOB, &image.graph)?;
        let graph = graph_of(nodes, &references).ok_or(BlobError::Damaged)?;
        let frames = blob::decode(FRAMES_BLOB, &image.frames)?;
        Ok(Self { graph, index: index.into_owned(), frames, bodies: OnceLock::new(), packed_bodies: image.bodies })
    }
}
