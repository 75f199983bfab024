//! Which probes each function gets.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, Register};
use rustc_hash::FxHashMap;

use super::layout::{WATCHED_SYSCALLS, hook};
use super::{Action, Moment, Probes};
use crate::binary::x86::{Flow, Listing};
use crate::binary::{Function, Program, names};

/// What the runtime must hear about in a function, whether or not it is the project's.
#[derive(Clone, Default)]
pub struct Hooks {
    at_entry: Vec<Action>,
    is_muted: bool,
    makes_syscalls: bool,
    uses_environ: bool,
}

/// Functions of libc, the loader and the unwinder.
fn hook_for(symbol: &str) -> Option<u32> {
    Some(match symbol {
        "getenv" => hook::GETENV,
        "dlsym" | "dlvsym" => hook::DLSYM,
        "dlmopen" => hook::DLMOPEN,
        "_dl_debug_state" => hook::LIBRARIES_CHANGED,
        "_Unwind_SetIP" => hook::LANDING,
        "_Unwind_RaiseException" | "_Unwind_ForcedUnwind" => hook::UNWINDING,
        "siglongjmp" | "__longjmp_chk" => hook::LONGJMP,
        "swapcontext" | "setcontext" => hook::SWITCH_STACK,
        _ => return None,
    })
}

pub fn hooks(program: &Program) -> FxHashMap<usize, Hooks> {
    let mut all = FxHashMap::<usize, Hooks>::default();
    let address_of =
        |name| program.elf.functions.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.address);
    // A sanitizer's functions of the same names pass the call on.
    let is_libc = address_of("gnu_get_libc_version").is_some();
    for symbol in &program.elf.functions {
        let hook = match hook_for(symbol.name) {
            Some(hook::LANDING) => match address_of("_Unwind_GetCFA") {
                Some(frame_of) => Action::Hook(hook::LANDING, Some(frame_of)),
                None => Action::Hook(hook::SWITCH_STACK, None),
            },
            Some(hook) if is_libc || matches!(hook, hook::LIBRARIES_CHANGED | hook::UNWINDING) => {
                Action::Hook(hook, None)
            }
            None if symbol.name.contains("panic_with_hook") => Action::Hook(hook::PANIC, None),
            _ => continue,
        };
        if let Some(function) = Function::index_at(&program.functions, symbol.address) {
            let at_entry = &mut all.entry(function).or_default().at_entry;
            at_entry.extend(Some(hook).filter(|hook| !at_entry.contains(hook)));
        }
    }
    for (index, function) in program.functions.iter().enumerate() {
        if is_muted(function.name) {
            all.entry(index).or_default().is_muted = true;
        }
    }
    for &function in &program.survey.with_syscalls {
        all.entry(function).or_default().makes_syscalls = true;
    }
    for &function in program.survey.with_environ.iter().filter(|_| !is_libc) {
        if !program.functions[function].is_crt_stub()
            && !is_process_code(&names::readable(program.functions[function].name))
        {
            all.entry(function).or_default().uses_environ = true;
        }
    }
    if let Some(table) = &program.test_table {
        all.entry(table.runner).or_default().at_entry.push(Action::Hook(hook::TEST_TABLE, None));
    }
    all
}

/// Whether what a function reads is no input of the test. The panic message's backtrace reads the binary,
/// `Command::env` copies the environment for a child whose own reads are seen, and libtest looks up colours.
fn is_muted(symbol: &str) -> bool {
    let is_one = |name: &str| {
        name == "std::panicking::default_hook"
            || is_process_code(name) && name.contains("capture") && !name.contains('{')
            || name.trim_start_matches('<').starts_with("test::term::terminfo::TerminfoTerminal")
                && name.ends_with("::new")
    };
    ["default_hook", "capture", "TerminfoTerminal"].iter().any(|part| symbol.contains(part))
        && is_one(&names::readable(symbol))
}

fn is_process_code(name: &str) -> bool {
    name.trim_start_matches('<').starts_with("std::sys::process::")
}

