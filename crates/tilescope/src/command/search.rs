//! `tune` and `fit`. Each ends as `plan` would, with what it has found.

use crate::arguments::{Job, Tuning};
use crate::context::Context;
use crate::planning::{self, Goal};
use crate::progress::Progress;
use crate::work::Work;
use crate::{table, writing};
use std::time::{Duration, Instant};
use tilescope::{Options, Refusal, Result};
use tilescope_core::diagnostic::counted;
use tilescope_core::session::{self, Improvement, Trials, Tuner};

fn saving(tuner: &Tuner) -> String {
    let saved = 100.0 * (1.0 - tuner.cycles() as f64 / tuner.first_cycles.max(1) as f64);
    format!(
        "an estimated {} cycles, from {}: {saved:.1}% fewer, after {}",
        tuner.cycles(),
        tuner.first_cycles,
        counted(tuner.trials, "trial")
    )
}

fn improvement_row(Improvement { names, before, after, gain }: Improvement) -> Vec<String> {
    let ops = match names.len() {
        1 => names[0].clone(),
        count => format!("{} and {} like it", names[0], count - 1),
    };
    vec![ops, before, after, gain.to_string()]
}

pub fn tune(tuning: &Tuning, mut work: Work, context: &mut Context) -> Result<(), Refusal> {
    let start = Instant::now();
    let save = |tuner: &Tuner| -> Result<()> {
        let write = |path| {
            writing::write(path, |file| Ok(serde_json::to_writer_pretty(file, &tuner.choices())?))
        };
        tuning.save.as_deref().map_or(Ok(()), write)
    };
    let progress = Progress::new("planning");
    let (graph, _) = session::rewrite(&work.model, &work.registry, &work.options, &work.inputs)?;
    let mut tuner = Tuner::new(graph, &work.options)?;
    // The last plan takes about as long as the first.
    let ending = 2 * start.elapsed();
    let mut slowest = Duration::ZERO;
    let is_stream = tuning.save.as_deref().is_some_and(writing::is_stream);
    while tuner.has_work()
        && tuning
            .trials
            .map_or(start.elapsed() + slowest + ending < tuning.seconds, |most| tuner.trials < most)
    {
        progress.begin(saving(&tuner), None);
        let trial = Instant::now();
        if tuner.try_once() && !is_stream {
            save(&tuner)?;
        }
        slowest = slowest.max(trial.elapsed());
    }
    progress.end();
    save(&tuner)?;
    context.print(&[format!("tuned     {}", saving(&tuner))]);
    let rows: Vec<_> = tuner.improvements().into_iter().map(improvement_row).collect();
    if !rows.is_empty() {
        context.print(&table::lines(&["op", "before", "now", "cycles gained"], 3, rows));
    }
    work.options.choices = tuner.choices();
    drop(tuner);
    planning::plan(&tuning.job, work, Goal::Plan, context)
}

/// The flags that `fit` chooses.
fn flags(options: &Options, largest: Option<&str>) -> String {
    let size = largest.and_then(|name| Some(format!(" --dim {name}={}", options.dims.get(name)?)));
    let shards = (options.shards > 1).then(|| format!(" --shards {}", options.shards));
    format!(
        "--ipus {}{}{}",
        options.target.ipus(),
        shards.unwrap_or_default(),
        size.unwrap_or_default()
    )
}

pub fn fit(
    job: &Job,
    largest: Option<&str>,
    mut work: Work,
    context: &mut Context,
) -> Result<(), Refusal> {
    let progress = Progress::new("planning");
    let watch =
        |options: &Options| progress.begin(format!("trying {}", flags(options, largest)), None);
    let mut trials = Trials::new(&work.model, &work.registry, &work.inputs);
    trials.watch = &watch;
    work.options = match largest {
        Some(dimension) => trials.largest(&work.options, dimension)?,
        None => trials.fewest_ipus(&work.options)?,
    };
    progress.end();
    context.print(&[format!("it fits   with {}", flags(&work.options, largest))]);
    planning::plan(job, work, Goal::Plan, context)
}
