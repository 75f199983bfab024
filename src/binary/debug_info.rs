//! What DWARF's line tables say: which functions are the project's, and the source line of their code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{Dwarf, DwarfSections, LittleEndian, UnitHeader, UnitRef};
use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::declarations::{Static, Statics};
use super::scope::is_toolchain;
use super::{Bytes, Elf, Function, Locals, Scope, Unreadable, declarations, variables};

/// From `offset` in a function until the next row, the code is of this line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineRow {
    pub offset: u32,
    /// Indexes the program's files.
    pub file: u32,
    /// Zero for code of no line, or of no project file.
    pub line: u32,
}

pub struct Source {
    /// Indexes the program's functions.
    pub function: usize,
    /// Where the function is defined.
    pub definition: LineRow,
    pub lines: Vec<LineRow>,
    pub locals: Locals,
}

#[derive(Default)]
pub struct DebugInfo {
    pub is_present: bool,
    /// The project's files, as they are shown.
    pub files: Vec<String>,
    /// The project's functions, in order.
    pub sources: Vec<Source>,
    /// The last component of every file's name, the project's or not.
    pub file_names: FxHashSet<Vec<u8>>,
    /// Functions outside the toolchain that hold code of `Location`'s methods.
    pub with_location_code: FxHashSet<usize>,
    /// Code that reads a panic's line was inlined, and an optimiser's line table may not show where.
    pub hides_position_reads: bool,
    pub statics: Statics,
}

#[derive(Clone)]
enum FileKind {
    Project(String),
    Location,
    Other,
}

#[derive(Default)]
struct UnitInfo<'data> {
    files: Vec<FileKind>,
    file_names: Vec<&'data [u8]>,
    sources: Vec<Source>,
    /// Functions that start in another file, but hold project code.
    unsure: Vec<Source>,
    with_location_code: Vec<usize>,
    hides_position_reads: bool,
    statics: Vec<Static>,
    /// All that its line table covers, the project's or not.
    functions: Vec<usize>,
    is_mixed_with_others: bool,
}

/// Classifying a file may touch the disk, and most files are in many units.
type Memo = FxHashMap<(PathBuf, PathBuf), FileKind>;

pub fn read(elf: &Elf, functions: &[Function], scope: &Scope) -> Result<DebugInfo, Unreadable> {
    let sections = DwarfSections::load(|id| elf.section_content(id.name()))?;
    let load = || sections.borrow(|section| Bytes::new(section, LittleEndian));
    let dwarf = load();
    let headers: Vec<_> = dwarf.units().collect::<Result<_, _>>()?;
    let read_one = |memo: &mut Memo, &header| read_unit(&dwarf, header, functions, scope, memo);
    let units: Vec<_> = headers.par_iter().map_init(Memo::default, read_one).collect::<Result<_, _>>()?;

    let mut info = DebugInfo { is_present: !units.is_empty(), ..DebugInfo::default() };
    let mut files = IndexSet::new();
    let mut inlining = None;
    for unit in units {
        let mut sources = unit.sources;
        for mut source in unit.unsure {
            let context = match &inlining {
                Some(context) => context,
                None => inlining.insert(addr2line::Context::from_dwarf(load())?),
            };
            // Optimised code may start with an inlined call. The outermost frame there is the function's own.
            let mut frames = context.find_frames(functions[source.function].range.start).skip_all_loads()?;
            let mut outermost = None;
            while let Some(frame) = frames.next()? {
                outermost = frame.location;
            }
            let file = outermost.and_then(|it| scope.project_file(Path::new(""), it.file?.as_ref()));
            if let (Some(_), Some(&first)) = (file, source.lines.iter().find(|row| row.line != 0)) {
                source.definition = first;
                sources.push(source);
            }
        }
        let index =
            |kind: FileKind| if let FileKind::Project(name) = kind { files.insert_full(name).0 as u32 } else { 0 };
        let renumbered: Vec<_> = unit.files.into_iter().map(index).collect();
        for row in sources.iter_mut().flat_map(|source| source.lines.iter_mut().chain([&mut source.definition])) {
            row.file = renumbered.get(row.file as usize).copied().unwrap_or(0);
        }
        info.sources.append(&mut sources);
        info.with_location_code.extend(unit.with_location_code);
        info.hides_position_reads |= unit.hides_position_reads;
        info.statics.are_units_mixed |= unit.is_mixed_with_others;
        info.statics.add_unit(unit.statics, unit.functions);
        for name in unit.file_names {
            if !info.file_names.contains(name) {
                info.file_names.insert(name.to_vec());
            }
        }
    }
    info.sources.sort_by_key(|source| source.function);
    info.sources.dedup_by_key(|source| source.function);
    info.files = files.into_iter().collect();
    Ok(info)
}

