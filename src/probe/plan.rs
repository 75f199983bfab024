//! A whole module's plan: every function's patch, laid out for the runtime to map.

use serde::{Deserialize, Serialize};

use super::fit::{Job, Level, jobs, patch_all};
use super::layout::{EXTENTS, PAGE, PlanLayout};
use super::x86::{self, Mapping, Patch};
use crate::Precision;
use crate::binary::x86::main_reads_environment;
use crate::binary::{Program, SectionKind, names};

/// What got less than it should have. Numbers index the project's functions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shortfall {
    /// With their names. They count as run by every test.
    pub no_entry: Vec<(u32, String)>,
    /// With their names. Calls after they return may get the wrong parent.
    pub no_exits: Vec<(u32, String)>,
    pub no_edges: Vec<u32>,
    /// With their names. They were compiled without static probes.
    pub not_compiled_in: Vec<(u32, String)>,
    /// Why the module may read inputs unseen.
    pub hides_inputs: Option<String>,
}

/// What a trace of the module is read with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanFacts {
    /// A [`PlanLayout`].
    pub(super) layout: [u64; 7],
    pub project_functions: u32,
    pub marks: u32,
    pub has_debug_info: bool,
    /// It may read any variable, with no probe to say when.
    pub reads_whole_environment: bool,
    /// It holds the runtime of AddressSanitizer, or of one of its kin.
    pub has_sanitizer: bool,
    /// The folders in which it has the loader look for libraries.
    pub search_path: Vec<String>,
    pub shortfall: Shortfall,
}

impl PlanFacts {
    pub fn layout(&self) -> PlanLayout {
        let [region, marks_size, trampolines_size, text, text_size, dynamic, first_word] = self.layout;
        PlanLayout { region, marks_size, trampolines_size, text, text_size, dynamic, first_word }
    }
}

pub struct Plan {
    pub facts: PlanFacts,
    /// The trampolines, then the patched text.
    pub bytes: Vec<u8>,
}

impl Plan {
    /// Each `attempt` puts the trampolines at another distance from the module.
    pub fn new(program: &Program, precision: Precision, attempt: u32) -> Self {
        if attempt == EXTENTS {
            return Self::of_extents(program);
        }
        let dynamic = program.elf.section_named(".dynamic").map_or(0, |section| section.range.start);
        let edge_marks =
            program.project.last().filter(|_| precision == Precision::Edge).map(|last| last.edge_marks.end);
        let mut facts = PlanFacts {
            layout: [0, 0, 0, 0, 0, dynamic, 0],
            project_functions: program.project.len() as u32,
            marks: edge_marks.unwrap_or(program.project.len() as u32),
            has_debug_info: program.has_debug_info || program.functions.is_empty(),
            reads_whole_environment: main_reads_environment(&program.elf) || has_pointer_to_environ(program),
            has_sanitizer: program.elf.functions.iter().any(|it| it.name == "__sanitizer_set_report_path"),
            search_path: program.elf.search_path().map(|it| String::from_utf8_lossy(it).into_owned()).collect(),
            shortfall: Shortfall::default(),
        };
        if program.elf.section_named(".gopclntab").is_some() || program.elf.section_named(".note.go.buildid").is_some()
        {
            return Self::empty(facts, "is written in Go, whose stacks are too small for probes");
        }

        let jobs = jobs(program);
        let mut patches = Vec::new();
        for ((function, job), result) in jobs.iter().zip(patch_all(program, &jobs, precision)) {
            facts.note(program, *function, job, result.as_ref().map(|(level, _)| *level), precision);
            patches.extend(result.and_then(|(_, patch)| patch));
        }
        match link(program, &patches, attempt, &mut facts) {
            Some(bytes) => Self { facts, bytes },
            None => Self::empty(facts, "cannot be patched: it is too large, or has its code in several segments"),
        }
    }

    /// A plan that patches nothing is cached like any other, so the work of finding that out is done once.
    fn empty(facts: PlanFacts, cause: &str) -> Self {
        let shortfall = Shortfall { hides_inputs: Some(cause.to_owned()), ..Shortfall::default() };
        Self { facts: PlanFacts { marks: 0, shortfall, ..facts }, bytes: Vec::new() }
    }
}

fn has_pointer_to_environ(program: &Program) -> bool {
    let is_plain_data = |&address: &u64| {
        program.is_anonymous(address) && program.elf.section_at(address).is_some_and(|it| it.kind != SectionKind::Got)
    };
    let points_at_copy = |(_, pointee): &(u64, _)| matches!(pointee, crate::binary::Pointee::Local(to) if program.survey.environ.contains(to));
    let is_in_got = |(at, _): &&(u64, _)| program.elf.section_at(*at).is_some_and(|it| it.kind == SectionKind::Got);
    program.survey.environ.iter().any(is_plain_data)
        || program.elf.pointers.iter().filter(|it| !is_in_got(it)).any(points_at_copy)
}

impl PlanFacts {
    fn note(&mut self, program: &Program, function: usize, job: &Job, level: Option<Level>, precision: Precision) {
        let shortfall = &mut self.shortfall;
        if level.is_none() {
            let function = &program.functions[function];
            let name = if function.name.is_empty() {
                format!("{:#x}", function.range.start)
            } else {
                names::readable(function.name).into()
            };
            shortfall.hides_inputs.get_or_insert(format!("has no room for a probe in {name}"));
        }
        let Some(index) = job.own.or(job.owner) else { return };
        let named = || (index, program.project[index as usize].frame.name.clone());
        let level = level.unwrap_or(Level::Hooks);
        match level {
            Level::Hooks if job.own.is_some() => shortfall.no_entry.push(named()),
            Level::Hooks | Level::Entry => shortfall.no_exits.push(named()),
            Level::Calls | Level::Edges => {}
        }
        if precision == Precision::Edge && level > Level::Edges && job.own.is_some() {
            shortfall.no_edges.push(index);
        }
    }
}

fn link(program: &Program, patches: &[Patch], attempt: u32, facts: &mut PlanFacts) -> Option<Vec<u8>> {
    const STRIDE: u64 = 160 << 20;
    let page = PAGE as u64;
    let overwritten = patches.iter().flat_map(Patch::overwritten);
    let Some(span) = overwritten.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return Some(Vec::new()) };
    let text = span.start / page * page..span.end.next_multiple_of(page);
    let marks_size = u64::from(facts.marks).next_multiple_of(page);
    let trampolines_size = patches.iter().map(Patch::size).sum::<usize>().next_multiple_of(PAGE);
    let distance = STRIDE * u64::from(attempt + 1);
    // Below a program at a fixed address there is no room. Above it the heap grows, so it is left some.
    let region = match program.elf.is_relocatable() {
        true => (distance + page + marks_size + trampolines_size as u64).wrapping_neg(),
        false => program.elf.span().end.next_multiple_of(page) + 3 * STRIDE + distance,
    };

    let mut bytes = vec![0xcc; trampolines_size];
    bytes.extend(program.elf.pages(text.clone())?);
    bytes.resize(trampolines_size + (text.end - text.start) as usize, 0);
    let (trampolines, new_text) = bytes.split_at_mut(trampolines_size);
    let first_word = u64::from_le_bytes(*new_text.first_chunk()?);
    let trampolines = Mapping { start: region.wrapping_add(page + marks_size), bytes: trampolines };
    x86::link(patches, region, trampolines, Mapping { start: text.start, bytes: new_text })?;
    let dynamic = facts.layout().dynamic;
    facts.layout =
        [region, marks_size, trampolines_size as u64, text.start, text.end - text.start, dynamic, first_word];
    Some(bytes)
}
