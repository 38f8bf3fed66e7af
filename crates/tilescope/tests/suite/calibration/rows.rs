//! Each published figure, beside our estimate for the same program.

use serde_json::{Value, json};
use tilescope::gallery::{Architecture, Sizes};
use tilescope::{Inputs, Report, Session, Settings, Source};

/// Both are times, in one unit: seconds, unless they are PopLibs' cycles.
#[derive(Clone, Debug)]
pub struct Row {
    pub name: String,
    pub ours: f64,
    pub theirs: f64,
    /// It was not looked at while the model of the machine was being made.
    pub is_held_out: bool,
}

impl Row {
    fn new(name: &str, ours: f64, theirs: f64) -> Self {
        Self { name: name.into(), ours, theirs, is_held_out: false }
    }

    pub fn factor(&self) -> f64 {
        (self.ours / self.theirs).max(self.theirs / self.ours)
    }
}

fn table<const N: usize>(name: &str) -> Vec<[String; N]> {
    let text = std::fs::read_to_string(crate::repository().join("tests/cases").join(name)).unwrap();
    let cells =
        |row: &str| row.split(',').map(String::from).collect::<Vec<_>>().try_into().unwrap();
    text.lines().skip(1).map(cells).collect()
}

fn report(text: &str, settings: Value) -> Report {
    let options = serde_json::from_value::<Settings>(settings).unwrap().options().unwrap();
    let model = Source::from_text(text).unwrap().model;
    let session =
        Session::new(model, tilescope::registry(Default::default()), options, &Inputs::new());
    Report::new(&session.unwrap(), &Default::default()).unwrap()
}

fn seconds(report: &Report, cycles: u64) -> f64 {
    cycles as f64 / report.target.as_ref().unwrap().clock_hertz
}

fn cycles(report: &Report) -> u64 {
    report.cycles.as_ref().unwrap().total
}

pub fn poplibs(kind: &str) -> Vec<Row> {
    let row = |[op, a, b, axes, target, tiles, theirs]: [String; 7]| {
        let (a, b, axes) = (a.replace('x', ","), b.replace('x', ","), axes.replace(' ', ","));
        let text = match (a.split_once(','), b.split_once(',')) {
            (Some((m, _)), Some((_, n))) => {
                format!(
                    "g (float16[{a}] a, float16[{b}] b, float16[{m}, {n}] c) => (y) {{ y = Gemm (a, b, c) }}"
                )
            }
            _ => format!(
                "g (float16[{a}] a) => (y) {{ axes = Constant <value_ints = [{axes}]> () y = {op} <keepdims = 0> (a, axes) }}"
            ),
        };
        let ours =
            cycles(&report(&text, json!({"target": target, "tiles": tiles.parse::<u32>().ok()})));
        Row::new(&text, ours as f64, theirs.parse().unwrap())
    };
    table("poplibs_cycles.csv")
        .into_iter()
        .filter(|row| row[0].starts_with(kind))
        .map(row)
        .collect()
}

/// One row in `every`. Each has its forward pass and its gradients.
pub fn convolutions(every: usize) -> Vec<Row> {
    let row = |cells: [String; 12]| {
        let target = cells[9].clone();
        let [op, batch, inputs, outputs, groups, field, kernel, stride, pads, _, tiles, theirs] =
            cells.map(|cell| {
                if cell.starts_with(char::is_numeric) { cell.replace('x', ",") } else { cell }
            });
        let x = format!("float16[{batch}, {inputs}, {field}] x");
        let window = format!("kernel_shape = [{kernel}], strides = [{stride}], pads = [{pads}]");
        let text = if op == "Conv" {
            let each = inputs.parse::<usize>().unwrap() / groups.parse::<usize>().unwrap();
            let w = format!("float16[{outputs}, {each}, {kernel}] w");
            format!("g ({x}, {w}) => (y) {{ y = Conv <group = {groups}, {window}> (x, w) }}")
        } else {
            format!("g ({x}) => (y) {{ y = {op} <{window}> (x) }}")
        };
        let settings = json!({"target": target, "tiles": tiles.parse::<u32>().ok(), "grad": true});
        Row::new(&text, cycles(&report(&text, settings)) as f64, theirs.parse().unwrap())
    };
    table("poplibs_convolutions.csv").into_iter().step_by(every).map(row).collect()
}

