//! Tests that depend on what other tests leave behind.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::Project;

const SOURCE: &str = "int put(void) { FILE *file = fopen(\"data\", \"w\"); fputc(10, file); return fclose(file); }
    int get(void) { FILE *file = fopen(\"data\", \"r\"); return !file || fgetc(file) != 5 + 5; }
    int serve(void) { if (!fork()) { sleep(2); puts(\"still here\"); } return 0; }
    int swap(void) { FILE *file = fopen(\"data\", \"w\"); fputc(20, file); return fclose(file); }
    int check(void) { FILE *file = fopen(\"data\", \"r\"); return !file || fgetc(file) != 20; }
    int mend(void) { FILE *file = fopen(\"data\", \"r\"); return file && fgetc(file) == 1 + 9 ? 0 : put(); }
    int main(int n, char **argv) { if (IS(swaps)) return swap(); if (IS(checks)) return check(); if (IS(mends)) return mend();
        if (IS(drops)) return remove(\"data\");
        return IS(writes) ? put() : IS(reads) ? get() : IS(serves) ? serve() : 0; }";

fn with_rule(tests: &str, rule: &str) -> Project {
    let project = Project::native("cc", SOURCE, tests);
    project.append("callgrove.toml", &format!("[[rule]]\n{rule}\n"));
    project.exits(0, &["record"]);
    project
}

#[test]
fn a_prerequisite_that_ran_alone_still_selects_what_comes_after_it() {
    let project = with_rule("writes reads idle", "tests = 'reads'\nafter = ['writes']");
    project.exits(0, &["record", "writes"]);
    assert_eq!(project.ran(), "", "it was not affected");
    project.edit("main.c", "fputc(10", "fputc(11");
    project.exits(0, &["run", "writes"]);
    assert_eq!(project.ran(), "reads writes");
}

#[test]
fn earlier_passes_count_only_if_they_were_together() {
    let project = with_rule("writes reads idle", "tests = 'reads'\nafter = ['writes']");
    project.write("main.c", SOURCE.replace("fputc(10", "fputc(11").replace("5 + 5", "5 + 6"));
    project.exits(0, &["run"]);
    project.check_edits("main.c", "edge", &[("5 + 6", "5 + 5", "reads writes")]);
    project.write("main.c", SOURCE);
    assert_eq!(project.ran(), "");
}

#[test]
fn a_test_follows_the_one_that_writes_what_it_reads() {
    let project = Project::native("cc", SOURCE, "writes reads idle");
    project.exits(0, &["record", "-j1"]);
    assert_eq!(project.ran(), "");
    project.edit("main.c", "fputc(10", "fputc(11");
    let results = project.results(&["run", "-j2"]);
    let outcome = |test: usize| ["name", "outcome"].map(|field| results["tests"][test][field].as_str().unwrap());
    assert_eq!([outcome(0), outcome(1)], [["writes", "passed"], ["reads", "failed"]]);
}

#[test]
fn a_process_that_outlives_its_test_is_unseen_by_the_tests_after_it() {
    assert_eq!(with_rule("serves idle", "tests = 'idle'\nserial = true").ran(), "");
    assert_eq!(with_rule("serves idle", "tests = 'idle'\nafter = ['serves']").ran(), "idle serves");
}

#[test]
fn tests_that_take_turns_with_one_file_keep_their_order() {
    for tests in ["writes reads swaps checks", "writes reads drops"] {
        let project = Project::native("cc", SOURCE, tests);
        project.exits(0, &["record", "-j1"]);
        (0..3).for_each(|_| _ = project.exits(0, &["run", "-j4"]));
        project.edit("main.c", "5 + 5", "10 + 10");
        let results = project.results(&["run", "-j4"]);
        let failed = results["tests"].as_array().unwrap().iter().filter(|test| test["outcome"] == "failed");
        assert_eq!(Vec::from_iter(failed.map(|test| &test["name"])), ["reads"], "{tests}");
    }
}

#[test]
fn a_skipped_test_runs_after_all_if_another_changes_its_file() {
    let project = Project::native("cc", SOURCE, "mends reads idle");
    project.write("data", [10]);
    project.exits(0, &["record"]);
    project.write("main.c", SOURCE.replace("1 + 9", "11").replace("fputc(10", "fputc(11"));
    assert_eq!(project.selected("edge"), "mends");
    let results = project.results(&["run"]);
    assert_eq!(
        ["name", "outcome"].map(|field| &results["tests"].as_array().unwrap().last().unwrap()[field]),
        ["reads", "failed"]
    );
    assert_eq!(results["selection"]["unaffected"], 1);
}

#[test]
fn a_writers_earlier_pass_does_not_vouch_for_its_reader() {
    let project = Project::native("cc", SOURCE, "writes reads idle");
    project.exits(0, &["record", "-j1"]);
    project.write("main.c", SOURCE.replace("fputc(10", "fputc(11").replace("5 + 5", "5 + 6"));
    project.exits(0, &["run"]);
    project.check_edits("main.c", "edge", &[("fputc(11", "fputc(10", "reads writes"), ("5 + 6", "7 + 7", "reads")]);
}

#[test]
fn a_new_reader_that_ran_ahead_of_its_writer_runs_again_and_counts_once() {
    let project = Project::native("cc", SOURCE, "writes");
    project.exits(0, &["record"]);
    project.append("callgrove.toml", "[[test]]\nname = 'reads'\ncommand = ['./main', 'reads']");
    project.edit("main.c", "fputc(10", "fputc(11");
    let results = project.results(&["run", "-j1"])["tests"].take();
    let outcomes = results.as_array().unwrap().iter().map(|test| ["name", "outcome"].map(|field| &test[field]));
    assert_eq!(Vec::from_iter(outcomes), [["reads", "failed"], ["writes", "passed"]]);
}

#[test]
fn a_log_that_nobody_reads_ties_no_tests_together() {
    let project = Project::native("cc", SOURCE, "writes swaps");
    (0..2).for_each(|_| _ = project.exits(0, &["record", "-j1"]));
    project.check_edits("main.c", "edge", &[("fputc(10", "fputc(11", "writes"), ("fputc(20", "fputc(21", "swaps")]);
}

/// A test is a script of steps: an action, a file and a text.
const INTERPRETER: &str = r#"int main(int n, char **argv) {
    FILE *script = fopen(argv[1], "r"), *file; char action, path[9], text[99];
    while (fscanf(script, " %c %s %s", &action, path, text) == 3) {
        char found[99] = "-";
        if (action != 'r') { file = fopen(path, action == 'w' ? "w" : "a"); fputs(text, file); fclose(file); continue; }
        if ((file = fopen(path, "r"))) fscanf(file, "%s", found);
        if (strcmp(found, text)) return 1;
    }
    return 0;
}"#;

/// Running every test in turn, with no callgrove, says which fail.
#[test]
fn suites_that_share_files_fail_just_as_they_do_in_their_own_order() {
    const TESTS: [&str; 6] = ["t0", "t1", "t2", "t3", "t4", "t5"];
    for seed in 0..std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap()) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let project = Project::native("cc", INTERPRETER, &TESTS.join(" "));
        project.edit("callgrove.toml", "build = '", "build = 'test -f main || ");
        let (mut contents, mut scripts) = ([const { String::new() }; 2], Vec::new());
        for _ in TESTS {
            let (file, digit) = (random.random_range(0..2), random.random_range(1..4).to_string());
            let action = if contents[file].is_empty() { 'w' } else { ['w', 'a', 'r', 'r'][random.random_range(0..4)] };
            match action {
                'w' => contents[file].clone_from(&digit),
                'a' => contents[file] += &digit,
                _ => {}
            }
            scripts.push((action, file, if action == 'r' { contents[file].clone() } else { digit }));
        }
        let original = scripts.clone();
        for step in 0..8 {
            for (test, (action, file, text)) in TESTS.iter().zip(&scripts) {
                project.write(test, format!("{action} f{file} {text}"));
            }
            project.write("judge/README", "");
            let fails = |test: &&str| {
                let mut command = project.program("../main");
                !command.current_dir(project.path("judge")).arg(format!("../{test}")).status().unwrap().success()
            };
            let results = project.results(&["run", if step == 0 { "-j1" } else { "-j3" }])["tests"].take();
            let failed = results.as_array().unwrap().iter().filter(|test| test["outcome"] == "failed");
            let failed: BTreeSet<_> = failed.map(|test| test["name"].as_str().unwrap()).collect();
            assert_eq!(failed, TESTS.into_iter().filter(fails).collect(), "seed {seed}, step {step}: {scripts:?}");

            let test = random.random_range(0..TESTS.len());
            match random.random_range(0..3) {
                0 => scripts[test] = original[test].clone(),
                1 if scripts[test].0 == 'r' => scripts[test].0 = 'w',
                _ => scripts[test].2 = random.random_range(1..4).to_string(),
            }
        }
    }
}
