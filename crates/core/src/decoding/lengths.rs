//! Makes one plan serve for every length of the past.
//!
//! An export reads that length from a shape, and uses it in two ways. To size a tensor, it is to be the
//! longest, and the mask hides what is not filled yet. As a number, such as a token's position or the
//! edge of a window, it is to be the true one, which the tiles work out from an input.
//!
//! Importing the model at two lengths shows which of its constants *move* with the length.

use super::ports::POSITION;
use crate::graph::model::{Attribute, AttributeValue, Constant, Model, Node};
use crate::graph::{Graph, Registry, Value, ValueId};
use crate::numeric::{Array, DType, TensorType, Weight};
use crate::prelude::*;
use hashbrown::HashMap;

/// The true length of the past, less the longest.
const LAG: &str = "decoding/lag";

/// The model, imported at one length of the past.
pub struct Probe {
    past: i64,
    graph: Graph,
    ids: HashMap<String, ValueId>,
}

impl Probe {
    pub fn new(past: usize, graph: Graph) -> Self {
        let ids = graph.ids().map(|id| (graph[id].name.clone(), id)).collect();
        Self { past: past as i64, graph, ids }
    }

    fn value(&self, name: &str) -> Option<&Value> {
        Some(&self.graph[*self.ids.get(name).filter(|_| !name.is_empty())?])
    }

    fn constant(&self, name: &str) -> Option<&Weight> {
        self.value(name)?.constant.as_ref()
    }

    fn integers(&self, name: &str) -> Option<Vec<i64>> {
        Some(self.value(name)?.known()?.numbers().map(|number| number.integer() as i64).collect())
    }

    /// For each axis that a Slice cuts with a step of 1: that axis, its first index and how many it takes.
    fn windows(&self, slice: &Node) -> Option<Vec<Option<[i64; 3]>>> {
        let shape = |name: &String| Some(self.value(name)?.fact.concrete()?.shape);
        let operand = |input: usize| self.integers(slice.inputs.get(input)?);
        let whole = shape(slice.inputs.first()?)?;
        let part = shape(slice.outputs.first()?)?;
        let starts = operand(1)?;
        let axes = operand(3).unwrap_or_else(|| (0..starts.len() as i64).collect());
        let steps = operand(4).unwrap_or_else(|| vec![1; starts.len()]);
        let window = |((start, axis), step): ((i64, i64), i64)| {
            let axis = axis.rem_euclid(whole.len() as i64);
            let length = whole[axis as usize] as i64;
            let first = if start < 0 { start + length } else { start }.clamp(0, length);
            (step == 1).then_some([axis, first, part[axis as usize] as i64])
        };
        Some(starts.into_iter().zip(axes).zip(steps).map(window).collect())
    }
}

struct Follower<'a> {
    model: &'a mut Model,
    registry: &'a Registry,
    longest: &'a Probe,
    other: &'a Probe,
    /// How many values have been added.
    count: usize,
}

/// `model` has the shapes of `longest`.
pub fn follow_position(
    model: &mut Model,
    registry: &Registry,
    longest: &Probe,
    other: &Probe,
) -> Result<()> {
    let nodes = core::mem::take(&mut model.graph.nodes);
    let mut follower = Follower { model, registry, longest, other, count: 0 };
    let past = follower.integers(&[], [longest.past]);
    follower.add("Sub", [POSITION, &past], LAG);
    for node in nodes {
        let place = format!("{} `{}`", node.op_type, node.display_name());
        let span = node.span;
        follower.rewrite(node).map_err(|fault| fault.about(place).at(span))?;
    }
    Ok(())
}

fn int_attribute(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), value: AttributeValue::Int(value), span: None }
}

