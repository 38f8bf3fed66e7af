//! Finds layer norms, RMS norms, Gelu and attention's softmax that are spelled out in simpler ops, and makes each one op.

use crate::graph::{Graph, Node, Op, ValueId};
use crate::library::Function::{self, *};
use crate::library::reduce::Operation;
use crate::numeric::{Array, DType};
use crate::ops::composite::Defined;
use crate::ops::elementwise::Elementwise;
use crate::ops::norm::{Norm, Over, RmsNorm};
use crate::ops::reduce::Reduce;
use crate::ops::softmax::{GuardedSoftmax, Softmax};
use crate::prelude::*;
use alloc::collections::BTreeSet;
use core::f64::consts::FRAC_1_SQRT_2;

struct Fused {
    op_type: &'static str,
    op: Arc<dyn Op>,
    inputs: Vec<ValueId>,
}

/// A norm, as far as it has been recognised.
struct Whitened {
    inputs: Vec<ValueId>,
    /// What the divisor is the root mean square of.
    squared: ValueId,
    axis: usize,
    epsilon: f32,
}

struct Matcher<'a> {
    graph: &'a Graph,
    producers: Vec<Option<NodeId>>,
}

pub fn fuse(graph: &mut Graph) {
    let (matcher, consumers) = (Matcher { graph, producers: graph.producers() }, graph.consumers());
    let outputs: BTreeSet<_> = graph.outputs.iter().map(|&(_, id)| id).collect();
    let (mut absorbed, mut found) = (BTreeSet::<NodeId>::new(), Vec::new());
    // From the end, so that a norm takes in its scale and bias.
    for (index, node) in graph.nodes.iter_enumerated().rev() {
        let (&[result], false) = (&node.outputs[..], absorbed.contains(&index)) else { continue };
        let Some(fused) = matcher
            .layer_norm(result)
            .or_else(|| matcher.rms_norm(result))
            .or_else(|| matcher.gelu(result))
            .or_else(|| matcher.guarded_softmax(result))
        else {
            continue;
        };
        let parts = matcher.parts(index, &fused.inputs);
        let is_private = |&part: &NodeId| {
            let id = graph.nodes[part].outputs[0];
            part == index
                || (!outputs.contains(&id)
                    && consumers[id.index()].iter().all(|(reader, _)| parts.contains(reader)))
        };
        if graph.ty(result) == graph.ty(fused.inputs[0]) && parts.iter().all(is_private) {
            absorbed.extend(&parts);
            let keeps_float = parts.iter().any(|&part| graph.nodes[part].keeps_float);
            found.push((index, parts.len(), keeps_float, fused));
        }
    }
    for (index, node) in core::mem::take(&mut graph.nodes).into_iter_enumerated() {
        let Some((_, count, keeps_float, Fused { op_type, op, mut inputs })) =
            found.pop_if(|found| found.0 == index)
        else {
            graph.nodes.extend((!absorbed.contains(&index)).then_some(node));
            continue;
        };
        if op_type.ends_with("Normalization") && inputs.len() == 1 {
            let one = Array::scalar(graph.ty(inputs[0]).dtype, 1.0);
            inputs.push(graph.add_constant(format!("{}/scale", node.name), one));
        }
        let node = Node { op_type: op_type.into(), op, inputs, keeps_float, ..node };
        graph.note(
            &node,
            "fused",
            format!("It ends {count} ops that spell out a {op_type}, so they become that one op."),
        );
        graph.nodes.push(node);
    }
}

