use super::edge::Edge;
use super::mapping::merge_ranges;
use super::{Access, ByStep, Chip, Codelet, Cost, Flow, NodeId, StepId, View};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use smallvec::SmallVec;

/// One instance of a codelet on a tile.
#[derive(Clone)]
pub struct Vertex {
    pub tile: u32,
    pub codelet: Arc<dyn Codelet>,
    edges: SmallVec<[Edge; 4]>,
}

impl Vertex {
    /// For each field: its access, its operand's number, and its positions in that operand.
    pub fn edges(&self) -> impl Iterator<Item = (Access, usize, Range<usize>)> + '_ {
        self.codelet.fields().iter().zip(&self.edges).map(|(field, edge)| {
            (field.access, edge.operand as usize, edge.begin as usize..edge.end as usize)
        })
    }

    #[inline(always)]
    pub(super) fn packed_edges(&self) -> &[Edge] {
        &self.edges
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    pub fn cost(&self, chip: &Chip) -> Cost {
        let lens: SmallVec<[usize; 32]> = self.edges().map(|(_, _, range)| range.len()).collect();
        self.codelet.cost(chip, &lens)
    }
}

/// Vertices that may run in any order. Each field is a range of one of the set's operands.
#[derive(Clone)]
pub struct ComputeSet {
    pub name: String,
    operands: Vec<View>,
    /// Shared with the sets that [outlining](super::Fragment) made from this one.
    vertices: Arc<Vec<Vertex>>,
}

impl ComputeSet {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), operands: Vec::new(), vertices: Arc::default() }
    }

    /// Makes a view available to vertices, and returns its number. Equal views share a number.
    pub fn operand(&mut self, view: &View) -> usize {
        let same =
            |other: &View| other.dtype() == view.dtype() && other.pattern() == view.pattern();
        self.operands.iter().position(same).unwrap_or_else(|| {
            self.operands.push(view.flatten());
            self.operands.len() - 1
        })
    }

    /// Adds a vertex, with an operand's number and a range of it for each field.
    pub fn add(
        &mut self,
        tile: u32,
        codelet: &Arc<dyn Codelet>,
        edges: impl IntoIterator<Item = (usize, Range<usize>)>,
    ) {
        let packed = |(operand, range): (usize, Range<usize>)| Edge {
            operand: operand as u32,
            begin: range.start as u32,
            end: range.end as u32,
        };
        let edges = edges.into_iter().map(packed).collect();
        Arc::make_mut(&mut self.vertices).push(Vertex { tile, codelet: codelet.clone(), edges });
    }

    /// Takes in another set's vertices.
    pub(super) fn join(&mut self, other: &Self) {
        if self.name != other.name {
            self.name = format!("{}; {}", self.name, other.name);
        }
        let numbers: Vec<_> = other.operands.iter().map(|view| self.operand(view) as u32).collect();
        let renumbered = |mut vertex: Vertex| {
            vertex.edges.iter_mut().for_each(|edge| edge.operand = numbers[edge.operand as usize]);
            vertex
        };
        Arc::make_mut(&mut self.vertices).extend(other.vertices.iter().cloned().map(renumbered));
    }

    #[doc(hidden)]
    pub fn operands(&self) -> &[View] {
        &self.operands
    }

    #[doc(hidden)]
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    /// See [`Codelet::is_traced`].
    #[doc(hidden)]
    pub fn is_traced(&self) -> bool {
        self.vertices.first().is_some_and(|vertex| vertex.codelet.is_traced())
    }

    /// Those of one tile keep their order.
    pub(super) fn in_tile_order(&self) -> Vec<&Vertex> {
        let mut vertices: Vec<_> = self.vertices.iter().collect();
        vertices.sort_by_key(|vertex| vertex.tile);
        vertices
    }

    /// The vertices of each tile that has any.
    #[doc(hidden)]
    pub fn by_tile(&self) -> BTreeMap<u32, SmallVec<[&Vertex; 2]>> {
        let mut tiles = BTreeMap::<_, SmallVec<_>>::new();
        self.vertices.iter().for_each(|vertex| tiles.entry(vertex.tile).or_default().push(vertex));
        tiles
    }

    /// The merged ranges of each operand that the vertices connect with a chosen access.
    #[doc(hidden)]
    pub fn ranges<'a>(
        &self,
        vertices: impl IntoIterator<Item = &'a Vertex>,
        chosen: fn(Access) -> bool,
    ) -> Vec<Vec<Range<usize>>> {
        let mut ranges = vec![Vec::<Range<usize>>::new(); self.operands.len()];
        let edges = vertices.into_iter().flat_map(Vertex::edges);
        for (_, operand, range) in edges.filter(|(access, ..)| chosen(*access)) {
            match ranges[operand].last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges[operand].push(range),
            }
        }
        ranges.iter_mut().for_each(merge_ranges);
        ranges
    }
}

