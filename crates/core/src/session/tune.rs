//! Searches for the splits that make a whole program fastest.
//!
//! A planner sees one op, and only guesses where its operands lie. Here each trial is a whole plan.
//! Products that are alike, such as those of each layer, change together, and so may a product and
//! the next. A trial changes several such groups that are far apart, and judges each by the cycles
//! of the ops that it touches.

use super::Compiled;
use super::options::{Choices, Options};
use crate::graph::{Graph, Likeness, Node, Planner};
use crate::prelude::*;
use crate::tiles::{Decision, Memo, ProductSplit, Timeline};
use alloc::collections::{BTreeMap, BTreeSet};
use hashbrown::HashMap;
use rand_core::Rng;
use rand_pcg::Pcg32;

/// Products that are alike, and have like neighbours.
struct Group {
    first: usize,
    names: BTreeSet<String>,
    /// Their nodes, and those that follow them as far as the next products.
    zone: BTreeSet<usize>,
    /// The groups of those next products.
    next: Vec<usize>,
    candidates: Arc<[ProductSplit]>,
    /// How many candidates have been tried in their order.
    tried: usize,
    first_label: String,
    gain: i64,
}

/// What a search has changed for some nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Improvement {
    pub names: Vec<String>,
    pub before: String,
    pub after: String,
    /// In cycles, at the time. Two groups that changed together share their gain.
    pub gain: i64,
}

/// Groups, each with a new split.
type Move = Vec<(usize, ProductSplit)>;

pub struct Tuner {
    graph: Graph,
    /// With the whole table of the best plan.
    options: Options,
    /// The options' own choices, and the splits of any products that were planned more tightly to fit.
    given: Choices,
    rankings: Memo,
    random: Pcg32,
    groups: Vec<Group>,
    best: Outcome,
    pub first_cycles: u64,
    pub trials: usize,
}

struct Outcome {
    compiled: Compiled,
    cycles: u64,
    by_node: Vec<u64>,
}

impl Outcome {
    fn of(compiled: Compiled) -> Self {
        let tally = compiled.plan.assumed_tally();
        let timeline = Timeline::new(&compiled.plan, &tally);
        let mut by_node = vec![0; compiled.graph.nodes.len()];
        for (node, cost) in timeline.by_op() {
            by_node.get_mut(node).into_iter().for_each(|cycles| *cycles = cost.cycles);
        }
        Self { cycles: timeline.cycles.total(), by_node, compiled }
    }

    fn strategy(&self, node: usize) -> Option<&Decision> {
        self.compiled.plan.decisions.iter().find(|own| own.owner == node && !own.choices.is_empty())
    }

    /// It must fit, or need no more than one that does not.
    fn beats(&self, other: &Self) -> bool {
        let has_room = self.compiled.plan.fits()
            || self.compiled.needed_bytes() <= other.compiled.needed_bytes();
        self.cycles < other.cycles && has_room
    }
}

