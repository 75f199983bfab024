//! Puts the probes in: asks for each loaded module's plan, and maps it over the module's text.

use core::cell::UnsafeCell;

use crate::layout::{Event, PAGE, PLAN_ATTEMPTS, PlanLayout, PlanReply, ShortPath, Stubs, event};
use crate::path::PathBuffer;
use crate::sys::{self, Fd};
use crate::{area, planner, stubs};

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const u8,
    dynamic: usize,
    next: *mut LinkMap,
}

#[repr(C)]
struct LoaderState {
    version: i32,
    first: *mut LinkMap,
    breakpoint: usize,
    /// Zero while no library is half loaded or half unloaded.
    changing: i32,
}

unsafe extern "C" {
    static mut _r_debug: LoaderState;
    static _DYNAMIC: u8;
}

#[derive(Clone, Copy)]
struct Module {
    /// Zero in a free entry.
    dynamic: usize,
    id: u32,
    is_patched: bool,
    region: usize,
    region_size: usize,
    marks_size: usize,
    marks_offset: usize,
}

struct Table(UnsafeCell<[Module; 1024]>, UnsafeCell<usize>);

// SAFETY: it changes only at start-up, or under the loader's lock.
unsafe impl Sync for Table {}

// SAFETY: a module of zeros is a free entry.
static TABLE: Table = unsafe { core::mem::zeroed() };

fn known() -> &'static mut [Module] {
    // SAFETY: see `Table`.
    unsafe { &mut (&mut *TABLE.0.get())[..*TABLE.1.get()] }
}

fn remember(module: Module) {
    if let Some(free) = known().iter_mut().find(|entry| entry.dynamic == 0) {
        return *free = module;
    }
    // SAFETY: see `Table`.
    let (entries, count) = unsafe { (&mut *TABLE.0.get(), &mut *TABLE.1.get()) };
    let Some(entry) = entries.get_mut(*count) else { return area::log(event::UNSEEN, b"over 1024 libraries") };
    *entry = module;
    *count += 1;
}

fn loaded() -> impl Iterator<Item = &'static mut LinkMap> {
    // SAFETY: callers run at start-up or under the loader's lock, when the list is still.
    unsafe { core::iter::successors(_r_debug.first.as_mut(), |map| map.next.as_mut()) }
}

/// AddressSanitizer refuses to start unless it is the first library with a name.
pub fn hide_runtime() {
    if let Some(this) = loaded().find(|map| map.dynamic == &raw const _DYNAMIC as usize) {
        // SAFETY: the name is the loader's own writable copy.
        unsafe { this.name.cast_mut().write(0) };
    }
}

/// The address at which the program itself was loaded.
pub fn program_bias() -> usize {
    loaded().next().map_or(0, |program| program.bias)
}

/// The id of the module whose trampolines hold `address`.
pub fn with_trampoline(address: usize) -> u32 {
    let holder = known().iter().find(|module| address.wrapping_sub(module.region) < module.region_size);
    holder.map_or(0, |module| module.id)
}

/// Brings the table up to date with the loader's list.
pub fn patch_new() {
    // SAFETY: the loader keeps the field.
    if unsafe { _r_debug.changing } != 0 {
        return;
    }
    for module in known().iter_mut().filter(|module| loaded().all(|map| map.dynamic != module.dynamic)) {
        // SAFETY: the module that jumped into the region is gone.
        unsafe { sys::call(sys::MUNMAP, [module.region, module.region_size]) };
        (module.dynamic, module.region_size) = (0, 0);
    }
    for_each_file(|map, path| {
        if known().iter().all(|module| module.dynamic != map.dynamic) {
            let module = patch(map, path);
            remember(module);
            log(&module, path);
        }
    });
}

/// After a fork server's child has taken a new area: its marks go there, and so does the list of modules.
pub fn move_to_new_area() {
    for_each_file(|map, path| {
        if let Some(module) = known().iter_mut().find(|module| module.dynamic == map.dynamic) {
            module.is_patched &= map_marks(module).is_some();
            log(module, path);
        }
    });
}

