//! Fills in what a change left open, as part of that change: a size for each new symbolic dimension,
//! a trip count, and the outputs' types after an edit on the canvas.

use super::State;
use super::editing::edited;
use crate::answer::{Declared, NodeForm};
use crate::ask::Feed;
use tilescope_core::diagnostic::joined;
use tilescope_formats::onnx_text::edit::Edit;

const ASSUMED_COUNT: f64 = 4.0;
const ASSUMED_TOKENS: usize = 128;

fn taking(names: &[String], value: f64, kind: &str) -> Option<String> {
    let listed = joined(names.iter().map(|name| format!("`{name}`")), " and ");
    (!names.is_empty())
        .then(|| format!("Taking {listed} to be {value}. {kind} are set under Inputs."))
}

impl State {
    /// The symbolic dimensions that no file fixes.
    pub fn free_dims(&self) -> impl Iterator<Item = &String> {
        self.outline.dims.iter().filter(|dim| !self.outline.file_sizes.contains_key(*dim))
    }

    /// An `int` is most often a trip count, for which the usual 0 or 1 would show nothing.
    fn is_unset_count(&self, input: &Declared) -> bool {
        let is_count =
            |node: &NodeForm| node.op_type == "Loop" && node.inputs.first() == Some(&input.name);
        (self.outline.is_script || self.outline.nodes.iter().any(is_count))
            && input.dtype == "int64"
            && input.shape.is_empty()
            && !self.project.inputs.contains_key(&input.name)
    }

    /// A language model's lengths must add up. They are taken to be those of one more token.
    fn size_in_a_step(&self, dim: &str) -> Option<usize> {
        let inputs = &self
            .work
            .interface
            .as_ref()
            .filter(|_| self.is_decoder() && self.asks_for_sizes)?
            .inputs;
        let is_length_of = |start: &str| {
            let own = inputs.iter().filter(|input| input.name.starts_with(start));
            let mut dims = own.flat_map(|input| input.fact.shape.iter().flatten().skip(1));
            dims.any(|own| own.as_symbol() == Some(dim))
        };
        let lengths = [
            ("input_ids", 1),
            ("past_key_values", ASSUMED_TOKENS - 1),
            ("attention_mask", ASSUMED_TOKENS),
        ];
        lengths.into_iter().find(|own| is_length_of(own.0)).map(|own| own.1)
    }

    pub(super) fn complete_project(&mut self) {
        let mut project = (*self.project).clone();
        let unset = self.free_dims().filter(|dim| !project.settings.dims.contains_key(*dim));
        let dims: Vec<_> = unset.cloned().collect();
        for dim in &dims {
            let is_length = ["seq", "token"].iter().any(|word| dim.to_lowercase().contains(word));
            let usual = if is_length && self.asks_for_sizes { ASSUMED_TOKENS } else { 1 };
            let size = self.size_in_a_step(dim).unwrap_or(usual);
            project.settings.dims.insert(dim.clone(), size);
        }
        self.asks_for_sizes = self.asks_for_sizes && self.free_dims().next().is_some();

        let counts = self.outline.inputs.iter().filter(|input| self.is_unset_count(input));
        let counts: Vec<_> = counts.map(|input| input.name.clone()).collect();
        project
            .inputs
            .extend(counts.iter().map(|name| (name.clone(), Feed::Constant(ASSUMED_COUNT))));

        let outdated = self.outline.outdated.iter().filter(|_| self.was_drawn);
        let edits =
            outdated.map(|(name, ty)| Edit::SetOutput { name: name.clone(), ty: ty.clone() });
        project.text = edited(&project.text, &Vec::from_iter(edits)).unwrap_or(project.text);

        if project != *self.project {
            let sizes = taking(&dims, 1.0, "Sizes").filter(|_| !self.asks_for_sizes);
            let notices = [self.notice.take(), sizes, taking(&counts, ASSUMED_COUNT, "Values")];
            self.set_project(project.into());
            self.notice = notices.into_iter().flatten().reduce(|all, next| format!("{all} {next}"));
        }
    }
}
