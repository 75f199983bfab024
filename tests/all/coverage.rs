//! Line, block, edge and definition-use requirements, lcov, and the forecast.

use std::collections::BTreeSet;

use crate::project::{Project, names};

const GRADES: &str = r#"int grade(int score) {
  int bonus = 0;
  if (score > 90)
    bonus = 2;
  return score + bonus;
}
int pick(int n) {
  switch (n) {
  case 0: return 5;
  case 1: n += 3;
  case 2: n += 4;
    break;
  case 3: return 9;
  case 4: return 1;
  }
  return n;
}
void stop(int n) {
  if (n)
    exit(0);
  puts("on");
}
int main(int argc, char **argv) {
  if (IS(low)) grade(1);
  if (IS(high)) grade(99);
  if (IS(cases))
    for (int i = 1; i < 4; i++)
      pick(i);
  stop(IS(quits));
  return 0;
}
"#;
const TESTS: &str = "low high cases quits";

fn recorded() -> Project {
    let project = Project::native("gcc", GRADES, TESTS);
    project.text(&["record"]);
    project
}

/// The labels of what a test covers, without their file.
fn covers(project: &Project, kind: &str, test: &str) -> BTreeSet<String> {
    let matrix = project.json(&["matrix", "--requirement", kind]);
    let row = names(&matrix["tests"]).iter().position(|name| name == test).unwrap();
    let label = |index: &serde_json::Value| {
        let words = matrix["requirements"][index.as_u64().unwrap() as usize].as_array().unwrap();
        Vec::from_iter(words[1..].iter().map(|word| word.as_str().unwrap())).join(" ")
    };
    matrix["tests"][row]["covers"].as_array().unwrap().iter().map(label).collect()
}

#[test]
fn each_tests_lines_are_those_that_gcov_counts() {
    let project = recorded();
    let shell = |script: &str| project.program("sh").args(["-c", script]).output().unwrap().stdout;
    shell("gcc --coverage -w -include prelude.h -c main.c && gcc --coverage main.o -o counted");
    for test in TESTS.split(' ') {
        let listing = String::from_utf8(shell(&format!("rm -f *.gcda; ./counted {test}; gcov -t main.c"))).unwrap();
        let rows = listing.lines().map(|line| Vec::from_iter(line.splitn(3, ':').map(str::trim)));
        let ran = rows.filter(|row| row[0].starts_with(|it: char| it.is_ascii_digit()) && row[2] != "}");
        assert_eq!(covers(&project, "line", test), ran.map(|row| row[1].to_owned()).collect(), "{test}");
    }
}

#[test]
fn blocks_edges_and_pairs_tell_the_ways_through_a_function() {
    let project = recorded();
    let in_grade =
        |kind, test| Vec::from_iter(covers(&project, kind, test).into_iter().filter(|it| it.contains("grade")));
    assert_eq!(in_grade("block", "low"), ["1 grade block 1", "5 grade block 1"]);
    assert_eq!(in_grade("edge", "low"), ["1 grade entry", "3 grade branch 1.2"]);
    assert_eq!(in_grade("edge", "high"), ["1 grade entry", "3 grade branch 1.1"]);
    let pairs = |bonus| ["3 grade score from line 1", bonus, "5 grade score from line 1"];
    assert_eq!(in_grade("def-use", "low"), pairs("5 grade bonus from line 2"));
    assert_eq!(in_grade("def-use", "high"), pairs("5 grade bonus from line 4"));
    // `high` runs every line of `grade`, but not every edge.
    assert_eq!(project.json(&["reduce", "--requirement", "edge"])["tests"].as_array().unwrap().len(), 4);

    project.text(&["matrix", "-o", "all.info"]);
    let lcov = project.read("all.info");
    let records: Vec<_> = lcov.split_terminator("end_of_record\n").collect();
    assert_eq!(records.len(), 4);
    for line in
        ["TN:low", "SF:main.c", "FNDA:1,grade", "FNDA:0,pick", "DA:4,0", "DA:5,1", "BRDA:3,0,0,0", "BRDA:3,0,1,1"]
    {
        assert!(records[0].lines().any(|it| it == line), "{line} in {}", records[0]);
    }
}

#[test]
fn a_recording_without_edges_is_refused() {
    let project = Project::native("gcc", GRADES, TESTS);
    project.text(&["record", "--precision", "function"]);
    for command in [&["matrix", "--requirement", "line"][..], &["matrix", "--to", "lcov"], &["select", "--diff"]] {
        assert!(project.refusal(command).contains("record --precision edge"));
    }
    let gaps = project.json(&["gaps", "--all"]);
    assert!(gaps["gaps"] == serde_json::json!([]) && gaps["doubts"][0].as_str().unwrap().contains("--precision edge"));
}

#[test]
fn a_function_in_two_binaries_is_one_requirement_and_test_code_is_none() {
    let project = Project::cargo(
        "pub fn half(n: u32) -> u32 {\n if n > 9 { 5 } else { n / 2 }\n}\n#[test]\nfn inside() {\n half(4);\n}\n",
    );
    project.write("tests/outer.rs", "#[test]\nfn outside() {\n demo::half(4);\n}\n");
    project.text(&["record"]);
    assert_eq!(Vec::from_iter(covers(&project, "line", "inside")), ["2", "3"]);
    for kind in ["line", "block", "edge"] {
        let tests = &project.json(&["matrix", "--requirement", kind])["tests"];
        assert_eq!(tests[0]["covers"], tests[1]["covers"], "{kind}");
    }
}

#[test]
fn the_forecast_is_the_mean_share_of_tests_plain_and_by_history() {
    let project = recorded();
    let plain = project.json(&["forecast"]);
    // `grade` has two of the four tests, `pick` one, and `stop` and `main` all.
    assert_eq!(plain["plain"]["tests"], (2.0 + 1.0 + 4.0 + 4.0) / 16.0);
    assert!(plain["weighted"].is_null());

    project.commit();
    for edits in [&[("= 2", "= 3")][..], &[("= 3;\n  return", "= 4;\n\n\n  return"), ("return 9", "return 8")]] {
        edits.iter().for_each(|(old, new)| project.edit("main.c", old, new));
        project.commit();
    }
    project.edit("main.c", "int grade", "\n\n\n\n\n\n\n\nint grade");
    project.ran();
    let forecast = project.json(&["forecast"]);
    assert_eq!(forecast["weighted"]["tests"], (2.0 * 0.5 + 0.25) / 3.0);
    assert_eq!(forecast["by_commit"]["tests"], (0.5 + 0.75) / 2.0);
    assert!(project.text(&["forecast"]).contains("grade (main.c:9)"));
}
