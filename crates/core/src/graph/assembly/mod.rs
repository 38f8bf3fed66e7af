//! Builds a graph node by node, inferring shapes and folding constants on the way.
//!
//! Every reader's model goes through here. Subgraphs are scopes: a value of an outer scope is
//! captured when an inner one first reads it.

mod control;
mod fold;
mod inline;
mod linear;

pub use control::OpenLoop;

use super::model::{self, Attribute, AttributeValue};
use super::{
    Body, Built, Dim, Fact, Graph, Hints, Node, OpDef, Registry, Site, Stop, Value, ValueId,
};
use crate::diagnostic::Span;
use crate::limits;
use crate::numeric::{Array, DType, Overflow, TensorType, Weight};
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};
use hashbrown::{HashMap, HashSet};

/// A value of some scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle {
    scope: usize,
    id: ValueId,
}

/// A graph or subgraph that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(usize);

#[derive(Default)]
struct Scope {
    /// With a slash at its end, or empty.
    prefix: Arc<str>,
    parent: Option<usize>,
    depth: usize,
    is_in_loop: bool,
    graph: Graph,
    /// Values of the parent, and what stands for each here.
    captures: BTreeMap<ValueId, ValueId>,
    /// For each name that has been given out: how often.
    names: HashMap<String, usize>,
}

/// Where the nodes that are being added come from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Place {
    /// What their names start with.
    pub name: String,
    pub span: Option<Span>,
    /// A place in the program from which the model was made, such as `model.py:3:4`.
    pub source: Option<Arc<str>>,
    pub(crate) origin: Option<usize>,
    pub(crate) hints: Hints,
}

/// What a value is made from.
enum Making {
    /// With the node's number, unless its shapes are unknown.
    Op(Arc<[Handle]>, Option<NodeId>),
    Input,
}

/// The options that bear on how a model is read.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ImportSettings {
    pub overflow: Overflow,
    /// Whether a script's tensor constants may be taken as they were printed.
    pub rounded_constants: bool,
    pub gradients: bool,
    pub shards: usize,
}

