//! A file's state as one number: whether it is there, its attributes, or a hash of its content.

use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, RwLock};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use crate::probe::layout::FileStamp;

pub const ABSENT: u128 = 0;
pub const LINK: u128 = 0o120000;
const TYPE_BITS: u64 = 0o170000;

pub fn hash_of(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

pub fn stamp_of(metadata: io::Result<Metadata>) -> FileStamp {
    let time =
        |seconds: i64, nanoseconds: i64| (seconds as u64).wrapping_mul(1_000_000_000).wrapping_add(nanoseconds as u64);
    metadata.map_or_else(
        |_| FileStamp::default(),
        |it| FileStamp {
            mode: it.mode().into(),
            size: it.size(),
            inode: it.ino(),
            modified: time(it.mtime(), it.mtime_nsec()),
            changed: time(it.ctime(), it.ctime_nsec()),
        },
    )
}

pub fn is_regular(stamp: FileStamp) -> bool {
    stamp.mode & TYPE_BITS == 0o100000
}

pub fn existence(stamp: FileStamp) -> u128 {
    (stamp.mode & TYPE_BITS).into()
}

/// Checkouts differ in the permissions of the group and of others, so only the owner's count.
pub fn attributes(stamp: FileStamp) -> u128 {
    u128::from(stamp.mode & (TYPE_BITS | 0o700)) | u128::from(if is_regular(stamp) { stamp.size } else { 0 }) << 64
}

fn digest_of(source: impl Read) -> Option<u128> {
    let mut hasher = Xxh3Default::new();
    io::copy(&mut BufReader::with_capacity(1 << 18, source), &mut hasher).ok()?;
    Some(hasher.digest128())
}

/// What [`Digests::content`] was when a file had this stamp, if it has only been added to since.
pub fn content_before(path: &Path, stamp: FileStamp) -> Option<u128> {
    let file = File::open(is_regular(stamp).then_some(path)?).ok()?;
    Some(digest_of(file.take(stamp.size))? ^ attributes(stamp))
}

/// The hashes of files' content, each found once for each state of the file.
#[derive(Default)]
pub struct Digests {
    /// By a hash of the file's stamp.
    known: RwLock<FxHashMap<u128, u128>>,
    settled: Mutex<Vec<(u128, u128)>>,
}

impl Digests {
    pub fn new(known: impl IntoIterator<Item = (u128, u128)>) -> Self {
        Self { known: RwLock::new(known.into_iter().collect()), ..Self::default() }
    }

    /// The new hashes that are safe to keep for another run.
    pub fn take_new(&self) -> Vec<(u128, u128)> {
        std::mem::take(&mut self.settled.lock().unwrap())
    }

    /// The hash of the file at `path` when it had this stamp. `None` if it has changed since, or can't be read.
    pub fn of(&self, path: &Path, stamp: FileStamp) -> Option<u128> {
        /// A file may change again, with no new stamp, within a tick of the file system's clock.
        const TICK: Duration = Duration::from_secs(2);
        let key = hash_of(stamp);
        if let Some(&digest) = self.known.read().unwrap().get(&key) {
            return Some(digest);
        }
        let file = File::open(path).ok()?;
        let digest = digest_of(&file).filter(|_| stamp_of(file.metadata()) == stamp)?;
        self.known.write().unwrap().insert(key, digest);
        if SystemTime::UNIX_EPOCH + Duration::from_nanos(stamp.changed) + TICK < SystemTime::now() {
            self.settled.lock().unwrap().push((key, digest));
        }
        Some(digest)
    }

    /// The state of [`Subject::Content`].
    pub fn content(&self, path: &Path, stamp: FileStamp) -> Option<u128> {
        const FOLDER: u128 = 0o040000;
        match existence(stamp) {
            kind @ (ABSENT | FOLDER) => Some(kind),
            _ if is_regular(stamp) => self.of(path, stamp).map(|digest| digest ^ attributes(stamp)).or_else(|| {
                // A file that may not be read is the same to a test whatever it holds.
                let is_forbidden = File::open(path).is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied);
                is_forbidden.then(|| attributes(stamp))
            }),
            // A pipe or a device gives something new each time.
            _ => None,
        }
    }
}
