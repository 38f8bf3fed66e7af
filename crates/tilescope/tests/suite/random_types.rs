//! Random graphs of any element type, rank and family of op, on several IPUs and in shards, against the
//! graph as it was read. Every value is a small whole number, so the results must be equal.

use proptest::prelude::*;
use tilescope::numeric::{DType, Overflow, TensorType};
use tilescope::{Inputs, Options, Source, Target};
use tilescope_core::diagnostic::Diagnostic;
use tilescope_core::numeric::Array;
use tilescope_core::ops;
use tilescope_core::session::{Reference, infer_shapes};

/// `$a`, `$b` and `$c` are earlier values, `$axis` is an axis of `$a`, and `$` alone is the result.
/// Their types are left to chance: a node that does not suit them is dropped.
const NODES: &[&str] = &[
    "$ = Abs ($a)",
    "$ = Neg ($a)",
    "$ = Sign ($a)",
    "$ = Relu ($a)",
    "$ = Not ($a)",
    "$ = Add ($a, $b)",
    "$ = Sub ($a, $b)",
    "$ = Mul ($a, $b)",
    "$ = Max ($a, $b, $c)",
    "$ = Sum ($a, $b, $c)",
    "$ = Xor ($a, $b)",
    "$ = BitwiseAnd ($a, $b)",
    "$ = Equal ($a, $b)",
    "$ = CastLike ($a, $b)",
    "$t = Less ($a, $b) $ = Where ($t, $c, $a)",
    "$ = Transpose ($a)",
    "$ = Transpose <perm = $swap> ($a)",
    "$ = Flatten <axis = $axis> ($a)",
    "$ = Concat <axis = $axis> ($a, $b, $a)",
    "$t, $ = Split <axis = $axis, num_outputs = 2> ($a)",
    "$ = Unsqueeze ($a, $axes)",
    "$ = Squeeze ($a)",
    "$t = Shape ($b) $ = Expand ($a, $t)",
    "$t = Shape ($b) $ = Reshape ($a, $t)",
    "$ = Slice ($a, one, many, $axes, two)",
    "$ = Slice ($a, many, far_back, $axes, back)",
    "$ = Pad ($a, margins, \"\", $axes)",
    "$ = Pad <mode = \"edge\"> ($a, margins, \"\", $axes)",
    "$ = Trilu ($a)",
    "$ = Gather <axis = $axis> ($a, picks)",
    "$t = Cast <to = 7> ($b) $ = Gather <axis = $axis> ($a, $t)",
    "$t = ArgMax <axis = $axis> ($a) $ = GatherElements <axis = $axis> ($a, $t)",
    "$t = Cast <to = 7> ($a) $ = ScatterElements <axis = $axis, reduction = \"add\"> ($a, $t, $a)",
    "$ = ReduceSum ($a, $axes)",
    "$ = ReduceSumSquare <keepdims = 0> ($a, $axes)",
    "$ = ReduceMax <keepdims = 0> ($a, $axes)",
    "$ = ReduceMin ($a)",
    "$ = ArgMax <axis = $axis, keepdims = 0> ($a)",
    "$t = Squeeze ($axes) $ = CumSum ($a, $t)",
    "$ = MatMul ($a, $b)",
    "$t = Transpose <perm = $swap> ($b) $ = MatMul ($a, $t)",
    "$ = Gemm <transB = 1> ($a, $b)",
    "$t = Transpose <perm = $swap> ($b) $ = MatMulInteger ($a, $t)",
    "$ = Loop (trips, \"\", $a) <body = trip ($i, $go, $s) => ($go, $t) { $t = Add ($s, $a) }>",
    "$t, $ = Loop (trips, \"\", $a) <body = trip ($i, $go, $s) => ($go, $n, $s) { $n = Max ($s, $b) }>",
    "$m = ReduceMax <keepdims = 0> ($b) $t = Cast <to = 9> ($m)
     $ = If ($t) <then_branch = yes () => ($a) {}, else_branch = no () => ($n) { $n = Abs ($a) }>",
];

const CONSTANTS: &str = "int64[1] one = {1}, int64[1] two = {2}, int64[1] many = {99}, int64[1] back = {-1},
    int64[1] far_back = {-99}, int64[2] margins = {1, 2}, int64[3] picks = {-1, 0, -1}, int64 trips = {2}";

struct Draft {
    inputs: Vec<Array>,
    /// The inputs, and then each node's result as the reference gives it.
    values: Vec<Array>,
    body: String,
}

impl Draft {
    fn text(&self, body: &str, outputs: std::ops::Range<usize>) -> String {
        let declared = |(index, input): (usize, &Array)| {
            let rest: String = input.shape()[1..].iter().map(|size| format!(", {size}")).collect();
            format!("{}[batch{rest}] v{index}", input.dtype())
        };
        let inputs: Vec<_> = self.inputs.iter().enumerate().map(declared).collect();
        let outputs: Vec<_> = outputs.map(|index| format!("v{index}")).collect();
        format!("g ({}) => ({}) <{CONSTANTS}> {{\n{body}}}", inputs.join(", "), outputs.join(", "))
    }

    fn given(&self) -> Inputs {
        (0..).zip(&self.inputs).map(|(index, input)| (format!("v{index}"), input.clone())).collect()
    }

