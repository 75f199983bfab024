//! The settings that the forest expects most of, tried or not.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::Serialize;

use super::forest::{Model, Validation};
use super::sample::mean;
use super::samples::{Feature, Setting};
use super::{Dataset, Finding};

/// The most predictions that are made, of tried settings and of untried ones each.
const PREDICTION_LIMIT: usize = 15_000;
/// The most problems that a prediction is averaged over. Of more, an even spread is taken.
const PROBLEM_LIMIT: usize = 100;
const SHOWN: usize = 5;

#[derive(Debug, Serialize)]
pub(crate) struct Prediction {
    pub cross_validation: Finding<Validation>,
    pub recommended: Candidate,
    /// The best few of each kind, best first.
    pub tried: Vec<Candidate>,
    pub untried: Vec<Candidate>,
    pub requested: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Candidate {
    pub setting: IndexMap<String, String>,
    /// The mean over the suites and kinds of requirement, where they are factors.
    pub predicted: f64,
    /// The mean of its rows, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    pub rows: usize,
}

pub fn predict(data: &Dataset, model: &Model, seed: u64) -> Result<Prediction, String> {
    if data.factors.iter().all(|factor| data.is_given(factor) || !factor.varies()) {
        return Err("only the suite or its requirements vary, so there is no setting to choose".into());
    }
    // A candidate leaves open what is given, and a problem all the rest.
    let (mut tried, mut problems) = (IndexMap::<Setting, Vec<f64>>::new(), BTreeSet::new());
    for (setting, results) in &model.samples.tried {
        let part = |is_given| -> Setting {
            setting.iter().zip(&data.factors).map(|(code, it)| code.filter(|_| data.is_given(it) == is_given)).collect()
        };
        tried.entry(part(false)).or_default().extend(results);
        problems.insert(part(true));
    }
    let problems = problems.iter().step_by(problems.len().div_ceil(PROBLEM_LIMIT)).collect();
    let judge = Judge { data, model, problems };
    let limit = PREDICTION_LIMIT / judge.problems.len();
    let mut promising: Vec<_> = tried.iter().map(|(setting, results)| (setting, mean(results))).collect();
    promising.sort_by(|a, b| judge.best_first(a.1, b.1));
    let best_tried =
        judge.best(promising.into_iter().take(limit).map(|(setting, _)| setting.clone()).collect(), &tried);
    let best_untried = judge.best(untried(&tried, data.task, limit, seed), &tried);
    let cross_validation = Finding::from(model.validate(seed));
    // An untried setting has to win by more than the forest's error.
    let margin =
        cross_validation.found().filter(|check| check.r_squared > 0.0).map_or(f64::INFINITY, |check| check.rmse);
    let sign = if data.minimize { -1.0 } else { 1.0 };
    let challenger = best_untried.first().filter(|new| sign * (new.predicted - best_tried[0].predicted) > margin);
    Ok(Prediction {
        cross_validation,
        recommended: challenger.unwrap_or(&best_tried[0]).clone(),
        requested: data.requests.iter().map(|request| judge.requested(request, &best_tried[0])).collect(),
        tried: best_tried,
        untried: best_untried,
    })
}

/// New combinations of values. Settings are grouped by their task and by which factors apply, and only mixed within a
/// group, so that a greedy run is never given a crossover.
fn untried(tried: &IndexMap<Setting, Vec<f64>>, task: Option<usize>, limit: usize, seed: u64) -> Vec<Setting> {
    let mut groups = BTreeMap::<(Option<u32>, Vec<bool>), Vec<BTreeSet<Option<u32>>>>::new();
    for setting in tried.keys() {
        let values = groups.entry((task.and_then(|task| setting[task]), setting.iter().map(Option::is_some).collect()));
        let values = values.or_insert_with(|| vec![BTreeSet::new(); setting.len()]);
        values.iter_mut().zip(setting).for_each(|(values, &code)| _ = values.insert(code));
    }
    let grids: Vec<Vec<Vec<_>>> =
        groups.into_values().map(|grid| grid.into_iter().map(Vec::from_iter).collect()).collect();
    let size = |grid: &Vec<Vec<_>>| grid.iter().fold(1usize, |size, values| size.saturating_mul(values.len()));
    let mut settings = IndexSet::<Setting>::new();
    if grids.iter().map(size).fold(0, usize::saturating_add) <= limit + tried.len() {
        settings.extend(grids.iter().flat_map(|grid| crate::study::product(grid)));
    } else {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        for _ in 0..limit {
            let grid = &grids[random.random_range(0..grids.len())];
            settings.insert(
                grid.iter().map(|values| *values.choose(&mut random).expect("a group has a setting")).collect(),
            );
        }
    }
    settings.into_iter().filter(|setting| !tried.contains_key(setting)).collect()
}

struct Judge<'a> {
    data: &'a Dataset,
    model: &'a Model<'a>,
    problems: Vec<&'a Setting>,
}

