//! The playground's frame, and its ties to the window.

use crate::banners::{Toasts, close_button};
use crate::drawer::DrawerPane;
use crate::editor::EditorPane;
use crate::frame::{Frame, Results};
use crate::gallery::SizesBanner;
use crate::glue::{Glue, Shelf, files_of, window};
use crate::header::Header;
use crate::saving::{Autosave, reopening};
use crate::store::{Shared, Store};
use gloo_events::{EventListener, EventListenerOptions};
use tilescope_explorer::state::{Action, State};
use wasm_bindgen::prelude::*;
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct Props {
    pub glue: Glue,
    pub shelf: Shelf,
    /// The work to go on with, or `undefined`.
    pub saved: JsValue,
    pub follow_links: js_sys::Function,
}

#[component]
pub fn App(Props { glue, shelf, saved, follow_links }: &Props) -> Html {
    let store = Store::from(use_reducer(|| {
        let mut state = State::default();
        match (!saved.is_undefined()).then(|| reopening(saved)) {
            Some(Ok(action)) => state.apply(action),
            other => {
                state.apply(Action::Example(0));
                let fault = other.and_then(Result::err);
                state.notice = fault
                    .map(|fault| format!("Your saved work is kept, but was not opened: {fault}."));
            }
        }
        Shared(state.into())
    }));
    use_window_events(&store, glue, follow_links);
    let (is_dark, toggle_theme) = use_darkness();
    html! {
        <Frame store={store.clone()} glue={glue.clone()} {is_dark}>
            <ContextProvider<Shelf> context={shelf.clone()}>
                <Header {toggle_theme} />
                <main>
                    <Autosave />
                    if let Some(example) = store.guide() {
                        <p class="banner guide">
                            <span><strong>{example.title}{". "}</strong>{example.guide}</span>
                            {close_button("Hide the guide", store.on_look(|state, _| state.hide_guide()))}
                        </p>
                    }
                    <SizesBanner />
                    <Toasts has_drawer=true />
                    <div class="panes"><EditorPane /><Results tensor=true chip=true /><DrawerPane /></div>
                </main>
            </ContextProvider<Shelf>>
        </Frame>
    }
}

/// Undo and redo from anywhere but a dialog or a field that is being typed in; files dropped anywhere; and share links.
#[hook]
fn use_window_events(store: &Store, glue: &Glue, follow_links: &js_sys::Function) {
    let keys = store.clone();
    let drops = store.clone();
    let glue = glue.clone();
    let follow_links = follow_links.clone();
    use_effect_with((), move |()| {
        let opener = glue.clone();
        let store = drops.clone();
        let open = Closure::<dyn Fn(Vec<web_sys::File>) -> js_sys::Promise>::new(move |files| {
            let opener = opener.clone();
            let store = store.clone();
            wasm_bindgen_futures::future_to_promise(async move {
                Ok(opener.try_open(&store, files, None).await.into())
            })
        });
        let _ = follow_links.call1(&JsValue::NULL, &open.into_js_value());

        let options = EventListenerOptions {
            phase: gloo_events::EventListenerPhase::Capture,
            passive: false,
        };
        let on_key = EventListener::new_with_options(&window(), "keydown", options, move |event| {
            let event: &KeyboardEvent = event.unchecked_ref();
            let field = event.target_dyn_into::<web_sys::Element>().and_then(|target| {
                target.matches("dialog *, [data-draft], input[type=search]").ok()
            });
            let action = match event.key().to_lowercase().as_str() {
                _ if field == Some(true) || !(event.ctrl_key() || event.meta_key()) => return,
                "z" if !event.shift_key() => Action::Undo,
                "z" | "y" => Action::Redo,
                _ => return,
            };
            event.prevent_default();
            keys.send(action);
        });
        let on_drag =
            EventListener::new_with_options(&window(), "dragover", options, Event::prevent_default);
        let on_drop = EventListener::new_with_options(&window(), "drop", options, move |event| {
            let files = event
                .unchecked_ref::<DragEvent>()
                .data_transfer()
                .and_then(|transfer| transfer.files());
            let Some(files) = files.filter(|files| files.length() > 0) else { return };
            event.prevent_default();
            event.stop_propagation();
            let card = event
                .target_dyn_into::<web_sys::Element>()
                .and_then(|target| target.closest("[data-input]").ok()?);
            glue.open(
                &drops,
                files_of(&files),
                card.and_then(|card| card.get_attribute("data-input")),
            );
        });
        move || drop((on_key, on_drag, on_drop))
    });
}

/// The system's scheme, until the user picks the other.
#[hook]
fn use_darkness() -> (bool, Callback<MouseEvent>) {
    let query =
        use_memo((), |()| window().match_media("(prefers-color-scheme: dark)").ok().flatten());
    let is_dark =
        use_state_eq(|| query.as_ref().as_ref().is_some_and(web_sys::MediaQueryList::matches));
    let follow = is_dark.setter();
    use_effect_with((), move |()| {
        let listener = (*query).clone().map(|query| {
            EventListener::new(&query.clone(), "change", move |_| follow.set(query.matches()))
        });
        move || drop(listener)
    });
    (*is_dark, Callback::from(move |_| is_dark.set(!*is_dark)))
}
