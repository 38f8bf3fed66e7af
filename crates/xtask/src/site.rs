//! Builds `dist/`.

use crate::standalone;
use crate::tools::Tools;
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

pub fn build(Tools { web, target }: &Tools) -> Result<()> {
    let (dist, built) =
        (web.current_dir().join("dist"), target.join("browser/wasm32-unknown-unknown/web"));
    web.remove_path(&dist)?;
    for (package, folder, name) in MODULES {
        cmd!(web, "cargo rustc --package tilescope-{package} --crate-type cdylib --profile web --target wasm32-unknown-unknown").run()?;
        let (module, out) = (built.join(format!("tilescope_{package}.wasm")), dist.join(folder));
        cmd!(web, "wasm-bindgen {module} --target web --out-dir {out} --out-name {name}").run()?;
        // Instances of one generic function compress well side by side, which saves a twentieth of the download.
        let bound = out.join(format!("{name}_bg.wasm"));
        cmd!(web, "npx wasm-opt --reorder-functions-by-name -O1 --strip-debug {bound} -o {bound}")
            .run()?;
    }
    bundle(web)?;
    copy_folder(web, Path::new("static"), &dist)?;
    standalone::build(web)?;
    web.copy_file("index.html", &dist)?;
    web.copy_file("LICENSE", dist.join("pkg"))?;
    web.copy_file("docs/javascript.md", dist.join("pkg/README.md"))?;
    Ok(cmd!(web, "mdbook build").run()?)
}

fn bundle(web: &Shell) -> Result<()> {
    let esbuild = |entries: &[&str], flags: &[&str]| {
        let entries = entries.iter().map(|entry| format!("web/glue/{entry}.ts"));
        let modules = [
            "--alias:#page=./dist/app/page.js",
            "--alias:#plain-engine=./dist/app/engine.js",
            "--alias:#tokenizer=./dist/app/tokenizer.js",
        ];
        cmd!(web, "npx esbuild {entries...} --bundle --minify --format=esm --log-level=warning {modules...} {flags...}").run()
    };
    esbuild(
        &["main", "embedded", "frame"],
        &["--splitting", "--loader:.css=text", "--outdir=dist/app"],
    )?;
    // A worker is one classic script, so that a page of another origin, or on disk, can run it from a blob.
    esbuild(
        &["worker", "full-worker"],
        &[
            "--alias:#engine=./dist/pkg/tilescope.js",
            "--format=iife",
            "--define:import.meta.url=location.href",
            "--outdir=dist/app",
        ],
    )?;
    esbuild(&["standalone"], &["--outdir=dist/app"])?;
    esbuild(&["tilescope-embed"], &["--outdir=dist"])?;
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
