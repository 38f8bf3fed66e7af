//! The command that repeats a project's run, and the names of the files that it reads.

use crate::ask::Project;
use tilescope::Settings;
use tilescope::project::{CODELETS_NAME, is_cpp, is_header};
use tilescope_formats::{declared_inputs, torchscript};

pub const CHOICES_NAME: &str = "choices.json";
pub const INPUTS_NAME: &str = "inputs.npz";

pub fn model_name(project: &Project) -> &'static str {
    if torchscript::is_torchscript(&project.text) { "model.torchscript" } else { "model.onnx" }
}

pub fn has_inputs(project: &Project) -> bool {
    !declared_inputs(&project.text).is_empty()
}

/// The flags of the settings that are not as usual, with the switches last.
fn changed_flags(mut settings: Settings) -> Vec<String> {
    // The file of inputs fixes them.
    settings.dims.clear();
    if !settings.half {
        settings.normce = false;
        settings.keep_float.clear();
    }
    let mut usual = Settings::default();
    let mut flags = Vec::new();
    let mut switches = Vec::new();
    for (own, usual) in settings.entries().into_iter().zip(usual.entries()) {
        let flag = format!("--{}", own.flag);
        match own.value.words() {
            words if words == usual.value.words() => {}
            _ if own.placeholder.is_none() => switches.push(flag),
            words => flags.extend(words.into_iter().flat_map(|word| [flag.clone(), word])),
        }
    }
    [flags, switches].concat()
}

pub fn command_line(project: &Project) -> String {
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
    option("--choices", (!project.settings.choices.is_empty()).then(|| CHOICES_NAME.into()));
    option("-I", files.keys().any(|name| is_header(name)).then(|| ".".into()));
    words.extend(changed_flags(project.settings.clone()));
    words.extend(project.flags());
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
