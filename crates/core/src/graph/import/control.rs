//! ONNX's If, Loop and Scan. The last two become one kind of While.

use super::{Importer, Reading};
use crate::diagnostic::counted;
use crate::graph::model::AttributeValue::Int;
use crate::graph::model::{self, AttributeValue};
use crate::graph::site::refuse_other_attributes;
use crate::graph::{Assembly, Dim, Fact, Handle, OpenLoop};
use crate::numeric::{Array, DType};
use crate::prelude::*;

fn attribute<'a>(node: &'a model::Node, name: &str) -> Option<&'a AttributeValue> {
    node.attributes
        .iter()
        .find(|attribute| attribute.name == name)
        .map(|attribute| &attribute.value)
}

fn subgraph<'a>(node: &'a model::Node, name: &str) -> Result<&'a model::Graph> {
    match attribute(node, name) {
        Some(AttributeValue::Graph(graph)) => Ok(graph),
        _ => Err(error!("it needs a graph in the attribute `{name}`")),
    }
}

/// One integer for each of `count` scanned tensors. They default to 0.
fn integers(node: &model::Node, name: &str, count: usize) -> Result<Vec<i64>> {
    match attribute(node, name) {
        None => Ok(vec![0; count]),
        Some(AttributeValue::Ints(values)) if values.len() == count => Ok(values.clone()),
        _ => Err(error!("the attribute `{name}` must be a list of {}", counted(count, "integer"))),
    }
}

fn present(inputs: &[Option<Handle>]) -> Result<Vec<Handle>> {
    inputs
        .iter()
        .map(|input| input.ok_or_else(|| error!("one of its inputs is left out")))
        .collect()
}

/// How a tensor is walked, one index a trip.
#[derive(Clone, Copy, Default)]
struct Walk {
    axis: i64,
    is_reversed: bool,
}

impl Walk {
    fn listed(node: &model::Node, axes: &str, directions: &str, count: usize) -> Result<Vec<Self>> {
        let pairs =
            integers(node, axes, count)?.into_iter().zip(integers(node, directions, count)?);
        Ok(pairs.map(|(axis, direction)| Self { axis, is_reversed: direction != 0 }).collect())
    }

    fn axis_in(self, rank: usize) -> Result<usize> {
        let (axis, rank) = (self.axis, rank as i64);
        ensure!(
            (-rank..rank).contains(&axis),
            "the scanned axis {axis} is out of range for rank {rank}"
        );
        Ok(axis.rem_euclid(rank) as usize)
    }

    fn index(self, assembly: &mut Assembly, counter: Handle) -> Result<Handle> {
        if !self.is_reversed {
            return Ok(counter);
        }
        let last = assembly.integer(-1);
        assembly.emit("Sub", &[last, counter], &[])
    }

    fn read(self, assembly: &mut Assembly, tensor: Handle, counter: Handle) -> Result<Handle> {
        let (index, axes) = (self.index(assembly, counter)?, assembly.integers(&[self.axis]));
        let slice = assembly.emit(
            "tilescope.DynamicSlice",
            &[tensor, index],
            &[("axis", Int(self.axis))],
        )?;
        assembly.emit("Squeeze", &[slice, axes], &[])
    }

    /// Carries a buffer, and gives it with this trip's slice written.
    fn write(
        self,
        assembly: &mut Assembly,
        open: &mut OpenLoop,
        name: &str,
        slice: Handle,
        length: &Dim,
    ) -> Result<Handle> {
        let Fact { dtype, mut shape } = assembly.value(slice).fact.clone();
        if let Some(dims) = &mut shape {
            dims.insert(self.axis_in(dims.len() + 1)?, length.clone());
        }
        let inside = assembly.step_outside(open);
        let zeros = assembly.zeros(&Fact { dtype, shape });
        assembly.enter(inside);
        let buffer = assembly.carry(open, &format!("{name}/so_far"), zeros?);
        let (index, axes) = (self.index(assembly, open.counter)?, assembly.integers(&[self.axis]));
        let slice = assembly.emit("Unsqueeze", &[slice, axes], &[])?;
        assembly.emit(
            "tilescope.DynamicUpdate",
            &[buffer, slice, index],
            &[("axis", Int(self.axis))],
        )
    }
}

