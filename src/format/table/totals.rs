//! The rows that people add under a table to sum it up.

use rustc_hash::FxHashSet;

use super::Row;
use crate::Result;

/// What spreadsheets and people call such a row, in lower case.
const LABELS: &str = "total,totals,grand total,subtotal,sum,count,grand count,average,avg,mean,median,min,max,\
    minimum,maximum,summe,gesamt,gesamtsumme,gesamtergebnis,ergebnis,anzahl,mittelwert,somme,total général,moyenne,\
    suma,total general,promedio,soma,total geral,somma,totale,totale complessivo,totaal,eindtotaal,summa,totalt,\
    razem,celkem,toplam,итого,всего,сумма,общий итог,合計,総計,合计,总计,합계";
/// However coarsely the cells were rounded, a total that is further off than this share is not theirs.
const ROUNDING_LIMIT: f64 = 0.05;
/// A number is seldom the sum of this many others by chance.
const TELLING_COUNT: usize = 5;

/// Whether a cell is a word such as `Total:`.
pub fn is_label(cell: &str) -> bool {
    let word = cell.trim_matches([':', '*', ' ']).to_lowercase();
    LABELS.split(',').any(|label| label == word)
}

/// Which columns of a table hold names.
#[derive(Clone, Copy)]
pub struct Keys {
    /// The column of what each row is about.
    pub name: usize,
    /// The column of what that is paired with.
    pub partner: Option<usize>,
}

/// The rows without those at the end that sum up the rest. One that could as well be data is an error.
/// `is_known` says whether another file has a name.
pub fn strip<'a, Rows>(mut rows: Rows, keys: Keys, is_known: impl Fn(&str) -> bool) -> Result<Rows>
where
    Rows: DoubleEndedIterator<Item = Row<'a>> + Clone,
{
    loop {
        let mut above = rows.clone();
        match above.next_back() {
            Some(last) if !is_known(last.cell(keys.name)) && is_total(last, above.clone(), keys)? => rows = above,
            _ => return Ok(rows),
        }
    }
}

fn is_total<'a>(last: Row, above: impl DoubleEndedIterator<Item = Row<'a>> + Clone, keys: Keys) -> Result<bool> {
    let name = last.cell(keys.name);
    let figures = || (0..last.width()).filter(|&it| it != keys.name && !last.cell(it).is_empty());
    let has_only_figures = figures().all(|it| last.is_number(it) || name.is_empty() && is_label(last.cell(it)));
    if !has_only_figures || !name.is_empty() && above.clone().next_back().is_some_and(|row| row.cell(keys.name) == name)
    {
        return Ok(false);
    }
    let is_subtotal = name
        .rsplit_once(' ')
        .filter(|(_, word)| !word.starts_with(char::is_lowercase))
        .is_some_and(|(group, word)| is_label(word) && above.clone().any(|row| row.cell(keys.name) == group));
    let has_numbers = |column| above.clone().any(|row| row.is_number(column));
    let fits = |column| {
        if has_numbers(column) { is_sum(last, above.clone(), column) } else { is_count(last, above.clone(), column) }
    };
    // Where requirements are numbered, `Total,7` is a pair like any other.
    let is_pair = keys.partner.is_some_and(|it| last.is_number(it) && has_numbers(it));
    let is_lower_case = name.starts_with(char::is_lowercase) && !name.contains([' ', ':']);

    let is_unclear = if name.is_empty() {
        return Ok(figures().any(fits));
    } else if !is_label(name) {
        // It may be a total in a language that is not listed.
        let is_word = !is_lower_case && !is_pair && name.chars().all(|it| it.is_alphabetic() || it == ' ');
        let is_long_sum = |it| above.clone().nth(TELLING_COUNT - 1).is_some() && is_sum(last, above.clone(), it);
        is_subtotal || is_word && figures().any(is_long_sum)
    } else if is_pair {
        !is_lower_case && figures().any(|it| fits(it) || is_count(last, above.clone(), it))
    } else if is_lower_case {
        figures().any(fits)
    } else if figures().any(fits) {
        return Ok(true);
    } else {
        true
    };
    let message = "may sum up the rows above, or be one of them; delete this row, or write it twice to keep it";
    if is_unclear { Err(last.error(format_args!("`{name}` {message}"))) } else { Ok(false) }
}

/// Whether a row's cell is the sum of several others, which may have been rounded since.
pub fn is_sum<'a>(last: Row, data: impl Iterator<Item = Row<'a>>, column: usize) -> bool {
    let Ok(total) = last.number(column) else { return false };
    let numbers: Vec<_> = data.filter(|row| row.is_number(column)).filter_map(|row| row.number(column).ok()).collect();
    let is_step = |step: &f64| numbers.iter().all(|it| (it / step - (it / step).round()).abs() < 1e-6);
    let step = (0..9).map(|decimals| 0.1_f64.powi(decimals)).find(is_step).unwrap_or(0.0);
    let slack = (step / 2.0 * (numbers.len() + 1) as f64).clamp(1e-9 * total.abs(), ROUNDING_LIMIT * total.abs());
    numbers.len() > 1 && (total - numbers.iter().sum::<f64>()).abs() < slack
}

/// Whether a row's cell counts the rows, or the column's cells or values.
fn is_count<'a>(last: Row, data: impl Iterator<Item = Row<'a>> + Clone, column: usize) -> bool {
    let filled = data.clone().map(|row| row.cell(column)).filter(|cell| !cell.is_empty());
    let counts = [data.count(), filled.clone().count(), FxHashSet::from_iter(filled).len()];
    last.number(column).is_ok_and(|number| counts.iter().any(|&count| count > 0 && count as f64 == number))
}
