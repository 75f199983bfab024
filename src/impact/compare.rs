//! Walks two reference graphs in lockstep, and finds what leads to a difference.
//!
//! Nodes are paired by how they are reached, never by name: many functions share a name, and compilers renumber
//! others. Names only tell a rename from a swap, and find a partner for what a changed function hides.

use std::collections::VecDeque;
use std::sync::OnceLock;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::{NodeKind, Snapshot};
use crate::binary::names::brief;

/// Indexes [`Comparison::pairs`].
pub type PairId = NodeIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// Only the line or column of a panic location.
    Position,
    Content,
    /// The reference now leads to something else, which matters even if neither is ever called.
    Identity,
}

pub struct Pair {
    pub old: NodeIndex,
    pub new: NodeIndex,
    pub difference: Option<Difference>,
}

pub struct Comparison<'a> {
    pub old: &'a Snapshot,
    pub new: &'a Snapshot,
    pub pairs: DiGraph<Pair, ()>,
    known: FxHashMap<(NodeIndex, NodeIndex), PairId>,
    /// The pairs of each old project function with a new one.
    pub partners: Vec<Vec<PairId>>,
    /// The old and the new nodes that may have only one partner, and already have it.
    taken: [FxHashSet<NodeIndex>; 2],
    names: OnceLock<[FxHashSet<String>; 2]>,
    data_by_symbol: OnceLock<FxHashMap<(&'a str, u32), Option<NodeIndex>>>,
}

/// For each pair that leads to a difference, the next pair on the way there; itself, if it is the difference.
pub struct Taint(Vec<Option<PairId>>);

/// By symbol and file. `None` where several objects have both.
fn data_by_symbol(snapshot: &Snapshot) -> FxHashMap<(&str, u32), Option<NodeIndex>> {
    let mut nodes = FxHashMap::default();
    let is_data = |&node: &NodeIndex| matches!(snapshot.graph[node].kind, NodeKind::Constant | NodeKind::Variable);
    for node in snapshot.graph.node_indices().filter(is_data) {
        nodes
            .entry((snapshot.symbol(node), snapshot.graph[node].file))
            .and_modify(|only| *only = None)
            .or_insert(Some(node));
    }
    nodes
}

/// A name that stays the same when a closure is added before this one.
fn identity(snapshot: &Snapshot, node: NodeIndex) -> String {
    let name = snapshot.name(node);
    let mut parts = name.split('#');
    parts.next().into_iter().chain(parts.map(|part| part.trim_start_matches(|it: char| it.is_ascii_digit()))).collect()
}

impl<'a> Comparison<'a> {
    /// Pairs all that can be reached from the start-up code, the tests and the exported symbols.
    pub fn new(old: &'a Snapshot, new: &'a Snapshot) -> Self {
        let partners = vec![Vec::new(); old.index.functions.len()];
        let mut this = Self {
            old,
            new,
            pairs: DiGraph::new(),
            known: FxHashMap::default(),
            partners,
            taken: Default::default(),
            names: OnceLock::new(),
            data_by_symbol: OnceLock::new(),
        };
        this.pair(old.index.startup, new.index.startup);
        for test in &old.index.tests {
            new.test(&test.name).map(|other| this.pair(test.node, other.node));
        }
        for (name, node) in &old.index.exports {
            export(new, name).map(|other| this.pair(*node, other));
        }
        this.pair_by_name(|snapshot, node| snapshot.symbol(node).to_owned());
        this.pair_by_name(identity);
        this
    }

