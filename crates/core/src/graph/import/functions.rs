//! Puts the body of each of a model's own functions in place of its calls.
//!
//! What a call adds is named `CALL/NAME`, so the page folds it as it does a layer.

use crate::diagnostic::counted;
use crate::graph::Registry;
use crate::graph::model::{
    Attribute, AttributeValue, Call, Function, Graph, Model, Node, listed_opset, plain_domain,
};
use crate::limits;
use crate::prelude::*;
use hashbrown::{HashMap, HashSet};

type Key<'a> = (&'a str, &'a str, &'a str);

pub struct Inliner<'a> {
    model: &'a Model,
    registry: &'a Registry,
    functions: HashMap<Key<'a>, &'a Function>,
    /// The nodes that each function comes to. Nothing, while they are being counted.
    sizes: HashMap<Key<'a>, Option<usize>>,
    /// Every name of a value so far.
    taken: HashSet<String>,
    /// How many more nodes may be made.
    room: usize,
}

fn key(function: &Function) -> Key<'_> {
    (plain_domain(&function.domain), &function.body.name, &function.overload)
}

fn too_many_nodes() -> Diagnostic {
    error!("with its functions in place, the model is past the limit of {} nodes", limits::NODES)
}

fn too_deep() -> Diagnostic {
    error!("calls and graphs are nested past the limit of {}", 2 * limits::NESTING)
}

impl<'a> Inliner<'a> {
    /// The main graph with no call left in it, and for each node the number of the one that it stems from.
    pub fn inline(model: &'a Model, registry: &'a Registry) -> Result<(Graph, Vec<usize>)> {
        let mut functions = HashMap::new();
        for function in &model.functions {
            let is_new = functions.insert(key(function), function).is_none();
            ensure!(is_new, "the function `{}` is defined twice", function.body.name);
        }
        let sizes = HashMap::new();
        let taken = HashSet::new();
        let mut inliner =
            Self { model, registry, functions, sizes, taken, room: 2 * limits::NODES };
        if inliner.size(&model.graph, 0)? > limits::NODES {
            return Err(too_many_nodes());
        }
        inliner.reserve_names(&model.graph);
        let mut graph = model.graph.clone();
        let origins = inliner.expand_graph(&mut graph, 0)?;
        Ok((graph, origins))
    }

    /// An op that is built in counts for more than the model's account of it.
    fn called_by(&self, node: &Node) -> Option<&'a Function> {
        let functions: &HashMap<Key, &'a Function> = &self.functions;
        let found =
            functions.get(&(plain_domain(&node.domain), &*node.op_type, &*node.overload))?;
        let opset = self.model.opset(&node.domain);
        self.registry.find(&node.domain, &node.op_type, opset).is_none().then_some(found)
    }

    /// Counts before anything is made, since each level of calls can double the nodes.
    fn size(&mut self, graph: &Graph, depth: usize) -> Result<usize> {
        if depth > 2 * limits::NESTING {
            return Err(too_deep());
        }
        let mut nodes = graph.nodes.len();
        for node in &graph.nodes {
            for subgraph in node.subgraphs() {
                nodes = nodes.saturating_add(self.size(subgraph, depth + 1)?);
            }
            if let Some(function) = self.called_by(node) {
                let size =
                    self.function_size(function, depth + 1).map_err(|fault| fault.at(node.span))?;
                nodes = nodes.saturating_add(size);
            }
        }
        Ok(nodes)
    }

    fn function_size(&mut self, function: &'a Function, depth: usize) -> Result<usize> {
        if let Some(size) = self.sizes.get(&key(function)) {
            return size
                .ok_or_else(|| error!("the function `{}` calls itself", function.body.name));
        }
        self.sizes.insert(key(function), None);
        let size = self.size(&function.body, depth)?;
        self.sizes.insert(key(function), Some(size));
        Ok(size)
    }

    fn reserve_names(&mut self, graph: &Graph) {
        self.taken.extend(graph.inputs.iter().map(|input| input.name.clone()));
        self.taken.extend(graph.constants.iter().map(|constant| constant.name.clone()));
        for node in &graph.nodes {
            self.taken.extend(node.outputs.iter().cloned());
            node.subgraphs().for_each(|subgraph| self.reserve_names(subgraph));
        }
    }

    fn expand_graph(&mut self, graph: &mut Graph, depth: usize) -> Result<Vec<usize>> {
        let mut origins = Vec::new();
        for (index, node) in core::mem::take(&mut graph.nodes).into_iter().enumerate() {
            self.expand(node, graph, depth)?;
            origins.resize(graph.nodes.len(), index);
        }
        Ok(origins)
    }

    fn expand(&mut self, mut node: Node, into: &mut Graph, depth: usize) -> Result<()> {
        // A graph that is passed as an attribute escapes the count above.
        self.room = self.room.checked_sub(1).ok_or_else(too_many_nodes)?;
        if depth > 2 * limits::NESTING {
            return Err(too_deep().at(node.span));
        }
        let Some(function) = self.called_by(&node) else {
            for attribute in &mut node.attributes {
                if let AttributeValue::Graph(subgraph) = &mut attribute.value {
                    self.expand_graph(Arc::make_mut(subgraph), depth + 1)?;
                }
            }
            into.nodes.push(node);
            return Ok(());
        };
        let name = node.display_name();
        let blame = |fault: Diagnostic| {
            fault.about(format!("{} `{name}`", node.op_type)).in_op(name).at(node.span)
        };
        check_call(&node, function).map_err(blame)?;
        let body = Instance::new(&node, function, &mut self.taken).body();
        into.constants.extend(body.constants);
        body.nodes.into_iter().try_for_each(|inner| self.expand(inner, into, depth + 1))
    }
}

