//! Finds the tools that the browser build needs, and installs missing ones in a cache folder.

use anyhow::{Context, Result, bail};
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use wait_timeout::ChildExt;
use xshell::{Shell, cmd};

const TARGET: &str = "wasm32-unknown-unknown";
/// The oldest Rust for which conda-forge has the wasm target.
const CONDA_RUST: &str = "1.96.0";
/// Debian's, 153, does not tell Playwright of a download from a blob.
const CONDA_FIREFOX: &str = "157";
/// Without a route to its server, rustup waits for ever.
const RUSTUP_PATIENCE: Duration = Duration::from_secs(45);

pub struct Tools {
    /// A shell whose `cargo` can build for the browser.
    pub web: Shell,
    /// Where native builds go.
    pub target: PathBuf,
}

impl Tools {
    pub fn install(native: &Shell) -> Result<Self> {
        let (web, prefix) = (native.clone(), cache_folder()?.join("toolchain"));
        let target =
            native.current_dir().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
        let path = env::var_os("PATH").unwrap_or_default();
        web.set_var(
            "PATH",
            env::join_paths([prefix.join("bin")].into_iter().chain(env::split_paths(&path)))?,
        );
        // The two shells may have different compilers, which would keep undoing each other's work.
        web.set_var("CARGO_TARGET_DIR", target.join("browser"));
        web.set_var("CARGO", "cargo");
        let has = |program: &str| which::which_in(program, web.var_os("PATH"), ".").is_ok();
        let from_conda = |packages: &[String]| conda_install(&web, &prefix, packages);

        if !has_target(&web) && !rustup_adds_target()? {
            from_conda(&[format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")])?;
        }
        if !has("npm") {
            from_conda(&["nodejs".into()])?;
        }
        // Programs built by cargo have a folder of their own: conda will not create its own over one.
        let built = cache_folder()?.join("cargo");
        web.set_var(
            "PATH",
            env::join_paths(
                [built.join("bin")].into_iter().chain(env::split_paths(&web.var("PATH")?)),
            )?,
        );
        for program in ["wasm-pack", "mdbook"] {
            if !has(program) && from_conda(&[program.into()]).is_err() {
                cargo_install(&web, program)?;
            }
        }
        let package = cmd!(native, "cargo pkgid wasm-bindgen").quiet().read()?;
        let version = package.rsplit('@').next().unwrap_or_default();
        if !cmd!(web, "wasm-bindgen --version")
            .quiet()
            .read()
            .is_ok_and(|found| found.ends_with(version))
        {
            cargo_install(&web, &format!("wasm-bindgen-cli@{version}"))?;
        }
        let (lock, stamp) =
            (native.read_file("package-lock.json")?, "node_modules/.installed-lock");
        if native.read_file(stamp).ok().as_ref() != Some(&lock) {
            cmd!(web, "npm ci --ignore-scripts").run()?;
            native.write_file(stamp, lock)?;
        }
        Ok(Self { web, target })
    }
}

/// A shell whose Rust has its library's source. It is always one version, as unstable flags change.
pub fn with_rust_source(web: &Shell) -> Result<Shell> {
    let prefix = cache_folder()?.join(format!("rust-source-{CONDA_RUST}"));
    if !prefix.join("lib/rustlib/src").is_dir() {
        let packages = ["rust", "rust-src"].map(|name| format!("{name}={CONDA_RUST}"));
        conda_install(web, &prefix, &packages)?;
    }
    let shell = web.clone();
    let path = web.var("PATH")?;
    let folders = [prefix.join("bin")].into_iter().chain(env::split_paths(&path));
    shell.set_var("PATH", env::join_paths(folders)?);
    Ok(shell)
}

fn conda_install(shell: &Shell, prefix: &Path, packages: &[String]) -> Result<()> {
    let is_there = |program: &&str| which::which_in(program, shell.var_os("PATH"), ".").is_ok();
    let installer = ["micromamba", "mamba", "conda"].into_iter().find(is_there);
    let installer = installer.with_context(|| {
        format!("please install {packages:?}, or micromamba so that they can be fetched")
    })?;
    let verb = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
    Ok(cmd!(shell, "{installer} {verb} --yes --quiet --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?)
}

/// A program's newest dependencies may need a newer Rust, and a mirror may lack its locked ones.
pub fn cargo_install(shell: &Shell, package: &str) -> Result<()> {
    let root = cache_folder()?.join("cargo");
    let install = || cmd!(shell, "cargo install --force --root {root} {package}");
    Ok(install().arg("--locked").run().or_else(|_| install().run())?)
}

pub fn cache_folder() -> Result<PathBuf> {
    let home_cache = || Some(env::home_dir()?.join(".cache"));
    Ok(env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(home_cache)
        .context("there is no home folder")?
        .join("tilescope"))
}

fn has_target(shell: &Shell) -> bool {
    cmd!(shell, "rustc --print target-libdir --target {TARGET}")
        .quiet()
        .read()
        .is_ok_and(|folder| shell.path_exists(folder))
}

fn rustup_adds_target() -> Result<bool> {
    eprintln!("$ rustup target add {TARGET}");
    let Ok(mut rustup) =
        Command::new("rustup").args(["target", "add", TARGET]).stdin(Stdio::null()).spawn()
    else {
        return Ok(false);
    };
    if let Some(status) = rustup.wait_timeout(RUSTUP_PATIENCE)? {
        return Ok(status.success());
    }
    eprintln!("rustup did not finish, so Rust comes from conda-forge instead");
    rustup.kill()?;
    rustup.wait()?;
    Ok(false)
}

/// The program that the variable names, or the first of `names` on the path. As root on Debian, a
/// missing one is installed.
fn system_program(variable: &str, names: &[&str], package: &str) -> Result<PathBuf> {
    let find = || {
        env::var_os(variable)
            .map(PathBuf::from)
            .or_else(|| names.iter().find_map(|name| which::which(name).ok()))
    };
    let shell = Shell::new()?;
    if find().is_none()
        && cmd!(shell, "id -u").quiet().read().is_ok_and(|id| id == "0")
        && which::which("apt-get").is_ok()
    {
        cmd!(shell, "apt-get update").run()?;
        cmd!(shell, "apt-get install --yes {package}")
            .env("DEBIAN_FRONTEND", "noninteractive")
            .run()?;
    }
    match find() {
        Some(program) => Ok(program),
        None => bail!("please install {package}, or put its path in {variable}"),
    }
}

pub fn chromium() -> Result<PathBuf> {
    system_program("CHROMIUM", &["chromium", "chromium-browser", "google-chrome"], "chromium")
}

pub fn chromium_driver() -> Result<PathBuf> {
    chromium()?;
    system_program("CHROMEDRIVER", &["chromedriver"], "chromium-driver")
}

/// The one that `FIREFOX` names, or else conda-forge's. That needs GTK, which comes with Chromium.
pub fn firefox() -> Result<PathBuf> {
    if let Some(program) = env::var_os("FIREFOX") {
        return Ok(program.into());
    }
    let prefix = cache_folder()?.join(format!("firefox-{CONDA_FIREFOX}"));
    let program = prefix.join("bin/firefox");
    if !program.exists() {
        conda_install(&Shell::new()?, &prefix, &[format!("firefox={CONDA_FIREFOX}")])
            .context("Firefox was not installed; FIREFOX may name one that you have")?;
    }
    Ok(program)
}
