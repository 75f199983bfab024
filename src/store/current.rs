//! Each test's current recording, and notes that are too large for JSON.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, params};

use super::recordings::image_ids;
use super::{ImageId, Store};
use crate::Result;

/// A test of the suite.
pub struct Current {
    pub name: String,
    pub after: Vec<String>,
    /// It was due to run, and has not.
    pub is_pending: bool,
    /// Its last recording's id, time and evidence, if it has one. Later recordings have larger ids.
    pub recording: Option<(i64, f64, Vec<u8>)>,
}

impl Store {
    /// In the suite's order.
    pub(crate) fn current(&self) -> Result<Vec<Current>> {
        let read = |row: &rusqlite::Row| {
            let id: Option<i64> = row.get(3)?;
            Ok(Current {
                name: row.get(0)?,
                after: serde_json::from_slice(row.get_ref(1)?.as_bytes()?).unwrap_or_default(),
                is_pending: row.get(2)?,
                recording: if let Some(id) = id { Some((id, row.get(4)?, row.get(5)?)) } else { None },
            })
        };
        self.sql(|db| {
            db.prepare(
                "SELECT name, after, pending, id, seconds, evidence
                 FROM tests LEFT JOIN recordings ON id = (SELECT max(id) FROM recordings WHERE test = name)
                 WHERE position IS NOT NULL AND outcome IS NOT 'ignored' ORDER BY position",
            )?
            .query_map([], read)?
            .collect()
        })
    }

    /// The binaries that the tests' last recordings were made on.
    pub(crate) fn current_images(&self) -> Result<HashSet<ImageId>> {
        let query = "SELECT DISTINCT images FROM recordings WHERE id IN (SELECT max(id) FROM recordings GROUP BY test)";
        let lists: Vec<Vec<u8>> = self.sql(|db| db.prepare(query)?.query_map([], |row| row.get(0))?.collect())?;
        Ok(lists.iter().flat_map(|list| image_ids(list)).collect())
    }

    pub(crate) fn packed_note(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let read = |row: &rusqlite::Row| Ok(row.get_ref(0)?.as_bytes()?.to_vec());
        self.sql(|db| db.query_one("SELECT value FROM notes WHERE key = ?1", [key], read).optional())
    }

    pub(crate) fn set_packed_note(&self, key: &str, value: &[u8]) -> Result<()> {
        self.sql(|db| db.execute("INSERT OR REPLACE INTO notes VALUES (?1, ?2)", params![key, value]).map(drop))
    }
}
