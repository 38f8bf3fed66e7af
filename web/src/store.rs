//! The state, as every component reaches it.

use crate::words::whole_number;
use std::ops::Deref;
use std::rc::Rc;
use tilescope_explorer::ask::Project;
use tilescope_explorer::state::{Action, State};
use wasm_bindgen::UnwrapThrowExt;
use yew::prelude::*;

pub struct Shared(pub Rc<State>);

impl Reducible for Shared {
    type Action = Action;

    fn reduce(self: Rc<Self>, action: Action) -> Rc<Self> {
        let mut state = (*self.0).clone();
        state.apply(action);
        Rc::new(Self(state.into()))
    }
}

/// The state as it was at one render, compared by identity. Yew's own handle reads the newest.
#[derive(Clone)]
pub struct Store {
    state: Rc<State>,
    dispatcher: UseReducerDispatcher<Shared>,
}

impl From<UseReducerHandle<Shared>> for Store {
    fn from(handle: UseReducerHandle<Shared>) -> Self {
        Self { state: handle.0.clone(), dispatcher: handle.dispatcher() }
    }
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.state, &other.state)
    }
}

impl Deref for Store {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Store {
    pub fn send(&self, action: Action) {
        self.dispatcher.dispatch(action);
    }

    pub fn look(&self, look: impl FnOnce(&mut State) + 'static) {
        self.send(Action::Look(Box::new(look)));
    }

    pub fn tell(&self, notice: String) {
        self.look(|state| state.notice = Some(notice));
    }

    /// A callback that sends an action.
    pub fn on<T: 'static>(&self, action: impl Fn(T) -> Action + 'static) -> Callback<T> {
        let dispatcher = self.dispatcher.clone();
        Callback::from(move |value| dispatcher.dispatch(action(value)))
    }

    /// A callback that changes what is looked at.
    pub fn on_look<T: 'static>(&self, look: impl Fn(&mut State, T) + 'static) -> Callback<T> {
        let look = Rc::new(look);
        self.on(move |value| {
            let look = look.clone();
            Action::Look(Box::new(move |state| look(state, value)))
        })
    }

    /// A callback for a field that takes a whole number. It refuses anything else, in words.
    pub fn on_count(
        &self,
        name: &str,
        set: impl Fn(&mut Project, u32) + 'static,
    ) -> Callback<String> {
        let set = self.on_change(None, set);
        let store = self.clone();
        let name = name.to_string();
        Callback::from(move |text: String| match whole_number(&text) {
            Some(count) => set.emit(count),
            None => store.refuse(&name, &text, "a whole number from 0 to 4,294,967,295"),
        })
    }

    pub fn refuse(&self, name: &str, typed: &str, wanted: &str) {
        let typed = if typed.trim().is_empty() { "That".into() } else { format!("`{typed}`") };
        self.tell(format!("{typed} is not {wanted}, so {name} is unchanged."));
    }

    /// A callback that changes the project. See [`Action::Change`] for the tag.
    pub fn on_change<T: 'static>(
        &self,
        tag: Option<&'static str>,
        change: impl Fn(&mut Project, T) + 'static,
    ) -> Callback<T> {
        let change = Rc::new(change);
        self.on(move |value| {
            let change = change.clone();
            Action::Change(tag, Box::new(move |project| change(project, value)))
        })
    }
}

/// The tile under the pointer. It is apart from the state, as it changes with every move.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pointed {
    #[default]
    Nothing,
    ElementOn(u32),
    Tile(u32),
}

pub type Pointer = (Pointed, UseStateSetter<Pointed>);

/// Something that an enclosing component provides.
#[hook]
pub fn use_provided<T: Clone + PartialEq + 'static>() -> T {
    use_context::<T>().expect_throw("the app provides every context")
}