impl Hooks {
    pub fn probes(&self, program: &Program, function: usize, listing: &Listing) -> Probes {
        let mut probes: Probes = self.at_entry.iter().map(|&action| (Moment::Entry, action)).collect();
        if self.is_muted && !listing.shape.is_irregular {
            probes.push((Moment::Entry, Action::Hook(hook::MUTE, None)));
            probes.extend(exits(program, function, listing).map(|exit| (exit, Action::Hook(hook::UNMUTE, None))));
        }
        for (index, instruction) in listing.instructions.iter().enumerate() {
            if self.makes_syscalls && instruction.mnemonic() == Mnemonic::Syscall {
                probes.extend(syscall_moment(listing, index).map(|moment| (moment, Action::Hook(hook::SYSCALL, None))));
            } else if self.uses_environ && program.survey.uses_environ(&program.elf, instruction) {
                probes.push((Moment::Before(index), Action::Hook(hook::WHOLE_ENVIRONMENT, None)));
            }
        }
        probes
    }
}

/// When to probe a system call, unless it is surely one that the runtime ignores.
fn syscall_moment(listing: &Listing, syscall: usize) -> Option<Moment> {
    let has_one_way_in = |index: usize| {
        index > 0
            && listing.flows[index - 1] == Flow::Next
            && !listing.flows.iter().any(|&flow| flow == Flow::Jump(index) || flow == Flow::Branch(Some(index)))
            && !listing.labels.contains(&index)
            && !listing.shape.side_entries.contains(&listing.offset(index))
    };
    let mut factory = InstructionInfoFactory::new();
    let mut sets_number = |index: &usize| {
        let used = factory.info(&listing.instructions[*index]).used_registers();
        used.iter().any(|it| it.register().full_register() == Register::RAX && it.access() != OpAccess::Read)
    };
    let setter =
        (1..=syscall).rev().take_while(|&index| has_one_way_in(index)).map(|index| index - 1).find(&mut sets_number);
    let number = setter.map(|index| &listing.instructions[index]).and_then(|it| match it.mnemonic() {
        Mnemonic::Mov if it.op0_register().size() >= 4 => it.try_immediate(1).ok(),
        Mnemonic::Xor if it.op0_register() == it.op1_register() => Some(0),
        _ => None,
    });
    if number.is_some_and(|number| !WATCHED_SYSCALLS.contains(&(number as u32))) {
        return None;
    }
    // The call itself stays where it is if it can: a thread is cancelled there, by unwinding.
    Some(if has_one_way_in(syscall) { Moment::After(syscall - 1) } else { Moment::Before(syscall) })
}

/// The returns and tail calls.
pub fn exits<'a>(program: &'a Program, function: usize, listing: &'a Listing) -> impl Iterator<Item = Moment> + 'a {
    let leaves = move |index: usize| {
        let target = listing.instructions[index].near_branch_target();
        let is_related = |other: usize| program.are_related(function, other);
        // A case that cannot happen jumps to the end of the function.
        let is_end =
            target == program.functions[function].range.end && Function::index_at(&program.functions, target).is_none();
        !is_end && !Function::index_at(&program.functions, target).is_some_and(is_related)
    };
    listing.flows.iter().enumerate().filter_map(move |(index, flow)| match flow {
        Flow::Return => Some(Moment::Before(index)),
        Flow::Leave if leaves(index) => Some(Moment::Before(index)),
        Flow::Branch(None) if leaves(index) => Some(Moment::Taken(index)),
        _ => None,
    })
}

pub fn edges(listing: &Listing, first_mark: u32) -> Probes {
    let mark = |number: u32| Action::Mark(first_mark + number);
    let branches = listing.branches.iter().flat_map(|&branch| {
        [(Moment::After(branch), false), (Moment::Taken(branch), true)]
            .map(|(moment, is_taken)| (moment, mark(listing.branch_mark(branch, is_taken))))
    });
    branches
        .chain(listing.labels.iter().map(|&label| (Moment::Before(label), mark(listing.label_mark(label)))))
        .collect()
}
