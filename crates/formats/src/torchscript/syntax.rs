//! The syntax tree.

use std::sync::Arc;
use tilescope_core::diagnostic::Span;
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::numeric::DType;

pub struct TensorKind {
    pub name: &'static str,
    /// What `prim::dtype` gives.
    pub code: i64,
    pub dtype: DType,
}

pub const TENSOR_TYPES: [TensorKind; 9] = [
    TensorKind { name: "Bool", code: 11, dtype: DType::Bool },
    TensorKind { name: "Byte", code: 0, dtype: DType::U8 },
    TensorKind { name: "Char", code: 1, dtype: DType::I8 },
    TensorKind { name: "Short", code: 2, dtype: DType::I16 },
    TensorKind { name: "Int", code: 3, dtype: DType::I32 },
    TensorKind { name: "Long", code: 4, dtype: DType::I64 },
    TensorKind { name: "Half", code: 5, dtype: DType::F16 },
    TensorKind { name: "Float", code: 6, dtype: DType::F32 },
    TensorKind { name: "Double", code: 7, dtype: DType::F64 },
];

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Tensor(Fact),
    /// Python's `int`, `float` or `bool`.
    Scalar(DType),
    List(Box<Type>),
    Optional(Box<Type>),
    Tuple(Vec<Type>),
    /// A module, a string, a device and so on, by name.
    Other(String),
}

impl Type {
    /// The arrays that supply an input of this type, with their names.
    pub fn arrays(&self, name: String) -> Vec<(String, &Self)> {
        match self {
            Self::Tuple(parts) => parts
                .iter()
                .enumerate()
                .flat_map(|(index, part)| part.arrays(format!("{name}.{index}")))
                .collect(),
            Self::Optional(inner) => inner.arrays(name),
            Self::Other(_) => Vec::new(),
            _ => vec![(name, self)],
        }
    }

    /// Of the array that supplies it. A list's items lie along the first axis.
    pub fn fact(&self) -> Fact {
        match self {
            Self::Tensor(fact) => fact.clone(),
            Self::Scalar(dtype) => Fact::new(*dtype, []),
            Self::List(item) => {
                let Fact { dtype, shape } = item.fact();
                Fact { dtype, shape: shape.map(|dims| [vec![Dim::Unknown], dims].concat()) }
            }
            _ => Fact::default(),
        }
    }
}

#[derive(Debug)]
pub struct Definition {
    /// With its `%`.
    pub id: String,
    pub ty: Type,
    pub span: Span,
    pub type_span: Span,
}

#[derive(Debug)]
pub struct Use {
    pub id: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Node {
    pub results: Vec<Definition>,
    /// Such as `aten::add`.
    pub op: String,
    /// Each value as it is written.
    pub attributes: Vec<(String, String)>,
    pub arguments: Vec<Use>,
    pub blocks: Vec<Block>,
    /// Without its blocks.
    pub span: Span,
    /// Its place in the Python source.
    pub source: Option<Arc<str>>,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The op's name without its namespace.
    pub fn name(&self) -> &str {
        self.op.rsplit("::").next().unwrap_or_default()
    }

    /// For an op that works in place, such as `add_` or `__iand__`: the name of the one that does not.
    pub fn name_out_of_place(&self) -> Option<String> {
        match self.name() {
            name @ ("__iand__" | "__ior__" | "__ixor__" | "__ilshift__" | "__irshift__") => {
                Some(name.replacen('i', "", 1))
            }
            name => name.strip_suffix('_').filter(|stem| !stem.ends_with('_')).map(String::from),
        }
    }

    /// Whether its name says that it changes a tensor or a list. With `out=`, others do too.
    pub fn writes(&self) -> bool {
        self.name_out_of_place().is_some()
            || ["append", "extend", "_set_item"].contains(&self.name())
    }

    /// The names that it and its blocks use, however deep.
    pub fn uses(&self) -> Vec<&str> {
        let mut uses: Vec<_> = self.arguments.iter().map(|used| used.id.as_str()).collect();
        uses.extend(self.blocks.iter().flat_map(|block| &block.nodes).flat_map(Self::uses));
        uses
    }
}

#[derive(Debug)]
pub struct Block {
    pub parameters: Vec<Definition>,
    pub nodes: Vec<Node>,
    pub results: Vec<Use>,
    /// Whether any node in it, however deep, writes.
    pub writes: bool,
}

#[derive(Debug)]
pub struct Program(pub Block);

impl Program {
    /// Without `%` and a trailing `.N`, unless that would give two the same name.
    pub fn named_inputs(&self) -> impl Iterator<Item = (String, &Definition)> {
        let plain = |input: &Definition| match input.id[1..].rsplit_once('.') {
            Some((stem, number)) if number.parse::<u64>().is_ok() => stem.to_string(),
            _ => input.id[1..].to_string(),
        };
        let mut counts = std::collections::BTreeMap::<_, usize>::new();
        self.0.parameters.iter().for_each(|input| *counts.entry(plain(input)).or_default() += 1);
        let name = move |input: &Definition| {
            Some(plain(input)).filter(|name| counts[name] == 1).unwrap_or(input.id[1..].into())
        };
        self.0.parameters.iter().map(move |input| (name(input), input))
    }
}
