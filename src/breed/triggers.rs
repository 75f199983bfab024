//! Puts into words the parameter ranges that set a failure off.
//!
//! A decision tree tells the failure's inputs from those that pass. The way to each failing leaf is a rule, which
//! is then rid of the tests that it does as well without, as in Quinlan's C4.5.

use std::collections::BTreeSet;

use serde::Serialize;

use super::domain::text_of;
use super::{Outcome, Record};
use crate::study::analysis::regression_tree::{self, Split};
use crate::study::analysis::samples::matrix;

const LEVELS: u16 = 14;
/// The tree learns from about this many cells for each of the two outcomes, at most.
const CELLS: usize = 60_000;
const MOST_CHOICES: usize = 32;
const MOST_LEAVES: usize = 12;
const MOST_RULES: usize = 4;
/// A rule must account for this many failing inputs that no earlier rule does.
const FEWEST_FAILURES: usize = 4;

/// A region of the inputs where a failure happens.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trigger {
    /// Such as `clients is 120 to 129 and mode is async`. The bounds are values that did fail.
    pub when: String,
    /// The inputs there that failed this way.
    pub failed: usize,
    /// The inputs there that passed.
    pub passed: usize,
}

/// What the tree can ask about: a number's level, or whether a choice is this one.
#[derive(Clone, Copy)]
struct Column {
    parameter: usize,
    choice: Option<u64>,
}

impl Column {
    fn at(self, input: &[u64]) -> f64 {
        self.choice.map_or(input[self.parameter] as f64, |choice| f64::from(input[self.parameter] == choice))
    }
}

#[derive(Clone, Copy)]
struct Test {
    column: Column,
    limit: f64,
    is_above: bool,
}

fn meets(rule: &[Test], input: &[u64]) -> bool {
    rule.iter().all(|test| (test.column.at(input) > test.limit) == test.is_above)
}

/// Inputs that fail one way, and inputs that pass. Other failures say nothing, since they may have come first.
struct Evidence<'a> {
    failing: Vec<&'a [u64]>,
    passing: Vec<&'a [u64]>,
}

impl<'a> Evidence<'a> {
    fn of(record: &'a Record, kind: Outcome, most: usize) -> Self {
        let [failing, passing] = [kind, Outcome::PASSED].map(|outcome| {
            let fossils = record.fossils_of(outcome);
            fossils.iter().step_by(fossils.len().div_ceil(most).max(1)).map(|&fossil| record.input(fossil)).collect()
        });
        Self { failing, passing }
    }

    fn counts(&self, rule: &[Test]) -> [usize; 2] {
        [&self.failing, &self.passing].map(|inputs| inputs.iter().filter(|input| meets(rule, input)).count())
    }

    /// A cautious estimate of the share that fails, which favours the rule with more behind it.
    fn confidence(&self, rule: &[Test]) -> f64 {
        let [failed, passed] = self.counts(rule).map(|count| count as f64);
        (failed + 1.0) / (failed + passed + 2.0)
    }

    fn simplified(&self, mut rule: Vec<Test>) -> Vec<Test> {
        loop {
            let without = |index: usize| [&rule[..index], &rule[index + 1..]].concat();
            let shorter = (0..rule.len()).map(without).map(|rule| (self.confidence(&rule), rule));
            match shorter.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((confidence, shorter)) if confidence >= self.confidence(&rule) => rule = shorter,
                _ => return rule,
            }
        }
    }

    fn columns(&self, record: &Record) -> Vec<Column> {
        let mut columns = Vec::new();
        for (parameter, domain) in record.spec.domains.iter().enumerate() {
            if domain.is_ordered() {
                columns.push(Column { parameter, choice: None });
            } else {
                let seen = BTreeSet::from_iter(self.failing.iter().map(|input| input[parameter]));
                columns.extend(seen.into_iter().take(MOST_CHOICES).map(|it| Column { parameter, choice: Some(it) }));
            }
        }
        columns
    }

    /// The way to each of the tree's leaves.
    fn leaves(&self, columns: &[Column]) -> Vec<Vec<Test>> {
        let rows = self.failing.iter().chain(&self.passing);
        let inputs = matrix(rows.map(|input| columns.iter().map(|column| column.at(input)).collect()).collect());
        let results = [vec![1.0; self.failing.len()], vec![0.0; self.passing.len()]].concat();
        // Unless rare failures weigh more, the first cuts shave off passing inputs and never reach them.
        let weight = (self.passing.len() as f64 / self.failing.len() as f64).max(1.0);
        let weights = results.iter().map(|&result| if result > 0.0 { weight } else { 1.0 }).collect();
        let Ok(splits) = regression_tree::splits(&(inputs, results, weights), LEVELS) else { return Vec::new() };
        let (mut leaves, mut pending) = (Vec::new(), vec![(0, Vec::new())]);
        while let Some((node, rule)) = pending.pop() {
            let Split { split_feature, split_value: Some(limit), true_child: Some(low), false_child: Some(high) } =
                splits[node]
            else {
                leaves.push(rule);
                continue;
            };
            let with = |is_above| [&rule[..], &[Test { column: columns[split_feature], limit, is_above }]].concat();
            pending.extend([(low, with(false)), (high, with(true))]);
        }
        leaves
    }
}

