//! A Slice in a loop, whose bounds change by trip but keep their distance.

use super::{Importer, Reading};
use crate::graph::Handle;
use crate::graph::model::AttributeValue::Int;
use crate::prelude::*;

impl Importer<'_> {
    /// Nothing, if it is not such a Slice. Its own shape rule then deals with it.
    pub(super) fn add_moving_slice(&mut self, reading: &Reading) -> Result<Option<Vec<Handle>>> {
        let assembly = &mut self.assembly;
        let (Some(mut data), Some(starts), Some(ends)) =
            (reading.input(0), reading.input(1), reading.input(2))
        else {
            return Ok(None);
        };
        let count = |bounds| {
            assembly
                .value(bounds)
                .fact
                .concrete()
                .filter(|ty| ty.shape.len() == 1)
                .map(|ty| ty.elements())
        };
        let Some(count) =
            count(starts).filter(|&own| count(ends) == Some(own) && own <= crate::limits::RANK)
        else {
            return Ok(None);
        };
        let list = |input: usize, default: fn(i64) -> i64| match reading.input(input) {
            Some(list) => {
                let list = assembly.value(list).known().filter(|list| list.len() == count)?;
                Some(list.numbers().map(|number| number.integer() as i64).collect())
            }
            None => Some((0..count as i64).map(default).collect::<Vec<_>>()),
        };
        let is_known = |bounds| assembly.value(bounds).constant.is_some();
        let moves = assembly.is_in_loop()
            && !(is_known(starts) && is_known(ends))
            && reading.names.len() == 1;
        let (true, Some(axes), Some(steps)) = (moves, list(3, |axis| axis), list(4, |_| 1)) else {
            return Ok(None);
        };
        for (index, (axis, step)) in axes.into_iter().zip(steps).enumerate() {
            let fixed =
                assembly.fixed_element(starts, index).zip(assembly.fixed_element(ends, index));
            let bounds = match (fixed, assembly.fixed_distance(starts, ends, index)) {
                (Some(bounds), _) => bounds,
                (None, Some(distance)) => {
                    // Walking down, the window begins just after the end.
                    let (edges, size) = if step > 0 {
                        (starts, distance)
                    } else {
                        (ends, distance.saturating_neg())
                    };
                    let index = assembly.integer(index as i64);
                    let mut start = assembly.emit("Gather", &[edges, index], &[])?;
                    if step < 0 {
                        let (one, wide) = (
                            assembly.integer(1),
                            assembly.cast(start, crate::numeric::DType::I64)?,
                        );
                        start = assembly.emit("Add", &[wide, one], &[])?;
                    }
                    let window = [
                        ("axis", Int(axis)),
                        ("size", Int(size.max(0))),
                        ("as_slice", Int((step > 0).into())),
                    ];
                    data = assembly.emit("tilescope.DynamicSlice", &[data, start], &window)?;
                    if step > 0 { (0, i64::MAX) } else { (-1, i64::MIN) }
                }
                (None, None) => {
                    assembly.demand(starts);
                    assembly.demand(ends);
                    return Err(error!(
                        "its shape would change by trip: in a loop, each start and its end must stay a fixed distance apart"
                    ));
                }
            };
            if (bounds, step) != ((0, i64::MAX), 1) {
                let [start, end, axis, step] =
                    [bounds.0, bounds.1, axis, step].map(|number| assembly.integers(&[number]));
                data = assembly.emit("Slice", &[data, start, end, axis, step], &[])?;
            }
        }
        assembly.rename(data, &reading.names[0]);
        Ok(Some(vec![data]))
    }
}
