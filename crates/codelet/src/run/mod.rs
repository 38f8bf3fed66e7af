//! Runs register code on checked memory.

mod batch;
mod intrinsics;
pub mod memory;
mod printf;
mod sprint;
mod trouble;

pub use trouble::Trouble;

use crate::arithmetic::{self, Mishap};
use crate::code::{Code, Instruction, Op};
use crate::ir::{Operator, Origin, Scalar, Shape};
use crate::limits;
use crate::source::{Fault, Place};
use memory::{Kind, Memory, moved};
use tilescope_core::numeric::Overflow;
use trouble::Checked;

/// A call that has not returned.
struct Frame {
    /// The number of the instruction that made it.
    call: usize,
    /// Where the caller's registers start, and the regions that there were.
    base: usize,
    regions: usize,
}

/// Why the inner loop handed back.
enum Pause {
    Call,
    Return,
    Intrinsic,
    Warning,
}

pub struct Interpreter<'a> {
    code: &'a Code,
    pub memory: &'a mut Memory,
    pub overflow: Overflow,
    registers: Vec<u64>,
    /// The instruction that is being run.
    at: usize,
    /// A running sum of these gives how often each instruction has run.
    marks: Vec<i64>,
    /// For each instruction: the cycles that depend on how many bytes it moved.
    bulk_cycles: Vec<u64>,
    /// Where the instructions since the last jump began.
    stretch: usize,
    /// The closing jump of the last loop that could not be run as a batch.
    unbatched: usize,
    /// The running worker's, by estimate.
    pub cycles: u64,
    pub steps_left: i64,
    pub random: u64,
    pub printed: String,
    pub warnings: Vec<Fault>,
    warned: Vec<usize>,
}

impl<'a> Interpreter<'a> {
    pub fn new(code: &'a Code, memory: &'a mut Memory, steps: u64) -> Self {
        memory.reset();
        let (overflow, registers, printed, warnings, warned) = Default::default();
        let marks = vec![0; code.instructions.len() + 1];
        Self {
            code,
            memory,
            overflow,
            registers,
            at: 0,
            bulk_cycles: vec![0; marks.len()],
            marks,
            stretch: 0,
            unbatched: usize::MAX,
            cycles: 0,
            steps_left: steps as i64,
            random: 0,
            printed,
            warnings,
            warned,
        }
    }

    pub fn place(&self) -> Place {
        self.code.places[self.at]
    }

    /// Makes the globals after the first `members`, whose regions must exist.
    pub fn add_globals(&mut self, members: usize) -> Checked<Vec<u64>> {
        let add = |global: &crate::code::Global| {
            let contents: &[u8] = match &global.origin {
                Origin::Bytes(bytes) => bytes,
                Origin::Initialiser(_) => &[],
                Origin::Member => {
                    return Err(Trouble::new(format!(
                        "`{}` is a member of a vertex that is not running",
                        global.storage.name
                    )));
                }
            };
            if self.memory.used() > i32::MAX as u32 - limits::OBJECT_BYTES {
                return Err(Trouble::new("its variables are past the limit of 2 GiB".into()));
            }
            let pointer = self.memory.add(&global.storage, Kind::Private, false);
            self.memory.supply(pointer, contents);
            Ok(pointer)
        };
        self.code.globals[members..].iter().map(add).collect()
    }

    /// Runs the initialisers of those globals, in the order in which they were defined.
    pub fn initialise_globals(&mut self, pointers: &[u64], writable: Kind) -> Checked<()> {
        let mut globals: Vec<_> =
            self.code.globals.iter().rev().zip(pointers.iter().rev()).collect();
        globals.sort_by_key(|(global, _)| {
            if let Origin::Initialiser(Some(_)) = global.origin { global.id } else { 0 }
        });
        for (global, &pointer) in globals {
            if let Origin::Initialiser(Some(routine)) = global.origin {
                self.call(routine, &[])?;
            }
            self.memory.set_kind(pointer, if global.is_const { Kind::Constant } else { writable });
        }
        self.marks.fill(0);
        self.bulk_cycles.fill(0);
        Ok(())
    }

