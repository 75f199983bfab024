//! Order, budgets, sequences and the keys of `callgrove.toml`.

use crate::project::{Project, names, sorted};

const SOURCE: &str =
    "int shared(int n) { return n + 100; } int near(void) { return shared(1); } int far(void) { return shared(2); }
    int main(int n, char **argv) {
        if (argv[1][0] == 's') usleep(150000);
        if (IS(echo)) { printf(\"%s %c\\n\", getenv(\"WORD\"), getchar()); return access(\"ready\", F_OK); }
        if (IS(broken)) return access(\"fixed\", F_OK);
        if (IS(both)) far();
        return IS(idle) || IS(first) || IS(second) ? 0 : near() == 0; }";

#[test]
fn failures_and_new_tests_come_first_and_then_changed_paths_per_second() {
    let project = Project::native("cc", SOURCE, "slow idle both broken");
    project.exits(1, &["run"]);
    project.edit("main.c", "100", "101");
    project.append("callgrove.toml", "[[test]]\nname = 'added'\ncommand = ['./main', 'idle']\n");
    assert_eq!(names(&project.json(&["select"])["selected"]), ["broken", "added", "both", "slow"]);
    project.write("order.txt", "slow\nidle\n");
    assert_eq!(
        names(&project.json(&["select", "--order", "order.txt"])["selected"]),
        ["slow", "broken", "added", "both"]
    );

    let stopped = project.results(&["run", "--fail-fast", "-j1"]);
    assert_eq!((sorted(&stopped["tests"]), stopped["pending"].as_array().unwrap().len()), ("broken".to_owned(), 3));
    project.write("fixed", "");
    assert_eq!([project.ran(), project.ran()], ["added both broken slow", ""]);
}

#[test]
fn a_budget_leaves_the_rest_pending() {
    let project = Project::native("cc", SOURCE, "s1 s2 s3 both");
    project.ran();
    project.edit("main.c", "100", "101");
    let first = project.json(&["run", "--budget", "290ms", "-j1"]);
    assert_eq!(
        (
            names(&first["tests"])[0].as_str(),
            names(&first["selection"]["deferred"]).len() + names(&first["tests"]).len()
        ),
        ("both", 4)
    );
    assert!(names(&first["tests"]).len() <= 2);
    assert_eq!(project.ran(), sorted(&first["selection"]["deferred"]));
}

#[test]
fn an_audit_reports_what_selection_would_have_missed() {
    let source = "#include <fcntl.h>\nint main(int n, char **argv) { return IS(locked) && flock(open(\"main.c\", O_RDONLY), 2 | 4); }";
    let project = Project::native("cc", source, "locked other");
    project.ran();
    let file = std::fs::File::open(project.path("main.c")).unwrap();
    file.lock().unwrap();
    let audit = project.results(&["run", "--audit"])["audit"].take();
    assert_eq!((&audit["missed"], &audit["skipped"]), (&serde_json::json!(["locked"]), &2.into()));
}

#[test]
fn a_sequence_holds_and_a_cycle_is_named() {
    let project = Project::native("cc", SOURCE, "both second idle first");
    project.append(
        "callgrove.toml",
        "[[rule]]\ntests = 'bo*'\nafter = 'second'\n[[rule]]\ntests = ['second']\nafter = ['first']\n",
    );
    assert_eq!(names(&project.json(&["record", "both"])["tests"]), ["first", "second", "both"]);
    project.ran();
    project.edit("main.c", "100", "101");
    assert_eq!(names(&project.json(&["run"])["tests"]), ["first", "second", "both"]);
    project.edit("callgrove.toml", "['./main', 'first']", "['./main', 'first', 'changed']");
    assert_eq!(project.ran(), "both first second", "a test may fail on what an earlier one leaves");
    project.append("callgrove.toml", "[[rule]]\ntests = 'first'\nafter = 'both'\n");
    let said = project.refusal(&["run"]);
    assert!(["first", "second", "both"].iter().all(|name| said.contains(name)), "{said}");
}

#[test]
fn a_command_has_its_setup_input_variables_and_expected_output() {
    let project = Project::native("cc", SOURCE, "echo");
    project.append("callgrove.toml", "stdin = 'in.txt'\nexpect-stdout = 'out.txt'\nenv = { WORD = 'hello' }\nsetup = ['touch', 'ready']\nteardown = ['rm', 'ready']\n");
    project.write("in.txt", "x");
    project.write("out.txt", "hello x\n");
    project.exits(0, &["run"]);
    assert!(!project.path("ready").exists());
    assert_eq!(project.ran(), "");
    project.check_edits("callgrove.toml", "edge", &[("hello", "bye", "echo")]);
    project.check_edits("out.txt", "edge", &[("x", "y", "echo")]);
    project.write("in.txt", "z");
    let said = String::from_utf8(project.exits(1, &["run"]).stderr).unwrap();
    assert!(said.contains("-hello x") && said.contains("+hello z"), "{said}");
}

#[test]
fn rules_make_tests_always_run_obsolete_or_dependent_on_files() {
    let project = Project::native("cc", SOURCE, "idle first second both");
    project.append("callgrove.toml", "[[rule]]\ntests = 'idle'\nalways = true\n[[rule]]\ntests = 'first'\nobsolete = true\n[[rule]]\ntests = 'second'\ninputs = ['schema/*.sql']\nserial = true");
    project.write("schema/a.sql", "");
    assert_eq!([project.ran(), project.ran()], ["both idle second", "idle"]);
    for (file, expected) in
        [("schema/notes.txt", "idle"), ("schema/a.sql", "idle second"), ("schema/b.sql", "idle second")]
    {
        project.write(file, "changed");
        assert_eq!(project.ran(), expected, "{file}");
    }
}

#[test]
fn a_fault_in_the_configuration_is_named_with_its_line() {
    let project = Project::native("cc", SOURCE, "idle");
    let good = project.read("callgrove.toml");
    for (addition, message) in [
        ("timout = '1s'", "callgrove.toml:5: unknown field `timout`"),
        ("timeout = 'soon'", "callgrove.toml:5: "),
        ("after = ['ghost']", "callgrove.toml:2: `after` names `ghost`"),
        ("[[test]]\nname = 'idle'\ncommand = 'true'", "callgrove.toml:5: there is already a test named `idle`"),
        ("[[test]]\nname = 'x'\ncommand = []", "callgrove.toml:5: the command of `x` is empty"),
    ] {
        project.write("callgrove.toml", format!("{good}{addition}"));
        let said = project.refusal(&["run"]);
        assert!(said.contains(message), "{said}");
    }
    project.write("callgrove.toml", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(project.ran(), "idle");
}
