//! RNN, GRU and LSTM. One product takes in the whole sequence, and then a loop for each direction
//! carries the state.

use super::checks::{integer_dtype, known, of_rank, optional_shape, require_shape, shared_float};
use super::curves;
use super::inlined::{Operands, inline_all};
use super::scan::Scan;
use super::term::{Operand, Term};
use crate::graph::model::AttributeValue;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, Fact, OpDef, Port, Presence, Rule, Site, ValueId,
};
use crate::library::Function::{self, Less, Relu, Saturate, Sigmoid, Tanh};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const BIAS: usize = 3;
const LENGTHS: usize = 4;
const FIRST_STATES: usize = 5;
const PEEPHOLES: usize = 7;
const INPUTS: &[Port] = &[
    Port::data("X"),
    Port::data("W"),
    Port::data("R"),
    Port::data("B").optional(),
    Port::data("sequence_lens").optional(),
    Port::data("initial_h").optional(),
    Port::data("initial_c").optional(),
    Port::data("P").optional(),
];

/// The attributes that all three have, and some more.
macro_rules! attributes {
    ($($more:literal),*) => {
        &[
            AttributeDef::optional("hidden_size", AttributeKind::Int),
            AttributeDef::text("direction", &["forward", "reverse", "bidirectional"], "forward"),
            AttributeDef::optional("activations", AttributeKind::Texts),
            AttributeDef::optional("activation_alpha", AttributeKind::Floats),
            AttributeDef::optional("activation_beta", AttributeKind::Floats),
            AttributeDef::optional("clip", AttributeKind::Float),
            $(AttributeDef::int($more, "0")),*
        ]
    };
}

const RNN: OpDef = OpDef::new(
    "RNN",
    &[14, 22],
    INPUTS.split_at(6).0,
    |site| rule(site, Cell::Plain),
    "A recurrent layer with no gates, as a loop.",
)
.with_outputs(2);
const GRU: OpDef = OpDef::new(
    "GRU",
    &[14, 22],
    RNN.inputs,
    |site| rule(site, Cell::Gru),
    "A recurrent layer with update and reset gates, as a loop.",
)
.with_outputs(2);
const LSTM: OpDef = OpDef::new(
    "LSTM",
    &[14, 22],
    INPUTS,
    |site| rule(site, Cell::Lstm),
    "A recurrent layer with a cell and three gates, as a loop.",
)
.with_outputs(3);

pub const OPS: &[OpDef] = &[
    RNN.with(attributes!("layout")),
    RNN.revised(&[7], RNN.inputs).with(attributes!()),
    RNN.revised(&[1], RNN.inputs).with(attributes!("output_sequence")),
    GRU.with(attributes!("linear_before_reset", "layout")),
    GRU.revised(&[7], GRU.inputs).with(attributes!("linear_before_reset")),
    GRU.revised(&[3], GRU.inputs).with(attributes!("linear_before_reset", "output_sequence")),
    GRU.revised(&[1], GRU.inputs).with(attributes!("output_sequence")),
    LSTM.with(attributes!("input_forget", "layout")),
    LSTM.revised(&[7], INPUTS).with(attributes!("input_forget")),
    LSTM.revised(&[1], INPUTS).with(attributes!("input_forget", "output_sequence")),
];

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Plain,
    Gru,
    Lstm,
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    fn states(self) -> usize {
        if self == Self::Lstm { 2 } else { 1 }
    }

    fn usual_activations(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["Tanh"],
            Self::Gru => &["Sigmoid", "Tanh"],
            Self::Lstm => &["Sigmoid", "Tanh", "Tanh"],
        }
    }
}

#[derive(Clone, Copy)]
enum Activation {
    Of(Function),
    Affine(f64, f64),
    ScaledTanh(f64, f64),
}

