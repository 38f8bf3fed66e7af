//! Loops and branches: their form in the report, their cost, and their limits.

use serde_json::{Value, json};
use tilescope::{Inputs, Report, Session};
use tilescope_core::numeric::{Array, DType, TensorType};
use tilescope_formats::torchscript;

/// `p` and `q` both start as `x`, which the body also reads unchanged.
const SCRIPT: &str = "graph(%x.1 : Float(4), %n.1 : int):
  %go : bool = prim::Constant[value=1]()
  %p : Tensor, %q : Tensor = prim::Loop(%n.1, %go, %x.1, %x.1) # model.py:3:4
    block0(%i : int, %p.1 : Tensor, %q.1 : Tensor):
      %p.2 : Tensor = aten::mul(%q.1, %q.1)
      %q.2 : Tensor = aten::mul(%p.1, %x.1) # model.py:5:12
      -> (%go, %p.2, %q.2)
  return (%p, %q)";

fn trips(count: i64) -> Inputs {
    [("n".into(), Array::scalar(DType::I64, count))].into()
}

fn report(session: &Session) -> Value {
    serde_json::to_value(Report::new(session, &Default::default()).unwrap()).unwrap()
}

fn refusal(text: &str) -> String {
    let outcome = crate::plan(text, crate::on_tiles(4), &Inputs::new())
        .and_then(|mut session| session.run(&Inputs::new()));
    let refusal = outcome.err().unwrap_or_else(|| panic!("{text} was accepted"));
    format!("{:?} {refusal}", tilescope::report::messages(&refusal.0, text)[0].line)
}

#[test]
fn the_report_shows_which_value_feeds_which() {
    let report = report(&crate::plan(SCRIPT, crate::on_tiles(4), &Inputs::new()).unwrap());
    let (ops, found) = (report["ops"].as_array().unwrap(), &report["ops"][0]);
    assert_eq!(
        [&found["type"], &found["cond_graph"], &found["body_graph"]],
        ["While", "%p/cond", "%p/body"]
    );
    let feeds = json!([
        ["%p/cond/M"],
        ["%p/cond/keep_going", "%p/body/keep_going"],
        ["%p/body/%p.1"],
        ["%p/body/%q.1"],
        ["%p/cond/i", "%p/body/%i"],
        ["x"]
    ]);
    assert_eq!(found["aliases_inputs"], feeds);
    let updates = json!([
        ["%p/body/keep_going", "%p/body/keep_going"],
        ["%p/body/%p.2", "%p/body/%p.1"],
        ["%p/body/%q.2", "%p/body/%q.1"],
        ["%p/body/increment_i", "%p/body/%i"]
    ]);
    assert_eq!(
        (&found["aliases_updates"], &found["aliases_outputs"]),
        (&updates, &json!(["%p/body/%p.2", "%p/body/%q.2"]))
    );
    assert_eq!(report["tensors"]["%p/cond/M"]["dtype"], Value::Null, "it is `n` itself");
    assert_eq!(report["tensors"]["%p/cond/i"]["dtype"], "int64");
    assert_eq!(ops.iter().filter(|op| op["graph"] == "%p/cond").count(), 2);
}

#[test]
fn cycles_count_the_trips_taken_and_the_plan_stays() {
    let mut session =
        crate::plan(SCRIPT, crate::partly_random(crate::on_tiles(4)), &Inputs::new()).unwrap();
    let planned = report(&session);
    assert_eq!(
        (&planned["loops"][0]["trips"], &planned["loops"][0]["trips_assumed"]),
        (&json!(1), &json!(true))
    );
    let [once, often] =
        [1, 11].map(|count| session.run(&trips(count)).map(|_| report(&session)).unwrap());
    let total = |report: &Value| report["cycles"]["total"].as_u64().unwrap();
    assert_eq!((total(&once), &once["cycles"]["assumed"]), (total(&planned), &json!(false)));
    assert_eq!(
        total(&often) - total(&once),
        10 * planned["loops"][0]["cycles_per_trip"].as_u64().unwrap()
    );
    assert_eq!((&often["loops"][0]["trips"], &often["memory"]), (&json!(11), &planned["memory"]));
}

