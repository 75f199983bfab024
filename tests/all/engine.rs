//! `matrix`, `reduce`, `prioritize` and `score`, on files.

use serde_json::json;

use crate::common::Sandbox;

const COVERAGE: &str = "test,requirement,cost
T1,1,5\nT1,2,5
T2,1,10\nT2,2,10\nT2,3,10\nT2,5,10
T3,1,4\nT3,4,4\nT3,5,4
";

fn sandbox() -> Sandbox {
    Sandbox::with(&[
        ("c.csv", COVERAGE),
        ("faults.csv", "test,fault\nT1,leak\nT2,crash\n"),
        ("s.csv", "leak,9\ncrash,1\n"),
    ])
}

#[test]
fn prioritize_writes_an_order_that_score_reads() {
    let sandbox = sandbox();
    assert!(sandbox.text(&["prioritize", "c.csv", "-o", "order.txt"]).starts_with("CE 0.3789 before, 0.5789 after\n"));
    assert!(sandbox.read("order.txt").starts_with("T3\n"));
    assert_eq!(sandbox.text(&["prioritize", "c.csv", "-o", "-"]), sandbox.read("order.txt"));
    assert_eq!(sandbox.json(&["score", "c.csv", "--order", "order.txt"])["ce"], 55.0 / 95.0);
    assert_eq!(sandbox.json(&["prioritize", "c.csv", "--budget", "9s"])["order"], json!(["T3", "T1"]));
}

#[test]
fn faults_can_be_the_fitness() {
    let sandbox = sandbox();
    let result =
        sandbox.json(&["prioritize", "c.csv", "--fitness", "apfdc", "--faults", "faults.csv", "--severities", "s.csv"]);
    assert_eq!(result["order"], json!(["T1", "T2", "T3"]));
    assert_eq!(result["apfdc"], (9.0 * 16.5 + 9.0) / 190.0);
    assert!(sandbox.refusal(&["prioritize", "c.csv", "--fitness", "apfd"]).contains("needs --faults"));
}

#[test]
fn reduce_says_what_it_drops_and_loses() {
    let sandbox = sandbox();
    let result = sandbox.json(&["reduce", "c.csv", "--faults", "faults.csv", "--explain"]);
    assert_eq!([&result["tests"], &result["lost_faults"]], [&json!(["T2", "T3"]), &json!(["leak"])]);
    assert_eq!(
        [&result["cost"], &result["lower_bound"], &result["optimal"]],
        [&json!(14.0), &json!(14.0), &json!(true)]
    );
    assert_eq!(result["dropped"], json!([{"name": "T1", "cost": 5.0, "covered_by": ["T2"]}]));
    let text = sandbox.text(&["reduce", "c.csv"]);
    assert!(text.contains("T1: covered by T2\n") && text.contains("Cost 19 before, 14 after: 26.3% saved"), "{text}");
}

#[test]
fn matrix_reads_folded_stacks_and_converts() {
    let sandbox = Sandbox::with(&[("t.folded", "one;main;parse 3\none;main 1\ntwo;main;print 2\n")]);
    let matrix = sandbox.json(&["matrix", "t.folded"]);
    assert_eq!(matrix["requirements"], json!([["main", "parse"], ["main", "print"]]));
    assert_eq!([&matrix["tests"][1]["name"], &matrix["tests"][1]["covers"]], [&json!("two"), &json!([1])]);
    sandbox.text(&["matrix", "t.folded", "-o", "m.csv"]);
    assert_eq!(sandbox.json(&["matrix", "m.csv"]), matrix);
    assert_eq!(sandbox.text(&["matrix", "t.folded", "--requirement", "function", "--to", "lists"]), "1 2\n1 3\n");
}

#[test]
fn prerequisites_come_first_and_a_cycle_is_refused() {
    let suite = |first_after: &[&str]| {
        let withdraw = json!({"name": "withdraw", "cost": 1, "covers": [0], "after": ["deposit"]});
        let deposit = json!({"name": "deposit", "cost": 5, "covers": [], "after": first_after});
        json!({"requirements": [["pay"]], "tests": [withdraw, deposit]}).to_string()
    };
    let sandbox = Sandbox::with(&[("bank.json", &suite(&[])), ("cycle.json", &suite(&["withdraw"]))]);
    for command in ["reduce", "prioritize"] {
        assert_eq!(sandbox.text(&[command, "bank.json", "-o", "-"]), "deposit\nwithdraw\n");
    }
    assert_eq!(sandbox.text(&["prioritize", "bank.json", "--budget", "2", "-o", "-"]), "");
    assert!(sandbox.refusal(&["reduce", "cycle.json"]).contains("cycle of `withdraw`, `deposit`"));
}

