//! `<tile-scope>`: some of the playground's panes, inside someone else's page.

use crate::banners::Toasts;
use crate::drawer::DrawerPane;
use crate::editor::EditorPane;
use crate::frame::{Frame, Results};
use crate::glue::{Browser, EngineLink, Glue, from_js};
use crate::header::TileSlider;
use crate::store::{Shared, Store, use_provided};
use crate::verdict::Verdict;
use crate::words::{listed_names, prose, whole_number};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::rc::Rc;
use tilescope::Settings;
use tilescope_core::diagnostic::nearest;
use tilescope_explorer::ask::{Colour, Drawer, Editor, Export};
use wasm_bindgen::prelude::*;
use web_sys::{Element, File};
use yew::prelude::*;

const PANES: &str = "graph, text, cpp, inputs; tensor; chip; timeline, costs, precision, why, sweep, vertices, decode, problems";

const OWN_ATTRIBUTES: [&str; 6] = ["src", "files", "panes", "tensor", "colour", "scheme"];
const HTML_ATTRIBUTES: [&str; 16] = [
    "autofocus",
    "class",
    "dir",
    "draggable",
    "exportparts",
    "hidden",
    "id",
    "inert",
    "lang",
    "part",
    "role",
    "slot",
    "style",
    "tabindex",
    "title",
    "translate",
];

#[derive(Clone, Default, PartialEq)]
struct Attributes(BTreeMap<String, String>);

impl Attributes {
    /// With what is wrong with them. One that is taken away gives way to what the model came with.
    fn settings(&self, given: &Settings) -> (Settings, Vec<String>) {
        let mut settings = given.clone();
        let mut faults = Vec::new();
        for entry in settings.entries() {
            let Some(text) = self.0.get(entry.flag) else { continue };
            let value = entry.value;
            let outcome = match entry.placeholder {
                None => value.take(&(text != "false").to_string()),
                Some(_) if value.clear_list() => {
                    listed_names(text).iter().try_for_each(|word| value.take(word))
                }
                // Anything that is not a count is sent on as 0, which the engine refuses in words.
                Some("N") => value.take(&whole_number(text).unwrap_or(0).to_string()),
                Some(_) => value.take(text),
            };
            faults.extend(outcome.err().map(|fault| format!("in `{}`, {fault}", entry.flag)));
        }
        faults.extend(self.strangers());
        (settings, faults)
    }

    /// A framework's own attributes have a prefix or an odd letter, and pass.
    fn strangers(&self) -> Vec<String> {
        let mut usual = Settings::default();
        let flags = usual.entries().into_iter().map(|entry| entry.flag);
        let own: Vec<_> = flags.chain(OWN_ATTRIBUTES).collect();
        let is_stranger = |name: &&String| {
            let is_plain = name.starts_with(char::is_alphabetic) && !name.contains([':', '.']);
            let has_prefix =
                ["data-", "aria-", "on", "ng-", "v-", "x-"].iter().any(|own| name.starts_with(own));
            is_plain
                && !has_prefix
                && !own.contains(&name.as_str())
                && !HTML_ATTRIBUTES.contains(&name.as_str())
        };
        let fault = |name: &String| match nearest(name, own.iter().copied()) {
            Some(meant) => format!("there is no attribute `{name}`, but there is `{meant}`"),
            None => format!("there is no attribute `{name}`"),
        };
        let colour = self.0.get("colour").filter(|name| named::<Colour>(name).is_none());
        let colour = colour.map(|name| {
            format!("there is no colour `{name}`; the colours are value, tile, worker and error")
        });
        self.0.keys().filter(is_stranger).map(fault).chain(colour).collect()
    }
}

#[derive(Clone, Properties, PartialEq)]
struct Props {
    glue: Glue,
    attributes: Attributes,
    is_dark: bool,
    /// The files to show, or why there are none.
    source: Result<Rc<[File]>, String>,
}

#[wasm_bindgen]
pub struct Figure {
    app: yew::AppHandle<Panes>,
    props: Props,
}

#[wasm_bindgen]
impl Figure {
    #[wasm_bindgen(constructor)]
    pub fn new(root: Element, link: EngineLink, browser: Browser) -> Self {
        let props = Props {
            glue: Glue { link, browser, root: root.clone() },
            attributes: Attributes::default(),
            is_dark: false,
            source: Ok([].into()),
        };
        Self { app: yew::Renderer::with_root_and_props(root, props.clone()).render(), props }
    }

    pub fn configure(&mut self, attributes: JsValue, is_dark: bool) {
        self.props.attributes = Attributes(from_js(attributes).unwrap_or_default());
        self.props.is_dark = is_dark;
        self.app.update(self.props.clone());
    }

