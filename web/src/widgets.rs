//! Controls that several panes use.

use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, HtmlInputElement, HtmlSelectElement};
use yew::prelude::*;

pub trait Sift<T> {
    /// A callback that passes on only what `pick` makes something of.
    fn sift<U>(&self, pick: impl Fn(U) -> Option<T> + 'static) -> Callback<U>;
}

impl<T: 'static> Sift<T> for Callback<T> {
    fn sift<U>(&self, pick: impl Fn(U) -> Option<T> + 'static) -> Callback<U> {
        let inner = self.clone();
        Callback::from(move |event| pick(event).into_iter().for_each(|picked| inner.emit(picked)))
    }
}

#[derive(Properties, PartialEq)]
pub struct FieldProps {
    pub label: AttrValue,
    pub value: AttrValue,
    pub on_commit: Callback<String>,
    #[prop_or_default]
    pub placeholder: AttrValue,
    #[prop_or_default]
    pub class: Classes,
    /// Makes it a field for whole numbers.
    #[prop_or_default]
    pub is_count: bool,
    /// Commits each key, for a value that may be half typed without harm.
    #[prop_or_default]
    pub is_live: bool,
}

/// What is being typed, and where it was to go when the typing began. A click elsewhere may give
/// the field to something else before it loses the focus.
struct Draft {
    text: String,
    on_commit: Callback<String>,
}

/// A text field that keeps what is being typed until Enter, or until it loses the focus or goes.
#[component]
pub fn Field(props: &FieldProps) -> Html {
    let draft = use_mut_ref(|| None::<Draft>);
    let redraw = use_force_update();
    let end = Callback::from({
        let draft = draft.clone();
        let redraw = redraw.clone();
        move |is_kept: bool| {
            let Some(Draft { text, on_commit }) = draft.take() else { return };
            if is_kept {
                on_commit.emit(text);
            }
            redraw.force_update();
        }
    });
    let at_the_end = end.clone();
    use_effect_with((), move |()| move || at_the_end.emit(true));

    let typed = draft.borrow().as_ref().map(|draft| AttrValue::from(draft.text.clone()));
    let has_draft = typed.is_some();
    let onkeydown = end.sift(move |event: KeyboardEvent| {
        let is_undo = event.key() == "z" && (event.ctrl_key() || event.meta_key());
        if has_draft && (is_undo || event.key() == "Escape") {
            event.prevent_default();
            return Some(false);
        }
        (event.key() == "Enter" && !event.is_composing()).then_some(true)
    });
    let on_commit = props.on_commit.clone();
    let is_live = props.is_live;
    let oninput = move |event: InputEvent| {
        let text = event.target_unchecked_into::<HtmlInputElement>().value();
        if is_live {
            return on_commit.emit(text);
        }
        let on_commit = draft.take().map_or(on_commit.clone(), |begun| begun.on_commit);
        draft.replace(Some(Draft { text, on_commit }));
        redraw.force_update();
    };
    html! {
        <input type={if props.is_count { "number" } else { "text" }} min={props.is_count.then_some("1")} class={props.class.clone()}
            aria-label={&props.label} placeholder={&props.placeholder} spellcheck="false" autocomplete="off"
            data-draft={has_draft.then_some("")} value={typed.unwrap_or(props.value.clone())}
            {oninput} {onkeydown} onchange={end.reform(|_| true)} onblur={end.reform(|_| true)} />
    }
}

#[derive(Properties, PartialEq)]
pub struct SelectProps {
    pub label: AttrValue,
    /// What each is called, and its value.
    pub options: Vec<(String, String)>,
    pub value: AttrValue,
    pub on_pick: Callback<String>,
}

/// Options that are called by their values.
pub fn plain<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<(String, String)> {
    values.into_iter().map(|value| (value.to_string(), value.to_string())).collect()
}

#[component]
pub fn Select(SelectProps { label, options, value, on_pick }: &SelectProps) -> Html {
    let node = use_node_ref();
    // The `selected` attribute has no effect once the user has picked, so the property is set.
    let element = node.clone();
    let current = value.clone();
    use_effect(move || {
        element.cast::<HtmlSelectElement>().iter().for_each(|select| select.set_value(&current))
    });
    html! {
        <select ref={node} aria-label={label} onchange={on_pick.reform(|event: Event| event.target_unchecked_into::<HtmlSelectElement>().value())}>
            for (name, value) in options { <option value={value.clone()}>{name}</option> }
            if options.iter().all(|option| *value != option.1) { <option value={value}>{value}</option> }
        </select>
    }
}

