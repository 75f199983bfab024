//! Trees for people to read.

use std::io::{self, Write};
use std::time::Duration;

use super::escape::escape;
use super::outcome_word;
use crate::tree::{Forest, Frame};

pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    let labels: Vec<String> = forest.frames.iter().map(label).collect();
    for (index, test) in forest.tests.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let time = Duration::try_from_secs_f64(test.seconds).unwrap_or(Duration::MAX);
        writeln!(out, "{}  ({}, {time:.1?})", escape(&test.name), outcome_word(test.outcome))?;
        for doubt in &test.doubts {
            writeln!(out, "! may be incomplete: {}", escape(doubt))?;
        }
        if test.tree.is_empty() {
            writeln!(out, "└─ (no calls recorded)")?;
        }
        let mut margin: Vec<&str> = Vec::new();
        for visit in test.tree.walk() {
            let (branch, below) = if visit.is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            margin.truncate(visit.depth);
            writeln!(out, "{}{branch}{}", margin.concat(), labels[visit.frame.index()])?;
            margin.push(below);
        }
    }
    Ok(())
}

fn label(frame: &Frame) -> String {
    let place = frame.source.as_ref().map(|source| format!("  {}:{}", escape(&source.file), source.line));
    let mark = if frame.is_test_code { "  [test code]" } else { "" };
    format!("{}{}{mark}", escape(&frame.name), place.unwrap_or_default())
}
