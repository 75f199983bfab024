//! Paths as they are compared and shown.

use std::path::{Component, Path, PathBuf};

/// The path without `.` and `..`, found without asking the file system.
pub fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}

/// The path from `root`, or the path itself if it is elsewhere.
pub fn relative_to<'a>(root: &Path, path: &'a Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

pub fn shown(root: &Path, path: &Path) -> String {
    relative_to(root, path).to_string_lossy().into_owned()
}

/// The parts of some text between the places where it spells out `root`.
#[cfg(probes)]
pub fn around_root<'a>(root: &'a Path, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let (root, mut rest) = (root.as_os_str().as_encoded_bytes(), Some(text));
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = memchr::memmem::find(text, root).filter(|_| root.len() > 1) else { return Some(text) };
        rest = Some(&text[at + root.len()..]);
        Some(&text[..at])
    })
}
