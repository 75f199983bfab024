//! Turns a test's accesses into its inputs and outputs. What it made itself is no input.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::accesses::{EXISTS, Files};
use super::digests::{ABSENT, attributes, content_before, existence, is_regular, stamp_of};
use super::{Access, Environment, Input, Place, Places, Subject, Surroundings};
use crate::probe::layout::{FileStamp, event};

/// A file or folder that a test left otherwise than it found it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub place: Place,
    pub effect: Effect,
    /// What it left, as the state of [`Subject::Content`].
    pub state: Option<u128>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    MadeOrRemoved,
    Rewritten,
    /// With the state that it had before.
    AddedTo(Option<u128>),
}

/// What a test takes from the world, and what it leaves there.
pub struct Uses {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
}

impl Uses {
    /// `programs` are the project's binaries that the test ran, which are compared as code and not as files.
    pub fn of(accesses: &[Access], programs: &[&Path], environment: &Environment, surroundings: &Surroundings) -> Self {
        let mut states = BTreeMap::new();
        for subject in accesses.iter().filter_map(variables_read) {
            states.entry(subject).or_insert_with_key(|subject| surroundings.state(subject, environment));
        }
        // A test that read a secret always runs, and the paths that it went on to use might give the secret away.
        let has_secret = states.values().any(Option::is_none);
        let files = if has_secret { Files::default() } else { Files::read(accesses) };
        let places = Places::new(surroundings.root, accesses, environment);
        let judge = Judge { files: &files, places: &places, programs, environment, surroundings };

        for ((path, kind), &stamp) in &files.used {
            if !files.is_own_doing(path, *kind, stamp) {
                let places = [places.of(path)].into_iter().chain(places.beside_project(path));
                states.extend(places.map(|place| judge.input(path, place, *kind, stamp)));
                states.extend(judge.destination(path, *kind));
            }
        }
        let (left, removed): (Vec<_>, Vec<_>) = files.made_anew.iter().partition(|path| path.exists());
        states.extend(left.first().map(|path| (Subject::Leftover(places.of(path)), Some(ABSENT))));
        // A scratch folder's name must stay free. Outside the project such names are random.
        let is_in_project = |path: &&&PathBuf| {
            path.starts_with(surroundings.root) && path.parent().is_some_and(|it| !files.made.contains(it))
        };
        for path in removed.iter().filter(is_in_project) {
            states.entry(Subject::Existence(places.of(path))).or_insert(Some(ABSENT));
        }

        // A file that is opened to read and write shows as read.
        let opened = files.used.iter().filter(|&((path, kind), &stamp)| {
            *kind == event::READ && !files.changed.contains_key(path) && stamp_of(fs::metadata(path)) != stamp
        });
        let opened = opened.map(|((path, _), &stamp)| (path, existence(stamp) != ABSENT));
        let changed = files.changed.iter().map(|(path, &was_there)| (path, was_there)).chain(opened);
        let outputs = changed.filter_map(|(path, was_there)| judge.output(path, was_there)).collect();
        let inputs = states.into_iter().map(|(subject, state)| Input { subject, state }).collect();
        Self { inputs, outputs }
    }
}

fn variables_read(access: &Access) -> Option<Subject> {
    match str::from_utf8(&access.text) {
        Ok(name) if access.kind == event::VARIABLE => Some(Subject::Variable(name.to_owned())),
        // A name that is not text can't be stored, so all the variables stand for it.
        _ => (access.kind == event::VARIABLE || access.reads_whole_environment()).then_some(Subject::WholeEnvironment),
    }
}

/// Decides what it is about a file that a test depends on, and what state that had.
struct Judge<'a> {
    files: &'a Files,
    places: &'a Places<'a>,
    programs: &'a [&'a Path],
    environment: &'a Environment,
    surroundings: &'a Surroundings<'a>,
}

impl Judge<'_> {
    fn as_it_is_now(&self, subject: Subject) -> (Subject, Option<u128>) {
        let state = self.surroundings.state(&subject, self.environment);
        (subject, state)
    }

    /// The kernel names a running program, an open folder and the working folder by where links lead.
    fn destination(&self, path: &Path, kind: u16) -> Option<(Subject, Option<u128>)> {
        let has_links = kind == event::LOOKED_FOR && path.canonicalize().is_ok_and(|real| real != path);
        has_links.then(|| self.as_it_is_now(Subject::Destination(self.places.of(path))))
    }

    fn output(&self, path: &Path, was_there: bool) -> Option<Output> {
        let effect = match path.symlink_metadata().is_ok() {
            is_there if is_there != was_there => Effect::MadeOrRemoved,
            false => return None,
            true if let Some(&stamp) = self.files.extended.get(path) => Effect::AddedTo(content_before(path, stamp)),
            true => Effect::Rewritten,
        };
        let state = self.surroundings.digests.content(path, stamp_of(fs::metadata(path)));
        Some(Output { place: self.places.of(path), effect, state })
    }

    fn input(&self, path: &Path, place: Place, kind: u16, stamp: FileStamp) -> (Subject, Option<u128>) {
        let files = self.files;
        let is_program = || {
            self.programs.contains(&path)
                || is_regular(stamp) && path.canonicalize().is_ok_and(|it| self.programs.contains(&it.as_path()))
        };
        let content = || self.surroundings.digests.content(path, stamp).filter(|_| !files.extended.contains_key(path));
        match kind {
            event::LISTED => {
                let (subject, state) = self.as_it_is_now(Subject::Listing(place));
                (subject, state.filter(|_| files.altered.contains(path) || stamp_of(fs::metadata(path)) == stamp))
            }
            event::READ if self.programs.contains(&path) => (Subject::OwnProgram(place), content()),
            event::READ => (Subject::Content(place), content()),
            event::READ_LINK if path.is_symlink() => self.as_it_is_now(Subject::Link(place)),
            _ if kind == EXISTS || files.cleared.contains(path) || is_program() => {
                (Subject::Existence(place), Some(existence(stamp)))
            }
            // Build tools and interpreters look at a source's time, and read only what they once made of it.
            _ if let Some(digest) = is_regular(stamp).then(content).flatten() => {
                (Subject::Content(place), Some(digest))
            }
            event::READ_LINK => (Subject::Link(place), Some(attributes(stamp))),
            _ => (Subject::Attributes(place), Some(attributes(stamp))),
        }
    }
}
