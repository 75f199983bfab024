//! The changed code that no test runs.

use crate::project::Project;

/// The lines of the gaps of one kind.
#[track_caller]
fn lines(project: &Project, kind: &str, flags: &[&str]) -> Vec<u64> {
    let found = project.json(&[&["gaps", "--kind", kind], flags].concat());
    found["gaps"].as_array().unwrap().iter().map(|gap| gap["line"].as_u64().unwrap()).collect()
}

const BANK: &str = "#define FEE 3
int withdraw(int n) {
  return n - 30;
}
int old(int n) {
  if (n < 0)
    return n - FEE;
  return n;
}
int main(int argc, char **argv) { return withdraw(IS(large) ? 500 : 50) + old(1) == 12345; }
";

#[test]
fn a_new_branch_is_a_gap_until_a_test_takes_it() {
    let project = Project::native("gcc", BANK, "small");
    project.ran();
    project.commit();
    let first = project.exits(0, &["gaps", "--deny"]);
    assert!(String::from_utf8_lossy(&first.stderr).contains("first recording"));
    assert_eq!(lines(&project, "line", &["--all"]), [7]);

    project.edit("main.c", "  return n - 30;", "  if (n > 300)\n    return -1;\n  return n - 30;");
    assert!(project.refusal(&["gaps"]).contains("main.c was edited"));
    project.ran();
    assert_eq!((lines(&project, "line", &[]), lines(&project, "edge", &[])), (vec![4], vec![3]));
    project.exits(1, &["gaps", "--deny"]);

    project.edit("main.c", "int withdraw", "// Why.\nint withdraw");
    project.ran();
    assert_eq!(lines(&project, "line", &[]), [5], "a comment is no change");
    project.edit("main.c", "12345", "12346");
    project.ran();
    assert_eq!((lines(&project, "line", &[]), lines(&project, "line", &["--since", "HEAD"])), (vec![], vec![5]));
    assert!(project.refusal(&["gaps", "--since", "nowhere"]).contains("not a commit"));

    project.append("callgrove.toml", "[[test]]\nname = 'large'\ncommand = ['./main', 'large']\n");
    project.ran();
    project.exits(0, &["gaps", "--since", "HEAD", "--deny"]);
}

#[test]
fn a_changed_macro_alters_the_lines_that_use_it() {
    let project = Project::native("gcc", BANK, "small");
    project.ran();
    project.edit("main.c", "FEE 3", "FEE 4");
    assert_eq!(project.ran(), "");
    assert_eq!(lines(&project, "line", &[]), [7]);
}

#[test]
fn pairs_that_depend_on_a_change_are_gaps() {
    let source = "int f(int a, int b) {
  int x = 0, y = 0, z = 0;
  int limit = 1;
  if (b) z = 7;
  if (a > limit)
    x = 5;
  if (b) y = x;
  if (!b) puts(z ? \"\" : \"-\");
  return y;
}
int main(int argc, char **argv) { f(IS(one) ? 9 : 0, IS(two)); }
";
    let project = Project::native("gcc", source, "one two");
    project.ran();
    project.edit("main.c", "limit = 1", "limit = 2");
    project.ran();
    // `limit` decides whether `x` is set, and no test both sets and uses it. `z` has nothing to do with the change.
    let found = project.text(&["gaps"]);
    assert_eq!(found, "main.c:7: no test uses `x` here as line 6 sets it (f)\n");
    assert_eq!(lines(&project, "def-use", &["--all"]), [7, 8]);
}

#[test]
fn rust_functions_that_were_never_linked_are_gaps_and_the_compilers_checks_are_not() {
    let project =
        Project::cargo("pub fn first() {}\n#[cfg(test)]\nmod tests {\n#[test] fn all() { super::first(); }\n}\n");
    project.ran();
    let added = "pub fn first() { sum(&[1, 2], 1); }
#[derive(Debug, Clone)]
pub struct Total(usize);
pub fn sum(values: &[usize], at: usize) -> Total {
    let text = at.to_string();
    assert!(at < 5);
    let total = values[at] + text.len() / at;
    Total(total)
}
pub fn unused<T>(_: T) {}
pub mod extra;";
    project.edit("src/lib.rs", "pub fn first() {}", added);
    project.write("src/extra.rs", "/// Unused too.\npub fn also() {}\n");
    project.ran();
    let unlinked = "no test's binary holds this function";
    let (also, unused) =
        (format!("src/extra.rs:2: {unlinked} (also)\n"), format!("src/lib.rs:11: {unlinked} (unused)\n"));
    assert_eq!(project.text(&["gaps"]), format!("{also}{unused}"));

    project.edit("src/lib.rs", "mod tests {\n", "mod tests {\n#[test] fn more() { super::unused(1); }\n");
    project.ran();
    assert_eq!(project.text(&["gaps"]), also, "a new test closes a gap, and is no change itself");
    assert!(project.text(&["report", "-o", "-"]).contains("src/extra.rs:2"));
}

