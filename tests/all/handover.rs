//! Orders and reduced suites, run by the real nextest and CTest.

use crate::cmake::{by_ctest, configured};
use crate::project::Project;

/// The last test covers the most, and the second nothing of its own.
fn matrix([first, second, third]: [&str; 3]) -> String {
    format!("test\trequirement\n{first}\ta\n{second}\tb\n{third}\tb\n{third}\tc\n")
}

#[test]
fn nextest_runs_just_the_tests_in_their_order() {
    let project = Project::cargo("#[test] fn a() {} #[test] fn ab() {} mod m { #[test] fn z() {} }");
    project
        .write("matrix.tsv", matrix(["demo a", "demo ab", "demo m::z"]) + "demo::doctests src/lib.rs - (line 1)\td\n");
    let run = |command| {
        project.text(&[command, "matrix.tsv", "--to", "nextest", "-o", "order.toml"]);
        let file = format!("--tool-config-file=callgrove:{}", project.path("order.toml").display());
        let mut nextest = project.program("cargo");
        let said =
            nextest.args(["nextest", "run", "-j1", "--color=never", "--profile=callgrove", &file]).output().unwrap();
        let text = String::from_utf8(said.stderr).unwrap();
        assert!(said.status.success(), "{text}");
        Vec::from_iter(text.lines().filter(|it| it.contains("PASS [")).filter_map(|it| it.rsplit(' ').next())).join(" ")
    };
    assert_eq!(run("prioritize"), "m::z a ab");
    assert!(matches!(&*run("reduce"), "a m::z" | "m::z a"));
}

#[test]
fn ctest_runs_just_the_tests_in_their_order_with_their_fixtures() {
    let lists = "foreach(name a ab \"z $1\" stop)\n add_test(NAME ${name} COMMAND true)\nendforeach()
set_tests_properties(ab PROPERTIES FIXTURES_REQUIRED db)\nset_tests_properties(stop PROPERTIES FIXTURES_CLEANUP db)";
    let project = configured("NONE", lists, &[("matrix.tsv", &matrix(["a", "ab", "z $1"]))]);
    let run = |command| {
        project.text(&[command, "matrix.tsv", "--to", "ctest", "-o", "build/order"]);
        Vec::from_iter(by_ctest(&project, &["--test-dir", "build/order", "-L", "callgrove"]).into_iter().map(|it| it.0))
    };
    assert_eq!(run("prioritize"), ["z $1", "a", "ab", "stop"]);
    assert!(matches!(&*run("reduce").join(","), "a,z $1" | "z $1,a"));
    assert!(project.refusal(&["reduce", "matrix.tsv", "--to", "ctest", "-o", "build"]).contains("build/smoke"));
}
