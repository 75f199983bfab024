//! The links that files make between tests, in a suite that counts on its runner's order and does not say so.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Session;
use super::plan::Decision;
use crate::impact::{Effect, Subject};
use crate::matrix::Sequence;

/// Each is from a test to one that is earlier in the suite's order.
#[derive(Default)]
pub struct FileLinks {
    /// The later one uses what the earlier one leaves.
    pub feeds: Vec<(usize, usize)>,
    /// The later one overwrites what the earlier one uses.
    pub clashes: Vec<(usize, usize)>,
}

/// Who has done what to a path so far.
#[derive(Default)]
struct History {
    maker: Option<usize>,
    writer: Option<usize>,
    /// Those that made, rewrote or removed something in it.
    fillers: Vec<usize>,
    /// Since it was last overwritten, and with the test that did that.
    users: Vec<usize>,
}

impl Session<'_> {
    /// The links among the tests that `is_included`, by their recordings.
    pub(super) fn file_links(&self, decisions: &[Decision], is_included: impl Fn(&Decision) -> bool) -> FileLinks {
        let (tests, surroundings, mut links) = (&self.suite.tests, self.surroundings(), FileLinks::default());
        if decisions.iter().flat_map(|it| &it.trial).all(|trial| trial.evidence.outputs.is_empty()) {
            return links;
        }
        let mut histories = HashMap::<PathBuf, History>::new();
        for index in self.suite.ordering.arrange(&Vec::from_iter(0..tests.len())) {
            let Some(trial) = decisions[index].trial.as_ref().filter(|_| is_included(&decisions[index])) else {
                continue;
            };
            let path = |place| surroundings.path(place, tests[index].environment());
            for subject in trial.evidence.inputs.iter().map(|input| &input.subject) {
                let Some(history) = subject.place().map(|it| histories.entry(path(it)).or_default()) else { continue };
                let sources = match subject {
                    Subject::Listing(_) => &history.fillers[..],
                    Subject::Existence(_) | Subject::Leftover(_) => history.maker.as_slice(),
                    _ => history.writer.as_slice(),
                };
                links.feeds.extend(sources.iter().map(|&source| (index, source)));
                history.users.push(index);
            }
            for output in &trial.evidence.outputs {
                let path = path(&output.place);
                if let (Effect::MadeOrRemoved | Effect::Rewritten, Some(folder)) = (output.effect, path.parent()) {
                    histories.entry(folder.to_owned()).or_default().fillers.push(index);
                }
                let history = histories.entry(path).or_default();
                history.writer = Some(index);
                if output.effect == Effect::MadeOrRemoved {
                    history.maker = Some(index);
                }
                if output.effect != Effect::AddedTo {
                    let users = std::mem::replace(&mut history.users, vec![index]);
                    links.clashes.extend(users.into_iter().filter(|&user| user != index).map(|user| (index, user)));
                }
            }
        }
        links
    }

    /// Which of the tests that `runs` wait for which.
    pub(super) fn ordering_of(&self, decisions: &[Decision], runs: impl Fn(&Decision) -> bool) -> Sequence {
        let FileLinks { feeds, clashes } = self.file_links(decisions, runs);
        self.suite.ordering.with_links(decisions.len(), &[feeds, clashes].concat())
    }
}
