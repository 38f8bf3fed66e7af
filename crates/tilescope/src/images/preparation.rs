//! How an image is fitted to an input, and how its pixels become numbers.

use crate::{Result, ensure, error};
use serde::{Deserialize, Serialize};
use std::fmt;
use tilescope_core::diagnostic::joined;
use tilescope_core::numeric::DType;

/// Those that are offered by name. Any other `LOW..HIGH` is taken too.
pub const SCALINGS: [&str; 4] = ["imagenet", "0..1", "-1..1", "0..255"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "command", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Fit {
    #[default]
    Crop,
    Stretch,
}

// Its fields are part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "command", derive(clap::Args))]
#[serde(default)]
pub struct Preparation {
    /// What black and white become, as in 0..1 or -1..1; or imagenet [default: by the input's type and channels]
    #[cfg_attr(
        feature = "command",
        arg(long = "image-scaling", value_name = "LOW..HIGH", allow_hyphen_values = true)
    )]
    pub scaling: Option<String>,
    /// What is then subtracted: one number, or those of red, green and blue
    #[cfg_attr(
        feature = "command",
        arg(
            long = "image-mean",
            value_name = "R,G,B",
            value_delimiter = ',',
            allow_hyphen_values = true
        )
    )]
    pub mean: Vec<f64>,
    /// What that is then divided by
    #[cfg_attr(
        feature = "command",
        arg(long = "image-deviation", value_name = "R,G,B", value_delimiter = ',')
    )]
    pub deviation: Vec<f64>,
    /// Whether an image of other proportions is cropped to its centre, or stretched
    #[cfg_attr(
        feature = "command",
        arg(long = "image-fit", value_name = "FIT", default_value = "crop")
    )]
    pub fit: Fit,
    /// Give an image's channels as blue, green and red
    #[cfg_attr(feature = "command", arg(long = "image-bgr"))]
    pub bgr: bool,
}

/// A pixel goes from `range`'s start at black to its end at white. Then it loses the mean, and is
/// divided by the deviation. Each of those is one number, or those of red, green and blue.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub range: [f64; 2],
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
}

impl Scaling {
    pub fn named(name: &str) -> Result<Self> {
        if name.trim().eq_ignore_ascii_case("imagenet") {
            let mean = vec![0.485, 0.456, 0.406];
            return Ok(Self { range: [0.0, 1.0], mean, deviation: vec![0.229, 0.224, 0.225] });
        }
        let number = |text: &str| text.trim().parse().ok().filter(|own: &f64| own.is_finite());
        let range =
            name.split_once("..").and_then(|(low, high)| Some([number(low)?, number(high)?]));
        let range = range.filter(|[low, high]| low != high).ok_or_else(|| {
            error!("`{name}` is no scaling of an image")
                .with_hint("give `imagenet`, or what black and white become, as in 0..1 or -1..1")
        })?;
        Ok(Self { range, mean: vec![0.0], deviation: vec![1.0] })
    }

    /// Of red, green, blue or alpha, from 0 at black to 1 at white. Alpha is only spread over the range.
    pub fn value(&self, colour: usize, level: f64) -> f64 {
        let [low, high] = self.range;
        let spread = low + level * (high - low);
        let own = |numbers: &[f64]| numbers[colour % numbers.len()];
        if colour == 3 { spread } else { (spread - own(&self.mean)) / own(&self.deviation) }
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "scaled to {}..{}", self.range[0], self.range[1])?;
        if self.mean != [0.0] {
            write!(f, ", less {}", joined(&self.mean, " "))?;
        }
        if self.deviation != [1.0] {
            write!(f, ", over {}", joined(&self.deviation, " "))?;
        }
        Ok(())
    }
}

impl Preparation {
    /// The one that it names, or else what most models with such an input were trained on.
    pub fn scaling_name(&self, dtype: DType, channels: usize) -> &str {
        self.scaling.as_deref().unwrap_or(match dtype {
            DType::I8 => "-128..127",
            DType::Bool => "0..1",
            _ if !dtype.is_float() => "0..255",
            _ if channels == 3 => "imagenet",
            _ => "0..1",
        })
    }

    pub fn scaling(&self, dtype: DType, channels: usize) -> Result<Scaling> {
        let mut scaling = Scaling::named(self.scaling_name(dtype, channels))?;
        let parts = [
            ("mean", &self.mean, &mut scaling.mean),
            ("deviation", &self.deviation, &mut scaling.deviation),
        ];
        for (name, given, numbers) in parts {
            if !given.is_empty() {
                numbers.clone_from(given);
            }
            let count = numbers.len();
            let wanted = if channels == 1 { "a grey image takes 1" } else { "it takes 1 or 3" };
            ensure!(
                count == 1 || (count == 3 && channels > 1),
                "the {name} has {count} numbers, but {wanted}"
            );
            ensure!(numbers.iter().all(|own| own.is_finite()), "the {name} must be finite");
        }
        ensure!(scaling.deviation.iter().all(|&own| own > 0.0), "the deviation must be above 0");
        Ok(scaling)
    }

    /// Which of red, green, blue and alpha a channel holds, and so too which channel holds a colour.
    pub fn colour_of(&self, channel: usize, channels: usize) -> usize {
        if self.bgr && channels >= 3 && channel < 3 { 2 - channel } else { channel }
    }
}
