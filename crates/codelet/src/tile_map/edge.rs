//! A vertex's field, and the part of its tensor that each tile has.

use super::cut::{Part, in_a_row};
use super::halo::Halo;
use crate::Member;
use std::ops::Range;
use tilescope_core::diagnostic::Result;
use tilescope_core::ensure;
use tilescope_core::library::reduce::Operation;
use tilescope_core::tiles::View;

/// `SHORT_SPAN` has 11 bits for its count.
const SHORT_SPAN: usize = 2047;
const MOST_ROWS: usize = 1 << 18;

#[derive(Clone, Debug)]
pub enum Share {
    /// The tensor has a leading axis, with a row for each tile.
    Row,
    /// It has a leading axis of 1, and every tile reads that row.
    Whole,
    Block(Halo),
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub member: usize,
    pub share: Share,
    /// Of the whole tensor if that is cut into blocks, or else of a row.
    pub shape: Vec<usize>,
    /// The number of the operand of an `Input` or `InOut`.
    pub operand: Option<usize>,
    /// The number of the output that it is, unless it is an `Input` or scratch.
    pub output: Option<usize>,
    pub is_returned: bool,
    /// What makes one result of the tiles' rows.
    pub reduction: Option<Operation>,
}

impl Edge {
    pub fn halo(&self) -> Option<&Halo> {
        if let Share::Block(halo) = &self.share { Some(halo) } else { None }
    }

    pub fn whole_shape(&self, tiles: usize) -> Vec<usize> {
        match self.share {
            Share::Row => [&[tiles], &self.shape[..]].concat(),
            Share::Whole => [&[1], &self.shape[..]].concat(),
            Share::Block(_) => self.shape.clone(),
        }
    }

    pub fn shape_on(&self, part: &Part) -> Vec<usize> {
        let mut shape = self.shape.clone();
        if let Some(halo) = self.halo() {
            for (axis, range) in part.ranges.iter().enumerate() {
                shape[axis] = range.len() + 2 * halo.widths.get(axis).unwrap_or(&0);
            }
        }
        shape
    }

    /// A view of the field on all tiles, and each one's range of it. `zeros` has one for each tile.
    pub fn connect(
        &self,
        whole: &View,
        zeros: Option<&View>,
        parts: &[Part],
    ) -> (View, Vec<Range<usize>>) {
        let each: usize = self.shape.iter().product();
        match &self.share {
            Share::Whole => (whole.flatten(), vec![0..each; parts.len()]),
            Share::Row => {
                let rows = (0..parts.len()).map(|row| row * each..(row + 1) * each);
                (whole.flatten(), rows.collect())
            }
            Share::Block(halo) => in_a_row(parts.iter().enumerate().map(|(index, part)| {
                let zero = || zeros.expect("a zero border has zeros").slice(0, index..index + 1);
                halo.around(part, whole, zero)
            })),
        }
    }
}

/// Checks a member's shape on one tile, and gives its rows. More axes than it has are flattened.
pub fn rows(member: &Member, shape: &[usize]) -> Result<usize> {
    let (name, lanes, count) =
        (&member.name, usize::from(member.lanes), shape.iter().product::<usize>());
    let fits = if member.rank() == 0 { count == lanes } else { shape.len() >= member.rank() };
    let wanted = ["no axis", "one axis", "two axes"][member.rank().min(2)];
    ensure!(
        fits,
        "`{name}` is `{}`, so its rank is wrong: it has {wanted} on a tile, but is given the shape {shape:?}",
        member.declared
    );
    let lengths =
        if member.rank() == 2 { vec![shape[0], shape[1..].iter().product()] } else { vec![count] };
    ensure!(
        lengths[lengths.len() - 1].is_multiple_of(lanes),
        "`{name}` has elements of {lanes} lanes, which do not make the shape {shape:?}"
    );
    for (level, &length) in member.levels.iter().zip(&lengths) {
        ensure!(
            !level.is_short || length <= SHORT_SPAN,
            "`{name}` has the layout SHORT_SPAN, which holds at most {SHORT_SPAN} elements, but is given {length}"
        );
    }
    let rows = if member.rank() == 2 { lengths[0] } else { count / lanes };
    ensure!(
        !member.has_table || rows <= MOST_ROWS,
        "`{name}` has {rows} rows, which is past the limit of {MOST_ROWS}"
    );
    Ok(rows)
}
