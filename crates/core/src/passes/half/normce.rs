//! Where a layer norm may become NormCE.

use crate::graph::{Graph, Node};
use crate::numeric::{Array, DType, TensorType};
use crate::ops::composite::Defined;
use crate::ops::norm::{Norm, Over};
use crate::ops::normce::NormCe;
use crate::prelude::*;

/// Makes a NormCE of a layer norm if that is asked for and can be done, and notes why or why not.
/// `obstacle` is what the caller knows against it.
pub fn offer(graph: &mut Graph, node: &mut Node, is_asked: bool, obstacle: Option<&str>) -> bool {
    let Some(&Defined(Norm { over: Over::AxesFrom(axis), epsilon })) = node.op_as() else {
        return false;
    };
    let width =
        obstacle.map_or_else(|| width(graph, node, axis), |obstacle| Err(error!("{obstacle}")));
    let risk = "It squares a mean that is rounded to float16, so it is far off where a row's mean is tens of \
                deviations, and a tiny epsilon does not guard a row that is all alike.";
    let note = match &width {
        Err(fault) => format!("It cannot become NormCE: {}.", fault.message),
        Ok(_) if is_asked => format!("It becomes NormCE, as --normce asks. {risk}"),
        Ok(_) => format!(
            "NormCE would apply here, with --normce. That works in float16, and takes its mean and variance in one pass. {risk}"
        ),
    };
    let swapped = width.ok().filter(|_| is_asked);
    if let Some(width) = swapped {
        if node.inputs.len() == 2 {
            let zeros = Array::from_numbers(TensorType::new(DType::F16, [width]), [0.0; 0]);
            node.inputs.push(graph.add_constant(format!("{}/bias", node.name), zeros));
        }
        node.op_type = "NormCE".into();
        node.op = Arc::new(NormCe::plain(epsilon));
    }
    graph.note(node, "NormCE", note);
    swapped.is_some()
}

fn width(graph: &Graph, node: &Node, axis: usize) -> Result<usize> {
    let types = graph.types(node).inputs;
    let shape = &types[0].shape;
    let width = shape[shape.len() - 1];
    ensure!(types.iter().all(|ty| ty.dtype != DType::F64), "it works in double");
    ensure!(
        width > 0 && shape[axis..].iter().product::<usize>() == width,
        "it normalises over more than the last axis"
    );
    NormCe::require_width(width as i64)?;
    ensure!(node.outputs.len() == 1, "its mean or deviation is wanted too");
    let is_row = |ty: &TensorType| ty.elements() == width && ty.shape.last() == Some(&width);
    ensure!(
        types[1..].iter().all(is_row),
        "its scale and bias do not have one element for each column"
    );
    Ok(width)
}
