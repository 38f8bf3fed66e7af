//! Python's lists. One is a plain sequence of values until a loop changes it, or it is indexed by a
//! run-time number. Then it becomes the rows of one tensor.

use super::call::{Call, Entry};
use super::converter::Converter;
use super::heap::{Contents, Rows};
use super::outcome::{Outcome, Stop};
use super::strides::Layout;
use super::value::Value;
use super::view::StorageId;
use std::rc::Rc;
use tilescope_core::graph::{Handle, OpenLoop};
use tilescope_core::numeric::{DType, TensorType};
use tilescope_core::{ensure, error, limits};

pub(super) const OPS: &[Entry] = &[
    ("ListConstruct", |call| Ok(call.converter.list(call.arguments(0..call.count())))),
    ("TupleConstruct", |call| Ok(Value::Tuple(call.arguments(0..call.count()).into()))),
    ("ListUnpack TupleUnpack", unpack),
    ("list copy", |call| call.sequence(0).map(|items| call.list(items))),
    ("TupleIndex __getitem__", item),
    ("_set_item", set_item),
    ("append", |call| {
        call.converter.append(call.list_at(0)?, call.argument(1)).map(|()| call.argument(0))
    }),
    ("extend", |call| {
        let list = call.list_at(0)?;
        call.sequence(1)?
            .into_iter()
            .try_for_each(|item| call.append(list, item))
            .map(|()| call.argument(0))
    }),
    ("len", length),
    ("__contains__", |call| {
        let wanted = call.argument(1);
        let mut found = call.number(DType::Bool, 0_i64);
        for item in call.sequence(0)? {
            let is_equal = call.equal(&item, &wanted, 0)?;
            found = call.emit("Or", &[found, is_equal])?;
        }
        Ok(Value::Scalar(found))
    }),
];

const OUT_OF_RANGE: &str = "IndexError: list index out of range";

/// The most items that one op may take a tensor apart into.
const MOST_PARTS: usize = limits::NODES / 16;

pub(super) fn countable(count: usize) -> Outcome<usize> {
    ensure!(
        count <= MOST_PARTS,
        "a list of {count} items is past the limit of {MOST_PARTS} that can be taken apart"
    );
    Ok(count)
}

fn require_room(count: usize) -> Outcome<()> {
    ensure!(count <= limits::NODES, "the list is past the limit of {} items", limits::NODES);
    Ok(())
}

fn unpack(call: &mut Call) -> Outcome {
    // Nothing else has seen an input list's tensors, so they can become its items.
    let unseen = call.argument(0).storage().filter(|&list| {
        call.graph.is_at_top()
            && !call.heap.has_partners(list)
            && matches!(call.heap.get(list), Contents::Rows(_))
    });
    let Some(list) = unseen else { return Ok(Value::Tuple(call.sequence(0)?.into())) };
    let items = call.copies_of_rows(list)?;
    call.heap.set(list, Contents::Items(items.clone().into()));
    Ok(Value::Tuple(items.into()))
}

/// `a + b`
pub(super) fn joined(call: &mut Call) -> Outcome {
    let list = call.list_at(0)?;
    let more = call.sequence(1)?;
    let contents = call.heap.get(list).clone();
    if let Contents::Rows(Rows { buffer, holds_tensors: true, .. }) = contents {
        // It stands for the tensors that the two lists will share.
        let shared = call.heap.add(Contents::Tensor(buffer));
        call.heap.adopt(list, shared);
    }
    let joined = call.heap.add(contents);
    call.heap.adopt(joined, list);
    more.into_iter().try_for_each(|item| call.append(joined, item)).map(|()| Value::List(joined))
}

/// `list * n` or `n * list`, with the list at an index.
pub(super) fn repeated(call: &mut Call, index: usize) -> Outcome {
    let items = call.sequence(index)?;
    let times = usize::try_from(call.int(1 - index)?.max(0)).unwrap_or(usize::MAX);
    let count = times.saturating_mul(items.len());
    require_room(count)?;
    Ok(call.list(items.iter().cycle().take(count).cloned().collect()))
}

