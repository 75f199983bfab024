//! Runs the SPEC's command, under probes if they load.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use super::subject::{Execution, Feature, Subject};
use super::{Options, Outcome, Spec};
use crate::binary::Scope;
use crate::host::{Analyses, Area, Cache, Capture, Ending, Invocation, Probes, Streams, Trace, Tracer};
use crate::impact::{Digests, Environment, hash_of, stamp_of};
use crate::runner::{why_no_project_code, why_untraced};
use crate::{Error, Precision, Result};

/// With no `timeout` in the SPEC, a run gets this long until a few have ended,
const FIRST_TIMEOUT: Duration = Duration::from_secs(60);
const FEW_RUNS: u64 = 8;
/// and then this many times the slowest of those that passed, within these limits.
const PATIENCE: u32 = 20;
const TIMEOUTS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(1200)];
/// How much is kept from each end of a run's output.
const KEPT_OUTPUT: usize = 4096;

pub struct Program<'a> {
    spec: &'a Spec,
    /// The project's sources are under this.
    sources: PathBuf,
    environment: Arc<Environment>,
    analyses: Arc<Analyses>,
    tracer: Tracer,
    uses_probes: AtomicBool,
    has_traced: AtomicBool,
    why_untraced: OnceLock<String>,
    ended: AtomicU64,
    slowest_nanoseconds: AtomicU64,
}

impl<'a> Program<'a> {
    pub fn new(spec: &'a Spec, root: &Path, options: &Options) -> Result<Self> {
        let sources = root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(root).to_owned();
        let (include, exclude) = (spec.include.clone(), spec.exclude.clone());
        let scope = Scope { root: sources.clone(), include, exclude, ..Scope::default() };
        let analyses = Arc::new(Analyses::new(Cache::open()?, Digests::default(), scope));
        let tracer = Tracer::start(analyses.clone(), Probes::Dynamic, Precision::Edge, &options.interrupt)
            .map_err(cannot_run)?;
        Ok(Self {
            spec,
            sources,
            environment: Arc::new(std::env::vars_os().collect()),
            analyses,
            tracer,
            uses_probes: (!options.without_probes).into(),
            has_traced: false.into(),
            why_untraced: OnceLock::new(),
            ended: 0.into(),
            slowest_nanoseconds: 0.into(),
        })
    }

    /// A hash of the program's file, and of the files that its command names, any of which may be a script.
    pub fn build(&self) -> Result<u128> {
        let invocation = self.invocation(&vec![0; self.spec.names.len()]);
        let (program, word) = (invocation.program(), invocation.words[0].to_string_lossy());
        let is_from_path = !word.contains('/');
        if !program.is_file() {
            let advice =
                if is_from_path { "on PATH, or beside the SPEC" } else { "there, as seen from the SPEC's folder" };
            return Err(Error::Usage(format!("the program `{word}` is not {advice}; build it first")));
        }
        let scripts = self.spec.named_files().into_iter().filter(|file| !may_be_output(file));
        let digest = |file: &PathBuf| self.analyses.digests.of(file, stamp_of(fs::metadata(file)));
        Ok(hash_of((digest(&program), Vec::from_iter(scripts.map(|file| digest(&file))))))
    }

    fn invocation(&self, input: &[u64]) -> Invocation {
        let words = self.spec.words(input).into_iter().map(Into::into).collect();
        Invocation { words, folder: self.spec.folder.clone(), environment: self.environment.clone() }
    }

    fn timeout(&self) -> Duration {
        let least = if self.ended.load(Relaxed) < FEW_RUNS { FIRST_TIMEOUT } else { TIMEOUTS[0] };
        let patient = Duration::from_nanos(self.slowest_nanoseconds.load(Relaxed)) * PATIENCE;
        self.spec.timeout.unwrap_or(patient.clamp(least, TIMEOUTS[1]))
    }

