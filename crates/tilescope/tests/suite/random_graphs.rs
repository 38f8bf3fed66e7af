//! Random valid graphs, through the checker and against the reference.

use proptest::prelude::*;
use tilescope::Inputs;
use tilescope_core::graph::Region;
use tilescope_core::numeric::{Array, row_major_strides};
use tilescope_core::session::Reference;

struct Draft {
    shapes: Vec<[usize; 2]>,
    body: String,
}

impl Draft {
    /// Adds the node that the numbers choose. Every value is a matrix.
    fn add(&mut self, [kind, first, second, option]: [usize; 4]) {
        let (name, a) =
            (self.shapes.len(), self.shapes.len() - 1 - first % self.shapes.len().min(4));
        let ([rows, columns], axis) = (self.shapes[a], option % 2);
        let partner = |fits: &dyn Fn([usize; 2]) -> bool| {
            (0..name).cycle().skip(second).take(name).find(|&b| fits(self.shapes[b]))
        };
        let mut ints = |role: &str, values: &[i64]| {
            self.body += &format!("{role}{name} = Constant <value_ints = {values:?}> ()\n");
            format!("{role}{name}")
        };
        let with = |size: usize| if axis == 0 { [size, columns] } else { [rows, size] };
        let length = self.shapes[a][axis];
        let (node, shape) =
            match (kind % 12, partner(&|[r, c]| (r == rows || r == 1) && (c == columns || c == 1)))
            {
                (0 | 1, Some(b)) => {
                    (format!("{} (v{a}, v{b})", ["Add", "Sub", "Mul"][option % 3]), [rows, columns])
                }
                (2, Some(b)) => (format!("Add (v{b}, v{a})"), [rows, columns]),
                (3, _) => (format!("Transpose (v{a})"), [columns, rows]),
                (4, _) => (
                    format!("Reshape (v{a}, {})", ints("s", &[columns as i64, -1])),
                    [columns, rows],
                ),
                (5, _) => {
                    let b = partner(&|shape| shape[1 - axis] == self.shapes[a][1 - axis]).unwrap();
                    (
                        format!("Concat <axis = {axis}> (v{a}, v{b})"),
                        with(length + self.shapes[b][axis]),
                    )
                }
                (6, _) => {
                    let (start, step) = (second % length / 2, 1 + option / 2 % 2);
                    let bounds = [("s", start), ("e", length), ("a", axis), ("t", step)]
                        .map(|(role, value)| ints(role, &[value as i64]));
                    (
                        format!("Slice (v{a}, {})", bounds.join(", ")),
                        with((length - start).div_ceil(step)),
                    )
                }
                (7, _) => (format!("ReduceMean (v{a}, {})", ints("a", &[axis as i64])), with(1)),
                (8, _) => (format!("Softmax <axis = {axis}> (v{a})"), [rows, columns]),
                (9, _) if let Some(b) = partner(&|shape| shape[0] == columns) => {
                    (format!("MatMul (v{a}, v{b})"), [rows, self.shapes[b][1]])
                }
                (10, _) if length == 1 => (
                    format!("Expand (v{a}, {})", ints("s", &with(12).map(|size| size as i64))),
                    with(12),
                ),
                _ => {
                    (format!("{} (v{a})", ["Neg", "Tanh", "Identity"][option % 3]), [rows, columns])
                }
            };
        self.body += &format!("v{name} = {node}\n");
        self.shapes.push(shape);
    }
}

fn graphs() -> impl Strategy<Value = String> {
    let nodes =
        prop::collection::vec([0..120_usize, 0..120_usize, 0..120_usize, 0..120_usize], 2..14);
    ([1..14_usize, 1..24_usize], nodes, any::<prop::sample::Index>()).prop_map(
        |([rows, columns], nodes, also)| {
            let mut draft = Draft {
                shapes: vec![[columns, rows], [rows, columns], [rows, columns]],
                body: String::new(),
            };
            nodes.into_iter().for_each(|numbers| draft.add(numbers));
            let inputs: Vec<_> =
                (0..3).map(|index| format!("float{:?} v{index}", draft.shapes[index])).collect();
            let last = draft.shapes.len() - 1;
            format!(
                "g ({}) => (v{last}, v{}) {{\n{}}}",
                inputs.join(", "),
                also.index(last),
                draft.body
            )
        },
    )
}

