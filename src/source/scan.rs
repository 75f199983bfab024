//! The source files as they were when tests last ran, and the lines that the last change wrote.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::{Instant, SystemTime};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::tokens::Language;
use super::{Edits, Text};
use crate::Result;
use crate::binary::Scope;
use crate::format::blob::{self, Kind};
use crate::impact::{hash_of, stamp_of};
use crate::store::{ImageId, Store};

const NOTE: &str = "sources";
const BLOB: Kind = Kind { magic: *b"CGSO", version: 1 };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceFile {
    stamp: u128,
    /// A binary has had a function from it.
    is_compiled: bool,
    pub is_test_file: bool,
    pub text: Text,
    /// The lines that the last change wrote, sorted.
    pub changed: Vec<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    /// By the names that frames use.
    pub files: BTreeMap<String, SourceFile>,
    /// There has been a change since the first recording.
    pub has_change: bool,
    /// The recorded binaries that are of older text, because a run left them out.
    pub outdated: BTreeSet<ImageId>,
    scanned: Option<SystemTime>,
}

fn stamp(path: &Path) -> u128 {
    let stamp = stamp_of(fs::metadata(path));
    hash_of((stamp.inode, stamp.size, stamp.modified, stamp.changed))
}

fn is_modified_since(path: &Path, time: SystemTime) -> bool {
    fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|it| time < it && it <= SystemTime::now())
}

impl SourceFile {
    pub fn is_test_code(&self, line: u32) -> bool {
        self.is_test_file || self.text.is_test_code(line)
    }

    /// The file as it is now, if that is different. One that is gone is empty.
    pub fn edited(&self, root: &Path, name: &str) -> Option<Text> {
        let path = root.join(name);
        let read = || Text::of(name, &fs::read(&path).unwrap_or_default());
        (stamp(&path) != self.stamp).then(read).filter(|text| *text != self.text)
    }
}

impl Sources {
    /// Empty if the store has none that can be read.
    pub fn read(store: &Store) -> Result<Self> {
        Ok(store.packed_note(NOTE)?.and_then(|bytes| blob::decode(BLOB, &bytes).ok()).unwrap_or_default())
    }

    /// Brings the store's copy up to date after a run. `saved` are the binaries that the run recorded on, and
    /// `checked` the others that it found to be the build's.
    pub(crate) fn refresh(
        store: &Store,
        scope: &Scope,
        saved: &HashSet<ImageId>,
        checked: &HashSet<ImageId>,
        built: Instant,
    ) -> Result<()> {
        let files_of = |image| -> Result<_> {
            Ok(store.frames(image)?.into_iter().flatten().filter_map(|frame| Some(frame.source?.file)))
        };
        let (mut sources, mut compiled) = (Self::read(store)?, BTreeSet::new());
        let all = if sources.files.is_empty() { store.current_images()? } else { HashSet::new() };
        saved.union(&all).try_for_each(|&image| files_of(image).map(|files| compiled.extend(files)))?;
        let edited = sources.scan(scope, compiled, SystemTime::now() - built.elapsed());
        if edited.is_none() && sources.outdated.is_empty() {
            return Ok(());
        }
        let (edited, was_outdated) = (edited.unwrap_or_default(), std::mem::take(&mut sources.outdated));
        for image in store.current_images()?.into_iter().filter(|it| !saved.contains(it) && !checked.contains(it)) {
            if was_outdated.contains(&image) || files_of(image)?.any(|file| edited.contains(&file)) {
                sources.outdated.insert(image);
            }
        }
        store.set_packed_note(NOTE, &blob::encode(BLOB, &sources))
    }