fn length(call: &mut Call) -> Outcome {
    let count = match call.argument(0) {
        Value::List(list) if let Contents::Rows(rows) = call.heap.get(list) => {
            return Ok(Value::Scalar(rows.length));
        }
        Value::Tensor(_) => {
            *call.shape(0)?.first().ok_or_else(|| error!("a tensor with no axes has no length"))?
        }
        text @ Value::Text(_) => call.known_text(&text)?.len(),
        _ => call.sequence(0)?.len(),
    };
    Ok(call.integer(count as i64))
}

/// Where a constant index is in a list that is not held as rows.
fn plain_place(call: &mut Call) -> Outcome<Option<usize>> {
    let index = call.scalar(1)?;
    let count = match call.argument(0) {
        Value::List(list) if let Contents::Items(items) = call.heap.get(list) => items.len(),
        Value::Tuple(parts) => parts.len(),
        _ => return Ok(None),
    };
    match call.known(index).map(|index| index.integer()) {
        Some(index) if (-(count as i128)..count as i128).contains(&index) => {
            Ok(Some(index.rem_euclid(count as i128) as usize))
        }
        None if count > 0 => Ok(None),
        _ => Err(Stop::Raised(OUT_OF_RANGE.into())),
    }
}

/// The list as rows, and the number of the row that the index means.
fn row_place(call: &mut Call) -> Outcome<(Rows, Handle)> {
    let rows = match call.argument(0) {
        Value::List(list) if let Contents::Rows(rows) = call.heap.get(list) => *rows,
        _ => call.sequence(0).and_then(|items| call.stacked(&items))?,
    };
    let index = call.scalar(1)?;
    let is_negative = call.emit_by("Less", index, 0_i64)?;
    let from_end = call.emit("Add", &[index, rows.length])?;
    let row = call.emit("Where", &[is_negative, from_end, index])?;
    let is_low = call.emit_by("Less", row, 0_i64)?;
    let is_high = call.emit("GreaterOrEqual", &[row, rows.length])?;
    let is_outside = call.emit("Or", &[is_low, is_high])?;
    call.raise_if(is_outside, OUT_OF_RANGE).map(|()| (rows, row))
}

fn item(call: &mut Call) -> Outcome {
    match (plain_place(call)?, call.argument(0)) {
        (Some(place), Value::Tuple(parts)) => Ok(parts[place].clone()),
        (Some(place), Value::List(list)) if let Contents::Items(items) = call.heap.get(list) => {
            Ok(items[place].clone())
        }
        (_, whole) => {
            let (rows, row) = row_place(call)?;
            let picked = call.emit("tilescope.DynamicSlice", &[rows.buffer, row])?;
            let item = call.row(picked, rows)?;
            let sources = match whole {
                Value::List(list) if let Contents::Rows(_) = call.heap.get(list) => vec![whole],
                _ => call.sequence(0)?,
            };
            if let Some(own) = item.storage() {
                for source in sources.iter().filter_map(Value::storage) {
                    call.heap.link(own, source, own);
                }
            }
            Ok(item)
        }
    }
}

fn set_item(call: &mut Call) -> Outcome {
    let list = call.list_at(0)?;
    let item = call.argument(2);
    match plain_place(call)? {
        Some(place) if let Contents::Items(items) = call.heap.get_mut(list) => {
            Rc::make_mut(items)[place] = item;
            call.lose_twins(list);
        }
        _ => {
            let (rows, row) = row_place(call)?;
            call.converter.hold(list, &call.heap.get(list).clone());
            let buffer = call.with_row(rows, row, &item, list)?;
            call.change_list(list, Contents::Rows(Rows { buffer, ..rows }));
        }
    }
    Ok(call.argument(0))
}

impl Converter<'_, '_> {
    pub(super) fn list(&mut self, items: Vec<Value>) -> Value {
        Value::List(self.heap.add(Contents::Items(items.into())))
    }

    pub(super) fn list_of_rows(&mut self, buffer: Handle, holds_tensors: bool) -> Outcome {
        let count = *self
            .ty(buffer)
            .shape
            .first()
            .ok_or_else(|| error!("a list's array needs an axis for its items"))?;
        let length = self.graph.integer(count as i64);
        Ok(Value::List(self.heap.add(Contents::Rows(Rows {
            buffer,
            length,
            count,
            holds_tensors,
        }))))
    }

