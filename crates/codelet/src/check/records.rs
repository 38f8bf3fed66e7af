//! What the checker knows of each thing that has been declared, and of each expression.

pub use super::types::ClassId;
use super::types::Type;
use crate::ir::{self, Expr, FunctionId, GlobalId};
use crate::lex::Word;
use crate::source::{Fault, Place, Result};
use crate::syntax::tree;
use crate::syntax::tree::{Arithmetic, Declaration, TemplateParameter, Variable};
use crate::vertex::{self, VertexKind};
use std::collections::HashMap;
use std::rc::Rc;
use tilescope_core::tiles::Access;

pub type ScopeId = usize;
pub type TemplateId = usize;
pub type OverloadId = usize;
pub type InstanceId = usize;

/// A checked expression.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Never a reference.
    pub ty: Type,
    /// The address of an lvalue, a struct or an array, and otherwise the value.
    pub expr: Expr,
    pub is_lvalue: bool,
    /// A braced list has no type until it initialises something.
    pub items: Option<Rc<[Item]>>,
}

impl Operand {
    pub fn value(ty: Type, expr: Expr) -> Self {
        Self { ty, expr, is_lvalue: false, items: None }
    }

    pub fn at(ty: Type, address: Expr) -> Self {
        Self { ty, expr: address, is_lvalue: true, items: None }
    }
}

/// Of a braced list, with its designator.
pub type Item = (Option<Word>, Operand);

/// The function that is being checked.
#[derive(Default)]
pub struct Frame {
    /// Tells its variables from those of the functions around it.
    pub number: usize,
    /// For a lambda: the number that its captures have.
    pub closure: Option<usize>,
    pub locals: Vec<ir::Local>,
    /// The member of the vertex that each local pointer or reference starts out in.
    pub roots: HashMap<usize, GlobalId>,
    pub instance: Option<InstanceId>,
    /// The local that holds the address for a struct result.
    pub result_address: usize,
    pub loops: usize,
    pub switches: Vec<(Type, Vec<Option<u64>>)>,
    /// Within `sizeof` or `decltype`.
    pub is_unevaluated: bool,
}

/// A function's name, before a call has picked among its overloads.
#[derive(Clone, PartialEq)]
pub struct Designator {
    pub word: Word,
    pub overloads: Vec<OverloadId>,
    pub explicit: Option<Vec<Value>>,
}

#[derive(Clone, Default, PartialEq)]
pub enum State {
    #[default]
    Declared,
    Open,
    Complete,
    Failed(Box<Fault>),
}

#[derive(Clone)]
pub struct Member<'a> {
    /// Absent for a base, an anonymous struct or union, or a capture.
    pub written: Option<&'a Variable>,
    pub ty: Type,
    pub offset: u32,
}

#[derive(Default)]
pub struct Class<'a> {
    pub name: String,
    pub place: Place,
    pub scope: ScopeId,
    pub state: State,
    pub template: Option<(TemplateId, Vec<Value>)>,
    /// Its bases come first.
    pub members: Vec<Member<'a>>,
    pub bases: usize,
    pub is_union: bool,
    pub size: u32,
    pub alignment: u32,
    pub field: Option<Rc<Field>>,
    /// A vertex has one instance at a time, so its data members are globals.
    pub vertex: Option<(VertexKind, Vec<GlobalId>)>,
    /// For a lambda: the frame number of its captures.
    pub closure: Option<usize>,
}

pub struct Enum {
    pub name: String,
    pub scope: ScopeId,
    pub underlying: Arithmetic,
    pub is_scoped: bool,
    pub values: Vec<(Word, u64)>,
}

#[derive(Clone)]
pub struct Field {
    /// Absent for a plain `Vector`, and for the outer level of a `Vector` of edges.
    pub access: Option<Access>,
    pub item: Type,
    /// Absent for an edge to one element.
    pub layout: Option<String>,
    pub alignment: u32,
    /// For a `VectorList`: each of its items is a run.
    pub is_list: bool,
}

