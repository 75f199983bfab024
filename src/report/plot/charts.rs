//! Plots with axes.

use super::axes::Scale;
use super::{FULL, HALF, Plot, Point, colour, fit, margin};
use crate::report::wording::{count, number, percent};
use crate::study::analysis::Sample;

/// The most points that one scatter plot draws.
const DOT_LIMIT: usize = 2_000;
const ROW: f64 = 26.0;

pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

/// Shares from 0 to 1 that rise in steps. Each series ends at its last point.
pub fn steps(title: &str, x_name: &str, series: &[Series]) -> Plot {
    let mut plot = Plot::new(title, FULL, 370.0);
    let top = plot.legend(&Vec::from_iter(series.iter().map(|series| series.name.clone())));
    let end = series.iter().flat_map(|series| series.points.last()).fold(0.0, |end, point| point.0.max(end));
    let (x, y) = (Scale::new(0.0, end, (56.0, FULL - 24.0)), Scale::new(0.0, 1.0, (plot.height - 46.0, top + 16.0)));
    plot.y_axis(&y, [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (share, percent(share))).into(), (x.from, x.to), "");
    plot.x_axis(&x, x.ticks(), (y.from, y.to), x_name);
    for (index, series) in series.iter().enumerate() {
        let mut corners = vec![(x.from, y.from)];
        for (across, up) in series.points.iter().map(|point| (x.at(point.0), y.at(point.1))) {
            let last = corners.len() - 1;
            // Steps within half a pixel of each other are drawn as one.
            if last > 0 && across - corners[last].0 < 0.5 {
                corners[last].1 = up;
            } else {
                corners.extend([(across, corners[last].1), (across, up)]);
            }
        }
        let last = corners[corners.len() - 1];
        // A third curve often lies on the second, which shows through its dashes.
        if index < 2 {
            plot.line(format!("area {}", colour(index)), corners.iter().copied().chain([(last.0, y.from)]));
        }
        plot.line(format!("curve {}{}", colour(index), if index < 2 { "" } else { " dashed" }), corners);
        plot.dots(&format!("large {}", colour(index)), [last], &series.name);
    }
    plot
}

/// A box for each named sample, with whiskers to the last values within 1.5 boxes' lengths. An absent sample keeps
/// its row, so that panels line up.
pub fn boxes(title: &str, x_name: &str, rows: &[(&str, Option<Sample>)]) -> Plot {
    let (top, left) = (38.0, margin(rows.iter().map(|row| row.0), 170.0));
    let bottom = top + ROW * rows.len() as f64 + 4.0;
    let mut plot = Plot::new(title, HALF, bottom + 44.0);
    let ends = rows.iter().flat_map(|row| &row.1).flat_map(|sample| [sample.quantile(0.0), sample.quantile(1.0)]);
    let x = Scale::around(ends, (left, HALF - 24.0));
    plot.x_axis(&x, x.ticks(), (bottom, top), x_name);
    for (index, (name, sample)) in rows.iter().enumerate() {
        let (y, colour) = (top + ROW * (index as f64 + 0.5), colour(index));
        plot.label("end", (left - 10.0, y), &fit(name, 170.0));
        let Some(sample) = sample else { continue };
        let [lower, median, upper] = [0.25, 0.5, 0.75].map(|share| sample.quantile(share));
        let reach = lower - 1.5 * (upper - lower)..=upper + 1.5 * (upper - lower);
        let (inside, outside): (Vec<f64>, Vec<f64>) = sample.values().iter().partition(|&value| reach.contains(value));
        for (edge, end) in [(lower, inside.first()), (upper, inside.last())] {
            plot.line(format!("stroke {colour}"), [(x.at(edge), y), (x.at(*end.unwrap_or(&edge)), y)]);
        }
        let rows = count(sample.values().len(), "row");
        let tip =
            format!("{name}: median {}, quartiles {} and {}, {rows}", number(median), number(lower), number(upper));
        plot.rectangle(format!("box {colour}"), (x.at(lower), y - 8.0), (x.at(upper) - x.at(lower), 16.0), tip);
        plot.line(format!("curve {colour}"), [(x.at(median), y - 8.0), (x.at(median), y + 8.0)]);
        plot.dots(&format!("small {colour}"), outside.iter().map(|&value| (x.at(value), y)), "");
    }
    plot
}

/// What a scatter plot has besides its points.
#[derive(Clone, Copy, PartialEq)]
pub enum Guide {
    /// The x axis is logarithmic. Points at or below zero are left out.
    LogX,
    /// A line along y = 0.
    Zero,
    /// A line along y = x.
    Diagonal,
}

/// Series with no name have no key.
pub fn scatter(title: &str, (x_name, y_name): (&str, &str), series: &[Series], guide: Guide) -> Plot {
    let mut plot = Plot::new(title, HALF, 0.0);
    let top =
        plot.legend(&Vec::from_iter(series.iter().map(|series| series.name.clone()).filter(|name| !name.is_empty())));
    plot.height = top + 290.0;
    let placed = |&(x, y): &Point| if guide == Guide::LogX { (x > 0.0).then(|| (x.log10(), y)) } else { Some((x, y)) };
    let all = || series.iter().flat_map(|series| &series.points).filter_map(placed);
    let y = Scale::around(all().map(|point| point.1), (plot.height - 46.0, top + 30.0));
    let x =
        Scale::around(all().map(|point| point.0), (margin(y.ticks().iter().map(|tick| &*tick.1), 100.0), HALF - 24.0));
    plot.y_axis(&y, y.ticks(), (x.from, x.to), y_name);
    plot.x_axis(&x, if guide == Guide::LogX { x.log_ticks() } else { x.ticks() }, (y.from, y.to), x_name);
    match guide {
        Guide::LogX => {}
        Guide::Zero => plot.line("guide", [(x.from, y.at(0.0)), (x.to, y.at(0.0))]),
        Guide::Diagonal => {
            let reach = |side: f64| {
                all().fold((0.0f64, 0.0f64), |most, point| (most.0.max(side * point.0), most.1.max(side * point.1)))
            };
            let ends = [-1.0, 1.0].map(|side| side * reach(side).0.min(reach(side).1));
            plot.line("guide", ends.map(|end| (x.at(end), y.at(end))));
        }
    }
    for (index, one) in series.iter().enumerate() {
        // An even spread of each series, so that a small one is not lost beside a large one.
        let (total, drawn) = (one.points.len(), one.points.len().min(DOT_LIMIT / series.len()));
        let spread = (0..drawn).map(|place| &one.points[place * (total - 1) / (drawn - 1).max(1)]);
        plot.dots(&colour(index), spread.filter_map(placed).map(|point| (x.at(point.0), y.at(point.1))), &one.name);
    }
    plot
}
