//! Requirements' labels, which share their words and their prefixes.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A label's first extensions are chained to it, where they tend to lie close by in memory. With millions of labels
/// a hash table misses the cache on every look-up, so it holds only the extensions past this many.
const CHAINED: usize = 4;

/// A trie of arrays of words. A label costs about 16 bytes beyond its prefix, however long it is.
#[derive(Debug)]
pub(super) struct Labels {
    words: IndexSet<Box<str>, FxBuildHasher>,
    links: Vec<Link>,
    unchained: FxHashMap<(u32, u32), u32>,
}

/// A chain ends at [`Labels::EMPTY`], which extends nothing.
#[derive(Debug, Default)]
struct Link {
    prefix: u32,
    word: u32,
    first_extension: u32,
    sibling: u32,
}

impl Default for Labels {
    fn default() -> Self {
        Self { words: IndexSet::default(), links: vec![Link::default()], unchained: FxHashMap::default() }
    }
}

impl Labels {
    /// The label with no words.
    pub const EMPTY: u32 = 0;

    /// The number of labels, the empty one included.
    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn word(&mut self, text: &str) -> u32 {
        self.words.get_index_of(text).unwrap_or_else(|| self.words.insert_full(text.into()).0) as u32
    }

    /// The label that is `prefix` and then `word`.
    pub fn extend(&mut self, prefix: u32, word: u32) -> u32 {
        let (fresh, first) = (self.links.len() as u32, self.links[prefix as usize].first_extension);
        let mut label = first;
        for _ in 0..CHAINED {
            if label == Self::EMPTY {
                self.links[prefix as usize].first_extension = fresh;
                self.links.push(Link { prefix, word, sibling: first, ..Link::default() });
                return fresh;
            }
            if self.links[label as usize].word == word {
                return label;
            }
            label = self.links[label as usize].sibling;
        }
        *self.unchained.entry((prefix, word)).or_insert_with(|| {
            self.links.push(Link { prefix, word, ..Link::default() });
            fresh
        })
    }

    pub fn spell(&self, mut label: u32) -> Vec<&str> {
        let mut words = Vec::new();
        while label != Self::EMPTY {
            let Link { prefix, word, .. } = self.links[label as usize];
            words.push(&*self.words[word as usize]);
            label = prefix;
        }
        words.reverse();
        words
    }
}