fn check_call(node: &Node, function: &Function) -> Result<()> {
    let Graph { inputs, outputs, .. } = &function.body;
    let given = counted(node.inputs.len(), "input");
    ensure!(
        node.inputs.len() <= inputs.len(),
        "it has {given}, but the function takes {}",
        inputs.len()
    );
    let asked = counted(node.outputs.len(), "output");
    ensure!(
        node.outputs.len() <= outputs.len(),
        "it has {asked}, but the function gives {}",
        outputs.len()
    );
    let defaults = function.defaults.iter().map(|default| &default.name);
    let known: Vec<_> = function.parameters.iter().chain(defaults).map(String::as_str).collect();
    crate::graph::site::refuse_other_attributes(node, &known, "the function")
}

/// One call's copy of a function's body.
struct Instance<'a> {
    caller: &'a Node,
    function: &'a Function,
    call: Arc<Call>,
    names: HashMap<&'a str, String>,
    taken: &'a mut HashSet<String>,
}

impl<'a> Instance<'a> {
    fn new(caller: &'a Node, function: &'a Function, taken: &'a mut HashSet<String>) -> Self {
        let outer =
            caller.call.as_ref().map_or(String::new(), |call| format!(", in {}", call.trace));
        let trace = format!(
            "the function `{}`, called by `{}`{outer}",
            function.body.name,
            caller.display_name()
        );
        let inherited = caller.call.iter().flat_map(|call| &call.opsets);
        let inherited =
            inherited.filter(|(domain, _)| listed_opset(&function.opsets, domain).is_none());
        let opsets = function.opsets.iter().chain(inherited).cloned().collect();
        let call = Arc::new(Call { trace: trace.into(), opsets });
        Self { caller, function, call, names: HashMap::new(), taken }
    }

    fn body(mut self) -> Graph {
        let body = &self.function.body;
        self.names.insert("", String::new());
        for (index, input) in body.inputs.iter().enumerate() {
            self.names
                .insert(&input.name, self.caller.inputs.get(index).cloned().unwrap_or_default());
        }
        // An output that is an input, or is given twice, needs a node to give it its other name.
        let mut passed_on = Vec::new();
        let asked =
            body.outputs.iter().zip(&self.caller.outputs).filter(|(_, actual)| !actual.is_empty());
        for (formal, actual) in asked {
            if let Err(earlier) = self.names.try_insert(&formal.name, actual.clone()) {
                passed_on.push(Node {
                    op_type: "Identity".into(),
                    inputs: vec![earlier.entry.get().clone()],
                    outputs: vec![actual.clone()],
                    span: self.caller.span,
                    call: Some(self.call.clone()),
                    ..Node::default()
                });
            }
        }
        let mut body = self.graph(body);
        body.nodes.extend(passed_on);
        body
    }

    fn name(&mut self, own: &'a str) -> String {
        let name = self.names.entry(own).or_insert_with(|| {
            let mut name = format!("{}/{own}", self.caller.display_name());
            while !self.taken.insert(name.clone()) {
                name += &format!("/{}", self.taken.len());
            }
            name
        });
        name.clone()
    }

    fn graph(&mut self, graph: &'a Graph) -> Graph {
        let mut copy = Graph { nodes: Vec::new(), ..graph.clone() };
        let declared = copy.inputs.iter_mut().chain(&mut copy.outputs);
        for (own, original) in declared.zip(graph.inputs.iter().chain(&graph.outputs)) {
            own.name = self.name(&original.name);
        }
        for (own, original) in copy.constants.iter_mut().zip(&graph.constants) {
            own.name = self.name(&original.name);
        }
        copy.nodes = graph.nodes.iter().map(|node| self.node(node)).collect();
        copy
    }

    fn node(&mut self, node: &'a Node) -> Node {
        Node {
            name: format!("{}/{}", self.caller.display_name(), node.display_name()),
            inputs: node.inputs.iter().map(|name| self.name(name)).collect(),
            outputs: node.outputs.iter().map(|name| self.name(name)).collect(),
            attributes: node.attributes.iter().filter_map(|own| self.attribute(own)).collect(),
            call: Some(self.call.clone()),
            ..node.clone()
        }
    }

    /// Nothing, if it refers to one that the call leaves out and that has no default.
    fn attribute(&mut self, attribute: &'a Attribute) -> Option<Attribute> {
        let value = match &attribute.value {
            AttributeValue::Reference { name, .. } => {
                let mut given = self.caller.attributes.iter().chain(&self.function.defaults);
                given.find(|given| given.name == *name)?.value.clone()
            }
            AttributeValue::Graph(graph) => AttributeValue::Graph(self.graph(graph).into()),
            value => value.clone(),
        };
        Some(Attribute { name: attribute.name.clone(), value, span: attribute.span })
    }
}
