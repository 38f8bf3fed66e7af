//! Numbers and messages, as the page writes them.

pub use tilescope_core::diagnostic::{byte_size, counted};
use yew::prelude::*;

/// With thousands set apart: 12,345.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn whole_number(text: &str) -> Option<u32> {
    let number: f64 = text.trim().parse().ok()?;
    (f64::from(number as u32) == number).then_some(number as u32)
}

pub fn read_count(text: &str) -> Result<u32, String> {
    whole_number(text).ok_or(format!("`{text}` is not a whole number"))
}

/// Names with commas between them.
pub fn listed_names(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// Three significant digits.
pub fn short(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if (1e-3..1e5).contains(&size) => {
            let decimals = (2.0 - size.log10().floor()).max(0.0) as usize;
            let text = format!("{value:.decimals$}");
            if decimals > 0 {
                text.trim_end_matches('0').trim_end_matches('.').into()
            } else {
                text
            }
        }
        _ => format!("{value:.2e}"),
    }
}

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|&(size, _)| seconds >= size).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", short(seconds / size))
}

/// A message, with what stands between backquotes set as code. It stays text.
pub fn prose(message: &str) -> Html {
    let part = |(index, text): (usize, &str)| {
        if index % 2 == 1 {
            html! { <code>{text}</code> }
        } else {
            html! { {text} }
        }
    };
    message.split('`').enumerate().map(part).collect()
}
