use crate::flags::Flags;
use clap::{Args, Parser, Subcommand};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tilescope::images::Preparation;
use tilescope::report::Detail;

/// An emulated Graphcore IPU: values, tile mappings, exchange, memory and estimated cycles.
#[derive(Parser)]
#[command(name = "tilescope", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Plan a model, and compute its outputs
    Run {
        /// Write the outputs, by name. FP8 values are written as their uint8 bits
        #[arg(long, value_name = "F.npz")]
        outputs: Option<PathBuf>,
        #[command(flatten)]
        job: Job,
    },
    /// Plan a model without computing any values
    Plan(Job),
    /// Infer a model's shapes
    Shapes(Job),
    /// Search for the mapping that makes a model fastest
    Tune(Tuning),
    /// Find the fewest IPUs on which a model fits, or the largest size that does
    Fit {
        /// Keep the machine, and find the largest size of this symbolic dimension
        #[arg(long, value_name = "DIM")]
        largest: Option<String>,
        #[command(flatten)]
        job: Job,
    },
    /// Plan over lists of tiles, IPUs and sizes, as in --tiles 64,256 --dim batch=1,2,4
    Sweep {
        /// Print CSV, and not a table
        #[arg(long)]
        csv: bool,
        #[command(flatten)]
        job: Job,
    },
    /// Show what changed between two reports, by op
    Diff(Comparison),
    /// Decode greedily with a language model, whose cache stays on the tiles
    Generate(Generation),
    /// Open the playground on a model, served from this command to this machine alone
    View {
        /// [default: any that is free]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
        #[command(flatten)]
        job: Job,
    },
    /// Compile every vertex in some C++ files, and list their fields
    Check {
        #[arg(value_name = "F.cpp", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        preprocessing: Preprocessing,
    },
}

#[derive(Args)]
pub struct Tuning {
    /// Write the choices, for --choices. The file always holds the best so far, so Ctrl+C loses nothing
    #[arg(long, value_name = "F.json")]
    pub save: Option<PathBuf>,
    /// Stop after this long
    #[arg(long, value_name = "S", default_value = "60", value_parser = seconds, conflicts_with = "trials")]
    pub seconds: Duration,
    /// Stop after this many trials, which gives the same result each time for one --seed
    #[arg(long, value_name = "N")]
    pub trials: Option<usize>,
    #[command(flatten)]
    pub job: Job,
}

#[derive(Args)]
pub struct Comparison {
    #[arg(value_name = "A.json")]
    pub before: PathBuf,
    #[arg(value_name = "B.json")]
    pub after: PathBuf,
    /// Exit 1 if B's cycles, or its fullest tile, are more than this much above A's
    #[arg(long, value_name = "P%", value_parser = percentage)]
    pub fail_above: Option<f64>,
}

#[derive(Args)]
pub struct Generation {
    /// How many new tokens to make
    #[arg(long, value_name = "N")]
    pub tokens: usize,
    /// How many tokens the cache holds [default: the prompt and the new tokens]
    #[arg(long, value_name = "N")]
    pub cache: Option<usize>,
    /// The prompt as text. Or give its tokens as --input input_ids=F.npy
    #[arg(long, value_name = "TEXT", requires = "tokenizer", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// The model's tokenizer, to read the prompt and to print the words
    #[arg(long, value_name = "tokenizer.json")]
    pub tokenizer: Option<PathBuf>,
    /// Write the new tokens, as `tokens`
    #[arg(long, value_name = "F.npz")]
    pub outputs: Option<PathBuf>,
    #[command(flatten)]
    pub job: Job,
}

