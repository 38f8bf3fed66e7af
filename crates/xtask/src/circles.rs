//! Finds the files that import themselves through others.
//!
//! A file imports another if it names an item that is defined there. Declaring a module is no
//! import, and nor is a re-export, which is followed to the item's own file.

use anyhow::{Context, Result, ensure};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::visit::Visit;
use syn::{Item, ItemUse, UseTree, Visibility};

/// The parts of a path, such as `crate`, `graph` and `Node`.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
    defined: BTreeSet<String>,
    imports: BTreeMap<String, Name>,
    globs: Vec<Name>,
    named: BTreeSet<Name>,
}

#[derive(Clone, Copy)]
enum Found {
    Module(usize),
    ItemOf(usize),
}

impl Module {
    fn import(&mut self, tree: &UseTree, mut path: Name, is_export: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path, is_export);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|own| self.import(own, path.clone(), is_export));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(own) => (&own.ident, None),
            UseTree::Rename(own) => (&own.ident, Some(own.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        // A trait is used without being named again.
        self.named.extend((!is_export).then(|| path.clone()));
        self.imports.extend(alias.or(path.last().cloned()).map(|alias| (alias, path)));
    }

    /// Reads tokens, and not syntax, so as to see inside macros.
    fn note_names(&mut self, tokens: TokenStream) {
        let mut path = Name::new();
        let mut marks = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => marks.push(mark.as_char()),
                TokenTree::Ident(word) => {
                    if marks != "::" {
                        self.named.insert(std::mem::take(&mut path));
                    }
                    path.extend((marks != ".").then(|| word.to_string()));
                    marks.clear();
                }
                TokenTree::Group(group) => {
                    self.note_names(group.stream());
                    marks.clear();
                }
                TokenTree::Literal(_) => marks.clear(),
            }
        }
        self.named.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&item.tree, Name::new(), !matches!(item.vis, Visibility::Inherited));
    }
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(own) => Some(&own.ident),
        Item::Enum(own) => Some(&own.ident),
        Item::Fn(own) => Some(&own.sig.ident),
        Item::Macro(own) => own.ident.as_ref(),
        Item::Static(own) => Some(&own.ident),
        Item::Struct(own) => Some(&own.ident),
        Item::Trait(own) => Some(&own.ident),
        Item::Type(own) => Some(&own.ident),
        _ => None,
    }
}

/// Its root is the first module.
#[derive(Default)]
struct Crate(Vec<Module>);

impl Crate {
    fn read(&mut self, file: &Path, folder: &Path, parent: Option<usize>) -> Result<usize> {
        let parse = || anyhow::Ok(syn::parse_file(&std::fs::read_to_string(file)?)?);
        let items = parse().with_context(|| format!("reading {}", file.display()))?.items;
        self.add(&items, file, folder, parent)
    }

    fn add(
        &mut self,
        items: &[Item],
        file: &Path,
        folder: &Path,
        parent: Option<usize>,
    ) -> Result<usize> {
        let id = self.0.len();
        self.0.push(Module { file: file.into(), parent, ..Module::default() });
        for item in items {
            let Item::Mod(child) = item else {
                let module = &mut self.0[id];
                module.visit_item(item);
                module.defined.extend(defined_name(item).map(ToString::to_string));
                if !matches!(item, Item::Use(_)) {
                    module.note_names(item.to_token_stream());
                }
                continue;
            };
            let name = child.ident.to_string();
            let inner = folder.join(&name);
            let flat = inner.with_extension("rs");
            let added = match &child.content {
                Some((_, items)) => self.add(items, file, &inner, Some(id)),
                None if flat.is_file() => self.read(&flat, &inner, Some(id)),
                None => self.read(&inner.join("mod.rs"), &inner, Some(id)),
            };
            self.0[id].children.insert(name, added?);
        }
        Ok(id)
    }

    /// Nothing, if it is of another crate. `open` holds the lookups under way, as globs may be mutual.
    fn resolve<'a>(
        &'a self,
        from: usize,
        path: &'a [String],
        open: &mut Vec<(usize, &'a str)>,
    ) -> Option<Found> {
        let mut found = Found::Module(from);
        for (index, name) in path.iter().enumerate() {
            let Found::Module(id) = found else { break };
            let module = &self.0[id];
            let is_defined = module.defined.contains(name);
            found = match name.as_str() {
                "crate" => Found::Module(0),
                "self" => found,
                "super" => Found::Module(module.parent?),
                _ if is_defined && index + 1 == path.len() => Found::ItemOf(id),
                _ if module.children.contains_key(name) => {
                    let function = (index + 1 == path.len()).then(|| self.imported(id, name, open));
                    function.flatten().unwrap_or(Found::Module(module.children[name]))
                }
                _ if is_defined => Found::ItemOf(id),
                _ => self.imported(id, name, open)?,
            };
        }
        Some(found)
    }

