//! A change of the settings that one click makes.

use serde::{Deserialize, Serialize};
use tilescope::Settings;
use tilescope_core::diagnostic::counted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remedy {
    KeepFloat(String),
    NoNormce,
    RandomInputs,
    RoundedConstants,
    Tiles(u32),
    Ipus(u32),
    Half,
    Shards(usize),
    /// Leaves this node, or all, to the planners.
    HandBack(Option<String>),
}

impl Remedy {
    pub fn label(&self) -> String {
        match self {
            Self::KeepFloat(_) => "keep it in float".into(),
            Self::NoNormce => "turn NormCE off".into(),
            Self::RandomInputs => "use random values".into(),
            Self::RoundedConstants => "accept rounded constants".into(),
            Self::Tiles(tiles) => format!("use {}", counted(*tiles as usize, "tile")),
            Self::Ipus(ipus) => format!("use {}", counted(*ipus as usize, "IPU")),
            Self::Half => "use float16".into(),
            Self::Shards(shards) => format!("use {}", counted(*shards, "shard")),
            Self::HandBack(Some(_)) => "hand it back to the planner".into(),
            Self::HandBack(None) => "hand every choice back".into(),
        }
    }

    pub fn apply(&self, settings: &mut Settings) {
        match self {
            Self::KeepFloat(node) if settings.keep_float.contains(node) => {}
            Self::KeepFloat(node) => settings.keep_float.push(node.clone()),
            Self::NoNormce => settings.normce = false,
            Self::RandomInputs => settings.random_inputs = true,
            Self::RoundedConstants => settings.rounded_constants = true,
            Self::Tiles(tiles) => settings.tiles = Some(*tiles),
            Self::Ipus(ipus) => settings.ipus = *ipus,
            Self::Half => settings.half = true,
            Self::Shards(shards) => settings.shards = *shards,
            Self::HandBack(Some(name)) => _ = settings.choices.remove(name),
            Self::HandBack(None) => settings.choices.clear(),
        }
        // These were planned without the choices, which are made for one machine.
        if matches!(self, Self::Tiles(_) | Self::Ipus(_) | Self::Half | Self::Shards(_)) {
            settings.choices.clear();
        }
    }
}