/// What a Scan walks over and makes.
struct Scan<'a> {
    states: &'a [Handle],
    scanned: &'a [Handle],
    reads: &'a [Walk],
    writes: &'a [Walk],
    /// For the last states, and then the gathered outputs.
    names: &'a [String],
}

impl<'a> Importer<'a> {
    /// Adds a subgraph's nodes to the current scope, and gives its outputs.
    fn add_body(
        &mut self,
        body: &'a model::Graph,
        inputs: &[Handle],
        prefix: &str,
    ) -> Result<Vec<Handle>> {
        let (takes, given) = (body.inputs.len(), inputs.len());
        ensure!(
            takes == given,
            "its graph `{}` takes {}, but is given {given}",
            body.name,
            counted(takes, "input")
        );
        ensure!(
            self.names.len() <= crate::limits::NESTING,
            "graphs are nested past the limit of {}",
            crate::limits::NESTING
        );
        let place = self.assembly.place.clone();
        self.names.push(Default::default());
        body.inputs
            .iter()
            .zip(inputs)
            .for_each(|(input, &handle)| self.define(&input.name, handle, input.span));
        self.add_graph(body, prefix);
        let output = |output: &model::Declaration| {
            self.look_up(&output.name).ok_or_else(|| {
                error!("nothing defines the output `{}`", output.name).at(output.span)
            })
        };
        let outputs = body.outputs.iter().map(output).collect();
        self.names.pop();
        self.assembly.place = place;
        outputs
    }

    /// PopART's Call. Its graph takes its place, and outlining then shares the code of each op.
    pub(super) fn add_call(&mut self, reading: &Reading<'a, '_>) -> Result<Vec<Handle>> {
        refuse_other_attributes(reading.node, &["callee"], "it")?;
        let prefix = format!("{}/", self.assembly.place.name);
        let callee = subgraph(reading.node, "callee")?;
        let results = self.add_body(callee, &present(&reading.inputs)?, &prefix)?;
        let asked = counted(reading.names.len(), "output");
        let gives = results.len();
        ensure!(gives == reading.names.len(), "it has {asked}, but its `callee` gives {gives}");
        Ok(results)
    }

    fn add_branch(
        &mut self,
        reading: &Reading<'a, '_>,
        side: &str,
        prefix: &str,
    ) -> Result<Vec<Handle>> {
        let results =
            self.add_body(subgraph(reading.node, &format!("{side}_branch"))?, &[], prefix)?;
        let (gives, asked) = (results.len(), reading.names.len());
        ensure!(
            gives == asked,
            "it has {}, but its `{side}_branch` gives {gives}",
            counted(asked, "output")
        );
        Ok(results)
    }

    pub(super) fn add_if(&mut self, reading: &Reading<'a, '_>) -> Result<Vec<Handle>> {
        refuse_other_attributes(reading.node, &["then_branch", "else_branch"], "If")?;
        let [Some(condition)] = reading.inputs[..] else {
            return Err(error!("it takes one input, the condition"));
        };
        if let Some(holds) = self.assembly.truth(condition) {
            // The other branch need not even make sense for these shapes.
            let side = if holds { "then" } else { "else" };
            let results =
                self.add_branch(reading, side, &format!("{}/{side}/", self.assembly.place.name))?;
            let named = |(result, name): (Handle, &String)| {
                self.assembly
                    .emit("Identity", &[result], &[])
                    .inspect(|&result| self.assembly.rename(result, name))
            };
            return results.into_iter().zip(reading.names).map(named).collect();
        }
        let earlier = (self.assembly.diagnostics.len(), self.faults);
        let outcome = self.add_branches(reading, condition);
        let is_sound = outcome.is_ok() && self.faults == earlier.1;
        if is_sound || !self.assembly.is_settled_by_plan(condition) {
            return outcome;
        }
        // Only one side can be planned. Which one is known once the condition's inputs have values.
        self.assembly.demand(condition);
        self.assembly.diagnostics.truncate(earlier.0);
        self.faults += 1;
        Ok(Vec::new())
    }

