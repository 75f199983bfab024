//! Splits a selection among machines. Each works out the whole split alone, so all must come to the same one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::str::FromStr;

use petgraph::unionfind::UnionFind;

use super::plan::Decision;
use super::{Event, Session};
use crate::impact::hash_of;
use crate::matrix::Sequence;
use crate::store::{History, ShardPlan};
use crate::suite::Suite;
use crate::{Error, Result};

const MOST_SHARDS: u32 = 10_000;
/// What it takes to start a test and save its recording, beyond its own time.
const OVERHEAD_MICROSECONDS: u64 = 500;

/// One of several machines that share a run. It is written `I/N`, as in `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    count: u32,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = || text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers() {
            Some((number, count @ ..=MOST_SHARDS)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => {
                Err(Error::Usage(format!("a shard is I/N, such as 2/4, with I from 1 to N and N up to {MOST_SHARDS}")))
            }
        }
    }
}

impl Shard {
    pub(super) fn is_first(self) -> bool {
        self.number == 1
    }

    /// Shards that start with no store must make the same salt, or their recordings could not share one.
    pub(super) fn common_salt(suite: &Suite) -> [u8; 32] {
        let mut names: Vec<_> = suite.tests.iter().map(|test| test.name.as_str()).collect();
        names.sort_unstable();
        blake3::derive_key("callgrove shards' salt", names.join("\n").as_bytes())
    }
}

/// The shard of each cost, from 1: the dearest first, each to the shard that has least.
fn deal(costs: &[u64], count: u32) -> Vec<u32> {
    let mut dearest_first: Vec<_> = (0..costs.len()).collect();
    dearest_first.sort_by_key(|&index| Reverse(costs[index]));
    let mut loads: BinaryHeap<_> = (1..=count).map(|shard| Reverse((0_u64, shard))).collect();
    let mut shards = vec![0; costs.len()];
    for index in dearest_first {
        let Reverse((load, shard)) = &mut *loads.peek_mut().expect("there is a shard");
        (*load, shards[index]) = (load.saturating_add(costs[index]), *shard);
    }
    shards
}

impl Session<'_> {
    /// The part of `order` that this machine runs, and the plan that its store keeps for `merge`.
    pub(super) fn own_share(
        &self,
        ordering: &Sequence,
        mut order: Vec<usize>,
        decisions: &[Decision],
        histories: &HashMap<String, History>,
    ) -> Result<(Vec<usize>, Option<ShardPlan>)> {
        let Some(Shard { number, count }) = self.options.shard else { return Ok((order, None)) };
        if let Some(ShardPlan { number, count, .. }) = self.store.as_ref().map(|it| it.note()).transpose()?.flatten() {
            (self.listener)(Event::Warning(&format!(
                "this store is that of shard {number}/{count} of an earlier run; shards lose no test only if all start from one store, such as `merge` makes"
            )));
        }
        let (tests, cleanups) = (&self.suite.tests, self.cleanups());
        let mut linked = UnionFind::new(tests.len());
        for &index in &order {
            let others = ordering.prerequisites(index).chain(cleanups[index].iter().copied());
            others.filter(|&it| decisions[it].need.is_some()).for_each(|other| _ = linked.union(index, other));
        }
        let latest = |name: &String| histories.get(name)?.recordings.first();
        let time = |index: usize| latest(&tests[index].name).map(|recording| (recording.seconds * 1e6) as u64);
        let known: Vec<_> = order.iter().filter_map(|&index| time(index)).collect();
        let usual = known.iter().fold(0_u64, |sum, &it| sum.saturating_add(it)) / known.len().max(1) as u64;

        // By name, since machines may list the same tests in different orders.
        let mut by_name = order.clone();
        by_name.sort_by_key(|&index| &tests[index].name);
        let mut costs = indexmap::IndexMap::<_, u64>::new();
        for &index in &by_name {
            let cost = costs.entry(linked.find(index)).or_default();
            *cost = cost.saturating_add(time(index).unwrap_or(usual)).saturating_add(OVERHEAD_MICROSECONDS);
        }
        let shards: HashMap<_, _> = costs.keys().zip(deal(&Vec::from_iter(costs.values().copied()), count)).collect();
        let shard_of = |index: usize| shards[&linked.find(index)];

        let start: BTreeMap<_, _> = histories
            .keys()
            .filter_map(|name| Some((name, latest(name).map(|it| (it.id, it.seconds.to_bits()))?)))
            .collect();
        let split: Vec<_> = by_name.iter().map(|&index| (&tests[index].name, shard_of(index))).collect();
        let (start, split) = (format!("{:032x}", hash_of((self.salt, start))), format!("{:032x}", hash_of(split)));
        order.retain(|&index| shard_of(index) == number);
        let own = order.iter().map(|&index| tests[index].name.clone()).collect();
        let last_recording = histories.keys().filter_map(latest).map(|it| it.id).max().unwrap_or(0);
        Ok((order, Some(ShardPlan { number, count, start, split, last_recording, tests: own })))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn loads_differ_by_no_more_than_the_fullest_shards_cheapest_test(
            costs in prop::collection::vec(1..1000_u64, 1..60),
            count in 1..6_u32,
        ) {
            let shards = deal(&costs, count);
            let share = |shard| costs.iter().zip(&shards).filter(move |it| *it.1 == shard).map(|it| *it.0);
            let load = |shard| share(shard).sum::<u64>();
            prop_assert_eq!((1..=count).map(load).sum::<u64>(), costs.iter().sum::<u64>());
            let fullest = (1..=count).max_by_key(|&shard| load(shard)).unwrap();
            prop_assert!((1..=count).all(|shard| load(fullest) - load(shard) <= share(fullest).min().unwrap()));
        }
    }
}
