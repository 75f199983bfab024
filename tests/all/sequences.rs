//! Tests that depend on what other tests leave behind.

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
