//! What a shape rule sees of the node that it checks.

use super::model::{self, AttributeValue};
use super::signature::check_kind;
use super::{Dim, Fact, Graph, Op, Presence, Signature, Value, ValueId};
use crate::diagnostic::{counted, joined, nearest};
use crate::numeric::{Array, DType, Weight};
use crate::prelude::*;
use core::any::Any;

/// The most elements of a tensor whose values are followed through symbolic shape arithmetic.
pub(super) const MOST_SYMBOLIC: usize = 256;

/// Why a shape rule gave no answer.
#[derive(Debug)]
pub enum Stop {
    Fault(Diagnostic),
    /// Too little is known of the inputs yet.
    Unknown,
}

impl From<Diagnostic> for Stop {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(fault)
    }
}

pub type Rule<T = Built> = core::result::Result<T, Stop>;

/// What a node becomes.
#[derive(Clone)]
pub(crate) enum Body {
    Op(Arc<dyn Op>),
    /// Simpler ops, which take its place.
    Parts(Graph),
    /// It has parts, which cannot be spelled out until its shapes are known.
    Awaited,
}

/// A shape rule's answer.
pub struct Built {
    pub(super) body: Body,
    pub(super) outputs: Vec<Fact>,
    pub(super) op_type: Option<&'static str>,
    pub(super) symbolic: Option<Vec<Dim>>,
    pub(super) constant: Option<Weight>,
}

impl Built {
    pub fn new(op: impl Op + 'static, dtype: DType, shape: impl Into<Vec<Dim>>) -> Self {
        Self::with_outputs(op, vec![Fact::new(dtype, shape)])
    }

    /// Facts beyond the outputs that the node names are dropped.
    pub fn with_outputs(op: impl Op + 'static, outputs: Vec<Fact>) -> Self {
        Self::of(Body::Op(Arc::new(op)), outputs)
    }

    pub(crate) fn of(body: Body, outputs: Vec<Fact>) -> Self {
        Self { body, outputs, op_type: None, symbolic: None, constant: None }
    }

    /// Gives the output outright.
    pub(crate) fn giving(self, constant: Weight) -> Self {
        Self { constant: Some(constant), ..self }
    }

    /// Reports the op as another type.
    #[doc(hidden)]
    pub fn renamed(self, op_type: &'static str) -> Self {
        Self { op_type: Some(op_type), ..self }
    }

    /// Gives the output's elements, as far as they are known.
    #[doc(hidden)]
    pub fn holding(self, symbolic: Option<Vec<Dim>>) -> Self {
        Self { symbolic, ..self }
    }
}

pub struct Site<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) node: &'a model::Node,
    pub(super) name: &'a str,
    pub(super) def: Signature,
    pub(super) provided: &'a [Arc<dyn Any + Send + Sync>],
    pub(super) output_count: usize,
    pub(super) inputs: Vec<Option<ValueId>>,
    /// Ops to put between an input and the node, each with the input's number.
    pub(super) adapters: Vec<(usize, &'static str, Built)>,
    pub(crate) unrolls_loops: bool,
    /// The version of the op that the model's opset selects.
    pub version: u32,
    /// The outputs' type if the rule stops short of their shapes. It starts as the first input's.
    pub result_dtype: Option<DType>,
}

