//! Gives each function the most probes that fit in it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::layout::hook;
use super::sites::{self, Hooks};
use super::x86::{self, Cramped, Patch, Reach};
use super::{Action, Moment, Probes};
use crate::Precision;
use crate::binary::x86::is_padding;
use crate::binary::{Program, names};
use crate::store::frame_key;

/// What a function is patched for, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Edges,
    Calls,
    Entry,
    Hooks,
}

/// A function that needs a patch.
#[derive(Default)]
pub struct Job {
    hooks: Hooks,
    /// Its index among the project's functions.
    pub own: Option<u32>,
    /// The project function whose cold part it is.
    pub owner: Option<u32>,
}

/// Sorted by function.
pub fn jobs(program: &Program) -> Vec<(usize, Job)> {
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
pub type Fit = Option<(Level, Option<Patch>)>;

pub fn patch_all(program: &Program, jobs: &[(usize, Job)], precision: Precision) -> Vec<Fit> {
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
