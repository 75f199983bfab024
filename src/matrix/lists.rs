//! Many lists of ids in one allocation.

use std::ops::{Index, Range};

/// A list of ids for each of `0..len()`: a sparse matrix in compressed rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lists {
    /// List `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    items: Vec<u32>,
}

impl Default for Lists {
    fn default() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }
}

impl Lists {
    /// In a table of new ids, one that has none.
    pub const DROPPED: u32 = u32::MAX;

    pub fn with_room_for(items: usize) -> Self {
        Self { bounds: vec![0], items: Vec::with_capacity(items) }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Every list's ids, end to end.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut [u32] {
        &mut self.items
    }

    /// Where a list lies in [`items`](Self::items).
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        self.bounds[index]..self.bounds[index + 1]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        self.bounds.windows(2).map(|bounds| &self.items[bounds[0]..bounds[1]])
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = u32>) {
        self.items.extend(list);
        self.bounds.push(self.items.len());
    }

    /// Adds a list with each id replaced by its entry in `new_ids`, or left out.
    pub fn push_renamed(&mut self, list: &[u32], new_ids: &[u32]) {
        // Every id is written and only the kept are counted, as a branch on that would be mispredicted.
        let (start, mut kept) = (self.items.len(), 0);
        self.items.resize(start + list.len(), 0);
        let slots = &mut self.items[start..];
        for &id in list {
            let new_id = new_ids[id as usize];
            slots[kept] = new_id;
            kept += usize::from(new_id != Self::DROPPED);
        }
        self.items.truncate(start + kept);
        self.bounds.push(self.items.len());
    }

    /// Adds a list, sorted and without repeats. `list` is left empty, for reuse.
    pub fn push_set(&mut self, list: &mut Vec<u32>) {
        // With no early exit, this check runs on vectors.
        if list.iter().zip(list.iter().skip(1)).fold(false, |found, (a, b)| found | (a >= b)) {
            sort_and_dedup(list);
        }
        self.items.append(list);
        self.bounds.push(self.items.len());
    }

    /// For each id below `width`, the lists that hold it, in order.
    pub fn transposed(&self, width: usize) -> Self {
        let mut bounds = vec![0; width + 2];
        self.items.iter().for_each(|&id| bounds[id as usize + 2] += 1);
        (2..bounds.len()).for_each(|id| bounds[id] += bounds[id - 1]);
        let mut items = vec![0; self.items.len()];
        for (index, list) in self.iter().enumerate() {
            for &id in list {
                let next = &mut bounds[id as usize + 1];
                items[*next] = index as u32;
                *next += 1;
            }
        }
        bounds.pop();
        Self { bounds, items }
    }
}

fn sort_and_dedup(list: &mut Vec<u32>) {
    let words = list.iter().copied().max().map_or(0, |largest| largest as usize / 64 + 1);
    if words > 4 * list.len() {
        list.sort_unstable();
        return list.dedup();
    }
    // Ids this dense sort fastest as bits.
    let mut bits = vec![0u64; words];
    list.drain(..).for_each(|id| bits[id as usize / 64] |= 1 << (id % 64));
    for (word, mut rest) in bits.into_iter().enumerate() {
        list.extend((0..rest.count_ones()).map(|_| {
            let bit = rest.trailing_zeros();
            rest &= rest.wrapping_sub(1);
            64 * word as u32 + bit
        }));
    }
}

impl Index<usize> for Lists {
    type Output = [u32];

    #[inline]
    fn index(&self, index: usize) -> &[u32] {
        &self.items[self.span(index)]
    }
}

impl<List: IntoIterator<Item = u32>> FromIterator<List> for Lists {
    fn from_iter<I: IntoIterator<Item = List>>(lists: I) -> Self {
        let mut all = Self::default();
        lists.into_iter().for_each(|list| all.push(list));
        all
    }
}
