//! What the linker happens to put next to something does not select the tests that use it.

use crate::project::Project;

#[test]
fn a_string_after_a_jump_table() {
    let source = "int add(int a, int b) { return a + b; }
        int pick(int n) { switch (n) { case 0: return 7; case 1: return 3; case 2: return 9; case 3: return 4; case 4: return 1; } return 0; }
        const char *name(void) { return \"name\"; }
        int main(int n, char **argv) { return IS(names) ? !name() : !add(1, 2); }";
    let project = Project::native("cc", source, "adds names");
    project.exits(0, &["record"]);
    for longer in ["a * b", "a + b + a * b - 2", "a * a * a * a + b * b * b * b * b * b"] {
        project.check_edits("main.c", "edge", &[("a + b", longer, "adds")]);
    }
}

#[test]
fn another_files_static_table_in_optimised_code() {
    let source = "int prime(int); int main(int n, char **argv) { return IS(primes) ? !prime(n) : puts(\"idle\") < 0; }";
    let project = Project::native("cc -O2", source, "primes idle");
    project.write("primes.c", "static const int PRIMES[] = {2, 3, 5, 7, 11}; int prime(int n) { return PRIMES[n]; }");
    project.edit("callgrove.toml", "main.c", "main.c primes.c");
    project.exits(0, &["record"]);
    project.check_edits("primes.c", "edge", &[("11", "13", "primes")]);
}

#[test]
fn a_librarys_string_that_is_the_tail_of_the_projects() {
    let source = "const char *comma(void), *greeting(void); int main(int n, char **argv) { return !(IS(greets) ? greeting() : comma()); }";
    let project =
        Project::native("cc -O2 -c library.c && cc -O2 -g -c own.c && cc own.o library.o", source, "greets lists");
    project.write("library.c", "const char *comma(void) { return \", \"; }");
    project.write("own.c", "const char *greeting(void) { return \"Hello, \"; }");
    project.exits(0, &["record"]);
    project.check_edits("own.c", "edge", &[("Hello", "Howdy", "greets")]);
    project.check_edits("library.c", "edge", &[(", ", "; ", "lists")]);
}

#[test]
fn a_variable_that_the_loader_comes_to_copy() {
    let source = "#include <stdexcept>\n#include <typeinfo>\nstruct Fault : std::runtime_error { using runtime_error::runtime_error; };
        int main() { try { throw Fault(\"\"); } catch (Fault &) {} }";
    let project = Project::native("c++", source, "t");
    project.exits(0, &["record"]);
    let unused = "const void *unused() { return &typeid(std::runtime_error); } int main";
    project.check_edits("main.cc", "edge", &[("int main", unused, "")]);
}

#[test]
fn new_rust_tests_of_any_size() {
    let project = Project::cargo("#[test] fn old() { assert_eq!(std::hint::black_box(1), 1) }");
    project.exits(0, &["record"]);
    for body in ["assert_eq!(Some(1.5), \"1.5\".parse::<f64>().ok())", "assert_ne!(format!(\"{:?}\", 'x'), \"\")"] {
        project.check_edits(
            "src/lib.rs",
            "edge",
            &[("#[test]", &format!("#[test] fn new() {{ {body} }} #[test]"), "new")],
        );
    }
}
