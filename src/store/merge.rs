//! Joins the stores of a sharded run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rusqlite::params_from_iter;
use rusqlite::types::Value;
use serde::{Deserialize, Serialize};

use super::notes::Note;
use super::recordings::{History, image_ids};
use super::{ImageId, Selection, Store};
use crate::{Error, Result};

/// The share of a run that a store's last command took.
#[derive(Serialize, Deserialize)]
pub struct ShardPlan {
    pub number: u32,
    pub count: u32,
    /// A digest of the store that it started from.
    pub start: String,
    /// A digest of the whole selection, with each test's shard.
    pub split: String,
    pub tests: Vec<String>,
    /// Recordings with greater ids are this run's.
    pub last_recording: i64,
}

impl Note for ShardPlan {
    const KEY: &str = "shard";
}

/// The images that the last merge's shards recorded on. Each machine built its own, but all from the same code.
#[derive(Default, Serialize, Deserialize)]
pub struct Siblings(pub BTreeSet<ImageId>);

impl Note for Siblings {
    const KEY: &str = "siblings";
}

/// What a merge found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Merged {
    /// How many stores were joined.
    pub shards: usize,
    /// How many tests they shared out.
    pub selected: usize,
    /// Those that a shard did not finish. The next run takes them.
    pub pending: Vec<String>,
}

type Row = Vec<Value>;

/// All that is taken from the shards. It is read first, since one of them may be the store that is written.
#[derive(Default)]
struct Haul {
    tests: Vec<Row>,
    recordings: Vec<Row>,
    images: Vec<Row>,
    notes: Vec<Row>,
    selection: Option<Selection>,
    siblings: Siblings,
}

impl Store {
    /// Any run that is no shard clears the plan.
    pub(crate) fn set_shard_plan(&self, plan: Option<&ShardPlan>) -> Result<()> {
        let clear = || self.sql(|db| db.execute("DELETE FROM notes WHERE key = ?1", [ShardPlan::KEY]).map(drop));
        plan.map_or_else(clear, |plan| self.set_note(plan))
    }

    /// Gives the store in `folder` the recordings that one machine would have made in place of these shards.
    /// Fails, and changes nothing, if a shard is missing or had another plan.
    pub fn merge(folder: &Path, shards: &[PathBuf], on_wait: &dyn Fn()) -> Result<Merged> {
        let open = |folder: &PathBuf| {
            let store = Self::read_if_any(folder, on_wait)?.ok_or_else(|| Error::input(folder, "holds no store"))?;
            let advice = "is not a shard's store: its last run had no --shard, or ended before its tests began";
            Ok((store.note::<ShardPlan>()?.ok_or_else(|| Error::input(folder, advice))?, store))
        };
        let mut shards: Vec<_> = shards.iter().map(open).collect::<Result<_>>()?;
        shards.sort_by_key(|(plan, _)| plan.number);
        check(&shards)?;
        let (haul, count) = (Haul::gather(&shards)?, shards.len());
        let selected: IndexSet<_> = shards.into_iter().flat_map(|(plan, _)| plan.tests).collect();

        let store = Self::write(folder, on_wait)?;
        store.together(|| store.take(haul))?;
        let histories = store.histories()?;
        let is_pending = |name: &&String| histories.get(*name).is_some_and(|history| history.is_pending);
        Ok(Merged {
            shards: count,
            selected: selected.len(),
            pending: selected.iter().filter(is_pending).cloned().collect(),
        })
    }

    fn rows(&self, query: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let read = |row: &rusqlite::Row| (0..row.as_ref().column_count()).map(|column| row.get(column)).collect();
        self.sql(|db| db.prepare(query)?.query_map(params_from_iter(parameters), read)?.collect())
    }

    fn take(&self, Haul { tests, mut recordings, images, notes, selection, siblings }: Haul) -> Result<()> {
        // The shards gave the same ids to different recordings.
        recordings.iter_mut().for_each(|row| row[0] = Value::Null);
        self.sql(|db| {
            db.execute("UPDATE tests SET position = NULL", [])?;
            let mut forget = db.prepare("DELETE FROM recordings WHERE test = ?1")?;
            tests.iter().try_for_each(|row| forget.execute([&row[0]]).map(drop))?;
            for (table, rows) in [("tests", tests), ("recordings", recordings), ("images", images), ("notes", notes)] {
                for row in rows {
                    let places = vec!["?"; row.len()].join(", ");
                    let mut insert = db.prepare_cached(&format!("INSERT OR REPLACE INTO {table} VALUES ({places})"))?;
                    insert.execute(params_from_iter(row))?;
                }
            }
            Ok(())
        })?;
        selection.iter().try_for_each(|selection| self.set_note(selection))?;
        self.set_note(&siblings)?;
        self.set_shard_plan(None).and_then(|()| self.prune())
    }
}

