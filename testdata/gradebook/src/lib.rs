//! A grade book: weighted scores, letter grades, class statistics and report cards.

mod book;
mod import;
mod report;
mod scale;
mod statistics;

pub use book::{Book, Kind, Student};
pub use import::import;
pub use report::{honor_roll, report_card};
pub use scale::{Letter, curve};
pub use statistics::{confidence_interval, mean, median};
