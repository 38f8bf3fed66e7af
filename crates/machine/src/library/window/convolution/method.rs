//! The ways in which a tile can convolve, and their cycles. The formulas follow PopLibs' estimators.

use crate::library::function::software_factor;
use crate::library::matmul::matrix_unit_cycles;
use crate::library::product::precision::Precision;
use crate::library::window::shape::Shape;
use crate::numeric::DType;
use crate::tiles::{Chip, WORKERS};

const TURNS: u64 = WORKERS as u64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Method {
    /// It takes this many rows of the kernel at once, which fills the unit when channels are few.
    MatrixUnit { rows: usize },
    /// The matrix unit holds four taps of a row for each of four groups, and a row of inputs slides by.
    SlidingRows,
    /// Each lane of a vector works on a group of its own.
    Depthwise,
    /// A dot product along the channels for each output.
    DotProducts,
}

/// What the busiest worker does for one tap.
struct Stream {
    positions: u64,
    /// It stops at the end of each row.
    runs: u64,
}

impl Stream {
    fn of(shape: &Shape) -> Self {
        let spread =
            shape.field.iter().fold(1, |all: u64, slide| all.saturating_mul(slide.spread as u64));
        let positions = (shape.positions() as u64).div_ceil(TURNS).div_ceil(spread);
        let [.., width] = shape.field;
        let row = if shape.is_pointwise() {
            positions
        } else {
            width.output.div_ceil(width.spread) as u64
        };
        Self { positions, runs: positions.div_ceil(row) }
    }
}

impl Method {
    const ALL: [Self; 6] = [
        Self::MatrixUnit { rows: 1 },
        Self::MatrixUnit { rows: 2 },
        Self::MatrixUnit { rows: 4 },
        Self::SlidingRows,
        Self::Depthwise,
        Self::DotProducts,
    ];

    /// With its cycles.
    pub fn fastest(chip: &Chip, shape: &Shape, precision: Precision) -> (Self, u64) {
        let usable = Self::ALL
            .into_iter()
            .filter_map(|method| Some((method, method.cycles(chip, shape, precision)?)));
        usable.min_by_key(|&(_, cycles)| cycles).expect("dot products serve any shape")
    }

    pub fn codelet_name(self) -> &'static str {
        match self {
            Self::MatrixUnit { .. } => "ConvAmp",
            Self::SlidingRows => "ConvSlic",
            Self::Depthwise => "ConvVerticalMac",
            Self::DotProducts => "ConvHorizontalMac",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::MatrixUnit { rows: 1 } => "on the matrix unit",
            Self::MatrixUnit { .. } => "on the matrix unit, several rows of the kernel at once",
            Self::SlidingRows => "depthwise, with rows sliding through the matrix unit",
            Self::Depthwise => "depthwise, with a group in each lane of a vector",
            Self::DotProducts => "as dot products along the channels",
        }
    }

    /// Nothing, if it cannot do this work.
    fn cycles(self, chip: &Chip, shape: &Shape, precision: Precision) -> Option<u64> {
        let Stream { positions, runs } = Stream::of(shape);
        let [groups, inputs, outputs, taps] =
            [shape.groups, shape.inputs, shape.outputs, shape.taps()].map(|size| size as u64);
        let [_, height, width] = shape.field;
        let dtype = precision.input;
        let lanes = dtype.vector_width().min(4) as u64;
        let sums = shape.positions() as u64 * groups * outputs;
        let zeroing = TURNS * (5 + sums.div_ceil(precision.partials.vector_width() as u64 * TURNS));
        Some(match self {
            Self::MatrixUnit { rows: 1 } if shape.is_pointwise() => {
                let product = [shape.groups, shape.positions(), shape.inputs, shape.outputs];
                matrix_unit_cycles(chip, product, precision)?
            }
            Self::MatrixUnit { rows } => {
                let columns = precision.columns(chip)?;
                let channels = (precision.k_grain() / rows) as u64;
                let tap_passes = taps / height.kernel as u64 * height.kernel.div_ceil(rows) as u64;
                let passes =
                    groups * inputs.div_ceil(channels) * outputs.div_ceil(columns) * tap_passes;
                let (starting, each_run) =
                    if dtype.is_fp8() { (86, 31) } else { ([30, 61, 75][rows / 2], 16) };
                let loading = precision.loading_cycles(chip)? + starting;
                let streaming = 17 + each_run * runs + precision.row_cycles() * positions;
                212 + zeroing + passes * (loading + TURNS * streaming)
            }
            Self::SlidingRows
                if dtype == DType::F16 && width.stride <= 2 && width.dilation == 1 =>
            {
                let passes = taps / width.kernel as u64 * width.kernel.div_ceil(4) as u64;
                let streaming = 17 + 31 * runs + 2 * width.stride as u64 * positions;
                18 + groups.div_ceil(4)
                    * inputs
                    * outputs
                    * (21 + passes * (123 + TURNS * streaming))
            }
            Self::Depthwise if groups > 1 && matches!(dtype, DType::F16 | DType::F32) => {
                let items = positions * (taps / width.kernel as u64);
                let streaming = 19 + items * (13 + 2 * width.kernel as u64);
                101 + zeroing
                    + groups.div_ceil(lanes) * outputs * (45 + inputs * (24 + TURNS * streaming))
            }
            Self::DotProducts => {
                let dot = 13 + inputs.div_ceil(lanes) * software_factor(dtype);
                let streaming = 16 + taps * (10 + 19 * runs + positions * dot);
                119 + zeroing + groups * (38 + outputs * (10 + TURNS * streaming))
            }
            _ => return None,
        })
    }
}
