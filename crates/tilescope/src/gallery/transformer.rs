//! Encoders, and decoders that take one step with a cache.

use super::sizes::Sizes;
use super::sketch::Sketch;

const PATCH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    /// Its norms follow each block, where the others' come before.
    Bert,
    Vit,
    Gpt2,
    Llama,
}

struct Writer {
    sketch: Sketch,
    family: Family,
    sizes: Sizes,
    mask: Option<String>,
    /// The cosines, the sines and the positions.
    rotation: Option<[String; 3]>,
}

impl Writer {
    fn new(family: Family, sizes: Sizes) -> Self {
        let sketch = Sketch::default();
        Self { sketch, family, sizes, mask: None, rotation: None }
    }

    fn head_size(&self) -> usize {
        self.sizes.width / self.sizes.heads
    }

    fn linear(&mut self, name: &str, x: &str, shape: [usize; 2]) -> String {
        self.sketch.linear(name, x, shape, self.family != Family::Llama)
    }

    fn norm(&mut self, x: &str) -> String {
        let s = &mut self.sketch;
        let scale = s.weight("norm", &[self.sizes.width]);
        if self.family == Family::Llama {
            return s.op("norm", "RMSNormalization", &[x, &scale]);
        }
        let bias = s.weight("norm_bias", &[self.sizes.width]);
        s.op("norm", "LayerNormalization", &[x, &scale, &bias])
    }

    fn look_up(&mut self, name: &str, rows: usize, indices: &str) -> String {
        let table = self.sketch.weight(name, &[rows, self.sizes.width]);
        self.sketch.op(name, "Gather", &[&table, indices])
    }

    fn add_mask(&mut self) {
        let s = &mut self.sketch;
        let given = s.input("attention_mask", "int64", &[self.sizes.length]);
        let is_seen = s.op("is_seen", "Cast <to = 9>", &[&given]);
        let choices = [s.number("seen", 0.0), s.number("unseen", -1000.0)];
        let mask = s.op("mask", "Where", &[&is_seen, &choices[0], &choices[1]]);
        let axes = s.sizes("heads_and_queries", &[1, 2]);
        self.mask = Some(s.op("mask_by_head", "Unsqueeze", &[&mask, &axes]));
    }

    fn by_head(&mut self, name: &str, x: &str) -> String {
        let y = self.linear(name, x, [self.sizes.width; 2]);
        let shape = [0, 0, self.sizes.heads, self.head_size()].map(|size| size as i64);
        let s = &mut self.sketch;
        let shape = s.sizes("by_head", &shape);
        let y = s.op(&format!("{name}_cut"), "Reshape", &[&y, &shape]);
        let y = s.op(&format!("{name}_by_head"), "Transpose <perm = [0, 2, 1, 3]>", &[&y]);
        match self.rotation.as_ref().filter(|_| name != "value") {
            Some([cos, sin, positions]) => {
                s.op(&format!("{name}_rotated"), "RotaryEmbedding", &[&y, cos, sin, positions])
            }
            None => y,
        }
    }

    /// The cache stays on the tiles as the weights do, and only its new entry is an output.
    fn cached(&mut self, layer: usize, name: &str, new: String) -> String {
        if matches!(self.family, Family::Bert | Family::Vit) {
            return new;
        }
        let shape = [self.sizes.heads, self.sizes.length - 1, self.head_size()];
        let s = &mut self.sketch;
        let past = s.input(&format!("layer.{layer}/{name}.cache"), "float", &shape);
        s.output(&new);
        s.op(&format!("{name}s"), "Concat <axis = 2>", &[&past, &new])
    }

    fn attention(&mut self, layer: usize, x: &str) -> String {
        let [query, key, value] = ["query", "key", "value"].map(|name| self.by_head(name, x));
        let keys = self.cached(layer, "key", key);
        let values = self.cached(layer, "value", value);
        let scale = 1.0 / (self.head_size() as f32).sqrt();
        let s = &mut self.sketch;
        let scale = s.number("attention_scale", scale);
        let query = s.op("query_scaled", "Mul", &[&query, &scale]);
        let keys = s.op("keys_across", "Transpose <perm = [0, 1, 3, 2]>", &[&keys]);
        let mut y = s.op("scores", "MatMul", &[&query, &keys]);
        if let Some(mask) = &self.mask {
            y = s.op("masked", "Add", &[&y, mask]);
        }
        y = s.op("shares", "Softmax", &[&y]);
        y = s.op("mixed", "MatMul", &[&y, &values]);
        y = s.op("by_token", "Transpose <perm = [0, 2, 1, 3]>", &[&y]);
        let shape = s.sizes("by_token", &[0, 0, self.sizes.width as i64]);
        y = s.op("joined", "Reshape", &[&y, &shape]);
        self.linear("out", &y, [self.sizes.width; 2])
    }

