//! The part of a tensor that is in view.

use crate::ask::{Colour, Layout, Rect, Selection};
use serde::{Deserialize, Serialize};

/// One drawn element. When zoomed out it stands for a block, and is that block's most telling one.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Cell {
    pub value: f64,
    /// From the reference or the pinned result, when the colours show one.
    pub difference: f32,
    pub tile: u32,
    /// Its place in the tensor, in row-major order.
    pub position: u32,
    /// A worker's number, or one of the constants.
    pub writer: u16,
    /// 1 if it is selected, or linked to the selection.
    pub lit: u16,
}

impl Cell {
    pub const COPIED: u16 = 6;
    pub const FROM_HOST: u16 = 7;
    pub const UNWRITTEN: u16 = 8;
    pub const NO_TILE: u32 = u32::MAX;
    /// Where a grid has no panel.
    pub const ABSENT: Self = Self {
        value: 0.0,
        difference: 0.0,
        tile: Self::NO_TILE,
        position: u32::MAX,
        writer: Self::UNWRITTEN,
        lit: 0,
    };
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    pub rect: Rect,
    /// How many rows and columns each cell stands for.
    pub steps: (usize, usize),
    /// An image has all its red cells, then its green, blue and alpha.
    #[serde(with = "serde_bytes")]
    pub cells: Vec<u8>,
    /// Each cell's value in full, when there are few.
    pub labels: Vec<String>,
}

/// In WebAssembly, the derived one would compare the cells a byte at a time.
impl PartialEq for Window {
    fn eq(&self, other: &Self) -> bool {
        let Self { rect, steps, cells, labels } = self;
        let (words, rest) = cells.as_chunks::<8>();
        let (other_words, other_rest) = other.cells.as_chunks::<8>();
        let is_same = |(&a, &b)| u64::from_ne_bytes(a) == u64::from_ne_bytes(b);
        (rect, steps, labels, cells.len(), rest)
            == (&other.rect, &other.steps, &other.labels, other.cells.len(), other_rest)
            && words.iter().zip(other_words).all(is_same)
    }
}

impl Window {
    /// Its cells down and across.
    pub fn grid(&self) -> (usize, usize) {
        (
            self.rect.rows.len().div_ceil(self.steps.0.max(1)),
            self.rect.columns.len().div_ceil(self.steps.1.max(1)),
        )
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> + '_ {
        self.cells.chunks_exact(size_of::<Cell>()).map(bytemuck::pod_read_unaligned)
    }

    /// The cell of this number, and in an image, those of its other colours.
    pub fn pixel(&self, number: usize) -> impl Iterator<Item = Cell> + '_ {
        let (rows, columns) = self.grid();
        let cells = self.cells.chunks_exact(size_of::<Cell>());
        cells.skip(number).step_by((rows * columns).max(1)).map(bytemuck::pod_read_unaligned)
    }

    /// The cell that covers an element, and its number.
    pub fn at(&self, row: usize, column: usize) -> Option<(usize, Cell)> {
        let Rect { rows, columns } = &self.rect;
        (rows.contains(&row) && columns.contains(&column)).then_some(())?;
        let number = (row - rows.start) / self.steps.0 * self.grid().1
            + (column - columns.start) / self.steps.1;
        let cell = self.pixel(number).next()?;
        (cell.position != Cell::ABSENT.position).then_some((number, cell))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// Of the finite values.
    pub range: (f64, f64),
    pub mean: f64,
    /// Nearly all magnitudes are below this, so colours are not spent on a few outliers.
    pub usual: f64,
    pub nans: usize,
    pub infinities: usize,
    /// Over `range`.
    pub histogram: Vec<u32>,
    /// How many differences are not zero, the largest, and their root mean square.
    pub differences: Option<(usize, f64, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sheet {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    /// All its rows and columns, as it is sliced.
    pub extent: (usize, usize),
    pub layout: Layout,
    /// The axes that a slice can fix.
    pub stacked: Vec<usize>,
    /// The rows and columns of one panel.
    pub panel: (usize, usize),
    /// In an image: the values that are black and white in each of its colours.
    pub levels: Vec<(f64, f64)>,
    /// The model cannot be run, so its cells have only their places.
    pub is_blank: bool,
    pub statistics: Statistics,
    pub window: Window,
    /// Its lit regions, in words.
    pub lit: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TensorView {
    pub sheet: Sheet,
    pub colour: Colour,
    pub slice: Vec<Option<usize>>,
    /// Those that the tensor can be drawn in.
    pub layouts: Vec<Layout>,
    /// The indices of each panel, if there are several and not too many.
    pub panel_names: Vec<String>,
    /// Of a classifier's scores: the index and the value of the best few.
    pub largest: Vec<(usize, f64)>,
    pub tile_count: usize,
    /// What it is made from, and what is made from it.
    pub sources: Vec<Sheet>,
    pub results: Vec<Sheet>,
    /// Every tensor that the selection reaches.
    pub linked: Vec<String>,
    pub remark: Option<String>,
    /// The steps of its loop that the chosen trip does not take.
    pub skipped: Vec<usize>,
}

impl TensorView {
    /// Whether a selection's rows and columns are those of this view.
    pub fn is_drawn_as(&self, selection: &Selection) -> bool {
        selection.tensor == self.sheet.name
            && selection.layout == self.sheet.layout
            && selection.slice == self.slice
    }
}
