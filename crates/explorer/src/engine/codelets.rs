//! A project's C++: its vertices for the palette, and what running them has shown.

use crate::answer::{AttributeForm, LineRow, PortForm, Signature, VertexForm};
use crate::ask::Project;
use std::collections::BTreeMap;
use tilescope::Diagnostic;
use tilescope_codelet::{Member, Vertex};
use tilescope_core::diagnostic::{File, joined};
use tilescope_core::graph::Registry;
use tilescope_core::ops;
use tilescope_core::tiles::{Access, Tally};
use tilescope_formats::Bytes;

/// A function, so that an engine that is never given one has no compiler in it.
pub type Compiler = fn(&Project, &BTreeMap<String, Bytes>) -> Codelets;

pub struct Codelets {
    pub(crate) registry: Registry,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) signatures: Vec<Signature>,
    files: Vec<File>,
}

impl Default for Codelets {
    fn default() -> Self {
        Self {
            registry: ops::registry(),
            diagnostics: Vec::new(),
            signatures: Vec::new(),
            files: Vec::new(),
        }
    }
}

pub fn compile(project: &Project, files: &BTreeMap<String, Bytes>) -> Codelets {
    let library = project.library(files);
    Codelets {
        diagnostics: library.diagnostics.clone(),
        signatures: library.vertices.iter().map(|vertex| signature(vertex)).collect(),
        files: library.files.clone(),
        registry: tilescope::registry(library),
    }
}

fn signature(vertex: &Vertex) -> Signature {
    let fields = |is_wanted: fn(Access) -> bool| {
        vertex.members.iter().filter(move |member| member.access.is_some_and(is_wanted))
    };
    let form = |name: String, kind: &str, is_required, suggestion: &str| AttributeForm {
        name,
        kind: kind.into(),
        choices: Vec::new(),
        is_required,
        suggestion: suggestion.into(),
    };
    let attribute = |member: &Member| match (member.access, member.rank()) {
        (None, 0) => Some(form(member.name.clone(), "number", true, "1")),
        (None, _) => Some(form(member.name.clone(), "list", true, "[1, 2]")),
        (Some(Access::Output), rank @ 1..) => {
            let has_no_model = fields(Access::reads).next().is_none_or(|first| first.rank() < rank);
            Some(form(
                format!("shape_{}", member.name),
                "list",
                has_no_model,
                if rank == 1 { "[8]" } else { "[2, 8]" },
            ))
        }
        _ => None,
    };
    let own = [
        form("vertex".into(), "text", true, &format!("\"{}\"", vertex.name)),
        form("tiles".into(), "list", true, "[0]"),
    ];
    let outputs: Vec<_> = fields(Access::writes).map(|member| member.name.clone()).collect();
    let members = joined(vertex.members.iter().map(|member| format!("`{}`", member.name)), ", ");
    Signature {
        domain: "tilescope".into(),
        op_type: "TileMap".into(),
        summary: format!("Your {}, with {members}.", vertex.kind.base()),
        ports: fields(Access::reads)
            .map(|member| PortForm { name: member.name.clone(), ..PortForm::default() })
            .collect(),
        attributes: own.into_iter().chain(vertex.members.iter().filter_map(attribute)).collect(),
        most_outputs: outputs.len() as u32,
        vertex: Some(VertexForm { name: vertex.name.clone(), outputs }),
    }
}

impl Codelets {
    pub(crate) fn lines(&self, tally: &Tally) -> Vec<LineRow> {
        let texts: BTreeMap<_, Vec<_>> =
            self.files.iter().map(|file| (&file.name, file.text.lines().collect())).collect();
        let row = |((file, line), &cycles): (&(std::sync::Arc<str>, u32), &u64)| {
            let text = texts.get(file)?.get(*line as usize - 1)?.trim().into();
            Some(LineRow { file: file.to_string(), line: *line, text, cycles })
        };
        tally.log.lines.iter().filter_map(row).collect()
    }
}
