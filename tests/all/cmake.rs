//! CMake projects, held against what CTest itself does with them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::common::Sandbox;
use crate::project::{Project, sorted, words};

/// A project in these languages, configured in `build`.
pub fn configured(languages: &str, lists: &str, files: &[(&str, &str)]) -> Project {
    let project = Project(Sandbox::with(files));
    let head = format!("cmake_minimum_required(VERSION 3.22)\nproject(demo {languages})\nenable_testing()\n");
    project.write("CMakeLists.txt", head + lists);
    let output = project.program("cmake").args(["-B", "build", "-DCMAKE_BUILD_TYPE=Debug"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    project
}

/// Each test's name and outcome, in the order that CTest ran them.
pub fn by_ctest(project: &Project, arguments: &[&str]) -> Vec<(String, String)> {
    let output = project.program("ctest").args(arguments).output().unwrap().stdout;
    let result = |line: &str| {
        let name = line.split_once(" Test ")?.1.split_once(": ")?.1.split_once(" ..")?.0;
        let outcomes = [("Passed", "passed"), ("Skipped", "ignored"), ("Disabled", "ignored"), ("*Timeout", "timeout")];
        let outcome = outcomes.iter().find(|(word, _)| line.contains(word)).map_or("failed", |(_, outcome)| outcome);
        Some((name.to_owned(), outcome.to_owned()))
    };
    String::from_utf8_lossy(&output).lines().filter_map(result).collect()
}

fn outcomes(report: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    report["tests"].as_array().unwrap().iter().map(|test| (text(&test["name"]), text(&test["outcome"]))).collect()
}

const SHELL_TEST: &str = r#"
function(t name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  set_tests_properties(${name} PROPERTIES LABELS all ${ARGN})
endfunction()
"#;

#[test]
fn every_property_gives_the_outcome_that_ctest_gives() {
    let tests = r#"
t(passes "true")
t(fails "exit 2")
t(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
t(variables "test $A = x:1" ENVIRONMENT A=1 ENVIRONMENT_MODIFICATION A=path_list_prepend:x)
t(bad_modification "true" ENVIRONMENT_MODIFICATION A=shuffle:x)
t(slow "exec sleep 9" TIMEOUT 0.2)
t(slow_will_fail "exec sleep 9" TIMEOUT 0.2 WILL_FAIL ON)
t(will_fail "false" WILL_FAIL ON)
t(will_fail_but_passes "true" WILL_FAIL ON)
t(crash_will_fail "kill -SEGV $$" WILL_FAIL ON)
t(pass_expression "printf 'a{2}' >&2 && false" PASS_REGULAR_EXPRESSION "^a{2}\n$")
t(pass_expression_missing "echo 12" PASS_REGULAR_EXPRESSION "\\\\d+")
t(fail_expression_reopened "echo bad && echo done >/dev/stderr" FAIL_REGULAR_EXPRESSION bad)
t(fail_expression_late "(sleep 0.1 && echo bad) &" FAIL_REGULAR_EXPRESSION bad)
t(fail_expression_deep "seq 900000" FAIL_REGULAR_EXPRESSION "450000.450001")
t(fail_expression_will_fail "echo bad" FAIL_REGULAR_EXPRESSION "b[a-c]d" WILL_FAIL ON)
t(skip_code "exit 77" SKIP_RETURN_CODE 77)
t(skip_expression "echo no gpu && false" SKIP_REGULAR_EXPRESSION "no gpu")
t(disabled "false" DISABLED ON)
t(required_file "true" REQUIRED_FILES absent)
add_test(NAME no_program COMMAND ./absent)
t(bad_setup "false" FIXTURES_SETUP bad)
t(bad_user "true" FIXTURES_REQUIRED bad)
t(bad_cleanup "true" FIXTURES_CLEANUP bad)
t(disabled_setup "false" FIXTURES_SETUP off DISABLED ON)
t(off_user "true" FIXTURES_REQUIRED off)
t(after_failure "true" DEPENDS fails)
add_test(NAME made COMMAND ./made)
set_tests_properties(made PROPERTIES FIXTURES_REQUIRED maker)
t(maker "cp /bin/true made" FIXTURES_SETUP maker)
foreach(n 1 2 3)
  t(locked${n} "mkdir held && sleep 0.05 && rmdir held" RESOURCE_LOCK held)
endforeach()
t(serial "sleep 0.02 && mkdir held && rmdir held" RUN_SERIAL ON)
"#;
    let project = configured("NONE", &[SHELL_TEST, tests].concat(), &[]);
    let ours = outcomes(&project.results(&["record", "--ctest", "build", "-j4"]));
    assert_eq!(ours.len(), 33);
    assert_eq!(ours, BTreeMap::from_iter(by_ctest(&project, &["--test-dir", "build", "-j4"])));
}

const LIBRARIES: &str = r#"
add_library(linked SHARED linked.c)
add_library(plugin MODULE plugin.c)
add_executable(main main.c)
target_link_libraries(main linked dl)
add_test(NAME linked COMMAND main linked)
add_test(NAME plugin COMMAND main plugin $<TARGET_FILE:plugin>)
add_test(NAME wrapped COMMAND sh ${CMAKE_SOURCE_DIR}/wrap.sh $<TARGET_FILE:main>)
foreach(name start one two stop early late)
  add_test(NAME ${name} COMMAND main ${name})
endforeach()
set_tests_properties(start PROPERTIES FIXTURES_SETUP db)
set_tests_properties(one two PROPERTIES FIXTURES_REQUIRED db)
set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP db)
set_tests_properties(early PROPERTIES DEPENDS late)
"#;

const MAIN: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#define IS(name) !strcmp(argv[1], #name)
int linked(void);
int wrapped(void) { return 10 > 99; }
int start(void) { return fputs("a", fopen("db", "w")) < 0; }
int one(void) { return fgetc(fopen("db", "r")) == 11; }
int two(void) { return fgetc(fopen("db", "r")) == 12; }
int early(void) { return 0 * 13; }
int late(void) { return 0 * 14; }
int main(int argc, char **argv) {
  if (IS(plugin)) return ((int (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "plug"))();
  if (IS(stop)) return remove("db"), 0;
  return IS(linked) ? linked() : IS(wrapped) ? wrapped() : IS(start) ? start() : IS(one) ? one() : IS(two) ? two()
    : IS(early) ? early() : late();
}"#;

#[test]
fn libraries_wrappers_and_fixtures_select_only_what_they_must() {
    let files = [
        ("main.c", MAIN),
        ("linked.c", "int linked(void) { return 0; }"),
        ("plugin.c", "int plug(void) { return 0; }"),
        ("wrap.sh", "exec \"$1\" wrapped\n"),
    ];
    let project = configured("C", LIBRARIES, &files);
    assert!(project.refusal(&["run"]).contains("--ctest"));
    let order = crate::project::names(&project.json(&["record", "--ctest", "build", "-j1"])["tests"]).join(" ");
    assert!(order.ends_with("start one two stop late early"), "{order}");
    assert_eq!(project.paths("plugin"), words("main>plug"));
    assert_eq!(project.paths("wrapped"), words("main>wrapped"));
    assert_eq!(project.selected("edge"), "", "a file that a setup makes is no input of its users");

    let edits = [
        ("linked.c", "return 0", "return 1", "linked"),
        ("plugin.c", "return 0", "return 1", "plugin"),
        ("wrap.sh", "exec", "", "wrapped"),
        ("main.c", "== 11", "== 21", "one start stop"),
        ("main.c", "\"a\"", "\"b\"", "one start stop two"),
        ("main.c", "0 * 13", "13", "early"),
        ("main.c", "0 * 14", "14", "early late"),
        ("CMakeLists.txt", "DEPENDS late", "DEPENDS late WILL_FAIL ON", "early"),
    ];
    for (file, old, new, expected) in edits {
        project.check_edits(file, "edge", &[(old, new, expected)]);
    }
    assert_eq!(sorted(&project.json(&["record", "two"])["tests"]), "start stop two");
}

#[test]
fn a_fixture_of_the_systems_tools_runs_only_with_its_users() {
    let lists = "add_executable(user user.c)
        add_test(user user)
        add_test(NAME setup COMMAND touch ready)
        add_test(NAME cleanup COMMAND rm -f ready)
        set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(user PROPERTIES FIXTURES_REQUIRED f)
        set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP f)\n";
    let project = configured("C", lists, &[("user.c", "int main() { return 0; }")]);
    project.exits(0, &["record", "--ctest", "build"]);
    assert_eq!(project.ran(), "");
    project.check_edits("CMakeLists.txt", "edge", &[("SETUP f", "SETUP f DISABLED ON", "cleanup user")]);
}

#[test]
fn googletest_and_catch2_binaries_are_split_into_their_cases() {
    let lists = "find_package(GTest REQUIRED)
add_executable(google google_test.cc sums.cc)
target_link_libraries(google GTest::gtest_main)
add_test(NAME google COMMAND google)
add_test(NAME whole COMMAND google --gtest_filter=Sums.*)
add_executable(catch catch_test.cc sums.cc)
target_link_libraries(catch Catch2WithMain)
add_test(NAME catch COMMAND catch)";
    let google = "#include <gtest/gtest.h>\nint twice(int), half(int);
TEST(Sums, Twice) { EXPECT_EQ(twice(2), 4); }
TEST(Sums, Half) { EXPECT_EQ(half(2), 1); }
TEST(Sums, DISABLED_Old) { FAIL(); }
TEST(Sums, Skips) { GTEST_SKIP(); }
struct Each : testing::TestWithParam<int> {};
TEST_P(Each, IsOne) { EXPECT_EQ(GetParam(), 1); }
INSTANTIATE_TEST_SUITE_P(Small, Each, testing::Values(1, 2));";
    let catch = "#include <catch2/catch.hpp>\nint twice(int), half(int);
TEST_CASE(\"twice, [again]\") { CHECK(twice(2) == 4); }
TEST_CASE(\"half\") { CHECK(half(2) == 1); }";
    let sums = "int twice(int n) { return n * 2; }\nint half(int n) { return n / 2; }";
    let files = [
        ("google_test.cc", google),
        ("catch_test.cc", catch),
        ("sums.cc", sums),
        ("callgrove.toml", "keep-whole = ['whole']"),
    ];
    let project = configured("CXX", lists, &files);
    let expected = [
        ("catch half", "passed"),
        ("catch twice, [again]", "passed"),
        ("google Small/Each.IsOne/0", "passed"),
        ("google Small/Each.IsOne/1", "failed"),
        ("google Sums.DISABLED_Old", "ignored"),
        ("google Sums.Half", "passed"),
        ("google Sums.Skips", "ignored"),
        ("google Sums.Twice", "passed"),
        ("whole", "passed"),
    ];
    let found = outcomes(&project.results(&["record", "--ctest", "build"]));
    assert_eq!(Vec::from_iter(found.iter().map(|(name, outcome)| (&**name, &**outcome))), expected);
    assert_eq!(project.paths("half"), project.paths("Sums.Half"), "one function in two binaries is one requirement");
    project.check_edits("sums.cc", "edge", &[("n / 2", "n / 3", "Small/Each.IsOne/1 Sums.Half half whole")]);

    project.write("matrix.csv", "test,requirement\ngoogle Small/Each.IsOne/0,a\n");
    project.text(&["reduce", "matrix.csv", "--to", "ctest", "-o", "build/smoke"]);
    assert_eq!(
        by_ctest(&project, &["--test-dir", "build/smoke", "-L", "callgrove"]),
        [("google".into(), "passed".into())]
    );
}

#[test]
fn a_hidden_catch2_case_does_not_run_with_its_namesake() {
    let lists = "add_executable(catch test.cc)
target_link_libraries(catch Catch2WithMain)
add_test(NAME catch COMMAND catch)";
    let source =
        "#include <catch2/catch.hpp>\nTEST_CASE(\"parse\") {}\nTEST_CASE(\"Parse\", \"[.][slow]\") { FAIL(); }";
    let project = configured("CXX", lists, &[("test.cc", source)]);
    assert_eq!(sorted(&project.json(&["record", "--ctest", "build"])["tests"]), "parse");
}

#[test]
fn a_build_folder_that_is_missing_or_copied_is_refused() {
    let project = configured("NONE", "", &[]);
    assert!(project.refusal(&["record", "--ctest", "absent"]).contains("cmake -B absent"));
    assert!(project.refusal(&["record", "--ctest", "build"]).contains("has no tests"));
    project.write("copy/CMakeCache.txt", project.read("build/CMakeCache.txt"));
    assert!(project.refusal(&["record", "--ctest", "copy"]).contains("another place"));
}
