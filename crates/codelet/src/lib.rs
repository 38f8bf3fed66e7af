//! Compiles the C++ of IPU vertices, and runs it with every access checked.
//!
//! ```text
//! text → lex → preprocess → syntax → check → ir → code → run
//! ```
//!
//! The headers that codelets include are C++ too, in `include/`. [`register`] adds the op that puts
//! a compiled vertex on tiles.

#[macro_use]
mod source;

mod arithmetic;
mod check;
mod code;
mod ir;
mod lex;
pub mod limits;
mod maths;
mod preprocess;
mod run;
mod syntax;
mod tile_map;
mod vertex;

pub use preprocess::{Includes, Settings};
pub use tile_map::register;
pub use vertex::{Member, Vertex, VertexKind};

use std::sync::Arc;
use tilescope_core::diagnostic::{Diagnostic, File};

/// The vertices of some C++ files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Library {
    #[doc(hidden)]
    pub vertices: Vec<Arc<Vertex>>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<File>,
}

impl Library {
    /// Compiles one file on its own, and adds its vertices. With an error, it adds none.
    pub fn add(&mut self, name: &str, text: &str, settings: &Settings, includes: &dyn Includes) {
        let mut files = vec![File { name: "<built in>".into(), text: "".into() }];
        let mut preprocessor = preprocess::Preprocessor::new(&mut files, includes);
        let declarations = preprocessor
            .run(File { name: name.into(), text: text.into() }, settings)
            .and_then(syntax::parse);
        let mut warnings = preprocessor.warnings;
        let (files, mut checked): (Arc<[File]>, _) = match declarations {
            Ok(declarations) => (files.into(), check::check(&declarations)),
            Err(fault) => (
                files.into(),
                check::Checked { vertices: Vec::new(), faults: vec![*fault], warnings: Vec::new() },
            ),
        };
        // Each instance of a template would repeat its warnings.
        warnings.append(&mut checked.warnings);
        warnings.sort_by_key(|warning| warning.place);
        warnings.dedup_by_key(|warning| warning.place);
        self.diagnostics
            .extend(checked.faults.iter().map(|fault| fault.diagnostic(&files, Diagnostic::error)));
        self.diagnostics
            .extend(warnings.iter().map(|warning| warning.diagnostic(&files, Diagnostic::warning)));
        for vertex in checked.vertices {
            if self.vertices.iter().any(|earlier| earlier.name == vertex.name) {
                self.diagnostics.push(Diagnostic::warning(format!(
                    "{name}: `{}` is defined again, and the first is used",
                    vertex.name
                )));
            } else {
                self.vertices.push(Vertex { files: files.clone(), ..vertex }.into());
            }
        }
        self.files.extend(files[1..].iter().cloned());
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}
