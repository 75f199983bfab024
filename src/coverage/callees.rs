//! Which calls never return, and which of those the compiler wrote.

use std::sync::OnceLock;

use iced_x86::{OpKind, Register};
use petgraph::graph::NodeIndex;

use crate::binary::x86::{Flow, Listing};
use crate::impact::{Body, NodeKind, Snapshot};

/// How a call, or a stretch of code, is bound to end. Of two ways that it may, the lesser holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Returns,
    /// It exits, throws or jumps away.
    Leaves,
    /// It panics or aborts, as a failed assertion does.
    Panics,
    /// It reports a check of the compiler's own, or goes on unwinding.
    Traps,
}

fn fate_by_name(name: &str) -> Fate {
    const TRAPS: [&str; 10] = [
        "panic_const",
        "panic_bounds_check",
        "panic_misaligned_pointer_dereference",
        "panic_null_pointer_dereference",
        "panic_invalid_enum_construction",
        "panic_cannot_unwind",
        "panic_in_cleanup",
        "panic_nounwind",
        "__asan_report_",
        "__cxa_throw_bad_array_new_length",
    ];
    let is_rust_failure = (name.starts_with("core::") || name.starts_with("alloc::"))
        && ["_fail", "_failed", "handle_alloc_error"].iter().any(|end| name.ends_with(end));
    match name.split('@').next().unwrap_or(name) {
        _ if TRAPS.iter().any(|it| name.trim_start_matches("core::panicking::").starts_with(it)) => Fate::Traps,
        "_Unwind_Resume" | "__stack_chk_fail" | "__clang_call_terminate" => Fate::Traps,
        "abort" | "__assert_fail" | "std::terminate()" | "std::process::abort" => Fate::Panics,
        _ if is_rust_failure || name.starts_with("core::panicking::") => Fate::Panics,
        _ if name.starts_with("std::") && name.contains("::begin_panic") => Fate::Panics,
        "exit"
        | "_exit"
        | "_Exit"
        | "quick_exit"
        | "err"
        | "errx"
        | "pthread_exit"
        | "longjmp"
        | "_longjmp"
        | "siglongjmp"
        | "__longjmp_chk"
        | "__cxa_throw"
        | "__cxa_rethrow"
        | "std::process::exit"
        | "std::panic::resume_unwind" => Fate::Leaves,
        _ if name.starts_with("std::__throw_") => Fate::Leaves,
        _ => Fate::Returns,
    }
}

pub struct Callees<'a> {
    snapshot: &'a Snapshot,
    bodies: &'a [Body],
    fates: Vec<OnceLock<Fate>>,
}

impl<'a> Callees<'a> {
    pub fn new(snapshot: &'a Snapshot, bodies: &'a [Body]) -> Self {
        Self { snapshot, bodies, fates: vec![OnceLock::new(); snapshot.graph.node_count()] }
    }

    /// The fate of a call, and the project function that it calls. `first` starts the straight code before it.
    pub fn of_call(&self, body: &Body, listing: &Listing, first: usize, call: usize) -> (Fate, Option<u32>) {
        let Some(node) = self.callee(body, listing, first, call) else { return (Fate::Returns, None) };
        let function =
            if let NodeKind::Project(function) = self.snapshot.graph[node].kind { Some(function) } else { None };
        let has_way_out = |function: u32| {
            let flows = self.bodies[function as usize].listing().flows;
            flows.iter().any(|flow| matches!(flow, Flow::Return | Flow::Leave | Flow::Branch(None)))
        };
        let fate = self.fates[node.index()].get_or_init(|| match function {
            Some(function) if has_way_out(function) => Fate::Returns,
            Some(_) => Fate::Leaves,
            None => fate_by_name(&self.snapshot.name(node)),
        });
        (*fate, function)
    }

    fn callee(&self, body: &Body, listing: &Listing, first: usize, call: usize) -> Option<NodeIndex> {
        let instruction = &listing.instructions[call];
        // Unoptimised Rust loads a function's address just before it calls it.
        let source = match instruction.op0_kind() {
            OpKind::Register => (first..call).rev().find(|&index| {
                let written = listing.instructions[index].op0_register();
                written != Register::None && written.full_register() == instruction.op0_register()
            })?,
            _ => call,
        };
        let at = body.references.binary_search_by_key(&(source as u32), |it| it.instruction).ok()?;
        let node = body.references[at].start_of()?.into();
        let kind = self.snapshot.graph.node_weight(node)?.kind;
        matches!(kind, NodeKind::Project(_) | NodeKind::Function | NodeKind::Import).then_some(node)
    }
}
