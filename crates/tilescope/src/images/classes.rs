//! What a classifier makes of an image.

use tilescope_core::numeric::Array;

const FEWEST_CLASSES: usize = 10;
const SHOWN: usize = 5;

/// The indices of the five largest scores, best first. Nothing, unless it is one row of scores, such as `[1, 1000]`.
pub fn best_classes(scores: &Array) -> Vec<usize> {
    let is_row = scores.shape().get(1) == Some(&scores.len());
    if !is_row || scores.len() < FEWEST_CLASSES || !scores.dtype().is_float() {
        return Vec::new();
    }
    let score = |class: usize| scores.get(class).real();
    let mut best = Vec::new();
    for class in (0..scores.len()).filter(|&class| !score(class).is_nan()) {
        best.insert(best.partition_point(|&other| score(other) >= score(class)), class);
        best.truncate(SHOWN);
    }
    best
}
