//! Sees that each of Cargo's programs has its linker map beside it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, TargetKind};

use crate::binary::{map_beside, map_path};
use crate::impact::{Digests, stamp_of};

/// Puts each map in place. Returns the linked files that must be made again to get one.
pub fn place(artifacts: &[Artifact], digests: &Digests) -> Vec<PathBuf> {
    let programs = || artifacts.iter().filter_map(|it| Some((it, it.executable.as_deref()?.as_std_path())));
    // Test binaries stay where they were linked, so they show where the build folder is.
    let folders: BTreeSet<_> = programs()
        .filter(|(artifact, _)| artifact.profile.test)
        .filter_map(|(_, test)| test.parent())
        .flat_map(|folder| ["deps", "examples"].map(|name| folder.with_file_name(name)))
        .collect();
    let mut unmapped = Vec::new();
    for (artifact, program) in programs().filter(|(_, program)| map_beside(program).is_none()) {
        let linked =
            if artifact.profile.test { vec![program.to_owned()] } else { originals(program, &folders, digests) };
        let is_run = artifact.profile.test || artifact.target.is_kind(TargetKind::Bin);
        match linked.iter().find_map(|file| map_beside(file)) {
            // Without a map, more tests are selected, so a failure is safe.
            Some(map) => _ = copy_map(&map, program),
            None if artifact.fresh && is_run => unmapped.extend(linked),
            None => {}
        }
    }
    unmapped
}

/// Cargo links `NAME-HASH`, and gives a program its plain name with a hard link, or across file systems with a copy.
fn originals(program: &Path, folders: &BTreeSet<PathBuf>, digests: &Digests) -> Vec<PathBuf> {
    let stem = format!("{}-", program.file_name().unwrap_or_default().to_string_lossy().replace('-', "_"));
    let stamp = stamp_of(fs::metadata(program));
    let is_same = |file: &PathBuf| {
        let other = stamp_of(fs::metadata(file));
        other.size == stamp.size && digests.of(file, other).is_some_and(|it| Some(it) == digests.of(program, stamp))
    };
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let namesakes = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&stem));
    namesakes.map(|entry| entry.path()).filter(is_same).collect()
}

fn copy_map(map: &Path, program: &Path) -> io::Result<()> {
    let mut copy = File::create(map_path(program))?;
    io::copy(&mut File::open(map)?, &mut copy)?;
    copy.set_modified(fs::metadata(program)?.modified()?)
}
