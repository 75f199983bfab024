//! Finds the file that a stripped program's debug information was moved to.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: only a build writes these files, and it is over.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}

/// It is looked for where gdb looks, and counts only if its build id, or else its checksum, is the program's.
pub fn debug_file_of(program: &Path) -> Option<PathBuf> {
    let (bytes, folder) = (map(program)?, program.parent()?);
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).ok().filter(|it| !it.has_debug_symbols())?;
    let (link, id) = (file.gnu_debuglink().ok()?, file.build_id().ok()?);

    let folders =
        [folder.to_owned(), folder.join(".debug"), Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?)];
    let by_link = link.iter().flat_map(|(name, _)| folders.iter().map(|it| it.join(OsStr::from_bytes(name))));
    let by_id = id.and_then(<[u8]>::split_first).into_iter().flat_map(|(first, rest)| {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let name = format!(".build-id/{first:02x}/{rest}.debug");
        [program.with_added_extension("debug"), folder.join(&name), Path::new(SYSTEM_FOLDER).join(&name)]
    });
    let is_its_own = |path: &PathBuf| {
        let bytes = map(path)?;
        let other = ElfFile64::<LittleEndian>::parse(&*bytes).ok().filter(|it| it.has_debug_symbols())?;
        Some(if id.is_some() { other.build_id().ok()? == id } else { link?.1 == crc32fast::hash(&bytes) })
    };
    by_link.chain(by_id).find(|path| is_its_own(path) == Some(true))
}
