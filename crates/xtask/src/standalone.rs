//! Builds `dist/standalone.html`: the whole playground in one file, with a place for a project.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;
use std::io::Read;
use xshell::Shell;

const CARRIED: [&str; 4] =
    ["app/page_bg.wasm", "app/full-worker.js", "pkg/tilescope_bg.wasm", "examples/gpt2_ln1.npz"];
const SCRIPT: &str = "dist/app/standalone.js";

pub fn build(web: &Shell) -> Result<()> {
    let mut files = String::new();
    for path in CARRIED {
        let mut packed = Vec::new();
        let bytes = web.read_binary_file(format!("dist/{path}"))?;
        GzEncoder::new(&bytes[..], Compression::best()).read_to_end(&mut packed)?;
        let text = BASE64_STANDARD.encode(packed);
        files += &format!("<script type=\"text/plain\" id=\"file:{path}\">{text}</script>\n");
    }
    let mut styles = String::new();
    for sheet in ["base", "layout", "panes"] {
        styles += &web.read_file(format!("static/styles/{sheet}.css"))?;
    }
    let icon = BASE64_STANDARD.encode(web.read_file("static/icon.svg")?);
    let page = web
        .read_file("web/standalone.html")?
        .replace(
            "{{styles}}",
            &styles.replace("../icon.svg", &format!("data:image/svg+xml;base64,{icon}")),
        )
        .replace("{{files}}", &files)
        .replace("{{script}}", &web.read_file(SCRIPT)?);
    web.remove_path(SCRIPT)?;
    Ok(web.write_file("dist/standalone.html", page)?)
}