    pub(super) fn change_list(&mut self, list: StorageId, contents: Contents) {
        self.heap.set(list, contents);
        self.lose_twins(list);
    }

    /// After a change to a list, those that may be the same one are no longer known.
    fn lose_twins(&mut self, list: StorageId) {
        let name = &self.graph.place.name;
        self.heap.lose_partners(list, || {
            error!("it uses a list that `{name}` may or may not have changed, depending on the path that a run takes")
                .with_hint("copy the list before the loop or branch")
        });
    }

    /// Says that a list's items are becoming rows. A later write to one would have changed the list too.
    pub(super) fn hold(&mut self, list: StorageId, contents: &Contents) {
        if let Contents::Items(items) = contents {
            for tensor in items.iter().filter_map(Value::as_tensor) {
                self.heap.adopt(list, tensor.storage());
            }
        }
    }

    /// The rows that are in use, if the list is held as rows.
    pub(super) fn used_rows(&mut self, list: StorageId) -> Outcome<Option<Handle>> {
        let &Contents::Rows(rows) = self.heap.get(list) else { return Ok(None) };
        let count = self
            .known(rows.length)
            .ok_or_else(|| error!("the list's length changes by trip, and so would a shape"))?;
        self.slice(rows.buffer, 0, [0, count.integer() as usize, 1]).map(Some)
    }

    pub(super) fn items(&mut self, list: StorageId) -> Outcome<Vec<Value>> {
        match self.heap.get(list) {
            Contents::Items(items) => return Ok(items.to_vec()),
            Contents::Lost(reason) => return Err((**reason).clone().into()),
            Contents::Rows(_) | Contents::Tensor(_) => {}
        }
        let items = self.copies_of_rows(list)?;
        for item in items.iter().filter_map(Value::storage) {
            self.heap.pair(item, list);
        }
        Ok(items)
    }

    fn copies_of_rows(&mut self, list: StorageId) -> Outcome<Vec<Value>> {
        let (Some(used), &Contents::Rows(rows)) = (self.used_rows(list)?, self.heap.get(list))
        else {
            return Err(error!("a tensor is used as a list").into());
        };
        let count = countable(self.ty(used).shape[0])?;
        let item = |index| {
            let row = self.slice(used, 0, [index, index + 1, 1])?;
            self.row(row, rows)
        };
        (0..count).map(item).collect()
    }

    fn row(&mut self, row: Handle, rows: Rows) -> Outcome {
        let shape = &self.ty(row).shape[1..];
        let item = self.reshape(row, shape)?;
        Ok(match rows.holds_tensors {
            true => Value::Tensor(self.laid_out(item, Layout::unknown(shape))),
            false => Value::Scalar(item),
        })
    }

    fn as_row(&mut self, item: &Value) -> Outcome<Handle> {
        let handle = self.handle(item)?;
        self.reshape(handle, &[vec![1], self.ty(handle).shape].concat())
    }

    /// Some items, which must be alike, as rows.
    pub(super) fn stacked(&mut self, items: &[Value]) -> Outcome<Rows> {
        ensure!(!items.is_empty(), "its list is empty");
        let rows = items.iter().map(|item| self.as_row(item)).collect::<Outcome<Vec<_>>>()?;
        ensure!(
            rows.windows(2).all(|pair| self.ty(pair[0]) == self.ty(pair[1])),
            "a list's items differ in shape or type, so a run cannot change it or pick among them"
        );
        let buffer = self.emit_with("Concat", &rows, &[("axis", 0)])?;
        let count = items.len();
        let holds_tensors = matches!(items.first(), Some(Value::Tensor(_)));
        Ok(Rows { buffer, length: self.graph.integer(count as i64), count, holds_tensors })
    }

