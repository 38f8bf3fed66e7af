//! Makes an input's values from a PNG or JPEG file, alike for the page, the command and JavaScript.

mod axes;
mod classes;
mod decode;
mod preparation;
mod tensor;

pub use axes::Axes;
pub use classes::best_classes;
pub use preparation::{Fit, Preparation, SCALINGS, Scaling};
pub use tensor::{input_type, read};
