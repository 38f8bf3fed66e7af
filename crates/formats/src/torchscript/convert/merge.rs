//! Joins the values that reach one place by different paths: the two sides of a branch, or the way
//! into a loop and the way round it. Whatever differs between them becomes a run-time tensor.

use super::converter::Converter;
use super::heap::Contents;
use super::outcome::{Outcome, Stop};
use super::strides::Layout;
use super::value::Value;
use super::view::{StorageId, View};
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::graph::Handle;
use tilescope_core::numeric::{DType, TensorType};
use tilescope_core::{ensure, error, limits};

/// A value, with what its tensors and lists held at the end of its path.
#[derive(Clone)]
pub struct Snapshot {
    pub value: Value,
    /// Of a number or a tensor; or the flag of an optional value.
    handle: Option<Handle>,
    parts: Option<Vec<Snapshot>>,
}

impl Snapshot {
    pub fn unset() -> Self {
        Self { value: Value::Unset, handle: None, parts: None }
    }

    /// What it is when it is not None.
    fn present(&self) -> Self {
        match (&self.value, &self.parts) {
            (Value::Optional(..), Some(parts)) => parts[0].clone(),
            (Value::None, _) => Self::unset(),
            _ => self.clone(),
        }
    }
}

/// What all the paths' values have in common.
#[derive(Clone)]
pub enum Form {
    /// The same object on every path so far.
    Same(Snapshot),
    Scalar(TensorType),
    Tensor(TensorType, StorageId, Layout),
    Parts {
        forms: Vec<Form>,
        /// None for a tuple.
        list: Option<StorageId>,
    },
    Optional(Box<Form>),
}

impl Form {
    /// The storages of its tensors and lists.
    pub fn storages(&self) -> Vec<StorageId> {
        match self {
            Self::Tensor(_, storage, _) => vec![*storage],
            Self::Parts { forms, list } => {
                forms.iter().flat_map(Self::storages).chain(*list).collect()
            }
            Self::Optional(inner) => inner.storages(),
            Self::Same(_) | Self::Scalar(_) => Vec::new(),
        }
    }

    /// A measure that rises whenever the form is widened.
    pub fn width(&self) -> usize {
        match self {
            Self::Same(Snapshot { value: Value::Unset, .. }) => 0,
            Self::Same(Snapshot { value: Value::Opaque(_), .. }) | Self::Scalar(_) => 2,
            Self::Same(_) => 1,
            Self::Tensor(ty, _, layout) => 2 + usize::from(*layout == Layout::unknown(&ty.shape)),
            Self::Parts { forms, .. } => 2 + forms.iter().map(Self::width).sum::<usize>(),
            Self::Optional(inner) => 3 + inner.width(),
        }
    }
}

/// One path's tensors for some forms, in order.
#[derive(Default)]
pub struct Leaves {
    pub handles: Vec<Handle>,
    /// A form's storage, and the one that it is on this path.
    sources: Vec<(StorageId, StorageId)>,
}

fn changes(what: &str, from: impl std::fmt::Display, to: impl std::fmt::Display) -> Diagnostic {
    error!("{what} changes from {from} to {to}")
        .with_hint("a tile program's shapes and types are fixed when it is planned")
}

impl Converter<'_, '_> {
    pub(super) fn snapshot(&mut self, value: &Value) -> Snapshot {
        self.snapshot_within(value, limits::NESTING + 1)
    }

    fn snapshot_within(&mut self, value: &Value, depth: usize) -> Snapshot {
        let (handle, parts) = match value {
            _ if depth == 0 || self.fuel == 0 => (
                Err(error!("tuples and lists are nested past the limit of {}", limits::NESTING)
                    .into()),
                None,
            ),
            Value::Scalar(_) | Value::Tensor(_) => (self.handle(value).map(Some), None),
            Value::Tuple(parts) => (Ok(None), Some(parts.to_vec())),
            Value::List(list) => (Ok(None), self.items(*list).ok()),
            Value::Optional(flag, inner) => (Ok(Some(*flag)), Some(vec![(**inner).clone()])),
            _ => (Ok(None), None),
        };
        self.fuel = self.fuel.saturating_sub(1);
        let parts = parts
            .map(|parts| parts.iter().map(|part| self.snapshot_within(part, depth - 1)).collect());
        match handle {
            Ok(handle) => Snapshot { value: value.clone(), handle, parts },
            Err(Stop::Fault(fault)) => {
                Snapshot { value: Value::faulty(fault), handle: None, parts: None }
            }
            Err(Stop::Raised(_)) => Snapshot::unset(),
        }
    }

