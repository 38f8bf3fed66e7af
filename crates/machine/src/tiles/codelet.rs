//! What a vertex computes, and what that costs.

use super::{Batching, Chip, Spacing, WORKERS};
use crate::numeric::lanes::Lane;
use crate::numeric::mishap::{self, Mishap};
use crate::numeric::{DType, Dither, Overflow};
use crate::prelude::*;
use alloc::borrow::Cow;
use alloc::boxed::Box;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Input,
    Output,
    InOut,
}

impl Access {
    pub fn reads(self) -> bool {
        self != Self::Output
    }

    pub fn writes(self) -> bool {
        self != Self::Input
    }
}

/// An edge of a vertex: a run of elements that it reads or writes.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: Cow<'static, str>,
    pub access: Access,
}

impl Field {
    pub fn new(name: String, access: Access) -> Self {
        Self { name: name.into(), access }
    }

    pub const fn input(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), access: Access::Input }
    }

    pub const fn output(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), access: Access::Output }
    }

    pub const fn in_out(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), access: Access::InOut }
    }
}

/// A plain data member of a vertex, set when the plan is made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Member {
    Count(usize),
    Real(f64),
    Table(Vec<usize>),
    Reals(Vec<f64>),
}

/// The estimated running time of one vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// It runs on one worker for this many of that worker's cycles. Up to six such run together.
    Worker(u64),
    /// It takes the whole tile for this many tile cycles.
    Tile(u64),
}

/// What a codelet can read or write where it lies. Any other field is gathered in a buffer, at a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// One contiguous run.
    Runs,
    /// The same. No field repeats an element, though two fields may share some, which are then sent twice.
    Halos,
    /// Also an operand that is broadcast.
    Repeats,
    /// Any strides, which its own cycles allow for.
    Strides,
}

/// The slices that one vertex is connected to, each list in the order of the codelet's fields.
#[non_exhaustive]
pub struct VertexIo<'a> {
    pub tile: u32,
    /// Differs each time that the vertex runs, to seed its random numbers.
    #[doc(hidden)]
    pub serial: u64,
    /// A traced codelet leaves this behind, also when it fails.
    #[doc(hidden)]
    pub trace: Option<Box<super::Trace>>,
    /// The first overflow, or NaN from finite values, that the codelet itself noticed.
    #[doc(hidden)]
    pub mishap: Option<Box<Mishap>>,
    pub inputs: &'a [&'a [u8]],
    /// `Output` and `InOut` fields.
    pub outputs: &'a mut [&'a mut [u8]],
    pub overflow: Overflow,
    /// Under stochastic rounding: this vertex's own random numbers.
    #[doc(hidden)]
    pub dither: Option<Dither>,
    /// Room for the host's working values. It holds whatever the last vertex left.
    pub scratch: &'a mut Vec<f32>,
    /// The last vertex had this codelet and this first input, so what it made of that is still in the scratch room.
    pub(crate) repeats_first_input: bool,
    /// A codelet sets this to spare the engine its look for overflow.
    pub(crate) is_known_finite: bool,
}

impl<'a> VertexIo<'a> {
    #[doc(hidden)]
    pub fn new(
        tile: u32,
        inputs: &'a [&'a [u8]],
        outputs: &'a mut [&'a mut [u8]],
        overflow: Overflow,
        scratch: &'a mut Vec<f32>,
    ) -> Self {
        Self {
            tile,
            serial: 0,
            trace: None,
            mishap: None,
            dither: None,
            inputs,
            outputs,
            overflow,
            scratch,
            repeats_first_input: false,
            is_known_finite: false,
        }
    }

    /// Rounds some floats of the scratch room into the first output, and notes the first that overflows.
    pub(crate) fn store_scratch(&mut self, what: &str, range: Range<usize>, dtype: DType) {
        let results = &mut self.scratch[range];
        if let Some(dither) = self.dither.as_mut().filter(|_| dtype == DType::F16) {
            dither.round(results);
        }
        f32::store(results, dtype, self.overflow, self.outputs[0]);
        self.is_known_finite = mishap::all_finite(dtype, self.outputs[0]);
        // A result that saturates is stored as a finite one.
        if self.is_known_finite && self.overflow != Overflow::Saturate {
            return;
        }
        let limit = mishap::threshold(dtype) as f32;
        if let Some(&result) = results.iter().find(|x| x.is_finite() && x.abs() >= limit) {
            self.mishap = Some(Mishap::of_result(what, result.into(), dtype, self.overflow).into());
        }
    }
}

/// A kind of vertex with its plain members. Vertices that differ only in their edges share one.
///
/// `lens` is the number of elements in each field.
pub trait Codelet: Send + Sync {
    /// With template arguments, as `Map<Add,half>`. Vertices of one name share their code.
    fn name(&self) -> String;

    fn fields(&self) -> &[Field];

    fn cost(&self, chip: &Chip, lens: &[usize]) -> Cost;

    fn run(&self, io: &mut VertexIo) -> Result<()>;

    #[doc(hidden)]
    fn batching(&self) -> Batching {
        Batching::Never
    }

    /// Does what [`Self::run`] would for each of several vertices, or gives false. Each field runs from
    /// the first vertex's start to the last one's end. The default suits only a joined batch.
    #[doc(hidden)]
    fn run_batch(&self, io: &mut VertexIo, _: Spacing) -> bool {
        self.run(io).is_ok()
    }

    #[doc(hidden)]
    fn members(&self) -> Vec<(&str, Member)> {
        Vec::new()
    }

    #[doc(hidden)]
    fn walk(&self) -> Walk {
        Walk::Runs
    }

    /// Whether it is a user's own, and leaves a [`VertexIo::trace`].
    #[doc(hidden)]
    fn is_traced(&self) -> bool {
        false
    }

    /// Whether only a run can count its cycles, so that [`Self::cost`] is an assumption.
    #[doc(hidden)]
    fn assumes_cost(&self) -> bool {
        false
    }

    /// Whether the engine must look for overflow and NaN in its results. One that only moves
    /// elements makes none, and one that sets [`VertexIo::mishap`] can say more.
    #[doc(hidden)]
    fn needs_watching(&self) -> bool {
        true
    }

    /// The tile cycles that upstream's own estimator gives, where it has one.
    #[doc(hidden)]
    fn upstream_cycles(&self) -> Option<u64> {
        None
    }

    /// Which elements of its first written field, of `len` in all, each worker writes.
    /// It is not asked of a vertex that runs on one worker.
    #[doc(hidden)]
    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, 1)
    }
}

/// Deals whole grains to the workers, as evenly as they go.
pub fn even_shares(len: usize, grain: usize) -> [Range<usize>; WORKERS] {
    let grains = len.div_ceil(grain.max(1));
    let edge =
        |worker| (worker * (grains / WORKERS) + usize::min(worker, grains % WORKERS)) * grain;
    core::array::from_fn(|worker| edge(worker).min(len)..edge(worker + 1).min(len))
}
