//! The `tilescope` command: the engine without the page.

mod arguments;
mod codelets;
mod context;
mod diff;
mod files;
mod flags;
mod generate;
mod handover;
mod inspect;
mod planning;
mod progress;
mod search;
mod site;
mod sweep;
mod table;
mod terminal;
mod work;
mod writing;

use arguments::{Arguments, Command, Job, Preprocessing};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use context::Context;
use planning::Goal;
use std::path::PathBuf;
use std::process::ExitCode;
use tilescope::{Diagnostic, Refusal};
use tilescope_codelet::Library;
use work::Work;

fn parse() -> Result<Command, clap::Error> {
    let command = Arguments::try_parse()?.command;
    let ends_in_a_plan = matches!(
        command,
        Command::Run { .. } | Command::Plan(_) | Command::Tune(_) | Command::Fit { .. }
    );
    let hands_on = |Job { handing, .. }: &Job| handing.needs_project() || handing.trace.is_some();
    if !ends_in_a_plan && command.job().is_some_and(hands_on) {
        let message = "--html, --link, --project and --trace are for run, plan, tune and fit";
        return Err(Arguments::command().error(ErrorKind::ArgumentConflict, message));
    }
    let job = command.job().filter(|_| !matches!(command, Command::Sweep { .. }));
    match job.and_then(|job| job.flags.with_list()) {
        Some(flag) => {
            let message = format!("--{flag} has a list, which only `tilescope sweep` takes");
            Err(Arguments::command().error(ErrorKind::InvalidValue, message))
        }
        None => Ok(command),
    }
}

fn main() -> ExitCode {
    let command = match parse() {
        Ok(command) => command,
        Err(usage) => {
            let is_lost =
                usage.print().is_err_and(|fault| fault.kind() != std::io::ErrorKind::BrokenPipe);
            return ExitCode::from((usage.exit_code() as u8).max(is_lost.into()));
        }
    };
    // A thread outside the pool would sleep through each step, and waking it takes longer than most steps do.
    _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    let prints_report = command.job().is_some_and(Job::prints_report);
    let mut context = Context { prints_report, ..Context::default() };
    let outcome = execute(&command, &mut context);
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

fn execute(command: &Command, context: &mut Context) -> Result<(), Refusal> {
    let gather = |job: &Job, context: &mut Context| -> Result<Work, Refusal> {
        let work = work::gather(job, matches!(command, Command::Run { .. }), context)?;
        writing::require_apart(&command.destinations(), &context.reader.paths())?;
        Ok(work)
    };
    match command {
        Command::Run { job, outputs } => {
            planning::plan(job, gather(job, context)?, Goal::Values(outputs.as_deref()), context)
        }
        Command::Plan(job) => planning::plan(job, gather(job, context)?, Goal::Plan, context),
        Command::Shapes(job) => planning::shapes(job, &gather(job, context)?, context),
        Command::Tune(tuning) => search::tune(tuning, gather(&tuning.job, context)?, context),
        Command::Fit { largest, job } => {
            search::fit(job, largest.as_deref(), gather(job, context)?, context)
        }
        Command::Sweep { csv, job } => sweep::execute(job, *csv, &gather(job, context)?, context),
        Command::View { port, job } => {
            handover::view(job, port.unwrap_or(0), gather(job, context)?, context)
        }
        Command::Diff(comparison) => diff::execute(comparison, context),
        Command::Generate(generation) => {
            generate::execute(generation, &command.destinations(), context)
        }
        Command::Check { files, preprocessing } => check(files, preprocessing, context),
    }
}
