//! The shown tensor and its neighbours, as the focus has them.

use super::grid::{Grid, layouts};
use super::pinned::Pinned;
use super::scene::{Moment, Scene};
use super::tensor::Sampler;
use crate::answer::{TensorView, Window};
use crate::ask::{Colour, Focus, Layout, Rect, Sight};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use tilescope::images::{Axes, Preparation};
use tilescope_core::graph::{Region, ValueId};
use tilescope_core::numeric::TensorType;
use tilescope_core::session::Reference;
use tilescope_core::tiles::StepId;

/// The most cells, down and across, in the main window and in a neighbour's.
const WINDOW: (usize, usize) = (384, 768);
const THUMBNAIL: (usize, usize) = (48, 128);
const MOST_NEIGHBOURS: usize = 6;

/// The regions that the selection reaches.
pub type Lit = BTreeMap<ValueId, Vec<Region>>;

/// The tensor that was asked for, if it has values, or else the first that has.
pub fn shown_tensor(scene: &Scene, focus: &Focus) -> Option<(String, ValueId)> {
    let graph = &scene.compiled.graph;
    scene
        .find(&focus.sight.tensor)
        .or_else(|| graph.outputs.first().cloned())
        .or_else(|| graph.inputs.first().map(|&id| (graph[id].name.clone(), id)))
}

/// What the pane is to draw.
pub struct Subject {
    name: String,
    id: ValueId,
    shown: Moment,
    sources: Vec<Moment>,
    results: Vec<Moment>,
}

impl Subject {
    pub fn new(scene: &Scene, focus: &Focus) -> Option<Self> {
        let (name, id) = shown_tensor(scene, focus)?;
        let chosen_step = focus.step.map(StepId::from);
        let step = chosen_step.filter(|_| focus.sight.follows_step);
        let working = step.and_then(|step| {
            Some((scene.working_variable(step, id)?.to_string(), (step + 1, None)))
        });
        let (name, shown) = working.unwrap_or((name, scene.moment(id, chosen_step)));
        let [sources, results] = neighbours(scene, id)
            .map(|ids| ids.into_iter().map(|id| scene.moment(id, chosen_step)).collect());
        Some(Self { name, id, shown, sources, results })
    }

    pub fn moments(&self) -> Vec<Moment> {
        [&[self.shown], &self.sources[..], &self.results].concat()
    }

    /// An output may have another name than its value.
    pub fn name_at<'a>(&'a self, scene: &'a Scene, moment: Moment) -> &'a str {
        let other = moment.1.filter(|_| moment != self.shown);
        other.map_or(&self.name, |id| &scene.compiled.graph[id].name)
    }
}

/// What a tensor is made from, and what is made from it.
fn neighbours(scene: &Scene, id: ValueId) -> [Vec<ValueId>; 2] {
    let graph = &scene.compiled.graph;
    let distinct = |ids: Vec<&ValueId>| {
        let mut seen = BTreeSet::new();
        ids.into_iter()
            .copied()
            .filter(|&id| (scene.can_run() || scene.can_show(id)) && seen.insert(id))
            .take(MOST_NEIGHBOURS)
            .collect()
    };
    let sources = scene.producers[id.index()].iter().flat_map(|&node| {
        let node = &graph.nodes[node];
        // A loop's or branch's constants, such as its counter's 0, would crowd out the rest.
        node.inputs
            .iter()
            .filter(|&&input| node.blocks.is_empty() || graph[input].constant.is_none())
    });
    let readers = graph.nodes.iter().filter(|node| node.inputs.contains(&id));
    [distinct(sources.collect()), distinct(readers.flat_map(|node| &node.outputs).collect())]
}