#[test]
fn a_handler_is_a_gap_and_cleanup_is_not() {
    let source = "struct Guard { ~Guard() { puts(\"\"); } };
void risky(int n) {
  if (n) throw n;
}
int main(int argc, char **argv) {
  try {
    Guard guard;
    risky(IS(throws));
  } catch (int) {
    puts(\"caught\");
  }
}
";
    let calm = Project::native("g++", source, "calm");
    calm.ran();
    assert_eq!(lines(&calm, "line", &["--all"]), [10]);
    let both = Project::native("g++", source, "calm throws");
    both.ran();
    both.exits(0, &["gaps", "--all", "--deny"]);
}

#[test]
fn a_templates_instances_share_their_gaps() {
    let source = "template <class T> int f(T n) {
  if constexpr (sizeof(T) > 4)
    if (n) puts(\"wide\");
  return n + 1;
}
auto unused = f<long>;
int main() { return f(-1); }
";
    let project = Project::native("g++ -std=c++17", source, "narrow");
    project.ran();
    let found = project.text(&["gaps", "--all"]);
    assert!(found.starts_with("main.cc:3: no test runs this line") && found.lines().count() == 1, "{found}");
}

#[test]
fn a_binary_that_a_run_left_out_hides_no_gap() {
    let project = Project::cargo("pub fn f(n: u8) -> u8 {\n n\n}\n#[test] fn inside() {}\n");
    project.write("tests/outer.rs", "#[test] fn outside() { demo::f(1); }");
    project.ran();
    project.edit("src/lib.rs", " n\n", " n / 2\n");
    project.text(&["run", "--lib"]);
    let said = project.exits(1, &["gaps", "--deny"]).stderr;
    assert!(String::from_utf8_lossy(&said).contains("yet to run on the latest code"));
    project.ran();
    project.exits(0, &["gaps", "--deny"]);
}

#[test]
fn a_store_that_knows_no_code_is_an_error() {
    let project = Project::cargo("pub fn broken() { oops }");
    project.exits(3, &["run"]);
    assert!(project.refusal(&["gaps", "--all", "--deny"]).contains("no test has been recorded"));
    let stripped = Project::native("gcc -s", BANK, "small");
    stripped.ran();
    assert!(stripped.refusal(&["gaps", "--all", "--deny"]).contains("no test was traced"));
}

#[test]
fn a_function_that_ran_inlined_is_no_gap() {
    let project = Project::cargo(
        "pub fn add(a: u32, b: u32) -> u32 { a + b }
#[inline(never)] pub fn triple(a: u32) -> u32 { a * 3 }
#[test] fn adds() { assert_eq!(add(std::hint::black_box(1), 2), 3) }
#[test] fn triples() { assert_eq!(triple(std::hint::black_box(1)), 3) }",
    );
    project.append("Cargo.toml", "[profile.test]\nopt-level = 1\n");
    project.ran();
    let said = project.exits(0, &["gaps", "--all", "--kind", "function,line", "--deny"]).stderr;
    assert!(String::from_utf8_lossy(&said).contains("add (src/lib.rs:2) may be untested"));

    let source = "volatile int seen;
void inlined(int n) {
  seen = n;
}
void unused(int n) {
  inlined(n + 1);
}
int main(int argc, char **argv) { inlined(argc); }
";
    let project = Project::native("gcc -O2", source, "one");
    project.ran();
    assert_eq!(lines(&project, "function", &["--all"]), [5]);
}

#[test]
fn coroutines_and_modules_have_names_and_no_gaps_of_the_compilers() {
    let source = "#include <coroutine>
import shop;
struct Task { struct promise_type {
  Task get_return_object() { return {}; } void return_void() {} void unhandled_exception() {}
  std::suspend_never initial_suspend() { return {}; } std::suspend_never final_suspend() noexcept { return {}; }
}; };
Task work() {
  price();
  co_return;
}
int main() { work(); }
";
    let project = Project::native("g++ -std=c++20 -fmodules-ts", source, "one");
    project.write("shop.cc", "export module shop;\nexport int price() {\n  return 4;\n}\n");
    project.edit("callgrove.toml", "-include prelude.h", "shop.cc");
    project.ran();
    let (tree, gaps) = (project.text(&["tree"]), project.text(&["gaps", "--all", "--kind", "function"]));
    assert!(tree.contains("price()") && !tree.contains("_Z"), "{tree}");
    assert!(gaps.lines().all(|gap| gap.contains("unhandled_exception")), "{gaps}");
}
