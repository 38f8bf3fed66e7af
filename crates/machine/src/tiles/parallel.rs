//! Work on each of some items, on the host's threads where there are any.

use crate::prelude::*;

/// Below this many tiles' worth of steps, waking the threads takes longer than costing the steps does.
const LEAST_TILE_STEPS: usize = 4000;

/// Each item is about a step on so many tiles. The results are in the items' order.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    tiles: usize,
    work: impl Fn(&T) -> R + Send + Sync,
) -> Vec<R> {
    match items.len() * tiles >= LEAST_TILE_STEPS {
        #[cfg(feature = "threads")]
        true => {
            use rayon::prelude::*;
            items.par_iter().with_max_len(1).map(work).collect()
        }
        _ => items.iter().map(work).collect(),
    }
}
