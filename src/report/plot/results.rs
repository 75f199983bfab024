//! Plots of a table of results.

use statrs::distribution::{ContinuousCDF, Normal};

use super::charts::{self, Guide, Series};
use crate::report::document::Block;
use crate::study::Dataset;
use crate::study::analysis::{Factor, Factorial, Sample};

/// The most suites that get a panel.
const PANEL_LIMIT: usize = 24;
/// The most points of a Q-Q plot.
const QUANTILES: usize = 1_000;

/// Box plots by each factor: over all rows, and then a panel for each suite.
pub fn distributions(data: &Dataset) -> Vec<Block> {
    let boxes = |title: &str, factor: &Factor, rows: &[usize]| {
        let samples = by_level(factor, rows, |row| Some(data.response[row])).into_iter().map(Sample::new);
        charts::boxes(
            title,
            &data.response_name,
            &Vec::from_iter(factor.levels.iter().map(String::as_str).zip(samples)),
        )
    };
    let (factors, all) = (drawable(data), Vec::from_iter(0..data.response.len()));
    let overall = factors.iter().map(|factor| boxes(&format!("By {}", factor.name), factor, &all));
    let mut blocks = Vec::from_iter((!factors.is_empty()).then(|| Block::Plots(overall.collect())));
    let (panels, note) = panels(data);
    if panels.len() > 1 {
        for factor in factors.iter().filter(|factor| !data.is_suite(factor)) {
            let plots = panels.iter().map(|(suite, rows)| boxes(suite, factor, rows));
            blocks.push(Block::Folded(format!("By {}, a panel for each suite", factor.name), plots.collect()));
        }
    }
    blocks.extend(note);
    blocks
}

/// The result against run time, a panel for each suite, coloured by algorithm or else by the first factor.
pub fn against_time(data: &Dataset) -> Vec<Block> {
    let Some((time_name, times)) = &data.time else { return Vec::new() };
    let factors: Vec<_> = drawable(data).into_iter().filter(|factor| !data.is_suite(factor)).collect();
    let key = factors.iter().find(|factor| factor.name.eq_ignore_ascii_case("algorithm")).or(factors.first());
    let point = |row: usize| Some((times[row]?, data.response[row]));
    let (panels, note) = panels(data);
    let plots = panels.iter().map(|(suite, rows)| {
        let series = match key {
            Some(key) => {
                let groups = key.levels.iter().zip(by_level(key, rows, point));
                let mut series: Vec<_> = groups.map(|(name, points)| Series { name: name.clone(), points }).collect();
                let others: Vec<_> =
                    rows.iter().filter(|&&row| key.codes[row].is_none()).filter_map(|&row| point(row)).collect();
                series
                    .extend((!others.is_empty()).then(|| Series { name: format!("no {}", key.name), points: others }));
                series
            }
            None => vec![Series { name: String::new(), points: rows.iter().filter_map(|&row| point(row)).collect() }],
        };
        charts::scatter(suite, (&format!("{time_name} (log scale)"), &data.response_name), &series, Guide::LogX)
    });
    [Block::Plots(plots.collect())].into_iter().chain(note).collect()
}

/// The two plots that show whether an ANOVA's assumptions hold.
pub fn residuals(data: &Dataset, model: &Factorial) -> Vec<Block> {
    let mut points: Vec<_> = model.fitted.iter().zip(&data.response).map(|(&fit, value)| (fit, value - fit)).collect();
    points.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (count, deviation) = (points.len(), (model.residual_sum_of_squares / model.residual_freedom as f64).sqrt());
    let drawn = count.min(QUANTILES);
    let quantiles = (0..drawn)
        .map(|place| place * (count - 1) / (drawn - 1))
        .map(|rank| (Normal::standard().inverse_cdf((rank as f64 + 0.5) / count as f64), points[rank].1 / deviation));
    let quantiles = [Series { name: String::new(), points: quantiles.collect() }];
    let plots = vec![
        charts::scatter("Residuals", ("fitted", "residual"), &[Series { name: String::new(), points }], Guide::Zero),
        charts::scatter("Normal Q-Q", ("normal quantile", "standardized residual"), &quantiles, Guide::Diagonal),
    ];
    let caption = "ANOVA assumes an even band of residuals, and Q-Q points along the line. If they are not, go by the rank tests.";
    vec![Block::Plots(plots), Block::Caption(caption.into())]
}

fn drawable(data: &Dataset) -> Vec<Factor> {
    data.factors.iter().filter_map(|factor| factor.listable().ok()).filter(|factor| factor.levels.len() > 1).collect()
}

fn by_level<T>(factor: &Factor, rows: &[usize], value: impl Fn(usize) -> Option<T>) -> Vec<Vec<T>> {
    let mut groups = Vec::from_iter(factor.levels.iter().map(|_| Vec::new()));
    for &row in rows {
        factor.codes[row].into_iter().for_each(|code| groups[code as usize].extend(value(row)));
    }
    groups
}

/// Each suite's name and rows, and a note if some suites are left out.
fn panels(data: &Dataset) -> (Vec<(&str, Vec<usize>)>, Option<Block>) {
    let all = Vec::from_iter(0..data.response.len());
    let Some(suite) = data.suite.as_ref().filter(|suite| !suite.levels.is_empty()) else {
        return (vec![("All rows", all)], None);
    };
    let panels = suite.levels.iter().map(String::as_str).zip(by_level(suite, &all, Some)).take(PANEL_LIMIT).collect();
    let note = format!("Only the first {PANEL_LIMIT} suites have a panel; --where picks others.");
    (panels, (suite.levels.len() > PANEL_LIMIT).then_some(Block::Caption(note)))
}
