//! Recorded trees are exact: against tiny programs with their trees inline, and against the real unwinder.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::{Project, words};

/// `F` is a function that the optimiser keeps, and `KEEP` stops a tail call.
const HEADER: &str = "#define F __attribute__((noinline, noipa)) void\n#define KEEP __asm__ volatile(\"\")
volatile int zero; F a(void) { zero = 0; } F b(void) { zero = 0; } F c(void) { zero = 0; }\n";

#[track_caller]
fn check_with(compiler: &str, source: &str, expected: &str) {
    let project = Project::native(compiler, &format!("{HEADER}{source}"), "t");
    for precision in ["function", "edge"] {
        let result = &project.json(&["record", "--precision", precision])["tests"][0];
        assert_eq!(result["doubts"], serde_json::Value::Null, "{compiler}");
        assert_eq!(project.paths("t"), words(expected), "{compiler}, {precision}");
    }
}

#[track_caller]
fn check(compiler: &str, source: &str, expected: &str) {
    ["-O0", "-O2"].iter().for_each(|level| check_with(&format!("{compiler} {level}"), source, expected));
}

macro_rules! programs {
    ($($name:ident: $compiler:literal, $source:literal => $expected:literal;)*) => {
        $(#[test] fn $name() { check($compiler, $source, $expected); })*
    };
}

programs! {
    siblings_and_nesting: "cc", "F x(void) { a(); b(); KEEP; } int main() { x(); c(); return 0; }" => "main>x>a main>x>b main>c";
    recursion_adds_no_nodes: "cc",
        "F odd(int); F even(int n) { if (n) odd(n - 1); else a(); KEEP; } F odd(int n) { b(); even(n - 1); KEEP; }
        int main() { even(6 + zero); return 0; }" => "main>even>odd>b main>even>a";
    a_callback_from_a_library: "cc",
        "int order(const void *p, const void *q) { a(); return 0; } F x(void) { int v[3]; qsort(v, 3, 4, order); b(); KEEP; }
        int main() { x(); return 0; }" => "main>x>order>a main>x>b";
    a_thread_starts_at_the_root: "cc",
        "#include <pthread.h>\nvoid *work(void *p) { a(); return 0; }
        int main() { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); b(); return 0; }" => "work>a main>b";
    a_thread_that_exits_early: "cc",
        "#include <pthread.h>\nF quit(void) { pthread_exit(0); } void *work(void *p) { quit(); a(); return 0; }
        int main() { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); return 0; }" => "work>quit main";
    longjmp_closes_calls: "cc",
        "#include <setjmp.h>\njmp_buf j; F y(void) { longjmp(j, 1); } F x(void) { y(); KEEP; }
        int order(const void *p, const void *q) { a(); return 0; }
        int main() { int v[2]; if (!setjmp(j)) x(); qsort(v, 2, 4, order); return 0; }" => "main>x>y main>order>a";
    a_signal_handler_is_under_what_it_interrupts: "cc",
        "#include <signal.h>\nvoid on(int s) { a(); KEEP; } F x(void) { raise(SIGUSR1); b(); KEEP; }
        int main() { signal(SIGUSR1, on); x(); return 0; }" => "main>x>on>a main>x>b";
    a_jump_out_of_a_handler_on_its_own_stack: "cc",
        "#include <signal.h>\n#include <setjmp.h>\nsigjmp_buf j; void on(int s) { a(); siglongjmp(j, 1); }
        F x(void) { raise(SIGUSR1); KEEP; }
        int main() { char room[65536]; stack_t s = {room, 0, sizeof room}; sigaltstack(&s, 0);
            struct sigaction act = {.sa_handler = on, .sa_flags = SA_ONSTACK}; sigaction(SIGUSR1, &act, 0);
            if (!sigsetjmp(j, 1)) x(); b(); return 0; }" => "main>x>on>a main>b";
    a_forked_child_starts_at_the_root: "cc",
        "#include <sys/wait.h>\nF x(void) { if (fork()) { wait(0); b(); } else { a(); } KEEP; }
        int main() { x(); return 0; }" => "main>x>b a";
    a_child_with_an_empty_environment: "cc",
        "int main(int n, char **v) { if (n == 1) { a(); return 0; } b(); char *none[] = {0}; execle(\"./main\", \"main\", NULL, none); return 1; }"
        => "main>a main>b";
    a_switch_and_a_loop: "cc",
        "F x(int n) { switch (n) { case 0: a(); break; case 1: zero = 0; case 2: b(); break; case 3: return; case 4: zero += 0; break;
            case 5: a(); b(); break; case 6: c(); } KEEP; }
        int main() { for (int i = 0; i < 6; i++) x(i); return 0; }" => "main>x>a main>x>b";
    constructors_and_exit_handlers: "cc",
        "__attribute__((constructor)) void first(void) { a(); KEEP; } void last(void) { b(); KEEP; }
        int main() { atexit(last); return 0; }" => "first>a main last>b";
    a_limit_on_the_address_space: "cc",
        "#include <sys/resource.h>\nvoid *volatile kept; int main() { setrlimit(RLIMIT_AS, &(struct rlimit){128 << 20, 128 << 20});
            kept = malloc(100 << 20); if (kept) a(); kept = malloc(100 << 20); if (kept) b(); return 0; }" => "main>a";
    a_new_session: "cc", "int main() { if (setsid() > 0) a(); return 0; }" => "main>a";
    short_runs_between_calls: "cc",
        "F x(void) { a(); __asm__ volatile(\"mov %eax, %edi\"); b(); __asm__ volatile(\"mov %eax, %edi; mov %rdx, %rsi\"); c(); KEEP; }
        int main() { x(); return 0; }" => "main>x>a main>x>b main>x>c";
    a_fixed_address: "cc -fno-pie -no-pie", "F x(void) { a(); KEEP; } int main() { x(); b(); return 0; }" => "main>x>a main>b";
    branch_protection: "cc -fcf-protection", "F x(void) { a(); KEEP; } int main() { x(); b(); return 0; }" => "main>x>a main>b";
    an_exception_runs_destructors: "c++",
        "struct G { ~G() __attribute__((noinline)) { b(); KEEP; } }; F y() { throw 1; } F x() { G g; y(); a(); }
        int main() { try { x(); } catch (int) { c(); } return 0; }" => "main>x>y main>x>~G>b main>c";
    an_unwinder_that_is_linked_in: "c++ -static-libgcc -static-libstdc++",
        "F y() { throw 1; } F x() { y(); KEEP; } int order(const void *, const void *) { a(); return 0; }
        int main() { int v[2]; try { x(); } catch (int) { qsort(v, 2, 4, order); } return 0; }" => "main>x>y main>order>a";
}