impl Activation {
    /// Those of every direction. Each takes the next alpha and beta, if it has any.
    fn listed(site: &Site, cell: Cell, directions: usize) -> Rule<Vec<Self>> {
        let usual = cell.usual_activations().repeat(directions);
        let names = match site.attribute("activations") {
            Some(AttributeValue::Texts(names)) => names.iter().map(String::as_str).collect(),
            _ => usual.clone(),
        };
        // RNN's own default lists two, even for one direction.
        let fits = names.len() == usual.len() || (cell == Cell::Plain && names.len() == 2);
        ensure!(fits, "it lists {} activations, but needs {}", names.len(), usual.len());
        let mut lists =
            ["activation_alpha", "activation_beta"].map(|name| site.floats(name).into_iter());
        let mut next = |name: &str, default: f32| {
            lists[usize::from(name != "alpha")].next().unwrap_or(default)
        };
        let activation = |name: &str| {
            Ok(match name.to_lowercase().as_str() {
                "relu" => Self::Of(Relu),
                "tanh" => Self::Of(Tanh),
                "sigmoid" => Self::Of(Sigmoid),
                "affine" => Self::Affine(next("alpha", 1.0).into(), next("beta", 0.0).into()),
                "scaledtanh" => {
                    Self::ScaledTanh(next("alpha", 1.0).into(), next("beta", 1.0).into())
                }
                _ => Self::Of(curves::named(name, |def| {
                    let default =
                        if let Presence::Default(text) = def.presence { text } else { "" };
                    Ok(next(def.name, default.parse().unwrap_or(0.0)))
                })?),
            })
        };
        names.into_iter().map(activation).collect()
    }

    fn of(self, x: Term) -> Term {
        match self {
            Self::Of(function) => x.then(function),
            Self::Affine(alpha, beta) => x * alpha + beta,
            Self::ScaledTanh(alpha, beta) => (x * beta).then(Tanh) * alpha,
        }
    }
}

fn rule(site: &mut Site, cell: Cell) -> Rule {
    let dtype = shared_float(site, &[0, 1, 2, BIAS, FIRST_STATES, FIRST_STATES + 1, PEEPHOLES])?;
    let is_batch_first = site.flag("layout");
    let [mut length, mut batch, width] = of_rank(site, 0)?;
    if is_batch_first {
        core::mem::swap(&mut length, &mut batch);
    }
    let hidden = site.int("hidden_size").map_or(of_rank::<3>(site, 2)?[2].clone(), Dim::Known);
    known(&hidden)?;
    let directions = if site.text("direction")? == "bidirectional" { 2 } else { 1 };
    let sides = Dim::from(directions);
    let rows = |gates: usize| hidden.times(&gates.into());
    require_shape(site, 1, &[sides.clone(), rows(cell.gates()), width])?;
    require_shape(site, 2, &[sides.clone(), rows(cell.gates()), rows(1)])?;
    optional_shape(site, BIAS, &[sides.clone(), rows(2 * cell.gates())])?;
    optional_shape(site, PEEPHOLES, &[sides.clone(), rows(3)])?;
    if site.has(LENGTHS) {
        integer_dtype(site, LENGTHS)?;
        require_shape(site, LENGTHS, core::slice::from_ref(&batch))?;
    }
    let (all, last) = match is_batch_first {
        true => ([&batch, &length, &sides, &hidden], [&batch, &sides, &hidden]),
        false => ([&length, &sides, &batch, &hidden], [&sides, &batch, &hidden]),
    };
    let last = last.map(Dim::clone);
    (0..2).try_for_each(|state| optional_shape(site, FIRST_STATES + state, &last))?;
    let clip = site.float("clip").ok().map(f64::from);
    ensure!(clip.is_none_or(|clip| clip >= 0.0), "`clip` must not be negative");
    let activations = Activation::listed(site, cell, directions)?;

    let last = Fact::new(dtype, last);
    inline_all(site, vec![Fact::new(dtype, all.map(Dim::clone)), last.clone(), last], &|e, x| {
        let each = activations.chunks(cell.usual_activations().len());
        let mut runs = Vec::new();
        for (side, activations) in each.take(directions).enumerate() {
            runs.push(Direction { site, cell, side, activations, clip }.run(e, x)?);
        }
        let joined = |output: usize| {
            let sides: Vec<_> = runs.iter().map(|run| run[output]).collect();
            let batch_axis = e.shape(sides[0]).len() - 2;
            let both = e.stack(&sides, batch_axis);
            if is_batch_first { e.move_axis(both, batch_axis + 1, 0) } else { both }
        };
        Ok((0..=cell.states()).map(joined).collect())
    })
}

