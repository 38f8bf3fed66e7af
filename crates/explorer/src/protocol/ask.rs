//! What the page tells the engine: the project, and what the user is looking at.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
pub use tilescope::project::{Feed, Project};

pub type Saved = tilescope::project::Stored<View>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    /// Rises with each change to the project.
    pub revision: u32,
    /// Rises when another piece of work is opened.
    pub generation: u32,
    pub project: Rc<Project>,
    /// The project whose results are pinned. Any engine can work them out again from it.
    pub pin: Option<Rc<Project>>,
    pub focus: Focus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Editor {
    #[default]
    Graph,
    Text,
    Cpp,
    Inputs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Drawer {
    #[default]
    Timeline,
    Costs,
    Precision,
    Why,
    Sweep,
    Vertices,
    Decode,
    Problems,
}

/// What was being looked at. Its fields, and their types' fields, are part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub tensor: String,
    pub colour: Colour,
    pub layout: Option<Layout>,
    pub slice: Vec<Option<usize>>,
    pub selection: Option<Selection>,
    pub op: Option<String>,
    pub tile: Option<u32>,
    pub step: Option<usize>,
    pub follows_step: bool,
    pub watched: usize,
    pub trip: Option<u64>,
    pub toggled: BTreeSet<String>,
    pub rewritten: bool,
    pub editor: Editor,
    pub drawer: Drawer,
    /// The title of the example whose guide is shown.
    pub example: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Export {
    Project,
    Link,
    /// A link without the files of weights.
    PlanLink,
    /// One file that opens with no server, made from the site's `standalone.html`.
    Page {
        template: String,
        has_values: bool,
    },
    Onnx,
    Text,
    Codelets,
    Choices,
    Inputs,
    Outputs,
    /// Every file that the command line names.
    Archive,
    Report {
        /// The tensors whose mappings it gives.
        mapping: Vec<String>,
        vertices: bool,
    },
    OpsTable,
    StepsTable,
    TilesTable,
    Trace,
}

/// The one selection that every pane answers to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    pub op: Option<String>,
    pub tile: Option<u32>,
    /// The last step that has run. With none, the whole program has.
    pub step: Option<usize>,
    /// The number of the loop whose trips are stepped through.
    pub watched: usize,
    /// Counted from 0. With none, a loop's values are those of its last trip.
    pub trip: Option<u64>,
    /// The loops, branches and groups that the user has opened or closed on the canvas.
    pub toggled: BTreeSet<String>,
    pub selection: Option<Selection>,
    pub sight: Sight,
    pub shows_rewritten: bool,
    pub wants_sweep: bool,
    pub wants_precision: bool,
    /// Each is found by more plans, so only while Problems is open.
    pub wants_remedies: bool,
    pub search: Option<Search>,
    /// What is being decoded.
    pub prompt: Option<Prompt>,
    /// The row and column of an element to be read exactly, however far out the view is.
    pub probe: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Search {
    /// For faster splits.
    Tune,
    FewestIpus,
    /// For the largest size of this symbolic dimension that fits.
    Largest(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    pub tokens: Vec<u32>,
    /// How many new ones to make.
    pub count: usize,
    /// The cache's length. With none, it is just long enough.
    pub cache: Option<usize>,
}

/// How a tensor is looked at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// With no name, or one that does not exist, the first output is shown.
    pub tensor: String,
    /// Whether to show what the selected step writes instead, if that is only a working variable.
    pub follows_step: bool,
    pub colour: Colour,
    /// With none, the one that suits the tensor.
    pub layout: Option<Layout>,
    /// An index for each axis that is not drawn down or across. Of an axis with none, all is drawn.
    pub slice: Vec<Option<usize>>,
    /// With none, all of it.
    pub window: Option<Rect>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    #[default]
    Value,
    Tile,
    Worker,
    /// Against the float64 reference.
    Error,
    /// Against the pinned result.
    Change,
}

/// How a tensor's elements are spread over rows and columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// The last axis across, and the rest down.
    #[default]
    Rows,
    /// A panel for each channel.
    Channels,
    /// A panel for each image, in its colours.
    Image,
}

/// Rows and columns of a tensor as it is drawn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rect {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Rect {
    /// The part of it that lies within some rows and columns.
    pub fn within(&self, (rows, columns): (usize, usize)) -> Self {
        let clip = |range: &Range<usize>, end: usize| {
            range.start.min(end)..range.end.clamp(range.start.min(end), end)
        };
        Self { rows: clip(&self.rows, rows), columns: clip(&self.columns, columns) }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() || self.columns.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub tensor: String,
    #[serde(default)]
    pub layout: Layout,
    pub slice: Vec<Option<usize>>,
    pub rect: Rect,
}
