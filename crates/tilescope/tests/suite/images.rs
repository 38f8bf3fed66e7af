//! PNG and JPEG files as inputs. Most fixtures are 64 × 32, in quarters: red, green, blue and white.

use std::process::Command;
use tilescope::images::{Fit, Preparation, read};
use tilescope::numeric::{DType, TensorType};

const QUARTERS: [[f64; 3]; 4] =
    [[255.0, 0.0, 0.0], [0.0, 255.0, 0.0], [0.0, 0.0, 255.0], [255.0; 3]];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(crate::repository().join("tests/fixtures/images").join(name)).unwrap()
}

fn values(
    bytes: &[u8],
    preparation: &Preparation,
    dtype: DType,
    shape: &[usize],
) -> Result<Vec<f64>, String> {
    let values = read(bytes, preparation, &(&TensorType::new(dtype, shape)).into());
    values.map(|values| values.reals()).map_err(|fault| fault.to_string())
}

/// The pixels at the four corners, from an input with its channels last.
fn corners(name: &str, preparation: &Preparation, dtype: DType, channels: usize) -> Vec<f64> {
    let all = values(&fixture(name), preparation, dtype, &[1, 8, 16, channels]).unwrap();
    [0, 15, 112, 127]
        .iter()
        .flat_map(|pixel| &all[pixel * channels..][..channels])
        .copied()
        .collect()
}

fn scaled(name: &str) -> Preparation {
    Preparation { scaling: Some(name.into()), ..Preparation::default() }
}

#[test]
fn every_kind_of_file_gives_the_picture_that_a_viewer_shows() {
    let usual = Preparation::default();
    for name in ["quarters.png", "palette.png", "alpha.png", "turned.png"] {
        assert_eq!(corners(name, &usual, DType::U8, 3), QUARTERS.concat(), "{name}");
    }
    for name in ["progressive.jpg", "turned.jpg", "cmyk.jpg"] {
        crate::assert_close(
            &corners(name, &usual, DType::U8, 3),
            &QUARTERS.concat(),
            0.0,
            4.0,
            name,
        );
    }
    assert_eq!(corners("quarters.png", &usual, DType::U8, 1), [76.0, 150.0, 29.0, 255.0]);
    assert_eq!(
        corners("alpha.png", &usual, DType::U8, 4)[8..],
        [0.0, 0.0, 255.0, 255.0, 0.0, 0.0, 0.0, 0.0]
    );
    let deep = values(&fixture("grey16.png"), &scaled("0..65535"), DType::U16, &[2, 2]);
    assert_eq!(deep.unwrap(), [0.0, 1000.0, 40000.0, 65535.0]);
}

#[test]
fn scalings_and_orders_are_as_the_manual_says() {
    let red = |preparation: &Preparation, dtype| {
        corners("quarters.png", preparation, dtype, 3)[..3].to_vec()
    };
    let imagenet = [0.515 / 0.229, -0.456 / 0.224, -0.406 / 0.225];
    crate::assert_close(
        &red(&Preparation::default(), DType::F32),
        &imagenet,
        1e-6,
        0.0,
        "ImageNet",
    );
    assert_eq!(red(&scaled("-1..1"), DType::F16), [1.0, -1.0, -1.0]);
    assert_eq!(red(&Preparation::default(), DType::I8), [127.0, -128.0, -128.0]);
    let typed = Preparation {
        mean: vec![5.0, 10.0, 20.0],
        deviation: vec![2.0],
        bgr: true,
        ..scaled("0..255")
    };
    assert_eq!(red(&typed, DType::F32), [-10.0, -5.0, 125.0]);
}

#[test]
fn channels_may_come_first_and_a_batch_repeats_the_image() {
    let file = fixture("quarters.png");
    let last = values(&file, &scaled("0..1"), DType::F32, &[6, 7, 3]).unwrap();
    let first = values(&file, &scaled("0..1"), DType::F32, &[2, 3, 6, 7]).unwrap();
    let moved = (0..2 * 3 * 42).map(|position| last[position % 42 * 3 + position / 42 % 3]);
    assert_eq!(first, Vec::from_iter(moved));
}

