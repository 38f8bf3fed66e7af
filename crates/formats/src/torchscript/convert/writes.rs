//! Writes in place. One goes back up a tensor's chain of views, and ends by giving the storage new
//! contents, which every other view then shows.

use super::arithmetic::category;
use super::call::{Call, Entry};
use super::converter::Converter;
use super::heap::Contents;
use super::outcome::Outcome;
use super::strides::{Layout, Order};
use super::value::Value;
use super::view::{Step, Tensor, View};
use std::rc::Rc;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::{Array, DType, TensorType};
use tilescope_core::{ensure, error};

const REPEATED: &str = "it writes through `expand`, which shows some elements more than once";

pub(super) const OPS: &[Entry] = &[
    ("copy_", |call| {
        let target = call.tensor_at(0)?;
        let values = call.values_at(1)?;
        call.ignore([2]); // non_blocking
        if call.is_tensor(1) {
            let source = call.tensor_at(1)?;
            call.refuse_overlap(&target, &source, Order::Pointwise)?;
        }
        call.write(&target, values).map(|()| Value::Tensor(target))
    }),
    ("fill_", |call| {
        let target = call.tensor_at(0)?;
        let filler = call.dtype(0).and_then(|dtype| call.converted(1, dtype))?;
        call.write(&target, filler).map(|()| Value::Tensor(target))
    }),
    ("zero_", |call| {
        let target = call.tensor_at(0)?;
        let zero = call.graph.integer(0);
        call.write(&target, zero).map(|()| Value::Tensor(target))
    }),
];

impl Call<'_, '_, '_> {
    /// What an op that works in place does with the plain op's result.
    pub fn overwrite(&mut self, result: &Value) -> Outcome {
        let target = self.argument(0);
        match (&target, result) {
            (&Value::List(list), &Value::List(longer)) => {
                let contents = self.heap.get(longer).clone();
                self.change_list(list, contents);
                self.converter.heap.adopt(list, longer);
            }
            (Value::Tensor(own), Value::Tensor(view)) if own.storage() == view.storage() => {
                self.repoint(own, view)?
            }
            _ => self.deliver(0, result)?,
        }
        Ok(target)
    }

    /// Writes a result to the tensor that `out=` gave. An empty one is resized, as in PyTorch.
    pub fn write_out(&mut self, index: usize, result: &Value) -> Outcome {
        let out = self.tensor_at(index)?;
        let values = self.handle(result)?;
        let given = self.ty(values);
        let dtype = self.dtype(index)?;
        ensure!(
            self.order == Order::Pointwise || given.dtype == dtype,
            "its result is {given}, but `out` holds {dtype}"
        );
        if let Value::Tensor(model) = result
            && out.layout().elements() == 0
            && out.layout().shape != given.shape
        {
            let room = self.graph.zeros(&(&TensorType::new(dtype, given.shape)).into())?;
            ensure!(out.view().base.is_none(), "it would resize `out`, which is a view");
            let resized = self.laid_out(room, model.layout());
            self.repoint(&out, &resized)?;
        }
        self.deliver(index, result).map(|()| Value::Tensor(out))
    }

    /// Writes a result to the argument at an index.
    fn deliver(&mut self, index: usize, result: &Value) -> Outcome<()> {
        let target = self.tensor_at(index)?;
        let Value::Tensor(result) = result else { return Err(result.is_not("a tensor").into()) };
        let old = self.read(&target)?;
        let new = self.read(result)?;
        let [own, given] = [old, new].map(|handle| self.ty(handle));
        ensure!(
            category(given.dtype) <= category(own.dtype) && given.shape == own.shape,
            "its result is {given}, which cannot be written in place to {own}"
        );
        for source in self.operands_but(index) {
            self.converter.refuse_overlap(&target, &source, self.order)?;
        }
        self.write(&target, new)
    }
}

/// The steps from a whole storage to a view, each with the view that it starts from.
fn chain(view: &View) -> Vec<&(Rc<View>, Step)> {
    let links = std::iter::successors(view.base.as_ref(), |(base, _)| base.base.as_ref());
    let shows_less = |(base, step): &&(Rc<View>, Step)| !matches!(*step, Step::Narrow { axis, size, .. } if size == base.layout.shape[axis]);
    let mut chain: Vec<_> = links.filter(shows_less).collect();
    chain.reverse();
    chain
}

impl Converter<'_, '_> {
    /// Gives a tensor new values, which are cast and broadcast to fit.
    pub(super) fn write(&mut self, tensor: &Tensor, values: Handle) -> Outcome<()> {
        self.write_view(&tensor.view(), values)?;
        let place = &self.graph.place;
        let source =
            place.source.as_ref().map_or(String::new(), |source| format!(" (from {source})"));
        self.heap.lose_partners(tensor.storage(), || {
            error!("it uses a tensor that the write at `{}`{source} may or may not have changed, depending on the path that a run takes or on strides that are not known", place.name)
                .with_hint("clone the tensor before the loop, branch or reshape, or do not write in place")
        });
        Ok(())
    }

    fn write_view(&mut self, mut view: &View, values: Handle) -> Outcome<()> {
        let ty = self.read_view(view).map(|old| self.ty(old))?;
        let values = self.cast(values, ty.dtype)?;
        let mut values = self.fit(values, &ty.shape)?;
        while let Some((base, step)) = &view.base {
            let old = self.read_view(base)?;
            values = self.undo(step, old, values)?;
            view = base;
        }
        ensure!(!view.layout.repeats(), "{REPEATED}");
        self.heap.set(view.storage, Contents::Tensor(values));
        Ok(())
    }