    pub fn open(&mut self, files: Vec<File>) {
        self.props.source = Ok(files.into());
        self.app.update(self.props.clone());
    }

    pub fn fail(&mut self, cause: String) {
        self.props.source = Err(cause);
        self.app.update(self.props.clone());
    }

    pub fn destroy(self) {
        self.app.destroy();
    }
}

/// A tab or a colour, by the name that it is stored under.
fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    from_js(name.into()).ok()
}

#[component]
fn Panes(Props { glue, attributes, is_dark, source }: &Props) -> Html {
    let store = Store::from(use_reducer(|| Shared(Rc::default())));
    let opener = glue.clone();
    let own = store.clone();
    use_effect_with(source.clone(), move |source| {
        source
            .iter()
            .filter(|files| !files.is_empty())
            .for_each(|files| opener.open(&own, files.to_vec(), None));
    });

    let given = use_memo(store.generation, |_| {
        let mut given = store.project.settings.clone();
        given.dims.clear();
        given
    });
    let [panes, tensor, colour] =
        ["panes", "tensor", "colour"].map(|name| attributes.0.get(name).cloned());
    let (settings, faults) = attributes.settings(&given);
    let is_open = store.generation > 0;
    let set = store.on_change(None, |project, mut settings: Settings| {
        // A size that the reader has typed stays, unless `dim` gives it.
        project.settings.dims.append(&mut settings.dims);
        settings.dims = std::mem::take(&mut project.settings.dims);
        project.settings = settings;
    });
    use_effect_with((store.generation, settings), move |(_, settings)| {
        if is_open {
            set.emit(settings.clone());
        }
    });

    let panes = panes.unwrap_or("tensor chip".into()).to_lowercase();
    let panes: Vec<_> =
        panes.split([' ', ',', '\n', '\t']).filter(|name| !name.is_empty()).collect();
    let editor = panes.iter().find_map(|name| named::<Editor>(name));
    let drawer = panes.iter().find_map(|name| named::<Drawer>(name));
    let is_unknown = |name: &&&str| {
        !["tensor", "chip"].contains(name)
            && named::<Editor>(name).is_none()
            && named::<Drawer>(name).is_none()
    };
    let own = store.clone();
    use_effect_with(
        (store.generation, editor, drawer, tensor, colour),
        move |(_, editor, drawer, tensor, colour)| {
            let editor = *editor;
            let drawer = *drawer;
            let tensor = tensor.clone();
            let colour = colour.as_deref().and_then(named::<Colour>);
            own.look(move |state| {
                state.editor = editor.unwrap_or_default();
                state.drawer = drawer.unwrap_or_default();
                state.focus.sight.colour = colour.unwrap_or(state.focus.sight.colour);
                tensor.iter().for_each(|name| state.show_tensor(name));
            });
        },
    );

    let unknown = panes
        .iter()
        .find(is_unknown)
        .map(|name| format!("there is no pane `{name}`; the panes are {PANES}"));
    html! {
        <Frame store={store.clone()} glue={glue.clone()} is_dark={*is_dark}>
            for fault in source.as_ref().err().into_iter().chain(&unknown).chain(&faults) {
                <p class="banner fault" role="alert"><span>{"Tilescope: "}{prose(fault)}{"."}</span></p>
            }
            if source.is_ok() {
                if is_open { <div class="controls"><TileSlider /><Verdict is_compact=true /><PlaygroundLink /></div> }
                <Toasts has_drawer={drawer.is_some()} />
                if is_open {
                    <div class="figure-panes">
                        if editor.is_some() { <EditorPane /> }
                        <Results tensor={panes.contains(&"tensor")} chip={panes.contains(&"chip")} />
                        if drawer.is_some() { <DrawerPane /> }
                    </div>
                }
            }
        </Frame>
    }
}

/// A link to the figure as it stands. One too large for a link is offered as a file.
#[component]
fn PlaygroundLink() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let fragment = use_state_eq(|| Some(String::new()));
    let state = store.clone();
    let sharer = glue.clone();
    let set = fragment.setter();
    let is_idle = store.progress.is_none() && !store.is_stopped;
    use_effect_with(is_idle.then(|| (store.revision, store.view())), move |settled| {
        if settled.is_some() {
            yew::platform::spawn_local(async move {
                set.set(sharer.share(&state, Export::Link).await.ok())
            });
        }
    });
    let href = glue.browser.site() + fragment.as_deref().unwrap_or_default();
    html! {
        <>
            if fragment.is_none() { <button title="It is too large for a link. Drop this file on the playground." onclick={glue.download_project(&store)}>{"Download"}</button> }
            <a {href} target="_blank" rel="noopener">{"Open in Tilescope"}</a>
        </>
    }
}
