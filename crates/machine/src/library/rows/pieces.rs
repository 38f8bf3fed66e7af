//! A norm of few rows, each cut over several tiles.
//!
//! Each tile first takes its piece's mean, and the squares about that mean. Then the tiles of a row
//! swap those moments, and each normalises its own piece.

use super::codelet::{RowWork, Rows, cycles_of_passes, fold, inverse_deviation};
use crate::numeric::lanes::Lane;
use crate::numeric::simd::splat;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View};
use bytemuck::{cast_slice, cast_slice_mut};

/// A piece is a whole number of these elements, but for a row's last.
const GRAIN: usize = 4;
/// A mean, and a sum of squares.
const MOMENTS: usize = 2;
/// Worker cycles for the moments of four pieces, in each of the two passes that join them.
const JOINING_CYCLES: [u64; 2] = [8, 12];

#[derive(Clone)]
pub(super) struct Pieces {
    rows: Rows,
    /// Of a piece.
    length: usize,
    is_centred: bool,
    epsilon: f32,
}

impl Pieces {
    /// Nothing, if a row would stay whole.
    pub fn of(rows: &Rows, tiles_a_row: usize) -> Option<Self> {
        let RowWork::Norm { is_centred, epsilon } = rows.work else { return None };
        // Past this, a tile would have more moments to join than elements to normalise.
        let count = tiles_a_row.min((rows.width / MOMENTS).isqrt()).max(1);
        let length = rows.width.div_ceil(count).next_multiple_of(GRAIN);
        (length < rows.width).then(|| Self { rows: rows.clone(), length, is_centred, epsilon })
    }

    fn count(&self) -> usize {
        self.rows.width.div_ceil(self.length)
    }

    /// Each piece's part of a row.
    fn columns(&self) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let (width, length) = (self.rows.width, self.length);
        (0..width).step_by(length).map(move |start| start..width.min(start + length))
    }

    pub fn reason(&self) -> String {
        let count = self.count();
        format!(
            "Each row is cut over {count} tiles. They swap their pieces' moments, and then each normalises its own piece."
        )
    }

    /// `x` is [rows, width], and each parameter is one row.
    pub fn normalise(
        &self,
        builder: &mut Builder,
        name: &str,
        x: &View,
        parameters: &[View],
    ) -> View {
        let (rows, width, count) = (x.shape()[0], self.rows.width, self.count());
        let cells = (0..rows).flat_map(|row| self.columns().map(move |columns| (row, columns)));
        let cells: Vec<_> = builder.tiles.clone().zip(cells).collect();
        let moments = builder.variable(
            &format!("{name}/moments"),
            TensorType::new(DType::F32, [rows, count, MOMENTS]),
            cells.iter().map(|(tile, _)| (*tile, MOMENTS)).collect(),
        );
        let result = builder.variable(
            name,
            TensorType::new(self.rows.result, [rows, width]),
            cells.iter().map(|(tile, (_, columns))| (*tile, columns.len())).collect(),
        );

        let mut taking = ComputeSet::new("take the moments of pieces");
        let mut using = ComputeSet::new("normalise pieces");
        let [measured, taken] = [x, &moments].map(|view| taking.operand(view));
        let [from, joined, to] = [x, &moments, &result].map(|view| using.operand(view));
        let parameters: Vec<_> = parameters.iter().map(|own| using.operand(own)).collect();
        let take: Arc<dyn Codelet> = Arc::new(TakeMoments(self.clone()));
        let normalise: Arc<dyn Codelet> = Arc::new(NormalisePiece::new(self.clone()));
        for (number, (tile, (row, columns))) in cells.into_iter().enumerate() {
            let piece = row * width + columns.start..row * width + columns.end;
            let own = number * MOMENTS..(number + 1) * MOMENTS;
            taking.add(tile, &take, [(measured, piece.clone()), (taken, own)]);
            let of_row = row * count * MOMENTS..(row + 1) * count * MOMENTS;
            let edges = [(from, piece.clone())]
                .into_iter()
                .chain(parameters.iter().map(|&own| (own, columns.clone())))
                .chain([(joined, of_row), (to, piece)]);
            using.add(tile, &normalise, edges);
        }
        builder.execute(taking);
        builder.execute(using);
        result
    }
}

