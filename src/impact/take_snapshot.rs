//! Builds a program's [`Snapshot`].

use std::hash::{Hash, Hasher};
use std::ops::Range;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use petgraph::Direction::Incoming;
use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use regex::Regex;
use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::read_function::read_function;
use super::snapshot::{
    Bodies, Body, BodyReference, FunctionEntry, Graph, Index, Node, NodeKind, Snapshot, TestEntry, graph_of,
};
use super::targets::{Description, Resolver, Thing};
use crate::binary::{
    Content, Extents, LinkMap, Object, Program, ProjectFunction, Scope, Section, SectionKind, Use, names,
    only_handles_location, reads_position,
};
use crate::paths;

impl Snapshot {
    pub fn take(program: &Program, map: &LinkMap, scope: &Scope) -> Self {
        let masks_positions = !scope.hides_position_reads && !program.hides_position_reads;
        let resolver = Resolver { program, extents: Extents::new(program, map), masks_positions, root: &scope.root };
        let functions: Vec<_> =
            (0..program.functions.len()).into_par_iter().map(|index| read_function(&resolver, index)).collect();
        let mut builder = Builder {
            resolver,
            things: IndexSet::default(),
            nodes: Vec::new(),
            references: Vec::new(),
            index: Index::default(),
        };
        let starts: Vec<_> = functions.iter().map(|function| builder.add(&function.description)).collect();
        builder.add_entry_points();
        builder.describe_new_things();
        builder.add_startup(map, functions.iter().flat_map(|function| function.tables.iter().copied()));

        let body = |function: &ProjectFunction| {
            let (read, targets) = (&functions[function.function], &builder.references[starts[function.function]..]);
            let reference = |field: &BodyReference| BodyReference {
                target: field.target.map(|(reference, offset)| (targets[reference as usize], offset)),
                ..*field
            };
            Body {
                code: program.code(function.function).to_vec(),
                shape: read.shape.clone(),
                references: read.fields.iter().map(reference).collect(),
                handlers: targets[read.handlers.clone()].to_vec(),
                has_unwind_table: program.functions[function.function].unwind.is_some(),
                lines: function.lines.clone(),
                locals: function.locals.clone(),
            }
        };
        let bodies = Bodies { files: program.files.clone(), functions: program.project.par_iter().map(body).collect() };
        let Builder { nodes, references, mut index, .. } = builder;
        let graph = graph_of(nodes, &references).expect("every reference was given a node");

        let (readers, serial) = (position_readers(program, scope, &graph), serial_users(program, &graph));
        let entry = |function: &ProjectFunction| FunctionEntry {
            node: function.function as u32,
            edge_marks: function.edge_marks.clone(),
            reads_positions: readers.contains(function.function),
        };
        index.functions = program.project.iter().map(entry).collect();
        for test in &mut index.tests {
            test.is_serial = serial.contains(test.node as usize);
            test.reads_positions = readers.contains(test.node as usize);
        }
        Self::new(graph, index, program.project.iter().map(|function| function.frame.clone()).collect(), bodies)
    }
}

/// Functions are the first nodes, in order, and the other things follow as they are found.
struct Builder<'a, 'data> {
    resolver: Resolver<'a, 'data>,
    things: IndexSet<Thing<'data>, FxBuildHasher>,
    nodes: Vec<(Node, u32)>,
    references: Vec<u32>,
    index: Index,
}

