//! Folds a large graph by its ops' scopes and names, so that each layer is one box that opens.

use super::layout::{Draft, lay_out, source};
use crate::answer::{BoxKind, NodeBox, Picture};
use std::collections::{BTreeMap, BTreeSet};
use tilescope_core::diagnostic::counted;

/// A graph of more boxes than this is folded, and its constants are tucked away.
const MOST_UNFOLDED: usize = 28;
const DEEPEST: usize = 16;

/// For each name: its group, which is the part up to the first slash after `from`. A group that
/// holds most of the names gives way to the groups within it.
pub fn groups<'a>(names: &'a [String], from: usize) -> Vec<Option<&'a str>> {
    let child = |name: &'a str, from: usize| {
        let (end, _) =
            name.get(from..)?.char_indices().skip(1).find(|&(_, letter)| letter == '/')?;
        Some(&name[..from + end])
    };
    let sizes = |groups: &[Option<&'a str>]| {
        let mut sizes = BTreeMap::<_, usize>::new();
        groups.iter().flatten().for_each(|&group| *sizes.entry(group).or_default() += 1);
        sizes
    };
    let mut groups: Vec<_> = names.iter().map(|name| child(name, from)).collect();
    for _ in 0..DEEPEST {
        let Some((large, size)) =
            sizes(&groups).into_iter().find(|&(_, size)| 2 * size > names.len())
        else {
            break;
        };
        let within = |(name, &group): (&'a String, &Option<&'a str>)| {
            if group == Some(large) { child(name, large.len()) } else { group }
        };
        let finer: Vec<_> = names.iter().zip(&groups).map(within).collect();
        if size < names.len() && sizes(&finer).len() < sizes(&groups).len() {
            break;
        }
        groups = finer;
    }
    let sizes = sizes(&groups);
    groups.into_iter().map(|group| group.filter(|group| sizes[group] > 1)).collect()
}

pub fn fold(
    mut drafts: Vec<Draft>,
    outputs: BTreeSet<&String>,
    toggled: &BTreeSet<String>,
) -> Picture {
    if drafts.len() <= MOST_UNFOLDED {
        return lay_out(drafts, outputs);
    }
    let is_output =
        |draft: &Draft| draft.drawn.results.iter().any(|(name, _)| outputs.contains(name));
    let tucked = drafts.extract_if(.., |draft| draft.is_constant && !is_output(draft)).count();
    Picture { tucked, ..level(drafts, 0, &outputs, toggled) }
}

fn level(
    drafts: Vec<Draft>,
    from: usize,
    outputs: &BTreeSet<&String>,
    toggled: &BTreeSet<String>,
) -> Picture {
    let names: Vec<_> = drafts.iter().map(Draft::path).collect();
    let groups: Vec<_> =
        groups(&names, from).into_iter().map(|group| group.map(String::from)).collect();
    let mut readers = BTreeMap::<String, BTreeSet<&Option<String>>>::new();
    for (draft, group) in drafts.iter().zip(&groups) {
        draft
            .reads
            .iter()
            .for_each(|name| _ = readers.entry(name.clone()).or_default().insert(group));
    }
    let labels: BTreeMap<_, _> =
        drafts.iter().flat_map(|draft| draft.drawn.results.clone()).collect();

    let mut boxes = Vec::new();
    let mut members = BTreeMap::<_, (usize, Vec<Draft>)>::new();
    for (draft, group) in drafts.into_iter().zip(&groups) {
        match group {
            None => boxes.push(draft),
            Some(_) => {
                let place = || (boxes.len(), Vec::new());
                let (place, own) = members.entry(group).or_insert_with(place);
                boxes.resize_with(boxes.len().max(*place + 1), Draft::default);
                own.push(draft);
            }
        }
    }
    for (group, (place, mut own)) in members {
        let name = group.clone().unwrap_or_default();
        let made: Vec<_> = own.iter().flat_map(|draft| draft.drawn.results.clone()).collect();
        let mut seen: BTreeSet<_> = made.iter().map(|(name, _)| name).collect();
        let reads = own
            .iter()
            .flat_map(|draft| &draft.reads)
            .filter(|read| labels.contains_key(*read) && seen.insert(read));
        let reads: Vec<_> = reads.cloned().collect();
        let leaves = |name: &String| {
            outputs.contains(name)
                || readers.get(name).is_some_and(|own| own.iter().any(|&other| other != group))
        };
        let results: Vec<_> = made.iter().filter(|(name, _)| leaves(name)).cloned().collect();
        let is_open = toggled.contains(&name);
        let drawn = NodeBox {
            origin: name.clone(),
            title: name[from..].trim_start_matches('/').into(),
            caption: counted(
                own.iter().filter(|draft| draft.drawn.kind == BoxKind::Op).count(),
                "op",
            ),
            is_open: Some(is_open),
            members: own
                .iter()
                .flat_map(|draft| [draft.drawn.name.clone(), draft.drawn.title.clone()])
                .collect(),
            ports: vec![(String::new(), true); reads.len()],
            results,
            name,
            ..NodeBox::default()
        };
        let mut panels = Vec::new();
        if is_open {
            for draft in &mut own {
                let path = draft.path();
                let text = if draft.drawn.kind == BoxKind::Op {
                    &mut draft.drawn.caption
                } else {
                    &mut draft.drawn.title
                };
                *text = path[drawn.name.len()..].trim_start_matches('/').into();
            }
            let entry = |read: &String| {
                let mut entry = source(BoxKind::Input, read, labels[read].clone());
                entry.drawn.is_editable = false;
                entry.drawn.name = read.replace('/', "∕");
                entry
            };
            own.splice(..0, reads.iter().map(entry));
            let inner = level(
                own,
                drawn.name.len(),
                &drawn.results.iter().map(|(name, _)| name).collect(),
                toggled,
            );
            panels.push((String::new(), inner));
        }
        boxes[place] = Draft { drawn, reads, panels, ..Draft::default() };
    }
    lay_out(boxes, outputs.clone())
}
