//! Functions' local variables and parameters, from DWARF: where in the frame they are, and how large.

use gimli::{AttributeValue, DebuggingInformationEntry, Expression, Operation, UnitOffset, UnitRef, X86_64};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Bytes;

type Entry<'data> = DebuggingInformationEntry<Bytes<'data>>;

/// What a variable's offset counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameBase {
    /// The stack pointer just before the call.
    Caller,
    StackPointer,
    FramePointer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub base: FrameBase,
    pub offset: i64,
    pub size: u64,
    pub is_parameter: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locals {
    /// The variables that have one place in the frame, and a known size.
    pub variables: Vec<Variable>,
    /// The compiler says so, or a variable lives in a register.
    pub is_optimized: bool,
}

/// The locals of the functions that start at these addresses.
pub fn read(unit: UnitRef<Bytes>, starts: &[u64]) -> gimli::Result<Vec<Locals>> {
    let mut all = vec![Locals::default(); starts.len()];
    let wanted: FxHashMap<_, _> = starts.iter().copied().zip(0_usize..).collect();
    if wanted.is_empty() {
        return Ok(all);
    }
    let mut reader = Reader { unit, sizes: FxHashMap::default() };
    let mut entries = unit.entries_raw(None)?;
    let mut entry = Entry::null();
    // The function being read: its depth, its index and its frame base.
    let mut inside: Option<(isize, usize, Option<FrameBase>)> = None;
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        inside = inside.filter(|&(function_depth, ..)| depth > function_depth);
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        let tag = abbreviation.tag();
        let has = |name| abbreviation.attributes().iter().any(|attribute| attribute.name() == name);
        let is_wanted = match tag {
            gimli::DW_TAG_compile_unit => true,
            gimli::DW_TAG_subprogram => has(gimli::DW_AT_low_pc),
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => inside.is_some(),
            _ => false,
        };
        if !is_wanted {
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        (entry.tag, entry.offset) = (tag, offset);
        entries.read_attributes(abbreviation.attributes(), &mut entry.attrs)?;
        match (tag, inside) {
            (gimli::DW_TAG_compile_unit, _) => {
                let producer = entry.attr_value(gimli::DW_AT_producer).map(|it| unit.attr_string(it)).transpose()?;
                let level = |text: Bytes| {
                    text.to_string_lossy().rsplit(' ').find(|it| it.starts_with("-O")).map(|it| it != "-O0")
                };
                let is_optimized = producer.and_then(level).unwrap_or(false);
                all.iter_mut().for_each(|locals| locals.is_optimized = is_optimized);
            }
            (gimli::DW_TAG_subprogram, _) => {
                let start = entry.attr_value(gimli::DW_AT_low_pc).map(|it| unit.attr_address(it)).transpose()?;
                inside = start
                    .flatten()
                    .and_then(|start| wanted.get(&start))
                    .map(|&index| (depth, index, reader.frame_base(&entry)));
            }
            (_, Some((_, index, base))) => reader.add_variable(&entry, base, &mut all[index])?,
            _ => {}
        }
    }
    Ok(all)
}

struct Reader<'unit, 'data> {
    unit: UnitRef<'unit, Bytes<'data>>,
    sizes: FxHashMap<UnitOffset, Option<u64>>,
}

