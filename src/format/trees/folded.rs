//! Folded stacks: `test;caller;callee count`, as flame graph tools read and many tracers write.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::DEPTH_LIMIT;
use super::escape::{escape_also, unescape};
use crate::tree::{Forest, Frame, FrameId, NodeId, Outcome, TestTree, TreeBuilder};
use crate::{Error, Result};

/// The format cannot mark test code, so it is spliced out, and the file gives the same requirements as the forest.
pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    let names: Vec<_> = forest.frames.iter().map(|frame| field(&frame.name)).collect();
    for test in &forest.tests {
        let tree = test.tree.map_frames(|frame| (!forest.frames[frame.index()].is_test_code).then_some(frame));
        let test_name = field(&test.name);
        if tree.is_empty() {
            writeln!(out, "{test_name} 1")?;
        }
        let mut stack = vec![&*test_name];
        for visit in tree.walk() {
            stack.truncate(visit.depth + 1);
            stack.push(&names[visit.frame.index()]);
            if visit.is_leaf {
                writeln!(out, "{} 1", stack.join(";"))?;
            }
        }
    }
    Ok(())
}

/// Escapes the separator, a comment's mark, and the spaces that reading would trim.
fn field(name: &str) -> Cow<'_, str> {
    escape_also(name, |at, character| {
        let is_at_edge = at == 0 || at + character.len_utf8() == name.len();
        character == ';' || (at == 0 && character == '#') || (is_at_edge && character.is_whitespace())
    })
}

pub fn parse(path: &Path, text: &str) -> Result<Forest> {
    let mut frames = IndexSet::<Cow<str>, FxBuildHasher>::default();
    let mut tests = IndexMap::<Cow<str>, TreeBuilder, FxBuildHasher>::default();
    let mut file_has_counts = None;
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let refuse = |message: &str| Err(Error::input_at(path, number, message));
        let counted = without_count(line);
        if *file_has_counts.get_or_insert(counted.is_some()) != counted.is_some() {
            return refuse("some lines end in a count and some do not; each should read `test;caller;callee 1`");
        }
        if line.contains(|character: char| character.is_control() && character != '\t') {
            return refuse("this is not text; each line should read `test;caller;callee 1`");
        }
        let mut names = counted.unwrap_or(line).split(';').map(|name| unescape(name.trim()));
        let Some(test) = names.next().filter(|test| !test.is_empty()) else {
            return refuse("the stack has no first frame to name its test");
        };
        let tree = tests.entry(test).or_default();
        let (mut node, mut depths) = (NodeId::ROOT, 0..DEPTH_LIMIT);
        for name in names.filter(|name| !name.is_empty()) {
            let callee = tree.call(node, FrameId(frames.insert_full(name).0 as u32));
            // Parents come first, so recursion is a step to an earlier node, and does not count.
            if callee > node && depths.next().is_none() {
                return refuse(&format!("the stack is longer than the limit of {DEPTH_LIMIT} calls"));
            }
            node = callee;
        }
    }
    if tests.is_empty() {
        return Err(Error::input(path, "has no stacks; each line should read `test;caller;callee 1`"));
    }
    let frames = frames.into_iter().map(|name| Frame { name: name.into_owned(), source: None, is_test_code: false });
    let tests = tests.into_iter().map(|(name, tree)| TestTree {
        name: name.into_owned(),
        outcome: Outcome::Passed,
        seconds: 1.0,
        after: Vec::new(),
        doubts: Vec::new(),
        tree: tree.finish(),
    });
    Ok(Forest { frames: frames.collect(), tests: tests.collect() })
}

/// The stack of a line that ends in a count.
fn without_count(line: &str) -> Option<&str> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    count.parse::<f64>().is_ok_and(f64::is_finite).then_some(stack)
}
