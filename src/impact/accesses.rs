//! Follows what a test did with files, in order, to tell what it found there from what it made itself.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::digests::{ABSENT, LINK, existence, stamp_of};
use crate::probe::layout::{FileStamp, event};

/// One event of a test's log.
#[derive(Clone, Debug)]
pub struct Access {
    /// One of [`event`].
    pub kind: u16,
    pub process: u32,
    pub module: u32,
    pub in_project: bool,
    /// A prerequisite made it. That runs again whenever this test does, so what it writes is no input.
    pub is_inherited: bool,
    pub file: FileStamp,
    pub text: Vec<u8>,
}

impl Access {
    /// An access that no probe reported.
    pub fn new(kind: u16, text: impl AsRef<OsStr>) -> Self {
        Self {
            kind,
            process: 0,
            module: 0,
            in_project: true,
            is_inherited: false,
            file: FileStamp::default(),
            text: text.as_ref().as_bytes().to_vec(),
        }
    }

    /// A read of a file as it is now.
    pub fn reading(path: &Path) -> Self {
        Self { file: stamp_of(fs::metadata(path)), ..Self::new(event::READ, path) }
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.text).as_ref()
    }

    pub fn reads_whole_environment(&self) -> bool {
        self.kind == event::WHOLE_ENVIRONMENT
            || self.kind == event::READ && is_virtual(self.path()) && self.path().ends_with("environ")
    }
}

