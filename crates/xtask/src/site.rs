//! Builds `dist/`.

use crate::tools::Tools;
use crate::{standalone, threads};
use anyhow::Result;
use std::path::Path;
use xshell::{Shell, cmd};

/// Each crate, and the folder and name of its module.
const MODULES: [(&str, &str, &str); 4] = [
    ("wasm", "pkg", "tilescope"),
    ("worker", "app", "engine"),
    ("web", "app", "page"),
    ("tokenizer", "app", "tokenizer"),
];

pub fn build(tools: &Tools) -> Result<()> {
    build_with(tools, false)
}

pub fn build_with(tools: &Tools, has_threads: bool) -> Result<()> {
    let Tools { web, target } = tools;
    let (dist, built) =
        (web.current_dir().join("dist"), target.join("browser/wasm32-unknown-unknown/web"));
    web.remove_path(&dist)?;
    for (package, folder, name) in MODULES {
        cmd!(web, "cargo rustc --package tilescope-{package} --crate-type cdylib --profile web --target wasm32-unknown-unknown").run()?;
        bind(web, &built.join(format!("tilescope_{package}.wasm")), folder, name)?;
    }
    if has_threads {
        bind(web, &threads::build(tools)?, "app", "threaded")?;
        bundle_workers(web, &["threaded-worker"])?;
    }
    bundle(web, has_threads)?;
    copy_folder(web, Path::new("static"), &dist)?;
    standalone::build(web)?;
    web.copy_file("index.html", &dist)?;
    web.copy_file("LICENSE", dist.join("pkg"))?;
    web.copy_file("docs/javascript.md", dist.join("pkg/README.md"))?;
    Ok(cmd!(web, "mdbook build").run()?)
}

/// Puts a module, and the JavaScript that loads it, in a folder of the site.
fn bind(web: &Shell, module: &Path, folder: &str, name: &str) -> Result<()> {
    let out = Path::new("dist").join(folder);
    cmd!(web, "wasm-bindgen {module} --target web --out-dir {out} --out-name {name}").run()?;
    // Instances of one generic function compress well side by side, which saves a twentieth of the download.
    let bound = out.join(format!("{name}_bg.wasm"));
    Ok(cmd!(web, "npx wasm-opt --reorder-functions-by-name -O1 --strip-debug {bound} -o {bound}")
        .run()?)
}

fn esbuild(web: &Shell, entries: &[&str], flags: &[&str]) -> Result<()> {
    let entries = entries.iter().map(|entry| format!("web/glue/{entry}.ts"));
    let modules = [
        "--alias:#page=./dist/app/page.js",
        "--alias:#plain-engine=./dist/app/engine.js",
        "--alias:#threaded-engine=./dist/app/threaded.js",
        "--alias:#tokenizer=./dist/app/tokenizer.js",
    ];
    Ok(cmd!(web, "npx esbuild {entries...} --bundle --minify --format=esm --log-level=warning {modules...} {flags...}").run()?)
}

/// A worker is one classic script, so that a page of another origin, or on disk, can run it from a blob.
fn bundle_workers(web: &Shell, entries: &[&str]) -> Result<()> {
    let flags = [
        "--alias:#engine=./dist/pkg/tilescope.js",
        "--format=iife",
        "--define:import.meta.url=location.href",
        "--outdir=dist/app",
    ];
    esbuild(web, entries, &flags)
}

fn bundle(web: &Shell, has_threads: bool) -> Result<()> {
    let threads = format!("--define:HAS_THREADS={has_threads}");
    let flags = ["--splitting", "--loader:.css=text", &threads, "--outdir=dist/app"];
    esbuild(web, &["main", "embedded", "frame"], &flags)?;
    bundle_workers(web, &["worker", "full-worker"])?;
    esbuild(web, &["standalone"], &["--outdir=dist/app"])?;
    esbuild(web, &["tilescope-embed"], &["--outdir=dist"])?;
    Ok(cmd!(web, "npx esbuild web/glue/node.ts --log-level=warning --outdir=dist/pkg").run()?)
}

pub fn copy_folder(shell: &Shell, from: &Path, to: &Path) -> Result<()> {
    shell.create_dir(to)?;
    for entry in shell.read_dir(from)? {
        match entry.file_name().filter(|_| entry.is_dir()) {
            Some(name) => copy_folder(shell, &entry, &to.join(name))?,
            None => shell.copy_file(&entry, to)?,
        }
    }
    Ok(())
}
