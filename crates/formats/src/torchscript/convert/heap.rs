//! What tensors and lists hold now. A write replaces a storage's contents, and a journal of those
//! changes tells a loop or branch what it must carry.

use super::value::Value;
use super::view::StorageId;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use tilescope_core::diagnostic::Diagnostic;
use tilescope_core::graph::Handle;

/// A list whose items are all alike, held as the rows of one tensor so that a loop can carry it.
#[derive(Clone, Copy)]
pub struct Rows {
    /// It may have rows to spare.
    pub buffer: Handle,
    pub length: Handle,
    /// The length, on the first trip of any loop that is appending to it.
    pub count: usize,
    pub holds_tensors: bool,
}

#[derive(Clone)]
pub enum Contents {
    Tensor(Handle),
    Items(Rc<Vec<Value>>),
    Rows(Rows),
    /// They cannot be known before the run, for this reason.
    Lost(Rc<Diagnostic>),
}

#[derive(Default)]
pub struct Heap {
    contents: Vec<Contents>,
    /// For each storage: the others that may be the same one, depending on the path that a run takes.
    /// A list held as rows has its tensors for partners too.
    partners: Vec<BTreeSet<StorageId>>,
    is_list: Vec<bool>,
    journal: Vec<(StorageId, Contents)>,
    open_marks: usize,
}

pub struct Mark(usize);

impl Heap {
    /// The next storage's number. All that exist are below it.
    pub fn end(&self) -> StorageId {
        self.contents.len()
    }

    pub fn add(&mut self, contents: Contents) -> StorageId {
        self.is_list.push(!matches!(contents, Contents::Tensor(_)));
        self.contents.push(contents);
        self.partners.push(BTreeSet::new());
        self.end() - 1
    }

    pub fn get(&self, storage: StorageId) -> &Contents {
        &self.contents[storage]
    }

    pub fn get_mut(&mut self, storage: StorageId) -> &mut Contents {
        if self.open_marks > 0 {
            self.journal.push((storage, self.contents[storage].clone()));
        }
        &mut self.contents[storage]
    }

    pub fn set(&mut self, storage: StorageId, contents: Contents) {
        *self.get_mut(storage) = contents;
    }

    /// The others that a change to one storage may have changed. For a list, those are lists. For a
    /// tensor, a list that holds it as a row is one, and so is whatever shares a tensor with that list.
    fn at_risk(&self, storage: StorageId) -> BTreeSet<StorageId> {
        let partners = self.partners[storage].iter().copied();
        if self.is_list[storage] {
            return partners.filter(|&partner| self.is_list[partner]).collect();
        }
        let mut found = BTreeSet::from([storage]);
        let mut pending = vec![storage];
        while let Some(own) = pending.pop() {
            let is_row = |&other: &StorageId| self.is_list[own] || self.is_list[other];
            let next = self.partners[own].iter().copied().filter(is_row);
            pending.extend(next.filter(|&other| found.insert(other)));
        }
        found.extend(partners);
        found
    }

    /// After a change to one storage, those that it may have changed too are no longer known.
    pub fn lose_partners(&mut self, storage: StorageId, reason: impl Fn() -> Diagnostic) {
        for partner in self.at_risk(storage) {
            if partner != storage && !matches!(self.get(partner), Contents::Lost(_)) {
                self.set(partner, Contents::Lost(reason().into()));
            }
        }
    }

    pub fn has_partners(&self, storage: StorageId) -> bool {
        !self.partners[storage].is_empty()
    }

    /// Says that a list holds as a row this tensor, or those that another list holds.
    pub fn adopt(&mut self, list: StorageId, source: StorageId) {
        let sources = self.partners[source].iter().copied().chain([source]);
        let tensors: Vec<_> = sources.filter(|&other| !self.is_list[other]).collect();
        for tensor in tensors {
            self.pair(list, tensor);
        }
    }

    /// Says that `storage` may be `source`, or whatever that may be, among those below `end`.
    pub fn link(&mut self, storage: StorageId, source: StorageId, end: StorageId) {
        let others: Vec<_> = self.partners[source]
            .iter()
            .copied()
            .chain([source])
            .filter(|&other| other < end)
            .collect();
        others.into_iter().for_each(|other| self.pair(storage, other));
    }

    pub fn pair(&mut self, a: StorageId, b: StorageId) {
        if a != b && self.partners[a].insert(b) {
            self.partners[b].insert(a);
        }
    }

    pub fn may_be_same(&self, a: StorageId, b: StorageId) -> bool {
        a == b || self.partners[a].contains(&b)
    }

    /// How many partners some storages have in all, among themselves and those below `end`.
    pub fn partner_count(&self, storages: &BTreeSet<StorageId>, end: StorageId) -> usize {
        let partners = storages.iter().flat_map(|&storage| &self.partners[storage]);
        partners.filter(|&partner| *partner < end || storages.contains(partner)).count()
    }

    pub fn mark(&mut self) -> Mark {
        self.open_marks += 1;
        Mark(self.journal.len())
    }

    /// Those below `end`.
    pub fn changed_since(&self, mark: &Mark, end: StorageId) -> BTreeSet<StorageId> {
        self.journal[mark.0..].iter().map(|change| change.0).filter(|&own| own < end).collect()
    }

    /// Undoes the changes since a mark, and gives what each changed storage below `end` came to hold.
    pub fn rewind(&mut self, Mark(start): Mark, end: StorageId) -> BTreeMap<StorageId, Contents> {
        self.open_marks -= 1;
        let mut changes = BTreeMap::new();
        for (storage, old) in self.journal.drain(start..).rev() {
            let new = std::mem::replace(&mut self.contents[storage], old);
            if storage < end {
                changes.entry(storage).or_insert(new);
            }
        }
        changes
    }
}
