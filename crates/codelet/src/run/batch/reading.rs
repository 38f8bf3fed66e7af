//! Reads a loop's body once, for all its trips. Both sides of a branch are taken, each under a mask.

use super::steps::Value::{Fixed, Lanes, Rising, Stream};
use super::steps::{Batch, Function, Mask, Step, Value};
use crate::code::{Instruction, Op};
use crate::ir::{Operator, Scalar};
use crate::run::memory::{Memory, moved};

/// Sums of counters and offsets below this overflow no type.
pub const SMALL: u64 = 1 << 29;

pub struct Loop<'a> {
    pub body: &'a [Instruction],
    /// The number of the body's first instruction.
    pub start: usize,
    /// It closes the loop, and is about to be taken.
    pub jump: Instruction,
    pub registers: &'a [u64],
    pub trips: u32,
    pub stride: u32,
}

/// The trips that have come one way, and what they have written to registers, in order.
#[derive(Clone)]
struct Path {
    mask: Mask,
    known: Vec<(u16, Value)>,
}

impl Path {
    fn written(&self, register: u16) -> Option<Value> {
        self.known.iter().rfind(|own| own.0 == register).map(|own| own.1)
    }
}

impl Batch {
    /// Those of a path's trips in which a test holds, and the others.
    fn fork(&mut self, path: Path, test: usize) -> [Path; 2] {
        let all = path.mask.unwrap_or_else(|| self.add(Step::Splat(1)));
        [Function::And, Function::Without].map(|function| Path {
            mask: Some(self.add(Step::Compute(function, all, test))),
            known: path.known.clone(),
        })
    }

    /// A register that only one of them has written is forgotten, so that reading it stops the batch.
    fn join(&mut self, first: Path, second: Path) -> Option<Path> {
        let (mask, other_mask) = first.mask.zip(second.mask)?;
        let mut known = Vec::<(u16, Value)>::new();
        for &(register, value) in first.known.iter().rev() {
            if first.written(register) != Some(value) || known.iter().any(|own| own.0 == register) {
                continue;
            }
            let either = second.written(register).and_then(|other| match other == value {
                true => Some(value),
                false => {
                    let select = Step::Select(mask, self.lanes(value)?, self.lanes(other)?);
                    Some(Lanes(self.add(select)))
                }
            });
            known.extend(either.map(|value| (register, value)));
        }
        Some(Path { mask: Some(self.add(Step::Compute(Function::Or, mask, other_mask))), known })
    }
}

fn function(op: Op, divisor: Value) -> Option<Function> {
    Some(match op {
        Op::AddFloat => Function::AddFloat,
        Op::SubtractFloat => Function::SubtractFloat,
        Op::MultiplyFloat => Function::MultiplyFloat,
        Op::Binary(Operator::Divide, Scalar::F32) => Function::DivideFloat,
        Op::Binary(Operator::Equal, Scalar::F32) => Function::EqualFloat,
        Op::Binary(Operator::Unequal, Scalar::F32) => Function::UnequalFloat,
        Op::Binary(Operator::Less, Scalar::F32) => Function::LessFloat,
        Op::Binary(Operator::LessOrEqual, Scalar::F32) => Function::LessOrEqualFloat,
        Op::Binary(Operator::Equal, Scalar::Bool | Scalar::U32) => Function::Equal,
        Op::Binary(Operator::And, Scalar::U32) => Function::And,
        Op::Binary(Operator::Remainder, Scalar::U32) if matches!(divisor, Fixed(1..)) => {
            Function::Remainder
        }
        _ => return None,
    })
}