    /// The estimated worker cycles that each instruction has taken in all.
    pub fn cycles_by_place(&self) -> impl Iterator<Item = (Place, u64)> + '_ {
        let counts = self.marks.iter().scan(0, |count, mark| {
            *count += mark;
            Some(*count as u64)
        });
        let costs = self.code.cycles_before.windows(2).map(|pair| pair[1] - pair[0]);
        self.code
            .places
            .iter()
            .copied()
            .zip(
                counts
                    .zip(costs)
                    .zip(&self.bulk_cycles)
                    .map(|((count, cost), bulk)| count * cost + bulk),
            )
            .filter(|&(_, cycles)| cycles > 0)
    }

    /// Accounts for the instructions from the last jump's target to `end`.
    #[inline(always)]
    fn end_stretch(&mut self, end: usize, next: usize) {
        let start = std::mem::replace(&mut self.stretch, next);
        self.marks[start] += 1;
        self.marks[end] -= 1;
        self.cycles += self.code.cycles_before[end] - self.code.cycles_before[start];
        self.steps_left -= (end - start) as i64;
    }

    #[inline(always)]
    fn spend(&mut self, steps: u32) -> Checked<()> {
        self.steps_left -= i64::from(steps);
        if self.steps_left < 0 { Err(Self::out_of_steps()) } else { Ok(()) }
    }

    #[cold]
    fn out_of_steps() -> Box<Trouble> {
        Trouble::new(format!(
            "it has not ended at the limit of {} operations, so this loop may be endless",
            limits::STEPS
        ))
    }

    fn warn(&mut self, message: std::fmt::Arguments) {
        if !self.warned.contains(&self.at) {
            self.warned.push(self.at);
            self.warnings.push(*Fault::new(self.place(), message));
        }
    }

    fn enter(&mut self, routine: usize, base: usize, floor: u32) -> Checked<()> {
        let routine = &self.code.routines[routine];
        self.registers.resize(self.registers.len().max(base + routine.registers + 1), 0);
        routine
            .constants
            .iter()
            .for_each(|&(register, bits)| self.registers[base + usize::from(register)] = bits);
        for (register, storage) in &routine.locals {
            if self.memory.used() - floor + storage.size > limits::OBJECT_BYTES {
                return Err(Trouble::new(format!(
                    "with `{}`, its stack is past the limit of 1 MiB",
                    storage.name
                )));
            }
            self.registers[base + usize::from(*register)] =
                self.memory.add(storage, Kind::Private, true);
            self.spend(8 + storage.size / 16)?;
        }
        (self.at, self.stretch) = (routine.start, routine.start);
        Ok(())
    }

    /// Runs a routine, and gives the first lane of its result.
    pub fn call(&mut self, routine: usize, arguments: &[u64]) -> Checked<u64> {
        let (mut frames, floor, regions) =
            (Vec::<(Frame, usize)>::new(), self.memory.used(), self.memory.region_count());
        let (mut base, mut size) = (0, self.code.routines[routine].registers);
        self.enter(routine, base, floor)?;
        self.registers[..arguments.len()].copy_from_slice(arguments);
        loop {
            let mut registers = std::mem::take(&mut self.registers);
            let pause = self.work(&mut registers[base..]);
            self.registers = registers;
            let (pause, Instruction { a, b, c, extra, .. }) =
                (pause?, self.code.instructions[self.at]);
            let given = base + usize::from(b)..base + usize::from(b) + usize::from(c);
            match pause {
                Pause::Call => {
                    if frames.len() >= limits::CALL_DEPTH {
                        return Err(Trouble::new(format!(
                            "calls are nested past the limit of {}",
                            limits::CALL_DEPTH
                        )));
                    }
                    self.end_stretch(self.at + 1, 0);
                    frames.push((
                        Frame { call: self.at, base, regions: self.memory.region_count() },
                        size,
                    ));
                    (base, size) = (base + size, self.code.routines[extra as usize].registers);
                    self.enter(extra as usize, base, floor)?;
                    self.registers.copy_within(given, base);
                    continue;
                }
                Pause::Return => {
                    let frame = frames.pop();
                    self.end_stretch(
                        self.at + 1,
                        frame.as_ref().map_or(0, |(frame, _)| frame.call + 1),
                    );
                    self.memory
                        .truncate(frame.as_ref().map_or(regions, |(frame, _)| frame.regions));
                    let Some((frame, outer_size)) = frame else {
                        return Ok(self.registers[given.start]);
                    };
                    (self.at, base, size) = (frame.call, frame.base, outer_size);
                    self.registers
                        .copy_within(given, base + usize::from(self.code.instructions[self.at].a));
                }
                Pause::Intrinsic => {
                    let (intrinsic, scalars) = &self.code.intrinsics[extra as usize];
                    let mut registers = std::mem::take(&mut self.registers);
                    registers[base + usize::from(a)] = self.intrinsic(
                        intrinsic,
                        scalars,
                        &registers[given.start..][..scalars.len()],
                    )?;
                    self.registers = registers;
                }
                Pause::Warning => {}
            }
            while let Some((label, promised, needed)) = self.memory.lucky.pop() {
                let advice = if label.member.is_some() {
                    "raise its `MinAlign`"
                } else {
                    "declare it with `alignas`"
                };
                self.warn(format_args!("an access to `{}` needs {needed}-byte alignment, which it has only by luck, as {promised} is promised: {advice}", label.name));
            }
            self.at += 1;
        }
    }

    #[inline(never)]
    fn binary(&mut self, operator: Operator, scalar: Scalar, operands: [u64; 2]) -> Checked<u64> {
        match arithmetic::binary(operator, scalar, operands, self.overflow) {
            Ok(result) => Ok(result),
            Err(Mishap::DivisionByZero) => Err(Trouble::new("integer division by zero".into())),
            Err(Mishap::SignedOverflow(result)) => {
                let [a, b] = operands.map(|operand| operand as i64);
                self.warn(format_args!(
                    "signed overflow, on {a} and {b}: it wraps here, but C++ leaves it undefined"
                ));
                Ok(result)
            }
            Err(Mishap::WideShift(result)) => {
                self.warn(format_args!(
                    "a shift by {} is outside the type's width, which C++ leaves undefined",
                    operands[1] as i64
                ));
                Ok(result)
            }
        }
    }

    #[inline(never)]
    fn convert(&self, bits: u64, from: Scalar, to: Scalar) -> u64 {
        match (from, to) {
            (Scalar::Pointer, _) => arithmetic::wrapped(self.memory.address(bits).into(), to),
            (_, Scalar::Pointer) => self.memory.pointer(bits as u32),
            _ => arithmetic::convert(bits, from, to, self.overflow),
        }
    }

    #[inline(never)]
    fn load(&mut self, pointer: u64, shape: Shape, alignment: u8, into: &mut [u64]) -> Checked<()> {
        let (at, size) = (
            self.memory.read(pointer, shape.size(), alignment.into())?,
            shape.scalar.size() as usize,
        );
        for (lane, register) in into[..shape.lanes.into()].iter_mut().enumerate() {
            *register = match shape.scalar {
                Scalar::Pointer => self.memory.get_pointer(at),
                scalar => arithmetic::decoded(self.memory.get(at + lane * size, size), scalar),
            };
        }
        Ok(())
    }

    #[inline(never)]
    fn store(&mut self, pointer: u64, shape: Shape, alignment: u8, from: &[u64]) -> Checked<()> {
        let (at, size) = (
            self.memory.write(pointer, shape.size(), alignment.into())?,
            shape.scalar.size() as usize,
        );
        for (lane, &bits) in from[..shape.lanes.into()].iter().enumerate() {
            match shape.scalar {
                Scalar::Pointer => self.memory.set_pointer(at, bits),
                scalar => {
                    self.memory.set(at + lane * size, size, arithmetic::encoded(bits, scalar))
                }
            }
        }
        Ok(())
    }

    /// Runs until an instruction that needs more than the current function's registers.
    fn work(&mut self, registers: &mut [u64]) -> Checked<Pause> {
        const WORD: Shape = Shape { scalar: Scalar::U32, lanes: 1 };
        loop {
            self.sprint(registers);
            self.spend(0)?;
            let Instruction { op, a, b, c, extra } = self.code.instructions[self.at];
            let (a, x, y) = (usize::from(a), registers[usize::from(b)], registers[usize::from(c)]);
            let pointer = moved(x, (y as u32).wrapping_mul(extra));
            match op {
                Op::AddInt => registers[a] = self.binary(Operator::Add, Scalar::I32, [x, y])?,
                Op::MultiplyInt => {
                    registers[a] = self.binary(Operator::Multiply, Scalar::I32, [x, y])?
                }
                Op::Binary(operator, scalar) => {
                    registers[a] = self.binary(operator, scalar, [x, y])?
                }
                Op::Convert(from, to) => registers[a] = self.convert(x, from, to),
                Op::LoadWord => self.load(pointer, WORD, 4, &mut registers[a..])?,
                Op::StoreWord => self.store(pointer, WORD, 4, &registers[a..])?,
                Op::Load(shape, alignment) => {
                    self.load(pointer, shape, alignment, &mut registers[a..])?
                }
                Op::Store(shape, alignment) => {
                    self.store(pointer, shape, alignment, &registers[a..])?
                }
                Op::Forget => {
                    let bytes = self.memory.forget(x);
                    self.spend(bytes / 16)?;
                }
                Op::RequireWritten => {
                    let name = &self.code.names[extra as usize];
                    return Err(Trouble::new(format!(
                        "it reads `{name}`, which nothing has written"
                    )));
                }
                Op::JumpIfLess => {
                    if self.batch(registers).is_none() {
                        self.unbatched = self.at;
                    }
                    continue;
                }
                Op::Call => return Ok(Pause::Call),
                Op::Return => return Ok(Pause::Return),
                Op::Intrinsic => return Ok(Pause::Intrinsic),
                _ => unreachable!("a sprint finishes every other instruction"),
            }
            if !self.memory.lucky.is_empty() {
                return Ok(Pause::Warning);
            }
            self.at += 1;
        }
    }
}
