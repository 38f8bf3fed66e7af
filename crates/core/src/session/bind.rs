//! Matches supplied values and dimensions to a model's inputs.

use super::options::matches;
use super::{Inputs, Options, streaming};
use crate::diagnostic::{joined, nearest};
use crate::graph::model::{Declaration, Model};
use crate::graph::{
    Binding, Dim, Fact, Graph, ImportSettings, Registry, ValueId, import, seeded_output,
};
use crate::numeric::{Array, Buffer, DType, Generator, Number, Overflow, TensorType, Weight};
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};

pub struct Bound<'a> {
    pub bindings: Vec<(&'a Declaration, Binding)>,
    pub diagnostics: Vec<Diagnostic>,
    sizing: BTreeSet<String>,
}

/// The names, as a message lists them.
fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    const MOST_LISTED: usize = 12;
    let more = names.len().saturating_sub(MOST_LISTED);
    let shown = joined(names.take(MOST_LISTED).map(|name| format!("`{name}`")), ", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

pub fn no_such_input(name: &str, model: &Model, given: &Inputs) -> Diagnostic {
    let names = model.graph.inputs.iter().map(|input| &input.name);
    let unfilled = names.clone().filter(|name| !given.contains_key(*name)).map(String::as_str);
    let seeds = model.graph.outputs.iter().any(|output| seeded_output(name) == Some(&output.name));
    let hint = match nearest(name, unfilled)
        .or_else(|| nearest(name, names.clone().map(String::as_str)))
    {
        _ if seeds => "it would seed a gradient, with --grad".into(),
        Some(meant) => format!("did you mean `{meant}`? Its inputs are {}", listed(names)),
        None if names.len() == 0 => "it has no inputs".into(),
        None => format!("its inputs are {}", listed(names)),
    };
    error!("the model has no input named `{name}`").with_hint(hint)
}

/// Random data beside real values would pass for a real result.
pub fn require_all_or_none(
    model: &Model,
    graph: &Graph,
    options: &Options,
    inputs: &Inputs,
) -> Result<()> {
    let own = &graph.inputs[..graph.inputs.len() - graph.seeds];
    let names = own.iter().filter(|&&id| graph.ty(id).elements() > 0).map(|&id| &graph[id].name);
    let declared = model.graph.inputs.iter().map(|input| &input.name);
    let weights = declared.filter(|name| options.is_weight(name) && !options.gradients);
    let missing: Vec<_> = names.chain(weights).filter(|name| !inputs.contains_key(*name)).collect();
    let Some(&first) = missing.first().filter(|_| !inputs.is_empty()) else { return Ok(()) };
    let span =
        model.graph.inputs.iter().find(|input| input.name == *first).and_then(|input| input.span);
    let fault = error!(
        "values are given for {}, but not for {}",
        listed(inputs.keys()),
        listed(missing.into_iter())
    );
    Err(fault
        .with_hint("give every input a value, or ask for random ones with --random-inputs")
        .at(span))
}

/// What the input would be given if it were no weight. It is made only if a run reads it.
fn random_weight(name: &str, ty: TensorType) -> Weight {
    /// No 32 random bits give a normal value further out.
    const LARGEST: f32 = 7.0;
    let name = name.to_string();
    let generator = Generator::default_for(ty.dtype);
    let own = ty.clone();
    let make = move |_: &[Array]| Ok(generator.generate(own.clone(), &name, 0));
    Weight::derived(ty, Vec::new(), false, make).bounded(LARGEST).named()
}

fn symbols(input: &Declaration) -> impl Iterator<Item = (usize, &str)> {
    input
        .fact
        .shape
        .iter()
        .flatten()
        .enumerate()
        .filter_map(|(axis, dim)| Some((axis, dim.as_symbol()?)))
}

impl<'a> Bound<'a> {
    /// Imports the model. Which inputs decide a shape shows only on the way, so it is imported again
    /// each time that another with a value is found.
    pub fn import(
        model: &'a Model,
        registry: &Registry,
        options: &Options,
        inputs: &Inputs,
    ) -> (Self, Graph) {
        let Options { overflow, rounded_constants, gradients, shards, .. } = *options;
        let settings = ImportSettings { overflow, rounded_constants, gradients, shards };
        let first = streaming::first_micro_batch(model, options, inputs);
        let streamed = streaming::streamed_inputs(model, options, inputs);
        let none = Inputs::new();
        let inputs = first.as_ref().unwrap_or(&none);
        let mut sizing = BTreeSet::new();
        loop {
            let mut bound = Self::new(model, options, inputs, sizing);
            let mut imported = import(model, registry, &bound.bindings, settings);
            let can_learn = imported
                .sizing
                .iter()
                .any(|name| inputs.contains_key(name) && !bound.sizing.contains(name));
            bound.sizing.extend(imported.sizing);
            if !can_learn {
                bound.diagnostics.extend(first.err().into_iter().chain(imported.diagnostics));
                for id in imported.graph.inputs.clone() {
                    let input = &mut imported.graph[id];
                    input.streamed = streamed.contains(&input.name.as_str()).then_some(0);
                }
                return (bound, imported.graph);
            }
            sizing = bound.sizing;
        }
    }

    fn new(model: &'a Model, options: &Options, inputs: &Inputs, sizing: BTreeSet<String>) -> Self {
        let (declared, mut diagnostics) = (&model.graph.inputs, Vec::new());
        let known: BTreeSet<_> =
            declared.iter().flat_map(symbols).map(|(_, symbol)| symbol).collect();
        for name in options.dims.keys().filter(|name| !known.contains(name.as_str())) {
            let hint = if known.is_empty() {
                "it has none".into()
            } else {
                format!("it has {}", joined(&known, ", "))
            };
            diagnostics
                .push(error!("the model has no symbolic dimension `{name}`").with_hint(hint));
        }
        let names: BTreeSet<_> = declared.iter().map(|input| input.name.as_str()).collect();
        let is_seed = |name: &str| {
            options.gradients
                && model
                    .graph
                    .outputs
                    .iter()
                    .any(|output| seeded_output(name) == Some(&output.name))
        };
        for name in inputs.keys().filter(|name| !names.contains(name.as_str()) && !is_seed(name)) {
            diagnostics.push(no_such_input(name, model, inputs));
        }

        for pattern in
            options.weights.iter().filter(|own| !names.iter().any(|name| matches(own, name)))
        {
            let fault = error!("`{pattern}` is to mark weights, but matches no input's name");
            let inputs = listed(declared.iter().map(|input| &input.name));
            diagnostics.push(
                fault.with_hint(format!("* stands for any text, and the inputs are {inputs}")),
            );
        }

        let mut sizes: BTreeMap<&str, usize> =
            options.dims.iter().map(|(name, &size)| (name.as_str(), size)).collect();
        for (input, values) in
            declared.iter().filter_map(|input| Some((input, inputs.get(&input.name)?)))
        {
            for (symbol, &size) in symbols(input)
                .filter_map(|(axis, symbol)| Some((symbol, values.shape().get(axis)?)))
            {
                if let Some(other) = sizes.insert(symbol, size).filter(|&other| other != size) {
                    let message = format!(
                        "the dimension `{symbol}` is {size} in the value of `{}`, but {other} elsewhere",
                        input.name
                    );
                    diagnostics.push(Diagnostic::warning(message).at(input.span));
                }
            }
        }

        let mut bindings = Vec::new();
        let is_optional =
            |name: &String| model.script.as_ref().is_some_and(|script| script.is_optional(name));
        let constants: BTreeSet<_> =
            model.graph.constants.iter().map(|constant| &constant.name).collect();
        // Older models list their weights as inputs too.
        for input in declared.iter().filter(|input| {
            inputs.contains_key(&input.name)
                || !(constants.contains(&input.name) || is_optional(&input.name))
        }) {
            let supplied = inputs
                .get(&input.name)
                .map(|values| conformed(&input.name, values, &input.fact, options.overflow));
            // A weight that is trained stays an input, so that it has a gradient.
            let is_weight = options.is_weight(&input.name) && !options.gradients;
            let binding = match supplied {
                Some(Ok(values)) if is_weight || sizing.contains(input.name.as_str()) => {
                    Binding::Fixed(values.into())
                }
                Some(Ok(values)) => Binding::Typed(values.ty().into()),
                unusable => {
                    diagnostics
                        .extend(unusable.and_then(Result::err).map(|fault| fault.at(input.span)));
                    let fixed = |dim: &Dim| {
                        dim.as_symbol()
                            .and_then(|name| sizes.get(name))
                            .map_or(dim.clone(), |&size| size.into())
                    };
                    let shape =
                        input.fact.shape.as_ref().map(|dims| dims.iter().map(fixed).collect());
                    let fact = Fact { dtype: input.fact.dtype, shape };
                    let ty = fact.concrete().filter(|_| is_weight && fact.check().is_ok());
                    ty.map_or(Binding::Typed(fact), |ty| {
                        Binding::Fixed(random_weight(&input.name, ty))
                    })
                }
            };
            bindings.push((input, binding));
        }
        Self { bindings, diagnostics, sizing }
    }

    /// Whether an input that decides a shape has no value, which explains any faults that follow.
    pub fn lacks_a_value(&self) -> bool {
        self.bindings.iter().any(|(input, binding)| {
            matches!(binding, Binding::Typed(_)) && self.sizing.contains(&input.name)
        })
    }

    /// What a plan needs of the inputs that shape inference could do without.
    pub fn gaps(&self) -> Vec<Diagnostic> {
        let mut gaps = Vec::new();
        for (input, binding) in &self.bindings {
            let (name, Binding::Typed(fact)) = (&input.name, binding) else { continue };
            let open = fact.shape.iter().flatten().find_map(Dim::as_symbol);
            let gap = match open {
                _ if self.sizing.contains(name.as_str()) => {
                    error!("the value of the input `{name}` decides a shape, so a plan needs it")
                }
                Some(symbol) => {
                    error!("the input `{name}` is {fact}, and a plan needs the size of `{symbol}`")
                        .with_hint(format!(
                            "give the input a value, or fix the dimension, as in --dim {symbol}=1"
                        ))
                }
                None if fact.concrete().is_none() => error!(
                    "the input `{name}` is {fact}, and a plan needs its whole type and shape"
                )
                .with_hint("declare them, or give the input a value"),
                None => continue,
            };
            gaps.push(gap.at(input.span));
        }

        gaps
    }

    /// The first input that is no weight, those whose leading axis has the same symbolic name, and those that are streamed.
    pub fn batched(&self, graph: &Graph, options: &Options) -> Vec<ValueId> {
        let leading = |input: &'a Declaration| input.fact.shape.as_ref()?.first()?.as_symbol();
        let typed =
            self.bindings.iter().filter(|(_, binding)| matches!(binding, Binding::Typed(_)));
        let data =
            typed.zip(&graph.inputs).filter(|((input, _), _)| !options.is_weight(&input.name));
        let data: Vec<_> = data.map(|((input, _), &id)| (leading(input), id)).collect();
        let is_batched = |&&(symbol, id): &&(Option<&str>, ValueId)| {
            id == data[0].1
                || (symbol.is_some() && symbol == data[0].0)
                || graph[id].streamed.is_some()
        };
        data.iter().filter(is_batched).map(|&(_, id)| id).collect()
    }
}

/// The first value, in the graph or a subgraph, whose shape is still not known.
pub fn unknown_shape(model: &Model, graph: &Graph) -> Option<Diagnostic> {
    let mut subgraphs =
        graph.nodes.iter().filter_map(|node| Some((node.span, node.op.as_control()?)));
    let inner = subgraphs.find_map(|(span, control)| {
        control
            .subgraphs
            .iter()
            .find_map(|subgraph| Some(unknown_shape(model, &subgraph.graph)?.at(span)))
    });
    inner.or_else(|| {
        let value = graph.values.iter().find(|value| value.fact.concrete().is_none())?;
        let node = model.graph.nodes.iter().find(|node| node.outputs.contains(&value.name));
        Some(
            error!("the shape of `{}` cannot be known before the program runs", value.name)
                .at(node.and_then(|node| node.span)),
        )
    })
}

/// The values in the input's type, if that changes nothing but a float's precision.
fn conformed(name: &str, values: &Array, fact: &Fact, overflow: Overflow) -> Result<Array> {
    let (given, dtype) = (values.ty(), fact.dtype.unwrap_or(values.dtype()));
    ensure!(
        !fact.shape_differs(&given.into()),
        "the value of `{name}` has the wrong shape: it is {given}, but the input is {fact}"
    );
    if given.dtype == dtype || (given.dtype == DType::U8 && dtype.is_fp8()) {
        return values.reinterpret(TensorType::new(dtype, given.shape.clone()));
    }
    let converts = match given.dtype.is_float() {
        true => dtype.is_float(),
        false => {
            given.dtype.is_integer()
                && (dtype.is_integer() || (dtype.is_float() && given.dtype.size() > dtype.size()))
        }
    };
    ensure!(
        converts,
        "the value of `{name}` has the wrong type: it is {given}, but the input is {fact}"
    );
    let converted = values.cast(dtype, overflow);
    let is_spoiled = |(old, new): &(Number, Number)| match old {
        Number::Integer(old) => *old != new.integer(),
        Number::Real(old) => {
            overflow == Overflow::Nan && old.is_finite() && !new.real().is_finite()
        }
    };
    let spoiled = values.numbers().zip(converted.numbers()).find(is_spoiled);
    match spoiled {
        Some((old, _)) => {
            Err(error!("the value of `{name}` holds {old}, which the input's type {dtype} cannot"))
        }
        None => Ok(converted),
    }
}

/// A value for each of the graph's inputs. In a pipeline, it is the first micro-batch's.
pub fn input_values(graph: &Graph, inputs: &Inputs, overflow: Overflow) -> Result<Vec<Array>> {
    streaming::micro_batch(graph, &given_values(graph, inputs, overflow)?, 0)
}

/// The same for all micro-batches. A gradient's seed defaults to ones.
pub fn given_values(graph: &Graph, inputs: &Inputs, overflow: Overflow) -> Result<Vec<Array>> {
    let given_type = |id: ValueId| {
        let named = |fault: Diagnostic| fault.about(format!("the input `{}`", graph[id].name));
        streaming::given_type(graph, id).checked().map_err(named)
    };
    let bytes =
        graph.inputs.iter().map(|&id| Ok(given_type(id)?.bytes() as u64)).sum::<Result<_>>()?;
    crate::limits::require_host_room("holding the inputs", bytes)?;
    let value = |(index, &id): (usize, &ValueId)| {
        let (name, ty) = (&graph[id].name, given_type(id)?);
        let fact = Fact::from(&ty);
        let is_seed = index + graph.seeds >= graph.inputs.len();
        let generator =
            if is_seed { Generator::Constant(1.0) } else { Generator::default_for(ty.dtype) };
        inputs.get(name).map_or_else(
            || {
                Buffer::require_room(ty.bytes())
                    .map_err(|fault| fault.about(format!("the input `{name}`")))?;
                Ok(generator.generate(ty, name, 0))
            },
            |values| conformed(name, values, &fact, overflow),
        )
    };
    graph.inputs.iter().enumerate().map(value).collect()
}
