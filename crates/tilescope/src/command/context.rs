use crate::arguments::Job;
use crate::{files, terminal, writing};
use serde::Serialize;
use tilescope::{Diagnostic, Refusal};

/// What is known so far that an error message may need.
#[derive(Default)]
pub struct Context {
    pub path: String,
    pub text: String,
    pub warnings: Vec<Diagnostic>,
    pub reader: files::Reader,
    /// Why the standard output could not be written. The files are still written first.
    pub unprinted: Option<Diagnostic>,
    /// The report has the standard output to itself.
    pub prints_report: bool,
}

impl Context {
    pub fn print(&mut self, lines: &[String]) {
        self.unprinted = self.unprinted.take().or_else(|| self.print_now(lines).err());
    }

    fn print_now(&self, lines: &[String]) -> tilescope::Result<()> {
        match self.prints_report {
            true => terminal::print(std::io::stderr().lock(), lines),
            false => terminal::print(std::io::stdout().lock(), lines),
        }
    }

    pub fn write_report(&self, job: &Job, report: &impl Serialize) -> tilescope::Result<()> {
        let Some(path) = &job.report else { return Ok(()) };
        if self.prints_report {
            let json = serde_json::to_string(report).map_err(Diagnostic::error)?;
            return terminal::print(std::io::stdout().lock(), &[json]);
        }
        writing::write(path, |file| Ok(serde_json::to_writer(file, report)?))
    }

    /// Keeps the warnings, unless there is an error.
    pub fn accept(&mut self, diagnostics: &[Diagnostic]) -> Result<(), Refusal> {
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Refusal(diagnostics.to_vec()));
        }
        self.warnings.extend_from_slice(diagnostics);
        Ok(())
    }
}
