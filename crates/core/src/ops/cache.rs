//! Caches of keys and values, which are state: they stay on the tiles from run to run.

use super::checks::{integer_dtype, known, positive};
use super::composite::{Composite, without_axes};
use super::domains::GRAPHCORE;
use super::dynamic::{Along, DynamicUpdate};
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Emitter, Links, Lowering, Op, OpDef, Port, Rule, Site,
    Types, ValueId, trailing_links,
};
use crate::library::Function::{Equal, Less, Pow2Scale, Where};
use crate::library::{dynamic, elementwise, layout};
use crate::numeric::{Array, Buffer, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Contents, Layout, Variable, View};

pub const OPS: &[OpDef] = &[OpDef::new(
    "KVCache",
    &[1],
    &[Port::data("step"), Port::data("x")],
    shifting_rule,
    "The last `max_len` entries of this run and earlier ones, newest first. Step 0 clears them.",
)
.in_domain(GRAPHCORE)
.with(&[
    AttributeDef::required("max_len", AttributeKind::Int, "8"),
    AttributeDef::int("step_len", "1"),
    AttributeDef::int("sequence_axis", "0"),
    AttributeDef::int("fp8", "0"),
])];

fn shifting_rule(site: &mut Site) -> Rule {
    let dtype = site.dtype(1)?;
    site.result_dtype = Some(dtype);
    integer_dtype(site, 0)?;
    site.require_scalar(0)?;
    let mut shape = site.dims(1)?;
    let axis = site.axis(site.int("sequence_axis")?, shape.len())?;
    let length = positive(site, "max_len")?;
    let step = positive(site, "step_len")?;
    ensure!(step <= length, "`step_len` is {step}, which is more than `max_len`, {length}");
    ensure!(
        known(&shape[axis])? == step,
        "{}, but `step_len` says that axis {axis} has length {step}",
        site.describe(1)
    );
    shape[axis] = length.into();
    let is_narrow = site.flag("fp8");
    if is_narrow {
        site.float_dtype(1)?;
    }
    inline(site, dtype, &shape, &|e, x| {
        let step = e.reshape(x[0], &[]);
        let is_first = e.map_with(Equal, step, 0.0);
        let scaled = |e: &mut Emitter, x, exponent: i64, dtype| {
            let exponent = e.constant(Array::scalar(DType::I32, exponent));
            if is_narrow { e.map_as(Pow2Scale, &[x, exponent], dtype) } else { x }
        };
        let new = scaled(e, x[1], -1, DType::F8E4M3);
        let mut ty = e.ty(new);
        ty.shape[axis] = length;
        let kept = e.emit("KVCache", Shifting { axis }, &[is_first, new], &ty);
        Ok(scaled(e, kept, 1, dtype))
    })
}

/// A variable that is not empty, with whole rows of its last axis spread evenly over the tiles.
pub fn by_rows(builder: &mut Builder, name: &str, ty: &TensorType) -> View {
    let width = ty.shape[ty.shape.len() - 1];
    let rows = (ty.elements() / width) as u64;
    let tiles = builder.tiles.clone();
    let first_row = |place: u64| (place * rows).div_ceil(tiles.len() as u64) as usize;
    let share = |(place, tile)| (tile, (first_row(place + 1) - first_row(place)) * width);
    builder.variable(name, ty.clone(), (0..).zip(tiles.clone()).map(share).collect())
}

fn zeros(ty: &TensorType) -> Result<Array> {
    Array::new(ty.clone(), Buffer::try_zeroed(ty.bytes())?)
}

/// PopTransformer's cache, which moves every entry along to make room at the front.
#[derive(Debug)]
struct Shifting {
    axis: usize,
}

impl Shifting {
    fn joined(&self, new: &View, old: &View) -> View {
        let staying = old.shape()[self.axis] - new.shape()[self.axis];
        View::concat(&[new.clone(), old.slice(self.axis, 0..staying)], self.axis)
    }
}

impl Op for Shifting {
    /// That of a first run.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let old = zeros(&TensorType::new(inputs[1].dtype(), outputs[0].shape.clone()))?;
        Ok(vec![View::of_arrays(&[inputs[1].clone(), old], |parts| {
            self.joined(&parts[0], &parts[1])
        })])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        let ty = &outputs[0];
        let state = by_rows(builder, name, ty);
        builder.set_state(&state);

        let zero = elementwise::scalar(builder, ty.dtype, 0.0);
        elementwise::map_in_place(builder, Where, &[&inputs[0], &zero, &state], 2);
        let shifted = layout::following(builder, &format!("{name}/shifted"), ty.dtype, &state);
        let reason = "The newest entry goes first, so the whole cache moves, through a clone.";
        builder.copy("shift", &self.joined(&inputs[1], &state), &shifted, reason);
        builder.copy_quietly("keep", &shifted, &state);
        Ok(vec![state])
    }

    fn has_effect(&self) -> bool {
        true
    }

    fn keeps_state(&self) -> bool {
        true
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}

