//! Changes to how code and data are linked and loaded select the tests that see them, though no instruction changes.

use crate::project::{Project, commands};

/// `main.c` uses a shared library of `library.c`, and is linked only once.
fn with_library(library: &str, main: &str, tests: &str) -> Project {
    let project = Project::native("cc", main, "");
    project.write("library.c", library);
    let build = "cc -g -shared -fPIC library.c -o library.so; test -f main || cc -g -include prelude.h main.c ./library.so -o main";
    project.write("callgrove.toml", commands(build, tests));
    project.exits(0, &["record"]);
    project
}

#[test]
fn a_mock_that_no_longer_stands_in() {
    let project = with_library(
        "int now(void) { return 1; } int age(void) { return now(); } int idle(void) { return 0; }",
        "int age(void), idle(void); int now(void) { return 0; } int main(int n, char **argv) { return IS(mocks) ? age() : idle(); }",
        "mocks idle",
    );
    for precision in ["function", "edge"] {
        project.check_edits("library.c", precision, &[("int now", "static int now", "mocks")]);
        project.check_edits("callgrove.toml", precision, &[("-fPIC", "-fPIC -Wl,-Bsymbolic-functions", "mocks")]);
    }
}

#[test]
fn what_the_loader_is_asked_for() {
    let project = with_library(
        "int puts(const char *); int one(void) { return puts(\"\") < 0; }",
        "int one(void); int main() { return one(); }",
        "t",
    );
    project.check_edits(
        "library.c",
        "edge",
        &[
            ("int one", "extern int nowhere; int two(void) { return nowhere; } int one", "t"),
            ("int one", "extern int optind; int two(void) { return optind; } int one", ""),
        ],
    );
    project.check_edits("callgrove.toml", "edge", &[("-fPIC", "-fPIC -Wl,-z,execstack", "t")]);
}

#[test]
fn a_library_may_hold_main_or_no_code_at_all() {
    let project = Project::native("cc", "extern int status; int body(void) { return status; }", "");
    project.write("entry.c", "int body(void); int main(void) { return body(); }");
    project.write("data.c", "int status = 0;");
    let build = "cc -shared -fPIC entry.c -o entry.so; cc -shared -fPIC -nostdlib data.c -o data.so; cc -g main.c ./entry.so ./data.so -o main";
    project.write("callgrove.toml", commands(build, "t"));
    assert!(project.command(&["record"]).env("UNREAD", "1").output().unwrap().status.success());
    assert_eq!(project.selected("edge"), "");
    project.check_edits("data.c", "edge", &[("= 0", "= 1", "t")]);
}

#[test]
fn the_alignment_and_identity_of_data() {
    let source = "#include \"shared.h\"\nextern char weights[];
        int main(int n, char **argv) { return IS(aligned) ? (long)weights % 16 : IS(sentinel) ? find() != NONE : 0; }";
    let project = Project::native("c++ -std=c++17 other.cc", source, "aligned sentinel idle");
    project.write("shared.h", "inline constexpr char NONE[] = \"none\"; const char *find();");
    let other =
        "#include \"shared.h\"\nconst char *find() { return NONE; } char flag = 1; alignas(16) char weights[3] = {1};";
    project.write("other.cc", other);
    project.exits(0, &["record"]);
    project.check_edits("other.cc", "edge", &[("alignas(16)", "", "aligned")]);
    project.edit("shared.h", "inline", "");
    assert!(project.selected("edge").ends_with("sentinel"));
}

#[test]
fn a_table_that_a_linker_script_gathers() {
    let source = "#define ENTRY(name) int name __attribute__((section(\".entries.\" #name))) = 1;
        extern int first[], last[]; ENTRY(a) ENTRY(z)
        int main(int n, char **argv) { int sum = 0; if (IS(walks)) for (int *at = first; at < last; at++) sum += *at; return sum > 2; }";
    let project = Project::native("cc -T table.ld", source, "walks idle");
    project
        .write("table.ld", "SECTIONS { .entries : { first = .; *(SORT(.entries.*)) last = .; } } INSERT AFTER .data;");
    project.exits(0, &["record"]);
    project.check_edits("main.c", "edge", &[("ENTRY(z)", "ENTRY(z) ENTRY(m)", "walks")]);
}

#[test]
fn an_unwind_table_that_is_gone() {
    let source = "extern \"C\" void each(void (*)()); int main() { try { each([] { throw 1; }); } catch (int) {} }";
    let project = Project::native("cc -g -c each.c && c++ each.o", source, "t");
    project.write("each.c", "void each(void (*visit)(void)) { visit(); }");
    project.exits(0, &["record"]);
    project.check_edits("callgrove.toml", "edge", &[("-c each.c", "-c each.c -fno-asynchronous-unwind-tables", "t")]);
}

#[cfg(feature = "system-tests")]
#[test]
fn a_nameless_table_that_is_indexed_from_before_its_start() {
    let source = "const int year[4] = {1, 2, 3, 4}; int days(long); int main() { return days(2) != 28; }";
    let project = Project::native("cc", source, "");
    project.write("days.c", "int days(long month) { const int table[] = {31, 28, 31, 30}; return table[month - 1]; }");
    project.write("callgrove.toml", commands("clang -g -O2 -fno-pie -no-pie main.c days.c -o main", "t"));
    project.exits(0, &["record"]);
    project.check_edits("days.c", "edge", &[("28", "29", "t")]);
}

#[test]
fn a_path_in_the_checkout_that_is_compiled_in() {
    let project =
        Project::native("cc -DHERE=\\\"$PWD\\\"", "int main() { return access(HERE \"/main.c\", F_OK); }", "t");
    project.exits(0, &["record"]);
    let moved = crate::common::Sandbox::new();
    assert!(project.program("cp").args(["-r", "."]).arg(moved.path("deeper")).status().unwrap().success());
    let reason = moved.json(&["-C", "deeper", "select"])["selected"][0]["reason"].take();
    assert_eq!(reason, "main → text with the checkout's path changed");
}
