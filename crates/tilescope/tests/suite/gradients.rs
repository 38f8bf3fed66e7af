//! Every gradient against finite differences, in doubles, on the machine.

use tilescope::Inputs;
use tilescope_core::numeric::{Array, DType, Generator};

/// The inputs' types, and a body that computes `y`.
const CASES: &[(&str, &str)] = &[
    ("[2,3] a", "n = Neg(a) m = Abs(n) r = Sqrt(m) l = Log(r) y = Exp(l)"),
    ("[2,3] a", "s = Sin(a) c = Cos(s) t = Tanh(c) g = Sigmoid(t) e = Erf(g) y = Reciprocal(e)"),
    (
        "[8] a",
        "l = Log(a) g = Gelu(l) t = Gelu<approximate=\"tanh\">(l) r = Relu(l) f = Floor(a) y = Sum(g, t, r, f)",
    ),
    ("[2,1,3] a, [4,1] b", "s = Add(a, b) d = Sub(a, s) m = Mul(d, a) y = Div(m, b)"),
    ("[2,3] a, [3] b", "p = Pow(a, b) m = Mod<fmod=1>(a, b) y = Add(p, m)"),
    ("[2,3] a, [3] b, [2,1] c", "h = Max(a, b, c) l = Min(a, b) w = Less(a, c) y = Where(w, h, l)"),
    (
        "[9] a",
        "l = Constant<value=double{0.8}>() h = Constant<value=double{1.2}>() y = Clip(a, l, h)",
    ),
    (
        "[2,3] a, [2,1] b",
        "c = Concat<axis=1>(a, b, a) t = Transpose(c) f = Flatten<axis=0>(t) y = Mul(f, f)",
    ),
    ("[6,2] a", "p, q, r = Split<num_outputs=3>(a) y = Mul(p, r)"),
    (
        "[5,4] a",
        "s = Constant<value_ints=[4,1]>() e = Constant<value_ints=[0,4]>() x = Constant<value_ints=[0,1]>() t = Constant<value_ints=[-2,2]>() y = Slice(a, s, e, x, t)",
    ),
    ("[2,1] a", "s = Constant<value_ints=[3,2,2]>() e = Expand(a, s) y = Tile(e, s)"),
    (
        "[3,2] a,  v",
        "p = Constant<value_ints=[2,1,4,-1]>() c = Pad(a, p, v) r = Pad<mode=\"reflect\">(c, p) e = Pad<mode=\"edge\">(r, p) y = Pad<mode=\"wrap\">(e, p)",
    ),
    ("[4,3] a", "i = Constant<value_ints=[3,0,3]>() g = Gather(a, i) y = Trilu(g)"),
    (
        "[2,3,4] a",
        "x = Constant<value_ints=[0,2]>() s = ReduceSum(a, x) m = ReduceMean(a, x) h = ReduceMax(a, x) l = ReduceMin(a, x) q = ReduceSumSquare<keepdims=0>(a) y = Sum(s, m, h, l, q)",
    ),
    (
        "[2,4,3] a",
        "i = Constant<value_ints=[3,0,-1,1,1,1,1,1,1,1,1,1,1,1,1,1,-4]>() y = Gather<axis=1>(a, i)",
    ),
    ("[2,3,4] a, [4,2] b", "y = MatMul(a, b)"),
    ("[2,1,3,4] a, [3,4,2] b", "y = MatMul(a, b)"),
    ("[4] a, [2,4,3] b, [3] c", "m = MatMul(a, b) y = MatMul(m, c)"),
    ("[4,3] a, [2,4] b, [2] c", "y = Gemm<alpha=0.5, beta=2.0, transA=1, transB=1>(a, b, c)"),
    ("[2,3,4] a", "s = Softmax<axis=1>(a) l = LogSoftmax(a) y = Add(s, l)"),
    (
        "[2,3,4] a, [3,4] g, [4] b",
        "n, m, i = LayerNormalization<axis=1, stash_type=11>(a, g, b) y = Sum(n, m, i)",
    ),
    ("[3,4] a, [4] g", "y = RMSNormalization(a, g)"),
    ("[2,4,3] a, [4] g, [4] b", "y = GroupNormalization<num_groups=2>(a, g, b)"),
    ("[2,3,2] a, [3] g, [3] b, [3] m, [3] v", "y = BatchNormalization(a, g, b, m, v)"),
    (
        "[4,3] a, [3] g, [3] b, [3] m, [3] v",
        "n, p, q = BatchNormalization<training_mode=1>(a, g, b, m, v) y = Sum(n, p, q)",
    ),
    (
        "[1,4,5,4] a, [2,2,2,3] w, [2] b",
        "y = Conv<group=2, strides=[2,1], pads=[1,0,0,2]>(a, w, b)",
    ),
    ("[2,1,8] a, [2,1,3] w", "y = Conv<dilations=[2], strides=[3], auto_pad=\"SAME_LOWER\">(a, w)"),
    ("[1,1,3,3,3] a, [1,1,2,2,2] w", "y = Conv(a, w)"),
    (
        "[1,2,3,2] a, [2,2,2,3] w, [4] b",
        "y = ConvTranspose<group=2, strides=[2,2], pads=[1,0,0,1], output_padding=[1,0]>(a, w, b)",
    ),
    (
        "[1,2,5,4] a",
        "y = MaxPool<kernel_shape=[3,2], strides=[2,1], pads=[1,0,0,1], ceil_mode=1>(a)",
    ),
    (
        "[1,2,5,4] a",
        "y = AveragePool<kernel_shape=[2,3], strides=[2,2], pads=[0,1,0,1], ceil_mode=1>(a)",
    ),
    (
        "[1,2,6] a",
        "p = LpPool<kernel_shape=[3], p=3>(a) g = GlobalAveragePool(a) m = GlobalMaxPool(a) y = Sum(p, g, m)",
    ),
    (
        "[2,3] a, [3] s",
        "l = Log(a) e = Elu(l) p = PRelu(l, s) h = HardSwish(l) m = Mish(l) t = Atan(l) y = Sum(e, p, h, m, t)",
    ),
    (
        "[1,1,3,2] a",
        "s = Constant<value_ints=[1,1,5,3]>() y = Resize<mode=\"linear\">(a, \"\", \"\", s)",
    ),
    ("[2,3] a, [3,2] b", "y = Einsum<equation=\"ij,jk->ki\">(a, b)"),
    ("[2,2,3] a, [2] g, [2] b", "y = InstanceNormalization(a, g, b)"),
];

