//! Runs a search a little at a time, and says what it has found.

use super::document::Document;
use crate::answer::{Finding, Gain};
use crate::ask::Search;
use tilescope::{Refusal, Settings};
use tilescope_core::diagnostic::counted;
use tilescope_core::session::{Improvement, Trials, Tuner};

/// The engine has no clock, and a count makes the result repeatable.
const TRIALS: usize = 150;

/// `tuner` is kept between calls.
pub fn advance(
    search: &Search,
    document: &Document,
    settings: &Settings,
    tuner: &mut Option<Tuner>,
) -> Finding {
    let finding = match search {
        Search::Tune => tune(document, settings, tuner),
        Search::FewestIpus => fit(document, settings, None),
        Search::Largest(dimension) => fit(document, settings, Some(dimension)),
    };
    finding.unwrap_or_else(|Refusal(faults)| {
        let cause = faults.first().map_or("", |fault| &fault.message);
        done(settings.clone(), format!("The search found nothing: {cause}."))
    })
}

fn done(settings: Settings, verdict: String) -> Finding {
    Finding { share: 1.0, settings, verdict, gains: Vec::new() }
}

/// It bisects, so it may miss a count or a size that fits by luck.
fn fit(
    document: &Document,
    settings: &Settings,
    dimension: Option<&str>,
) -> Result<Finding, Refusal> {
    let options = document.options_for(settings)?;
    let trials = Trials::new(&document.model, &document.codelets.registry, &document.inputs);
    let mut settings = settings.clone();
    let mut verdict = if let Some(dimension) = dimension {
        let size = trials.largest(&options, dimension)?.dims[dimension];
        settings.dims.insert(dimension.into(), size);
        format!("It fits with `{dimension}` at {size}, the largest that the search found.")
    } else {
        let found = trials.fewest_ipus(&options)?;
        settings.ipus = found.target.ipus();
        settings.shards = found.shards;
        let ipus = counted(settings.ipus as usize, "IPU");
        let sharding = match found.shards {
            1 => String::new(),
            shards => format!(", with the batch in {shards} shards"),
        };
        format!("It fits on {ipus}, the fewest that the search found{sharding}.")
    };
    if !std::mem::take(&mut settings.choices).is_empty() {
        verdict += " It planned without your choices, which are gone. Undo brings them back.";
    }
    Ok(done(settings, verdict))
}

fn tune(
    document: &Document,
    settings: &Settings,
    kept: &mut Option<Tuner>,
) -> Result<Finding, Refusal> {
    let tuner = match (kept, &document.rewritten) {
        (Some(tuner), _) => tuner,
        (kept, Some((graph, _))) => {
            kept.insert(Tuner::new(graph.clone(), &document.options_for(settings)?)?)
        }
        (_, None) => return Err(Refusal(document.diagnostics.clone())),
    };
    let mut settings = settings.clone();
    if !tuner.has_work() {
        return Ok(done(
            settings,
            "There is nothing to tune: no product has two ways to be cut.".into(),
        ));
    }
    tuner.try_once();
    settings.choices = tuner.choices();
    let gain =
        |Improvement { names, before, after, gain }| Gain { names, before, after, cycles: gain };
    let gains: Vec<_> = tuner.improvements().into_iter().map(gain).collect();
    let saved = 100.0 * (1.0 - tuner.cycles() as f64 / tuner.first_cycles.max(1) as f64);
    let trials = counted(tuner.trials, "trial");
    let verdict = match gains.is_empty() {
        true => format!("Nothing faster in {trials}."),
        false => format!("{saved:.1}% fewer cycles in {trials}."),
    };
    Ok(Finding { share: tuner.trials as f32 / TRIALS as f32, settings, verdict, gains })
}
