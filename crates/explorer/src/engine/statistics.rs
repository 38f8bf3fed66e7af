//! A tensor in a few numbers.

use crate::answer::Statistics;

const HISTOGRAM_BINS: usize = 48;

pub fn statistics(values: impl Iterator<Item = f64> + Clone) -> Statistics {
    let mut all = Statistics { histogram: vec![0; HISTOGRAM_BINS], ..Statistics::default() };
    let mut count = 0;
    for value in values.clone() {
        if value.is_finite() {
            let (low, high) = if count == 0 { (value, value) } else { all.range };
            all.range = (low.min(value), high.max(value));
            all.mean += value;
            count += 1;
        }
        all.nans += usize::from(value.is_nan());
        all.infinities += usize::from(value.is_infinite());
    }
    all.mean /= count.max(1) as f64;
    let (low, high) = all.range;
    let scale = HISTOGRAM_BINS as f64 / (high - low);
    let mut sample = Vec::new();
    let sampled = (count / 4096) | 1;
    for (index, value) in values.filter(|value| value.is_finite()).enumerate() {
        all.histogram[(((value - low) * scale) as usize).min(HISTOGRAM_BINS - 1)] += 1;
        if index % sampled == 0 {
            sample.push(value.abs());
        }
    }
    sample.sort_unstable_by(f64::total_cmp);
    let usual = sample.get(sample.len() * 99 / 100).copied().filter(|&usual| usual > 0.0);
    Statistics { usual: usual.unwrap_or(high.max(-low)), ..all }
}

/// How many are not zero, and the largest and the root mean square of those that are finite.
pub fn of_differences(differences: impl Iterator<Item = f32>) -> (usize, f64, f64) {
    let mut differing = 0;
    let mut finite = 0_usize;
    let mut largest = 0.0_f64;
    let mut squares = 0.0;
    for difference in differences.map(f64::from) {
        differing += usize::from(difference != 0.0);
        if difference.is_finite() {
            finite += 1;
            largest = largest.max(difference);
            squares += difference * difference;
        }
    }
    (differing, largest, (squares / finite.max(1) as f64).sqrt())
}
