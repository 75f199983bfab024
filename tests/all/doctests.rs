//! Doctests are not traced, so they run when anything that they may depend on changes, and only then.

use std::fs;

use crate::common::Sandbox;
use crate::project::Project;

/// A workspace in `checkout`, whose package `demo` has one doctest, and is recorded.
fn recorded(manifest: &str, doctest: &str, others: &[(&str, &str)]) -> Project {
    let project = Project(Sandbox::with(others));
    project.write("checkout/Cargo.toml", "[workspace]\nmembers = ['demo']\nresolver = '2'\n");
    project.write("checkout/demo/Cargo.toml", format!("[package]\nname = 'demo'\nedition = '2021'\n{manifest}"));
    project.write("checkout/demo/src/lib.rs", format!("/// ```\n/// {doctest}\n/// ```\npub fn f() {{}}"));
    project.exits(0, &["record", "-C", "checkout"]);
    assert!(!is_selected(&project, &[]));
    project
}

#[track_caller]
fn takes_doctest(project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> bool {
    let output = project.command(arguments).arg("--json").envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).contains("demo::doctests")
}

#[track_caller]
fn is_selected(project: &Project, variables: &[(&str, &str)]) -> bool {
    takes_doctest(project, &["select", "-C", "checkout"], variables)
}

/// Whether it is selected while a file has this content.
#[track_caller]
fn is_selected_with(project: &Project, file: &str, content: &str) -> bool {
    let original = fs::read(project.path(file));
    project.write(file, content);
    let is_selected = is_selected(project, &[]);
    original.map_or_else(|_| fs::remove_file(project.path(file)).unwrap(), |it| project.write(file, it));
    is_selected
}

#[track_caller]
fn check_moved_checkout(project: &Project) {
    fs::rename(project.path("checkout"), project.path("elsewhere")).unwrap();
    fs::remove_dir_all(project.path("elsewhere/target")).unwrap();
    assert!(!takes_doctest(project, &["select", "-C", "elsewhere"], &[]));
}

#[test]
fn what_a_dependencys_build_script_reads_and_prints_counts() {
    let script = r#"fn main() {
        let root = std::env::current_dir().unwrap().parent().unwrap().to_owned();
        for name in ["native", "flag"] { println!("cargo::rerun-if-changed={}", root.join(name).display()) }
        println!("cargo:rerun-if-env-changed={}_MODE", "DEP");
        println!("cargo:rustc-link-search=native={}\ncargo:rustc-link-lib=extra", root.join("prebuilt").display());
        println!("cargo:rustc-env=HERE={}", root.display());
        if root.join("undeclared").exists() { println!("cargo:rustc-cfg=undeclared") }
    }"#;
    let files = [
        ("checkout/dep/Cargo.toml", "[package]\nname = 'dep'\nedition = '2021'"),
        ("checkout/dep/build.rs", script),
        ("checkout/dep/src/lib.rs", ""),
        ("checkout/native/a.c", "/* 42 */"),
        // The linker takes this for a script.
        ("checkout/prebuilt/libextra.a", "/* 42 */"),
    ];
    let project = recorded("[dependencies]\ndep.path = '../dep'", "", &files);
    for file in ["native/a.c", "native/new.h", "flag", "prebuilt/libextra.a", "undeclared"] {
        assert!(is_selected_with(&project, &format!("checkout/{file}"), "/* 43 */"), "{file}");
    }
    assert!(is_selected(&project, &[("DEP_MODE", "legacy")]));
    assert!(!is_selected_with(&project, "checkout/unread", ""));
    check_moved_checkout(&project);
}

#[test]
fn a_cdylibs_profile_and_flags_count() {
    let project = recorded("[lib]\ncrate-type = ['cdylib', 'rlib']", "", &[]);
    assert!(is_selected(&project, &[("CARGO_PROFILE_DEV_OVERFLOW_CHECKS", "false")]));
    assert!(is_selected(&project, &[("RUSTFLAGS", "-Coverflow-checks=off")]));
    check_moved_checkout(&project);
}

#[test]
fn the_variables_and_folders_that_a_doctest_names_count() {
    let doctest = r#"let _ = (option_env!("DEMO_MODE"), option_env!("DEMO_TOKEN"), "../data", "../../outside/{}");"#;
    let project = recorded("", doctest, &[("checkout/data/a", ""), ("outside/a", "")]);
    assert!(is_selected(&project, &[("DEMO_MODE", "1")]));
    assert!(!is_selected(&project, &[("DEMO_OTHER", "1"), ("OTHER_TOKEN", "1")]));
    for file in ["checkout/data/a", "checkout/data/new", "outside/a"] {
        assert!(is_selected_with(&project, file, "changed"), "{file}");
    }
    for _ in 0..2 {
        assert!(takes_doctest(&project, &["run", "-C", "checkout"], &[("DEMO_TOKEN", "secret")]));
    }
    project.exits(0, &["run", "-C", "checkout"]);
    check_moved_checkout(&project);
}

#[test]
fn cargos_settings_for_the_terminal_change_nothing() {
    let project = recorded("", "", &[("checkout/demo/tests/it.rs", "#[test] fn t() {}")]);
    let bar =
        [("CARGO_TERM_PROGRESS_WHEN", "always"), ("CARGO_TERM_PROGRESS_WIDTH", "80"), ("CARGO_TERM_COLOR", "always")];
    for variables in [&[("CARGO_TERM_QUIET", "true")][..], &[("CARGO_TERM_VERBOSE", "true")], &bar] {
        assert!(!is_selected(&project, variables), "{variables:?}");
        assert!(takes_doctest(&project, &["record", "-C", "checkout"], variables));
    }
    assert!(!takes_doctest(&project, &["select", "-C", "checkout", "-vv"], &[]));
    assert_eq!(project.json(&["select", "-C", "checkout"])["unaffected"], 2);
}