pub fn checkbox(label: &'static str, checked: bool, on_toggle: Callback<bool>) -> Html {
    let onchange = on_toggle
        .reform(|event: Event| event.target_unchecked_into::<HtmlInputElement>().checked());
    html! { <label class="check"><input type="checkbox" {checked} {onchange} />{label}</label> }
}

pub fn slider(
    label: &'static str,
    value: usize,
    most: usize,
    spoken: String,
    on_slide: Callback<usize>,
) -> Html {
    let oninput = on_slide.reform(|event: InputEvent| {
        event.target_unchecked_into::<HtmlInputElement>().value_as_number() as usize
    });
    html! { <input type="range" aria-label={label} aria-valuetext={spoken} min="0" max={most.to_string()} value={value.to_string()} {oninput} /> }
}

pub fn file_button(label: &'static str, on_files: Callback<Vec<web_sys::File>>) -> Html {
    let onchange = move |event: Event| {
        let input: HtmlInputElement = event.target_unchecked_into();
        input.files().into_iter().for_each(|files| on_files.emit(crate::glue::files_of(&files)));
        input.set_value("");
    };
    html! { <label class="button">{label}<input class="unseen" type="file" multiple=true {onchange} /></label> }
}

/// A row of buttons of which one is on.
pub fn segments<T: Copy + PartialEq + 'static>(
    label: &'static str,
    options: &[(T, &'static str)],
    current: T,
    on_pick: Callback<T>,
) -> Html {
    html! {
        <div class="segments" role="group" aria-label={label}>
            for &(value, name) in options {
                <button aria-pressed={(value == current).to_string()} onclick={on_pick.reform(move |_| value)}>{name}</button>
            }
        </div>
    }
}

/// Tabs, between which the arrow keys move.
pub fn tabs<T: Copy + PartialEq + 'static>(
    label: &'static str,
    options: Vec<(T, Html)>,
    current: T,
    on_pick: Callback<T>,
) -> Html {
    let onkeydown = |event: KeyboardEvent| {
        let tab: HtmlElement = event.target_unchecked_into();
        let next = match event.key().as_str() {
            "ArrowLeft" => tab.previous_element_sibling(),
            "ArrowRight" => tab.next_element_sibling(),
            _ => None,
        };
        next.map(JsCast::unchecked_into::<HtmlElement>)
            .into_iter()
            .for_each(|next| next.focus().map_or((), |()| next.click()));
    };
    html! {
        <div class="tabs" role="tablist" aria-label={label} {onkeydown}>
            for (value, name) in options {
                <button role="tab" aria-selected={(value == current).to_string()} onclick={on_pick.reform(move |_| value)}>{name}</button>
            }
        </div>
    }
}

#[derive(Properties, PartialEq)]
pub struct DialogProps {
    pub title: AttrValue,
    pub on_close: Callback<()>,
    pub children: Html,
}

/// A modal dialog, open for as long as it is rendered.
#[component]
pub fn Dialog(DialogProps { title, on_close, children }: &DialogProps) -> Html {
    let node = use_node_ref();
    let element = node.clone();
    use_effect_with((), move |()| {
        let dialog = element.cast::<web_sys::HtmlDialogElement>();
        let _ = dialog.as_ref().map(|dialog| dialog.show_modal());
        // Only closing it, and not removing it, gives the focus back to what opened it.
        move || dialog.iter().for_each(|dialog| dialog.close())
    });
    let backdrop = node.clone();
    let close = on_close.clone();
    let onclick = move |event: MouseEvent| {
        if event.target() == backdrop.get().map(Into::into) {
            close.emit(());
        }
    };
    html! {
        <dialog ref={node} aria-label={title} onclose={on_close.reform(drop)} {onclick}>
            <div class="bar">
                <h2>{title}</h2>
                <button class="quiet end" aria-label="Close" onclick={on_close.reform(drop)}>{"✕"}</button>
            </div>
            {children.clone()}
        </dialog>
    }
}

/// Says that a pane shows an older project. A short wait for the engine is not worth a flicker, so
/// the style shows it after a delay.
pub fn stale_mark(is_stale: bool) -> Html {
    html! { if is_stale { <span class="stale-mark" title="This is the last good picture, not the project as it is now.">{"stale"}</span> } }
}

pub fn swatch(colour: String, name: impl Into<Html>) -> Html {
    html! { <span class="key"><i style={format!("background: {colour}")} />{name.into()}</span> }
}

pub fn ramp(colour: impl Fn(f64) -> crate::colours::Rgb, low: String, high: String) -> Html {
    let stops: Vec<_> =
        (0..=10).map(|stop| crate::colours::css(colour(f64::from(stop) / 10.0))).collect();
    html! { <span class="ramp">{low}<i style={format!("background: linear-gradient(90deg, {})", stops.join(","))} />{high}</span> }
}
