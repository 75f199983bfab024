//! A study's plan: suites × techniques × seeds, from a TOML file.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::subject::{Subject, SuiteEntry};
use crate::engine::{Fitness, PrioritizeOptions, ReduceOptions};
use crate::format::text;
use crate::{Error, Result};

const RUN_LIMIT: usize = 10_000_000;
const TECHNIQUE_LIMIT: usize = 200_000;

/// A `[[prioritize]]` or `[[reduce]]` table: for each flag, a value or a list of them.
type Block = Spanned<IndexMap<String, Spanned<Value>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DesignFile {
    #[serde(default)]
    seeds: Option<Seeds>,
    #[serde(default, alias = "suites")]
    suite: Vec<Spanned<SuiteEntry>>,
    #[serde(default)]
    prioritize: Vec<Block>,
    #[serde(default)]
    reduce: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of seeds, or a list of seeds")]
enum Seeds {
    Count(u32),
    Listed(Vec<u64>),
}

#[derive(Debug)]
pub(super) enum Task {
    Prioritize(PrioritizeOptions),
    Reduce(ReduceOptions),
}

/// An algorithm with one value for each of its parameters.
#[derive(Debug)]
pub(super) struct Technique {
    pub task: Task,
    /// `task`, `algorithm` and each flag that its block sets, by column name.
    pub cells: IndexMap<String, String>,
}

/// A full-factorial experiment, with its suites loaded and its settings checked.
#[derive(Debug)]
pub struct Design {
    pub(super) subjects: Vec<Subject>,
    pub(super) techniques: Vec<Technique>,
    pub(super) seeds: Vec<u64>,
}

/// One cell of the design.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub subject: &'a Subject,
    pub technique: &'a Technique,
    pub seed: u64,
}

impl Design {
    /// Reads a design, and the suites that it names. `first_seed` starts the seeds where it gives only their number.
    /// `guesses` gets a message wherever a suite's file could have meant something else.
    pub fn read(path: &Path, first_seed: u64, guesses: &mut Vec<String>) -> Result<Self> {
        let source = text::read(path)?;
        let at = |offset: usize, message: &dyn std::fmt::Display| {
            Error::input_at(path, text::line_at(&source, offset), message)
        };
        let file: DesignFile =
            toml::from_str(&source).map_err(|error| at(error.span().map_or(0, |span| span.start), &error.message()))?;
        let blocks = file
            .prioritize
            .iter()
            .map(|block| ("prioritize", block))
            .chain(file.reduce.iter().map(|block| ("reduce", block)));
        let (mut techniques, mut seen) = (Vec::new(), FxHashSet::default());
        for (task, block) in blocks {
            let new = expand(task, block, TECHNIQUE_LIMIT - techniques.len())
                .map_err(|(offset, message)| at(offset, &message))?;
            techniques.extend(new.into_iter().filter(|technique| seen.insert(technique.key())));
        }
        let mut subjects = Vec::<Subject>::new();
        for entry in &file.suite {
            let refuse = |message: String| at(entry.span().start, &message);
            let loaded = entry.get_ref().load(path.parent().unwrap_or(path), guesses);
            for subject in
                loaded.map_err(|error| if let Error::Usage(message) = error { refuse(message) } else { error })?
            {
                if subjects.iter().any(|other| (&other.name, other.requirement) == (&subject.name, subject.requirement))
                {
                    return Err(refuse(format!("two suites are named `{}`; give each its own `name`", subject.name)));
                } else if subject.faults.is_none() && techniques.iter().any(Technique::needs_faults) {
                    return Err(refuse(format!("a fitness counts faults, so `{}` needs `faults`", subject.name)));
                }
                subjects.push(subject);
            }
        }
        let seeds: Vec<u64> = match file.seeds.unwrap_or(Seeds::Count(1)) {
            Seeds::Count(count) => {
                (0..count.into()).take(RUN_LIMIT + 1).map(|index| first_seed.wrapping_add(index)).collect()
            }
            Seeds::Listed(seeds) => IndexSet::<u64>::from_iter(seeds).into_iter().collect(),
        };
        let design = Self { subjects, techniques, seeds };
        match design.run_count() {
            0 => Err(Error::input(path, "a study needs a [[suite]], a [[prioritize]] or [[reduce]] table, and a seed")),
            1..=RUN_LIMIT => Ok(design),
            _ => Err(Error::input(path, format_args!("the design has more than the limit of {RUN_LIMIT} runs"))),
        }
    }

    /// The number of runs in the whole study.
    pub fn run_count(&self) -> usize {
        self.subjects.len().saturating_mul(self.techniques.len()).saturating_mul(self.seeds.len())
    }

    /// The seed varies slowest, so that an unfinished study is still balanced.
    pub(super) fn trial(&self, index: usize) -> Trial<'_> {
        let (round, technique) = (index / self.techniques.len(), &self.techniques[index % self.techniques.len()]);
        Trial {
            subject: &self.subjects[round % self.subjects.len()],
            technique,
            seed: self.seeds[round / self.subjects.len()],
        }
    }
}

impl Technique {
    /// The same for the same settings, in whatever order they were written.
    pub fn key(&self) -> String {
        let mut pairs: Vec<_> = self.cells.iter().map(|(column, value)| format!("{column}={value}")).collect();
        pairs.sort_unstable();
        pairs.join(",")
    }

    fn needs_faults(&self) -> bool {
        matches!(&self.task, Task::Prioritize(options) if matches!(options.fitness, Fitness::Apfd | Fitness::Apfdc))
    }
}

/// Every combination of a block's values, or the offset of a fault and its message.
fn expand(task: &str, block: &Block, limit: usize) -> Result<Vec<Technique>, (usize, String)> {
    let mut lists = Vec::new();
    for (key, value) in block.get_ref() {
        let values = value.get_ref().as_array().cloned().unwrap_or_else(|| vec![value.get_ref().clone()]);
        let settings: Vec<_> = values.into_iter().map(|value| (key.replace('_', "-"), value)).collect();
        // Trying each value alone lets a fault name its own line.
        let fault = settings.iter().find_map(|setting| technique(task, vec![setting.clone()]).err());
        if let Some(fault) = fault.or_else(|| settings.is_empty().then(|| "the list is empty".into())) {
            return Err((value.span().start, format!("{key}: {fault}")));
        }
        lists.push(settings);
    }
    let start = block.span().start;
    if lists.iter().map(Vec::len).fold(1, usize::saturating_mul) > limit {
        return Err((start, format!("the design has more than the limit of {TECHNIQUE_LIMIT} settings")));
    }
    super::product(&lists)
        .into_iter()
        .map(|settings| technique(task, settings).map_err(|fault| (start, fault)))
        .collect()
}

fn technique(task: &str, settings: Vec<(String, Value)>) -> Result<Technique, String> {
    let mut cells = IndexMap::from([("task".into(), task.into()), ("algorithm".into(), "auto".into())]);
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    cells.extend(settings.iter().map(|(key, value)| (key.replace('-', "_"), cell(value))));
    let table = Table::from_iter(settings);
    let task =
        if task == "reduce" { table.try_into().map(Task::Reduce) } else { table.try_into().map(Task::Prioritize) };
    let task = task.map_err(|error| error.message().to_owned())?;
    let checked = match &task {
        Task::Prioritize(options) => options.check(),
        Task::Reduce(options) => options.check(),
    };
    checked.map_err(|error| error.to_string())?;
    Ok(Technique { task, cells })
}
