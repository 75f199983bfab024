//! All factors together: ANOVA of main effects and two-way interactions, with type II sums of squares.
//!
//! Type II does not depend on the order of the factors, and stays meaningful when the design is unbalanced or nested.

use rayon::prelude::*;
use serde::Serialize;

use super::sample::{mean, sum_of_squares};
use super::{Dataset, Factor, Significance};

/// The most coefficients in a model. Past it the interactions are left out.
const COLUMN_LIMIT: usize = 700;
/// The most terms in a model with interactions, which is what 13 factors give.
const TERM_LIMIT: usize = 91;
/// A column with less than this share of its length outside the span of the earlier ones adds nothing.
const TOLERANCE: f64 = 1e-9;

#[derive(Debug, Serialize)]
pub(crate) struct Factorial {
    /// Terms that the others wholly determine are left out.
    pub terms: Vec<Effect>,
    pub has_interactions: bool,
    pub residual_sum_of_squares: f64,
    pub residual_freedom: usize,
    pub r_squared: f64,
    #[serde(skip)]
    pub fitted: Vec<f64>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Effect {
    pub term: String,
    pub sum_of_squares: f64,
    pub freedom: usize,
    #[serde(flatten)]
    pub test: Significance,
}

/// A column and its value.
type Entry = Option<(u32, f64)>;

/// A main effect or an interaction. In any row at most one of its columns is not zero.
struct Term {
    factors: Vec<usize>,
    width: usize,
    entries: Vec<Entry>,
}

impl Term {
    /// A continuous factor is one centred column. Any other has an indicator for each value but the first;
    /// "does not apply" is a value.
    fn main_effect(index: usize, factor: &Factor) -> Self {
        let (width, entries) = if factor.is_continuous() {
            let centre = mean(&factor.numbers);
            let scale = factor.numbers[factor.numbers.len() - 1] - factor.numbers[0];
            let entry = |code: &Option<u32>| {
                code.map_or((1, 1.0), |code| (0, (factor.numbers[code as usize] - centre) / scale))
            };
            (2, factor.codes.iter().map(|code| Some(entry(code))).collect())
        } else {
            let absent = factor.levels.len() as u32;
            let entry = |code: &Option<u32>| Some((code.unwrap_or(absent).checked_sub(1)?, 1.0));
            (factor.levels.len() - usize::from(!factor.codes.contains(&None)), factor.codes.iter().map(entry).collect())
        };
        Self { factors: vec![index], width, entries }
    }

    fn interaction(a: &Self, b: &Self) -> Self {
        let product = |(x, y): (&Entry, &Entry)| x.zip(*y).map(|(x, y)| (x.0 * b.width as u32 + y.0, x.1 * y.1));
        let entries = a.entries.iter().zip(&b.entries).map(product).collect();
        Self { factors: [&a.factors[..], &b.factors].concat(), width: a.width * b.width, entries }
    }

    fn contains(&self, other: &Self) -> bool {
        other.factors.iter().all(|factor| self.factors.contains(factor))
    }
}

pub fn analyse(data: &Dataset) -> Result<Factorial, String> {
    let varying = data.factors.iter().enumerate().filter(|(_, factor)| factor.varies());
    let mut terms: Vec<Term> = varying.map(|(index, factor)| Term::main_effect(index, factor)).collect();
    let (count, columns) = (terms.len(), terms.iter().map(|term| term.width).sum::<usize>());
    if sum_of_squares(&data.response) == 0.0 {
        return Err("the response is the same in every row".into());
    } else if count == 0 {
        return Err("no factor varies".into());
    } else if columns > COLUMN_LIMIT {
        return Err(format!("the factors have more than {COLUMN_LIMIT} values between them"));
    }
    let pairs: Vec<_> = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b))).collect();
    let pair_columns: usize = pairs.iter().map(|&(a, b)| terms[a].width * terms[b].width).sum();
    if count > 1 && columns + pair_columns <= COLUMN_LIMIT && count + pairs.len() <= TERM_LIMIT {
        terms.extend(Vec::from_iter(pairs.iter().map(|&(a, b)| Term::interaction(&terms[a], &terms[b]))));
        if let Ok(table) = table(data, &terms) {
            return Ok(table);
        }
    }
    table(data, &terms[..count])
}

