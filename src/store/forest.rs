//! The stored trees, as a [`Forest`].

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Store;
use super::recordings::{image_ids, outcome_named};
use crate::Result;
use crate::format::blob::{self, BlobError, Kind};
use crate::tree::{CallTree, Forest, Frame, FrameId, TestTree};

pub const FRAMES_BLOB: Kind = Kind { magic: *b"CGFR", version: 1 };
const TREE_BLOB: Kind = Kind { magic: *b"CGTR", version: 1 };

/// What the runtime, and a stored tree, know a frame by: a hash of its name, and a top bit for test code.
pub fn frame_key(frame: &Frame) -> u64 {
    xxhash_rust::xxh3::xxh3_64(frame.name.as_bytes()) >> 1 | u64::from(frame.is_test_code) << 63
}

pub fn is_test_code_key(key: u64) -> bool {
    key >> 63 == 1
}

/// One test's tree. Names and source lines are in the images, so they stay current as code moves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredTree {
    /// The key of each of the tree's frames.
    pub keys: Vec<u64>,
    pub tree: CallTree,
    pub doubts: Vec<String>,
}

impl StoredTree {
    pub fn pack(&self) -> Vec<u8> {
        blob::encode(TREE_BLOB, self)
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self, BlobError> {
        let stored: Self = blob::decode(TREE_BLOB, bytes)?;
        let is_whole = stored.tree.nodes().all(|(_, _, frame)| frame.index() < stored.keys.len());
        is_whole.then_some(stored).ok_or(BlobError::Damaged)
    }
}

impl Store {
    /// The current tree of each test in the suite.
    pub fn forest(&self) -> Result<Forest> {
        type Row = (String, String, String, f64, Vec<u8>, Vec<u8>);
        let rows: Vec<Row> = self.sql(|db| {
            db.prepare(
                "SELECT name, after, outcome, seconds, images, tree
                 FROM tests JOIN recordings ON id = (SELECT max(id) FROM recordings WHERE test = name)
                 WHERE position IS NOT NULL ORDER BY position",
            )?
            .query_map([], |row| row.try_into())?
            .collect()
        })?;
        let unpack =
            |(name, .., tree): &Row| StoredTree::unpack(tree).map_err(|cause| format!("the tree of {name} {cause}"));
        let trees: Vec<_> =
            rows.par_iter().map(unpack).collect::<Result<_, _>>().map_err(|cause| self.damaged(cause))?;

        let used: FxHashSet<_> = trees.iter().flat_map(|tree| tree.keys.iter().copied()).collect();
        let (mut forest, mut ids, mut seen) = (Forest::default(), FxHashMap::default(), FxHashSet::default());
        for image in rows.iter().flat_map(|row| image_ids(&row.4)).filter(|&image| seen.insert(image)) {
            for frame in
                self.frames(image)?.ok_or_else(|| self.damaged("a binary's functions are missing or damaged"))?
            {
                let key = frame_key(&frame);
                if used.contains(&key) && !ids.contains_key(&key) {
                    ids.insert(key, FrameId(forest.frames.len() as u32));
                    forest.frames.push(frame);
                }
            }
        }
        let test = |((name, after, outcome, seconds, ..), StoredTree { keys, tree, mut doubts }): (Row, StoredTree)| {
            let frames: Vec<_> = keys.iter().map(|key| ids.get(key).copied()).collect();
            doubts.extend(frames.contains(&None).then(|| "some of its functions are no longer known".to_owned()));
            let (after, outcome) = (serde_json::from_str(&after).unwrap_or_default(), outcome_named(&outcome));
            TestTree { name, outcome, seconds, after, doubts, tree: tree.map_frames(|frame| frames[frame.index()]) }
        };
        forest.tests = rows.into_par_iter().zip(trees).map(test).collect();
        Ok(forest)
    }
}
