//! Selection inside a changed function.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::{Project, commands, words};

/// The four edits that a diff of lines gets wrong come first.
#[test]
fn rust_edits_select_by_the_edges_taken() {
    let project = Project::cargo(
        "fn pair() -> (u64, u64, u64) { (1, 2, 3) }
        fn fee(kind: u8, n: u32) -> u64 {
            let limit = 200;
            let base = 1_u64;
            if n > 1000 { let _: u32 = limit; }
            match kind {
                0 => base,
                1 => { let doubled = limit; (doubled + doubled) as u64 }
                2 | 3 => 7,
                4 => pair().1,
                _ => 9,
            }
        }
        #[test] fn zero() { fee(0, 1); } #[test] fn one() { fee(1, 1); } #[test] fn three() { fee(3, 1); }
        #[test] fn four() { fee(4, 1); } #[test] fn five() { fee(5, 1); } #[test] fn six() { fee(6, 1); }",
    );
    project.json(&["record", "--precision", "edge"]);
    let original = project.read("src/lib.rs");
    for (old, new, must, never) in [
        ("let _: u32", "let _: u8", "one", ""),
        ("let base = 1_u64;", "let base = 1_u64; let base = 2_u64;", "zero", ""),
        ("_ => 9,", "5 => 0, _ => 9,", "five", ""),
        ("2 | 3 =>", "2 | 3 | 6 =>", "six", ""),
        ("=> 7,", "=> 8,", "three", "zero one four five six"),
        ("pair().1", "pair().2", "four", "zero one three five six"),
        ("_ => 9,", "_ => { let extra = [n; 4]; extra[1] as u64 }", "five six", "zero three"),
    ] {
        project.edit("src/lib.rs", old, new);
        let selected = words(&project.selected("edge"));
        assert!(selected.is_superset(&words(must)) && selected.is_disjoint(&words(never)), "{new}: {selected:?}");
        project.write("src/lib.rs", &original);
    }
    project.edit("src/lib.rs", "=> 7,", "=> 8,");
    assert_eq!(project.selected("function"), "five four one six three zero");
    assert_eq!(project.ran(), "three");
    project.check_edits("src/lib.rs", "edge", &[("_ => 9", "_ => 10", "five six")]);
}

#[test]
fn c_edits_keep_objects_and_arguments_in_their_places() {
    let source = "int sum(int *t) { return t[5] * 2 + t[6]; } int last(int a, int b, int c, int d, int e, int f, int g, int h) { return g - h; }
        int f(int n) { int t[8] = {0}; int kept = 3;
            if (n == 1) { t[5] = 1; return sum(t); }
            if (n == 2) return last(0, 0, 0, 0, 0, 0, n, kept);
            if (n != 3) return kept; else return 30; }
        int main(int n, char **argv) { f(argv[1][1] - '0'); }";
    let edits = [
        ("t[5] = 1", "t[6] = 1", "t1"),
        ("n, kept)", "kept, n)", "t2"),
        ("return 30;", "{ long fresh[3] = {n}; return fresh[0]; }", "t3"),
        ("if (n != 3) return kept; else return 30;", "if (n == 3) return 30; else return kept;", ""),
    ];
    for compiler in ["cc"].into_iter().chain(cfg!(feature = "system-tests").then_some("clang")) {
        let project = Project::native(compiler, source, "t1 t2 t3 t4");
        project.json(&["record"]);
        project.check_edits("main.c", "edge", &edits);
    }
    let optimised =
        Project::native("cc -O1 -fno-inline", source.replace("{ f(", "{ return !f(").as_str(), "t1 t2 t3 t4");
    optimised.json(&["record"]);
    optimised.check_edits("main.c", "edge", &[("return 30;", "return 31;", "t1 t2 t3 t4")]);
}

