//! One test's shared area, and the trace that is read from it afterwards.
//!
//! The test could have written anything there, so nothing in it is trusted to be well formed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::memory_file::{Plain, memory_file, path_of, seal, short_path};
use super::{Module, Tracer};
use crate::impact::{Access, Marks};
use crate::probe::layout::{EVENTS_SIZE, EVENTS_START, Event, Header, LINKS_END, LINKS_START, Link, ROOT, event, flag};
use crate::tree::{CallTree, FrameId, NodeId, TreeBuilder};

/// Only what is touched takes memory. The rest is room for the marks of all the modules that tests load.
const SIZE: u64 = 1 << 36;

pub struct Area {
    file: File,
    tag: u64,
    /// The processes that were started to report here, and their programs.
    expected: Vec<(u32, PathBuf)>,
}

pub struct LoadedModule {
    pub module: Arc<Module>,
    pub marks: Marks,
    /// How many times it was loaded.
    pub loads: u32,
}

/// What a test's processes did.
pub struct Trace {
    /// The key of each of the tree's frames.
    pub keys: Vec<u64>,
    pub tree: CallTree,
    pub modules: Vec<LoadedModule>,
    pub accesses: Vec<Access>,
    /// Of [`flag`].
    pub flags: u32,
    /// The programs that were started, and that the runtime did not load into.
    pub untraced: Vec<PathBuf>,
    /// The modules that were loaded and not patched, each with the cause.
    pub unpatched: Vec<(PathBuf, String)>,
    /// Some process has outlived the test, and what it does from now on is not here.
    pub is_still_written: bool,
}

impl Area {
    pub fn new(tracer: &Tracer) -> io::Result<Self> {
        Self::for_server(tracer, 0)
    }

    pub(super) fn for_server(tracer: &Tracer, fork_argument: u32) -> io::Result<Self> {
        let area = Self { file: memory_file()?, tag: rand::random(), expected: Vec::new() };
        let mut header = Header {
            next_link: ROOT + 1,
            supervisor: std::process::id(),
            fork_argument,
            area: short_path(&area.name()),
            runtime: short_path(&tracer.runtime_path()),
            planner: tracer.planner.address,
            ..Header::zeroed()
        };
        area.file.set_len(SIZE)?;
        area.file.write_all_at(header.bytes(), 0)?;
        Ok(area)
    }

    pub(super) fn name(&self) -> String {
        format!("{:016x}{}", self.tag, path_of(&self.file))
    }

    pub(super) fn expect(&mut self, process: u32, program: PathBuf) {
        self.expected.push((process, program));
    }

    /// Whether any process was started to report here.
    pub fn was_used(&self) -> bool {
        !self.expected.is_empty()
    }

    fn bytes(&self, start: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start as u64).map(|()| bytes)
    }

    pub fn read(self, tracer: &Tracer) -> io::Result<Trace> {
        let is_still_written = !seal(&self.file);
        let header = Header::read_from(&self.bytes(0, size_of::<Header>())?[..])?;
        let links =
            self.bytes(LINKS_START, (header.next_link.clamp(ROOT, LINKS_END) - ROOT) as usize * size_of::<Link>())?;
        let (keys, tree) = read_tree(&links);
        let (accesses, is_whole) =
            read_events(&self.bytes(EVENTS_START, (header.event_bytes as usize).min(EVENTS_SIZE))?);
        let flags = header.flags | if is_whole { 0 } else { flag::EVENTS_FULL };

        let (mut starting, mut modules, mut unpatched) =
            (self.expected.clone(), Vec::<LoadedModule>::new(), Vec::new());
        for access in &accesses {
            match (access.kind, tracer.planner_module(access)) {
                (event::EXEC, _) => starting.push((access.process, access.path().to_owned())),
                (event::STARTED | event::EXEC_FAILED, _) => {
                    starting.iter().rposition(|&(process, _)| process == access.process).map(|at| starting.remove(at));
                }
                (event::LOADED, Some(module)) => {
                    match modules.iter_mut().find(|loaded| loaded.module.id == module.id) {
                        Some(loaded) => loaded.loads += 1,
                        None => {
                            let bytes = self.bytes(module.marks_offset as usize, module.facts.marks as usize)?;
                            modules.push(LoadedModule {
                                module,
                                marks: memchr::memchr_iter(1, &bytes).map(|mark| mark as u32).collect(),
                                loads: 1,
                            });
                        }
                    }
                }
                (event::LOADED | event::NOT_PATCHED, _) => {
                    let cause = tracer
                        .planner
                        .refusal(access.path())
                        .unwrap_or_else(|| "could not be patched in memory".to_owned());
                    unpatched.push((access.path().to_owned(), cause));
                }
                _ => {}
            }
        }
        Ok(Trace {
            keys,
            tree,
            modules,
            accesses,
            flags,
            untraced: starting.into_iter().map(|(_, program)| program).collect(),
            unpatched,
            is_still_written,
        })
    }
}

impl Tracer {
    fn planner_module(&self, access: &Access) -> Option<Arc<Module>> {
        (access.kind == event::LOADED).then(|| self.planner.module(access.module))?
    }
}

fn read_tree(links: &[u8]) -> (Vec<u64>, CallTree) {
    let (mut keys, mut builder) = (IndexSet::<u64, FxBuildHasher>::default(), TreeBuilder::default());
    let mut nodes = vec![Some(NodeId::ROOT)];
    let links = links.chunks_exact(size_of::<Link>()).filter_map(|bytes| Link::read_from(bytes).ok());
    for (id, link) in (ROOT..).zip(links).skip(1) {
        // A link that leads elsewhere is recursion, and one that leads nowhere lost a race.
        let parent =
            link.parent.checked_sub(ROOT).and_then(|parent| *nodes.get(parent as usize)?).filter(|_| link.node == id);
        nodes.push(
            parent.map(|parent| {
                builder.call(parent, FrameId(keys.insert_full(link.key ^ u64::from(link.parent)).0 as u32))
            }),
        );
    }
    (keys.into_iter().collect(), builder.finish())
}

/// The events, and whether they are all there.
fn read_events(mut bytes: &[u8]) -> (Vec<Access>, bool) {
    let mut accesses = Vec::new();
    while let Ok(Event { text_length, kind, in_project, process, module, file }) = Event::read_from(&mut bytes) {
        let Some(text) = bytes.split_off(..(text_length as usize).next_multiple_of(8)) else {
            return (accesses, false);
        };
        // A process was killed as it wrote this, before it did what it was about to.
        if kind == 0 && process == 0 {
            return (accesses, bytes.iter().all(|&byte| byte == 0));
        }
        accesses.push(Access {
            kind,
            process,
            module,
            in_project: in_project != 0,
            is_inherited: false,
            file,
            text: text[..text_length as usize].to_vec(),
        });
    }
    (accesses, true)
}
