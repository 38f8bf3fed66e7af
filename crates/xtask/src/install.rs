//! Installs Tilescope in each way that users do, outside the checkout, and runs NormCE with it.

use crate::tools::{self, Tools};
use crate::{server, site};
use anyhow::{Result, ensure};
use std::path::Path;
use xshell::{Shell, cmd};

const CRATES: [&str; 5] =
    ["tilescope-machine", "tilescope-core", "tilescope-formats", "tilescope-codelet", "tilescope"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn test(native: &Shell, tools: &Tools) -> Result<()> {
    let (checkout, folder) = (native.current_dir(), native.create_temp_dir()?);
    let away = native.clone();
    away.change_dir(folder.path());
    away.set_var("CARGO_TARGET_DIR", tools.target.join("install"));
    away.copy_file(checkout.join("static/examples/normce-rows.onnxtxt"), ".")?;

    let url = format!("file://{}", checkout.display());
    cmd!(away, "cargo install --git {url} tilescope --root from-git").run()?;
    run_command(&away, "from-git")?;

    let packages = CRATES.iter().flat_map(|name| ["--package", name]);
    cmd!(native, "cargo package --no-verify --allow-dirty {packages...}").run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for name in CRATES {
        let archive = tools.target.join(format!("package/{name}-{VERSION}.crate"));
        cmd!(away, "tar -xzf {archive}").run()?;
        patches += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
    }
    // The unpacked crates stand in for the registry.
    away.write_file(".cargo/config.toml", patches)?;
    cmd!(away, "cargo install --path tilescope-{VERSION} --root from-crates").run()?;
    run_command(&away, "from-crates")?;
    use_library(&away)?;

    site::build(tools)?;
    let web = tools.web.clone();
    web.set_var("CHROMIUM", tools::chromium()?);
    use_package(&web, &checkout, folder.path())?;
    site::copy_folder(&web, Path::new("dist"), &folder.path().join("www/under/a/path"))?;
    let address = server::start(0, vec![("/", folder.path().join("www"))], false)?.address;
    cmd!(web, "node tests/expect-text.js {address}/under/a/path/ 'float16[1, 32, 768]'").run()?;
    println!("Every way to install works.");
    Ok(())
}

fn run_command(away: &Shell, root: &str) -> Result<()> {
    let program = away.current_dir().join(root).join("bin/tilescope");
    let printed = cmd!(away, "{program} run normce-rows.onnxtxt --tiles 12").read()?;
    ensure!(printed.contains("y: float16[1, 32, 768]"), "the command printed {printed}");
    Ok(())
}

fn use_library(away: &Shell) -> Result<()> {
    let dependency = format!("tilescope = {{ version = \"{VERSION}\", default-features = false }}");
    away.write_file(
        "user/Cargo.toml",
        format!("[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n"),
    )?;
    away.write_file(
        "user/src/main.rs",
        away.read_file(format!("tilescope-{VERSION}/examples/normce.rs"))?,
    )?;
    cmd!(away, "cargo run --manifest-path user/Cargo.toml").run()?;
    Ok(cmd!(away, "cargo doc --manifest-path user/Cargo.toml --package tilescope --no-deps")
        .run()?)
}

fn use_package(web: &Shell, checkout: &Path, folder: &Path) -> Result<()> {
    let (project, package, programs) =
        (web.clone(), checkout.join("dist/pkg"), checkout.join("node_modules/.bin"));
    site::copy_folder(web, Path::new("tests/install"), &folder.join("js"))?;
    project.change_dir(folder.join("js"));
    project.write_file("package.json", r#"{"private": true, "type": "module"}"#)?;
    cmd!(project, "npm pack {package}").run()?;
    cmd!(project, "npm install ./tilescope-{VERSION}.tgz").run()?;
    cmd!(project, "{programs}/tsc normalise.ts --strict --module nodenext --target esnext")
        .run()?;
    cmd!(project, "node node.js").run()?;
    cmd!(project, "{programs}/vite build").run()?;
    let address = server::start(0, vec![("/", folder.join("js/dist"))], false)?.address;
    Ok(cmd!(web, "node tests/expect-text.js {address}/ -1,1,-1,1").run()?)
}
