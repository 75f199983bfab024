//! The plan for a module whose probes were compiled in: only where each of the project's functions is.

use iced_x86::Instruction;
use rustc_hash::FxHashMap;

use super::layout::{Extent, PAGE};
use super::{Plan, PlanFacts};
use crate::binary::x86::decode;
use crate::binary::{Function, Pointee, Program, SectionKind, names};
use crate::store::frame_key;

const ENTRY_PROBES: [&str; 2] = ["__cyg_profile_func_enter", "__tsan_func_entry"];

impl Plan {
    pub(super) fn of_extents(program: &Program) -> Self {
        let count = program.project.len() as u32;
        let mut facts = PlanFacts {
            project_functions: count,
            marks: count,
            has_debug_info: program.has_debug_info,
            ..Default::default()
        };
        let name_of = |function: usize| program.functions[function].name;
        let by_name: FxHashMap<_, _> = program.project.iter().map(|it| name_of(it.function)).zip(0..).collect();
        let mut bytes = Vec::new();
        for (index, function) in program.functions.iter().enumerate() {
            let own = program.project.binary_search_by_key(&index, |it| it.function).ok();
            let owner = || by_name.get(names::owner_of_cold_part(function.name)?).copied();
            let Some(mark) = own.or_else(owner) else { continue };
            let frame = &program.project[mark].frame;
            let words = [function.range.start, function.range.end, frame_key(frame), mark as u64];
            bytes.extend::<[u8; size_of::<Extent>()]>(
                words.map(u64::to_le_bytes).as_flattened().try_into().expect("four words"),
            );
            let is_probed = || decode(program.code(index), function.range.start).any(|it| calls_probe(program, &it));
            // Compilers leave probes out of the start-up code and thunks that they write themselves.
            let is_generated = ["_GLOBAL__", "__cxx_global_", "__clang_", "_ZTh", "_ZTv"]
                .iter()
                .any(|it| function.name.starts_with(it));
            if own.is_some() && !is_generated && !frame.is_test_code && !is_probed() {
                facts.shortfall.not_compiled_in.push((mark as u32, frame.name.clone()));
            }
        }
        facts.layout = [0, u64::from(count).next_multiple_of(PAGE as u64), 0, 0, bytes.len() as u64, 0, 0];
        Self { facts, bytes }
    }
}

/// Directly, through the GOT, or through the PLT. The callee's address may also be loaded first.
fn calls_probe(program: &Program, instruction: &Instruction) -> bool {
    let is_probe = |address| {
        Function::index_at(&program.functions, address)
            .is_some_and(|it| ENTRY_PROBES.contains(&program.functions[it].name))
    };
    let refers_to_probe = |instruction: &Instruction| {
        let address = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
        address.is_some_and(|address| match program.elf.pointer_at(address) {
            Some(Pointee::Import(name, _)) => ENTRY_PROBES.contains(&name),
            Some(Pointee::Local(function)) => is_probe(function),
            _ => is_probe(address),
        })
    };
    match instruction.near_branch_target() {
        0 => refers_to_probe(instruction),
        stub if program.elf.section_at(stub).is_some_and(|it| it.kind == SectionKind::Plt) => {
            decode(program.elf.bytes(stub..stub + 16), stub).take(2).any(|it| refers_to_probe(&it))
        }
        function => is_probe(function),
    }
}
