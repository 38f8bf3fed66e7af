//! C++ vertices: what they compute, what the checker catches, and where runaway code stops.

use std::collections::BTreeMap;
use tilescope::{Inputs, Session, Source};
use tilescope_codelet::{Library, Settings};
use tilescope_core::numeric::{Array, DType, Number, TensorType};
use tilescope_core::tiles::{self, Tally};

const HEAD: &str = "#include <poplar/Vertex.hpp>\nusing namespace poplar;\n";

pub struct Outcome {
    pub outputs: Vec<Vec<f64>>,
    pub warnings: String,
    pub tally: Tally,
}

/// Runs `V` on tiles 3 and 1. `x` counts up from 0, eight to a tile.
pub fn run_source(source: &str, nodes: &str, outputs: &str) -> Result<Outcome, String> {
    let mut library = Library::default();
    library.add("v.cpp", &format!("{HEAD}{source}"), &Settings::default(), &BTreeMap::new());
    let compiled = tilescope::Refusal(library.diagnostics.clone()).to_string();
    if library.has_errors() {
        return Err(compiled);
    }
    let text = format!(
        r#"<ir_version: 9, opset_import: ["" : 18, "tilescope" : 1]> g (float[2, 8] x) => ({outputs}) {{ {nodes} }}"#
    );
    let x = Array::from_numbers(TensorType::new(DType::F32, [2, 8]), (0..16).map(Number::Integer));
    let (inputs, model) =
        (Inputs::from([("x".into(), x)]), Source::from_text(&text).unwrap().model);
    let mut session =
        Session::new(model, tilescope::registry(library), crate::on_tiles(4), &inputs)
            .map_err(|refusal| refusal.to_string())?;
    tiles::check(&session.compiled().plan).unwrap();
    let outputs = session.run(&inputs).map_err(|refusal| refusal.to_string())?;
    let tally = session.tally();
    let warnings =
        compiled + &tilescope::Refusal(session.compiled().warnings_of(&tally)).to_string();
    Ok(Outcome {
        outputs: outputs.iter().map(|(_, values)| values.reals()).collect(),
        warnings,
        tally,
    })
}

const MAP: &str = r#"y = tilescope.TileMap <vertex = "V", tiles = [3, 1]> (x)"#;

/// The body is on line 5. It runs on six workers if it mentions `worker`.
fn run_body(before: &str, body: &str) -> Result<Outcome, String> {
    let (base, parameter) =
        if body.contains("worker") { ("MultiVertex", "unsigned worker") } else { ("Vertex", "") };
    let fields = "Input<Vector<float>> x; Output<Vector<float>> y;";
    run_source(
        &format!(
            "{before}\nstruct V : {base} {{ {fields} bool compute({parameter}) {{\n{body}\nreturn true; }} }};"
        ),
        MAP,
        "y",
    )
}

/// A loop that ends on `<` may run many trips at once. One that ends on `!=` never does.
#[test]
fn long_loops_give_what_they_would_trip_by_trip() {
    let bodies = [
        "a[i] += x[3] * b[i];",
        "float t = a[i] - b[i + 2]; a[i] = t * t; b[i + 2] = t; last = t;",
        "c[i] = a[i]; a[i] = 1.5f; b[i] = c[i];",
        "a[i + 1] = a[i] + 1.f;",
        "a[i] = a[i + 1] * 0.5f;",
        "a[i] = a[7] + b[i];",
        "last += a[i];",
        "a[i] = last; last = b[i];",
        "*(&a[1] + i) = b[i]; ++i;",
        "a[i] = float(i);",
        "a[i] = b[i + 101];",
        "a[i + 101] = 0.f;",
        "a[i] = c[i];",
        "if (i != 7) a[i] += x[3] * b[i];",
        "if (a[i] > b[i]) a[i] = b[i] / 3.f; else b[i] = a[i];",
        "if (a[i] < 90.f) last = a[i];",
        "if (i < 300) last = a[i]; else if (i < 310) last = b[i];",
        "if (i % 3 == 1) last = b[i]; if (i >= 500) continue; if (a[i] <= 40.f) last = 2.f;",
        "a[i] = a[i] != b[i] && i > 9 ? b[i] * b[i] : 0.5f;",
        "float t = b[i]; if (i & 1 || t == 0.f) t = t + a[i]; a[i] = t;",
        "if (i > 256) { if (b[i] < a[i]) a[i] = 0.f; b[i] = a[i]; }",
        "if (i == 400) break; a[i] = b[i];",
        "if (i > 99) last += a[i];",
        "if (i < 2) a[i] = c[i];",
        "if (i > 200) a[i] = b[i + 101];",
        "if (i % 2 == 0) c[i] = a[i]; if (i > 5) b[i] = c[i] + 101.f;",
    ];
    for (body, counter) in bodies.iter().flat_map(|body| [(body, "int"), (body, "unsigned")]) {
        let [batched, single] = ["<", "!="].map(|test| {
            let source = format!(
                "float a[700], b[700], c[700], last = 1; c[0] = c[1] = 2; y[0] = y[1] = 0;
                 for (int i = 0; i < 700; ++i) a[i] = b[699 - i] = i * x[1];
                 for ({counter} i = 0; i {test} 600; ++i) {{ {body} }}
                 for (int i = 0; i < 700; ++i) y[i % 2] += (a[i] - b[i] / 3) * (i % 7);
                 y[2] = last;"
            );
            run_body("", &source)
                .map(|outcome| (outcome.outputs, outcome.tally.log.steps, outcome.tally.log.lines))
        });
        assert_eq!(batched, single, "{body}");
        assert_eq!(single.is_err(), body.contains("101") || *body == "a[i] = c[i];", "{body}");
    }
}

