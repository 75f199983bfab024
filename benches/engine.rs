//! Times the engine on generated suites, through the library and the command line.
//!
//! `cargo bench --bench engine [-- PART...]`, where a part is `algorithms`, `paths`, `genetic` or `peers`.
//! `peers` needs `PEERS_PYTHON` to name a Python that has `highspy` and `ortools`.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use callgrove::engine::{self, Control, PrioritizeOptions, Prioritizer, Random, ReduceOptions, Reducer};
use callgrove::format::matrix::{self, Format};
use callgrove::matrix::{Matrix, MatrixBuilder, RequirementKind};
use callgrove::tree::{Forest, Frame, FrameId, NodeId, Outcome, TestTree, TreeBuilder};
use clap::ValueEnum;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

type Part = fn() -> Result;

const LARGE: usize = 50_000;

fn main() -> Result {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, Part); 4] =
        [("algorithms", algorithms), ("paths", paths), ("genetic", genetic), ("peers", peers)];
    for (name, run) in parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run()?;
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

/// A number below `count`, far more often small than large.
fn skewed(count: usize, random: &mut Random) -> usize {
    (count as f64 * random.random::<f64>().powi(3)) as usize
}

/// Line coverage: each test runs the start of some functions in its own module, its neighbour and a shared core.
fn line_coverage(tests: usize) -> Result<Matrix> {
    const LINES: usize = 20;
    const FUNCTIONS: usize = 25;
    let (modules, mut random, mut builder) = (tests / 50 + 4, Random::seed_from_u64(1), MatrixBuilder::default());
    let keys: Vec<_> = (0..modules * FUNCTIONS * LINES).map(|line| builder.requirement([line.to_string()])).collect();
    for test in 0..tests {
        let (home, mut covers) = (random.random_range(0..modules), Vec::<u32>::new());
        for _ in 0..8 + skewed(170, &mut random) {
            let module = [home, (home + 1) % modules, skewed(modules / 50 + 1, &mut random)][random.random_range(0..3)];
            let function = module * FUNCTIONS + random.random_range(0..FUNCTIONS);
            covers.extend(&keys[function * LINES..][..random.random_range(3..=LINES)]);
        }
        let cost = (covers.len() as f64 / 20.0 * random.random_range(-1.5..1.5_f64).exp()).ceil();
        builder.test(test.to_string(), cost, covers, &[]);
    }
    Ok(builder.finish()?)
}

fn size(suite: &Matrix) -> String {
    format!(
        "{} tests, {} requirements, {} entries",
        suite.tests().len(),
        suite.requirement_count(),
        suite.entry_count()
    )
}

fn algorithms() -> Result {
    let (suite, control) = (line_coverage(LARGE)?, Control::default());
    println!("{}", size(&suite));
    for &algorithm in Reducer::value_variants() {
        let time_limit = (algorithm == Reducer::Exact).then_some(Duration::from_secs(2));
        let options = ReduceOptions { algorithm, time_limit, ..Default::default() };
        let (found, seconds) = timed(|| engine::reduce(&suite, &options, &control));
        let found = found?;
        println!(
            "reduce     {:16}{seconds:6.2} s  cost {}, bound {}",
            format!("{algorithm:?}"),
            found.cost,
            found.lower_bound
        );
    }
    for &algorithm in Prioritizer::value_variants() {
        let time_limit = (algorithm == Prioritizer::HillClimbing).then_some(Duration::from_secs(2));
        let options = PrioritizeOptions { algorithm, time_limit, ..Default::default() };
        let (found, seconds) = timed(|| engine::prioritize(&suite, None, &options, &control));
        let ce = engine::score(&suite, &found?.order, None).ce;
        println!("prioritize {:16}{seconds:6.2} s  CE {ce:.6}", format!("{algorithm:?}"));
    }
    Ok(())
}

