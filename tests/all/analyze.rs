//! `analyze`, against SciPy and scikit-learn, and on tables that give nothing to test.

use serde_json::{Value, json};

use crate::common::Sandbox;

const RESULTS: &str = include_str!("../../testdata/analysis/results.csv");

fn reference() -> Value {
    serde_json::from_str(include_str!("../../testdata/analysis/reference.json")).unwrap()
}

fn analysis(table: &str, arguments: &[&str]) -> Value {
    Sandbox::with(&[("r.csv", table)]).json(&[&["analyze", "r.csv"], arguments].concat())
}

/// Every number in `expected` is in `found`, at the same place.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| assert_holds(&found[key], value, &format!("{place}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{place}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_holds(&found[index], item, &format!("{place}.{index}")));
        }
        _ => assert!(is_close(found, expected), "{place} is {found}, not {expected}"),
    }
}

fn is_close(found: &Value, expected: &Value) -> bool {
    found
        .as_f64()
        .zip(expected.as_f64())
        .is_some_and(|(found, expected)| (found - expected).abs() <= 1e-7 * expected.abs())
}

#[test]
fn statistics_match_scipy() {
    assert_holds(&analysis(RESULTS, &[]), &reference()["exact"], "");
}

#[test]
fn small_samples_get_scipys_exact_p() {
    let rows = [("a", "1.1 2.2 3.3 7.7"), ("b", "2.5 4.4 5.5 6.6 8.8 9.9 10 11 12 13")];
    let rows = rows.iter().flat_map(|(name, values)| values.split(' ').map(move |value| format!("{name},{value}\n")));
    let found = analysis(&format!("x,ce\n{}", String::from_iter(rows)), &[]);
    assert_holds(&found["pairwise"]["x"], &json!([{"u": 5, "p": 36.0 / 1001.0}]), "");
}

#[test]
fn trees_match_scikit_learn() {
    let (found, reference) = (analysis(RESULTS, &[]), reference());
    let (mut pending, mut nodes) = (vec![&found["regression_tree"]], 0);
    while let Some(node) = pending.pop() {
        assert!(reference["tree_means"].as_array().unwrap().iter().any(|mean| is_close(&node["mean"], mean)), "{node}");
        pending.extend(node["children"].as_array().unwrap());
        nodes += 1;
    }
    assert!(nodes >= 11, "{nodes}");
    for (factor, share) in reference["importance"].as_object().unwrap() {
        assert!((found["importance"][factor].as_f64().unwrap() - share.as_f64().unwrap()).abs() < 0.03, "{factor}");
    }
    let recommended = &found["prediction"]["recommended"]["setting"];
    assert_eq!((&recommended["algorithm"], &recommended["population"]), (&json!("genetic"), &json!("100")));
    // The table was made with noise of 0.015.
    assert!((0.013..0.04).contains(&found["prediction"]["cross_validation"]["rmse"].as_f64().unwrap()));
}

#[test]
fn untried_settings_are_predicted_only_where_their_factors_apply() {
    let mut table = String::from("suite,algorithm,size,rate,ce\n");
    for (suite, base) in [("p", 0.2), ("q", 0.6)] {
        for noise in [0.0, 0.001] {
            table += &format!("{suite},greedy,,,{}\n", base + noise);
            for (size, rate) in
                (1..=4).flat_map(|size| (1..=4).map(move |rate| (size, rate))).filter(|&cell| cell != (2, 3))
            {
                table += &format!("{suite},genetic,{size},{rate},{}\n", base + noise + f64::from(size + rate) / 100.0);
            }
        }
    }
    let prediction = &analysis(&table, &["--predict", "size=1,rate=1,suite=q"])["prediction"];
    assert_eq!(prediction["untried"].as_array().unwrap().len(), 1);
    assert_eq!(prediction["untried"][0]["setting"], json!({"algorithm": "genetic", "size": "2", "rate": "3"}));
    for (kind, truth) in [("untried", 0.45), ("requested", 0.62)] {
        assert!((prediction[kind][0]["predicted"].as_f64().unwrap() - truth).abs() < 0.012, "{prediction}");
    }
    let relative = analysis(&table, &["--relative", "--where", "algorithm=greedy", "--where", "algorithm=genetic"]);
    assert_holds(&relative["values"]["algorithm"][0], &json!({"mean": -0.0805}), "");
    let lowest = analysis(&table, &["--minimize", "--factors", "algorithm"]);
    assert_eq!(lowest["prediction"]["recommended"]["setting"], json!({"algorithm": "greedy"}));
}

#[test]
fn a_kind_of_requirement_is_given_and_not_chosen() {
    let rows = "s,path,greedy,0.3\ns,path,greedy,0.30000000000000004\ns,path,original,0.1\n\
        s,function,greedy,0.9\ns,function,original,0.7\n";
    let table = format!("suite,requirement,algorithm,ce\n{}", rows.repeat(10));
    let found = analysis(&table, &["--relative"]);
    assert_holds(&found["values"]["algorithm"], &json!([{"mean": 0}, {"mean": -0.2}]), "");
    assert_holds(&found["prediction"]["recommended"], &json!({"predicted": 0}), "");
    assert_eq!(analysis(&table, &[])["prediction"]["recommended"]["setting"], json!({"algorithm": "greedy"}));
}