    /// Broadcasts as an assignment does, which drops spare leading axes of length 1.
    pub(super) fn fit(&mut self, values: Handle, shape: &[usize]) -> Outcome<Handle> {
        let own = self.ty(values).shape;
        let leading = own.iter().take(own.len().saturating_sub(shape.len()));
        let spare = leading.take_while(|&&size| size == 1).count();
        self.reshape(values, &own[spare..]).and_then(|values| self.expand(values, shape))
    }

    /// The base of a view, once the view holds `values`.
    fn undo(&mut self, step: &Step, base: Handle, values: Handle) -> Outcome<Handle> {
        let shape = self.ty(base).shape;
        match *step {
            Step::Narrow { axis, start, is_slice, .. } => self.emit_with(
                "tilescope.DynamicUpdate",
                &[base, values, start],
                &[("axis", axis as i64), ("as_slice", is_slice.into())],
            ),
            Step::Every { axis, stride } => {
                let indices = (0..shape[axis]).map(|index| (index / stride) as i64);
                let indices = self.graph.constant(Array::from_numbers(
                    TensorType::new(DType::I64, [shape[axis]]),
                    indices,
                ));
                let spread =
                    self.emit_with("Gather", &[values, indices], &[("axis", axis as i64)])?;
                let along = TensorType::new(
                    DType::Bool,
                    [vec![shape[axis]], vec![1; shape.len() - axis - 1]].concat(),
                );
                let is_shown = self.graph.constant(Array::from_numbers(
                    along,
                    (0..shape[axis]).map(|index| i64::from(index % stride == 0)),
                ));
                self.emit("Where", &[is_shown, spread, base])
            }
            Step::Detach => Ok(values),
            Step::Permute(ref order) => {
                let mut back: Vec<_> = (0..order.len()).collect();
                back.sort_by_key(|&axis| order[axis]);
                self.permute(values, &back)
            }
            Step::Reshape(_) | Step::Expand(_) => {
                let shows_once = self.ty(values).elements() == shape.iter().product();
                ensure!(shows_once, "{REPEATED}");
                self.reshape(values, &shape)
            }
        }
    }

    /// PyTorch reads and writes one element after another, so an op must not read what it has
    /// already written. Where indices are run-time data, the run checks.
    fn refuse_overlap(&mut self, target: &Tensor, source: &Tensor, order: Order) -> Outcome<()> {
        let [target, source] = [target, source].map(Tensor::view);
        let is_pointwise = order == Order::Pointwise;
        if target.storage != source.storage
            || target.layout.elements() <= usize::from(is_pointwise)
            || source.layout.elements() == 0
            || self.are_clearly_apart([&target, &source], is_pointwise)
        {
            return Ok(());
        }
        let whole = std::iter::successors(Some(&target), |view| Some(&view.base.as_ref()?.0));
        let whole = whole.last().unwrap_or(&target).layout.clone();
        let places = self.indices(whole.elements() as i64)?;
        let places = self.reshape(places, &whole.shape)?;
        let marks = self.graph.zeros(&(&TensorType::new(DType::Bool, &whole.shape[..])).into())?;
        let [written, marked] = self.replayed([&target, &source], marks, &whole);
        let mark = self.number(DType::Bool, 1_i64);
        self.write_view(&written, mark)?;
        let mut clashes = self.read_view(&marked)?;
        if is_pointwise {
            let [to, from] = self.replayed([&target, &source], places, &whole);
            let pair = [self.read_view(&from)?, self.read_view(&to)?];
            // PyTorch raises on an overlap with no gaps. Otherwise it goes up through memory.
            let may_read_ahead = whole == Layout::contiguous(&whole.shape)
                && (target.layout.has_gaps() || source.layout.has_gaps());
            let is_safe =
                self.emit(if may_read_ahead { "GreaterOrEqual" } else { "Equal" }, &pair)?;
            let is_unsafe = self.emit("Not", &[is_safe])?;
            clashes = self.emit("And", &[clashes, is_unsafe])?;
        }
        let message = "an operand overlaps the tensor that is written: clone it first";
        self.raise_if_any(clashes, message)
    }

    /// The same views, of a storage with other contents.
    fn replayed(&mut self, views: [&View; 2], contents: Handle, whole: &Layout) -> [Rc<View>; 2] {
        let whole = self.laid_out(contents, whole.clone()).view();
        let replay = |view: Rc<View>, (_, step): &(_, Step)| view.then(step.clone(), 0);
        views.map(|view| chain(view).into_iter().fold(whole.clone(), replay))
    }

    /// Whether two views' steps show that they share no element. With `may_be_same`, they may
    /// instead be one view.
    fn are_clearly_apart(&self, views: [&View; 2], may_be_same: bool) -> bool {
        let [own, other] = views.map(chain);
        for ((_, a), (_, b)) in own.iter().zip(&other) {
            match (a, b) {
                (
                    &Step::Narrow { axis, start, size, .. },
                    &Step::Narrow { axis: along, start: from, size: length, .. },
                ) if axis == along => {
                    let distance = self.graph.fixed_distance(start, from, 0);
                    let overlapping = 1 - length as i64..size as i64;
                    if self.known(start).is_some()
                        && distance.is_some_and(|distance| !overlapping.contains(&distance))
                    {
                        return true;
                    }
                    // Two single rows are the same or apart, whatever their indices.
                    if size != length || (size != 1 && distance != Some(0)) {
                        return false;
                    }
                }
                _ if a == b => {}
                _ => return false,
            }
        }
        may_be_same && own.len() == other.len()
    }
}
