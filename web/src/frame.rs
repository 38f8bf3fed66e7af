//! What the playground and an embedded figure share: the tie to the engine, and what their panes are given.

use crate::chip::ChipPane;
use crate::glue::{Glue, from_js, to_js};
use crate::paint::Theme;
use crate::store::{Pointed, Pointer, Store};
use crate::tensor::TensorPane;
use tilescope_explorer::state::Action;
use wasm_bindgen::prelude::*;
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct FrameProps {
    pub store: Store,
    pub glue: Glue,
    pub is_dark: bool,
    pub children: Html,
}

#[component]
pub fn Frame(FrameProps { store, glue, is_dark, children }: &FrameProps) -> Html {
    use_engine(store, glue);
    let theme = use_memo(*is_dark, |&is_dark| {
        let _ = glue.root.set_attribute("data-theme", if is_dark { "dark" } else { "light" });
        Theme::read(&glue.root, is_dark)
    });
    html! {
        <ContextProvider<Store> context={store.clone()}>
        <ContextProvider<Glue> context={glue.clone()}>
        <ContextProvider<Theme> context={(*theme).clone()}>
            {children.clone()}
        </ContextProvider<Theme>>
        </ContextProvider<Glue>>
        </ContextProvider<Store>>
    }
}

#[derive(Properties, PartialEq)]
pub struct ResultsProps {
    pub tensor: bool,
    pub chip: bool,
}

#[component]
pub fn Results(&ResultsProps { tensor, chip }: &ResultsProps) -> Html {
    let pointed = use_state_eq(Pointed::default);
    html! {
        <ContextProvider<Pointer> context={(*pointed, pointed.setter())}>
            if tensor { <TensorPane /> }
            if chip { <ChipPane /> }
        </ContextProvider<Pointer>>
    }
}

#[hook]
fn use_engine(store: &Store, glue: &Glue) {
    let link = glue.link.clone();
    let replies = store.clone();
    let troubles = store.clone();
    use_effect_with((), move |()| {
        let on_reply = move |reply| {
            from_js(reply).into_iter().for_each(|reply| replies.send(Action::Reply(reply)))
        };
        let on_trouble = move |message: String, has_stopped: bool| match has_stopped {
            true => troubles.send(Action::Stopped(message)),
            false => troubles.tell(message),
        };
        link.set_on_reply(&Closure::<dyn Fn(JsValue)>::new(on_reply).into_js_value());
        link.set_on_trouble(&Closure::<dyn Fn(String, bool)>::new(on_trouble).into_js_value());
    });
    let link = glue.link.clone();
    let store = store.clone();
    use_effect_with(store.ask(), move |ask| {
        if !store.is_stopped && store.generation > 0 {
            link.submit(to_js(ask), store.file_keys(), store.needs_full_engine());
        }
    });
}