    /// A form in which the value may be another on another path. With `is_deep`, so may its parts.
    pub(super) fn varying(&mut self, own: &Snapshot, is_deep: bool) -> Result<Form> {
        let mut part = |part: &Snapshot| {
            if is_deep { self.varying(part, true) } else { Ok(Form::Same(part.clone())) }
        };
        Ok(match (&own.value, own.handle, &own.parts) {
            (Value::Optional(..), ..) => Form::Optional(self.varying(&own.present(), true)?.into()),
            (value, _, Some(parts)) => Form::Parts {
                forms: parts.iter().map(&mut part).collect::<Result<_>>()?,
                list: value.storage().map(|_| self.heap.add(Contents::Items(Default::default()))),
            },
            (Value::Scalar(_), Some(handle), _) => Form::Scalar(self.ty(handle)),
            (Value::Tensor(tensor), Some(handle), _) => {
                let storage = self.heap.add(Contents::Tensor(handle));
                Form::Tensor(self.ty(handle), storage, tensor.layout())
            }
            (Value::Faulty(fault), ..) => return Err((**fault).clone()),
            (Value::List(_), ..) => {
                return Err(error!("its length, and so its shape, depends on the run"));
            }
            _ => Form::Same(own.clone()),
        })
    }

    /// Widens a form so that it also holds another path's value.
    pub(super) fn widen(&mut self, form: Form, other: &Snapshot) -> Result<Form> {
        let is_optional = |value: &Value| matches!(value, Value::None | Value::Optional(..));
        Ok(match (form, &other.value) {
            (Form::Same(own), value) if own.value.is(value) => Form::Same(own),
            (_, Value::Faulty(fault)) => return Err((**fault).clone()),
            (Form::Same(Snapshot { value: Value::Unset, .. }), _) => self.varying(other, true)?,
            // A value from one side of a branch is not there to be seen from outside.
            (Form::Same(own), Value::Unset) => self.varying(&own, true)?,
            (form, Value::Unset) => form,
            (Form::Optional(inner), _) => {
                Form::Optional(self.widen(*inner, &other.present())?.into())
            }
            (Form::Same(own), value) if is_optional(&own.value) || is_optional(value) => {
                let inner = self.varying(&own.present(), true)?;
                Form::Optional(self.widen(inner, &other.present())?.into())
            }
            (form, value) if is_optional(value) => {
                Form::Optional(self.widen(form, &other.present())?.into())
            }
            (Form::Same(own), _) => match self.varying(&own, false)? {
                Form::Same(_) if matches!(own.value, Value::Text(_)) => {
                    Form::Same(Snapshot { value: Value::Opaque("a string that varies"), ..own })
                }
                same @ Form::Same(_) => same,
                form => self.widen(form, other)?,
            },
            (form @ (Form::Scalar(_) | Form::Tensor(..)), _) => {
                let (Form::Scalar(own) | Form::Tensor(own, ..), Some(handle)) =
                    (&form, other.handle)
                else {
                    return Err(other.value.is_not("a tensor or a number on every path"));
                };
                let given = self.ty(handle);
                if given != *own {
                    return Err(changes(
                        if given.shape == own.shape { "its type" } else { "its shape" },
                        own,
                        given,
                    ));
                }
                match (form, &other.value) {
                    (Form::Tensor(ty, storage, layout), Value::Tensor(tensor))
                        if layout != tensor.layout() =>
                    {
                        Form::Tensor(ty, storage, Layout::unknown(&layout.shape))
                    }
                    (form, _) => form,
                }
            }
            (Form::Parts { forms, list }, _) => {
                let parts = other
                    .parts
                    .as_ref()
                    .ok_or_else(|| error!("its length, and so its shape, depends on the run"))?;
                if parts.len() != forms.len() {
                    return Err(changes("its length, and so its shape,", forms.len(), parts.len()));
                }
                let forms = forms.into_iter().zip(parts).map(|(form, part)| self.widen(form, part));
                Form::Parts { forms: forms.collect::<Result<_>>()?, list }
            }
        })
    }

