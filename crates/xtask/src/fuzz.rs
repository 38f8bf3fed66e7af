//! Runs cargo-fuzz. The readers have no unsafe code, so no sanitizer is used, and stable Rust will do.

use anyhow::Result;
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

/// Each target, with the endings of the files that it starts from.
const TARGETS: [(&str, &[&str]); 8] = [
    ("onnx_text", &["onnxtxt"]),
    ("torchscript", &["torchscript"]),
    ("cpp", &["cpp"]),
    ("project", &["tilescope", "txt", "project.json"]),
    ("choices", &["choices.json"]),
    ("onnx_bytes", &["onnx"]),
    ("arrays", &["npy", "inputs.npz"]),
    ("images", &["png", "jpg"]),
];
/// Those whose readers are our own, and not a library's.
pub const OWN_READERS: [&str; 5] = ["onnx_text", "torchscript", "cpp", "project", "choices"];
const LONGEST_INPUT: &str = "-max_len=6000";

fn files_under(shell: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let inner =
        |entry: PathBuf| if entry.is_dir() { files_under(shell, &entry) } else { Ok(vec![entry]) };
    Ok(shell.read_dir(folder)?.into_iter().map(inner).collect::<Result<Vec<_>>>()?.concat())
}

pub fn run(shell: &Shell, seconds: u32, chosen: &[String]) -> Result<()> {
    let program = crate::tools::cache_folder()?.join("cargo/bin/cargo-fuzz");
    if !program.exists() {
        crate::tools::cargo_install(shell, "cargo-fuzz")?;
    }
    let examples = [
        files_under(shell, Path::new("static/examples"))?,
        files_under(shell, Path::new("tests"))?,
    ]
    .concat();
    for (target, endings) in TARGETS
        .into_iter()
        .filter(|(target, _)| chosen.is_empty() || chosen.iter().any(|name| name == target))
    {
        let corpus = shell.create_dir(format!("fuzz/corpus/{target}"))?;
        let seeds = examples
            .iter()
            .filter(|path| endings.iter().any(|ending| path.to_string_lossy().ends_with(ending)));
        for (number, seed) in seeds.enumerate() {
            shell.copy_file(seed, corpus.join(format!("seed{number}")))?;
        }
        let time = format!("-max_total_time={seconds}");
        cmd!(shell, "{program} fuzz run --sanitizer none {target} -- {time} {LONGEST_INPUT} -timeout=60 -rss_limit_mb=6000").run()?;
    }
    Ok(())
}