impl<'data> Builder<'_, 'data> {
    fn node_of(&mut self, thing: &Thing<'data>) -> u32 {
        match thing {
            Thing::Function(function) => *function as u32,
            _ => (self.resolver.program.functions.len() + self.things.insert_full(thing.clone()).0) as u32,
        }
    }

    fn node_at(&mut self, address: u64) -> u32 {
        self.node_of(&self.resolver.resolve(address, Use::Address).0)
    }

    /// Adds the next node, and returns where its references start.
    fn add(&mut self, description: &Description<'data>) -> usize {
        let &Description { kind, hash, position, symbol, file, holds_root, ref references } = description;
        let (start, symbol_start) = (self.references.len(), self.index.symbols.len() as u32);
        self.index.symbols.push_str(symbol);
        let symbol = symbol_start..self.index.symbols.len() as u32;
        let file = if file.is_empty() { 0 } else { xxh3_64(file.as_bytes()) as u32 };
        self.nodes.push((Node { kind, hash, position, symbol, file, holds_root }, references.len() as u32));
        for thing in references {
            let node = self.node_of(thing);
            self.references.push(node);
        }
        start
    }

    fn describe_new_things(&mut self) {
        loop {
            let new = &self.things.as_slice()[self.nodes.len() - self.resolver.program.functions.len()..];
            let new: Vec<_> = new.iter().collect();
            let descriptions: Vec<_> =
                new.par_iter().with_min_len(512).map(|thing| self.resolver.describe(thing)).collect();
            if descriptions.is_empty() {
                return;
            }
            descriptions.iter().for_each(|description| _ = self.add(description));
        }
    }

    fn add_entry_points(&mut self) {
        let program = self.resolver.program;
        for symbol in &program.elf.exports {
            let is_thread_local = program.elf.thread_locals.iter().any(|it| it.name == symbol.name);
            let node = match is_thread_local {
                true => self.node_of(&self.resolver.thread_local(symbol.address).0),
                false => self.node_at(symbol.address),
            };
            self.index.exports.push((symbol.name.to_owned(), node));
        }
        self.index.exports.sort();
        self.index.imports = program.elf.imports.iter().map(|&name| name.to_owned()).collect();
        let Some(table) = &program.test_table else { return };
        self.index.test_table = Some(self.node_at(table.table.start));
        for test in &table.tests {
            let node = self.node_at(test.address);
            let (name, address) = (test.name.clone(), test.address);
            self.index.tests.push(TestEntry { name, node, address, is_serial: false, reads_positions: false });
        }
        self.index.tests.sort_by(|a, b| a.name.cmp(&b.name));
    }

    fn add_all(&mut self, things: &[Thing<'data>]) {
        things.iter().for_each(|thing| _ = self.node_of(thing));
        self.describe_new_things();
    }

    /// The data that nothing so far refers to. A reference to it may have gone unseen.
    fn orphans(&self, map: &LinkMap, jump_tables: impl Iterator<Item = u64>) -> Vec<Thing<'data>> {
        let (resolver, elf) = (&self.resolver, &self.resolver.program.elf);
        let data = self
            .things
            .iter()
            .filter_map(|it| if let Thing::Data(object) = it { Some(object.range.start) } else { None });
        let mut reached: Vec<_> = data.chain(jump_tables).collect();
        reached.sort_unstable();
        let is_orphan = |range: &&Range<u64>| {
            let is_plain = |section: &Section| matches!(section.kind, SectionKind::Constant | SectionKind::Variable);
            let has_content = || {
                elf.bytes((*range).clone()).iter().any(|&byte| byte != 0)
                    || !elf.pointers_in((*range).clone()).is_empty()
            };
            let next = reached.get(reached.partition_point(|&start| start < range.start));
            next.is_none_or(|start| !range.contains(start))
                && elf.section_at(range.start).is_some_and(is_plain)
                && has_content()
        };
        let pieces = map.0.iter().filter(|(_, content)| *content == Content::Whole).map(|(range, _)| range);
        let ranges = resolver.extents.named().iter().map(|object| &object.range).chain(pieces).filter(is_orphan);
        let thread_locals =
            elf.thread_locals.iter().filter(|it| it.size > 0).map(|it| resolver.thread_local(it.address).0);
        let orphans = ranges.map(|range| resolver.resolve(range.start, Use::Address).0);
        let (named, mut anonymous): (Vec<_>, Vec<_>) =
            orphans.chain(thread_locals.filter(|it| !self.things.contains(it))).partition(Thing::has_name);
        anonymous.push(Thing::Named(named));
        anonymous
    }

    /// The last node: the entry point, the initialisers, and any data that nothing was seen to refer to.
    fn add_startup(&mut self, map: &LinkMap, jump_tables: impl Iterator<Item = u64>) {
        let elf = &self.resolver.program.elf;
        let sections = elf
            .sections
            .iter()
            .filter(|it| it.kind == SectionKind::Initializers || matches!(it.name, ".init" | ".fini"));
        let starts = [elf.entry()].into_iter().chain(elf.resolvers.iter().copied());
        let mut things: Vec<_> = starts.map(|address| self.resolver.resolve(address, Use::Address).0).collect();
        things.extend(sections.map(|section| match section.kind {
            SectionKind::Initializers => Thing::Data(Object { range: section.range.clone(), name: section.name }),
            _ => self.resolver.resolve(section.range.start, Use::Address).0,
        }));
        self.add_all(&things);
        let orphans = self.orphans(map, jump_tables);
        self.add_all(&orphans);
        things.extend(orphans);

        let mut hasher = Xxh3Default::new();
        let requests = elf.needed().chain(elf.search_path());
        requests.flat_map(|it| paths::around_root(self.resolver.root, it)).for_each(|part| part.hash(&mut hasher));
        elf.load_modes().for_each(|mode| mode.hash(&mut hasher));
        self.index.startup = self.nodes.len() as u32;
        self.add(&Description::new(NodeKind::Startup, hasher.finish(), "", things));
    }
}

/// The nodes that lead to one of `ends`, along paths that go on only from nodes that pass.
fn leading_to(graph: &Graph, ends: impl Iterator<Item = usize>, passes: impl Fn(NodeIndex) -> bool) -> FixedBitSet {
    let mut found = FixedBitSet::with_capacity(graph.node_count());
    let mut pending: Vec<_> = ends.map(NodeIndex::new).collect();
    while let Some(node) = pending.pop() {
        if !found.put(node.index()) && passes(node) {
            pending.extend(graph.neighbors_directed(node, Incoming));
        }
    }
    found
}

fn position_readers(program: &Program, scope: &Scope, graph: &Graph) -> FixedBitSet {
    let names: Vec<_> = scope.optimised_crates.iter().map(|name| regex::escape(name)).collect();
    let optimised = (!names.is_empty()).then(|| Regex::new(&names.join("|")));
    let reads = |index: &usize| {
        let symbol = program.functions[*index].name;
        optimised.as_ref().is_some_and(|it| it.as_ref().map_or(true, |it| it.is_match(symbol)))
            || reads_position(symbol)
            || program.with_location_code.contains(index) && !only_handles_location(symbol)
    };
    // What the standard panic message prints is no part of a test's result.
    let passes = |node: NodeIndex| match program.functions.get(node.index()) {
        Some(function) => {
            graph[node].kind == NodeKind::Function
                && !["default_hook", "panic_with_hook"].iter().any(|it| function.name.contains(it))
        }
        None => true,
    };
    leading_to(graph, (0..program.functions.len()).filter(reads), passes)
}

fn serial_users(program: &Program, graph: &Graph) -> FixedBitSet {
    let takes_lock = |&index: &usize| names::has_segment(program.functions[index].name, "serial_test");
    leading_to(graph, (0..program.functions.len()).filter(takes_lock), |_| true)
}
