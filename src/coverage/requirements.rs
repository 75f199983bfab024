//! Which tests cover which lines, blocks, edges or definition-use pairs.

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::Coverage;
use super::routine::{Part, Requirement};
use crate::Result;
use crate::matrix::{Matrix, MatrixBuilder, RequirementKind};

/// What a table holds besides the product's latest code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Also {
    Nothing,
    TestCode,
    /// What the tests that are behind ran, so that they do not seem to cover nothing.
    OldCode,
}

pub struct Table {
    /// Covered or not, in the order of the source, each with the name of its function.
    pub requirements: Vec<(Requirement, String)>,
    /// For each test.
    pub covers: Vec<FixedBitSet>,
}

impl Coverage<'_> {
    /// The matrix of line, block, edge or definition-use requirements. Test code has none.
    pub fn matrix(&self, kind: RequirementKind) -> Result<Matrix> {
        if kind.comes_from_trees() {
            return Matrix::from_forest(&self.store.forest()?, kind);
        }
        self.need_edges()?;
        let (table, mut builder) = (self.table(kind, Also::OldCode)?, MatrixBuilder::default());
        let keys: Vec<_> = table.requirements.iter().map(|(it, _)| builder.requirement(label(it))).collect();
        for (test, covers) in self.tests.iter().zip(&table.covers).filter(|(test, _)| test.evidence.is_some()) {
            builder.test(&test.name, test.seconds, covers.ones().map(|index| keys[index]), &test.after);
        }
        builder.finish()
    }

    pub(crate) fn table(&self, kind: RequirementKind, also: Also) -> Result<Table> {
        let mut known = IndexMap::<Requirement, String, FxBuildHasher>::default();
        let mut covers = vec![FixedBitSet::new(); self.tests.len()];
        self.each_module(also == Also::OldCode, |_, module, entered| {
            let read = |(function, visits): (usize, &Vec<_>)| {
                let routine = module.routine(function);
                let requirements = routine.requirements(kind);
                let runs = module.runs(routine.function, visits).into_iter();
                let covered: Vec<_> = runs.map(|(run, tests)| (routine.covered(&requirements, &run), tests)).collect();
                (&routine.frame.name, requirements, covered)
            };
            let functions =
                entered.par_iter().enumerate().filter(|&(it, _)| also == Also::TestCode || !module.is_test_code(it));
            for (name, requirements, covered) in functions.map(read).collect::<Vec<_>>() {
                let number = |(_, requirement)| {
                    let entry = known.entry(requirement);
                    let index = entry.index();
                    entry.or_insert_with(|| name.clone());
                    index
                };
                let numbers: Vec<_> = requirements.into_iter().map(number).collect();
                for (covered, test) in covered.iter().flat_map(|(it, tests)| tests.iter().map(move |&test| (it, test)))
                {
                    covered.iter().for_each(|&index| covers[test].grow_and_insert(numbers[index as usize]));
                }
            }
            Ok(())
        })?;

        let mut sorted: Vec<_> = known.into_iter().enumerate().collect();
        sorted.par_sort_unstable_by(|(_, (a, _)), (_, (b, _))| a.cmp(b));
        let mut places = vec![0; sorted.len()];
        sorted.iter().enumerate().for_each(|(place, &(number, _))| places[number] = place);
        covers.par_iter_mut().for_each(|covers| *covers = covers.ones().map(|number| places[number]).collect());
        Ok(Table { requirements: sorted.into_iter().map(|(_, requirement)| requirement).collect(), covers })
    }
}

fn label(Requirement { file, line, part, owner }: &Requirement) -> Vec<String> {
    let detail = match part {
        Part::Line => return vec![file.to_string(), line.to_string()],
        Part::Entry => "entry".to_owned(),
        Part::Block(block) => format!("block {block}"),
        Part::Edge { decision, way } => format!("branch {decision}.{way}"),
        Part::Pair { variable, defined } => format!("{variable} from line {defined}"),
    };
    vec![file.to_string(), line.to_string(), owner.to_string(), detail]
}
