//! The cache of files' hashes, and keeping the store bounded.

use rustc_hash::FxHashSet;

use super::recordings::image_ids;
use super::{ImageId, LastChange, Store};
use crate::Result;

/// Beyond those that current recordings need, how many images are kept for going back to another branch.
const SPARE_IMAGES_EACH: usize = 3;
const SPARE_IMAGES: usize = 6;
const SPARE_BYTES: i64 = 256 << 20;
const DIGESTS: i64 = 50_000;

impl Store {
    /// Hashes of files' stamps, each with the hash of that file's content.
    pub(crate) fn digests(&self) -> Result<Vec<(u128, u128)>> {
        let read = |row: &rusqlite::Row| Ok((u128::from_le_bytes(row.get(0)?), u128::from_le_bytes(row.get(1)?)));
        self.sql(|db| db.prepare("SELECT stamp, digest FROM digests")?.query_map([], read)?.collect())
    }

    pub(crate) fn add_digests(&self, digests: &[(u128, u128)]) -> Result<()> {
        self.sql(|db| {
            let mut insert = db.prepare("INSERT OR REPLACE INTO digests VALUES (?1, ?2)")?;
            for (stamp, digest) in digests {
                insert.execute([stamp.to_le_bytes(), digest.to_le_bytes()])?;
            }
            db.execute("DELETE FROM digests WHERE rowid <= (SELECT max(rowid) FROM digests) - ?1", [DIGESTS]).map(drop)
        })
    }

    /// Drops the oldest images that no current recording needs, and what can't be used without them.
    pub(crate) fn prune(&self) -> Result<()> {
        let LastChange(change) = self.note()?.unwrap_or_default();
        self.sql(|db| {
            let mut query = db.prepare(
                "SELECT id, images, position IS NOT NULL AND id = (SELECT max(id) FROM recordings WHERE test = name), position IS NULL
                 FROM recordings JOIN tests ON test = name",
            )?;
            let recordings: Vec<(i64, Vec<u8>, bool, bool)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            let images_of = |current_only: bool| -> FxHashSet<_> {
                recordings.iter().filter(|it| it.2 || !current_only).flat_map(|it| image_ids(&it.1)).collect()
            };
            let (mut kept, used) = (images_of(true), images_of(false));
            let (mut spare_images, mut spare_bytes) = (SPARE_IMAGES + SPARE_IMAGES_EACH * kept.len(), SPARE_BYTES);
            kept.extend(change.iter().flat_map(|&(old, new)| [old, new]));

            let mut query = db.prepare("SELECT id, length(frames) + length(graph) + length(bodies) FROM images ORDER BY rowid DESC")?;
            let images: Vec<([u8; 16], i64)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            for (id, size) in images {
                if kept.contains(&ImageId(id)) {
                    continue;
                }
                if used.contains(&ImageId(id)) && spare_images > 0 && size <= spare_bytes {
                    (spare_images, spare_bytes) = (spare_images - 1, spare_bytes - size);
                    kept.insert(ImageId(id));
                } else {
                    db.execute("DELETE FROM images WHERE id = ?1", [id])?;
                }
            }
            for (id, images, _, is_gone) in recordings.iter().filter(|it| !it.2) {
                if !image_ids(images).all(|image| kept.contains(&image)) || *is_gone && images.is_empty() {
                    db.execute("DELETE FROM recordings WHERE id = ?1", [id])?;
                }
            }
            db.execute("DELETE FROM tests WHERE position IS NULL AND name NOT IN (SELECT test FROM recordings)", []).map(drop)
        })
    }
}