impl Site<'_> {
    pub(crate) fn op_type(&self) -> &'static str {
        self.def.op_type
    }

    /// What the registry was given of this type, such as compiled vertices.
    #[doc(hidden)]
    pub fn provided<T: Any>(&self) -> Option<&T> {
        self.provided.iter().rev().find_map(|value| value.downcast_ref())
    }

    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// False for an output that the node leaves blank.
    #[doc(hidden)]
    pub fn names_output(&self, output: usize) -> bool {
        self.node.outputs.get(output).is_some_and(|name| !name.is_empty())
    }

    /// For an op that takes any attribute: refuses one that is neither listed nor in its table.
    #[doc(hidden)]
    pub fn refuse_attributes_besides(&self, known: &[String]) -> Result<()> {
        let own = self.def.attributes.iter().map(|def| def.name);
        let known: Vec<_> = own.chain(known.iter().map(String::as_str)).collect();
        refuse_other_attributes(self.node, &known, "it")
    }

    pub fn has(&self, input: usize) -> bool {
        self.inputs.get(input).is_some_and(Option::is_some)
    }

    pub(crate) fn port_name(&self, input: usize) -> &'static str {
        self.def.port(input).map_or("?", |port| port.name)
    }

    fn value(&self, input: usize) -> Rule<&Value> {
        let missing = || error!("input {input} ({}) is missing", self.port_name(input));
        Ok(&self.graph[self.inputs.get(input).copied().flatten().ok_or_else(missing)?])
    }

    pub(crate) fn fact(&self, input: usize) -> Option<&Fact> {
        Some(&self.value(input).ok()?.fact)
    }

    pub fn dtype(&self, input: usize) -> Rule<DType> {
        self.value(input)?.fact.dtype.ok_or(Stop::Unknown)
    }

    pub fn dims(&self, input: usize) -> Rule<Vec<Dim>> {
        self.value(input)?.fact.shape.clone().ok_or(Stop::Unknown)
    }

    /// An input's name and type, for a message.
    pub fn describe(&self, input: usize) -> String {
        self.value(input)
            .map(|value| format!("`{}` is {}", value.name, value.fact))
            .unwrap_or_default()
    }

    /// An input's type, which `accepts` must allow. `kinds` says which it allows.
    pub fn dtype_among(
        &self,
        input: usize,
        kinds: &str,
        accepts: impl Fn(DType) -> bool,
    ) -> Rule<DType> {
        let dtype = self.dtype(input)?;
        ensure!(accepts(dtype), "{}, but must be {kinds}", self.describe(input));
        Ok(dtype)
    }

    /// The type of an input that must be one in which a tile does float arithmetic.
    pub fn float_dtype(&self, input: usize) -> Rule<DType> {
        self.dtype_among(input, "float16, float or double", |dtype| {
            dtype.is_float() && !dtype.is_fp8()
        })
    }

    /// The type that all the listed inputs, of those that are present, must share.
    pub fn shared_dtype(&self, inputs: Range<usize>) -> Rule<DType> {
        let (first, dtype) = (inputs.start, self.dtype(inputs.start)?);
        for other in inputs.filter(|&input| self.has(input)) {
            let same = self.dtype(other)? == dtype;
            ensure!(
                same,
                "its inputs differ in type: {}, but {}",
                self.describe(first),
                self.describe(other)
            );
        }
        Ok(dtype)
    }

    /// Refuses an input that is present and does not have exactly one element.
    pub fn require_scalar(&self, input: usize) -> Rule<()> {
        let is_scalar =
            !self.has(input) || !Dim::product(&self.dims(input)?).differs(&Dim::Known(1));
        ensure!(is_scalar, "{}, but must be a scalar", self.describe(input));
        Ok(())
    }

    /// Counts an axis from the front.
    pub fn axis(&self, axis: i64, rank: usize) -> Rule<usize> {
        let rank = rank as i64;
        ensure!(
            (-rank..rank).contains(&axis),
            "axis {axis} is out of range for rank {rank}: {}",
            self.describe(0)
        );
        Ok(axis.rem_euclid(rank) as usize)
    }

    pub fn axes(&self, axes: &[i64], rank: usize) -> Rule<Vec<usize>> {
        let mut counted = Vec::new();
        for &axis in axes {
            let axis = self.axis(axis, rank)?;
            ensure!(
                !counted.contains(&axis),
                "axis {axis} is listed twice in [{}]",
                joined(axes, ", ")
            );
            counted.push(axis);
        }
        Ok(counted)
    }

    pub fn constant(&self, input: usize) -> Rule<&Array> {
        self.value(input)?.known().ok_or(Stop::Unknown)
    }

    /// The elements of a small integer input, if it is constant or computed from shapes.
    #[doc(hidden)]
    pub fn symbolic(&self, input: usize) -> Option<Vec<Dim>> {
        symbolic_elements(self.value(input).ok()?)
    }

    /// The elements of a sizing input, some perhaps unknown.
    pub fn sizes(&self, input: usize) -> Rule<Vec<Dim>> {
        self.dtype_among(input, "an integer tensor", DType::is_integer)?;
        let count = Dim::product(&self.dims(input)?).known().ok_or(Stop::Unknown)?;
        let most = crate::limits::RANK;
        ensure!(
            count <= most as i64,
            "{}, which is past the limit of {most} axes",
            self.describe(input)
        );
        Ok(self.symbolic(input).unwrap_or_else(|| vec![Dim::Unknown; count as usize]))
    }

    /// Integers that older versions take as the attribute, and newer ones as the input.
    #[doc(hidden)]
    pub fn ints_from(&self, attribute: &str, input: usize) -> Rule<Option<Vec<i64>>> {
        if !self.has(input) {
            return self.ints(attribute);
        }
        Ok(Some(self.constant(input)?.numbers().map(|number| number.integer() as i64).collect()))
    }

    /// Stands a constant in for an optional input that is absent.
    pub fn default_input(&mut self, input: usize, values: Array) {
        if !self.has(input) {
            let port = self.def.port(input).map_or("default", |port| port.name);
            let id = self.graph.add_constant(format!("{}/{port}", self.name), values);
            self.inputs.resize(self.inputs.len().max(input + 1), None);
            self.inputs[input] = Some(id);
        }
    }

    /// Leaves an input out of the op's operands.
    #[doc(hidden)]
    pub fn drop_input(&mut self, input: usize) {
        self.inputs.iter_mut().skip(input).take(1).for_each(|slot| *slot = None);
    }

    /// Passes an input through another op first.
    #[doc(hidden)]
    pub fn adapt(&mut self, input: usize, op_type: &'static str, built: Built) {
        self.adapters.push((input, op_type, built));
    }

    /// An attribute that the node gives and this version of the op knows.
    #[doc(hidden)]
    pub fn attribute(&self, name: &str) -> Option<&AttributeValue> {
        self.def.attributes.iter().find(|def| def.name == name || self.def.takes_any_attribute)?;
        self.node
            .attributes
            .iter()
            .find(|attribute| attribute.name == name)
            .map(|attribute| &attribute.value)
    }

    fn default<T: core::str::FromStr>(&self, name: &str) -> Rule<T> {
        let presence =
            self.def.attributes.iter().find(|def| def.name == name).map(|def| def.presence);
        let default =
            if let Some(Presence::Default(text)) = presence { text.parse().ok() } else { None };
        Ok(default.ok_or_else(|| error!("the attribute `{name}` is missing"))?)
    }

    pub fn int(&self, name: &str) -> Rule<i64> {
        if let Some(&AttributeValue::Int(value)) = self.attribute(name) {
            Ok(value)
        } else {
            self.default(name)
        }
    }

    /// False for an attribute that this version does not have.
    pub fn flag(&self, name: &str) -> bool {
        self.int(name).is_ok_and(|value| value != 0)
    }

    pub fn float(&self, name: &str) -> Rule<f32> {
        match self.attribute(name) {
            Some(&AttributeValue::Float(value)) => Ok(value),
            Some(&AttributeValue::Int(value)) => Ok(value as f32),
            _ => self.default(name),
        }
    }

    pub fn text(&self, name: &str) -> Rule<String> {
        if let Some(AttributeValue::Text(text)) = self.attribute(name) {
            Ok(text.clone())
        } else {
            self.default(name)
        }
    }

    pub fn ints(&self, name: &str) -> Rule<Option<Vec<i64>>> {
        Ok(if let Some(AttributeValue::Ints(values)) = self.attribute(name) {
            Some(values.clone())
        } else {
            None
        })
    }

    /// Empty if the node does not give the attribute.
    pub(crate) fn floats(&self, name: &str) -> Vec<f32> {
        match self.attribute(name) {
            Some(AttributeValue::Floats(values)) => values.clone(),
            Some(AttributeValue::Ints(values)) => {
                values.iter().map(|&value| value as f32).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Holds the node to its op's signature, so that shape rules need not. `version_with` finds
    /// another version of the op that has an attribute.
    pub(super) fn check_signature(&self, version_with: impl Fn(&str) -> Option<u32>) -> Rule<()> {
        let (def, count) = (self.def, self.input_count());
        let ports = joined(def.inputs.iter().map(|port| port.name), ", ");
        let takes_all = count == 0 || def.port(count - 1).is_some();
        ensure!(
            takes_all,
            "it has {}, but takes at most {} ({ports})",
            counted(count, "input"),
            def.inputs.len()
        );
        for input in 0..count.max(def.inputs.len()) {
            if def.port(input).is_some_and(|port| !port.is_optional) {
                self.value(input)?;
            }
        }
        let outputs = self.output_count();
        ensure!(outputs > 0 || def.outputs == 0, "it has no outputs");
        ensure!(
            outputs <= def.outputs,
            "it has {outputs} outputs, but gives at most {}",
            def.outputs
        );
        for required in
            def.attributes.iter().filter(|def| matches!(def.presence, Presence::Required(_)))
        {
            ensure!(
                self.attribute(required.name).is_some(),
                "the attribute `{}` is missing",
                required.name
            );
        }

        for attribute in &self.node.attributes {
            if let Some(known) = def.attributes.iter().find(|def| def.name == attribute.name) {
                check_kind(attribute, known.kind).map_err(|fault| fault.at(attribute.span))?;
            } else if let Some(other) = version_with(&attribute.name) {
                let own = self.version;
                let fault = error!(
                    "version {own} has no attribute `{}`, though version {other} has",
                    attribute.name
                );
                let hint = format!("this version's inputs are {ports}; or import opset {other}");
                return Err(fault.with_hint(hint).at(attribute.span).into());
            }
        }
        if def.takes_any_attribute {
            return Ok(());
        }
        let mut known: Vec<_> = def.attributes.iter().map(|def| def.name).collect();
        // The first ops could name the inputs that they might overwrite, which changes no result.
        let is_first = self.version == 1
            && self.node.attributes.iter().any(|own| own.name == "consumed_inputs");
        known.extend(is_first.then_some("consumed_inputs"));
        Ok(refuse_other_attributes(self.node, &known, &format!("version {}", self.version))?)
    }
}

/// Ignoring an attribute would quietly give another result. Exporters' notes start with `_`.
pub(super) fn refuse_other_attributes(
    node: &model::Node,
    known: &[&str],
    owner: &str,
) -> Result<()> {
    let mut seen = alloc::collections::BTreeSet::new();
    for attribute in node.attributes.iter().filter(|own| !own.name.starts_with('_')) {
        let name = attribute.name.as_str();
        let fault = if !known.contains(&name) {
            let hint = match nearest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if known.is_empty() => "it takes none".into(),
                None => format!("it takes {}", joined(known, ", ")),
            };
            error!("{owner} has no attribute `{name}`").with_hint(hint)
        } else if !seen.insert(name) {
            error!("the attribute `{name}` is given twice")
        } else {
            continue;
        };
        return Err(fault.at(attribute.span));
    }
    Ok(())
}

pub(super) fn symbolic_elements(value: &Value) -> Option<Vec<Dim>> {
    let small = value
        .constant
        .as_ref()
        .filter(|values| values.dtype().is_integer() && values.len() <= MOST_SYMBOLIC);
    let known = small
        .and_then(Weight::values)
        .map(|values| values.numbers().map(|number| Dim::Known(number.integer() as i64)).collect());
    known.or_else(|| value.symbolic.clone())
}