#[derive(Args)]
pub struct Preprocessing {
    /// Define a macro for the C++; repeatable
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub define: Vec<String>,
    /// Undefine a macro, such as __IPU__; repeatable
    #[arg(short = 'U', value_name = "NAME")]
    pub undefine: Vec<String>,
    /// Look for headers in this folder too; repeatable
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Job {
    /// An .onnx, .onnxtxt or .torchscript file; a .tilescope project, whose settings the options override; or gallery:NAME, such as gallery:bert-base
    pub model: PathBuf,
    /// Values by input name. With no values at all, the inputs get seeded random data
    #[arg(long, value_name = "F.npz")]
    pub inputs: Vec<PathBuf>,
    /// The value of one input: an .npy file, or a PNG or JPEG image; repeatable
    #[arg(long, value_name = "NAME=F.npy", value_parser = named)]
    pub input: Vec<(String, PathBuf)>,
    /// C++ source of the vertices that TileMap ops name; repeatable
    #[arg(long, value_name = "F.cpp")]
    pub codelets: Vec<PathBuf>,
    #[command(flatten)]
    pub preprocessing: Preprocessing,
    #[command(flatten)]
    pub flags: Flags,
    /// Plan with these choices: all or part of a report's `choices`
    #[arg(long, value_name = "F.json")]
    pub choices: Option<PathBuf>,
    /// Write the report. With -, it goes to the standard output, and all else to the standard error
    #[arg(long, value_name = "F.json")]
    pub report: Option<PathBuf>,
    /// Put this tensor's tile mapping in the report, or with no --report print it; repeatable
    #[arg(long, value_name = "NAME")]
    mapping: Vec<String>,
    /// List every vertex in the report
    #[arg(long)]
    vertices: bool,
    /// Print the N costliest ops
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Print an op's steps, its reasons and its alternatives; repeatable
    #[arg(long, value_name = "NODE")]
    pub why: Vec<String>,
    /// Exit 1 if the program does not fit
    #[arg(long)]
    pub require_fit: bool,
    /// Prove the plan sound with the plan checker, element by element
    #[arg(long)]
    pub verify: bool,
    #[command(flatten, next_help_heading = "Handing it on")]
    pub handing: Handing,
    #[command(flatten, next_help_heading = "Images")]
    pub preparation: Preparation,
}

#[derive(Args)]
pub struct Handing {
    /// Write one file that shows this plan in a browser, with no server and no network
    #[arg(long, value_name = "F.html")]
    pub html: Option<PathBuf>,
    /// Print a link to this plan, in the playground at this address
    #[arg(long, value_name = "SITE")]
    pub link: Option<String>,
    /// Put the weights and the inputs' values in that page or link too
    #[arg(long)]
    pub with_values: bool,
    /// Write a project, with the weights and the inputs' values
    #[arg(long, value_name = "F.tilescope")]
    pub project: Option<PathBuf>,
    /// Write the timeline, for Perfetto
    #[arg(long, value_name = "F.json")]
    pub trace: Option<PathBuf>,
}

impl Handing {
    pub fn needs_project(&self) -> bool {
        self.html.is_some() || self.link.is_some() || self.project.is_some()
    }
}

fn named(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("it needs a name, `=` and a value")?;
    Ok((name.into(), path.into()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("it must be a number of seconds")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number.filter(|&number: &f64| number >= 0.0).ok_or("it must be 0% or more, as in 2%")
}

impl Command {
    pub fn job(&self) -> Option<&Job> {
        match self {
            Self::Run { job, .. }
            | Self::Plan(job)
            | Self::Shapes(job)
            | Self::Tune(Tuning { job, .. })
            | Self::Fit { job, .. }
            | Self::Sweep { job, .. }
            | Self::View { job, .. }
            | Self::Generate(Generation { job, .. }) => Some(job),
            Self::Check { .. } | Self::Diff(_) => None,
        }
    }

    /// The files that it is to write, each with its flag.
    pub fn destinations(&self) -> Vec<(&str, &Path)> {
        let own = match self {
            Self::Run { outputs, .. } | Self::Generate(Generation { outputs, .. }) => {
                ("--outputs", outputs.as_deref())
            }
            Self::Tune(tuning) => ("--save", tuning.save.as_deref()),
            _ => ("", None),
        };
        let job = self.job().filter(|job| !job.prints_report());
        let flags = [own, ("--report", job.and_then(|job| job.report.as_deref()))];
        let handed = self.job().into_iter().flat_map(|Job { handing, .. }| {
            let files = [
                ("--html", &handing.html),
                ("--project", &handing.project),
                ("--trace", &handing.trace),
            ];
            files.map(|(flag, path)| (flag, path.as_deref()))
        });
        flags.into_iter().chain(handed).filter_map(|(flag, path)| Some((flag, path?))).collect()
    }
}

impl Preprocessing {
    /// As a project keeps them.
    pub fn flags(&self) -> String {
        let defined = self.define.iter().map(|name| format!(" -D{name}"));
        defined.chain(self.undefine.iter().map(|name| format!(" -U{name}"))).collect()
    }
}

impl Job {
    pub fn prints_report(&self) -> bool {
        self.report.as_deref() == Some(Path::new("-"))
    }

    pub fn detail(&self) -> Detail {
        let mut detail = Detail::default();
        detail.mapping = self.mapping.clone();
        detail.vertices = self.vertices;
        detail
    }
}
