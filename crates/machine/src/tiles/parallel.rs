//! Work on each of some items, on the host's threads where there are any.

use crate::prelude::*;

/// Below this many tiles' worth of steps, waking the threads takes longer than costing the steps does.
const LEAST_TILE_STEPS: usize = 4000;

/// Work on fewer is done before another thread has woken.
#[cfg(feature = "threads")]
pub const LEAST_BYTES: usize = 1 << 17;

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

/// Hands `work` each thread's stretch of some bytes, with its start. No element is cut.
pub fn by_stretches(bytes: &mut [u8], work: impl Fn(usize, &mut [u8]) + Send + Sync) {
    #[cfg(feature = "threads")]
    if bytes.len() >= LEAST_BYTES {
        use rayon::prelude::*;
        const CACHE_LINE: usize = 64;
        let each = bytes.len().div_ceil(rayon::current_num_threads()).next_multiple_of(CACHE_LINE);
        let stretches = bytes.par_chunks_mut(each).enumerate();
        return stretches.for_each(|(number, stretch)| work(number * each, stretch));
    }
    work(0, bytes);
}
