//! Files and variables that a test uses select it, and leave no secret in the store.

use std::fs;
use std::os::unix::fs::symlink;

use crate::project::{Project, sorted};

const SOURCE: &str = r#"
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
extern char **environ;
void slurp(const char *path) { FILE *file = fopen(path, "r"); if (file) { fgetc(file); fclose(file); } }
void spill(const char *path) { FILE *file = fopen(path, "w"); fprintf(file, "%d", getpid()); fclose(file); }
int main(int n, char **argv) {
    long result; char scratch[] = "scratchXXXXXX", text[64];
    if (IS(reads)) slurp("data/../data/a");
    if (IS(misses)) access("absent", F_OK);
    if (IS(lists)) readdir(opendir("data"));
    if (IS(relative)) close(openat(open("data", O_DIRECTORY), "b", O_RDONLY));
    if (IS(raw)) __asm__ volatile("syscall" : "=a"(result) : "a"(SYS_access), "D"("raw"), "S"(0) : "rcx", "r11", "memory");
    if (IS(follows)) readlink("link", text, sizeof text);
    if (IS(child)) execlp("cat", "cat", "data/b", NULL);
    if (IS(writes)) { remove("out/own"); rmdir("out"); mkdir("out", 0700); spill("out/own"); slurp("out/own"); readdir(opendir("out")); }
    if (IS(temporary)) { chdir(mkdtemp(scratch)); spill("x"); rename("x", "y"); slurp("y"); remove("y"); chdir(".."); rmdir(scratch); }
    if (IS(aliases)) { symlink("data/a", "alias"); slurp("alias"); remove("alias"); }
    if (IS(counts)) { slurp("counter"); spill("counter"); }
    if (IS(enters)) { chdir("current"); slurp("a"); }
    if (IS(appends)) close(open("log", O_WRONLY | O_APPEND));
    if (IS(climbs)) slurp("empty/../main.c");
    if (IS(once)) return mkdir("once", 0700);
    if (IS(litters)) mkdtemp(scratch);
    if (IS(variable)) getenv("COLOUR");
    if (IS(everything)) return !environ[0];
    if (IS(secret)) slurp(getenv("API_TOKEN") ?: "none");
    if (IS(located)) slurp(getenv("ELSEWHERE") ?: "none");
    if (IS(tenant)) { sprintf(text, "data/%s.json", getenv("TENANT")); slurp(text); }
    if (IS(binds)) return bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&(struct sockaddr_un){AF_UNIX, "socket"}, 20) || unlink("socket");
    if (IS(outside)) slurp("../common");
    if (IS(dates)) stat("data/a", &(struct stat){0});
    if (IS(tidies)) return mkdir("spare", 0700) || rmdir("spare");
    return 0;
}
"#;

#[test]
fn files_that_are_read_missed_or_listed() {
    let project = Project::native(
        "cc",
        SOURCE,
        "reads misses lists relative raw follows child writes temporary aliases dates tidies binds",
    );
    project.write("data/a", "1");
    project.write("data/b", "1");
    symlink("data/a", project.path("link")).unwrap();
    project.ran();
    assert_eq!(project.ran(), "writes", "it looked for what it then left behind");
    assert_eq!(project.ran(), "", "what a test makes itself is no input");
    let changes: [(&dyn Fn(), &str); 8] = [
        (&|| project.write("data/a", "1"), ""),
        (&|| project.write("data/a", "2"), "aliases dates reads"),
        (&|| project.write("data/b", "2"), "child relative"),
        (&|| project.write("data/c", ""), "lists"),
        (&|| project.write("absent", ""), "misses"),
        (&|| project.write("raw", ""), "raw"),
        (
            &|| fs::remove_file(project.path("link")).and_then(|()| symlink("data/b", project.path("link"))).unwrap(),
            "follows",
        ),
        (&|| project.write("spare/kept", ""), "tidies"),
    ];
    for (change, expected) in changes {
        change();
        assert_eq!(project.ran(), expected);
    }
    project.write("data/d", "");
    assert_eq!(project.json(&["select", "lists"])["selected"][0]["reason"], "the list of files in data changed");
}

#[test]
fn links_folders_and_leftovers_on_the_way_to_a_file() {
    let project = Project::native("cc", SOURCE, "enters appends climbs once litters");
    ["one/a", "two/a", "log"].iter().for_each(|file| project.write(file, ""));
    fs::create_dir(project.path("empty")).and_then(|()| symlink("one", project.path("current"))).unwrap();
    project.exits(0, &["run"]);
    assert_eq!([project.ran(), project.ran()], ["litters once", "once"], "what they leave gets one more try");
    fs::remove_file(project.path("current")).and_then(|()| symlink("two", project.path("current"))).unwrap();
    fs::remove_file(project.path("log")).and_then(|()| fs::remove_dir(project.path("empty"))).unwrap();
    assert_eq!(project.ran(), "appends climbs enters once");
}

