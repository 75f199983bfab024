//! Finds, locks and opens a store.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{Error, Result};

const FOLDER: &str = ".callgrove";
const DATABASE: &str = "store.sqlite";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"CGRV");
const VERSION: i32 = 1;
const UNWRITABLE: &str = "make the folder writable, or use another --store";

const SCHEMA: &str = "
    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    -- `position` is null once the test is gone from the suite. `after` is a JSON array of names.
    CREATE TABLE tests (name TEXT PRIMARY KEY, position INTEGER, after TEXT NOT NULL, pending INTEGER NOT NULL);
    -- A test's current recording is its last. `images` is a run of 16-byte ids.
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY AUTOINCREMENT, test TEXT NOT NULL, outcome TEXT NOT NULL, seconds REAL NOT NULL,
        images BLOB NOT NULL, evidence BLOB NOT NULL, tree BLOB NOT NULL
    );
    CREATE INDEX recordings_by_test ON recordings (test);
    CREATE TABLE images (id BLOB NOT NULL UNIQUE, frames BLOB NOT NULL, graph BLOB NOT NULL, bodies BLOB NOT NULL);
    CREATE TABLE digests (stamp BLOB NOT NULL UNIQUE, digest BLOB NOT NULL);
    -- `program` is a hash of the program that was bred against. `progress` only steers the search, and may lag.
    CREATE TABLE campaigns (id INTEGER PRIMARY KEY, definition TEXT NOT NULL, program BLOB NOT NULL, progress BLOB);
    -- `input` and `coverage` are runs of 8-byte numbers. Only a fossil that reached something new has its coverage.
    CREATE TABLE fossils (
        campaign INTEGER NOT NULL, number INTEGER NOT NULL, input BLOB NOT NULL, outcome INTEGER NOT NULL,
        seconds REAL NOT NULL, coverage BLOB NOT NULL, PRIMARY KEY (campaign, number)
    ) WITHOUT ROWID;
";

/// An open store. Any number of readers may hold it, or one writer.
pub struct Store {
    pub(super) connection: Connection,
    folder: PathBuf,
    _lock: Option<File>,
}

impl Store {
    /// The store of a project with this root.
    pub fn default_folder(root: &Path) -> PathBuf {
        root.join(FOLDER)
    }

    /// The nearest default store in `start` or above it, or else where one would be in `start`.
    pub fn find(start: &Path) -> PathBuf {
        start
            .ancestors()
            .map(Self::default_folder)
            .find(|it| it.join(DATABASE).exists())
            .unwrap_or_else(|| Self::default_folder(start))
    }

    /// Opens a store to read it. `on_wait` is called if another command is writing, and this one must wait.
    pub fn read(folder: &Path, on_wait: &dyn Fn()) -> Result<Self> {
        Self::read_if_any(folder, on_wait)?
            .ok_or_else(|| Error::input(folder, "holds no recording; run `callgrove record` first"))
    }

    pub(crate) fn read_if_any(folder: &Path, on_wait: &dyn Fn()) -> Result<Option<Self>> {
        let path = folder.join(DATABASE);
        if !path.exists() {
            return Ok(None);
        }
        let lock = File::open(folder.join("lock")).ok();
        lock.as_ref()
            .map(|lock| wait_for(lock, File::try_lock_shared, File::lock_shared, on_wait))
            .transpose()
            .map_err(Error::io(folder))?;
        // Only a writer that was killed leaves a log. Without one, nothing need be written in order to read.
        let connection = if path.with_extension("sqlite-wal").exists() {
            Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        } else {
            let escaped: String =
                path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
            Connection::open_with_flags(
                format!("file:{escaped}?immutable=1"),
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            )
        };
        let store = Self {
            connection: connection.map_err(|cause| failure(folder, cause))?,
            folder: folder.to_owned(),
            _lock: lock,
        };
        Ok(store.has_schema()?.then_some(store))
    }

    /// Opens a store to change it, and makes it if there is none.
    pub(crate) fn write(folder: &Path, on_wait: &dyn Fn()) -> Result<Self> {
        let is_new = !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        let unwritable = |cause: std::io::Error| Error::input(folder, format!("{cause}; {UNWRITABLE}"));
        fs::create_dir_all(folder).map_err(unwritable)?;
        // These would hide other files too, so they go only into a folder that is the store's alone.
        if is_new || folder.ends_with(FOLDER) {
            let markers = [(".gitignore", "*\n"), ("CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n")];
            for (path, content) in markers.map(|(name, content)| (folder.join(name), content)) {
                if !fs::metadata(&path).is_ok_and(|file| file.len() > 0) {
                    fs::write(&path, content).map_err(unwritable)?;
                }
            }
        }
        let lock_path = folder.join("lock");
        let lock = File::options().create(true).append(true).open(&lock_path).map_err(unwritable)?;
        wait_for(&lock, File::try_lock, File::lock, on_wait).map_err(Error::io(&lock_path))?;
        let connection = Connection::open(folder.join(DATABASE)).map_err(|cause| failure(folder, cause))?;
        let store = Self { connection, folder: folder.to_owned(), _lock: Some(lock) };
        store.sql(|db| db.execute_batch("PRAGMA locking_mode = EXCLUSIVE"))?;
        let has_schema = store.has_schema()?;
        store.sql(|db| {
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16000",
            )
        })?;
        if !has_schema {
            let stamp = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}");
            store.sql(|db| db.execute_batch(&format!("BEGIN; {SCHEMA} {stamp}; COMMIT")))?;
        }
        Ok(store)
    }

    fn has_schema(&self) -> Result<bool> {
        let number = |name| self.sql(|db| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0)));
        match (number("application_id")?, number("user_version")?, number("schema_version")?) {
            (APPLICATION_ID, VERSION, _) => Ok(true),
            (0, 0, 0) => Ok(false),
            (APPLICATION_ID, found, _) => Err(Error::input(
                &self.folder,
                format!(
                    "has format version {found}, but this callgrove reads version {VERSION}; upgrade callgrove, or use another --store"
                ),
            )),
            _ => Err(Error::input(self.folder.join(DATABASE), "is not a callgrove store; use another --store")),
        }
    }

    /// Where the store is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs SQL, and names the store in any error.
    pub(super) fn sql<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|cause| failure(&self.folder, cause))
    }

    /// Does all of `work`, or none of it.
    pub(crate) fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.connection.unchecked_transaction().map_err(|cause| failure(&self.folder, cause))?;
        let result = work()?;
        self.sql(|_| transaction.commit()).map(|()| result)
    }

    pub(crate) fn damaged(&self, what: impl std::fmt::Display) -> Error {
        Error::input(&self.folder, format!("{what}; run `callgrove record` to record it again"))
    }
}

fn wait_for(
    lock: &File,
    attempt: fn(&File) -> Result<(), TryLockError>,
    wait: fn(&File) -> std::io::Result<()>,
    on_wait: &dyn Fn(),
) -> std::io::Result<()> {
    match attempt(lock) {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(cause)) => Err(cause),
        Err(TryLockError::WouldBlock) => {
            on_wait();
            wait(lock)
        }
    }
}

fn failure(folder: &Path, cause: rusqlite::Error) -> Error {
    let advice = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "free some disk space and run the command again; what was saved is kept"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => UNWRITABLE,
        _ => "the store is damaged; delete this folder, and the next run records every test again",
    };
    Error::input(folder, format!("{cause}; {advice}"))
}
