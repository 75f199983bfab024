//! Test results as JUnit XML, which CI systems show.

use std::io::{self, Write};

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::tree::{Outcome, TestResult};

/// XML has no way to write most control characters, so colours are dropped and the rest are replaced.
fn legal(text: &str) -> String {
    let is_legal = |it: char| !it.is_control() && !matches!(it, '\u{fffe}' | '\u{ffff}') || "\t\n".contains(it);
    anstream::adapter::strip_str(text)
        .flat_map(str::chars)
        .map(|it| if is_legal(it) { it } else { '\u{fffd}' })
        .collect()
}

fn totals(results: &[&TestResult]) -> [(&'static str, String); 4] {
    let count =
        |counts: fn(Outcome) -> bool| results.iter().filter(|result| counts(result.outcome)).count().to_string();
    [
        ("tests", results.len().to_string()),
        ("failures", count(Outcome::is_failure)),
        ("skipped", count(|outcome| outcome == Outcome::Ignored)),
        ("time", format!("{:.6}", results.iter().fold(0.0, |sum, result| sum + result.seconds))),
    ]
}

/// Writes a `testsuite` for each group. A result comes with its group, which starts a Cargo test's name.
pub fn write<'a>(results: impl IntoIterator<Item = (&'a str, &'a TestResult)>, out: &mut dyn Write) -> io::Result<()> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    results.into_iter().for_each(|(group, result)| groups.entry(group).or_default().push(result));
    let all: Vec<_> = groups.values().flatten().copied().collect();
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root = xml.create_element("testsuites").with_attribute(("name", "callgrove"));
    root.with_attributes(totals(&all).iter().map(|(name, value)| (*name, value.as_str()))).write_inner_content(
        |xml| {
            groups.iter().try_for_each(|(group, results)| {
                let suite = xml.create_element("testsuite").with_attribute(("name", legal(group).as_str()));
                let suite = suite.with_attributes(totals(results).iter().map(|(name, value)| (*name, value.as_str())));
                suite
                    .write_inner_content(|xml| results.iter().try_for_each(|result| write_case(xml, group, result)))
                    .map(drop)
            })
        },
    )?;
    writeln!(xml.into_inner())
}

fn write_case(xml: &mut Writer<&mut dyn Write>, group: &str, result: &TestResult) -> io::Result<()> {
    let name = result.name.strip_prefix(group).and_then(|rest| rest.strip_prefix(' ')).unwrap_or(&result.name);
    let attributes = [("name", legal(name)), ("classname", legal(group)), ("time", format!("{:.6}", result.seconds))];
    let case =
        xml.create_element("testcase").with_attributes(attributes.iter().map(|(name, value)| (*name, value.as_str())));
    let failure = |xml: &mut Writer<&mut dyn Write>| {
        let message = legal(result.failure.as_deref().unwrap_or_default());
        let kind = if result.outcome == Outcome::Timeout { "timeout" } else { "failure" };
        let element = xml.create_element("failure").with_attributes([("type", kind), ("message", &message)]);
        element.write_text_content(BytesText::new(&legal(&result.output))).map(drop)
    };
    match result.outcome {
        Outcome::Passed => case.write_empty(),
        Outcome::Ignored => case.write_inner_content(|xml| xml.create_element("skipped").write_empty().map(drop)),
        Outcome::Failed | Outcome::Timeout => case.write_inner_content(failure),
    }
    .map(drop)
}
