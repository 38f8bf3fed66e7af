//! What a user can ask of the compiler.

use super::choices::Choices;
use crate::numeric::Overflow;
use crate::prelude::*;
use crate::tiles::Target;
use alloc::collections::BTreeMap;

/// Hands the table of options to a macro, after any rows of the caller's own.
///
/// A row is an option's help, field, default and flag. [`Options`], the stored settings, the command,
/// JavaScript and `<tile-scope>` are all made from it.
#[doc(hidden)]
#[macro_export]
macro_rules! with_options {
    ($define:ident { $($own:tt)* }) => {
        $define! {
            $($own)*
            /// The size of a symbolic dimension; repeatable
            dims: BTreeMap<String, usize> = BTreeMap::new(), "dim NAME=N";
            /// Run the batch in this many equal pieces, in turn
            shards: usize = 1, "shards N";
            /// Stop a loop that would make more trips than this [default: stop after a few seconds' work]
            max_iterations: Option<u64> = None, "max-iterations N";
            /// Convert float weights and activations to float16. Inputs and outputs keep their types
            half: bool = false, "half";
            /// With --half, make NormCE of each layer norm that it accepts: faster, but wrong where a row's mean dwarfs its deviation
            normce: bool = false, "normce";
            /// With --half, give products and convolutions FP8 factors. Only c600 has them
            fp8: bool = false, "fp8";
            /// The share of a tile that a product's temporaries may take, above 0 and at most 1 [default: 0.6]
            available_memory: Option<f64> = None, "available-memory X";
            /// With --half, leave this node, or all nodes of this type, in float; repeatable
            keep_float: Vec<String> = Vec::new(), "keep-float NODE";
            /// Give seeded random data to the inputs that have no value, although others have one
            random_inputs: bool = false, "random-inputs";
            /// Accept TorchScript's tensor constants as they were printed, which may be rounded
            rounded_constants: bool = false, "rounded-constants";
        }
    };
}

macro_rules! options {
    ($(#[doc = $help:literal] $name:ident: $ty:ty = $usual:expr, $flag:literal;)*) => {
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct Options {
            pub target: Target,
            pub overflow: Overflow,
            pub in_place: bool,
            pub gradients: bool,
            /// Whether products of float16 sum in float16.
            pub half_partials: bool,
            /// With a seed, results are rounded to float16 stochastically.
            pub stochastic_seed: Option<u64>,
            /// What is chosen for some nodes. The planners choose the rest.
            pub choices: Choices,
            $(#[doc = $help] pub $name: $ty,)*
        }

        impl Default for Options {
            fn default() -> Self {
                Self {
                    target: Target::default(),
                    overflow: Overflow::default(),
                    in_place: true,
                    gradients: false,
                    half_partials: false,
                    stochastic_seed: None,
                    choices: Choices::new(),
                    $($name: $usual,)*
                }
            }
        }
    };
}

with_options!(options {});
