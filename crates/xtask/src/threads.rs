//! Builds the engine with threads. Rust ships no standard library with atomics for the browser, and builds one only by an unstable flag.

use crate::tools::{self, Tools};
use anyhow::Result;
use std::path::PathBuf;
use xshell::cmd;

const LINKER_FLAGS: [&str; 8] = [
    "--shared-memory",
    "--import-memory",
    "--max-memory=4294967296",
    "--export=__heap_base",
    "--export=__wasm_init_tls",
    "--export=__tls_size",
    "--export=__tls_align",
    "--export=__tls_base",
];

/// Gives the module's path.
pub fn build(Tools { web, target }: &Tools) -> Result<PathBuf> {
    let shell = tools::with_rust_source(web)?;
    let linking = LINKER_FLAGS.map(|flag| format!("-C link-arg={flag}")).join(" ");
    let target = target.join("threads");
    shell.set_var("RUSTFLAGS", format!("-C target-feature=+simd128,+atomics {linking}"));
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    shell.set_var("CARGO_TARGET_DIR", &target);
    cmd!(shell, "cargo rustc -Z build-std=std,panic_abort --package tilescope-wasm --features threads --crate-type cdylib --profile web --target wasm32-unknown-unknown").run()?;
    Ok(target.join("wasm32-unknown-unknown/web/tilescope_wasm.wasm"))
}
