//! Splits a test that runs a whole GoogleTest or Catch2 binary into a test for each case.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use indexmap::IndexMap;
use memchr::memmem;
use memmap2::Mmap;

use crate::host::Invocation;
use crate::suite::{Case, CommandTest, Harness, Job, Test};

const FILTER: &str = "--gtest_filter=";
/// Catch2 runs a hidden case if it is named, and one may share a visible case's name.
const NOT_HIDDEN: &str = "~[.]";

#[derive(Clone, Copy)]
enum Framework {
    GoogleTest,
    Catch2,
}

/// `None` if it has arguments that may do more than choose among the cases.
fn framework(invocation: &Invocation) -> Option<Framework> {
    let is_harmless = |argument: &str| match argument.strip_prefix(FILTER) {
        Some(filter) => filter.contains(['*', '?', ':', '-']),
        None => ["--gtest_color", "--gtest_brief", "--gtest_print_time"].iter().any(|it| argument.starts_with(it)),
    };
    let arguments = invocation.words.get(1..)?;
    arguments.iter().all(|argument| argument.to_str().is_some_and(is_harmless)).then_some(())?;
    // SAFETY: the build is over, and a linker replaces a program in any case.
    let content = unsafe { Mmap::map(&File::open(invocation.program()).ok()?) }.ok()?;
    // Symbols' names are near the end.
    let has = |symbol: &[u8]| content.starts_with(b"\x7fELF") && memmem::rfind(&content, symbol).is_some();
    if has(b"_ZN7testing4TestC2Ev") {
        Some(Framework::GoogleTest)
    } else {
        (arguments.is_empty() && has(b"_ZN5Catch7AutoRegC1E")).then_some(Framework::Catch2)
    }
}

/// What a program prints, if it ends soon. One that ignores its arguments may run its tests, and hang.
fn output_of(invocation: &Invocation) -> Option<String> {
    const PATIENCE: Duration = Duration::from_secs(30);
    let mut child = invocation.command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut pipe, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let mut text = String::new();
        sender.send(pipe.read_to_string(&mut text).map(|_| text))
    });
    let text = receiver.recv_timeout(PATIENCE).ok().and_then(Result::ok);
    let _ = child.kill().and_then(|()| child.wait());
    text
}

/// Each case's name, and the argument that runs it alone. `None` if this is no list, or a case can't be singled out.
fn google_cases(listing: &str) -> Option<Vec<(String, String)>> {
    let is_name = |text: &str| text.chars().all(|it| it.is_alphanumeric() || "_./".contains(it));
    let (mut suite, mut cases) = (None, Vec::new());
    for line in listing.lines().map(|line| line.split_once("  # ").map_or(line, |(name, _)| name)) {
        match (line.strip_prefix("  "), suite) {
            _ if line.starts_with("[==========]") => return None,
            (Some(case), Some(suite)) if is_name(case) => {
                cases.push((format!("{suite}{case}"), format!("{FILTER}{suite}{case}")));
            }
            (Some(_), _) => return None,
            (None, _) => suite = Some(line).filter(|it| it.ends_with('.') && is_name(it)),
        }
    }
    Some(cases)
}

fn catch_cases<'a>(names: impl Iterator<Item = &'a str>) -> Option<Vec<(String, String)>> {
    let case = |name: &str| {
        // Catch2 folds case, and reads these as wildcards and keywords even when they are escaped.
        let is_exact = !name.starts_with(['*', '"', '-', '/']) && !name.ends_with('*') && !name.starts_with("exclude:");
        let escape = |it: char| if "\\,[]\"~".contains(it) { format!("\\{it}") } else { it.to_string() };
        (is_exact && !name.is_empty() && name.trim() == name)
            .then(|| (name.to_owned(), NOT_HIDDEN.to_owned() + &String::from_iter(name.chars().map(escape))))
    };
    names.map(case).collect()
}

fn list(invocation: &Invocation, framework: Framework) -> Option<Vec<(String, String)>> {
    match framework {
        Framework::GoogleTest => google_cases(&output_of(&invocation.with(["--gtest_list_tests"]))?),
        Framework::Catch2 => {
            // Newer versions shuffle by default.
            let invocation = invocation.with(["--order", "decl"]);
            // Only version 3 lists as XML, and only version 2 has the other flag.
            let listing = output_of(&invocation.with(["--list-tests", "--reporter", "xml"]))?;
            if listing.contains("<MatchingTests") {
                let names = listing.split("<Name>").skip(1).map(|rest| rest.split_once("</Name>"));
                let names: Vec<_> = names.map(|it| quick_xml::escape::unescape(it?.0).ok()).collect::<Option<_>>()?;
                return catch_cases(names.iter().map(AsRef::as_ref));
            }
            let names = output_of(&invocation.with(["--list-test-names-only"]))?;
            let count = format!("\n{} test case", names.lines().count());
            listing.contains(&count).then(|| catch_cases(names.lines()))?
        }
    }
}

/// `None` if it must stay whole.
pub fn split(test: &Test, command: &CommandTest) -> Option<Vec<Test>> {
    let criteria = &command.criteria;
    let is_judged_whole = criteria.will_fail || !criteria.pass.is_empty();
    let framework = framework(&command.invocation).filter(|_| !is_judged_whole && !test.is_ignored)?;
    let cases: IndexMap<_, _> = list(&command.invocation, framework)?.into_iter().collect();
    let harness = Arc::new(Harness {
        binary: command.invocation.program(),
        invocation: command.invocation.clone(),
        can_fork: true,
        longest_name: cases.values().map(String::len).max()?,
    });
    let as_test = |(name, argument): (String, String)| {
        let is_disabled = name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
            && matches!(framework, Framework::GoogleTest)
            && !test.environment().contains_key(std::ffi::OsStr::new("GTEST_ALSO_RUN_DISABLED_TESTS"));
        let case = CommandTest {
            invocation: command.invocation.with([&argument]),
            case: Some(Case { harness: harness.clone(), argument, whole: test.name.clone() }),
            ..command.clone()
        };
        // Under CTest they ran one at a time, so they may well share a file.
        let locks = test.locks.iter().cloned().chain([format!("the cases of {}", test.name)]).collect();
        let name = format!("{} {name}", test.name);
        Test { name, job: Job::Command(case.into()), is_ignored: is_disabled, locks, ..test.clone() }
    };
    Some(cases.into_iter().map(as_test).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clean_list_is_split() {
        let listing =
            "Running main() from gtest_main.cc\nA.\n  one\nN/B.  # TypeParam = int\n  two/0  # GetParam() = 3\n";
        let names: Vec<_> = google_cases(listing).unwrap().into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["A.one", "N/B.two/0"]);
        assert_eq!(google_cases("[==========] Running 1 test.\n"), None);
        assert_eq!(google_cases("\x1b[0mA.\n  one\n"), None);
        assert_eq!(google_cases("A.\n  one\nnoise\n  two\n"), None);
        assert_eq!(catch_cases(["a, [b]"].into_iter()).unwrap()[0].1, r"~[.]a\, \[b\]");
        assert_eq!(catch_cases(["a", "b*"].into_iter()), None);
    }
}
