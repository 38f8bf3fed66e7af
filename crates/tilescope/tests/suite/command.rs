//! What the command says, and its exit status.

use std::process::Command;

const MODEL: &str = "g (float[N, 64] x) => (y) {\n  y = Relu (x)\n}";

/// The exit status, and all that was printed.
fn tilescope(model: &str, arguments: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.onnxtxt"), model).unwrap();
    let done = Command::new(env!("CARGO_BIN_EXE_tilescope"))
        .current_dir(&folder)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (done.status.code().unwrap(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

#[test]
fn each_outcome_has_its_status_and_its_words() {
    let outcomes: [(&str, &str, i32, &[&str]); 11] = [
        (
            MODEL,
            "run m.onnxtxt --dim N=2",
            0,
            &["random data for x", "y: float[2, 64]", "fits", "an estimated"],
        ),
        (MODEL, "shapes m.onnxtxt", 0, &["y  float[N, 64]"]),
        (
            MODEL,
            "plan m.onnxtxt --dim N=4096 --tiles 1",
            0,
            &["DOES NOT FIT", "tile 0 needs", "1 MiB of `x`"],
        ),
        (MODEL, "plan m.onnxtxt", 1, &["m.onnxtxt:1:4", "--dim N=1"]),
        (MODEL, "plan m.onnxtxt --dim M=2", 1, &["no symbolic dimension `M`", "it has N"]),
        (MODEL, "plan m.onnxtxt --tiles 0", 1, &["`tiles` is 0"]),
        (MODEL, "plan m.onnxtxt --target mk3", 1, &["unknown target `mk3`", "mk1, mk2, bow, c600"]),
        (MODEL, "plan m.onnxtxt --dim N=2 --mapping z", 1, &["no tensor `z`"]),
        (MODEL, "run m.onnxtxt --inputs gone.npz", 1, &["gone.npz cannot be read"]),
        (MODEL, "run m.onnxtxt --tiles many", 2, &["--tiles"]),
        (
            "g (float x) => (y) {\n  a = Neg x)\n  y = Neg (a\n}",
            "run m.onnxtxt",
            1,
            &["m.onnxtxt:2:11", "m.onnxtxt:4:1"],
        ),
    ];
    for (model, arguments, status, words) in outcomes {
        let (got, said) = tilescope(model, arguments);
        assert_eq!(got, status, "{arguments}: {said}");
        words
            .iter()
            .for_each(|word| assert!(said.contains(word), "{arguments}: no `{word}` in {said}"));
    }
}
