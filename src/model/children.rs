//! Finds the children of a growing tree's nodes by a key.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Most nodes of a large call tree have one child. It is kept by its parent's number, which spares a hash table of
/// millions of entries, and a cache miss for each.
pub struct Children<K> {
    /// The root's, and then each node's.
    first: Vec<Option<(K, u32)>>,
    others: FxHashMap<(u32, K), u32>,
}

impl<K> Default for Children<K> {
    fn default() -> Self {
        Self { first: Vec::new(), others: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash> Children<K> {
    /// The number of that child of `parent`. `add` makes the child if there is none.
    pub fn of(&mut self, parent: Option<usize>, key: K, add: impl FnOnce() -> usize) -> usize {
        let place = parent.map_or(0, |it| it + 1);
        if self.first.len() <= place {
            self.first.resize(place + 1, None);
        }
        let child = match self.first[place] {
            Some((first, child)) if first == key => child,
            Some(_) => *self.others.entry((place as u32, key)).or_insert_with(|| add() as u32),
            None => self.first[place].insert((key, add() as u32)).1,
        };
        child as usize
    }
}