#[test]
fn a_tail_call_replaces_its_caller() {
    let source = "F y(void (*f)(void)) { f(); } F x(void) { a(); b(); } int main() { x(); y(c); return 0; }";
    check_with("cc -O0", source, "main>x>a main>x>b main>y>c");
    check_with("cc -O2", source, "main>x>a main>b main>y main>c");
}

#[test]
fn functions_too_small_for_a_jump() {
    // With nothing between them, these take one, three and four bytes.
    let source = "F none(void) {} __attribute__((noipa)) int nought(void) { return 0; } F idle(void) {}
        __attribute__((noipa)) int next(int n) { return n + 1; } int (*volatile pointer)(int) = next;
        F x(void) { zero = 0; zero = 0; none(); zero = nought(); KEEP; } int main() { x(); none(); pointer(1); return 0; }";
    for compiler in ["cc -Os", "cc -O1", "cc -O1 -fcf-protection", "cc -Og -fno-pie -no-pie"] {
        check_with(compiler, source, "main>x>none main>x>nought main>none main>next");
    }
}

#[test]
fn signals_in_the_middle_of_probes_disturb_nothing() {
    let source = "#include <signal.h>\n#include <sys/time.h>\nvolatile int ticks; void on(int s) { ticks++; } F x(void) { a(); b(); KEEP; }
        int main() { signal(SIGALRM, on); setitimer(ITIMER_REAL, &(struct itimerval){{0, 40}, {0, 40}}, 0);
            while (ticks < 3000) x(); signal(SIGALRM, SIG_IGN); return 0; }";
    let project = Project::native("cc", &format!("{HEADER}{source}"), "t");
    assert_eq!(project.json(&["record"])["tests"][0]["doubts"], serde_json::Value::Null);
    let allowed = words("main>on main>x>on main>x>a main>x>b main>x>a>on main>x>b>on");
    assert!(project.paths("t").is_subset(&allowed), "{:?}", project.paths("t"));
}

