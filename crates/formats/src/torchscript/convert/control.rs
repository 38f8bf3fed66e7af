//! `prim::If` and `prim::Loop`.
//!
//! TorchScript lists neither the tensors that a block writes in place nor the lists that it appends
//! to. So a loop's body is converted again until it shows nothing new that must be carried.

use super::call::{Call, Entry};
use super::converter::Converter;
use super::heap::{Contents, Mark, Rows};
use super::merge::{Form, Leaves, Snapshot, require_count};
use super::outcome::{Outcome, Stop, blame};
use super::value::Value;
use super::view::{StorageId, Tensor};
use crate::torchscript::syntax::{Block, Definition};
use std::collections::BTreeMap;
use tilescope_core::error;
use tilescope_core::graph::{Handle, OpenLoop};
use tilescope_core::numeric::DType;

pub(super) const OPS: &[Entry] = &[("If", branch), ("Loop", repeat)];

/// What a block came to.
struct Ending {
    results: Vec<Snapshot>,
    /// The new contents of the storages from outside that it changed.
    changes: BTreeMap<StorageId, Contents>,
    has_raised: bool,
}

impl<'a> Converter<'a, '_> {
    /// Turns the outer lists that a block changed into rows, while its writes to their items still stand.
    fn stack_changed_lists(&mut self, mark: &Mark, outer: StorageId) {
        for list in self.heap.changed_since(mark, outer) {
            let contents = self.heap.get(list).clone();
            let Contents::Items(items) = &contents else { continue };
            let stacked = match self.stacked(items) {
                Ok(rows) => Contents::Rows(rows),
                Err(Stop::Fault(fault)) => Contents::Lost(fault.into()),
                Err(Stop::Raised(message)) => Contents::Lost(error!("{message}").into()),
            };
            self.hold(list, &contents);
            self.heap.set(list, stacked);
        }
    }

    /// Converts a block into the current scope, and undoes its changes to the heap.
    fn try_block(
        &mut self,
        block: &'a Block,
        arguments: Vec<Value>,
        outer: StorageId,
    ) -> Outcome<Ending> {
        let place = self.graph.place.clone();
        let mark = self.heap.mark();
        self.block_depth += 1;
        let results = match self.block(block, arguments) {
            Ok(results) => {
                self.graph.place = place.clone();
                self.stack_changed_lists(&mark, outer);
                Ok(Some(results.iter().map(|result| self.snapshot(result)).collect()))
            }
            Err(Stop::Raised(message)) => self.raise(&message).map(|()| None),
            Err(fault) => Err(fault),
        };
        self.graph.place = place;
        self.block_depth -= 1;
        let changes = self.heap.rewind(mark, outer);
        let results = results?;
        let has_raised = results.is_none();
        let results = results.unwrap_or_else(|| vec![Snapshot::unset(); block.results.len()]);
        Ok(Ending {
            results,
            changes: if has_raised { BTreeMap::new() } else { changes },
            has_raised,
        })
    }
}

/// The tensors that hold some contents, if they can be merged or carried.
fn handles_of(contents: &Contents) -> Option<Vec<Handle>> {
    match *contents {
        Contents::Tensor(handle) => Some(vec![handle]),
        Contents::Rows(rows) => Some(vec![rows.buffer, rows.length]),
        Contents::Items(_) | Contents::Lost(_) => None,
    }
}

fn refilled(contents: &Contents, handles: &mut dyn Iterator<Item = Handle>) -> Contents {
    let mut next = |old| handles.next().unwrap_or(old);
    match *contents {
        Contents::Tensor(old) => Contents::Tensor(next(old)),
        Contents::Rows(rows) => {
            Contents::Rows(Rows { buffer: next(rows.buffer), length: next(rows.length), ..rows })
        }
        _ => contents.clone(),
    }
}

fn branch(call: &mut Call) -> Outcome {
    let node = call.node;
    let condition = call.scalar(0)?;
    require_count("blocks", node.blocks.len(), 2)?;
    node.blocks.iter().try_for_each(|block| {
        require_count("results in a block", block.results.len(), node.results.len())
    })?;
    if let Some(holds) = call.graph.truth(condition) {
        // The other side need not even make sense for these shapes.
        return Ok(Value::Tuple(call.block(&node.blocks[usize::from(!holds)], Vec::new())?.into()));
    }
    run_time_branch(call, condition)
}

