//! Picks the overload that a call means.

use super::Checker;
use super::deduction::specificity;
use super::records::{InstanceId, Operand, Overload, OverloadId, Value};
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Argument};
use tilescope_core::diagnostic::joined;

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Exact,
    /// It only adds `const`.
    Qualified,
    Promotion,
    Conversion,
    /// By a constructor or a conversion function, and then exactly or not.
    User(bool),
    Anything,
}

pub struct Call<'c> {
    pub overloads: &'c [OverloadId],
    pub explicit: Option<&'c [Value]>,
    /// What a member would be called on.
    pub object: Option<&'c Operand>,
    pub arguments: &'c [Operand],
    /// It is an operator's: a function that is not a member takes the object as its first argument.
    pub is_operator: bool,
    /// It converts an argument of another call, so it is not explicit and converts nothing itself.
    pub is_implicit: bool,
}

impl<'c> Call<'c> {
    pub fn new(overloads: &'c [OverloadId], arguments: &'c [Operand]) -> Self {
        Self {
            overloads,
            explicit: None,
            object: None,
            arguments,
            is_operator: false,
            is_implicit: false,
        }
    }
}

struct Candidate {
    instance: InstanceId,
    /// The object's, and then each argument's.
    ranks: Vec<Rank>,
    /// Decides between equal ranks: not a template; more specialised; the user's own.
    merit: (bool, usize, bool),
}

impl Candidate {
    fn beats(&self, other: &Self) -> bool {
        let is_no_worse = self.ranks.iter().zip(&other.ranks).all(|(own, other)| own <= other);
        is_no_worse && (self.ranks != other.ranks || self.merit > other.merit)
    }
}

fn without_reference(ty: &tree::Type) -> &tree::Type {
    match ty {
        tree::Type::Reference { to: inner, .. } | tree::Type::Const(inner) => {
            without_reference(inner)
        }
        _ => ty,
    }
}

impl Checker<'_> {
    fn candidate(&mut self, id: OverloadId, call: &Call) -> Result<Option<Candidate>> {
        let Overload { written, class, is_definition_only, .. } = self.overloads[id];
        let moved = call.object.filter(|_| call.is_operator && class.is_none());
        let arguments: Vec<_> = moved.into_iter().chain(call.arguments).cloned().collect();
        let least =
            written.parameters.iter().filter(|parameter| parameter.default.is_none()).count();
        let is_miscounted = arguments.len() < least
            || (arguments.len() > written.parameters.len() && !written.is_variadic);
        if is_definition_only || is_miscounted || (call.is_implicit && written.is_explicit) {
            return Ok(None);
        }
        let mut ranks = match call.object.filter(|_| class.is_some()) {
            _ if moved.is_some() => Vec::new(),
            Some(object) if object.ty.is_const && !written.is_const => return Ok(None),
            Some(object) if written.is_const && !object.ty.is_const => vec![Rank::Qualified],
            _ => vec![Rank::Exact],
        };
        let Some(instance) = self.deduce(id, call.explicit, &arguments)? else { return Ok(None) };
        for (index, argument) in arguments.iter().enumerate() {
            let parameter = self.instances[instance].parameters.get(index).cloned();
            match parameter.map_or(Ok(Some(Rank::Anything)), |parameter| {
                self.rank(argument, &parameter, !call.is_implicit)
            })? {
                Some(rank) => ranks.push(rank),
                None => return Ok(None),
            }
        }
        let (parameters, pattern) = (
            &self.overloads[id].parameters,
            written
                .parameters
                .iter()
                .map(|parameter| Argument::Type(without_reference(&parameter.ty).clone())),
        );
        let demands = if parameters.is_empty() {
            0
        } else {
            specificity(pattern.collect::<Vec<_>>().iter(), parameters)
        };
        Ok(Some(Candidate {
            instance,
            ranks,
            merit: (parameters.is_empty(), demands, !written.name.place.is_system()),
        }))
    }

    /// Nothing, if none fits.
    pub(super) fn best(&mut self, call: &Call) -> Result<Option<InstanceId>> {
        let mut candidates = Vec::new();
        for &overload in call.overloads {
            candidates.extend(self.nested(|checker| checker.candidate(overload, call))?);
        }
        // Bodies are checked late, but a plain function sees only what is declared above it.
        if let Some(caller) = self.frame.instance.filter(|&caller| {
            self.overloads[self.instances[caller].overload].parameters.is_empty()
                && self.owner(caller).is_none_or(|class| self.classes[class].template.is_none())
        }) {
            let is_seen = |candidate: &Candidate| {
                self.owner(candidate.instance).is_some()
                    || self.written(candidate.instance).is_static
                    || self.written(candidate.instance).order <= self.written(caller).order
            };
            if self.written(caller).body.is_some() && candidates.iter().any(is_seen) {
                candidates.retain(is_seen);
            }
        }
        let mut unbeaten = candidates
            .iter()
            .filter(|own| !candidates.iter().any(|other| other.beats(own)))
            .map(|candidate| candidate.instance);
        let Some(best) = unbeaten.next() else { return Ok(None) };
        // A prototype and its definition are one function.
        let is_twin = |other: usize| {
            self.instances[other].parameters == self.instances[best].parameters
                && (self.written(other).body.is_none() || self.written(best).body.is_none())
        };
        let word = &self.written(best).name.last.word;
        require!(
            unbeaten.all(is_twin),
            self.place,
            "the call of `{word}` with ({}) is ambiguous",
            self.describe_operands(call.arguments)
        );
        require!(!self.written(best).is_deleted, self.place, "it calls `{word}`, which is deleted");
        Ok(Some(best))
    }

    pub(super) fn describe_operands(&self, operands: &[Operand]) -> String {
        joined(
            operands.iter().map(|operand| {
                if operand.items.is_some() { "{...}".into() } else { self.describe(&operand.ty) }
            }),
            ", ",
        )
    }

    pub(super) fn no_overload(&self, what: &str, call: &Call) -> Box<Fault> {
        let object = if call.object.is_some_and(|object| object.ty.is_const) {
            " on a const object"
        } else {
            ""
        };
        fault!(
            self.place,
            "{what} cannot be called{object} with ({})",
            self.describe_operands(call.arguments)
        )
    }
}