    fn execute(&self, input: &[u64], mut area: Option<Area>, output: &Capture) -> Result<Option<Execution>> {
        let invocation = self.invocation(input);
        let exit = self.tracer.run(&invocation, area.as_mut(), Streams::both(output), Some(self.timeout()));
        let exit = exit.map_err(|cause| Error::io(invocation.program())(cause))?;
        let outcome = match (exit.ending, exit.status.signal()) {
            (Ending::Interrupted, _) => return Ok(None),
            // How far it had come is a matter of chance, so its trace is left unread.
            (Ending::TimedOut, _) => return Ok(Some(Execution::new(Outcome::Timeout, exit.seconds, Vec::new()))),
            (Ending::ByItself, Some(signal)) => Outcome::Signal(signal as u8),
            (Ending::ByItself, None) => Outcome::Exit(exit.status.code().unwrap_or(1) as u8),
        };
        if !outcome.is_failure() {
            self.ended.fetch_add(1, Relaxed);
            self.slowest_nanoseconds.fetch_max((exit.seconds * 1e9) as u64, Relaxed);
        }
        let trace = area.map(|area| area.read(&self.tracer)).transpose().map_err(cannot_run)?;
        match &trace {
            Some(trace) if trace.tree.is_empty() => {
                let cause = || {
                    why_untraced(trace, &self.sources)
                        .or_else(|| why_no_project_code(trace, &self.sources))
                        .unwrap_or_else(|| "no probe fired".into())
                };
                self.why_untraced.get_or_init(cause);
            }
            Some(_) => self.has_traced.store(true, Relaxed),
            None => {}
        }
        Ok(Some(Execution::new(outcome, exit.seconds, trace.as_ref().map(coverage).unwrap_or_default())))
    }
}

impl Subject for Program<'_> {
    fn run(&self, input: &[u64]) -> Result<Option<Execution>> {
        let area = self.uses_probes.load(Relaxed).then(|| Area::new(&self.tracer)).transpose().map_err(cannot_run)?;
        self.execute(input, area, &Capture::new(KEPT_OUTPUT).map_err(cannot_run)?)
    }

    /// With no probes, so a failure that repeats is not one that they caused.
    fn repeat(&self, input: &[u64]) -> Result<Option<Execution>> {
        let capture = Capture::new(KEPT_OUTPUT).map_err(cannot_run)?;
        let execution = self.execute(input, None, &capture)?;
        Ok(execution.map(|it| Execution { output: String::from_utf8_lossy(&capture.content()).into_owned(), ..it }))
    }

    fn take_stock(&self) -> Option<String> {
        let cause = self.why_untraced.get().filter(|_| !self.has_traced.load(Relaxed))?;
        self.uses_probes.swap(false, Relaxed).then(|| format!("breeding on outcomes alone, since {cause}"))
    }
}

/// A file that the program writes changes with every run, so a campaign that counted it could never resume.
fn may_be_output(file: &Path) -> bool {
    const EXTENSIONS: [&str; 13] =
        ["log", "out", "err", "tmp", "txt", "csv", "tsv", "json", "jsonl", "xml", "dat", "db", "sqlite"];
    let is_executable = file.metadata().is_ok_and(|found| found.mode() & 0o111 != 0);
    !is_executable && file.extension().is_some_and(|extension| EXTENSIONS.iter().any(|it| extension == *it))
}

fn cannot_run(cause: io::Error) -> Error {
    Error::Usage(format!("programs cannot be run under probes here: {cause}"))
}

/// Each root-to-leaf path of the call tree, and each branch that was taken.
fn coverage(trace: &Trace) -> Vec<u64> {
    let (mut paths, mut is_leaf) = (vec![0], vec![false]);
    for (_, parent, frame) in trace.tree.nodes() {
        paths.push(Feature::Path.of((paths[parent.index()], trace.keys[frame.index()])));
        is_leaf[parent.index()] = false;
        is_leaf.push(true);
    }
    let leaves = paths.into_iter().zip(is_leaf).filter_map(|(path, is_leaf)| is_leaf.then_some(path));
    let branches = trace.modules.iter().flat_map(|loaded| {
        let marks = loaded.marks.within(loaded.module.facts.project_functions..u32::MAX);
        marks.iter().map(|mark| Feature::Branch.of((loaded.module.binary.image.0, mark)))
    });
    leaves.chain(branches).collect()
}
