//! Turns the syntax tree into ops, by running it on values that stand for what the tiles will hold.
//!
//! Tuples, lists and views exist only here. What reaches the graph is tensors, each made once.

mod arithmetic;
mod basics;
mod call;
mod comparisons;
mod constants;
mod control;
mod converter;
mod elementwise;
mod emit;
mod factories;
mod formulas;
mod heap;
mod indexing;
mod layout;
mod lists;
mod merge;
mod outcome;
mod picking;
mod products;
mod reductions;
mod strides;
mod strings;
mod tensor;
mod text;
mod value;
mod view;
mod writes;

use super::syntax::{Block, Definition, Node, Program, Type, Use};
use call::{Call, Convert, Entry};
use converter::Converter;
use heap::Heap;
use outcome::{Outcome, Stop, blame};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use strides::Order;
use tilescope_core::diagnostic::{Result, counted};
use tilescope_core::graph::model::Script;
use tilescope_core::graph::{Assembly, Handle};
use tilescope_core::{ensure, error, limits};
use value::Value;

const TABLES: &[(&[Entry], Order)] = &[
    (basics::OPS, Order::RowMajor),
    (comparisons::OPS, Order::Pointwise),
    (constants::OPS, Order::RowMajor),
    (control::OPS, Order::RowMajor),
    (elementwise::OPS, Order::Pointwise),
    (factories::OPS, Order::RowMajor),
    (formulas::OPS, Order::Pointwise),
    (indexing::OPS, Order::Unsure),
    (layout::OPS, Order::Unsure),
    (lists::OPS, Order::RowMajor),
    (picking::OPS, Order::Unsure),
    (products::OPS, Order::RowMajor),
    (reductions::OPS, Order::RowMajor),
    (strings::OPS, Order::RowMajor),
    (writes::OPS, Order::Pointwise),
];

static OPS: LazyLock<BTreeMap<&str, (Convert, Order)>> = LazyLock::new(|| {
    let mut ops = BTreeMap::new();
    for &(table, order) in TABLES {
        for &(names, convert) in table {
            ops.extend(names.split(' ').map(|name| (name, (convert, order))));
        }
    }
    ops
});

impl Script for Program {
    fn assemble(&self, graph: &mut Assembly, inputs: &BTreeMap<&str, Handle>) -> Result<()> {
        let mut converter = Converter {
            graph,
            values: BTreeMap::new(),
            defined: Vec::new(),
            heap: Heap::default(),
            block_depth: 0,
            changed_by_loop: BTreeMap::new(),
            fuel: 2 * limits::NODES,
        };
        converter.convert(self, inputs).map_err(|stop| match stop {
            Stop::Fault(fault) => fault,
            Stop::Raised(message) => {
                let source = converter
                    .graph
                    .place
                    .source
                    .as_ref()
                    .map_or(String::new(), |source| format!(" (from {source})"));
                error!("on these inputs the program always stops{source}: {message}")
                    .at(converter.graph.place.span)
            }
        })
    }

    fn is_optional(&self, input: &str) -> bool {
        self.named_inputs().any(|(name, own)| name == input && matches!(own.ty, Type::Optional(_)))
    }
}

