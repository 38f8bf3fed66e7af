//! Where PyTorch would keep a tensor's elements. Tiles lay them out in their own way, but this decides
//! whether `reshape` and `contiguous` give a view or a copy, and so who sees a later write.

use std::cmp::Reverse;

#[derive(Clone, PartialEq)]
pub struct Layout {
    pub shape: Vec<usize>,
    /// None if they depend on the path that a run takes, or on the insides of an op. An axis of
    /// length 1 has stride 0, so that equal layouts compare equal.
    strides: Option<Vec<usize>>,
}

/// How an op orders the axes of a tensor that it makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As its operands' are, element for element.
    Pointwise,
    RowMajor,
    /// Row-major if its operands are, and otherwise unknown.
    Unsure,
}

/// Whether a tensor can be shown in another shape without a copy.
pub enum Fit {
    View(Layout),
    Copy,
    Unsure,
}

fn long_axes(shape: &[usize]) -> impl DoubleEndedIterator<Item = usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1)
}

impl Layout {
    fn new(shape: Vec<usize>, strides: Option<Vec<usize>>) -> Self {
        if shape.contains(&0) || long_axes(&shape).next().is_none() {
            return Self { strides: Some(vec![0; shape.len()]), shape };
        }
        let canonical = |(stride, &size)| if size == 1 { 0 } else { stride };
        let strides = strides.map(|all| all.into_iter().zip(&shape).map(canonical).collect());
        Self { shape, strides }
    }

    /// With no gaps, and its axes in this order from the outermost.
    pub fn dense(shape: &[usize], order: &[usize]) -> Self {
        let mut strides = vec![0; shape.len()];
        let mut stride = 1_usize;
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis]);
        }
        Self::new(shape.to_vec(), Some(strides))
    }

    pub fn contiguous(shape: &[usize]) -> Self {
        Self::dense(shape, &long_axes(shape).collect::<Vec<_>>())
    }

    pub fn unknown(shape: &[usize]) -> Self {
        Self::new(shape.to_vec(), None)
    }

    /// Of a new tensor that an op makes from some operands.
    pub fn of_result(shape: &[usize], rule: Order, operands: &[Self]) -> Self {
        let is_row_major = |operand: &Self| operand.order().is_some_and(|order| order.is_sorted());
        let rank = long_axes(shape).count();
        if rule == Order::RowMajor || rank < 2 || operands.iter().all(is_row_major) {
            return Self::contiguous(shape);
        }
        // The first operand that orders any axes decides, if it orders them all.
        let has_a_say = |operand: &&Self| long_axes(&operand.shape).count() > 1;
        let leader = operands.iter().find(has_a_say).filter(|_| rule == Order::Pointwise);
        match leader.and_then(|leader| leader.expanded(shape).order()) {
            Some(order) if order.len() == rank => Self::dense(shape, &order),
            _ => Self::unknown(shape),
        }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// The axes along which it moves through memory, from the outermost.
    fn order(&self) -> Option<Vec<usize>> {
        let mut order: Vec<_> = long_axes(&self.shape).collect();
        if order.len() > 1 {
            let strides = self.strides.as_ref()?;
            order.retain(|&axis| strides[axis] > 0);
            order.sort_by_key(|&axis| Reverse(strides[axis]));
        }
        Some(order)
    }

    /// Whether it has the other's strides, if that is known.
    pub fn matches(&self, other: &Self) -> Option<bool> {
        self.strides.as_ref().map(|_| self == other)
    }

    /// Whether it is known to skip some memory between its first element and its last.
    pub fn has_gaps(&self) -> bool {
        let dense = self.order().map(|order| Self::dense(&self.shape, &order));
        dense.and_then(|dense| self.matches(&dense)) == Some(false)
    }

    /// Whether it is known to show an element more than once.
    pub fn repeats(&self) -> bool {
        let is_repeated = |strides: &Vec<_>| long_axes(&self.shape).any(|axis| strides[axis] == 0);
        self.elements() > 0 && self.strides.as_ref().is_some_and(is_repeated)
    }

    /// `size` indices along an axis, `step` apart.
    pub fn sliced(&self, axis: usize, size: usize, step: usize) -> Self {
        let Self { mut shape, mut strides } = self.clone();
        shape[axis] = size;
        if let Some(strides) = &mut strides {
            strides[axis] = strides[axis].saturating_mul(step);
        }
        Self::new(shape, strides)
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        let permute = |all: &Vec<usize>| order.iter().map(|&axis| all[axis]).collect();
        Self::new(permute(&self.shape), self.strides.as_ref().map(permute))
    }

    pub fn expanded(&self, shape: &[usize]) -> Self {
        let stride = |strides: &[usize], axis: usize| {
            (axis + strides.len()).checked_sub(shape.len()).map_or(0, |own| strides[own])
        };
        let all = |strides: &Vec<_>| (0..shape.len()).map(|axis| stride(strides, axis)).collect();
        Self::new(shape.to_vec(), self.strides.as_ref().map(all))
    }

    /// The shape must have as many elements. No new axis may span a break in the strides.
    pub fn reshaped(&self, shape: &[usize]) -> Fit {
        if self.elements() == 0 {
            return Fit::View(Self::contiguous(shape));
        }
        let Some(own) = &self.strides else {
            let sizes = |shape: &[usize]| long_axes(shape).map(|axis| shape[axis]).collect();
            let [old, new]: [Vec<_>; 2] = [&self.shape, shape].map(sizes);
            let is_sure = old.len() == 1 || old == new;
            return if is_sure { Fit::View(Self::unknown(shape)) } else { Fit::Unsure };
        };
        let mut old_axes = long_axes(&self.shape).rev();
        let mut strides = vec![0; shape.len()];
        // What is left of the run of evenly spaced elements that the new axes are dividing up.
        let mut run = 1;
        let mut stride = 0;
        for axis in long_axes(shape).rev() {
            while run % shape[axis] != 0 {
                let Some(old) = old_axes.next() else { return Fit::Copy };
                if run == 1 {
                    stride = own[old];
                } else if own[old] != stride * run {
                    return Fit::Copy;
                }
                run *= self.shape[old];
            }
            strides[axis] = stride;
            stride *= shape[axis];
            run /= shape[axis];
        }
        Fit::View(Self::new(shape.to_vec(), Some(strides)))
    }
}
