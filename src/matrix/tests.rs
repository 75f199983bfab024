use super::*;
use crate::tree::{Forest, Frame, FrameId, NodeId, Outcome, TestTree, TreeBuilder};

/// Each test is its paths, such as `"ab ac"`. A letter is a function, and a capital is test code.
fn forest(tests: &[(&str, Outcome)]) -> Forest {
    let frame = |letter: char| Frame { name: letter.into(), source: None, is_test_code: letter.is_uppercase() };
    let test = |(index, &(paths, outcome)): (usize, &(&str, Outcome))| {
        let mut builder = TreeBuilder::default();
        for path in paths.split(' ') {
            path.bytes().fold(NodeId::ROOT, |node, letter| builder.call(node, FrameId(letter.into())));
        }
        TestTree {
            name: index.to_string(),
            outcome,
            seconds: 0.5,
            after: vec![],
            doubts: vec![],
            tree: builder.finish(),
        }
    };
    Forest { frames: ('\0'..='z').map(frame).collect(), tests: tests.iter().enumerate().map(test).collect() }
}

fn labels(matrix: &Matrix, test: usize) -> String {
    let mut labels: Vec<_> = matrix.covers(test).iter().map(|&id| matrix.label(id).concat()).collect();
    labels.sort();
    labels.join(" ")
}

#[test]
fn test_code_is_spliced_out_of_every_kind() {
    // `a` is a leaf under U but not under T, and `c` calls only test code.
    let forest = forest(&[("TaVb TUa Tc TcV", Outcome::Passed), ("Ta", Outcome::Passed), ("T", Outcome::Passed)]);
    let kinds = [
        (RequirementKind::Path, ["ab c", "a", ""]),
        (RequirementKind::Call, ["<test>a <test>c ab", "<test>a", ""]),
        (RequirementKind::Function, ["a b c", "a", ""]),
    ];
    for (kind, expected) in kinds {
        let matrix = Matrix::from_forest(&forest, kind).unwrap();
        assert_eq!([0, 1, 2].map(|test| labels(&matrix, test)), expected);
        assert_eq!(matrix.requirement_count(), 3);
    }
    assert!(Matrix::from_forest(&forest, RequirementKind::DefUse).unwrap_err().to_string().contains("def-use"));
}

#[test]
fn failed_tests_stay_and_ignored_ones_go() {
    let mut forest = forest(&[("a", Outcome::Ignored), ("b", Outcome::Failed), ("b", Outcome::Timeout)]);
    forest.tests[1].after = vec!["0".into(), "2".into()];
    let matrix = Matrix::from_forest(&forest, RequirementKind::Path).unwrap();
    assert_eq!((matrix.names_of(&matrix.sequence().arrange(&[0])), matrix.requirement_count()), (vec!["2", "1"], 1));
}

/// Each test is a letter, followed by the letters of its prerequisites.
fn sequence(tests: &str) -> crate::Result<Sequence> {
    let tests: Vec<Vec<String>> = tests.split(' ').map(|test| test.chars().map(String::from).collect()).collect();
    Sequence::new(tests.iter().map(|test| (test[0].as_str(), &test[1..])))
}

#[test]
fn a_test_brings_its_prerequisites_earlier() {
    let diamond = sequence("a ba ca dcb e").unwrap();
    assert_eq!(diamond.arrange(&[4, 3, 0]), [4, 0, 1, 2, 3]);
    assert_eq!(diamond.arrange(&[2, 2, 4]), [0, 2, 4]);
    assert_eq!(diamond.subset(&[3, 4, 1]).arrange(&[0, 1]), [2, 0, 1]);
}

#[test]
fn a_cycle_is_named() {
    assert!(sequence("ac ba cb da").unwrap_err().to_string().contains("cycle of `a`, `b`, `c`;"));
    assert!(sequence("a bb").unwrap_err().to_string().contains("cycle of `b`;"));
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let names: Vec<_> = (0..50_000).map(|test| test.to_string()).collect();
    let chain = Sequence::new((1..names.len()).map(|test| (names[test].as_str(), &names[test - 1..test]))).unwrap();
    assert!(chain.arrange(&[49_998]).into_iter().eq(0..49_999));
}

#[test]
fn the_builder_refuses_what_the_engine_cannot_take() {
    for (name, cost, key, message) in
        [("a", 1.0, 1, "two tests"), ("b", f64::NAN, 1, "NaN"), ("b", -1.0, 1, "-1"), ("b", 1.0, 9, "never added")]
    {
        let mut builder = MatrixBuilder::default();
        builder.requirement(["r"]);
        builder.test("a", 1.0, [], &[]);
        builder.test(name, cost, [key], &[]);
        assert!(builder.finish().unwrap_err().to_string().contains(message));
    }
}

#[test]
fn a_subset_keeps_only_what_it_covers() {
    let forest = forest(&[("a b", Outcome::Passed), ("c", Outcome::Passed), ("b d", Outcome::Passed)]);
    let subset = Matrix::from_forest(&forest, RequirementKind::Path).unwrap().subset(&[2, 1]);
    assert_eq!((labels(&subset, 0), labels(&subset, 1), subset.requirement_count()), ("b d".into(), "c".into(), 3));
}

#[test]
fn equal_labels_get_equal_keys_however_many_share_a_prefix() {
    let mut builder = MatrixBuilder::default();
    let keys = [(); 2]
        .map(|()| Vec::from_iter((0..100).map(|id| builder.requirement([id / 10, id % 10].map(|n| n.to_string())))));
    assert_eq!(keys[0], keys[1]);
    builder.test("all", 1.0, keys.concat(), &[]);
    let matrix = builder.finish().unwrap();
    assert!(matrix.covers(0).iter().map(|&id| matrix.label(id).concat()).eq((0..100).map(|id| format!("{id:02}"))));
}
