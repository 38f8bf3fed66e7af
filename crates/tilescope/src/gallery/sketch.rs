//! Writes a model in ONNX's text syntax, op by op.

use std::collections::BTreeMap;
use tilescope_core::diagnostic::joined;

/// The inputs that stay on the tiles: a sketch's weights, and a decoder's cache.
pub const RESIDENT: [&str; 2] = ["*.weight", "*.cache"];

#[derive(Default)]
pub struct Sketch {
    /// What goes before each name, which folds the graph into layers.
    pub scope: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    constants: BTreeMap<String, String>,
    nodes: Vec<String>,
}

impl Sketch {
    fn named(&self, name: &str) -> String {
        format!("\"{}{name}\"", self.scope)
    }

    /// Its leading axis is the batch.
    pub fn input(&mut self, name: &str, dtype: &str, shape: &[usize]) -> String {
        self.inputs.push(format!("{dtype}[batch, {}] \"{name}\"", joined(shape, ", ")));
        format!("\"{name}\"")
    }

    pub fn weight(&mut self, name: &str, shape: &[usize]) -> String {
        let name = self.named(&format!("{name}.weight"));
        self.inputs.push(format!("float{shape:?} {name}"));
        name
    }

    pub fn output(&mut self, value: &str) {
        self.outputs.push(value.into());
    }

    /// The one that is shown at first.
    pub fn first_output(&mut self, value: &str) {
        self.outputs.insert(0, value.into());
    }

    pub fn sizes(&mut self, name: &str, sizes: &[i64]) -> String {
        self.constants.insert(
            name.into(),
            format!("int64[{}] {name} = {{{}}}", sizes.len(), joined(sizes, ", ")),
        );
        name.into()
    }

    pub fn number(&mut self, name: &str, value: f32) -> String {
        self.constants.insert(name.into(), format!("float {name} = {{{value:?}}}"));
        name.into()
    }

    /// `op` may have attributes after its type.
    pub fn op(&mut self, result: &str, op: &str, operands: &[&str]) -> String {
        let result = self.named(result);
        self.nodes.push(format!("{result} = {op} ({})", operands.join(", ")));
        result
    }

    /// A product with a matrix of weights, and perhaps a bias.
    pub fn linear(&mut self, name: &str, x: &str, shape: [usize; 2], has_bias: bool) -> String {
        let weights = self.weight(name, &shape);
        let product = self.op(name, "MatMul", &[x, &weights]);
        if !has_bias {
            return product;
        }
        let bias = self.weight(&format!("{name}_bias"), &shape[1..]);
        self.op(&format!("{name}_biased"), "Add", &[&product, &bias])
    }

    pub fn text(&self, title: &str) -> String {
        let name = title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let constants = match self.constants.is_empty() {
            true => String::new(),
            false => format!("<\n  {}\n>\n", joined(self.constants.values(), ",\n  ")),
        };
        format!(
            "# Its weights have no values. They are the inputs that match {}.\n\
             <opset_import: [\"\" : 23]>\n{name} (\n  {}\n) => ({})\n{constants}{{\n  {}\n}}\n",
            RESIDENT[0],
            self.inputs.join(",\n  "),
            self.outputs.join(", "),
            self.nodes.join("\n  "),
        )
    }
}
