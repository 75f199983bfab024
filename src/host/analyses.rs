//! The analysis of each binary: its snapshot and its plans, made once and then found in the cache.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::Cache;
use crate::binary::{Elf, LinkMap, Linkage, LoadedProgram, Scope, debug_file_of, map_beside};
use crate::format::blob::{self, Kind};
use crate::impact::{Digests, Snapshot, hash_of, stamp_of};
use crate::probe::layout::FileStamp;
use crate::probe::{Plan, PlanFacts};
use crate::store::{Image, ImageId};
use crate::{Error, Precision, Result};

const FACTS_BLOB: Kind = Kind { magic: *b"CGPF", version: 1 };

/// A program or library, as it was at one moment.
#[derive(Clone, Debug)]
pub struct Binary {
    /// With no link in it.
    pub path: PathBuf,
    pub stamp: FileStamp,
    pub image: ImageId,
    map: Option<PathBuf>,
    debug_file: Option<PathBuf>,
}

/// The last few results, each worked out by one thread while any others wait.
struct Recent<T>(Mutex<VecDeque<(ImageId, Shared<T>)>>);

/// A result that the first thread to want it works out.
pub(super) type Shared<T> = Arc<OnceLock<Result<Arc<T>, String>>>;

impl<T> Recent<T> {
    fn get(&self, binary: &Binary, make: impl FnOnce() -> Result<T, String>) -> Result<Arc<T>, String> {
        const KEPT: usize = 6;
        let mut entries = self.0.lock().unwrap();
        let found = entries.iter().position(|(id, _)| *id == binary.image).and_then(|at| entries.remove(at));
        let cell = found.map_or_else(Arc::default, |(_, cell)| cell);
        entries.push_front((binary.image, cell.clone()));
        entries.truncate(KEPT);
        drop(entries);
        cell.get_or_init(|| make().map(Arc::new)).clone()
    }
}

/// Not for use inside rayon's pool: a thread that waits for an analysis may hold up the work that it needs.
pub struct Analyses {
    pub cache: Cache,
    pub digests: Digests,
    pub scope: Scope,
    programs: Recent<LoadedProgram>,
    snapshots: Recent<Snapshot>,
    binaries: Mutex<HashMap<(PathBuf, FileStamp), Binary>>,
    linkages: Mutex<HashMap<PathBuf, Option<Arc<Linkage>>>>,
}

impl Analyses {
    pub fn new(cache: Cache, digests: Digests, scope: Scope) -> Self {
        let (programs, snapshots) = (Recent(Mutex::default()), Recent(Mutex::default()));
        Self { cache, digests, scope, programs, snapshots, binaries: Mutex::default(), linkages: Mutex::default() }
    }

    /// The system's libraries are no project's, so all projects share their analyses.
    fn scope_for(&self, path: &Path) -> Scope {
        let is_shared = is_system_file(path) && !path.starts_with(&self.scope.root) && self.scope.include.is_empty();
        if is_shared { Scope { root: "/nonexistent".into(), ..Scope::default() } } else { self.scope.clone() }
    }

    /// `None` if the file can't be read. This is cheap, and may be used anywhere.
    pub fn identify(&self, path: &Path) -> Option<Binary> {
        let key = (path.to_owned(), stamp_of(fs::metadata(path)));
        if let Some(binary) = self.binaries.lock().unwrap().get(&key) {
            return Some(binary.clone());
        }
        let (path, stamp) = (path.canonicalize().ok()?, key.1);
        let (digest, map) = (self.digests.of(&path, stamp)?, map_beside(&path));
        let scope = self.scope_for(&path);
        // The debug information of the system's libraries is large, and names none of the project's files.
        let debug_file = (scope.root == self.scope.root).then(|| debug_file_of(&path)).flatten();
        let image = ImageId(
            hash_of((env!("ANALYSIS_VERSION"), digest, map.is_some(), debug_file.is_some(), scope)).to_le_bytes(),
        );
        Some(self.binaries.lock().unwrap().entry(key).or_insert(Binary { path, stamp, image, map, debug_file }).clone())
    }

