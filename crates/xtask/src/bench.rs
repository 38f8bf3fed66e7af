//! Builds what the benchmark compares.

use crate::site;
use crate::tools::{Tools, cache_folder};
use anyhow::Result;
use std::path::{Path, PathBuf, absolute};
use xshell::{Shell, cmd};

/// Exports that the benchmark cannot download. Each adds its rows.
#[derive(clap::Args)]
pub struct Models {
    /// ResNet-50, as ONNX
    #[arg(long)]
    resnet: Option<PathBuf>,
    /// BERT-base for 128 tokens, as ONNX
    #[arg(long)]
    bert: Option<PathBuf>,
    /// A language model with a cache, as `tilescope generate` takes it
    #[arg(long)]
    decoder: Option<PathBuf>,
    /// Also time the page with threads
    #[arg(long)]
    threads: bool,
}

/// Gives the arguments of `tests/bench/run.js`.
pub fn prepare(
    native: &Shell,
    tools: &Tools,
    models: &Models,
    scratch: &Path,
) -> Result<Vec<String>> {
    site::build_with(tools, models.threads)?;
    let yardstick = scratch.join("axpy.wasm");
    let flags = ["--edition=2024", "--crate-type=cdylib", "--target=wasm32-unknown-unknown", "-O"];
    cmd!(tools.web, "rustc {flags...} tests/bench/axpy.rs -o {yardstick}").run()?;

    let given = [("resnet", &models.resnet), ("bert", &models.bert), ("decoder", &models.decoder)];
    let mut paths: Vec<_> =
        given.into_iter().filter_map(|(name, path)| Some((name, path.clone()?))).collect();
    if !paths.is_empty() {
        cmd!(native, "cargo build --release --package tilescope").run()?;
        let command = format!("release/tilescope{}", std::env::consts::EXE_SUFFIX);
        // The native peer takes 300 MB, so it is no dependency of the checkout.
        let peer = cache_folder()?.join("peer");
        cmd!(
            tools.web,
            "npm install --prefix {peer} --no-save --ignore-scripts onnxruntime-node@1.31"
        )
        .run()?;
        paths.extend([("command", tools.target.join(command)), ("peer", peer)]);
    }
    paths.push(("yardstick", yardstick));
    let argument =
        |(name, path): (&str, PathBuf)| Ok(format!("--{name}={}", absolute(path)?.display()));
    let threads = models.threads.then(|| Ok("--threads".into()));
    paths.into_iter().map(argument).chain(threads).collect()
}