impl<'a> Matcher<'a> {
    fn producer(&self, id: ValueId) -> Option<&'a Node> {
        Some(&self.graph.nodes[self.producers[id.index()]?])
    }

    /// The nodes between some inputs and a last node.
    fn parts(&self, last: NodeId, inputs: &[ValueId]) -> BTreeSet<NodeId> {
        let (mut parts, mut pending) = (BTreeSet::from([last]), vec![last]);
        while let Some(node) = pending.pop() {
            let inner = self.graph.nodes[node].inputs.iter().filter(|id| !inputs.contains(id));
            pending.extend(
                inner
                    .filter_map(|id| self.producers[id.index()])
                    .filter(|&node| parts.insert(node)),
            );
        }
        parts
    }

    fn operands<const N: usize>(&self, id: ValueId, function: Function) -> Option<[ValueId; N]> {
        let node = self.producer(id).filter(|_| self.graph.ty(id).dtype.is_float())?;
        (node.op_as::<Elementwise>()?.0 == function).then(|| node.inputs[..].try_into().ok())?
    }

    /// Tries the operands of a function that commutes in both orders.
    fn either<T>(
        &self,
        id: ValueId,
        function: Function,
        test: impl Fn(ValueId, ValueId) -> Option<T>,
    ) -> Option<T> {
        let [a, b] = self.operands(id, function)?;
        test(a, b).or_else(|| test(b, a))
    }

    fn scalar(&self, id: ValueId) -> Option<f64> {
        self.graph[id].scalar().map(|number| number.real())
    }

    /// Whether it is a constant that is this value, as nearly as its type or an exporter writes it.
    fn is(&self, id: ValueId, wanted: f64) -> bool {
        let tolerance = match self.graph.ty(id).dtype {
            DType::F16 => 1e-3,
            DType::F64 => 1e-12,
            _ => 1e-6,
        };
        self.scalar(id).is_some_and(|value| (value / wanted - 1.0).abs() <= tolerance)
    }

    /// The `x` of `x × factor` or `x / (1 / factor)`.
    fn scaled(&self, id: ValueId, factor: f64) -> Option<ValueId> {
        let divided =
            self.operands(id, Div).filter(|&[_, by]| self.is(by, 1.0 / factor)).map(|[x, _]| x);
        divided.or_else(|| self.either(id, Mul, |x, by| self.is(by, factor).then_some(x)))
    }

    fn power(&self, id: ValueId, exponent: f64) -> Option<ValueId> {
        self.operands(id, Pow).filter(|&[_, by]| self.scalar(by) == Some(exponent)).map(|[x, _]| x)
    }

    /// The `x` of `1 + erf(x / √2)`, or of its approximation by tanh.
    fn gate(&self, id: ValueId) -> Option<(ValueId, Function)> {
        let curve = self.either(id, Add, |curve, one| self.is(one, 1.0).then_some(curve))?;
        if let Some([inner]) = self.operands(curve, Erf) {
            return Some((self.scaled(inner, FRAC_1_SQRT_2)?, Gelu));
        }
        let ((scale, cubic), [inner]) =
            (Function::GELU_TANH_CONSTANTS, self.operands(curve, Tanh)?);
        self.either(self.scaled(inner, scale)?, Add, |x, term| {
            (self.power(self.scaled(term, cubic)?, 3.0)? == x).then_some((x, GeluTanh))
        })
    }

    fn gelu(&self, id: ValueId) -> Option<Fused> {
        let gated = |x: ValueId, gate| self.gate(gate).filter(|found| found.0 == x);
        let halved_last = self.scaled(id, 0.5).and_then(|product| self.either(product, Mul, gated));
        let (x, function) = halved_last.or_else(|| {
            self.either(id, Mul, |halved, other| {
                let whole = self.scaled(halved, 0.5)?;
                gated(whole, other).or_else(|| gated(other, whole))
            })
        })?;
        Some(Fused { op_type: "Gelu", op: Arc::new(Elementwise(function)), inputs: vec![x] })
    }

    /// Finds `Where (IsNaN (shares), 0, shares)`.
    fn guarded_softmax(&self, id: ValueId) -> Option<Fused> {
        let [is_lost, zero, shares] = self.operands(id, Where)?;
        let test = self.producer(is_lost).filter(|test| test.inputs == [shares])?;
        (test.op_as::<Elementwise>()?.0 == IsNaN && self.scalar(zero)? == 0.0).then_some(())?;
        let node = self.producer(shares)?;
        let Defined(Softmax { axes, is_log: false }) = node.op_as()? else { return None };
        let op = Defined(GuardedSoftmax(Softmax { axes: axes.clone(), is_log: false }));
        Some(Fused { op_type: "Softmax", op: Arc::new(op), inputs: node.inputs.clone() })
    }

    /// The operand of a mean over trailing axes that it keeps, and the first of those.
    fn mean(&self, id: ValueId) -> Option<(ValueId, usize)> {
        let node = self.producer(id)?;
        let (Reduce { operation, is_mean, axes }, rank) =
            (node.op_as()?, self.graph.ty(node.inputs[0]).shape.len());
        let is_trailing =
            axes.iter().copied().eq(*axes.first()?..rank) && self.graph.ty(id).shape.len() == rank;
        (*operation == Operation::Sum && *is_mean && is_trailing).then(|| (node.inputs[0], axes[0]))
    }

    fn centred(&self, id: ValueId) -> Option<(ValueId, usize)> {
        let [x, mean] = self.operands(id, Sub)?;
        self.mean(mean).filter(|found| found.0 == x)
    }

    /// The `x` of `1 / x`.
    fn inverted(&self, id: ValueId) -> Option<ValueId> {
        let divided = self.operands(id, Div).filter(|&[one, _]| self.scalar(one) == Some(1.0));
        divided.map(|[_, x]| x).or_else(|| self.operands(id, Reciprocal).map(|[x]| x))
    }

    /// Finds `x / sqrt(mean(y²) + epsilon)`, in any of its spellings.
    fn by_root_mean_square(&self, id: ValueId) -> Option<Whitened> {
        let root = |id| self.operands(id, Sqrt).map(|[x]| x).or_else(|| self.power(id, 0.5));
        let inverse_root = |id| self.inverted(id).and_then(root).or_else(|| self.power(id, -0.5));
        let divided = self.operands(id, Div).and_then(|[x, by]| Some((x, root(by)?)));
        let (x, padded) =
            divided.or_else(|| self.either(id, Mul, |x, by| Some((x, inverse_root(by)?))))?;
        self.either(padded, Add, |power, epsilon| {
            let (square, axis) = self.mean(power)?;
            let times_itself = self.operands(square, Mul).filter(|[a, b]| a == b).map(|[a, _]| a);
            let squared = times_itself.or_else(|| self.power(square, 2.0))?;
            let epsilon = self.scalar(epsilon)? as f32;
            let is_plain = self.graph.ty(id).dtype != DType::F64;
            is_plain.then(|| Whitened { inputs: vec![x], squared, axis, epsilon })
        })
    }

    /// Takes in a scale or a bias, which is the same for every row. Anything else is a later op's operand.
    fn with_parameter(
        &self,
        id: ValueId,
        function: Function,
        inner: impl Fn(ValueId) -> Option<Whitened>,
    ) -> Option<Whitened> {
        self.either(id, function, |rest, parameter| {
            let mut norm = inner(rest)?;
            let normalised = self.graph.ty(norm.inputs[0]).shape.len() - norm.axis;
            let is_shared =
                self.graph.ty(parameter).shape.iter().rev().skip(normalised).all(|&size| size == 1);
            norm.inputs.push(parameter);
            is_shared.then_some(norm)
        })
    }

    fn layer_norm(&self, id: ValueId) -> Option<Fused> {
        let plain = |id| {
            let norm = self.by_root_mean_square(id)?;
            let (x, axis) = self.centred(norm.inputs[0])?;
            let is_alike = norm.axis == axis && self.centred(norm.squared)? == (x, axis);
            is_alike.then(|| Whitened { inputs: vec![x], ..norm })
        };
        let scaled = |id| self.with_parameter(id, Mul, plain);
        let shifted = self.with_parameter(id, Add, scaled);
        let Whitened { inputs, axis, epsilon, .. } =
            shifted.or_else(|| scaled(id)).or_else(|| plain(id))?;
        let op = Arc::new(Defined(Norm { over: Over::AxesFrom(axis), epsilon }));
        Some(Fused { op_type: "LayerNormalization", op, inputs })
    }

    fn rms_norm(&self, id: ValueId) -> Option<Fused> {
        let plain = |id| self.by_root_mean_square(id).filter(|norm| norm.inputs[0] == norm.squared);
        let Whitened { inputs, axis, epsilon, .. } =
            self.with_parameter(id, Mul, plain).or_else(|| plain(id))?;
        Some(Fused {
            op_type: "RMSNormalization",
            op: Arc::new(Defined(RmsNorm { axis, epsilon })),
            inputs,
        })
    }
}
