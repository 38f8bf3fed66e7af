//! What the page's glue does between the state and the engine.

use std::collections::BTreeMap;
use tilescope::formats::{Bytes, npy, npz};
use tilescope::numeric::{Array, DType, TensorType};
use tilescope::project::Attachments;
use tilescope_explorer::ask::{Ask, Export, Feed, Project, Saved};
use tilescope_explorer::state::{Action, EXAMPLES, State};
use tilescope_explorer::{Explorer, compile, export, unpack};

const SHIPPED: &[u8] = include_bytes!("../../../../static/examples/gpt2_ln1.npz");
const MOST_ASKS: usize = 8;

pub struct Playground {
    pub state: State,
    explorer: Explorer,
    asked: Option<Ask>,
    /// By key.
    files: BTreeMap<String, Bytes>,
}

/// Floats that count up from `first`.
pub fn counting(shape: &[usize], first: f64) -> Array {
    let ty = TensorType::new(DType::F32, shape);
    let numbers = (0..ty.elements()).map(|index| first + index as f64);
    Array::from_numbers(ty, numbers)
}

pub fn npy_file(shape: &[usize], first: f64) -> Vec<u8> {
    npy::write(&counting(shape, first))
}

pub fn npz_file(arrays: &[(&str, Array)]) -> Vec<u8> {
    let named = arrays.iter().map(|(name, array)| (name.to_string(), array.clone()));
    let mut bytes = std::io::Cursor::new(Vec::new());
    npz::write(&Vec::from_iter(named), &mut bytes).unwrap();
    bytes.into_inner()
}

pub fn example(title: &str) -> Action {
    Action::Example(EXAMPLES.iter().position(|example| example.title == title).unwrap())
}

impl Playground {
    pub fn new() -> Self {
        Self {
            state: State::default(),
            explorer: Explorer::with_compiler(compile),
            asked: None,
            files: [("examples/gpt2_ln1.npz".into(), SHIPPED.into())].into(),
        }
    }

    pub fn on_example(title: &str) -> Self {
        let mut playground = Self::new();
        playground.act(example(title));
        playground
    }

    pub fn on_text(text: &str) -> Self {
        let mut playground = Self::on_example("Start from nothing");
        playground.type_text(text);
        playground
    }

    /// Another browser, which is given a project's file or link.
    pub fn on_packed(packed: &[u8], is_link: bool) -> Self {
        let mut playground = Self::new();
        let (saved, files) = unpack(packed, is_link, "packed").unwrap();
        playground.files.extend(files);
        playground.act(Action::Restore(saved.into()));
        playground
    }

    /// Another tab of the same browser, before anything is opened in it.
    pub fn new_tab(&self) -> Self {
        Self { files: self.files.clone(), ..Self::new() }
    }

    pub fn restart_engine(&mut self) {
        self.explorer = Explorer::with_compiler(compile);
        self.asked = None;
    }

    /// Sends the ask if it has changed, and takes some replies.
    pub fn exchange(&mut self, most_replies: usize) {
        let ask = self.state.ask();
        if self.asked.as_ref() != Some(&ask) {
            for key in self.state.file_keys() {
                self.explorer.attach(key.clone(), self.files[&key].clone());
            }
            self.explorer.submit(self.asked.insert(ask).clone());
        }
        for reply in std::iter::from_fn(|| self.explorer.work()).take(most_replies) {
            self.state.apply(Action::Reply(reply.into()));
        }
    }

    pub fn settle(&mut self) {
        for _ in 0..MOST_ASKS {
            self.exchange(usize::MAX);
            if self.asked == Some(self.state.ask()) {
                return;
            }
        }
        panic!("the page asks for ever");
    }

    pub fn act(&mut self, action: Action) {
        self.state.apply(action);
        self.settle();
    }

    pub fn look(&mut self, look: impl FnOnce(&mut State) + 'static) {
        self.act(Action::Look(Box::new(look)));
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Project) + 'static) {
        self.act(Action::Change(None, Box::new(change)));
    }

    pub fn type_text(&mut self, text: &str) {
        let text = text.to_string();
        self.act(Action::Change(Some("typing"), Box::new(|project| project.text = text)));
    }

    pub fn replace(&mut self, old: &str, new: &str) {
        assert!(self.state.project.text.contains(old), "the text has no `{old}`");
        self.type_text(&self.state.project.text.replace(old, new));
    }

    pub fn feed(&mut self, input: &'static str, feed: Feed) {
        self.change(move |project| _ = project.inputs.insert(input.into(), feed));
    }

    /// The action that dropping files sends: on an input's card, if one is named.
    pub fn dropping(&mut self, files: &[(&str, &[u8])], input: Option<&str>) -> Action {
        let given: Attachments =
            files.iter().map(|&(name, bytes)| (name.into(), bytes.to_vec().into())).collect();
        let keyed = self.explorer.open(&given).unwrap().into_iter().map(|(name, opened)| {
            let key = format!("{}:{name}", self.files.len());
            self.files.insert(key.clone(), given[&name].clone());
            (name, key, opened)
        });
        Action::Opened(keyed.collect(), input.map(String::from))
    }

    pub fn drop_files(&mut self, files: &[(&str, &[u8])], input: Option<&str>) {
        let action = self.dropping(files, input);
        self.act(action);
    }

    pub fn export(&self, what: Export) -> Vec<u8> {
        let saved = self.state.saved();
        let files = saved.project.files.iter();
        let files = files.map(|(name, key)| (name.clone(), self.files[key].clone())).collect();
        export(what, &saved, &files).unwrap()
    }

    /// What a link to it holds.
    pub fn shared(&self) -> Saved {
        unpack(&self.export(Export::Link), true, "link").unwrap().0
    }

    /// The values that the tensor pane draws for a tensor.
    pub fn values(&mut self, name: &'static str) -> Vec<f64> {
        self.look(move |state| state.show_tensor(name));
        let state = &self.state;
        assert!(state.shows_present(&state.tensor), "{:?}", state.problems);
        assert_eq!(state.tensor.sheet.name, name);
        state.tensor.sheet.window.cells().map(|cell| cell.value).collect()
    }

    /// Each problem with its hint.
    pub fn problems(&self) -> String {
        let lines = self.state.problems.iter().map(|problem| {
            format!("{}; {}\n", problem.message, problem.hint.as_deref().unwrap_or_default())
        });
        lines.collect()
    }
}
