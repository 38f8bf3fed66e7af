//! Conversions between Python's types, questions about a tensor, and refusals.

use super::call::{Call, Entry};
use super::outcome::{Outcome, Stop, blame};
use super::value::Value;
use crate::torchscript::syntax::{TENSOR_TYPES, Type};
use tilescope_core::diagnostic::Diagnostic;
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error};

pub(super) const OPS: &[Entry] = &[
    ("Uninitialized", |_| Ok(Value::Unset)),
    ("unchecked_cast _unwrap_optional unchecked_unwrap_optional", |call| match call.argument(0) {
        Value::Optional(_, present)
            if !matches!(
                call.node.results.first().map(|result| &result.ty),
                Some(Type::Optional(_))
            ) =>
        {
            Ok((*present).clone())
        }
        other => Ok(other),
    }),
    ("__is__", |call| is_same(call, false)),
    ("__isnot__", |call| is_same(call, true)),
    ("Int IntImplicit", |call| as_number(call, DType::I64)),
    ("Float FloatImplicit", |call| as_number(call, DType::F64)),
    ("Bool is_nonzero", |call| as_number(call, DType::Bool)),
    ("item ScalarImplicit", |call| match call.dtype(0)? {
        DType::Bool => as_number(call, DType::Bool),
        dtype => as_number(call, if dtype.is_float() { DType::F64 } else { DType::I64 }),
    }),
    ("NumToTensor", |call| call.scalar(0).map(|number| call.tensor(number))),
    ("dim", |call| call.shape(0).map(|shape| call.integer(shape.len() as i64))),
    ("numel", |call| {
        call.shape(0).map(|shape| call.integer(shape.iter().product::<usize>() as i64))
    }),
    ("size shape", |call| {
        let sizes: Vec<_> =
            call.shape(0)?.into_iter().map(|size| call.integer(size as i64)).collect();
        if call.is_none(1) { Ok(call.list(sizes)) } else { Ok(sizes[call.axis(1)?].clone()) }
    }),
    ("dtype", |call| {
        let dtype = call.dtype(0)?;
        Ok(call.integer(
            TENSOR_TYPES.iter().find(|kind| kind.dtype == dtype).map_or(-1, |kind| kind.code),
        ))
    }),
    ("is_floating_point", |call| call.dtype(0).map(|dtype| call.truth(dtype.is_float()))),
    ("is_cuda is_sparse is_nested is_complex requires_grad", |call| {
        call.tensor_at(0).map(|_| call.truth(false))
    }),
    ("device", |call| match call.argument(0) {
        Value::Tensor(_) => Ok(Value::text("cpu")),
        name => Ok(name),
    }),
    ("type", |call| {
        let device = call.text(0)?.unwrap_or_default();
        Ok(Value::text(device.split(':').next().unwrap_or_default()))
    }),
    ("layout", |call| call.tensor_at(0).map(|_| call.integer(0))),
    ("__range_length", range_length),
    ("__derive_index", |call| {
        let [index, start, step] = [call.scalar(0)?, call.scalar(1)?, call.scalar(2)?];
        let offset = call.emit("Mul", &[index, step])?;
        call.emit("Add", &[start, offset]).map(Value::Scalar)
    }),
    ("warn", |call| {
        call.ignore(0..call.count());
        Ok(Value::None)
    }),
    ("Print", |call| {
        call.ignore(0..call.count());
        warn(
            call,
            "what it would print is not shown",
            "return the value instead, or watch it trip by trip in the page",
        );
        Ok(Value::None)
    }),
    ("RaiseException", |call| {
        let kind = call.argument(1).shown();
        let kind = kind.map(|kind| format!("{}: ", kind.trim_start_matches("builtins.")));
        let message = call.argument(0).shown().unwrap_or("an exception is raised".into());
        Err(Stop::Raised(kind.unwrap_or_default() + &message))
    }),
    ("CallFunction", |call| {
        let name = call.argument(0).shown().unwrap_or("a function".into());
        let hint = "print `torch.jit.script(f).inlined_graph`, not `.graph`";
        Err(error!(
            "it calls `{name}`, whose body is not in the text, as it would be in `.inlined_graph`"
        )
        .with_hint(hint)
        .into())
    }),
    ("GetAttr SetAttr CallMethod", |call| {
        let name = call.node.attribute("name").unwrap_or("a member").trim_matches('"');
        let hint = "print `torch.jit.freeze(torch.jit.script(module.eval())).graph`, and make large weights inputs";
        Err(error!(
            "it uses the module's `{name}`, which is in the text only after `torch.jit.freeze`"
        )
        .with_hint(hint)
        .into())
    }),
];

pub(super) fn warn(call: &mut Call, message: &str, hint: &str) {
    let warning = blame(call.node, Diagnostic::warning(message).with_hint(hint));
    // A loop's body may be converted more than once.
    if !call.graph.diagnostics.iter().rev().take(256).any(|earlier| *earlier == warning) {
        call.graph.diagnostics.push(warning);
    }
}

fn as_number(call: &mut Call, dtype: DType) -> Outcome {
    if call.is_text(0) && dtype == DType::F64 {
        let text = call.text(0)?.unwrap_or_default();
        let number: f64 = text.trim().parse().map_err(|_| error!("`{text}` is not a float"))?;
        return Ok(Value::Scalar(call.number(dtype, number)));
    }
    call.scalar(0).and_then(|number| call.cast(number, dtype)).map(Value::Scalar)
}

fn is_same(call: &mut Call, is_negated: bool) -> Outcome {
    match (call.argument(0), call.argument(1)) {
        (Value::Optional(is_present, _), Value::None)
        | (Value::None, Value::Optional(is_present, _)) => {
            if is_negated { Ok(is_present) } else { call.emit("Not", &[is_present]) }
                .map(Value::Scalar)
        }
        (faulty @ Value::Faulty(_), _) | (_, faulty @ Value::Faulty(_)) => {
            Err(faulty.is_not("").into())
        }
        (a @ Value::None, b) | (a, b @ Value::None) => Ok(call.truth(a.is(&b) != is_negated)),
        (Value::Scalar(a), Value::Scalar(b)) if call.ty(a).dtype == DType::Bool => {
            call.emit(if is_negated { "Xor" } else { "Equal" }, &[a, b]).map(Value::Scalar)
        }
        (a, b) => {
            let is_same = a.is(&b);
            let are_apart = |(a, b)| a == b || !call.heap.may_be_same(a, b);
            ensure!(
                a.storage().zip(b.storage()).is_some_and(are_apart),
                "whether the two are one object cannot be known before the run"
            );
            Ok(call.truth(is_same != is_negated))
        }
    }
}

/// `max(0, ceil((stop - start) / step))`
fn range_length(call: &mut Call) -> Outcome {
    let [start, stop, step] = [call.scalar(0)?, call.scalar(1)?, call.scalar(2)?];
    let is_still = call.emit_by("Equal", step, 0_i64)?;
    call.raise_if(is_still, "ValueError: the step of a range must not be zero")?;
    let back = match call.graph.fixed_distance(stop, start, 0) {
        Some(back) => call.graph.integer(back),
        None => call.emit("Sub", &[start, stop])?,
    };
    let negated = call.emit("tilescope.FloorDiv", &[back, step])?;
    let length = call.emit("Neg", &[negated])?;
    call.emit_by("Max", length, 0_i64).map(Value::Scalar)
}
