//! What a TorchScript value is while the program is converted.

use super::text::Text;
use super::view::{StorageId, Tensor};
use std::rc::Rc;
use tilescope_core::diagnostic::Diagnostic;
use tilescope_core::graph::Handle;

#[derive(Clone)]
pub enum Value {
    None,
    /// From `prim::Uninitialized`, or from a block that raised. It is passed along but never read.
    Unset,
    /// Python's `int`, `float` or `bool`, as an int64, double or bool with no axes.
    Scalar(Handle),
    Tensor(Tensor),
    Text(Rc<Text>),
    Tuple(Rc<[Value]>),
    List(StorageId),
    /// The value if the flag holds at run time, and otherwise None.
    Optional(Handle, Rc<Value>),
    /// Something that no op here looks into. It says what it is.
    Opaque(&'static str),
    /// Something that cannot be converted, which matters only if it is used.
    Faulty(Rc<Diagnostic>),
}

impl Value {
    pub fn faulty(fault: Diagnostic) -> Self {
        Self::Faulty(fault.into())
    }

    pub fn text(known: impl Into<String>) -> Self {
        Self::Text(Text::known(known.into()).into())
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// Of a tensor or a list.
    pub fn storage(&self) -> Option<StorageId> {
        if let Self::List(list) = self {
            Some(*list)
        } else {
            self.as_tensor().map(Tensor::storage)
        }
    }

    /// A string as one line of a message.
    pub fn shown(&self) -> Option<String> {
        if let Self::Text(text) = self { Some(text.shown()) } else { None }
    }

    /// Whether the two are one Python object, or equal constants.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None)
            | (Self::Unset, Self::Unset)
            | (Self::Opaque(_), Self::Opaque(_)) => true,
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Tensor(a), Self::Tensor(b)) => a.is(b),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Tuple(a), Self::Tuple(b)) => Rc::ptr_eq(a, b),
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Optional(a, own), Self::Optional(b, other)) => a == b && own.is(other),
            (Self::Faulty(a), Self::Faulty(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The fault of using it where something else is wanted.
    pub fn is_not(&self, wanted: &str) -> Diagnostic {
        let found = match self {
            Self::Faulty(fault) => return (**fault).clone(),
            Self::None => "None",
            Self::Unset => "a value that was never set",
            Self::Scalar(_) => "a number",
            Self::Tensor(_) => "a tensor",
            Self::Text(_) => "a string",
            Self::Tuple(_) => "a tuple",
            Self::List(_) => "a list",
            Self::Optional(..) => "a value that may be None",
            Self::Opaque(what) => what,
        };
        tilescope_core::error!("it needs {wanted}, but is given {found}")
    }
}
