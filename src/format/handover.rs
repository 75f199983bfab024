//! An order, or a reduced suite, in a form that another test runner takes.

use std::collections::HashSet;
use std::io::{self, Write};

use indexmap::IndexMap;

/// The first line of each file.
pub const HEADING: &str = "# Written by callgrove.";

/// Whether nextest can run a test of this name. It runs no doctests.
pub fn is_for_nextest(name: &str) -> bool {
    name.split_once(' ').is_some_and(|(binary, _)| !binary.ends_with("::doctests"))
}

/// Writes a nextest tool configuration, whose profile `callgrove` runs just these tests.
/// It has 201 priorities, so in a longer order neighbours share one.
pub fn write_nextest(names: &[&str], out: &mut dyn Write) -> io::Result<()> {
    const PRIORITIES: usize = 201;
    let tests: Vec<_> = names.iter().filter(|it| is_for_nextest(it)).filter_map(|it| it.split_once(' ')).collect();
    let quoted = |tests| toml::Value::String(filterset(tests));
    writeln!(out, "{HEADING}\n[profile.callgrove]\ndefault-filter = {}", quoted(&tests))?;
    for (place, peers) in tests.chunks(tests.len().div_ceil(PRIORITIES).max(1)).enumerate() {
        writeln!(
            out,
            "\n[[profile.callgrove.overrides]]\nfilter = {}\npriority = {}",
            quoted(peers),
            100 - place as i32
        )?;
    }
    Ok(())
}

fn filterset(tests: &[(&str, &str)]) -> String {
    let exactly = |name: &str| name.replace('\\', r"\\").replace(')', r"\)").replace(',', r"\,");
    let mut by_binary = IndexMap::<_, Vec<_>>::new();
    tests
        .iter()
        .for_each(|(binary, test)| by_binary.entry(binary).or_default().push(format!("test(={})", exactly(test))));
    let of_binary =
        |(binary, tests): (&&str, Vec<_>)| format!("(binary_id(={}) & {})", exactly(binary), any_of(&tests));
    any_of(&Vec::from_iter(by_binary.into_iter().map(of_binary)))
}

/// In halves, since nextest recurses once for each link of a chain.
fn any_of(sets: &[String]) -> String {
    match sets {
        [] => "none()".to_owned(),
        [set] => set.clone(),
        _ => format!("({} | {})", any_of(&sets[..sets.len() / 2]), any_of(&sets[sets.len() / 2..])),
    }
}

/// Writes a `CTestTestfile.cmake` for a folder just inside the build folder. There, the label `callgrove` takes just
/// these tests, in this order. `known` are CTest's own names; each other name must be one of those and then a case.
pub fn write_ctest(names: &[&str], known: &HashSet<&str>, out: &mut dyn Write) -> io::Result<()> {
    /// Half of what Linux allows a variable.
    const LONGEST_FILTER: usize = 64 << 10;
    let mut cases = IndexMap::<_, Vec<_>>::new();
    for &name in names {
        let mut ends = [name.len()].into_iter().chain(name.rmatch_indices(' ').map(|(at, _)| at));
        let unknown = || io::Error::other(format!("CTest has no test named `{name}`"));
        let (test, case) = name.split_at(ends.find(|&end| known.contains(&name[..end])).ok_or_else(unknown)?);
        cases.entry(test).or_default().extend(case.strip_prefix(' '));
    }
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$"));
    writeln!(out, "{HEADING}\nsubdirs(\"..\")")?;
    for (place, (test, own)) in cases.iter().enumerate() {
        write!(out, "set_tests_properties({} PROPERTIES LABELS callgrove COST {}", quoted(test), cases.len() - place)?;
        // Catch2 has no such variable, and runs all its cases.
        let filter = own.join(":");
        if (1..LONGEST_FILTER).contains(&filter.len()) && !filter.contains([' ', ';']) {
            write!(out, " ENVIRONMENT {}", quoted(&format!("GTEST_FILTER={filter}")))?;
        }
        writeln!(out, ")")?;
    }
    Ok(())
}
