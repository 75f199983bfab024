//! The published selection techniques side by side, and the estimate from text.

use crate::project::{Project, sorted};

/// Harrold's example: t1 = ABDEFGHI, t2 = ABDEGHI, t3 = ABDH, t4 = ACDH.
const HARROLD: &str = "#define STEP 1
int example(int a, int d, int e, int h) {
  int x = 0;
  if (a) {
    x += 2;
  } else {
    x += 3;
  }
  if (d) {
    if (e) {
      x += 6;
    }
    x += 7;
  }
  if (h) {
    x += 9;
  }
  return x;
}
int main(int argc, char **argv) {
  int t = argv[1][1] - '0';
  example(t < 4, t < 3, t < 2, t < 3);
}
";
const ALL: &str = "t1 t2 t3 t4";

#[test]
fn harrolds_table_holds_for_a_compiled_program() {
    let project = Project::native("gcc", HARROLD, ALL);
    project.ran();
    let copied = "    if (h) {\n      x += 10;\n    } else {\n      x += 11;\n    }\n  } else {\n    if (h) {\n      x += 9;\n    }\n  }\n";
    for (old, new, expected) in [
        ("x += 3", "x += 4", [ALL, "t4", "t4", "t4", "t4"]),
        ("6;\n    }\n", "6;\n    }\n    else {\n      x += 10;\n    }\n", [ALL, "t1 t2", "t2", "t2", "t2"]),
        ("  }\n  if (h) {\n    x += 9;\n  }\n", copied, [ALL, ALL, ALL, "t1 t2", ""]),
    ] {
        project.edit("main.c", old, new);
        let comparison = project.json(&["select", "--compare"]);
        let tests = |technique: &serde_json::Value| {
            Vec::from_iter(technique["tests"].as_array().unwrap().iter().map(|it| it.as_str().unwrap())).join(" ")
        };
        let found: Vec<_> = comparison["techniques"].as_array().unwrap().iter().map(tests).collect();
        // The table has no column for data flow, and in the last row that depends on which copy the diff calls new.
        let columns = if expected[4].is_empty() { 4 } else { 5 };
        assert_eq!(found[..columns], expected[..columns], "{new}");
        project.write("main.c", HARROLD);
    }
}

#[test]
fn an_estimate_needs_no_build_and_says_what_it_is() {
    let project = Project::native("gcc", HARROLD, ALL);
    project.ran();
    project.commit();
    let estimate = |revision: &[&str]| sorted(&project.json(&[&["select", "--diff"], revision].concat())["selected"]);
    project.edit("main.c", "x += 7;", "x += 7; // Why.");
    assert_eq!(estimate(&[]), "");
    project.edit("main.c", "x += 6", "x += undeclared");
    assert_eq!((estimate(&[]), estimate(&["HEAD"])), ("t1".into(), "t1".into()));
    assert!(String::from_utf8_lossy(&project.exits(0, &["select", "--diff"]).stderr).contains("estimate"));

    project.edit("main.c", "undeclared", "60");
    project.ran();
    assert_eq!((estimate(&[]), estimate(&["HEAD"])), (String::new(), "t1".into()));
    project.edit("main.c", "STEP 1", "STEP 2");
    assert_eq!(estimate(&[]), ALL);
}