/// What the values are compared with.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    Nothing,
    Float64(Option<&'a Reference>),
    Pin(Option<&'a Pinned>),
}

/// The tensors that were last drawn. It must be replaced when their values change.
#[derive(Default)]
pub struct TensorPane {
    samplers: BTreeMap<Moment, Sampler>,
    compared: Option<Colour>,
    shown: Option<(Moment, Grid)>,
}

impl TensorPane {
    pub fn view(
        &mut self,
        scene: &Scene,
        focus: &Focus,
        subject: &Subject,
        against: Against,
        lit: &Lit,
    ) -> Option<TensorView> {
        let mut sight = focus.sight.clone();
        if !scene.can_run() && sight.colour != Colour::Worker {
            sight.colour = Colour::Tile;
        }
        let sight = &sight;
        let moments = subject.moments();
        let compared = Some(sight.colour).filter(|_| !matches!(against, Against::Nothing));
        self.samplers.retain(|moment, _| moments.contains(moment) && self.compared == compared);
        self.compared = compared;
        for &moment in &moments {
            let Entry::Vacant(entry) = self.samplers.entry(moment) else { continue };
            let name = subject.name_at(scene, moment);
            let other = moment.1.and_then(|id| match against {
                Against::Nothing => None,
                Against::Float64(reference) => {
                    reference.filter(|_| !scene.is_in_loop(moment))?.get(id)
                }
                Against::Pin(pinned) => pinned?.get(name).cloned(),
            });
            entry.insert(Sampler::new(scene, moment, other)?);
        }
        let usual = Sight { colour: sight.colour, ..Sight::default() };
        let sheet = |moment: Moment, sight: &Sight, most| {
            let regions = moment.1.and_then(|id| lit.get(&id)).map_or(&[][..], Vec::as_slice);
            let name = subject.name_at(scene, moment);
            let sampler = &self.samplers[&moment];
            let photo = scene.document.images.get(name);
            let grid = grid_of(&sampler.ty().shape, photo, sight);
            let mut sheet = sampler.sheet(&grid, sight.window.as_ref(), most, regions);
            sheet.name = name.into();
            sheet.levels = photo.and_then(|own| levels(own, sampler.ty())).unwrap_or(sheet.levels);
            sheet
        };
        let thumbnails = |moments: &[Moment]| {
            moments.iter().map(|&moment| sheet(moment, &usual, THUMBNAIL)).collect()
        };
        let shown = &self.samplers[&subject.shown];
        let photo = scene.document.images.get(&subject.name);
        let grid = grid_of(&shown.ty().shape, photo, sight);
        let panel_names = grid.panel_names();
        self.shown = Some((subject.shown, grid));
        let is_compared = shown.has_differences();
        let lacking = if is_compared { Against::Nothing } else { against };
        Some(TensorView {
            sheet: sheet(subject.shown, sight, WINDOW),
            colour: sight.colour,
            slice: sight.slice.clone(),
            layouts: layouts(&shown.ty().shape, photo.is_some()).0,
            panel_names,
            largest: shown.largest(),
            tile_count: scene.compiled.plan.target.tiles() as usize,
            sources: thumbnails(&subject.sources),
            results: thumbnails(&subject.results),
            linked: lit.keys().map(|&id| scene.compiled.graph[id].name.clone()).collect(),
            remark: remark(scene, focus, subject, lacking),
            skipped: scene
                .log
                .skipped
                .iter()
                .flatten()
                .filter(|_| focus.trip.is_some())
                .map(|step| step.index())
                .collect(),
        })
    }

    pub fn probe(&self, focus: &Focus) -> Option<Window> {
        let (row, column) = focus.probe?;
        let rect = Rect { rows: row..row + 1, columns: column..column + 1 };
        let (moment, grid) = self.shown.as_ref()?;
        Some(self.samplers.get(moment)?.sheet(grid, Some(&rect), WINDOW, &[]).window)
    }
}

/// A pixel's channels may lie on different tiles, so only values are drawn as an image.
fn grid_of(shape: &[usize], photo: Option<&Preparation>, sight: &Sight) -> Grid {
    let (offered, usual) = layouts(shape, photo.is_some());
    let layout = match sight.layout.filter(|asked| offered.contains(asked)).unwrap_or(usual) {
        Layout::Image if sight.colour != Colour::Value => offered[1],
        layout => layout,
    };
    let mut grid = Grid::new(shape, layout, &sight.slice);
    if photo.is_some_and(|own| own.bgr) && grid.planes.len() >= 3 {
        grid.planes.swap(0, 2);
    }
    grid
}

/// What black and white became in each colour of an image, so that it is drawn as it was.
fn levels(photo: &Preparation, ty: &TensorType) -> Option<Vec<(f64, f64)>> {
    let channels = Axes::of_shape(&ty.shape)?.channel_count(&ty.shape);
    let scaling = photo.scaling(ty.dtype, channels).ok()?;
    let ends = |colour| (scaling.value(colour, 0.0), scaling.value(colour, 1.0));
    Some((0..channels).map(ends).collect())
}

/// Why the pane does not show what was asked for. `lacking` is a comparison that cannot be made.
fn remark(scene: &Scene, focus: &Focus, subject: &Subject, lacking: Against) -> Option<String> {
    let asked = &focus.sight.tensor;
    if !asked.is_empty() && scene.find(asked).is_none() {
        return Some(format!("The program does not compute {asked}, so this is {}.", subject.name));
    }
    let is_in_loop = scene.is_in_loop(subject.shown);
    let is_missing = scene.get(subject.shown).is_none() && scene.can_run();
    let remark = match lacking {
        _ if is_missing && scene.fault.is_some() => "The run stops before it computes this.",
        _ if is_missing && is_in_loop && focus.trip.is_some() => "This trip does not compute it.",
        _ if is_missing => "The run takes a path on which this is not computed.",
        Against::Float64(_) if is_in_loop => {
            "There is no float64 reference within a loop, only for its final results."
        }
        _ if subject.shown.1.is_none() => {
            "This step writes a working variable, not yet its op's result."
        }
        Against::Float64(_) => "There is no float64 reference: the graph is too large, or fails.",
        Against::Pin(_) => "The pinned result has no tensor of this name and shape.",
        Against::Nothing if scene.compiled.view(subject.id).is_none() => {
            "This constant is used only while planning, so no tile holds it."
        }
        Against::Nothing => return None,
    };
    Some(remark.into())
}