#[test]
fn a_store_that_only_a_callee_reads_is_never_passed_over() {
    let project = Project::cargo(
        "fn open(_db: &u8, _host: &str, _user: &str, _word: &str, port: u64) -> u64 { port }
        fn connect(remote: bool) -> u64 { if remote { let host = format!(\"h{}\", 1); return open(&0, &host, \"u\", \"p\", 1); } open(&0, \"here\", \"u\", \"p\", 70) }
        #[test] fn local() { connect(false); } #[test] fn remote() { connect(true); }",
    );
    project.json(&["record"]);
    project.check_edits("src/lib.rs", "edge", &[("70", "71", "local")]);

    let source = "struct options { long a, b, c, d, e, f, g, h; }; long use(const struct options *o) { return o->h; }
        long f(int k) { if (k > 5) { char text[32]; return sprintf(text, \"%d\", k); } else return use(&(struct options){k, 2, 3, 4, 5, 6, 7, 80}); }
        int main(int n, char **argv) { f(IS(small) ? 1 : 9); }";
    let project = Project::native("cc", source, "small large");
    project.json(&["record"]);
    project.check_edits("main.c", "edge", &[("80", "81", "small")]);
}

#[test]
fn landing_pads_count_only_for_tests_that_unwind() {
    let source = "struct G { ~G() {} }; int seen; void maybe(int n) { if (n) throw n; }
        void f(int n) { try { maybe(n); } catch (int) { seen = 1; } }
        int main(int n, char **argv) { f(IS(throws)); }";
    let project = Project::native("c++", source, "throws calm");
    project.json(&["record"]);
    project.check_edits("main.cc", "edge", &[("seen = 1", "seen = 2", "throws")]);
}

/// Programs of nested branches, switches, loops, arrays and calls, as lists of tokens that an edit can change.
struct Generator(Xoshiro256PlusPlus);

impl Generator {
    const FUNCTIONS: usize = 4;

    fn value(&mut self) -> String {
        match self.0.random_range(0..6) {
            0 => self.0.random_range(1..9).to_string(),
            1 => format!("t[ {} ]", self.0.random_range(0..4)),
            2 => format!("TABLE[ {} ]", self.0.random_range(0..4)),
            choice => ["x", "y", "z"][choice - 3].to_owned(),
        }
    }

    fn statement(&mut self, function: usize, depth: u32) -> String {
        let (target, left, right) =
            (["(y)", "(z)", "t[ 1 ]", "t[ 2 ]"][self.0.random_range(0..4)], self.value(), self.value());
        let choice = self.0.random_range(0..if depth == 0 { 3 } else { 7 });
        let (modulus, callee) = (self.0.random_range(2..5), self.0.random_range(function + 1..=Self::FUNCTIONS));
        let mut inner = || self.statement(function, depth - 1);
        match choice {
            0 => format!("{target} = {left} + {right} ;"),
            1 => format!("{target} ^= peek(t) ;"),
            2 => format!("{target} = f{callee}( {left} ) ;"),
            3 | 4 => format!("if ( x % {modulus} == 1 ) {{ {} {} }} else {{ {} }}", inner(), inner(), inner()),
            5 => format!(
                "switch ( x %7) {{ {} }}",
                (0..5).map(|case| format!("case({case}): {} break;", inner())).collect::<Vec<_>>().join(" ")
            ),
            _ => format!("for (int i=0; i< x %3u; i++) {{ {} }}", inner()),
        }
    }

    fn program(&mut self) -> Vec<String> {
        let mut text = format!(
            "unsigned TABLE[9]={{ 2 , 3 , 5 , 7 }}; unsigned peek(unsigned*t){{return(t[0]*3+t[1])*5+t[2]*7+t[3];}} unsigned f{}(unsigned\tx){{return x * 3 ;}}",
            Self::FUNCTIONS
        );
        for function in (0..Self::FUNCTIONS).rev() {
            let body = [self.statement(function, 2), self.statement(function, 2)].join(" ");
            text += &format!(
                " unsigned f{function}(unsigned\tx){{unsigned\ty=1,z=2,t[9]={{0}}; {body} return y *31+ z +peek(t);}}"
            );
        }
        text.split(' ').map(str::to_owned).collect()
    }

    fn edit(&mut self, tokens: &mut [String]) {
        loop {
            let token = &mut tokens[self.0.random_range(0..tokens.len())];
            let choices: &[&str] = match token.as_str() {
                "x" | "y" | "z" => &["x", "3"],
                "+" | "*" => &["-", "|"],
                "==" => &["!=", "<"],
                "break;" => &[";"],
                ";" => &["; { volatile long fresh[2] = {x}; }", "; if (x == 11) return 0;"],
                digit if digit.len() == 1 && digit.as_bytes()[0].is_ascii_digit() => &["1", "2", "3"],
                _ => continue,
            };
            return *token = choices[self.0.random_range(0..choices.len())].to_owned();
        }
    }
}

/// Each test expects what it printed before the edit, so one whose behaviour changes fails. Edits pile up, so most
/// answers rest on edges that were carried forward.
#[test]
fn every_test_whose_behaviour_changes_is_selected() {
    const TESTS: usize = 12;
    let (mut changed, mut selected, mut possible) = (0, 0, 0);
    for seed in 0..4 {
        let mut generator = Generator(Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut tokens = generator.program();
        let compiler = if seed % 2 == 1 && cfg!(feature = "system-tests") { "clang" } else { "cc" };
        let project = Project::native(compiler, "", "");
        let tests: Vec<_> = (0..TESTS).map(|test| test.to_string()).collect();
        project.write(
            "callgrove.toml",
            commands(&format!("{compiler} -g -w -include prelude.h main.c -o main"), &tests.join(" ")),
        );
        let mut before = Vec::new();
        for round in 0..12 {
            project.write(
                "main.c",
                tokens.join(" ") + "\nint main(int n, char **argv) { printf(\"%u\", f0(atoi(argv[1]))); }",
            );
            let ran = words(&project.ran());
            let printed: Vec<_> =
                tests.iter().map(|test| project.program("./main").arg(test).output().unwrap().stdout).collect();
            for (test, _) in tests.iter().zip(printed.iter().zip(&before)).filter(|(_, (now, before))| now != before) {
                assert!(ran.contains(test), "seed {seed}, round {round}: test {test} was skipped");
                changed += 1;
            }
            if round > 0 {
                (selected, possible) = (selected + ran.len(), possible + TESTS);
            }
            before = printed;
            generator.edit(&mut tokens);
        }
    }
    assert!(changed > 20 && selected < possible / 2, "{changed} changed, and {selected} of {possible} were selected");
}

#[test]
fn a_threaded_test_is_compared_by_function() {
    let source = "#include <pthread.h>\nint contended; void *work(void *p) { return contended ? (void *)1 : p; }
        int main(int n, char **argv) { pthread_t t; if (IS(threads)) { pthread_create(&t, 0, work, 0); pthread_join(t, 0); } work(0); }";
    let project = Project::native("cc", source, "threads alone");
    project.json(&["record"]);
    project.check_edits("main.c", "edge", &[("(void *)1", "(void *)2", "threads")]);
}

#[test]
fn a_frame_may_not_grow_where_the_stack_is_nearly_full() {
    let project = Project::cargo(
        "use std::hint::black_box;
        fn nest(depth: u32, is_odd: bool) -> u32 {
            let node = [0_u8; 100];
            if is_odd { return 7; }
            black_box(&node);
            if depth == 0 { 0 } else { nest(depth - 1, is_odd) + 1 }
        }
        fn count(depth: u32, is_odd: bool) -> u32 { if is_odd { return 8; } if depth == 0 { 0 } else { count(depth - 1, is_odd) } }
        fn start(depth: u32) { let room = [0_u8; 200_000]; black_box(&room); nest(depth, false); }
        #[test] fn shallow() { nest(1, false); count(1, false); }
        #[test] fn large() { start(1); }
        #[test] fn many() { count(600, false); }",
    );
    project.json(&["record"]);
    let grown = |number| format!("black_box(&[is_odd; 600]); return {number};");
    project.check_edits("src/lib.rs", "edge", &[("return 7;", &grown(7), "large"), ("return 8;", &grown(8), "many")]);
}
