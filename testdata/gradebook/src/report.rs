use crate::{Book, Letter};

pub fn report_card(book: &Book, student: u32) -> Option<String> {
    let grade = book.students.get(&student)?.grade()?;
    let rank = 1 + book.grades().iter().filter(|&&other| other > grade).count();
    Some(format!("{grade:.1} ({:?}), rank {rank} of {}", Letter::of(grade), book.students.len()))
}

pub fn honor_roll(book: &Book) -> Vec<u32> {
    let honored = book.students.iter().filter(|(_, student)| student.grade().map(Letter::of) == Some(Letter::A));
    honored.map(|(&number, _)| number).collect()
}
