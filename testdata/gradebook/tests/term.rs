use gradebook::*;

const SMALL_CLASS: &str = "1,exam,95\n1,homework,90\n2,exam,70\n2,quiz,20\n2,quiz,80\n2,quiz,90";

/// Five scores for each student.
fn class_of(size: u32) -> Book {
    let kinds = ["homework", "quiz", "quiz", "quiz", "exam"];
    let row = |row: u32| format!("{},{},{}\n", row / 5, kinds[row as usize % 5], 40 + row * 37 % 61);
    import(&(0..size * 5).map(row).collect::<String>()).unwrap()
}

#[test]
fn a_whole_school_is_imported() {
    assert_eq!(class_of(20_000).grades().len(), 20_000);
}

#[test]
fn all_report_cards_are_written() {
    let book = class_of(150);
    assert!((0..150).all(|student| report_card(&book, student).is_some()));
}

#[test]
fn bad_rows_are_named() {
    assert_eq!(import("1,exam,95\n1,essay,90").err(), Some(2));
}

#[test]
fn curving_a_large_class_moves_its_median() {
    let curved = curve(&class_of(5000).grades(), 85.0);
    assert!((median(&curved).unwrap() - 85.0).abs() < 1e-9);
}

#[test]
fn curving_stops_at_full_marks() {
    assert_eq!(curve(&[50.0, 60.0, 95.0], 70.0), [60.0, 70.0, 100.0]);
}

#[test]
fn honors_go_to_the_best() {
    assert_eq!(honor_roll(&import(SMALL_CLASS).unwrap()), [1]);
}

#[test]
fn letters_change_at_the_tens() {
    assert_eq!([90.0, 89.9, 59.9].map(Letter::of), [Letter::A, Letter::B, Letter::F]);
}

#[test]
fn report_cards_show_grade_and_rank() {
    assert_eq!(report_card(&import(SMALL_CLASS).unwrap(), 2).unwrap(), "74.3 (C), rank 2 of 2");
}

#[test]
#[should_panic(expected = "from 0 to 100")]
fn scores_over_full_marks_are_refused() {
    Book::default().add(1, Kind::Exam, 101.0);
}