fn table(data: &Dataset, terms: &[Term]) -> Result<Factorial, String> {
    let centre = mean(&data.response);
    let equations = NormalEquations::new(terms, &Vec::from_iter(data.response.iter().map(|value| value - centre)));
    let full = equations.project(0..terms.len());
    let residual_freedom = data.response.len().saturating_sub(full.columns.len());
    if residual_freedom == 0 {
        return Err("there are too few rows to tell effects from noise; repeat each setting".into());
    }
    let coefficients = full.coefficients(equations.starts[terms.len()]);
    let fit =
        |row| entries(terms, &equations.starts, row).map(|(column, value)| coefficients[column] * value).sum::<f64>();
    let fitted: Vec<f64> = (0..data.response.len()).map(|row| centre + fit(row)).collect();
    let residual: f64 = data.response.iter().zip(&fitted).map(|(value, fit)| (value - fit).powi(2)).sum();
    let total = sum_of_squares(&data.response);
    if residual <= total * f64::EPSILON {
        return Err("the factors fix the response exactly, so there is no noise to test against".into());
    }
    let effects = terms.par_iter().enumerate().filter_map(|(index, term)| {
        let others = (0..terms.len()).filter(|&other| !terms[other].contains(term));
        let fit = equations.project(others.chain([index]));
        let own = equations.starts[index]..equations.starts[index + 1];
        let gains = fit.columns.iter().zip(&fit.response).filter(|(column, _)| own.contains(column));
        let (sum_of_squares, freedom) = gains.fold((0.0, 0), |(sum, count), (_, gain)| (sum + gain * gain, count + 1));
        // Less is only rounding.
        let sum_of_squares = if sum_of_squares > total * f64::EPSILON { sum_of_squares } else { 0.0 };
        (freedom > 0).then(|| Effect {
            term: Vec::from_iter(term.factors.iter().map(|&factor| &*data.factors[factor].name)).join(" × "),
            sum_of_squares,
            freedom,
            test: Significance::of_variances((sum_of_squares, freedom), (residual, residual_freedom)),
        })
    });
    Ok(Factorial {
        terms: effects.collect(),
        has_interactions: terms.iter().any(|term| term.factors.len() > 1),
        residual_sum_of_squares: residual,
        residual_freedom,
        r_squared: 1.0 - residual / total,
        fitted,
    })
}

/// A row's columns that are not zero, in ascending order. Column 0 is the intercept.
fn entries<'a>(terms: &'a [Term], starts: &'a [usize], row: usize) -> impl Iterator<Item = (usize, f64)> + 'a {
    let entry =
        move |(term, start): (&Term, &usize)| term.entries[row].map(|(column, value)| (start + column as usize, value));
    [(0, 1.0)].into_iter().chain(terms.iter().zip(starts).filter_map(entry))
}

/// XᵀX and Xᵀy. With them, fitting a model takes no time per row.
struct NormalEquations {
    /// The lower triangle.
    gram: Vec<Vec<f64>>,
    moments: Vec<f64>,
    /// Each term's first column, and then the number of columns.
    starts: Vec<usize>,
}

/// A Cholesky factorization that passes over dependent columns, which a nested design always has.
#[derive(Default)]
struct Projection {
    columns: Vec<usize>,
    lower: Vec<Vec<f64>>,
    /// The response along each orthonormal direction. Its square is what that column adds to the fit.
    response: Vec<f64>,
}

impl NormalEquations {
    fn new(terms: &[Term], response: &[f64]) -> Self {
        let mut starts = vec![1];
        terms.iter().for_each(|term| starts.push(starts[starts.len() - 1] + term.width));
        let width = starts[terms.len()];
        let (mut gram, mut moments) = (Vec::from_iter((1..=width).map(|size| vec![0.0; size])), vec![0.0; width]);
        let mut present = Vec::new();
        for (row, y) in response.iter().enumerate() {
            present.clear();
            for (column, value) in entries(terms, &starts, row) {
                present.push((column, value));
                present.iter().for_each(|&(earlier, other)| gram[column][earlier] += value * other);
                moments[column] += value * y;
            }
        }
        Self { gram, moments, starts }
    }

    /// Fits the intercept and then these terms, in order.
    fn project(&self, terms: impl Iterator<Item = usize>) -> Projection {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let mut fit = Projection::default();
        for column in (0..1).chain(terms.flat_map(|term| self.starts[term]..self.starts[term + 1])) {
            let mut row = Vec::with_capacity(fit.columns.len() + 1);
            for (&earlier, lower) in fit.columns.iter().zip(&fit.lower) {
                row.push((self.gram[column.max(earlier)][column.min(earlier)] - dot(&row, lower)) / lower[row.len()]);
            }
            let length = self.gram[column][column];
            let outside = length - dot(&row, &row);
            if outside > TOLERANCE * length {
                fit.response.push((self.moments[column] - dot(&row, &fit.response)) / outside.sqrt());
                row.push(outside.sqrt());
                fit.lower.push(row);
                fit.columns.push(column);
            }
        }
        fit
    }
}

impl Projection {
    fn coefficients(&self, width: usize) -> Vec<f64> {
        let (mut remaining, mut coefficients) = (self.response.clone(), vec![0.0; width]);
        for (index, lower) in self.lower.iter().enumerate().rev() {
            let coefficient = remaining[index] / lower[index];
            remaining.iter_mut().zip(lower).for_each(|(rest, weight)| *rest -= coefficient * weight);
            coefficients[self.columns[index]] = coefficient;
        }
        coefficients
    }
}
