use crate::{files, terminal};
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
}

impl Context {
    pub fn print(&mut self, lines: &[String]) {
        self.unprinted = self.unprinted.take().or_else(|| terminal::print(lines).err());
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
