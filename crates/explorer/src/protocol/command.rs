//! The command that repeats a project's run, and the names of the files that it reads.

use crate::ask::Project;
use tilescope::Settings;
use tilescope::project::{CODELETS_NAME, is_cpp, is_header};
use tilescope_formats::{declared_inputs, torchscript};

pub const INPUTS_NAME: &str = "inputs.npz";

pub fn model_name(project: &Project) -> &'static str {
    if torchscript::is_torchscript(&project.text) { "model.torchscript" } else { "model.onnx" }
}

pub fn has_inputs(project: &Project) -> bool {
    !declared_inputs(&project.text).is_empty()
}

pub fn command_line(project: &Project) -> String {
    let settings = &project.settings;
    let usual = Settings::default();
    let files = project.uses();
    let mut words: Vec<String> = ["tilescope", "run", model_name(project)].map(String::from).into();
    let mut option = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.into(), value]))
    };
    option("--inputs", has_inputs(project).then(|| INPUTS_NAME.into()));
    option("--codelets", (!project.codelets.is_empty()).then(|| CODELETS_NAME.into()));
    for name in files.keys().filter(|name| is_cpp(name)) {
        option("--codelets", Some(format!("./{name}")));
    }
    option("-I", files.keys().any(|name| is_header(name)).then(|| ".".into()));
    option("--target", (settings.target != usual.target).then(|| settings.target.clone()));
    option("--tiles", settings.tiles.map(|tiles| tiles.to_string()));
    option("--ipus", (settings.ipus != usual.ipus).then(|| settings.ipus.to_string()));
    option("--overflow", (settings.overflow != usual.overflow).then(|| settings.overflow.clone()));
    option("--shards", (settings.shards != usual.shards).then(|| settings.shards.to_string()));
    option("--max-iterations", settings.max_iterations.map(|most| most.to_string()));
    for node in settings.keep_float.iter().filter(|_| settings.half) {
        option("--keep-float", Some(node.clone()));
    }
    let switches = [
        (settings.half, "--half"),
        (settings.half && settings.normce, "--normce"),
        (settings.grad, "--grad"),
        (settings.no_inplace, "--no-inplace"),
        (settings.random_inputs, "--random-inputs"),
        (settings.rounded_constants, "--rounded-constants"),
    ];
    words.extend(switches.into_iter().filter(|switch| switch.0).map(|switch| switch.1.into()));
    words.extend(project.flags());
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