#[test]
fn a_constant_count_is_a_repeat_whose_plan_does_not_grow() {
    let [few, many] = [3_u64, 3_000_000_000].map(|count| {
        let text = SCRIPT.replace(
            ", %n.1 : int):",
            &format!("):\n%n.1 : int = prim::Constant[value={count}]()"),
        );
        report(&crate::plan(&text, crate::on_tiles(4), &Inputs::new()).unwrap())
    });
    let kinds = |report: &Value| {
        report["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["kind"].clone())
            .collect::<Vec<_>>()
    };
    assert!(
        kinds(&few).contains(&json!("repeat"))
            && kinds(&few) == kinds(&many)
            && few["memory"] == many["memory"]
    );
    assert_eq!(
        (&many["loops"][0]["trips"], &many["cycles"]["assumed"]),
        (&json!(3_000_000_000_u64), &json!(false))
    );
}

#[test]
fn the_limit_allows_exactly_its_trips() {
    let mut options = crate::partly_random(crate::on_tiles(4));
    options.max_iterations = Some(7);
    let mut session = crate::plan(SCRIPT, options, &Inputs::new()).unwrap();
    assert!(session.run(&trips(7)).is_ok());
    let said = session.run(&trips(8)).unwrap_err().to_string();
    assert!(
        said.starts_with(
            "While `%p` (from model.py:3:4): it has not ended at the limit of 7 trips"
        ),
        "{said}"
    );
}

#[test]
fn bad_scripts_are_refused_at_their_line() {
    let weights = "%w : Float(4, 4) = prim::Constant[value=<Tensor>]()\n  %go :";
    for (text, words) in [
        (
            SCRIPT.replace("mul(%p.1", "fft_fft(%p.1"),
            "Some(6) aten::fft_fft `%q.2` (from model.py:5:12): this op is not supported",
        ),
        (
            SCRIPT.replace("%go :", weights).replace("%p.1, %x.1", "%p.1, %w"),
            "Some(2) prim::Constant `%w`: the text leaves out",
        ),
        (
            SCRIPT.replace("aten::mul(%p.1, %x.1)", "aten::sum(%p.1)"),
            "Some(3) prim::Loop `%p` (from model.py:3:4): the carried value `%q`: its shape changes",
        ),
        (
            SCRIPT.replace("aten::mul(%p.1, %x.1)", "prim::GetAttr[name=\"w\"](%p.1)"),
            "torch.jit.freeze",
        ),
        (SCRIPT.replace("return (%p", "return (%p.2"), "Some(8) nothing defines `%p.2`"),
        (
            SCRIPT.replace("Float(4)", "Tensor"),
            "Some(1) the text does not give the type and shape of the input `x`",
        ),
        (SCRIPT.replace("-> (%go, ", "-> ("), "it has 2 results in its block, but needs 3"),
        (
            SCRIPT[..SCRIPT.find("      ->").unwrap()].into(),
            "Some(6) expected a node or `-> (`, but the text ends",
        ),
        (format!("graph(%x : {}", "(".repeat(100_000)), "nested past the limit"),
    ] {
        assert!(refusal(&text).contains(words), "{} lacks {words}", refusal(&text));
    }
}

#[test]
fn a_script_cut_anywhere_or_short_of_any_line_is_refused_or_runs() {
    let text =
        std::fs::read_to_string(crate::repository().join("static/examples/recurrent.torchscript"))
            .unwrap();
    for end in 0..text.trim_end().len() {
        assert!(torchscript::read(&text[..end]).is_err(), "{}", &text[..end]);
    }
    let survivors =
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter(|line| {
            crate::plan(&text.replacen(line, "", 1), crate::on_tiles(2), &Inputs::new()).is_ok()
        });
    assert_eq!(survivors.count(), 0);
}

#[test]
fn printed_tensors_are_read_with_their_factors_and_pages() {
    for (ty, printed, want) in [
        (
            "Float(2, 1, 2)",
            "(1,.,.) =  100000 *   5.0000  2.0000  (2,.,.) =   300000  400000 [ CPUFloatType{2,1,2} ]",
            &[5e5, 2e5, 3e5, 4e5][..],
        ),
        (
            "Double(1, 3)",
            "Columns 1 to 2 0.5000 1e+10  Columns 3 to 3 -inf [ CPUDoubleType{1,3} ]",
            &[0.5, 1e10, f64::NEG_INFINITY],
        ),
        ("Long(requires_grad=0, device=cpu)", "{3}", &[3.0]),
        ("Bool(2, strides=[1])", " 1  0 [ CPUBoolType{2} ]", &[1.0, 0.0]),
    ] {
        let text = format!(
            "graph():\r\n %w : {ty} = prim::Constant[value={printed}](), scope: __module.a # a.py:1:2\r\n return (%w)"
        );
        let mut options = crate::on_tiles(1);
        options.rounded_constants = true;
        assert_eq!(crate::run(&text, options, &Inputs::new())[0].1.reals(), want);
    }
}

fn windows(width: &str, steps: &str) -> String {
    format!(
        "g (float[12] x, int64[1] w, int64 n) => (y) <int64[1] zero = {{0}}, int64[1] back = {{-1}}, float sum = {{0}}> {{
           y = Loop (n, \"\", sum) <body = b (i, go, s) => (go, t) {{
             start = Mul (i, w)  end = Add (start, {width})
             part = Slice (x, {steps})
             weights = Constant <value_floats = [1.0, 100.0]> ()
             dot = MatMul (part, weights)  t = Add (s, dot) }}> }}"
    )
}

