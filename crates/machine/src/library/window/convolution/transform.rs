//! A convolution as ONNX lays it out, and the views that make it the one that tiles work on.

use crate::library::window::Slide;
use crate::library::window::shape::{FIELD, Shape, WEIGHT_AXES, channels_last};
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::View;

/// No size may be 0.
#[derive(Clone, Copy)]
pub struct Convolution {
    whole: Shape,
    pub(super) rank: usize,
    /// Its weights are [inputs, outputs of a group, kernel], and their taps run the other way.
    is_transposed: bool,
    pub(super) dtype: DType,
}

impl Convolution {
    /// `channels` are the groups, and the inputs and outputs of each. `field` has one to three axes.
    pub fn new(
        dtype: DType,
        batch: usize,
        channels: [usize; 3],
        field: &[Slide],
        is_transposed: bool,
    ) -> Self {
        Self { whole: Shape::new(batch, field, channels), rank: field.len(), is_transposed, dtype }
    }

    /// All that a choice depends on.
    pub(super) fn key(&self) -> Vec<i64> {
        let slides =
            self.whole.field.iter().flat_map(|slide| [slide.stride, slide.dilation, slide.spread]);
        let sizes = self
            .whole
            .sizes()
            .into_iter()
            .chain(self.whole.input())
            .chain(slides)
            .chain([self.rank]);
        sizes.map(|size| size as i64).chain(self.whole.field.map(|slide| slide.pad)).collect()
    }

    fn trimmed(&self) -> Shape {
        Shape { field: self.whole.field.map(|slide| slide.trimmed().2), ..self.whole }
    }

    pub(super) fn skips_inputs(&self) -> bool {
        self.trimmed().input() != self.whole.input()
    }

    /// Windows that do not overlap can count as channels, and that is only a view.
    pub(super) fn can_expand(&self) -> bool {
        let shape = self.trimmed();
        shape.taps() > 1 && shape.field.iter().all(Slide::is_patchwork)
    }

    /// Without the inputs that nothing reads.
    pub(super) fn shape(&self, expands: bool) -> Shape {
        let shape = self.trimmed();
        let field = shape.field.map(|slide| Slide::pointwise(slide.output));
        if expands { Shape { field, inputs: shape.inputs * shape.taps(), ..shape } } else { shape }
    }

    pub(super) fn input(&self, x: &View, expands: bool) -> View {
        let mut x = channels_last(x, &self.whole.input());
        for (axis, slide) in FIELD.into_iter().zip(self.whole.field) {
            let (first, step, trimmed) = slide.trimmed();
            x = x.step_slice(axis, first, step as i64, trimmed.input);
        }
        if !expands {
            return x;
        }
        let Shape { batch, field: [d, h, w], groups, inputs, .. } = self.whole;
        let patches =
            [batch, d.output, d.kernel, h.output, h.kernel, w.output, w.kernel, groups, inputs];
        x.reshape(&patches).matrix(&[2, 4, 6, 8]).reshape(&self.shape(true).input())
    }

    pub(super) fn weights(&self, w: &View, expands: bool) -> View {
        let Shape { groups, inputs, outputs, .. } = self.whole;
        let taps = self.whole.taps();
        let by_group = match self.is_transposed {
            true => w
                .reshape(&[groups, inputs, outputs, taps])
                .step_slice(3, taps - 1, -1, taps)
                .transpose(&[0, 3, 1, 2]),
            false => w.reshape(&[groups, outputs, inputs, taps]).transpose(&[0, 3, 2, 1]),
        };
        let ordered = if expands { by_group } else { by_group.transpose(&[1, 0, 2, 3]) };
        let sizes = self.shape(expands).sizes();
        ordered.reshape(&WEIGHT_AXES.map(|axis| sizes[axis]))
    }

    /// That of its result, as ONNX lays it out.
    pub(super) fn result_shape(&self) -> Vec<usize> {
        let Shape { batch, field, groups, outputs, .. } = self.whole;
        let field = field[3 - self.rank..].iter().map(|slide| slide.output);
        [batch, groups * outputs].into_iter().chain(field).collect()
    }
}
