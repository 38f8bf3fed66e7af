//! Work on each of some items, on the host's threads where there are any.

use crate::prelude::*;

/// Below this many tiles' worth of steps, waking the threads takes longer than costing the steps does.
pub const LEAST_TILE_STEPS: usize = 4000;

/// The results are in the items' order.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    is_heavy: bool,
    work: impl Fn(&T) -> R + Send + Sync,
) -> Vec<R> {
    match is_heavy {
        #[cfg(feature = "threads")]
        true => {
            use rayon::prelude::*;
            items.par_iter().with_max_len(1).map(work).collect()
        }
        _ => items.iter().map(work).collect(),
    }
}