/// Apart from [`branch`], so that a long chain of `elif`s on constants takes little stack.
#[inline(never)]
fn run_time_branch(call: &mut Call, condition: Handle) -> Outcome {
    let node = call.node;
    let name = call.graph.control_name();
    let outer = call.heap.end();
    let mut side = |block, side: &str| {
        let scope = call.graph.open(&format!("{name}/{side}"))?;
        let ending = call.try_block(block, Vec::new(), outer);
        call.graph.leave(scope);
        Ok::<_, Stop>((scope, ending?))
    };
    let (then_scope, then) = side(&node.blocks[0], "then")?;
    let (else_scope, otherwise) = side(&node.blocks[1], "else")?;
    let mut forms = Vec::new();
    let mut leaves = [Leaves::default(), Leaves::default()];
    let mut names = Vec::new();
    for (index, result) in node.results.iter().enumerate() {
        let sides = [&then.results[index], &otherwise.results[index]];
        // A result that cannot be joined matters only if it is used.
        let form = call.widen(Form::Same(sides[0].clone()), sides[1]);
        if let Ok(form) = &form {
            (0..2).try_for_each(|side| call.gather(form, sides[side], &mut leaves[side]))?;
            names.resize(leaves[0].handles.len(), result.id.clone());
        }
        forms.push(
            form.map_err(|fault| blame(node, fault.about(format!("the result `{}`", result.id)))),
        );
    }
    let written = join_changes(call, [&then, &otherwise], &mut leaves);
    names.resize(leaves[0].handles.len(), format!("{}/written", call.graph.place.name));
    let pairs = leaves[0].handles.iter().zip(&leaves[1].handles).map(|(&a, &b)| [a, b]);
    let results: Vec<_> = names.into_iter().zip(pairs).collect();
    let handles =
        &mut call.graph.add_if(name, condition, [then_scope, else_scope], &results)?.into_iter();
    leaves.iter().for_each(|leaves| call.relate(leaves, outer));
    let value = |form: Result<Form, _>| {
        form.map_or_else(|fault| Ok(Value::faulty(fault)), |form| call.fill(&form, handles))
    };
    let values = forms.into_iter().map(value).collect::<Outcome<_>>()?;
    for (&storage, contents) in &written {
        let mut contents = refilled(contents, handles);
        // Outside a loop, both sides' lengths are the count that they agree on.
        if let (Contents::Rows(rows), false) = (&mut contents, call.graph.is_in_loop()) {
            rows.length = call.graph.integer(rows.count as i64);
        }
        call.heap.set(storage, contents);
    }
    match then.has_raised && otherwise.has_raised {
        true => Err(Stop::Raised("both sides of the branch raise".into())),
        false => Ok(Value::Tuple(values)),
    }
}

/// Adds the contents of each storage that either side changed, and says what it will then hold.
fn join_changes(
    call: &mut Call,
    sides: [&Ending; 2],
    leaves: &mut [Leaves; 2],
) -> BTreeMap<StorageId, Contents> {
    let mut joined: BTreeMap<_, _> = sides.iter().flat_map(|side| side.changes.clone()).collect();
    for (storage, joined) in &mut joined {
        let mut contents =
            sides.map(|side| side.changes.get(storage).unwrap_or(call.heap.get(*storage)).clone());
        for side in 0..2 {
            call.hold(*storage, &contents[side]);
            match (&contents[side], &contents[1 - side]) {
                (_, &Contents::Rows(rows)) if sides[side].has_raised => {
                    let stand_ins = [rows.buffer, rows.length].map(|handle| call.ty(handle));
                    let stand_ins =
                        &mut stand_ins.iter().filter_map(|ty| call.graph.zeros(&ty.into()).ok());
                    contents[side] = refilled(&contents[1 - side], stand_ins);
                }
                // The other side changed the list, so this side's rows are made before the branch.
                (Contents::Items(items), _) => {
                    let mut storages = items.iter().filter_map(Value::storage);
                    if !storages.any(|item| sides[side].changes.contains_key(&item))
                        && let Ok(rows) = call.stacked(&items.clone())
                    {
                        contents[side] = Contents::Rows(rows);
                    }
                }
                _ => {}
            }
        }
        *joined = match &contents {
            [lost @ Contents::Lost(_), _] | [_, lost @ Contents::Lost(_)] => lost.clone(),
            [Contents::Tensor(_), _] => contents[0].clone(),
            [Contents::Rows(a), Contents::Rows(b)]
                if a.count == b.count && call.ty(a.buffer) == call.ty(b.buffer) =>
            {
                contents[0].clone()
            }
            _ => Contents::Lost(
                blame(
                    call.node,
                    error!(
                        "the length of a list, and so its shape, or which tensors it holds, depends on which branch is taken"
                    ),
                )
                .into(),
            ),
        };
        if handles_of(joined).is_some() {
            (0..2).for_each(|side| {
                leaves[side].handles.extend(handles_of(&contents[side]).into_iter().flatten())
            });
        }
    }
    joined
}

