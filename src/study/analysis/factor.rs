//! A column whose effect is in question.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{Sample, VALUE_LIMIT};

/// How many ranges stand in for a numeric factor with too many values to list.
const RANGES: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Factor {
    pub name: String,
    /// Its values: numbers in ascending order, words in the order met.
    pub levels: Vec<String>,
    /// Each level as a number. Empty unless all are numbers.
    pub numbers: Vec<f64>,
    /// Each row's level. `None` where the factor does not apply, as a crossover does not to a greedy run.
    pub codes: Vec<Option<u32>>,
}

impl Factor {
    pub fn of_words<'a>(name: &str, cells: impl Iterator<Item = Option<&'a str>>) -> Self {
        let mut levels = IndexSet::new();
        let codes = cells.map(|cell| cell.map(|cell| levels.insert_full(cell).0 as u32)).collect();
        Self { name: name.into(), levels: levels.into_iter().map(String::from).collect(), numbers: Vec::new(), codes }
    }

    pub fn of_numbers(name: &str, cells: &[Option<f64>]) -> Self {
        let mut numbers: Vec<f64> = cells.iter().flatten().copied().collect();
        numbers.sort_unstable_by(f64::total_cmp);
        numbers.dedup();
        let level = |number| numbers.partition_point(|&below| below < number) as u32;
        let codes = cells.iter().map(|cell| cell.map(level)).collect();
        Self { name: name.into(), levels: numbers.iter().map(f64::to_string).collect(), numbers, codes }
    }

    pub fn is_numeric(&self) -> bool {
        !self.numbers.is_empty()
    }

    /// Whether it is a measure, rather than a short list of settings.
    pub fn is_continuous(&self) -> bool {
        self.numbers.len() > VALUE_LIMIT
    }

    /// Whether any two rows differ in it.
    pub fn varies(&self) -> bool {
        self.codes.iter().any(|code| *code != self.codes[0])
    }

    /// A warning, if two values differ only in case or in a final full stop. They may be meant to, so both are kept.
    pub fn misspelling(&self) -> Option<String> {
        let mut seen = FxHashMap::default();
        let words = if self.is_numeric() { &[] } else { &self.levels[..] };
        words.iter().find_map(|word| {
            let other = seen.insert(word.trim_end_matches('.').to_lowercase(), word)?;
            Some(format!("{} has both `{other}` and `{word}`, which count as different values.", self.name))
        })
    }

    /// The response at each level.
    pub fn groups(&self, response: &[f64]) -> Vec<Sample> {
        let mut groups = vec![Vec::new(); self.levels.len()];
        for (code, &value) in self.codes.iter().zip(response) {
            code.iter().for_each(|&code| groups[code as usize].push(value));
        }
        groups.into_iter().map(|group| Sample::new(group).expect("every level has a row")).collect()
    }

    /// The factor with few enough values to list: a continuous one is cut into ranges.
    pub fn listable(&self) -> Result<Self, String> {
        if self.is_continuous() {
            let width = self.levels.len().div_ceil(RANGES);
            let range = |levels: &[String]| format!("{} to {}", levels[0], levels[levels.len() - 1]);
            let codes = self.codes.iter().map(|code| code.map(|code| code / width as u32)).collect();
            let levels = self.levels.chunks(width).map(range).collect();
            Ok(Self { name: self.name.clone(), levels, numbers: Vec::new(), codes })
        } else if self.levels.len() > VALUE_LIMIT {
            Err(format!("it has {} values, and at most {VALUE_LIMIT} are taken one by one", self.levels.len()))
        } else {
            Ok(self.clone())
        }
    }
}