#[test]
fn a_crop_keeps_the_centre_and_a_stretch_keeps_everything() {
    let file = fixture("quarters.png");
    // A strip two pixels high, which a crop takes from either side of the middle.
    let strip = |fit, shape: [usize; 3]| {
        values(&file, &Preparation { fit, ..Preparation::default() }, DType::U8, &shape).unwrap()
    };
    assert_eq!(strip(Fit::Crop, [2, 64, 3])[..3], QUARTERS[0]);
    assert_eq!(strip(Fit::Stretch, [2, 64, 3])[..3], [219.0, 0.0, 36.0]);
}

#[test]
fn what_cannot_be_read_or_held_is_refused_in_words() {
    let usual = Preparation::default();
    let refusal = |bytes: &[u8], preparation, dtype, shape: &[usize]| {
        values(bytes, preparation, dtype, shape).unwrap_err()
    };
    let of_file = |bytes: &[u8]| refusal(bytes, &usual, DType::F32, &[3, 8, 8]);
    for (name, kind) in
        [("quarters.png", "PNG"), ("progressive.jpg", "JPEG"), ("turned.jpg", "JPEG")]
    {
        let file = fixture(name);
        assert!(
            of_file(&file[..file.len() - 30]).contains(&format!("cannot be read as a {kind}")),
            "{name}"
        );
    }
    assert!(of_file(b"GIF89a").contains("neither a PNG nor a JPEG"));
    let mut vast = fixture("progressive.jpg");
    let frame = vast.windows(2).position(|marker| marker == [0xff, 0xc2]).unwrap();
    vast[frame + 5..frame + 9].fill(0xff);
    assert!(of_file(&vast).contains("65535 × 65535, past the limit"));

    let file = fixture("quarters.png");
    let flat = Preparation { deviation: vec![0.0], ..Preparation::default() };
    let refusals = [
        (refusal(&file, &usual, DType::F32, &[1, 784]), "not the shape of an image"),
        (refusal(&file, &usual, DType::F32, &[1, 64, 8, 8]), "not the shape of an image"),
        (refusal(&file, &usual, DType::F32, &[1, 3, 0, 8]), "has no pixels"),
        (refusal(&file, &scaled("-1..1"), DType::U8, &[3, 8, 8]), "reaches -1"),
        (refusal(&file, &scaled("imagenet"), DType::F32, &[1, 8, 8]), "a grey image takes 1"),
        (refusal(&file, &scaled("bright"), DType::F32, &[3, 8, 8]), "`bright` is no scaling"),
        (refusal(&file, &flat, DType::F32, &[3, 8, 8]), "deviation must be above 0"),
    ];
    for (said, words) in refusals {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn the_command_sizes_an_image_by_its_options_and_says_what_it_did() {
    let folder = tempfile::tempdir().unwrap();
    let model = "g (float[N, 3, H, W] x) => (y) { y = Flatten (x) }";
    std::fs::write(folder.path().join("m.onnxtxt"), model).unwrap();
    std::fs::write(folder.path().join("photo.JPG"), fixture("quarters.png")).unwrap();
    let said = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
        let line = format!("run m.onnxtxt --tiles 4 {arguments}");
        let done = command.current_dir(&folder).args(line.split(' ')).output().unwrap();
        String::from_utf8([done.stdout, done.stderr].concat()).unwrap()
    };
    let outcomes = [
        ("--input x=photo.JPG", "to float[1, 3, 224, 224]; scaled to 0..1, less 0.485 0.456 0.406"),
        ("--input x=photo.JPG --dim H=8 --dim W=8 --image-scaling -1..1", "largest: [0] 1, [1] 1,"),
        ("--input x=photo.JPG --image-mean -1,2", "photo.JPG: the mean has 2 numbers"),
        ("--input z=photo.JPG", "no input named `z`"),
        ("--dim N=1 --dim H=1 --dim W=1 --image-bgr", "do nothing without an image"),
    ];
    for (arguments, words) in outcomes {
        let said = said(arguments);
        assert!(said.contains(words), "{arguments}: {said}");
    }
}
