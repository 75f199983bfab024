//! Tests that depend on what other tests leave behind.

use crate::project::Project;

const SOURCE: &str = "int put(void) { FILE *file = fopen(\"data\", \"w\"); fputc(10, file); return fclose(file); }
    int get(void) { FILE *file = fopen(\"data\", \"r\"); return !file || fgetc(file) != 5 + 5; }
    int serve(void) { if (!fork()) { sleep(2); puts(\"still here\"); } return 0; }
    int main(int n, char **argv) { return IS(writes) ? put() : IS(reads) ? get() : IS(serves) ? serve() : 0; }";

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
