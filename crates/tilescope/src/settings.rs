//! The options as a user gives them, made from the compiler's table of them.

use crate::setting::Entry;
use crate::{Choices, Options, error};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilescope_core::diagnostic::{Result, joined};
use tilescope_core::numeric::Overflow;
use tilescope_core::tiles::Target;
use tilescope_core::with_options;

macro_rules! settings {
    ($(#[doc = $help:literal] $name:ident: $ty:ty = $usual:expr, $flag:literal;)*) => {
        /// The options as a user gives them, on the command line or from JavaScript: not yet checked.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct Settings {
            $(#[doc = $help] pub $name: $ty,)*
            /// What is chosen for some nodes, as in a report. The planners choose the rest.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub choices: Choices,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $usual,)* choices: Choices::new() }
            }
        }

        impl Settings {
            /// Each that can be said in words, as a flag or an attribute says it.
            #[doc(hidden)]
            pub fn entries(&mut self) -> Vec<Entry<'_>> {
                vec![$(Entry::new(stringify!($name), $flag, $help, &mut self.$name),)*]
            }
        }
    };
}

// These rows are checked or turned round on their way to the compiler. The rest go as they are.
with_options!(settings {
    /// mk1, mk2, bow or c600
    target: String = Target::default().chip().name.into(), "target NAME";
    /// Tiles on each IPU [default: the target's]
    tiles: Option<u32> = None, "tiles N";
    /// Number of IPUs
    ipus: u32 = 1, "ipus N";
    /// What float16 and FP8 overflow gives: nan, saturate or inf
    overflow: String = Overflow::default().name().into(), "overflow MODE";
    /// The partial sums of float16 products and convolutions: float, or half for twice the rate
    partials: String = "float".into(), "partials TYPE";
    /// How results are rounded to float16: nearest or stochastic
    rounding: String = "nearest".into(), "rounding MODE";
    /// Also compute gradients: input grad:Y seeds output Y, and grad:X is returned for input X
    grad: bool = false, "grad";
    /// Leave every op out of place
    no_inplace: bool = false, "no-inplace";
});

macro_rules! pass_on {
    ($(#[doc = $help:literal] $name:ident: $ty:ty = $usual:expr, $flag:literal;)*) => {
        fn pass_on(settings: &Settings, options: &mut Options) {
            $(options.$name.clone_from(&settings.$name);)*
        }
    };
}

with_options!(pass_on {});

/// The place of a word among those that a setting takes.
fn place(setting: &str, word: &str, words: &[&str]) -> Result<usize> {
    words.iter().position(|own| *own == word).ok_or_else(|| {
        error!("unknown {setting} `{word}`")
            .with_hint(format!("it must be one of {}", joined(words, ", ")))
    })
}

impl Settings {
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.target = Target::new(&self.target, self.ipus, self.tiles)?;
        let modes = Overflow::ALL.map(Overflow::name);
        options.overflow = Overflow::ALL[place("overflow mode", &self.overflow, &modes)?];
        options.half_partials = place("type of partials", &self.partials, &["float", "half"])? == 1;
        options.stochastic =
            place("rounding mode", &self.rounding, &["nearest", "stochastic"])? == 1;
        options.in_place = !self.no_inplace;
        options.gradients = self.grad;
        options.choices = self.choices.clone();
        pass_on(self, &mut options);
        Ok(options)
    }
}
