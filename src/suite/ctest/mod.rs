//! A CMake build folder's tests, as CTest lists and judges them.

mod cases;
mod criteria;
mod environment;
mod folder;
mod listing;
mod properties;

pub use criteria::{Criteria, Judgement};
pub use folder::BuildFolder;
pub use listing::ctest_names;
pub use properties::{GROUP, tests};
