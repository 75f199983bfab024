//! Pages and text for people. A page is one file that loads nothing, and in it every name is text.

mod analysis;
mod document;
mod explorer;
mod plot;
mod suite;
mod wording;

pub use analysis::{analysis_page, analysis_text};
pub use suite::{Context, Gap, suite_page};
