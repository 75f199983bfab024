//! The project's source text, as a hash of each line and an outline of its functions.
//!
//! Text says where the user made a change. It never decides which tests to skip: only binaries can.

mod edits;
pub mod git;
mod outline;
mod scan;
mod text;
mod tokens;

pub use edits::Edits;
pub use scan::{SourceFile, Sources};
pub use text::{LineKind, Text};
