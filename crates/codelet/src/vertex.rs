//! A compiled vertex: its members, and one run of it on one tile's data.

use crate::code::Code;
use crate::ir::{Scalar, Storage};
use crate::run::memory::{Kind, Memory};
use crate::run::{Interpreter, Trouble};
use crate::source::{Fault, File, Place};
use crate::{arithmetic, lex, limits};
use std::cell::RefCell;
use std::sync::Arc;
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::numeric::DType;
use tilescope_core::tiles::{Access, Trace, VertexIo, WORKERS};

/// What the supervisor spends to start a vertex's workers and to wait for them.
pub(crate) const LAUNCH_CYCLES: u64 = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VertexKind {
    Single,
    Multi,
    Supervisor,
}

impl VertexKind {
    /// The class that it derives from.
    pub fn base(self) -> &'static str {
        ["Vertex", "MultiVertex", "SupervisorVertex"][self as usize]
    }

    pub(crate) fn named(base: &str) -> Option<Self> {
        [Self::Single, Self::Multi, Self::Supervisor].into_iter().find(|kind| kind.base() == base)
    }
}

/// One `Vector` in a member's type.
#[derive(Clone, Debug)]
pub(crate) struct Level {
    pub is_short: bool,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    /// Its type, in C++.
    pub declared: String,
    /// Absent for a plain member, which an attribute sets.
    pub access: Option<Access>,
    pub(crate) scalar: Scalar,
    pub(crate) lanes: u8,
    pub(crate) levels: Vec<Level>,
    /// It is a list of edges, so it points at pointers.
    pub(crate) has_table: bool,
    pub(crate) alignment: u32,
    pub(crate) default: Option<u64>,
}

impl Member {
    pub fn dtype(&self) -> DType {
        use DType::*;
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, U32][self.scalar as usize]
    }

    /// The axes that it has on one tile.
    pub fn rank(&self) -> usize {
        self.levels.len()
    }

    pub(crate) fn default_bytes(&self) -> Option<Vec<u8>> {
        Some(
            arithmetic::encoded(self.default?, self.scalar).to_le_bytes()
                [..self.scalar.size() as usize]
                .to_vec(),
        )
    }
}

#[derive(Debug)]
pub struct Vertex {
    /// Qualified, and with every template argument.
    pub name: String,
    pub kind: VertexKind,
    /// In the order declared.
    pub members: Vec<Member>,
    pub(crate) stem: String,
    /// The ways to write each template argument.
    pub(crate) arguments: Vec<Vec<String>>,
    pub(crate) code: Code,
    pub(crate) worker_register: usize,
    pub(crate) returns_bool: bool,
    pub(crate) files: Arc<[File]>,
}

/// What one member is on one tile.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Binding {
    /// The next of the vertex's edges, as this many rows if it is a list.
    Edge {
        rows: usize,
    },
    Plain(Vec<u8>),
}

/// The regions of each edge that the vertex writes.
type Written = Vec<(usize, Vec<u64>)>;

thread_local! {
    /// Kept from run to run, as fresh memory is slow to come by.
    static MEMORY: RefCell<Memory> = RefCell::default();
}

