//! `callgrove breed`, on real programs.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::Sandbox;

/// Logs each run. Exit 3 is two functions deep; the other failures each need one value of `a`.
const FAULTY: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void inner(int b) { if (b / 4 == 7) { puts("too deep"); exit(3); } }
void outer(int a, int b) { if (a / 4 == 9) inner(b); }
int main(int n, char **w) {
    FILE *log = fopen("runs.log", "a");
    fprintf(log, "%s %s\n", w[1], w[2]);
    fclose(log);
    usleep(DELAY);
    if (atoi(w[1]) == 0) abort();
    outer(atoi(w[1]), atoi(w[2]));
}"#;

const SPEC: &str = "command = ['./faulty', '{a}', '{b}']
[[parameter]]\nname = 'a'\nint = [0, 99]\n[[parameter]]\nname = 'b'\nint = [0, 99]";

fn build(sandbox: &Sandbox, flags: &[&str]) {
    assert!(sandbox.program("cc").args(["faulty.c", "-o", "faulty"]).args(flags).status().unwrap().success());
}

fn faulty(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&[("faulty.c", FAULTY), ("breed.toml", SPEC), ("runs.log", "")]);
    build(&sandbox, flags);
    sandbox
}

/// The JSON result, and what was said on standard error.
#[track_caller]
fn breed(sandbox: &Sandbox, status: i32, flags: &[&str]) -> (Value, String) {
    let output = sandbox.exits(status, &[&["breed", "breed.toml", "--json"], flags].concat());
    (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn kinds(result: &Value) -> Vec<&str> {
    result["failures"].as_array().unwrap().iter().map(|failure| failure["kind"].as_str().unwrap()).collect()
}

#[test]
fn failures_are_counted_explained_and_kept_as_tests() {
    let sandbox = faulty(&["-g", "-DDELAY=0"]);
    let (result, _) = breed(&sandbox, 1, &["--executions", "800", "--csv", "record.csv", "--tests", "callgrove.toml"]);
    assert_eq!(kinds(&result), ["exit 3", "signal SIGABRT"]);
    let log = sandbox.read("runs.log");
    let aborts: HashSet<_> = log.lines().filter(|line| line.starts_with("0 ")).collect();
    assert_eq!((log.lines().count(), &result["failures"][1]["count"]), (806, &json!(aborts.len())));
    let deep = &result["failures"][0];
    assert_eq!(deep["triggers"][0]["when"], "a is 36 to 39 and b is 28 to 31", "{deep}");
    assert_eq!((&deep["repeats"], &deep["output"]), (&json!(3), &json!("too deep\n")));

    let table = sandbox.read("record.csv");
    assert!(table.starts_with("execution,a,b,outcome,seconds\n1,"));
    assert_eq!((table.lines().count(), table.matches("SIGABRT").count()), (801, aborts.len()));

    let recorded: Value = serde_json::from_slice(&sandbox.exits(1, &["record", "--json"]).stdout).unwrap();
    let tests = recorded["tests"].as_array().unwrap();
    assert!(tests.len() <= 8 && tests.iter().filter(|test| test["outcome"] == "failed").count() == 2, "{tests:?}");
    assert_eq!(json!(sandbox.json(&["matrix"])["requirements"].as_array().unwrap().len()), result["paths"]);
}

#[test]
fn a_killed_campaign_resumes() {
    let sandbox = faulty(&["-g", "-DDELAY=3000"]);
    let mut command = sandbox.command(&["breed", "breed.toml", "--executions", "400", "-j1"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while sandbox.read("runs.log").lines().count() < 200 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let (result, _) = breed(&sandbox, 1, &["--executions", "400", "-j8"]);
    assert!(result["executions"] == 400 && result["resumed"].as_u64() >= Some(160), "{result}");
    assert!(sandbox.read("runs.log").lines().count() <= 400 + 64 + 6);
    assert_eq!(breed(&sandbox, 1, &["--executions", "100", "--fresh", "-j8"]).0["resumed"], 0);
}

#[test]
fn a_mended_program_is_not_blamed_for_old_failures() {
    let sandbox = faulty(&["-g", "-DDELAY=0"]);
    let (before, _) = breed(&sandbox, 1, &["--executions", "400"]);
    assert_eq!(kinds(&before).len(), 2);
    sandbox.write("faulty.c", FAULTY.replace("abort()", "return 0"));
    build(&sandbox, &["-g", "-DDELAY=0"]);
    let (after, said) = breed(&sandbox, 1, &["--executions", "10"]);
    assert!(kinds(&after) == ["exit 3"] && said.contains("The program has changed"), "{said}");
}

#[test]
fn a_program_without_debug_information_is_bred_on_outcomes() {
    let (result, said) = breed(&faulty(&["-DDELAY=0"]), 1, &["--executions", "200"]);
    assert!(said.contains("outcomes alone") && said.contains("build it with -g"), "{said}");
    assert!(kinds(&result).contains(&"signal SIGABRT") && result["paths"] == 0);
}

#[test]
fn values_reach_the_program_as_they_are_and_hangs_are_ended() {
    let script =
        "case $1 in hang) sleep 60;; once) mkdir once 2>/dev/null && exit 5;; '=$(touch made); x') exit 4;; esac; true";
    let spec = "command = ['sh', 'sim.sh', '{word}']\ntimeout = '1s'
        [[parameter]]\nname = 'word'\nchoice = ['fine', 'hang', 'once', '=$(touch made); x']";
    let sandbox = Sandbox::with(&[("sim/sim.sh", script), ("sim/breed.toml", spec)]);
    let output = sandbox.exits(1, &["breed", "sim/breed.toml", "--csv", "record.csv", "--no-probes", "-j9"]);
    let text = String::from_utf8(output.stdout).unwrap();
    let parts = ["exit 4: 1 input", "repeats  no", "timeout: 1 input", "sh sim.sh hang", "every possible input"];
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    assert!(!sandbox.path("sim/made").exists() && sandbox.read("record.csv").contains(",'=$(touch made); x,exit 4,"));
}

#[test]
fn a_sound_program_exits_with_success_within_its_time_limit() {
    let sandbox =
        Sandbox::with(&[("breed.toml", "command = ['true', '{x}']\n[[parameter]]\nname = 'x'\nfloat = [0, 1]")]);
    let (result, _) = breed(&sandbox, 0, &["--time-limit", "200ms", "--oracle", "--no-probes"]);
    assert!(result["stop"] == "time-limit" && kinds(&result).is_empty() && result["oracle"]["on_errors"].is_null());
}

#[test]
fn mistakes_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::with(&[("breed.toml", SPEC), ("callgrove.toml", "build = 'make'")]);
    assert!(sandbox.refusal(&["breed", "breed.toml"]).contains("`./faulty` is not there"));
    assert!(sandbox.refusal(&["breed", "breed.toml", "--tests", "callgrove.toml"]).contains("not written by breed"));
    assert!(sandbox.refusal(&["breed", "breed.toml", "--csv", "breed.toml"]).contains("is an input"));
    assert!(!sandbox.path(".callgrove").exists());
}

#[test]
fn the_sample_system_builds_and_fails() {
    let (source, spec) =
        (include_str!("../../testdata/breed/queue.c"), include_str!("../../testdata/breed/breed.toml"));
    let sandbox = Sandbox::with(&[("queue.c", source), ("breed.toml", spec)]);
    assert!(sandbox.program("cc").args(["-g", "queue.c", "-o", "queue"]).status().unwrap().success());
    assert!(kinds(&breed(&sandbox, 1, &["--executions", "300"]).0).contains(&"exit 11"));
}

fn scripted(command: &str) -> Sandbox {
    let spec = format!("command = {command}\n[[parameter]]\nname = 'x'\nint = [0, 3]");
    Sandbox::with(&[("breed.toml", &spec), ("p.sh", "echo $1 >> runs.log; [ $1 -lt 3 ]")])
}

#[test]
fn a_script_counts_wherever_the_command_names_it_and_a_log_does_not() {
    for command in
        ["['sh', '-e', 'p.sh', '{x}', 'runs.log']", "['/bin/sh', 'p.sh', '{x}']", "['sh', '-c', 'sh p.sh {x}']"]
    {
        let sandbox = scripted(command);
        breed(&sandbox, 1, &["--no-probes"]);
        assert_eq!(breed(&sandbox, 1, &["--no-probes"]).0["resumed"], 4);
        assert!(sandbox.refusal(&["breed", "breed.toml", "--csv", "p.sh"]).contains("is an input"));
        sandbox.write("p.sh", "true");
        breed(&sandbox, 0, &["--no-probes"]);
    }
}

#[test]
fn bred_tests_are_replaced_only_until_a_person_edits_them() {
    let (sandbox, flags) = (scripted("['sh', 'p.sh', '{x}']"), ["--no-probes", "--tests", "callgrove.toml"]);
    breed(&sandbox, 1, &flags);
    breed(&sandbox, 1, &flags);
    let bred = sandbox.read("callgrove.toml");
    for edited in [format!("{bred}\n[[test]]\nname = 'mine'\ncommand = ['true']\n"), bred.replace("bred-", "my-")] {
        sandbox.write("callgrove.toml", &edited);
        assert!(sandbox.refusal(&[&["breed", "breed.toml"], &flags[..]].concat()).contains("not written by breed"));
        assert_eq!(sandbox.read("callgrove.toml"), edited);
    }
}