pub(super) fn of(record: &Record, kind: Outcome) -> Vec<Trigger> {
    let all = Evidence::of(record, kind, usize::MAX);
    let columns = all.columns(record);
    let sample = Evidence::of(record, kind, (CELLS / columns.len()).max(500));
    let mut leaves: Vec<_> = sample.leaves(&columns).into_iter().map(|rule| (sample.counts(&rule), rule)).collect();
    leaves.retain(|&([failed, passed], _)| 4 * failed > passed);
    leaves.sort_by_key(|&([failed, _], _)| std::cmp::Reverse(failed));

    let (mut triggers, mut unexplained) = (Vec::new(), sample.failing.clone());
    let fewest = FEWEST_FAILURES.max(unexplained.len() / 100);
    for (_, rule) in leaves.into_iter().take(MOST_LEAVES) {
        if triggers.len() == MOST_RULES || !unexplained.iter().any(|input| meets(&rule, input)) {
            continue;
        }
        let rule = sample.simplified(rule);
        if unexplained.iter().filter(|input| meets(&rule, input)).count() >= fewest {
            unexplained.retain(|input| !meets(&rule, input));
            triggers.push(in_words(record, &all, &rule));
        }
    }
    triggers
}

/// Draws each bound in to the failing inputs, since the tree's lie halfway to a passing one.
fn in_words(record: &Record, evidence: &Evidence, rule: &[Test]) -> Trigger {
    let mut inside = Evidence { failing: evidence.failing.clone(), passing: evidence.passing.clone() };
    inside.failing.retain(|input| meets(rule, input));
    let mut clauses = Vec::new();
    for (parameter, (name, domain)) in record.spec.names.iter().zip(&record.spec.domains).enumerate() {
        let has = |is_above| rule.iter().any(|test| test.column.parameter == parameter && test.is_above == is_above);
        if !has(true) && !has(false) {
            continue;
        }
        let levels = BTreeSet::from_iter(inside.failing.iter().map(|input| input[parameter]));
        let text = |level: &u64| text_of(&domain.value(*level));
        let (Some(least), Some(most)) = (levels.first(), levels.last()) else { continue };
        let range = if has(true) { *least } else { 0 }..=if has(false) { *most } else { domain.last() };
        inside.passing.retain(|input| match domain.is_ordered() {
            true => range.contains(&input[parameter]),
            false => levels.contains(&input[parameter]),
        });
        let values = match (has(true), has(false)) {
            _ if !domain.is_ordered() => Vec::from_iter(levels.iter().map(text)).join(" or "),
            _ if range.start() == range.end() => text(least),
            (true, true) => format!("{} to {}", text(least), text(most)),
            (true, false) => format!("at least {}", text(least)),
            (false, _) => format!("at most {}", text(most)),
        };
        clauses.push(format!("{name} is {values}"));
    }
    let when = if clauses.is_empty() { "the parameters have any values".to_owned() } else { clauses.join(" and ") };
    Trigger { when, failed: inside.failing.len(), passed: inside.passing.len() }
}
