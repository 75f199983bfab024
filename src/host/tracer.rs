//! Starts programs, with probes or without, and waits for them.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::memory_file::{memory_file, path_of};
use super::planner::Planner;
use super::watchdog::Watchdog;
use super::{Analyses, Area, Capture, Probes};
use crate::impact::Environment;
use crate::probe::layout::AREA_VARIABLE;
use crate::{Interrupt, Precision};

const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so"));

/// A command, and all that it starts with.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The program as it was written, and its arguments.
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    pub environment: Arc<Environment>,
}

impl Invocation {
    pub fn with<T: Into<OsString>>(&self, arguments: impl IntoIterator<Item = T>) -> Self {
        Self {
            words: self.words.iter().cloned().chain(arguments.into_iter().map(Into::into)).collect(),
            ..self.clone()
        }
    }

    /// The file to execute: from the folder if the word has a slash, or else from `PATH`.
    pub fn program(&self) -> PathBuf {
        let word = Path::new(self.words.first().map_or("".as_ref(), OsString::as_os_str));
        let folders = self.environment.get(std::ffi::OsStr::new("PATH")).filter(|_| word.components().count() == 1);
        let is_executable = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0)
        };
        let found = folders
            .into_iter()
            .flat_map(std::env::split_paths)
            .map(|it| self.folder.join(it).join(word))
            .find(is_executable);
        found.unwrap_or_else(|| self.folder.join(word).components().collect())
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        if let Some((first, rest)) = self.words.split_first() {
            command.arg0(first).args(rest);
        }
        command.current_dir(&self.folder).env_clear().envs(self.environment.iter()).stdin(Stdio::null());
        command
    }
}

pub struct Streams<'a> {
    /// `None` reads nothing.
    pub input: Option<File>,
    pub output: &'a Capture,
    pub errors: &'a Capture,
}

impl<'a> Streams<'a> {
    pub fn both(output: &'a Capture) -> Self {
        Self { input: None, output, errors: output }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    ByItself,
    TimedOut,
    Interrupted,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub ending: Ending,
    /// Without any wait for plans.
    pub seconds: f64,
}

pub struct Tracer {
    runtime: File,
    pub probes: Probes,
    pub(super) planner: Planner,
    pub(super) watchdog: Watchdog,
}

impl Tracer {
    /// Once `interrupt` is raised, every program that is running is killed.
    pub fn start(
        analyses: Arc<Analyses>,
        probes: Probes,
        precision: Precision,
        interrupt: &Interrupt,
    ) -> io::Result<Self> {
        let mut runtime = memory_file()?;
        runtime.write_all(RUNTIME)?;
        let watchdog = Watchdog::start(interrupt.clone())?;
        Ok(Self { runtime, probes, planner: Planner::start(analyses, precision, watchdog.clone())?, watchdog })
    }

    pub(super) fn runtime_path(&self) -> String {
        path_of(&self.runtime)
    }

    /// The command, in a process group of its own, and reporting to `area` if there is one.
    pub(super) fn command(&self, invocation: &Invocation, area: Option<&Area>) -> Command {
        let mut command = invocation.command();
        if let (Some(area), Probes::Static) = (area, self.probes) {
            command.env(concat!("CALLGROVE_AREA_", env!("ANALYSIS_VERSION")), area.name());
        } else if let Some(area) = area {
            let mut preload = OsString::from(self.runtime_path());
            preload.extend(
                invocation
                    .environment
                    .get(std::ffi::OsStr::new("LD_PRELOAD"))
                    .into_iter()
                    .flat_map(|it| [":".as_ref(), it.as_os_str()]),
            );
            command.env("LD_PRELOAD", preload).env(AREA_VARIABLE, area.name());
        }
        command.process_group(0);
        command
    }

    pub fn run(
        &self,
        invocation: &Invocation,
        area: Option<&mut Area>,
        streams: Streams,
        timeout: Option<Duration>,
    ) -> io::Result<Exit> {
        let Streams { input, output, errors } = streams;
        let mut command = self.command(invocation, area.as_deref());
        command.stdin(input.map_or_else(Stdio::null, Stdio::from)).stdout(output.writer()?).stderr(errors.writer()?);
        let start = Instant::now();
        let mut child = command.spawn()?;
        area.into_iter().for_each(|area| area.expect(child.id(), invocation.program()));
        self.watchdog.watch(child.id(), start, timeout, &[output, errors], || child.wait())
    }
}
