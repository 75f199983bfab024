//! The benchmark's parts.

use std::cell::RefCell;
use std::error::Error;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use callgrove::breed::{self, Event, Fossils, Options, Oracle, Outcome, Report, Spec, Strategy};
use callgrove::engine::Random;
use rand::SeedableRng;
use rand::seq::index::sample;
use serde_json::Value;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

type Part = fn(&Path) -> Result;

pub fn run() -> Result {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, Part); 4] =
        [("search", search), ("cost", cost), ("sample", sample_system), ("oracles", oracles)];
    for (name, run) in parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run(tempfile::tempdir()?.path())?;
    }
    Ok(())
}

fn options(executions: usize, seed: u64) -> Options {
    Options { executions: Some(executions), seed, fresh: true, ..Options::default() }
}

/// Six faults, each behind one, two or three nested tests that pass 1% of a parameter's range.
struct Needles {
    spec: Spec,
    /// Each test's parameter and lowest value.
    faults: Vec<Vec<(usize, u64)>>,
}

impl Needles {
    fn new(folder: &Path, parameters: usize, seed: u64) -> Result<Self> {
        let words: String = (0..parameters).map(|index| format!(", '{{p{index}}}'")).collect();
        let tables: String =
            (0..parameters).map(|it| format!("[[parameter]]\nname = 'p{it}'\nint = [0, 999]\n")).collect();
        fs::write(folder.join("breed.toml"), format!("command = ['true'{words}]\n{tables}"))?;
        let random = &mut Random::seed_from_u64(seed);
        let mut starts = sample(random, 100, 12).into_iter().map(|start| 10 * start as u64);
        let faults =
            [1, 1, 2, 2, 3, 3].map(|depth| sample(random, parameters, depth).into_iter().zip(&mut starts).collect());
        Ok(Self { spec: Spec::read(&folder.join("breed.toml"))?, faults: faults.into() })
    }

    fn run(&self, values: &[Value]) -> (Outcome, Vec<u64>) {
        let mut paths = Vec::new();
        for (fault, tests) in (1..).zip(&self.faults) {
            let holds = |&&(at, low): &&(usize, u64)| values[at].as_u64().is_some_and(|it| it / 10 == low / 10);
            let depth = tests.iter().take_while(holds).count();
            paths.push(u64::from(fault) * 10 + depth as u64);
            if depth == tests.len() {
                return (Outcome::Exit(fault), paths);
            }
        }
        (Outcome::PASSED, paths)
    }

    fn breed(&self, options: &Options, listener: &dyn Fn(Event)) -> Result<Report> {
        let options = Options { jobs: NonZeroUsize::new(1), ..options.clone() };
        Ok(breed::simulate(&self.spec, |values| self.run(values), &options, listener)?)
    }
}

fn failing(report: &Report) -> usize {
    report.failures.iter().map(|failure| failure.count).sum()
}