#[test]
fn a_slice_may_move_by_trip_but_not_grow() {
    let array = |dtype, size, numbers: Vec<i64>| {
        Array::from_numbers(TensorType::new(dtype, [size]), numbers)
    };
    let mut inputs = trips(3);
    inputs.extend([
        ("x".into(), array(DType::F32, 12, (0..12).collect())),
        ("w".into(), array(DType::I64, 1, vec![2])),
    ]);
    let sum = |text: &str, inputs: &Inputs| {
        crate::plan(text, crate::on_tiles(3), inputs)?
            .run(inputs)
            .map(|outputs| outputs[0].1.reals()[0])
    };
    assert_eq!(sum(&windows("w", "start, end"), &inputs), Ok(6.0 + 900.0));
    assert_eq!(sum(&windows("w", "end, start, zero, back"), &inputs), Ok(12.0 + 900.0));
    assert!(
        sum(&windows("i", "start, end"), &inputs)
            .unwrap_err()
            .to_string()
            .contains("shape would change by trip")
    );
    inputs.extend(trips(7));
    assert!(
        sum(&windows("w", "start, end"), &inputs)
            .unwrap_err()
            .to_string()
            .contains("the slice 12:14 is out of range")
    );
}

#[test]
fn an_axis_too_long_for_a_tile_is_cut_for_slices_and_updates() {
    let text = "g (int32[100000, 2] x, int64 at) => (y) {
        w = tilescope.DynamicSlice <size = 50000> (x, at)  n = Neg (w)  y = tilescope.DynamicUpdate (x, n, at) }";
    let x = Array::from_numbers(TensorType::new(DType::I32, [100_000, 2]), 0..200_000_i64);
    let inputs = [("x".into(), x), ("at".into(), Array::scalar(DType::I64, -70_000_i64))].into();
    let mut session = crate::plan(text, crate::on_tiles(16), &inputs).unwrap();
    assert!(
        session
            .compiled()
            .plan
            .decisions
            .iter()
            .any(|decision| decision.reason.contains("it is cut in"))
    );
    let want = (0..200_000)
        .map(|index| f64::from(if (60_000..160_000).contains(&index) { -index } else { index }));
    assert!(session.run(&inputs).unwrap()[0].1.reals().into_iter().eq(want));
}