/// A field's elements as floats, at the start of `room`, and the rest of that.
fn widened<'a>(dtype: DType, bytes: &[u8], room: &'a mut [f32]) -> (&'a mut [f32], &'a mut [f32]) {
    let (floats, rest) = room.split_at_mut(bytes.len() / dtype.size());
    f32::load(dtype, bytes, floats);
    (floats, rest)
}

struct TakeMoments(Pieces);

impl Codelet for TakeMoments {
    fn name(&self) -> String {
        format!("PieceMoments<{}>", self.0.rows.operands[0].codelet_name())
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("in"), Field::output("moments")] }
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let passes = self.0.rows.passes();
        Cost::Tile(cycles_of_passes(&passes[..passes.len() - 1], 1, lens[0]))
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        io.scratch.resize(io.scratch.len().max(self.0.length), 0.0);
        let (piece, _) = widened(self.0.rows.operands[0], io.inputs[0], io.scratch);
        let total = if self.0.is_centred { fold(piece, 0.0, |x| x, |a, b| a + b) } else { 0.0 };
        let mean = total / piece.len() as f32;
        let squares = fold(piece, 0.0, |x| (x - splat(mean)) * (x - splat(mean)), |a, b| a + b);
        let moments = [mean, squares].map(crate::numeric::rounding::quiet);
        cast_slice_mut(io.outputs[0]).copy_from_slice(&moments);
        Ok(())
    }
}

struct NormalisePiece {
    pieces: Pieces,
    fields: Vec<Field>,
}

impl NormalisePiece {
    fn new(pieces: Pieces) -> Self {
        let operands = ["in", "scale", "bias"].into_iter().take(pieces.rows.operands.len());
        let inputs = operands.chain(["moments"]).map(Field::input);
        Self { fields: inputs.chain([Field::output("out")]).collect(), pieces }
    }

    /// A row's mean and mean square, by Chan's rule for joining variances.
    fn join(&self, moments: &[[f32; MOMENTS]]) -> [f32; 2] {
        let width = self.pieces.rows.width as f32;
        let pieces = self.pieces.columns().map(|columns| columns.len() as f32).zip(moments);
        let mean = pieces.clone().map(|(len, [mean, _])| len * mean).sum::<f32>() / width;
        let squares =
            pieces.map(|(len, [own, squares])| squares + len * (own - mean) * (own - mean));
        [mean, squares.sum::<f32>() / width]
    }
}

impl Codelet for NormalisePiece {
    fn name(&self) -> String {
        let Rows { operands, result, .. } = &self.pieces.rows;
        format!("NormalisePiece<{},{}>", operands[0].codelet_name(), result.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("width", Member::Count(self.pieces.rows.width))]
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let passes = self.pieces.rows.passes();
        let joining = cycles_of_passes(&JOINING_CYCLES, 1, self.pieces.count());
        Cost::Tile(joining + cycles_of_passes(&passes[passes.len() - 1..], 1, lens[0]))
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let Pieces { rows: Rows { operands, result, .. }, length, epsilon, .. } = &self.pieces;
        let [mean, power] = self.join(cast_slice(io.inputs[operands.len()]));
        let inverse = inverse_deviation(power, *epsilon);
        io.scratch.resize(io.scratch.len().max(2 * length), 0.0);
        let (piece, room) = widened(operands[0], io.inputs[0], io.scratch);
        piece.iter_mut().for_each(|x| *x = (*x - mean) * inverse);
        for (number, (&dtype, bytes)) in operands.iter().zip(io.inputs).enumerate().skip(1) {
            let pairs = piece.iter_mut().zip(widened(dtype, bytes, room).0);
            pairs.for_each(|(x, own)| *x = if number == 1 { *x * *own } else { *x + *own });
        }
        let len = piece.len();
        io.store_scratch("a result", 0..len, *result);
        Ok(())
    }
}
