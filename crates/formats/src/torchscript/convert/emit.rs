//! Short ways to add nodes to the graph.

use super::converter::Converter;
use super::outcome::{Outcome, Stop};
use tilescope_core::ensure;
use tilescope_core::graph::Handle;
use tilescope_core::graph::model::AttributeValue;
use tilescope_core::numeric::{Array, DType, Number, TensorType};

impl Converter<'_, '_> {
    pub(super) fn ty(&self, handle: Handle) -> TensorType {
        self.graph.value(handle).fact.concrete().unwrap_or_else(|| TensorType::new(DType::F32, [0]))
    }

    pub(super) fn emit(&mut self, op: &str, inputs: &[Handle]) -> Outcome<Handle> {
        Ok(self.graph.emit(op, inputs, &[])?)
    }

    pub(super) fn emit_with(
        &mut self,
        op: &str,
        inputs: &[Handle],
        attributes: &[(&str, i64)],
    ) -> Outcome<Handle> {
        let attributes: Vec<_> =
            attributes.iter().map(|&(name, value)| (name, AttributeValue::Int(value))).collect();
        Ok(self.graph.emit(op, inputs, &attributes)?)
    }

    pub(super) fn number(&mut self, dtype: DType, number: impl Into<Number>) -> Handle {
        self.graph.constant(Array::scalar(dtype, number))
    }

    /// `op(x, number)`, with the number in the type of `x`.
    pub(super) fn emit_by(
        &mut self,
        op: &str,
        x: Handle,
        number: impl Into<Number>,
    ) -> Outcome<Handle> {
        let number = self.number(self.ty(x).dtype, number);
        self.emit(op, &[x, number])
    }

    pub(super) fn is_finite(&mut self, x: Handle) -> Outcome<Handle> {
        self.emit("Abs", &[x]).and_then(|size| self.emit_by("Less", size, f64::INFINITY))
    }

    pub(super) fn cast(&mut self, x: Handle, dtype: DType) -> Outcome<Handle> {
        Ok(self.graph.cast(x, dtype)?)
    }

    pub(super) fn sizes(&mut self, shape: &[usize]) -> Handle {
        self.graph.integers(&shape.iter().map(|&size| size as i64).collect::<Vec<_>>())
    }

    pub(super) fn reshape(&mut self, x: Handle, shape: &[usize]) -> Outcome<Handle> {
        if self.ty(x).shape == shape {
            return Ok(x);
        }
        let sizes = self.sizes(shape);
        self.emit_with("Reshape", &[x, sizes], &[("allowzero", 1)])
    }

    /// Broadcasts to exactly this shape.
    pub(super) fn expand(&mut self, x: Handle, shape: &[usize]) -> Outcome<Handle> {
        let own = self.ty(x);
        if own.shape == shape {
            return Ok(x);
        }
        let sizes = self.sizes(shape);
        let expanded = self.emit("Expand", &[x, sizes])?;
        ensure!(
            self.ty(expanded).shape == shape,
            "{own} does not broadcast to the shape {shape:?}"
        );
        Ok(expanded)
    }

    pub(super) fn known(&self, scalar: Handle) -> Option<Number> {
        self.graph.value(scalar).scalar()
    }

    pub(super) fn raise(&mut self, message: &str) -> Outcome<()> {
        Ok(self
            .graph
            .emit("tilescope.Raise", &[], &[("message", AttributeValue::Text(message.into()))])
            .map(drop)?)
    }

    /// Has the run stop with a message if the condition holds.
    pub(super) fn raise_if(&mut self, condition: Handle, message: &str) -> Outcome<()> {
        match self.graph.truth(condition) {
            Some(true) => return Err(Stop::Raised(message.into())),
            Some(false) => return Ok(()),
            None => {}
        }
        let own = self.graph.place.name.clone();
        self.graph.place.name = format!("{own}/check");
        let name = self.graph.control_name();
        self.graph.place.name = own;
        let then = self.graph.open(&format!("{name}/then"))?;
        let raised = self.raise(message);
        self.graph.leave(then);
        let otherwise = raised.and_then(|()| Ok(self.graph.open(&format!("{name}/else"))?))?;
        self.graph.leave(otherwise);
        Ok(self.graph.add_if(name, condition, [then, otherwise], &[]).map(drop)?)
    }

    pub(super) fn raise_if_any(&mut self, conditions: Handle, message: &str) -> Outcome<()> {
        let any = self.emit_with("ReduceMax", &[conditions], &[("keepdims", 0)])?;
        self.raise_if(any, message)
    }

    /// From 0 up to a count.
    pub(super) fn indices(&mut self, count: i64) -> Outcome<Handle> {
        let bounds = [0, count, 1].map(|bound| self.graph.integer(bound));
        self.emit("Range", &bounds)
    }
}
