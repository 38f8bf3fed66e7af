//! The files that the page saves. Each is made from the project afresh, as the command would make it.

mod archive;
mod portable;
mod tables;

use crate::ask::{Export, Saved};
use std::io::Cursor;
use tilescope::project::{Attachments, BARE_CONTENTS, Loaded, Readers, WHOLE_CONTENTS};
use tilescope::report::{Detail, trace};
use tilescope::{Diagnostic, Refusal, Report, Session, ensure, error};
use tilescope_formats::{npz, onnx_bytes, onnx_text};

/// As text, a weight takes about three times its bytes.
const MOST_PRINTED_ELEMENTS: usize = 1 << 23;

fn packed(arrays: &[(String, tilescope_core::numeric::Array)]) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Cursor::new(Vec::new());
    npz::write(arrays, &mut bytes).map_err(|fault| error!("{fault}"))?;
    Ok(bytes.into_inner())
}

pub fn export(what: Export, saved: &Saved, files: &Attachments) -> Result<Vec<u8>, Refusal> {
    let project = &saved.project;
    match what {
        Export::Project => return Ok(saved.to_file(files)?),
        Export::Link => return Ok(saved.to_link(files)?.into_bytes()),
        Export::PlanLink => {
            let bare = Saved { project: project.without_weights(), ..saved.clone() };
            return Ok(bare.to_link(files)?.into_bytes());
        }
        Export::Page { template, has_values: true } => {
            return Ok(saved.to_page(files, &template, WHOLE_CONTENTS)?.into_bytes());
        }
        Export::Choices => {
            let table = serde_json::to_vec_pretty(&project.settings.choices);
            return Ok(table.map_err(|fault| error!("{fault}"))?);
        }
        Export::Archive => {
            return archive::archive(project, files, |part| export(part, saved, files));
        }
        Export::Codelets => return Ok(project.codelets.clone().into_bytes()),
        _ => {}
    }
    let library = project.library(files);
    let mut diagnostics = library.diagnostics.clone();
    let registry = tilescope::registry(library);
    let Loaded { model, options, inputs, shapes, diagnostics: own, .. } =
        project.load(Readers::ALL, &registry, project.settings.options()?, files);
    diagnostics.extend(own);
    if diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.retain(Diagnostic::is_error);
        return Err(Refusal(diagnostics));
    }
    match what {
        Export::Text if model.script.is_some() => return Ok(project.text.clone().into_bytes()),
        Export::Text | Export::Onnx => {
            if let Some(file) = project.absent_files().first() {
                return Err(error!("its weights are in `{file}`, which is absent").into());
            }
            ensure!(model.script.is_none(), "TorchScript cannot be written as ONNX");
            let elements: usize =
                model.graph.constants.iter().map(|constant| constant.values.len()).sum();
            ensure!(
                what == Export::Onnx || elements <= MOST_PRINTED_ELEMENTS,
                "its {elements} weights are too many for text, so export the .onnx file"
            );
            let model = portable::completed(model, &shapes, &registry);
            return Ok(if what == Export::Onnx {
                onnx_bytes::write(&model)
            } else {
                onnx_text::print(&model).into_bytes()
            });
        }
        _ => {}
    }

    let mut session = Session::new(model.clone(), registry, options, &inputs)?;
    match what {
        Export::Page { template, .. } => {
            let bare = Saved {
                project: project.bare(&inputs, &session.compiled().graph)?,
                ..saved.clone()
            };
            return Ok(bare.to_page(files, &template, BARE_CONTENTS)?.into_bytes());
        }
        Export::Outputs => return packed(&session.run(&inputs)?),
        Export::Inputs => {
            let values = session.bind(&inputs)?;
            let graph = &session.compiled().graph;
            let mut all = inputs;
            all.extend(graph.inputs.iter().map(|&id| graph[id].name.clone()).zip(values));
            return packed(&Vec::from_iter(all));
        }
        _ if session.compiled().plan.depends_on_data() => drop(session.run(&inputs)?),
        _ => {}
    }
    let compiled = session.compiled();
    let tally = session.tally();
    let bytes = match what {
        Export::OpsTable => tables::ops(compiled, &model, &tally),
        Export::StepsTable => tables::steps(compiled, &tally),
        Export::TilesTable => tables::tiles(compiled, &tally),
        Export::Trace => trace(compiled, &tally),
        _ => {
            let mut detail = Detail::default();
            if let Export::Report { mapping, vertices } = what {
                detail.mapping = mapping;
                detail.vertices = vertices;
            }
            let report = Report::with_warnings(&session, &detail, &diagnostics, &project.text)?;
            serde_json::to_vec(&report).map_err(Into::into)
        }
    };
    Ok(bytes.map_err(|fault| error!("{fault}"))?)
}
