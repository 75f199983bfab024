use crate::{Book, Kind};

fn parse_kind(word: &str) -> Option<Kind> {
    match word {
        "homework" => Some(Kind::Homework),
        "quiz" => Some(Kind::Quiz),
        "exam" => Some(Kind::Exam),
        _ => None,
    }
}

fn parse_row(row: &str) -> Option<(u32, Kind, f64)> {
    let mut cells = row.split(',').map(str::trim);
    Some((cells.next()?.parse().ok()?, parse_kind(cells.next()?)?, cells.next()?.parse().ok()?))
}

/// Reads rows of `student,kind,score`. The error is the number of the first bad row.
pub fn import(text: &str) -> Result<Book, usize> {
    let mut book = Book::default();
    for (index, row) in text.lines().enumerate() {
        let (student, kind, score) = parse_row(row).ok_or(index + 1)?;
        book.add(student, kind, score);
    }
    Ok(book)
}
