//! Campaigns against functions, and the parts of one against plain readings of their rules.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;

use proptest::{prop_assert, proptest};
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::domain::Domain;
use super::*;
use crate::engine::Random;

const MIXED: &str = r#"command = ["sim", "{n}", "--x={x}", "{mode}"]
[[parameter]]
name = "n"
int = [-500, 499]
[[parameter]]
name = "x"
float = [0, 1]
[[parameter]]
name = "mode"
choice = ["a", "b", 3]
"#;

fn parse(source: &str) -> crate::Result<Spec> {
    Spec::parse(source, Path::new("breed.toml"))
}

fn integers(count: usize, high: u32) -> Spec {
    let words: String = (0..count).map(|index| format!(", '{{p{index}}}'")).collect();
    let tables: String = (0..count).map(|it| format!("[[parameter]]\nname = 'p{it}'\nint = [0, {high}]\n")).collect();
    parse(&format!("command = ['sim'{words}]\n{tables}")).unwrap()
}

fn campaign(spec: &Spec, model: fn(&[Value]) -> (Outcome, Vec<u64>), options: Options) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { store: options.store.or(Some(folder.path().to_owned())), ..options };
    simulate(spec, model, &options, &|_| {}).unwrap()
}

fn budget(executions: usize) -> Options {
    Options { executions: Some(executions), seed: 1, ..Options::default() }
}

fn inputs(report: &Report) -> Vec<&[u64]> {
    (0..report.executions).map(|fossil| report.record.input(fossil)).collect()
}

/// Exit 1 needs one value in a hundred. Exit 2 needs that of three parameters, and each is a new path.
fn needles(values: &[Value]) -> (Outcome, Vec<u64>) {
    let holds = |&(at, tens): &(usize, u64)| values[at].as_u64().unwrap() / 10 == tens;
    let depth = [(2, 31), (0, 77), (3, 58)].into_iter().take_while(holds).count() as u64;
    (
        Outcome::Exit(if holds(&(1, 42)) {
            1
        } else if depth == 3 {
            2
        } else {
            0
        }),
        vec![depth],
    )
}

#[test]
fn breeding_finds_what_random_testing_misses() {
    let spec = integers(4, 999);
    let random = campaign(&spec, needles, Options { strategy: Strategy::Random, ..budget(5000) });
    assert_eq!(random.failures.len(), 1);
    for fossils in [Fossils::Sample, Fossils::Grid] {
        let bred = campaign(&spec, needles, Options { fossils, ..budget(5000) });
        assert!(bred.record.failing() > 10 * random.record.failing());
        let words: Vec<_> = bred.failures.iter().map(|failure| &failure.triggers[0].when).collect();
        assert_eq!(words, ["p1 is 420 to 429", "p0 is 770 to 779 and p2 is 310 to 319 and p3 is 580 to 589"]);
    }
}

#[test]
fn a_seed_gives_one_record_on_any_number_of_workers() {
    let run = |jobs, seed| {
        let options = Options { jobs: NonZeroUsize::new(jobs), seed, fossils: Fossils::All, ..budget(400) };
        campaign(&integers(4, 999), needles, options)
    };
    assert_eq!(inputs(&run(1, 1)), inputs(&run(5, 1)));
    assert_ne!(inputs(&run(1, 1)), inputs(&run(1, 2)));
}

#[test]
fn a_small_space_is_run_once_over_across_resumptions() {
    let diagonal: fn(&[Value]) -> _ = |values| (Outcome::Exit((values[0] == values[1]).into()), Vec::new());
    for strategy in [Strategy::Genetic, Strategy::Random] {
        let folder = tempfile::tempdir().unwrap();
        let options = |executions| Options { strategy, store: Some(folder.path().into()), ..budget(executions) };
        let [first, second] = [150, 9999].map(|it| campaign(&integers(2, 19), diagonal, options(it)));
        assert_eq!((second.resumed, second.executions, second.stop), (150, 400, Stop::Exhausted));
        assert_eq!(inputs(&second)[..150], inputs(&first));
        assert_eq!((HashSet::<_>::from_iter(inputs(&second)).len(), second.failures[0].count), (400, 20));
    }
}

#[test]
fn the_oracle_spends_executions_on_failures_and_knows_them() {
    let [plain, advised] =
        [false, true].map(|oracle| campaign(&integers(4, 999), needles, Options { oracle, ..budget(900) }));
    assert!(2 * advised.record.failing() > 3 * plain.record.failing());
    let Accuracy { held_out, overall, on_errors, .. } = advised.oracle.unwrap();
    assert!(held_out == 180 && overall > Some(0.85) && on_errors > Some(0.9), "{:?}", advised.oracle);
    let real = |fossil| needles(&advised.record.spec.values(advised.record.input(fossil))).0;
    assert_eq!(Vec::from_iter((0..900).map(real)), advised.record.outcomes());
}