struct Direction<'a> {
    site: &'a Site<'a>,
    cell: Cell,
    side: usize,
    activations: &'a [Activation],
    clip: Option<f64>,
}

/// What every trip reads.
struct Weights {
    /// `[hidden, columns]`. A GRU that resets before its product has a second for that.
    recurrent: Vec<ValueId>,
    /// Of a GRU that resets after its product: the bias that is reset too.
    reset_bias: Option<ValueId>,
    peepholes: Option<[ValueId; 3]>,
}

impl Direction<'_> {
    /// Gives every step's output, and then the last states.
    fn run(&self, e: &mut Emitter, x: &Operands) -> Rule<Vec<ValueId>> {
        let is_batch_first = self.site.flag("layout");
        let (taken_in, weights) = self.prepare(e, x);
        let taken_in = if is_batch_first { e.move_axis(taken_in, 0, 1) } else { taken_in };
        let [length, batch] = e.sizes(taken_in);
        let hidden = e.shape(x[2])[2];
        let wide = e.dtype(taken_in);
        let first = |state: usize| match x.optional(FIRST_STATES + state) {
            Some(all) => {
                let own = e.at(all, usize::from(is_batch_first), self.side);
                e.widened(own)
            }
            None => e.zeros(&TensorType::new(wide, [batch, hidden])),
        };
        let firsts: Vec<_> = (0..self.cell.states()).map(first).collect();
        let blank = e.zeros(&TensorType::new(wide, [length, batch, hidden]));
        if length == 0 {
            return Ok([vec![blank], firsts].concat());
        }
        let mut scanned = vec![taken_in];
        if let Some(lengths) = x.optional(LENGTHS) {
            let steps = e.indices(DType::I32, length, 0, 3);
            let lengths = e.unsqueeze(lengths, 1);
            scanned.push(e.map(Less, &[steps, lengths]));
        }

        let is_reversed = self.side == 1 || self.site.text("direction")? == "reverse";
        let scan = Scan::new(self.site, length)?.reversed(is_reversed);
        let keeps_all = self.site.names_output(0);
        let mut results = scan.run(e, &firsts, &scanned, &|e, states, slices| {
            let mut next = self.step(e, &weights, states, slices[0]);
            let mut output = next[0];
            // Past its end a sample keeps its state, so a backward pass starts at that end.
            if let Some(&is_within) = slices.get(1) {
                output = e.masked(is_within, output);
                for (next, &old) in next.iter_mut().zip(states) {
                    *next = e.eval(is_within.choose(*next, old));
                }
            }
            next.extend(keeps_all.then_some(output));
            next
        });
        results.extend((!keeps_all).then_some(blank));
        results.rotate_right(1);
        Ok(results)
    }

    /// All that does not depend on the state: each step's share of the gates, and the weights.
    fn prepare(&self, e: &mut Emitter, x: &Operands) -> (ValueId, Weights) {
        let [forward, recurrent] = [x[1], x[2]].map(|weights| {
            let own = e.at(weights, 0, self.side);
            e.swap_last_axes(own)
        });
        let hidden = e.shape(recurrent)[0];
        let resets_after = self.site.flag("linear_before_reset");
        let mut taken_in = e.matmul_as(x[0], forward, e.dtype(x[0]).partials());
        let mut reset_bias = None;
        if let Some(biases) = x.optional(BIAS) {
            let biases = e.at(biases, 0, self.side);
            let biases = e.widened(biases);
            let [own, mut other] = e.parts(biases, 0);
            if resets_after {
                reset_bias = Some(e.parts::<3>(other, 0)[2]);
                let gates = e.slice(other, 0, 0..2 * hidden);
                other = e.padded(gates, 0, [0, hidden]);
            }
            taken_in = e.eval(taken_in + (own + other));
        }
        let recurrent = match self.cell == Cell::Gru && !resets_after {
            true => [0..2 * hidden, 2 * hidden..3 * hidden]
                .map(|part| e.slice(recurrent, 1, part))
                .into(),
            false => vec![recurrent],
        };
        let peepholes = x.optional(PEEPHOLES).map(|all| {
            let own = e.at(all, 0, self.side);
            e.parts(own, 0)
        });
        (taken_in, Weights { recurrent, reset_bias, peepholes })
    }

    fn activated(&self, e: &mut Emitter, activation: usize, x: Term) -> ValueId {
        let clipped = match self.clip {
            Some(clip) => x.with(Saturate, clip),
            None => x,
        };
        e.eval(self.activations[activation].of(clipped))
    }

    /// The next states. The first is the output.
    fn step(
        &self,
        e: &mut Emitter,
        weights: &Weights,
        states: &[ValueId],
        taken_in: ValueId,
    ) -> Vec<ValueId> {
        let recalled = product(e, states[0], weights.recurrent[0]);
        match self.cell {
            Cell::Plain => vec![self.activated(e, 0, taken_in + recalled)],
            Cell::Gru => vec![self.gru(e, weights, states[0], [taken_in, recalled])],
            Cell::Lstm => {
                let gates = e.eval(taken_in + recalled);
                self.lstm(e, weights, states[1], gates).into()
            }
        }
    }

    fn gru(
        &self,
        e: &mut Emitter,
        weights: &Weights,
        state: ValueId,
        sums: [ValueId; 2],
    ) -> ValueId {
        let hidden = e.shape(state)[1];
        let [taken_in, recalled] = sums.map(|sum| e.slice(sum, 1, 0..2 * hidden));
        let gates = self.activated(e, 0, taken_in + recalled);
        let [update, reset] = e.parts(gates, 1);
        let memory = match weights.recurrent.get(1) {
            Some(&late) => {
                let kept = e.times(state, reset);
                product(e, kept, late)
            }
            None => {
                let whole = e.slice(sums[1], 1, 2 * hidden..3 * hidden);
                let biased = weights.reset_bias.map_or(whole, |bias| e.eval(whole + bias));
                e.times(biased, reset)
            }
        };
        let news = e.slice(sums[0], 1, 2 * hidden..3 * hidden);
        let proposal = self.activated(e, 1, news + memory);
        e.eval((1.0 - update) * proposal + update * state)
    }

    fn lstm(
        &self,
        e: &mut Emitter,
        weights: &Weights,
        cell: ValueId,
        gates: ValueId,
    ) -> [ValueId; 2] {
        let [input, output, forget, news] = e.parts(gates, 1);
        let gate = |e: &mut Emitter, sum: ValueId, peephole: usize, cell: ValueId| {
            let seen = weights.peepholes.map_or(sum.into(), |all| sum + cell * all[peephole]);
            self.activated(e, 0, seen)
        };
        let input = gate(e, input, 0, cell);
        let forget = match self.site.flag("input_forget") {
            true => e.eval(1.0 - input),
            false => gate(e, forget, 2, cell),
        };
        let news = self.activated(e, 1, news.into());
        let cell = e.eval(cell * forget + input * news);
        let output = gate(e, output, 1, cell);
        [e.eval(self.activations[2].of(cell.into()) * output), cell]
    }
}

/// A state is kept wide, but is multiplied in the weights' type.
fn product(e: &mut Emitter, state: ValueId, weights: ValueId) -> ValueId {
    let narrow = e.cast(state, e.dtype(weights));
    e.matmul_as(narrow, weights, e.dtype(state))
}
