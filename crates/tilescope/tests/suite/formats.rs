//! Files as people have them, and files that are broken.

use std::collections::BTreeMap;
use std::fs;
use std::io::Cursor;
use tilescope::{Inputs, Source};
use tilescope_core::numeric::{Array, DType, TensorType};
use tilescope_formats::{Bytes, NoFiles, decode_text, npy, npz, onnx_bytes, onnx_text};

fn case_file(path: &str) -> Vec<u8> {
    fs::read(crate::repository().join("tests/cases").join(path)).unwrap()
}

#[test]
fn arrays_of_every_type_and_rank_survive_an_archive() {
    let shapes = [vec![], vec![3], vec![2, 0], vec![2, 1, 2]];
    let types = DType::ALL.iter().filter(|dtype| !dtype.is_fp8()).zip(shapes.iter().cycle());
    let arrays: Vec<_> = types
        .map(|(&dtype, shape)| {
            (
                format!("grad:a/{dtype}"),
                Array::from_numbers(TensorType::new(dtype, shape.clone()), 0..9_i64),
            )
        })
        .collect();
    let mut bytes = Cursor::new(Vec::new());
    npz::write(&arrays, &mut bytes).unwrap();
    assert_eq!(npz::read(bytes.get_ref()).unwrap(), arrays);
}

#[test]
fn a_big_endian_array_reads_the_same() {
    let array = Array::from_numbers(TensorType::new(DType::I16, [2]), [1_i64, -300]);
    let mut bytes = npy::write(&array);
    let (mark, data) = (bytes.iter().position(|&byte| byte == b'<').unwrap(), bytes.len() - 4);
    bytes[mark] = b'>';
    bytes[data..].chunks_mut(2).for_each(<[u8]>::reverse);
    assert_eq!(npy::read(&bytes).unwrap(), array);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let (archive, model) = (
        case_file("input/array_of_doubles/inputs.npz"),
        case_file("input/external_data/model.onnx"),
    );
    let files = BTreeMap::from([(
        "weights.bin".to_string(),
        Bytes::from(case_file("input/external_data/weights.bin")),
    )]);
    let array = npy::write(&npz::read(&archive).unwrap()[0].1);
    let text = decode_text(&case_file("graph/concat_constants/model.onnxtxt"));
    assert!(onnx_bytes::read(model.clone().into(), &files).is_ok());
    (0..archive.len()).for_each(|len| assert!(npz::read(&archive[..len]).is_err()));
    (0..array.len()).for_each(|len| assert!(npy::read(&array[..len]).is_err()));
    (0..model.len()).for_each(|len| {
        assert!(onnx_bytes::read(model[..len].to_vec().into(), &files).is_err(), "{len}")
    });
    (0..text.trim_end().len()).for_each(|len| assert!(Source::from_text(&text[..len]).is_err()));
}

#[test]
fn text_in_utf16_reads_the_same() {
    let bytes: Vec<_> =
        "\u{feff}g (float x) => (x) {} # é".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(decode_text(&bytes), "g (float x) => (x) {} # é");
}

#[test]
fn printing_and_reading_again_changes_nothing() {
    let awkward = r#"<opset_import: ["" : 13]> "a b" (float["n m", ?] "x\"y", int64 "float") => ("1")
        <float16[2] h = {1.5, -inf}, float[2] f = {1e-40, nan}> { ["/op"] "1", "" = a.b.C <l: ints = [], t = int8[1] {-3}, s = "\\"> (, "x\"y") }"#;
    let printed = onnx_text::print(&Source::from_text(awkward).unwrap().model.0);
    assert_eq!(onnx_text::print(&Source::from_text(&printed).unwrap().model.0), printed);
    assert!(printed.contains(r#"("", "x\"y")"#) && printed.contains("{15872, 64512}"), "{printed}");
}

#[test]
fn a_binary_model_becomes_text_that_points_at_its_weights() {
    let files = BTreeMap::from([(
        "weights.bin".to_string(),
        Bytes::from(case_file("input/external_data/weights.bin")),
    )]);
    let bytes = Bytes::from(case_file("input/external_data/model.onnx"));
    let text = onnx_bytes::to_text(bytes.clone(), "model.onnx", &files).unwrap();
    let weights = |source: Source| source.model.0.graph.constants[0].values.read().unwrap();
    assert_eq!(
        weights(Source::from_text_with(&text, &files).unwrap()),
        weights(Source::from_bytes(bytes, &files).unwrap())
    );
    assert!(
        Source::from_text_with(&text, &NoFiles).unwrap_err().to_string().contains("weights.bin")
    );
}

#[test]
fn whole_numbers_for_float16_are_bits_and_small_ones_get_a_warning() {
    let text = |elements: &str| format!("g () => (h) <float16[2] h = {{{elements}}}> {{}}");
    for (elements, warnings) in [("15360, 16384", 0), ("1.0, 2", 0)] {
        assert_eq!(
            crate::run(&text(elements), crate::on_tiles(1), &Inputs::new())[0].1.reals(),
            [1.0, 2.0]
        );
        assert_eq!(Source::from_text(&text(elements)).unwrap().warnings.len(), warnings);
    }
    assert!(
        Source::from_text(&text("1, 2")).unwrap().warnings[0].to_string().contains("bit patterns")
    );
}

#[test]
fn deep_nesting_is_refused() {
    let text = format!("g () => () {{ {}", "y = If (c) <b = g () => () { ".repeat(10_000));
    assert!(Source::from_text(&text).unwrap_err().to_string().contains("limit"));
}