/// Writes its first operand into state, from the index that its second gives. The result is the state.
#[derive(Clone, Debug)]
pub struct CacheWrite {
    pub cache: String,
    pub axis: usize,
    /// Which part of the cache it has, if that is cut between IPUs.
    pub part: Option<u32>,
    /// Another plan has settled the state's type.
    pub is_typed: bool,
    /// Where another plan has put the state.
    pub layout: Option<Layout>,
}

impl CacheWrite {
    pub fn new(cache: &str, axis: usize) -> Self {
        Self { cache: cache.into(), axis, part: None, is_typed: false, layout: None }
    }

    /// Plans share the state by this name.
    fn name(&self) -> String {
        self.part.map_or(self.cache.clone(), |part| format!("{}@{part}", self.cache))
    }

    fn along(&self) -> Along {
        Along { axis: self.axis, is_slice: false }
    }

    /// One cache takes few tiles, and a model has many, so each starts where the last ended.
    fn free_tile(&self, builder: &mut Builder, ty: &TensorType) -> u32 {
        let trial = self.along().sliceable(builder, &self.name(), ty);
        let tiles = &builder.tiles;
        let taken = span(builder, &trial).end - tiles.start;
        let is_here = |variable: &&Variable| {
            matches!(variable.contents, Contents::State)
                && tiles.contains(&variable.mapping.tiles().start)
        };
        let earlier = builder.variables().iter().filter(is_here).count() as u32;
        tiles.start + earlier % (tiles.len() as u32 / taken) * taken
    }
}

/// From the first to the last tile of a view of one variable.
fn span(builder: &Builder, view: &View) -> Range<u32> {
    builder.variables()[view.blocks()[0].variable.index()].mapping.tiles()
}

impl Op for CacheWrite {
    /// That of a first run.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let old = zeros(&TensorType::new(inputs[0].dtype(), outputs[0].shape.clone()))?;
        DynamicUpdate(self.along()).reference(&[old, inputs[0].clone(), inputs[1].clone()], outputs)
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, .. } = lowering;
        let along = self.along();
        let tiles = builder.tiles.clone();
        let state = match &self.layout {
            Some(layout) => layout.variable(builder, &self.name()),
            None => {
                builder.tiles.start = self.free_tile(builder, &outputs[0]);
                along.sliceable(builder, &self.name(), &outputs[0])
            }
        };
        // The vertices go to the cache, or it would travel to them.
        builder.tiles = span(builder, &state);
        builder.set_state(&state);
        let [table, rows] = [&state, &inputs[0]].map(|view| along.table(view));
        dynamic::update(builder, &table, &rows, &inputs[1], along.window(inputs[0].shape()));
        builder.tiles = tiles;
        builder
            .decide("state", "The cache stays on its tiles, and only the new entries are written.");
        Ok(vec![state])
    }

    fn has_effect(&self) -> bool {
        true
    }

    fn keeps_state(&self) -> bool {
        true
    }

    fn arithmetic(&self) -> Arithmetic {
        if self.is_typed { Arithmetic::Fixed } else { Arithmetic::Moves }
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let links = trailing_links(&types.inputs[input], &types.outputs[0]);
        without_axes(links, (input == 0).then_some(self.axis))
    }
}

/// For a cache that is not state: keeps each sample's past up to a start of its own, and puts the new
/// entries there. Both are `[batch, heads, length, size]`, and the starts are `[batch]`.
#[derive(Debug)]
pub struct Append;

impl Append {
    pub const AXIS: usize = 2;
}

impl Composite for Append {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let [batch, heads, count, _] = e.sizes(inputs[1]);
        let length = outputs[0].shape[Self::AXIS];
        let past = e.fitted(inputs[0], Self::AXIS, length);
        let starts = e.repeat_each(inputs[2], 0, heads);
        let starts = e.reshape(starts, &[batch * heads, 1]);
        let [past, new] = [past, inputs[1]].map(|part| e.around(part, Self::AXIS));
        let places = e.indices(DType::I32, length, 0, 2);
        let ends = e.unsqueeze(starts, 2);
        let kept = e.eval(places.with(Less, ends).choose(past, 0.0));
        let rows = e.indices(DType::I32, count, 0, 1);
        let rows = e.eval(starts + rows);
        let present = e.scatter_rows(kept, rows, new, None);
        vec![e.conform(present, &outputs[0])]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        match input {
            2 => vec![Some(0)],
            _ => {
                without_axes(trailing_links(&types.inputs[input], &types.outputs[0]), [Self::AXIS])
            }
        }
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
