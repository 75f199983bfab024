//! Runs a plan's tests in parallel, and saves each recording as its test ends.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, iter, thread};

use super::plan::Plan;
use super::save::{Finished, Saver};
use super::schedule::{Schedule, Task};
use super::worker::Worker;
use super::{Event, RunOptions, Session};
use crate::host::{Probes, Tracer};
use crate::matrix::Sequence;
use crate::suite::{Job, Test};
use crate::tree::TestResult;
use crate::{Error, Precision, Result};

/// Tests that end this close together are saved in one transaction, which costs about as much as a fast test.
const BATCH_TIME: Duration = Duration::from_millis(10);

/// When to start no more tests.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub options: &'a RunOptions,
    pub deadline: Option<Instant>,
}

fn run_task(task: &Task, tests: &[Test], plan: &Plan, worker: &mut Worker) -> io::Result<Vec<Finished>> {
    let surroundings = worker.surroundings;
    let results = worker.run(&task.tests.iter().map(|&index| &tests[index]).collect::<Vec<_>>())?;
    let finish = |(&index, (result, observation)): (&usize, _)| {
        Finished::new(index, &tests[index], result, observation, &plan.decisions[index], surroundings)
    };
    Ok(task.tests.iter().zip(results).map(finish).collect())
}

impl Session<'_> {
    /// The tasks for these tests, and the address of each libtest test's descriptor.
    fn tasks(&self, ordering: &Sequence, order: &[usize], is_running: &[bool]) -> (Vec<Task>, HashMap<&str, u64>) {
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
            task.after
                .extend(ordering.prerequisites(index).filter(|&it| is_running[it] && places[it] != places[index]));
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
    pub(super) fn execute(
        &self,
        plan: &Plan,
        order: &[usize],
        Limits { options, deadline }: Limits,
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
        let (tasks, descriptors) = self.tasks(&plan.ordering, order, &is_running);
        let (workers, schedule, surroundings) =
            (self.jobs().min(tasks.len()), Schedule::new(tasks), self.surroundings());
        let cannot_trace = |cause| Error::Usage(format!("tests cannot be run under probes here: {cause}"));
        let tracer = Tracer::start(self.analyses.clone(), self.options.probes, precision, &options.interrupt)
            .map_err(cannot_trace)?;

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
            let must_stop = || options.interrupt.is_raised() || deadline.is_some_and(|it| Instant::now() >= it);
            while let Some((place, task)) = schedule.take() {
                let goes_on = !must_stop() && {
                    listener(Event::Started(&tests[task.tests[0]].name));
                    let finished = run_task(&task, tests, plan, &mut worker);
                    let ends_run = |it: &Finished| options.fail_fast && it.result.outcome.is_failure();
                    let is_fine = finished.as_ref().is_ok_and(|all| !all.iter().any(ends_run));
                    sender.send((place, finished)).is_ok() && is_fine
                };
                if !goes_on {
                    schedule.stop();
                }
                schedule.finish(&task);
            }
        };
        let mut ran = Vec::new();
        thread::scope(|threads| {
            for sender in iter::repeat_n(sender, workers) {
                threads.spawn(|| work(sender));
            }
            // This owns the receiver, so that after an error the workers find it gone, and stop.
            let receiver = receiver;
            saver.carry_forward(plan, |index| is_running[index])?;
            while let Ok(first) = receiver.recv() {
                let end = Instant::now() + BATCH_TIME;
                let next = || receiver.recv_timeout(end.checked_duration_since(Instant::now())?).ok();
                let (mut batch, mut fault) = (Vec::new(), Ok(()));
                for (place, finished) in iter::once(first).chain(iter::from_fn(next)) {
                    match finished {
                        Ok(finished) => batch.extend(finished.into_iter().map(|finished| (place, finished))),
                        Err(cause) => fault = Err(cannot_trace(cause)),
                    }
                }
                saver.save(batch.iter().map(|(_, finished)| finished))?;
                for (place, Finished { index, result, .. }) in batch {
                    listener(Event::Finished(&result));
                    ran.push((place, index, result));
                }
                fault?;
            }
            Ok::<_, Error>(())
        })?;
        ran.sort_by_key(|&(place, ..)| place);
        Ok(ran.into_iter().map(|(_, index, result)| (index, result)).collect())
    }
}
