//! TorchScript's IR, as `print(torch.jit.script(f).inlined_graph)` gives it.
//!
//! Reading gives a syntax tree. It is converted to ops only when the inputs' types are known, since
//! the text leaves them out and PyTorch's rules depend on them.

mod convert;
mod literal;
mod parser;
mod syntax;

use std::sync::Arc;
use syntax::{Program, Type};
use tilescope_core::diagnostic::{Result, joined};
use tilescope_core::graph::model::{Declaration, Graph, Model};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::{ensure, error};

/// Whether a text is meant to be TorchScript, and not ONNX's text syntax.
pub fn is_torchscript(text: &str) -> bool {
    let mut cursor = parser::Cursor::new(text);
    cursor.eat("graph")
        && cursor.eat("(")
        && (cursor.eat("%") || (cursor.eat(")") && cursor.eat(":")))
}

pub fn read(text: &str) -> Result<Model> {
    let program = parser::parse(text)?;
    let graph = Graph { name: "graph".into(), inputs: declarations(&program), ..Graph::default() };
    Ok(Model { graph, script: Some(Arc::new(program)), ..Model::default() })
}

/// Apart from [`read`], so that the page can list inputs without downloading the converters.
pub(crate) fn read_inputs(text: &str) -> Vec<Declaration> {
    parser::parse(text).map(|program| declarations(&program)).unwrap_or_default()
}

fn declarations(program: &Program) -> Vec<Declaration> {
    let mut inputs = Vec::new();
    for (name, input) in program.named_inputs() {
        let declare = |(name, ty): (String, &Type)| Declaration {
            name,
            fact: ty.fact(),
            span: Some(input.span),
        };
        inputs.extend(input.ty.arrays(name).into_iter().map(declare));
    }
    inputs
}

/// The text with a tensor input declared as a traced graph would have it, such as `Float(2, 3)`.
pub fn with_input_type(text: &str, name: &str, fact: &Fact) -> Result<String> {
    let program: Program = parser::parse(text)?;
    let found = program.named_inputs().find(|(own, _)| own == name);
    let (_, input) =
        found.ok_or_else(|| error!("the type of `{name}` can only be changed in the text"))?;
    ensure!(
        matches!(input.ty, Type::Tensor(_)),
        "`{name}` is not a Tensor, so Python fixes its type"
    );
    let dtype = syntax::TENSOR_TYPES.iter().find(|known| Some(known.dtype) == fact.dtype);
    let dtype = dtype.ok_or_else(|| error!("a TorchScript tensor cannot be {fact}"))?;
    let sizes = fact.shape.iter().flatten().map(Dim::known).collect::<Option<Vec<_>>>();
    let sizes = sizes.ok_or_else(|| error!("a TorchScript tensor's sizes must be numbers"))?;
    let mut text = text.to_string();
    text.replace_range(
        input.type_span.range(),
        &format!("{}({})", dtype.name, joined(sizes, ", ")),
    );
    Ok(text)
}