#[test]
fn gradients_match_finite_differences() {
    for (declared, body) in CASES {
        let text = format!("g (double{}) => (y) {{ {body} }}", declared.replace(", ", ", double"));
        let mut options = crate::on_tiles(3);
        let mut forward = crate::plan(&text, options.clone(), &Inputs::new())
            .unwrap_or_else(|refusal| panic!("{refusal} in {text}"));
        options.gradients = true;
        let graph =
            crate::plan(&text, options.clone(), &Inputs::new()).unwrap().compiled().graph.clone();
        let random = |&id| {
            (
                graph[id].name.clone(),
                Generator::Uniform { low: 0.5, high: 1.5 }.generate(
                    graph.ty(id),
                    &graph[id].name,
                    3,
                ),
            )
        };
        let mut inputs: Inputs = graph.inputs.iter().map(random).collect();
        let gradients = crate::run(&text, options, &inputs);
        let seed = inputs.remove("grad:y").unwrap().reals();

        assert_eq!(gradients.len(), 1 + inputs.len());
        for (name, gradient) in &gradients[1..] {
            let (name, step) = (&name["grad:".len()..], 1e-6);
            let mut loss = |at: usize, shift: f64| {
                let mut values = inputs[name].reals();
                values[at] += shift;
                let mut shifted = inputs.clone();
                shifted.insert(name.into(), Array::from_numbers(gradient.ty().clone(), values));
                forward.run(&shifted).unwrap()[0]
                    .1
                    .reals()
                    .iter()
                    .zip(&seed)
                    .map(|(y, seed)| y * seed)
                    .sum::<f64>()
            };
            let differences: Vec<_> = (0..gradient.len())
                .map(|at| (loss(at, step) - loss(at, -step)) / (2.0 * step))
                .collect();
            assert_eq!(gradient.dtype(), DType::F64);
            crate::assert_close(
                &gradient.reals(),
                &differences,
                1e-5,
                1e-6,
                &format!("{name} in {body}"),
            );
        }
    }
}

#[test]
fn float16_results_in_range_survive_terms_that_are_not() {
    let cases = [
        ("y = Gelu <approximate = \"tanh\"> (x)", 70.0, [70.0, 1.0]),
        ("y = Gelu (x)", -300.0, [0.0, 0.0]),
        ("y = Erf (x)", 260.0, [1.0, 0.0]),
        ("y = Pow (x, x)", 0.0, [1.0, 0.0]),
        ("y = Gemm <alpha = 0.001, transB = 1> (x, x)", 20.0, [120.0, 0.04]),
    ];
    for (body, value, expected) in cases {
        let mut options = crate::on_tiles(2);
        options.gradients = true;
        let x = Generator::Constant(value).generate(
            tilescope_core::numeric::TensorType::new(DType::F16, [1, 300]),
            "",
            0,
        );
        let outputs = crate::run(
            &format!("g (float16[1, 300] x) => (y) {{ {body} }}"),
            options,
            &Inputs::from([("x".into(), x)]),
        );
        crate::assert_close(
            &[0, 1].map(|output| outputs[output].1.get(0).real()),
            &expected,
            2e-3,
            0.0,
            body,
        );
    }
}

#[test]
fn an_op_without_a_gradient_is_named() {
    let mut options = crate::on_tiles(2);
    options.gradients = true;
    let text = "g (float16[2,8] x, float16[8] s) => (y) { y = ai.graphcore.NormCE <num_groups = 2, stable_algo = 0> (x, s, s) }";
    let refusal = crate::plan(text, options, &Inputs::new()).err().unwrap();
    assert_eq!(refusal.to_string(), "NormCE `y`: this op has no gradient");
}
