//! The flags that go on to `cargo test`.

/// Which packages, targets and features to test. Each field is Cargo's flag of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Cargo options")]
#[non_exhaustive]
pub struct CargoOptions {
    /// Test only this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Test every package in the workspace
    #[arg(long)]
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
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Don't use the network
    #[arg(long)]
    pub offline: bool,
}

impl CargoOptions {
    pub(super) fn profile_name(&self) -> &str {
        self.profile.as_deref().unwrap_or(if self.release { "release" } else { "test" })
    }

    /// Whether some of the project's tests may be left out.
    pub(crate) fn narrows(&self) -> bool {
        self.lib
            || self.bins
            || self.tests
            || self.doc
            || self.all_targets
            || [&self.package, &self.exclude, &self.bin, &self.test].iter().any(|it| !it.is_empty())
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        let switches = [
            ("workspace", self.workspace),
            ("all-features", self.all_features),
            ("no-default-features", self.no_default_features),
            ("lib", self.lib),
            ("bins", self.bins),
            ("tests", self.tests),
            ("all-targets", self.all_targets),
            ("doc", self.doc),
            ("release", self.release),
            ("locked", self.locked),
            ("offline", self.offline),
        ];
        let lists = [
            ("package", &self.package[..]),
            ("exclude", &self.exclude),
            ("features", &self.features),
            ("bin", &self.bin),
            ("test", &self.test),
            ("profile", self.profile.as_slice()),
        ];
        let switches = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| format!("--{name}"));
        switches
            .chain(
                lists
                    .into_iter()
                    .flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}"))),
            )
            .collect()
    }
}
