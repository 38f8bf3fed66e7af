//! Gives every node a copy on each of several ranks: replicas, or the parts of each layer.
//!
//! A value is either cut along an axis, with a part on each rank, or whole on all. Replicas start
//! with the batch cut. Tensor parallelism cuts a product's weights by columns, and by rows where
//! its operand comes cut already. A cut passes through every op that allows it, and is gathered
//! before one that does not, so the values are those of one IPU.

use super::cuts::{Cuts, cuts_of};
use crate::graph::{Across, Emitter, Graph, Node, Rank, ValueId};
use crate::library::Function;
use crate::limits;
use crate::numeric::Weight;
use crate::ops::collective::{Collective, Kind, part_of};
use crate::ops::fused::FusedProduct;
use crate::prelude::*;
use hashbrown::HashMap;

struct Spreader<'a> {
    graph: &'a mut Graph,
    across: Across,
    ranks: usize,
    // These four are by the values that the graph had before.
    /// The axis along which each is made.
    cuts: Vec<Option<usize>>,
    follows_batch: Vec<bool>,
    producers: Vec<Option<NodeId>>,
    homes: Vec<Rank>,
    old: &'a ByNode<Node>,
    /// Each rank's share of a value, cut along an axis or whole.
    forms: HashMap<(ValueId, Option<usize>), Vec<ValueId>>,
    /// They go first, so that their gradients come last.
    deals: Vec<Node>,
    names: usize,
    widest_table: usize,
}

/// Of a node that picks rows from a table.
fn table_width(graph: &Graph, node: &Node) -> Option<usize> {
    let is_look_up = node.op.is_weighty() && node.op.planner().is_none();
    graph.ty(*node.inputs.first().filter(|_| is_look_up)?).shape.last().copied()
}

/// `batched` are the inputs whose leading axis is the batch.
pub fn spread(graph: &mut Graph, across: Across, ranks: usize, batched: &[ValueId]) -> Result<()> {
    let most = limits::NODES;
    let nodes = graph.nodes.len().saturating_mul(ranks);
    ensure!(nodes <= most, "{ranks} copies of each op would be past the limit of {most} nodes");
    let mut cuts = vec![None; graph.values.len()];
    if across == Across::Replicas {
        ensure!(!batched.is_empty(), "the graph has no input, so replicas have no batch to share");
        for &input in batched {
            let ty = graph.ty(input);
            let divides =
                ty.shape.first().is_some_and(|&batch| batch > 0 && batch.is_multiple_of(ranks));
            ensure!(
                divides,
                "{ranks} replicas do not divide the batch: `{}` is {ty}",
                graph[input].name
            );
            cuts[input.index()] = Some(0);
        }
    }
    let follows_batch = graph.following(batched.iter().copied(), |_| true);
    let producers = graph.producers();
    let homes = settle_ranks(graph);
    let old = &core::mem::take(&mut graph.nodes);
    let widest_table = old.iter().filter_map(|node| table_width(graph, node)).max().unwrap_or(0);
    let (forms, deals, names) = Default::default();
    let mut spreader = Spreader {
        graph,
        across,
        ranks,
        cuts,
        follows_batch,
        producers,
        homes,
        old,
        forms,
        deals,
        names,
        widest_table,
    };
    old.iter().for_each(|node| spreader.add(node));
    spreader.join_outputs();
    let deals = spreader.deals;
    graph.nodes.raw.splice(..0, deals);
    // That a rank's copy is not needed is worth no note.
    let notes = graph.notes.len();
    super::tidy::remove_dead_ops(graph);
    graph.notes.truncate(notes);
    Ok(())
}

/// Puts each node that has no rank of its own with its first operand. Gives the rank of each value.
pub fn settle_ranks(graph: &mut Graph) -> Vec<Rank> {
    let mut homes = vec![Rank::default(); graph.values.len()];
    for node in &mut graph.nodes {
        let collective = node.op_as::<Collective>().copied();
        if let (None, Some(first)) = (collective, node.inputs.first()) {
            node.rank = node.rank.or(homes[first.index()]);
        }
        for (output, id) in node.outputs.iter().enumerate() {
            homes[id.index()] =
                collective.map_or(node.rank, |own| own.output_rank(node.rank, output));
        }
    }
    homes
}

