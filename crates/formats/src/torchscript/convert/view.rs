//! Tensors as PyTorch has them: a storage, seen through a chain of views.

use super::strides::{Fit, Layout};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use tilescope_core::graph::Handle;

pub type StorageId = usize;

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
    pub depth: usize,
    /// The storage's contents at the last read, and what that read gave.
    pub last_read: Cell<Option<(Handle, Handle)>>,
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
    pub view: Rc<RefCell<Rc<View>>>,
    /// How many run-time blocks were around the op that made it.
    pub block_depth: usize,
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