pub fn programs(is_wanted: impl Fn(&str) -> bool) -> Vec<Row> {
    let row = |[name, model, target, batch, dtype, share, value, _, _, held_out]: [String; 10]| {
        let rate: f64 = value.parse().unwrap();
        let mut settings = json!({"target": target, "partials": "half", "availableMemory": share.parse::<f64>().ok()});
        let (text, theirs) = match Architecture::named(&model) {
            Some(architecture) => {
                let batch = batch.parse().unwrap();
                let project = architecture.project(Sizes { batch, ..architecture.sizes }).unwrap();
                settings["weights"] = json!(project.settings.weights);
                settings["dims"] = json!(project.settings.dims);
                settings["half"] = json!(dtype != "float");
                settings["fp8"] = json!(dtype == "float8");
                (project.text, batch as f64 / rate)
            }
            None => {
                let [m, k, n] =
                    model.split('x').map(|size| size.parse().unwrap()).collect::<Vec<f64>>()[..]
                else {
                    panic!()
                };
                let text = format!(
                    "g ({dtype}[{m}, {k}] a, {dtype}[{k}, {n}] b) => (y) {{ y = MatMul (a, b) }}"
                );
                (text, 2.0 * m * k * n / (rate * 1e12))
            }
        };
        let report = report(&text, settings);
        assert!(report.memory.as_ref().unwrap().fits, "{name} ran on a real chip, so it fits");
        Row {
            is_held_out: held_out == "yes",
            ..Row::new(&name, seconds(&report, cycles(&report)), theirs)
        }
    };
    table("measured_rates.csv").into_iter().filter(|row| is_wanted(&row[0])).map(row).collect()
}

/// The seconds that a program's steps spend on anything but computing.
fn exchanging(text: &str, settings: Value) -> f64 {
    let report = report(text, settings);
    seconds(&report, report.steps.iter().map(|step| step.cycles - step.compute_cycles).sum())
}

/// For a tensor of floats to go from the first IPU's first tiles to another place.
fn moving(target: &str, ipus: u32, floats: usize, place: Value) -> f64 {
    let text = format!("g (float[{floats}] x) => (y) {{ a = Neg (x) y = Neg (a) }}");
    exchanging(
        &text,
        json!({"target": target, "ipus": ipus, "choices": {"a": {"ipu": 0}, "y": place}}),
    )
}

/// `docs/model.md` has the sources.
pub fn exchanges() -> Vec<Row> {
    let by_axis = |axis| json!({"layout": {"axis": axis}});
    let broadcast = exchanging(
        "g (float[1216] x, float s) => (y) { y = Add (x, s) }",
        json!({"target": "mk1", "choices": {"x": by_axis(0)}}),
    );
    let all_to_all = exchanging(
        "g (float[608, 608] a, float[608, 608] b) => (y) { y = Add (a, b) }",
        json!({"target": "mk1", "tiles": 608, "choices": {"a": by_axis(0), "b": by_axis(1)}}),
    );
    let to_ipu = |ipu: u32| moving("mk1", 16, 1, json!({"ipu": ipu}));
    // Each way carries half of what was measured in both together.
    let floats = 1 << 22;
    let at_full_rate = 32.0 * floats as f64 / (423.3e9 / 2.0);
    vec![
        Row::new(
            "one word to the next tile",
            moving("mk1", 1, 1, json!({"tiles": [1, 1]})),
            133e-9,
        ),
        Row::new("one word to all tiles", broadcast, 194e-9),
        Row::new("all to all of 608 tiles", all_to_all, 552e-9),
        Row::new("one word to another card", to_ipu(1), 524e-9),
        Row::new("one word within a card", to_ipu(1), 633e-9),
        Row::new("each further hop", (to_ipu(8) - to_ipu(1)) / 7.0, 160e-9),
        Row::new(
            "16 MiB to the next IPU",
            moving("mk2", 2, floats, json!({"ipu": 1})),
            at_full_rate,
        ),
    ]
}

/// Of one float on each tile, to one tile.
pub fn sums() -> Vec<Row> {
    let row = |(name, ipus, theirs): (&str, usize, f64)| {
        let text = format!("g (float[{}] x) => (y) {{ y = ReduceSum (x) }}", 1216 * ipus);
        let report =
            report(&text, json!({"target": "mk1", "ipus": ipus, "choices": {"x": {"layout": {}}}}));
        Row::new(name, seconds(&report, cycles(&report)), theirs)
    };
    [("a sum over one IPU", 1, 1970e-9), ("a sum over 16 IPUs", 16, 14510e-9)].map(row).into()
}
