//! Mixed precision: floats become float16, except those that float16 might not hold.
//!
//! Only the graph and its constants decide, never an input's values. [`needs`] looks back from the ops
//! that rounding would mislead, and [`risks`] looks on from what may be very large or very small.
//! The graph's inputs and outputs keep their types.

mod kept;
mod needs;
mod normce;
mod risks;
mod twins;

pub use kept::KeptInFloat;

use crate::graph::{Arithmetic, Control, Graph, Node, Subgraph, ValueId};
use crate::numeric::DType;
use crate::prelude::*;
use hashbrown::HashMap;
use needs::Needs;
use risks::{Level, Risk, worst};
use twins::Twins;

#[derive(Clone, Copy)]
pub struct HalfSettings {
    pub normce: bool,
    pub gradients: bool,
}

struct Converter<'a> {
    graph: &'a mut Graph,
    settings: HalfSettings,
    needs: Needs,
    risks: HashMap<ValueId, Option<Risk>>,
    twins: Twins,
}

pub fn convert_to_half(graph: &mut Graph, settings: HalfSettings) {
    let mut converter = Converter::new(graph, settings, false);
    for &id in &converter.graph.inputs {
        let is_float = converter.twins.is_float(converter.graph, id);
        converter.risks.insert(id, is_float.then(|| Risk::new(Level::Unchecked, "", "")));
    }
    converter.add_nodes();
    converter.twins.finish(converter.graph);
}

impl<'a> Converter<'a> {
    fn new(graph: &'a mut Graph, settings: HalfSettings, is_subgraph: bool) -> Self {
        let needs = Needs::of(graph, is_subgraph);
        Self { graph, settings, needs, risks: HashMap::new(), twins: Twins::default() }
    }

    fn risk(&mut self, id: ValueId) -> Option<Risk> {
        self.risks.entry(id).or_insert_with(|| Risk::of_constant(self.graph, id)).clone()
    }

    fn add_nodes(&mut self) {
        for node in core::mem::take(&mut self.graph.nodes) {
            match node.op.as_control().cloned() {
                Some(control) => self.add_control(node, control),
                None => self.add(node),
            }
        }
    }

    fn add(&mut self, mut node: Node) {
        let operands: Vec<_> = node.inputs.iter().map(|&id| self.risk(id)).collect();
        let is_normce = self.offer_normce(&mut node, &operands);
        let arithmetic = node.op.arithmetic();
        let results: Vec<_> = node
            .outputs
            .iter()
            .copied()
            .filter(|&id| self.twins.is_float(self.graph, id))
            .collect();
        let mut risk = if is_normce { None } else { Risk::of_result(self.graph, &node, &operands) };
        if node.keeps_float {
            risk = worst([
                risk,
                Some(Risk::new(Level::Delicate, &node.name, "is kept in float by --keep-float")),
            ]);
        }
        let reason = if is_normce { None } else { self.reason_for_float(&node, &mut risk) };
        let is_float = reason.is_some();
        let multiplies_in_half = arithmetic == Arithmetic::Product
            && !node.keeps_float
            && !self.is_outer_product_in_float(&node)
            && risks::spoiler(&operands).is_none();

        let wants_half = |(operand, &id): (usize, &ValueId)| match arithmetic {
            Arithmetic::Fixed | Arithmetic::Uniform | Arithmetic::Moves => !is_float,
            Arithmetic::Product if operand < 2 => multiplies_in_half,
            _ if self.graph[id].constant.is_none() => self.twins.is_halved(id),
            _ => {
                let is_statistic = arithmetic == Arithmetic::Norm && operand > 2;
                let is_needed = self.needs.level(id) > Some(needs::Level::Input);
                !(is_float || is_statistic || is_needed || operands[operand].is_some())
            }
        };
        let in_half: Vec<_> = node.inputs.iter().enumerate().map(wants_half).collect();

        let has_floats = !results.is_empty()
            || node.inputs.iter().any(|&id| self.twins.is_float(self.graph, id));
        node.is_halved = has_floats && (!is_float || multiplies_in_half);
        for &id in &results {
            let is_statistic = arithmetic == Arithmetic::Norm && id != node.outputs[0];
            let statistic = is_statistic
                .then(|| Risk::new(Level::Delicate, &self.graph[id].name, "is a norm's statistic"));
            self.risks.insert(id, statistic.or(risk.clone()));
            if !is_float && !is_statistic {
                self.twins.halve(self.graph, id);
            }
        }
        if let Some(reason) = reason.filter(|_| has_floats) {
            let verdict = if multiplies_in_half {
                "It multiplies in float16, but gives float"
            } else {
                "It stays in float"
            };
            self.graph.note(&node, "half", format!("{verdict}: {reason}."));
        }
        self.twins.add(self.graph, node, &in_half);
    }

    fn is_outer_product_in_float(&self, node: &Node) -> bool {
        self.needs.level(node.outputs[0]) == Some(needs::Level::Digits)
            && needs::is_outer_product(self.graph, node)
    }

