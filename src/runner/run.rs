//! Runs a plan's tests in parallel, and saves each recording as its test ends.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use serde::Serialize;

use super::plan::Plan;
use super::save::{self, Saver};
use super::schedule::{Schedule, Task};
use super::worker::Worker;
use super::{Event, Session, Shard};
use crate::host::{Probes, Tracer};
use crate::store::Selection;
use crate::suite::Job;
use crate::tree::{Outcome, TestResult};
use crate::{Error, Interrupt, Precision, Result};

/// Which tests a run takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Every test, in the suite's order.
    Record,
    /// Only those that can fail, the likeliest first.
    Affected,
    /// Those, and then the rest, to show what selection would have missed.
    Audit,
}

/// How a run may end early.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Start no more tests once one has failed.
    pub fail_fast: bool,
    /// Once this is raised, running tests are killed, and stay due with those that have not started.
    pub interrupt: Interrupt,
}

/// What a run did.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// What was selected, and why.
    pub selection: Selection,
    /// In starting order, and then the ignored tests.
    pub results: Vec<TestResult>,
    /// The binary id, or the kind of suite, of each result.
    pub groups: Vec<Arc<str>>,
    /// The selected tests that did not finish. The next run takes them.
    pub pending: Vec<String>,
    /// For [`Mode::Audit`].
    pub audit: Option<Audit>,
}

/// What selection would have done to a run of everything.
#[derive(Debug, Default, Serialize)]
pub struct Audit {
    /// The tests that failed, and that it would have skipped.
    pub missed: Vec<String>,
    /// How many tests it would have skipped.
    pub skipped: usize,
    /// What those took.
    pub skipped_seconds: f64,
}