impl Judge<'_> {
    fn best_first(&self, a: f64, b: f64) -> std::cmp::Ordering {
        if self.data.minimize { a.total_cmp(&b) } else { b.total_cmp(&a) }
    }

    /// The mean prediction for each input, with each problem's values put in turn into the factors that are open.
    fn over_problems(&self, inputs: Vec<Vec<f64>>, is_open: impl Fn(usize) -> bool) -> Vec<f64> {
        let with_problem = |input: &[f64], problem: &Setting| {
            let value = |(feature, &value): (&Feature, &f64)| {
                let factor = feature.factor();
                let is_filled = is_open(factor) && self.data.is_given(&self.data.factors[factor]);
                if is_filled { feature.at(self.data, problem[factor]) } else { value }
            };
            self.model.samples.features.iter().zip(input).map(value).collect()
        };
        let inputs = inputs.iter().flat_map(|input| self.problems.iter().map(|it| with_problem(input, it))).collect();
        self.model.predict(inputs).chunks(self.problems.len()).map(mean).collect()
    }

    fn best(&self, settings: Vec<Setting>, tried: &IndexMap<Setting, Vec<f64>>) -> Vec<Candidate> {
        if settings.is_empty() {
            return Vec::new();
        }
        let predictions =
            self.over_problems(settings.iter().map(|it| self.model.samples.encode(it)).collect(), |_| true);
        let mut ranked: Vec<_> = settings.iter().zip(predictions).collect();
        ranked.sort_by(|a, b| self.best_first(a.1, b.1));
        let candidates = ranked.into_iter().take(SHOWN).map(|(setting, predicted)| {
            let values = self.data.factors.iter().zip(setting);
            let values = values
                .filter_map(|(factor, code)| Some((factor.name.clone(), factor.levels[(*code)? as usize].clone())));
            let results = tried.get(setting);
            Candidate {
                setting: values.collect(),
                predicted,
                observed: results.map(|rows| mean(rows)),
                rows: results.map_or(0, Vec::len),
            }
        });
        candidates.collect()
    }

    /// A factor that the request leaves out keeps its value in the best tried setting.
    fn requested(&self, request: &[Option<String>], best: &Candidate) -> Candidate {
        let factors = &self.data.factors;
        let value = |index: usize| request[index].as_ref().or_else(|| best.setting.get(&factors[index].name));
        let input = self.model.samples.features.iter().map(|&feature| {
            let (factor, value) = (&factors[feature.factor()], value(feature.factor()));
            match (feature, value.and_then(|value| value.parse().ok())) {
                (Feature::Number { .. }, Some(number)) => number,
                _ => feature
                    .at(self.data, factor.levels.iter().position(|level| Some(level) == value).map(|code| code as u32)),
            }
        });
        let predicted = self.over_problems(vec![input.collect()], |factor| request[factor].is_none())[0];
        let setting = (0..factors.len()).filter_map(|index| Some((factors[index].name.clone(), value(index)?.clone())));
        Candidate { setting: setting.collect(), predicted, observed: None, rows: 0 }
    }
}
