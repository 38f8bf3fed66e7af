//! Undo and redo.

const MOST_KEPT: usize = 200;

#[derive(Clone, Debug)]
pub struct History<T> {
    past: Vec<T>,
    future: Vec<T>,
    last_tag: Option<&'static str>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { past: Vec::new(), future: Vec::new(), last_tag: None }
    }
}

impl<T> History<T> {
    /// Notes how things were before a change.
    pub fn record(&mut self, before: T, tag: Option<&'static str>) {
        if tag.is_none() || tag != self.last_tag {
            self.past.push(before);
            self.past.drain(..self.past.len().saturating_sub(MOST_KEPT));
        }
        self.last_tag = tag;
        self.future.clear();
    }

    pub fn undo(&mut self, present: T) -> Option<T> {
        self.last_tag = None;
        self.past.pop().inspect(|_| self.future.push(present))
    }

    pub fn redo(&mut self, present: T) -> Option<T> {
        self.last_tag = None;
        self.future.pop().inspect(|_| self.past.push(present))
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }
}