/// The state of the machine, not of the project: see "What no probe can see" in the manual.
fn is_virtual(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

#[derive(Default)]
pub struct Files {
    /// Those whose content the test has decided so far.
    pub own: FxHashSet<PathBuf>,
    /// Those that it deletes or replaces at some point, whatever was there.
    pub cleared: FxHashSet<PathBuf>,
    /// The folders in which it makes or deletes anything.
    pub altered: FxHashSet<PathBuf>,
    pub made: FxHashSet<PathBuf>,
    /// Those that it makes in a way that fails if they are there, and does not clear first.
    pub made_anew: Vec<PathBuf>,
    /// Those that it adds to, and so holds something else after each run. Each with what was there at first.
    pub extended: FxHashMap<PathBuf, FileStamp>,
    /// All that it writes, makes, renames or removes, and whether each was there before.
    pub changed: BTreeMap<PathBuf, bool>,
    /// New names for what was already there.
    pub aliases: FxHashMap<PathBuf, PathBuf>,
    /// The first of each kind of use of each path.
    pub used: BTreeMap<(PathBuf, u16), FileStamp>,
}

/// Only whether it is there matters.
pub const EXISTS: u16 = event::MADE;

impl Files {
    fn original(&self, path: PathBuf) -> PathBuf {
        let renamed = path.ancestors().find_map(|name| Some((self.aliases.get(name)?, path.strip_prefix(name).ok()?)));
        renamed.map_or_else(|| path.clone(), |(source, rest)| source.components().chain(rest.components()).collect())
    }

    /// Without `.`, and without `..` where it does not climb out of a link. A folder that it climbs out of must exist.
    fn tidy(&mut self, path: &Path) -> PathBuf {
        let mut result = PathBuf::new();
        for component in path.components() {
            if component.as_os_str() == ".." && result.file_name().is_some() && !result.is_symlink() {
                self.note_use(result.clone(), EXISTS, stamp_of(fs::metadata(&result)));
                result.pop();
            } else {
                result.push(component);
            }
        }
        result
    }

    fn note_use(&mut self, path: PathBuf, kind: u16, stamp: FileStamp) {
        if !self.own.contains(&path) {
            self.used.entry((path, kind)).or_insert(stamp);
        }
    }

    fn note_own(&mut self, path: PathBuf) {
        if let Some(folder) = path.parent().filter(|folder| self.altered.insert(folder.to_path_buf())) {
            self.note_use(folder.to_owned(), EXISTS, stamp_of(fs::metadata(folder)));
        }
        self.own.insert(path);
    }

    pub fn read(accesses: &[Access]) -> Self {
        let mut files = Self::default();
        files.follow(accesses.iter().filter(|access| access.is_inherited));
        files = Self { used: BTreeMap::new(), changed: BTreeMap::new(), made_anew: Vec::new(), ..files };
        files.follow(accesses.iter().filter(|access| !access.is_inherited));
        files
    }

    fn follow<'a>(&mut self, accesses: impl Iterator<Item = &'a Access>) {
        let mut sources = FxHashMap::default();
        for access in accesses {
            let (kind, stamp) = (access.kind, access.file);
            let is_there = stamp != FileStamp::default();
            if kind == event::ALIAS_SOURCE {
                sources.insert(access.process, access);
            }
            if !(event::READ..=event::ALIAS).contains(&kind) && !matches!(kind, event::EXEC | event::READ_LINK)
                || is_virtual(access.path())
            {
                continue;
            }
            let name = self.tidy(access.path());
            let is_own_link = existence(stamp) == LINK && self.aliases.contains_key(&name);
            let path = if is_own_link { name.clone() } else { self.original(name.clone()) };
            self.own.extend(is_own_link.then(|| name.clone()));
            let is_in_vain = kind == event::MADE && is_there;
            if (event::OVERWRITTEN..=event::ALIAS).contains(&kind) && kind != event::ALIAS_SOURCE && !is_in_vain {
                self.changed.entry(name.clone()).or_insert(is_there);
            }
            match kind {
                event::READ | event::LOOKED_FOR | event::LISTED | event::READ_LINK => self.note_use(path, kind, stamp),
                event::EXEC => self.note_use(path, event::LOOKED_FOR, stamp),
                event::OVERWRITTEN | event::REMOVED if is_there => {
                    if kind == event::REMOVED {
                        self.note_use(path, EXISTS, stamp);
                    }
                    self.cleared.insert(name.clone());
                    self.aliases.remove(&name);
                    self.note_own(name);
                }
                event::REMOVED | event::MADE if is_there == (kind == event::MADE) => self.note_use(path, EXISTS, stamp),
                event::WRITTEN if is_there => {
                    self.note_use(path.clone(), EXISTS, stamp);
                    self.extended.entry(path).or_insert(stamp);
                }
                // If this file is left behind, the next run adds to it, and may read what it then holds.
                event::WRITTEN => {
                    self.note_use(path.clone(), EXISTS, stamp);
                    self.note_own(path);
                }
                event::OVERWRITTEN | event::MADE => {
                    self.made_anew.extend((kind == event::MADE && !self.cleared.contains(&path)).then(|| path.clone()));
                    self.made.insert(path.clone());
                    self.note_own(path);
                }
                event::ALIAS => {
                    let Some(source) = sources.remove(&access.process) else { continue };
                    let (found, source) = (source.file, self.tidy(&name.parent().unwrap_or(&name).join(source.path())));
                    let source = self.original(source);
                    if found != FileStamp::default() {
                        self.note_use(source.clone(), EXISTS, found);
                    }
                    self.altered.extend(name.parent().map(Path::to_owned));
                    self.aliases.insert(name, source);
                }
                _ => {}
            }
        }
    }

    /// Whether what the test found at a path does not depend on anything but the test.
    pub fn is_own_doing(&self, path: &Path, kind: u16, stamp: FileStamp) -> bool {
        let mut folders = path.ancestors().skip(usize::from(kind != event::LISTED));
        let is_in_scratch =
            folders.any(|folder| self.made.contains(folder) && (self.cleared.contains(folder) || !folder.exists()));
        let is_leftover = kind != event::READ
            && existence(stamp) != ABSENT
            && self.cleared.contains(path)
            && self.made.contains(path);
        is_in_scratch && kind != event::READ || is_leftover || is_in_scratch && !path.exists()
    }
}
