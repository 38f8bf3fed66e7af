//! `sweep`: a plan for each combination of the listed tiles, IPUs and sizes.

use crate::arguments::Job;
use crate::context::Context;
use crate::progress::Progress;
use crate::table;
use crate::work::Work;
use tilescope::report::Rates;
use tilescope::{Diagnostic, Options, Refusal, ensure};
use tilescope_core::diagnostic::byte_size;
use tilescope_core::session::{self, Compiled};
use tilescope_core::tiles::Timeline;

const MOST_PLANS: usize = 10_000;
const FIGURES: [&str; 6] = [
    "fits",
    "fullest_tile_bytes",
    "cycles",
    "exchanged_bytes",
    "latency_seconds",
    "samples_per_second",
];
const TABLE_FIGURES: [&str; 6] =
    ["fits", "fullest tile", "estimated cycles", "exchanged", "latency, µs", "samples a second"];

fn figures(compiled: &Compiled, is_csv: bool) -> [String; 6] {
    let tally = compiled.plan.assumed_tally();
    let timeline = Timeline::new(&compiled.plan, &tally);
    let Rates { latency_seconds, samples_per_second, .. } = Rates::new(compiled, &timeline);
    let size = |bytes: u64| if is_csv { bytes.to_string() } else { byte_size(bytes) };
    [
        if compiled.plan.fits() { "yes" } else { "no" }.into(),
        size(compiled.needed_bytes()),
        timeline.cycles.total().to_string(),
        size(timeline.exchanged_bytes),
        if is_csv { latency_seconds.to_string() } else { format!("{:.1}", latency_seconds * 1e6) },
        format!("{samples_per_second:.1}"),
    ]
}

fn plan(work: &Work, options: &Options) -> Result<Compiled, Refusal> {
    let (graph, _) = session::rewrite(&work.model, &work.registry, options, &work.inputs)?;
    Ok(Compiled::new(graph, options)?)
}

fn as_csv(heads: &[&str], rows: &[Vec<String>]) -> csv::Result<Vec<String>> {
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    writer.write_record(heads)?;
    rows.iter().try_for_each(|row| writer.write_record(row))?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).lines().map(String::from).collect())
}

pub fn execute(job: &Job, is_csv: bool, work: &Work, context: &mut Context) -> Result<(), Refusal> {
    ensure!(
        job.report.is_none() && job.top.is_none() && job.why.is_empty(),
        "`sweep` makes many plans, so it takes no --report, --top or --why"
    );
    let count = job.flags.combination_count();
    ensure!(count <= MOST_PLANS, "{count} plans is past the limit of {MOST_PLANS}");
    let progress = Progress::new("planning");
    progress.begin("planning", Some(count));
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    let mut all_fit = true;
    for flags in job.flags.combinations() {
        let settings = flags.over(work.settings.clone());
        let mut options = work.options.clone();
        options.target = settings.options()?.target;
        options
            .dims
            .iter_mut()
            .for_each(|(name, size)| *size = *settings.dims.get(name).unwrap_or(size));
        let machine =
            [options.target.tiles_per_ipu(), options.target.ipus()].map(|count| count.to_string());
        let mut row: Vec<_> =
            machine.into_iter().chain(options.dims.values().map(usize::to_string)).collect();
        match plan(work, &options) {
            Ok(compiled) => {
                all_fit &= compiled.plan.fits();
                row.extend(figures(&compiled, is_csv));
            }
            Err(Refusal(own)) => {
                faults.extend(
                    own.into_iter().filter(|fault| !faults.contains(fault)).collect::<Vec<_>>(),
                );
                row.extend(["refused", "", "", "", "", ""].map(String::from));
            }
        }
        rows.push(row);
        progress.reach(rows.len());
    }
    progress.end();
    // A spreadsheet must not take a dimension's name for a formula.
    let plain = |name: &String| {
        if is_csv && !name.starts_with(char::is_alphabetic) {
            format!("'{name}")
        } else {
            name.clone()
        }
    };
    let dims: Vec<_> = work.options.dims.keys().map(plain).collect();
    let heads = ["tiles", "ipus"].into_iter().chain(dims.iter().map(String::as_str));
    let heads: Vec<_> = heads.chain(if is_csv { FIGURES } else { TABLE_FIGURES }).collect();
    context.print(&match is_csv {
        true => as_csv(&heads, &rows).map_err(Diagnostic::error)?,
        false => table::lines(&heads, 0, rows),
    });
    if !faults.is_empty() {
        return Err(Refusal(faults));
    }
    ensure!(
        all_fit || !job.require_fit,
        "some of the programs do not fit, and --require-fit asks that they do"
    );
    Ok(())
}
