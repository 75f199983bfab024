//! `report`: what the page says, and how it behaves in a browser.

use callgrove::engine::Control;
use callgrove::matrix::MatrixBuilder;
use callgrove::report::{Context, Gap, suite_page};
use callgrove::store::{Chosen, Selection};
use callgrove::study::Overview;

use crate::common::Sandbox;

const SCRIPT: &str = "</script><script>injected=1</script><!--";

/// Trees with awkward names, and enough tests and nodes to fold a table and to need packed numbers of two digits.
fn sandbox() -> Sandbox {
    let mut stacks = format!("first;parse;<T as Trait>::f 1\n<img src=x>;{SCRIPT};<T as Trait>::f 1\n");
    (0..40).for_each(|index| stacks += &format!("filler;wide;leaf{index} 1\n"));
    (0..12).for_each(|index| stacks += &format!("copy\\u{{1}}{index};wide;leaf39 1\n"));
    Sandbox::with(&[("suite.folded", &stacks)])
}

#[test]
fn the_answers_are_those_of_the_papers_example() {
    let mut builder = MatrixBuilder::default();
    for (name, cost, covers) in [("T1", 5.0, "12"), ("T2", 10.0, "1235"), ("T3", 4.0, "145")] {
        let covers: Vec<_> = covers.chars().map(|id| builder.requirement([id.to_string()])).collect();
        builder.test(name, cost, covers, &[]);
    }
    let matrix = builder.finish().unwrap();
    let selected = vec![Chosen { name: "T2".into(), reason: "calls <T as Trait>::f".into(), seconds: None }];
    let context = Context {
        title: "paper".into(),
        is_timed: true,
        selection: Some(Selection {
            total: 3,
            selected,
            unaffected: 2,
            unaffected_seconds: 9.0,
            ..Selection::default()
        }),
        gaps: Some(vec![Gap {
            kind: "function".into(),
            file: "src/a.rs".into(),
            line: 7,
            function: "a::unused".into(),
        }]),
    };
    let mut page = Vec::new();
    suite_page(&Overview::of(&matrix, None, &Control::default()).unwrap(), &context, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    for expected in [
        // 36/95 and 55/95.
        "CE goes from 0.379 to 0.579",
        // T1 takes 5 of 19 seconds.
        "26% of the time",
        "T2 covers 100% of what T1 does",
        "T1 covers 50% of what T2 does",
        "<strong>1 of 3 tests</strong>Skipping the unaffected tests saved 9.00\u{a0}s",
        "2 unaffected",
        "calls &#60;T as Trait&#62;::f",
        "src/a.rs:7",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_stores_page_has_its_trees_and_last_change() {
    let program = "int left(void) { return 0; }\nint right(void) { return 0; }\n\
                   int main(int count, char **words) { return count > 1 ? right() : left(); }\n";
    let config = "build = 'cc -g -o app app.c'\n[[test]]\nname = 'goes-left'\ncommand = ['./app']\n\
                  [[test]]\nname = 'goes-right'\ncommand = ['./app', 'x']\n";
    let sandbox = Sandbox::with(&[("app.c", program), ("callgrove.toml", config)]);
    sandbox.text(&["record"]);
    sandbox.write("app.c", program.replace("right(void) { return 0;", "right(void) { int zero = 0; return zero;"));
    sandbox.text(&["run"]);
    let page = sandbox.text(&["report", "-o", "-"]);
    assert!(page.contains("<strong>1 of 2 tests</strong>") && page.contains("app.c:2"));
    let (_, selection) = page.split_once(r#"<section id="selection">"#).unwrap();
    assert!(selection.contains(">goes-right</a>") && !selection.contains(">goes-left</a>"));
}

#[test]
fn names_stay_text() {
    let sandbox = sandbox();
    let page = sandbox.text(&["report", "suite.folded", "--title", SCRIPT, "-o", "-"]);
    assert_eq!((page.matches("<script").count(), page.matches("</script").count()), (2, 2));
    assert!(!page.contains("<img") && !page.contains("<!--"));
}

#[test]
fn empty_and_costless_suites_have_a_page() {
    for matrix in
        ["test,requirement\na,\n", "test,requirement,cost\na,1,0\nb,1,0\n", "test,requirement,cost\na,,5\nb,1,0\n"]
    {
        let sandbox = Sandbox::with(&[("m.csv", matrix)]);
        sandbox.text(&["report", "m.csv"]);
        let page = sandbox.read("callgrove-report.html");
        assert!(page.contains("Tests that add nothing") && !page.contains("NaN") && !page.contains("inf×"), "{matrix}");
    }
}

#[cfg(all(feature = "system-tests", unix))]
#[test]
fn the_page_works_in_chromium() {
    use std::os::unix::fs::MetadataExt;

    let sandbox = sandbox();
    let page = sandbox.text(&["report", "suite.folded", "-o", "-"]);
    let driver = format!("<script type=module>{}</script></body>", include_str!("../../testdata/report/drive.js"));
    sandbox.write("page.html", page.replace("</body>", &driver));
    let mut chromium = sandbox.program("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    // Chromium's sandbox refuses to start as root.
    chromium.args((sandbox.root().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    let output =
        chromium.arg(format!("file://{}", sandbox.path("page.html").display())).output().expect("chromium is on PATH");
    let dom = String::from_utf8(output.stdout).unwrap();
    let seen = dom.split_once("<body>SEEN ").and_then(|(_, rest)| rest.split_once('<'));
    let (seen, _) = seen.unwrap_or_else(|| panic!("a script failed: {}", String::from_utf8_lossy(&output.stderr)));
    let mut seen: serde_json::Value = serde_json::from_str(seen).unwrap();
    assert_eq!(seen["cells"].take().as_array().unwrap().len(), 46);
    assert!(seen["themeChange"].take().as_u64().unwrap() > 200);
    let method = "<T as Trait>::f";
    let expected = serde_json::json!({
        "cells": null,
        "themeChange": null,
        "afterArrows": {"chosen": SCRIPT, "tests": ["<img src=x>"], "trail": ["Whole suite"]},
        "zoomedCells": [SCRIPT, method],
        "afterEscape": ["Whole suite"],
        "matches": [method],
        "afterSearch": {"chosen": method, "tests": ["first", "<img src=x>"], "trail": ["Whole suite"]},
        "oneTest": ["<img src=x>", SCRIPT, method],
        "lastLeaf": 13,
        "hiddenRows": 0,
        "saved": ["requirements-covered-against-time.svg", "call-tree.svg", "overlap-among-the-slowest-tests.svg"],
        "loaded": 0,
        "injected": false,
    });
    assert_eq!(seen, expected);
}