#[test]
fn long_loops_of_workers_find_the_races_that_they_would_trip_by_trip() {
    let (strided, blocked) = (("w", "w + 600", "numWorkers()"), ("w * 100", "w * 100 + 100", "1"));
    let cases = [
        (strided, "a[i] += x[3] * b[i];", true),
        (strided, "b[i] = a[i]; a[i] = b[i] * a[699];", true),
        (strided, "c[i] = a[i] + a[i + 1];", true),
        (strided, "a[i] = a[i + 6] * 2.f;", true),
        (strided, "a[i] = a[i + 1];", false),
        (strided, "a[i] = a[300];", false),
        (strided, "a[i] = c[i];", false),
        (strided, "a[i + 200] = b[i];", false),
        (strided, "if (i % 4 == 0) a[i] += b[i]; else c[i] = b[i];", true),
        (("0", "600", "1"), "if (i % 6 == w) a[i] = a[i] * 2.f;", true),
        (("0", "600", "1"), "if (i % 5 == w % 5) a[i] = a[i] * 2.f;", false),
        (blocked, "if (i == 50) c[i] = a[560]; if (w == 5) a[i] = 1.f;", false),
        (blocked, "if (i == 5000) c[i] = a[560]; if (w == 5) a[i] = 1.f;", true),
        (blocked, "a[i] = a[i] * b[i + 50];", true),
        (blocked, "a[i] = a[i + 130];", false),
        (("0", "600", "1"), "c[i] = a[i];", false),
        (("w * 7", "w * 7 + 600", "50"), "a[i] -= b[i];", true),
    ];
    for ((first, end, stride), body, is_sound) in cases {
        let [batched, single] = ["<", "!="].map(|test| {
            let source = format!(
                "struct V : MultiVertex {{ Input<Vector<float>> x; InOut<Vector<float>> a, b; Output<Vector<float>> c;
                 void compute(unsigned w) {{ const unsigned end = {end};
                 for (unsigned i = {first}; i {test} end; i += {stride}) {{ {body} }} }} }};"
            );
            let nodes = r#"ramp = Range(zero, count, one) wide = Reshape(ramp, shape)
                a, b, c = tilescope.TileMap <vertex = "V", tiles = [3, 1], shape_c = [700]> (x, wide, wide)"#;
            let constants = "zero = Constant <value_float = 0.0> () one = Constant <value_float = 1.0> ()
                count = Constant <value_float = 1400.0> () shape = Constant <value_ints = [2, 700]> ()";
            run_source(&source, &format!("{constants} {nodes}"), "a, b")
                .map(|outcome| (outcome.outputs, outcome.tally.log.steps, outcome.tally.log.lines))
        });
        assert_eq!(batched, single, "{body}");
        assert_eq!(single.is_ok(), is_sound, "{body}: {:?}", single.err());
    }
}

