//! Answers the runtime's requests for plans, for whichever programs and libraries a test turns out to load.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;

use super::analyses::Shared;
use super::memory_file::{Plain, short_path};
use super::watchdog::Watchdog;
use super::{Analyses, Binary};
use crate::Precision;
use crate::impact::stamp_of;
use crate::probe::PlanFacts;
use crate::probe::layout::{EXTENTS, FileStamp, MARKS_START, PlanReply, PlanRequest, ShortPath};

/// A binary that some test has loaded.
pub struct Module {
    pub id: u32,
    pub binary: Binary,
    pub facts: PlanFacts,
    pub marks_offset: u64,
}

struct Registry {
    analyses: Arc<Analyses>,
    precision: Precision,
    watchdog: Watchdog,
    by_file: Mutex<HashMap<FileStamp, Shared<Module>>>,
    /// Ids count from one.
    by_id: Mutex<Vec<Arc<Module>>>,
    refusals: Mutex<HashMap<PathBuf, String>>,
}

pub struct Planner {
    registry: Arc<Registry>,
    listener: UnixListener,
    pub address: ShortPath,
}

impl Planner {
    pub fn start(analyses: Arc<Analyses>, precision: Precision, watchdog: Watchdog) -> io::Result<Self> {
        // An abstract socket leaves no file. The runtime passes the whole of `sun_path`, so the name fills it.
        let name = format!("{:-<107}", format!("callgrove-{:032x}", rand::random::<u128>()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let registry = Arc::new(Registry {
            analyses,
            precision,
            watchdog,
            by_file: Mutex::default(),
            by_id: Mutex::default(),
            refusals: Mutex::default(),
        });
        serve(registry.clone(), listener.try_clone()?.into(), Arc::default())?;
        Ok(Self { registry, listener, address: short_path(&format!("\0{name}")) })
    }

    pub fn module(&self, id: u32) -> Option<Arc<Module>> {
        self.registry.by_id.lock().unwrap().get(id.checked_sub(1)? as usize).cloned()
    }

    /// Why a module got no plan, as the end of "FILE …".
    pub fn refusal(&self, path: &Path) -> Option<String> {
        self.registry.refusals.lock().unwrap().get(path).cloned()
    }
}

impl Drop for Planner {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open. This makes `accept` fail, which ends the threads.
        unsafe { libc::shutdown(self.listener.as_raw_fd(), libc::SHUT_RDWR) };
    }
}

/// Starts a thread that answers requests. Whenever the last idle one takes a request it starts another, so a slow
/// analysis holds nobody up, and a quick answer needs no new thread.
fn serve(registry: Arc<Registry>, listener: Arc<UnixListener>, idle: Arc<AtomicUsize>) -> io::Result<()> {
    let work = move || {
        idle.fetch_add(1, Relaxed);
        for stream in listener.incoming().map_while(Result::ok) {
            if idle.fetch_sub(1, Relaxed) == 1 {
                // Without it, requests only wait their turn.
                let _ = serve(registry.clone(), listener.clone(), idle.clone());
            }
            // A request that gets no answer leaves its module unpatched, which the runtime reports.
            let _ = process_group_of(&stream).map(|group| registry.answer(&stream, group));
            idle.fetch_add(1, Relaxed);
        }
    };
    thread::Builder::new().spawn(work).map(drop)
}

/// `None` if the peer is another user's.
fn process_group_of(stream: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let mut size = size_of_val(&peer) as u32;
    // SAFETY: the buffer and its size match.
    unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &raw mut size,
        );
        (peer.uid == libc::geteuid()).then(|| libc::getpgid(peer.pid) as u32)
    }
}

impl Registry {
    fn answer(&self, mut stream: &UnixStream, group: u32) -> io::Result<()> {
        let PlanRequest { attempt, path_length } = Plain::read_from(stream)?;
        let mut path = vec![0; path_length.min(1 << 16) as usize];
        stream.read_exact(&mut path)?;
        let path = Path::new(OsStr::from_bytes(&path));
        let plan = || {
            self.module(path, if attempt == EXTENTS { EXTENTS } else { 0 })
                .and_then(|module| Ok((self.analyses.plan(&module.binary, self.precision, attempt)?, module)))
        };
        match self.watchdog.excuse(group, plan) {
            Ok(((name, facts), module)) => {
                let file = short_path(&self.analyses.cache.short_path(&name));
                let mut reply = PlanReply {
                    module: module.id,
                    unused: 0,
                    marks_offset: module.marks_offset,
                    layout: facts.layout(),
                    file,
                };
                stream.write_all(reply.bytes())
            }
            Err(cause) => {
                self.refusals.lock().unwrap().insert(path.to_owned(), cause);
                Ok(())
            }
        }
    }

    fn module(&self, path: &Path, first_attempt: u32) -> Result<Arc<Module>, String> {
        let known = self.by_file.lock().unwrap().entry(stamp_of(path.metadata())).or_default().clone();
        let analyse = || {
            let binary = self.analyses.identify(path).ok_or("cannot be read")?;
            let (_, facts) = self.analyses.plan(&binary, self.precision, first_attempt)?;
            if facts.project_functions > 0 {
                // A test may delete a program that it made, and the store will want its snapshot.
                self.analyses.keep_image(&binary)?;
            }
            let mut modules = self.by_id.lock().unwrap();
            let marks_offset =
                modules.last().map_or(MARKS_START as u64, |last| last.marks_offset + last.facts.layout().marks_size);
            let module = Arc::new(Module { id: modules.len() as u32 + 1, binary, facts, marks_offset });
            modules.push(module.clone());
            Ok(module)
        };
        known.get_or_init(analyse).clone()
    }
}