    fn imported<'a>(
        &'a self,
        id: usize,
        name: &'a String,
        open: &mut Vec<(usize, &'a str)>,
    ) -> Option<Found> {
        if open.contains(&(id, name)) {
            return None;
        }
        open.push((id, name));
        let module = &self.0[id];
        let found = match module.imports.get(name) {
            Some(path) => self.resolve(id, path, open),
            None => module.globs.iter().find_map(|glob| match self.resolve(id, glob, open)? {
                Found::Module(other) => self.resolve(other, std::slice::from_ref(name), open),
                Found::ItemOf(_) => None,
            }),
        };
        open.pop();
        found
    }

    /// Each edge has the names that make it.
    fn imports(&self) -> DiGraphMap<&Path, BTreeSet<String>> {
        let mut graph = DiGraphMap::new();
        for (id, module) in self.0.iter().enumerate() {
            let from = graph.add_node(module.file.as_path());
            for name in &module.named {
                let Some(Found::ItemOf(owner)) = self.resolve(id, name, &mut Vec::new()) else {
                    continue;
                };
                let to = self.0[owner].file.as_path();
                if to != from {
                    let mut names: BTreeSet<_> = graph.remove_edge(from, to).unwrap_or_default();
                    let is_module = |part: &&String| part.starts_with(char::is_lowercase);
                    let item = name.iter().find(|part| !is_module(part)).or(name.last());
                    names.extend(item.cloned());
                    graph.add_edge(from, to, names);
                }
            }
        }
        graph
    }
}

/// The imports that make up each circle of the crate that has this root.
fn circles(root: &Path) -> Result<Vec<String>> {
    let folder = root.with_file_name("");
    let mut modules = Crate::default();
    modules.read(root, &folder, None)?;
    let graph = modules.imports();
    ensure!(
        graph.node_count() == 1 || graph.edge_count() > 0,
        "no import was found between the files of {}",
        root.display()
    );
    let short = |file: &Path| file.strip_prefix(&folder).unwrap_or(file).display().to_string();
    let describe = |files: Vec<&Path>| {
        let within = graph.all_edges().filter(|(a, b, _)| files.contains(a) && files.contains(b));
        let lines: BTreeSet<_> = within
            .map(|(a, b, names)| format!("\n  {} -> {}: {names:?}", short(a), short(b)))
            .collect();
        format!("{} files under {}{}", files.len(), folder.display(), String::from_iter(lines))
    };
    let counts = |files: &Vec<&Path>| files.len() > 1;
    Ok(tarjan_scc(&graph).into_iter().filter(counts).map(describe).collect())
}

pub fn refuse(workspace: &Path) -> Result<()> {
    let mut folders = vec![workspace.join("web"), workspace.join("fuzz")];
    for entry in workspace.join("crates").read_dir()? {
        folders.push(entry?.path());
    }
    let mut found = Vec::new();
    for folder in folders {
        let roots =
            ["src/lib.rs", "src/main.rs", "src/command/main.rs"].map(|own| folder.join(own));
        ensure!(roots.iter().any(|root| root.is_file()), "{} has no root", folder.display());
        for root in roots.iter().filter(|root| root.is_file()) {
            found.extend(circles(root)?);
        }
    }
    ensure!(found.is_empty(), "these files import each other:\n{}", found.join("\n"));
    Ok(())
}

#[test]
fn a_circle_is_found_through_exports_globs_and_macros() {
    let with = |last: &str| {
        let shell = xshell::Shell::new().unwrap();
        let folder = shell.create_temp_dir().unwrap();
        let files = [
            ("lib.rs", "mod a; mod b; pub use a::A; pub use b::*;"),
            ("a.rs", "use crate::B; pub struct A(B);"),
            ("b/mod.rs", "mod c; pub use c::C as B;"),
            ("b/c.rs", last),
        ];
        for (name, text) in files {
            shell.write_file(folder.path().join(name), text).unwrap();
        }
        circles(&folder.path().join("lib.rs")).unwrap()
    };
    assert!(with("pub struct C; fn f(c: C) { c.A }").is_empty());
    for closing in ["use crate::A;", "use crate::*; fn f(_: A) {}", "m! { super::super::a::A }"] {
        let found = with(&format!("pub struct C; {closing}"));
        assert!(found.len() == 1 && found[0].contains("c.rs -> a.rs"), "{closing}: {found:?}");
    }
}
