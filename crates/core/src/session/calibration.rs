//! Finds the scale of each FP8 activation, by a run that stops before each is rounded.

use super::{Compiled, Options};
use crate::numeric::Array;
use crate::passes::fp8_scale;
use crate::prelude::*;
use crate::tiles::{Resident, Run};

impl Compiled {
    /// Leaves the scales in the graph. They depend on these inputs and state alone.
    pub(super) fn calibrate(
        &mut self,
        values: &[Array],
        options: &Options,
        state: &Resident,
    ) -> Result<()> {
        let is_cast = |&node: &NodeId| match self.graph.nodes[node].inputs[..] {
            [_, scale] => self.graph[scale].is_calibrated,
            _ => false,
        };
        let casts: Vec<_> = self.graph.nodes.keys().filter(is_cast).collect();
        let has_state = self.graph.nodes.iter().any(|node| node.op.keeps_state());
        if casts.is_empty() || (!has_state && self.calibrated_on.as_deref() == Some(values)) {
            return Ok(());
        }
        self.calibrated_on = None;
        let mut run = self.start_unscaled(values, options)?;
        run.recall(state);
        for cast in casts {
            while run.next_step() < self.steps[cast].start {
                self.advance(&mut run, &mut { u64::MAX })?;
            }
            let node = &self.graph.nodes[cast];
            let id = node.inputs[1];
            let Some((activation, place)) = self.view(node.inputs[0]).zip(self.view(id)) else {
                continue;
            };
            let scale = fp8_scale(&run.read(activation), self.graph.ty(node.outputs[0]).dtype);
            run.write(place, &scale);
            self.graph[id].constant = Some(scale.into());
        }
        self.calibrated_on = Some(values.into());
        Ok(())
    }

    pub(super) fn write_scales(&self, run: &mut Run) {
        for id in self.graph.ids().filter(|&id| self.graph[id].is_calibrated) {
            if let Some((place, scale)) = self.view(id).zip(self.graph[id].known()) {
                run.write(place, scale);
            }
        }
    }
}
