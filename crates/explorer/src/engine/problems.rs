//! Diagnostics, as the page shows them.

use super::document::Document;
use super::scene::Scene;
use crate::answer::{Place, Problem, Remedy};
use crate::ask::{Project, Rect, Selection};
use tilescope::project::CODELETS_NAME;
use tilescope::{Choices, Diagnostic, Lines};
use tilescope_core::diagnostic::joined;
use tilescope_core::session::{self, Change};
use tilescope_core::sorting::CompactSort;
use tilescope_core::tiles::Action;

const MOST_SHOWN: usize = 100;

/// Those of a document, of its plan and run if it has them, and `faults`. Errors come first.
/// `planned` is what helps a program that does not fit, once that is known.
pub fn problems(
    project: &Project,
    document: &Document,
    scene: Option<&Scene>,
    faults: &[Diagnostic],
    planned: Option<&[session::Remedy]>,
) -> Vec<Problem> {
    let warnings = scene.map(|Scene { compiled, tally, .. }| {
        let own = planned.map_or(compiled.warnings(), |all| compiled.advised_warnings(all));
        [own, compiled.warnings_of(tally)].concat()
    });
    let mut diagnostics: Vec<_> =
        document.diagnostics.iter().chain(faults).chain(warnings.iter().flatten()).collect();
    diagnostics.compact_sort_by_key(|diagnostic| !diagnostic.is_error());
    let shown = diagnostics.into_iter().take(MOST_SHOWN).map(|own| problem(own, project, document));
    let mut problems: Vec<_> = unfed_inputs(document).into_iter().chain(shown).collect();
    if let Some(first) = problems.first_mut() {
        first.element = scene.and_then(faulty_element);
        if scene.is_none() && !faults.is_empty() {
            first.remedies.extend(handing_back(first.op.clone(), &project.settings.choices));
        }
    }
    let message = scene.and_then(|scene| Some(&scene.compiled.overflow.as_ref()?.message));
    if let Some(problem) = problems.iter_mut().find(|own| Some(&own.message) == message) {
        problem.is_of_room = true;
        problem.remedies = planned.into_iter().flatten().map(|own| offer(own.change)).collect();
    }
    problems
}

fn offer(change: Change) -> Remedy {
    match change {
        Change::Tiles(tiles) => Remedy::Tiles(tiles),
        Change::Ipus(ipus) => Remedy::Ipus(ipus),
        Change::Half => Remedy::Half,
        Change::Shards(shards) => Remedy::Shards(shards),
    }
}

/// For a plan that is refused, perhaps for a choice that no longer suits its op.
fn handing_back(op: Option<String>, choices: &Choices) -> Vec<Remedy> {
    let own = op.filter(|op| choices.contains_key(op));
    let has_others = choices.len() > usize::from(own.is_some());
    own.map(Some).into_iter().chain(has_others.then_some(None)).map(Remedy::HandBack).collect()
}

/// Adds a problem, or if the run has told of it already, adds what is known about mending it.
pub fn add_advice(problems: &mut Vec<Problem>, found: Problem) {
    match problems.iter_mut().find(|told| told.message == found.message) {
        Some(told) => {
            told.hint = found.hint;
            told.remedies = found.remedies;
            told.tensor = found.tensor;
        }
        None => problems.push(found),
    }
}

fn problem(diagnostic: &Diagnostic, project: &Project, document: &Document) -> Problem {
    let (place, text) = match &diagnostic.file {
        None => (Place::Model, project.text.as_str()),
        Some(file) if *file.name == *CODELETS_NAME => (Place::Codelets, &*file.text),
        Some(file) => (Place::Attachment, &*file.text),
    };
    let units = |offset: usize| Some(text.get(..offset)?.encode_utf16().count());
    let is_of_model = diagnostic.is_error() && place == Place::Model;
    let feed = || feed_hint(diagnostic, project, document).filter(|_| is_of_model);
    Problem {
        place,
        is_error: diagnostic.is_error(),
        message: diagnostic.message.clone(),
        hint: diagnostic.hint.clone().or_else(feed),
        span: diagnostic.span.and_then(|span| Some(units(span.start)?..units(span.end)?)),
        line: diagnostic.span.and_then(|span| Some(Lines::new(text).locate(span.start)?.0)),
        op: diagnostic.op.clone(),
        tile: diagnostic.tile,
        remedies: Vec::from_iter(remedy(diagnostic)),
        ..Problem::default()
    }
}

/// The control for a flag that a hint names.
fn remedy(diagnostic: &Diagnostic) -> Option<Remedy> {
    let hint = diagnostic.hint.as_deref()?;
    if hint.contains("--keep-float") {
        return diagnostic.op.clone().map(Remedy::KeepFloat);
    }
    hint.contains("--rounded-constants").then_some(Remedy::RoundedConstants)
}

/// For a fault at an input: where its values come from, which the text does not show.
fn feed_hint(diagnostic: &Diagnostic, project: &Project, document: &Document) -> Option<String> {
    let span = Some(diagnostic.span?);
    let input = document.model.graph.inputs.iter().find(|input| input.span == span)?;
    let feed = project.inputs.get(&input.name)?;
    let source = feed.file().map_or(format!("are set to “{}”", feed.kind()), |file| {
        format!("come from the file {file}")
    });
    Some(format!("the values of `{}` {source}: change that under Inputs", input.name))
}

fn unfed_inputs(document: &Document) -> Option<Problem> {
    let names = joined(document.unfed.iter().take(8).map(|name| format!("`{name}`")), ", ");
    (!document.unfed.is_empty()).then(|| Problem {
        is_error: true,
        message: format!("files give some inputs their values, but there are none for {names}"),
        hint: Some("drop a file with the rest, or choose their values under Inputs".into()),
        remedies: vec![Remedy::RandomInputs],
        ..Problem::default()
    })
}

/// The element that a vertex's fault concerns, or the nearest one if it is out of bounds.
fn faulty_element(scene: &Scene) -> Option<Selection> {
    let compiled = &scene.compiled;
    let (step, operand, position) = scene.tally.log.faulty_element?;
    let Action::Execute(set) = &compiled.plan.steps[step].action else { return None };
    let node = compiled.node_of_step(step)?;
    let is_operand = |&&id: &&_| {
        compiled.view(id).is_some_and(|view| view.blocks() == set.operands()[operand].blocks())
    };
    let &id = node.inputs.iter().chain(&node.outputs).find(is_operand)?;
    let width = *compiled.graph.ty(id).shape.last()?;
    let row = position / width;
    let column = position % width;
    Some(Selection {
        tensor: compiled.graph[id].name.clone(),
        rect: Rect { rows: row..row + 1, columns: column..column + 1 },
        ..Selection::default()
    })
}
