//! The files and variables that a test used, and whether they are still as they were.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::digests::{ABSENT, attributes, existence};
use super::{Digests, Place, hash_of, looks_secret, stamp_of};
use crate::paths;

pub type Environment = BTreeMap<OsString, OsString>;

/// Something a test used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Content(Place),
    /// The content of a program that it also ran.
    OwnProgram(Place),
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub subject: Subject,
    /// A hash of what it was, salted for a variable; zero if it was not there. `None` if it could not be told.
    pub state: Option<u128>,
}

fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    looks_secret(&name.to_string_lossy(), &value.to_string_lossy())
}

fn first_secret(environment: &Environment) -> Option<&OsString> {
    environment.iter().find(|(name, value)| is_secret(name, value)).map(|(name, _)| name)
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
        let mut hasher = blake3::Hasher::new_keyed(&self.salt);
        for part in parts {
            for piece in paths::around_root(self.root, part.as_ref().as_bytes()) {
                hasher.update(piece).update(b"\0");
            }
            hasher.update(b"\0end");
        }
        u128::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }

    pub fn path(&self, place: &Place, environment: &Environment) -> PathBuf {
        place.path(self.root, environment)
    }

    /// `None` for a secret, or for what can't be told.
    pub fn state(&self, subject: &Subject, environment: &Environment) -> Option<u128> {
        let stamped = |place| {
            let path = self.path(place, environment);
            (stamp_of(fs::metadata(&path)), path)
        };
        match subject {
            Subject::Content(place) | Subject::OwnProgram(place) => {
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
            | Self::OwnProgram(place)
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
            (Subject::OwnProgram(place), _) => {
                format!("it reads {place}, which changed; if that is for a backtrace, try RUST_BACKTRACE=0")
            }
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