/// What is known so far of what a loop must carry.
struct Carried {
    firsts: Vec<Snapshot>,
    forms: Vec<Form>,
    /// The storages from outside that the body changes. For a list: by how many items a trip.
    written: BTreeMap<StorageId, usize>,
    /// Storages below this were there before the loop.
    outer: StorageId,
}

impl Carried {
    /// A measure that rises whenever something new is learned.
    fn extent(&self, converter: &Converter) -> usize {
        let storages =
            self.forms.iter().flat_map(Form::storages).chain(self.written.keys().copied());
        let partners = converter.heap.partner_count(&storages.collect(), self.outer);
        self.forms.iter().map(Form::width).sum::<usize>() + self.written.len() + partners
    }
}

fn repeat(call: &mut Call) -> Outcome {
    let node = call.node;
    let most = call.scalar(0)?;
    let going = call.scalar(1)?;
    require_count("blocks", node.blocks.len(), 1)?;
    let body = &node.blocks[0];
    let count = node.results.len();
    require_count("arguments", node.arguments.len(), 2 + count)?;
    require_count("parameters in its block", body.parameters.len(), 1 + count)?;
    require_count("results in its block", body.results.len(), 1 + count)?;
    let name = call.graph.control_name();
    let outer = call.heap.end();
    let firsts: Vec<_> =
        call.arguments(2..2 + count).iter().map(|first| call.snapshot(first)).collect();
    // A loop within another starts from what it learned last time, or the tries would double with each level.
    let changed = call.changed_by_loop.remove(&node.span.start).unwrap_or_default();
    // `x += y` gives `x` itself, which its other names must see. So with writes about, a tensor is
    // taken to stay the same object until a trip shows otherwise.
    let form = |(first, parameter): (&Snapshot, &Definition)| match first.value {
        Value::Tensor(_) | Value::Tuple(_) | Value::List(_)
            if body.writes && !changed.contains(parameter.id.as_str()) =>
        {
            Ok(Form::Same(first.clone()))
        }
        _ => call.varying(first, true),
    };
    let forms = firsts.iter().zip(&body.parameters[1..]).map(form).collect::<Result<_, _>>()?;
    let tensors = changed.iter().filter_map(|id| call.values.get(id)?.0.as_tensor());
    let storages = tensors.map(Tensor::storage);
    let is_known = |&storage: &StorageId| matches!(call.heap.get(storage), Contents::Tensor(_));
    let written = storages.filter(is_known).map(|storage| (storage, 0)).collect();
    let mut carried = Carried { firsts, forms, written, outer };
    loop {
        let mut open = call.graph.begin_loop(&name, most, going, &body.parameters[0].id)?;
        match try_body(call, &mut open, &mut carried) {
            Ok(Some(next)) => {
                remember_changes(call, &carried);
                return finish(call, open, next, &carried);
            }
            unsettled => {
                call.graph.abandon(open);
                unsettled?;
            }
        }
    }
}

/// Notes the names of the outer tensors that a loop writes, and of the parameters that it rebinds.
fn remember_changes(call: &mut Call, carried: &Carried) {
    let node = call.node;
    let is_written = |id: &&str| {
        let storage = call.values.get(id).and_then(|(value, _)| value.storage());
        storage.is_some_and(|storage| carried.written.contains_key(&storage))
    };
    let parameters = node.blocks[0].parameters[1..].iter().zip(&carried.forms);
    let rebound = parameters.filter(|(_, form)| matches!(form, Form::Tensor(..)));
    let rebound = rebound.map(|(parameter, _)| parameter.id.as_str());
    let changed = node.uses().into_iter().filter(is_written).chain(rebound).collect();
    call.changed_by_loop.insert(node.span.start, changed);
}

/// Whether to go on, and each carried tensor's name and next value.
type Next = (Handle, Vec<(String, Handle)>);

