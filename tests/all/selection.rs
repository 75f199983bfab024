//! Each way that a change to the code can hide selects the tests that see it, and few others.

use crate::project::{Project, commands, names};

const LIBRARY: &str = r#"
use std::cell::Cell;
const TABLE: [u32; 4] = [1, 2, 3, 4];
const MIDDLE: &[u32] = TABLE.split_at(2).1;
const NOT_A_LOCATION: &(&str, u32, u32) = &(file!(), 7, 9);
static mut FIRST: u32 = 0;
static mut SECOND: u32 = 0;
thread_local!(static SEED: Cell<u32> = const { Cell::new(5) });
macro_rules! twice { ($n:expr) => { $n * 2 } }
trait Shape { fn sides(&self) -> u32 { 4 } }
struct Square; impl Shape for Square {}
struct Kite; impl Shape for Kite {}
struct Plain(u32);
fn width<T>() -> usize { size_of::<T>() }
fn entry(index: usize) -> u32 { let table = &TABLE; table[index] }
fn line() -> u32 { std::panic::Location::caller().line() }
fn one() -> u32 { 1 }
fn uno() -> u32 { 1 }
fn count() { unsafe { FIRST += 1 } }
fn recount() { unsafe { SECOND += 1 } }
#[test] fn table() { assert_eq!(entry(3), 4) }
#[test] fn middle() { assert_eq!(MIDDLE[0], 3) }
#[test] fn tuple() { assert_eq!(std::hint::black_box(NOT_A_LOCATION).1, 7) }
#[test] fn seed() { assert_eq!(SEED.get(), 5) }
#[test] fn macros() { assert_eq!(twice!(one()), 2) }
#[test] fn square() { assert_eq!((&Square as &dyn Shape).sides(), 4) }
#[test] fn kite() { assert_eq!((&Kite as &dyn Shape).sides(), 4) }
#[test] fn drops() { let _plain = Plain(1); }
#[test] fn generic() { assert_eq!(width::<u16>(), 2) }
#[test] fn position() { assert!(line() > 0) }
#[test] fn pointers() { let chosen: fn() -> u32 = one; assert!(chosen as usize != uno as usize) }
#[test] fn statics() { count(); recount(); assert_eq!(unsafe { FIRST }, 1) }
#[test] #[should_panic(expected = "index")] fn panics() { entry(9); }
"#;

#[test]
fn rust_changes() {
    let project = Project::cargo(LIBRARY);
    project.json(&["record", "--precision", "function"]);
    project.check_edits(
        "src/lib.rs",
        "function",
        &[
            ("use std::cell::Cell;", "// Every line moves.\nuse std::cell::Cell;", "position"),
            ("[1, 2, 3, 4]", "[1, 2, 3, 5]", "middle panics table"),
            ("7, 9)", "8, 9)", "tuple"),
            ("Cell::new(5)", "Cell::new(6)", "seed"),
            ("$n * 2", "$n * 3", "macros"),
            ("for Kite {}", "for Kite { fn sides(&self) -> u32 { 5 } }", "kite"),
            (
                "struct Plain(u32);",
                "struct Plain(u32); impl Drop for Plain { fn drop(&mut self) { panic!() } }",
                "drops",
            ),
            ("width::<u16>()", "width::<u32>()", "generic"),
            ("= one;", "= uno;", "pointers"),
            ("SECOND += 1", "FIRST  += 1", "statics"),
            ("\"index\"", "\"other\"", "panics"),
            (
                "struct Plain(u32);",
                "struct Plain(u32); impl Square { fn new() {} } #[test] fn added() { Square::new() }",
                "added",
            ),
        ],
    );
}