    /// The graph's one output, if the graph is valid and that output's type holds it exactly.
    fn evaluate(&self, text: &str) -> Option<Array> {
        let model =
            Source::from_text(text).unwrap_or_else(|fault| panic!("{fault} in {text}")).model.0;
        let (graph, faults) =
            infer_shapes(&model, &ops::registry(), &Options::default(), &self.given());
        if faults.iter().any(Diagnostic::is_error) {
            return None;
        }
        let output = graph.outputs[0].1;
        let ty = graph[output].fact.concrete().filter(|ty| ty.elements() < 1000)?;
        let wide = Reference::new(&graph, &self.inputs).compute(&graph, output).ok()?;
        let narrow = wide.cast(ty.dtype, Overflow::Nan);
        let is_small = wide.reals().iter().all(|value| value.abs() <= 40.0);
        (is_small && narrow.reals() == wide.reals()).then_some(narrow)
    }

    fn try_to_add(&mut self, [node, a, b, c, axis]: [usize; 5]) {
        let count = self.values.len();
        let [a, b, c] = [a, b, c].map(|pick| count - 1 - pick % count.min(5));
        let rank = self.values[a].shape().len().max(1);
        let mut swap: Vec<_> = (0..rank).collect();
        swap.swap(rank - 1, rank.saturating_sub(2));
        let axis = axis % rank;
        let node = NODES[node % NODES.len()]
            .replace("$axes", &format!("axes{count}"))
            .replace("$axis", &axis.to_string())
            .replace("$swap", &format!("{swap:?}"))
            .replace("$a", &format!("v{a}"))
            .replace("$b", &format!("v{b}"))
            .replace("$c", &format!("v{c}"))
            .replace('$', &format!("v{count}"));
        let body =
            format!("{}axes{count} = Constant <value_ints = [{axis}]> ()\n{node}\n", self.body);
        if let Some(value) = self.evaluate(&self.text(&body, count..count + 1)) {
            self.values.push(value);
            self.body = body;
        }
    }
}

fn drafts() -> impl Strategy<Value = Draft> {
    let dtype = || prop::sample::select(DType::ALL);
    let shapes = (1..4_usize, prop::collection::vec(1..6_usize, 0..4));
    let elements = prop::collection::vec(0..4_u8, 37);
    let nodes = prop::collection::vec(prop::array::uniform5(0..9999_usize), 2..16);
    ([dtype(), dtype()], shapes, elements, nodes).prop_map(
        |([main, other], (pairs, rest), elements, nodes)| {
            let shape = [vec![2 * pairs], rest].concat();
            let input = |(index, dtype): (usize, DType)| {
                let least = if dtype.is_signed() || dtype.is_float() { -1.0 } else { 0.0 };
                let values =
                    elements.iter().cycle().skip(11 * index).map(|&value| least + f64::from(value));
                Array::from_numbers(TensorType::new(dtype, &shape[..]), values)
            };
            let inputs: Vec<_> = [other, main, main].into_iter().enumerate().map(input).collect();
            let mut draft = Draft { values: inputs.clone(), inputs, body: String::new() };
            nodes.into_iter().for_each(|numbers| draft.try_to_add(numbers));
            draft
        },
    )
}

impl std::fmt::Debug for Draft {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.text(&self.body, 0..0))
    }
}

proptest! {
    #![proptest_config(crate::cases(400))]

    #[test]
    fn results_equal_those_of_the_graph_as_read(
        draft in drafts(),
        (ipus, tiles) in (1..4_u32, prop::sample::select(&[1, 3, 16][..])),
        (shards, in_place, half) in (1..3_usize, any::<bool>(), any::<bool>()),
    ) {
        let last = draft.values.len() - 3..draft.values.len();
        let text = draft.text(&draft.body, last.clone());
        let mut options = Options::default();
        options.target = Target::new("mk2", ipus, Some(tiles)).unwrap();
        options.in_place = in_place;
        options.half = half;
        let mut sharded = options.clone();
        sharded.shards = shards as _;
        let mixes_samples = crate::plan(&text, sharded.clone(), &draft.given())
            .is_err_and(|refusal| refusal.to_string().contains("cannot be sharded"));
        let options = if mixes_samples { options } else { sharded };
        crate::batches::assert_as_unbatched(&text, &options, &draft.given());
        let outputs = crate::run(&text, options, &draft.given());
        for ((name, got), want) in outputs.iter().zip(&draft.values[last]) {
            prop_assert_eq!(got.ty(), want.ty(), "{}", name);
            prop_assert_eq!(got.reals(), want.reals(), "{}", name);
        }
    }
}

/// A misspelt node would always be dropped, and so test nothing.
#[test]
fn every_node_suits_some_type() {
    for (index, node) in NODES.iter().enumerate() {
        let suits = |&dtype: &DType| {
            let inputs = vec![crate::array(dtype, &[2, 2], &[1.0, 0.0, 0.0, 1.0])];
            let mut draft = Draft { values: inputs.clone(), inputs, body: String::new() };
            draft.try_to_add([index, 0, 0, 0, 0]);
            !draft.body.is_empty()
        };
        assert!(DType::ALL.iter().any(suits), "{node}");
    }
}