/// What one step of a plan does.
#[derive(Clone)]
#[non_exhaustive]
pub enum Action {
    Execute(ComputeSet),
    /// Between views of equal size, in row-major order.
    Copy {
        name: String,
        source: View,
        target: View,
    },
    /// Says that the view's values will not be read again.
    WriteUndef(View),
    Flow(Flow),
}

impl Action {
    pub fn name(&self) -> &str {
        match self {
            Self::Execute(ComputeSet { name, .. }) | Self::Copy { name, .. } => name,
            Self::WriteUndef(_) => "mark undefined",
            Self::Flow(flow) => flow.names().1,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Execute(_) => "execute",
            Self::Copy { .. } => "copy",
            Self::WriteUndef(_) => "write_undef",
            Self::Flow(flow) => flow.names().0,
        }
    }

    /// Every view that it reads or writes.
    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Execute(set) => set.operands.iter().collect(),
            Self::Copy { source, target, .. } => vec![source, target],
            Self::Flow(flow) => {
                flow.predicate().map(|predicate| &predicate.view).into_iter().collect()
            }
            Self::WriteUndef(_) => Vec::new(),
        }
    }

    /// The elements that it writes, as flat views.
    pub fn written(&self) -> Vec<View> {
        match self {
            Self::Execute(set) => {
                (set.operands.iter().zip(set.ranges(set.vertices(), Access::writes)))
                    .flat_map(|(view, ranges)| ranges.into_iter().map(|range| view.slice(0, range)))
                    .collect()
            }
            Self::Copy { target, .. } => vec![target.flatten()],
            Self::WriteUndef(_) | Self::Flow(_) => Vec::new(),
        }
    }

    pub(super) fn with_views(&self, renamed: impl Fn(&View) -> View) -> Self {
        match self {
            Self::Execute(set) => Self::Execute(ComputeSet {
                name: set.name.clone(),
                operands: set.operands.iter().map(renamed).collect(),
                vertices: set.vertices.clone(),
            }),
            Self::Copy { name, source, target } => {
                Self::Copy { name: name.clone(), source: renamed(source), target: renamed(target) }
            }
            Self::WriteUndef(view) => Self::WriteUndef(renamed(view)),
            Self::Flow(flow) => Self::Flow(flow.with_view(renamed)),
        }
    }
}

/// Steps that do the same on different variables have one code, and so one cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Code(pub(super) usize);

#[derive(Clone)]
#[non_exhaustive]
pub struct Step {
    pub action: Action,
    /// Whose step it is; see [`super::Builder::owner`].
    pub owner: NodeId,
    pub code: Code,
}

/// For each step: the first that has its code, which may be itself.
pub fn originals(steps: &ByStep<Step>) -> ByStep<StepId> {
    let mut firsts = hashbrown::HashMap::new();
    steps.iter_enumerated().map(|(id, step)| *firsts.entry(step.code).or_insert(id)).collect()
}