impl Follower<'_> {
    fn moves(&self, name: &str) -> bool {
        let both = self.longest.constant(name).zip(self.other.constant(name));
        both.is_some_and(|(longest, other)| !longest.is_same(other))
    }

    fn fresh_name(&mut self) -> String {
        self.count += 1;
        format!("decoding/{}", self.count)
    }

    fn constant(&mut self, name: String, values: Weight) -> String {
        self.model.graph.constants.push(Constant { name: name.clone(), values, span: None });
        name
    }

    fn integers(&mut self, shape: &[usize], values: impl IntoIterator<Item = i64>) -> String {
        let name = self.fresh_name();
        self.constant(name, Array::from_numbers(TensorType::new(DType::I64, shape), values).into())
    }

    /// What stands for a value as it is at the longest past.
    fn fixed(&mut self, name: &str) -> String {
        let Some(values) = self.longest.constant(name).filter(|_| self.moves(name)) else {
            return name.into();
        };
        let name = self.fresh_name();
        self.constant(name, values.clone())
    }

    fn add(&mut self, op_type: &str, inputs: [&str; 2], output: &str) {
        self.model.graph.nodes.push(Node {
            op_type: op_type.into(),
            inputs: inputs.map(String::from).into(),
            outputs: vec![output.into()],
            ..Node::default()
        });
    }

    fn computed(&mut self, op_type: &str, inputs: [&str; 2]) -> String {
        let output = self.fresh_name();
        self.add(op_type, inputs, &output);
        output
    }

    /// How much something grows for each token.
    fn slope(&self, longest: i64, other: i64) -> Result<i64> {
        let tokens = self.longest.past - self.other.past;
        if (longest - other) % tokens != 0 {
            let fault = error!("it does not grow evenly with the past, so no one plan can serve");
            return Err(fault.with_hint("use a cache that is no longer than the model's window"));
        }
        Ok((longest - other) / tokens)
    }

    fn rewrite(&mut self, mut node: Node) -> Result<()> {
        let is_settled = |name: &String| self.longest.constant(name).is_some() && !self.moves(name);
        if node.inputs.iter().any(|name| self.moves(name)) && node.outputs.iter().all(is_settled) {
            for name in node.outputs {
                let values = self.longest.constant(&name).expect("it is settled").clone();
                self.constant(name, values);
            }
            return Ok(());
        }
        let output = node.outputs.first().cloned().unwrap_or_default();
        let first = node.inputs.first().cloned().unwrap_or_default();
        match node.op_type.as_str() {
            "Shape" | "Size" if self.moves(&output) => return self.add_true_sizes(&output),
            "Slice" => self.follow_windows(&mut node)?,
            "Attention" => self.refuse_window(&node)?,
            _ => {}
        }
        for input in 0..node.inputs.len() {
            if self.moves(&node.inputs[input]) && self.is_size(&node, input) {
                node.inputs[input] = self.fixed(&node.inputs[input]);
            }
        }
        if node.op_type == "Range" && self.moves(&first) {
            let shift = self.computed("Sub", [&first, &node.inputs[0]]);
            node.outputs[0] = self.fresh_name();
            self.add("Add", [&node.outputs[0], &shift], &output);
        }
        self.model.graph.nodes.push(node);
        Ok(())
    }

    /// A length that multiplies integers is the stride of some tensor, which has the longest.
    fn is_size(&self, node: &Node, input: usize) -> bool {
        let is_length = |values: &Weight| {
            values.dtype().is_integer() && values.len() == 1 && values.ty().shape.len() <= 1
        };
        if node.op_type == "Mul" {
            return self.longest.constant(&node.inputs[input]).is_some_and(is_length);
        }
        let found = self.registry.find(&node.domain, &node.op_type, self.model.opset(&node.domain));
        found.and_then(|(_, def)| def.signature().port(input)).is_some_and(|port| port.is_sizing)
    }

    fn add_true_sizes(&mut self, output: &str) -> Result<()> {
        let [longest, other] =
            [self.longest, self.other].map(|probe| probe.integers(output).unwrap_or_default());
        ensure!(longest.len() == other.len(), "its operand's rank depends on the past's length");
        let slopes = longest.into_iter().zip(other).map(|(a, b)| self.slope(a, b));
        let slopes = slopes.collect::<Result<Vec<_>>>()?;
        let shape = &self.longest.constant(output).expect("it moves").ty().shape;
        let slopes = self.integers(shape, slopes);
        let lacking = self.computed("Mul", [&slopes, LAG]);
        let sizes = self.fixed(output);
        self.add("Add", [&sizes, &lacking], output);
        Ok(())
    }

    /// A window that keeps its size and moves along is cut first, from a computed start.
    fn follow_windows(&mut self, slice: &mut Node) -> Result<()> {
        let windows = self.longest.windows(slice).zip(self.other.windows(slice));
        let Some((longest, other)) = windows else { return Ok(()) };
        let mut sizes = vec![None; longest.len()];
        for (cut, pair) in longest.into_iter().zip(other).enumerate() {
            let (Some([axis, first, size]), Some([_, other_first, other_size])) = pair else {
                continue;
            };
            if first == other_first || size != other_size || size == 0 {
                continue;
            }
            let slope = self.integers(&[], [self.slope(first, other_first)?]);
            let lacking = self.computed("Mul", [&slope, LAG]);
            let first = self.integers(&[], [first]);
            let start = self.computed("Add", [&first, &lacking]);
            slice.inputs[0] = self.computed("DynamicSlice", [&slice.inputs[0], &start]);
            let window = self.model.graph.nodes.last_mut().expect("one was just added");
            window.domain = "tilescope".into();
            window.attributes = vec![int_attribute("axis", axis), int_attribute("size", size)];
            window.span = slice.span;
            sizes[cut] = Some(size);
        }
        for input in (1..3).filter(|_| sizes.iter().any(Option::is_some)) {
            let old = self.longest.integers(&slice.inputs[input]).unwrap_or_default();
            let bound = |(old, size): (i64, &Option<i64>)| {
                size.map_or(old, |size| if input == 1 { 0 } else { size })
            };
            slice.inputs[input] =
                self.integers(&[sizes.len()], old.into_iter().zip(&sizes).map(bound));
        }
        Ok(())
    }

    /// Attention counts its window from the end of its past, which here is not the token's place.
    fn refuse_window(&self, attention: &Node) -> Result<()> {
        let window = attention.attributes.iter().find(|own| own.name == "left_window_size");
        if let Some(Attribute { value: AttributeValue::Int(size @ 0..), .. }) = window
            && *size < self.longest.past
        {
            let fault = error!("its `left_window_size` of {size} cannot slide over a fixed cache");
            return Err(fault.with_hint(format!("use a cache of at most {}", size + 1)));
        }
        Ok(())
    }
}