fn as_path(bytes: Bytes<'_>) -> &Path {
    OsStr::from_bytes(bytes.slice()).as_ref()
}

fn read_unit<'data>(
    dwarf: &Dwarf<Bytes<'data>>,
    header: UnitHeader<Bytes<'data>>,
    functions: &[Function],
    scope: &Scope,
    memo: &mut Memo,
) -> gimli::Result<UnitInfo<'data>> {
    let unit = dwarf.unit(header)?;
    let unit = unit.unit_ref(dwarf);
    let mut info = UnitInfo { is_mixed_with_others: declarations::is_mixed_with_others(unit), ..UnitInfo::default() };
    let Some(program) = unit.line_program.clone() else { return Ok(info) };
    classify_files(unit, program.header(), scope, memo, &mut info)?;
    if info.files.iter().all(|kind| matches!(kind, FileKind::Other)) {
        return Ok(info);
    }
    let has_location = info.files.iter().any(|kind| matches!(kind, FileKind::Location));
    info.hides_position_reads = has_location && declarations::inlines_position_reader(unit)?;
    info.statics = declarations::statics(unit)?;

    let mut rows = program.rows();
    let mut current: Option<Source> = None;
    let mut finished = Vec::new();
    // The linker moves the sequences of functions that it dropped to address zero.
    let mut is_dropped = None;
    while let Some((_, row)) = rows.next_row()? {
        let address = row.address();
        if row.end_sequence() {
            is_dropped = None;
            continue;
        } else if *is_dropped.get_or_insert(address == 0) {
            continue;
        }
        let kind = info.files.get(row.file_index() as usize);
        let line =
            row.line().filter(|_| matches!(kind, Some(FileKind::Project(_)))).map_or(0, |line| line.get() as u32);
        let mut new = LineRow { offset: 0, file: if line == 0 { 0 } else { row.file_index() as u32 }, line };
        if current.as_ref().is_none_or(|source| !functions[source.function].range.contains(&address)) {
            finished.extend(current.take());
            let Some(function) = Function::index_at(functions, address) else { continue };
            current = Some(Source { function, definition: new, lines: Vec::new(), locals: Locals::default() });
        }
        let Some(source) = &mut current else { continue };
        new.offset = (address - functions[source.function].range.start) as u32;
        source.lines.pop_if(|last| last.offset == new.offset);
        if source.lines.last().is_none_or(|last| (last.file, last.line) != (new.file, new.line)) {
            source.lines.push(new);
        }
        if matches!(kind, Some(FileKind::Location)) {
            info.with_location_code.push(source.function);
        }
    }
    finished.extend(current);
    info.functions = finished.iter().map(|source| source.function).collect();

    finished.retain(|source| source.definition.line != 0 || source.lines.iter().any(|row| row.line != 0));
    let starts: Vec<_> = finished.iter().map(|source| functions[source.function].range.start).collect();
    for (source, locals) in finished.iter_mut().zip(variables::read(unit, &starts)?) {
        source.locals = locals;
    }
    (info.sources, info.unsure) = finished.into_iter().partition(|source| source.definition.line != 0);
    Ok(info)
}

fn classify_files<'data>(
    unit: UnitRef<Bytes<'data>>,
    header: &gimli::LineProgramHeader<Bytes<'data>>,
    scope: &Scope,
    memo: &mut Memo,
    info: &mut UnitInfo<'data>,
) -> gimli::Result<()> {
    let compiled_in = unit.comp_dir.map_or(Path::new(""), as_path);
    // Before DWARF 5, files are numbered from one.
    for index in 0..=header.file_names().len() as u64 {
        let Some(file) = header.file(index) else {
            // A split unit has no name to stand for file zero.
            info.files.push(FileKind::Other);
            continue;
        };
        let name = unit.attr_string(file.path_name())?;
        info.file_names.extend(name.slice().rsplit(|&byte| byte == b'/').next());
        if is_toolchain(compiled_in) {
            continue;
        }
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let folder = folder.map(|folder| unit.attr_string(folder)).transpose()?;
        let path = folder.map_or(Path::new(""), as_path).join(as_path(name));
        let kind = memo.entry((compiled_in.to_owned(), path)).or_insert_with_key(|(_, path)| {
            let other = if path.ends_with("core/src/panic/location.rs") { FileKind::Location } else { FileKind::Other };
            scope.project_file(compiled_in, path).map_or(other, FileKind::Project)
        });
        info.files.push(kind.clone());
    }
    Ok(())
}