/// The executions that it took to collect this many failing inputs.
fn executions_for(report: &Report, failures: usize) -> f64 {
    let mut places = (1..).zip(report.record.outcomes()).filter(|(_, outcome)| outcome.is_failure());
    places.nth(failures - 1).map_or(f64::INFINITY, |(execution, _)| f64::from(execution))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A name, and how it changes the default options.
type Variant = (&'static str, fn(&mut Options));

const VARIANTS: [Variant; 5] = [
    ("random", |it| it.strategy = Strategy::Random),
    ("all", |it| it.fossils = Fossils::All),
    ("sample", |it| it.fossils = Fossils::Sample),
    ("grid", |it| it.fossils = Fossils::Grid),
    ("oracle", |it| it.oracle = true),
];

/// A row of medians for each variant.
fn compare(variants: &[Variant], seeds: u64, faults: usize, campaign: impl Fn(Options) -> Result<Report>) -> Result {
    println!(
        "| | failing inputs | faults | found all | executions to find all (worst) | to 200 failing | to 1,000 | breeding, µs an input | running |"
    );
    for (name, change) in variants {
        let run = |seed| {
            let mut options = options(10_000, seed);
            change(&mut options);
            campaign(options)
        };
        let reports = (1..=seeds).map(run).collect::<Result<Vec<_>>>()?;
        let middle = |figure: &dyn Fn(&Report) -> f64| median(reports.iter().map(figure));
        let last_find = |report: &Report| {
            let last = report.failures.iter().map(|failure| failure.first_execution).max();
            last.filter(|_| report.failures.len() == faults).map_or(f64::INFINITY, |last| last as f64)
        };
        println!(
            "| {name} | {} | {} | {} of {seeds} | {} ({}) | {} | {} | {:.1} | {:.0} |",
            middle(&|it| failing(it) as f64),
            middle(&|it| it.failures.len() as f64),
            reports.iter().filter(|it| it.failures.len() == faults).count(),
            middle(&last_find),
            reports.iter().map(last_find).fold(0.0, f64::max),
            middle(&|it| executions_for(it, 200)),
            middle(&|it| executions_for(it, 1000)),
            middle(&|it| it.breeding_seconds * 1e6 / it.executions as f64),
            middle(&|it| it.running_seconds * 1e6 / it.executions as f64),
        );
    }
    Ok(())
}

fn search(folder: &Path) -> Result {
    for parameters in [4, 16] {
        println!("{parameters} parameters");
        compare(&VARIANTS, 21, 6, |options| Needles::new(folder, parameters, options.seed)?.breed(&options, &|_| {}))?;
    }
    Ok(())
}

/// The time that breeding takes for each input, as the record grows.
fn cost(folder: &Path) -> Result {
    let needles = Needles::new(folder, 4, 1)?;
    let plain = breed::run(&needles.spec, &Options { without_probes: true, ..options(3000, 1) }, &|_| {})?;
    println!("running `true`: {:.0} µs an input", plain.running_seconds * 1e6 / plain.executions as f64);
    for (fossils, executions) in [(Fossils::All, 100_000), (Fossils::Sample, 1_000_000), (Fossils::Grid, 1_000_000)] {
        let marks = RefCell::new(Vec::new());
        needles.breed(&Options { fossils, ..options(executions, 1) }, &|event| {
            if let Event::Progress { executions, breeding, .. } = event {
                marks.borrow_mut().push((executions, breeding.as_secs_f64()));
            }
        })?;
        let marks = marks.into_inner();
        let at = |size: usize| marks[marks.partition_point(|mark| mark.0 < size)];
        print!("{fossils:?}:");
        for size in [1000, 10_000, 100_000, 1_000_000].into_iter().filter(|&size| size <= executions) {
            let (from, to) = (at(size / 2), at(size));
            print!("  {:.1} µs up to {size}", (to.1 - from.1) * 1e6 / (to.0 - from.0) as f64);
        }
        println!();
    }
    Ok(())
}

fn build_sample(folder: &Path) -> Result<Spec> {
    for name in ["queue.c", "breed.toml"] {
        fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/breed").join(name), folder.join(name))?;
    }
    if !Command::new("cc").args(["-g", "queue.c", "-o", "queue"]).current_dir(folder).status()?.success() {
        return Err("the sample system did not build".into());
    }
    Ok(Spec::read(&folder.join("breed.toml"))?)
}

fn sample_system(folder: &Path) -> Result {
    let spec = build_sample(folder)?;
    let variants = [VARIANTS[0], ("no probes", |it| it.without_probes = true), VARIANTS[2], VARIANTS[4]];
    compare(&variants, 3, 8, |options| Ok(breed::run(&spec, &options, &|_| {})?))
}

/// Berndt and Watkins's comparison: one network, trained on bred inputs or on as many random ones.
fn oracles(folder: &Path) -> Result {
    let spec = build_sample(folder)?;
    let record = |strategy, executions, seed| {
        let options = Options { strategy, without_probes: strategy == Strategy::Random, ..options(executions, seed) };
        breed::run(&spec, &options, &|_| {}).map(|report| report.record)
    };
    let exams = [("random", record(Strategy::Random, 30_000, 100)?), ("bred", record(Strategy::Genetic, 10_000, 100)?)];
    println!("| trained on | tried on | overall | on errors | per error |");
    for strategy in [Strategy::Genetic, Strategy::Random] {
        let train = |seed| Ok(Oracle::trained_on(&record(strategy, 10_000, seed)?, seed));
        let oracles = (1..=3).map(train).collect::<Result<Vec<_>>>()?;
        for (name, exam) in &exams {
            let results: Vec<_> = oracles.iter().filter_map(|oracle| oracle.accuracy_on(exam)).collect();
            let [overall, on_errors, per_error] = [0, 1, 2].map(|column| {
                100.0 * median(results.iter().filter_map(|it| [it.overall, it.on_errors, it.per_error][column]))
            });
            println!("| {strategy:?} | {name} | {overall:.1}% | {on_errors:.1}% | {per_error:.1}% |");
        }
    }
    Ok(())
}
