//! Tensors as PyTorch has them: a storage, seen through a chain of views. A read follows the chain
//! down from the storage's present contents.

use super::heap::{Contents, StorageId};
use super::strides::{Fit, Layout};
use super::value::Value;
use super::{Converter, Outcome};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use tilescope_core::graph::Handle;
use tilescope_core::graph::model::AttributeValue;
use tilescope_core::{ensure, error};

const LONGEST_CHAIN: usize = 256;

#[derive(Clone, PartialEq)]
pub enum Step {
    /// `size` indices along an axis. A start that is a constant is within range, and not negative.
    Narrow {
        axis: usize,
        start: Handle,
        size: usize,
        is_slice: bool,
    },
    /// Every so many indices along an axis, from the first.
    Every {
        axis: usize,
        stride: usize,
    },
    Reshape(Vec<usize>),
    Permute(Vec<usize>),
    Expand(Vec<usize>),
    /// The same elements, through which no gradient flows.
    Detach,
}

impl Step {
    fn layout(&self, base: &Layout) -> Layout {
        match *self {
            Self::Narrow { axis, size, .. } => base.sliced(axis, size, 1),
            Self::Every { axis, stride } => {
                base.sliced(axis, base.shape[axis].div_ceil(stride), stride)
            }
            Self::Reshape(ref shape) => match base.reshaped(shape) {
                Fit::View(layout) => layout,
                Fit::Copy | Fit::Unsure => Layout::unknown(shape),
            },
            Self::Permute(ref order) => base.permuted(order),
            Self::Detach => base.clone(),
            Self::Expand(ref shape) => base.expanded(shape),
        }
    }
}

/// A whole storage, or one step from another view of it.
pub struct View {
    pub storage: StorageId,
    pub base: Option<(Rc<View>, Step)>,
    pub layout: Layout,
    /// How many ops made it from the whole storage.
    depth: usize,
    /// The storage's contents at the last read, and what that read gave.
    last_read: Cell<Option<(Handle, Handle)>>,
}

impl View {
    pub fn whole(storage: StorageId, layout: Layout) -> Rc<Self> {
        Rc::new(Self { storage, base: None, layout, depth: 0, last_read: Cell::new(None) })
    }

    pub fn then(self: Rc<Self>, step: Step, depth: usize) -> Rc<Self> {
        let layout = step.layout(&self.layout);
        let storage = self.storage;
        let base = Some((self, step));
        Rc::new(Self { storage, base, layout, depth, last_read: Cell::new(None) })
    }
}

/// One Python object. An op such as `t_` gives it another view, which all its names then show.
#[derive(Clone)]
pub struct Tensor {
    view: Rc<RefCell<Rc<View>>>,
    /// How many run-time blocks were around the op that made it.
    block_depth: usize,
}

impl Tensor {
    pub fn view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }

    pub fn storage(&self) -> StorageId {
        self.view.borrow().storage
    }

    pub fn layout(&self) -> Layout {
        self.view.borrow().layout.clone()
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.view, &other.view)
    }
}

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