pub struct Assembly<'a> {
    registry: &'a Registry,
    pub settings: ImportSettings,
    scopes: Vec<Scope>,
    current: usize,
    makings: HashMap<Handle, Making>,
    /// Each captured value's original.
    originals: HashMap<Handle, Handle>,
    demanded: HashSet<Handle>,
    node_count: usize,
    /// The graph's inputs whose values turned out to decide a shape.
    pub(super) sizing: BTreeSet<String>,
    /// The node that is being added follows from one that could not be read, so it asks for no values.
    pub(super) is_guessing: bool,
    pub place: Place,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(registry: &'a Registry, settings: ImportSettings) -> Self {
        let (makings, originals, demanded, sizing, place, diagnostics) = Default::default();
        let scopes = vec![Scope::default()];
        Self {
            registry,
            settings,
            scopes,
            current: 0,
            makings,
            originals,
            demanded,
            node_count: 0,
            is_guessing: false,
            sizing,
            place,
            diagnostics,
        }
    }

    pub(super) fn into_graph(mut self) -> Graph {
        self.scopes.swap_remove(0).graph
    }

    fn graph(&mut self) -> &mut Graph {
        &mut self.scopes[self.current].graph
    }

    fn here(&self, id: ValueId) -> Handle {
        Handle { scope: self.current, id }
    }

    pub fn value(&self, handle: Handle) -> &Value {
        &self.scopes[handle.scope].graph[handle.id]
    }

    pub fn is_in_loop(&self) -> bool {
        self.scopes[self.current].is_in_loop
    }

    pub fn is_at_top(&self) -> bool {
        self.current == 0
    }

    /// Whether the value is of the current scope, or of one around it.
    pub fn can_see(&self, handle: Handle) -> bool {
        core::iter::successors(Some(self.current), |&scope| self.scopes[scope].parent)
            .any(|scope| scope == handle.scope)
    }

    /// The name within the current scope, as it is.
    pub(super) fn scoped(&self, name: &str) -> String {
        format!("{}{name}", self.scopes[self.current].prefix)
    }

    /// The name within the current scope, numbered if it has been given out before.
    fn fresh(&mut self, name: &str) -> String {
        let scope = &mut self.scopes[self.current];
        let uses = scope.names.entry_ref(name).or_default();
        *uses += 1;
        match *uses {
            1 => format!("{}{name}", scope.prefix),
            uses => format!("{}{name}/{uses}", scope.prefix),
        }
    }

    /// A name for a step on the way to the current place's result.
    fn helper_name(&mut self, role: &str) -> String {
        self.fresh(&format!("{}/{}", self.place.name, role.to_lowercase()))
    }

    pub(super) fn declare(&mut self, name: String, fact: Fact) -> Handle {
        let id = self.graph().add_value(name, fact);
        self.adopt(id)
    }

    /// Notes the scope of a new value.
    fn adopt(&mut self, id: ValueId) -> Handle {
        let Scope { prefix, graph, .. } = &mut self.scopes[self.current];
        graph[id].subgraph = prefix.clone();
        self.here(id)
    }

    pub(super) fn input(&mut self, name: &str, fact: Fact) -> Handle {
        let name = self.fresh(name);
        let handle = self.declare(name, fact);
        self.graph().inputs.push(handle.id);
        self.makings.insert(handle, Making::Input);
        handle
    }

    pub(super) fn named_constant(&mut self, name: String, values: impl Into<Weight>) -> Handle {
        let id = self.graph().add_constant(name, values);
        self.adopt(id)
    }

    pub fn constant(&mut self, values: Array) -> Handle {
        let name = self.helper_name("constant");
        self.named_constant(name, values)
    }

    pub fn integer(&mut self, value: i64) -> Handle {
        self.constant(Array::scalar(DType::I64, value))
    }

    pub fn integers(&mut self, values: &[i64]) -> Handle {
        self.constant(Array::from_numbers(
            TensorType::new(DType::I64, [values.len()]),
            values.iter().copied(),
        ))
    }

    pub fn output(&mut self, name: &str, handle: Handle) {
        let id = self.local(handle);
        self.graph().outputs.push((name.into(), id));
    }

    /// Names a value of the current scope, and the node that makes it.
    pub fn rename(&mut self, handle: Handle, name: &str) {
        let stem = self.scoped(&format!("{}/", self.place.name));
        if handle.scope != self.current || !self.value(handle).name.starts_with(&stem) {
            return;
        }
        let name = self.fresh(name);
        if let Some(&Making::Op(_, Some(node))) = self.makings.get(&handle) {
            let node = &mut self.graph().nodes[node];
            if node.op.as_control().is_none() && node.outputs[0] == handle.id {
                node.name.clone_from(&name);
                node.stem = name.as_str().into();
            }
        }
        self.graph()[handle.id].name = name;
    }

    /// What stands for a value in the current scope.
    fn local(&mut self, handle: Handle) -> ValueId {
        self.capture(self.current, handle)
    }

    fn capture(&mut self, scope: usize, handle: Handle) -> ValueId {
        let Some(parent) = self.scopes[scope].parent.filter(|_| scope != handle.scope) else {
            return handle.id;
        };
        let outer = self.capture(parent, handle);
        if let Some(&id) = self.scopes[scope].captures.get(&outer) {
            return id;
        }
        let value = Value { is_captured: true, ..self.scopes[parent].graph[outer].clone() };
        let Scope { graph, captures, .. } = &mut self.scopes[scope];
        let id = graph.add_value("", Fact::default());
        graph[id] = value;
        captures.insert(outer, id);
        self.originals.insert(Handle { scope, id }, handle);
        id
    }

    /// Says that a shape depends on this value. If it follows from inputs that have values, the
    /// model is imported again with those as constants.
    pub fn demand(&mut self, handle: Handle) {
        if self.is_guessing {
            return;
        }
        let mut pending = vec![handle];
        while let Some(handle) = pending.pop() {
            if self.value(handle).constant.is_some() || !self.demanded.insert(handle) {
                continue;
            }
            match self.makings.get(&handle) {
                Some(Making::Op(inputs, _)) => pending.extend(inputs.iter()),
                Some(Making::Input) if handle.scope == 0 => {
                    _ = self.sizing.insert(self.value(handle).name.clone())
                }
                _ => {}
            }
        }
    }

    /// Whether a value follows from nothing but shapes, constants and inputs of one element, such as flags.
    pub(super) fn is_settled_by_plan(&self, handle: Handle) -> bool {
        let mut seen = HashSet::<Handle>::new();
        let mut pending = vec![handle];
        while let Some(handle) = pending.pop() {
            let value = self.value(handle);
            if value.constant.is_some() || value.symbolic.is_some() || !seen.insert(handle) {
                continue;
            }
            let count = value.fact.shape.as_ref().map_or(Dim::Unknown, Dim::product);
            match self.makings.get(&handle) {
                Some(Making::Op(inputs, _)) if !inputs.is_empty() => pending.extend(inputs.iter()),
                Some(Making::Input) if handle.scope == 0 && !count.differs(&Dim::Known(1)) => {}
                _ => return false,
            }
        }
        true
    }

    /// Adds the newest version of an op with one result. `op` may start with a domain and a dot.
    pub fn emit(
        &mut self,
        op: &str,
        inputs: &[Handle],
        attributes: &[(&str, AttributeValue)],
    ) -> Result<Handle> {
        let (domain, op_type) = op.rsplit_once('.').unwrap_or(("", op));
        let (version, def) = self
            .registry
            .find(domain, op_type, u32::MAX)
            .ok_or_else(|| error!("the op {op} is not registered"))?;
        let attribute = |(name, value): &(&str, AttributeValue)| Attribute {
            name: (*name).into(),
            value: value.clone(),
            span: None,
        };
        let name = self.helper_name(op_type);
        let node = model::Node {
            outputs: vec![name.clone(); def.outputs.min(1)],
            name,
            attributes: attributes.iter().map(attribute).collect(),
            ..Default::default()
        };
        let outputs: Vec<_> =
            node.outputs.iter().map(|name| self.declare(name.clone(), Fact::default())).collect();
        let inputs: Vec<_> = inputs.iter().copied().map(Some).collect();
        self.add(&node, node.name.clone(), (version, def), &inputs, &outputs)?;
        Ok(outputs.first().copied().unwrap_or_else(|| self.integer(0)))
    }

    fn placed(&mut self, node: Node) -> Result<Node> {
        self.node_count += 1;
        ensure!(
            self.node_count <= 2 * limits::NODES,
            "the model makes too many nodes: the limit is {}",
            limits::NODES
        );
        let Place { span, origin, source, hints, .. } = self.place.clone();
        Ok(Node { span, origin, source, hints, ..node })
    }

    /// Checks a node by its op's shape rule, and fills in its declared outputs.
    pub(super) fn add(
        &mut self,
        written: &model::Node,
        name: String,
        (version, def): (u32, &OpDef),
        inputs: &[Option<Handle>],
        outputs: &[Handle],
    ) -> Result<()> {
        let is_sizing =
            |input: usize| def.signature().port(input).is_some_and(|port| port.is_sizing);
        let reads_only_shape = def.domain.is_empty() && matches!(def.op_type, "Shape" | "Size");
        let sources: Arc<[Handle]> =
            inputs.iter().flatten().copied().filter(|_| !reads_only_shape).collect();
        self.makings
            .extend(outputs.iter().map(|&output| (output, Making::Op(sources.clone(), None))));
        for (input, handle) in inputs.iter().enumerate() {
            handle.filter(|_| is_sizing(input)).into_iter().for_each(|handle| self.demand(handle));
        }
        let result_dtype =
            inputs.first().copied().flatten().and_then(|first| self.value(first).fact.dtype);
        let inputs = inputs.iter().map(|handle| Some(self.local((*handle)?))).collect();
        let graph = &mut self.scopes[self.current].graph;
        let mut site = Site {
            graph,
            node: written,
            name: &name,
            def: def.signature(),
            inputs,
            adapters: Vec::new(),
            provided: &self.registry.provided,
            output_count: outputs.len(),
            unrolls_loops: self.settings.gradients || self.settings.shards > 1,
            version,
            result_dtype,
        };
        let checked = site.check_signature(|attribute| self.registry.version_with(def, attribute));
        let built = checked.and_then(|()| {
            let built = (def.shape_rule)(&mut site)?;

            let (asked, given) = (outputs.len(), built.outputs.len());
            ensure!(asked <= given, "it has {asked} outputs, but gives {given} here");
            built.outputs.iter().try_for_each(Fact::check)?;
            Ok(built)
        });
        let Site { mut inputs, adapters, result_dtype, .. } = site;
        let built: Built = match built {
            Ok(built) => built,
            Err(Stop::Fault(fault)) => return Err(fault),
            Err(Stop::Unknown) => {
                outputs.iter().for_each(|output| self.graph()[output.id].fact.dtype = result_dtype);
                return Ok(());
            }
        };
        let op = match &built.body {
            Body::Op(op) => op.clone(),
            Body::Parts(definition) => {
                return self.inline(definition, def.op_type, &inputs, outputs);
            }
            Body::Awaited => {
                for (output, fact) in outputs.iter().zip(built.outputs) {
                    self.graph()[output.id].fact = fact;
                }
                return Ok(());
            }
        };
        for (input, op_type, adapter) in adapters {
            let Body::Op(op) = adapter.body.clone() else { continue };
            let name = format!("{name}/input{input}");
            let adapted = self.graph().add_value(&name, Fact::default());
            let source = inputs[input].replace(adapted).into_iter().collect();
            let node = self.placed(Node::new(name, op_type, op, source, vec![adapted]))?;
            self.push(node, adapter);
        }
        let operands = inputs
            .into_iter()
            .enumerate()
            .filter(|&(input, _)| !is_sizing(input))
            .filter_map(|(_, id)| id);
        let (op_type, ids) =
            (built.op_type.unwrap_or(def.op_type), outputs.iter().map(|output| output.id));
        let node = self.placed(Node::new(name, op_type, op, operands.collect(), ids.collect()))?;
        let index = self.push(node, built);
        self.makings
            .extend(outputs.iter().map(|&output| (output, Making::Op(sources.clone(), index))));
        Ok(())
    }
}
