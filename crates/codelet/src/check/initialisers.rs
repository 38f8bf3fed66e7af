//! Gives a new object its first value: by copy, by constructor, or member by member.

use super::Checker;
use super::overloads::Call;
use super::records::{ClassId, Entity, Member, Operand, Start};
use super::types::{Kind, Type};
use crate::ir::{Expr, Intrinsic, Node, Scalar};
use crate::lex::Word;
use crate::source::Result;
use crate::syntax::tree::{CastKind, Initialiser, Name};
use std::collections::VecDeque;

/// An array of classes that need constructing is done element by element, up to this many.
const MOST_CONSTRUCTED: u32 = 4096;

type Items = VecDeque<(Option<Word>, Operand)>;

impl<'a> Checker<'a> {
    pub(super) fn start(&mut self, written: &'a Initialiser) -> Result<Start> {
        let place = self.place;
        let start = match written {
            Initialiser::None => Start::Default,
            Initialiser::Copy(value) | Initialiser::Braces(value) => {
                Start::Copy(self.expression(value)?)
            }
            Initialiser::Direct(arguments) if arguments.is_empty() => Start::Zero,
            Initialiser::Direct(arguments) => Start::Direct(self.operands(arguments)?),
        };
        self.place = place;
        Ok(start)
    }

    /// `T(a, b)`.
    pub(super) fn construct(&mut self, ty: &Type, mut arguments: Vec<Operand>) -> Result<Operand> {
        match arguments.pop_if(|_| true) {
            Some(only) if arguments.is_empty() => {
                self.cast(CastKind::Any, only, ty).and_then(|value| self.result(ty, value))
            }
            Some(last) => self.made(ty, Start::Direct([arguments, vec![last]].concat())),
            None => self.made(ty, Start::Zero),
        }
    }

    /// A temporary.
    pub(super) fn made(&mut self, ty: &Type, start: Start) -> Result<Operand> {
        if self.shape(ty).is_some() {
            return self.first_value(ty, start).and_then(|value| self.result(ty, value));
        }
        let address = self.new_local("a temporary", ty, 1)?;
        let filled = self.initialise(&address, ty, start)?;
        Ok(Operand::value(ty.plain(), self.after(vec![filled], address)))
    }

    /// For a type that registers hold.
    pub(super) fn first_value(&mut self, ty: &Type, start: Start) -> Result<Expr> {
        let (shape, place) = (self.passed_shape(ty), self.place);
        let items: Vec<_> = match start {
            Start::Copy(from @ Operand { items: None, .. })
                if matches!((&ty.kind, self.arithmetic(&from.ty)), (Kind::Lanes(..), Some(_))) =>
            {
                return self.cast(CastKind::Static, from, ty);
            }
            Start::Copy(from) if from.items.is_none() || ty.is_reference() => {
                return self.convert(from, ty);
            }
            Start::Copy(from) => from
                .items
                .iter()
                .flat_map(|items| items.iter().map(|(_, item)| item.clone()))
                .collect(),
            Start::Direct(mut arguments) if arguments.len() == 1 && !ty.is_reference() => {
                return self.cast(CastKind::Static, arguments.remove(0), ty);
            }
            Start::Direct(arguments) => arguments,
            Start::Default | Start::Zero => Vec::new(),
        };
        require!(
            items.len() <= shape.lanes.into(),
            place,
            "`{}` is given {} values",
            self.describe(ty),
            items.len()
        );
        require!(
            !ty.is_reference() || !items.is_empty(),
            place,
            "a reference needs something to refer to"
        );
        match (&ty.kind, &items[..]) {
            (_, []) => Ok(self.zero(shape)),
            (&Kind::Lanes(lane, lanes), [first, ..]) if first.ty.plain() != ty.plain() => {
                let mut values = items
                    .into_iter()
                    .map(|item| self.convert(item, &lane.into()))
                    .collect::<Result<Vec<_>>>()?;
                values.resize(lanes.into(), self.number(0, shape.scalar));
                Ok(self.lanes(values, shape.scalar))
            }
            (Kind::Enum(_), [only, ..]) => self.cast(CastKind::Static, only.clone(), ty),
            (_, [only, ..]) => self.convert(only.clone(), ty),
        }
    }

