//! Register code, as the interpreter takes it.

use crate::ir::{GlobalId, Intrinsic, Operator, Origin, Scalar, Shape, Storage};
use crate::source::Place;
use std::sync::Arc;

/// `a` is most often the register that is written, and `b` and `c` those that are read.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Op {
    Move,
    /// The commonest of `Binary`, each with a case of its own.
    AddInt,
    AddUnsigned,
    MultiplyInt,
    MultiplyUnsigned,
    AddFloat,
    SubtractFloat,
    MultiplyFloat,
    Binary(Operator, Scalar),
    Convert(Scalar, Scalar),
    /// `a = b + c * extra`, for a pointer `b`.
    Offset,
    /// `a` is read from or written to `b + c * extra`. These two are for 32 bits that need no decoding.
    LoadWord,
    StoreWord,
    /// With the alignment that the address must have.
    Load(Shape, u8),
    Store(Shape, u8),
    /// The elements of size `extra` in `b`'s run.
    Length,
    /// Makes all of the local at `b` unwritten.
    Forget,
    /// A fault unless `b` is set. `extra` is the number of the local's name.
    RequireWritten,
    /// These go to `extra`. The comparisons are of `b` with `c`, as signed 64-bit integers.
    Jump,
    JumpIfEqual,
    JumpIfUnequal,
    JumpIfLess,
    JumpIfLessOrEqual,
    /// Routine `extra` gets the `c` registers from `b`, and its result goes to `a`.
    Call,
    /// Gives the `c` registers from `b`.
    Return,
    /// Intrinsic number `extra`, on the registers from `b`.
    Intrinsic,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    pub a: u16,
    pub b: u16,
    pub c: u16,
    pub extra: u32,
}

impl Op {
    pub fn is_jump(self) -> bool {
        use Op::{Jump, JumpIfEqual, JumpIfLess, JumpIfLessOrEqual, JumpIfUnequal};
        matches!(self, Jump | JumpIfEqual | JumpIfUnequal | JumpIfLess | JumpIfLessOrEqual)
    }
}

impl Instruction {
    /// For one that works on single words.
    pub fn writes(&self, register: u16) -> bool {
        let has_result =
            !self.op.is_jump() && !matches!(self.op, Op::StoreWord | Op::RequireWritten);
        has_result && self.a == register
    }
}

#[derive(Debug, Default)]
pub struct Routine {
    pub start: usize,
    pub registers: usize,
    /// Set on entry, each with its register.
    pub constants: Vec<(u16, u64)>,
    /// Its locals that live in memory, each with the register that gets its address.
    pub locals: Vec<(u16, Storage)>,
}

#[derive(Debug)]
pub struct Global {
    pub id: GlobalId,
    pub storage: Storage,
    pub is_const: bool,
    /// With the number of a routine in place of a function's.
    pub origin: Origin,
}

#[derive(Debug, Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub places: Vec<Place>,
    /// The estimated worker cycles of all the instructions before each.
    pub cycles_before: Vec<u64>,
    /// The entry point is the first.
    pub routines: Vec<Routine>,
    /// A pointer to one holds its number plus 1.
    pub globals: Vec<Global>,
    /// With the types of its operands.
    pub intrinsics: Vec<(Intrinsic, Vec<Scalar>)>,
    pub names: Vec<Arc<str>>,
}