    /// Adds a path's tensors for a form. Zeros stand in for what is unset.
    pub(super) fn gather(
        &mut self,
        form: &Form,
        own: &Snapshot,
        leaves: &mut Leaves,
    ) -> Outcome<()> {
        match form {
            Form::Same(_) => {}
            Form::Scalar(ty) | Form::Tensor(ty, ..) => {
                leaves.handles.push(own.handle.map_or_else(|| self.graph.zeros(&ty.into()), Ok)?);
                if let (Form::Tensor(_, storage, _), Value::Tensor(source)) = (form, &own.value) {
                    leaves.sources.push((*storage, source.storage()));
                }
            }
            Form::Parts { forms, list } => {
                leaves.sources.extend(list.zip(own.value.storage()));
                let unset = Snapshot::unset();
                for (index, form) in forms.iter().enumerate() {
                    self.gather(
                        form,
                        own.parts.as_ref().and_then(|parts| parts.get(index)).unwrap_or(&unset),
                        leaves,
                    )?;
                }
            }
            Form::Optional(inner) => {
                leaves.handles.push(match own.value {
                    Value::Optional(flag, _) => flag,
                    _ => self.number(
                        DType::Bool,
                        i64::from(!matches!(own.value, Value::None | Value::Unset)),
                    ),
                });
                self.gather(inner, &own.present(), leaves)?;
            }
        }
        Ok(())
    }

    /// Notes which of the storages below `end` the forms' may be, and which may be each other.
    pub(super) fn relate(&mut self, leaves: &Leaves, end: StorageId) {
        let pairs = leaves.sources.iter().flat_map(|a| leaves.sources.iter().map(move |b| (a, b)));
        let same: Vec<_> = pairs
            .filter(|(a, b)| self.heap.may_be_same(a.1, b.1))
            .map(|(a, b)| (a.0, b.0))
            .collect();
        leaves.sources.iter().for_each(|&(storage, source)| self.heap.link(storage, source, end));
        same.into_iter().for_each(|(a, b)| self.heap.pair(a, b));
    }

    /// The value of a form whose tensors are the next handles.
    pub(super) fn fill(
        &mut self,
        form: &Form,
        handles: &mut dyn Iterator<Item = Handle>,
    ) -> Outcome {
        let mut next = || handles.next().ok_or_else(|| error!("a merged value has lost a part"));
        Ok(match form {
            Form::Same(own) => own.value.clone(),
            Form::Scalar(_) => Value::Scalar(next()?),
            Form::Tensor(_, storage, layout) => {
                self.heap.set(*storage, Contents::Tensor(next()?));
                Value::Tensor(self.object(View::whole(*storage, layout.clone())))
            }
            Form::Optional(inner) => Value::Optional(next()?, self.fill(inner, handles)?.into()),
            Form::Parts { forms, list } => {
                let parts = forms
                    .iter()
                    .map(|form| self.fill(form, handles))
                    .collect::<Outcome<Vec<_>>>()?;
                let Some(list) = *list else { return Ok(Value::Tuple(parts.into())) };
                self.heap.set(list, Contents::Items(parts.into()));
                Value::List(list)
            }
        })
    }
}

pub fn require_count(what: &str, found: usize, wanted: usize) -> Result<()> {
    ensure!(found == wanted, "it has {found} {what}, but needs {wanted}");
    Ok(())
}
