//! Damages a real program at random, and checks that reading, planning and comparing it end without a panic.

use std::process::Command;

use proptest::prelude::*;

use super::Plan;
use crate::Precision;
use crate::binary::{Elf, LinkMap, Program, Scope};
use crate::impact::{Findings, Snapshot};

const SOURCE: &str = "thread_local int seed = 3; const char *names[] = {\"a\", \"b\"}; struct G { ~G() { seed++; } };
    int pick(int n) { int t[4] = {n}; switch (n) { case 0: return 4; case 1: throw 1; case 2: return t[1]; case 3: n++; case 4: return *names[n & 1]; } return seed; }
    int main(int n, char **) { G g; try { return pick(n); } catch (int) { asm volatile(\"syscall\" : : \"a\"(n)); } }";

#[test]
fn a_damaged_program_is_planned_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.cc"), SOURCE).unwrap();
    let scope = Scope { root: folder.path().canonicalize().unwrap(), ..Scope::default() };
    for flags in [&["-O0"][..], &["-O2", "-fno-pie", "-no-pie"]] {
        assert!(
            Command::new("c++")
                .args(["-g", "main.cc", "-o", "main"])
                .args(flags)
                .current_dir(&scope.root)
                .status()
                .unwrap()
                .success()
        );
        let bytes = std::fs::read(folder.path().join("main")).unwrap();
        let whole = Elf::parse(&bytes).and_then(|elf| Program::of(elf, &scope)).unwrap();
        assert!(whole.project.len() >= 2);
        let before = Snapshot::take(&whole, &LinkMap::default(), &scope);
        let used: Vec<_> =
            (0..bytes.len()).filter(|&at| bytes[at.saturating_sub(3)..=at].iter().any(|&byte| byte != 0)).collect();
        let damage =
            prop::collection::vec((prop::sample::select(used), prop_oneof![any::<u8>(), Just(0), Just(0xff)]), 1..12);
        let cases = std::env::var("PROPTEST_CASES").map_or(600, |cases| cases.parse().unwrap());
        proptest!(crate::seeded(cases), |(damage in damage)| {
            let mut bytes = bytes.clone();
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(program) = Elf::parse(&bytes).and_then(|elf| Program::of(elf, &scope)) {
                let Plan { facts, bytes } = Plan::new(&program, Precision::Edge, 0);
                prop_assert_eq!(bytes.len() as u64, facts.layout().trampolines_size + facts.layout().text_size);
                let after = Snapshot::take(&program, &LinkMap::default(), &scope);
                Findings::new(&before, &after, &[], Precision::Edge);
            }
        });
    }
}
