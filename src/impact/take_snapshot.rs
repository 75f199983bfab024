//! Builds a program's [`Snapshot`].

use std::hash::{Hash, Hasher};
use std::ops::Range;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use petgraph::Direction::Incoming;
use petgraph::graph::NodeIndex;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::Xxh3Default;

use super::snapshot::{
    Bodies, Body, BodyReference, FunctionEntry, Graph, Index, Node, NodeKind, Snapshot, TestEntry, graph_of,
};
use super::targets::{Aim, Description, Resolver, Thing};
use crate::binary::x86::{Flow, Listing, Shape, Target, references};
use crate::binary::{Content, Extents, LinkMap, Object, Program, ProjectFunction, Scope, SectionKind, Use, names};

/// A function's node, and what its body needs. Numbers index the description's references.
struct Read<'data> {
    description: Description<'data>,
    shape: Shape,
    fields: Vec<BodyReference>,
    handlers: Range<usize>,
    /// Where its jump tables are.
    tables: Vec<u64>,
}

impl Snapshot {
    pub fn take(program: &Program, map: &LinkMap, scope: &Scope) -> Self {
        let resolver =
            Resolver { program, extents: Extents::new(program, map), masks_positions: !scope.hides_position_reads };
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
        builder.add_startup(map, scope, functions.iter().flat_map(|function| function.tables.iter().copied()));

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
                lines: function.lines.clone(),
                locals: function.locals.clone(),
            }
        };
        let bodies = Bodies { files: program.files.clone(), functions: program.project.par_iter().map(body).collect() };
        let Builder { nodes, references, mut index, .. } = builder;
        let graph = graph_of(nodes, &references).expect("every reference was given a node");

        let (readers, serial) = (position_readers(program, &graph), serial_users(program, &graph));
        let entry = |function: &ProjectFunction| FunctionEntry {
            node: function.function as u32,
            edge_marks: function.edge_marks.clone(),
            reads_positions: readers.contains(function.function),
        };
        index.functions = program.project.iter().map(entry).collect();
        index.tests.iter_mut().for_each(|test| test.is_serial = serial.contains(test.node as usize));
        Self::new(graph, index, program.project.iter().map(|function| function.frame.clone()).collect(), bodies)
    }
}

fn read_function<'data>(resolver: &Resolver<'_, 'data>, function: usize) -> Read<'data> {
    let program = resolver.program;
    let (listing, own) =
        (program.listing(function), program.project.binary_search_by_key(&function, |it| it.function).ok());
    let (range, symbol) = (&program.functions[function].range, program.functions[function].name);
    let is_optimized = own.is_some_and(|own| program.project[own].locals.is_optimized);
    let mut code = program.code(function).to_vec();
    let mut hasher = Xxh3Default::new();
    let (mut things, mut fields, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    let mut refer = |(thing, offset): Aim<'data>| {
        offset.hash(&mut hasher);
        things.push(thing);
        (things.len() - 1, offset)
    };

    for reference in references(program, function, &listing) {
        let main = match reference.target {
            Target::Control(address) => Some(refer(resolver.resolve(address, Use::Address))),
            Target::ThreadLocal(offset) => Some(refer(resolver.thread_local(offset))),
            Target::JumpTable(address, targets) => {
                tables.push(address);
                // A case that cannot happen points at whatever follows the function.
                let aim = |target| {
                    if target == range.end { (Thing::Nothing, 0) } else { resolver.resolve(target, Use::Address) }
                };
                targets.into_iter().for_each(|target| _ = refer(aim(target)));
                None
            }
            Target::Memory(address, usage) => {
                let aim = resolver.resolve(address, usage);
                let may_be_biased = is_optimized || own.is_none() && aim.1 != 0 && !names::is_rust(symbol);
                if usage == Use::Address && may_be_biased && matches!(aim.0, Thing::Data(_)) {
                    objects_after(resolver, address).for_each(|object| _ = refer((Thing::Data(object), 0)));
                }
                Some(refer(aim))
            }
            Target::MaybeDistances(address) => {
                let aim = resolver.resolve(address, Use::Address);
                let end = if let Thing::Data(table) = &aim.0 { table.range.end } else { address };
                let distances = program.elf.bytes(address..end).as_chunks().0.iter().map(|&it| i32::from_le_bytes(it));
                let targets = distances.map(|distance| address.wrapping_add_signed(distance.into()));
                let targets =
                    targets.take_while(|it| !(address..end).contains(it) && program.elf.could_be_address(*it));
                let count = targets.map(|target| refer(resolver.resolve(target, Use::Address))).count() as u64;
                // The distances change whenever anything moves, so they are left out if they are all that it holds.
                let is_table = count > 0 && aim.1 == 0 && address + 4 * count == end;
                tables.extend(is_table.then_some(address));
                (!is_table).then(|| refer(aim))
            }
        };
        code[reference.bytes].fill(0);
        let target = main.map(|(reference, offset)| (reference as u32, offset));
        fields.push(BodyReference { instruction: reference.instruction as u32, field: reference.field, target });
    }
    if runs_off_its_end(&listing) {
        refer(resolver.resolve(range.end, Use::Address));
    }
    let unwind = program.functions[function].unwind.as_ref();
    let types = program.exception_table(function).unwrap_or_default().types;
    let handlers = unwind.and_then(|unwind| unwind.personality).into_iter().chain(types);
    let handlers: Vec<_> = handlers.map(|address| refer(resolver.resolve(address, Use::Address)).0).collect();
    let handlers = handlers.first().map_or(0..0, |&first| first..first + handlers.len());
    (code, &listing.shape.call_sites, unwind.is_some()).hash(&mut hasher);
    if program.exception_table(function).is_none() {
        // A table that cannot be read differs whenever it moves, as it will if anything much has changed.
        unwind.map(|unwind| unwind.table).hash(&mut hasher);
    }

    let kind = own.map_or(NodeKind::Function, |own| NodeKind::Project(own as u32));
    let mut description = Description { kind, hash: hasher.finish(), position: 0, symbol, references: things };
    // libtest's `main` names every test, and each is compared from its own descriptor instead.
    if program.test_table.as_ref().is_some_and(|table| table.main == function)
        || program.functions[function].is_crt_stub()
    {
        description.references.retain(|thing| matches!(thing, Thing::Function(_)));
        description.hash = 0;
    }
    Read { description, shape: listing.shape, fields, handlers, tables }
}