    /// Gives each function that still has no partner the only new one, also without, of its name and file.
    fn pair_by_name(&mut self, name: impl Fn(&Snapshot, NodeIndex) -> String) {
        let (old, new) = (self.old, self.new);
        let key = |snapshot: &'a Snapshot, function: usize| {
            let file = snapshot.frames[function].source.as_ref().map(|source| source.file.as_str());
            (name(snapshot, snapshot.index.functions[function].node.into()), file)
        };
        let paired: FxHashSet<_> =
            self.partners.iter().flatten().map(|&pair| self.pairs[pair].new.index() as u32).collect();
        let mut candidates = FxHashMap::<_, Vec<u32>>::default();
        for (function, entry) in
            new.index.functions.iter().enumerate().filter(|(_, entry)| !paired.contains(&entry.node))
        {
            candidates.entry(key(new, function)).or_default().push(entry.node);
        }
        for (function, entry) in old.index.functions.iter().enumerate() {
            if self.partners[function].is_empty()
                && let Some(nodes) = candidates.get(&key(old, function))
                && nodes
                    .iter()
                    .all(|&node| new.graph[NodeIndex::from(node)].hash == new.graph[NodeIndex::from(nodes[0])].hash)
                && nodes.iter().all(|&node| new.symbol(node.into()) == new.symbol(nodes[0].into()))
            {
                self.pair(entry.node, nodes[0]);
            }
        }
    }

    pub fn find(&self, old: u32, new: u32) -> Option<PairId> {
        self.known.get(&(old.into(), new.into())).copied()
    }

    /// Pairs two nodes, and then all that they refer to, for as long as they agree.
    pub fn pair(&mut self, old: u32, new: u32) -> PairId {
        let mut pending = Vec::new();
        let first = self.visit(old.into(), new.into(), &mut pending);
        while let Some(pair) = pending.pop() {
            for (old, new) in self.references(self.pairs[pair].old, self.pairs[pair].new).into_iter().flatten() {
                let referred = self.visit(old, new, &mut pending);
                self.pairs.add_edge(pair, referred, ());
            }
        }
        first
    }

    /// The two nodes' references, side by side. `None` if they can't all be.
    fn references(&self, old: NodeIndex, new: NodeIndex) -> Option<Vec<(NodeIndex, NodeIndex)>> {
        let (before, after): (Vec<_>, Vec<_>) =
            (self.old.graph.neighbors(old).collect(), self.new.graph.neighbors(new).collect());
        let in_step = |index: usize| after.get(index).copied().filter(|_| before.len() == after.len());
        if self.old.graph[old].kind != NodeKind::Named {
            return (before.len() == after.len()).then(|| before.into_iter().zip(after).collect());
        }
        let namesake = |node: NodeIndex| {
            let key = (self.old.symbol(node), self.old.graph[node].file);
            self.data_by_symbol.get_or_init(|| data_by_symbol(self.new)).get(&key).copied().flatten()
        };
        before
            .iter()
            .enumerate()
            .map(|(index, &node)| Some((node, namesake(node).or_else(|| in_step(index))?)))
            .collect()
    }

    fn visit(&mut self, old: NodeIndex, new: NodeIndex, pending: &mut Vec<PairId>) -> PairId {
        if let Some(&pair) = self.known.get(&(old, new)) {
            return pair;
        }
        let difference = self.difference(old, new);
        let pair = self.pairs.add_node(Pair { old, new, difference });
        self.known.insert((old, new), pair);
        if matches!(difference, None | Some(Difference::Position)) {
            pending.push(pair);
        }
        if let (NodeKind::Project(function), false) =
            (self.old.graph[old].kind, difference == Some(Difference::Identity))
        {
            self.partners[function as usize].push(pair);
        }
        pair
    }

    fn difference(&mut self, old: NodeIndex, new: NodeIndex) -> Option<Difference> {
        let (was, is) = (&self.old.graph[old], &self.new.graph[new]);
        let is_same_name =
            self.old.symbol(old) == self.new.symbol(new) || identity(self.old, old) == identity(self.new, new);
        if std::mem::discriminant(&was.kind) != std::mem::discriminant(&is.kind)
            || !is_same_name && !self.is_rename(old, new)
        {
            return Some(Difference::Identity);
        }
        // Two objects that become one, or one that becomes two, hold the same bytes and behave differently.
        let is_object = was.kind == NodeKind::Variable || was.kind == NodeKind::Constant && !was.symbol.is_empty();
        if is_object || !is_same_name && was.kind != NodeKind::Function {
            let is_copy =
                |snapshot: &Snapshot, node: NodeIndex| matches!(snapshot.graph[node].kind, NodeKind::Project(_));
            if !is_copy(self.old, old) && !(self.taken[0].insert(old) & self.taken[1].insert(new)) {
                return Some(Difference::Identity);
            }
        }
        let is_same = was.hash == is.hash && self.references(old, new).is_some();
        if is_same { (was.position != is.position).then_some(Difference::Position) } else { Some(Difference::Content) }
    }

    /// The old name is gone, and the new one is new.
    fn is_rename(&self, old: NodeIndex, new: NodeIndex) -> bool {
        let all = |snapshot: &Snapshot| {
            (0..snapshot.graph.node_count()).into_par_iter().map(|it| identity(snapshot, NodeIndex::new(it))).collect()
        };
        let [before, after] = self.names.get_or_init(|| [all(self.old), all(self.new)]);
        !after.contains(&identity(self.old, old)) && !before.contains(&identity(self.new, new))
    }

    /// Whether a pair's taint stops with it, because only the tests that ran it are affected.
    fn is_probed(&self, pair: PairId) -> bool {
        matches!(self.old.graph[self.pairs[pair].old].kind, NodeKind::Project(_))
            && self.pairs[pair].difference != Some(Difference::Identity)
    }

    pub fn taint(&self, counts_positions: bool) -> Taint {
        let counts = |pair: &PairId| {
            self.pairs[*pair].difference.is_some_and(|it| counts_positions || it != Difference::Position)
        };
        let mut pending: VecDeque<_> = self.pairs.node_indices().filter(counts).collect();
        let mut next = vec![None; self.pairs.node_count()];
        pending.iter().for_each(|&pair| next[pair.index()] = Some(pair));
        while let Some(pair) = pending.pop_front() {
            for referrer in self.pairs.neighbors_directed(pair, Incoming).filter(|_| !self.is_probed(pair)) {
                if next[referrer.index()].is_none() {
                    next[referrer.index()] = Some(pair);
                    pending.push_back(referrer);
                }
            }
        }
        Taint(next)
    }

    /// Whether code that refers to this pair is affected, whatever else it runs.
    pub fn affects_referrer(&self, taint: &Taint, pair: PairId) -> bool {
        taint.reaches(pair) && !self.is_probed(pair)
    }

    /// The way from `start`, through a tainted pair, to its difference: `price → PRICES changed`.
    pub fn explain(&self, taint: &Taint, start: Option<&str>, pair: PairId) -> String {
        const MOST_NAMES: usize = 4;
        let path: Vec<_> =
            std::iter::successors(Some(pair), |&at| taint.0[at.index()].filter(|&next| next != at)).collect();
        let last = &self.pairs[path[path.len() - 1]];
        let named =
            path.iter().map(|&pair| brief(&self.old.name(self.pairs[pair].old))).filter(|name| !name.is_empty());
        let mut names: Vec<_> = start.map(brief).into_iter().chain(named).collect();
        match self.old.graph[last.old].kind {
            _ if !self.old.symbol(last.old).is_empty() => {}
            _ if last.difference == Some(Difference::Position) => names.push("a panic's line number".to_owned()),
            _ if self.old.graph[last.old].holds_root => names.push("text with the checkout's path".to_owned()),
            NodeKind::Startup => return "its libraries, link options or initialisers changed".to_owned(),
            NodeKind::Function | NodeKind::Project(_) => names.push("a function".to_owned()),
            NodeKind::Variable => names.push("a variable".to_owned()),
            NodeKind::Named => names.push("data that it may use".to_owned()),
            NodeKind::Constant | NodeKind::Import => names.push("a constant".to_owned()),
        }
        if names.len() > MOST_NAMES {
            names.splice(1..names.len() - 2, ["…".to_owned()]);
        }
        match self.new.name(last.new) {
            other
                if last.difference == Some(Difference::Identity)
                    && !other.is_empty()
                    && other != self.old.name(last.old) =>
            {
                format!("{} is now {other}", names.join(" → "))
            }
            _ => format!("{} changed", names.join(" → ")),
        }
    }
}

impl Taint {
    pub fn reaches(&self, pair: PairId) -> bool {
        self.0[pair.index()].is_some()
    }
}

pub fn export(snapshot: &Snapshot, name: &str) -> Option<u32> {
    let exports = &snapshot.index.exports;
    exports.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok().map(|index| exports[index].1)
}