impl<'a> Converter<'a, '_> {
    fn convert(&mut self, program: &'a Program, inputs: &BTreeMap<&str, Handle>) -> Outcome<()> {
        let mut arguments = Vec::new();
        for (name, input) in program.named_inputs() {
            self.graph.place.name = input.id.clone();
            self.graph.place.span = Some(input.span);
            arguments.push(self.input(&name, &input.ty, inputs).map_err(|stop| match stop {
                Stop::Fault(fault) => fault.at(input.span).into(),
                raised => raised,
            })?);
        }
        let results = self.block(&program.0, arguments)?;
        self.graph.place.span = program.0.results.first().map(|result| result.span);
        self.graph.place.source = None;
        self.add_outputs(results).map_err(|stop| match stop {
            Stop::Fault(fault) => {
                fault.about(format!("`{}`", self.graph.place.name)).at(self.graph.place.span).into()
            }
            raised => raised,
        })
    }

    /// Tuples and lists are flattened, depth first.
    fn add_outputs(&mut self, mut pending: Vec<Value>) -> Outcome<()> {
        pending.reverse();
        let mut count = 0;
        while let Some(value) = pending.pop() {
            self.spend()?;
            self.graph.place.name = format!("output{count}");
            match value {
                Value::None => {}
                Value::Tuple(parts) => pending.extend(parts.iter().rev().cloned()),
                Value::List(list) => pending.extend(self.items(list)?.into_iter().rev()),
                _ => {
                    let handle = self.handle(&value)?;
                    self.graph.output(&format!("output{count}"), handle);
                    count += 1;
                }
            }
        }
        Ok(())
    }

    fn spend(&mut self) -> Result<()> {
        ensure!(
            self.fuel > 0,
            "the program is too large or too deeply nested: it is past the limit of {} nodes to convert",
            2 * limits::NODES
        );
        self.fuel -= 1;
        Ok(())
    }

    fn input(&mut self, name: &str, ty: &Type, inputs: &BTreeMap<&str, Handle>) -> Outcome {
        let handle = inputs.get(name).copied();
        if let Some(fact) = handle.map(|handle| &self.graph.value(handle).fact) {
            let Some(own) = fact.concrete() else {
                let hint = "give it a value, or write its type in the text, as in `Float(2, 3)`";
                return Err(error!(
                    "the text does not give the type and shape of the input `{name}`"
                )
                .with_hint(hint)
                .into());
            };
            ensure!(
                arithmetic::has_torch_type(own.dtype),
                "the input `{name}` is {own}, a type that PyTorch does not compute in"
            );
        }
        Ok(match (ty, handle) {
            (Type::Optional(_), None) => Value::None,
            (Type::Optional(inner), _) => self.input(name, inner, inputs)?,
            (Type::Tuple(parts), _) => {
                let part = |(index, part)| self.input(&format!("{name}.{index}"), part, inputs);
                Value::Tuple(parts.iter().enumerate().map(part).collect::<Outcome<_>>()?)
            }
            (Type::Scalar(_), Some(handle)) => Value::Scalar(handle),
            (Type::List(item), Some(handle)) => {
                self.list_of_rows(handle, !matches!(**item, Type::Scalar(_)))?
            }
            (_, Some(handle)) => self.contiguous(handle),
            (Type::Other(kind), _) if kind.starts_with("__torch__") => Value::Opaque("a module"),
            (_, None) => Value::faulty(error!(
                "the input `{name}` is not a tensor or a number, so it cannot be given a value"
            )),
        })
    }

    fn define(&mut self, Definition { id, ty, .. }: &'a Definition, value: Value) -> Result<()> {
        ensure!(self.values.insert(id, (value, ty)).is_none(), "`{id}` is defined twice");
        self.defined.push(id);
        Ok(())
    }

    fn look_up(&self, uses: &[Use]) -> Result<Vec<Value>> {
        let value = |Use { id, span }: &Use| {
            self.values
                .get(id.as_str())
                .map(|(value, _)| value.clone())
                .ok_or_else(|| error!("nothing defines `{id}`").at(*span))
        };
        uses.iter().map(value).collect()
    }

    /// Converts a block's nodes into the current scope, and gives its results.
    fn block(&mut self, block: &'a Block, arguments: Vec<Value>) -> Outcome<Vec<Value>> {
        let takes = block.parameters.len();
        let given = arguments.len();
        let outer = self.defined.len();
        ensure!(
            takes == given,
            "its block takes {}, but is given {given}",
            counted(takes, "value")
        );
        let run = || {
            for (parameter, argument) in block.parameters.iter().zip(arguments) {
                self.define(parameter, argument).map_err(|fault| fault.at(parameter.span))?;
            }
            block.nodes.iter().try_for_each(|node| self.node(node))?;
            Ok(self.look_up(&block.results)?)
        };
        let results = { run }();
        self.defined.drain(outer..).for_each(|id| drop(self.values.remove(id)));
        results
    }

    fn node(&mut self, node: &'a Node) -> Outcome<()> {
        let place = &mut self.graph.place;
        place.name = node.results.first().map_or(node.name(), |result| &result.id).into();
        place.span = Some(node.span);
        place.source = node.source.clone();
        self.convert_node(node).map_err(|stop| match stop {
            Stop::Fault(fault) if fault.op.is_none() => blame(node, fault).into(),
            placed => placed,
        })
    }

    fn call(&mut self, node: &'a Node) -> Outcome {
        let is_ours = node.op.starts_with("aten::") || node.op.starts_with("prim::");
        let find = |name: &str| OPS.get(name).copied().filter(|_| is_ours);
        let own = find(node.name());
        let (convert, order) = own
            .or_else(|| find(&node.name_out_of_place()?))
            .ok_or_else(|| error!("this op is not supported"))?;
        ensure!(
            node.blocks.is_empty() || ["If", "Loop"].contains(&node.name()),
            "it has a block, but takes none"
        );
        let mut call = Call::new(self, node, order)?;
        let mut value = convert(&mut call)?;
        if own.is_none() {
            value = call.overwrite(&value)?;
        }
        call.finish(value)
    }

    fn convert_node(&mut self, node: &'a Node) -> Outcome<()> {
        self.spend()?;
        let value = self.call(node)?;
        let is_spread =
            node.results.len() > 1 || !node.blocks.is_empty() || node.name().ends_with("Unpack");
        let values = match value {
            Value::Tuple(parts) if is_spread => parts.to_vec(),
            _ if node.results.is_empty() => Vec::new(),
            value => vec![value],
        };
        ensure!(
            values.len() == node.results.len(),
            "it gives {}, not {}",
            counted(values.len(), "value"),
            node.results.len()
        );
        for (result, value) in node.results.iter().zip(values) {
            // The wrong overload would show here.
            if let (Type::Scalar(declared), &Value::Scalar(number)) = (&result.ty, &value) {
                let dtype = self.ty(number).dtype;
                ensure!(dtype == *declared, "it gives {dtype}, but the text says {declared}");
            }
            if let Some(handle) = self.latest(&value) {
                self.graph.rename(handle, &result.id);
            }
            self.define(result, value)?;
        }
        Ok(())
    }
}
