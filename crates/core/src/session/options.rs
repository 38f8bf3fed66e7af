//! What a user can ask of the compiler.

use crate::limits;
use crate::numeric::{Array, Overflow};
use crate::prelude::*;
use crate::tiles::{NodeChoice, Target};
use alloc::collections::BTreeMap;
use wildcard::Wildcard;

/// Values by name.
pub type Inputs = BTreeMap<String, Array>;

/// By the names of a model's nodes, inputs and weights.
pub type Choices = BTreeMap<String, NodeChoice>;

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
            /// Send this many micro-batches, each of the model's own batch, through the IPUs. Given values hold them all
            pipeline: usize = 1, "pipeline G";
            /// With --grad and --pipeline, stash only each stage's inputs, and make the rest again
            recompute: bool = false, "recompute";
            /// Share the batch between this many copies of the model, each on its own IPUs
            replicas: u32 = 1, "replicas R";
            /// Cut each layer over this many IPUs
            tensor_parallel: u32 = 1, "tensor-parallel N";
            /// Inputs whose names match this pattern, in which * stands for any text, are weights; repeatable
            weights: Vec<String> = Vec::new(), "weights PATTERN";
            /// The seed of stochastic rounding, and of a search
            seed: u64 = 0, "seed N";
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
            /// Whether results are rounded to float16 stochastically.
            pub stochastic: bool,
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
                    stochastic: false,
                    choices: Choices::new(),
                    $($name: $usual,)*
                }
            }
        }
    };
}

with_options!(options {});

impl Options {
    /// Refuses what is wrong for any model and any target.
    pub(super) fn check(&self) -> Result<()> {
        let counts = [
            ("shards", self.shards),
            ("pipeline", self.pipeline),
            ("replicas", self.replicas as usize),
            ("tensor-parallel", self.tensor_parallel as usize),
        ];
        for (name, count) in counts {
            ensure!(count > 0, "`{name}` is 0, but must be 1 or more");
        }
        let most = limits::MICRO_BATCHES;
        ensure!(
            self.pipeline <= most,
            "{} micro-batches is past the limit of {most}",
            self.pipeline
        );
        let ranks = u64::from(self.replicas) * u64::from(self.tensor_parallel);
        let most = limits::IPUS;
        ensure!(
            ranks <= most.into(),
            "the replicas and their parts take {ranks} IPUs, which is past the limit of {most}"
        );
        if self.shards > 1 && self.replicas > 1 {
            let fault = error!("a batch cannot be cut both in shards and between replicas");
            return Err(fault.with_hint("give each replica its work in turns with --pipeline"));
        }
        Ok(())
    }

    /// How many IPUs do the same ops at once.
    #[doc(hidden)]
    pub fn ranks(&self) -> u32 {
        self.replicas.saturating_mul(self.tensor_parallel).max(1)
    }

    /// The IPUs that remain for layers to be dealt to.
    pub(super) fn stages(&self) -> Result<u32> {
        let ipus = self.target.ipus();
        let ranks = self.ranks();
        if ipus.is_multiple_of(ranks) {
            return Ok(ipus / ranks);
        }
        let Self { replicas, tensor_parallel, .. } = self;
        let fault = error!(
            "`replicas` is {replicas} and `tensor-parallel` is {tensor_parallel}, so the IPUs must be a multiple of {ranks}, not {ipus}"
        );
        Err(fault.with_hint(format!("use --ipus {}", ipus.next_multiple_of(ranks))))
    }

    #[doc(hidden)]
    pub fn is_weight(&self, input: &str) -> bool {
        self.weights.iter().any(|pattern| matches(pattern, input))
    }
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    Wildcard::new(pattern.as_bytes()).is_ok_and(|pattern| pattern.is_match(name.as_bytes()))
}
