//! Where an input's values come from.

use super::numerals::{holds, table, typed};
use super::{Readers, is_table};
use crate::images::Preparation;
use crate::{ensure, error};
use serde::{Deserialize, Serialize};
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::Fact;
use tilescope_core::numeric::{Array, DType, Generator, TensorType};
use tilescope_formats::{Files, npy, npz};

/// The generator never gives a normal value further than this from its mean.
const MOST_DEVIATIONS: f64 = 6.8;

/// Its variants are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feed {
    Normal {
        #[serde(with = "as_text")]
        mean: f64,
        #[serde(with = "as_text")]
        deviation: f64,
        seed: u32,
    },
    Uniform {
        #[serde(with = "as_text")]
        low: f64,
        #[serde(with = "as_text")]
        high: f64,
        seed: u32,
    },
    Range {
        #[serde(with = "as_text")]
        start: f64,
        #[serde(with = "as_text")]
        step: f64,
    },
    Constant(#[serde(with = "as_text")] f64),
    Typed(String),
    /// An `.npy` file, a text file of numbers, or the array of the input's name in an `.npz` file.
    File(String),
    /// An array of another name in an `.npz` file.
    Array {
        file: String,
        name: String,
    },
    /// A PNG or JPEG file.
    Image {
        file: String,
        preparation: Preparation,
    },
}

/// By what is stored, so that a feed of NaN equals itself.
impl PartialEq for Feed {
    fn eq(&self, other: &Self) -> bool {
        let bits = |feed: &Self| Vec::from_iter(feed.numbers().iter().map(|own| own.1.to_bits()));
        match (self, other) {
            (Self::Typed(a), Self::Typed(b)) | (Self::File(a), Self::File(b)) => a == b,
            (Self::Array { name: a, .. }, Self::Array { name: b, .. }) => {
                a == b && self.file() == other.file()
            }
            (Self::Image { preparation: a, .. }, Self::Image { preparation: b, .. }) => {
                a == b && self.file() == other.file()
            }
            _ => self.kind() == other.kind() && bits(self) == bits(other),
        }
    }
}