/// The shards are in order.
fn check(shards: &[(ShardPlan, Store)]) -> Result<()> {
    let Some((first, first_store)) = shards.first() else { return Err(Error::Usage("name the shards' stores".into())) };
    for (previous, (plan, store)) in shards.iter().zip(&shards[1..]) {
        let (other, fault) = (first_store.folder().display(), |message| Err(Error::input(store.folder(), message)));
        if plan.count != first.count {
            return fault(format!("is one of {} shards, but {other} is one of {}", plan.count, first.count));
        } else if plan.number == previous.0.number {
            return fault(format!(
                "is shard {}/{}, and so is {}",
                plan.number,
                plan.count,
                previous.1.folder().display()
            ));
        } else if plan.start != first.start {
            return fault(format!(
                "started from another store or suite than {other}, so some tests may not have run; give every shard the same store, and run them all again"
            ));
        } else if plan.split != first.split {
            return fault(format!(
                "selected other tests than {other}, so some may not have run; the shards' code, flags or surroundings differ, and `callgrove select` on each shows how"
            ));
        }
    }
    match (1..=first.count).find(|&number| shards.binary_search_by_key(&number, |it| it.0.number).is_err()) {
        Some(number) => {
            Err(Error::Usage(format!("shard {number}/{} is missing, so its tests may not have run", first.count)))
        }
        None => Ok(()),
    }
}

impl Haul {
    /// A test comes from the shard that ran it, and all else from the first.
    fn gather(shards: &[(ShardPlan, Store)]) -> Result<Self> {
        let mut owners = HashMap::new();
        for (plan, store) in shards {
            let histories = store.histories()?;
            let is_due = |history: &History| {
                history.is_pending || history.recordings.first().is_some_and(|latest| latest.outcome.is_failure())
            };
            // Several shards run a test if each changes a file that it reads.
            let own = plan.tests.iter().filter(|&it| !owners.contains_key(it) || histories.get(it).is_some_and(is_due));
            owners.extend(own.map(|name| (name, plan.number)).collect::<Vec<_>>());
        }
        let (mut haul, mut images) = (Self::default(), HashSet::new());
        for (plan, store) in shards {
            let own_rows = |query: &str, column: usize| {
                let is_own = |row: &Row| matches!(&row[column], Value::Text(name) if *owners.get(name).unwrap_or(&1) == plan.number);
                store.rows(query, &[]).map(|rows| rows.into_iter().filter(is_own).collect::<Vec<_>>())
            };
            haul.tests.extend(own_rows("SELECT * FROM tests", 0)?);
            haul.recordings.extend(own_rows("SELECT * FROM recordings ORDER BY id", 1)?);
            for id in store.rows("SELECT id FROM images ORDER BY rowid", &[])? {
                if matches!(&id[0], Value::Blob(id) if images.insert(id.clone())) {
                    haul.images.extend(store.rows("SELECT * FROM images WHERE id = ?1", &id)?);
                }
            }
            for row in
                store.rows("SELECT DISTINCT images FROM recordings WHERE id > ?1", &[plan.last_recording.into()])?
            {
                if let Value::Blob(ids) = &row[0] {
                    haul.siblings.0.extend(image_ids(ids));
                }
            }
            if plan.number == 1 {
                haul.notes = store.rows("SELECT * FROM notes", &[])?;
            }
            // A shard with nothing to do, and a `record`, leave an earlier run's selection in place.
            let own: HashSet<_> = plan.tests.iter().collect();
            let is_current = |it: &Selection| {
                !own.is_empty() && own == it.selected.iter().chain(&it.deferred).map(|chosen| &chosen.name).collect()
            };
            match (store.last_selection()?.filter(is_current), &mut haul.selection) {
                (Some(part), Some(whole)) => {
                    whole.selected.extend(part.selected);
                    whole.deferred.extend(part.deferred);
                }
                (Some(part), whole) => *whole = Some(part),
                (None, _) => {}
            }
        }
        Ok(haul)
    }
}
