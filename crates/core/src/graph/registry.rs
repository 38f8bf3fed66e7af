//! The table of ops, by domain, type and version.

use super::{AttributeDef, Port, Rule, Signature, Site};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use core::any::Any;

/// Some versions of one op, which share a signature.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OpDef {
    pub domain: &'static str,
    pub op_type: &'static str,
    /// The opsets at which the op changed.
    pub versions: &'static [u32],
    pub summary: &'static str,
    pub inputs: &'static [Port],
    /// The most outputs that it can have.
    pub outputs: usize,
    pub attributes: &'static [AttributeDef],
    /// Its shape rule decides which other attributes it takes.
    pub takes_any_attribute: bool,
    /// Checks a node, and gives its op and the facts of its outputs.
    pub shape_rule: fn(&mut Site) -> Rule,
}

impl OpDef {
    /// An op of ONNX's own domain, with one output and no attributes.
    pub const fn new(
        op_type: &'static str,
        versions: &'static [u32],
        inputs: &'static [Port],
        shape_rule: fn(&mut Site) -> Rule,
        summary: &'static str,
    ) -> Self {
        Self {
            domain: "",
            op_type,
            versions,
            summary,
            inputs,
            outputs: 1,
            attributes: &[],
            takes_any_attribute: false,
            shape_rule,
        }
    }

    pub const fn in_domain(self, domain: &'static str) -> Self {
        Self { domain, ..self }
    }

    pub const fn with(self, attributes: &'static [AttributeDef]) -> Self {
        Self { attributes, ..self }
    }

    #[doc(hidden)]
    pub const fn with_any_attribute(self) -> Self {
        Self { takes_any_attribute: true, ..self }
    }

    pub const fn with_outputs(self, outputs: usize) -> Self {
        Self { outputs, ..self }
    }

    /// The same op at other versions, with other inputs.
    pub const fn revised(self, versions: &'static [u32], inputs: &'static [Port]) -> Self {
        Self { versions, inputs, ..self }
    }

    #[doc(hidden)]
    pub fn signature(&self) -> Signature {
        let Self { op_type, inputs, outputs, attributes, takes_any_attribute, .. } = *self;
        Signature { op_type, inputs, outputs, attributes, takes_any_attribute }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Registry {
    ops: BTreeMap<(&'static str, &'static str, u32), OpDef>,
    pub(super) provided: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Registry {
    /// Leaves something for shape rules to find by its type, such as compiled vertices.
    #[doc(hidden)]
    pub fn provide(&mut self, value: impl Any + Send + Sync) {
        self.provided.push(Arc::new(value));
    }

    /// Fails, and changes nothing, if one of the versions is already there.
    pub fn register(&mut self, def: OpDef) -> Result<()> {
        let OpDef { domain, op_type, .. } = def;
        for &version in def.versions {
            let is_new = !self.ops.contains_key(&(domain, op_type, version));
            ensure!(
                is_new,
                "version {version} of {op_type} in domain \"{domain}\" is already registered"
            );
        }
        self.ops.extend(def.versions.iter().map(|&version| ((domain, op_type, version), def)));
        Ok(())
    }

    /// The newest version that is not above the opset.
    #[doc(hidden)]
    pub fn find<'a>(
        &'a self,
        domain: &'a str,
        op_type: &'a str,
        opset: u32,
    ) -> Option<(u32, &'a OpDef)> {
        let domain = super::model::plain_domain(domain);
        let ops: &BTreeMap<(&str, &str, u32), OpDef> = &self.ops;
        let (key, def) = ops.range((domain, op_type, 0)..=(domain, op_type, opset)).next_back()?;
        Some((key.2, def))
    }

    /// The newest version of an op that has an attribute.
    pub(super) fn version_with(&self, def: &OpDef, attribute: &str) -> Option<u32> {
        let has_it = |(_, other): &(u32, &OpDef)| {
            (other.domain, other.op_type) == (def.domain, def.op_type)
                && other.attributes.iter().any(|known| known.name == attribute)
        };
        self.entries().filter(has_it).last().map(|(version, _)| version)
    }

    /// Every version of every op, in order of domain, type and version.
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = (u32, &OpDef)> {
        self.ops.iter().map(|(key, def)| (key.2, def))
    }
}