/// JSON has no number for infinity or NaN.
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{value:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// An `.npy` file's one array has an empty name.
pub fn read_arrays(name: &str, bytes: &[u8]) -> Result<Vec<(String, Array)>> {
    let arrays = match super::extension(name).as_str() {
        "npy" => npy::read(bytes).map(|array| vec![(String::new(), array)]),
        _ => npz::read(bytes),
    };
    arrays.map_err(|fault| fault.about(name))
}

impl Feed {
    /// What an input of this type gets when it has no feed.
    pub fn usual(dtype: DType) -> Self {
        if dtype.is_float() {
            Self::Normal { mean: 0.0, deviation: 1.0, seed: 0 }
        } else {
            Self::Uniform { low: 0.0, high: 2.0, seed: 0 }
        }
    }

    /// One of each kind that needs no file, with numbers that suit the type.
    pub fn choices(dtype: DType) -> Vec<Self> {
        let normal = |mean, deviation| Self::Normal { mean, deviation, seed: 0 };
        let uniform = |high| Self::Uniform { low: 0.0, high, seed: 0 };
        let range = Self::Range { start: 0.0, step: 1.0 };
        let mut choices = match dtype {
            DType::Bool => vec![uniform(2.0)],
            _ if dtype.is_float() => vec![normal(0.0, 1.0), uniform(1.0), range],
            _ if dtype.is_signed() => vec![normal(0.0, 10.0), uniform(10.0), range],
            _ => vec![normal(100.0, 10.0), uniform(10.0), range],
        };
        choices.extend([Self::Constant(1.0), Self::Typed(String::new())]);
        choices
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Normal { .. } => "normal",
            Self::Uniform { .. } => "uniform",
            Self::Range { .. } => "range",
            Self::Constant(_) => "constant",
            Self::Typed(_) => "typed in",
            Self::File(_) | Self::Array { .. } => "file",
            Self::Image { .. } => "image",
        }
    }

    pub fn file(&self) -> Option<&str> {
        match self {
            Self::File(file) | Self::Array { file, .. } | Self::Image { file, .. } => Some(file),
            _ => None,
        }
    }

    pub fn preparation(&self) -> Option<&Preparation> {
        if let Self::Image { preparation, .. } = self { Some(preparation) } else { None }
    }

    /// A generator's numbers, each with its name.
    pub fn numbers(&self) -> Vec<(&'static str, f64)> {
        match *self {
            Self::Normal { mean, deviation, seed } => {
                vec![("mean", mean), ("deviation", deviation), ("seed", seed.into())]
            }
            Self::Uniform { low, high, seed } => {
                vec![("from", low), ("below", high), ("seed", seed.into())]
            }
            Self::Range { start, step } => vec![("start", start), ("step", step)],
            Self::Constant(value) => vec![("value", value)],
            _ => Vec::new(),
        }
    }

    /// Sets one of [`Self::numbers`].
    pub fn set_number(&mut self, name: &str, new: f64) {
        match (self, name) {
            (Self::Normal { seed, .. } | Self::Uniform { seed, .. }, "seed") => *seed = new as u32,
            (Self::Normal { mean: number, .. }, "mean")
            | (Self::Normal { deviation: number, .. }, "deviation")
            | (Self::Uniform { low: number, .. }, "from")
            | (Self::Uniform { high: number, .. }, "below")
            | (Self::Range { start: number, .. }, "start")
            | (Self::Range { step: number, .. }, "step")
            | (Self::Constant(number), "value") => *number = new,
            _ => {}
        }
    }

    /// The same values, for an input that was called `old`.
    pub fn after_renaming(self, old: &str) -> Self {
        match self {
            Self::File(file) if super::extension(&file) == "npz" => {
                Self::Array { file, name: old.into() }
            }
            other => other,
        }
    }

    /// Nothing, if the values need a type and shape that are not known.
    pub(super) fn values(
        &self,
        input: &str,
        fact: &Fact,
        files: &dyn Files,
        readers: Readers,
    ) -> Result<Option<Array>> {
        let ty = fact.concrete();
        let (generator, seed) = match *self {
            Self::Normal { mean, deviation, seed } => (Generator::Normal { mean, deviation }, seed),
            Self::Uniform { low, high, seed } => (Generator::Uniform { low, high }, seed),
            Self::Range { start, step } => (Generator::Range { start, step }, 0),
            Self::Constant(value) => (Generator::Constant(value), 0),
            Self::Typed(ref text) => return ty.map(|ty| typed(text, ty)).transpose(),
            Self::File(ref file) if is_table(file) => {
                // The page has made it UTF-8.
                let bytes = files.read(file)?;
                let values = table(&String::from_utf8_lossy(&bytes), fact);
                return values.map(Some).map_err(|fault| fault.about(file));
            }
            Self::Image { ref file, ref preparation } => {
                let values = (readers.image)(&files.read(file)?, preparation, fact);
                return values.map(Some).map_err(|fault| fault.about(file));
            }
            Self::File(ref file) => return array_in(file, input, files).map(Some),
            Self::Array { ref file, ref name } => return array_in(file, name, files).map(Some),
        };
        let Some(ty) = ty else { return Ok(None) };
        self.require_fit(&ty)?;
        Ok(Some(generator.generate(ty, input, seed.into())))
    }

    /// Refuses a generator whose values the type would wrap, cut off or make infinite.
    fn require_fit(&self, ty: &TensorType) -> Result<()> {
        let dtype = ty.dtype;
        let whole = |value: f64| if dtype.is_float() { value } else { value.floor() };
        let ends = match *self {
            Self::Constant(value) => [value; 2],
            Self::Range { start, step } => {
                [start, start + step * ty.elements().saturating_sub(1) as f64].map(whole)
            }
            Self::Normal { mean, .. } if dtype.is_float() => [mean; 2],
            Self::Normal { mean, deviation, .. } => {
                [-MOST_DEVIATIONS, MOST_DEVIATIONS].map(|side| whole(mean + side * deviation))
            }
            Self::Uniform { low, high, .. } if dtype.is_float() => [low, high],
            Self::Uniform { low, high, .. } => {
                let ends = [low.min(high).floor(), low.max(high).ceil() - 1.0];
                ensure!(
                    ends[0] < ends[1],
                    "from {low} to below {high}, every {dtype} would be {}",
                    ends[0]
                );
                ends
            }
            _ => return Ok(()),
        };
        match ends.into_iter().find(|&end| !holds(dtype, end)) {
            Some(end) if matches!(self, Self::Constant(_)) => {
                Err(error!("{end} is not a value of type {dtype}"))
            }
            Some(end) => Err(error!("it reaches {end}, which is not a value of type {dtype}")),
            None => Ok(()),
        }
    }
}

fn array_in(file: &str, name: &str, files: &dyn Files) -> Result<Array> {
    let arrays = read_arrays(file, &files.read(file)?)?;
    let found = arrays.into_iter().find(|(own, _)| own.is_empty() || own == name);
    Ok(found.ok_or_else(|| error!("{file} has no array `{name}`"))?.1)
}