#[test]
fn mistakes_say_what_to_do() {
    let sandbox = sandbox();
    sandbox.write("unknown.txt", "T1\n\nT9\n");
    sandbox.write("twice.txt", "T1\nT1\n");
    sandbox.write("stray.csv", "test,fault\nT9,leak\n");
    let cases: [(&[&str], &str); 7] = [
        (&["score", "c.csv", "--order", "unknown.txt"], "unknown.txt:3: the suite has no test named `T9`"),
        (&["score", "c.csv", "--order", "twice.txt"], "twice.txt:2: `T1` is already on line 1"),
        (&["score", "c.csv", "--faults", "stray.csv"], "stray.csv: test `T9` reveals faults but is not in the suite"),
        (&["reduce", "twice.txt"], "give --format"),
        (&["reduce", "c.csv", "--requirement", "call"], "drop --requirement"),
        (&["reduce", "c.csv", "--k", "0"], "--k must be from 1"),
        (&["prioritize", "c.csv", "--mutation-rate", "2"], "--mutation-rate must be from 0 to 1"),
    ];
    for (arguments, expected) in cases {
        let message = sandbox.refusal(arguments);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn options_read_from_toml_as_their_flags_are_spelled() {
    use callgrove::engine::{PrioritizeOptions, Prioritizer};

    let options: PrioritizeOptions =
        toml::from_str("algorithm = '2-optimal'\nbudget = '1m'\ntime-limit = '2s'").unwrap();
    let time_limit = Some(std::time::Duration::from_secs(2));
    let algorithm = Prioritizer::TwoOptimal;
    assert_eq!(options, PrioritizeOptions { algorithm, budget: Some(60.0), time_limit, ..Default::default() });
}

#[test]
fn a_guess_about_a_file_is_told_and_a_clean_file_needs_none() {
    for (file, text, guess) in [
        ("m.csv", "test,requirement,cost\na,x,2\n", ""),
        ("m.csv", "test,requirement,ms\na,x,2\n", "m.csv:1: took the column `ms` for the cost"),
        ("m.csv", "a,x,2\n", "took the third column for the cost"),
        ("m.csv", "login,auth\npay,billing\n", "m.csv:1: took `login,auth` for a header"),
        ("m.csv", "idle\na,r1\nb,r2\n", "m.csv:1: took this row for a title"),
        ("m.dense", "1 0 1\n0 1 1\n1 1 2\n", ""),
        ("m.dense", "1 0 7\n0 1 1\n5 1 0\n", ""),
        ("m.dense", "1 0 0\n0 1 0\n0 0 1\n", "m.dense:3: left out the last row and column"),
        ("m.dense", "1 0 1\n0 1 1\n1 1 1\n", "look like data"),
        ("m.dense", "1 1 2\n0 1 1\n1 1 2\n", "look like data"),
    ] {
        let said = String::from_utf8(Sandbox::with(&[(file, text)]).exits(0, &["matrix", file]).stderr).unwrap();
        assert!(said.contains(guess) && said.is_empty() == guess.is_empty(), "{text}: {said}");
    }
}

#[test]
fn faults_need_no_header_and_may_carry_their_severities() {
    let sandbox = Sandbox::with(&[
        ("m.csv", "test,requirement\nlogin,x\npay,y\n"),
        ("clean.csv", "test,fault\npay,crash\nlogin,leak\npay,hang\n"),
        ("bare.csv", "login,leak\npay,crash\npay,hang\n"),
        ("rated.csv", "test,fault,severity\npay,crash,9\nlogin,leak,2\npay,hang,\n"),
        ("s.csv", "leak,2\ncrash,9\n"),
    ]);
    let score = |flags: &[&str]| sandbox.json(&[&["score", "m.csv", "--faults"], flags].concat());
    assert_eq!(score(&["bare.csv"]), score(&["clean.csv"]));
    assert_eq!(score(&["rated.csv"]), score(&["clean.csv", "--severities", "s.csv"]));
}

#[test]
fn no_command_writes_over_an_input() {
    let sandbox = sandbox();
    sandbox.write("t.folded", "one;main 1\n");
    std::fs::hard_link(sandbox.path("c.csv"), sandbox.path("link.csv")).unwrap();
    for line in [
        "reduce c.csv -o ./c.csv",
        "reduce c.csv --faults faults.csv -o faults.csv",
        "prioritize c.csv --faults faults.csv --severities s.csv -o s.csv",
        "matrix c.csv -o link.csv",
        "report c.csv --costs s.csv -o s.csv",
        "tree --from t.folded -o t.folded",
    ] {
        assert!(sandbox.refusal(&Vec::from_iter(line.split(' '))).contains("is an input"), "{line}");
    }
    assert_eq!(sandbox.read("c.csv"), COVERAGE);
    let twice = sandbox.refusal(&["synth", "--faults", "1", "-o", "new.csv", "--faults-output", "./new.csv"]);
    assert!(twice.contains("two outputs"), "{twice}");
}

#[test]
fn a_dash_is_standard_output() {
    let sandbox = Sandbox::with(&[("t.folded", "one;main 1\n")]);
    for command in [&["matrix", "t.folded"][..], &["synth"], &["tree", "--from", "t.folded"]] {
        assert_eq!(sandbox.text(&[command, &["-o", "-"]].concat()), sandbox.text(command));
    }
    assert!(sandbox.refusal(&["study", "d.toml", "-o", "-"]).contains("ordinary file"));
    assert!(!sandbox.path("-").exists());
}
