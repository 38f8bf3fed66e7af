use crate::Choices;
use crate::{Options, error};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilescope_core::diagnostic::{Result, joined};
use tilescope_core::numeric::Overflow;
use tilescope_core::tiles::Target;

/// The options as a user gives them, on the command line or from JavaScript: not yet checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    pub target: String,
    /// For each IPU. Without it, the target's own count.
    pub tiles: Option<u32>,
    pub ipus: u32,
    pub overflow: String,
    pub dims: BTreeMap<String, usize>,
    pub no_inplace: bool,
    pub half: bool,
    /// With `half`, a layer norm that NormCE accepts becomes NormCE.
    pub normce: bool,
    /// With `half`, the nodes to leave in float: each a node's name, or a type of op.
    pub keep_float: Vec<String>,
    /// An input with no value gets seeded random data, although others have values.
    pub random_inputs: bool,
    /// Accepts TorchScript's tensor constants as they were printed.
    pub rounded_constants: bool,
    /// What is chosen for some nodes, as in a report. The planners choose the rest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: Choices,
    pub grad: bool,
    pub shards: usize,
    pub max_iterations: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        let (target, overflow) =
            (Target::default().chip().name.into(), Overflow::default().name().into());
        Self {
            target,
            tiles: None,
            ipus: 1,
            overflow,
            dims: BTreeMap::new(),
            no_inplace: false,
            half: false,
            normce: false,
            keep_float: Vec::new(),
            random_inputs: false,
            rounded_constants: false,
            choices: Choices::new(),
            grad: false,
            shards: 1,
            max_iterations: None,
        }
    }
}

impl Settings {
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.target = Target::new(&self.target, self.ipus, self.tiles)?;
        options.overflow = Overflow::ALL
            .into_iter()
            .find(|mode| mode.name() == self.overflow)
            .ok_or_else(|| {
                let modes = joined(Overflow::ALL.map(Overflow::name), ", ");
                error!("unknown overflow mode `{}`", self.overflow)
                    .with_hint(format!("the modes are {modes}"))
            })?;
        options.dims = self.dims.clone();
        options.max_iterations = self.max_iterations;
        options.in_place = !self.no_inplace;
        options.gradients = self.grad;
        options.shards = self.shards;
        options.half = self.half;
        options.choices = self.choices.clone();
        options.normce = self.normce;
        options.keep_float = self.keep_float.clone();
        options.random_inputs = self.random_inputs;
        options.rounded_constants = self.rounded_constants;

        Ok(options)
    }
}