#[test]
fn probes_leave_registers_errno_and_the_environment_alone() {
    let source = "#include <errno.h>\nextern char **environ;
        __attribute__((noinline)) static double mix(long p, long q, long r, long s, long t, long u, double v, double w) { return p + 2 * q + 3 * r + 4 * s + 5 * t + 6 * u + v / w; }
        int main() { double sum = 0; errno = 77; for (long i = zero; i < 9; i++) sum += mix(i, i + 1, i * i, 4, 5, 6, 3, 2);
            for (char **e = environ; *e; e++) if (!strncmp(*e, \"LD_PRELOAD\", 10) || !strncmp(*e, \"CALLGROVE_AREA\", 14)) return 2;
            return sum != 1444.5 || errno != 77; }";
    check("cc", source, "main>mix");
}

#[test]
fn a_test_that_dies_keeps_its_tree() {
    let source = "#include <signal.h>\nint main(int n, char **argv) { if (IS(aborts)) { a(); abort(); } if (IS(killed)) { b(); raise(SIGKILL); } c(); pause(); }";
    let project = Project::native("cc", &format!("{HEADER}{source}"), "aborts killed hangs");
    project.append("callgrove.toml", "timeout = '200ms'");
    let results = project.results(&["record", "-j1"]);
    assert_eq!(
        [0, 1, 2].map(|test| results["tests"][test]["outcome"].as_str().unwrap()),
        ["failed", "failed", "timeout"]
    );
    assert_eq!(
        ["aborts", "killed", "hangs"].map(|test| project.paths(test)),
        ["main>a", "main>b", "main>c"].map(words)
    );
}

#[test]
fn what_cannot_be_traced_is_reported_and_always_runs() {
    let coroutine = "#include <ucontext.h>\nucontext_t one, two; char room[65536]; void co(void) { swapcontext(&two, &one); }
        int main() { getcontext(&two); two.uc_stack = (stack_t){room, 0, sizeof room}; makecontext(&two, co, 0); swapcontext(&one, &two); return 0; }";
    for (compiler, source, doubt, selected) in [
        ("cc -static", "int main() {}", "probes did not load into main", "t"),
        ("cc -s", "int main() {}", "main has no debug information", "t"),
        ("cc", coroutine, "it switches stacks", ""),
        (
            "cc -Os",
            "__attribute__((noipa)) void tiny(void) {} __attribute__((noipa)) void next(void) { puts(\"\"); }
            void (*volatile pointer)(void) = tiny; int main() { pointer(); }",
            "tiny could not be patched",
            "",
        ),
    ] {
        let project = Project::native(compiler, source, "t");
        let doubts = project.json(&["record"])["tests"][0]["doubts"].to_string();
        assert!(doubts.contains(doubt), "{compiler}: {doubts}");
        assert_eq!(project.selected("edge"), selected, "{compiler}");
    }
}

/// Each function writes its own backtrace, so the unwinder says what the tree must be.
#[test]
fn generated_programs_agree_with_the_unwinder() {
    const FUNCTIONS: usize = 24;
    for (seed, level) in [(1, "-O0"), (2, "-O1"), (3, "-O2"), (4, "-O2 -fno-pie -no-pie")] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut source = String::from("#include <execinfo.h>\n#include <dlfcn.h>\nextern \"C\" {\nvoid note(void);\n");
        for function in (0..FUNCTIONS).rev() {
            let mut step = || {
                let call =
                    format!("f{}(x * 7 + {})", random.random_range(function + 1..FUNCTIONS), random.random_range(0..9));
                match random.random_range(0..6) {
                    0 => format!("try {{ {call}; }} catch (int) {{}}"),
                    1 => "if (x % 5 == 0) throw 1;".to_owned(),
                    2 => format!("if (x & 1) return {call};"),
                    3 => format!(
                        "switch (x % 6) {{ case 0: {call}; case 1: x++; break; case 2: x *= 3; break; case 3: return; case 4: x ^= 5; }}"
                    ),
                    _ => format!("{call};"),
                }
            };
            let steps: String = (0..if function + 1 < FUNCTIONS { 3 } else { 0 }).map(|_| step()).collect();
            source += &format!("F f{function}(unsigned x) {{ note(); KEEP; {steps} }}\n");
        }
        source += "__attribute__((noipa)) void note(void) { void *stack[64]; int depth = backtrace(stack, 64); FILE *log = fopen(\"stacks\", \"a\"); Dl_info at;
            while (depth--) if (dladdr((char *)stack[depth] - 1, &at) && at.dli_sname && at.dli_sname[0] == 'f') fprintf(log, \"%s>\", at.dli_sname);
            fputs(\"note\\n\", log); fclose(log); }
            }\nint main() { for (unsigned x = 0; x < 12; x++) try { f0(x); } catch (int) {} }";
        let project = Project::native(
            &format!("c++ {level} -rdynamic -fno-reorder-blocks-and-partition"),
            &format!("{HEADER}{source}"),
            "t",
        );
        assert_eq!(project.json(&["record"])["tests"][0]["doubts"], serde_json::Value::Null, "{level}");
        let unwound: BTreeSet<_> = project.read("stacks").lines().map(|stack| format!("main>{stack}")).collect();
        assert!(unwound.len() > 10, "{level}: {unwound:?}");
        assert_eq!(project.paths("t"), unwound, "{level}");
    }
}

#[test]
fn rust_closures_generics_threads_futures_panics_and_children() {
    let project = Project::cargo(
        r#"use std::{future::Future, pin::pin, task::{Context, Poll, Waker}};
        pub fn a() {} pub fn b() {}
        pub fn sorts() { [2, 1].sort_by_key(|_| a()); b() }
        pub fn any<T>(depth: u8) { if depth > 0 { any::<u8>(depth - 1) } else { a() } }
        pub fn spawns() { std::thread::spawn(a).join().unwrap() }
        pub async fn waits() { let mut polls = 0; std::future::poll_fn(|_| { polls += 1; if polls > 1 { Poll::Ready(()) } else { Poll::Pending } }).await; b() }
        pub fn executor() { let mut task = pin!(waits()); while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() { a() } }
        pub struct Guard; impl Drop for Guard { fn drop(&mut self) { b() } }
        pub fn fails() { std::panic::resume_unwind(Box::new(())) }
        pub fn guarded() { let _guard = Guard; fails() }
        pub fn catches() { let _ = std::panic::catch_unwind(guarded); a() }"#,
    );
    project.write("src/main.rs", "fn main() { demo::b() }");
    project.write(
        "tests/api.rs",
        r#"#[test] fn closure() { demo::sorts() } #[test] fn generic() { demo::any::<u64>(3) } #[test] fn thread() { demo::spawns() }
        #[test] fn future() { demo::executor() } #[test] fn panic() { demo::catches() }
        #[test] fn child() { assert!(std::process::Command::new(env!("CARGO_BIN_EXE_demo")).env_clear().status().unwrap().success()) }"#,
    );
    let results = project.json(&["record"]);
    assert!(results["tests"].as_array().unwrap().iter().all(|test| test["doubts"].is_null()), "{results:#}");
    for (test, expected) in [
        ("closure", "sorts>{{closure}}>a sorts>b"),
        ("generic", "any>a"),
        ("thread", "spawns a"),
        ("future", "executor>waits executor>a executor>{{closure}}>{{closure}} executor>{{closure}}>b"),
        ("panic", "catches>guarded>fails catches>guarded>drop>b catches>a"),
        ("child", "main>b"),
    ] {
        assert_eq!(project.paths(test), words(expected), "{test}");
    }
}

/// Twelve layers of four functions, each calling all of the next, make over 5 million nodes.
#[test]
fn a_tree_that_outgrows_its_limits_is_reported_and_still_selects_safely() {
    let calls = |layer: usize| (0..4).map(|callee| format!("f{}_{callee}();", layer + 1)).collect::<String>();
    let layer = |layer| {
        (0..4).map(move |n| {
            format!("void f{layer}_{n}(void) {{ {} }}\n", if layer < 11 { calls(layer) } else { String::new() })
        })
    };
    let source = (0..12).rev().flat_map(layer).collect::<String>()
        + "int last(void) { return 0; } int dive(int n) { return n ? dive(n - 1) : last(); }
        int main(int n, char **argv) { if (IS(wide)) f0_0(); return IS(wide) ? last() : IS(deep) ? dive(270000) : 0; }";
    let project = Project::native("cc", &source, "wide deep idle");
    let results = project
        .program("sh")
        .args(["-c", "ulimit -s 65536; exec \"$0\" record --json", env!("CARGO_BIN_EXE_callgrove")])
        .output()
        .unwrap();
    let results: serde_json::Value = serde_json::from_slice(&results.stdout).unwrap();
    for (test, doubt) in [(0, "outgrew the limit"), (1, "nest deeper than the limit")] {
        assert_eq!(results["tests"][test]["outcome"], "passed");
        assert!(results["tests"][test]["doubts"].to_string().contains(doubt), "{results}");
    }
    project.check_edits("main.c", "edge", &[("last(void) { return 0;", "last(void) { return 1;", "deep wide")]);
}
