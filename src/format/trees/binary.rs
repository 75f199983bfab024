//! The `.cgt` file: a whole forest in one blob.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::format::blob::{self, Kind};
use crate::tree::{CallTree, Forest, Frame, Outcome, TestTree};
use crate::{Error, Result};

const KIND: Kind = Kind { magic: *b"\x89CGT", version: 1 };

#[derive(Serialize, Deserialize)]
struct WireTest<'a> {
    name: Cow<'a, str>,
    outcome: Outcome,
    seconds: f64,
    after: Cow<'a, [String]>,
    doubts: Cow<'a, [String]>,
    tree: Cow<'a, CallTree>,
}

pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    let tests = forest.tests.iter().map(|test| WireTest {
        name: Cow::from(&test.name),
        outcome: test.outcome,
        seconds: test.seconds,
        after: Cow::from(&test.after),
        doubts: Cow::from(&test.doubts),
        tree: Cow::Borrowed(&test.tree),
    });
    out.write_all(&blob::encode(KIND, &(&forest.frames, Vec::from_iter(tests))))
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Forest> {
    let (frames, tests): (Vec<Frame>, Vec<WireTest>) =
        blob::decode(KIND, bytes).map_err(|fault| Error::input(path, fault))?;
    let tests = tests.into_iter().map(|test| TestTree {
        name: test.name.into_owned(),
        outcome: test.outcome,
        seconds: test.seconds,
        after: test.after.into_owned(),
        doubts: test.doubts.into_owned(),
        tree: test.tree.into_owned(),
    });
    Ok(Forest { frames, tests: tests.collect() })
}
