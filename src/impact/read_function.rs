//! One function's node: a hash of its code with the addresses masked, and what those addresses lead to.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use xxhash_rust::xxh3::Xxh3Default;

use super::snapshot::{BodyReference, NodeKind};
use super::targets::{Aim, Description, Resolver, Thing};
use crate::binary::x86::{Listing, Shape, Target, references};
use crate::binary::{Function, Use, names};

/// A function's node, and what its body needs. Numbers index the description's references.
pub struct Read<'data> {
    pub description: Description<'data>,
    pub shape: Shape,
    pub fields: Vec<BodyReference>,
    pub handlers: Range<usize>,
    /// Where its jump tables and tables of distances are.
    pub tables: Vec<u64>,
}

struct Reader<'a, 'data> {
    resolver: &'a Resolver<'a, 'data>,
    function: usize,
    range: &'a Range<u64>,
    is_projects: bool,
    is_rust: bool,
    /// An optimiser may have turned `table[i - 1]` into an address just before the table.
    may_bias: bool,
    hasher: Xxh3Default,
    things: Vec<Thing<'data>>,
    tables: Vec<u64>,
}

impl<'data> Reader<'_, 'data> {
    fn refer(&mut self, (thing, offset): Aim<'data>) -> (u32, u64) {
        offset.hash(&mut self.hasher);
        self.things.push(thing);
        (self.things.len() as u32 - 1, offset)
    }

    fn refer_to(&mut self, address: u64) -> (u32, u64) {
        self.refer(self.resolver.resolve(address, Use::Address))
    }

    /// What a field leads to, and the other objects that its address may be meant for.
    fn follow(&mut self, target: Target) -> [Option<(u32, u64)>; 2] {
        let resolver = self.resolver;
        let main = match target {
            // clang jumps to the end of a function after a call that can't return.
            Target::Control(address)
                if address == self.range.end && Function::index_at(&resolver.program.functions, address).is_none() =>
            {
                Some(self.refer((Thing::Nothing, 0)))
            }
            Target::Control(address) => Some(self.refer_to(address)),
            Target::ThreadLocal(offset) => Some(self.refer(resolver.thread_local(offset))),
            Target::MaybeDistances(address) => self.follow_distances(address),
            Target::JumpTable(address, targets) => {
                self.tables.push(address);
                // A case that cannot happen points at whatever follows the function.
                for target in targets {
                    _ = if target == self.range.end { self.refer((Thing::Nothing, 0)) } else { self.refer_to(target) };
                }
                None
            }
            Target::Memory(address, usage) => {
                let aim = resolver.resolve(address, usage);
                let aim = if self.is_projects { aim } else { resolver.without_host(aim) };
                let optimised = self.may_bias.then_some(self.function);
                let has_neighbours =
                    usage == Use::Address && matches!(aim.0, Thing::Data(_)) && (!self.is_rust || self.may_bias);
                let neighbours = has_neighbours.then(|| self.refer((resolver.neighbours(address, optimised), 0)));
                return [Some(self.refer(aim)), neighbours];
            }
        };
        [main, None]
    }

    fn follow_distances(&mut self, address: u64) -> Option<(u32, u64)> {
        let (elf, aim) = (&self.resolver.program.elf, self.resolver.resolve(address, Use::Address));
        let end = if let Thing::Data(table) = &aim.0 { table.range.end } else { address };
        let distances = elf.bytes(address..end).as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry));
        let targets = distances.map(|distance| address.wrapping_add_signed(distance.into()));
        let targets = targets.take_while(|target| !(address..end).contains(target) && elf.could_be_address(*target));
        let count = targets.map(|target| self.refer_to(target)).collect::<Vec<_>>().len() as u64;
        // The distances change whenever anything moves, so they are left out if they are all that it holds.
        let is_table = count > 0 && aim.1 == 0 && address + 4 * count == end;
        self.tables.extend(is_table.then_some(address));
        (!is_table).then(|| self.refer(aim))
    }
}

pub fn read_function<'data>(resolver: &Resolver<'_, 'data>, index: usize) -> Read<'data> {
    let program = resolver.program;
    let (function, listing): (_, Listing) = (&program.functions[index], program.listing(index));
    let own = program.project.binary_search_by_key(&index, |it| it.function).ok();
    let is_rust = names::is_rust(function.name);
    let may_bias =
        own.is_some_and(|own| program.project[own].locals.is_optimized) || !is_rust && !listing.has_frame_pointer();
    let (hasher, things, tables) = Default::default();
    let mut reader = Reader {
        resolver,
        function: index,
        range: &function.range,
        is_projects: own.is_some(),
        is_rust,
        may_bias,
        hasher,
        things,
        tables,
    };

    let (mut code, mut fields) = (program.code(index).to_vec(), Vec::new());
    for reference in references(program, index, &listing) {
        let field =
            |target| BodyReference { instruction: reference.instruction as u32, field: reference.field, target };
        let [main, neighbours] = reader.follow(reference.target.clone());
        fields.extend([Some(field(main)), neighbours.map(|it| field(Some(it)))].into_iter().flatten());
        code[reference.bytes].fill(0);
    }
    let indexed = if may_bias { listing.indexed_addresses(&program.elf) } else { Vec::new() };
    if !indexed.is_empty() {
        reader.refer((Thing::AllNamed, 0));
    }
    for table in indexed.into_iter().flat_map(|address| resolver.nameless_tables_after(address)) {
        reader.refer((table, 0));
    }
    if listing.runs_off_its_end() {
        reader.refer_to(function.range.end);
    }
    let (unwind, table) = (function.unwind.as_ref(), program.exception_table(index));
    // A table that cannot be read differs whenever it moves, as it will if anything much has changed.
    let unreadable = unwind.filter(|_| table.is_none()).map(|unwind| unwind.table);
    let first_handler = reader.things.len();
    for address in unwind.and_then(|unwind| unwind.personality).into_iter().chain(table.unwrap_or_default().types) {
        reader.refer_to(address);
    }
    let Reader { mut hasher, things, tables, .. } = reader;
    (code, &listing.shape.call_sites, unwind.is_some(), unreadable).hash(&mut hasher);

    let (kind, handlers) =
        (own.map_or(NodeKind::Function, |own| NodeKind::Project(own as u32)), first_handler..things.len());
    let mut description = Description::new(kind, hasher.finish(), function.name, things);
    // libtest's `main` names every test, and each is compared from its own descriptor instead.
    if program.test_table.as_ref().is_some_and(|table| table.main == index) || function.is_crt_stub() {
        description.references.retain(|thing| matches!(thing, Thing::Function(_)));
        description.hash = 0;
    }
    Read { description, shape: listing.shape, fields, handlers, tables }
}
