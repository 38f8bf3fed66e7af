//! The pinned project's values, worked out when they are first compared with.

use super::document::Document;
use super::scene::Scene;
use crate::ask::{Focus, Project};
use std::rc::Rc;
use tilescope_core::numeric::Array;

pub struct Pinned(Option<Scene>);

impl Pinned {
    pub fn new(project: &Project, document: Rc<Document>) -> Self {
        Self(Scene::plan(document, &project.settings).ok().flatten())
    }

    /// Works towards having some tensors. Returns how far along it is, or nothing when no work is left.
    pub fn advance(&mut self, names: &[&str], focus: &Focus) -> Option<f32> {
        let scene = self.0.as_mut()?;
        scene.choose_trip(focus.watched, focus.trip);
        let ids = names.iter().filter_map(|name| scene.find(name));
        let moments: Vec<_> = ids.map(|(_, id)| scene.moment(id, None)).collect();
        scene.advance(&moments).ok()?
    }

    pub fn get(&self, name: &str) -> Option<&Array> {
        let scene = self.0.as_ref()?;
        scene.get(scene.moment(scene.find(name)?.1, None))
    }
}