impl Field {
    pub fn has_count(&self) -> bool {
        self.layout
            .as_ref()
            .is_some_and(|layout| layout.contains("SPAN") || layout.contains("DELTAN"))
    }
}

pub struct Overload<'a> {
    pub written: &'a tree::Function,
    /// Empty unless it is a template.
    pub parameters: Rc<[&'a TemplateParameter]>,
    /// Where its own names are looked up, and where it is found.
    pub scope: ScopeId,
    pub home: ScopeId,
    /// Present if it is called on an object.
    pub class: Option<ClassId>,
    /// It only defines what another overload declares, so no call picks it.
    pub is_definition_only: bool,
    pub instances: HashMap<Vec<Value>, InstanceId>,
}

#[derive(Clone, PartialEq)]
pub enum Progress {
    NotBegun,
    Begun,
    Done(Result<()>),
}

pub struct Instance {
    pub overload: OverloadId,
    pub scope: ScopeId,
    pub arguments: Vec<Value>,
    pub parameters: Vec<Type>,
    /// Absent while it is an `auto` that is not yet deduced.
    pub result: Option<Type>,
    /// Its place in the program, and the place that first wanted it.
    pub function: Option<(FunctionId, Place)>,
    pub progress: Progress,
}

pub enum Start {
    /// Only what has a constructor is set.
    Default,
    /// As `T()` does.
    Zero,
    Copy(Operand),
    Direct(Vec<Operand>),
}

#[derive(Clone, Debug)]
pub enum Entity {
    Namespace(ScopeId),
    Type(Type),
    Template(TemplateId),
    Constant(Type, u64),
    /// With the number of its function's frame, if it is a local.
    Variable(Operand, Option<usize>),
    /// A class's static variable, which is checked when it is first used.
    Static(usize),
    /// A data member, by its number.
    Member(ClassId, usize),
    Functions(Vec<OverloadId>),
}

#[derive(Default)]
pub struct Scope {
    pub parent: Option<ScopeId>,
    pub names: HashMap<Word, Entity>,
    /// A class's bases, or the namespaces that are used here.
    pub imports: Vec<ScopeId>,
    pub class: Option<ClassId>,
    pub is_namespace: bool,
    /// A built-in header made it.
    pub is_system: bool,
    /// What goes before the names in it, such as `demo::ops::`.
    pub prefix: String,
}

/// A template's argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Type(Type),
    Number(Type, u64),
    Template(TemplateId),
}

impl Value {
    pub fn is(&self, other: &Self) -> bool {
        if let (Self::Number(_, a), Self::Number(_, b)) = (self, other) {
            a == b
        } else {
            self == other
        }
    }

    pub fn entity(&self) -> Entity {
        match self.clone() {
            Self::Type(ty) => Entity::Type(ty),
            Self::Number(ty, bits) => Entity::Constant(ty, bits),
            Self::Template(id) => Entity::Template(id),
        }
    }
}

/// Something that is declared under `template <...>`.
#[derive(Clone, Copy)]
pub struct Generic<'a> {
    pub parameters: &'a [TemplateParameter],
    pub declaration: &'a Declaration,
    pub scope: ScopeId,
}

pub struct Template<'a> {
    pub name: String,
    pub scope: ScopeId,
    pub primary: Generic<'a>,
    /// As it was first declared, which may be where its defaults are.
    pub first_parameters: &'a [TemplateParameter],
    pub specialisations: Vec<Generic<'a>>,
    /// Its members that are defined outside it.
    pub outside: Vec<Generic<'a>>,
    pub instances: HashMap<Vec<Value>, Entity>,
}

/// A static member, or an instance of a variable's template.
pub struct Static<'a> {
    pub written: &'a Variable,
    pub scope: ScopeId,
    pub is_begun: bool,
    pub settled: Option<Entity>,
}

pub struct VertexMember<'a> {
    pub written: &'a Variable,
    pub class: ClassId,
    pub described: vertex::Member,
}
