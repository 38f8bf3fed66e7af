//! ResNet-50 v1.5, with each batch norm folded into the convolution before it.

use super::sizes::Sizes;
use super::sketch::Sketch;

/// The blocks of each stage.
const BLOCKS: [usize; 4] = [3, 4, 6, 3];
const CLASSES: usize = 1000;

fn conv(
    s: &mut Sketch,
    name: &str,
    x: &str,
    [inputs, outputs, kernel, stride]: [usize; 4],
) -> String {
    let weights = s.weight(name, &[outputs, inputs, kernel, kernel]);
    let bias = s.weight(&format!("{name}_bias"), &[outputs]);
    let op = format!("Conv <strides = {:?}, pads = {:?}>", [stride; 2], [kernel / 2; 4]);
    s.op(name, &op, &[x, &weights, &bias])
}

fn conv_and_relu(s: &mut Sketch, name: &str, x: &str, sizes: [usize; 4]) -> String {
    let y = conv(s, name, x, sizes);
    s.op(&format!("{name}_relu"), "Relu", &[&y])
}

pub fn resnet50(Sizes { width, length, .. }: Sizes) -> Sketch {
    let mut sketch = Sketch::default();
    let s = &mut sketch;
    let image = s.input("image", "float", &[3, length, length]);
    s.scope = "stem/".into();
    let mut x = conv_and_relu(s, "conv", &image, [3, width, 7, 2]);
    x = s.op(
        "pool",
        "MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>",
        &[&x],
    );
    let mut channels = width;
    for (stage, blocks) in BLOCKS.into_iter().enumerate() {
        let narrow = width << stage;
        for block in 0..blocks {
            s.scope = format!("stage.{}/block.{block}/", stage + 1);
            let stride = if stage > 0 && block == 0 { 2 } else { 1 };
            let mut y = conv_and_relu(s, "narrow", &x, [channels, narrow, 1, 1]);
            y = conv_and_relu(s, "mix", &y, [narrow, narrow, 3, stride]);
            y = conv(s, "widen", &y, [narrow, 4 * narrow, 1, 1]);
            if block == 0 {
                x = conv(s, "shortcut", &x, [channels, 4 * narrow, 1, stride]);
            }
            y = s.op("sum", "Add", &[&y, &x]);
            x = s.op("relu", "Relu", &[&y]);
            channels = 4 * narrow;
        }
    }
    s.scope = "head/".into();
    x = s.op("pool", "GlobalAveragePool", &[&x]);
    x = s.op("features", "Flatten", &[&x]);
    x = s.linear("classes", &x, [channels, CLASSES], true);
    s.output(&x);
    sketch
}
