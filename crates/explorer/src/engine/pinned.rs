//! The pinned project's values, worked out when they are first compared with.

use super::document::Document;
use super::scene::Scene;
use crate::ask::{Focus, Project};
use std::rc::Rc;
use tilescope_core::numeric::Array;
use tilescope_core::session::Compiled;

pub struct Pinned(Option<Scene>);

impl Pinned {
    pub fn new(project: &Project, document: Rc<Document>) -> Self {
        let plan = || {
            let options = project.settings.options().ok()?;
            let compiled = Compiled::new(
                document.rewritten.as_ref()?.0.clone(),
                options.target,
                &options.choices,
            );
            Some(Scene::new(document.clone(), compiled.ok()?, options))
        };
        Self(plan())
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
