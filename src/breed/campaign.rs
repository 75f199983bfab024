//! A campaign from start to end: resume, breed, run, save, report.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use serde_json::Value;

use super::program::Program;
use super::search::{self, Search, Specimen};
use super::subject::{Execution, Feature, Model, Subject};
use super::{Options, Oracle, Outcome, Report, Spec, Stop, batch, report};
use crate::Result;
use crate::engine::Random;
use crate::engine::evolution::{Evolution, Individual, Limits, Problem};
use crate::impact::hash_of;
use crate::store::{CampaignId, Store, StoredFossil};
use crate::suite::Project;

/// How often the search's progress is saved. Fossils are saved as they come.
const CHECKPOINT: Duration = Duration::from_secs(2);

/// What a campaign tells its listener.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Another command holds the store.
    Waiting,
    /// Something that the user should know, and that does not stop the work.
    Warning(&'a str),
    /// The store had this many of the campaign's executions.
    Resumed(usize),
    /// The program has changed, so the record begins again, with this many of the old one's inputs.
    Rebuilt(usize),
    /// A new kind of failure, and the command that gave it.
    Found(Outcome, &'a [String]),
    /// More executions have been saved.
    Progress {
        /// The length of the record.
        executions: usize,
        /// The length at which it will stop, if there is one.
        goal: Option<usize>,
        /// The failing inputs in it.
        failing: usize,
        /// The time so far that went on choosing, scoring and saving inputs.
        breeding: Duration,
    },
}

/// Breeds inputs for the SPEC's command.
pub fn run(spec: &Spec, options: &Options, listener: &dyn Fn(Event)) -> Result<Report> {
    let root = root_of(spec);
    let program = Program::new(spec, &root, options)?;
    Campaign::open(spec, root, &program, program.build()?, options, listener)?.run()
}

/// Breeds inputs for a function, which stands in for the SPEC's command. It gets a value for each parameter, and
/// gives the outcome and any numbers that stand for the paths that it took.
pub fn simulate(
    spec: &Spec,
    model: impl Fn(&[Value]) -> (Outcome, Vec<u64>) + Sync,
    options: &Options,
    listener: &dyn Fn(Event),
) -> Result<Report> {
    Campaign::open(spec, root_of(spec), &Model(spec, model), 0, options, listener)?.run()
}

fn root_of(spec: &Spec) -> PathBuf {
    Project::find(&spec.folder, None).map_or_else(|_| spec.folder.clone(), |project| project.root)
}

struct Campaign<'a> {
    subject: &'a dyn Subject,
    options: &'a Options,
    listener: &'a dyn Fn(Event),
    store: Store,
    id: CampaignId,
    search: Search,
    workers: usize,
    start: Instant,
    checkpoint: Instant,
    /// The time spent waiting for executions.
    running: Duration,
}

impl<'a> Campaign<'a> {
    fn open(
        spec: &Spec,
        root: PathBuf,
        subject: &'a dyn Subject,
        build: u128,
        options: &'a Options,
        listener: &'a dyn Fn(Event),
    ) -> Result<Self> {
        let folder = options.store.clone().unwrap_or_else(|| Store::default_folder(&root));
        let store = Store::write(&folder, &|| listener(Event::Waiting))?;
        let definition = serde_json::json!([spec, options.strategy, options.seed]).to_string();
        if options.fresh {
            store.together(|| store.drop_campaigns(&definition, 0))?;
        }
        let (id, earlier) = store.campaign(&definition, build)?;

        let mut search = Search::new(spec, options, Random::seed_from_u64(options.seed));
        store.replay(id, |StoredFossil { input, outcome, seconds, coverage }| {
            let outcome = Outcome::from_code(outcome).filter(|_| spec.admits(&input));
            outcome.map(|outcome| search.learn(&mut Specimen::new(input), outcome, seconds, &coverage)).is_some()
        })?;
        if let resumed @ 1.. = search.record.len() {
            listener(Event::Resumed(resumed));
            // The same seed would draw the same inputs again.
            search.random = Random::seed_from_u64(hash_of((options.seed, resumed)) as u64);
            search.leads.restore(&store.campaign_progress(id)?.unwrap_or_default());
        } else if let Some(earlier) = earlier {
            let mut discoveries = Vec::new();
            store.replay(earlier, |fossil| {
                let is_sound = spec.admits(&fossil.input);
                discoveries.extend((!fossil.coverage.is_empty()).then_some((fossil.outcome, fossil.input)));
                is_sound
            })?;
            discoveries.sort_by_key(|&(outcome, _)| outcome != Outcome::PASSED.code());
            search.inherited = discoveries.into_iter().map(|(_, input)| input).collect();
            listener(Event::Rebuilt(search.inherited.len()));
        }
        search.oracle = options.oracle.then(|| Oracle::trained_on(&search.record, options.seed));
        let (workers, start, running) = (options.workers(), Instant::now(), Duration::ZERO);
        Ok(Self { subject, options, listener, store, id, search, workers, start, checkpoint: start, running })
    }

