//! `synth` and `study`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::common::Sandbox;

const DESIGN: &str = r#"seeds = 2

[[suite]]
name = "=made, up"
synth = { tests = 20, requirements = 40, density = 0.2, faults = 5 }

[[suite]]
file = "paper.csv"

[[prioritize]]
algorithm = ["greedy", "hgs"]
metric = ["ratio", "cost"]

[[prioritize]]
algorithm = "genetic"
mutation-rate = [0.2, 0.8]
evaluations = 200

[[reduce]]
"#;

/// Kapfhammer and Soffa's example, whose best CE is 55/95.
const PAPER: &str =
    "test,requirement,cost\nT1,1,5\nT1,2,5\nT2,1,10\nT2,2,10\nT2,3,10\nT2,5,10\nT3,1,4\nT3,4,4\nT3,5,4\n";

fn sandbox() -> Sandbox {
    Sandbox::with(&[("design.toml", DESIGN), ("paper.csv", PAPER)])
}

/// The rows, without the time that each took. None is there twice.
fn rows(sandbox: &Sandbox, file: &str) -> BTreeSet<BTreeMap<String, String>> {
    let mut rows = BTreeSet::new();
    for row in csv::Reader::from_path(sandbox.path(file)).unwrap().deserialize() {
        let mut row: BTreeMap<String, String> = row.unwrap();
        row.remove("seconds").unwrap();
        assert!(rows.insert(row));
    }
    rows
}

#[test]
fn synth_is_seeded_and_its_files_read_back() {
    let sandbox = Sandbox::new();
    let made = |seed| sandbox.text(&["synth", "--tests", "30", "--seed", seed]);
    assert!(made("1") == made("1") && made("1") != made("2"));
    sandbox.text(&["synth", "--tests", "30", "--faults", "4", "-o", "suite.csv"]);
    assert_eq!(sandbox.read("suite.csv"), made("1"));
    let found = sandbox.json(&["prioritize", "suite.csv", "--faults", "suite-faults.csv"]);
    assert!(found["order"].as_array().unwrap().len() == 30 && found["apfd"].is_f64());
    assert!(sandbox.refusal(&["synth", "--density", "2"]).contains("from 0 to 1"));
}

#[test]
fn every_cell_runs_once_whatever_the_jobs_and_shards() {
    let sandbox = sandbox();
    assert_eq!(sandbox.json(&["study", "design.toml", "-j", "1"])["done"], 28);
    let whole = rows(&sandbox, "design-results.csv");
    assert_eq!(whole.len(), 28);
    let greedy = whole
        .iter()
        .find(|row| row["suite"] == "paper" && row["algorithm"] == "greedy" && row["metric"] == "ratio")
        .unwrap();
    assert!((greedy["ce"].parse::<f64>().unwrap() - 55.0 / 95.0).abs() < 1e-12 && greedy["mutation_rate"].is_empty());
    assert!(whole.iter().any(|row| row["suite"] == "'=made, up" && row["faults"] == "5"));
    let mut joined = Vec::new();
    for part in 1..=3 {
        sandbox.text(&["study", "design.toml", "-j", "3", "--shard", &format!("{part}/3")]);
        joined.extend(rows(&sandbox, &format!("design-results-{part}-of-3.csv")));
    }
    joined.sort();
    assert_eq!(joined, Vec::from_iter(whole));
    assert_eq!(sandbox.json(&["analyze", "design-results.csv"])["values"]["suite"][0]["value"], "=made, up");
}

#[test]
fn a_file_cut_anywhere_resumes() {
    let sandbox = sandbox();
    sandbox.text(&["study", "design.toml", "-o", "whole.csv"]);
    let whole = sandbox.read("whole.csv");
    for end in [0, 9, whole.find('\n').unwrap() + 1, whole.len() / 2, whole.len() - 1, whole.len()] {
        sandbox.write("cut.csv", &whole[..end]);
        let tally = sandbox.json(&["study", "design.toml", "-o", "cut.csv"]);
        assert_eq!(tally["resumed"], whole[..end].matches('\n').count().saturating_sub(1));
        assert_eq!(rows(&sandbox, "cut.csv"), rows(&sandbox, "whole.csv"));
    }
}