impl Session<'_> {
    /// Runs tests and records them. A test that fails is a result, and no error.
    pub fn run(self, mode: Mode, options: &RunOptions) -> Result<RunReport> {
        let tests = &self.suite.tests;
        if mode == Mode::Audit && self.options.shard.is_some() {
            return Err(Error::Usage("an audit runs every test on one machine; drop --shard".to_owned()));
        }
        let mut saver = Saver::new(&self)?;
        let plan = self.plan(mode == Mode::Record)?;
        let mut order = plan.order.clone();
        if mode == Mode::Audit {
            let rest = (0..tests.len())
                .filter(|&index| plan.decisions[index].is_considered && plan.decisions[index].need.is_none());
            order.extend(
                self.suite
                    .ordering
                    .arrange(&rest.collect::<Vec<_>>())
                    .into_iter()
                    .filter(|&it| plan.decisions[it].is_considered && plan.decisions[it].need.is_none())
                    .filter(|&it| !tests[it].is_ignored),
            );
            // A cleanup that was selected now has more tests to wait for.
            let taken: HashSet<_> = order.iter().copied().collect();
            order = self.suite.ordering.arrange(&order).into_iter().filter(|it| taken.contains(it)).collect();
        }
        saver.begin(&plan, mode != Mode::Record)?;
        (self.listener)(Event::Starting(order.len(), &plan.selection));
        let mut ran = self.execute(&plan, &order, options, &mut saver)?;
        saver.end(&plan)?;

        let mut has_ended = vec![false; tests.len()];
        ran.iter().for_each(|&(index, _)| has_ended[index] = true);
        let pending = plan
            .order
            .iter()
            .chain(&plan.deferred)
            .filter(|&&index| !has_ended[index])
            .map(|&index| tests[index].name.clone())
            .collect();
        let skipped: Vec<_> =
            ran.iter().filter(|&&(index, _)| plan.decisions[index].need.is_none()).map(|(_, result)| result).collect();
        let audit = (mode == Mode::Audit).then(|| Audit {
            missed: skipped
                .iter()
                .filter(|result| result.outcome.is_failure())
                .map(|result| result.name.clone())
                .collect(),
            skipped: skipped.len(),
            skipped_seconds: skipped.iter().fold(0.0, |sum, result| sum + result.seconds),
        });
        let is_first_shard = self.options.shard.is_none_or(Shard::is_first);
        if is_first_shard && (mode != Mode::Affected || plan.selection.new == plan.selection.total) {
            let ignored =
                (0..tests.len()).filter(|&index| plan.decisions[index].is_considered && tests[index].is_ignored);
            let result = |name: &String| TestResult {
                name: name.clone(),
                outcome: Outcome::Ignored,
                seconds: 0.0,
                doubts: Vec::new(),
                failure: None,
                output: String::new(),
            };
            ran.extend(ignored.map(|index| (index, result(&tests[index].name))));
        }
        let (groups, results) = ran.into_iter().map(|(index, result)| (tests[index].group.clone(), result)).unzip();
        Ok(RunReport { selection: plan.selection, results, groups, pending, audit })
    }

    /// The tasks for these tests, and the address of each libtest test's descriptor.
    fn tasks(&self, order: &[usize], is_running: &[bool]) -> (Vec<Task>, HashMap<&str, u64>) {
        let tests = &self.suite.tests;
        let (mut tasks, mut places, mut batches) = (Vec::<Task>::new(), vec![0; tests.len()], HashMap::new());
        for &index in order {
            let test = &tests[index];
            places[index] = if let Job::Doctest(_) = test.job {
                *batches.entry(&test.group).or_insert(tasks.len())
            } else {
                tasks.len()
            };
            tasks.resize_with(tasks.len().max(places[index] + 1), Task::default);
            let task = &mut tasks[places[index]];
            task.tests.push(index);
            task.after.extend(
                self.suite.ordering.prerequisites(index).filter(|&it| is_running[it] && places[it] != places[index]),
            );
            task.is_serial |= test.is_serial;
            task.locks.extend(test.locks.iter().cloned());
        }
        let cases: Vec<_> =
            (0..tests.len()).filter(|&index| is_running[index] && matches!(tests[index].job, Job::Case(_))).collect();
        let mut descriptors = HashMap::new();
        for group in cases.chunk_by(|&a, &b| tests[a].group == tests[b].group) {
            let binary = tests[group[0]].harness().and_then(|harness| self.analyses.identify(&harness.binary));
            let Some(snapshot) = binary.and_then(|binary| self.analyses.snapshot(&binary).ok()) else { continue };
            for (&index, entry) in group.iter().filter_map(|index| Some((index, snapshot.test(tests[*index].case())?)))
            {
                descriptors.insert(tests[index].name.as_str(), entry.address);
                tasks[places[index]].locks.extend(entry.is_serial.then(|| "serial_test".to_owned()));
            }
        }
        (tasks, descriptors)
    }

    /// The results, in starting order.
    fn execute(
        &self,
        plan: &Plan,
        order: &[usize],
        options: &RunOptions,
        saver: &mut Saver,
    ) -> Result<Vec<(usize, TestResult)>> {
        let (tests, listener) = (&self.suite.tests, self.listener);
        let precision =
            if self.options.probes == Probes::Static { Precision::Function } else { self.options.precision };
        let mut is_running = vec![false; tests.len()];
        order.iter().for_each(|&index| is_running[index] = true);
        if order.is_empty() {
            return saver.carry_forward(plan, |_| false).map(|()| Vec::new());
        }
        let (tasks, descriptors) = self.tasks(order, &is_running);
        let (workers, schedule, surroundings) =
            (self.jobs().min(tasks.len()), Schedule::new(tasks), self.surroundings());
        let cannot_trace = |cause| Error::Usage(format!("tests cannot be run under probes here: {cause}"));
        let tracer = Tracer::start(self.analyses.clone(), self.options.probes, precision, &options.interrupt)
            .map_err(cannot_trace)?;
        let deadline = self.options.budget.and_then(|budget| Instant::now().checked_add(budget));

        let prerequisites = order.iter().flat_map(|&index| &tests[index].after);
        let legacies = prerequisites.map(|name| (name.as_str(), Mutex::default())).collect();

        let (sender, receiver) = mpsc::sync_channel(4096);
        let work = |sender: mpsc::SyncSender<_>| {
            let mut worker = Worker {
                tracer: &tracer,
                surroundings: &surroundings,
                precision,
                descriptors: &descriptors,
                legacies: &legacies,
                servers: Vec::new(),
            };
            while let Some((place, task)) = schedule.take() {
                let mut goes_on =
                    !options.interrupt.is_raised() && deadline.is_none_or(|deadline| Instant::now() < deadline);
                if goes_on {
                    listener(Event::Started(&tests[task.tests[0]].name));
                    let results = worker.run(&task.tests.iter().map(|&index| &tests[index]).collect::<Vec<_>>());
                    goes_on = results
                        .as_ref()
                        .is_ok_and(|all| !(options.fail_fast && all.iter().any(|(it, _)| it.outcome.is_failure())));
                    let pack = |(&index, (result, observation)): (&usize, (TestResult, _))| {
                        let recording = save::new_recording(
                            &tests[index],
                            &result,
                            observation,
                            &plan.decisions[index],
                            &surroundings,
                        );
                        (index, result, recording)
                    };
                    goes_on &= sender
                        .send(
                            results
                                .map(|results| (place, task.tests.iter().zip(results).map(pack).collect::<Vec<_>>())),
                        )
                        .is_ok();
                }
                (!goes_on).then(|| schedule.stop());
                schedule.finish(&task);
            }
        };
        let mut ran = Vec::new();
        thread::scope(|threads| {
            for sender in std::iter::repeat_n(sender, workers) {
                threads.spawn(|| work(sender));
            }
            // This owns the receiver, so that after an error the workers find it gone, and stop.
            let mut receiver = receiver.into_iter();
            saver.carry_forward(plan, |index| is_running[index])?;
            receiver.try_for_each(|message| {
                let (place, finished) = message.map_err(cannot_trace)?;
                for (index, result, (recording, binaries)) in finished {
                    saver.save(&result.name, &recording, &binaries)?;
                    listener(Event::Finished(&result));
                    ran.push((place, index, result));
                }
                Ok::<_, Error>(())
            })
        })?;
        ran.sort_by_key(|&(place, ..)| place);
        Ok(ran.into_iter().map(|(_, index, result)| (index, result)).collect())
    }
}
