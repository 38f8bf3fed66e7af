//! Scopes, and the While and If nodes that are made of them.

use super::{Assembly, Handle, Making, Place, Scope, ScopeId};
use crate::graph::model::AttributeValue;
use crate::graph::{Control, ControlKind, Dim, Fact, Node, Subgraph, ValueId};
use crate::limits;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use hashbrown::HashSet;

/// A loop whose body is the current scope.
pub struct OpenLoop {
    /// Within the body: the trip's number from 0, and the flag that let it start.
    pub counter: Handle,
    pub going: Handle,
    name: String,
    place: Place,
    body: ScopeId,
    most: Handle,
    start: Handle,
    /// Each carried value's first value, and what stands for it in the body.
    carried: Vec<(Handle, Handle)>,
}

/// Refuses a value that is not the same kind of tensor on two paths.
fn require_same(
    what: &str,
    name: &str,
    [(when, first), (later, second)]: [(&str, &Fact); 2],
) -> Result<()> {
    let kind = match first.dtype.zip(second.dtype) {
        _ if first.shape_differs(second) => "shape",
        Some((first, second)) if first != second => "type",
        _ => return Ok(()),
    };
    Err(error!("the {kind} of {what} `{name}` changes: it is {first} {when}, but {second} {later}")
        .with_hint("a tile program's shapes and types are fixed when it is planned"))
}

