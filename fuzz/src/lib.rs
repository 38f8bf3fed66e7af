//! What each fuzz target does with its bytes. Any panic, hang or unsound plan is a finding, and is
//! kept under `findings/TARGET`, where a test replays it.

use std::collections::BTreeMap;
use std::io::Cursor;
use tilescope::project::{Project, Readers};
use tilescope::report::{Detail, messages};
use tilescope::{Inputs, Options, Refusal, Report, Session, Source};
use tilescope_codelet::Library;
use tilescope_core::tiles::{Target, check};
use tilescope_explorer::ask::Saved;
use tilescope_explorer::state::{Action, State};
use tilescope_explorer::{Explorer, compile, unpack};
use tilescope_formats::{NoFiles, archive, decode_text, npy, npz, onnx_bytes, onnx_text};

/// A plan with more than this is not run, which keeps the fuzzer quick.
const MOST_RUN_BYTES: u64 = 1 << 16;

fn plan_and_run(
    source: Result<Source, Refusal>,
    text: &str,
    library: Library,
    inputs: &Inputs,
    variety: usize,
) {
    let mut options = Options::default();
    options.target =
        Target::new("mk2", 1 + variety as u32 % 2, Some([1, 4, 7][variety % 3])).unwrap();
    (options.half, options.gradients, options.max_iterations) =
        (variety % 5 == 1, variety % 7 == 1, Some(8));
    let mut session = match source.and_then(|source| {
        Session::new(source.model, tilescope::registry(library), options, inputs)
    }) {
        Ok(session) => session,
        Err(refusal) => return assert!(!messages(&refusal.0, text).is_empty()),
    };
    let plan = &session.compiled().plan;
    if plan.variables.iter().map(|variable| variable.bytes()).sum::<u64>() <= MOST_RUN_BYTES {
        check(plan).unwrap();
        let _ = session.run(inputs);
    }
    Report::new(&session, &Detail::default()).unwrap();
}

pub fn onnx_text(bytes: &[u8]) {
    let text = decode_text(bytes);
    let source = Source::from_text(&text);
    if let Some(source) = source.as_ref().ok().filter(|source| source.model.0.script.is_none()) {
        onnx_text::print(&source.model.0);
        onnx_bytes::write(&source.model.0);
    }
    plan_and_run(source, &text, Library::default(), &Inputs::new(), bytes.len());
}

pub fn onnx_bytes(bytes: &[u8]) {
    let _ = onnx_bytes::to_text(bytes.to_vec().into(), "model.onnx", &NoFiles);
    plan_and_run(
        Source::from_bytes(bytes.to_vec(), &NoFiles),
        "",
        Library::default(),
        &Inputs::new(),
        bytes.len(),
    );
}

/// As in the page, tensors with no type are given one.
pub fn torchscript(bytes: &[u8]) {
    let project = Project { text: decode_text(bytes), ..Project::default() };
    let loaded = project.load(
        Readers::ALL,
        &tilescope::registry(Library::default()),
        Options::default(),
        &BTreeMap::new(),
    );
    let source = Source::from_torchscript(&project.text).map(|mut source| {
        source.model.0 = loaded.model;
        source
    });
    plan_and_run(source, &project.text, Library::default(), &loaded.inputs, 3 * bytes.len());
}

/// Each vertex runs on two tiles, with eight elements in each field that takes several.
pub fn cpp(bytes: &[u8]) {
    let project = Project { codelets: decode_text(bytes), ..Project::default() };
    let library = project.library(&BTreeMap::new());
    messages(&library.diagnostics, "");
    for vertex in library.vertices.iter().take(2).filter(|_| !library.has_errors()) {
        let (mut inputs, mut names, mut attributes) = (Vec::new(), Vec::new(), String::new());
        for member in &vertex.members {
            let (name, shape) = (&member.name, ["", ", 8", ", 2, 4"][member.rank().min(2)]);
            match member.access {
                Some(access) if access.reads() => {
                    inputs.push(format!("{}[2{shape}] {name}", member.dtype()));
                    names.push(name.as_str());
                }
                Some(_) if shape.is_empty() => {}
                Some(_) => attributes += &format!(", shape_{name} = [{}]", &shape[2..]),
                None => {
                    attributes +=
                        &format!(", {name} = {}", if shape.is_empty() { "2" } else { "[1, 2]" })
                }
            }
        }
        let (inputs, names, name) = (inputs.join(", "), names.join(", "), &vertex.name);
        let text = format!(
            "g ({inputs}) => (y) {{ y = tilescope.TileMap <vertex = \"{name}\", tiles = [0, 1]{attributes}> ({names}) }}"
        );
        plan_and_run(Source::from_text(&text), &text, library.clone(), &Inputs::new(), 2);
    }
}

