//! Coverage as an lcov tracefile, with a test name for each test.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::ops::Range;

use super::{Also, Coverage, Part, Table};
use crate::Result;
use crate::matrix::RequirementKind;

/// The lines, functions and branches that each test ran.
pub struct Lcov {
    tests: Vec<String>,
    lines: Table,
    edges: Table,
}

impl Coverage<'_> {
    /// Gathers what an lcov tracefile holds.
    pub fn lcov(&self) -> Result<Lcov> {
        self.need_edges()?;
        let mut taken = HashSet::new();
        let name = |name: &str| {
            // lcov allows no other characters.
            let mut name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        let tests = self.tests.iter().map(|test| test.name.as_str()).map(name).collect();
        let table = |kind| self.table(kind, Also::Nothing);
        Ok(Lcov { tests, lines: table(RequirementKind::Line)?, edges: table(RequirementKind::Edge)? })
    }
}

impl Table {
    pub(super) fn of_file(&self, file: &str) -> Range<usize> {
        let all = &self.requirements;
        all.partition_point(|(it, _)| &*it.file < file)..all.partition_point(|(it, _)| &*it.file <= file)
    }
}

impl Lcov {
    /// Each test lists the files that it ran. The first also lists those that none did, so that totals are right.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let all = self.lines.requirements.iter().chain(&self.edges.requirements);
        let files: BTreeSet<&str> = all.map(|(requirement, _)| &*requirement.file).collect();
        let ranges: Vec<_> = files.into_iter().map(|it| (it, self.lines.of_file(it), self.edges.of_file(it))).collect();
        let ran = |test: usize, lines: &Range<usize>, edges: &Range<usize>| {
            let covers = |table: &Table, range: &Range<usize>| range.clone().any(|it| table.covers[test].contains(it));
            covers(&self.lines, lines) || covers(&self.edges, edges)
        };
        for (test, name) in self.tests.iter().enumerate() {
            for (file, lines, edges) in &ranges {
                if ran(test, lines, edges) || test == 0 && !(0..self.tests.len()).any(|it| ran(it, lines, edges)) {
                    writeln!(out, "TN:{name}\nSF:{}", file.replace('\n', " "))?;
                    self.write_functions(test, edges.clone(), out)?;
                    self.write_branches(test, edges.clone(), out)?;
                    self.write_lines(test, lines.clone(), out)?;
                    writeln!(out, "end_of_record")?;
                }
            }
        }
        Ok(())
    }

    fn write_functions(&self, test: usize, edges: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let (mut uses, mut found, mut hit) = (HashMap::new(), 0, 0);
        for index in edges.filter(|&index| self.edges.requirements[index].0.part == Part::Entry) {
            let ((entry, name), is_hit) = (&self.edges.requirements[index], self.edges.covers[test].contains(index));
            // A name stands for one function, and closures share theirs.
            let uses = uses.entry(name).and_modify(|it| *it += 1).or_insert(1);
            let suffix = if *uses > 1 { format!("#{uses}") } else { String::new() };
            writeln!(out, "FN:{},{name}{suffix}\nFNDA:{},{name}{suffix}", entry.line, u8::from(is_hit))?;
            (found, hit) = (found + 1, hit + usize::from(is_hit));
        }
        writeln!(out, "FNF:{found}\nFNH:{hit}")
    }

    fn write_branches(&self, test: usize, edges: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let requirement = |index: usize| &self.edges.requirements[index].0;
        let is_hit = |index: &usize| self.edges.covers[test].contains(*index);
        let branches: Vec<_> = edges.filter(|&index| requirement(index).part != Part::Entry).collect();
        for on_line in branches.chunk_by(|&a, &b| requirement(a).line == requirement(b).line) {
            let is_reached = on_line.iter().any(is_hit);
            for (number, index) in on_line.iter().enumerate() {
                let taken = if is_hit(index) {
                    '1'
                } else if is_reached {
                    '0'
                } else {
                    '-'
                };
                writeln!(out, "BRDA:{},0,{number},{taken}", requirement(*index).line)?;
            }
        }
        writeln!(out, "BRF:{}\nBRH:{}", branches.len(), branches.iter().filter(|it| is_hit(it)).count())
    }

    fn write_lines(&self, test: usize, lines: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let is_hit = |index: &usize| self.lines.covers[test].contains(*index);
        for index in lines.clone() {
            writeln!(out, "DA:{},{}", self.lines.requirements[index].0.line, u8::from(is_hit(&index)))?;
        }
        writeln!(out, "LF:{}\nLH:{}", lines.len(), lines.filter(is_hit).count())
    }
}