impl Assembly<'_> {
    /// A name for a While or If at the current place, from which its subgraphs' names follow.
    pub fn control_name(&mut self) -> String {
        self.fresh(&self.place.name.clone())
    }

    /// Starts a subgraph, which becomes the current scope.
    pub fn open(&mut self, name: &str) -> Result<ScopeId> {
        let outer = &self.scopes[self.current];
        ensure!(
            outer.depth < limits::NESTING,
            "loops and branches are nested past the limit of {}",
            limits::NESTING
        );
        let (parent, depth, is_in_loop) = (Some(self.current), outer.depth + 1, outer.is_in_loop);
        self.scopes.push(Scope {
            prefix: format!("{name}/").into(),
            parent,
            depth,
            is_in_loop,
            ..Scope::default()
        });
        self.current = self.scopes.len() - 1;
        Ok(ScopeId(self.current))
    }

    /// Goes back to the scope around this one. A scope that no node is made of leaves no trace.
    pub fn leave(&mut self, ScopeId(scope): ScopeId) {
        self.current = self.scopes[scope].parent.unwrap_or(0);
    }

    /// A tensor of one element as a scalar of a type.
    pub fn scalar_of(&mut self, mut value: Handle, dtype: DType, role: &str) -> Result<Handle> {
        let (name, fact) = (&self.value(value).name, self.value(value).fact.clone());
        let dims = fact.shape.as_deref().unwrap_or_default();
        ensure!(
            !Dim::product(dims).differs(&Dim::Known(1)),
            "{role} must have one element, but `{name}` is {fact}"
        );
        if !dims.is_empty() {
            value = self.reshape(value, &[])?;
        }
        self.cast(value, dtype)
    }

    pub fn cast(&mut self, value: Handle, dtype: DType) -> Result<Handle> {
        match self.value(value).fact.dtype == Some(dtype) {
            true => Ok(value),
            false => {
                self.emit("Cast", &[value], &[("to", AttributeValue::Text(dtype.name().into()))])
            }
        }
    }

    pub fn reshape(&mut self, value: Handle, shape: &[i64]) -> Result<Handle> {
        let shape = self.integers(shape);
        self.emit("Reshape", &[value, shape], &[("allowzero", AttributeValue::Int(1))])
    }

    /// Zeros, of a shape that may be symbolic.
    pub fn zeros(&mut self, fact: &Fact) -> Result<Handle> {
        let Some(TensorType { dtype, shape }) = fact.concrete() else {
            let name = self.helper_name("zeros");
            return Ok(self.declare(name, fact.clone()));
        };
        fact.check()?;
        let shape = self.integers(&shape.iter().map(|&size| size as i64).collect::<Vec<_>>());
        self.emit(
            "ConstantOfShape",
            &[shape],
            &[("value", AttributeValue::Tensor(Array::scalar(dtype, 0.0)))],
        )
    }

    /// Whether a scalar holds, if that is known.
    pub fn truth(&self, value: Handle) -> Option<bool> {
        Some(self.value(value).scalar()?.real() != 0.0)
    }

    /// Takes a scope's graph. Captures that it reads become its inputs and, if new, the op's operands.
    fn close(
        &mut self,
        ScopeId(scope): ScopeId,
        results: &[Handle],
        mut fed_by: Vec<usize>,
        operands: &mut Operands,
    ) -> Subgraph {
        let results: Vec<_> = results.iter().map(|&result| self.capture(scope, result)).collect();
        let Scope { prefix, graph, captures, .. } = &self.scopes[scope];
        let mut graph = graph.clone();
        graph.outputs = results.iter().map(|&id| (graph[id].name.clone(), id)).collect();
        let read: HashSet<ValueId> =
            graph.nodes.iter().flat_map(|node| &node.inputs).chain(&results).copied().collect();
        for (&outer, &inner) in captures.iter().filter(|(_, inner)| read.contains(*inner)) {
            graph.inputs.push(inner);
            fed_by.push(*operands.captured.entry(outer).or_insert_with(|| {
                operands.all.push(outer);
                operands.all.len() - 1
            }));
        }
        Subgraph { name: prefix.trim_end_matches('/').into(), graph, operands: fed_by }
    }

    fn add_control(
        &mut self,
        name: String,
        control: Control,
        operands: Operands,
        results: Vec<(String, Fact)>,
    ) -> Result<Vec<Handle>> {
        let op_type = if control.kind == ControlKind::If { "If" } else { "While" };
        let outputs: Vec<_> =
            results.into_iter().map(|(name, fact)| self.declare(name, fact)).collect();
        let ids = outputs.iter().map(|output| output.id).collect();
        let node = self.placed(Node::new(name, op_type, Arc::new(control), operands.all, ids))?;
        // A loop is never folded, so knowing its operands would not make its results known.
        let sources = node.inputs.first().filter(|_| op_type == "If").map(|&id| self.here(id));
        let making = |&output| (output, Making::Op(sources.into_iter().collect(), None));
        self.makings.extend(outputs.iter().map(making));
        self.graph().nodes.push(node);
        Ok(outputs)
    }

    /// Refuses a result that the two branches give in different shapes or types.
    pub fn require_joinable(&self, name: &str, [then, otherwise]: [Handle; 2]) -> Result<()> {
        let [then, otherwise] = [then, otherwise].map(|result| &self.value(result).fact);
        require_same("the result", name, [("in one branch", then), ("in the other", otherwise)])
    }

    /// Adds an If of two scopes that have been left. Each result has a name, and a value from each.
    pub fn add_if(
        &mut self,
        name: String,
        condition: Handle,
        branches: [ScopeId; 2],
        results: &[(String, [Handle; 2])],
    ) -> Result<Vec<Handle>> {
        let condition = self.scalar_of(condition, DType::Bool, "the condition")?;
        let mut operands = Operands { all: vec![self.local(condition)], captured: BTreeMap::new() };
        let subgraphs = [0, 1].map(|side| {
            let results: Vec<_> = results.iter().map(|(_, sides)| sides[side]).collect();
            self.close(branches[side], &results, Vec::new(), &mut operands)
        });
        let mut facts = Vec::new();
        for (name, sides) in results {
            self.require_joinable(name, *sides)?;
            let [then, otherwise] = sides.map(|side| self.value(side).fact.clone());
            let dims = then.shape.zip(otherwise.shape);
            let same = |(a, b): (Dim, Dim)| if a == b { a } else { Dim::Unknown };
            let shape = dims.map(|(a, b)| a.into_iter().zip(b).map(same).collect());
            facts.push((name.clone(), Fact { dtype: then.dtype.or(otherwise.dtype), shape }));
        }
        let facts = self.named_results(&name, facts);
        self.add_control(name, Control { kind: ControlKind::If, subgraphs }, operands, facts)
    }

    /// A result may share its op's name, which has been given out already.
    fn named_results(&mut self, op: &str, results: Vec<(String, Fact)>) -> Vec<(String, Fact)> {
        let mut own = Some(op);
        let name = |(name, fact): (String, Fact)| match own.take_if(|op| self.scoped(&name) == *op)
        {
            Some(op) => (op.into(), fact),
            None => (self.fresh(&name), fact),
        };
        results.into_iter().map(name).collect()
    }

    /// Starts the body of `for (counter = 0; counter < most && going; counter++)`.
    pub fn begin_loop(
        &mut self,
        name: &str,
        most: Handle,
        going: Handle,
        counter_name: &str,
    ) -> Result<OpenLoop> {
        let most = self.scalar_of(most, DType::I64, "the trip count")?;
        let start = self.scalar_of(going, DType::Bool, "the condition")?;
        let body = self.open(&format!("{name}/body"))?;
        self.scopes[body.0].is_in_loop = true;
        let counter = self.input(counter_name, Fact::new(DType::I64, []));
        let going = self.input("keep_going", Fact::new(DType::Bool, []));
        Ok(OpenLoop {
            counter,
            going,
            name: name.into(),
            place: self.place.clone(),
            body,
            most,
            start,
            carried: Vec::new(),
        })
    }

    /// Gives a carried value a slot and a name of its own, whatever else its first value is used for.
    /// The current scope must be the loop's body.
    pub fn carry(&mut self, open: &mut OpenLoop, name: &str, first: Handle) -> Handle {
        let parameter = self.input(name, self.value(first).fact.clone());
        open.carried.push((first, parameter));
        parameter
    }

    /// Goes to the scope around a loop's body, and gives the way back.
    pub fn step_outside(&mut self, open: &OpenLoop) -> ScopeId {
        self.leave(open.body);
        open.body
    }

    pub fn enter(&mut self, ScopeId(scope): ScopeId) {
        self.current = scope;
    }

    pub fn abandon(&mut self, open: OpenLoop) {
        self.leave(open.body);
        self.place = open.place;
    }

    /// Whether a body that gives this flag can never end its loop early.
    pub fn always_goes_on(&self, open: &OpenLoop, mut going: Handle) -> bool {
        while let Some(Making::Op(sources, Some(node))) = self.makings.get(&going) {
            match self.scopes[going.scope].graph.nodes[*node].op_type.as_str() {
                "Identity" => going = sources[0],
                _ => break,
            }
        }
        going == open.going || self.truth(going) == Some(true)
    }

    /// The trips of a loop whose body gives this flag, if they are the same whatever the data.
    pub fn fixed_trips(&self, open: &OpenLoop, going: Handle) -> Option<u64> {
        let most = self.value(open.most).scalar().map(|most| most.integer().max(0) as u64);
        match (most, self.truth(open.start)) {
            (Some(0), _) | (_, Some(false)) => Some(0),
            (Some(most), Some(true))
                if most < i64::MAX as u64 && self.always_goes_on(open, going) =>
            {
                Some(most)
            }
            _ => None,
        }
    }

    /// Says that a shape depends on a loop's trips.
    pub fn demand_trips(&mut self, open: &OpenLoop) {
        self.demand(open.most);
        self.demand(open.start);
    }

    /// Ends the body, and adds the While. `next` has a name for the result of each carried value,
    /// and the value that replaces it.
    pub fn end_loop(
        &mut self,
        open: OpenLoop,
        going: Handle,
        next: &[(String, Handle)],
    ) -> Result<Vec<Handle>> {
        self.place = open.place.clone();
        let body = self.end_body(&open, going, next);
        self.leave(open.body);
        let (trips, results) = body?;
        let (zero, carried) = (self.integer(0), next.len());
        let firsts = open.carried.iter().map(|&(first, _)| first);
        let all = [open.most, open.start]
            .into_iter()
            .chain(firsts)
            .chain([zero])
            .map(|handle| self.local(handle));
        let mut operands = Operands { all: all.collect(), captured: BTreeMap::new() };
        let fed_by = [2 + carried, 1].into_iter().chain(2..2 + carried).collect();
        let body = self.close(open.body, &results, fed_by, &mut operands);
        let condition = self.condition(&open.name, carried, &mut operands)?;
        let facts = next
            .iter()
            .zip(&open.carried)
            .map(|((name, _), &(first, _))| (name.clone(), self.value(first).fact.clone()));
        let facts = self.named_results(&open.name, facts.collect());
        let control = Control { kind: ControlKind::While { trips }, subgraphs: [condition, body] };
        self.add_control(open.name, control, operands, facts)
    }

    fn end_body(
        &mut self,
        open: &OpenLoop,
        going: Handle,
        next: &[(String, Handle)],
    ) -> Result<(Option<u64>, Vec<Handle>)> {
        for (&(first, _), (name, next)) in open.carried.iter().zip(next) {
            let facts = [
                ("before the loop", &self.value(first).fact),
                ("after a trip", &self.value(*next).fact),
            ];
            require_same("the carried value", name, facts)?;
        }
        let trips = self.fixed_trips(open, going);
        let going = if self.always_goes_on(open, going) {
            open.going
        } else {
            self.scalar_of(going, DType::Bool, "the condition")?
        };
        let one = self.integer(1);
        let increment = self.emit("Add", &[open.counter, one], &[])?;
        self.rename(increment, "increment_i");
        Ok((
            trips,
            [going]
                .into_iter()
                .chain(next.iter().map(|&(_, next)| next))
                .chain([increment])
                .collect(),
        ))
    }

    fn condition(
        &mut self,
        name: &str,
        carried: usize,
        operands: &mut Operands,
    ) -> Result<Subgraph> {
        let scope = self.open(&format!("{name}/cond"))?;
        let inputs = [("i", DType::I64), ("M", DType::I64), ("keep_going", DType::Bool)];
        let [counter, most, going] =
            inputs.map(|(name, dtype)| self.input(name, Fact::new(dtype, [])));
        // The body reads them next, so the condition may not overwrite them.
        [counter, most, going].iter().for_each(|input| self.graph()[input.id].is_captured = true);
        let mut named = |op, inputs: &[Handle], name| {
            self.emit(op, inputs, &[]).inspect(|&result| self.rename(result, name))
        };
        let result = named("Less", &[counter, most], "is_below")
            .and_then(|below| named("And", &[below, going], "goes_on"));
        self.leave(scope);
        Ok(self.close(scope, &[result?], vec![2 + carried, 0, 1], operands))
    }
}

/// A control op's operands, with the number of each that is there to be captured.
struct Operands {
    all: Vec<ValueId>,
    captured: BTreeMap<ValueId, usize>,
}