    fn own_constructors(&self, class: ClassId) -> Vec<usize> {
        self.constructors(class)
            .into_iter()
            .filter(|&overload| {
                !self.overloads[overload].written.is_defaulted
                    && !self.overloads[overload].written.is_deleted
            })
            .collect()
    }

    fn is_aggregate(&mut self, ty: &Type) -> bool {
        matches!(ty.kind, Kind::Array(..))
            || self.class_of(ty).is_some_and(|class| {
                self.complete(class).is_ok() && self.own_constructors(class).is_empty()
            })
    }

    /// Whether making one with no arguments runs any code.
    fn needs_construction(&mut self, ty: &Type) -> bool {
        match (&ty.kind, self.class_of(ty)) {
            (Kind::Array(item, _), _) => self.needs_construction(item),
            (_, Some(class)) => {
                let has_default = |member: &Member| {
                    member
                        .written
                        .is_some_and(|written| !matches!(written.initialiser, Initialiser::None))
                };
                !self.is_aggregate(ty)
                    || self.classes[class]
                        .members
                        .clone()
                        .iter()
                        .any(|member| has_default(member) || self.needs_construction(&member.ty))
            }
            _ => false,
        }
    }

    fn zeroed(&mut self, address: &Expr, ty: &Type) -> Result<Expr> {
        let operands = vec![
            address.clone(),
            self.number(0, Scalar::I32),
            self.layout(ty).map(|(size, _)| self.number(size.into(), Scalar::U32))?,
        ];
        Ok(self.node(Node::Intrinsic(Intrinsic::Fill, operands), Scalar::Pointer))
    }

    /// `address` is evaluated more than once.
    pub(super) fn initialise(&mut self, address: &Expr, ty: &Type, start: Start) -> Result<Expr> {
        self.nested(|checker| match start {
            Start::Default if !checker.needs_construction(ty) && !ty.is_reference() => {
                Ok(checker.all(Vec::new()))
            }
            _ if checker.shape(ty).is_some() => {
                checker.first_value(ty, start).map(|value| checker.store(address.clone(), value))
            }
            Start::Copy(Operand { items: Some(items), .. }) => {
                checker.initialise_by_list(address, ty, items.iter().cloned().collect())
            }
            Start::Zero => checker.initialise_by_list(address, ty, Items::new()),
            Start::Default if checker.is_aggregate(ty) => {
                checker.fill_parts(address, ty, &mut Items::new())
            }
            Start::Default => checker.by_constructor(address, ty, Vec::new(), false),
            Start::Copy(from) => checker.by_constructor(address, ty, vec![from], true),
            Start::Direct(arguments) => checker.by_constructor(address, ty, arguments, false),
        })
    }

    fn initialise_by_list(&mut self, address: &Expr, ty: &Type, mut items: Items) -> Result<Expr> {
        let is_copy =
            items.len() == 1 && items[0].1.items.is_none() && items[0].1.ty.plain() == ty.plain();
        if is_copy || !self.is_aggregate(ty) {
            return self.by_constructor(
                address,
                ty,
                items.into_iter().map(|(_, item)| item).collect(),
                false,
            );
        }
        // Clang takes named members in any order.
        if let Some(class) =
            self.class_of(ty).filter(|_| items.iter().all(|(word, _)| word.is_some()))
        {
            let members = &self.classes[class].members;
            items.make_contiguous().sort_by_key(|(word, _)| {
                members.iter().position(|member| {
                    member.written.map(|own| &own.name.last.word) == word.as_ref()
                })
            });
        }
        let parts = vec![self.zeroed(address, ty)?, self.fill_parts(address, ty, &mut items)?];
        match items.front() {
            Some((Some(word), _)) => Err(fault!(
                self.place,
                "`{}` has no member `{word}` at this point of the list",
                self.describe(ty)
            )),
            Some(_) => Err(fault!(self.place, "`{}` is given too many values", self.describe(ty))),
            None => Ok(self.all(parts)),
        }
    }

