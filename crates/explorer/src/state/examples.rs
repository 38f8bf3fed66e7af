//! The small examples. Each model's text is in `static/examples`.

use crate::ask::{Colour, Drawer, Feed, Project};
use tilescope::Settings;
use tilescope_formats::{onnx_text, torchscript};

pub struct Example {
    pub title: &'static str,
    /// What to look at, and what to try.
    pub guide: &'static str,
    pub text: &'static str,
    tiles: u32,
    prepare: fn(&mut Project),
    pub tensor: &'static str,
    pub colour: Colour,
    pub drawer: Drawer,
    /// A loop that is too wide to read when it is open.
    pub folded: Option<&'static str>,
}

impl Example {
    /// Its attachments' keys are their paths on the site.
    pub fn project(&self) -> Project {
        let mut settings = Settings::default();
        settings.tiles = Some(self.tiles);
        let mut project = Project { text: self.text.into(), settings, ..Project::default() };
        (self.prepare)(&mut project);
        project
    }

    /// Whether a text is still this model, perhaps edited, so that the guide applies to it.
    pub(super) fn is_in(&self, text: &str) -> bool {
        if torchscript::is_torchscript(self.text) {
            let kept = self.text.lines().filter(|line| text.contains(line.trim())).count();
            return 2 * kept > self.text.lines().count();
        }
        let own = onnx_text::read_outline(self.text).model.graph;
        let parsed = onnx_text::read_outline(text);
        let graph = &parsed.model.graph;
        // A fault may hide the name, or the ops.
        let is_named = graph.name == own.name
            || (graph.name.is_empty() && parsed.has_errors() && text.contains(&own.name));
        let shares_an_op = own.nodes.iter().any(|node| text.contains(&node.op_type));
        is_named && (shares_an_op || own.nodes.is_empty())
    }
}

fn feed(project: &mut Project, name: &str, feed: Feed) {
    project.inputs.insert(name.into(), feed);
}

fn plain_norm(project: &mut Project) {
    feed(project, "scale", Feed::Constant(1.0));
    feed(project, "bias", Feed::Constant(0.0));
}

macro_rules! model {
    ($name:literal) => {
        include_str!(concat!("../../../../static/examples/", $name, ".onnxtxt"))
    };
}

macro_rules! cpp {
    ($name:literal) => {
        include_str!(concat!("../../../../static/examples/", $name, ".cpp"))
    };
}

macro_rules! script {
    ($name:literal) => {
        include_str!(concat!("../../../../static/examples/", $name, ".torchscript"))
    };
}

const BLANK: Example = Example {
    title: "Start from nothing",
    guide: "Choose Add op, and drag from the dot under one box to a dot above another to connect them. Or write the same graph in the Text tab.",
    text: model!("blank"),
    tiles: 8,
    prepare: |_| {},
    tensor: "",
    colour: Colour::Value,
    drawer: Drawer::Timeline,
    folded: None,
};

