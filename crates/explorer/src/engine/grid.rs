//! How a tensor is spread over rows and columns: as panels, each of which is two of its axes.

use crate::ask::{Layout, Rect};
use std::ops::Range;
use tilescope::images::Axes;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Region;
use tilescope_core::numeric::row_major_strides;

/// With shorter sides, `[1, 512, 4, 4]` would pass for an image with its channels last.
const SHORTEST_SIDE: usize = 5;
/// About how much wider than high the pane is.
const PANE_SHAPE: f64 = 1.5;
const MOST_NAMED_PANELS: usize = 2048;

fn image_axes(shape: &[usize]) -> Option<Axes> {
    Axes::of_shape(shape).filter(|axes| shape[axes.height].min(shape[axes.width]) >= SHORTEST_SIDE)
}

/// Those that a tensor can be drawn in, and the one that suits it. `is_photo` if an image fills it.
pub fn layouts(shape: &[usize], is_photo: bool) -> (Vec<Layout>, Layout) {
    // One sample of tokens, such as [1, 32, 768], is no picture.
    if !is_photo
        && matches!(*shape, [1, rows, columns] if rows.max(columns) > 2 * rows.min(columns))
    {
        return (vec![Layout::Rows], Layout::Rows);
    }
    let axes = image_axes(shape).filter(|axes| is_photo || axes.channels.is_some());
    let has_maps = shape.len() >= 3 && shape[shape.len() - 2..].iter().all(|&size| size > 1);
    let has_channels = has_maps || (axes.is_some() && shape.len() >= 3);
    let offered =
        [(Layout::Image, axes.is_some()), (Layout::Channels, has_channels), (Layout::Rows, true)];
    let usual = match axes {
        Some(axes) if is_photo || (shape.len() == 4 && axes.channel_count(shape) == 3) => {
            Layout::Image
        }
        _ if has_channels && shape.len() == 4 => Layout::Channels,
        _ => Layout::Rows,
    };
    (offered.into_iter().filter(|own| own.1).map(|own| own.0).collect(), usual)
}

pub struct Grid {
    pub layout: Layout,
    /// The axes that count the panels.
    pub stacked: Vec<usize>,
    /// The rows and columns of one panel.
    pub panel: (usize, usize),
    /// How far an image's channels are from its first. Any other layout has only that.
    pub planes: Vec<usize>,
    /// What the slice leaves of each axis.
    ranges: Vec<Range<usize>>,
    strides: Vec<usize>,
    down: Option<usize>,
    across: Option<usize>,
    panels: usize,
    panels_across: usize,
}

impl Grid {
    pub fn new(shape: &[usize], layout: Layout, slice: &[Option<usize>]) -> Self {
        let image = image_axes(shape).filter(|_| layout != Layout::Rows);
        let down = image.map(|axes| axes.height).or(shape.len().checked_sub(2));
        let across = image.map(|axes| axes.width).or(shape.len().checked_sub(1));
        let colours = image.and_then(|axes| axes.channels).filter(|_| layout == Layout::Image);
        let is_stacked = |&axis: &usize| ![down, across, colours].contains(&Some(axis));
        let stacked: Vec<_> = (0..shape.len()).filter(is_stacked).collect();
        let mut ranges = Region::whole(shape).0;
        for &axis in &stacked {
            if let Some(index) = slice.get(axis).copied().flatten().filter(|&own| own < shape[axis])
            {
                ranges[axis] = index..index + 1;
            }
        }
        let strides = row_major_strides(shape);
        let planes = colours
            .map_or(vec![0], |axis| (0..shape[axis]).map(|own| own * strides[axis]).collect());
        let size = |axis: Option<usize>| axis.map_or(1, |axis| shape[axis]);
        let panel = (size(down), size(across));
        let panels: usize = stacked.iter().map(|&axis| ranges[axis].len()).product();
        let even = (PANE_SHAPE * panels as f64 * panel.0 as f64 / panel.1.max(1) as f64).sqrt();
        let panels_across = match layout {
            Layout::Rows => 1,
            // As few as fill the rows that are needed.
            _ => panels.div_ceil(panels.div_ceil((even.round() as usize).max(1)).max(1)).max(1),
        };
        Self {
            layout,
            stacked,
            panel,
            planes,
            ranges,
            strides,
            down,
            across,
            panels,
            panels_across,
        }
    }

