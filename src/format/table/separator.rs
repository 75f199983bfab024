//! What separates a table's cells.

use super::number;

/// The separator is judged from this many lines.
const SAMPLE_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    /// One character, with CSV's quoting.
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    /// The character that splits the most lines, if it splits most of them. Names hold spaces more often than
    /// anything else, so blanks are the last resort.
    pub fn of(text: &str) -> Self {
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE_LINES).collect();
        let sample = lines.join("\n");
        let judge = |byte: u8| {
            let mut splits = Vec::new();
            Self::Byte(byte).split(&sample, |_, cells| splits.push(cells.len() > 1));
            let count = splits.iter().filter(|&&split| split).count();
            let titles = splits.iter().take_while(|&&split| !split).count();
            let is_table = 2 * count > splits.len() || (count > 0 && titles + count == splits.len());
            let is_decimal = byte == b',' && lines.iter().all(|line| commas_are_decimal(line));
            (is_table && !is_decimal).then_some((count, byte))
        };
        // Of equals the last wins, so the characters that are rarest in names come last.
        let best = [b',', b'|', b';', b'\t']
            .into_iter()
            .filter(|byte| sample.as_bytes().contains(byte))
            .filter_map(judge)
            .max_by_key(|&(count, _)| count);
        best.map_or(Self::Blanks, |(_, byte)| Self::Byte(byte))
    }

    /// Calls `visit` with each row's line and cells.
    pub fn split(self, text: &str, mut visit: impl FnMut(u64, &csv::StringRecord)) {
        let mut cells = csv::StringRecord::new();
        match self {
            Self::Byte(byte) => {
                let mut reader = csv::ReaderBuilder::new()
                    .delimiter(byte)
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(text.as_bytes());
                // Valid text in memory, with rows of any width, cannot fail to read.
                while let Ok(true) = reader.read_record(&mut cells) {
                    // A record's position is that of the empty lines before it.
                    let (line, offset) = cells.position().map_or((1, 0), |start| (start.line(), start.byte() as usize));
                    visit(
                        line + text.as_bytes()[offset..].iter().take_while(|&&byte| byte == b'\n').count() as u64,
                        &cells,
                    );
                }
            }
            Self::Blanks => {
                for (line, row) in (1..).zip(text.lines()) {
                    cells.clear();
                    for (index, part) in row.split('"').enumerate() {
                        let is_quoted = index % 2 == 1;
                        if is_quoted { cells.push_field(part) } else { cells.extend(part.split_whitespace()) }
                    }
                    visit(line, &cells);
                }
            }
        }
    }
}

/// Whether blanks split the line into cells such that any comma is inside a number, as in `parses 1,5`.
fn commas_are_decimal(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words.next().is_some_and(|name| !name.contains(','))
        && words.all(|word| !word.contains(',') || (!word.ends_with(',') && number::is_number(word)))
}
