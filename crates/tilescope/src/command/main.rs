//! The `tilescope` command: the engine without the page.

mod arguments;
mod codelets;
mod context;
mod files;
mod flags;
mod generate;
mod progress;
mod terminal;
mod work;
mod writing;

use arguments::{Arguments, Command, Job, Preprocessing};
use clap::Parser;
use context::Context;
use progress::Progress;
use std::path::PathBuf;
use std::process::ExitCode;
use tilescope::{Diagnostic, Inputs, Refusal, Report, Session, report};
use tilescope_codelet::Library;
use tilescope_core::numeric::Array;
use tilescope_core::session;
use tilescope_formats::npz;
use work::Work;

fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(usage) => {
            let is_lost =
                usage.print().is_err_and(|fault| fault.kind() != std::io::ErrorKind::BrokenPipe);
            return ExitCode::from((usage.exit_code() as u8).max(is_lost.into()));
        }
    };
    let mut context = Context::default();
    let outcome = match &command {
        Command::Run { job, .. } | Command::Plan(job) | Command::Shapes(job) => {
            execute(&command, job, &mut context)
        }
        Command::Generate(generation) => {
            generate::execute(generation, &command.destinations(), &mut context)
        }
        Command::Check { files, preprocessing } => check(files, preprocessing, &mut context),
    };
    let outcome =
        outcome.and_then(|()| context.unprinted.take().map_or(Ok(()), |fault| Err(fault.into())));
    let faults = outcome.as_ref().err().map_or(&[][..], |refusal| &refusal.0);
    terminal::print_diagnostics(
        context.warnings.iter().chain(faults),
        &context.path,
        &context.text,
    );
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn check(
    files: &[PathBuf],
    preprocessing: &Preprocessing,
    context: &mut Context,
) -> Result<(), Refusal> {
    let library = codelets::compile(&context.reader, Library::default(), files, preprocessing)?;
    context.accept(&library.diagnostics)?;
    let hint = "a vertex derives from Vertex or MultiVertex, and a template needs an explicit instantiation";
    context.warnings.extend(
        library
            .vertices
            .is_empty()
            .then(|| Diagnostic::warning("there is no vertex").with_hint(hint)),
    );
    context.print(&codelets::listing(&library));
    Ok(())
}

fn execute(command: &Command, job: &Job, context: &mut Context) -> Result<(), Refusal> {
    let Work { model, registry, options, inputs } =
        work::gather(job, matches!(command, Command::Run { .. }), context)?;
    writing::require_apart(&command.destinations(), &context.reader.paths())?;

    if let Command::Shapes(_) = command {
        let (graph, diagnostics) = session::infer_shapes(&model, &registry, &options, &inputs);
        let faults: Vec<_>;
        (faults, context.warnings) =
            context.warnings.iter().cloned().chain(diagnostics).partition(Diagnostic::is_error);
        context.print(&terminal::shapes(&graph));
        let mut report = Report::of_shapes(&graph);
        report.diagnostics =
            report::messages(&[&faults[..], &context.warnings].concat(), &context.text);
        write_report(job, &report)?;
        return if faults.is_empty() { Ok(()) } else { Err(Refusal(faults)) };
    }

    let progress = Progress::new("planning");
    let mut session = Session::new(model, registry, options, &inputs)?;
    let outcome = run(command, job, &mut session, &inputs, &progress);
    progress.end();
    let report = Report::with_warnings(&session, &job.detail(), &context.warnings, &context.text);
    context.warnings.extend(session.warnings());
    context.print(&terminal::printed(&session.tally()));
    let (outputs, report) = (outcome?, report?);
    if let Command::Run { outputs: path, .. } = command {
        context.print(&terminal::values(&session.compiled().graph, &inputs, &outputs));
        path.iter().try_for_each(|path| writing::write(path, |file| npz::write(&outputs, file)))?;
    }
    context.print(&terminal::plan(session.compiled(), &session.tally()));
    write_report(job, &report)
}

fn run(
    command: &Command,
    job: &Job,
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
    let Command::Run { .. } = command else { return Ok(Vec::new()) };
    progress.begin("running", Some(session.compiled().plan.steps.len()));
    session.run_watched(inputs, &mut |step| progress.reach(step))
}

fn write_report(job: &Job, report: &Report) -> Result<(), Refusal> {
    Ok(job.report.iter().try_for_each(|path| {
        writing::write(path, |file| Ok(serde_json::to_writer(file, &report)?))
    })?)
}
