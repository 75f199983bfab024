//! A built project with its store open.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{CargoOptions, Shard};
use crate::host::{Analyses, Cache, Probes};
use crate::impact::{Digests, Surroundings};
use crate::store::{Chosen, CtestFolder, Selection, Store};
use crate::suite::{BuildFolder, Notice, Project, Request, Suite};
use crate::tree::TestResult;
use crate::{Error, Precision, Result, paths};

/// Which tests to consider, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Only tests whose names contain this, and those that they need.
    pub filter: Option<String>,
    /// Flags for Cargo.
    pub cargo: CargoOptions,
    /// A CMake build folder, whose CTest tests join the suite. The store remembers it.
    pub ctest: Option<PathBuf>,
    /// Run only one machine's share of the selection.
    pub shard: Option<Shard>,
    /// How probes get into the tests.
    pub probes: Probes,
    /// How finely to record and compare.
    pub precision: Precision,
    /// The store's folder, if it is not `.callgrove` in the project's root.
    pub store: Option<PathBuf>,
    /// Tests at a time. By default `RUST_TEST_THREADS`, or else the number of CPUs.
    pub jobs: Option<NonZeroUsize>,
    /// The time limit of every test that has none of its own.
    pub timeout: Option<Duration>,
    /// An order file. The tests that it names run first, in its order.
    pub order: Option<PathBuf>,
    /// Run only what fits in this time. The rest stays pending.
    pub budget: Option<Duration>,
}

/// What a session tells its listener.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Another command holds the store.
    Waiting,
    /// A line that the build printed.
    BuildOutput(&'a str),
    /// Something that the user should know, and that does not stop the work.
    Warning(&'a str),
    /// This many tests are about to run, for this selection.
    Starting(usize, &'a Selection),
    /// These run too, since the tests so far have changed files that they use.
    Added(&'a [Chosen]),
    /// The test of this name has started.
    Started(&'a str),
    /// A test has ended, and its recording is saved.
    Finished(&'a TestResult),
}

/// A project that has been built, and its store, which other commands wait for until this is dropped.
pub struct Session<'a> {
    pub(super) options: &'a Options,
    pub(super) listener: &'a (dyn Fn(Event) + Sync),
    pub(crate) root: PathBuf,
    pub(crate) suite: Suite,
    /// `None` if there is none yet, and the session was opened only to look.
    pub(crate) store: Option<Store>,
    pub(super) may_write: bool,
    store_folder: PathBuf,
    pub(super) salt: [u8; 32],
    pub(crate) analyses: Arc<Analyses>,
    pub(super) built: Instant,
}

/// Where the project that holds `folder` keeps its store by default. Outside a project, that is in `folder`.
pub fn default_store(folder: &Path) -> PathBuf {
    Store::default_folder(&Project::find(folder, None).map_or_else(|_| folder.to_owned(), |project| project.root))
}

impl<'a> Session<'a> {
    /// Builds the project that holds `folder`, in order to run its tests. Makes the store if there is none.
    pub fn open(folder: &Path, options: &'a Options, listener: &'a (dyn Fn(Event) + Sync)) -> Result<Self> {
        Self::new(folder, options, listener, true)
    }

    /// Builds the project that holds `folder`, only to [`select`](Self::select). The store is not changed.
    pub fn open_to_look(folder: &Path, options: &'a Options, listener: &'a (dyn Fn(Event) + Sync)) -> Result<Self> {
        Self::new(folder, options, listener, false)
    }

    fn new(folder: &Path, options: &'a Options, listener: &'a (dyn Fn(Event) + Sync), may_write: bool) -> Result<Self> {
        let named =
            options.ctest.as_ref().map(|path| BuildFolder::open(&paths::normal(&folder.join(path)))).transpose()?;
        let project =
            Project::find(options.cargo.manifest_folder(folder)?.as_deref().unwrap_or(folder), named.as_ref())?;
        let store_folder = options.store.clone().unwrap_or_else(|| Store::default_folder(&project.root));
        let on_wait = || listener(Event::Waiting);
        let store = if may_write {
            Some(Store::write(&store_folder, &on_wait)?)
        } else {
            Store::read_if_any(&store_folder, &on_wait)?
        };
        let remembered = store.as_ref().map(Store::note).transpose()?.flatten();
        let remembered = || remembered.map(|CtestFolder(path)| BuildFolder::open(&project.root.join(path))).transpose();
        let ctest = if named.is_some() { named } else { remembered()? }.map(Arc::new);

        let (cache, digests) =
            (Cache::open()?, Digests::new(store.as_ref().map(Store::digests).transpose()?.unwrap_or_default()));
        let notify = |notice| match notice {
            Notice::Output(line) => listener(Event::BuildOutput(&line)),
            Notice::Warning(message) => listener(Event::Warning(&message)),
        };
        let jobs = options.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let request =
            Request { folder, cargo: &options.cargo, ctest, probes: options.probes, jobs, timeout: options.timeout };
        let suite = project.build(&request, &cache, &digests, &notify)?;

        let known_salt = store.as_ref().map(Store::salt).transpose()?.flatten();
        let salt =
            known_salt.or_else(|| options.shard.map(|_| Shard::common_salt(&suite))).unwrap_or_else(rand::random);
        if let Some(store) = store.as_ref().filter(|_| may_write) {
            known_salt.map_or_else(|| store.set_salt(salt), |_| Ok(()))?;
            if let Some(folder) = request.ctest.filter(|_| options.ctest.is_some()) {
                store.set_note(&CtestFolder(paths::shown(&project.root, &folder.path)))?;
            }
        }
        let analyses = Arc::new(Analyses::new(cache, digests, suite.scope.clone()));
        let store_folder = store_folder.canonicalize().unwrap_or(store_folder);
        Ok(Self {
            options,
            listener,
            root: project.root,
            suite,
            store,
            may_write,
            store_folder,
            salt,
            analyses,
            built: Instant::now(),
        })
    }

    pub(super) fn surroundings(&self) -> Surroundings<'_> {
        Surroundings::new(&self.root, self.salt, &self.analyses.digests, &self.store_folder)
    }

    pub(super) fn writable_store(&self) -> Result<&Store> {
        self.store
            .as_ref()
            .filter(|_| self.may_write)
            .ok_or_else(|| Error::Usage("this session was opened only to look".to_owned()))
    }

    /// How many tests run at a time.
    pub(super) fn jobs(&self) -> usize {
        let harnesses = self.suite.tests.iter().filter_map(|test| test.harness());
        let limit = |harness: &Arc<crate::suite::Harness>| {
            harness.invocation.environment.get(std::ffi::OsStr::new("RUST_TEST_THREADS"))?.to_str()?.parse().ok()
        };
        // A suite that sets the variable may rely on it, so -j can lower it but not raise it.
        let flags = self.options.jobs.into_iter().chain(self.options.cargo.libtest.test_threads);
        let asked: Option<NonZeroUsize> = harnesses.filter_map(limit).chain(flags).min();
        asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}
