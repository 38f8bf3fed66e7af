//! The drawn graph.

use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 26;

/// The end of a long name, which is its most telling part.
pub fn shortened(name: &str) -> String {
    match name.chars().count().checked_sub(LONGEST_NAME) {
        Some(extra @ 1..) => format!("…{}", name.chars().skip(extra + 1).collect::<String>()),
        _ => name.into(),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub is_rewritten: bool,
    pub size: (f32, f32),
    pub boxes: Vec<NodeBox>,
    pub wires: Vec<Wire>,
    pub frames: Vec<Frame>,
    /// How many constants, and ops that fold to them, are left out.
    pub tucked: usize,
    /// Why nothing is drawn, if that is so.
    pub excuse: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoxKind {
    Input,
    Constant,
    #[default]
    Op,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeBox {
    pub kind: BoxKind,
    pub name: String,
    /// The name of the model's node that it stems from.
    pub origin: String,
    pub title: String,
    /// What is written under an op's title.
    pub caption: String,
    /// Whether wires can be dragged from and to it.
    pub is_editable: bool,
    /// For a loop, a branch or a group: whether its contents are shown.
    pub is_open: Option<bool>,
    /// For a group: the names and titles of all that is in it.
    pub members: Vec<String>,
    /// Each cell is a tensor's name and what to call it. A loop's row is a first value, what stands for
    /// it in the body, its next value, and any result. A branch's is each side's value and the result.
    pub wiring: Vec<Vec<(String, String)>>,
    /// What an edit calls it, if it is one of the model's nodes.
    pub node: Option<String>,
    /// For each input: its port's name, and whether it is connected.
    pub ports: Vec<(String, bool)>,
    /// For each result: its name, and its type.
    pub results: Vec<(String, String)>,
    pub is_output: bool,
    pub centre: (f32, f32),
    pub size: (f32, f32),
}

/// One subgraph's part of an opened box.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub title: String,
    pub corner: (f32, f32),
    pub size: (f32, f32),
}

impl NodeBox {
    /// The height of an op's title and caption.
    pub const HEAD: f32 = 42.0;
    /// Where port `index` of `count` is, along the top edge or the bottom one.
    pub fn port(&self, index: usize, count: usize, is_top: bool) -> (f32, f32) {
        let across = (index as f32 + 1.0) / (count as f32 + 1.0) - 0.5;
        (
            self.centre.0 + across * self.size.0,
            self.centre.1 + self.size.1 * if is_top { -0.5 } else { 0.5 },
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wire {
    pub tensor: String,
    /// The node and the input at which it ends, if it can be taken off there.
    pub reader: Option<(String, usize)>,
    pub label: String,
    /// Only one of a tensor's wires shows the label.
    pub label_at: Option<(f32, f32)>,
    pub points: Vec<(f32, f32)>,
    /// It leads back to the top of a loop's body, in straight lines.
    pub is_return: bool,
}