    /// All its rows and columns.
    pub fn extent(&self) -> (usize, usize) {
        (self.panels.div_ceil(self.panels_across) * self.panel.0, self.panels_across * self.panel.1)
    }

    /// Each stacked axis with a panel's index on it, the last axis first.
    fn indices(&self, mut panel: usize) -> impl Iterator<Item = (usize, usize)> {
        self.stacked.iter().rev().map(move |&axis| {
            let range = &self.ranges[axis];
            let index = range.start + panel % range.len();
            panel /= range.len();
            (axis, index)
        })
    }

    /// The panels that a rectangle touches, each with the part of it that is touched.
    fn parts(&self, rect: &Rect) -> impl Iterator<Item = (usize, Rect)> + Clone + use<'_> {
        let cut = |range: Range<usize>, size: usize| {
            let touched =
                if range.is_empty() { 0..0 } else { range.start / size..range.end.div_ceil(size) };
            touched.map(move |panel| {
                let start = panel * size;
                (panel, range.start.max(start) - start..range.end.min(start + size) - start)
            })
        };
        let columns = cut(rect.columns.clone(), self.panel.1);
        let parts = cut(rect.rows.clone(), self.panel.0).flat_map(move |(down, rows)| {
            columns.clone().map(move |(across, columns)| {
                (down * self.panels_across + across, Rect { rows: rows.clone(), columns })
            })
        });
        parts.filter(|(panel, _)| *panel < self.panels)
    }

    fn start_of(&self, panel: usize) -> usize {
        self.indices(panel).map(|(axis, index)| index * self.strides[axis]).sum()
    }

    fn stride(&self, axis: Option<usize>) -> usize {
        axis.map_or(0, |axis| self.strides[axis])
    }

    /// In the first plane. The last row of panels may have gaps.
    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let (height, width) = self.panel;
        let panel = row / height * self.panels_across + column / width;
        let within =
            row % height * self.stride(self.down) + column % width * self.stride(self.across);
        (panel < self.panels).then(|| self.start_of(panel) + within)
    }

    /// Of a rectangle's elements, in the first plane.
    pub fn positions(&self, rect: &Rect) -> impl Iterator<Item = usize> + use<'_> {
        let down = self.stride(self.down);
        let across = self.stride(self.across);
        self.parts(rect).flat_map(move |(panel, Rect { rows, columns })| {
            let start = self.start_of(panel);
            rows.flat_map(move |row| {
                columns.clone().map(move |column| start + row * down + column * across)
            })
        })
    }

    /// The boxes of the tensor that a rectangle shows.
    pub fn regions(&self, rect: &Rect) -> Vec<Region> {
        let mut regions = Vec::new();
        for (panel, Rect { rows, columns }) in self.parts(&rect.within(self.extent())) {
            let mut ranges = self.ranges.clone();
            let sides = self.down.zip(Some(rows)).into_iter().chain(self.across.zip(Some(columns)));
            for (axis, range) in
                self.indices(panel).map(|(axis, own)| (axis, own..own + 1)).chain(sides)
            {
                ranges[axis] = range;
            }
            let mut region = Region(ranges);
            while let Some(both) = regions.last().and_then(|last| joined_up(last, &region)) {
                regions.pop();
                region = both;
            }
            regions.push(region);
        }
        regions
    }

    pub fn panel_names(&self) -> Vec<String> {
        let name = |panel| {
            let varying = self.indices(panel).filter(|&(axis, _)| self.ranges[axis].len() > 1);
            joined(Vec::from_iter(varying).iter().rev().map(|own| own.1), ", ")
        };
        let is_named =
            self.layout != Layout::Rows && (2..=MOST_NAMED_PANELS).contains(&self.panels);
        (0..self.panels).take_while(|_| is_named).map(name).collect()
    }
}

/// One box for two, if the second only carries the first on along one axis.
fn joined_up(first: &Region, second: &Region) -> Option<Region> {
    let mut differing = first.0.iter().zip(&second.0).filter(|(a, b)| a != b);
    let (a, b) = differing.next()?;
    (a.end == b.start && differing.next().is_none()).then_some(())?;
    Region::hull(&[first.clone(), second.clone()])
}