#[test]
fn a_running_study_keeps_rivals_out_and_survives_a_kill() {
    let sandbox = sandbox();
    sandbox.write("design.toml", "seeds = 200000\n[[suite]]\nfile = 'paper.csv'\n[[reduce]]\n");
    let mut study = sandbox.command(&["study", "design.toml", "-o", "r.csv", "-j", "1"]).spawn().unwrap();
    while sandbox.path("r.csv").metadata().map_or(0, |file| file.len()) < 2000 {
        assert!(study.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
    let refusal = sandbox.refusal(&["study", "design.toml", "-o", "r.csv"]);
    study.kill().and_then(|()| study.wait()).unwrap();
    assert!(refusal.contains("another study"), "{refusal}");
    let finished = sandbox.read("r.csv").matches('\n').count() - 1;
    sandbox.write("design.toml", sandbox.read("design.toml").replace("200000", &(finished + 5).to_string()));
    assert_eq!(sandbox.json(&["study", "design.toml", "-o", "r.csv"])["resumed"], finished);
    assert_eq!(rows(&sandbox, "r.csv").len(), finished + 5);
}

#[test]
fn other_results_are_never_mixed_in_or_overwritten() {
    let sandbox = sandbox();
    sandbox.text(&["study", "design.toml", "-o", "r.csv"]);
    let before = sandbox.read("r.csv");
    assert!(sandbox.refusal(&["study", "design.toml", "-o", "paper.csv"]).contains("not this study's columns"));
    assert_eq!(sandbox.read("paper.csv"), PAPER);
    sandbox.write("paper.csv", PAPER.replace(",10", ",11"));
    assert!(sandbox.refusal(&["study", "design.toml", "-o", "r.csv"]).contains("its suite has changed"));
    assert_eq!(sandbox.read("r.csv"), before);
}

#[test]
fn a_fault_in_the_design_names_its_line() {
    let sandbox = sandbox();
    for (right, wrong, message) in [
        ("\"hgs\"", "\"hsg\"", "design.toml:11: algorithm: unknown variant `hsg`"),
        ("mutation-rate", "mutations", "design.toml:16: mutations: unknown field"),
        ("0.8", "8.0", "design.toml:16: mutation-rate: "),
        ("density = 0.2", "density = 7", "design.toml:3: --density"),
        ("evaluations = 200", "fitness = 'apfd'", "design.toml:7: a fitness counts faults"),
        ("seeds = 2", "seeds = 4000000000", "limit"),
        ("seeds = 2", "seeds = 'x'", "design.toml:1: "),
    ] {
        sandbox.write("design.toml", DESIGN.replace(right, wrong));
        let refusal = sandbox.refusal(&["study", "design.toml"]);
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_tree_file_gives_a_suite_for_each_requirement() {
    let design = "[[suite]]\nfile = 't.folded'\nrequirement = ['path', 'function']\n[[reduce]]\n";
    let sandbox = Sandbox::with(&[("d.toml", design), ("t.folded", "one;a;b 1\ntwo;b 1\n")]);
    sandbox.text(&["study", "d.toml"]);
    let kept = rows(&sandbox, "d-results.csv").into_iter().map(|row| format!("{} {}", row["requirement"], row["kept"]));
    assert_eq!(BTreeSet::from_iter(kept), ["function 1", "path 2"].map(String::from).into());
}

#[test]
fn a_run_keeps_its_shard_when_the_design_grows_and_is_analysed_once() {
    let sandbox = sandbox();
    for design in [DESIGN.to_owned(), DESIGN.replace("\"hgs\"", "\"total\", \"hgs\"").replace("0.8", "0.5, 0.8")] {
        sandbox.write("design.toml", design);
        sandbox.text(&["study", "design.toml", "--shard", "1/2", "-o", "1.csv"]);
        sandbox.text(&["study", "design.toml", "--shard", "2/2", "-o", "2.csv"]);
    }
    assert_eq!(rows(&sandbox, "1.csv").len() + rows(&sandbox, "2.csv").len(), 40);
    sandbox.text(&["study", "design.toml", "-o", "whole.csv"]);
    assert_eq!(sandbox.json(&["analyze", "1.csv", "2.csv", "whole.csv"])["rows"], 40);
}

#[test]
fn the_two_tasks_algorithms_are_neither_pooled_nor_crossed() {
    let sandbox = sandbox();
    let techniques = "[[prioritize]]\nalgorithm = ['greedy', 'total']\n[[reduce]]\nalgorithm = ['greedy', 'exact']";
    sandbox.write("design.toml", format!("seeds = 5\n[[suite]]\nfile = 'paper.csv'\n{techniques}"));
    sandbox.text(&["study", "design.toml", "-o", "r.csv"]);
    for flags in [&[][..], &["--factors", "task,algorithm"]] {
        let analysis = sandbox.json(&[&["analyze", "r.csv"], flags].concat());
        assert_eq!(analysis["values"]["algorithm"].as_array().unwrap().len(), 4);
        assert_eq!(analysis["prediction"]["untried"], serde_json::json!([]));
    }
}
