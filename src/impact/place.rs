//! Paths, kept so that they stay right when the checkout moves, and do not give a variable's value away.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::{Access, Environment};
use crate::paths;
use crate::probe::layout::event;

/// A path from the project's root, unless it is absolute.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Piece {
    Text(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A variable's name, and which of its entries.
    Variable(String, usize),
}

/// The entries of a list such as `PATH`, or a value's only one, each as it would show in a tidied path.
fn entries(value: &OsStr) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|&byte| byte == b':').map(|mut entry| {
        while let [b'.', b'/', rest @ ..] | [b'.', b'.', b'/', rest @ ..] | [rest @ .., b'/'] = entry {
            entry = rest;
        }
        entry
    })
}

impl Place {
    pub fn path(&self, root: &Path, environment: &Environment) -> PathBuf {
        let bytes = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => &text[..],
            Piece::Variable(name, entry) => {
                environment.get(OsStr::new(name)).and_then(|value| entries(value).nth(*entry)).unwrap_or_default()
            }
        });
        match &bytes.collect::<Vec<_>>().concat()[..] {
            [] => root.to_owned(),
            path => root.join(OsStr::from_bytes(path)),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str(".");
        }
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => out.write_str(&String::from_utf8_lossy(text)),
            Piece::Variable(name, _) => write!(out, "${{{name}}}"),
        })
    }
}

/// Makes one test's places. Only a variable that it read may stand in one, since a change to that selects it anyway.
pub struct Places<'a> {
    root: &'a Path,
    /// The longest first.
    values: Vec<(&'a [u8], Piece)>,
}

impl<'a> Places<'a> {
    pub fn new(root: &'a Path, accesses: &[Access], environment: &'a Environment) -> Self {
        /// A shorter value is in many paths by chance, and gives nothing away.
        const SHORTEST: usize = 4;
        let read = accesses.iter().filter(|access| access.kind == event::VARIABLE);
        let variables: Vec<_> = match accesses.iter().any(Access::reads_whole_environment) {
            true => environment.iter().collect(),
            false => read.filter_map(|access| environment.get_key_value(access.path().as_os_str())).collect(),
        };
        let mut values = Vec::new();
        for (name, value) in variables.into_iter().filter_map(|(name, value)| Some((name.to_str()?, value))) {
            let long = entries(value).enumerate().filter(|(_, entry)| entry.len() >= SHORTEST);
            values.extend(long.map(|(index, entry)| (entry, Piece::Variable(name.to_owned(), index))));
        }
        values.sort_by_key(|(entry, _)| Reverse(entry.len()));
        Self { root, values }
    }

    pub fn of(&self, path: &Path) -> Place {
        self.hiding_values(paths::relative_to(self.root, path))
    }

    /// For a path outside the project that may move with it, as `../data` would, its place from the root.
    /// Nothing tells whether it does, so both places count.
    pub fn beside_project(&self, path: &Path) -> Option<Place> {
        let (steps, common) = self.root.ancestors().enumerate().find(|(_, folder)| path.starts_with(folder))?;
        let rest = path.strip_prefix(common).ok()?;
        // Such as `~/.cargo`.
        let is_hidden = rest.as_os_str().as_bytes().starts_with(b".");
        let from_root = std::iter::repeat_n(Path::new(".."), steps).chain([rest]).collect::<PathBuf>();
        // A path that holds a variable's value follows the variable.
        let is_plain = self.of(path).0.iter().all(|piece| matches!(piece, Piece::Text(_)));
        (steps > 0 && common.parent().is_some() && !is_hidden && is_plain).then(|| self.hiding_values(&from_root))
    }

    fn hiding_values(&self, path: &Path) -> Place {
        let (mut pieces, mut rest) = (Vec::new(), path.as_os_str().as_bytes());
        let text = |bytes: &[u8]| (!bytes.is_empty()).then(|| Piece::Text(bytes.to_vec()));
        loop {
            let find = |(entry, piece): &'_ (&'a [u8], Piece)| {
                let at = memmem::find(rest, entry)?;
                // An absolute path is only ever the start of another.
                (entry[0] != b'/' || at == 0 && pieces.is_empty()).then(|| (at, entry.len(), piece.clone()))
            };
            let Some((at, length, piece)) = self.values.iter().filter_map(find).min_by_key(|found| found.0) else {
                pieces.extend(text(rest));
                return Place(pieces);
            };
            pieces.extend(text(&rest[..at]).into_iter().chain([piece]));
            rest = &rest[at + length..];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_hides_what_was_read_and_leads_back_to_its_path() {
        let variables = [("PATH", "/bin:/opt/tools/"), ("WHO", "acme"), ("FILE", "./own/a.toml"), ("UNREAD", "data")];
        let environment: Environment = variables.map(|(name, value)| (name.into(), value.into())).into();
        let accesses = ["PATH", "WHO", "FILE"].map(|name| Access::new(event::VARIABLE, name));
        let root = Path::new("/project");
        for (path, shown) in [
            ("/project", "."),
            ("/project/out/bin/x", "out/bin/x"),
            ("/opt/tools/git", "${PATH}/git"),
            ("/project/data/acme/acme.json", "data/${WHO}/${WHO}.json"),
            ("/project/own/a.toml", "${FILE}"),
        ] {
            let place = Places::new(root, &accesses, &environment).of(path.as_ref());
            assert_eq!((place.to_string(), place.path(root, &environment)), (shown.to_owned(), path.into()));
        }
    }
}
