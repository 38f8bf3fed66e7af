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

/// Runs the command in `folder`, under the shell's `ulimit`.
#[cfg(unix)]
pub fn capped(folder: &std::path::Path, caps: &str, arguments: &str) -> std::process::Output {
    let script = format!("ulimit {caps}; exec \"$0\" {arguments}");
    let mut shell = Command::new("sh");
    shell
        .current_dir(folder)
        .args(["-c", &script, env!("CARGO_BIN_EXE_tilescope")])
        .output()
        .unwrap()
}

#[test]
#[cfg(unix)]
fn a_command_that_dies_while_writing_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let [model, report, link] =
        ["m.onnxtxt", "r.json", "link.json"].map(|name| folder.path().join(name));
    std::fs::write(model, MODEL).unwrap();
    std::fs::write(&report, "good").unwrap();
    std::os::unix::fs::symlink(&report, &link).unwrap();
    for name in ["r.json", "link.json"] {
        let done =
            capped(folder.path(), "-f 1", &format!("plan m.onnxtxt --dim N=64 --report {name}"));
        assert!(!done.status.success());
        assert_eq!(std::fs::read_to_string(&report).unwrap(), "good");
    }
    capped(folder.path(), "-f unlimited", "plan m.onnxtxt --dim N=64 --report link.json");
    assert!(link.is_symlink() && std::fs::read_to_string(&report).unwrap().starts_with('{'));
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_past_a_limit_is_refused_before_it_is_allocated() {
    let names: Vec<_> = (0..20).map(|index| format!("y{index}")).collect();
    let nodes: String = names.iter().map(|name| format!("{name} = Neg (x)\n")).collect();
    let branch = "If (c) <else_branch = e () => (c) {}, then_branch = t () => (y) { y = ";
    let jobs = [
        ("g (float[65536, 65536] x) => (y) { y = Neg (x) }".into(), ""),
        ("g (float[0, 4294967296, 4294967296] x) => (y) { y = Neg (x) }".into(), ""),
        ("g (float x) => (y) <int64[2] s = {99999, 99999}> { y = Expand (x, s) }".into(), ""),
        (format!("g (float[{}1] x) => (y) {{ y = Neg (x) }}", "1, ".repeat(40)), ""),
        (format!("g (float[500000000] x) => ({}) {{ {nodes} }}", names.join(", ")), ""),
        (
            format!(
                "g (bool c) => (y) {{ y = {}Not (c){} }}",
                branch.repeat(5000),
                "}>".repeat(5000)
            ),
            "",
        ),
        (MODEL.into(), "--dim N=2 --tiles 4000000000"),
        (MODEL.into(), "--dim N=2 --ipus 1000000"),
        (MODEL.into(), "--dim N=2 --shards 100000000"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (model, flags) in jobs {
        std::fs::write(folder.path().join("m.onnxtxt"), model).unwrap();
        let done = capped(folder.path(), "-d 1000000", &format!("run m.onnxtxt {flags}"));
        let said = String::from_utf8_lossy(&done.stderr);
        assert!(done.status.code() == Some(1) && said.contains("past the limit"), "{said}");
    }
}

#[test]
fn a_project_keeps_the_switches_that_are_not_given() {
    let project = crate::repository().join("tests/fixtures/project-1.tilescope");
    let planned = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
        let done = command.arg("plan").arg(&project).args(flags).output().unwrap();
        assert!(done.status.success());
        String::from_utf8(done.stdout).unwrap()
    };
    assert_eq!(planned(&[]), planned(&["--half", "--no-inplace"]));
}
