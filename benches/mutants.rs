//! Measures selection on a real crate, with random mutants as the edits. Needs cargo-mutants and `patch`.
//!
//! `cargo bench --bench mutants -- audit|verdict CRATE COUNT TIMEOUT [CARGO FLAGS...]`. The crate's folder is written to.
//!
//! - `audit` runs every test after each edit, and counts the failures that selection would have missed.
//! - `verdict` times each edit to its verdict, rebuild included, beside `cargo test` and nextest. Those run every test
//!   whatever the edit, so on a slow suite they are timed once.

mod common;

use std::fs;
use std::path::Path;

use common::{CALLGROVE, Result, arguments, run, succeed};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::Value;

struct Bench<'a> {
    folder: &'a Path,
    flags: Vec<&'a str>,
    /// For each test, since a mutant may hang one.
    timeout: &'a str,
}

impl Bench<'_> {
    /// Each command starts from the recording of the unchanged crate. `None` if the mutant does not build.
    fn callgrove(&self, precision: &str, words: &[&str]) -> Result<Option<(Value, f64)>> {
        fs::create_dir_all(self.folder.join(".callgrove"))?;
        fs::copy(self.folder.join("target/unchanged/store.sqlite"), self.folder.join(".callgrove/store.sqlite"))?;
        // With one cache, whichever precision came second would find the edited binary already analysed.
        let cache = format!("XDG_CACHE_HOME={}", self.folder.canonicalize()?.join("target").join(precision).display());
        let options = ["--json", "--precision", precision, "--timeout", self.timeout];
        let (output, seconds) = run(
            self.folder,
            &[&["env", &cache, "prlimit", "--as=8000000000", CALLGROVE], words, &options, &self.flags].concat(),
        )?;
        match output.status.code() {
            Some(0 | 1) => Ok(Some((serde_json::from_slice(&output.stdout)?, seconds))),
            Some(3) => Ok(None),
            _ => Err(String::from_utf8_lossy(&output.stderr).into()),
        }
    }

    /// The failures, those missed, and the shares selected by function and by edge.
    fn audit(&self, name: &str) -> Result<Option<Vec<f64>>> {
        let Some((by_function, _)) = self.callgrove("function", &["select"])? else { return Ok(None) };
        let Some((result, _)) = self.callgrove("edge", &["run", "--audit"])? else { return Ok(None) };
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let share =
            |selection: &Value| list(&selection["selected"]).len() as f64 / selection["total"].as_f64().unwrap_or(1.0);
        let failures = list(&result["tests"])
            .iter()
            .filter(|test| test["outcome"] == "failed" || test["outcome"] == "timeout")
            .count();
        let missed = list(&result["audit"]["missed"]);
        for test in list(&result["tests"]).iter().filter(|test| missed.contains(&test["name"])) {
            println!("MISSED {} ({}) after {name}", test["name"], test["failure"]);
        }
        Ok(Some(vec![failures as f64, missed.len() as f64, share(&by_function), share(&result["selection"])]))
    }

    /// Each tool in turn gets the edit afresh, so that each pays for the same rebuild.
    fn verdict(&self, edit: &dyn Fn(bool) -> Result, first: Option<&Vec<f64>>) -> Result<Option<Vec<f64>>> {
        let mut times = Vec::new();
        for tool in [
            &["edge"][..],
            &["function"],
            &["cargo", "test", "--no-fail-fast"],
            &["cargo", "nextest", "run", "--no-fail-fast"],
        ] {
            const SLOW: f64 = 30.0;
            if let Some(seconds) = first.map(|row| row[times.len()]).filter(|&it| tool[0] == "cargo" && it > SLOW) {
                times.push(seconds);
                continue;
            }
            edit(false)?;
            self.callgrove(if tool[0] == "cargo" { "edge" } else { tool[0] }, &["select"])?;
            if tool[0] == "cargo" {
                succeed(self.folder, &[&["cargo", "test", "--no-run"], &self.flags[..]].concat())?;
            }
            edit(true)?;
            times.push(match tool {
                [precision] => match self.callgrove(precision, &["run"])? {
                    // The other tools would wait for ever.
                    Some((result, seconds)) if !result["tests"].to_string().contains("\"timeout\"") => seconds,
                    _ => return Ok(None),
                },
                _ => run(self.folder, &[tool, &self.flags].concat())?.1,
            });
        }
        Ok(Some(times))
    }
}

fn main() -> Result {
    let arguments = arguments();
    let [mode, folder, count, timeout, flags @ ..] = &arguments[..] else {
        println!("skipped: give audit or verdict, a crate's folder, a number of mutants, and each test's timeout");
        return Ok(());
    };
    let (folder, count, flags): (&Path, usize, Vec<_>) =
        (folder.as_ref(), count.parse()?, flags.iter().map(String::as_str).collect());
    let _ = fs::remove_dir_all(folder.join("target/unchanged"));
    let record = [CALLGROVE, "record", "--json", "--timeout", timeout, "--store", "target/unchanged"];
    let (output, seconds) = run(folder, &[&record[..], &flags].concat())?;
    let recorded: Value =
        serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let tests = recorded["tests"].as_array().ok_or("nothing was recorded")?;
    let failures = tests.iter().filter(|test| test["failure"].is_string()).count();
    println!("built and recorded in {seconds:.1} s; {failures} tests fail with no edit");
    let bench = Bench { folder, flags, timeout };

    let mut mutants: Vec<Value> =
        serde_json::from_slice(&succeed(folder, &["cargo", "mutants", "--list", "--json"])?.0.stdout)?;
    mutants.shuffle(&mut callgrove::engine::Random::seed_from_u64(1));
    let mut rows = Vec::new();
    for mutant in &mutants {
        let [file, name, diff] = ["file", "name", "diff"].map(|field| mutant[field].as_str().unwrap_or_default());
        let original = fs::read(folder.join(file))?;
        fs::write(folder.join("target/mutant.diff"), diff)?;
        let edit = |is_mutated: bool| {
            fs::write(folder.join(file), &original)?;
            is_mutated.then(|| succeed(folder, &["patch", "-s", file, "target/mutant.diff"])).transpose().map(drop)
        };
        let row = if mode == "audit" {
            edit(true).and_then(|()| bench.audit(name))
        } else {
            bench.verdict(&edit, rows.first())
        };
        edit(false)?;
        rows.extend(row?.inspect(|row| println!("{row:.3?} {name}")));
        if rows.len() == count {
            break;
        }
    }
    let [a, b, c, d] = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column]).sum::<f64>());
    let (n, tests) = (rows.len() as f64, tests.len());
    match mode.as_str() {
        "audit" => println!(
            "{tests} tests, {n} mutants: {a} failures, {b} missed; selected {:.1}% by function, {:.1}% by edge",
            c / n * 100.0,
            d / n * 100.0
        ),
        _ => println!(
            "{tests} tests, {n} mutants: edge {:.2} s, function {:.2} s, cargo test {:.2} s, nextest {:.2} s",
            a / n,
            b / n,
            c / n,
            d / n
        ),
    }
    Ok(())
}