    /// The buffer with one row replaced. A later write to the item would have changed the list too.
    fn with_row(
        &mut self,
        rows: Rows,
        row: Handle,
        item: &Value,
        list: StorageId,
    ) -> Outcome<Handle> {
        let new = self.as_row(item)?;
        let [given, wanted] = [self.ty(new), self.ty(rows.buffer)]
            .map(|ty| TensorType::new(ty.dtype, &ty.shape[1..]));
        ensure!(
            given == wanted,
            "the items of a list that a loop changes must share one shape and type, but {given} joins {wanted}"
        );
        if let Some(tensor) = item.as_tensor() {
            self.heap.adopt(list, tensor.storage());
        }
        self.emit("tilescope.DynamicUpdate", &[rows.buffer, new, row])
    }

    pub(super) fn append(&mut self, list: StorageId, item: Value) -> Outcome<()> {
        self.lose_twins(list);
        let mut rows = match self.heap.get_mut(list) {
            Contents::Rows(rows) => *rows,
            Contents::Items(items) => {
                Rc::make_mut(items).push(item);
                return require_room(items.len());
            }
            Contents::Tensor(_) | Contents::Lost(_) => return Ok(()),
        };
        rows.buffer = self.with_capacity(rows.buffer, rows.count + 1)?;
        let buffer = self.with_row(rows, rows.length, &item, list)?;
        let length = self.emit_by("Add", rows.length, 1_i64)?;
        self.heap.set(list, Contents::Rows(Rows { buffer, length, count: rows.count + 1, ..rows }));
        Ok(())
    }

    fn with_capacity(&mut self, buffer: Handle, capacity: usize) -> Outcome<Handle> {
        let mut ty = self.ty(buffer);
        let held = std::mem::replace(&mut ty.shape[0], 0);
        if held >= capacity {
            return Ok(buffer);
        }
        ty.shape[0] = capacity - held;
        let spare = self.graph.zeros(&(&ty.checked()?).into())?;
        if held == 0 {
            Ok(spare)
        } else {
            self.emit_with("Concat", &[buffer, spare], &[("axis", 0)])
        }
    }

    /// Turns a list that one trip left as `after` into rows with room for every trip, and gives the
    /// items that a trip adds. The current scope is the loop's body.
    pub(super) fn make_room(
        &mut self,
        open: &OpenLoop,
        going: Handle,
        list: StorageId,
        after: Rows,
    ) -> Outcome<usize> {
        let before = self.heap.get(list).clone();
        let count = match &before {
            Contents::Items(items) => items.len(),
            Contents::Rows(rows) => rows.count,
            _ => 0,
        };
        let growth = after
            .count
            .checked_sub(count)
            .ok_or_else(|| error!("a list gets shorter, so its shape changes by trip"))?;
        let trips = self.graph.fixed_trips(open, going).or((growth == 0).then_some(0));
        let Some(trips) = trips.map(|trips| usize::try_from(trips).unwrap_or(usize::MAX)) else {
            if self.graph.always_goes_on(open, going) {
                self.graph.demand_trips(open);
            }
            let hint =
                "make a tensor of the greatest length before the loop, and write `out[i] = x`";
            return Err(error!(
                "it appends to a list, whose shape would depend on how many trips the run makes"
            )
            .with_hint(hint)
            .into());
        };
        let Rows { buffer, holds_tensors, .. } = after;
        let mut ty = self.ty(buffer);
        // An inner loop of no trips adds no item, but its body needs a row to write.
        let least = std::mem::take(&mut ty.shape[0]);
        let inside = self.graph.step_outside(open);
        let mut prepare = || {
            let rows = match &before {
                Contents::Rows(rows) => *rows,
                Contents::Items(items) if !items.is_empty() => self.stacked(items)?,
                _ => Rows {
                    buffer: self.graph.zeros(&(&ty).into())?,
                    length: self.graph.integer(0),
                    count: 0,
                    holds_tensors,
                },
            };
            let buffer = self.with_capacity(
                rows.buffer,
                growth.saturating_mul(trips.max(1)).saturating_add(rows.count).max(least),
            )?;
            self.heap.set(list, Contents::Rows(Rows { buffer, ..rows }));
            Ok(growth)
        };
        let prepared = prepare();
        self.graph.enter(inside);
        self.hold(list, &before);
        prepared
    }
}
