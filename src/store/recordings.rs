//! Reads and writes tests, their recordings, and the images of their binaries.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{FRAMES_BLOB, Store};
use crate::Result;
use crate::format::blob;
use crate::tree::{Frame, Outcome};

/// A hash of a binary, and of all else that its analysis depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ImageId(pub [u8; 16]);

/// A binary's snapshot, in three blobs that are read at different times.
#[derive(Clone)]
pub struct Image {
    pub frames: Vec<u8>,
    pub graph: Vec<u8>,
    pub bodies: Vec<u8>,
}

pub struct Recording {
    pub id: i64,
    pub outcome: Outcome,
    pub seconds: f64,
    pub evidence: Vec<u8>,
}

/// What the store knows of a test.
#[derive(Default)]
pub struct History {
    /// It was in the suite when that was last listed.
    pub is_present: bool,
    /// It was due to run, and has not.
    pub is_pending: bool,
    /// Newest first.
    pub recordings: Vec<Recording>,
}

pub struct NewRecording {
    pub outcome: Outcome,
    pub seconds: f64,
    pub images: Vec<ImageId>,
    pub evidence: Vec<u8>,
    pub tree: Vec<u8>,
    /// The earlier recording that this one makes needless.
    pub replaces: Option<i64>,
}

/// A test of the suite, in its place.
pub struct Listed<'a> {
    pub name: &'a str,
    pub after: &'a [String],
}

const OUTCOMES: [(Outcome, &str); 4] = [
    (Outcome::Passed, "passed"),
    (Outcome::Failed, "failed"),
    (Outcome::Timeout, "timeout"),
    (Outcome::Ignored, "ignored"),
];

/// An outcome that can't be read counts as a failure, so that the test runs.
pub(super) fn outcome_named(name: &str) -> Outcome {
    OUTCOMES.iter().find(|(_, other)| *other == name).map_or(Outcome::Failed, |&(outcome, _)| outcome)
}

pub(super) fn image_ids(bytes: &[u8]) -> impl Iterator<Item = ImageId> + '_ {
    bytes.as_chunks().0.iter().map(|&id| ImageId(id))
}

impl Store {
    pub(crate) fn histories(&self) -> Result<HashMap<String, History>> {
        self.sql(|db| {
            let mut tests = db.prepare("SELECT name, position IS NOT NULL, pending FROM tests")?;
            let history = |row: &rusqlite::Row| {
                Ok((row.get(0)?, History { is_present: row.get(1)?, is_pending: row.get(2)?, recordings: Vec::new() }))
            };
            let mut histories: HashMap<String, History> = tests.query_map([], history)?.collect::<Result<_, _>>()?;
            let mut recordings =
                db.prepare("SELECT test, id, outcome, seconds, evidence FROM recordings ORDER BY id DESC")?;
            let mut rows = recordings.query([])?;
            while let Some(row) = rows.next()? {
                let outcome = outcome_named(row.get_ref(2)?.as_str()?);
                let recording = Recording { id: row.get(1)?, outcome, seconds: row.get(3)?, evidence: row.get(4)? };
                if let Some(history) = histories.get_mut(row.get_ref(0)?.as_str()?) {
                    history.recordings.push(recording);
                }
            }
            Ok(histories)
        })
    }

    /// Makes these the suite's tests, with any others that `is_kept`. A test that is gone keeps its recordings for a while.
    pub(crate) fn list(&self, tests: &[Listed], is_kept: impl Fn(&str) -> bool) -> Result<()> {
        self.sql(|db| {
            let mut query =
                db.prepare("SELECT name, position, after FROM tests WHERE position IS NOT NULL ORDER BY position")?;
            let before: Vec<(String, i64, String)> =
                query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            let mut places: HashMap<_, _> =
                before.iter().map(|(name, position, after)| (name.as_str(), (*position, after.as_str()))).collect();
            let listed = tests.iter().map(|test| (test.name, serde_json::json!(test.after).to_string()));
            let names: std::collections::HashSet<_> = tests.iter().map(|test| test.name).collect();
            let others = before.iter().filter(|(name, ..)| !names.contains(name.as_str()) && is_kept(name));
            let mut put = db.prepare(
                "INSERT INTO tests VALUES (?1, ?2, ?3, 0) ON CONFLICT (name) DO UPDATE SET position = ?2, after = ?3",
            )?;
            for (position, (name, after)) in
                (0_i64..).zip(listed.chain(others.map(|(name, _, after)| (name.as_str(), after.clone()))))
            {
                if places.remove(name) != Some((position, &after)) {
                    put.execute(params![name, position, after])?;
                }
            }
            places
                .keys()
                .try_for_each(|name| db.execute("UPDATE tests SET position = NULL WHERE name = ?1", [name]).map(drop))
        })
    }

    pub(crate) fn set_pending(&self, test: &str, is_pending: bool) -> Result<()> {
        self.sql(|db| {
            db.prepare_cached("UPDATE tests SET pending = ?2 WHERE name = ?1")?
                .execute(params![test, is_pending])
                .map(drop)
        })
    }

    /// Makes this the test's current recording, and returns its id. Only a pass can be of use again, so only passes are kept behind it.
    pub(crate) fn add_recording(&self, test: &str, recording: &NewRecording) -> Result<i64> {
        const KEPT_BEHIND: i64 = 3;
        let NewRecording { outcome, seconds, images, evidence, tree, replaces } = recording;
        let outcome = OUTCOMES.iter().find(|(other, _)| other == outcome).map(|&(_, name)| name);
        let images: Vec<_> = images.iter().flat_map(|image| image.0).collect();
        self.sql(|db| {
            db.prepare_cached(
                "DELETE FROM recordings WHERE test = ?1 AND id NOT IN (
                    SELECT id FROM recordings WHERE test = ?1 AND outcome = 'passed' AND id IS NOT ?2 ORDER BY id DESC LIMIT ?3)",
            )?
            .execute(params![test, replaces, KEPT_BEHIND])?;
            db.prepare_cached("INSERT INTO recordings VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)")?
                .insert(params![test, outcome, seconds, images, evidence, tree])
        })
    }

    pub(crate) fn tree_blob(&self, recording: i64) -> Result<Vec<u8>> {
        self.sql(|db| {
            db.prepare_cached("SELECT tree FROM recordings WHERE id = ?1")?.query_one([recording], |row| row.get(0))
        })
    }

    pub(crate) fn image(&self, id: ImageId) -> Result<Option<Image>> {
        let read = |row: &rusqlite::Row| Ok(Image { frames: row.get(0)?, graph: row.get(1)?, bodies: row.get(2)? });
        self.sql(|db| db.query_one("SELECT frames, graph, bodies FROM images WHERE id = ?1", [id.0], read).optional())
    }

    /// The frame of each of an image's project functions. `None` if the image is missing or damaged.
    pub(crate) fn frames(&self, id: ImageId) -> Result<Option<Vec<Frame>>> {
        let read = |row: &rusqlite::Row| Ok(blob::decode(FRAMES_BLOB, row.get_ref(0)?.as_blob()?).ok());
        self.sql(|db| {
            db.query_one("SELECT frames FROM images WHERE id = ?1", [id.0], read).optional().map(Option::flatten)
        })
    }

    pub(crate) fn add_image(&self, id: ImageId, image: &Image) -> Result<()> {
        let values = params![id.0, image.frames, image.graph, image.bodies];
        self.sql(|db| db.execute("INSERT OR REPLACE INTO images VALUES (?1, ?2, ?3, ?4)", values).map(drop))
    }
}