impl Spreader<'_> {
    fn add(&mut self, node: &Node) {
        let mut axes: Vec<_> = node.inputs.iter().map(|id| self.cuts[id.index()]).collect();
        let mut is_look_up = false;
        if self.across == Across::Parts {
            let is_product =
                FusedProduct::like(self.graph, node).is_some_and(|own| own.convolution.is_none());
            // A narrower table, such as one of angles, is not worth a gather over the links.
            is_look_up = table_width(self.graph, node) == Some(self.widest_table);
            let weights = usize::from(is_product);
            if (is_product || is_look_up) && self.is_matrix_of_weights(node.inputs[weights]) {
                let summed = self.graph.ty(node.inputs[0]).shape.len() - 1;
                if is_product && axes[0] == Some(summed) {
                    return self.add_by_rows(node, summed);
                }
                let divides =
                    self.graph.ty(node.inputs[weights]).shape[1].is_multiple_of(self.ranks);
                if divides && axes.iter().all(Option::is_none) {
                    axes[weights] = Some(1);
                }
            }
        }
        match self.cuts_of(node, &axes) {
            Some(cuts) => self.copy(node, Some(&cuts)),
            None => self.copy(node, None),
        }
        for &id in &node.outputs {
            match self.cuts[id.index()] {
                // Left cut, the rows of a table would keep the whole residual stream so.
                Some(_) if is_look_up => {
                    self.form(id, None, node);
                    self.cuts[id.index()] = None;
                }
                // One product often makes the queries, keys and values, which are then cut by heads again.
                None if self.across == Across::Parts && node.op_type == "Split" => {
                    let divides =
                        |&axis: &usize| self.graph.ty(id).shape[axis].is_multiple_of(self.ranks);
                    self.cuts[id.index()] = axes[0].filter(divides);
                }
                _ => {}
            }
        }
    }

    fn is_matrix_of_weights(&self, id: ValueId) -> bool {
        let ty = self.graph.ty(id);
        !self.follows_batch[id.index()]
            && ty.shape.len() == 2
            && ty.dtype.is_float()
            && ty.elements() > 0
    }

    fn cuts_of(&self, node: &Node, axes: &[Option<usize>]) -> Option<Cuts> {
        let cuts = cuts_of(node, &self.graph.types(node), axes, self.ranks)?;
        let is_pinned = cuts.0[0].is_some_and(|axis| node.op.pins_axis(axis));
        (!is_pinned && (!node.op.has_effect() || node.op.keeps_state())).then_some(cuts)
    }

    /// With no cuts, each rank does all of the node's work.
    fn copy(&mut self, node: &Node, cuts: Option<&Cuts>) {
        let mut inputs = Vec::new();
        for (input, &id) in node.inputs.iter().enumerate() {
            inputs.push(self.form(id, cuts.and_then(|cuts| cuts.0[input]), node));
        }
        let mut outputs = Vec::new();
        for (output, &id) in node.outputs.iter().enumerate() {
            let axis = cuts.map(|cuts| cuts.1[output]);
            let shares: Vec<_> = (0..self.ranks).map(|rank| self.share(id, axis, rank)).collect();
            // A weight may be made in several forms, and stays whole by right.
            if !self.forms.contains_key(&(id, None)) {
                self.cuts[id.index()] = axis;
            }
            self.forms.insert((id, axis), shares.clone());
            outputs.push(shares);
        }
        for rank in 0..self.ranks {
            let own = |forms: &[Vec<ValueId>]| forms.iter().map(|shares| shares[rank]).collect();
            self.graph.nodes.push(Node {
                name: format!("{}@{rank}", node.name),
                rank: node.rank.with(self.across, rank),
                inputs: own(&inputs),
                outputs: own(&outputs),
                ..node.clone()
            });
        }
    }

    /// A new value for a rank's share of an old one. The first rank's whole copy is the old one itself.
    fn share(&mut self, id: ValueId, axis: Option<usize>, rank: usize) -> ValueId {
        if axis.is_none() && rank == 0 {
            return id;
        }
        let mut ty = self.graph.ty(id);
        axis.into_iter().for_each(|axis| ty.shape[axis] /= self.ranks);
        self.graph.add_form(id, &format!("@{rank}"), (&ty).into())
    }

    /// Each rank multiplies its part of the summed axis, and the sums are added up over the links.
    fn add_by_rows(&mut self, node: &Node, summed: usize) {
        let left = self.form(node.inputs[0], Some(summed), node);
        let right = self.form(node.inputs[1], Some(0), node);
        let addends = node.inputs.get(2).map(|&addend| self.form(addend, None, node));
        let result = node.outputs[0];
        let name = self.graph[result].name.clone();
        let dtype = self.graph.ty(result).dtype;
        let across = self.across;
        let all_reduce = self.collective(Kind::AllReduce);
        let prefix = format!("{name}/part");
        let mut parts = Vec::new();
        for (rank, (&a, &b)) in left.iter().zip(&right).enumerate() {
            let part = Emitter::new(self.graph, Some(node), prefix.clone(), &mut self.names)
                .on_rank(node.rank.with(across, rank), |e| e.matmul_as(a, b, dtype));
            parts.push(part);
            let product = self.graph.nodes.last_mut().expect("one was just added");
            product.name = format!("{}@{rank}", node.name);
        }
        let mut e = Emitter::new(self.graph, Some(node), prefix, &mut self.names);
        let mut sums = all_reduce.emit(&mut e, &name, &parts);
        for (rank, (sum, &addend)) in sums.iter_mut().zip(addends.iter().flatten()).enumerate() {
            *sum =
                e.on_rank(node.rank.with(across, rank), |e| e.map(Function::Add, &[*sum, addend]));
        }
        drop(e);
        self.graph.note(
            node,
            "tensor parallel",
            "Its weights are cut by rows, so an all-reduce adds up its results.",
        );
        self.forms.insert((result, None), sums);
    }

    fn collective(&self, kind: Kind) -> Collective {
        Collective { kind, across: self.across, ranks: self.ranks }
    }

    fn emit(
        &mut self,
        kind: Kind,
        parent: &Node,
        id: ValueId,
        name: &str,
        inputs: &[ValueId],
    ) -> Vec<ValueId> {
        let parent = Node { rank: self.homes[id.index()], ..parent.clone() };
        let collective = self.collective(kind);
        let e = &mut Emitter::new(self.graph, Some(&parent), String::new(), &mut self.names);
        collective.emit(e, name, inputs)
    }

    /// Each rank's part of a value along an axis, or with none its copy of the whole.
    fn form(&mut self, id: ValueId, axis: Option<usize>, reader: &Node) -> Vec<ValueId> {
        if let Some(shares) = self.forms.get(&(id, axis)) {
            return shares.clone();
        }
        let name = self.graph[id].name.clone();
        let shares = match (self.graph[id].constant.clone(), self.producers[id.index()], axis) {
            (Some(_), _, None) => vec![id; self.ranks],
            (Some(weight), _, Some(axis)) => self.cut_constant(id, &weight, axis),
            (None, None, _) => {
                let shares = self.emit(Kind::Deal(axis), reader, id, &name, &[id]);
                self.deals.extend(self.graph.nodes.pop());
                shares
            }
            (None, Some(_), None) => {
                let cut = self.cuts[id.index()];
                let parts = self.form(id, cut, reader);
                let reason = format!(
                    "It needs all of `{name}`, so each rank gathers that and does the same work."
                );
                self.graph.note(reader, "collective", reason);
                self.emit(
                    Kind::AllGather(cut.unwrap_or(0)),
                    reader,
                    id,
                    &format!("{name}/whole"),
                    &parts,
                )
            }
            (None, Some(producer), Some(axis)) => match self.cut_sooner(producer, axis) {
                true => self.forms[&(id, Some(axis))].clone(),
                false => self.slices(id, axis, reader),
            },
        };
        self.forms.insert((id, axis), shares.clone());
        shares
    }

    /// A cast or a transpose of weights is made again from their parts, so that no rank holds them whole.
    fn cut_sooner(&mut self, producer: NodeId, axis: usize) -> bool {
        let node = &self.old[producer];
        let (&[source], &[result]) = (&node.inputs[..], &node.outputs[..]) else { return false };
        let shape = self.graph.ty(source).shape;
        let dividing =
            (0..shape.len()).filter(|&own| shape[own] > 0 && shape[own].is_multiple_of(self.ranks));
        let mut ways = dividing.filter_map(|own| self.cuts_of(node, &[Some(own)]));
        let cuts =
            ways.find(|cuts| cuts.1 == [axis]).filter(|_| !self.follows_batch[result.index()]);
        cuts.map(|cuts| self.copy(node, Some(&cuts))).is_some()
    }

    fn slices(&mut self, id: ValueId, axis: usize, reader: &Node) -> Vec<ValueId> {
        let wholes = self.form(id, None, reader);
        let each = self.graph.ty(id).shape[axis] / self.ranks;
        let prefix = format!("{}/part", self.graph[id].name);
        let e = &mut Emitter::new(self.graph, Some(reader), prefix, &mut self.names);
        let slice = |(rank, &whole): (usize, &ValueId)| {
            let home = self.homes[id.index()].with(self.across, rank);
            e.on_rank(home, |e| e.slice(whole, axis, rank * each..(rank + 1) * each))
        };
        wholes.iter().enumerate().map(slice).collect()
    }

    fn cut_constant(&mut self, id: ValueId, weight: &Weight, axis: usize) -> Vec<ValueId> {
        let ranks = self.ranks;
        let part = |rank| {
            let share = self.share(id, Some(axis), rank);
            let cut = move |whole: &[_]| Ok(part_of(&whole[0], axis, rank, ranks));
            self.graph[share].constant = Some(
                Weight::derived(self.graph.ty(share), vec![weight.clone()], false, cut).named(),
            );
            share
        };
        (0..ranks).map(part).collect()
    }

    fn join_outputs(&mut self) {
        for output in 0..self.graph.outputs.len() {
            let id = self.graph.outputs[output].1;
            let Some(producer) = self.producers[id.index()].map(|node| &self.old[node]) else {
                continue;
            };
            self.graph.outputs[output].1 = match self.cuts[id.index()] {
                None => self.form(id, None, producer)[0],
                Some(axis) => {
                    let parts = self.form(id, Some(axis), producer);
                    let name = self.graph[id].name.clone();
                    self.emit(Kind::Join(axis), producer, id, &name, &parts)[0]
                }
            };
        }
    }
}
