//! A product's split as it is typed: `m=8 k=4 n=46`.

use std::collections::BTreeSet;
use tilescope::ProductSplit;
use tilescope_core::diagnostic::joined;

const NAMES: &str = "g, m, k, n, field, kernel, expand, passes and serial";

pub fn split_text(split: &ProductSplit) -> String {
    let ProductSplit { g, m, k, n, field, kernel, expand, passes, serial, .. } = *split;
    let axes = |name: &str, parts: [usize; 3]| {
        let own = &parts[usize::from(parts[0] == 1)..];
        (parts != [1; 3]).then(|| format!("{name}={}", joined(own, "x")))
    };
    let words = [
        (g > 1).then(|| format!("g={g}")),
        Some(format!("m={m} k={k} n={n}")),
        axes("field", field),
        axes("kernel", kernel),
        expand.then(|| "expand".into()),
        (passes > 1).then(|| format!("passes={passes}")),
        serial.map(|axis| format!("serial={axis}")),
    ];
    joined(words.into_iter().flatten(), " ")
}

/// What is left out is not cut. It may also be written as Why lists it: `M/8 K/4 N/46`.
pub fn read_split(text: &str) -> Result<ProductSplit, String> {
    let text = text.to_lowercase();
    let mut words = text.split([' ', ',', '=', '/']).filter(|word| !word.is_empty());
    let mut split = ProductSplit::default();
    let mut seen = BTreeSet::new();
    while let Some(name) = words.next() {
        if !seen.insert(name) {
            return Err(format!("`{name}` is given twice"));
        }
        let mut value = || words.next().ok_or(format!("`{name}` has no value"));
        match name {
            "g" => split.g = count(value()?)?,
            "m" => split.m = count(value()?)?,
            "k" => split.k = count(value()?)?,
            "n" => split.n = count(value()?)?,
            "passes" => split.passes = count(value()?)?,
            "field" => split.field = last_axes(value()?)?,
            "kernel" => split.kernel = last_axes(value()?)?,
            "expand" => split.expand = true,
            "serial" => split.serial = Some(value()?.parse().or(Err("`serial` takes one letter"))?),
            _ => return Err(format!("`{name}` is none of {NAMES}")),
        }
    }
    Ok(split)
}

fn count(word: &str) -> Result<usize, String> {
    word.parse().map_err(|_| format!("`{word}` is not a whole number"))
}

fn last_axes(word: &str) -> Result<[usize; 3], String> {
    let given = word.split(['x', '×']).map(count).collect::<Result<Vec<_>, _>>()?;
    let first = 3_usize.checked_sub(given.len()).ok_or(format!("`{word}` has over three axes"))?;
    let mut parts = [1; 3];
    parts[first..].copy_from_slice(&given);
    Ok(parts)
}
