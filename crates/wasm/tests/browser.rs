//! The browser gives the bits that the command is held to, on the same cases.
#![cfg(target_arch = "wasm32")]

use js_sys::{JSON, Reflect, Uint8Array};
use tilescope::formats::npz;
use tilescope::numeric::DType;
use tilescope_wasm::Session;
use wasm_bindgen::JsValue;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

fn get(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap()
}

fn json(text: &str) -> JsValue {
    JSON::parse(text).unwrap()
}

macro_rules! case {
    ($name:literal, $options:literal) => {
        (
            include_str!(concat!("../../../tests/cases/normce/", $name, "/model.onnxtxt")),
            &include_bytes!(concat!("../../../tests/cases/normce/", $name, "/inputs.npz"))[..],
            &include_bytes!(concat!("../../../tests/cases/normce/", $name, "/expected.npz"))[..],
            $options,
        )
    };
}

#[wasm_bindgen_test]
fn normce_gives_the_commands_bits() {
    let cases = [
        case!("gpt2_ln1", r#"{"tiles": 12}"#),
        case!("two_ipus", r#"{"tiles": 2, "ipus": 2}"#),
        case!("after_matmul", r#"{"tiles": 2}"#),
        case!("subnormals", r#"{"tiles": 2}"#),
        case!("large_mean_four_lanes", r#"{"tiles": 4}"#),
    ];
    for (model, inputs, expected, options) in cases {
        let tensors = json("{}");
        for (name, array) in npz::read(inputs).unwrap() {
            assert_eq!(array.dtype(), DType::F16);
            let tensor = json(&format!(r#"{{"dtype": "float16", "shape": {:?}}}"#, array.shape()));
            Reflect::set(
                &tensor,
                &"data".into(),
                &js_sys::Uint16Array::new(&Uint8Array::from(array.bytes()).buffer()),
            )
            .unwrap();
            Reflect::set(&tensors, &name.into(), &tensor).unwrap();
        }
        let outputs = Session::new(model.into(), json(options)).unwrap().run(tensors).unwrap();
        let bytes = Uint8Array::new(&get(&get(&get(&outputs, "y"), "data"), "buffer")).to_vec();
        assert!(bytes == npz::read(expected).unwrap()[0].1.bytes(), "the bits differ for {model}");
    }
}

#[wasm_bindgen_test]
fn a_refusal_carries_its_diagnostics() {
    let refusal = Session::new("g (float x) => (y) {\n  y = Neg (z)\n}".into(), JsValue::UNDEFINED)
        .err()
        .unwrap();
    let first = get(&get(&refusal, "diagnostics"), "0");
    assert_eq!(
        (get(&first, "line").as_f64(), get(&first, "op").as_string()),
        (Some(2.0), Some("y".into()))
    );
    for (options, words) in [
        (r#"{"tiles": 0}"#, "`tiles` is 0"),
        (r#"{"tiles": -1}"#, "the option `tiles`"),
        (r#"{"tile": 4}"#, "unknown option `tile`"),
    ] {
        let refusal = Session::new("g (float x) => (x) {}".into(), json(options)).err().unwrap();
        assert!(get(&refusal, "message").as_string().unwrap().contains(words), "{refusal:?}");
    }
}
