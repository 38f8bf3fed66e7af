use clap::{Args, Parser, Subcommand};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use tilescope::Settings;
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
        #[command(flatten)]
        job: Job,
        /// Write the outputs, by name. FP8 values are written as their uint8 bits
        #[arg(long, value_name = "F.npz")]
        outputs: Option<PathBuf>,
    },
    /// Plan a model without computing any values
    Plan(Job),
    /// Infer a model's shapes
    Shapes(Job),
    /// Compile every vertex in some C++ files, and list their fields
    Check {
        #[arg(value_name = "F.cpp", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        preprocessing: Preprocessing,
    },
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
    /// An .onnx, .onnxtxt or .torchscript file; or a .tilescope project, whose settings the options override
    pub model: PathBuf,
    /// Values by input name. With no values at all, the inputs get seeded random data
    #[arg(long, value_name = "F.npz")]
    pub inputs: Vec<PathBuf>,
    /// The value of one input; repeatable
    #[arg(long, value_name = "NAME=F.npy", value_parser = named::<PathBuf>)]
    pub input: Vec<(String, PathBuf)>,
    /// C++ source of the vertices that TileMap ops name; repeatable
    #[arg(long, value_name = "F.cpp")]
    pub codelets: Vec<PathBuf>,
    #[command(flatten)]
    pub preprocessing: Preprocessing,
    /// The size of a symbolic dimension; repeatable
    #[arg(long, value_name = "NAME=N", value_parser = named::<usize>)]
    dim: Vec<(String, usize)>,
    /// mk1, mk2, bow or c600 [default: mk2]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Tiles on each IPU [default: the target's]
    #[arg(long, value_name = "N")]
    tiles: Option<u32>,
    /// Number of IPUs [default: 1]
    #[arg(long, value_name = "N")]
    ipus: Option<u32>,
    /// Convert float weights and activations to float16. Inputs and outputs keep their types
    #[arg(long)]
    half: bool,
    /// With --half, make NormCE of each layer norm that it accepts: faster, but wrong where a row's mean dwarfs its deviation
    #[arg(long)]
    normce: bool,
    /// With --half, leave this node, or all nodes of this type, in float; repeatable
    #[arg(long, value_name = "NODE")]
    keep_float: Vec<String>,
    /// Give seeded random data to the inputs that have no value, although others have one
    #[arg(long)]
    random_inputs: bool,
    /// Accept TorchScript's tensor constants as they were printed, which may be rounded
    #[arg(long)]
    rounded_constants: bool,
    /// What float16 and FP8 overflow gives: nan, saturate or inf [default: nan]
    #[arg(long, value_name = "MODE")]
    overflow: Option<String>,
    /// Run the batch in this many equal pieces, in turn [default: 1]
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// Stop a loop that would make more trips than this [default: stop after a few seconds' work]
    #[arg(long, value_name = "N")]
    max_iterations: Option<u64>,
    /// Leave every op out of place
    #[arg(long)]
    no_inplace: bool,
    /// Also compute gradients: input grad:Y seeds output Y, and grad:X is returned for input X
    #[arg(long)]
    grad: bool,
    /// Plan with these choices: all or part of a report's `choices`
    #[arg(long, value_name = "F.json")]
    pub choices: Option<PathBuf>,
    /// Write the report
    #[arg(long, value_name = "F.json")]
    pub report: Option<PathBuf>,
    /// Put this tensor's tile mapping in the report; repeatable
    #[arg(long, value_name = "NAME")]
    mapping: Vec<String>,
    /// List every vertex in the report
    #[arg(long)]
    vertices: bool,
    /// Prove the plan sound with the plan checker, element by element
    #[arg(long)]
    pub verify: bool,
}

fn named<T: FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("it needs a name, `=` and a value")?;
    Ok((name.into(), value.parse().map_err(|fault| format!("`{value}`: {fault}"))?))
}

impl Command {
    /// The files that it is to write, each with its flag.
    pub fn destinations(&self) -> Vec<(&str, &Path)> {
        let (outputs, report) = match self {
            Self::Run { job, outputs } => (outputs.as_deref(), job.report.as_deref()),
            Self::Plan(job) | Self::Shapes(job) => (None, job.report.as_deref()),
            Self::Check { .. } => (None, None),
        };
        let flags = [("--outputs", outputs), ("--report", report)];
        flags.into_iter().filter_map(|(flag, path)| Some((flag, path?))).collect()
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
    /// Some settings, with those that were given in their place.
    pub fn settings(&self, mut settings: Settings) -> Settings {
        settings.target = self.target.clone().unwrap_or(settings.target);
        settings.tiles = self.tiles.or(settings.tiles);
        settings.ipus = self.ipus.unwrap_or(settings.ipus);
        settings.overflow = self.overflow.clone().unwrap_or(settings.overflow);
        settings.shards = self.shards.unwrap_or(settings.shards);
        settings.max_iterations = self.max_iterations.or(settings.max_iterations);
        settings.dims.extend(self.dim.iter().cloned());
        settings.half |= self.half;
        settings.normce |= self.normce;
        settings.keep_float.extend(self.keep_float.iter().cloned());
        settings.random_inputs |= self.random_inputs;
        settings.rounded_constants |= self.rounded_constants;
        settings.grad |= self.grad;
        settings.no_inplace |= self.no_inplace;
        settings
    }

    pub fn needs_half(&self) -> bool {
        self.normce || !self.keep_float.is_empty()
    }

    pub fn detail(&self) -> Detail {
        let mut detail = Detail::default();
        (detail.mapping, detail.vertices) = (self.mapping.clone(), self.vertices);
        detail
    }
}