#[test]
fn accuracy_per_error_weighs_a_rare_kind_as_a_common_one() {
    let spec = integers(1, 999);
    let record_of = |fossils: &[(u64, u8)]| {
        let mut record = Record::new(&spec);
        for &(level, status) in fossils {
            record.add(&[level], Outcome::Exit(status), 0.0, &[]);
        }
        record
    };
    let oracle = Oracle::trained_on(&record_of(&[(100, 0), (900, 1)].repeat(20)), 1);
    let exam = record_of(&[(100, 0), (900, 1), (900, 1), (900, 1), (900, 2)]);
    let expected = Accuracy { held_out: 5, overall: Some(0.8), on_errors: Some(0.75), per_error: Some(0.5) };
    assert_eq!(oracle.accuracy_on(&exam), Some(expected));
    assert_eq!(oracle.accuracy_on(&Record::new(&integers(2, 999))), None);
}

#[test]
fn hangs_are_found_but_not_sought() {
    let hangs: fn(&[Value]) -> _ =
        |values| (if values[0].as_u64() > Some(989) { Outcome::Timeout } else { Outcome::PASSED }, Vec::new());
    let report = campaign(&integers(3, 999), hangs, budget(2000));
    assert!((1..120).contains(&report.failures[0].count), "{}", report.failures[0].count);
}

#[test]
fn triggers_name_each_region_and_no_bystander() {
    let (spec, random) = (parse(MIXED).unwrap(), &mut Random::seed_from_u64(1));
    let mut record = Record::new(&spec);
    for _ in 0..4000 {
        let input = [random.random_range(0..100) * 10, spec.domains[1].draw(random), random.random_range(0..3)];
        let fails = input[0] < 100 || input[0] >= 900 && input[2] != 1;
        record.add(&input, Outcome::Exit(fails.into()), 0.0, &[]);
    }
    let triggers = triggers::of(&record, Outcome::Exit(1));
    let words: Vec<_> = triggers.iter().map(|trigger| (&*trigger.when, trigger.passed)).collect();
    assert_eq!(words, [("n is at most -410", 0), ("n is at least 400 and mode is a or 3", 0)]);
    assert_eq!(triggers[0].failed + triggers[1].failed, record.failing());
}

#[test]
fn braces_that_name_no_parameter_stay_text() {
    let spec = parse(&MIXED.replace(r#""{mode}""#, r#""{mode}{n}", '{"a":{"b":{n}}} {{n}} {} {1}', """#)).unwrap();
    assert_eq!(
        spec.words(&[0, 300_000_000, 2]),
        ["sim", "-500", "--x=0.3", "3-500", r#"{"a":{"b":-500}} {n} {} {1}"#, ""]
    );
}

#[test]
fn a_faulty_spec_is_refused_with_its_line() {
    let cases = [
        ("\"{n}\"", "\"{m}\"", ":1: there is no parameter named `m`"),
        ("\"{n}\"", "\"n\"", ":2: `n` is not used"),
        ("\"sim\", ", "", ":1: the command must start with a program"),
        ("[-500, 499]", "[5, 1]", ":2: `n` needs `int = [low, high]`"),
        ("[0, 1]", "[0, inf]", ":5: `x` needs `float"),
        ("name = \"x\"", "name = \"n\"", ":5: there is already a parameter"),
        ("3]", "\"a\"]", ":8: `mode` has the choice \"a\" twice"),
        ("3]", "3]\nint = [1, 2]", ":8: `mode` needs exactly one of"),
        ("float", "real", ":7: unknown field `real`"),
        ("[\"sim\", \"{n}\", \"--x={x}\", \"{mode}\"]", "\"sim {n}\"", "No shell is used"),
    ];
    for (old, new, message) in cases {
        let error = parse(&MIXED.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_mangled_spec_never_panics() {
    let random = &mut Random::seed_from_u64(1);
    let scraps = ["{", "}", "\"", "-", "9", "e308", "é", "\n", ",", "[", "]", "nan", "\\u0000", ""];
    for _ in 0..3000 {
        let mut letters: Vec<_> = MIXED.chars().map(String::from).collect();
        for _ in 0..random.random_range(1..3) {
            letters[random.random_range(0..MIXED.len())] = scraps[random.random_range(0..scraps.len())].into();
        }
        if let Ok(spec) = parse(&letters.concat()) {
            let input: Vec<_> = spec.domains.iter().map(|domain| domain.landmark(random)).collect();
            assert!(spec.admits(&input) && spec.words(&input).iter().all(|word| !word.contains('\0')));
        }
    }
}

#[test]
fn the_widest_ranges_reach_both_ends() {
    let ints = Domain::Int { low: i64::MIN, high: i64::MAX };
    assert_eq!([ints.value(0), ints.value(ints.level_at(1.0))], [i64::MIN, i64::MAX]);
    let floats = Domain::float(f64::MIN, f64::MAX);
    assert_eq!([0, floats.last() / 2, floats.last()].map(|level| floats.value(level)), [f64::MIN, 0.0, f64::MAX]);
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn float_levels_are_distinct_values_in_range(low in -1e6..1e6_f64, scale in -20..20, width in -16..3, share in 0.0..1.0) {
        let low = low * 10_f64.powi(scale);
        let high = low + low.abs() * 10_f64.powi(width);
        let domain = Domain::float(low, high);
        for level in [0, domain.level_at(share), domain.last().saturating_sub(1)].into_iter().filter(|&it| it < domain.last()) {
            let [this, next] = [level, level + 1].map(|level| domain.value(level).as_f64().unwrap());
            prop_assert!(low <= this && this < next && next <= high);
        }
    }
}
