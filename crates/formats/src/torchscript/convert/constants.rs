//! `prim::Constant`. One that cannot be read matters only if it is used.

use super::basics::warn;
use super::call::{Call, Entry};
use super::outcome::{Outcome, blame};
use super::strides::Layout;
use super::value::Value;
use crate::torchscript::literal::{self, Literal};
use tilescope_core::diagnostic::Result;
use tilescope_core::error;

const ROUNDED: &str = "PyTorch may have rounded this tensor's values when it printed them";
const MAKE_IT_AN_INPUT: &str =
    "for the exact values, make the tensor an argument of the function, and supply it as an input";

pub(super) const OPS: &[Entry] = &[("Constant", constant)];

fn constant(call: &mut Call) -> Outcome {
    let node = call.node;
    let text = node.attribute("value").or(node.attribute("name"));
    let Some((text, result)) = text.zip(node.results.first()) else { return Ok(Value::None) };
    let value = literal::read(text, &result.ty).and_then(|literal| value_of(call, literal));
    Ok(value.unwrap_or_else(|fault| Value::faulty(blame(node, fault))))
}

fn value_of(call: &mut Call, literal: Literal) -> Result<Value> {
    let mut all = |parts: Vec<Literal>| {
        parts.into_iter().map(|part| value_of(call, part)).collect::<Result<Vec<_>>>()
    };
    Ok(match literal {
        Literal::None => Value::None,
        Literal::Text(text) => Value::text(text),
        Literal::Tuple(parts) => Value::Tuple(all(parts)?.into()),
        Literal::List(items) => all(items).map(|items| call.list(items))?,
        Literal::Scalar(number) => Value::Scalar(call.graph.constant(number)),
        Literal::Tensor { values, may_be_rounded } => {
            if may_be_rounded && !call.graph.settings.rounded_constants {
                let hint = format!("{MAKE_IT_AN_INPUT}; or accept them with `--rounded-constants`");
                return Err(error!("{ROUNDED}").with_hint(hint));
            }
            if may_be_rounded {
                warn(call, ROUNDED, MAKE_IT_AN_INPUT);
            }
            // Freezing may have transposed it.
            let layout = Layout::unknown(values.shape());
            let values = call.graph.constant(values);
            Value::Tensor(call.laid_out(values, layout))
        }
    })
}
