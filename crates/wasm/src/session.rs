use crate::tensors::{bytes_of, entries, object, property, read_tensors, write_tensor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilescope::report::{Detail, messages};
use tilescope::{Diagnostic, Inputs, Refusal, Report, Settings, Source, error};
use tilescope_codelet::{self as codelet, Library};
use tilescope_core::diagnostic::joined;
use tilescope_formats::Bytes;
use wasm_bindgen::prelude::*;

/// Those that are not among the settings' entries.
const OTHER_OPTIONS: [&str; 9] = [
    "choices", "mapping", "vertices", "inputs", "files", "codelets", "define", "undefine",
    "includes",
];

/// The options about C++.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Cpp {
    codelets: Option<Texts>,
    define: Vec<String>,
    undefine: Vec<String>,
    includes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it must be text, a list of texts, or texts by file name")]
enum Texts {
    One(String),
    Many(Vec<String>),
    Named(BTreeMap<String, String>),
}

impl Cpp {
    fn compile(self) -> Result<Library, Refusal> {
        let files = match self.codelets {
            None => Vec::new(),
            Some(Texts::One(text)) => vec![("codelets.cpp".into(), text)],
            Some(Texts::Many(texts)) => {
                (1..).map(|number| format!("codelets{number}.cpp")).zip(texts).collect()
            }
            Some(Texts::Named(texts)) => texts.into_iter().collect(),
        };
        let (mut library, mut settings) = (Library::default(), codelet::Settings::default());
        (settings.define, settings.undefine) = (self.define, self.undefine);
        files.iter().for_each(|(name, text)| library.add(name, text, &settings, &self.includes));
        if library.has_errors() { Err(Refusal(library.diagnostics)) } else { Ok(library) }
    }
}

/// Compiles the C++ in `codelets`, and lists its vertices and warnings. Throws a `Refusal`.
#[wasm_bindgen(unchecked_return_type = "Checked")]
pub fn check(
    #[wasm_bindgen(unchecked_param_type = "CodeletOptions")] options: JsValue,
) -> Result<JsValue, JsValue> {
    let library = read_options(&options)
        .map_err(Refusal::from)
        .and_then(Cpp::compile)
        .map_err(|refusal| thrown(refusal, ""))?;
    let text = |name: &str, text: &str| (name.to_string(), JsValue::from(text));
    let vertex = |vertex: &std::sync::Arc<codelet::Vertex>| {
        let members = vertex
            .members
            .iter()
            .map(|member| object([text("name", &member.name), text("type", &member.declared)]));
        object([
            text("name", &vertex.name),
            text("base", vertex.kind.base()),
            ("members".into(), js_sys::Array::from_iter(members).into()),
        ])
    };
    let vertices = js_sys::Array::from_iter(library.vertices.iter().map(vertex));
    Ok(object([
        ("vertices".into(), vertices.into()),
        ("diagnostics".into(), plain(&messages(&library.diagnostics, ""))),
    ]))
}

/// A model, planned for a target.
#[wasm_bindgen]
pub struct Session {
    session: tilescope::Session,
    text: String,
    detail: Detail,
    warnings: Vec<Diagnostic>,
    last_inputs: Inputs,
}

fn plain(value: &impl Serialize) -> JsValue {
    value
        .serialize(&serde_wasm_bindgen::Serializer::json_compatible())
        .unwrap_or(JsValue::UNDEFINED)
}

/// An `Error` that carries the diagnostics.
pub(crate) fn thrown(Refusal(diagnostics): Refusal, text: &str) -> JsValue {
    let placed = messages(&diagnostics, text);
    let line = |(diagnostic, line): (&Diagnostic, Option<usize>)| {
        line.filter(|_| diagnostic.file.is_none())
            .map_or(diagnostic.to_string(), |line| format!("line {line}: {diagnostic}"))
    };
    let error = js_sys::Error::new(&joined(
        diagnostics.iter().zip(placed.iter().map(|message| message.line)).map(line),
        "\n",
    ));
    let _ = js_sys::Reflect::set(&error, &"diagnostics".into(), &plain(&placed));
    error.into()
}

/// Reads the options one by one, so that a fault names its option.
fn read_options<T: DeserializeOwned>(options: &JsValue) -> Result<T, Diagnostic> {
    let given: Vec<_> =
        entries(options).into_iter().filter(|(_, value)| !value.is_undefined()).collect();
    let mut known =
        Vec::from_iter(Settings::default().entries().iter().map(|own| own.camel_name()));
    known.extend(OTHER_OPTIONS.map(String::from));
    for (name, value) in &given {
        if !known.contains(name) {
            return Err(error!("unknown option `{name}`")
                .with_hint(format!("the options are {}", known.join(", "))));
        }
        serde_wasm_bindgen::from_value::<T>(object([(name.clone(), value.clone())]))
            .map_err(|fault| error!("the option `{name}`: {fault}"))?;
    }
    serde_wasm_bindgen::from_value(object(given)).map_err(|fault| error!("{fault}"))
}

#[wasm_bindgen]
impl Session {
    /// Reads ONNX bytes, ONNX text or TorchScript text, and plans. Throws a `Refusal`.
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_param_type = "string | Uint8Array | ArrayBuffer")] model: JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "SessionOptions")] options: JsValue,
    ) -> Result<Session, JsValue> {
        let text = model.as_string().unwrap_or_default();
        let plan = || {
            let (settings, detail) = (read_options::<Settings>(&options)?, read_options(&options)?);
            let file = |(name, bytes): (String, JsValue)| {
                Some((name, Bytes::from(bytes_of(&bytes)?.to_vec())))
            };
            let files: BTreeMap<_, _> =
                entries(&property(&options, "files")).into_iter().filter_map(file).collect();
            let source = match bytes_of(&model) {
                Some(bytes) => Source::from_bytes(bytes.to_vec(), &files)?,
                None if model.is_string() => Source::from_text_with(&text, &files)?,
                None => {
                    return Err(
                        error!("a model must be text, a Uint8Array or an ArrayBuffer").into()
                    );
                }
            };
            let inputs = read_tensors(&property(&options, "inputs"), Inputs::new())?;
            let library = read_options::<Cpp>(&options)?.compile()?;
            let warnings = [source.warnings, library.diagnostics.clone()].concat();
            let session = tilescope::Session::new(
                source.model,
                tilescope::registry(library),
                settings.options()?,
                &inputs,
            )?;
            Ok(Self { session, text: text.clone(), detail, warnings, last_inputs: Inputs::new() })
        };
        plan().map_err(|refusal| thrown(refusal, &text))
    }

    /// Computes the outputs. It plans again only if a shape, or a value that decides one, has changed.
    #[wasm_bindgen(unchecked_return_type = "Tensors")]
    pub fn run(
        &mut self,
        #[wasm_bindgen(unchecked_optional_param_type = "Tensors")] inputs: JsValue,
    ) -> Result<JsValue, JsValue> {
        let inputs = read_tensors(&inputs, std::mem::take(&mut self.last_inputs));
        self.last_inputs = inputs.map_err(|fault| thrown(fault.into(), &self.text))?;
        let outputs = self.session.run(&self.last_inputs);
        let outputs = outputs.map_err(|refusal| thrown(refusal, &self.text))?;
        Ok(object(outputs.into_iter().map(|(name, array)| (name, write_tensor(&array)))))
    }

    /// The current plan, with the trips of its last run. Without options of its own, it takes the constructor's.
    #[wasm_bindgen(unchecked_return_type = "Report")]
    pub fn report(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "ReportOptions")] options: JsValue,
    ) -> Result<JsValue, JsValue> {
        let detail =
            if options.is_undefined() { Ok(self.detail.clone()) } else { read_options(&options) };
        let report = detail.and_then(|detail| {
            Report::with_warnings(&self.session, &detail, &self.warnings, &self.text)
        });
        Ok(plain(&report.map_err(|fault| thrown(fault.into(), &self.text))?))
    }
}