#[test]
fn reasons_flags_renames_and_a_moved_checkout() {
    let project = Project::cargo(
        "static PRICES: [u32; 2] = [3, 4];\nfn price(item: usize) -> u32 { PRICES[item] + 1 }\n#[test] fn prices() { price(0); }\n#[test] fn other() {}",
    );
    assert_eq!(project.ran(), "other prices");
    project.edit("src/lib.rs", "[3, 4]", "[3, 5]");
    let selection = project.json(&["select"]);
    assert_eq!(selection["selected"][0]["reason"], "demo::price → demo::PRICES changed");
    assert_eq!(
        ["total", "new", "unaffected", "obsolete"].map(|count| selection[count].as_u64().unwrap()),
        [2, 0, 1, 0]
    );
    assert_eq!(project.ran(), "prices");

    project.write(
        "src/lib.rs",
        project.read("src/lib.rs").replace("price(", "cost(").replace("#[test] fn other() {}", ""),
    );
    let selection = project.json(&["run"])["selection"].take();
    assert_eq!((names(&selection["selected"]).len(), &selection["obsolete"]), (0, &1.into()), "{selection}");
    assert_eq!(project.paths("prices"), crate::project::words("cost"), "the tree is carried through the rename");

    let moved = Project(crate::common::Sandbox::new());
    assert!(
        project
            .program("cp")
            .args(["-r", "Cargo.toml", "src", ".callgrove"])
            .arg(moved.root())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(moved.ran(), "");
    moved.append("Cargo.toml", "[profile.dev]\noverflow-checks = false");
    assert_eq!(moved.ran(), "prices");
}

const C_DATA: &str = r#"
const int table[4] = {1, 2, 3, 4}; const int *inside = &table[2];
__thread int seed = 5;
const char *whole(void) { return "hello world"; }
const char *tail(void) { return "world"; }
__attribute__((noinline)) const char *middle(void) { return "sweet dreams" + 6; }
int hidden(void) { return 1; }
int (*pointers[])(void) = {hidden};
double ratio(double x) { return x * 1.25; }
__attribute__((noinline)) const char *name(int n) { switch (n) { case 0: return "zero"; case 1: return "one"; case 2: return "two"; case 3: return "three"; default: return "many"; } }
#define T __attribute__((noinline)) int
T t_whole(void) { return puts(whole()) < 0; }
T t_tail(void) { return puts(tail()) < 0; }
T t_middle(void) { const char *volatile at = middle(); return at[-2] == 0; }
T t_inside(void) { return inside[-2] == 0; }
T t_seed(void) { return seed == 0; }
T t_pointer(void) { return pointers[0]() == 0; }
T t_ratio(int n) { return ratio(n) == 0; }
T t_name(int n) { return puts(name(n)) < 0; }
int main(int n, char **argv) {
    return IS(whole) ? t_whole() : IS(tail) ? t_tail() : IS(middle) ? t_middle() : IS(inside) ? t_inside() : IS(seed) ? t_seed()
        : IS(pointer) ? t_pointer() : IS(ratio) ? t_ratio(n) : t_name(n);
}
"#;
const C_TESTS: &str = "whole tail middle inside seed pointer ratio name";
const C_EDITS: [(&str, &str, &str); 9] = [
    ("const int table", "// Every line moves.\nconst int table", ""),
    ("hello world", "hello wOrld", "whole"),
    ("sweet dreams", "sweeT dreams", "middle tail"),
    // The string after the table has the address that a pointer just past its end would have.
    ("{1, 2, 3, 4}", "{0, 2, 3, 4}", "inside whole"),
    ("seed = 5", "seed = 0", "seed"),
    ("int hidden(", "int unused = 7; int also_unused(void) { return fputs(\"x\", stdout); }\nint hidden(", ""),
    ("return 1; }", "return 0; }", "pointer"),
    ("1.25", "0.00", "ratio"),
    ("\"two\"", "\"twO\"", "name"),
];

#[test]
fn c_data_is_followed_exactly_in_plain_builds() {
    for compiler in ["cc", "cc -fno-pie -no-pie"] {
        let project = Project::native(compiler, C_DATA, C_TESTS);
        project.json(&["record"]);
        project.check_edits("main.c", "function", &C_EDITS);
    }
}

/// An optimiser merges and reorders, so more may be selected, but never less.
#[test]
fn c_data_is_followed_safely_in_optimised_builds() {
    let clang = cfg!(feature = "system-tests").then_some("clang -O2");
    for compiler in ["cc -O2", "cc -O2 -fno-pie -no-pie"].into_iter().chain(clang) {
        let project = Project::native(compiler, C_DATA, C_TESTS);
        project.json(&["record"]);
        for (old, new, expected) in C_EDITS {
            project.write("main.c", C_DATA.replace(old, new));
            let selected = project.selected("edge");
            assert!(
                expected.split(' ').next().is_some_and(|test| selected.contains(test))
                    && (!old.starts_with("const") || selected.is_empty()),
                "{compiler}, {new}: {selected}"
            );
        }
    }
}

#[test]
fn data_that_is_reached_by_an_address_outside_it() {
    let source = "int before[4] = {1, 2, 3, 4}, after[4] = {9}; extern __thread struct pair { int a, b; } pair;
        #define T __attribute__((noipa)) int
        T last(int *end) { return end[-1]; } T past(void) { return last(before + 4); }
        T biased(long code) { return before[code - 400]; } T field(void) { return pair.b; } T first(void) { return before[0]; }
        int main(int n, char **argv) { return !(IS(past) ? past() : IS(biased) ? biased(n + 401) : IS(field) ? field() : IS(first) ? first() : 1); }";
    for compiler in ["cc other.c", "cc other.c -O2 -fno-pie -no-pie"] {
        let project = Project::native(compiler, source, "past biased field first idle");
        project.write("other.c", "__thread struct pair { int a, b; } pair = {1, 2};");
        project.json(&["record"]);
        project.check_edits("other.c", "edge", &[("{1, 2}", "{1, 0}", "field")]);
        project.edit("main.c", "3, 4}", "3, 0}");
        assert!(
            project.selected("edge").starts_with("biased") && project.selected("edge").ends_with("past"),
            "{compiler}"
        );
    }
}

#[test]
fn a_caught_type_counts() {
    let source = "struct A {}; struct B {}; void raise() { throw A(); } int guard() { try { raise(); } catch (A &) { return 0; } catch (...) {} return 1; }
        int main(int n, char **argv) { return IS(throws) ? guard() : 0; }";
    let project = Project::native("c++", source, "throws calm");
    project.json(&["record"]);
    ["function", "edge"]
        .iter()
        .for_each(|precision| project.check_edits("main.cc", precision, &[("catch (A &)", "catch (B &)", "throws")]));
}

#[test]
fn libraries_that_are_linked_or_loaded_later() {
    let project = Project::native("cc", "#include <dlfcn.h>\nint used(void);
        int main(int n, char **argv) { return IS(linked) ? used() : IS(loaded) ? ((int (*)(void))dlsym(dlopen(\"./plugin.so\", RTLD_NOW), \"hook\"))() : 0; }", "");
    project.write("linked.c", "int used(void) { return 0; } int unused(void) { return 7; }");
    project.write("plugin.c", "int ready = 1; void prepare(void) { ready = 0; } __attribute__((constructor)) void start(void) { prepare(); } int hook(void) { return ready; }");
    let build = "for l in linked plugin; do cc -g -shared -fPIC $l.c -o $l.so; done; cc -g -include prelude.h main.c ./linked.so -o main";
    project.write("callgrove.toml", commands(build, "linked loaded neither"));
    project.json(&["record"]);
    assert_eq!(project.paths("loaded"), crate::project::words("main>start>prepare main>hook"));
    project.check_edits(
        "linked.c",
        "edge",
        &[("return 0", "return 1", "linked"), ("return 7; }", "return 8; } int added(void) { return 9; }", "")],
    );
    project.write("early/README", "");
    project.write(
        "callgrove.toml",
        commands(&build.replace("./linked.so", "-L. -l:linked.so -Wl,-rpath,early:."), "linked loaded neither"),
    );
    project.ran();
    std::fs::copy(project.path("linked.so"), project.path("early/linked.so")).unwrap();
    assert_eq!(project.ran(), "linked loaded neither", "the loader now finds another");
    project.check_edits("plugin.c", "edge", &[("ready = 0", "ready = 2", "loaded"), ("hook(", "crook(", "loaded")]);
}

#[test]
fn going_back_to_a_branch_reuses_its_recordings_and_the_store_stays_bounded() {
    let source = "int f(void) { return 100; } int g(void) { return 200; } int main(int n, char **argv) { return (IS(f) ? f() : g()) == 0; }";
    let project = Project::native("cc", source, "f g");
    assert_eq!(project.ran(), "f g");
    project.edit("main.c", "100", "101");
    assert_eq!(project.ran(), "f");
    project.edit("main.c", "200", "201");
    assert_eq!(project.ran(), "g");
    project.write("main.c", format!("// Not the same binary.\n{source}"));
    assert_eq!(project.ran(), "");

    let size_after = |edits: std::ops::Range<u32>| {
        for number in edits {
            project.write("main.c", source.replace("100", &number.to_string()));
            assert_eq!(project.ran(), "f");
        }
        project.path(".callgrove/store.sqlite").metadata().unwrap().len()
    };
    let settled = size_after(300..310);
    assert!(size_after(310..325) <= settled + 8192);
}

#[test]
fn a_test_that_varies_keeps_all_that_it_ran() {
    let source = "#include <fcntl.h>\nint heads(void) { return 0; } int tails(void) { return 0 * 1; }
        int main() { int coin = open(\"coin\", O_RDWR); return flock(coin, 2 | 4) ? heads() : tails(); }";
    let project = Project::native("cc", source, "t");
    project.write("coin", "");
    project.json(&["record"]);
    // No probe sees who holds a lock.
    let coin = std::fs::File::open(project.path("coin")).unwrap();
    coin.lock().unwrap();
    project.json(&["record"]);
    project.check_edits("main.c", "edge", &[("return 0 * 1;", "return 1;", "t")]);
    project.edit("main.c", "heads(void) { return 0;", "heads(void) { getpid(); return 0;");
    assert_eq!(project.ran(), "t");
    project.check_edits("main.c", "edge", &[("return 0 * 1;", "return 1;", "t")]);
}

#[test]
fn tests_that_an_optimiser_has_inlined_into_the_harness() {
    let project = Project::cargo(
        r#"use std::{hint::black_box, panic::Location};
        #[track_caller] #[inline(never)] fn here() -> &'static Location<'static> { black_box(Location::caller()) }
        #[test] fn position() { assert!(here().to_string().starts_with("src/lib.rs:4:")) }
        #[test] fn terminal() { black_box(std::env::var_os("TERM")); }
        #[test] fn idle() {}"#,
    );
    let selected = |terminal| {
        let output = project.command(&["run", "--release", "--json"]).env("TERM", terminal).output().unwrap();
        crate::project::sorted(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["tests"])
    };
    assert_eq!(["xterm", "xterm", "dumb"].map(selected), ["idle position terminal", "", "terminal"]);
    project.edit("src/lib.rs", "use std", "\nuse std");
    assert!(selected("dumb").contains("position"));
}

#[test]
fn an_optimised_dependency_may_read_a_position() {
    let project =
        Project::cargo("#[test] fn line() { assert!(place::line() > 0) }\n#[test] fn idle() { assert_eq!(1, 1) }");
    project.write("vendor/place/Cargo.toml", "[package]\nname = 'place'\nversion = '1.0.0'");
    project.write("vendor/place/.cargo-checksum.json", r#"{"files": {}}"#);
    project.write(
        "vendor/place/src/lib.rs",
        "#[track_caller] #[inline(never)] pub fn line() -> u32 { std::panic::Location::caller().line() }",
    );
    project.write(".cargo/config.toml", "source.crates-io.replace-with = 'own'\nsource.own.directory = 'vendor'");
    project.append("Cargo.toml", "[dependencies]\nplace = '1'\n[profile.dev.package.place]\nopt-level = 3");
    project.exits(0, &["record"]);
    project.check_edits("src/lib.rs", "edge", &[("#[test] fn line", "\n#[test] fn line", "line")]);
}
