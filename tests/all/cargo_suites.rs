//! Cargo's tests run as `cargo test` would run them.

use std::collections::BTreeMap;

use crate::common::Sandbox;
use crate::project::{Project, sorted, words};

fn outcomes(results: &serde_json::Value) -> BTreeMap<&str, &str> {
    results["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str().unwrap(), it["outcome"].as_str().unwrap()))
        .collect()
}

fn workspace() -> Project {
    Project(Sandbox::with(&[
        ("Cargo.toml", "[workspace]\nmembers = ['my-app', 'parts']\nresolver = '2'"),
        ("README.md", "No examples yet."),
        (".cargo/config.toml", "[env]\nFROM_CONFIG = 'yes'"),
        ("parts/Cargo.toml", "[package]\nname = 'parts'\nedition = '2021'\n[features]\nextra = []"),
        (
            "parts/src/lib.rs",
            "/// ```\n/// assert_eq!(parts::two(), 2);\n/// ```\n/// ```ignore\n/// nonsense\n/// ```\npub fn two() -> u8 { 2 }
            #[cfg(doctest)] #[doc = include_str!(\"../../README.md\")] struct Readme;
            #[test] #[ignore] fn skipped() { panic!() }
            #[test] #[should_panic(expected = \"boom\")] fn panics() { panic!(\"boom\") }
            #[test] #[cfg(feature = \"extra\")] fn extra() { assert_eq!(two(), 3, \"the output is shown\") }",
        ),
        (
            "my-app/Cargo.toml",
            "[package]\nname = 'my-app'\nedition = '2021'\n[dependencies]\nparts.path = '../parts'\n[[test]]\nname = 'own'\nharness = false",
        ),
        ("my-app/build.rs", "fn main() { println!(\"cargo::rustc-env=FROM_SCRIPT=yes\"); println!(\"cargo::rerun-if-changed=build.rs\") }"),
        ("my-app/src/main.rs", "fn main() {}\n#[test] fn unit() { assert_eq!(std::thread::current().name(), Some(\"unit\")) }"),
        ("my-app/tests/own.rs", "fn main() { assert_eq!((parts::two(), std::env::args().count()), (2, 1)) }"),
        (
            "my-app/tests/world.rs",
            "#[test] fn dump() {
                assert!(std::path::Path::new(env!(\"CARGO_BIN_EXE_my-app\")).exists());
                let mut lines: Vec<_> = std::env::vars().map(|(name, value)| format!(\"{name}={value}\\n\")).collect();
                lines.sort();
                std::fs::write(\"world.txt\", format!(\"{:?}\\n{}\", std::env::current_dir(), lines.concat())).unwrap();
            }",
        ),
    ]))
}

#[test]
fn a_workspace_has_cargos_tests_names_and_world() {
    let project = workspace();
    assert!(project.program("cargo").args(["test", "-q"]).output().unwrap().status.success());
    let under_cargo = project.read("my-app/world.txt");
    assert!(under_cargo.contains("FROM_CONFIG=yes") && under_cargo.contains("FROM_SCRIPT=yes"));

    let expected = BTreeMap::from([
        ("my-app::bin/my-app unit", "passed"),
        ("my-app::own main", "passed"),
        ("my-app::world dump", "passed"),
        ("parts panics", "passed"),
        ("parts skipped", "ignored"),
        ("parts::doctests parts/src/lib.rs - two (line 1)", "passed"),
        ("parts::doctests parts/src/lib.rs - two (line 4)", "ignored"),
    ]);
    assert_eq!(outcomes(&project.json(&["record"])), expected);
    assert_eq!(&words(&project.read("my-app/world.txt")) ^ &words(&under_cargo), words(""));
    assert_eq!(project.paths("main"), words("two"));
    let rebuilt = project.program("cargo").args(["test", "--no-run"]).output().unwrap();
    assert!(!String::from_utf8_lossy(&rebuilt.stderr).contains("Compiling"), "the user's build was invalidated");

    let selected = |arguments: &[&str]| sorted(&project.json(&[&["select"], arguments].concat())["selected"]);
    assert_eq!(selected(&["-p", "parts"]), "");
    project.write("my-app/notes.txt", "no dependency of parts");
    assert_eq!(selected(&["parts::doctests"]), "");
    project.write("README.md", "Still none.");
    assert_eq!(selected(&["two (line 1"]), "parts/src/lib.rs - two (line 1)");
    project.write("README.md", "No examples yet.");
    project.write("parts/notes.txt", "a doctest may read this");
    assert_eq!(selected(&["two (line 1"]), "parts/src/lib.rs - two (line 1)");

    let failed = project.exits(1, &["run", "-p", "parts", "--lib", "--features", "extra", "--junit", "junit.xml"]);
    assert!(String::from_utf8_lossy(&failed.stderr).contains("the output is shown"));
    assert!(project.read("junit.xml").contains(r#"<testcase name="extra" classname="parts""#));
    assert_eq!(project.paths("main"), words("two"), "a narrower run keeps the other tests");
}

#[test]
fn a_profile_without_debug_information_is_built_apart() {
    let project = Project::cargo(
        "#[inline(never)] pub fn work(n: u32) -> u32 { n * 3 }\n#[test] fn t() { assert_eq!(work(std::hint::black_box(2)), 6) }",
    );
    project.json(&["record", "--release"]);
    assert_eq!(project.paths("t"), words("work"));
    assert!(project.path("target/callgrove/release").exists() && !project.path("target/release").exists());
    project.append("src/lib.rs", "\npub fn unused() {}");
    assert_eq!(sorted(&project.json(&["select", "--release"])["selected"]), "");
    project.edit("src/lib.rs", "n * 3", "n * 5");
    assert_eq!(sorted(&project.json(&["select", "--release"])["selected"]), "t");
}

#[test]
fn a_separate_build_folder_has_its_programs_linked_once() {
    let project = Project::cargo("");
    project.write(".cargo/config.toml", "[build]\nbuild-dir = 'compiled'");
    project.write("src/main.rs", "fn main() {}");
    project.write(
        "tests/it.rs",
        "#[test] fn t() { std::process::Command::new(env!(\"CARGO_BIN_EXE_demo\")).status().unwrap(); }",
    );
    assert!(project.program("cargo").args(["test", "--no-run"]).output().unwrap().status.success());
    let links_again = |command| String::from_utf8_lossy(&project.exits(0, &[command]).stderr).contains("Linking again");
    assert_eq!(["record", "select"].map(links_again), [true, false]);
    assert!(project.read("target/debug/demo.map").contains(".rodata"));
    assert_eq!(project.ran(), "");
    project.json(&["select", "--release"]);
    assert!(!project.path("compiled/release").exists());
}

#[test]
fn cargos_flags_choose_the_package_its_targets_and_the_folder() {
    let project = Project(Sandbox::with(&[
        (".cargo/config.toml", "[env]\nFROM_CONFIG = 'yes'"),
        ("app/.cargo/config.toml", "[env]\nFROM_CONFIG = 'only if Cargo is started here'"),
        ("app/Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[workspace]"),
        ("app/src/main.rs", "fn main() {}\n#[test] fn unit() {}"),
        ("app/examples/tour.rs", "fn main() {}\n#[test] fn shown() { assert_eq!(env!(\"FROM_CONFIG\"), \"yes\") }"),
    ]));
    let flags =
        "run --manifest-path app/Cargo.toml --target x86_64-unknown-linux-gnu --target-dir out --all -q --no-fail-fast";
    let ran = |more: &str| sorted(&project.json(&Vec::from_iter(flags.split(' ').chain(more.split(' '))))["tests"]);
    assert_eq!(["--example tour", "--frozen", "--examples --bins"].map(ran), ["shown", "unit", ""]);
    assert!(project.path("out/x86_64-unknown-linux-gnu").exists() && project.path("app/.callgrove").exists());
    assert!(project.refusal(&["run", "--manifest-path", "app"]).contains("must name a Cargo.toml"));
}

#[test]
fn libtests_arguments_are_honoured_or_refused() {
    let project = Project::cargo(
        "#[test] fn one() {}\n#[test] fn one_more() {}\n#[test] fn two() {}\n#[test] #[ignore] fn slow() { panic!() }",
    );
    let json = |line: &str| -> serde_json::Value {
        serde_json::from_slice(&project.command(&Vec::from_iter(line.split(' '))).output().unwrap().stdout).unwrap()
    };
    for (arguments, expected) in [
        ("one -- two", "one one_more two"),
        ("one -- --exact", "one"),
        ("-- --skip one --skip demo", "two"),
        ("-- --skip one --exact --test-threads=1", "one_more two"),
        ("-- --ignored", "slow"),
    ] {
        assert_eq!(sorted(&json(&format!("select --json {arguments}"))["selected"]), expected, "{arguments}");
    }
    project.json(&["record"]);
    for flag in ["--include-ignored", "--ignored"] {
        assert_eq!(outcomes(&json(&format!("run --json -- {flag}"))), BTreeMap::from([("demo slow", "failed")]));
    }
    assert_eq!(project.ran(), "");
    assert!(project.refusal(&["run", "--", "--nocapture"]).contains("use `cargo test`"));
    assert!(project.refusal(&["run", "--", "--test-threads=none"]).contains("--test-threads"));
    assert!(project.refusal(&["select", "--diff", "--", "one"]).contains("cannot be used"));
}

#[test]
fn tests_that_must_not_overlap_do_not() {
    let tests = |call: &str| -> String { (0..4).map(|n| format!("#[test] fn t{n}() {{ {call}(alone) }}\n")).collect() };
    let alone = "fn alone() { std::fs::create_dir(\"busy\").unwrap(); std::thread::sleep(std::time::Duration::from_millis(60)); std::fs::remove_dir(\"busy\").unwrap() }\n";
    let project = Project::cargo(&format!("{alone}fn now(test: fn()) {{ test() }}\n{}", tests("now")));
    project.exits(1, &["record", "-j4"]);
    project.exits(0, &["record", "-j4", "--", "--test-threads", "1"]);
    assert!(project.command(&["record", "-j4"]).env("RUST_TEST_THREADS", "1").output().unwrap().status.success());

    project.write("serial_test/Cargo.toml", "[package]\nname = 'serial_test'\nedition = '2021'");
    project.write("serial_test/src/lib.rs", "pub fn local_serial_core(test: fn()) { test() }");
    project.append("Cargo.toml", "[dev-dependencies]\nserial_test.path = 'serial_test'");
    project.write("src/lib.rs", format!("{alone}{}", tests("serial_test::local_serial_core")));
    project.exits(0, &["record", "-j4"]);
}

#[test]
fn a_failed_build_and_a_missing_project_have_their_own_exit_codes() {
    let said = Project::cargo("fn broken(").exits(3, &["run"]).stderr;
    assert!(String::from_utf8_lossy(&said).contains("unclosed delimiter"));
    assert!(Sandbox::new().refusal(&["record"]).contains("no Cargo.toml or callgrove.toml"));
    assert!(Sandbox::new().refusal(&["prioritize"]).contains("run `callgrove record` first"));
}

#[test]
fn the_sample_gets_a_better_order() {
    let (sandbox, sample) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/gradebook/."));
    assert!(
        sandbox
            .program("sh")
            .args(["-c", "cd \"$0\" && cp -r Cargo.* src tests \"$1\"", sample])
            .arg(sandbox.root())
            .status()
            .unwrap()
            .success()
    );
    sandbox.json(&["record"]);
    let order = sandbox.json(&["prioritize"]);
    assert!(order["ce"].as_f64() > order["ce_original"].as_f64(), "{order}");
}