/// Hand-written code may go on into the next symbol.
fn runs_off_its_end(listing: &Listing) -> bool {
    let mut code = listing.instructions.iter().zip(&listing.flows).rev();
    let last = code.find(|(instruction, _)| !crate::binary::x86::is_padding_instruction(instruction));
    last.is_some_and(|(it, flow)| {
        matches!(flow, Flow::Next | Flow::Branch(_)) && it.mnemonic() != iced_x86::Mnemonic::Hlt
    })
}

/// An optimiser may turn `table[i - 1]` into an address just before the table.
fn objects_after<'a, 'data>(
    resolver: &'a Resolver<'_, 'data>,
    address: u64,
) -> impl Iterator<Item = Object<'data>> + 'a {
    const LARGEST_BIAS: u64 = 1024;
    let named = resolver.extents.named();
    let after = named[named.partition_point(|object| object.range.start <= address)..].iter();
    after.take_while(move |object| object.range.start - address <= LARGEST_BIAS).cloned()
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
        let &Description { kind, hash, position, symbol, ref references } = description;
        let (start, symbol_start) = (self.references.len(), self.index.symbols.len() as u32);
        self.index.symbols.push_str(symbol);
        let symbol = symbol_start..self.index.symbols.len() as u32;
        self.nodes.push((Node { kind, hash, position, symbol }, references.len() as u32));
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
            self.index.tests.push(TestEntry { name: test.name.clone(), node, address: test.address, is_serial: false });
        }
        self.index.tests.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// The last node: the entry point, the initialisers, and any data that nothing was seen to refer to.
    fn add_startup(&mut self, map: &LinkMap, scope: &Scope, jump_tables: impl Iterator<Item = u64>) {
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
        let finish = |builder: &mut Self, things: &[Thing<'data>]| {
            things.iter().for_each(|thing| _ = builder.node_of(thing));
            builder.describe_new_things();
        };
        finish(self, &things);

        let data = self
            .things
            .iter()
            .filter_map(|thing| if let Thing::Data(object) = thing { Some(object.range.start) } else { None });
        let mut reached: Vec<_> = data.chain(jump_tables).collect();
        reached.sort_unstable();
        let is_orphan = |range: &Range<u64>| {
            let is_plain = elf
                .section_at(range.start)
                .is_some_and(|it| matches!(it.kind, SectionKind::Constant | SectionKind::Variable));
            let has_content =
                elf.bytes(range.clone()).iter().any(|&byte| byte != 0) || !elf.pointers_in(range.clone()).is_empty();
            is_plain
                && has_content
                && reached
                    .get(reached.partition_point(|&start| start < range.start))
                    .is_none_or(|it| !range.contains(it))
        };
        let pieces = map.0.iter().filter(|(_, content)| *content == Content::Whole).map(|(range, _)| range);
        let orphans = self
            .resolver
            .extents
            .named()
            .iter()
            .map(|object| &object.range)
            .chain(pieces)
            .filter(|range| is_orphan(range));
        let orphans: Vec<_> = orphans.map(|range| self.resolver.resolve(range.start, Use::Address).0).collect();
        finish(self, &orphans);
        things.extend(orphans);

        let mut hasher = Xxh3Default::new();
        let root = scope.root.to_string_lossy();
        elf.loader_requests()
            .iter()
            .for_each(|request| String::from_utf8_lossy(request).replace(&*root, "").hash(&mut hasher));
        self.index.startup = self.nodes.len() as u32;
        self.add(&Description {
            kind: NodeKind::Startup,
            hash: hasher.finish(),
            position: 0,
            symbol: "",
            references: things,
        });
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

fn position_readers(program: &Program, graph: &Graph) -> FixedBitSet {
    let reads = |index: &usize| {
        let symbol = program.functions[*index].name;
        let is_suspect = program.with_location_code.contains(index)
            || symbol.contains("Location") && symbol.contains("panic")
            || symbol.contains("Panic") && symbol.contains("Info") && names::has_segment(symbol, "fmt");
        let is_harmless = |name: &str| {
            name.contains("drop_in_place")
                || name.contains("Location") && (name.ends_with("::caller") || name.contains("::file"))
        };
        is_suspect && !is_harmless(&names::readable(symbol))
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
