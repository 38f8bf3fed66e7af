//! Colour scales that hold up under colour blindness.

pub type Rgb = [u8; 3];

/// No scale below has a yellow or a black, so these two stand out.
pub const NAN: Rgb = [255, 221, 0];
pub const INFINITE: Rgb = [0, 0, 0];

/// Okabe and Ito's colours, and Paul Tol's, in an order that sets neighbours apart.
const DISTINCT: [Rgb; 9] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [86, 180, 233],
    [213, 94, 0],
    [51, 34, 136],
    [221, 204, 119],
    [136, 34, 85],
];

pub fn distinct(index: usize) -> Rgb {
    DISTINCT[index % DISTINCT.len()]
}

fn along(gradient: colorous::Gradient, share: f64) -> Rgb {
    gradient.eval_continuous(if share.is_nan() { 0.5 } else { share }).as_array()
}

/// Blue below the middle, and red above it.
pub fn diverging(share: f64) -> Rgb {
    along(colorous::RED_BLUE, 0.95 - 0.9 * share.clamp(0.0, 1.0))
}

pub fn amount(share: f64) -> Rgb {
    along(colorous::BLUES, 0.1 + 0.8 * share.clamp(0.0, 1.0))
}

pub fn harm(share: f64) -> Rgb {
    along(colorous::REDS, 0.9 * share.clamp(0.0, 1.0))
}

pub fn css([red, green, blue]: Rgb) -> String {
    format!("rgb({red},{green},{blue})")
}

/// Black or white, whichever reads better on a colour.
pub fn ink_on([red, green, blue]: Rgb) -> &'static str {
    if 3 * u32::from(red) + 6 * u32::from(green) + u32::from(blue) > 1300 { "#000" } else { "#fff" }
}
