//! Holds each test's recordings against the project as it is now.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, RwLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Session;
use super::observe::definition;
use crate::Result;
use crate::format::blob;
use crate::host::Binary;
use crate::impact::{Environment, Evidence, Findings, Question, Snapshot, Subject, Surroundings};
use crate::store::{History, ImageId, frame_key};
use crate::suite::{Job, Test};
use crate::tree::Outcome;

/// One recording, held against the present.
pub struct Trial {
    pub recording: i64,
    pub outcome: Outcome,
    pub seconds: f64,
    /// Brought up to the current binaries, as far as it can be.
    pub evidence: Evidence,
    /// The current binary of each of its modules, if there is one.
    pub binaries: Vec<Option<Binary>>,
    /// Why it no longer holds.
    pub objection: Option<String>,
    /// The keys of the changed frames that it ran.
    pub changed_frames: Vec<u64>,
    /// It was made on other binaries.
    pub is_carried: bool,
    /// Old frames' keys, and their new ones.
    pub renames: Vec<Arc<FxHashMap<u64, u64>>>,
}

#[derive(Default)]
pub struct Assessment {
    /// For each test asked about: a recording that still holds, or else its latest. `None` if it has none that can be read.
    pub trials: Vec<Option<Trial>>,
    /// The old and new image of each binary whose latest recordings are of other code.
    pub changes: BTreeSet<(ImageId, ImageId)>,
}

/// The states of inputs, which most tests share. The address tells environments apart.
type States = RwLock<FxHashMap<usize, FxHashMap<Subject, Option<u128>>>>;

