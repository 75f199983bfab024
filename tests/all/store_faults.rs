//! Kills, rivals and damage end in a right result or a clear error, and never in a skipped test.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::{Project, names};

const DATABASE: &str = ".callgrove/store.sqlite";
const TESTS: &str = "a b c d e f";
/// Each test leaves a file that says which version of the code it ran to the end.
const SOURCE: &str = "int version(void) { return 1000; }
    int main(int n, char **argv) { usleep(9999); FILE *file = fopen(argv[1], \"w\"); fprintf(file, \"%d\", version()); }";

fn start(project: &Project, command: &str) -> Child {
    project.command(&[command]).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().unwrap()
}

fn signal(project: &Project, name: &str, child: &Child) {
    project
        .program("sh")
        .args(["-c", &format!("kill -{name} -{}", child.id())])
        .stderr(Stdio::null())
        .status()
        .unwrap();
}

fn wait_until(holds: impl Fn() -> bool) {
    assert!(
        (0..3000).any(|_| holds() || {
            std::thread::sleep(Duration::from_millis(10));
            false
        }),
        "it never happened"
    );
}

#[test]
fn after_a_kill_at_any_moment_the_next_run_finishes_the_work() {
    let project = Project::native("cc", SOURCE, TESTS);
    let clock = std::time::Instant::now();
    project.ran();
    let (whole, mut random) = (clock.elapsed().min(Duration::from_millis(400)), Xoshiro256PlusPlus::seed_from_u64(1));
    for version in (1001..1013).map(|version| version.to_string()) {
        project.write("main.c", SOURCE.replace("1000", &version));
        let mut run = start(&project, if random.random() { "run" } else { "record" });
        std::thread::sleep(whole.mul_f64(random.random()));
        signal(&project, "KILL", &run);
        run.wait().unwrap();
        project.exits(0, &["run"]);
        TESTS.split(' ').for_each(|test| assert_eq!(project.read(test), version, "{test}"));
    }
}

#[test]
fn rivals_take_turns() {
    let project = Project::native("cc", SOURCE, TESTS);
    let rivals = ["record", "run", "record"].map(|command| start(&project, command));
    assert_eq!(rivals.map(|mut rival| rival.wait().unwrap().code()), [Some(0); 3]);
    assert_eq!(project.ran(), "");
}

#[test]
fn an_interrupt_or_a_timeout_ends_the_whole_process_group() {
    let source = "int main() { if (!fork()) { FILE *file = fopen(\"new\", \"w\"); fprintf(file, \"%d\", getpid()); fclose(file); rename(\"new\", \"child\"); } pause(); }";
    let project = Project::native("cc", source, "hangs");
    let is_gone = || {
        fs::read_to_string(format!("/proc/{}/stat", project.read("child"))).map_or(true, |state| state.contains(") Z "))
    };
    let mut run = start(&project, "run");
    wait_until(|| project.path("child").exists());
    signal(&project, "INT", &run);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    wait_until(is_gone);
    assert_eq!(project.results(&["run", "--timeout", "300ms"])["tests"][0]["outcome"], "timeout");
    wait_until(is_gone);
}

#[test]
fn a_damaged_store_never_hides_a_test() {
    let project = Project::native("cc", SOURCE, TESTS);
    project.ran();
    let whole = fs::read(project.path(DATABASE)).unwrap();
    project.edit("main.c", "1000", "2000");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let used: Vec<_> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
    for round in 0..30 {
        let mut damaged = whole.clone();
        (0..4).for_each(|_| damaged[used[random.random_range(0..used.len())]] = random.random());
        damaged.truncate(if round % 10 == 0 { random.random_range(1..whole.len()) } else { usize::MAX });
        project.write(DATABASE, damaged);
        let output = project.command(&["select", "--json"]).output().unwrap();
        match output.status.code() {
            Some(0) => assert_eq!(
                names(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["selected"]).len(),
                6
            ),
            status => assert!(
                status == Some(2) && String::from_utf8_lossy(&output.stderr).contains(".callgrove"),
                "{output:?}"
            ),
        }
        assert!(matches!(project.command(&["tree"]).output().unwrap().status.code(), Some(0 | 2)));
    }
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_alone() {
    let project = Project::native("cc", SOURCE, "a");
    project.ran();
    rusqlite::Connection::open(project.path(DATABASE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(project.path(DATABASE)).unwrap();
    for command in ["run", "select", "tree"] {
        assert!(project.refusal(&[command]).contains("format version 99"));
    }
    assert_eq!(fs::read(project.path(DATABASE)).unwrap(), before);
    assert_eq!(project.read(".callgrove/.gitignore"), "*\n");
}

/// A limit on the size of files stands in for a full disk.
#[test]
fn a_store_that_cannot_grow_is_a_clear_error_and_loses_nothing() {
    let project = Project::native("cc", SOURCE, TESTS);
    project.ran();
    project.edit("main.c", "1000", "2000");
    assert_eq!(project.selected("edge"), TESTS);
    project.edit("callgrove.toml", "build = ", "# build = ");
    let mut limited = project.program("sh");
    let output = limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" run", env!("CARGO_BIN_EXE_callgrove")])
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("free some disk space"),
        "{output:?}"
    );
    assert_eq!(names(&project.json(&["matrix"])["tests"]).len(), 6);
    assert_eq!(project.ran(), TESTS);
}

#[test]
fn a_closed_pipe_does_not_hide_a_failure() {
    let project = Project::native("cc", "int main() { return 1; }", "fails");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = |command| {
        project
            .command(&[command])
            .stdout(writer.try_clone().unwrap())
            .stderr(writer.try_clone().unwrap())
            .status()
            .unwrap()
            .code()
    };
    assert_eq!(["run", "select", "tree"].map(status), [Some(1), Some(0), Some(0)]);
}

/// The golden store is of a C program in which `main` calls `half`, whose one branch only the test `odd` takes.
#[test]
fn a_store_of_version_1_opens_whole() {
    let project = Project::native("cc", "", "");
    project.write(DATABASE, include_bytes!("../../testdata/golden/store-v1.sqlite"));
    assert_eq!(project.paths("odd"), crate::project::words("main>half"));
    let lines = project.json(&["matrix", "--requirement", "line"]);
    let covered = |test: usize| lines["tests"][test]["covers"].as_array().unwrap().len();
    assert_eq!((names(&lines["tests"]), covered(1) - covered(0)), (vec!["even".to_owned(), "odd".to_owned()], 1));
}