impl Vertex {
    /// Blanks do not matter, and values compare as values.
    pub fn is_named(&self, name: &str) -> bool {
        let name: String = name.split_whitespace().collect();
        let (stem, listed) = name
            .trim_start_matches("::")
            .split_once('<')
            .unwrap_or((name.trim_start_matches("::"), ""));
        let mut depth = 0;
        let is_separator = |letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            letter == ',' && depth == 0
        };
        let given: Vec<_> = listed
            .strip_suffix('>')
            .unwrap_or(listed)
            .split(is_separator)
            .filter(|argument| !argument.is_empty())
            .collect();
        let is_spelled = |(given, known): (&&str, &Vec<String>)| {
            let given = lex::integer(given)
                .map_or(given.trim_start_matches("std::").into(), |(value, ..)| value.to_string());
            // An enum's value may be named with or without its enum.
            let without_enum = |known: &str| {
                known.rsplit_once("::").map(|(owner, word)| {
                    format!("{}{word}", &owner[..owner.rfind(':').map_or(0, |colon| colon + 1)])
                })
            };
            known
                .iter()
                .flat_map(|known| without_enum(known).into_iter().chain([known.clone()]))
                .any(|known| known == given || known.ends_with(&format!("::{given}")))
        };
        stem == self.stem
            && given.len() == self.arguments.len()
            && given.iter().zip(&self.arguments).all(is_spelled)
    }

    /// Makes each member's regions, in the order that the code counts on.
    fn connect(
        &self,
        interpreter: &mut Interpreter,
        bindings: &[Binding],
        io: &VertexIo,
    ) -> std::result::Result<(Vec<u64>, Written), Box<Trouble>> {
        let (mut inputs, mut outputs, mut lists, mut written) =
            (io.inputs.iter(), io.outputs.iter(), Vec::new(), Written::new());
        let add = |memory: &mut Memory, index: usize, row: Option<usize>, bytes: &[u8]| {
            let (member, name) =
                (&self.members[index], self.code.globals[index].storage.name.clone());
            let kind =
                if member.access == Some(Access::Input) { Kind::Input } else { self.writable() };
            let element = member.scalar.size() * u32::from(member.lanes);
            let pointer = memory.add(
                &Storage { name, size: bytes.len() as u32, alignment: member.alignment, element },
                kind,
                false,
            );
            if member.access != Some(Access::Output) {
                memory.supply(pointer, bytes);
            }
            memory.label_as_member(pointer, index, row);
            pointer
        };
        for (index, (member, binding)) in self.members.iter().zip(bindings).enumerate() {
            let is_written = member.access.is_some_and(Access::writes);
            let (bytes, rows): (&[u8], _) = match binding {
                Binding::Plain(bytes) => (bytes, 0),
                Binding::Edge { rows } if is_written => {
                    (outputs.next().map_or(&[], |bytes| bytes), *rows)
                }
                Binding::Edge { rows } => (inputs.next().map_or(&[], |bytes| bytes), *rows),
            };
            let pointer = match member.has_table {
                true => interpreter.memory.add(
                    &Storage {
                        size: 4 * rows as u32,
                        alignment: 4,
                        element: 4,
                        ..self.code.globals[index].storage.clone()
                    },
                    Kind::Private,
                    false,
                ),
                false => add(interpreter.memory, index, None, bytes),
            };
            lists.extend(member.has_table.then_some((index, pointer, bytes, rows)));
            written.extend(
                is_written.then(|| (index, Vec::from_iter((!member.has_table).then_some(pointer)))),
            );
        }
        let globals = interpreter.add_globals(self.members.len())?;
        for (index, table, bytes, rows) in lists {
            for row in 0..rows {
                let pointer = add(
                    interpreter.memory,
                    index,
                    Some(row),
                    &bytes[row * (bytes.len() / rows)..][..bytes.len() / rows],
                );
                interpreter
                    .memory
                    .write(table + 4 * row as u64, 4, 4)
                    .map(|at| interpreter.memory.set_pointer(at, pointer))?;
                written.iter_mut().filter(|own| own.0 == index).for_each(|own| own.1.push(pointer));
            }
            interpreter.memory.set_kind(table, Kind::Constant);
        }
        Ok((globals, written))
    }

    fn writable(&self) -> Kind {
        if self.kind == VertexKind::Multi { Kind::Shared } else { Kind::Private }
    }

    fn diagnostic(
        &self,
        place: Place,
        kind: fn(String) -> Diagnostic,
        message: std::fmt::Arguments,
    ) -> Diagnostic {
        Fault::new(place, message).diagnostic(&self.files, kind)
    }

    /// Runs each worker in turn. `unwritten` is told of each Output that is left partly unwritten.
    pub(crate) fn run(
        &self,
        bindings: &[Binding],
        io: &mut VertexIo,
        unwritten: &mut dyn FnMut(usize, usize, usize) -> Option<String>,
    ) -> Result<()> {
        MEMORY.with_borrow_mut(|memory| {
            let (mut interpreter, mut trace) =
                (Interpreter::new(&self.code, memory, limits::STEPS), Trace::default());
            interpreter.overflow = io.overflow;
            let outcome = self.run_workers(&mut interpreter, bindings, io, &mut trace);
            let (tile, worker) = (io.tile, interpreter.memory.worker - 1);
            for warning in &interpreter.warnings {
                trace
                    .warnings
                    .push(warning.diagnostic(&self.files, Diagnostic::warning).on_tile(tile));
            }
            for (place, cycles) in
                interpreter.cycles_by_place().filter(|(place, _)| !place.is_system())
            {
                *trace
                    .lines
                    .entry((self.files[place.file as usize].name.clone(), place.line))
                    .or_default() += cycles;
            }
            let outcome = outcome
                .map(|written| self.collect(&interpreter, written, io, &mut trace, unwritten))
                .map_err(|trouble| {
                    let message = format_args!(
                        "{} (in `{}`, on tile {tile}, worker {worker})",
                        trouble.message, self.name
                    );
                    let mut fault =
                        self.diagnostic(interpreter.place(), Diagnostic::error, message);
                    let edge = |member: usize| {
                        self.members[member].access.map(|_| {
                            self.members[..member]
                                .iter()
                                .filter(|earlier| earlier.access.is_some())
                                .count()
                        })
                    };
                    trace.faulty_element = trouble.element.and_then(|(member, element)| {
                        Some((edge(member)?, element * usize::from(self.members[member].lanes)))
                    });
                    fault.tile = Some(tile);
                    fault
                });
            io.trace = Some(trace.into());
            outcome
        })
    }

    fn run_workers(
        &self,
        interpreter: &mut Interpreter,
        bindings: &[Binding],
        io: &VertexIo,
        trace: &mut Trace,
    ) -> std::result::Result<Written, Box<Trouble>> {
        let (globals, written) = self.connect(interpreter, bindings, io)?;
        interpreter.initialise_globals(&globals, self.writable())?;
        for worker in 0..if self.kind == VertexKind::Multi { WORKERS } else { 1 } {
            let arguments = [0, worker as u64];
            (interpreter.memory.worker, interpreter.cycles) = (worker as u8 + 1, 0);
            interpreter.random = (u64::from(io.tile) << 3 | worker as u64) << 40
                ^ io.serial.wrapping_mul(0xd134_2543_de82_ef95);
            let passed = &arguments
                [1 - self.worker_register..1 + usize::from(self.kind == VertexKind::Multi)];
            let result = interpreter.call(0, passed);
            let printed = std::mem::take(&mut interpreter.printed);
            trace.printed.extend((!printed.is_empty()).then_some((worker, printed)));
            trace.cycles = trace.cycles.max(LAUNCH_CYCLES + WORKERS as u64 * interpreter.cycles);
            if result? == 0 && self.returns_bool {
                return Err(Trouble::new("`compute` returned false".into()));
            }
        }
        Ok(written)
    }

    fn collect(
        &self,
        interpreter: &Interpreter,
        written: Written,
        io: &mut VertexIo,
        trace: &mut Trace,
        unwritten: &mut dyn FnMut(usize, usize, usize) -> Option<String>,
    ) {
        for ((index, regions), output) in written.into_iter().zip(io.outputs.iter_mut()) {
            let (size, row) = (
                self.members[index].scalar.size() as usize,
                (output.len() / regions.len().max(1)).max(1),
            );
            let mut writers = Vec::with_capacity(output.len() / size);
            for (pointer, target) in regions.into_iter().zip(output.chunks_mut(row)) {
                interpreter.memory.collect(pointer, target, size, &mut writers);
            }
            // `contains` is much the faster, and mostly finds none.
            if writers.contains(&Trace::UNWRITTEN)
                && let Some(first) = writers.iter().position(|&writer| writer == Trace::UNWRITTEN)
            {
                let message = unwritten(
                    index,
                    first,
                    writers.iter().filter(|&&writer| writer == Trace::UNWRITTEN).count(),
                );
                trace.warnings.extend(message.map(|message| {
                    self.diagnostic(
                        interpreter.place(),
                        Diagnostic::warning,
                        format_args!("{message}"),
                    )
                    .on_tile(io.tile)
                }));
            }
            trace.writers.push(writers);
        }
    }
}