/// Nothing, if more turned out to need carrying.
fn try_body(call: &mut Call, open: &mut OpenLoop, carried: &mut Carried) -> Outcome<Option<Next>> {
    let node = call.node;
    let body = &node.blocks[0];
    let mut firsts = Leaves::default();
    let mut parameters = Vec::new();
    let mut names = Vec::new();
    for (index, (form, first)) in carried.forms.iter().zip(&carried.firsts).enumerate() {
        let inside = call.graph.step_outside(open);
        let gathered = call.gather(form, first, &mut firsts);
        call.graph.enter(inside);
        gathered?;
        let id = &body.parameters[1 + index].id;
        let new = firsts.handles[parameters.len()..]
            .iter()
            .map(|&first| call.graph.carry(open, id, first));
        parameters.extend(new.collect::<Vec<_>>());
        names.resize(parameters.len(), node.results[index].id.clone());
    }
    call.relate(&firsts, carried.outer);
    let extent = carried.extent(call);
    let mark = call.heap.mark();
    let parameters = &mut parameters.into_iter();
    let arguments =
        carried.forms.iter().map(|form| call.fill(form, parameters)).collect::<Outcome<Vec<_>>>();
    let mut entering = BTreeMap::new();
    for &storage in carried.written.keys() {
        let contents = call.heap.get(storage).clone();
        let mut parameters = Vec::new();
        for first in handles_of(&contents).into_iter().flatten() {
            // A step on the way to a variable is named after that variable, and then a slash.
            let own = call.graph.value(first).local_name();
            let own = own.split_once('/').map_or(own, |(variable, _)| variable).to_string();
            parameters.push(call.graph.carry(open, &own, first));
            names.push(format!("{own}/written"));
        }
        entering.insert(storage, refilled(&contents, &mut parameters.into_iter()));
        call.heap.set(storage, entering[&storage].clone());
    }
    let ending = arguments.and_then(|arguments| {
        call.try_block(body, [vec![Value::Scalar(open.counter)], arguments].concat(), carried.outer)
    });
    let going = match ending.as_ref().map(|ending| &ending.results[0].value) {
        Ok(Value::Scalar(going)) => *going,
        _ => call.number(DType::Bool, 1_i64),
    };
    call.heap.rewind(mark, 0);
    let ending = ending?;
    let mut next = Leaves::default();
    for (index, result) in ending.results[1..].iter().enumerate() {
        let widened = call.widen(carried.forms[index].clone(), result);
        carried.forms[index] = widened.map_err(|fault| {
            fault.about(format!("the carried value `{}`", node.results[index].id))
        })?;
        call.gather(&carried.forms[index], result, &mut next)?;
    }
    call.relate(&next, carried.outer);
    let mut has_lost = false;
    for (&storage, contents) in &ending.changes {
        match (contents, call.heap.get(storage)) {
            (Contents::Lost(_), Contents::Lost(_)) => {}
            (Contents::Lost(_), _) => {
                call.heap.set(storage, contents.clone());
                carried.written.remove(&storage);
                has_lost = true;
            }
            _ if carried.written.contains_key(&storage) => {}
            (Contents::Tensor(_), _) => drop(carried.written.insert(storage, 0)),
            // `try_block` has made rows of them.
            (Contents::Items(_), _) => {}
            (&Contents::Rows(rows), _) => {
                let growth = call.make_room(open, going, storage, rows)?;
                carried.written.insert(storage, growth);
            }
        }
    }
    if has_lost || carried.extent(call) != extent {
        return Ok(None);
    }
    for (storage, entering) in &entering {
        next.handles.extend(
            handles_of(ending.changes.get(storage).unwrap_or(entering)).into_iter().flatten(),
        );
    }
    Ok(Some((going, names.into_iter().zip(next.handles).collect())))
}

fn finish(call: &mut Call, open: OpenLoop, (going, next): Next, carried: &Carried) -> Outcome {
    let trips = call.graph.fixed_trips(&open, going).unwrap_or(0) as usize;
    let handles = &mut call.graph.end_loop(open, going, &next)?.into_iter();
    let values =
        carried.forms.iter().map(|form| call.fill(form, handles)).collect::<Outcome<_>>()?;
    for (&storage, &growth) in &carried.written {
        let before = call.heap.get(storage).clone();
        let mut after = refilled(&before, handles);
        if let (Contents::Rows(before), Contents::Rows(after)) = (before, &mut after) {
            after.count += growth * trips;
            after.length = call.emit_by("Add", before.length, (growth * trips) as i64)?;
        }
        call.heap.set(storage, after);
    }
    Ok(Value::Tuple(values))
}