/// A table of choices, for a model with one op of each kind that takes any.
pub fn choices(bytes: &[u8]) {
    const MODEL: &str = "g (float16[2, 4, 6, 6] x, float16[4, 4, 3, 3] k, float16[16, 8] w, float16[8] s, float16[8] b) => (y) <int64[2] flat = {8, 16}> {
      c = Conv (x, k) r = Reshape (c, flat) h = MatMul (r, w) e = Relu (h) y = ai.graphcore.NormCE <num_groups = 8> (e, s, b) }";
    let Ok(table) = serde_json::from_slice(bytes) else { return };
    let mut options = Options::default();
    options.target = Target::new("mk2", 2, Some(8)).unwrap();
    options.choices = table;
    options.pipeline = 1 + bytes.len() % 2;
    let model = Source::from_text(MODEL).unwrap().model;
    let registry = tilescope::registry(Library::default());
    match Session::new(model, registry, options, &Inputs::new()) {
        Ok(mut session) => {
            session.verify().unwrap();
            session.run(&Inputs::new()).unwrap();
            Report::new(&session, &Detail::default()).unwrap();
        }
        Err(refusal) => assert!(!messages(&refusal.0, MODEL).is_empty()),
    }
}

pub fn arrays(bytes: &[u8]) {
    let arrays =
        npy::read(bytes).map(|array| vec![("x".into(), array)]).or_else(|_| npz::read(bytes));
    for (_, array) in arrays.into_iter().flatten().take(2) {
        assert_eq!(npy::read(&npy::write(&array)).unwrap(), array);
        let inputs = Inputs::from([("x".into(), array)]);
        for text in [
            "g (float[] x) => (y) { y = Softmax (x) }",
            "g (int64[] x) => (y) <int64 one = {1}> { y = Expand (one, x) }",
        ] {
            plan_and_run(Source::from_text(text), text, Library::default(), &inputs, bytes.len());
        }
    }
}

/// The bytes are taken as a file, as a link, and as the JSON inside either, which a checksum would guard.
pub fn project(bytes: &[u8]) {
    let mut wrapped = Cursor::new(Vec::new());
    let mut writer = archive::Writer::new(&mut wrapped);
    writer.store("project.json", &[bytes]).and_then(|()| writer.finish()).unwrap();
    for (bytes, is_link) in [(bytes, false), (bytes, true), (wrapped.get_ref(), false)] {
        let Ok((mut saved, files)) = unpack(bytes, is_link, "") else { continue };
        let settings = &mut saved.project.settings;
        (settings.tiles, settings.ipus) =
            (Some(settings.tiles.unwrap_or(8).min(8)), settings.ipus.min(2));
        settings.max_iterations = Some(8);
        explore(saved, files);
    }
}

pub fn images(bytes: &[u8]) {
    let ty = tilescope::numeric::TensorType::new(tilescope::numeric::DType::F32, [1, 3, 8, 8]);
    if let Ok(values) = tilescope::images::read(bytes, &Default::default(), &(&ty).into()) {
        assert!(*values.ty() == ty && values.reals().iter().all(|value| value.abs() < 3.0));
    }
}

fn explore(saved: Saved, files: tilescope::project::Attachments) {
    const MOST_REPLIES: usize = 40;
    let (mut state, mut explorer) = (State::default(), Explorer::with_compiler(compile));
    files.into_iter().for_each(|(key, bytes)| explorer.attach(key, bytes));
    state.apply(Action::Restore(saved.into()));
    explorer.submit(state.ask());
    std::iter::from_fn(|| explorer.work())
        .take(MOST_REPLIES)
        .for_each(|reply| state.apply(Action::Reply(reply.into())));
    tilescope_explorer::command::command_line(&state.project);
}

/// Each target meets its findings, and one of our own files cut short in many places.
#[test]
fn no_target_panics() {
    type Reader = fn(&[u8]);
    let targets: [(&str, Reader, &str); 8] = [
        ("choices", choices, "tests/cases/choices.json"),
        ("onnx_text", onnx_text, "static/examples/gradient.onnxtxt"),
        ("onnx_bytes", onnx_bytes, "tests/cases/input/external_data/model.onnx"),
        ("torchscript", torchscript, "static/examples/newton.torchscript"),
        ("cpp", cpp, "static/examples/workers.cpp"),
        ("arrays", arrays, "tests/cases/graph/batchnorm_graphcore_unbiased/inputs.npz"),
        ("images", images, "tests/fixtures/images/progressive.jpg"),
        ("project", project, "tests/fixtures/project-1.tilescope"),
    ];
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for (name, target, sample) in targets {
        let sample = std::fs::read(folder.join("..").join(sample)).unwrap();
        let cut = (1..=16).map(|part| sample[..sample.len() * part / 16].to_vec());
        let findings = std::fs::read_dir(folder.join("findings").join(name)).into_iter().flatten();
        for bytes in cut.chain(findings.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()))
        {
            let thread = std::thread::Builder::new().stack_size(8 << 20);
            assert!(thread.spawn(move || target(&bytes)).unwrap().join().is_ok(), "{name}");
        }
    }
}