#[test]
fn the_language_computes_what_a_compiler_would() {
    let cases = [
        ("", "y[0] = x[7] * 2 + x.size();", 22.0),
        ("", "const float *p = &x[3]; if (float(*p) > 2) y[0] = (float(*p) + 1);", 4.0),
        (
            "",
            "float m[2][3] = {{1, 2, 3}, {4}}; float (*row)[3] = m + 1; y[0] = (*row)[0] + m[1][2];",
            4.0,
        ),
        ("", "y[0] = int(sizeof(long) + sizeof(char *) + sizeof(long long)) + char(200);", -40.0),
        ("", "half h = 2048; h += 1; y[0] = h;", 2048.0),
        ("", "float2 v = {x[1], x[2]}; v = v * v + 1.f; y[0] = v[0] * v[1];", 10.0),
        (
            "",
            "int sum = 0; auto add = [&](auto n) { sum += n; }; for (float v : x) add(v); y[0] = sum;",
            28.0,
        ),
        ("", "unsigned bits; memcpy(&bits, &x[1], 4); y[0] = bits >> 23;", 127.0),
        (
            "",
            "switch (int(x[2])) { case 2: y[0] = 1; case 3: y[0] += 1; break; default: y[0] = 9; }",
            2.0,
        ),
        (
            "",
            "std::array<int, 4> a{3, 9, 1, 4}; std::sort(a.begin(), a.end()); y[0] = a[2] * 10 + a[0];",
            41.0,
        ),
        ("", "y[0] = half2_fmax(half2{1, 7}, half2{3, 2})[1] + float2_sqrt(float2{4, 9})[0];", 9.0),
        ("", "auto [a, b] = std::make_pair(2, 1.5f); y[0] = a * b;", 3.0),
        (
            "",
            "const float *p = x.data(); ipu::load_postinc(&p, 5); y[0] = ipu::fmax(*p, 1.f);",
            5.0,
        ),
        (
            "#define TWICE(n) ((n) + (n))\n#define GLUE(a, b) a##b",
            "y[0] = TWICE(GLUE(1, 2));",
            24.0,
        ),
        (
            "template <int N> constexpr int fact() { if constexpr (N < 2) return 1; else return N * fact<N - 1>(); }",
            "y[0] = fact<5>();",
            120.0,
        ),
        (
            "template <class T> struct W { static const int n = 1; }; template <class T> struct W<T *> { static const int n = 2; };",
            "y[0] = W<int>::n + 10 * W<int *>::n;",
            21.0,
        ),
        (
            "struct C { float r; C(float r) : r(r) {} C operator+(const C &o) const { return {r + o.r}; } };",
            "y[0] = (C(x[2]) + C(3)).r;",
            5.0,
        ),
        (
            "enum class E { A = 2, B }; namespace n { int f(int) { return 1; } int f(float) { return 2; } }",
            "y[0] = n::f(x[0]) * int(E::B);",
            6.0,
        ),
        ("", "y[0] = x[x[3] - x[0] + 0.5f];", 3.0),
        ("", "auto [low, high] = float2{x[2], x[5]}; y[0] = high - low;", 3.0),
        ("struct P { int a, b; };", "P p{.b = 2, .a = 7}; y[0] = p.a * 10 + p.b;", 72.0),
        ("", "y[0] = __builtin_isnan(__builtin_nanf(\"\")) + (__builtin_inff() > 1e38f);", 2.0),
        (
            "namespace tools { namespace log { constexpr int level = 4; } }",
            "using namespace tools; y[0] = log::level + std::log(x[1]);",
            4.0,
        ),
        ("#define ONE 1\r// a remark\r#define TWO \\\r 2\r", "y[0] = ONE + TWO;", 3.0),
        ("void never() { asm(\"nop\"); }", "y[0] = 1;", 1.0),
    ];
    for (before, body, want) in cases {
        let outcome = run_body(before, body).unwrap_or_else(|fault| panic!("{body}: {fault}"));
        assert_eq!(outcome.outputs[0][0], want, "{body}");
    }
}

#[test]
fn mistakes_are_named_and_placed() {
    let cases: [(&str, &[&str]); 17] = [
        ("y[8] = 1;", &["`y[8]`", "tile 3", "worker 0"]),
        ("const float *p = &x[0] - 1; y[0] = *p;", &["`x[-1]`"]),
        ("float a[2] = {}; y[0] = a[int(x[2])];", &["`a[2]`"]),
        ("float2 v = *(const float2 *)&x[1];", &["`x", "align"]),
        ("y[0] = y[1];", &["`y", "written"]),
        ("float t; y[0] = t;", &["`t", "written"]),
        ("y[0] = worker;", &["`y", "worker 0", "worker 1"]),
        ("y[worker] = worker ? y[worker - 1] : 0;", &["`y", "worker 0", "worker 1"]),
        ("((half *)&y[0])[worker] = 1;", &["`y", "word"]),
        ("x[0] = 1;", &["`x", "Input"]),
        ("*(float *)&x[0] = 1;", &["`x", "Input"]),
        ("y[0] = 1 / int(x[0]);", &["zero"]),
        ("assert(x[1] > 5);", &["x[1] > 5"]),
        ("asm(\"nop\");", &["asm"]),
        ("y[0] = *(float *)(1 << 30);", &["out of bounds"]),
        ("float *p; { float t[1] = {1}; p = t; } y[0] = p[70000];", &["`t"]),
        ("int *p = new int;", &["new", "not supported"]),
    ];
    for (body, words) in cases {
        let fault = run_body("", body).err().unwrap_or_else(|| panic!("{body} ran"));
        assert!(
            words.iter().chain(&["v.cpp:5:"]).all(|word| fault.contains(word)),
            "{body}: {fault}"
        );
    }
}

