//! What Cargo's configuration and flags say of the build, and of the programs that the shim stands in for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::build::Build;
use crate::{Error, Result, paths};

const HOSTS: [&str; 2] = ["x86_64-unknown-linux-gnu", "x86_64-unknown-linux-musl"];

pub struct Tools {
    /// All that the tests may be built for, the likeliest first.
    pub targets: Vec<String>,
    /// Empty if there is none.
    pub runner: Vec<OsString>,
    pub rustdoc: OsString,
    rustc: OsString,
    pub rustc_wrapper: Option<PathBuf>,
    pub rustflags: Vec<String>,
    pub target_folder: PathBuf,
    /// `build.build-dir` keeps what is compiled out of the target folder.
    pub has_build_folder: bool,
}

impl Tools {
    pub fn of(Build { root, start, options, .. }: &Build) -> Result<Self> {
        let unreadable = |cause: cargo_config2::Error| {
            Error::Build(format!("Cargo's configuration cannot be read: {:#}", anyhow::Error::new(cause)))
        };
        let config = cargo_config2::Config::load_with_cwd(start).map_err(unreadable)?;
        let configured = config.build.target.iter().flatten().map(|target| target.triple());
        let targets = options.target.as_deref().into_iter().chain(configured).chain(HOSTS);
        let targets: Vec<_> = targets.map(|it| if it == "host-tuple" { HOSTS[0] } else { it }.to_owned()).collect();
        let runner = config.runner(targets[0].as_str()).map_err(unreadable)?;
        let rustflags = config.rustflags(targets[0].as_str()).map_err(unreadable)?;
        let target_folder = options.target_dir.as_ref().map(|it| start.join(it)).or(config.build.target_dir.clone());
        Ok(Self {
            targets,
            runner: runner
                .map(|runner| [runner.path.into()].into_iter().chain(runner.args).collect())
                .unwrap_or_default(),
            rustdoc: config.build.rustdoc.clone().map_or_else(|| "rustdoc".into(), Into::into),
            rustc: config.build.rustc.clone().map_or_else(|| "rustc".into(), Into::into),
            rustc_wrapper: config.build.rustc_wrapper.clone().filter(|wrapper| !wrapper.as_os_str().is_empty()),
            rustflags: rustflags.map(|it| it.flags).unwrap_or_default(),
            target_folder: target_folder.map_or_else(|| root.join("target"), |it| paths::normal(&it)),
            has_build_folder: config.build.build_dir.is_some(),
        })
    }

    /// This starts the compiler, so it is slow. rustup chooses one by the folder.
    pub fn compiler_version(&self, folder: &Path) -> Option<Vec<u8>> {
        Some(Command::new(&self.rustc).arg("-vV").current_dir(folder).output().ok()?.stdout)
    }
}
