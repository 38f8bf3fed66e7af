//! Turns the graph of one step of a decoder into a pass whose cache is state, and which picks a token.

use super::ports::{CachePort, LOGITS, POSITION, Ports};
use crate::graph::{Arithmetic, Emitter, Graph, Node, ValueId};
use crate::library::Function;
use crate::numeric::{DType, TensorType};
use crate::ops::cache::{Append, CacheWrite};
use crate::ops::composite::Defined;
use crate::ops::concat::Concat;
use crate::passes::remove_dead_ops;
use crate::prelude::*;
use crate::session::Compiled;
use crate::tiles::Layout;

fn find(graph: &Graph, name: &str) -> ValueId {
    graph.find(name).expect("the ports were found in the model")
}

/// Puts a write to the state in place of each op that would join the past and the new entries.
pub fn write_in_place(graph: &mut Graph, ports: &Ports, length: usize) -> Result<()> {
    remove_dead_ops(graph);
    let consumers = graph.consumers();
    let position = find(graph, POSITION);
    for cache in &ports.caches {
        let past = find(graph, &cache.past);
        let index = joining_node(graph, &consumers, past, cache, length).ok_or_else(|| {
            error!("`{}` cannot be kept as state", cache.past).with_hint(
                "it must be read just once: by a Concat that adds the new entries, or by an attention op",
            )
        })?;
        let node = &mut graph.nodes[index];
        node.op = Arc::new(CacheWrite::new(&cache.past, cache.axis));
        node.op_type = "CacheWrite".into();
        node.inputs = vec![node.inputs[1], position];
        graph.inputs.retain(|&input| input != past);
    }
    remove_dead_ops(graph);
    Ok(())
}

/// The past may be cast or passed on as it is before it gets there.
fn joining_node(
    graph: &Graph,
    consumers: &[Vec<(NodeId, usize)>],
    mut past: ValueId,
    cache: &CachePort,
    length: usize,
) -> Option<NodeId> {
    loop {
        let &[(index, 0)] = &consumers[past.index()][..] else { return None };
        let node = &graph.nodes[index];
        let result = *node.outputs.first()?;
        let is_concat = node.op_as::<Concat>().is_some() && node.inputs.len() == 2;
        if is_concat || node.op_as::<Defined<Append>>().is_some() {
            return (graph.ty(result).shape == cache.ty(length).shape).then_some(index);
        }
        let passes_on = node.op.arithmetic() == Arithmetic::Map(Function::Cast)
            || matches!(node.op_type.as_str(), "Identity" | "Reshape");
        if !passes_on || graph.ty(result).shape != graph.ty(past).shape {
            return None;
        }
        past = result;
    }
}

/// Writes each `present` of `count` tokens to a state of `length`, in the type that the token's pass has.
pub fn fill_caches(
    graph: &mut Graph,
    ports: &Ports,
    [count, length]: [usize; 2],
    token: &Compiled,
) -> Result<()> {
    let position = find(graph, POSITION);
    for cache in &ports.caches {
        let present = find(graph, &cache.present);
        let found = graph.ty(present);
        ensure!(
            found.shape == cache.ty(count).shape,
            "after a prompt of {count} tokens `{}` is {found}, not {}",
            cache.present,
            cache.ty(count)
        );
        let kept = cache_writes(&token.graph).find(|(write, _)| write.cache == cache.past);
        let (_, kept) = kept.expect("the token's pass writes each cache");
        let ty = TensorType::new(token.graph.ty(kept).dtype, cache.ty(length).shape);
        let maker = graph.nodes.position(|node| node.outputs.contains(&present));
        // Right after its maker, so that the entries need not live to the end.
        let later = graph.nodes.split_off(maker.map_or(NodeId::FIRST, |maker| maker + 1));
        let parent = graph.nodes.last().cloned();
        let mut names = 0;
        let mut e = Emitter::new(graph, parent.as_ref(), format!("{}/", cache.past), &mut names);
        let entries = e.cast(present, ty.dtype);
        let write = CacheWrite { is_typed: true, ..CacheWrite::new(&cache.past, cache.axis) };
        e.emit("CacheWrite", write, &[entries, position], &ty);
        drop(e);
        graph.nodes.extend(later);
    }
    Ok(())
}

