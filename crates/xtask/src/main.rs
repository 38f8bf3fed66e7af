//! The project's chores. Each installs the tools that it lacks.

mod bench;
mod circles;
mod fuzz;
mod install;
mod records;
mod server;
mod site;
mod standalone;
mod threads;
mod tools;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::path::{Path, PathBuf};
use tools::Tools;
use xshell::{Shell, cmd};

const BROWSER_CRATES: [&str; 4] = ["web", "wasm", "worker", "tokenizer"];
/// A first run, saving and links: where browsers differ most.
const FIREFOX_TESTS: [&str; 2] = ["tests/page/arriving.test.js", "tests/page/saving.test.js"];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the page, and serve it on this machine
    Serve {
        #[arg(long, default_value_t = 8080)]
        port: u16,
        /// Also build the engine with threads, and send the headers that it needs
        #[arg(long)]
        threads: bool,
    },
    /// Build the static site in dist/, with the JavaScript package in dist/pkg/
    Dist {
        /// Also build the engine with threads, which a cross-origin isolated page takes
        #[arg(long)]
        threads: bool,
    },
    /// Build the site, and install the command with it inside
    Install,
    /// Run the linters and every test: native, wasm-pack's, and the built page in Chromium and Firefox
    Test,
    /// Build the engine with threads, and test it in Chromium
    TestThreads,
    /// Run the property tests with many seeds, many of the explorer's walks, and the fuzzers of our own readers
    Soak {
        /// How many seeds to try, after the one that `test` uses
        #[arg(long, default_value_t = 20)]
        seeds: u32,
        #[arg(long, default_value_t = 500)]
        walks: u32,
        /// For each reader
        #[arg(long, default_value_t = 1200)]
        fuzz_seconds: u32,
    },
    /// Fail if a file imports itself through others. `test` does this too
    Circles,
    /// Install the command, the library, the package and the site as users do, and run each. It is slow
    TestInstall,
    /// Run fuzz targets, from the project's own examples
    Fuzz {
        /// For each target
        #[arg(long, default_value_t = 600)]
        seconds: u32,
        /// [default: all]
        targets: Vec<String>,
    },
    /// Measure speed and memory, beside onnxruntime
    Bench(bench::Models),
    /// Compare our estimates with published figures, and draw the manual's plot
    Calibrate,
    /// Record the report and the outputs of every example and case
    Record {
        into: PathBuf,
        /// More folders of cases
        cases: Vec<PathBuf>,
        /// The command to record [default: a release build of this checkout]
        #[arg(long)]
        binary: Option<PathBuf>,
    },
    /// List what differs between two records. Fails if an output's bits, or a refusal, do
    Diff { before: PathBuf, after: PathBuf },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?);
    let install = || Tools::install(&shell);
    match task {
        Task::Record { into, cases, binary } => records::record(&shell, &into, &cases, binary),
        Task::Diff { before, after } => records::diff(&shell, &before, &after),

        Task::Dist { threads } => site::build_with(&install()?, threads),
        Task::Install => {
            site::build(&install()?)?;
            // Cargo cannot see that a site has appeared since the last build.
            cmd!(shell, "cargo clean --release --package tilescope").run()?;
            Ok(cmd!(shell, "cargo install --path crates/tilescope").run()?)
        }
        Task::Serve { port, threads } => {
            site::build_with(&install()?, threads)?;
            let server =
                server::start(port, vec![("/", shell.current_dir().join("dist"))], threads)?;
            println!("Tilescope is at {}/", server.address);
            server.wait()
        }
        Task::Test => {
            let tools = install()?;
            lint(&shell, &tools)?;
            test(&shell, &tools)
        }
        Task::TestThreads => {
            let tools = install()?;
            site::build_with(&tools, true)?;
            Ok(with_site(&tools, |web| cmd!(web, "node --test tests/threads/").run())??)
        }
        Task::Soak { seeds, walks, fuzz_seconds } => {
            soak(&shell, seeds, walks)?;
            fuzz::run(&shell, fuzz_seconds, &fuzz::OWN_READERS.map(String::from))
        }
        Task::Calibrate => {
            let every_row = ["--test", "suite", "every_row", "--", "--ignored", "--nocapture"];
            Ok(native_tests(&shell).args(every_row).run()?)
        }
        Task::Circles => circles::refuse(&shell.current_dir()),
        Task::TestInstall => install::test(&shell, &install()?),
        Task::Fuzz { seconds, targets } => fuzz::run(&shell, seconds, &targets),
        Task::Bench(models) => {
            let tools = install()?;
            let folder = tools.web.create_temp_dir()?;
            let arguments = bench::prepare(&shell, &tools, &models, folder.path())?;
            Ok(with_site(&tools, |web| cmd!(web, "node tests/bench/run.js {arguments...}").run())??)
        }
    }
}

