//! Changes that come from the canvas and its forms.

use super::{Picked, State};
use crate::answer::{Outline, Signature};
use crate::ask::{Feed, Project};
use tilescope_core::diagnostic::Result;
use tilescope_core::numeric::DType;
use tilescope_formats::onnx_text::edit::{Edit, apply, free_name};

/// `stem`, or `stem` with the first number that makes it unused.
pub fn fresh_name(outline: &Outline, stem: &str) -> String {
    free_name(stem, |name| outline.values().any(|used| used == name))
}

/// The edits that add an op, and its name. It reads `operand`, and its results are outputs, so
/// that there is something to see at once.
pub fn new_op(
    outline: &Outline,
    signature: &Signature,
    operand: Option<&str>,
) -> (Vec<Edit>, String) {
    let stem = signature.op_type.to_lowercase();
    let is_split = signature.most_outputs == u32::MAX;
    let outputs = if let Some(vertex) =
        signature.vertex.as_ref().filter(|vertex| !vertex.outputs.is_empty())
    {
        vertex.outputs.iter().map(|field| fresh_name(outline, field)).collect()
    } else if is_split {
        vec![fresh_name(outline, "first"), fresh_name(outline, "second")]
    } else {
        vec![fresh_name(outline, &stem)]
    };
    let required = signature.attributes.iter().filter(|attribute| attribute.is_required);
    let mut attributes: Vec<_> =
        required.map(|attribute| (attribute.name.clone(), attribute.suggestion.clone())).collect();
    attributes
        .extend((signature.op_type == "Constant").then(|| ("value".into(), "float {1.0}".into())));
    let domain = signature.domain.clone();
    let op_type = signature.op_type.clone();
    let inputs = signature.ports.iter().filter(|port| !port.is_optional).count();
    let mut edits =
        vec![Edit::AddNode { domain, op_type, attributes, inputs, outputs: outputs.clone() }];
    let takes_data = signature.ports.first().is_some_and(|port| !port.is_sizing);
    let operand =
        operand.filter(|operand| takes_data && outline.values().any(|name| name == operand));
    edits.extend(operand.map(|value| Edit::Connect {
        node: outputs[0].clone(),
        input: 0,
        value: value.into(),
    }));
    edits.extend(
        outputs.iter().map(|name| Edit::SetOutput { name: name.clone(), ty: String::new() }),
    );
    (edits, outputs[0].clone())
}

pub(super) fn edited(text: &str, edits: &[Edit]) -> Result<String> {
    edits.iter().try_fold(text.to_string(), |text, edit| apply(&text, edit))
}

const NOT_MADE: &str = "That change was not made";

impl State {
    /// The project with its text edited. If that fails, the user is told `outcome`, and why.
    fn edited_or_told(&mut self, edits: &[Edit], outcome: &str) -> Option<Project> {
        let text = edited(&self.project.text, edits)
            .inspect_err(|fault| self.notice = Some(format!("{outcome}: {fault}.")))
            .ok()?;
        Some(Project { text, ..(*self.project).clone() })
    }

    /// What is set for a tensor, and its selection, go with it to its new name.
    pub fn rename(&mut self, old: &str, new: &str) {
        let edit = Edit::Rename { old: old.into(), new: new.into() };
        let outcome = format!("`{old}` keeps its name");
        let Some(mut project) = self.edited_or_told(&[edit], &outcome) else { return };
        let settings = &mut project.settings;
        if let Some(choice) = settings.choices.remove(old) {
            settings.choices.insert(new.into(), choice);
        }
        let picked = match &mut self.picked {
            Some(Picked::Source(name)) => Some(name),
            _ => None,
        };
        let shown =
            [&mut self.focus.sight.tensor].into_iter().chain(&mut self.focus.op).chain(picked);
        for name in shown.chain(&mut settings.keep_float).filter(|name| *name == old) {
            *name = new.into();
        }
        self.change(None, project);
    }

    /// Adds an input that is marked as a weight, so that a generator or a file gives its values.
    pub fn add_weight(&mut self, name: &str, dtype: DType) {
        let edit = Edit::SetInput { name: name.into(), ty: format!("{dtype}[32, 16]") };
        let Some(mut project) = self.edited_or_told(&[edit], NOT_MADE) else { return };
        project.settings.weights.push(name.into());
        project.inputs.insert(name.into(), Feed::usual(dtype));
        self.change(None, project);
    }

    /// The tensor that the selected box or wire gives, which a new op is to read.
    pub fn selected_tensor(&self) -> Option<String> {
        match &self.picked {
            Some(Picked::Source(name) | Picked::Wire { tensor: name, .. }) => Some(name.clone()),
            None => {
                let shown = &self.focus.sight.tensor;
                let node = self.selected_node()?;
                Some(if node.outputs.contains(shown) { shown.clone() } else { node.key() })
            }
        }
    }

    pub(super) fn edit(&mut self, edits: &[Edit]) {
        let Some(project) = self.edited_or_told(edits, NOT_MADE) else { return };
        self.change(None, project);
        self.was_drawn = true;
    }
}
