//! Requirements' labels, which share their words and their prefixes.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// A trie of arrays of words. A label costs about 24 bytes beyond its prefix, however long it is.
#[derive(Debug, Default)]
pub(super) struct Labels {
    words: IndexSet<Box<str>, FxBuildHasher>,
    /// The prefix and last word of label `index + 1`.
    links: IndexSet<(u32, u32), FxBuildHasher>,
}

impl Labels {
    /// The label with no words.
    pub const EMPTY: u32 = 0;

    /// The number of labels, the empty one included.
    pub fn len(&self) -> usize {
        self.links.len() + 1
    }

    pub fn word(&mut self, text: &str) -> u32 {
        self.words.get_index_of(text).unwrap_or_else(|| self.words.insert_full(text.into()).0) as u32
    }

    /// The label that is `prefix` and then `word`.
    pub fn extend(&mut self, prefix: u32, word: u32) -> u32 {
        self.links.insert_full((prefix, word)).0 as u32 + 1
    }

    pub fn spell(&self, mut label: u32) -> Vec<&str> {
        let mut words = Vec::new();
        while label != Self::EMPTY {
            let (prefix, word) = self.links[label as usize - 1];
            words.push(&*self.words[word as usize]);
            label = prefix;
        }
        words.reverse();
        words
    }
}
