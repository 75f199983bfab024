//! A whole module's plan: every function's patch, laid out for the runtime to map.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::layout::{EXTENTS, PAGE, PlanLayout, hook};
use super::sites::{self, Hooks};
use super::x86::{self, Cramped, Mapping, Patch, Reach};
use super::{Action, Moment, Probes};
use crate::Precision;
use crate::binary::x86::{is_padding, main_reads_environment};
use crate::binary::{Program, SectionKind, names};
use crate::store::frame_key;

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

/// What a function is patched for, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Edges,
    Calls,
    Entry,
    Hooks,
}

/// A function that needs a patch.
#[derive(Default)]
struct Job {
    hooks: Hooks,
    /// Its index among the project's functions.
    own: Option<u32>,
    /// The project function whose cold part it is.
    owner: Option<u32>,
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

/// Sorted by function.
fn jobs(program: &Program) -> Vec<(usize, Job)> {
    let with_hooks =
        sites::hooks(program).into_iter().map(|(function, hooks)| (function, Job { hooks, ..Job::default() }));
    let mut jobs: FxHashMap<_, _> = with_hooks.collect();
    let mut by_name = FxHashMap::default();
    for (index, function) in (0..).zip(&program.project) {
        jobs.entry(function.function).or_default().own = Some(index);
        by_name.insert(program.functions[function.function].name, index);
    }
    for (index, function) in program.functions.iter().enumerate() {
        if let Some(&owner) = names::owner_of_cold_part(function.name).and_then(|owner| by_name.get(owner)) {
            jobs.entry(index).or_default().owner = Some(owner);
        }
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_unstable_by_key(|&(function, _)| function);
    jobs
}

/// The most that fits in a function, and its patch if it needs one. `None` if not even the hooks fit.
type Fit = Option<(Level, Option<Patch>)>;

fn patch_all(program: &Program, jobs: &[(usize, Job)], precision: Precision) -> Vec<Fit> {
    let fit = |(function, job): &(usize, Job), extra| {
        patch(program, *function, job, padding_after(program, *function) + extra, precision)
    };
    let mut fits: Vec<_> = jobs.par_iter().map(|job| fit(job, 0)).collect();

    let lacks_entry =
        |&index: &usize| jobs[index].1.own.is_some() && fits[index].as_ref().is_none_or(|it| it.0 == Level::Hooks);
    let with_more_room = |index: usize| {
        let (function, (level, patch)) = (jobs[index].0, fit(&jobs[index], x86::JUMP)?);
        Some(((index, level), Cramped { function, padding: padding_after(program, function), patch: patch? }))
    };
    let (wanted, cramped): (Vec<_>, _) = (0..jobs.len()).filter(lacks_entry).filter_map(with_more_room).unzip();
    let rescued = x86::rescue(program, cramped, fits.iter().flatten().flat_map(|(_, patch)| patch));
    for ((index, level), patch) in wanted.into_iter().zip(rescued).filter(|(_, patch)| patch.is_some()) {
        fits[index] = Some((level, patch));
    }
    fits
}

fn padding_after(program: &Program, function: usize) -> usize {
    let end = program.functions[function].range.end;
    let gap = program.elf.bytes(end..program.functions.get(function + 1).map_or(end + 16, |next| next.range.start));
    if is_padding(gap) && program.elf.section_at(end - 1).is_some_and(|it| it.range.end > end) { gap.len() } else { 0 }
}

fn patch(program: &Program, function: usize, job: &Job, padding: usize, precision: Precision) -> Fit {
    /// Moving a run this short costs less than the two jumps that it saves.
    const SHORT_RUN: usize = 64;
    let listing = program.listing(function);
    let is_project = job.own.or(job.owner).is_some();
    let most = match precision {
        _ if !is_project => Level::Hooks,
        _ if listing.shape.is_irregular => Level::Entry,
        Precision::Edge if job.own.is_some() => Level::Edges,
        _ => Level::Calls,
    };
    let probes_for = |level: Level| {
        let mut probes: Probes = Vec::new();
        if let Some(index) = job.own.filter(|_| level <= Level::Entry) {
            let own = &program.project[index as usize];
            probes.push((Moment::Entry, Action::Enter { frame: frame_key(&own.frame), mark: index }));
            probes.extend(
                (level == Level::Edges).then(|| sites::edges(&listing, own.edge_marks.start)).into_iter().flatten(),
            );
        }
        probes.extend(job.hooks.probes(program, function, &listing));
        probes.extend(
            sites::exits(program, function, &listing)
                .filter(|_| level <= Level::Calls)
                .map(|exit| (exit, Action::Exit)),
        );
        probes
    };
    [Level::Edges, Level::Calls, Level::Entry, Level::Hooks].into_iter().filter(|&level| level >= most).find_map(
        |level| {
            let probes = probes_for(level);
            if probes.iter().all(|probe| matches!(probe.1, Action::Hook(hook::TEST_TABLE, _))) && level != most
                || probes.is_empty()
            {
                return Some((level, None));
            }
            let widest = match level {
                Level::Edges if !listing.branches.is_empty() => Reach::BetweenCalls(usize::MAX),
                Level::Edges | Level::Calls => Reach::BetweenCalls(SHORT_RUN),
                Level::Entry | Level::Hooks => Reach::Least,
            };
            let fit = |reach| x86::patch(&listing, program.code(function), padding, &probes, reach);
            fit(widest).or_else(|| fit(Reach::Least)).map(|patch| (level, Some(patch)))
        },
    )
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