/// Each op that writes a cache, with its result.
pub fn cache_writes(graph: &Graph) -> impl Iterator<Item = (&CacheWrite, ValueId)> {
    graph.nodes.iter().filter_map(|node| Some((node.op_as()?, *node.outputs.first()?)))
}

/// After the passes: tells each write which part of its cache it has, and where another pass has put that.
pub fn settle_caches(graph: &mut Graph, other: Option<&Compiled>) -> Result<()> {
    for index in graph.nodes.keys() {
        let node = &graph.nodes[index];
        let Some(mut write) = node.op_as::<CacheWrite>().cloned() else { continue };
        write.part = node.rank.part;
        if let Some(other) = other {
            let ty = graph.ty(node.outputs[0]);
            let kept = cache_writes(&other.graph)
                .find(|(own, _)| own.cache == write.cache && own.part == write.part)
                .and_then(|(_, id)| other.view(id))
                .filter(|view| *view.ty() == ty)
                .ok_or_else(|| error!("the two passes would not cut `{}` alike", write.cache))?;
            write.layout = Layout::of(kept, &other.plan.variables);
        }
        graph.nodes[index].op = Arc::new(write);
    }
    Ok(())
}

/// Has the product that makes the logits, and what follows it, work on the last token alone.
pub fn skip_earlier_logits(graph: &mut Graph) {
    remove_dead_ops(graph);
    let producers = graph.producers();
    let consumers = graph.consumers();
    let mut chain = vec![find(graph, LOGITS)];
    let product = loop {
        let result = chain[chain.len() - 1];
        let Some(index) = producers[result.index()] else { return };
        let node = &graph.nodes[index];
        if consumers[result.index()].len() != usize::from(chain.len() > 1)
            || !is_by_token(graph, node)
        {
            return;
        }
        if node.op.is_weighty() {
            break index;
        }
        chain.push(node.inputs[0]);
    };
    for id in chain {
        graph[id].fact.shape.iter_mut().for_each(|shape| shape[1] = 1.into());
    }
    let mut later = graph.nodes.split_off(product).raw;
    let all = later[0].inputs[0];
    let count = graph.ty(all).shape[1];
    let mut names = 0;
    let last = Emitter::new(graph, Some(&later[0]), "decoding/last/".into(), &mut names).slice(
        all,
        1,
        count - 1..count,
    );
    later[0].inputs[0] = last;
    graph.nodes.extend(later);
}

/// Whether each token of its result follows from just that token of its first operand.
fn is_by_token(graph: &Graph, node: &Node) -> bool {
    let types = graph.types(node);
    let token_axis = |input: usize| {
        let links = node.op.links(&types, input, 0);
        (0..links.len()).find(|&axis| links[axis] == Some(1) && types.inputs[input].shape[axis] > 1)
    };
    matches!(&types.outputs[..], [result] if result.shape.len() == 3)
        && !node.inputs.is_empty()
        && !node.op.pins_axis(1)
        && (0..node.inputs.len()).all(|input| token_axis(input) == (input == 0).then_some(1))
}

/// Leaves one output: for each sample, the likeliest token after its last.
pub fn pick_token(graph: &mut Graph, batch: usize) -> Result<()> {
    let logits = find(graph, LOGITS);
    let ty = graph.ty(logits);
    ensure!(
        matches!(ty.shape[..], [rows, _] | [rows, _, _] if rows == batch) && ty.elements() > 0,
        "`{LOGITS}` is {ty}, but must be [{batch}, tokens, vocabulary]"
    );
    let parent = graph.nodes.iter().find(|node| node.outputs.contains(&logits)).cloned();
    let mut names = 0;
    let mut e = Emitter::new(graph, parent.as_ref(), "decoding/pick/".into(), &mut names);
    let last = if ty.shape.len() == 3 { e.at(logits, 1, ty.shape[1] - 1) } else { logits };
    let best = e.arg_max(last, 1);
    let token = e.conform(best, &TensorType::new(DType::I32, [batch]));
    drop(e);
    graph.outputs = vec![("token".into(), token)];
    Ok(())
}