#[test]
fn a_test_that_changes_its_own_input_always_runs() {
    let project = Project::native("cc", SOURCE, "counts");
    assert_eq!([project.ran(), project.ran(), project.ran()], ["counts"; 3]);
}

#[test]
fn variables_are_compared_and_never_stored() {
    let project = Project::native("cc", SOURCE, "variable everything secret located reads tenant");
    let ran = |variables: &[(&str, &str)]| {
        let mut command = project.command(&["run", "--json"]);
        command
            .env_clear()
            .envs(["PATH", "HOME"].map(|name| (name, std::env::var(name).unwrap())))
            .env("TENANT", "acme-corp")
            .envs(variables.iter().copied());
        sorted(&serde_json::from_slice::<serde_json::Value>(&command.output().unwrap().stdout).unwrap()["tests"])
    };
    ran(&[("COLOUR", "vermilion")]);
    assert_eq!(ran(&[("COLOUR", "vermilion")]), "");
    assert_eq!(ran(&[("COLOUR", "vermilion"), ("OTHER", "1")]), "everything");
    assert_eq!(ran(&[("COLOUR", "chartreuse"), ("OTHER", "1")]), "everything variable");
    let with_secret = [("COLOUR", "chartreuse"), ("API_TOKEN", "hunter2"), ("ELSEWHERE", "/private-place/file")];
    assert_eq!(ran(&with_secret), "everything located secret");
    assert_eq!(ran(&with_secret), "everything secret");

    let with_tuning = [&with_secret[..], &[("MALLOC_PERTURB_", "9")]].concat();
    assert_eq!(ran(&with_tuning), "everything located reads secret tenant variable");

    let database = rusqlite::Connection::open(project.path(".callgrove/store.sqlite")).unwrap();
    let mut query = database.prepare("SELECT evidence FROM recordings").unwrap();
    let evidence = query
        .query_map([], |row| row.get::<_, Vec<u8>>(0))
        .unwrap()
        .flat_map(|blob| zstd::decode_all(&blob.unwrap()[22..]).unwrap());
    let all = [evidence.collect(), fs::read(project.path(".callgrove/store.sqlite")).unwrap()].concat();
    let holds = |text: &str| memchr::memmem::find(&all, text.as_bytes()).is_some();
    assert!(holds("ELSEWHERE"), "the evidence was not unpacked");
    assert!(!["vermilion", "chartreuse", "hunter2", "private-place", "acme-corp"].into_iter().any(holds));
}

#[test]
fn a_child_that_cannot_be_traced_makes_its_test_always_run() {
    let project = Project::native(
        "cc",
        "int main(int n, char **argv) { if (IS(spawns)) execl(\"./sealed\", \"sealed\", NULL); execl(\"./missing\", \"x\", NULL); return 0; }",
        "spawns fails-to",
    );
    project.write("sealed.c", "int main() {}");
    assert!(project.program("cc").args(["-static", "sealed.c", "-o", "sealed"]).status().unwrap().success());
    project.ran();
    assert!(project.json(&["select"])["selected"][0]["reason"].as_str().unwrap().contains("sealed"));
    assert_eq!(project.ran(), "spawns");
    fs::copy(project.path("sealed"), project.path("missing")).unwrap();
    assert_eq!(project.selected("edge"), "fails-to spawns");
}

#[test]
fn a_file_beside_the_project_is_compared_in_a_copy_of_both() {
    let project = Project::native("cc", SOURCE, "outside reads");
    let shell = |script| assert!(project.program("sh").args(["-c", script]).status().unwrap().success());
    shell("mkdir -p one/project && mv *.* one/project && echo 1 > one/common");
    project.exits(0, &["-C", "one/project", "record"]);
    let selected = || sorted(&project.json(&["-C", "two/project", "select"])["selected"]);
    shell("cp -r one two");
    assert_eq!(selected(), "");
    project.write("two/common", "2");
    assert_eq!(selected(), "outside");
}

#[test]
fn only_a_tighter_time_limit_selects() {
    let project = Project::native("cc", SOURCE, "reads");
    project.exits(0, &["record", "--timeout", "9s"]);
    let count = |limit| project.json(&["select", "--timeout", limit])["selected"].as_array().unwrap().len();
    assert_eq!((["8s", "9s", "10s"].map(count), project.ran()), ([1, 0, 0], String::new()));
}
