//! Trees for scripts. Nodes are a flat list, so that no parser meets its nesting limit.

use std::io::{self, Write};

use serde::Serialize;

use crate::tree::{Forest, Frame, Outcome};

#[derive(Serialize)]
struct Document<'a> {
    frames: &'a [Frame],
    tests: Vec<Test<'a>>,
}

#[derive(Serialize)]
struct Test<'a> {
    name: &'a str,
    outcome: Outcome,
    seconds: f64,
    after: &'a [String],
    doubts: &'a [String],
    nodes: Vec<Node>,
}

#[derive(Serialize)]
struct Node {
    /// An index into the same list, or none under the root.
    parent: Option<u32>,
    frame: u32,
}

pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    let tests = forest.tests.iter().map(|test| Test {
        name: &test.name,
        outcome: test.outcome,
        seconds: test.seconds,
        after: &test.after,
        doubts: &test.doubts,
        nodes: test
            .tree
            .nodes()
            .map(|(_, parent, frame)| Node { parent: parent.0.checked_sub(1), frame: frame.0 })
            .collect(),
    });
    serde_json::to_writer(&mut *out, &Document { frames: &forest.frames, tests: tests.collect() })?;
    writeln!(out)
}
