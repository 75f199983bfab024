//! The links that files make between tests, in a suite that counts on its runner's order and does not say so.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Session;
use super::plan::Decision;
use crate::impact::{ABSENT, Effect, Input, Output, Place, Subject};
use crate::matrix::Sequence;

/// From a test to one that is earlier in the suite's order.
pub type Link = (usize, usize);

#[derive(Default)]
pub struct FileLinks {
    /// The later one uses what the earlier one leaves.
    pub feeds: Vec<Link>,
    /// Those feeds whose file may not be there as the earlier one leaves it, unless that runs again.
    pub needs: Vec<Link>,
    /// The later one overwrites what the earlier one uses.
    clashes: Vec<Link>,
    stale_reads: Vec<StaleRead>,
}

/// A test found something other than what the test before it leaves.
struct StaleRead {
    reader: usize,
    writer: usize,
    place: Place,
    /// It did more than look whether the file was there.
    is_of_content: bool,
}

/// Who does what to one path.
#[derive(Default)]
struct Traffic<'a> {
    /// In the whole suite.
    writers: usize,
    is_read: bool,
    /// The rest is of the tests so far.
    maker: Option<(usize, &'a Output)>,
    writer: Option<(usize, &'a Output)>,
    /// Those that made or removed something in it.
    fillers: Vec<usize>,
    /// Since it was last overwritten, and with the test that did that.
    users: Vec<usize>,
}

fn is_stale(input: &Input, output: &Output) -> bool {
    match input.subject {
        Subject::Content(_) => input.state != output.state,
        _ => (input.state == Some(ABSENT)) != (output.state == Some(ABSENT)),
    }
}

impl Session<'_> {
    /// The links among the tests that `is_included`, by their recordings.
    pub(super) fn file_links(&self, decisions: &[Decision], is_included: impl Fn(&Decision) -> bool) -> FileLinks {
        let (tests, surroundings, mut links) = (&self.suite.tests, self.surroundings(), FileLinks::default());
        let evidence = |index: usize| {
            let trial = decisions[index].trial.as_ref().filter(|_| is_included(&decisions[index]))?;
            Some((index, &trial.evidence))
        };
        let in_order = self.suite.ordering.arrange(&Vec::from_iter(0..tests.len()));
        let recorded: Vec<_> = in_order.into_iter().filter_map(evidence).collect();
        let path = |index: usize, place| surroundings.path(place, tests[index].environment());

        let mut traffic = HashMap::<PathBuf, Traffic>::new();
        for (index, output) in recorded.iter().flat_map(|&(index, it)| it.outputs.iter().map(move |it| (index, it))) {
            let path = path(index, &output.place);
            traffic.extend(
                path.parent().filter(|it| !traffic.contains_key(*it)).map(|it| (it.into(), Traffic::default())),
            );
            traffic.entry(path).or_default().writers += 1;
        }
        if traffic.is_empty() {
            return links;
        }
        for (index, input) in recorded.iter().flat_map(|&(index, it)| it.inputs.iter().map(move |it| (index, it))) {
            if let Subject::Content(place) = &input.subject {
                traffic.entry(path(index, place)).and_modify(|traffic| traffic.is_read = true);
            }
        }

        for (index, evidence) in recorded {
            for input in &evidence.inputs {
                let Some(place) = input.subject.place() else { continue };
                let Some(traffic) = traffic.get_mut(&path(index, place)) else { continue };
                traffic.users.push(index);
                let source = match input.subject {
                    Subject::Listing(_) => {
                        links.add_needs(traffic.fillers.iter().map(|&filler| (index, filler)));
                        continue;
                    }
                    Subject::Content(_) => traffic.writer,
                    _ => traffic.maker,
                };
                let Some((writer, output)) = source else { continue };
                let now = surroundings.state(&Subject::Content(output.place.clone()), tests[writer].environment());
                match traffic.writers == 1 && now.is_some() && now == output.state {
                    true => links.feeds.push((index, writer)),
                    false => links.add_needs([(index, writer)]),
                }
                links.stale_reads.extend(is_stale(input, output).then(|| StaleRead {
                    reader: index,
                    writer,
                    place: place.clone(),
                    is_of_content: matches!(input.subject, Subject::Content(_)),
                }));
            }
            for output in &evidence.outputs {
                let path = path(index, &output.place);
                if let (Effect::MadeOrRemoved, Some(folder)) = (output.effect, path.parent()) {
                    traffic.entry(folder.to_owned()).or_default().fillers.push(index);
                }
                traffic.entry(path).or_default().note_write(index, output, &mut links);
            }
        }
        links
    }

    /// Objects to each recording that was made on a file other than the suite's order gives.
    pub(super) fn object_to_stale_reads(&self, links: &FileLinks, decisions: &mut [Decision]) {
        for StaleRead { reader, writer, place, is_of_content } in &links.stale_reads {
            let Decision { trial: Some(trial), ran_too_soon, .. } = &mut decisions[*reader] else { continue };
            let writer = &self.suite.tests[*writer].name;
            trial.objection.get_or_insert_with(|| format!("it has not run with {place} as {writer} leaves it"));
            *ran_too_soon |= *is_of_content || trial.outcome.is_failure();
        }
        for &(reader, writer) in &links.feeds {
            decisions[reader].ran_too_soon |= decisions[writer].ran_too_soon;
        }
    }

    /// Which of the tests that `runs` wait for which.
    pub(super) fn ordering_of(&self, decisions: &[Decision], runs: impl Fn(&Decision) -> bool) -> Sequence {
        let FileLinks { feeds, clashes, .. } = self.file_links(decisions, runs);
        self.suite.ordering.with_links(decisions.len(), &[feeds, clashes].concat())
    }
}

impl FileLinks {
    fn add_needs(&mut self, needs: impl IntoIterator<Item = Link>) {
        for link in needs {
            self.feeds.push(link);
            self.needs.push(link);
        }
    }
}

impl<'a> Traffic<'a> {
    fn note_write(&mut self, test: usize, output: &'a Output, links: &mut FileLinks) {
        let earlier = self.writer.replace((test, output));
        match output.effect {
            // A log that no test reads ties no tests together.
            Effect::AddedTo(_) | Effect::Rewritten if !self.is_read => return,
            Effect::AddedTo(found) => {
                if let Some((writer, left)) = earlier.filter(|&(writer, _)| writer != test) {
                    links.add_needs([(test, writer)]);
                    let stale = StaleRead { reader: test, writer, place: left.place.clone(), is_of_content: true };
                    links.stale_reads.extend((found != left.state).then_some(stale));
                }
            }
            Effect::Rewritten => {}
            Effect::MadeOrRemoved => self.maker = Some((test, output)),
        }
        let users = std::mem::replace(&mut self.users, vec![test]);
        links.clashes.extend(users.into_iter().filter(|&user| user != test).map(|user| (test, user)));
    }
}
