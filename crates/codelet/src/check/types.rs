//! C++'s types, with the sizes that they have on a tile.

use crate::ir::Scalar;
use crate::syntax::tree::Arithmetic;
use std::rc::Rc;

pub type ClassId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub is_const: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Null,
    Arithmetic(Arithmetic),
    Lanes(Arithmetic, u8),
    Pointer(Rc<Type>),
    Reference {
        to: Rc<Type>,
        is_rvalue: bool,
    },
    /// A length of 0 is still to be taken from an initialiser.
    Array(Rc<Type>, u32),
    Class(ClassId),
    Enum(usize),
    /// A function's name. Each has a type of its own, so it can be passed to a template with no pointer.
    Function(usize),
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self { is_const: matches!(&kind, Kind::Array(item, _) if item.is_const), kind }
    }
}

impl From<Arithmetic> for Type {
    fn from(arithmetic: Arithmetic) -> Self {
        Kind::Arithmetic(arithmetic).into()
    }
}

/// Each type's name, its other spellings, and how a tile holds it.
const ARITHMETIC: [(&str, &str, Scalar); 15] = [
    ("bool", "", Scalar::Bool),
    ("char", "", Scalar::I8),
    ("signed char", "int8_t", Scalar::I8),
    ("unsigned char", "uint8_t", Scalar::U8),
    ("short", "shortint signedshort int16_t", Scalar::I16),
    ("unsigned short", "unsignedshortint uint16_t", Scalar::U16),
    ("int", "signed signedint int32_t", Scalar::I32),
    ("unsigned int", "unsigned uint32_t size_t", Scalar::U32),
    ("long", "longint", Scalar::I32),
    ("unsigned long", "unsignedlongint", Scalar::U32),
    ("long long", "longlongint int64_t", Scalar::I64),
    ("unsigned long long", "unsignedlonglongint uint64_t", Scalar::U64),
    ("half", "__fp16", Scalar::F16),
    ("float", "", Scalar::F32),
    ("double", "", Scalar::F64),
];

impl Arithmetic {
    pub fn scalar(self) -> Scalar {
        ARITHMETIC[self as usize].2
    }

    pub fn name(self) -> &'static str {
        ARITHMETIC[self as usize].0
    }

    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        ARITHMETIC[self as usize].1.split_whitespace().chain([self.name()])
    }

    pub fn is_float(self) -> bool {
        self >= Self::Half
    }

    pub fn promoted(self) -> Self {
        self.max(Self::Int)
    }

    /// By the usual arithmetic conversions. A half outranks every integer.
    pub fn common(self, other: Self) -> Self {
        match (self.promoted().min(other.promoted()), self.promoted().max(other.promoted())) {
            (Self::Unsigned, Self::Long) => Self::UnsignedLong,
            (_, higher) => higher,
        }
    }

    pub fn signed_of_size(size: u32) -> Self {
        [Self::SignedChar, Self::Short, Self::Int, Self::LongLong][size.ilog2().min(3) as usize]
    }
}

impl Type {
    pub const VOID: Self = Self { kind: Kind::Void, is_const: false };

    pub fn with_const(&self, is_const: bool) -> Self {
        match &self.kind {
            Kind::Array(item, length) => {
                Kind::Array(item.with_const(is_const).into(), *length).into()
            }
            Kind::Reference { .. } => self.clone(),
            kind => Self { kind: kind.clone(), is_const },
        }
    }

    pub fn plain(&self) -> Self {
        self.with_const(false)
    }

    pub fn pointer(&self) -> Self {
        Kind::Pointer(self.clone().into()).into()
    }

    /// The type that it refers to, or itself.
    pub fn referred(&self) -> &Self {
        if let Kind::Reference { to, .. } = &self.kind { to } else { self }
    }

    pub fn is_reference(&self) -> bool {
        matches!(self.kind, Kind::Reference { .. })
    }

    pub fn pointee(&self) -> Option<&Self> {
        if let Kind::Pointer(to) = &self.kind { Some(to) } else { None }
    }

    /// What a copy of it is: an array gives a pointer.
    pub fn decayed(&self) -> Self {
        if let Kind::Array(item, _) = &self.kind { item.pointer() } else { self.plain() }
    }

    pub fn depth(&self) -> usize {
        match &self.kind {
            Kind::Pointer(inner) | Kind::Array(inner, _) | Kind::Reference { to: inner, .. } => {
                1 + inner.depth()
            }
            _ => 0,
        }
    }
}