/// Serves the site under a sub-path, as a host may, and tells the browser tests where it is.
fn with_site<T>(tools: &Tools, work: impl FnOnce(&Shell) -> T) -> Result<T> {
    let (web, root) = (tools.web.clone(), tools.web.current_dir());
    let peer = root.join("node_modules/onnxruntime-web/dist");
    let folders = vec![
        ("/some/path/", root.join("dist")),
        ("/bench/", root.join("tests/bench")),
        ("/peer/", peer),
    ];
    for (variable, isolates) in [("TILESCOPE_URL", false), ("TILESCOPE_ISOLATED_URL", true)] {
        let server = server::start(0, folders.clone(), isolates)?;
        web.set_var(variable, format!("{}/some/path/", server.address));
    }
    web.set_var("CHROMIUM", tools::chromium()?);
    Ok(work(&web))
}

fn lint(native: &Shell, Tools { web, .. }: &Tools) -> Result<()> {
    cmd!(web, "cargo fmt --all --check").run()?;
    circles::refuse(&native.current_dir())?;
    cmd!(
        native,
        "cargo clippy --workspace --exclude tilescope-web --all-targets -- --deny warnings"
    )
    .run()?;
    let packages = BROWSER_CRATES.map(|name| format!("--package=tilescope-{name}"));
    cmd!(web, "cargo clippy {packages...} --target wasm32-unknown-unknown --features tilescope-wasm/threads --all-targets -- --deny warnings").run()?;
    cmd!(web, "npx oxlint --deny-warnings web/glue tests").run()?;

    // The core is `#![no_std]`, so it can reach `std` only through a dependency's feature.
    cmd!(native, "cargo check --package tilescope-core --no-default-features").run()?;
    let features = cmd!(native, "cargo tree --package tilescope-core --edges normal,no-proc-macro --prefix none --format '{p} [{f}]'").read()?;
    let uses_std = |line: &&str| line.split(['[', ']', ',']).any(|feature| feature == "std");
    let offenders: Vec<_> = features.lines().filter(uses_std).collect();
    ensure!(
        offenders.is_empty(),
        "the core must not need std, but these turn it on: {offenders:?}"
    );
    Ok(())
}

/// Always of the same packages, so that every use shares one build.
fn native_tests(native: &Shell) -> xshell::Cmd<'_> {
    let excluded = BROWSER_CRATES.map(|name| format!("--exclude=tilescope-{name}"));
    cmd!(native, "cargo test --workspace {excluded...}")
}

fn soak(native: &Shell, seeds: u32, walks: u32) -> Result<()> {
    for seed in (2..).take(seeds as usize) {
        let tests = native_tests(native).args(["--tests", "--quiet"]).env("SEED", seed.to_string());
        tests.run().with_context(|| format!("SEED={seed} cargo test repeats this"))?;
    }
    let walk = native_tests(native).args(["--test", "playground", "walk"]);
    Ok(walk.env("WALKS", walks.to_string()).run()?)
}

fn test(native: &Shell, tools: &Tools) -> Result<()> {
    let web = &tools.web;
    native_tests(native).run()?;
    // The tests built these. `cargo run` would choose other features, and build everything again.
    let built = |name: &str| {
        tools.target.join("debug").join(format!("{name}{}", std::env::consts::EXE_SUFFIX))
    };
    for example in ["examples/normce", "examples/custom_op"].map(built) {
        cmd!(native, "{example}").run()?;
    }
    let driver = tools::chromium_driver()?;
    cmd!(
        web,
        "wasm-pack test --headless --chrome --chromedriver {driver} --mode no-install crates/wasm"
    )
    .run()?;

    site::build(tools)?;
    cmd!(web, "npx tsc").run()?;
    let command = built("tilescope");
    let firefox = tools::firefox()?;
    Ok(with_site(tools, |web| {
        let page_tests =
            || cmd!(web, "node --test --test-concurrency=2").env("TILESCOPE", &command);
        page_tests().arg("tests/page/").env("TILESCOPE_BROWSER", "chromium").run()?;
        page_tests()
            .args(FIREFOX_TESTS)
            .env("TILESCOPE_BROWSER", "firefox")
            .env("FIREFOX", firefox)
            .run()
    })??)
}