    /// Takes as many items as an aggregate has parts. A part that gets none is only constructed.
    fn fill_parts(&mut self, address: &Expr, ty: &Type, items: &mut Items) -> Result<Expr> {
        let mut effects = Vec::new();
        if let Kind::Array(item, length) = &ty.kind {
            let (size, is_constructed) = (self.layout(item)?.0, self.needs_construction(item));
            require!(
                !is_constructed || *length <= MOST_CONSTRUCTED,
                self.place,
                "an array of over {MOST_CONSTRUCTED} objects with constructors is not supported"
            );
            for index in 0..*length {
                if items.front().is_none_or(|(word, _)| word.is_some()) && !is_constructed {
                    break;
                }
                effects.push(self.fill_part(
                    &self.moved(address.clone(), index * size),
                    item,
                    items,
                )?);
            }
        } else if let Some(class) = self.class_of(ty) {
            for member in self.classes[class].members.clone() {
                let own = self.moved(address.clone(), member.offset);
                let is_given = match items.front_mut() {
                    Some((word @ Some(_), _)) => word
                        .take_if(|word| {
                            member.written.is_some_and(|written| written.name.last.word == *word)
                        })
                        .is_some(),
                    item => item.is_some() && (effects.is_empty() || !self.classes[class].is_union),
                };
                effects.push(if is_given {
                    self.fill_part(&own, &member.ty, items)?
                } else {
                    self.by_default(class, address, &member)?
                });
            }
        }
        Ok(self.all(effects))
    }

    /// The braces round an inner aggregate may be left out.
    fn fill_part(&mut self, address: &Expr, ty: &Type, items: &mut Items) -> Result<Expr> {
        let is_whole = |item: &Operand| {
            item.items.is_some()
                || item.ty.plain() == ty.plain()
                || matches!((&item.ty.kind, &ty.kind), (Kind::Array(..), Kind::Array(..)))
        };
        match items.front() {
            Some((_, item)) if !is_whole(item) && self.is_aggregate(ty) => {
                self.nested(|checker| checker.fill_parts(address, ty, items))
            }
            _ => self.initialise(
                address,
                ty,
                items.pop_front().map_or(Start::Default, |(_, item)| Start::Copy(item)),
            ),
        }
    }

    /// A member that nothing else initialises. Its own initialiser may use the other members.
    fn by_default(&mut self, class: ClassId, object: &Expr, member: &Member<'a>) -> Result<Expr> {
        let Some(written) =
            member.written.filter(|written| !matches!(written.initialiser, Initialiser::None))
        else {
            return self.initialise(
                &self.moved(object.clone(), member.offset),
                &member.ty,
                Start::Default,
            );
        };
        let (scope, this) = (
            self.new_scope(self.classes[class].scope),
            Operand::value(Type::from(Kind::Class(class)).pointer(), object.clone()),
        );
        self.define_in(scope, &"this".into(), Entity::Variable(this, None));
        let start = self.within(scope, |checker| checker.start(&written.initialiser))?;
        self.initialise(&self.moved(object.clone(), member.offset), &member.ty, start)
    }