impl<'data> Reader<'_, 'data> {
    fn operations(&self, expression: Expression<Bytes<'data>>) -> gimli::Result<Vec<Operation<Bytes<'data>>>> {
        expression.operations(self.unit.encoding()).collect()
    }

    fn frame_base(&self, function: &Entry<'data>) -> Option<FrameBase> {
        match self.operations(function.attr_value(gimli::DW_AT_frame_base)?.exprloc_value()?).ok()?[..] {
            [Operation::CallFrameCFA] => Some(FrameBase::Caller),
            [Operation::Register { register: X86_64::RSP }] => Some(FrameBase::StackPointer),
            [Operation::Register { register: X86_64::RBP }] => Some(FrameBase::FramePointer),
            _ => None,
        }
    }

    fn add_variable(
        &mut self,
        entry: &Entry<'data>,
        frame: Option<FrameBase>,
        locals: &mut Locals,
    ) -> gimli::Result<()> {
        let Some(location) = entry.attr_value(gimli::DW_AT_location) else { return Ok(()) };
        let mut expressions = Vec::from_iter(location.exprloc_value());
        if let Some(mut list) = self.unit.attr_locations(location)? {
            while let Some(item) = list.next()? {
                expressions.push(item.data);
            }
        }
        let mut place = None;
        for expression in expressions {
            // An operation that gimli does not know says nothing about the frame.
            let operations = self.operations(expression).unwrap_or_default();
            let is_computed = |it: &Operation<_>| {
                matches!(it, Operation::Register { .. } | Operation::StackValue | Operation::Piece { .. })
            };
            locals.is_optimized |= operations.iter().any(is_computed);
            let (base, offset) = match operations.first() {
                Some(&Operation::FrameOffset { offset }) => (frame, offset),
                Some(&Operation::RegisterOffset { register: X86_64::RSP, offset, .. }) => {
                    (Some(FrameBase::StackPointer), offset)
                }
                _ => continue,
            };
            match operations[1..] {
                [] => place = base.map(|base| (base, offset, false)),
                [Operation::Deref { .. }, ..] => place = base.map(|base| (base, offset, true)),
                _ => {}
            }
        }
        let Some((base, offset, holds_pointer)) = place else { return Ok(()) };
        let origin = self.follow(entry, gimli::DW_AT_abstract_origin);
        let declared = origin.as_ref().unwrap_or(entry);
        let size = if holds_pointer { Some(8) } else { self.size_of_type(declared, 0) };
        let name = declared.attr_value(gimli::DW_AT_name).map(|name| self.unit.attr_string(name)).transpose()?;
        if let Some(size @ 1..) = size {
            let name = name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
            let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
            locals.variables.push(Variable { name, base, offset, size, is_parameter });
        }
        Ok(())
    }

    fn follow(&self, entry: &Entry<'data>, reference: gimli::DwAt) -> Option<Entry<'data>> {
        let AttributeValue::UnitRef(offset) = entry.attr_value(reference)? else { return None };
        self.unit.entry(offset).ok()
    }

    fn size_of_type(&mut self, owner: &Entry<'data>, depth: u32) -> Option<u64> {
        const DEEPEST_TYPE: u32 = 64;
        let AttributeValue::UnitRef(offset) = owner.attr_value(gimli::DW_AT_type)? else { return None };
        if let Some(&size) = self.sizes.get(&offset) {
            return size;
        }
        let entry = self.unit.entry(offset).ok().filter(|_| depth < DEEPEST_TYPE)?;
        let size = match (entry.attr_value(gimli::DW_AT_byte_size), entry.tag()) {
            (Some(size), _) => size.udata_value(),
            (_, gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => {
                Some(8)
            }
            (_, gimli::DW_TAG_array_type) => {
                self.elements(offset).and_then(|count| count.checked_mul(self.size_of_type(&entry, depth + 1)?))
            }
            (
                _,
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type,
            ) => self.size_of_type(&entry, depth + 1),
            _ => None,
        };
        self.sizes.insert(offset, size);
        size
    }

    fn elements(&self, array: UnitOffset) -> Option<u64> {
        let mut tree = self.unit.entries_tree(Some(array)).ok()?;
        let mut dimensions = tree.root().ok()?.children();
        let mut count = 1_u64;
        while let Some(dimension) = dimensions.next().ok()? {
            let number = |name| dimension.entry().attr_value(name)?.udata_value();
            count = count.checked_mul(
                number(gimli::DW_AT_count).or_else(|| number(gimli::DW_AT_upper_bound)?.checked_add(1))?,
            )?;
        }
        Some(count)
    }
}