    fn program(&self, binary: &Binary) -> Result<Arc<LoadedProgram>, String> {
        self.programs.get(binary, || {
            let file = File::open(&binary.path).ok().filter(|file| stamp_of(file.metadata()) == binary.stamp);
            let debug_file =
                binary.debug_file.as_ref().map(File::open).transpose().map_err(|_| "lost its debug file")?;
            LoadedProgram::read(
                &file.ok_or("changed while it was in use")?,
                debug_file.as_ref(),
                &self.scope_for(&binary.path),
            )
            .map_err(|it| it.to_string())
        })
    }

    /// An error reads as the end of "FILE …".
    pub fn snapshot(&self, binary: &Binary) -> Result<Arc<Snapshot>, String> {
        self.snapshots.get(binary, || {
            if let Some(snapshot) = self.cached_image(binary).and_then(|image| Snapshot::unpack(image).ok()) {
                return Ok(snapshot);
            }
            let map = binary.map.as_ref().and_then(|map| fs::read_to_string(map).ok()).unwrap_or_default();
            let snapshot = Snapshot::take(self.program(binary)?.borrow_dependent(), &LinkMap::parse(&map), &self.scope);
            let Image { frames, graph, bodies } = snapshot.pack();
            let sizes = [&frames, &graph].map(|part| (part.len() as u64).to_le_bytes());
            // A cache that can't be written only costs time.
            let _ = self.cache.put(&entry(binary, "image"), &[sizes.as_flattened(), &frames, &graph, &bodies]);
            Ok(snapshot)
        })
    }

    fn cached_image(&self, binary: &Binary) -> Option<Image> {
        let bytes = self.cache.read(&entry(binary, "image"))?;
        let (sizes, mut rest) = bytes.split_first_chunk::<16>()?;
        let mut parts = sizes
            .as_chunks()
            .0
            .iter()
            .map(|&size| rest.split_off(..u64::from_le_bytes(size) as usize).map(<[u8]>::to_vec));
        Some(Image { frames: parts.next()??, graph: parts.next()??, bodies: rest.to_vec() })
    }

    /// Makes sure that the snapshot can be had even if the binary is deleted.
    pub fn keep_image(&self, binary: &Binary) -> Result<(), String> {
        self.cache.get(&entry(binary, "image")).map_or_else(|| self.snapshot(binary).map(drop), |_| Ok(()))
    }

    /// The snapshot as the store keeps it.
    pub fn image(&self, binary: &Binary) -> Result<Image> {
        let snapshot = self.snapshot(binary).map_err(|cause| Error::input(&binary.path, cause))?;
        Ok(self.cached_image(binary).unwrap_or_else(|| snapshot.pack()))
    }

    /// The name of the plan's entry in the cache, and its facts, which end that file.
    pub fn plan(&self, binary: &Binary, precision: Precision, attempt: u32) -> Result<(String, PlanFacts), String> {
        let name = entry(binary, &format!("{precision:?}{attempt}"));
        let cached = self.cache.get(&name).and_then(|file| {
            let mut size = [0; 8];
            let end = file.metadata().ok()?.len().checked_sub(8)?;
            file.read_exact_at(&mut size, end).ok()?;
            let start = end.checked_sub(u64::from_le_bytes(size))?;
            let mut facts = vec![0; (end - start) as usize];
            file.read_exact_at(&mut facts, start).ok()?;
            blob::decode(FACTS_BLOB, &facts).ok()
        });
        if let Some(facts) = cached {
            return Ok((name, facts));
        }
        let Plan { facts, bytes } = Plan::new(self.program(binary)?.borrow_dependent(), precision, attempt);
        let packed = blob::encode(FACTS_BLOB, &facts);
        self.cache
            .put(&name, &[&bytes, &packed, &(packed.len() as u64).to_le_bytes()])
            .map_err(|cause| format!("has no plan: {cause}"))?;
        Ok((name, facts))
    }

    /// `None` if the file can't be read.
    pub fn linkage(&self, path: &Path) -> Option<Arc<Linkage>> {
        let read = || Some(Arc::new(Linkage::of(&Elf::parse(&fs::read(path).ok()?).ok()?)));
        self.linkages.lock().unwrap().entry(path.to_owned()).or_insert_with(read).clone()
    }
}

pub fn is_system_file(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/bin", "/usr/bin"].iter().any(|folder| path.starts_with(folder))
}

fn entry(binary: &Binary, kind: &str) -> String {
    format!("{:032x}.{kind}", u128::from_le_bytes(binary.image.0)).to_lowercase()
}
