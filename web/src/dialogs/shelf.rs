//! The work that is saved in the browser.

use crate::glue::{Glue, Shelf, cause, from_js};
use crate::saving::reopening;
use crate::store::{Store, use_provided};
use crate::widgets::Field;
use serde::Deserialize;
use wasm_bindgen::JsValue;
use yew::platform::spawn_local;
use yew::prelude::*;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Work {
    id: String,
    title: String,
    name: Option<String>,
    time: f64,
    is_edited: bool,
    is_open: bool,
}

enum Errand {
    List,
    Rename(String, String),
    Delete(String),
}

#[derive(Properties, PartialEq)]
pub struct Props {
    pub on_close: Callback<()>,
}

#[component]
pub fn SavedWork(Props { on_close }: &Props) -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let shelf = use_provided::<Shelf>();
    let works = use_state_eq(|| Ok(Vec::<Work>::new()));
    let set_works = works.setter();
    let on_errand = Callback::from(move |errand| {
        let shelf = shelf.clone();
        let set_works = set_works.clone();
        spawn_local(async move {
            let done = match errand {
                Errand::List => Ok(()),
                Errand::Rename(id, name) => shelf.rename(&id, &name).await,
                Errand::Delete(id) => shelf.remove(&id).await,
            };
            set_works.set(done.and(shelf.list().await).map_err(cause).and_then(from_js));
        });
    });
    let first = on_errand.clone();
    use_effect_with((), move |()| first.emit(Errand::List));
    html! {
        <div class="scroll">
            <p class="row lead">
                <span class="muted">{"Work is saved as you go. A browser may clear its storage, so keep a file of what matters."}</span>
                <button class="primary end" onclick={glue.download_project(&store)}>{"Download the project"}</button>
            </p>
            {match &*works {
                Ok(works) => html! {
                    <ul class="works" aria-label="Saved work">
                        for work in works { <Row key={work.id.clone()} work={work.clone()} on_errand={on_errand.clone()} on_close={on_close.clone()} /> }
                    </ul>
                },
                Err(fault) => html! { <p role="alert">{format!("This browser's storage cannot be read: {fault}.")}</p> },
            }}
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct RowProps {
    work: Work,
    on_errand: Callback<Errand>,
    on_close: Callback<()>,
}

/// A question is asked on a line of its own, so that the second click of a double click cannot answer it.
#[derive(Clone, Copy, PartialEq)]
enum Question {
    Name,
    Delete,
}

#[component]
fn Row(RowProps { work, on_errand, on_close }: &RowProps) -> Html {
    let store = use_provided::<Store>();
    let shelf = use_provided::<Shelf>();
    let question = use_state_eq(|| None);
    let set_question = question.setter();
    let ask = Callback::from(move |next| set_question.set(next));
    let line = use_node_ref();
    let asked = line.clone();
    use_effect_with(*question, move |_| {
        let control = asked
            .cast::<web_sys::Element>()
            .and_then(|line| line.query_selector("input, .keep").ok()?);
        let _ = control.map(|control| {
            wasm_bindgen::JsCast::unchecked_into::<web_sys::HtmlElement>(control).focus()
        });
    });

    let Work { id, is_open, .. } = work.clone();
    let open = on_close.reform(move |_| {
        let store = store.clone();
        let shelf = shelf.clone();
        let id = id.clone();
        if !is_open {
            spawn_local(async move {
                match shelf.load(&id).await.map_err(cause).and_then(|loaded| reopening(&loaded)) {
                    Ok(action) => store.send(action),
                    Err(fault) => store.tell(format!("Nothing was opened: {fault}.")),
                }
            });
        }
    });
    let id = work.id.clone();
    let answered = ask.clone();
    let rename = on_errand.reform(move |name| {
        answered.emit(None);
        Errand::Rename(id.clone(), name)
    });
    let id = work.id.clone();
    let delete = on_errand.reform(move |_| Errand::Delete(id.clone()));
    let name = work.name.as_ref().unwrap_or(&work.title);
    let name = if name.is_empty() { "Untitled".into() } else { name.clone() };
    let time =
        js_sys::Date::new(&work.time.into()).to_locale_string("default", &JsValue::UNDEFINED);
    html! {
        <li aria-current={is_open.then_some("true")}>
            <div class="row">
                <button class="link" onclick={open}>{&name}</button>
                if is_open { <span class="mark">{"open now"}</span> }
                <span class="muted end">{(!work.is_edited).then_some("unchanged · ")}{String::from(time)}</span>
                <span class="row">
                    <button onclick={ask.reform(|_| Some(Question::Name))}>{"Rename"}</button>
                    <button onclick={ask.reform(|_| Some(Question::Delete))}>{"Delete"}</button>
                </span>
            </div>
            <div ref={line} class="row question" hidden={question.is_none()}>
                if *question == Some(Question::Name) {
                    <label>{"New name"}<Field label="New name" value={name.clone()} on_commit={rename} /></label>
                }
                if *question == Some(Question::Delete) {
                    <span>{"This cannot be undone."}</span>
                    <span class="row">
                        <button class="danger" onclick={delete}>{"Delete for good"}</button>
                        <button class="keep" onclick={ask.reform(|_| None)}>{"Keep it"}</button>
                    </span>
                }
            </div>
        </li>
    }
}