impl Loop<'_> {
    pub fn batch(&self, memory: &Memory) -> Option<Batch> {
        let Self { body, start, jump, stride, .. } = *self;
        let [first, bound] = [jump.b, jump.c].map(|own| self.registers[usize::from(own)]);
        let mut batch = Batch { stride, ..Batch::default() };
        let mut going = Some(Path { mask: None, known: vec![(jump.b, Rising(first))] });
        // Paths that have jumped, each with its target.
        let mut waiting = Vec::<(usize, Path)>::new();
        for (at, own) in (start..).zip(body.iter().chain([&jump])) {
            for (_, arrival) in waiting.extract_if(.., |own| own.0 == at) {
                going = match going {
                    Some(path) => Some(batch.join(path, arrival)?),
                    None => Some(arrival),
                };
            }
            let Some(mut path) = going.take() else { continue };
            path.mask = path.mask.filter(|_| !waiting.is_empty());
            match batch.stretches.last_mut() {
                Some((stretch, mask)) if (stretch.end, *mask) == (at, path.mask) => {
                    stretch.end += 1
                }
                _ => batch.stretches.push((at..at + 1, path.mask)),
            }
            if at == start + body.len() {
                let ends = [self.read(&path, jump.b)?, self.read(&path, jump.c)?];
                let is_counted = ends == [Rising(first + u64::from(stride)), Fixed(bound)];
                return (is_counted && batch.has_independent_trips()).then_some(batch);
            }
            if own.op.is_jump() {
                let target = own.extra as usize;
                (at + 1..=start + body.len()).contains(&target).then_some(())?;
                let (jumping, staying) = self.branch(&mut batch, path, own)?;
                waiting.push((target, jumping));
                going = staying;
            } else {
                self.follow(&mut batch, &mut path, own, memory)?;
                going = Some(path);
            }
        }
        None
    }

    /// Nothing, if an earlier trip may have left it.
    fn read(&self, path: &Path, register: u16) -> Option<Value> {
        let is_carried = || self.body.iter().any(|own| own.writes(register));
        path.written(register)
            .or_else(|| (!is_carried()).then(|| Fixed(self.registers[usize::from(register)])))
    }

    /// The trips that jump, and any that do not.
    fn branch(
        &self,
        batch: &mut Batch,
        path: Path,
        own: &Instruction,
    ) -> Option<(Path, Option<Path>)> {
        if own.op == Op::Jump {
            return Some((path, None));
        }
        let x = batch.lanes(self.read(&path, own.b)?)?;
        let y = batch.lanes(self.read(&path, own.c)?)?;
        let test = batch.add(match own.op {
            Op::JumpIfLess => Step::Compute(Function::Less, x, y),
            Op::JumpIfLessOrEqual => Step::Compute(Function::Less, y, x),
            _ => Step::Compute(Function::Equal, x, y),
        });
        let [holding, failing] = batch.fork(path, test);
        Some(match own.op {
            Op::JumpIfEqual | Op::JumpIfLess => (holding, Some(failing)),
            _ => (failing, Some(holding)),
        })
    }

    /// Adds the steps of an instruction that is no jump.
    fn follow(
        &self,
        batch: &mut Batch,
        path: &mut Path,
        own: &Instruction,
        memory: &Memory,
    ) -> Option<()> {
        let &Instruction { op, a, b, c, extra } = own;
        let Self { trips, stride, .. } = *self;
        let (x, y) = (self.read(path, b)?, || self.read(path, c));
        let address = || match (x, y()?) {
            (Fixed(base), Fixed(index)) => {
                Some(Fixed(moved(base, (index as u32).wrapping_mul(extra))))
            }
            (Fixed(base), Rising(index)) if extra == 4 => {
                Some(Stream(moved(base, index as u32 * 4)))
            }
            (Stream(_), Fixed(0)) => Some(x),
            _ => None,
        };
        let result = match (op, x) {
            (Op::Move, _) => x,
            (Op::RequireWritten, Fixed(1..)) => return Some(()),
            (Op::Length, Fixed(pointer)) => {
                Fixed((memory.size_of(pointer) >> extra.trailing_zeros()).into())
            }
            (Op::AddInt | Op::AddUnsigned, _) => match (x, y()?) {
                (Rising(from), Fixed(more)) | (Fixed(more), Rising(from))
                    if more < SMALL - from =>
                {
                    Rising(from + more)
                }
                _ => return None,
            },
            (Op::Offset, _) => address()?,
            (Op::LoadWord, _) => match address()? {
                Stream(pointer) => {
                    let words = memory.plain_words(pointer, trips, stride, false)?;
                    Lanes(batch.add(Step::Load(words, path.mask)))
                }
                Fixed(pointer) => {
                    let word = memory.plain_words(pointer, 1, 1, false)?;
                    batch.fixed_words.push(word.clone());
                    batch.steps.extend(path.mask.map(|mask| Step::Touch(word.clone(), mask)));
                    Fixed(memory.get(4 * word.span.start, 4))
                }
                _ => return None,
            },
            (Op::StoreWord, _) => {
                let Stream(pointer) = address()? else { return None };
                let source = match self.read(path, a)? {
                    Fixed(bits) => Fixed((bits as u32).into()),
                    value => value,
                };
                let source = batch.lanes(source)?;
                batch.add(Step::Store(
                    memory.plain_words(pointer, trips, stride, true)?,
                    source,
                    path.mask,
                ));
                return Some(());
            }
            _ => {
                let step = Step::Compute(function(op, y()?)?, batch.lanes(x)?, batch.lanes(y()?)?);
                Lanes(batch.add(step))
            }
        };
        batch.partial_writes.extend(path.mask.map(|mask| (a, result, mask)));
        path.known.push((a, result));
        Some(())
    }
}