/// The nodes that a product's layout reaches, itself included.
fn zone_of(graph: &Graph, consumers: &[Vec<(usize, usize)>], product: usize) -> BTreeSet<usize> {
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
    let kind = |node: &Node| Likeness::of(graph, node);
    let mut numbers = HashMap::<Vec<Likeness>, usize>::new();
    let mut group_of = BTreeMap::<&str, usize>::new();
    let mut groups = Vec::<Group>::new();
    for decision in start.compiled.plan.decisions.iter().filter(|own| own.candidates.len() > 1) {
        let node = &graph.nodes[decision.owner];
        let name = node.choice_name();
        if table.get(name).is_none_or(|choice| choice.split.is_none()) {
            continue;
        }
        let zone = zone_of(graph, &consumers, decision.owner);
        let key = zone.iter().take(4).map(|&node| kind(&graph.nodes[node])).collect();
        let number =
            *group_of.entry(name).or_insert_with(|| *numbers.entry(key).or_insert(groups.len()));
        if number == groups.len() {
            let (names, zone, next, tried, gain) = Default::default();
            let candidates = decision.candidates.clone();
            let first_label = decision.choices[0].label.clone();
            groups.push(Group {
                first: decision.owner,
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
        groups[number].zone.extend(zone);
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

impl Tuner {
    /// Takes a graph from [`rewrite`](super::rewrite), and starts from the planners' choices and the options' own.
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        let graph = graph.flattened();
        let mut rankings = Memo::default();
        let best = Outcome::of(Compiled::fitted(&graph, options, &rankings)?);
        rankings.is_hasty = true;
        let table = best.compiled.choices();
        let mut given = options.choices.clone();
        for name in &best.compiled.tightened {
            given.entry(name.clone()).or_default().split =
                table.get(name).and_then(|own| own.split);
        }
        let options = Options { choices: table, ..options.clone() };
        let groups = groups(&best, &options.choices);
        let random = Pcg32::new(options.seed, 0);
        Ok(Self {
            graph,
            options,
            given,
            rankings,
            random,
            groups,
            first_cycles: best.cycles,
            best,
            trials: 0,
        })
    }

    /// Whether there is anything to choose.
    pub fn has_work(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn cycles(&self) -> u64 {
        self.best.cycles
    }

    /// What gives the best plan so far. All that the search has not changed is left to the planners.
    pub fn choices(&self) -> Choices {
        let mut choices = self.given.clone();
        for name in self.improvements().into_iter().flat_map(|own| own.names) {
            let split = self.options.choices[&name].split;
            choices.entry(name).or_default().split = split;
        }
        choices
    }

    /// The largest gain first.
    pub fn improvements(&self) -> Vec<Improvement> {
        let improvement = |group: &Group| {
            let after = self.best.strategy(group.first)?.choices[0].label.clone();
            let names = group.names.iter().cloned().collect();
            let before = group.first_label.clone();
            (after != before).then_some(Improvement { names, before, after, gain: group.gain })
        };
        let mut all: Vec<_> = self.groups.iter().filter_map(improvement).collect();
        all.sort_by_key(|own| core::cmp::Reverse(own.gain));
        all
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

    fn zone(&self, changes: &Move) -> BTreeSet<usize> {
        changes.iter().flat_map(|&(group, _)| &self.groups[group].zone).copied().collect()
    }

    fn plan(&self, moves: &[Move]) -> Option<(Options, Outcome)> {
        let mut options = self.options.clone();
        for &(group, split) in moves.iter().flatten() {
            for name in &self.groups[group].names {
                options.choices.get_mut(name)?.split = Some(split);
            }
        }
        let compiled = Compiled::as_chosen(self.graph.clone(), &options, &self.rankings).ok()?;
        Some((options, Outcome::of(compiled)))
    }

    fn gain(&self, changes: &Move, outcome: &Outcome) -> i64 {
        let gain = |node: usize| self.best.by_node[node] as i64 - outcome.by_node[node] as i64;
        self.zone(changes).into_iter().map(gain).sum()
    }

    /// Makes one trial, and says whether that found a better plan.
    pub fn try_once(&mut self) -> bool {
        self.trials += 1;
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
        let Some(trial) = self.plan(&moves) else { return false };
        let tried = moves.len();
        moves.retain(|changes| self.gain(changes, &trial.1) > 0);
        let kept = match moves.len() {
            0 => None,
            count if count == tried => Some(trial),
            _ => self.plan(&moves),
        };
        let Some((options, outcome)) = kept.filter(|(_, outcome)| outcome.beats(&self.best)) else {
            return false;
        };
        for changes in &moves {
            let gain = self.gain(changes, &outcome);
            let share = gain / changes.len() as i64;
            changes.iter().for_each(|&(group, _)| self.groups[group].gain += share);
            self.groups[changes[0].0].gain += gain % changes.len() as i64;
        }
        self.options = options;
        self.best = outcome;
        true
    }
}
