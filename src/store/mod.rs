//! The store: a SQLite database of each test's recordings, and of the binaries that they were made on.
//!
//! Each recording is true of the binaries that it names, whatever else the store holds. So a write may stop at
//! any point, and the worst that follows is that a test runs again. The store holds no test's output, and no
//! variable's value.

// Without probes nothing is recorded, and the store is only read.
#![cfg_attr(not(probes), allow(dead_code))]

mod current;
mod database;
mod forest;
#[cfg(probes)]
mod fossils;
mod merge;
mod notes;
mod recordings;
mod upkeep;

pub use database::Store;
pub(crate) use forest::FRAMES_BLOB;
#[cfg(probes)]
pub(crate) use forest::{StoredTree, frame_key, is_test_code_key};
#[cfg(probes)]
pub(crate) use fossils::{CampaignId, StoredFossil};
pub use merge::Merged;
#[cfg(probes)]
pub(crate) use merge::{ShardPlan, Siblings};
#[cfg(probes)]
pub(crate) use notes::CtestFolder;
pub(crate) use notes::LastChange;
pub use notes::{Chosen, Selection};
pub(crate) use recordings::ImageId;
#[cfg(probes)]
pub(crate) use recordings::{History, Image, Listed, NewRecording};
