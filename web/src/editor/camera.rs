//! Which part of a graph is in view.

use crate::paint::Size;
use tilescope_explorer::answer::{BoxKind, NodeBox, Picture};

pub type Point = (f64, f64);

/// A little below the least scale is better than cut off at the sides.
const MOST_SQUEEZE: f64 = 0.9;
/// A graph that must be panned down in any case may as well be larger than the least scale.
const TALL_GAIN: f64 = 1.2;

#[derive(Clone, Copy, PartialEq)]
pub struct Camera {
    pub shift: Point,
    pub scale: f64,
}

impl Camera {
    /// Shows the whole graph, or its first op if the whole would be too small to read.
    pub fn fitting(picture: &Picture, pane: Size, least_scale: f64) -> Self {
        let graph = (f64::from(picture.size.0).max(1.0), f64::from(picture.size.1).max(1.0));
        let across = pane.0 / graph.0;
        let down = pane.1 / graph.1;
        let scale = if across.min(down) >= least_scale {
            across.min(down).min(1.15)
        } else if across >= MOST_SQUEEZE * least_scale {
            across.min(TALL_GAIN * least_scale)
        } else {
            least_scale
        };
        // Of a folded graph, the innermost open group matters most, and then the first layers.
        let groups: Vec<_> =
            picture.boxes.iter().filter(|drawn| !drawn.members.is_empty()).collect();
        let is_cropped = scale > across.min(down);
        if let Some(open) =
            groups.iter().rfind(|drawn| drawn.is_open == Some(true)).filter(|_| is_cropped)
        {
            let scale =
                (pane.0 / f64::from(open.size.0 + 24.0)).clamp(least_scale.min(scale), 0.85);
            return Self::placing(
                (open.centre.0.into(), (open.centre.1 - open.size.1 / 2.0).into()),
                (pane.0 / 2.0, 40.0),
                scale,
            );
        }
        if let Some(second) = groups.get(1).filter(|_| scale > across) {
            let centre = (second.centre.0.into(), second.centre.1.into());
            return Self::placing(centre, (pane.0 / 2.0, 110.0), 0.8);
        }
        let ops = picture.boxes.iter().filter(|drawn| {
            drawn.kind == BoxKind::Op
                && drawn.is_open != Some(true)
                && graph.0 * scale > 1.5 * pane.0
        });
        if let Some(first) = ops.min_by(|a, b| a.centre.1.total_cmp(&b.centre.1)) {
            return Self::placing(
                (first.centre.0.into(), first.centre.1.into()),
                (pane.0 / 2.0, pane.1 / 5.0),
                scale,
            );
        }
        Self {
            shift: (
                (pane.0 - graph.0 * scale) / 2.0,
                ((pane.1 - graph.1 * scale) / 2.0).clamp(0.0, 24.0),
            ),
            scale,
        }
    }

    /// The least move that brings a box's head into view. Nothing, if it is in view.
    pub fn showing(self, drawn: &NodeBox, pane: Size) -> Option<Self> {
        let head = (
            f64::from(drawn.centre.0),
            f64::from(drawn.centre.1 - drawn.size.1 / 2.0 + NodeBox::HEAD / 2.0),
        );
        let at = (self.shift.0 + head.0 * self.scale, self.shift.1 + head.1 * self.scale);
        let is_seen = (0.0..pane.0).contains(&at.0) && (0.0..pane.1).contains(&at.1);
        let within = |place: f64, end: f64| place.clamp(end / 4.0, 3.0 * end / 4.0);
        (!is_seen)
            .then(|| Self::placing(head, (within(at.0, pane.0), within(at.1, pane.1)), self.scale))
    }

    pub fn to_graph(self, (x, y): Point) -> Point {
        ((x - self.shift.0) / self.scale, (y - self.shift.1) / self.scale)
    }

    pub fn placing(point: Point, at: Point, scale: f64) -> Self {
        Self { shift: (at.0 - point.0 * scale, at.1 - point.1 * scale), scale }
    }

    pub fn zoomed(self, factor: f64, about: Point) -> Self {
        Self::placing(self.to_graph(about), about, (self.scale * factor).clamp(0.02, 3.0))
    }
}
