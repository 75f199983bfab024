//! A program's functions, and which of them are the project's.

use std::fs::File;
use std::ops::Range;

use memmap2::Mmap;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::debug_info::{self, Source};
use super::declarations::Statics;
use super::unwind::{self, ExceptionTable, Unwind};
use super::x86::{self, Listing, Survey, TestTable};
use super::{Elf, LineRow, Locals, Scope, SectionKind, Unreadable, names};
use crate::tree::{Frame, SourceLine};

/// A run of code. Together they cover all the code but the padding.
pub struct Function<'data> {
    pub range: Range<u64>,
    /// Empty if it has no symbol.
    pub name: &'data str,
    pub unwind: Option<Unwind>,
}

impl Function<'_> {
    /// Whether it is start-up code of gcc's that takes the address of whatever variable is first, and never uses it.
    pub fn is_crt_stub(&self) -> bool {
        self.name.ends_with("register_tm_clones")
    }

    pub fn index_at(functions: &[Self], address: u64) -> Option<usize> {
        let index = functions.partition_point(|function| function.range.end <= address);
        functions.get(index)?.range.contains(&address).then_some(index)
    }
}

/// A function that makes nodes in trees.
pub struct ProjectFunction {
    /// Indexes [`Program::functions`].
    pub function: usize,
    pub frame: Frame,
    pub lines: Vec<LineRow>,
    pub locals: Locals,
    /// Its edges' marks. The first marks of a program are its project functions' own, in order.
    pub edge_marks: Range<u32>,
}

pub struct Program<'data> {
    pub elf: Elf<'data>,
    pub functions: Vec<Function<'data>>,
    pub survey: Survey,
    pub project: Vec<ProjectFunction>,
    /// The project's source files, which line rows index.
    pub files: Vec<String>,
    pub has_debug_info: bool,
    /// The last component of every source file's name.
    pub file_names: FxHashSet<Vec<u8>>,
    /// Functions that hold code of `Location`'s methods.
    pub with_location_code: FxHashSet<usize>,
    /// Such code may also be where nothing shows it.
    pub hides_position_reads: bool,
    pub statics: Statics,
    pub test_table: Option<TestTable>,
}

self_cell::self_cell!(
    /// A [`Program`] with the file that it borrows from.
    pub struct LoadedProgram {
        owner: (Mmap, Option<Mmap>),
        #[covariant]
        dependent: Program,
    }
);

impl LoadedProgram {
    pub fn read(file: &File, debug_file: Option<&File>, scope: &Scope) -> Result<Self, Unreadable> {
        // SAFETY: linkers replace a program, and the kernel refuses writes to one that is running.
        let map =
            |file| unsafe { Mmap::map(file) }.map_err(|_| Unreadable::Unsupported("cannot be mapped into memory"));
        let files = (map(file)?, debug_file.map(map).transpose()?);
        Self::try_new(files, |(bytes, debug)| Program::of(Elf::with_debug_file(bytes, debug.as_deref())?, scope))
    }
}

impl<'data> Program<'data> {
    pub fn of(elf: Elf<'data>, scope: &Scope) -> Result<Self, Unreadable> {
        let functions = find_functions(&elf)?;
        let (survey, debug) =
            rayon::join(|| Survey::new(&elf, &functions), || debug_info::read(&elf, &functions, scope));
        let debug = debug?;
        let mut program = Self {
            test_table: TestTable::find(&elf, &functions),
            elf,
            functions,
            survey,
            project: Vec::new(),
            files: debug.files,
            has_debug_info: debug.is_present,
            file_names: debug.file_names,
            with_location_code: debug.with_location_code,
            hides_position_reads: debug.hides_position_reads,
            statics: debug.statics,
        };
        program.project = program.describe_project(debug.sources, scope);
        Ok(program)
    }

