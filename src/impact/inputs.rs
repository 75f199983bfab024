//! The files and variables that a test used, and whether they are still as they were.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::looks_secret;
use crate::paths;
use crate::probe::layout::FileStamp;

pub type Environment = BTreeMap<OsString, OsString>;

/// A path, kept so that it stays right when the checkout moves, and does not give a variable's value away.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    base: Base,
    #[serde(with = "serde_bytes")]
    rest: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Base {
    /// The project's root, unless the rest is absolute.
    Root,
    Variable(String),
}

/// Something a test used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Content(Place),
    /// Its type, size and permissions, or that it is not there.
    Attributes(Place),
    /// Only its type, or that it is not there.
    Existence(Place),
    /// What it points to if it is a link, and otherwise its attributes.
    Link(Place),
    Listing(Place),
    /// Where the links on the way to it lead.
    Destination(Place),
    /// The test made it, and left it, so that making it again may fail.
    Leftover(Place),
    Variable(String),
    WholeEnvironment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub subject: Subject,
    /// A hash of what it was, salted for a variable; zero if it was not there. `None` if it could not be told.
    pub state: Option<u128>,
}

pub const ABSENT: u128 = 0;
pub const LINK: u128 = 0o120000;
const TYPE_BITS: u64 = 0o170000;

pub fn hash_of(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

pub fn stamp_of(metadata: std::io::Result<Metadata>) -> FileStamp {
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

fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    looks_secret(&name.to_string_lossy(), &value.to_string_lossy())
}

fn first_secret(environment: &Environment) -> Option<&OsString> {
    environment.iter().find(|(name, value)| is_secret(name, value)).map(|(name, _)| name)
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
        let mut hasher = Xxh3Default::new();
        std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, &file), &mut hasher).ok()?;
        let digest = (stamp_of(file.metadata()) == stamp).then(|| hasher.digest128())?;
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
                let is_forbidden = File::open(path).is_err_and(|it| it.kind() == std::io::ErrorKind::PermissionDenied);
                is_forbidden.then(|| attributes(stamp))
            }),
            // A pipe or a device gives something new each time.
            _ => None,
        }
    }
}

/// The world outside the binaries, as it is now.
pub struct Surroundings<'a> {
    pub root: &'a Path,
    salt: [u8; 32],
    pub digests: &'a Digests,
    /// Left out of listings, or a test that lists the root would see it appear.
    store: &'a Path,
}

impl<'a> Surroundings<'a> {
    pub fn new(root: &'a Path, salt: [u8; 32], digests: &'a Digests, store: &'a Path) -> Self {
        Self { root, salt, digests, store }
    }

    /// A hash that gives no help in guessing the text, and is the same in a checkout elsewhere.
    pub fn salted<T: AsRef<OsStr>>(&self, parts: impl IntoIterator<Item = T>) -> u128 {
        let root = self.root.as_os_str().as_bytes();
        let mut hasher = blake3::Hasher::new_keyed(&self.salt);
        for part in parts {
            let mut rest = part.as_ref().as_bytes();
            while let Some(at) = memchr::memmem::find(rest, root).filter(|_| root.len() > 1) {
                hasher.update(&rest[..at]).update(b"\0root");
                rest = &rest[at + root.len()..];
            }
            hasher.update(rest).update(b"\0end");
        }
        u128::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }

    /// `variables` are those that the test read, with their values.
    pub fn place(&self, path: &Path, variables: &[(&str, &OsStr)]) -> Place {
        let starts = |(name, value): &(&str, &OsStr)| {
            let rest = path.strip_prefix(value).ok().filter(|_| value.len() > 1 && !path.starts_with(self.root))?;
            Some((Base::Variable((*name).to_owned()), rest))
        };
        let (base, rest) =
            variables.iter().find_map(starts).unwrap_or((Base::Root, paths::relative_to(self.root, path)));
        Place { base, rest: rest.as_os_str().as_bytes().to_vec() }
    }

    pub fn path(&self, place: &Place, environment: &Environment) -> PathBuf {
        let base = match &place.base {
            Base::Root => self.root,
            Base::Variable(name) => environment.get(OsStr::new(name)).map_or(Path::new(""), Path::new),
        };
        if place.rest.is_empty() { base.to_owned() } else { base.join(OsStr::from_bytes(&place.rest)) }
    }