/// The kernel's vDSO and this runtime have no path, and are left out.
fn for_each_file(mut visit: impl FnMut(&LinkMap, &[u8])) {
    let mut buffer = PathBuffer::new();
    for (index, map) in loaded().enumerate() {
        // SAFETY: the loader's names end in NULs.
        let name = unsafe { sys::c_bytes(map.name) };
        let path = match index {
            0 => buffer.read_link(b"/proc/self/exe\0"),
            _ if name.is_empty() || name.starts_with(b"linux-vdso") => continue,
            _ => buffer.absolute(sys::AT_FDCWD, name),
        };
        visit(map, path.unwrap_or(name));
    }
}

fn log(module: &Module, path: &[u8]) {
    let kind = if module.is_patched { event::LOADED } else { event::NOT_PATCHED };
    area::log_event(Event { kind, module: module.id, ..Event::default() }, path);
}

fn patch(map: &LinkMap, path: &[u8]) -> Module {
    // SAFETY: a module of zeros is valid.
    let mut module = Module { dynamic: map.dynamic, ..unsafe { core::mem::zeroed() } };
    for attempt in 0..PLAN_ATTEMPTS {
        let Some(PlanReply { module: id, marks_offset, layout, file, .. }) = planner::ask(attempt, path) else { break };
        module.id = id;
        if map.bias.wrapping_add(layout.dynamic as usize) != map.dynamic {
            break;
        }
        if layout.text_size == 0 {
            module.is_patched = true;
            break;
        }
        let region = map.bias.wrapping_add(layout.region as usize);
        let region_size = PAGE + (layout.marks_size + layout.trampolines_size) as usize;
        if reserve(region, region_size) {
            (module.region, module.region_size) = (region, region_size);
            (module.marks_size, module.marks_offset) = (layout.marks_size as usize, marks_offset as usize);
            module.is_patched = apply(&module, map.bias, &layout, &file).is_some();
            break;
        }
    }
    module
}

fn reserve(region: usize, size: usize) -> bool {
    let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS | sys::MAP_FIXED_NOREPLACE;
    // SAFETY: nothing is replaced. A kernel that does not know the flag maps elsewhere, which is undone.
    unsafe {
        let placed = sys::map(region, size, sys::PROT_READ_WRITE, flags, None);
        if let Some(elsewhere) = placed.filter(|&placed| placed != region) {
            sys::call(sys::MUNMAP, [elsewhere, size]);
        }
        placed == Some(region)
    }
}

fn map_marks(module: &Module) -> Option<usize> {
    if module.marks_size == 0 {
        return Some(0);
    }
    let area = area::open(&area::header().area)?;
    let (flags, file) = (sys::MAP_SHARED | sys::MAP_FIXED, Some((&area, module.marks_offset)));
    // SAFETY: the pages are inside the module's own region.
    unsafe { sys::map(module.region + PAGE, module.marks_size, sys::PROT_READ_WRITE, flags, file) }
}

/// The text goes last, so that a failure leaves the module as it was.
fn apply(module: &Module, bias: usize, layout: &PlanLayout, file: &ShortPath) -> Option<usize> {
    let plan = Fd::open(file.as_ptr(), 0)?;
    let text = bias.wrapping_add(layout.text as usize);
    let trampolines_size = layout.trampolines_size as usize;
    // SAFETY: the region is reserved, and the new text differs from the old only by jumps into it.
    unsafe {
        (*(text as *const u64) == layout.first_word).then_some(())?;
        (module.region as *mut Stubs).write(stubs::table());
        map_marks(module)?;
        let map_code = |at, size, offset| {
            sys::map(at, size, sys::PROT_READ_EXEC, sys::MAP_PRIVATE | sys::MAP_FIXED, Some((&plan, offset)))
        };
        map_code(module.region + PAGE + module.marks_size, trampolines_size, 0)?;
        map_code(text, layout.text_size as usize, trampolines_size)
    }
}
