//! Follows, from inputs and constants onward, which floats may be beyond what float16 holds.

use crate::graph::{Arithmetic, Graph, Node, ValueId};
use crate::library::Function::{self, *};
use crate::numeric::{DType, Number};
use crate::prelude::*;

/// Above this, float16 skips whole numbers.
const LARGEST_SAFE: f32 = 2048.0;
/// Below this, float16 loses digits.
const LEAST_NORMAL: f32 = 1.0 / 16384.0;

/// From `Delicate` on, a value stays in float. From `Tiny` on, so does a product that reads it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It follows from an input, with no product or norm on the way.
    Unchecked,
    /// It is probably of a usual size, but follows from something that is not.
    Delicate,
    Tiny,
    Wide,
}

#[derive(Clone)]
pub struct Risk {
    pub level: Level,
    /// The value that it stems from, and what is special about that.
    pub cause: Arc<str>,
}

impl Risk {
    pub fn new(level: Level, name: &str, what: &str) -> Self {
        Self { level, cause: format!("`{name}` {what}").into() }
    }

    fn at_most(self, level: Level) -> Self {
        Self { level: self.level.min(level), ..self }
    }

    pub fn of_constant(graph: &Graph, id: ValueId) -> Option<Self> {
        let values = graph[id].constant.as_ref().filter(|values| values.dtype() == DType::F32)?;
        // A weight whose file is absent is taken to be of a usual size.
        let largest = values.largest_finite().ok()?;
        let (level, fault) = match largest {
            0.0 => return None,
            ..LEAST_NORMAL => (Level::Tiny, "too small"),
            ..=LARGEST_SAFE => return None,
            _ => (Level::Wide, "too large"),
        };
        let size = match largest {
            LEAST_NORMAL..1e9 => Number::Real(largest.into()).brief(DType::F32),
            _ => format!("{largest:.1e}"),
        };
        Some(Self::new(
            level,
            &graph[id].name,
            &format!("is a constant of size {size}, {fault} for float16 to hold well"),
        ))
    }

    /// That of a node's first result, given those of its operands.
    pub fn of_result(graph: &Graph, node: &Node, operands: &[Option<Self>]) -> Option<Self> {
        let own = |level, what| Some(Self::new(level, graph.name_of_result(node), what));
        let all = worst(operands.iter().cloned());
        match node.op.arithmetic() {
            Arithmetic::Fixed => own(Level::Delicate, "comes from an op whose types are fixed"),
            Arithmetic::Uniform
            | Arithmetic::Moves
            | Arithmetic::Selects
            | Arithmetic::LogSoftmax => all,
            Arithmetic::Softmax => None,
            Arithmetic::Norm => {
                worst(operands.iter().take(3).skip(1).cloned()).filter(is(Level::Wide))
            }
            Arithmetic::Product => {
                let addend = operands.get(2).cloned().flatten();
                let addend = addend.map(|risk| {
                    if risk.level == Level::Tiny { risk.at_most(Level::Delicate) } else { risk }
                });
                worst([spoiler(operands).map(|risk| Self { level: Level::Wide, ..risk }), addend])
            }
            Arithmetic::Sum => worst([all, own(Level::Wide, "is a sum, which may pass 65504")]),
            Arithmetic::Mean => {
                worst([all, own(Level::Delicate, "is a statistic, whose digits later ops rely on")])
            }
            Arithmetic::Map(function) => of_function(graph, node, function, operands),
        }
    }
}

fn is(least: Level) -> impl Fn(&Risk) -> bool {
    move |risk| risk.level >= least
}

/// The first of the highest.
pub fn worst(risks: impl IntoIterator<Item = Option<Risk>>) -> Option<Risk> {
    risks
        .into_iter()
        .flatten()
        .reduce(|first, next| if next.level > first.level { next } else { first })
}

/// What keeps a product's factors in float.
pub fn spoiler(operands: &[Option<Risk>]) -> Option<Risk> {
    worst(operands[..2].iter().cloned()).filter(is(Level::Tiny))
}

fn of_function(
    graph: &Graph,
    node: &Node,
    function: Function,
    operands: &[Option<Risk>],
) -> Option<Risk> {
    let own = |level, what| Some(Risk::new(level, graph.name_of_result(node), what));
    let constant = |input: usize| graph[node.inputs[input]].constant.as_ref();
    let has =
        |input: usize, level| operands[input].as_ref().is_some_and(|risk| risk.level == level);
    let all = worst(operands.iter().cloned());
    let capped = |level| all.clone().map(|risk| risk.at_most(level));
    let power = || own(Level::Wide, "is a square or a power, which may pass 65504");
    match function {
        Sigmoid | Tanh | Erf | Sin | Cos | Sign | Log => None,
        _ if function.is_predicate() => None,
        Cast => match graph[node.inputs[0]].fact.dtype? {
            DType::F32 => all,
            DType::F64 => Some(Risk::new(Level::Unchecked, "", "")),
            DType::F16 => own(Level::Wide, "is widened by the model itself"),
            dtype if dtype.size() > 1 => {
                own(Level::Wide, "holds integers, and float16 skips some of those above 2048")
            }
            _ => None,
        },
        Exp => own(Level::Wide, "is an exponential, which may pass 65504"),
        Sqrt => capped(Level::Delicate),
        Pow if graph[node.inputs[1]].scalar().is_some_and(|by| by.real() <= 1.0) => {
            worst([capped(Level::Delicate), own(Level::Delicate, "is a root or an inverse")])
        }
        Pow => worst([all, power()]),
        Mul if node.inputs[0] == node.inputs[1] => worst([all, power()]),
        Mul | Div if has(0, Level::Tiny) || has(1, Level::Tiny) => {
            all.map(|risk| Risk { level: Level::Wide, ..risk })
        }
        // A constant factor keeps what is large so. An activation is more likely to be masked or weighted by it.
        Mul if constant(0).or(constant(1)).is_some()
            || (has(0, Level::Wide) && has(1, Level::Wide)) =>
        {
            all
        }
        Mul => capped(Level::Delicate),
        Div if constant(1).is_some() && !has(1, Level::Wide) => all,
        Div | Reciprocal => worst([
            capped(Level::Delicate),
            own(Level::Delicate, "is a quotient, which may pass 65504"),
        ]),
        // A guard or a bound leaves most values as they were.
        _ => worst(operands.iter().enumerate().map(|(input, risk)| {
            let is_bound = matches!(function, Max | Min) && constant(input).is_some();
            let is_slight = is_bound || has(input, Level::Tiny);
            risk.clone()
                .map(|risk| risk.at_most(if is_slight { Level::Delicate } else { Level::Wide }))
        })),
    }
}