impl Session<'_> {
    /// With `looks_back`, a pass from before the latest recording may stand in for it, as after a switch of branch.
    pub(super) fn assess(&self, tests: &[(&Test, Option<&History>)], looks_back: bool) -> Result<Assessment> {
        /// Each older recording may cost a comparison of its own, and rarely helps.
        const SPARE_COMPARISONS: usize = 2;
        let (surroundings, states, analyses) = (self.surroundings(), States::default(), &*self.analyses);
        let try_recording = |&(test, history): &(&Test, Option<&History>), age: usize| {
            let recording = history?.recordings.get(age)?;
            let evidence: Evidence = blob::decode(Evidence::BLOB, &recording.evidence).ok()?;
            let path_of = |place: &Option<_>| match place {
                Some(place) => Some(surroundings.path(place, test.environment())),
                None => test.harness().map(|harness| harness.binary.clone()),
            };
            let binaries: Vec<_> =
                evidence.modules.iter().map(|module| analyses.identify(&path_of(&module.place)?)).collect();
            let gone = evidence.modules.iter().zip(&binaries).find(|(_, binary)| binary.is_none());
            let gone = gone.map(|(module, _)| {
                format!("{} is gone", module.place.as_ref().map_or("its binary".to_owned(), ToString::to_string))
            });
            let objection = outside_objection(test, &evidence, &surroundings, &states).or(gone);
            let (outcome, seconds) = (recording.outcome, recording.seconds);
            Some(Trial {
                recording: recording.id,
                outcome,
                seconds,
                evidence,
                binaries,
                objection,
                changed_frames: Vec::new(),
                is_carried: false,
                renames: Vec::new(),
            })
        };
        // Hashing a binary is the costly part, and would otherwise be done by several threads at once.
        let binaries: BTreeSet<_> = tests
            .iter()
            .filter(|(_, history)| history.is_some())
            .filter_map(|(test, _)| Some(&test.harness()?.binary))
            .collect();
        binaries.into_par_iter().for_each(|path| _ = analyses.identify(path));

        let mut trials: Vec<_> = tests.par_iter().map(|test| try_recording(test, 0)).collect();
        let changes = self.compare_code(tests, &mut trials, usize::MAX)?;
        let mut spare = SPARE_COMPARISONS * (changes.len() + 1);
        for age in (1..)
            .take_while(|&age| looks_back && tests.iter().any(|(_, it)| it.is_some_and(|it| it.recordings.len() > age)))
        {
            let is_open = |trial: &Option<Trial>| {
                trial.as_ref().is_some_and(|it| it.objection.is_some() && !it.outcome.is_failure())
            };
            let try_older =
                |(test, latest)| is_open(latest).then(|| try_recording(test, age))?.filter(|it| it.objection.is_none());
            let mut older: Vec<_> = tests.par_iter().zip(&trials).map(try_older).collect();
            spare -= self.compare_code(tests, &mut older, spare)?.len();
            for (latest, older) in trials
                .iter_mut()
                .zip(older)
                .filter(|(_, older)| older.as_ref().is_some_and(|it| it.objection.is_none()))
            {
                *latest = older.map(|older| Trial { is_carried: true, ..older });
            }
        }
        Ok(Assessment { trials, changes })
    }

    /// Compares each old binary with the current one, those that most tests ran first, up to `most` pairs. Returns the pairs.
    fn compare_code(
        &self,
        tests: &[(&Test, Option<&History>)],
        trials: &mut [Option<Trial>],
        most: usize,
    ) -> Result<BTreeSet<(ImageId, ImageId)>> {
        let mut groups = HashMap::<(ImageId, ImageId), (Binary, Vec<(usize, usize)>)>::new();
        for (index, trial) in trials.iter().enumerate().filter_map(|(index, trial)| Some((index, trial.as_ref()?))) {
            for (module, (trace, binary)) in trial.evidence.modules.iter().zip(&trial.binaries).enumerate() {
                if let Some(binary) = binary.as_ref().filter(|binary| binary.image != trace.image) {
                    groups
                        .entry((trace.image, binary.image))
                        .or_insert_with(|| (binary.clone(), Vec::new()))
                        .1
                        .push((index, module));
                }
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(images, (_, uses))| (std::cmp::Reverse(uses.len()), *images));
        let object = |trials: &mut [Option<Trial>], binary: &Binary, uses: &[(usize, usize)], cause: &str| {
            let objection = format!("{} {cause}", crate::paths::shown(&self.root, &binary.path));
            uses.iter().for_each(|&(index, _)| {
                trials[index].iter_mut().for_each(|it| _ = it.objection.get_or_insert_with(|| objection.clone()))
            });
        };
        let (compared, skipped) = groups.split_at(most.min(groups.len()));
        skipped.iter().for_each(|(_, (binary, uses))| object(trials, binary, uses, "was not compared"));
        let analyses = &*self.analyses;
        std::thread::scope(|threads| {
            // Parts of an analysis use one core, so every other binary is analysed alongside.
            threads.spawn(|| {
                compared.iter().skip(1).step_by(2).for_each(|(_, (binary, _))| _ = analyses.snapshot(binary))
            });
            for ((old, _), (binary, uses)) in compared {
                match self.snapshots(*old, binary)? {
                    Ok((old, new)) => self.apply_findings(&old, &new, binary.image, uses, tests, trials),
                    Err(cause) => object(trials, binary, uses, &cause),
                }
            }
            Ok(compared.iter().map(|&(images, _)| images).collect())
        })
    }

    /// An inner error reads as the end of "FILE …".
    pub(super) fn snapshots(&self, old: ImageId, new: &Binary) -> Result<Result<(Snapshot, Arc<Snapshot>), String>> {
        let image = self.store.as_ref().map(|store| store.image(old)).transpose()?.flatten();
        let analyses = &self.analyses;
        let (old, new) = std::thread::scope(|threads| {
            let old = threads.spawn(|| Snapshot::unpack(image?).ok());
            let new = analyses.snapshot(new);
            (old.join().expect("unpacking does not panic"), new)
        });
        Ok(new.and_then(|new| Ok((old.ok_or("changed, and the store has no readable record of what it was")?, new))))
    }

    fn apply_findings(
        &self,
        old: &Snapshot,
        new: &Snapshot,
        image: ImageId,
        uses: &[(usize, usize)],
        tests: &[(&Test, Option<&History>)],
        trials: &mut [Option<Trial>],
    ) {
        let (surroundings, analyses, precision, carries) =
            (&self.surroundings(), &*self.analyses, self.options.precision, self.may_write);
        let question = |&(index, module): &(usize, usize)| {
            let (test, trial) = (tests[index].0, trials[index].as_ref().expect("only trials are grouped"));
            let trace = &trial.evidence.modules[module];
            let others = move || {
                let own = trial.binaries.iter().flatten().filter(|it| it.image != image).map(|it| it.path.clone());
                let foreign = trial.evidence.foreign.iter().map(|place| surroundings.path(place, test.environment()));
                own.chain(foreign).map(|path| analyses.linkage(&path)).collect()
            };
            let case = (trace.place.is_none() && matches!(test.job, Job::Case(_))).then(|| test.case());
            Question { evidence: &trial.evidence, trace, case, others: Box::new(others) }
        };
        let questions: Vec<_> = uses.iter().map(question).collect();
        let findings = Findings::new(old, new, &questions, precision);
        let answer = |question: &Question| {
            let affected = findings.affected(question);
            let carried =
                (carries && (affected.is_none() || question.evidence.varies)).then(|| findings.carry(question));
            (affected, carried)
        };
        let answers: Vec<_> = questions.par_iter().map(answer).collect();
        let renames = Arc::new(findings.renames());
        drop(findings);
        drop(questions);

        for (&(index, module), (affected, carried)) in uses.iter().zip(answers) {
            let Some(trial) = &mut trials[index] else { continue };
            if let Some((reason, functions)) = affected {
                trial.objection.get_or_insert(reason);
                trial
                    .changed_frames
                    .extend(functions.into_iter().map(|function| frame_key(&old.frames[function as usize])));
            }
            if let Some((marks, without_edges)) = carried {
                let trace = &mut trial.evidence.modules[module];
                (trace.image, trace.marks, trace.without_edges) = (image, marks, without_edges);
            }
            trial.is_carried = true;
            trial.renames.extend(Some(renames.clone()).filter(|renames| !renames.is_empty()));
        }
    }
}

/// Why a recording no longer holds, whatever the code.
fn outside_objection(test: &Test, evidence: &Evidence, surroundings: &Surroundings, states: &States) -> Option<String> {
    if let Some(cause) = &evidence.untraced {
        return Some(format!("it is not fully traced: {cause}"));
    } else if test.timeout.is_some_and(|limit| evidence.timeout.is_none_or(|earlier| limit < earlier)) {
        return Some("its time limit is tighter than before".to_owned());
    } else if evidence.definition != definition(test, surroundings) {
        return Some(
            match test.job {
                Job::Doctest(_) => "a file or setting of its package, or of a dependency, changed",
                _ => "its command, settings or list of inputs changed",
            }
            .to_owned(),
        );
    }
    let environment: &Environment = test.environment();
    let key = Arc::as_ptr(test.environment()) as usize;
    let state = |subject: &Subject| {
        let known = states.read().unwrap().get(&key).and_then(|states| states.get(subject).copied());
        known.unwrap_or_else(|| {
            let state = surroundings.state(subject, environment);
            states.write().unwrap().entry(key).or_default().insert(subject.clone(), state);
            state
        })
    };
    // A variable may be why a path is another, so variables, which are last, are the better reason.
    evidence.inputs.iter().rev().find_map(|input| input.change(state(&input.subject), environment))
}
