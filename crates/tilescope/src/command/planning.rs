//! `run`, `plan` and `shapes`, and the ending that `tune` and `fit` share with them.

use crate::arguments::Job;
use crate::context::Context;
use crate::handover::Handover;
use crate::progress::Progress;
use crate::work::Work;
use crate::{inspect, site, terminal, writing};
use std::mem::ManuallyDrop;
use std::path::Path;
use tilescope::{Diagnostic, Inputs, Refusal, Report, Session, ensure, report};
use tilescope_core::numeric::Array;
use tilescope_core::session;
use tilescope_formats::npz;

/// What is wanted besides the plan.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Plan,
    /// The outputs, and perhaps a file of them.
    Values(Option<&'a Path>),
}

pub fn shapes(job: &Job, work: &Work, context: &mut Context) -> Result<(), Refusal> {
    let (graph, diagnostics) =
        session::infer_shapes(&work.model, &work.registry, &work.options, &work.inputs);
    let faults: Vec<_>;
    (faults, context.warnings) =
        context.warnings.iter().cloned().chain(diagnostics).partition(Diagnostic::is_error);
    context.print(&terminal::shapes(&graph));
    let mut report = Report::of_shapes(&graph);
    report.diagnostics =
        report::messages(&[&faults[..], &context.warnings].concat(), &context.text);
    context.write_report(job, &report)?;
    if faults.is_empty() { Ok(()) } else { Err(Refusal(faults)) }
}

pub fn plan(job: &Job, work: Work, goal: Goal, context: &mut Context) -> Result<(), Refusal> {
    let handing = &job.handing;
    if handing.html.is_some() {
        site::template()?;
    }
    let handover =
        handing.needs_project().then(|| Handover::new(job, &work, context)).transpose()?;
    let Work { model, registry, options, inputs, .. } = work;
    let progress = Progress::new("planning");
    // The process is about to end, and freeing a large plan piece by piece only delays that.
    let mut session = ManuallyDrop::new(Session::new(model, registry, options, &inputs)?);
    let outcome = run(job, goal, &mut session, &inputs, &progress);
    progress.begin("looking for remedies", None);
    let report = Report::with_warnings(&session, &job.detail(), &context.warnings, &context.text);
    progress.end();
    context.warnings.extend(session.warnings());
    let tally = session.tally();
    context.print(&terminal::printed(&tally));
    let (outputs, report) = (outcome?, report?);
    let compiled = session.compiled();
    if let Goal::Values(path) = goal {
        context.print(&terminal::values(&compiled.graph, &inputs, &outputs));
        path.iter().try_for_each(|path| writing::write(path, |file| npz::write(&outputs, file)))?;
    }
    context.print(&terminal::plan(compiled, &tally));
    context.write_report(job, &report)?;
    if let Some(path) = &handing.trace {
        writing::write(path, |file| file.write_all(&report::trace(compiled, &tally)?))?;
    }
    if let Some(handover) = handover {
        handover.write(handing, &session, &inputs, context)?;
    }
    if let Some(count) = job.top {
        context.print(&inspect::top(compiled, &tally, count));
    }
    for node in &job.why {
        context.print(&inspect::why(&report, node)?);
    }
    if job.report.is_none() {
        context.print(&inspect::mappings(&report));
    }
    ensure!(
        !job.require_fit || compiled.plan.fits(),
        "the program does not fit, and --require-fit asks that it does"
    );
    Ok(())
}

fn run(
    job: &Job,
    goal: Goal,
    session: &mut Session,
    inputs: &Inputs,
    progress: &Progress,
) -> Result<Vec<(String, Array)>, Refusal> {
    if job.verify {
        progress.begin("checking the plan", None);
        session
            .verify()
            .map_err(|fault| fault.about("the plan checker found a fault in Tilescope"))?;
    }
    let Goal::Values(_) = goal else { return Ok(Vec::new()) };
    progress.begin("running", Some(session.compiled().plan.steps.len()));
    session.run_watched(inputs, &mut |step| progress.reach(step.index()))
}
