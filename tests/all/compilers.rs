//! One program's trees and selections, across the ways that people build C.

use crate::project::{Project, commands, words};

const SOURCE: &str = r#"
#define KEPT __attribute__((noinline))
volatile int seen;
int rates[] = {3, 5, 7};
const char *names[] = {"low", "high"};
KEPT int rate(int n) { return rates[n] + seen; }
KEPT int price(int n) { return seen = rate(n) * 2; }
KEPT int label(int n) { return seen = strlen(names[n]); }
KEPT int pick(int n) {
  switch (n + seen) { case 0: seen = 9; break; case 1: seen += 41; break; case 2: seen ^= 43; break;
    case 3: seen -= 2; break; case 4: seen *= 7; break; case 5: seen |= 8; break; }
  return seen;
}
int main(int argc, char **argv) { seen = IS(price) ? price(argc - 1) : IS(label) ? label(argc - 1) : pick(argc); return 0; }
"#;

fn check(compiler: &str, afterwards: &str) {
    let project = Project::native(compiler, SOURCE, "price label pick");
    project.edit("callgrove.toml", "-o main", &format!("-o main{afterwards}"));
    let report = project.json(&["record"]);
    assert!(!report.to_string().contains("\"doubts\":[\""), "{compiler}: {report}");
    assert_eq!(project.paths("price"), words("main>price>rate"), "{compiler}");
    let original = project.read("main.c");
    let edits = [
        ("volatile", "// A comment.\nvolatile", ""),
        ("3, 5", "3, 6", "price"),
        ("high", "higher", "label"),
        ("^= 43", "^= 44", "pick"),
    ];
    for (old, new, expected) in edits {
        project.edit("main.c", old, new);
        let selected = project.selected("edge");
        // Optimised code may reach a variable from its neighbour's address, and a sanitizer registers them all.
        let is_exact = compiler.contains("-O0")
            || !compiler.contains("-O")
            || expected.is_empty() && !compiler.contains("sanitize");
        let is_right = if is_exact { selected == expected } else { selected.contains(expected) };
        assert!(is_right, "{compiler}: `{new}` selected `{selected}`: {}", project.text(&["select"]));
        project.write("main.c", &original);
    }
}

const FLAGS: [&str; 5] = [
    "-O0 -gdwarf-4 -fno-pie -no-pie",
    "-O1 -gz",
    "-O2 -fno-pie -no-pie",
    "-O2 -gsplit-dwarf",
    "-O1 -fsanitize=address",
];

#[test]
fn gcc_with_any_flags() {
    FLAGS.iter().for_each(|flags| check(&format!("gcc {flags}"), ""));
}

#[test]
#[cfg(feature = "system-tests")]
fn clang_with_any_flags() {
    FLAGS.iter().chain(&["-O0 -gdwarf-4 -gsplit-dwarf"]).for_each(|flags| check(&format!("clang {flags}"), ""));
}

#[test]
fn debug_information_in_a_file_of_its_own() {
    let split = " && objcopy --only-keep-debug main main.debug && strip main";
    check("cc -Wl,--build-id", split);
    check("cc -Wl,--build-id=none", &format!("{split} && objcopy --add-gnu-debuglink=main.debug main"));
}

#[test]
fn a_stale_debug_file_is_not_used() {
    let project = Project::native("cc", SOURCE, "price");
    let build = "cc -g -include prelude.h main.c -o main.debug && cc -O1 -s -include prelude.h main.c -o main";
    project.write("callgrove.toml", commands(build, "price"));
    assert!(project.json(&["record"]).to_string().contains("no debug information"));
}

#[test]
fn c_that_rust_calls() {
    let project = Project::cargo(
        r#"extern "C" { fn twice(n: i32) -> i32; fn half(n: i32) -> i32; }
        fn double() -> i32 { unsafe { twice(2) } }
        #[test] fn doubles() { double(); }
        #[test] fn halves() { unsafe { half(2) }; }"#,
    );
    project.write("sums.c", "static int add(int a, int b) { return a + b; }\nint twice(int n) { return add(n, n); }\nint half(int n) { return n / 2; }");
    let script = r#"fn main() {
        let build = "cc -g -fPIC -c sums.c -o $OUT_DIR/sums.o && ar crs $OUT_DIR/libsums.a $OUT_DIR/sums.o";
        assert!(std::process::Command::new("sh").args(["-c", build]).status().unwrap().success());
        println!("cargo::rustc-link-search={}", std::env::var("OUT_DIR").unwrap());
        println!("cargo::rustc-link-lib=static=sums\ncargo::rerun-if-changed=sums.c");
    }"#;
    project.write("build.rs", script);
    project.ran();
    assert_eq!(project.paths("doubles"), words("double>twice>add"));
    project.check_edits("sums.c", "edge", &[("a + b", "a - b", "doubles"), ("n / 2", "n / 3", "halves")]);
}
