//! Breeding campaigns, and the fossil record of each.

use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::{Error, Result};

/// How many builds of a program keep their records of one campaign.
const KEPT_BUILDS: i64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CampaignId(i64);

/// One execution.
pub struct StoredFossil {
    pub input: Vec<u64>,
    pub outcome: i32,
    pub seconds: f64,
    /// Empty unless it reached something new.
    pub coverage: Vec<u64>,
}

fn packed(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn unpacked(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

impl Store {
    /// The campaign with this definition on this build of its program, which is begun if there is none. With it
    /// comes the latest one on another build.
    pub(crate) fn campaign(&self, definition: &str, program: u128) -> Result<(CampaignId, Option<CampaignId>)> {
        let key = params![definition, program.to_le_bytes()];
        let latest = |comparison: &str| {
            let query = format!("SELECT max(id) FROM campaigns WHERE definition = ?1 AND program {comparison} ?2");
            self.sql(|db| db.query_one(&query, key, |row| Ok(row.get::<_, Option<i64>>(0)?.map(CampaignId))))
        };
        let earlier = latest("!=")?;
        if let Some(campaign) = latest("=")? {
            return Ok((campaign, earlier));
        }
        self.together(|| {
            self.drop_campaigns(definition, KEPT_BUILDS - 1)?;
            self.sql(|db| db.execute("INSERT INTO campaigns (definition, program) VALUES (?1, ?2)", key))?;
            Ok((CampaignId(self.connection.last_insert_rowid()), earlier))
        })
    }

    /// Deletes all but the latest `kept` campaigns with this definition. Call it inside [`Self::together`].
    pub(crate) fn drop_campaigns(&self, definition: &str, kept: i64) -> Result<()> {
        const OLD: &str = "SELECT id FROM campaigns WHERE definition = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2";
        self.sql(|db| {
            db.execute(&format!("DELETE FROM fossils WHERE campaign IN ({OLD})"), params![definition, kept])?;
            db.execute(&format!("DELETE FROM campaigns WHERE id IN ({OLD})"), params![definition, kept]).map(drop)
        })
    }

    /// Adds fossils, numbered from `first`: all of them, or none.
    pub(crate) fn add_fossils(&self, campaign: CampaignId, first: usize, fossils: &[StoredFossil]) -> Result<()> {
        self.together(|| {
            self.sql(|db| {
                let mut insert = db.prepare_cached("INSERT INTO fossils VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
                (first as i64..).zip(fossils).try_for_each(|(number, fossil)| {
                    let (input, coverage) = (packed(&fossil.input), packed(&fossil.coverage));
                    let row = params![campaign.0, number, input, fossil.outcome, fossil.seconds, coverage];
                    insert.execute(row).map(drop)
                })
            })
        })
    }

    /// Hands each fossil, oldest first, to `accept`, which says whether it makes sense.
    pub(crate) fn replay(&self, campaign: CampaignId, mut accept: impl FnMut(StoredFossil) -> bool) -> Result<()> {
        let is_whole = self.sql(|db| {
            let mut query = db
                .prepare("SELECT input, outcome, seconds, coverage FROM fossils WHERE campaign = ?1 ORDER BY number")?;
            let mut rows = query.query([campaign.0])?;
            while let Some(row) = rows.next()? {
                let (input, coverage) = (unpacked(row.get_ref(0)?.as_blob()?), unpacked(row.get_ref(3)?.as_blob()?));
                if !accept(StoredFossil { input, outcome: row.get(1)?, seconds: row.get(2)?, coverage }) {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        let damaged = || Error::input(self.folder(), "the fossil record is damaged; begin again with --fresh");
        is_whole.then_some(()).ok_or_else(damaged)
    }

    pub(crate) fn campaign_progress(&self, campaign: CampaignId) -> Result<Option<Vec<u8>>> {
        let query = "SELECT progress FROM campaigns WHERE id = ?1";
        self.sql(|db| db.query_one(query, [campaign.0], |row| row.get(0)).optional().map(Option::flatten))
    }

    pub(crate) fn set_campaign_progress(&self, campaign: CampaignId, progress: &[u8]) -> Result<()> {
        let update = "UPDATE campaigns SET progress = ?2 WHERE id = ?1";
        self.sql(|db| db.execute(update, params![campaign.0, progress]).map(drop))
    }
}