/// A loop that carries three matrices, with a branch in its body. Any value of a fitting shape may be
/// handed on, so slots swap, repeat, and take captured values and views of each other.
fn loops() -> impl Strategy<Value = String> {
    let nodes =
        || prop::collection::vec([0..120_usize, 0..120_usize, 0..120_usize, 0..120_usize], 0..7);
    (1..9_usize, [nodes(), nodes(), nodes()], any::<[prop::sample::Index; 5]>(), 0..4_usize).prop_map(|(size, [body, then, otherwise], picks, trips)| {
        let mut draft = Draft { shapes: vec![[size; 2]; 5], body: String::new() };
        let pick = |draft: &Draft, index: prop::sample::Index| *index.get(&(0..draft.shapes.len()).filter(|&v| draft.shapes[v] == [size; 2]).collect::<Vec<_>>());
        body.into_iter().for_each(|numbers| draft.add(numbers));
        let [then, otherwise] = [(then, picks[0]), (otherwise, picks[1])].map(|(nodes, index)| {
            let mut side = Draft { shapes: draft.shapes.clone(), body: String::new() };
            nodes.into_iter().for_each(|numbers| side.add(numbers));
            format!("side () => (v{}) {{\n{}}}", pick(&side, index), side.body)
        });
        draft.body += &format!("odd = Cast <to = 9> (i)\nv{} = If (odd) <then_branch = {then}, else_branch = {otherwise}>\n", draft.shapes.len());
        draft.shapes.push([size; 2]);
        let next = format!("v{}, v{}, v{}", draft.shapes.len() - 1 - picks[2].index(2) * (draft.shapes.len() - 5), pick(&draft, picks[3]), pick(&draft, picks[4]));
        format!(
            "g (float[{size}, {size}] v0, float[{size}, {size}] x) => (a, b, c) <int64 n = {{{trips}}}> {{ v1 = Tanh (x)
               a, b, c = Loop (n, \"\", v0, v1, v1) <body = trip (i, go, v2, v3, v4) => (go, {next}) {{\n{}}}> }}",
            draft.body
        )
    })
}

/// Runs at several tile counts, with and without in-placing.
fn assert_sound(text: &str, gradients: bool) {
    for tiles in [1, 5, 64] {
        let [with, without] = [true, false].map(|in_place| {
            let mut options = crate::on_tiles(tiles);
            (options.in_place, options.gradients) = (in_place, gradients);
            let mut session = crate::plan(text, options, &Inputs::new())
                .unwrap_or_else(|refusal| panic!("{refusal} in {text}"));
            let (values, outputs) =
                (session.bind(&Inputs::new()).unwrap(), session.run(&Inputs::new()).unwrap());
            let graph = &session.compiled().graph;
            let mut reference = Reference::new(graph, &values);
            for ((name, got), &(_, id)) in outputs.iter().zip(&graph.outputs) {
                let want = reference.compute(graph, id).unwrap().reals();
                let scale = want.iter().fold(1.0_f64, |most, value| most.max(value.abs()));
                crate::assert_close(
                    &got.reals(),
                    &want,
                    0.0,
                    1e-3 * scale,
                    &format!("{name} on {tiles} tiles in {text}"),
                );
            }
            outputs
        });
        assert!(with == without, "in-placing changed the bits on {tiles} tiles in {text}");
    }
}

fn assert_near_in_half(text: &str, gradients: bool) {
    let [half, float] = [true, false].map(|half| {
        let mut options = tilescope::Options::default();
        options.target = tilescope::Target::new("mk2", 2, Some(3)).unwrap();
        options.half = half;
        options.gradients = gradients;
        crate::run(text, options, &Inputs::new())
    });
    for ((name, got), (_, want)) in half.iter().zip(&float) {
        assert_eq!(got.ty(), want.ty(), "{name} in {text}");
        let scale = want.reals().iter().fold(1.0_f64, |most, value| most.max(value.abs()));
        crate::assert_close(
            &got.reals(),
            &want.reals(),
            0.0,
            0.05 * scale,
            &format!("{name} in {text}"),
        );
    }
}

proptest! {
    #![proptest_config(crate::cases(300))]

    #[test]
    fn values_match_the_reference_and_never_depend_on_in_placing(text in graphs(), gradients: bool) {
        assert_sound(&text, gradients);
    }

    #[test]
    fn so_do_those_of_loops_and_branches(text in loops()) {
        assert_sound(&text, false);
    }

    #[test]
    fn half_on_two_ipus_stays_near_float((text, gradients) in prop_oneof![(graphs(), any::<bool>()), (loops(), Just(false))]) {
        assert_near_in_half(&text, gradients);
    }

    /// Spoils one input element, and sees which results that reaches.
    #[test]
    fn region_maps_hold_every_true_dependence(text in graphs(), pick: prop::sample::Index) {
        let graph = crate::plan(&text, crate::on_tiles(1), &Inputs::new()).unwrap().compiled().graph.clone();
        let point = |shape: &[usize], at: usize| Region(row_major_strides(shape).iter().zip(shape).map(|(step, size)| at / step % size).map(|i| i..i + 1).collect());
        for (node, input) in graph.nodes.iter().flat_map(|node| (0..node.inputs.len()).map(move |input| (node, input))) {
            let types = graph.types(node);
            let at = pick.index(types.inputs[input].elements());
            let values = |(index, ty): (usize, &tilescope_core::numeric::TensorType)| {
                Array::from_numbers(ty.clone(), (0..).map(|element| if (index, element) == (input, at) { f64::NAN } else { 1.0 }))
            };
            let result = node.op.reference(&types.inputs.iter().enumerate().map(values).collect::<Vec<_>>(), &types.outputs).unwrap().remove(0);
            let source = point(&types.inputs[input].shape, at);
            let forward = node.op.forward(&types, input, 0, &source);
            for (index, value) in result.reals().into_iter().enumerate() {
                let target = point(result.shape(), index);
                prop_assert_eq!(forward.iter().any(|region| region.contains(&target)), value.is_nan(), "{} forward", node.name);
                let backward = node.op.backward(&types, input, 0, &target);
                prop_assert_eq!(backward.iter().any(|region| region.contains(&source)), value.is_nan(), "{} backward", node.name);
            }
        }
    }
}
