//! Puts the parts that a shape rule has spelled out in place of its node.

use super::{Assembly, Handle, Making};
use crate::graph::{Body, Built, Graph, Node, Repeat, ValueId};
use crate::numeric::{Array, DType};
use crate::prelude::*;

/// What stands for each value of a definition.
type Handles = Vec<Option<Handle>>;

impl Assembly<'_> {
    /// The definition's first values stand for `inputs`, and each of its outputs has a node of its own.
    pub(super) fn inline(
        &mut self,
        definition: &Graph,
        op_type: &str,
        inputs: &[Option<ValueId>],
        outputs: &[Handle],
    ) -> Result<()> {
        let original = |id: &Option<ValueId>| {
            let handle = self.here((*id)?);
            Some(self.originals.get(&handle).copied().unwrap_or(handle))
        };
        let mut handles: Handles = inputs.iter().map(original).collect();
        handles.resize(definition.values.len(), None);
        for ((_, id), &output) in definition.outputs.iter().zip(outputs) {
            handles[id.index()] = Some(output);
        }
        let source = self.place.source.clone();
        let whole = format!("{op_type} `{}`", self.scoped(&self.place.name));
        self.place.source.get_or_insert(whole.into());
        let results: Vec<_> = definition.outputs.iter().map(|&(_, id)| id).collect();
        let outcome = self.add_parts(definition, &definition.nodes.raw, &results, &mut handles);
        self.place.source = source;
        outcome
    }

    /// Adds those of `parts` that `results` follow from.
    fn add_parts(
        &mut self,
        definition: &Graph,
        parts: &[Node],
        results: &[ValueId],
        handles: &mut Handles,
    ) -> Result<()> {
        let mut is_needed = vec![false; definition.values.len()];
        results.iter().for_each(|id| is_needed[id.index()] = true);
        let mut needed = Vec::new();
        for part in parts.iter().rev() {
            if part.outputs.iter().any(|id| is_needed[id.index()]) {
                part.inputs.iter().for_each(|id| is_needed[id.index()] = true);
                needed.push(part);
            }
        }
        for part in needed.into_iter().rev() {
            let inputs = self.handles_of(definition, &part.inputs, handles)?;
            match part.op_as::<Repeat>() {
                Some(repeat) => self.add_repeat(definition, part, repeat, &inputs, handles)?,
                None => self.add_part(definition, part, inputs.into(), handles)?,
            }
        }
        Ok(())
    }

    /// A constant is added when it is first read.
    fn handles_of(
        &mut self,
        definition: &Graph,
        ids: &[ValueId],
        handles: &mut Handles,
    ) -> Result<Vec<Handle>> {
        let handle = |&id: &ValueId| {
            if let (None, Some(values)) = (handles[id.index()], &definition[id].constant) {
                definition[id].fact.check()?;
                let name = self.helper_name("constant");
                handles[id.index()] = Some(self.named_constant(name, values.clone()));
            }
            handles[id.index()].ok_or_else(|| error!("its definition reads what nothing makes"))
        };
        ids.iter().map(handle).collect()
    }

    fn add_part(
        &mut self,
        definition: &Graph,
        part: &Node,
        sources: Arc<[Handle]>,
        handles: &mut Handles,
    ) -> Result<()> {
        let id = part.outputs[0];
        let fact = definition[id].fact.clone();
        fact.check().map_err(|fault| fault.about(format!("a {} within it", part.op_type)))?;
        let name = self.helper_name(&part.op_type);
        let output =
            *handles[id.index()].get_or_insert_with(|| self.declare(name.clone(), fact.clone()));
        let operands = sources.iter().map(|&source| self.local(source)).collect();
        let node = Node::new(name, &part.op_type, part.op.clone(), operands, vec![output.id]);
        let node = self.placed(node)?;
        let index = self.push(node, Built::of(Body::Op(part.op.clone()), vec![fact]));
        self.makings.insert(output, Making::Op(sources, index));
        Ok(())
    }

    fn add_repeat(
        &mut self,
        definition: &Graph,
        part: &Node,
        repeat: &Repeat,
        firsts: &[Handle],
        handles: &mut Handles,
    ) -> Result<()> {
        let trips = self.integer(repeat.trips as i64);
        let always = self.constant(Array::scalar(DType::Bool, 1_i64));
        let name = self.helper_name("loop");
        let mut open = self.begin_loop(&name, trips, always, "trip")?;
        let mut within = handles.clone();
        within[repeat.counter.index()] = Some(open.counter);
        for (&id, &first) in repeat.carried.iter().zip(firsts) {
            within[id.index()] = Some(self.carry(&mut open, &definition[id].name, first));
        }
        let next = self
            .add_parts(definition, &repeat.body, &repeat.next, &mut within)
            .and_then(|()| self.handles_of(definition, &repeat.next, &mut within));
        let next = match next {
            Ok(next) => next,
            Err(fault) => {
                self.abandon(open);
                return Err(fault);
            }
        };
        let stem = &self.place.name;
        let names = repeat.carried.iter().map(|&id| format!("{stem}/{}", definition[id].name));
        let next: Vec<_> = names.zip(next).collect();
        for (id, last) in part.outputs.iter().zip(self.end_loop(open, always, &next)?) {
            handles[id.index()] = Some(last);
        }
        Ok(())
    }
}
