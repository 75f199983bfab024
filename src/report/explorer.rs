//! The data behind the page's call tree, as `templates/call-map.js` reads it.

use serde::Serialize;

use crate::study::Overview;

/// The digits of a packed number. The first half end it; the second half say that more follow.
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

#[derive(Serialize)]
pub struct Explorer<'a> {
    tests: Vec<&'a str>,
    /// By test, why its tree may be incomplete.
    doubts: Vec<String>,
    /// Each test's nodes. They stay packed until they are needed, so that a large page opens at once.
    runs: Vec<String>,
    names: Vec<&'a str>,
    places: Vec<String>,
    frames: &'a [u32],
    depths: &'a [usize],
    reach: &'a [u32],
}

impl<'a> Explorer<'a> {
    pub fn of(overview: &'a Overview) -> Self {
        let (calls, matrix) = (&overview.calls, overview.matrix);
        let (rows, mut doubts) = (matrix.index_by_name(), vec![String::new(); matrix.tests().len()]);
        for test in overview.forest.iter().flat_map(|forest| &forest.tests) {
            rows.get(&*test.name).into_iter().for_each(|&row| doubts[row] = test.doubts.join("; "));
        }
        let sources = calls.frames.iter().map(|frame| frame.source.as_ref());
        Self {
            tests: matrix.tests().iter().map(|test| &*test.name).collect(),
            doubts,
            runs: calls.test_nodes.iter().map(|nodes| pack(nodes)).collect(),
            names: calls.frames.iter().map(|frame| &*frame.name).collect(),
            places: sources
                .map(|source| source.map(|at| format!("{}:{}", at.file, at.line)).unwrap_or_default())
                .collect(),
            frames: &calls.node_frames,
            depths: &calls.node_depths,
            reach: &calls.node_tests,
        }
    }
}

/// For each run of consecutive nodes, the gap before it and its length, in base 32, lowest digit first.
fn pack(nodes: &[u32]) -> String {
    let (mut text, mut end) = (String::new(), 0);
    for run in nodes.chunk_by(|a, b| a + 1 == *b) {
        for mut number in [run[0] as usize - end, run.len()] {
            while number >= 32 {
                text.push(DIGITS[32 + number % 32].into());
                number /= 32;
            }
            text.push(DIGITS[number].into());
        }
        end = run[0] as usize + run.len();
    }
    text
}
