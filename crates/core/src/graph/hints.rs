//! PopART's attributes, by which a model says where and how a node is to run.

use super::model::{self, AttributeValue};
use crate::prelude::*;

/// As many passes as a planner takes.
const MOST_PASSES: i64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hints {
    pub ipu: Option<u32>,
    pub pipeline_stage: Option<u32>,
    pub available_memory: Option<f64>,
    pub has_half_partials: Option<bool>,
    /// The axis of a matrix product that is taken in turns, and their number.
    pub serial: Option<(char, usize)>,
    pub is_recomputed: Option<bool>,
}

impl Hints {
    pub(super) fn of(node: &model::Node) -> Result<Self> {
        let find = |name: &str| node.attributes.iter().find(|own| own.name == name);
        let wrong = |name: &str, wanted: &str| {
            error!("its `{name}` must be {wanted}").at(find(name).and_then(|own| own.span))
        };
        let count = |name: &str, range: core::ops::RangeInclusive<i64>| match find(name)
            .map(|own| &own.value)
        {
            None => Ok(None),
            Some(&AttributeValue::Int(count)) if range.contains(&count) => Ok(Some(count as u32)),
            _ => Err(wrong(
                name,
                &format!("a whole number from {} to {}", range.start(), range.end()),
            )),
        };
        let word = |name: &str, words: &[&str]| {
            let Some(own) = find(name) else { return Ok(None) };
            let is_it = |word: &&str| matches!(&own.value, AttributeValue::Text(text) if text.eq_ignore_ascii_case(word));
            let wanted = || wrong(name, &format!("one of {}", words.join(", ")));
            words.iter().position(is_it).map(Some).ok_or_else(wanted)
        };

        let available_memory = match find("__available_memory").map(|own| &own.value) {
            None => None,
            // Through its digits, so that 0.4 is not reported as 0.4000000059604645.
            Some(&AttributeValue::Float(share)) if share > 0.0 && share <= 1.0 => {
                share.to_string().parse().ok()
            }
            Some(AttributeValue::Int(1)) => Some(1.0),
            _ => return Err(wrong("__available_memory", "above 0 and at most 1")),
        };
        let modes = ["input_channels", "reducing_dim", "output_channels", "none"];
        let axis =
            word("__serialize_matmul_mode", &modes)?.and_then(|mode| "mkn".chars().nth(mode));
        let factor = count("__serialize_matmul_factor", 0..=i64::from(u32::MAX))?;
        let passes = factor
            .filter(|&factor| factor > 1)
            .map(|factor| i64::from(factor).min(MOST_PASSES) as usize);
        let serial = axis.zip(passes);
        let sums_wide = count("__serialize_matmul_precision", 0..=1)? == Some(1)
            && matches!(serial, Some(('k', _)));
        let partials = word("__partials_type", &["half", "float"])?;
        let recomputing = count("__recompute_output_in_backward_pass", 0..=3)?;
        Ok(Self {
            ipu: count("__ipu_number", 0..=i64::from(crate::limits::IPUS) - 1)?,
            pipeline_stage: count("__pipeline_stage", 0..=i64::from(u16::MAX))?,
            available_memory,
            has_half_partials: if sums_wide { Some(false) } else { partials.map(|word| word == 0) },
            serial,
            is_recomputed: recomputing.filter(|&way| way > 0).map(|way| way > 1),
        })
    }
}
