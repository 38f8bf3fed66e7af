//! The command never destroys a file, or loses what it was to write in silence.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use tempfile::TempDir;

const MODEL: &str = "g (float[2] x) => (y) { y = Neg (x) }";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.onnxtxt"), MODEL).unwrap();
    fs::write(folder.path().join("old"), "earlier\n").unwrap();
    folder
}

/// The exit status and the errors of a shell's line, in which `t` is the command.
fn shell(folder: &TempDir, line: &str) -> (i32, String) {
    let script = format!("t() {{ \"$0\" \"$@\"; }}; {line}");
    let done = Command::new("sh")
        .current_dir(folder)
        .args(["-c", &script, env!("CARGO_BIN_EXE_tilescope")])
        .output()
        .unwrap();
    (done.status.code().unwrap(), String::from_utf8_lossy(&done.stderr).into())
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn what_is_read_or_written_is_not_written_over() {
    let lines = [
        ("t plan m.onnxtxt --report m.onnxtxt", "would overwrite m.onnxtxt"),
        ("ln m.onnxtxt twin; t run m.onnxtxt --outputs ./twin", "would overwrite m.onnxtxt"),
        (
            "echo '#include \"h\"' > v.cpp; echo > h; t plan m.onnxtxt --codelets v.cpp --report h",
            "would overwrite h",
        ),
        ("t run m.onnxtxt --outputs new --report ./new", "name the same file"),
        ("ln -s new link; t run m.onnxtxt --outputs new --report link", "name the same file"),
        ("t run m.onnxtxt --outputs gone/y.npz", "no such folder"),
    ];
    for (line, words) in lines {
        let folder = folder();
        let (status, said) = shell(&folder, line);
        assert!(status == 1 && said.contains(words), "{line}: {said}");
        assert!(read(&folder, "m.onnxtxt") == MODEL && !folder.path().join("new").exists());
    }
    assert_eq!(shell(&folder(), "t run m.onnxtxt --outputs /dev/null --report /dev/null").0, 0);
}

#[test]
fn a_log_is_added_to() {
    for line in [
        "--report /dev/stdout >> old",
        "--report /dev/stderr 2>> old",
        "--report /dev/fd/3 3>> old",
    ] {
        let folder = folder();
        assert_eq!(shell(&folder, &format!("t plan m.onnxtxt {line}")).0, 0);
        let log = read(&folder, "old");
        assert!(log.starts_with("earlier\n") && log.contains("{\"version\":1"), "{line}: {log}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let folder = folder();
    assert_eq!(shell(&folder, "chmod 600 old; t plan m.onnxtxt --report old").0, 0);
    assert!(read(&folder, "old").starts_with('{'));
    assert_eq!(
        fs::metadata(folder.path().join("old")).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_a_failure_that_loses_no_file() {
    let folder = folder();
    let (status, said) = shell(&folder, "t plan m.onnxtxt --report old > /dev/full");
    assert!(status == 1 && said.contains("standard output cannot be written"), "{said}");
    assert!(read(&folder, "old").starts_with('{'));
    assert_eq!(shell(&folder, "t --help > /dev/full").0, 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_source_file_is_refused_unread() {
    for line in
        ["t check big", "echo '#include \"big\"' > v.cpp; t check v.cpp", "t check /dev/zero"]
    {
        let (status, said) =
            shell(&folder(), &format!("truncate -s 1G big; ulimit -d 200000; {line}"));
        assert!(status == 1 && said.contains("past the limit of 8 MiB"), "{line}: {said}");
    }
}