#[test]
fn doubtful_code_runs_with_a_warning() {
    let fill = "for (float &v : y) v = 0;";
    assert_eq!(run_body("", fill).unwrap().warnings, "");
    assert!(run_body("", "y[0] = 1;").unwrap().warnings.contains("unwritten"));
    for (body, word) in [
        ("y[0] = x[1] * 0.1;", "double"),
        ("int n = 2147483647; y[0] = n + int(x[1]);", "overflow"),
        ("float2 v = *(const float2 *)&x[0];", "align"),
        ("float a[2000] = {}; y[0] = a[3];", "stack"),
    ] {
        let warnings = run_body("", &format!("{fill} {body}")).unwrap().warnings;
        assert!(warnings.contains(word), "{body}: {warnings}");
    }
}

#[test]
fn runaway_code_stops_at_a_limit() {
    let doubling: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    let cases = [
        ("int f(int n) { return f(n + 1) + 1; }".into(), "y[0] = f(0);".into()),
        (
            "template <int N> struct R { static const int n = R<N + 1>::n; };".into(),
            "y[0] = R<0>::n;".into(),
        ),
        ("template <int N> int f() { return f<N + 1>(); }".into(), "y[0] = f<0>();".into()),
        ("constexpr int spin() { while (true) {} return 0; }".into(), "float a[spin()];".into()),
        (format!("#define M0 ;\n{doubling}"), "M39".into()),
        (String::new(), format!("y[0] = {}1{};", "(".repeat(50_000), ")".repeat(50_000))),
        (String::new(), format!("y[0] = 1{};", " + x[0]".repeat(50_000))),
        (String::new(), "float a[1 << 28];".into()),
        (String::new(), "while (true) {}".into()),
    ];
    // As much stack as the command's main thread has.
    let attempt = move || {
        for (before, body) in cases {
            let fault = run_body(&before, &body).err().unwrap();
            assert!(fault.contains("limit"), "{:.40}: {fault:.300}", body);
        }
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(attempt).unwrap().join().unwrap();
}

#[test]
fn an_in_out_leaves_its_operand_as_it_was_and_members_differ_by_tile() {
    let source = "struct V : Vertex { InOut<Vector<float>> v; int k; void compute() { for (float &e : v) e += k; } };";
    let outcome = run_source(source, r#"t = Neg (x)  y = tilescope.TileMap <vertex = "V", tiles = [3, 1], k = [10, 20]> (t)  z = Abs (t)"#, "y, z").unwrap();
    assert_eq!(
        [outcome.outputs[0][1], outcome.outputs[0][9], outcome.outputs[1][9]],
        [9.0, 11.0, 9.0]
    );
    assert!(run_source(source, MAP, "y").err().unwrap().contains("`k` has no attribute"));
}

#[test]
fn cycles_and_printing_follow_what_each_tile_executed() {
    let body = "float s = 0; for (int i = 0; i < 100 * x[0]; ++i) s += i;\nprintf(\"%d %.1f\", int(x[0]), x[1]); y[0] = s;";
    let log = run_body("", body).unwrap().tally.log;
    let cycles = &log.steps.values().next().unwrap().tile_cycles;
    assert!(cycles[&1] > cycles[&3] + 800 * 6, "{cycles:?}");
    assert_eq!(log.lines.iter().max_by_key(|(_, cycles)| **cycles).unwrap().0.1, 5);
    let printed: Vec<_> = log.printed.iter().map(|own| (own.tile, own.text.as_str())).collect();
    assert_eq!(printed, [(3, "0 1.0"), (1, "8 9.0")]);
}

#[test]
fn check_takes_flags_and_headers_and_lists_the_fields() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("own")).unwrap();
    std::fs::write(folder.path().join("own/base.hpp"), HEAD).unwrap();
    let source = "#include <base.hpp>\r\n#ifndef __IPU__\r\nstruct V : Vertex { Output<T> o; void compute() { *o = 1; } };\r\n#endif";
    std::fs::write(folder.path().join("v.txt"), format!("\u{feff}{source}")).unwrap();
    let check = |flags: &[&str]| {
        std::process::Command::new(env!("CARGO_BIN_EXE_tilescope"))
            .current_dir(&folder)
            .args(["check", "v.txt"])
            .args(flags)
            .output()
            .unwrap()
    };
    assert_eq!(
        String::from_utf8(check(&["-Iown", "-DT=short", "-U", "__IPU__"]).stdout).unwrap(),
        "V : Vertex\n    Output<short> o\n"
    );
    let refused = check(&[]);
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("v.txt:1"));
}
