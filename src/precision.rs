//! How finely tests are recorded and compared.

use serde::{Deserialize, Serialize};

/// How finely tests are recorded and compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// A test is affected if it used a function or datum that changed.
    Function,
    /// A test is affected if the branches that it took lead to a change.
    #[default]
    Edge,
}
