//! Makes IR nodes, folding constants on the way.

use super::Checker;
use super::records::Operand;
use super::types::{Kind, Type};
use crate::arithmetic;
use crate::ir::{Expr, Intrinsic, Local, Node, Operator, Scalar, Shape, Storage};
use crate::source::Result;
use tilescope_core::numeric::Overflow;

impl Checker<'_> {
    pub(super) fn node(&self, node: Node, shape: impl Into<Shape>) -> Expr {
        Expr::new(node, shape, self.place)
    }

    pub(super) fn number(&self, bits: u64, scalar: Scalar) -> Expr {
        self.node(Node::Constant(bits), scalar)
    }

    pub(super) fn null(&self) -> Expr {
        self.number(0, Scalar::Pointer)
    }

    pub(super) fn zero(&self, shape: Shape) -> Expr {
        self.spread(self.number(0, shape.scalar), shape.lanes)
    }

    /// One cheap value in every lane.
    pub(super) fn spread(&self, value: Expr, lanes: u8) -> Expr {
        if lanes == 1 {
            value
        } else {
            self.lanes(vec![value.clone(); lanes.into()], value.shape.scalar)
        }
    }

    pub(super) fn lanes(&self, items: Vec<Expr>, scalar: Scalar) -> Expr {
        let shape = Shape { scalar, lanes: items.len() as u8 };
        self.node(Node::Lanes(items), shape)
    }

    pub(super) fn after(&self, mut effects: Vec<Expr>, value: Expr) -> Expr {
        if effects.is_empty() {
            return value;
        }
        let shape = value.shape;
        effects.push(value);
        self.node(Node::Sequence(effects), shape)
    }

    pub(super) fn all(&self, effects: Vec<Expr>) -> Expr {
        self.node(Node::Sequence(effects), Shape::VOID)
    }

    /// Keeps only its effects, so that a local whose address is not used can stay in a register.
    pub(super) fn discarded(&self, value: &Expr) -> Expr {
        match &*value.node {
            Node::Sequence(parts) if let Some((last, rest)) = parts.split_last() => {
                self.all([rest, &[self.discarded(last)]].concat())
            }
            Node::Choose(condition, a, b) => self.node(
                Node::Choose(condition.clone(), self.discarded(a), self.discarded(b)),
                Shape::VOID,
            ),
            _ if value.is_pure => self.all(Vec::new()),
            _ => self.all(vec![value.clone()]),
        }
    }

    pub(super) fn storage(
        &mut self,
        name: &str,
        ty: &Type,
        least_alignment: u32,
    ) -> Result<Storage> {
        let ((size, alignment), mut item) = (self.layout(ty)?, ty);
        while let Kind::Array(inner, _) = &item.kind {
            item = inner;
        }
        let element = if let Kind::Lanes(lane, _) = ty.kind {
            lane.scalar().size()
        } else {
            self.layout(item)?.0
        };
        Ok(Storage { name: name.into(), size, alignment: alignment.max(least_alignment), element })
    }

    /// Gives its address.
    pub(super) fn new_local(
        &mut self,
        name: &str,
        ty: &Type,
        least_alignment: u32,
    ) -> Result<Expr> {
        let local = Local {
            storage: self.storage(name, ty, least_alignment)?,
            shape: self.shape(ty),
            place: self.place,
        };
        self.frame.locals.push(local);
        Ok(self.node(Node::Local(self.frame.locals.len() - 1), Scalar::Pointer))
    }

    /// Puts a value in a new local, and gives what does that and the local's address.
    pub(super) fn set_aside(&mut self, value: Expr) -> (Expr, Expr) {
        let (size, local) = (value.shape.size(), self.frame.locals.len());
        let storage = Storage {
            name: "a temporary".into(),
            size,
            alignment: 8,
            element: value.shape.scalar.size(),
        };
        self.frame.locals.push(Local { storage, shape: Some(value.shape), place: self.place });
        self.frame.roots.extend(self.root(&value).map(|root| (local, root)));
        let address = self.node(Node::Local(local), Scalar::Pointer);
        (self.store(address.clone(), value), address)
    }

    /// What must be done first, and an expression that can then be evaluated often at little cost.
    pub(super) fn stable(&mut self, value: Expr) -> (Vec<Expr>, Expr) {
        let is_simple = |value: &Expr| match &*value.node {
            Node::Load(address, _) => matches!(*address.node, Node::Local(_)),
            node => matches!(node, Node::Constant(_) | Node::Local(_) | Node::Global(_)),
        };
        if is_simple(&value)
            || matches!(&*value.node, Node::Offset(base, index, _) if is_simple(base) && is_simple(index))
        {
            return (Vec::new(), value);
        }
        let (shape, (store, address)) = (value.shape, self.set_aside(value));
        (vec![store], self.load(&address, shape))
    }

    pub(super) fn load(&self, address: &Expr, shape: Shape) -> Expr {
        match &*address.node {
            Node::Sequence(parts) if let Some((last, rest)) = parts.split_last() => {
                self.after(rest.to_vec(), self.load(last, shape))
            }
            Node::Choose(condition, a, b) => self.node(
                Node::Choose(condition.clone(), self.load(a, shape), self.load(b, shape)),
                shape,
            ),
            _ => Expr::new(
                Node::Load(address.clone(), shape.size().min(8)),
                shape,
                if let Node::Offset(..) = *address.node { address.place } else { self.place },
            ),
        }
    }

    pub(super) fn store(&self, address: Expr, value: Expr) -> Expr {
        self.node(Node::Store { alignment: value.shape.size().min(8), address, value }, Shape::VOID)
    }

    pub(super) fn copy(&mut self, to: Expr, from: Expr, ty: &Type) -> Result<Expr> {
        let (size, alignment) = self.layout(ty)?;
        let operands = vec![to, from, self.number(size.into(), Scalar::U32)];
        Ok(self.node(Node::Intrinsic(Intrinsic::Copy(alignment.min(8)), operands), Scalar::Pointer))
    }

    /// The value of a number, a pointer or a vector; the address of a struct or an array.
    pub(super) fn read(&self, operand: &Operand) -> Result<Expr> {
        require!(operand.items.is_none(), self.place, "a braced list cannot be used here");
        require!(operand.ty.kind != Kind::Void, self.place, "a `void` result cannot be used");
        Ok(self
            .shape(&operand.ty)
            .filter(|_| operand.is_lvalue)
            .map_or(operand.expr.clone(), |shape| self.load(&operand.expr, shape)))
    }

    /// What a variable of a type at an address stands for. A reference is followed.
    pub(super) fn variable_at(&self, ty: &Type, address: Expr) -> Operand {
        Operand::at(
            ty.referred().clone(),
            if ty.is_reference() { self.load(&address, Scalar::Pointer.into()) } else { address },
        )
    }

    pub(super) fn offset(&self, pointer: Expr, index: Expr, size: u32) -> Expr {
        self.node(Node::Offset(pointer, index, size), Scalar::Pointer)
    }

    pub(super) fn moved(&self, pointer: Expr, bytes: u32) -> Expr {
        if bytes == 0 {
            pointer
        } else {
            self.offset(pointer, self.number(bytes.into(), Scalar::U32), 1)
        }
    }

    /// What would give a warning or a fault is left for the run to report.
    pub(super) fn binary(&self, operator: Operator, a: Expr, b: Expr) -> Expr {
        let compares = matches!(
            operator,
            Operator::Equal | Operator::Unequal | Operator::Less | Operator::LessOrEqual
        );
        let shape =
            Shape { scalar: if compares { Scalar::Bool } else { a.shape.scalar }, ..a.shape };
        let folded = a.constant().zip(b.constant()).and_then(|(x, y)| {
            arithmetic::binary(operator, a.shape.scalar, [x, y], Overflow::Infinity).ok()
        });
        self.node(folded.map_or(Node::Binary(operator, a, b), Node::Constant), shape)
    }

    pub(super) fn converted(&self, value: Expr, to: Scalar) -> Expr {
        let (from, shape) = (value.shape.scalar, Shape { scalar: to, ..value.shape });
        match value.constant() {
            _ if from == to => value,
            _ if to == Scalar::Bool => {
                self.binary(Operator::Unequal, value.clone(), self.zero(value.shape))
            }
            Some(bits) if bits == 0 || (from != Scalar::Pointer && to != Scalar::Pointer) => {
                self.number(arithmetic::convert(bits, from, to, Overflow::Infinity), to)
            }
            _ => self.node(Node::Convert(value), shape),
        }
    }

    pub(super) fn choose(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        match (condition.constant(), then.shape) {
            (Some(0), _) => otherwise,
            (Some(_), _) => then,
            (None, shape) => self.node(Node::Choose(condition, then, otherwise), shape),
        }
    }

    /// The same bytes as another shape of the same size.
    pub(super) fn reinterpreted(&mut self, value: Expr, shape: Shape) -> Expr {
        let (store, address) = self.set_aside(value);
        self.after(vec![store], self.load(&address, shape))
    }
}