/// From call trees to an order, with about two million distinct paths.
fn paths() -> Result {
    const DEPTH: u32 = 12;
    const FRAMES_PER_LEVEL: u32 = 2000;
    let mut random = Random::seed_from_u64(1);
    let frame = |id| Frame { name: format!("project::module::function_{id}"), source: None, is_test_code: false };
    let test = |index: usize| {
        let (mut builder, entry) = (TreeBuilder::default(), random.random_range(0..150));
        for _ in 0..20 + skewed(1200, &mut random) {
            (0..DEPTH).fold((NodeId::ROOT, entry), |(node, function), level| {
                let callee = (function * 7 + skewed(3, &mut random) as u32) % FRAMES_PER_LEVEL;
                (builder.call(node, FrameId(level * FRAMES_PER_LEVEL + function)), callee)
            });
        }
        let (name, seconds) = (index.to_string(), random.random_range(-7.0..0.0_f64).exp());
        TestTree { name, outcome: Outcome::Passed, seconds, after: vec![], doubts: vec![], tree: builder.finish() }
    };
    let forest =
        Forest { frames: (0..DEPTH * FRAMES_PER_LEVEL).map(frame).collect(), tests: (0..20_000).map(test).collect() };
    let (suite, building) = timed(|| Matrix::from_forest(&forest, RequirementKind::Path));
    let (suite, control) = (suite?, Control::default());
    println!("{} nodes; {}", forest.tests.iter().map(|test| test.tree.len()).sum::<usize>(), size(&suite));
    println!("from_forest   {building:6.2} s");
    println!("prioritize    {:6.2} s", timed(|| engine::prioritize(&suite, None, &Default::default(), &control)).1);
    println!("reduce        {:6.2} s", timed(|| engine::reduce(&suite, &Default::default(), &control)).1);
    println!("greedy_order  {:6.2} s", timed(|| engine::greedy_order(&suite)).1);
    println!("within_budget {:6.2} s", timed(|| engine::within_budget(&suite, suite.total_cost() / 10.0)).1);
    Ok(())
}

fn genetic() -> Result {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    for tests in [60, 350] {
        let suite = line_coverage(tests)?;
        let options =
            PrioritizeOptions { algorithm: Prioritizer::Genetic, evaluations: Some(500_000), ..Default::default() };
        let (found, seconds) =
            timed(|| one_thread.install(|| engine::prioritize(&suite, None, &options, &Control::default())));
        println!("{}: {:.0} evaluations a second", size(&suite), found?.evaluations as f64 / seconds);
    }
    Ok(())
}

/// The whole `callgrove reduce` process beside each peer.
fn peers() -> Result {
    let Some(python) = std::env::var_os("PEERS_PYTHON") else {
        println!("not run: set PEERS_PYTHON to a Python that has highspy and ortools");
        return Ok(());
    };
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("suite.rail");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/engine_peers.py");
    let exact = ["highs", "cpsat"].as_slice();
    for (tests, algorithm, peers) in [(100, "exact", exact), (1000, "exact", exact), (LARGE, "greedy", &["set-cover"])]
    {
        let (suite, mut out) = (line_coverage(tests)?, BufWriter::new(File::create(&file)?));
        matrix::write(&suite, Format::Rail, &mut out)?;
        out.flush()?;
        let mut ours = Command::new(env!("CARGO_BIN_EXE_callgrove"));
        ours.args(["reduce", "--json", "--algorithm", algorithm]).arg(&file);
        let (answer, seconds) = best_of_three(&mut ours)?;
        println!("{}\n  {:10}{seconds:8.3} s  cost {}", size(&suite), "callgrove", answer["cost"]);
        for peer in peers {
            let (answer, _) = best_of_three(Command::new(&python).arg(&script).arg(peer).arg(&file))?;
            let theirs = answer["seconds"].as_f64().ok_or("the peer gave no time")?;
            println!("  {peer:10}{theirs:8.3} s  cost {}  {:.1}x our time", answer["cost"], theirs / seconds);
        }
    }
    Ok(())
}

/// The JSON that the quickest run printed, and its wall time.
fn best_of_three(command: &mut Command) -> Result<(Value, f64)> {
    let mut best = (Value::Null, f64::INFINITY);
    for _ in 0..3 {
        let (output, seconds) = timed(|| command.output());
        let output = output?;
        if !output.status.success() {
            return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        if seconds < best.1 {
            best = (serde_json::from_slice(&output.stdout)?, seconds);
        }
    }
    Ok(best)
}
