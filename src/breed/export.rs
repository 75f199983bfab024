//! The record as a table, and as a small suite of tests.

use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::domain::text_of;
use super::{Outcome, Record};
use crate::Result;
use crate::engine::{self, Control, Objective, ReduceOptions};
use crate::format::table::as_text;
use crate::matrix::MatrixBuilder;

#[derive(Serialize)]
struct Suite {
    test: Vec<TestEntry>,
}

#[derive(Serialize)]
struct TestEntry {
    name: String,
    command: Vec<String>,
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    timeout: Option<Duration>,
}

impl Record {
    /// Whether this is just what [`tests`](Self::tests) once gave, so that replacing it loses no one's work.
    pub fn are_unedited_tests(content: &[u8]) -> bool {
        let parts = str::from_utf8(content).ok().and_then(|text| text.split_once("\n\n"));
        parts.is_some_and(|(first, entries)| first == heading(entries))
    }

    /// Writes a row for each execution: its number, each parameter, its outcome and its time.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        // No parameter's name has a space.
        let own =
            |name: &str| if self.spec.names.iter().any(|it| it == name) { format!("run {name}") } else { name.into() };
        let names = self.spec.names.iter().cloned();
        writer.write_record([own("execution")].into_iter().chain(names).chain([own("outcome"), own("seconds")]))?;
        for (fossil, (outcome, seconds)) in self.outcomes.iter().zip(&self.seconds).enumerate() {
            let cell = |value: Value| value.as_str().map_or_else(|| text_of(&value), |text| as_text(text).into_owned());
            let values = self.spec.values(self.input(fossil)).into_iter().map(cell);
            let ending = [outcome.to_string(), format!("{seconds:.6}")];
            writer.write_record([(fossil + 1).to_string()].into_iter().chain(values).chain(ending))?;
        }
        writer.flush()
    }

    /// `[[test]]` entries for `callgrove.toml`, and how many: a few inputs that reach all that the record has.
    pub fn tests(&self) -> Result<(String, usize)> {
        let mut builder = MatrixBuilder::default();
        let keys: Vec<_> = self.features.iter().map(|feature| builder.requirement([feature.to_string()])).collect();
        for (fossil, coverage) in &self.discoveries {
            let covers = coverage.iter().filter_map(|feature| Some(keys[self.features.get_index_of(feature)?]));
            builder.test(fossil.to_string(), 1.0, covers, &[]);
        }
        let options = ReduceOptions { objective: Objective::Count, ..ReduceOptions::default() };
        let kept = engine::reduce(&builder.finish()?, &options, &Control::default())?.tests;
        let entry = |index: usize| {
            let fossil = self.discoveries[index].0;
            let outcome = self.outcomes[fossil];
            let suffix = if outcome.is_failure() { format!(" {outcome}").replace(' ', "-") } else { String::new() };
            let hung_for = (outcome == Outcome::Timeout).then(|| Duration::from_secs(self.seconds[fossil] as u64));
            let (command, timeout) = (self.spec.words(self.input(fossil)), self.spec.timeout.or(hung_for));
            TestEntry { name: format!("bred-{}{suffix}", fossil + 1), command, timeout }
        };
        let suite = Suite { test: kept.into_iter().map(entry).collect() };
        let entries = toml::to_string(&suite).expect("strings and arrays are TOML");
        Ok((format!("{}\n\n{entries}", heading(&entries)), suite.test.len()))
    }
}

fn heading(entries: &str) -> String {
    let checksum = xxh3_64(entries.as_bytes());
    format!(
        "# Bred by callgrove: the fewest of its finds that keep every path, branch and failure. Checksum {checksum:016x}."
    )
}
