//! The flags that go on to `cargo test`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::LibtestOptions;
use crate::{Error, Result};

/// Which packages, targets and features to test. Each field is Cargo's flag of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Cargo options")]
#[non_exhaustive]
pub struct CargoOptions {
    /// Test only this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Test every package in the workspace
    #[arg(long, visible_alias = "all")]
    pub workspace: bool,
    /// Leave this package out of --workspace
    #[arg(long, value_name = "SPEC")]
    pub exclude: Vec<String>,
    /// Features to turn on, separated by commas or spaces
    #[arg(short = 'F', long)]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Test only the library's unit tests
    #[arg(long)]
    pub lib: bool,
    /// Test every binary's unit tests
    #[arg(long)]
    pub bins: bool,
    /// Test only this binary's unit tests
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Test every target that has tests, but no doctests
    #[arg(long)]
    pub tests: bool,
    /// Test only this integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Test every example's unit tests
    #[arg(long)]
    pub examples: bool,
    /// Test only this example's unit tests
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Test every target that has benchmarks
    #[arg(long)]
    pub benches: bool,
    /// Test only this benchmark
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// Test every target, examples and benchmarks too, but no doctests
    #[arg(long)]
    pub all_targets: bool,
    /// Test only the documentation
    #[arg(long)]
    pub doc: bool,
    /// Use the release profile
    #[arg(short, long, conflicts_with = "profile")]
    pub release: bool,
    /// Use this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Build in this folder
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// Test the package or workspace of this Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Build whatever a package's `rust-version` says
    #[arg(long)]
    pub ignore_rust_version: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Don't use the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Show neither the build's progress nor the selection
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show the build's commands; twice, its scripts' output too
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The arguments after `--`.
    #[arg(skip)]
    pub libtest: LibtestOptions,
}

impl CargoOptions {
    pub(super) fn profile_name(&self) -> &str {
        self.profile.as_deref().unwrap_or(if self.release { "release" } else { "test" })
    }

    /// Whether some of the project's tests may be left out.
    pub(crate) fn narrows(&self) -> bool {
        let kinds = [self.lib, self.bins, self.tests, self.examples, self.benches, self.doc, self.all_targets];
        let names = [&self.package, &self.exclude, &self.bin, &self.test, &self.example, &self.bench];
        kinds.contains(&true) || names.iter().any(|it| !it.is_empty()) || self.libtest.ignored
    }

    /// The folder of `--manifest-path`, with no link in it, for a command that is given in `folder`.
    pub(crate) fn manifest_folder(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let Some(named) = &self.manifest_path else { return Ok(None) };
        let path = folder.join(named);
        match path.parent().filter(|_| path.ends_with("Cargo.toml") && path.is_file()) {
            Some(parent) => Ok(Some(Path::new(".").join(parent).canonicalize().map_err(Error::io(named))?)),
            None => Err(Error::Usage(format!(
                "--manifest-path must name a Cargo.toml that exists, not {}",
                named.display()
            ))),
        }
    }

    /// For a Cargo that is started in `folder`. The target folder is left to the build, which may have its own.
    pub(super) fn arguments(&self, folder: &Path) -> Result<Vec<OsString>> {
        let switches = [
            ("workspace", self.workspace),
            ("all-features", self.all_features),
            ("no-default-features", self.no_default_features),
            ("lib", self.lib),
            ("bins", self.bins),
            ("tests", self.tests),
            ("examples", self.examples),
            ("benches", self.benches),
            ("all-targets", self.all_targets),
            ("doc", self.doc),
            ("release", self.release),
            ("locked", self.locked),
            ("offline", self.offline),
            ("frozen", self.frozen),
            ("ignore-rust-version", self.ignore_rust_version),
            ("quiet", self.quiet),
            ("verbose", self.verbose > 0),
            ("verbose", self.verbose > 1),
        ];
        let lists = [
            ("package", &self.package[..]),
            ("exclude", &self.exclude),
            ("features", &self.features),
            ("bin", &self.bin),
            ("test", &self.test),
            ("example", &self.example),
            ("bench", &self.bench),
            ("target", self.target.as_slice()),
            ("profile", self.profile.as_slice()),
        ];
        let switches = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| format!("--{name}"));
        let lists = lists.into_iter().flat_map(|(name, values)| values.iter().map(move |it| format!("--{name}={it}")));
        let manifest = self.manifest_folder(folder)?.map(|it| ["--manifest-path".into(), it.join("Cargo.toml").into()]);
        Ok(switches.chain(lists).map(Into::into).chain(manifest.into_iter().flatten()).collect())
    }
}
