//! Searches for the splits of products.
//!
//! Products that are alike, such as those of each layer, change together, and so may a product and
//! the next. A trial changes several such groups that are far apart, and judges each by the cycles
//! of the ops that it touches.

use super::outcome::{Improvement, Outcome};
use crate::graph::{Graph, Likeness, Planner};
use crate::prelude::*;
use crate::session::{Choices, Compiled, Options};
use crate::tiles::{Memo, ProductSplit};
use alloc::collections::{BTreeMap, BTreeSet};
use hashbrown::HashMap;
use rand_core::Rng;
use rand_pcg::Pcg32;

/// Products that are alike, and have like neighbours.
struct Group {
    first: NodeId,
    names: BTreeSet<String>,
    /// Their nodes, and those that follow them as far as the next products.
    zone: BTreeSet<NodeId>,
    /// The groups of those next products.
    next: Vec<usize>,
    candidates: Arc<[ProductSplit]>,
    /// How many candidates have been tried in their order.
    tried: usize,
    first_label: String,
    gain: i64,
}

/// Groups, each with a new split.
type Move = Vec<(usize, ProductSplit)>;

pub struct Splits {
    /// With the whole table of the best plan.
    options: Options,
    random: Pcg32,
    groups: Vec<Group>,
}

/// The nodes that a product's layout reaches, itself included.
fn zone_of(graph: &Graph, consumers: &[Vec<(NodeId, usize)>], product: NodeId) -> BTreeSet<NodeId> {
    /// A residual stream would otherwise tie all layers together.
    const MOST_NODES: usize = 24;
    let mut zone = BTreeSet::from([product]);
    let mut pending = alloc::collections::VecDeque::from([product]);
    while let Some(node) = pending.pop_front().filter(|_| zone.len() < MOST_NODES) {
        for &(reader, _) in graph.nodes[node].outputs.iter().flat_map(|id| &consumers[id.index()]) {
            if zone.insert(reader) && graph.nodes[reader].op.planner() != Some(Planner::Product) {
                pending.push_back(reader);
            }
        }
    }
    zone
}

fn groups(start: &Outcome, table: &Choices) -> Vec<Group> {
    let graph = &start.compiled.graph;
    let consumers = graph.consumers();
    // Products that share their steps are only as fast as the slowest, so they change together.
    let hosts: HashMap<_, _> =
        start.compiled.guests.iter().map(|own| (own.node, own.host)).collect();
    let host = |node: NodeId| hosts.get(&node).copied().unwrap_or(node);
    let kind = |node: NodeId| Likeness::of(graph, &graph.nodes[node]);
    let mut numbers = HashMap::<Vec<Likeness>, usize>::new();
    let mut group_of = BTreeMap::<&str, usize>::new();
    let mut groups = Vec::<Group>::new();
    for decision in start.compiled.plan.decisions.iter().filter(|own| own.candidates.len() > 1) {
        let Some(owner) = decision.owner else { continue };
        let node = &graph.nodes[owner];
        let name = node.choice_name();
        if table.get(name).is_none_or(|choice| choice.split.is_none()) {
            continue;
        }
        let zone = zone_of(graph, &consumers, owner);
        let around = zone_of(graph, &consumers, host(owner)).into_iter().take(4);
        let key = around.chain([owner]).map(kind).collect();
        let number =
            *group_of.entry(name).or_insert_with(|| *numbers.entry(key).or_insert(groups.len()));
        if number == groups.len() {
            let (names, zone, next, tried, gain) = Default::default();
            let candidates = decision.candidates.clone();
            let first_label = decision.choices[0].label.clone();
            groups.push(Group {
                first: owner,
                names,
                zone,
                next,
                candidates,
                tried,
                first_label,
                gain,
            });
        }
        groups[number].names.insert(name.into());
        groups[number].zone.extend(zone.into_iter().chain([host(owner)]));
    }
    for (number, group) in groups.iter_mut().enumerate() {
        let reached =
            group.zone.iter().filter_map(|&node| group_of.get(graph.nodes[node].choice_name()));
        group.next = BTreeSet::from_iter(reached.copied().filter(|&other| other != number))
            .into_iter()
            .collect();
    }
    groups
}

