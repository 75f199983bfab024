//! The user's cache of what can be worked out again: plans, snapshots, lists of doctests, and the Cargo shim.
//!
//! Tests execute what is in it, so it is used only if no other user can write there.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::{Error, Result};

const LIMIT: u64 = 1 << 30;

pub struct Cache {
    path: PathBuf,
    /// Held open, so that a path through it is short, and can't be redirected.
    folder: File,
    has_grown: AtomicBool,
    _temporary: Option<TempDir>,
}

fn open_private(path: &Path) -> Option<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).ok()?;
    let folder = File::open(path).ok()?;
    let (metadata, ours) = (folder.metadata().ok()?, tempfile::tempfile_in(path).ok()?.metadata().ok()?);
    (metadata.uid() == ours.uid() && metadata.mode() & 0o022 == 0).then_some(folder)
}

impl Cache {
    /// `$XDG_CACHE_HOME/callgrove` or `~/.cache/callgrove`, or else a folder that lasts as long as this value.
    pub fn open() -> Result<Self> {
        let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
        let path = base.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|base| base.join("callgrove"));
        if let Some((folder, path)) = path.and_then(|path| Some((open_private(&path)?, path))) {
            return Ok(Self { path, folder, has_grown: false.into(), _temporary: None });
        }
        let mut builder = tempfile::Builder::new();
        let temporary = builder
            .prefix("callgrove")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(Error::io(env::temp_dir()))?;
        let path = temporary.path().to_owned();
        Ok(Self {
            folder: File::open(&path).map_err(Error::io(&path))?,
            path,
            has_grown: false.into(),
            _temporary: Some(temporary),
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// A path to an entry that is short, has no spaces, and works while this process lives.
    pub fn short_path(&self, name: &str) -> String {
        format!("{}/{name}", super::path_of(&self.folder))
    }

    /// Opens an entry, and counts it as used. Its time of change stays, since Cargo watches the shim's.
    pub fn get(&self, name: &str) -> Option<File> {
        let file = File::open(self.path(name)).ok()?;
        file.set_times(fs::FileTimes::new().set_accessed(SystemTime::now())).ok().map(|()| file)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.get(name).and_then(|_| fs::read(self.path(name)).ok())
    }

    /// An entry appears whole or not at all.
    pub fn put(&self, name: &str, parts: &[&[u8]]) -> Result<()> {
        let write = || {
            let mut file =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempfile_in(&self.path)?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.into_temp_path().persist(self.path(name)).map_err(|error| error.error)
        };
        self.has_grown.store(true, Ordering::Relaxed);
        write().map_err(Error::io(&self.path))
    }
}

/// Deletes the entries that were used longest ago, until the cache is within its limit.
impl Drop for Cache {
    fn drop(&mut self) {
        /// Another command may be about to use what is newer.
        const GRACE: Duration = Duration::from_secs(60);
        let entries =
            fs::read_dir(&self.path).into_iter().flatten().flatten().take_while(|_| *self.has_grown.get_mut());
        let entry =
            |entry: fs::DirEntry| entry.metadata().and_then(|it| Ok((it.accessed()?, it.len(), entry.path()))).ok();
        let mut entries: Vec<_> = entries.filter_map(entry).collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut total = 0;
        for (used, size, path) in entries {
            total += size;
            if total > LIMIT && used.elapsed().is_ok_and(|age| age > GRACE) {
                let _ = fs::remove_file(path);
            }
        }
    }
}
