//! Numbers with a decimal point or a decimal comma.

/// The finite number that `text` is if `mark` is the decimal mark. Its thousands may be grouped.
pub fn parse(text: &str, mark: char) -> Option<f64> {
    let groupers = [if mark == '.' { ',' } else { '.' }, ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
    let number = if text.contains(groupers) {
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let mut groups = whole.trim_start_matches(['-', '+']).split(groupers);
        let leads = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        let is_group = |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        (leads && groups.all(is_group)).then(|| format!("{}.{fraction}", whole.replace(groupers, "")))?.parse()
    } else if text.contains(',') {
        text.replace(',', ".").parse()
    } else {
        text.parse()
    };
    number.ok().filter(|number: &f64| number.is_finite())
}

/// Whether `text` is a number with either mark.
pub fn is_number(text: &str) -> bool {
    parse(text, '.').or_else(|| parse(text, ',')).is_some()
}

/// The decimal marks that some cells show beyond doubt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    pub point: bool,
    pub comma: bool,
}

impl Marks {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        cells.fold(Self::default(), |marks, cell| {
            let (point, comma) = (parse(cell, '.').is_some(), parse(cell, ',').is_some());
            Self { point: marks.point || (point && !comma), comma: marks.comma || (comma && !point) }
        })
    }
}
