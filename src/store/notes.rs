//! Small facts about the store as a whole, each kept as JSON under a key.

use rusqlite::OptionalExtension;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ImageId, Store};
use crate::Result;

pub trait Note: Serialize + DeserializeOwned {
    const KEY: &str;
}

/// Which tests a change selects, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// The tests that were considered. Ignored ones are not.
    pub total: usize,
    /// In running order.
    pub selected: Vec<Chosen>,
    /// Selected too, but left for the next run because they don't fit the budget.
    pub deferred: Vec<Chosen>,
    /// How many of those two lists have no recording.
    pub new: usize,
    /// How many tests need not run.
    pub unaffected: usize,
    /// How many are gone from the suite, or marked as obsolete.
    pub obsolete: usize,
    /// What the unaffected tests took when they last ran.
    pub unaffected_seconds: f64,
    /// What it took to find all this out, the build aside.
    pub analysis_seconds: f64,
}

/// A test that must run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    /// Its name.
    pub name: String,
    /// Why it must, such as `price → PRICES changed`.
    pub reason: String,
    /// What it took when it last ran.
    pub seconds: Option<f64>,
}

impl Selection {
    /// The test time that selecting saves, less the time that it takes.
    pub fn seconds_saved(&self) -> f64 {
        self.unaffected_seconds - self.analysis_seconds
    }
}

impl Note for Selection {
    const KEY: &str = "last selection";
}

/// The old and new image of each binary that the last change to the code altered. The store keeps them.
#[derive(Default, Serialize, Deserialize)]
pub struct LastChange(pub Vec<(ImageId, ImageId)>);

impl Note for LastChange {
    const KEY: &str = "last change";
}

/// The CMake build folder that was last named, from the project's root.
#[derive(Serialize, Deserialize)]
pub struct CtestFolder(pub String);

impl Note for CtestFolder {
    const KEY: &str = "ctest folder";
}

/// Makes the hashes of variables' values useless outside this store.
#[derive(Serialize, Deserialize)]
struct Salt([u8; 32]);

impl Note for Salt {
    const KEY: &str = "salt";
}

impl Store {
    /// A note that can't be read counts as missing.
    pub(crate) fn note<T: Note>(&self) -> Result<Option<T>> {
        let read = |row: &rusqlite::Row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
        self.sql(|db| {
            db.query_one("SELECT value FROM notes WHERE key = ?1", [T::KEY], read).optional().map(Option::flatten)
        })
    }

    pub(crate) fn set_note<T: Note>(&self, note: &T) -> Result<()> {
        let value = serde_json::json!(note).to_string();
        self.sql(|db| db.execute("INSERT OR REPLACE INTO notes VALUES (?1, ?2)", [T::KEY, &value]).map(drop))
    }

    /// What the last `run` that had anything to do selected.
    pub fn last_selection(&self) -> Result<Option<Selection>> {
        self.note()
    }

    pub(crate) fn salt(&self) -> Result<Option<[u8; 32]>> {
        Ok(self.note()?.map(|Salt(salt)| salt))
    }

    pub(crate) fn set_salt(&self, salt: [u8; 32]) -> Result<()> {
        self.set_note(&Salt(salt))
    }
}