    fn describe_project(&self, sources: Vec<Source>, scope: &Scope) -> Vec<ProjectFunction> {
        let tests: FxHashSet<_> =
            self.test_table.iter().flat_map(|table| &table.tests).map(|test| &test.name[..]).collect();
        let is_test_function = |name: &str| {
            let path = name.split_once("::").map_or("", |(_, path)| path);
            tests.contains(path) || path.match_indices("::").any(|(end, _)| tests.contains(&path[..end]))
        };
        // libtest's `main` is written by the compiler, and a cold part is not a function of its own.
        let has_frame = |source: &Source| {
            self.test_table.as_ref().is_none_or(|table| table.main != source.function)
                && names::owner_of_cold_part(self.functions[source.function].name).is_none()
        };
        let describe = |Source { function, definition, lines, locals }| {
            let function: usize = function;
            let file = self.files[definition.file as usize].clone();
            let name = match self.functions[function].name {
                "" => format!("{file}:{}", definition.line),
                symbol => names::readable(symbol).into_owned(),
            };
            let is_generated = names::is_generated(self.functions[function].name);
            let is_test_code = is_generated || scope.is_test_code(&file, &name) || is_test_function(&name);
            let frame = Frame { name, source: Some(SourceLine { file, line: definition.line }), is_test_code };
            ProjectFunction { function, frame, lines, locals, edge_marks: 0..self.listing(function).mark_count() }
        };
        let mut project: Vec<_> = sources.into_par_iter().filter(has_frame).map(describe).collect();
        let mut next = project.len() as u32;
        for function in &mut project {
            function.edge_marks = next..next + function.edge_marks.end;
            next = function.edge_marks.end;
        }
        project
    }

    pub fn code(&self, function: usize) -> &'data [u8] {
        self.elf.bytes(self.functions[function].range.clone())
    }

    /// `None` if the function has a table that cannot be read.
    pub fn exception_table(&self, function: usize) -> Option<ExceptionTable> {
        match self.functions[function].unwind.as_ref().and_then(|unwind| unwind.table) {
            Some(address) => unwind::read_table(self.elf.bytes(address..u64::MAX), address).ok(),
            None => Some(ExceptionTable::default()),
        }
    }

    pub fn listing(&self, function: usize) -> Listing {
        x86::list(self, function)
    }

    /// Whether no symbol starts at this address.
    pub fn is_anonymous(&self, address: u64) -> bool {
        self.elf.objects.binary_search_by_key(&address, |symbol| symbol.address).is_err()
    }

    /// Whether two functions are one, or one is the other's cold part.
    pub fn are_related(&self, one: usize, other: usize) -> bool {
        let (name, other_name) = (self.functions[one].name, self.functions[other].name);
        one == other
            || names::owner_of_cold_part(name) == Some(other_name)
            || names::owner_of_cold_part(other_name) == Some(name)
    }
}

/// Symbols give the extents, then unwind entries, and what is left over is code with no name.
fn find_functions<'data>(elf: &Elf<'data>) -> Result<Vec<Function<'data>>, Unreadable> {
    let unwinds = unwind::read_all(elf)?;
    let symbols = elf.functions.iter().map(|symbol| (symbol.address, symbol.size, symbol.name));
    let mut known: Vec<_> = symbols
        .chain(unwinds.iter().map(|it| (it.range.start, it.range.end.saturating_sub(it.range.start), "")))
        .collect();
    known.sort_by_key(|&(start, size, _)| (start, size == 0));

    let mut functions = Vec::new();
    for section in elf.sections.iter().filter(|section| section.kind == SectionKind::Code) {
        let first = known.partition_point(|&(start, ..)| start < section.range.start);
        let inside = &known[first..known.partition_point(|&(start, ..)| start < section.range.end)];
        let mut done = section.range.start;
        let mut add = |range: Range<u64>, name| {
            let unwind =
                unwinds.binary_search_by_key(&range.start, |it| it.range.start).ok().map(|at| unwinds[at].clone());
            functions.push(Function { range, name, unwind });
        };
        for (index, &(start, size, name)) in inside.iter().chain([&(section.range.end, 0, "")]).enumerate() {
            if start < done {
                continue;
            }
            if !x86::is_padding(elf.bytes(done..start)) {
                add(done..start, "");
            }
            let next = || inside[index.min(inside.len())..].iter().map(|it| it.0).find(|&next| next > start);
            done =
                if size == 0 { next().unwrap_or(u64::MAX) } else { start.saturating_add(size) }.min(section.range.end);
            // A symbol with no size does not own the padding after it, which comes and goes with the layout.
            if size == 0 && start < done {
                done = start + x86::length_without_padding(elf.bytes(start..done)).unwrap_or(done - start);
            }
            if start < done {
                add(start..done, name);
            }
        }
    }
    Ok(functions)
}