    fn run(mut self) -> Result<Report> {
        let resumed = self.search.record.len();
        let random = Random::from_rng(&mut self.search.random);
        Evolution::new(self.search.founders(), search::breeding(), random).run(&mut self, &Limits::default())?;
        self.save_progress()?;
        let (breeding_seconds, stop) = (self.breeding().as_secs_f64(), self.stop().unwrap_or(Stop::Interrupted));

        let Self { subject, options, store, search: Search { record, oracle, skipped, .. }, running, .. } = self;
        drop(store);
        Ok(Report {
            executions: record.len(),
            resumed,
            stop,
            paths: record.reached(Feature::Path),
            branches: record.reached(Feature::Branch),
            failures: report::failures(&record, subject, options)?,
            oracle: oracle.map(|oracle| oracle.held_out_accuracy(&record)),
            skipped,
            running_seconds: running.as_secs_f64(),
            breeding_seconds,
            record,
        })
    }

    fn breeding(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.running)
    }

    fn goal(&self) -> usize {
        self.options.most_executions().min(self.search.record.spec.size())
    }

    fn stop(&self) -> Option<Stop> {
        let record = &self.search.record;
        let conditions = [
            (record.len() >= record.spec.size(), Stop::Exhausted),
            (record.len() >= self.options.most_executions(), Stop::Executions),
            (self.options.interrupt.is_raised(), Stop::Interrupted),
            (is_late(self.options, self.start), Stop::TimeLimit),
        ];
        conditions.into_iter().find_map(|(is_met, stop)| is_met.then_some(stop))
    }

    fn save_progress(&mut self) -> Result<()> {
        self.checkpoint = Instant::now();
        self.store.set_campaign_progress(self.id, &self.search.leads.progress())
    }

    fn execute(&mut self, specimens: &mut [&mut Specimen]) -> Result<()> {
        let inputs: Vec<_> = specimens.iter().map(|specimen| specimen.input.clone()).collect();
        let (subject, options, start) = (self.subject, self.options, self.start);
        let execute = |index: usize| match options.interrupt.is_raised() || is_late(options, start) {
            true => Ok(None),
            false => subject.run(&inputs[index]),
        };
        let mut waiting_since = Instant::now();
        batch::run(inputs.len(), self.workers, execute, |ended| {
            self.running += waiting_since.elapsed();
            self.save(specimens, ended)?;
            waiting_since = Instant::now();
            Ok(())
        })
    }

    fn save(&mut self, specimens: &mut [&mut Specimen], ended: Vec<(usize, Execution)>) -> Result<()> {
        let (first, mut fossils) = (self.search.record.len(), Vec::new());
        for (index, Execution { outcome, seconds, coverage, .. }) in ended {
            let (specimen, record) = (&mut *specimens[index], &self.search.record);
            if outcome.is_failure() && record.fossils_of(outcome).is_empty() {
                (self.listener)(Event::Found(outcome, &record.spec.words(&specimen.input)));
            }
            let coverage = if self.search.learn(specimen, outcome, seconds, &coverage) { coverage } else { Vec::new() };
            fossils.push(StoredFossil { input: specimen.input.clone(), outcome: outcome.code(), seconds, coverage });
        }
        self.store.add_fossils(self.id, first, &fossils)?;
        let (record, goal) = (&self.search.record, Some(self.goal()).filter(|&goal| goal < usize::MAX));
        let (executions, failing, breeding) = (record.len(), record.failing(), self.breeding());
        (self.listener)(Event::Progress { executions, goal, failing, breeding });
        Ok(())
    }
}

fn is_late(options: &Options, start: Instant) -> bool {
    options.time_limit.is_some_and(|limit| start.elapsed() >= limit)
}

impl Problem for Campaign<'_> {
    type Genome = Specimen;
    type Error = crate::Error;

    fn cross(&mut self, mother: &Specimen, father: &Specimen, child: &mut Specimen, random: &mut Random) {
        *child = search::cross(mother, father, random);
    }

    fn mutate(&mut self, specimen: &mut Specimen, random: &mut Random) {
        search::mutate(&self.search.record.spec.domains, &mut specimen.input, random);
    }

    fn evaluate(
        &mut self,
        survivors: &mut [Individual<Specimen>],
        children: &mut [Individual<Specimen>],
    ) -> Result<ControlFlow<()>> {
        let allowance = self.goal().saturating_sub(self.search.record.len());
        let unrun = children.iter_mut().map(|child| &mut child.genome).filter(|child| !child.has_run());
        let mut unrun: Vec<_> = unrun.take(allowance).collect();
        self.search.choose(survivors, &mut unrun);
        self.execute(&mut unrun)?;
        if let Some(warning) = self.subject.take_stock() {
            (self.listener)(Event::Warning(&warning));
        }
        if let Some(oracle) = &mut self.search.oracle {
            oracle.catch_up(&self.search.record);
        }
        if self.checkpoint.elapsed() > CHECKPOINT {
            self.save_progress()?;
        }
        self.search.score(survivors.iter_mut().chain(children));
        Ok(if self.stop().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
