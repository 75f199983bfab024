use std::collections::BTreeSet;

use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::TreeFormat::{Binary, Dot, Folded, Text, Xml};
use super::*;
use crate::tree::{Frame, FrameId, NodeId, Outcome, SourceLine, TestTree, TreeBuilder};

fn written(forest: &Forest, format: TreeFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(forest, format, &mut bytes).unwrap();
    bytes
}

fn parsed(bytes: impl AsRef<[u8]>, format: TreeFormat) -> Result<Forest> {
    let file = tempfile::Builder::new().suffix("trees").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), format)
}

/// Each call is an index into the nodes reached so far, and a frame.
fn test(name: &str, calls: impl IntoIterator<Item = (usize, u32)>) -> TestTree {
    let (mut tree, mut reached) = (TreeBuilder::default(), vec![NodeId::ROOT]);
    for (caller, frame) in calls {
        reached.push(tree.call(reached[caller % reached.len()], FrameId(frame)));
    }
    let (after, doubts) = Default::default();
    TestTree { name: name.into(), outcome: Outcome::Passed, seconds: 0.0125, after, doubts, tree: tree.finish() }
}

fn frame(name: &str) -> Frame {
    Frame { name: name.into(), source: None, is_test_code: false }
}

/// The forest in the golden files.
fn bank() -> Forest {
    let at = |file: &str, line| Some(SourceLine { file: file.into(), line });
    let frames = vec![
        Frame { source: at("tests/bank.rs", 4), is_test_code: true, ..frame("bank::deposits") },
        Frame { source: at("src/lib.rs", 10), ..frame("bank::deposit") },
        frame("<[u8; 4] as bank::Pin>::check"),
        frame("say \"&\"\n"),
    ];
    let doubtful = TestTree {
        outcome: Outcome::Timeout,
        after: vec!["deposits".into()],
        doubts: vec!["a child process was not traced".into()],
        ..test("withdraws", [])
    };
    Forest { frames, tests: vec![test("deposits", [(0, 0), (1, 1), (1, 3), (2, 2)]), doubtful] }
}

fn paths(forest: &Forest) -> BTreeSet<Vec<&str>> {
    let mut paths = BTreeSet::new();
    for test in &forest.tests {
        for node in (0..=test.tree.len() as u32).map(NodeId) {
            let names = test.tree.ancestry(node).map(|(_, frame)| &*forest.frames[frame.index()].name);
            paths.insert(names.chain([&*test.name]).collect());
        }
    }
    paths
}

#[test]
fn golden_files_still_read() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/golden");
    assert_eq!(read(&golden.join("trees-v1.cgt"), Binary).unwrap(), bank());
    assert_eq!(read(&golden.join("trees-v1.xml"), Xml).unwrap(), bank());
}

#[test]
fn text_shows_places_and_doubts() {
    let expected = r#"deposits  (passed, 12.5ms)
└─ bank::deposits  tests/bank.rs:4  [test code]
   ├─ bank::deposit  src/lib.rs:10
   │  └─ <[u8; 4] as bank::Pin>::check
   └─ say "&"\u{a}

withdraws  (timeout, 12.5ms)
! may be incomplete: a child process was not traced
└─ (no calls recorded)
"#;
    assert_eq!(String::from_utf8(written(&bank(), Text)).unwrap(), expected);
}

#[test]
fn dot_quotes_names_and_joins_callers() {
    let dot = String::from_utf8(written(&bank(), Dot)).unwrap();
    assert!(dot.contains(r#"label = "say \"&amp;\"\\u{a}""#), "{dot}");
    assert!(dot.contains("2 -> 4") && dot.matches("->").count() == 4, "{dot}");
}

#[test]
fn other_tracers_stacks_are_read() {
    let clean = parsed("a;main;f (x.py:3) 1\na;main;g 1\nb 1\n", Folded).unwrap();
    assert_eq!(paths(&clean).len(), 5);
    for text in [
        "\u{feff}# profile\r\na;main;f (x.py:3) 120\r\n\r\nb\t3.5\r\na; main; main;g;  7",
        "a;main;f (x.py:3)\na;main;g\nb",
    ] {
        assert_eq!(parsed(text, Folded).unwrap(), clean);
    }
    assert!(parsed("a;b 1\na;c", Folded).unwrap_err().to_string().contains("trees:2: some lines"));
}

#[test]
fn cut_and_newer_files_are_refused() {
    for format in [Xml, Binary] {
        let bytes = written(&bank(), format);
        for end in 0..bytes.len() - 1 {
            assert!(parsed(&bytes[..end], format).unwrap_err().to_string().contains("trees"));
        }
    }
    let refusal = parsed("\n<callgrove-trees version='2'/>", Xml).unwrap_err().to_string();
    assert!(refusal.contains("trees:2: has format version 2"), "{refusal}");
}

#[test]
fn depth_is_read_up_to_the_limit() {
    for depth in [DEPTH_LIMIT, DEPTH_LIMIT + 1] {
        let nodes = (0..depth as u32).map(|index| (NodeId(index), FrameId(index))).collect();
        let deep = TestTree { tree: crate::tree::CallTree::from_nodes(nodes).unwrap(), ..test("deep", []) };
        let forest = Forest { frames: (0..depth).map(|index| frame(&index.to_string())).collect(), tests: vec![deep] };
        for format in [Xml, Binary] {
            let read_back = parsed(written(&forest, format), format);
            assert_eq!(read_back.ok().as_ref(), (depth == DEPTH_LIMIT).then_some(&forest));
        }
    }
}

#[test]
fn mutated_files_give_an_error_or_a_usable_forest() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for format in [Xml, Folded] {
        let original = written(&bank(), format);
        for _ in 0..1500 {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..3) {
                bytes[random.random_range(0..original.len())] = original[random.random_range(0..original.len())];
            }
            if let Ok(forest) = parsed(&bytes, format) {
                assert_eq!(parsed(written(&forest, Xml), Xml).unwrap(), forest);
                written(&forest, Text);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_forest_reads_back(
        names in prop::collection::btree_set(r#"([\x00-\x20;#<>&"'\x{85}\x{2028}\x{feff}\x{ffff}é1]|\\u\{41\}|\\){1,6}"#, 6),
        calls in prop::collection::vec(prop::collection::vec((0..40usize, 0..6u32), 0..30), 1..6),
        seconds in 0.0..1e3,
    ) {
        let tests = names.iter().zip(calls).map(|(name, calls)| TestTree { seconds, doubts: vec![name.clone()], ..test(name, calls) });
        let forest = Forest { frames: names.iter().map(|name| frame(name)).collect(), tests: tests.collect() };
        for format in [Xml, Binary] {
            prop_assert_eq!(&parsed(written(&forest, format), format).unwrap(), &forest);
        }
        let folded = parsed(written(&forest, Folded), Folded).unwrap();
        prop_assert_eq!(paths(&folded), paths(&forest));
    }
}