pub const EXAMPLES: &[Example] = &[
    Example {
        title: "NormCE over many rows",
        guide: "An IPU is many small processors, called tiles, and each sees only its own memory. Here 32 real GPT-2 activations are dealt to tiles, row by row, and normalised there. Drag the Tiles slider, colour the tensor by tile, and step through the timeline.",
        text: model!("normce-rows"),
        tiles: 12,
        prepare: |project| {
            project.files.insert("gpt2_ln1.npz".into(), "examples/gpt2_ln1.npz".into());
            ["x", "scale", "bias"]
                .into_iter()
                .for_each(|name| feed(project, name, Feed::File("gpt2_ln1.npz".into())));
        },
        ..BLANK
    },
    Example {
        title: "A transformer block",
        guide: "Attention and a feed-forward net, folded by name: open a box with its +. Costs says where the cycles go, and Why how each product is cut over the tiles. The Precision tab ranks the ops by the error that float16 adds. Under the model, Precision turns on Half, and then NormCE.",
        text: model!("transformer"),
        tiles: 64,
        prepare: |project| {
            for name in ["attention/w_qkv", "attention/w_out", "mlp/w_up", "mlp/w_down"] {
                feed(project, name, Feed::Normal { mean: 0.0, deviation: 0.125, seed: 0 });
            }
            for norm in ["norm1", "norm2"] {
                feed(project, &format!("{norm}/scale"), Feed::Constant(1.0));
                feed(project, &format!("{norm}/bias"), Feed::Constant(0.0));
            }
        },
        tensor: "attention/shares",
        drawer: Drawer::Costs,
        ..BLANK
    },
    Example {
        title: "Halos of a convolution",
        guide: "Each tile convolves one patch of the image, and needs a rim of its neighbours' pixels: the halo. Drag across a whole patch: the chip frames the tiles that send its halo, and the small picture of image shows its receptive field. Then drop a photograph on the page, and colour by Value to see its edges.",
        text: model!("halos"),
        tiles: 16,
        tensor: "edges",
        colour: Colour::Tile,
        drawer: Drawer::Why,
        ..BLANK
    },
    Example {
        title: "NormCE over one row",
        guide: "A single row stays spread over the tiles: each sums its own part, and only the partial sums travel. The Sweep compares this with the other two strategies. Select the op and change its strategy to see the layout change.",
        text: model!("normce-one-row"),
        tiles: 16,
        prepare: plain_norm,
        colour: Colour::Tile,
        drawer: Drawer::Sweep,
        ..BLANK
    },
    Example {
        title: "NormCE after a matmul",
        guide: "The matmul leaves h in blocks, but the norm needs whole rows, so nearly everything is exchanged. Compare the tiles of h and y, and read Why. Pin the result, then set fwd_after_matmul to 0 to see what the remap costs.",
        text: model!("normce-after-matmul"),
        tiles: 256,
        prepare: plain_norm,
        tensor: "h",
        colour: Colour::Tile,
        drawer: Drawer::Why,
        folded: None,
    },
    Example {
        title: "NormCE with a large mean",
        guide: "NormCE squares a mean that it has rounded to float16, so a mean of 100 ruins the variance of many rows. Compare the errors of y and stable. In Inputs, lower the mean of x to 10, then to 1.",
        text: model!("normce-large-mean"),
        tiles: 16,
        prepare: |project| {
            plain_norm(project);
            feed(project, "x", Feed::Normal { mean: 100.0, deviation: 1.0, seed: 0 });
        },
        colour: Colour::Error,
        drawer: Drawer::Problems,
        ..BLANK
    },
    Example {
        title: "Concat in place",
        guide: "In place, Concat is only a view: every element stays on its tile, and the timeline has no step for it. Drag across joined to see where its parts come from. Then turn In place off under Choices, and a copy appears.",
        text: model!("concat"),
        tensor: "joined",
        colour: Colour::Tile,
        ..BLANK
    },
    Example {
        title: "Concat that must copy",
        guide: "Add wants to overwrite joined, but joined shows each element of x twice, so Concat has to copy. Why gives the refusal. Select a region of x, and both of its places light up.",
        text: model!("concat-copy"),
        tensor: "x",
        drawer: Drawer::Why,
        ..BLANK
    },
    Example {
        title: "Split",
        guide: "Split becomes two slices, both views of x. Each tile holds whole rows, so it has both halves and nothing is exchanged. Change the axis to 0, and half of the data must travel.",
        text: model!("split"),
        tensor: "gate",
        colour: Colour::Tile,
        ..BLANK
    },
    Example {
        title: "Too large for float16",
        guide: "Float16 ends at 65,504, so the larger products become NaN, drawn in yellow. Problems names the op and the value. Click “keep it in float”, and they come back.",
        text: model!("half-overflow"),
        prepare: |project| {
            project.settings.half = true;
            feed(project, "price", Feed::Range { start: 100.0, step: 1.0 });
            feed(project, "count", Feed::Uniform { low: 100.0, high: 300.0, seed: 0 });
        },
        drawer: Drawer::Problems,
        ..BLANK
    },
    Example {
        title: "FP8",
        guide: "Eight bits keep about one decimal digit, so the error grows with each value. Zoom into q to see how few numbers there are. Raise up to 7 and lower down to -7 until values overflow, then try the overflow modes.",
        text: model!("fp8"),
        prepare: |project| project.settings.target = "c600".into(),
        colour: Colour::Error,
        ..BLANK
    },
    Example {
        title: "A gradient",
        guide: "With Gradients on, the compiler adds the backward pass, and each input gets a gradient. Tick After rewrites to see it, with a ConcatGrad for each part. Set shards to 4 under Parallelism, and watch memory over time.",
        text: model!("gradient"),
        prepare: |project| {
            project.settings.grad = true;
            project.settings.dims.insert("batch".into(), 128);
            feed(project, "w", Feed::Normal { mean: 0.0, deviation: 0.2, seed: 0 });
        },
        tensor: "grad:w",
        ..BLANK
    },
    Example {
        title: "A tile that overflows",
        guide: "The scores do not fit in four tiles, and Problems says what fills the worst one. The Sweep marks the least count that fits: click it. Or keep four tiles, and set shards to 4 under Parallelism.",
        text: model!("overflow"),
        tiles: 4,
        prepare: |project| project.settings.dims.extend([("batch".into(), 512)]),
        tensor: "s",
        drawer: Drawer::Problems,
        ..BLANK
    },
    Example {
        title: "A counted loop",
        guide: "This is the text that PyTorch prints for a scripted function. Its loop is planned once, and runs on the tiles. Step through the trips under the timeline, and watch the hot spot drift and spread. Change n under Inputs, and the cycles follow.",
        text: script!("counted-loop"),
        prepare: |project| feed(project, "n", Feed::Constant(24.0)),
        ..BLANK
    },
    Example {
        title: "Newton's iteration",
        guide: "The loop goes on until every square root is close enough, so only a run can count its trips. Before each, one tile tests the worst error and tells all the others. Step through the trips, then lower tol under Inputs and see how few more it takes.",
        text: script!("newton"),
        folded: Some("%x"),
        prepare: |project| {
            feed(project, "a", Feed::Range { start: 1.0, step: 1.0 });
            feed(project, "tol", Feed::Constant(1e-3));
        },
        ..BLANK
    },
    Example {
        title: "A recurrent net",
        guide: "Each trip reads one row of x with a dynamic slice, and appends its state to a list, which becomes a buffer that a dynamic update fills. Step through the trips to watch the rows arrive, and read Why to see how the buffer is laid out.",
        text: script!("recurrent"),
        folded: Some("%h"),
        prepare: |project| {
            ["w_in", "w_rec"].into_iter().for_each(|name| {
                feed(project, name, Feed::Normal { mean: 0.0, deviation: 0.2, seed: 0 })
            })
        },
        ..BLANK
    },
    Example {
        title: "Your own vertex",
        guide: "The C++ is compiled here as you type, and one Arange runs on each of four tiles. Below are its cycles by line, and what each tile printed. Try writing to out[16], or taking out the assignment.",
        text: model!("arange"),
        prepare: |project| {
            project.codelets = cpp!("arange").into();
            feed(project, "step", Feed::Range { start: 0.5, step: 0.5 });
        },
        drawer: Drawer::Vertices,
        ..BLANK
    },
    Example {
        title: "Six workers",
        guide: "A MultiVertex runs on all six workers of a tile at once, and the colours show who wrote what. Start the loop at 0, not at worker, and see what the checker says.",
        text: model!("workers"),
        prepare: |project| project.codelets = cpp!("workers").into(),
        colour: Colour::Worker,
        drawer: Drawer::Vertices,
        ..BLANK
    },
    Example {
        title: "Find the race",
        guide: "This vertex is wrong, and a chip would say nothing. A tile stores whole 32-bit words, so two workers that write neighbouring halves can undo each other's work. Mend it by changing one number.",
        text: model!("race"),
        prepare: |project| project.codelets = cpp!("race").into(),
        drawer: Drawer::Problems,
        ..BLANK
    },
    Example {
        title: "Heat on a plate",
        guide: "Each tile has a block of the plate, and before every trip its neighbours send it a halo one element wide. Step through the trips to watch the heat spread, and stop at the Spread step to see the halos on the chip. Drag the Tiles slider, or set border_now to \"wrap\".",
        text: model!("heat"),
        tiles: 16,
        prepare: |project| {
            project.codelets = cpp!("heat").into();
            feed(project, "hot", Feed::Constant(100.0));
            feed(project, "trips", Feed::Constant(40.0));
        },
        ..BLANK
    },
    Example {
        title: "A histogram",
        guide: "The samples are dealt to all tiles, and each counts its own into 24 bins. Only those counts travel, to be summed. Drag the Tiles slider: the counting gets shorter, and the summing longer. The Sweep shows where more tiles stop paying.",
        text: model!("histogram"),
        tiles: 12,
        prepare: |project| project.codelets = cpp!("histogram").into(),
        ..BLANK
    },
    BLANK,
];
