//! The fields in which an op's tiles, split, partials or layout are chosen.

use crate::settings::share_field;
use crate::store::Store;
use crate::widgets::{Field, Select, Sift};
use crate::words::read_count;
use std::rc::Rc;
use tilescope::{LayoutChoice, NodeChoice};
use tilescope_core::library::normce::Strategy;
use tilescope_core::library::rows::NormStrategy;
use tilescope_explorer::answer::{Choosable, ChoosableKind, shortened};
use tilescope_explorer::state::{choose, read_split, split_text};
use yew::prelude::*;

/// One entry's fields. Each is empty until it is chosen, and shows in grey what the planner took.
struct Form<'a> {
    store: &'a Store,
    name: &'a str,
    chosen: NodeChoice,
    taken: &'a NodeChoice,
}

/// From `first-last`, or one tile's number.
fn read_tiles(text: &str) -> Result<[u32; 2], String> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let first = read_count(first)?;
    let after =
        read_count(last)?.checked_sub(first).ok_or("the last tile comes before the first")?;
    Ok([first, after.saturating_add(1)])
}

fn tiles_text([first, count]: [u32; 2]) -> String {
    format!("{first}-{}", first.saturating_add(count.saturating_sub(1)))
}

impl Form<'_> {
    fn on_choose<T: 'static>(&self, set: fn(&mut NodeChoice, T)) -> Callback<T> {
        let name: Rc<str> = self.name.into();
        self.store
            .on_change(None, move |project, value| choose(project, &name, |own| set(own, value)))
    }

    fn label(&self, field: &str) -> String {
        format!("{field} of {}", self.name)
    }

    fn typed<T: 'static>(
        &self,
        (field, class): (&'static str, &'static str),
        write: fn(&NodeChoice) -> Option<String>,
        read: fn(&str) -> Result<T, String>,
        set: fn(&mut NodeChoice, Option<T>),
    ) -> Html {
        let store = self.store.clone();
        let on_commit = self.on_choose(set).sift(move |text: String| {
            let read = Some(text.trim()).filter(|text| !text.is_empty()).map(read).transpose();
            read.map_err(|cause| store.tell(format!("That choice was not made: {cause}."))).ok()
        });
        html! {
            <label {class}>{field}
                <Field label={self.label(field)} placeholder={write(self.taken).unwrap_or_default()} value={write(&self.chosen).unwrap_or_default()} {on_commit} />
            </label>
        }
    }

    fn picked(
        &self,
        field: &'static str,
        names: &[&str],
        write: fn(&NodeChoice) -> Option<String>,
        set: fn(&mut NodeChoice, Option<String>),
    ) -> Html {
        let taken = write(self.taken).filter(|_| write(&self.chosen).is_none());
        let planned = (
            taken.map_or("automatic".into(), |taken| format!("automatic: {taken}")),
            String::new(),
        );
        let options: Vec<_> = [planned].into_iter().chain(crate::widgets::plain(names)).collect();
        let on_pick = self.on_choose(set).reform(|name: String| (!name.is_empty()).then_some(name));
        html! { <label>{field}<Select label={self.label(field)} {options} value={write(&self.chosen).unwrap_or_default()} {on_pick} /></label> }
    }

    fn place(&self) -> Html {
        let settings = &self.store.project.settings;
        html! {
            if settings.replicas <= 1 && settings.tensor_parallel <= 1 {
                if settings.ipus > 1 || self.chosen.ipu.is_some() {
                    {self.typed(("IPU", "narrow"), |own| own.ipu.map(|ipu| ipu.to_string()), read_count, |own, ipu| own.ipu = ipu)}
                }
                {self.typed(("tiles", "medium"), |own| own.tiles.map(tiles_text), read_tiles, |own, tiles| own.tiles = tiles)}
            }
        }
    }

    fn product(&self) -> Html {
        let set_share = self.on_choose(|own, share| own.available_memory = share);
        let usual = self.taken.available_memory.unwrap_or(0.6);
        html! {
            <>
            {self.typed(("split", "broad"), |own| own.split.as_ref().map(split_text), read_split, |own, split| own.split = split)}
            {self.picked("partials", &["float", "half"], |own| own.partials.clone(), |own, name| own.partials = name)}
            <label class="narrow">{"memory share"}{share_field(self.store, self.label("memory share"), self.chosen.available_memory, usual, set_share)}</label>
            </>
        }
    }

    fn strategy(&self, names: &[&str]) -> Html {
        let strategy = self.picked(
            "strategy",
            names,
            |own| own.strategy.clone(),
            |own, name| own.strategy = name,
        );
        html! { <>{strategy}{self.place()}</> }
    }

    fn layout(&self, shape: &[usize]) -> Html {
        let axes: Vec<_> = (0..shape.len()).map(|axis| axis.to_string()).collect();
        let axes: Vec<_> = axes.iter().map(String::as_str).collect();
        let set_axis = |own: &mut NodeChoice, axis: Option<String>| {
            own.layout = axis.and_then(|axis| axis.parse().ok()).map(|axis| {
                let mut layout = LayoutChoice::default();
                layout.axis = axis;
                layout
            });
        };
        let set_grain = |own: &mut NodeChoice, grain: Option<u32>| {
            own.layout.get_or_insert_default().grain = grain.unwrap_or(1) as usize;
        };
        html! {
            <>
            <code class="muted">{format!("{shape:?}")}</code>
            {self.picked("cut along axis", &axes, |own| own.layout.map(|own| own.axis.to_string()), set_axis)}
            if self.chosen.layout.is_some() {
                {self.typed(("grain", "narrow"), |own| own.layout.map(|own| own.grain.to_string()), read_count, set_grain)}
            }
            </>
        }
    }
}

pub fn forms(store: &Store) -> Html {
    let row = |Choosable { name, kind, taken }: &Choosable| {
        let chosen = store.project.settings.choices.get(name).cloned();
        let is_chosen = chosen.is_some();
        let form = Form { store, name, chosen: chosen.unwrap_or_default(), taken };
        let fields = match kind {
            ChoosableKind::Product => html! { <>{form.product()}{form.place()}</> },
            ChoosableKind::NormCe => form.strategy(&Strategy::ALL.map(Strategy::name)),
            ChoosableKind::Norm => form.strategy(&NormStrategy::ALL.map(NormStrategy::name)),
            ChoosableKind::Op => form.place(),
            ChoosableKind::Source(shape) => form.layout(shape),
        };
        let hand_back = form.on_choose(|own, _: MouseEvent| *own = NodeChoice::default());
        html! {
            <div class="choosing" role="group" aria-label={format!("Choices for {name}")}>
                <code class={is_chosen.then_some("chosen")} title={name.clone()}>{shortened(name)}</code>
                {fields}
                if is_chosen { <button title="Leave it to the planner again" onclick={hand_back}>{"Hand back"}</button> }
            </div>
        }
    };
    html! { if !store.choosable.is_empty() { <div class="choosings">{for store.choosable.iter().map(row)}</div> } }
}
