//! The inputs, outputs and attributes that an op takes.

use super::model::{self, AttributeValue};
use crate::diagnostic::joined;
use crate::prelude::*;

/// An input of an op.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Port {
    pub name: &'static str,
    pub is_optional: bool,
    /// It stands for any number of inputs.
    pub is_repeated: bool,
    /// Its value decides a shape, so it is read when the plan is made and is not an operand.
    pub is_sizing: bool,
}

impl Port {
    pub const fn data(name: &'static str) -> Self {
        Self { name, is_optional: false, is_repeated: false, is_sizing: false }
    }

    pub const fn sizing(name: &'static str) -> Self {
        Self { is_sizing: true, ..Self::data(name) }
    }

    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub const fn repeated(self) -> Self {
        Self { is_repeated: true, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttributeKind {
    Int,
    Float,
    Ints,
    Floats,
    /// With the values that are allowed, or none if any is.
    Text(&'static [&'static str]),
    Texts,
    Tensor,
    /// The code of an ONNX element type.
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// With a value that an editor can start from.
    Required(&'static str),
    Default(&'static str),
    Optional,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AttributeDef {
    pub name: &'static str,
    pub kind: AttributeKind,
    pub presence: Presence,
}

impl AttributeDef {
    pub const fn optional(name: &'static str, kind: AttributeKind) -> Self {
        Self { name, kind, presence: Presence::Optional }
    }

    pub const fn required(name: &'static str, kind: AttributeKind, example: &'static str) -> Self {
        Self { name, kind, presence: Presence::Required(example) }
    }

    pub const fn int(name: &'static str, default: &'static str) -> Self {
        Self { name, kind: AttributeKind::Int, presence: Presence::Default(default) }
    }

    pub const fn float(name: &'static str, default: &'static str) -> Self {
        Self { kind: AttributeKind::Float, ..Self::int(name, default) }
    }

    pub const fn text(
        name: &'static str,
        choices: &'static [&'static str],
        default: &'static str,
    ) -> Self {
        Self { kind: AttributeKind::Text(choices), ..Self::int(name, default) }
    }
}

/// What a node is held to before its shape rule sees it. The fields are [`super::OpDef`]'s.
#[derive(Clone, Copy)]
pub struct Signature {
    pub(super) op_type: &'static str,
    pub(super) inputs: &'static [Port],
    pub(super) outputs: usize,
    pub(super) attributes: &'static [AttributeDef],
    pub(super) takes_any_attribute: bool,
}

impl Signature {
    pub fn port(self, input: usize) -> Option<&'static Port> {
        self.inputs.get(input).or(self.inputs.last().filter(|port| port.is_repeated))
    }
}

pub(super) fn check_kind(attribute: &model::Attribute, kind: AttributeKind) -> Result<()> {
    use AttributeKind as Kind;
    use AttributeValue as Given;
    let name = &attribute.name;
    let wanted = match (kind, &attribute.value) {
        (Kind::Text(choices), Given::Text(text)) => {
            let is_allowed = choices.is_empty() || choices.contains(&text.as_str());
            ensure!(
                is_allowed,
                "the attribute `{name}` is \"{text}\", but must be one of {}",
                joined(choices, ", ")
            );
            return Ok(());
        }
        (Kind::Int | Kind::Type | Kind::Float, Given::Int(_))
        | (Kind::Float, Given::Float(_))
        | (Kind::Ints | Kind::Floats, Given::Ints(_))
        | (Kind::Floats, Given::Floats(_))
        | (Kind::Texts, Given::Texts(_))
        | (Kind::Tensor, Given::Tensor(_))
        | (Kind::Type, Given::Text(_)) => return Ok(()),
        (Kind::Int | Kind::Type, _) => "an integer",
        (Kind::Float, _) => "a number",
        (Kind::Ints, _) => "a list of integers",
        (Kind::Floats, _) => "a list of numbers",
        (Kind::Text(_), _) => "a string",
        (Kind::Texts, _) => "a list of strings",
        (Kind::Tensor, _) => "a dense tensor",
    };
    Err(error!("the attribute `{name}` must be {wanted}"))
}
