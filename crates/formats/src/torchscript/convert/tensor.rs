//! Makes, views and reads tensors. A read follows the chain of views down from the storage's present contents.

use super::converter::Converter;
use super::heap::Contents;
use super::outcome::Outcome;
use super::strides::Layout;
use super::value::Value;
use super::view::{Step, Tensor, View};
use std::rc::Rc;
use tilescope_core::graph::Handle;
use tilescope_core::graph::model::AttributeValue;
use tilescope_core::{ensure, error};

const LONGEST_CHAIN: usize = 256;

impl Converter<'_, '_> {
    pub(super) fn object(&self, view: Rc<View>) -> Tensor {
        Tensor { view: Rc::new(view.into()), block_depth: self.block_depth }
    }

    /// A tensor with a storage of its own.
    pub(super) fn laid_out(&mut self, contents: Handle, layout: Layout) -> Tensor {
        let storage = self.heap.add(Contents::Tensor(contents));
        self.object(View::whole(storage, layout))
    }

    pub(super) fn contiguous(&mut self, contents: Handle) -> Value {
        let layout = Layout::contiguous(&self.ty(contents).shape);
        Value::Tensor(self.laid_out(contents, layout))
    }

    /// Has a tensor show what another does, and leaves every other view as it was.
    pub(super) fn repoint(&mut self, tensor: &Tensor, other: &Tensor) -> Outcome<()> {
        if tensor.block_depth != self.block_depth || self.heap.has_partners(tensor.storage()) {
            let fault = error!(
                "it changes a tensor's shape or strides in place, so they would depend on the path that a run takes"
            );
            return Err(fault.with_hint("assign the result instead, as in `x = x.t()`").into());
        }
        tensor.view.replace(other.view());
        Ok(())
    }

    /// The present values of a tensor or a number.
    pub(super) fn handle(&mut self, value: &Value) -> Outcome<Handle> {
        match value {
            Value::Scalar(handle) => Ok(*handle),
            Value::Tensor(tensor) => self.read(tensor),
            other => Err(other.is_not("a tensor or a number").into()),
        }
    }

    /// As [`Self::handle`], if that needs no new node.
    pub(super) fn latest(&self, value: &Value) -> Option<Handle> {
        let view = match value {
            Value::Scalar(handle) => return Some(*handle),
            Value::Tensor(tensor) => tensor.view(),
            _ => return None,
        };
        let &Contents::Tensor(contents) = self.heap.get(view.storage) else { return None };
        Some(self.remembered(&view, contents).unwrap_or(contents))
    }

    fn remembered(&self, view: &View, contents: Handle) -> Option<Handle> {
        let (then, read) = view.last_read.get()?;
        (then == contents && self.graph.can_see(read)).then_some(read)
    }

    pub(super) fn read(&mut self, tensor: &Tensor) -> Outcome<Handle> {
        self.read_view(&tensor.view())
    }

    pub(super) fn read_view(&mut self, view: &View) -> Outcome<Handle> {
        let contents = match self.heap.get(view.storage) {
            Contents::Tensor(contents) => *contents,
            Contents::Lost(reason) => return Err((**reason).clone().into()),
            _ => return Err(error!("a list is used as a tensor").into()),
        };
        let Some((base, step)) = &view.base else { return Ok(contents) };
        if let Some(read) = self.remembered(view, contents) {
            return Ok(read);
        }
        let base = self.read_view(base)?;
        let read = self.apply(step, base)?;
        view.last_read.set(Some((contents, read)));
        Ok(read)
    }

    /// The view that one op makes, by some steps.
    pub(super) fn view(&mut self, base: &Tensor, steps: &[Step]) -> Outcome {
        let mut view = base.view();
        let depth = view.depth + 1;
        ensure!(depth <= LONGEST_CHAIN, "views of views go past the limit of {LONGEST_CHAIN}");
        for step in steps {
            view = view.then(step.clone(), depth);
            self.read_view(&view)?;
        }
        Ok(Value::Tensor(self.object(view)))
    }

    pub(super) fn slice(
        &mut self,
        x: Handle,
        axis: usize,
        [start, end, stride]: [usize; 3],
    ) -> Outcome<Handle> {
        if [start, end, stride] == [0, self.ty(x).shape[axis], 1] {
            return Ok(x);
        }
        let [start, end, axis, stride] =
            [start, end, axis, stride].map(|number| self.sizes(&[number]));
        self.emit("Slice", &[x, start, end, axis, stride])
    }

    pub(super) fn permute(&mut self, x: Handle, order: &[usize]) -> Outcome<Handle> {
        if order.is_sorted() {
            return Ok(x);
        }
        let order = AttributeValue::Ints(order.iter().map(|&axis| axis as i64).collect());
        Ok(self.graph.emit("Transpose", &[x], &[("perm", order)])?)
    }

    fn apply(&mut self, step: &Step, base: Handle) -> Outcome<Handle> {
        match *step {
            Step::Narrow { axis, start, size, is_slice } => {
                match self.known(start).map(|start| start.integer() as usize) {
                    Some(start) => self.slice(base, axis, [start, start + size, 1]),
                    None => {
                        let window = [
                            ("axis", axis as i64),
                            ("size", size as i64),
                            ("as_slice", is_slice.into()),
                        ];
                        self.emit_with("tilescope.DynamicSlice", &[base, start], &window)
                    }
                }
            }
            Step::Every { axis, stride } => {
                self.slice(base, axis, [0, self.ty(base).shape[axis], stride])
            }
            Step::Reshape(ref shape) => self.reshape(base, shape),
            Step::Permute(ref order) => self.permute(base, order),
            Step::Detach if self.graph.settings.gradients => {
                self.emit("ai.graphcore.Detach", &[base])
            }
            Step::Detach => Ok(base),
            Step::Expand(ref shape) => self.expand(base, shape),
        }
    }
}
