//! `tree`, on tree files.

use crate::common::Sandbox;

fn sandbox() -> Sandbox {
    Sandbox::with(&[("bank.xml", include_str!("../../testdata/golden/trees-v1.xml"))])
}

#[test]
fn the_extension_chooses_the_format_and_the_matrix_stays_the_same() {
    let sandbox = sandbox();
    let requirements = |file| {
        let matrix = sandbox.json(&["matrix", file]);
        std::collections::BTreeSet::from_iter(
            matrix["requirements"].as_array().unwrap().iter().map(ToString::to_string),
        )
    };
    for file in ["copy.cgt", "copy.XML", "copy.folded"] {
        sandbox.text(&["tree", "--from", "bank.xml", "-o", file]);
        assert_eq!(requirements(file), requirements("bank.xml"));
    }
    assert_eq!(sandbox.text(&["tree", "--from", "copy.cgt", "--format", "xml"]), sandbox.read("bank.xml"));
}

#[test]
fn a_name_picks_tests() {
    let sandbox = sandbox();
    let found = sandbox.json(&["tree", "draw", "--from", "bank.xml"]);
    assert_eq!((found["tests"].as_array().unwrap().len(), &found["tests"][0]["name"]), (1, &"withdraws".into()));
    assert_eq!(found["frames"], serde_json::json!([]));
    assert!(sandbox.refusal(&["tree", "nothing", "--from", "bank.xml"]).contains("no test's name contains"));
}
