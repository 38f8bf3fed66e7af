//! Orders that a graph's nodes may run in.

use crate::graph::Graph;
use crate::prelude::*;

/// Puts the nodes in the order of their numbers in `order`.
pub fn reorder(graph: &mut Graph, order: &[NodeId]) {
    let mut nodes: ByNode<_> = core::mem::take(&mut graph.nodes).into_iter().map(Some).collect();
    graph.nodes = order.iter().filter_map(|&index| nodes[index].take()).collect();
}

/// Finishes each shard, forward and backward, before the next begins. A node that belongs to no
/// shard runs when it is first needed.
pub fn shard_by_shard(graph: &mut Graph) {
    let (nodes, producers) = (&graph.nodes, graph.producers());
    let mut roots: Vec<_> = nodes.keys().collect();
    roots.compact_sort_by_key(|&index| (nodes[index].shard.is_none(), nodes[index].shard));
    let (mut order, mut seen) = (Vec::new(), ByNode::from(vec![false; nodes.len()]));
    let mut pending: Vec<_> = roots.into_iter().rev().map(|index| (index, false)).collect();
    while let Some((index, inputs_done)) = pending.pop() {
        if inputs_done {
            order.push(index);
        } else if !core::mem::replace(&mut seen[index], true) {
            pending.push((index, true));
            pending.extend(
                nodes[index]
                    .inputs
                    .iter()
                    .rev()
                    .filter_map(|id| Some((producers[id.index()]?, false))),
            );
        }
    }
    reorder(graph, &order);
}

pub enum Conflict {
    /// This node, which would have to come first, depends on the other.
    Cycle(NodeId),
    TooFar(NodeId),
}

/// A valid order that is mended as constraints are added, by Pearce and Kelly's method.
pub struct Schedule {
    place: ByNode<usize>,
    later: ByNode<Vec<NodeId>>,
    earlier: ByNode<Vec<NodeId>>,
    /// What to undo: constraints, and the places that nodes had.
    added: Vec<(NodeId, NodeId)>,
    moved: Vec<(NodeId, usize)>,
}

impl Schedule {
    /// A constraint that would move more nodes than this is refused, which keeps planning linear.
    const MOST_MOVED: usize = 1024;

    pub fn new(graph: &Graph) -> Self {
        let count = graph.nodes.len();
        let producers = graph.producers();
        let mut schedule = Self {
            place: (0..count).collect(),
            later: vec![Vec::new(); count].into(),
            earlier: vec![Vec::new(); count].into(),
            added: Vec::new(),
            moved: Vec::new(),
        };
        for (index, node) in graph.nodes.iter_enumerated() {
            node.inputs
                .iter()
                .filter_map(|id| producers[id.index()])
                .for_each(|producer| schedule.link(producer, index));
        }
        schedule.commit();
        schedule
    }

    fn link(&mut self, first: NodeId, second: NodeId) {
        self.later[first].push(second);
        self.earlier[second].push(first);
        self.added.push((first, second));
    }

    /// The nodes reachable from `start` without leaving a range of places, in their order.
    fn reachable(
        &self,
        start: NodeId,
        edges: &ByNode<Vec<NodeId>>,
        places: &Range<usize>,
    ) -> Option<Vec<NodeId>> {
        let (mut found, mut pending) = (hashbrown::HashSet::<NodeId>::from([start]), vec![start]);
        while let Some(node) = pending.pop() {
            pending.extend(
                edges[node]
                    .iter()
                    .filter(|&&next| places.contains(&self.place[next]) && found.insert(next)),
            );
            if found.len() > Self::MOST_MOVED {
                return None;
            }
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable_by_key(|&node| self.place[node]);
        Some(found)
    }

    pub fn require(&mut self, first: NodeId, second: NodeId) -> Result<(), Conflict> {
        if self.place[first] > self.place[second] {
            let between = self.place[second]..self.place[first] + 1;
            let delayed =
                self.reachable(second, &self.later, &between).ok_or(Conflict::TooFar(first))?;
            if delayed.contains(&first) {
                return Err(Conflict::Cycle(first));
            }
            let hastened =
                self.reachable(first, &self.earlier, &between).ok_or(Conflict::TooFar(first))?;
            let nodes = [hastened, delayed].concat();
            let mut places: Vec<_> = nodes.iter().map(|&node| self.place[node]).collect();
            places.sort_unstable();
            for (node, place) in nodes.into_iter().zip(places) {
                self.moved.push((node, core::mem::replace(&mut self.place[node], place)));
            }
        }
        self.link(first, second);
        Ok(())
    }

    pub fn commit(&mut self) {
        self.added.clear();
        self.moved.clear();
    }

    /// Takes back every constraint since the last commit.
    pub fn undo(&mut self) {
        while let Some((first, second)) = self.added.pop() {
            self.later[first].pop();
            self.earlier[second].pop();
        }
        while let Some((node, place)) = self.moved.pop() {
            self.place[node] = place;
        }
    }

    pub fn order(&self) -> Vec<NodeId> {
        let mut order: Vec<_> = self.place.keys().collect();
        order.compact_sort_by_key(|&node| self.place[node]);
        order
    }
}