    fn mlp(&mut self, x: &str) -> String {
        let width = self.sizes.width;
        let is_gated = self.family == Family::Llama;
        let hidden = if is_gated { (8 * width / 3).next_multiple_of(256) } else { 4 * width };
        let up = self.linear("up", x, [width, hidden]);
        let activated = if is_gated {
            let gate = self.linear("gate", x, [width, hidden]);
            let s = &mut self.sketch;
            let share = s.op("gate_share", "Sigmoid", &[&gate]);
            let swish = s.op("swish", "Mul", &[&gate, &share]);
            s.op("gated", "Mul", &[&swish, &up])
        } else {
            let op =
                if self.family == Family::Gpt2 { "Gelu <approximate = \"tanh\">" } else { "Gelu" };
            self.sketch.op("gelu", op, &[&up])
        };
        self.linear("down", &activated, [hidden, width])
    }

    fn layers(&mut self, mut x: String) -> String {
        let norms_last = self.family == Family::Bert;
        for layer in 0..self.sizes.layers {
            for block in ["attention", "mlp"] {
                self.sketch.scope = format!("layer.{layer}/{block}/");
                let read = if norms_last { x.clone() } else { self.norm(&x) };
                let y = if block == "mlp" { self.mlp(&read) } else { self.attention(layer, &read) };
                x = self.sketch.op("sum", "Add", &[&y, &x]);
                if norms_last {
                    x = self.norm(&x);
                }
            }
        }
        self.sketch.scope = "head/".into();
        x
    }

    fn finish_decoder(mut self, x: String, words: usize) -> Sketch {
        let x = self.layers(x);
        let x = self.norm(&x);
        let weights = self.sketch.weight("words", &[self.sizes.width, words]);
        self.sketch.scope.clear();
        let logits = self.sketch.op("logits", "MatMul", &[&x, &weights]);
        self.sketch.first_output(&logits);
        self.sketch
    }

    /// Gives the tokens' rows of a table, and their positions.
    fn start_decoder(&mut self, words: usize) -> [String; 2] {
        let [tokens, positions] =
            ["input_ids", "position_ids"].map(|name| self.sketch.input(name, "int64", &[1]));
        self.sketch.scope = "embedding/".into();
        self.add_mask();
        [self.look_up("words", words, &tokens), positions]
    }
}

pub fn bert(sizes: Sizes) -> Sketch {
    let mut w = Writer::new(Family::Bert, sizes);
    let tokens = w.sketch.input("input_ids", "int64", &[sizes.length]);
    w.sketch.scope = "embedding/".into();
    w.add_mask();
    let words = w.look_up("words", 30522, &tokens);
    let positions = w.sketch.weight("positions", &[sizes.length, sizes.width]);
    let x = w.sketch.op("sum", "Add", &[&words, &positions]);
    let x = w.norm(&x);
    let x = w.layers(x);
    w.sketch.output(&x);
    w.sketch
}

/// Without its class token, so the classes come from the mean of the patches.
pub fn vit(sizes: Sizes) -> Sketch {
    let mut w = Writer::new(Family::Vit, sizes);
    let s = &mut w.sketch;
    let image = s.input("image", "float", &[3, sizes.length, sizes.length]);
    s.scope = "embedding/".into();
    let weights = s.weight("patches", &[sizes.width, 3, PATCH, PATCH]);
    let mut x = s.op("patches", &format!("Conv <strides = {:?}>", [PATCH; 2]), &[&image, &weights]);
    let shape = s.sizes("in_a_row", &[0, 0, -1]);
    x = s.op("in_a_row", "Reshape", &[&x, &shape]);
    x = s.op("tokens", "Transpose <perm = [0, 2, 1]>", &[&x]);
    let positions = s.weight("positions", &[(sizes.length / PATCH).pow(2), sizes.width]);
    x = s.op("sum", "Add", &[&x, &positions]);
    x = w.layers(x);
    x = w.norm(&x);
    let axes = w.sketch.sizes("patch_axis", &[1]);
    x = w.sketch.op("mean", "ReduceMean <keepdims = 0>", &[&x, &axes]);
    x = w.linear("classes", &x, [sizes.width, 1000]);
    w.sketch.output(&x);
    w.sketch
}

pub fn gpt2(sizes: Sizes) -> Sketch {
    const WORDS: usize = 50257;
    let mut w = Writer::new(Family::Gpt2, sizes);
    let [words, positions] = w.start_decoder(WORDS);
    let positions = w.look_up("positions", sizes.length.max(1024), &positions);
    let x = w.sketch.op("sum", "Add", &[&words, &positions]);
    w.finish_decoder(x, WORDS)
}

pub fn llama(sizes: Sizes) -> Sketch {
    const WORDS: usize = 32000;
    let mut w = Writer::new(Family::Llama, sizes);
    let [x, positions] = w.start_decoder(WORDS);
    let shape = [sizes.length.max(2), w.head_size() / 2];
    let [cos, sin] = ["cos", "sin"].map(|name| w.sketch.weight(name, &shape));
    w.rotation = Some([cos, sin, positions]);
    w.finish_decoder(x, WORDS)
}