    /// Whether copying one must call a constructor that its author wrote.
    fn has_copy_constructor(&mut self, ty: &Type) -> Result<bool> {
        let Some(class) = self.class_of(ty) else {
            return if let Kind::Array(item, _) = &ty.kind {
                self.has_copy_constructor(item)
            } else {
                Ok(false)
            };
        };
        for overload in self.own_constructors(class) {
            if self.overloads[overload].parameters.is_empty()
                && self.overloads[overload].written.parameters.len() == 1
            {
                let instance = self.instance(overload, &[])?;
                if self.instances[instance].parameters[0].referred().plain() == ty.plain() {
                    return Ok(true);
                }
            }
        }
        for member in self.classes[class].members.clone() {
            require!(
                !self.has_copy_constructor(&member.ty)?,
                self.place,
                "copying a class whose member has a copy constructor of its own is not supported"
            );
        }
        Ok(false)
    }

    fn by_constructor(
        &mut self,
        address: &Expr,
        ty: &Type,
        arguments: Vec<Operand>,
        is_implicit: bool,
    ) -> Result<Expr> {
        if let [from] = &arguments[..]
            && from.items.is_none()
        {
            if let (Kind::Array(own, count), Kind::Array(item, length)) = (&from.ty.kind, &ty.kind)
                && own.plain() == item.plain()
                && count <= length
            {
                let parts = vec![
                    self.zeroed(address, ty)?,
                    self.copy(address.clone(), from.expr.clone(), &from.ty)?,
                ];
                return Ok(self.all(parts));
            }
            let from = self.by_user_conversion(from.clone(), ty, !is_implicit)?;
            let base = self
                .class_of(&from.ty)
                .zip(self.class_of(ty))
                .and_then(|(own, wanted)| self.offset_of_base(own, wanted));
            if let Some(offset) = base
                && !(from.is_lvalue && self.has_copy_constructor(ty)?)
            {
                return self.copy(address.clone(), self.moved(from.expr, offset), ty);
            }
        }
        let class =
            self.class_of(ty).ok_or_else(|| fault!(self.place, "an array needs a braced list"))?;
        self.layout(ty)?;
        let constructors = self.constructors(class);
        let call = Call::new(&constructors, &arguments);
        match self
            .best(&call)?
            .filter(|&instance| !(is_implicit && self.written(instance).is_explicit))
        {
            Some(instance) if self.written(instance).is_defaulted => {
                self.fill_parts(address, ty, &mut Items::new())
            }
            Some(instance) => self
                .invoke(instance, Some(&Operand::at(ty.plain(), address.clone())), &arguments)
                .map(|call| call.expr),
            None => {
                Err(self.no_overload(&format!("the constructor of `{}`", self.describe(ty)), &call))
            }
        }
    }

    /// What a constructor does before its body.
    pub(super) fn construct_members(
        &mut self,
        class: ClassId,
        object: Expr,
        listed: &'a [(Name, Initialiser)],
    ) -> Result<Expr> {
        let (members, mut given) = (self.classes[class].members.clone(), Vec::new());
        for (name, initialiser) in listed {
            self.locate(name.place);
            let index = members.iter().position(|member| {
                member.written.is_some_and(|written| written.name.last.word == name.last.word)
            });
            let ty = if index.is_some() { None } else { self.is_type_name(name) };
            if ty.as_ref().is_some_and(|ty| ty.kind == Kind::Class(class)) {
                return self
                    .start(initialiser)
                    .and_then(|start| self.initialise(&object, &Kind::Class(class).into(), start));
            }
            let index = index.or_else(|| {
                members
                    .iter()
                    .position(|base| base.written.is_none() && Some(&base.ty) == ty.as_ref())
            });
            given.push((
                index.ok_or_else(|| {
                    fault!(self.place, "`{}` is not a member or a base", name.last.word)
                })?,
                initialiser,
            ));
        }
        let each =
            |(index, member): (usize, &Member<'a>)| match given.iter().find(|own| own.0 == index) {
                Some((_, initialiser)) => self.start(initialiser).and_then(|start| {
                    self.initialise(&self.moved(object.clone(), member.offset), &member.ty, start)
                }),
                None => self.by_default(class, &object, member),
            };
        members.iter().enumerate().map(each).collect::<Result<_>>().map(|effects| self.all(effects))
    }
}