    fn add_branches(
        &mut self,
        reading: &Reading<'a, '_>,
        condition: Handle,
    ) -> Result<Vec<Handle>> {
        let name = self.assembly.control_name();
        let mut branch = |side| {
            let scope = self.assembly.open(&format!("{name}/{side}"))?;
            let results = self.add_branch(reading, side, "");
            self.assembly.leave(scope);
            Ok::<_, Diagnostic>((scope, results?))
        };
        let (then, otherwise) = (branch("then")?, branch("else")?);
        let pair = |(index, name): (usize, &String)| {
            let (sides, is_used) = (
                [then.1[index], otherwise.1[index]],
                reading.used.contains(reading.node.outputs[index].as_str()),
            );
            // A result that nothing reads may vary as it likes.
            let is_excused = !is_used && self.assembly.require_joinable(name, sides).is_err();
            (name.clone(), if is_excused { [condition; 2] } else { sides })
        };
        let results: Vec<_> = reading.names.iter().enumerate().map(pair).collect();
        self.assembly.add_if(name, condition, [then.0, otherwise.0], &results)
    }

    /// Ends a loop with what `body` gives: whether to go on, and each carried value's replacement.
    fn within_loop(
        &mut self,
        [most, going]: [Handle; 2],
        counter: &str,
        names: &[String],
        body: impl FnOnce(&mut Self, &mut OpenLoop) -> Result<(Handle, Vec<Handle>)>,
    ) -> Result<Vec<Handle>> {
        let name = self.assembly.control_name();
        let mut open = self.assembly.begin_loop(&name, most, going, counter)?;
        match body(self, &mut open) {
            Ok((going, next)) => {
                let spare = |index| {
                    names
                        .get(index)
                        .cloned()
                        .unwrap_or_else(|| format!("{}/output{index}", self.assembly.place.name))
                };
                let next: Vec<_> = (0..).map(spare).zip(next).collect();
                self.assembly.end_loop(open, going, &next)
            }
            Err(fault) => {
                self.assembly.abandon(open);
                Err(fault)
            }
        }
    }

    fn carry_all(
        &mut self,
        open: &mut OpenLoop,
        firsts: &[Handle],
        inputs: &[model::Declaration],
    ) -> Vec<Handle> {
        let name = |index: usize| inputs.get(index).map_or("carried", |input| &input.name);
        firsts
            .iter()
            .enumerate()
            .map(|(index, &first)| self.assembly.carry(open, name(index), first))
            .collect()
    }

    pub(super) fn add_loop(&mut self, reading: &Reading<'a, '_>) -> Result<Vec<Handle>> {
        refuse_other_attributes(reading.node, &["body"], "Loop")?;
        let body = subgraph(reading.node, "body")?;
        let names = reading.names;
        let firsts = present(reading.inputs.get(2..).unwrap_or_default())?;
        let most = reading.input(0).unwrap_or_else(|| self.assembly.integer(i64::MAX));
        let always = self.assembly.constant(Array::scalar(DType::Bool, 1_i64));
        let counter = body.inputs.first().map_or("i", |input| &input.name);
        self.within_loop([most, reading.input(1).unwrap_or(always)], counter, names, |importer, open| {
            let carried = importer.carry_all(open, &firsts, body.inputs.get(2..).unwrap_or_default());
            let results = importer.add_body(body, &[&[open.counter, open.going], &carried[..]].concat(), "")?;
            let (gives, least) = (results.len(), 1 + carried.len().max(names.len()));
            ensure!(gives >= least, "its body gives {}, but must give {least}, starting with the condition", counted(gives, "output"));
            // With a count and no condition it is a plain `for`, whatever the body says.
            let going = if reading.input(0).is_some() && reading.input(1).is_none() { always } else { results[0] };
            let (assembly, mut next) = (&mut importer.assembly, results[1..=carried.len()].to_vec());
            for (name, &slice) in names.iter().zip(&results[1..]).skip(carried.len()) {
                let trips = assembly.fixed_trips(open, going).map(|trips| Dim::Known(trips as i64));
                if trips.is_none() {
                    ensure!(
                        assembly.always_goes_on(open, going) && reading.input(0).is_some(),
                        "the shape of the scan output `{name}` depends on when the loop ends, which only a run can tell"
                    );
                    assembly.demand_trips(open);
                }
                next.push(Walk::default().write(assembly, open, name, slice, &trips.unwrap_or(Dim::Unknown))?);
            }
            Ok((going, next))
        })
    }