    /// `None` for a secret, or for what can't be told.
    pub fn state(&self, subject: &Subject, environment: &Environment) -> Option<u128> {
        let stamped = |place| {
            let path = self.path(place, environment);
            (stamp_of(fs::metadata(&path)), path)
        };
        match subject {
            Subject::Content(place) => {
                let (stamp, path) = stamped(place);
                self.digests.content(&path, stamp)
            }
            Subject::Attributes(place) => Some(attributes(stamped(place).0)),
            Subject::Existence(place) | Subject::Leftover(place) => Some(existence(stamped(place).0)),
            Subject::Destination(place) => {
                Some(self.path(place, environment).canonicalize().map_or(ABSENT, |real| self.salted([real])))
            }
            Subject::Link(place) => match fs::read_link(self.path(place, environment)) {
                Ok(target) => Some(self.salted([target])),
                Err(_) => Some(attributes(stamped(place).0)),
            },
            Subject::Listing(place) => {
                let Ok(entries) = fs::read_dir(self.path(place, environment)) else { return Some(ABSENT) };
                let entries = entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.path() == self.store));
                let entry = |entry: fs::DirEntry| {
                    Ok((entry.file_name(), entry.file_type().map(|it| (it.is_dir(), it.is_symlink()))?))
                };
                let mut entries: Vec<_> = entries.map(|it| it.and_then(entry)).collect::<std::io::Result<_>>().ok()?;
                entries.sort();
                Some(hash_of(entries))
            }
            Subject::Variable(name) => match environment.get(OsStr::new(name)) {
                Some(value) => {
                    (!is_secret(name.as_ref(), value)).then(|| self.salted([name.as_ref(), value.as_os_str()]))
                }
                None => Some(ABSENT),
            },
            Subject::WholeEnvironment => first_secret(environment)
                .is_none()
                .then(|| self.salted(environment.iter().flat_map(|(name, value)| [name, value]))),
        }
    }
}

impl Subject {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Content(place)
            | Self::Attributes(place)
            | Self::Existence(place)
            | Self::Link(place)
            | Self::Destination(place)
            | Self::Leftover(place)
            | Self::Listing(place) => Some(place),
            Self::Variable(_) | Self::WholeEnvironment => None,
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let rest = String::from_utf8_lossy(&self.rest);
        match &self.base {
            Base::Root => out.write_str(if rest.is_empty() { "." } else { &rest }),
            Base::Variable(name) => write!(out, "${name}{}{rest}", if rest.is_empty() { "" } else { "/" }),
        }
    }
}

impl Input {
    /// Why the test must run, given the input's state now. `None` if it is as it was.
    pub fn change(&self, now: Option<u128>, environment: &Environment) -> Option<String> {
        let verb = |appeared, vanished| match (self.state, now) {
            (Some(ABSENT), _) => appeared,
            (_, Some(ABSENT)) => vanished,
            _ => "changed",
        };
        (self.state.is_none() || self.state != now).then(|| match (&self.subject, self.state.and(now)) {
            (Subject::Variable(name), None) => format!("it reads ${name}, which looks secret and so is not compared"),
            (Subject::Variable(name), _) => format!("${name} {}", verb("is now set", "is no longer set")),
            (Subject::WholeEnvironment, _) => match first_secret(environment) {
                Some(name) => format!("it reads the whole environment, where ${} looks secret", name.display()),
                None => "it reads the whole environment, which changed".to_owned(),
            },
            (Subject::Destination(place), _) => format!("{place} leads somewhere else"),
            (Subject::Leftover(place), _) => format!("it left {place} behind, and has not yet run with that there"),
            (Subject::Listing(place), Some(_)) => format!("the list of files in {place} changed"),
            (subject, state) => {
                let place = subject.place().map(Place::to_string).unwrap_or_default();
                if state.is_none() {
                    format!("{place} changes while the test runs")
                } else {
                    format!("{place} {}", verb("appeared", "is gone"))
                }
            }
        })
    }
}