#[test]
fn thin_tables_get_explanations() {
    for (table, reason) in [
        ("x,ce\na,1\n", "it is a in every row"),
        ("x,ce\n1,1\n2,2\n", "fewer than three rows"),
        ("x,ce\n1,1\n2,2\n3,4\n", "only one row"),
        ("x,ce\n,1\n,2\n,4\n", "column is empty"),
        ("x,ce\na,0.1\na,0.1\na,0.1\nb,0.1\nb,0.1\nc,0.1\nc,0.1\n", "response is the same"),
        ("x,ce\na,0.1\na,0.1\na,0.1\nb,0.7\nb,0.7\nb,0.7\n", "no noise"),
    ] {
        let sandbox = Sandbox::with(&[("r.csv", table)]);
        let arguments = ["analyze", "r.csv", "--factors", "x", "-o", "r.html"];
        let (text, json) = (sandbox.text(&arguments), sandbox.json(&arguments));
        assert!(text.contains(reason) && json["anova"]["x"]["reason"].as_str().unwrap().contains(reason), "{text}");
        assert!(!(text + &sandbox.read("r.html")).contains("NaN") && !json.to_string().contains("null"), "{table}");
    }
}

#[test]
fn a_spreadsheets_copy_and_shards_give_the_same_answer() {
    let clean = analysis(RESULTS, &[]);
    let saved =
        format!("\u{feff}My study\r\n\r\n{}", RESULTS.replace(',', ";").replace('.', ",").replace('\n', "\r\n"));
    assert_eq!(analysis(&saved, &["--response", "CE"]), clean);
    let lines: Vec<_> = RESULTS.lines().collect();
    let sandbox = Sandbox::with(&[
        ("a.csv", &lines[..40].join("\n")),
        ("b.csv", &[&lines[..1], &lines[40..]].concat().join("\n")),
    ]);
    assert_eq!(sandbox.json(&["analyze", "a.csv", "b.csv"]), clean);
}

#[test]
fn a_row_of_totals_and_a_second_spelling_are_pointed_out() {
    let found = analysis(&format!("{RESULTS}Greedy,20,swap,0.8,1\nTotal,5000,,75.2,80\n"), &[]);
    assert_eq!(found["rows"], 91);
    let notes = found["notes"].to_string();
    assert!(notes.contains("Line 93 is a row of totals") && notes.contains("`greedy` and `Greedy`"), "{notes}");
    assert_eq!(analysis("x,ce\na,1\nb,2\na,4\n,7\n", &[])["rows"], 3);
    assert_eq!(analysis(&format!("{RESULTS}total,20,swap,0.8,1\n"), &[])["rows"], 91);
}

#[test]
fn faults_are_named() {
    let sandbox = Sandbox::with(&[("r.csv", "x,ce\na,1\nb,high\n"), ("ok.csv", RESULTS)]);
    assert!(sandbox.refusal(&["analyze", "r.csv", "--factors", "x"]).contains("r.csv:3: `high`"));
    assert!(sandbox.refusal(&["analyze", "r.csv", "--response", "apfd"]).contains("there are x, ce"));
    assert!(sandbox.refusal(&["analyze", "ok.csv", "r.csv"]).contains("columns differ"));
    assert!(sandbox.refusal(&["analyze", "ok.csv", "--predict", "mutation=flip"]).contains("no row has that value"));
    assert!(sandbox.refusal(&["analyze", "ok.csv", "-o", "./ok.csv"]).contains("is an input"));
}

#[test]
fn random_small_tables_never_give_nan() {
    use callgrove::study::{Analysis, Dataset, Question};
    use rand::{RngExt, SeedableRng, seq::IndexedRandom};
    let (sandbox, mut random) = (Sandbox::new(), rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1));
    let numbers = ["0", "-0", "1", "1", "0.1", "-3", "1e99", "1e-300", "1.0000000000000002", ""];
    let mut analysed = 0;
    for _ in 0..150 {
        let mut table = String::from("suite,a,b,seconds,ce\n");
        let pools = [&["p", "q", ""][..], &["x", "y", "<z>", "NA"], &numbers, &numbers, &numbers];
        let pools = pools
            .map(|pool| Vec::from_iter((0..random.random_range(1..5)).map(|_| *pool.choose(&mut random).unwrap())));
        for _ in 0..random.random_range(1..20) {
            table += &(pools.each_ref().map(|pool| *pool.choose(&mut random).unwrap()).join(",") + "\n");
        }
        sandbox.write("r.csv", &table);
        let question = Question { factors: ["suite", "a", "b"].map(String::from).into(), ..Question::about("ce") };
        let Ok(data) = Dataset::read(&[sandbox.path("r.csv")], &question) else { continue };
        let (analysis, mut page) = (Analysis::of(&data, 1), Vec::new());
        callgrove::report::analysis_page(&data, &analysis, &mut page).unwrap();
        let (page, json) = (String::from_utf8(page).unwrap(), serde_json::to_string(&analysis).unwrap());
        assert!(
            !json.contains("null") && !page.contains("NaN") && !page.contains("inf ") && !page.contains("<z>"),
            "{table}{json}"
        );
        analysed += 1;
    }
    assert!(analysed > 100);
}
