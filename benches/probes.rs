//! Times recording and selection on generated projects, beside the plain run, uftrace and nextest.
//!
//! `cargo bench --bench probes [-- PART...]`, where a part is `calls`, `paths` or `suite`. `calls` needs uftrace,
//! `suite` needs cargo-nextest, and both `paths` and `suite` need GNU time.

mod common;

use std::fs;
use std::path::Path;

use common::{CALLGROVE, Result, arguments, succeed};

fn main() -> Result {
    type Part = fn(&Path) -> Result;
    let wanted = arguments();
    for (name, part) in [("calls", calls as Part), ("paths", paths), ("suite", suite)] {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n{name}");
            part(tempfile::tempdir()?.path())?;
        }
    }
    Ok(())
}

fn best(folder: &Path, words: &[&str]) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| Ok(best.min(succeed(folder, words)?.1)))
}

/// Prints the time and peak memory of a callgrove command.
fn measure(folder: &Path, words: &[&str]) -> Result {
    let (output, seconds) = succeed(folder, &[&["time", "-f", "%M", CALLGROVE], words].concat())?;
    let kilobytes: f64 = String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default().parse()?;
    println!("  {:<28} {seconds:7.3} s {:6.0} MB", words.join(" "), kilobytes / 1e3);
    Ok(())
}

fn store_megabytes(folder: &Path) -> Result<f64> {
    Ok(fs::metadata(folder.join(".callgrove/store.sqlite"))?.len() as f64 / 1e6)
}

/// A C program of `depth` layers of ten tiny functions. Each calls `fan` of the next layer, `rounds` times over.
fn layered(folder: &Path, depth: usize, fan: usize, rounds: usize) -> Result {
    let mut source = String::from("unsigned total;\n");
    for layer in (0..=depth).rev() {
        for function in 0..10 {
            let call = |callee| format!("x = f{}_{}(x); ", layer + 1, (function * 3 + callee * 7 + layer) % 10);
            let calls: String = (0..if layer == depth { 0 } else { fan }).map(call).collect();
            source += &format!(
                "unsigned f{layer}_{function}(unsigned x) {{ {calls}if (x >> 28 == 0) total++; return x * 69069 + {function}; }}\n"
            );
        }
    }
    source += &format!("int main() {{ unsigned x = 1; for (int i = 0; i < {rounds}; i++) x = f0_0(x); return 0; }}");
    fs::write(folder.join("main.c"), source)?;
    fs::write(folder.join("callgrove.toml"), "[[test]]\nname = 'main'\ncommand = ['./main']")?;
    succeed(folder, &["cc", "-g", "main.c", "-o", "main"]).map(drop)
}

/// A program that does nothing but call: 55 million times, on 729 paths.
fn calls(folder: &Path) -> Result {
    layered(folder, 6, 3, 50_000)?;
    let plain = best(folder, &["./main"])?;
    let uftrace = succeed(folder, &["uftrace", "record", "--no-libcall", "--no-event", "-P", ".", "./main"])?.1;
    println!("  plain {plain:.3} s, uftrace {uftrace:.2} s");
    for precision in ["function", "edge"] {
        let ours = best(folder, &[CALLGROVE, "record", "--precision", precision])?;
        println!(
            "  {precision}: {ours:.3} s, {:.2}x the plain run, {:.1}x faster than uftrace",
            ours / plain,
            uftrace / ours
        );
    }
    Ok(())
}

/// Memory and disk follow the paths, and not the calls.
fn paths(folder: &Path) -> Result {
    for (depth, rounds) in [(5, 1), (5, 100), (6, 1)] {
        let _ = fs::remove_dir_all(folder.join(".callgrove"));
        layered(folder, depth, 10, rounds)?;
        println!("{} paths, each taken {rounds} times", 10_usize.pow(depth as u32));
        for words in [
            &["record"][..],
            &["run"],
            &["tree", "-o", "trees.cgt"],
            &["matrix", "-o", "matrix.json"],
            &["prioritize"],
            &["report"],
        ] {
            measure(folder, words)?;
        }
        println!("  store {:.2} MB", store_megabytes(folder)?);
    }
    Ok(())
}

/// Crates of fast tests, over a library with a function for every four.
fn suite(folder: &Path) -> Result {
    fs::create_dir(folder.join("src"))?;
    fs::write(
        folder.join("Cargo.toml"),
        "[package]\nname = 'fast'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]",
    )?;
    for count in [1000, 2000, 20_000] {
        let function = |n: usize| {
            format!("pub fn f{n}(x: u64) -> u64 {{ if x % 3 == 0 {{ x + 1 }} else {{ f{}(x - 1) + {n} }} }}\n", n / 2)
        };
        let test = |n: usize| format!("#[test] fn t{n}() {{ assert!(f{}({n} + 3) > 0) }}\n", n / 4);
        let source: String = (0..count / 4).map(function).chain((0..count).map(test)).collect();
        let _ = fs::remove_dir_all(folder.join(".callgrove"));
        fs::write(folder.join("src/lib.rs"), &source)?;
        succeed(folder, &[CALLGROVE, "record"])?;
        println!("{count} tests");
        let [function, edge] =
            ["function", "edge"].map(|precision| best(folder, &[CALLGROVE, "record", "--precision", precision]));
        println!("  record: function {:.3} s, edge {:.3} s", function?, edge?);
        if count < 20_000 {
            println!("  nextest {:.3} s", best(folder, &["cargo", "nextest", "run"])?);
        }
        let (ours, cargo) = (best(folder, &[CALLGROVE, "run"])?, best(folder, &["cargo", "test", "--no-run"])?);
        println!("  nothing changed: run {:.0} ms, Cargo alone {:.0} ms", ours * 1e3, cargo * 1e3);

        fs::write(folder.join("src/lib.rs"), source.replace("(x - 1) + 40 }", "(x - 1) + 41 }"))?;
        let (output, seconds) = succeed(folder, &[CALLGROVE, "select", "--json"])?;
        let analysis = serde_json::from_slice::<serde_json::Value>(&output.stdout)?["analysis_seconds"]
            .as_f64()
            .ok_or("no time")?;
        println!("  after an edit: rebuild {:.3} s, analysis {analysis:.3} s", seconds - analysis);
        for words in [
            &["run"][..],
            &["gaps"],
            &["forecast"],
            &["tree", "-o", "trees.cgt"],
            &["prioritize"],
            &["reduce"],
            &["report"],
        ] {
            measure(folder, words)?;
        }
        println!("  store {:.2} MB", store_megabytes(folder)?);
    }
    Ok(())
}