    /// The files whose text has changed. `None` if nothing at all is new.
    fn scan(&mut self, scope: &Scope, mut compiled: BTreeSet<String>, built: SystemTime) -> Option<BTreeSet<String>> {
        let was_compiled: BTreeSet<_> =
            self.files.iter().filter(|(_, file)| file.is_compiled).map(|(name, _)| name.clone()).collect();
        compiled.extend(was_compiled.iter().cloned());
        let names: BTreeSet<_> = neighbours(scope, &compiled).chain(compiled.iter().cloned()).collect();
        let stamps: Vec<_> = names.iter().map(|name| (name, stamp(&scope.root.join(name)))).collect();
        let stale: Vec<_> = stamps
            .into_iter()
            .filter(|&(name, stamp)| self.files.get(name).is_none_or(|it| it.stamp != stamp))
            .collect();
        if stale.is_empty() && names.len() == self.files.len() && compiled == was_compiled {
            return None;
        }

        let watched: BTreeSet<_> = self.files.keys().filter_map(|name| Path::new(name).parent()).collect();
        let read = |(name, stamp): (&String, u128)| {
            let path = scope.root.join(name);
            // The binaries are not of a file that was saved while the tests ran.
            if is_modified_since(&path, built) {
                return None;
            }
            let text = Text::of(name, &fs::read(&path).unwrap_or_default());
            // A file that only now comes into view, as another package's does, is no change.
            let is_new = self.scanned.is_some_and(|time| is_modified_since(&path, time))
                || Path::new(name).parent().is_some_and(|folder| watched.contains(folder));
            let empty = SourceFile::default();
            let old = self
                .files
                .get(name)
                .or_else(|| self.files.values().find(|it| it.text == text))
                .or(is_new.then_some(&empty));
            let edits = old.map(|old| Edits::between(&old.text, &text)).unwrap_or_default();
            let changed = old.iter().flat_map(|old| &old.changed).filter_map(|&line| edits.moved(line)).collect();
            let file =
                SourceFile { stamp, is_compiled: false, is_test_file: scope.is_test_code(name, ""), text, changed };
            let is_change = !file.is_test_file
                && (edits.added.iter().any(|&line| !file.is_test_code(line))
                    || old.is_some_and(|old| edits.removed.iter().any(|&line| !old.is_test_code(line))));
            Some((name.clone(), file, is_change.then_some(edits.added)))
        };
        let read: Vec<_> = stale.into_par_iter().filter_map(read).collect();

        // Writing a test, or a comment, leaves the last change as it was, so that its gaps can be closed one by one.
        let is_change = read.iter().any(|(.., added)| added.is_some());
        if is_change {
            self.files.values_mut().for_each(|file| file.changed.clear());
        }
        let mut edited = BTreeSet::new();
        for (name, file, added) in read {
            edited.extend(self.files.get(&name).is_some_and(|old| old.text != file.text).then(|| name.clone()));
            let changed = if is_change { added.unwrap_or_default() } else { file.changed };
            self.files.insert(name, SourceFile { changed, ..file });
        }
        let gone = stamp(Path::new(""));
        self.files.retain(|name, file| {
            file.is_compiled = compiled.contains(name);
            names.contains(name) && file.stamp != gone
        });
        (self.has_change, self.scanned) = (self.has_change || is_change, Some(built));
        Some(edited)
    }
}

/// The files of the same language beside and below the product's compiled ones. A linker drops what nothing calls,
/// so no binary need know of them.
fn neighbours<'a>(scope: &'a Scope, compiled: &'a BTreeSet<String>) -> impl Iterator<Item = String> + 'a {
    let mut folders = Vec::<(&Path, Option<Language>)>::new();
    for name in compiled.iter().filter(|name| !scope.is_test_code(name, "")) {
        let path = Path::new(name);
        let folder = path.ancestors().find(|it| it.ends_with("src")).or(path.parent()).unwrap_or(path);
        let language = Language::of_file(name);
        let is_known = |&(other, its_language): &(&Path, _)| {
            its_language == language && (folder == other || other != "" && folder.starts_with(other))
        };
        if language.is_some() && !folders.iter().any(is_known) {
            folders.push((folder, language));
        }
    }
    folders.into_iter().flat_map(|(folder, language)| {
        // The root's other folders may hold anything, such as a build.
        let walk = WalkDir::new(scope.root.join(folder)).max_depth(if folder == "" { 1 } else { usize::MAX });
        let is_source = |entry: &walkdir::DirEntry| {
            let is_build = || ["CACHEDIR.TAG", "CMakeCache.txt"].iter().any(|it| entry.path().join(it).exists());
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !(is_hidden || entry.file_type().is_dir() && is_build())
        };
        let files = walk.into_iter().filter_entry(is_source).flatten().filter(move |entry| {
            entry.file_type().is_file() && Language::of_file(&entry.file_name().to_string_lossy()) == language
        });
        files.filter_map(|entry| scope.project_file(&scope.root, entry.path()))
    })
}
