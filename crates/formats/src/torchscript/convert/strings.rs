//! Python's strings. Tiles hold none, so one that a run would fill in serves only as a message.

use super::call::{Call, Entry};
use super::converter::Converter;
use super::outcome::Outcome;
use super::text::Text;
use super::value::Value;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error};

pub(super) const OPS: &[Entry] =
    &[("str", |call| Ok(Value::Text(call.text_of(&call.argument(0)).into()))), ("format", format)];

fn format(call: &mut Call) -> Outcome {
    let template = call.text(0)?.unwrap_or_default();
    let mut text = Text::known(String::new());
    call.ignore(1..call.count()); // As in Python, there may be some to spare.
    for (index, piece) in template.split("{}").enumerate() {
        ensure!(index < call.count(), "it has too few arguments for its template");
        if index > 0 {
            text.push(&call.text_of(&call.argument(index)));
        }
        text.push(&Text::known(piece.into()));
    }
    Ok(Value::Text(text.into()))
}

pub(super) fn joined(call: &mut Call) -> Value {
    let mut text = call.text_of(&call.argument(0));
    text.push(&call.text_of(&call.argument(1)));
    Value::Text(text.into())
}

impl Converter<'_, '_> {
    /// Python's `str`.
    fn text_of(&self, value: &Value) -> Text {
        match *value {
            Value::Text(ref text) => (**text).clone(),
            Value::None => Text::known("None".into()),
            Value::Scalar(number) => Text { number: Some(number), ..self.spelled(number) },
            _ => Text::gap(None),
        }
    }

    fn spelled(&self, number: Handle) -> Text {
        let Some(known) = self.known(number) else { return Text::gap(Some(number)) };
        match self.ty(number).dtype {
            DType::Bool => Text::known(if known.integer() == 0 { "False" } else { "True" }.into()),
            DType::I64 => Text::known(known.to_string()),
            // TorchScript spells floats in its own way, so this serves only a message.
            _ => Text { letters: known.to_string(), ..Text::gap(None) },
        }
    }

    /// A string's letters. Inputs that they depend on are read when the plan is made.
    pub(super) fn known_text(&mut self, value: &Value) -> Outcome<String> {
        let Value::Text(text) = value else { return Err(value.is_not("a string").into()) };
        for &number in text.gaps.iter().flatten() {
            self.graph.demand(number);
        }
        if text.gaps.is_empty() {
            return Ok(text.letters.clone());
        }
        let fault = error!("it looks into a string that is not known before the run");
        Err(fault.with_hint("compare the numbers themselves").into())
    }

    /// The number that a string spells, if it is `str` of one or could be of an integer.
    fn number_in(&mut self, value: &Value) -> Option<Handle> {
        let Value::Text(text) = value else { return None };
        let whole =
            text.letters.parse::<i64>().ok().filter(|whole| whole.to_string() == text.letters);
        match whole.filter(|_| text.gaps.is_empty()) {
            Some(whole) => Some(self.graph.integer(whole)),
            None => text.number.filter(|&number| self.graph.can_see(number)),
        }
    }

    pub(super) fn equal_texts(&mut self, a: &Value, b: &Value) -> Outcome<Handle> {
        if let Some((a, b)) = self.number_in(a).zip(self.number_in(b))
            && self.ty(a) == self.ty(b)
        {
            let ways = [self.emit("Equal", &[a, b])?, self.are_nans([a, b])?];
            return self.emit("Or", &ways);
        }
        let [a, b] = [a, b].map(|text| self.known_text(text));
        Ok(self.number(DType::Bool, i64::from(a? == b?)))
    }
}
