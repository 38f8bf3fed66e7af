//! Register code, made from the IR for one entry point and all that it can reach.
//!
//! A local whose address goes nowhere lives in registers, one for each lane. The others live in
//! checked memory.

mod cost;
mod expression;
mod function;
mod instruction;
mod linker;

pub use instruction::{Code, Global, Instruction, Op, Routine};

use crate::ir::{self, FunctionId, GlobalId};
use crate::source::{Fault, Place, Result};
use linker::Linker;

/// The code, and warnings about what it can reach.
pub fn link(
    program: &ir::Program,
    entry: FunctionId,
    members: &[GlobalId],
    place: Place,
) -> Result<(Code, Vec<Fault>)> {
    let (routines, pending, globals, warnings) = Default::default();
    let mut linker = Linker {
        program,
        code: Code { cycles_before: vec![0], ..Code::default() },
        routines,
        pending,
        globals,
        warnings,
    };
    linker.routine(entry, place);
    members.iter().for_each(|&member| _ = linker.global(member, place));
    while let Some(&(id, caller)) = linker.pending.get(linker.code.routines.len()) {
        let function = program.functions[id].as_ref().ok_or_else(|| {
            fault!(place, "it needs a function whose own definition is not complete")
        })?;
        let routine = function::Lowering::new(&mut linker, function, caller).finish()?;
        linker.code.routines.push(routine);
        if linker.code.instructions.len() > crate::limits::TOKENS {
            return Err(Fault::limit(
                place,
                "it compiles to a number of operations",
                crate::limits::TOKENS,
            ));
        }
    }
    Ok((linker.code, linker.warnings))
}
