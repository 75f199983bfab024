//! What a program's `main` is given, and what libtest's `main` passes on.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};

use super::listing::decode;
use super::survey::{immediate_address, memory_address, wide_immediate};
use crate::binary::{Elf, Function, Pointee, names};

/// A libtest binary's tests.
pub struct TestTable {
    /// The `main` that the compiler wrote, which indexes the program's functions.
    pub main: usize,
    /// The function that it passes the table to, in its first two arguments.
    pub runner: usize,
    /// The array of pointers to descriptors.
    pub table: Range<u64>,
    pub tests: Vec<Descriptor>,
    /// The descriptors' addresses, sorted.
    pub starts: Vec<u64>,
    /// Where each descriptor says which lines its test is on, which no test can see.
    pub position: Option<Range<u64>>,
}

pub struct Descriptor {
    pub name: String,
    pub address: u64,
}

fn address_in(elf: &Elf, instruction: &Instruction) -> Option<u64> {
    let address = memory_address(elf, instruction).or_else(|| immediate_address(elf, instruction))?;
    if instruction.mnemonic() == Mnemonic::Lea || memory_address(elf, instruction).is_none() {
        Some(address)
    } else {
        local(elf, address)
    }
}

fn local(elf: &Elf, address: u64) -> Option<u64> {
    if let Pointee::Local(target) = elf.pointer_at(address)? { Some(target) } else { None }
}

/// The straight code at an address, up to and with its first call or tail call.
fn up_to_call(elf: &Elf, start: u64) -> Vec<Instruction> {
    let mut code: Vec<_> = decode(elf.bytes(start..start.saturating_add(256)), start).collect();
    code.truncate(
        code.iter()
            .position(|it| matches!(it.mnemonic(), Mnemonic::Call | Mnemonic::Jmp))
            .map_or(code.len(), |call| call + 1),
    );
    code
}

fn last_write(code: &[Instruction], register: Register) -> Option<&Instruction> {
    code.iter().rev().find(|it| it.op0_register().full_register() == register)
}

/// Whether a module may use the third argument of `main`, which is the whole environment.
pub fn main_reads_environment(elf: &Elf) -> bool {
    let exported = elf.exports.iter().find(|symbol| symbol.name == "main").map(|symbol| symbol.address);
    let main = match (exported, elf.imports.contains(&"__libc_start_main")) {
        (Some(main), _) => Some(main),
        (None, false) => return elf.section_named(".interp").is_some() && elf.section_named(".init_array").is_none(),
        // The library that holds it answers for it.
        (None, true) if elf.imports.contains(&"main") => return false,
        (None, true) => last_write(&up_to_call(elf, elf.entry()), Register::RDI).and_then(|it| address_in(elf, it)),
    };
    let Some(main) = main else { return true };
    let mut factory = InstructionInfoFactory::new();
    for instruction in decode(elf.bytes(main..main.saturating_add(1024)), main) {
        let uses = factory
            .info(&instruction)
            .used_registers()
            .iter()
            .filter(|it| it.register().full_register() == Register::RDX);
        match uses.map(|it| it.access() == OpAccess::Write).min() {
            Some(is_overwritten) => return !is_overwritten,
            // The register does not outlive a call, so a `main` that wants it has saved it by now.
            None if matches!(
                instruction.flow_control(),
                FlowControl::Call | FlowControl::IndirectCall | FlowControl::Return
            ) =>
            {
                return false;
            }
            None => {}
        }
    }
    true
}

impl TestTable {
    /// libtest's types have no debug information in a test binary, so their layout is found from their values.
    pub fn find(elf: &Elf, functions: &[Function]) -> Option<Self> {
        let runner = functions.iter().position(|it| names::has_segment(it.name, "test_main_static"))?;
        let mut mains = functions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.range.end - it.range.start < 256 && names::has_segment(it.name, "main"));
        // Static probes put calls of their own before this one.
        let is_runner = |it: &Instruction| {
            address_in(elf, it).unwrap_or_else(|| it.near_branch_target()) == functions[runner].range.start
        };
        let (main, code) = mains.find_map(|(index, it)| {
            let mut code: Vec<_> = decode(elf.bytes(it.range.clone()), it.range.start).collect();
            let named = code.iter().position(is_runner)?;
            let call = code[named..].iter().position(|it| matches!(it.mnemonic(), Mnemonic::Call | Mnemonic::Jmp))?;
            code.truncate(named + call + 1);
            Some((index, code))
        })?;
        let count = wide_immediate(last_write(&code, Register::RSI)?).unwrap_or(0);
        let start = if count == 0 { 0 } else { address_in(elf, last_write(&code, Register::RDI)?)? };
        let table = start..start.checked_add(count.checked_mul(8)?)?;
        let descriptors: Vec<_> = table.clone().step_by(8).map(|entry| local(elf, entry)).collect::<Option<_>>()?;
        let mut found = Self { main, runner, table, tests: Vec::new(), starts: descriptors.clone(), position: None };
        found.starts.sort_unstable();
        let Some(&first) = descriptors.first() else { return Some(found) };

        // The test's function is the last field. With an unknown layout there are no tests here, and all are compared as one.
        let words = (0..40).map(|word| word * 8);
        let is_code =
            |address| local(elf, address).is_some_and(|target| Function::index_at(functions, target).is_some());
        let Some(size) = words.clone().find(|&offset| is_code(first + offset)) else { return Some(found) };
        let words = words.take_while(|&offset| offset < size);
        let name_at = |address: u64| {
            let start = local(elf, address)?;
            let name = str::from_utf8(elf.bytes(start..start.checked_add(elf.word(address + 8)?)?)).ok()?;
            name.chars().all(|it| it.is_alphanumeric() || "_:#".contains(it)).then(|| name.to_owned())
        };
        let names_at =
            |offset| descriptors.iter().map(|descriptor| name_at(descriptor + offset)).collect::<Option<Vec<_>>>();
        let names = words.clone().filter_map(names_at).last().unwrap_or_default();
        found.tests = descriptors.iter().zip(names).map(|(&address, name)| Descriptor { name, address }).collect();

        // Two lines and two columns: four small numbers in a row, none of them a string's length.
        let is_small = |at: u64| {
            elf.word(at).is_some_and(|word| (1..1 << 24).contains(&word)) && elf.pointers_in(at - 8..at + 8).is_empty()
        };
        let is_position =
            |&offset: &u64| descriptors.iter().all(|start| (0..4).all(|word| is_small(start + offset + word * 8)));
        if let [offset] = words
            .filter(|offset| (8..=size.saturating_sub(32)).contains(offset))
            .filter(is_position)
            .collect::<Vec<_>>()[..]
        {
            found.position = Some(offset..offset + 32);
        }
        Some(found)
    }
}
