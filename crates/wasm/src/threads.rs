//! Makes a thread pool of the engine's worker and some helpers, which share its memory.

use rayon::{ThreadBuilder, ThreadPoolBuilder};
use std::sync::{Condvar, Mutex};
use wasm_bindgen::prelude::*;

/// The pool's threads that no helper has taken yet.
static UNTAKEN: Mutex<Vec<ThreadBuilder>> = Mutex::new(Vec::new());
static OFFERED: Condvar = Condvar::new();

/// Waits until this many helpers have called `help`.
#[wasm_bindgen(js_name = startPool)]
pub fn start_pool(helpers: usize) -> Result<(), JsError> {
    let offer = |thread| {
        UNTAKEN.lock().map_err(|_| std::io::ErrorKind::Other)?.push(thread);
        OFFERED.notify_all();
        Ok(())
    };
    let pool = ThreadPoolBuilder::new().num_threads(1 + helpers).use_current_thread();
    Ok(pool.spawn_handler(offer).build_global()?)
}

/// Works for the pool until the worker is ended.
#[wasm_bindgen]
pub fn help() -> Result<(), JsError> {
    let offered = OFFERED.wait_while(UNTAKEN.lock()?, |untaken| untaken.is_empty());
    let thread = offered?.pop().expect("the wait ends once there is one");
    thread.run();
    Ok(())
}