    /// Why a node's results stay in float, if they do. One that an input keeps in float becomes a risk.
    fn reason_for_float(&self, node: &Node, risk: &mut Option<Risk>) -> Option<String> {
        let arithmetic = node.op.arithmetic();
        if arithmetic == Arithmetic::Fixed {
            return Some("its types are fixed".into());
        }
        if node.keeps_float {
            return Some("--keep-float asks for that".into());
        }
        let need =
            node.outputs.iter().filter_map(|&id| self.needs.get(id)).max_by_key(|need| need.level);
        if let Some(risk) = risk {
            if risk.level > Level::Unchecked {
                return Some(risk.cause.to_string());
            }
            if let Some(need) = need.filter(|need| need.level == needs::Level::Input) {
                *risk = Risk::new(
                    Level::Delicate,
                    self.graph.name_of_result(node),
                    "follows from an input, which may be beyond float16",
                );
                return Some(need.reason.to_string());
            }
        }
        let floats = node.inputs.iter().filter(|&&id| self.twins.is_float(self.graph, id));
        let mut computed = floats.filter(|&&id| self.graph[id].constant.is_none()).peekable();
        let has_only_float =
            computed.peek().is_some() && computed.all(|&id| !self.twins.is_halved(id));
        let least = if arithmetic == Arithmetic::Moves {
            needs::Level::Digits
        } else {
            needs::Level::Range
        };
        match need.filter(|need| need.level >= least) {
            Some(need) => Some(need.reason.to_string()),
            None if arithmetic == Arithmetic::Moves && has_only_float => {
                Some("it only moves elements that are float".into())
            }
            None => None,
        }
    }

    fn offer_normce(&mut self, node: &mut Node, operands: &[Option<Risk>]) -> bool {
        let spoiler = worst(operands.iter().cloned()).filter(|risk| risk.level == Level::Wide);
        let obstacle = match &spoiler {
            _ if self.settings.gradients => Some("that has no gradient"),
            _ if node.keeps_float => Some("it is kept in float"),
            spoiler => spoiler.as_ref().map(|risk| &*risk.cause),
        };
        normce::offer(self.graph, node, self.settings.normce, obstacle)
    }

    /// What a loop carries stays in float, or it would gather an error on each trip. What a subgraph
    /// captures is passed in the types that the subgraph wants, so that a weight is not cast on each trip.
    fn add_control(&mut self, mut node: Node, mut control: Control) {
        let own = control.carried().end.max(1);
        let operands = core::mem::take(&mut node.inputs);
        let mut reads: Vec<_> = operands[..own].iter().map(|&id| (id, false)).collect();
        let mut risks = vec![None; node.outputs.len()];
        let skipped = usize::from(!control.carried().is_empty());
        for subgraph in &mut control.subgraphs {
            let found = self.convert_subgraph(subgraph, &operands, own);
            for (risk, found) in risks.iter_mut().zip(found.into_iter().skip(skipped)) {
                *risk = worst([risk.take(), found]);
            }
            let inputs = subgraph.graph.inputs.iter().zip(&mut subgraph.operands);
            for (&id, operand) in inputs.filter(|(_, operand)| **operand >= own) {
                let read = (operands[*operand], subgraph.graph[id].fact.dtype == Some(DType::F16));
                let known = reads.iter().skip(own).position(|&other| other == read);
                *operand = known.map_or(reads.len(), |known| own + known);
                reads.extend(known.is_none().then_some(read));
            }
        }
        self.risks.extend(node.outputs.iter().copied().zip(risks));
        node.op = Arc::new(control);
        let in_half: Vec<bool>;
        (node.inputs, in_half) = reads.into_iter().unzip();
        self.twins.add(self.graph, node, &in_half);
    }

    /// Gives the risks of its outputs. The first `own` operands are not captured.
    fn convert_subgraph(
        &mut self,
        subgraph: &mut Subgraph,
        operands: &[ValueId],
        own: usize,
    ) -> Vec<Option<Risk>> {
        let inputs = subgraph.graph.inputs.clone();
        let mut inner = Converter::new(&mut subgraph.graph, self.settings, true);
        for (&id, &operand) in inputs.iter().zip(&subgraph.operands) {
            let is_carried = operand < own && self.twins.is_float(self.graph, operands[operand]);
            let carried = is_carried.then(|| {
                Risk::new(Level::Delicate, &inner.graph[id].name, "is carried from trip to trip")
            });
            inner.risks.insert(id, worst([self.risk(operands[operand]), carried]));
            if operand >= own && self.twins.is_halved(operands[operand]) {
                inner.twins.halve(inner.graph, id);
            }
        }
        inner.add_nodes();
        let outputs: Vec<_> = inner.graph.outputs.iter().map(|&(_, id)| id).collect();
        let risks = outputs.into_iter().map(|id| inner.risk(id)).collect();
        for (id, twin) in inner.twins.finish(inner.graph) {
            let operand =
                inputs.iter().position(|&input| input == id).map(|input| subgraph.operands[input]);
            subgraph.graph.inputs.push(twin);
            subgraph.operands.extend(operand);
        }
        risks
    }
}
