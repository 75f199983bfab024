//! Finds the function that a static probe is in. Each module's table is asked for when one of its probes first fires.

use core::ffi::c_void;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::layout::{EXTENTS, Event, Extent, PAGE, PlanReply, event};
use crate::path::PathBuffer;
use crate::sys::{self, Fd};
use crate::{area, planner};

/// A program that was linked with another version's runtime does not find it.
const VARIABLE: &str = concat!("CALLGROVE_AREA_", env!("ANALYSIS_VERSION"), "\0");

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
}

/// The start of `struct dl_phdr_info`.
#[repr(C)]
struct Loaded {
    bias: usize,
    name: *const u8,
    segments: *const Segment,
    count: u16,
}

unsafe extern "C" {
    fn getenv(name: *const u8) -> *const u8;
    fn dl_iterate_phdr(visit: unsafe extern "C" fn(&Loaded, usize, *mut c_void) -> i32, data: *mut c_void) -> i32;
}

/// Each has a page of its own, which is never freed, and never changes once it is in the list.
struct Module {
    code: Range<usize>,
    bias: usize,
    extents: &'static [Extent],
    marks: *mut u8,
    next: *mut Module,
}

static MODULES: AtomicPtr<Module> = AtomicPtr::new(core::ptr::null_mut());
static IS_OFF: AtomicBool = AtomicBool::new(false);

pub struct Function(&'static Module, &'static Extent);

impl Function {
    pub fn frame(&self) -> u64 {
        self.1.frame
    }

    pub fn mark(&self) {
        // SAFETY: the planner gives each extent a mark within the module's own.
        unsafe { self.0.marks.add(self.1.mark as usize).write_volatile(1) }
    }

    /// Whether a probe here that names the function at `named` is this function's own.
    pub fn owns(&self, named: usize) -> bool {
        // Another module may have a copy that the loader prefers, and a clone's probes name its original.
        named == self.0.bias.wrapping_add(self.1.start as usize)
            || find(named).is_some_and(|it| it.frame() == self.frame())
    }
}

pub fn is_recording() -> bool {
    area::BASE.load(Relaxed) != 0
}

/// A library may be about to go, and another to take its place.
pub fn forget_libraries() {
    MODULES.store(core::ptr::null_mut(), Release);
}

#[inline]
pub fn find(address: usize) -> Option<Function> {
    // SAFETY: see `Module`.
    let mut modules = unsafe { core::iter::successors(MODULES.load(Acquire).as_ref(), |module| module.next.as_ref()) };
    let module = modules.find(|module| module.code.contains(&address)).or_else(|| add(address))?;
    let own = address.wrapping_sub(module.bias) as u64;
    let extent = module.extents.get(module.extents.partition_point(|extent| extent.end <= own))?;
    (extent.start <= own).then_some(Function(module, extent))
}

/// Threads that race here each add the module, which does no harm.
#[cold]
fn add(address: usize) -> Option<&'static Module> {
    if IS_OFF.load(Relaxed) || !is_recording() && !start() {
        IS_OFF.store(true, Relaxed);
        return None;
    }
    let mut search = Search { address, found: None };
    // SAFETY: the visitor takes the data as what it is. The page is new, and the list does not hold it yet.
    unsafe {
        dl_iterate_phdr(visit, (&raw mut search).cast());
        let (code, bias, name) = search.found?;
        let (extents, marks) = table(sys::c_bytes(name)).unwrap_or((&[], core::ptr::null_mut()));
        let page = sys::map(0, PAGE, sys::PROT_READ_WRITE, sys::MAP_PRIVATE | sys::MAP_ANONYMOUS, None)? as *mut Module;
        page.write(Module { code, bias, extents, marks, next: MODULES.load(Acquire) });
        MODULES.store(page, Release);
        Some(&*page)
    }
}

fn start() -> bool {
    // SAFETY: the name and the value end in NULs.
    let name = unsafe { getenv(VARIABLE.as_ptr()).as_ref().map(|value| sys::c_bytes(value)) };
    name.is_some_and(area::attach)
}

struct Search {
    address: usize,
    /// The segment that holds it, and its module's bias and name.
    found: Option<(Range<usize>, usize, *const u8)>,
}

unsafe extern "C" fn visit(module: &Loaded, _size: usize, search: *mut c_void) -> i32 {
    const PT_LOAD: u32 = 1;
    // SAFETY: the loader counts the segments, and `add` passes a search.
    let (segments, search) =
        unsafe { (core::slice::from_raw_parts(module.segments, module.count.into()), &mut *search.cast::<Search>()) };
    let mut ranges = segments
        .iter()
        .filter(|it| it.kind == PT_LOAD)
        .map(|it| module.bias + it.address..module.bias + it.address + it.size);
    search.found = ranges.find(|range| range.contains(&search.address)).map(|range| (range, module.bias, module.name));
    search.found.is_some().into()
}

/// The extents and marks of the module that the loader has this name for.
fn table(name: &[u8]) -> Option<(&'static [Extent], *mut u8)> {
    let mut buffer = PathBuffer::new();
    let is_program = name.is_empty() || name == b"/proc/self/exe";
    let path = if is_program { buffer.read_link(b"/proc/self/exe\0") } else { buffer.absolute(sys::AT_FDCWD, name) }?;
    let reply = planner::ask(EXTENTS, path);
    let table = reply.as_ref().and_then(map);
    let kind = if table.is_some() { event::LOADED } else { event::NOT_PATCHED };
    area::log_event(Event { kind, module: reply.map_or(0, |it| it.module), ..Event::default() }, path);
    table
}

fn map(PlanReply { marks_offset, layout, file, .. }: &PlanReply) -> Option<(&'static [Extent], *mut u8)> {
    const PROT_READ: usize = 1;
    let size = layout.text_size as usize;
    if size == 0 {
        return Some((&[], core::ptr::null_mut()));
    }
    let (plan, area) = (Fd::open(file.as_ptr(), 0)?, area::open(&area::header().area)?);
    // SAFETY: nothing is replaced, and the plan starts with that many bytes of extents.
    unsafe {
        let extents = sys::map(0, size, PROT_READ, sys::MAP_PRIVATE, Some((&plan, 0)))?;
        let place = Some((&area, *marks_offset as usize));
        let marks = sys::map(0, layout.marks_size as usize, sys::PROT_READ_WRITE, sys::MAP_SHARED, place)?;
        Some((core::slice::from_raw_parts(extents as *const Extent, size / size_of::<Extent>()), marks as *mut u8))
    }
}