impl Splits {
    pub fn new(start: &Outcome, options: &Options) -> Self {
        let options = Options { choices: start.compiled.choices(), ..options.clone() };
        let groups = groups(start, &options.choices);
        Self { random: Pcg32::new(options.seed, 0), options, groups }
    }

    pub fn has_work(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn split_of(&self, name: &str) -> Option<ProductSplit> {
        self.options.choices.get(name)?.split
    }

    pub fn improvements(&self, best: &Outcome) -> impl Iterator<Item = Improvement> {
        self.groups.iter().filter_map(|group| {
            let after = best.strategy(group.first)?.choices[0].label.clone();
            let names = group.names.iter().cloned().collect();
            let before = group.first_label.clone();
            (after != before).then_some(Improvement { names, before, after, gain: group.gain })
        })
    }

    fn below(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }

    /// The next in the planner's order, or any, though more often an early one.
    fn candidate(&mut self, group: usize) -> ProductSplit {
        let count = self.groups[group].candidates.len();
        let index = if self.below(2) == 0 {
            self.groups[group].tried += 1;
            self.groups[group].tried % count
        } else {
            let most = self.below(count) + 1;
            self.below(most)
        };
        self.groups[group].candidates[index]
    }

    /// A new split for a group, and perhaps for the next one that cuts the tensor between them alike.
    fn propose(&mut self, group: usize) -> Move {
        let split = self.candidate(group);
        let mut changes = vec![(group, split)];
        let count = self.groups[group].next.len();
        if count > 0 && self.below(3) == 0 {
            let pick = self.below(count);
            let next = self.groups[group].next[pick];
            let lines_up = |other: &&ProductSplit| (other.m, other.field) == (split.m, split.field);
            changes.extend(
                self.groups[next].candidates.iter().find(lines_up).map(|&other| (next, other)),
            );
        }
        changes
    }

    fn zone(&self, changes: &Move) -> BTreeSet<NodeId> {
        changes.iter().flat_map(|&(group, _)| &self.groups[group].zone).copied().collect()
    }

    fn plan(&self, graph: &Graph, rankings: &Memo, moves: &[Move]) -> Option<(Options, Outcome)> {
        let mut options = self.options.clone();
        for &(group, split) in moves.iter().flatten() {
            for name in &self.groups[group].names {
                options.choices.get_mut(name)?.split = Some(split);
            }
        }
        let compiled = Compiled::as_chosen(graph.clone(), &options, rankings).ok()?;
        Some((options, Outcome::of(compiled)))
    }

    fn gain(&self, changes: &Move, best: &Outcome, outcome: &Outcome) -> i64 {
        let gain = |node: NodeId| best.by_node[node] as i64 - outcome.by_node[node] as i64;
        self.zone(changes).into_iter().map(gain).sum()
    }

    /// Makes one trial, and gives its plan if that is better.
    pub fn try_once(&mut self, graph: &Graph, rankings: &Memo, best: &Outcome) -> Option<Outcome> {
        let mut waiting: Vec<_> = (0..self.groups.len()).collect();
        let mut touched = BTreeSet::new();
        let mut moves = Vec::new();
        while !waiting.is_empty() {
            let pick = self.below(waiting.len());
            let group = waiting.swap_remove(pick);
            if !self.groups[group].zone.is_disjoint(&touched) {
                continue;
            }
            let changes = self.propose(group);
            let mut zone = self.zone(&changes);
            if zone.is_disjoint(&touched) {
                touched.append(&mut zone);
                moves.push(changes);
            }
        }
        let trial = self.plan(graph, rankings, &moves)?;
        let tried = moves.len();
        moves.retain(|changes| self.gain(changes, best, &trial.1) > 0);
        let kept = match moves.len() {
            0 => None,
            count if count == tried => Some(trial),
            _ => self.plan(graph, rankings, &moves),
        };
        let (options, outcome) = kept.filter(|(_, outcome)| outcome.beats(best))?;
        for changes in &moves {
            let gain = self.gain(changes, best, &outcome);
            let share = gain / changes.len() as i64;
            changes.iter().for_each(|&(group, _)| self.groups[group].gain += share);
            self.groups[changes[0].0].gain += gain % changes.len() as i64;
        }
        self.options = options;
        Some(outcome)
    }
}