    /// The length that all the scanned tensors share, and a scalar that holds it.
    fn scanned_length(&mut self, scanned: &[Handle], reads: &[Walk]) -> Result<(Dim, Handle)> {
        let mut length = Dim::Unknown;
        for (&tensor, walk) in scanned.iter().zip(reads) {
            let value = self.assembly.value(tensor);
            let Some(dims) = &value.fact.shape else { continue };
            let own = &dims[walk.axis_in(dims.len())?];
            ensure!(
                !length.differs(own),
                "its scanned inputs differ in length: `{}` has {own}, not {length}",
                value.name
            );
            length = length.or(own);
        }
        let most = match length.known() {
            Some(length) => self.assembly.integer(length),
            None => self.assembly.zeros(&Fact { dtype: Some(DType::I64), shape: None })?,
        };
        Ok((length, most))
    }

    /// `body` takes the states and one slice of each scanned tensor, and gives the same kinds.
    fn scan(
        &mut self,
        scan: &Scan,
        inputs: &[model::Declaration],
        body: impl FnOnce(&mut Self, &[Handle]) -> Result<Vec<Handle>>,
    ) -> Result<Vec<Handle>> {
        let (length, most) = self.scanned_length(scan.scanned, scan.reads)?;
        let always = self.assembly.constant(Array::scalar(DType::Bool, 1_i64));
        self.within_loop([most, always], "trip", scan.names, |importer, open| {
            let mut given = importer.carry_all(open, scan.states, inputs);
            for (&tensor, walk) in scan.scanned.iter().zip(scan.reads) {
                let slice = walk.read(&mut importer.assembly, tensor, open.counter)?;
                inputs
                    .get(given.len())
                    .iter()
                    .for_each(|input| importer.assembly.rename(slice, &input.name));
                given.push(slice);
            }
            let mut next = body(importer, &given)?;
            for ((name, slice), walk) in
                scan.names.iter().zip(&mut next).skip(scan.states.len()).zip(scan.writes)
            {
                *slice = walk.write(&mut importer.assembly, open, name, *slice, &length)?;
            }
            next.truncate(scan.names.len().max(scan.states.len()));
            Ok((always, next))
        })
    }

    pub(super) fn add_scan(&mut self, reading: &Reading<'a, '_>) -> Result<Vec<Handle>> {
        let (node, body, names) = (reading.node, subgraph(reading.node, "body")?, reading.names);
        let is_batched = self.opset(node) < 9;
        let own: &[&str] = match is_batched {
            true => &["directions"],
            false => &[
                "scan_input_axes",
                "scan_input_directions",
                "scan_output_axes",
                "scan_output_directions",
            ],
        };
        refuse_other_attributes(
            node,
            &[&["body", "num_scan_inputs"], own].concat(),
            "this version",
        )?;
        ensure!(
            !is_batched || reading.input(0).is_none(),
            "`sequence_lens` is not supported, as it would make shapes vary"
        );
        let inputs = present(reading.inputs.get(usize::from(is_batched)..).unwrap_or_default())?;
        let count = match attribute(node, "num_scan_inputs") {
            Some(&Int(count)) if (1..=inputs.len() as i64).contains(&count) => count as usize,
            _ => {
                return Err(error!(
                    "the attribute `num_scan_inputs` must be from 1 to {}",
                    inputs.len()
                ));
            }
        };
        let (states, scanned) = inputs.split_at(inputs.len() - count);
        let (gives, least) = (body.outputs.len(), states.len().max(names.len()));
        ensure!(
            gives >= least,
            "its body gives {}, but must give {least}",
            counted(gives, "output")
        );
        let directions = if is_batched { "directions" } else { "scan_input_directions" };
        let reads = &Walk::listed(node, "scan_input_axes", directions, count)?;
        let writes = &Walk::listed(
            node,
            "scan_output_axes",
            "scan_output_directions",
            gives - states.len(),
        )?;
        let sequence = |importer: &mut Self, states: &[Handle], scanned: &[Handle]| {
            let scan = Scan { states, scanned, reads, writes, names };
            importer.scan(&scan, &body.inputs, |importer, given| importer.add_body(body, given, ""))
        };
        if !is_batched {
            return sequence(self, states, scanned);
        }
        // The first version has a leading batch axis on everything, which is one more scan.
        let plain = vec![Walk::default(); inputs.len().max(names.len())];
        let batch = Scan { states: &[], scanned: &inputs, reads: &plain, writes: &plain, names };
        self.scan(&batch, &[], |importer, sample| {
            sequence(importer, &sample[..states.len()], &sample[states.len()..])
        })
    }
}
