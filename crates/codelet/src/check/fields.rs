//! Poplar's `Input`, `Output`, `InOut`, `Vector` and `VectorList`.
//!
//! The header declares them as templates, so they deduce and alias as usual. Their values are built
//! in: each is a pointer to its first element, and memory knows how many there are.

use super::Checker;
use super::records::{Entity, Field, Operand, TemplateId, Value};
use super::types::{Kind, Type};
use crate::ir::{Expr, Intrinsic, Node, Operator, Scalar};
use crate::source::Result;
use crate::syntax::tree::Arithmetic;
use tilescope_core::tiles::Access;

impl<'a> Checker<'a> {
    pub(super) fn field(&self, ty: &Type) -> Option<&Field> {
        if let Kind::Class(id) = ty.kind { self.classes[id].field.as_deref() } else { None }
    }

    /// What an instance of one of the header's templates is, if it is a field.
    pub(super) fn field_for(
        &mut self,
        template: TemplateId,
        word: &str,
        arguments: &[Value],
    ) -> Result<Option<Field>> {
        let Some(Value::Type(item)) = arguments.first() else { return Ok(None) };
        let access = match (word, arguments) {
            ("Vector" | "VectorList", [_, layout, Value::Number(_, alignment), ..]) => {
                require!(
                    *alignment == 0 || (alignment.is_power_of_two() && *alignment <= 1 << 16),
                    self.place,
                    "`MinAlign` must be a power of two"
                );
                let layout = self.describe_value(layout).rsplit("::").next().map(String::from);
                return Ok(Some(Field {
                    access: None,
                    item: item.clone(),
                    layout,
                    alignment: *alignment as u32,
                    is_list: word == "VectorList",
                }));
            }
            ("Input", _) => Access::Input,
            ("Output", _) => Access::Output,
            ("InOut", _) => Access::InOut,
            _ => return Ok(None),
        };
        let inner = self.field(item).cloned().unwrap_or(Field {
            access: None,
            item: item.clone(),
            layout: None,
            alignment: 1,
            is_list: false,
        });
        require!(
            inner.access.is_none() && self.field(&inner.item).is_none(),
            self.place,
            "`{word}` takes an element type, a `Vector` or a `VectorList`: write `Vector<{word}<Vector<T>>>` for rows"
        );
        if !inner.is_list {
            return Ok(Some(Field {
                access: Some(access),
                item: inner.item.with_const(access == Access::Input),
                ..inner
            }));
        }
        let Some(Entity::Template(vector)) = self.find_in(self.templates[template].scope, "Vector")
        else {
            return Ok(None);
        };
        let Entity::Type(run) = self.instantiate(vector, vec![Value::Type(inner.item.clone())])?
        else {
            return Ok(None);
        };
        let Entity::Type(row) = self.instantiate(template, vec![Value::Type(run)])? else {
            return Ok(None);
        };
        Ok(Some(Field { item: row, is_list: false, ..inner }))
    }

    /// An edge to one element stands for that element wherever a number is wanted.
    pub(super) fn through_edge(&mut self, operand: Operand) -> Result<Operand> {
        match self
            .field(&operand.ty)
            .filter(|field| field.layout.is_none())
            .map(|field| field.item.clone())
        {
            Some(item) => Ok(Operand::at(item, self.read(&operand)?)),
            None => Ok(operand),
        }
    }

    /// The member of the vertex that an address or a handle is in, if that is plain to see.
    pub(super) fn root(&self, value: &Expr) -> Option<usize> {
        match &*value.node {
            Node::Global(id) => Some(*id).filter(|id| self.members.contains_key(id)),
            Node::Local(local) => self.frame.roots.get(local).copied(),
            Node::Load(inner, _) | Node::Offset(inner, ..) => self.root(inner),
            Node::Sequence(parts) => self.root(parts.last()?),
            _ => None,
        }
    }

    /// What to call an operand in a message. `written` is the name that the code uses.
    pub(super) fn title(&self, operand: &Operand, written: Option<&str>) -> String {
        let root = self.root(&operand.expr).map(|id| &*self.program.globals[id].storage.name);
        root.or(written).map_or("this".into(), |name| format!("`{name}`"))
    }

    /// Calls `begin`, `end`, `size` and their kin.
    pub(super) fn field_method(
        &mut self,
        object: &Operand,
        word: &str,
        written: Option<&str>,
    ) -> Result<Operand> {
        let (title, place) = (self.title(object, written), self.place);
        let field = self.field(&object.ty).cloned().filter(|field| field.layout.is_some());
        let field = field
            .ok_or_else(|| fault!(place, "{title} is one element, so it has no `{word}()`"))?;
        let (first, size) = (self.read(object)?, self.layout(&field.item)?.0);
        if let "begin" | "cbegin" | "data" = word {
            return Ok(Operand::value(field.item.pointer(), first));
        }
        require!(
            ["size", "end", "cend", "empty"].contains(&word),
            place,
            "{title} has no member `{word}`"
        );
        if !field.has_count() {
            let (layout, what) = (
                field.layout.unwrap_or_default(),
                if word == "size" { "`size()`" } else { "`end()` or range-for" },
            );
            return Err(fault!(
                place,
                "{title} has the layout {layout}, which holds no count, so it has no {what}"
            )
            .with_hint("use SPAN, or take the count from another field"));
        }
        require!(
            size.is_power_of_two(),
            place,
            "a `Vector` of `{}` is not supported",
            self.describe(&field.item)
        );
        let (setup, first) = self.stable(first);
        let count =
            self.node(Node::Intrinsic(Intrinsic::Length(size), vec![first.clone()]), Scalar::U32);
        let (ty, result) = match word {
            "size" => (Arithmetic::Unsigned.into(), count),
            "empty" => (
                Arithmetic::Bool.into(),
                self.binary(Operator::Equal, count, self.number(0, Scalar::U32)),
            ),
            _ => (field.item.pointer(), self.offset(first, count, size)),
        };
        Ok(Operand::value(ty, self.after(setup, result)))
    }
}
