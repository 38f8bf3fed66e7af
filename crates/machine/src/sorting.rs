//! A sort for where speed does not matter. Each use of the standard one adds a kilobyte to the page's download.

use crate::prelude::*;
use core::cmp::Ordering;

pub trait CompactSort<T> {
    /// Equal items keep their order.
    fn compact_sort_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> CompactSort<T> for [T] {
    fn compact_sort_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        sort(keys.len(), &|a, b| keys[a].cmp(&keys[b]), &mut |a, b| self.swap(a, b));
    }
}

/// `compare` is asked of the places that items had at first.
#[inline(never)]
fn sort(
    len: usize,
    compare: &dyn Fn(usize, usize) -> Ordering,
    swap: &mut dyn FnMut(usize, usize),
) {
    let mut sources: Vec<_> = (0..len).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    // Each cycle of the permutation is followed once, and its places are marked as settled.
    for start in 0..len {
        let mut place = start;
        while sources[place] != start {
            let source = core::mem::replace(&mut sources[place], place);
            swap(place, source);
            place = source;
        }
        sources[place] = place;
    }
}
