//! An answer that is kept until the next of its kind.

use std::rc::Rc;

/// The latest answer of one kind, and the revision that it was for.
#[derive(Debug, Default)]
pub struct Latest<T> {
    pub value: Rc<T>,
    pub(super) revision: Option<u32>,
}

impl<T> Clone for Latest<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), revision: self.revision }
    }
}

impl<T> std::ops::Deref for Latest<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Default + PartialEq> Latest<T> {
    pub fn exists(&self) -> bool {
        self.revision.is_some()
    }

    /// An equal answer keeps the old allocation, so that nothing is drawn again for it.
    pub(super) fn set(&mut self, value: T, revision: u32) {
        self.revision = Some(revision);
        if *self.value != value {
            self.value = value.into();
        }
    }

    pub(super) fn set_shared(&mut self, value: Rc<T>, revision: u32) {
        *self = Self { value, revision: Some(revision) };
    }

    pub(super) fn forget_before(&mut self, revision: u32) {
        if self.revision.is_some_and(|own| own < revision) {
            *self = Self::default();
        }
    }
}
