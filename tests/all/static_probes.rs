//! Probes that are compiled in give the trees that patched ones do.

use crate::project::{Project, commands, words};

const SOURCE: &str = r#"
#include <pthread.h>
#include <setjmp.h>
#define KEPT __attribute__((noinline))
jmp_buf back;
volatile int seen;
KEPT void leaf(void) { seen++; }
KEPT void jump(void) { longjmp(back, 1); }
KEPT void raise_it(void) { throw 1; }
KEPT void deep(void (*end)(void)) { end(); seen++; }
KEPT void *worker(void *) { leaf(); return 0; }
KEPT void spin(int n) { if (n) spin(n - 1); else leaf(); seen++; }
inline __attribute__((always_inline)) void inlined(void) { leaf(); }
int main(int argc, char **argv) {
  pthread_t thread;
  if (!setjmp(back)) deep(jump);
  try { deep(raise_it); } catch (int) {}
  pthread_create(&thread, 0, worker, 0), pthread_join(thread, 0);
  spin(3), inlined();
}"#;

fn flags(project: &Project, tool: &str) -> String {
    project.text(&["flags", tool]).trim().to_owned()
}

#[test]
fn a_statically_linked_program_has_its_tree_and_always_runs() {
    let clang = ["clang++ -O0"].into_iter().filter(|_| cfg!(feature = "system-tests"));
    for compiler in clang.chain(["g++ -O0 -static", "g++ -O1"]) {
        let project = Project::native(compiler, SOURCE, "all");
        if compiler.contains("-static") {
            assert!(project.json(&["record"]).to_string().contains("--probes static"));
            assert!(project.json(&["record", "--probes", "static"]).to_string().contains("callgrove flags"));
        }
        project.edit(
            "callgrove.toml",
            "main.cc",
            &format!("{} main.cc {}", flags(&project, "compiler"), flags(&project, "linker")),
        );
        let report = project.json(&["record", "--probes", "static"]);
        assert!(!report.to_string().contains("\"doubts\":[\""), "{compiler}: {report}");
        let expected = words("main>deep>jump main>deep>raise_it main>spin>leaf main>leaf worker>leaf");
        assert_eq!(project.paths("all"), expected, "{compiler}");
        assert!(project.text(&["select", "--probes", "static"]).contains("static probes do not see"));
        assert!(project.program("./main").status().unwrap().success(), "it also runs alone");
    }
}

#[test]
fn a_shared_library_uses_its_programs_probes_and_a_file_without_any_is_reported() {
    let project = Project::native("cc", "int shared(void), plain(void); int main() { return shared() + plain(); }", "");
    project.write("shared.c", "static int inner(void) { return 0; } int shared(void) { return inner(); }");
    project.write("plain.c", "int plain(void) { return 0; }");
    let (compiler, linker) = (flags(&project, "compiler"), flags(&project, "linker"));
    let build = format!(
        "cc -g -c plain.c && cc {compiler} -shared -fPIC shared.c -o shared.so && cc {compiler} {linker} main.c plain.o ./shared.so -o main"
    );
    project.write("callgrove.toml", commands(&build, "all"));
    let report = project.json(&["record", "--probes", "static"]);
    assert_eq!(report["tests"][0]["doubts"], serde_json::json!(["plain got no static probe from the compiler"]));
    assert_eq!(project.paths("all"), words("main>shared>inner"));
}

#[test]
fn rust_gets_the_same_tree_from_either_kind() {
    let project = Project::cargo(
        "fn leaf() {} fn fail() { panic!() } fn each<T>(it: T) { leaf() }
        /// ```\n/// demo::top();\n/// ```
        pub fn top() { std::panic::catch_unwind(fail); [1].into_iter().for_each(each); std::thread::spawn(leaf).join(); }
        #[test] fn all() { top() }",
    );
    project.edit("Cargo.toml", "doctest = false", "");
    project.json(&["record"]);
    let dynamic = project.paths("all");
    assert_eq!(dynamic, words("top>fail top>each>leaf leaf"));
    let report = project.json(&["record", "--probes", "static"]);
    assert_eq!((doubted_tests(&report), project.paths("all")), (1, dynamic), "{report}");
}

/// How many tests have doubts. A doctest always has one.
fn doubted_tests(report: &serde_json::Value) -> usize {
    report.to_string().matches("\"doubts\":[\"").count()
}
