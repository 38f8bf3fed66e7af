//! The public names, against those recorded in `tests/promises`. `UPDATE=1` adds new ones, and never drops one.

use quote::ToTokens;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use syn::{Attribute, ImplItem, Item, TraitItem, UseTree, Visibility};
use tilescope::Settings;

fn hold(name: &str, current: impl IntoIterator<Item = String>) {
    let (path, current) = (
        crate::repository().join(format!("tests/promises/{name}.txt")),
        BTreeSet::from_iter(current),
    );
    let promised: BTreeSet<_> =
        std::fs::read_to_string(&path).unwrap_or_default().lines().map(String::from).collect();
    assert!(
        promised.is_subset(&current),
        "these were promised: {:#?}",
        Vec::from_iter(promised.difference(&current))
    );
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(
            path,
            current.into_iter().map(|line| line + "\n").collect::<String>(),
        )
        .unwrap();
    }
    assert!(
        current.is_subset(&promised),
        "to promise these, run with UPDATE=1: {:#?}",
        Vec::from_iter(current.difference(&promised))
    );
}

fn read(path: &str) -> String {
    std::fs::read_to_string(crate::repository().join(path)).unwrap()
}

/// Of a module, which is a folder or a file.
fn items_under(path: &Path) -> Vec<Item> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| items_under(&entry.unwrap().path())).collect(),
        Err(_) => {
            syn::parse_file(&std::fs::read_to_string(path.with_extension("rs")).unwrap())
                .unwrap()
                .items
        }
    }
}

fn text(tokens: &impl ToTokens) -> String {
    let tight = [
        (" :: ", "::"),
        (" < ", "<"),
        (" >", ">"),
        (" ,", ","),
        (" :", ":"),
        ("& ", "&"),
        (" (", "("),
        (",)", ")"),
    ];
    tight.iter().fold(tokens.to_token_stream().to_string(), |text, (loose, tight)| {
        text.replace(loose, tight)
    })
}

fn is_shown(attributes: &[Attribute]) -> bool {
    attributes.iter().all(|attribute| text(&attribute.meta) != "doc(hidden)")
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && is_shown(attributes)
}

/// What an item promises, if its name is wanted.
fn describe(item: &Item, is_wanted: &dyn Fn(String) -> bool) -> Vec<String> {
    let head = |kind: &str, name: &syn::Ident, attributes: &[Attribute]| -> Vec<String> {
        let marks = attributes.iter().map(|attribute| text(&attribute.meta));
        let traits = marks
            .filter_map(|mark| {
                Some(mark.strip_prefix("derive(")?.trim_end_matches(')').to_string())
            })
            .collect::<Vec<_>>()
            .join(", ");
        traits
            .split(", ")
            .filter(|own| !own.is_empty())
            .map(|own| format!("{name}: {own}"))
            .chain([format!("{kind} {name}")])
            .collect()
    };
    match item {
        Item::Struct(own)
            if is_public(&own.vis, &own.attrs) && is_wanted(own.ident.to_string()) =>
        {
            let fields = own.fields.iter().filter(|field| is_public(&field.vis, &field.attrs));
            let fields = fields
                .map(|field| format!("{}.{}: {}", own.ident, text(&field.ident), text(&field.ty)));
            fields.chain(head("struct", &own.ident, &own.attrs)).collect()
        }
        Item::Enum(own) if is_public(&own.vis, &own.attrs) && is_wanted(own.ident.to_string()) => {
            let variants = own.variants.iter().map(|variant| {
                format!("{}::{}{}", own.ident, variant.ident, text(&variant.fields))
            });
            variants.chain(head("enum", &own.ident, &own.attrs)).collect()
        }
        Item::Trait(own) if is_wanted(own.ident.to_string()) => {
            let methods = own.items.iter().filter_map(|item| {
                if let TraitItem::Fn(method) = item { Some(method) } else { None }
            });
            let line = |method: &syn::TraitItemFn| {
                format!(
                    "{}: {}{}",
                    own.ident,
                    text(&method.sig),
                    if method.default.is_some() { " {}" } else { ";" }
                )
            };
            methods.filter(|method| is_shown(&method.attrs)).map(line).collect()
        }
        Item::Fn(own)
            if is_public(&own.vis, &own.attrs) && is_wanted(own.sig.ident.to_string()) =>
        {
            vec![text(&own.sig)]
        }
        Item::Type(own) if is_public(&own.vis, &own.attrs) && is_wanted(own.ident.to_string()) => {
            vec![format!("type {} = {}", own.ident, text(&own.ty))]
        }
        Item::Impl(own)
            if is_wanted(text(&own.self_ty).replace("<'_>", "").replace("<'a>", "")) =>
        {
            let members = own.items.iter().filter_map(|item| match item {
                ImplItem::Fn(method) if is_public(&method.vis, &method.attrs) => {
                    Some(text(&method.sig))
                }
                ImplItem::Const(value) if is_public(&value.vis, &value.attrs) => {
                    Some(format!("const {}: {}", value.ident, text(&value.ty)))
                }
                _ => None,
            });
            members
                .chain(own.trait_.iter().map(|(_, path, _)| text(path)))
                .map(|member| format!("{}: {member}", text(&own.self_ty)))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn paths(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => {
            paths(&path.tree).into_iter().map(|rest| format!("{}::{rest}", path.ident)).collect()
        }
        UseTree::Group(group) => group.items.iter().flat_map(paths).collect(),
        other => vec![text(other)],
    }
}

fn exports(items: &[Item], module: &str) -> Vec<String> {
    let sources = |folder: &str| items_under(&crate::repository().join("crates").join(folder));
    let all_of =
        |file: &str| sources(file).iter().flat_map(|item| describe(item, &|_| true)).collect();
    let described = |path: String| {
        let (parts, name) = (Vec::from_iter(path.split("::")), path.rsplit("::").next().unwrap());
        let named = |folder: &str| {
            sources(folder).iter().flat_map(|item| describe(item, &|own| own == name)).collect()
        };
        let lines: Vec<String> = match parts[..] {
            [_, "npy" | "npz"] => all_of(&format!("formats/src/{name}")),
            ["tilescope_core", "graph" | "session", ..] => named("core/src"),
            ["tilescope_core", ..] => named("machine/src"),
            ["tilescope_formats", ..] => named("formats/src"),
            ["tilescope_codelet", ..] => named("codelet/src"),
            _ => named(&format!("tilescope/src/{}", parts[0])),
        };
        lines
            .into_iter()
            .map(|line| format!("{module}::{name}  {line}"))
            .chain([format!("{module}::{name}")])
            .collect::<Vec<_>>()
    };
    let of_item = |item: &Item| match item {
        Item::Use(own) if is_public(&own.vis, &own.attrs) => {
            paths(&own.tree).into_iter().flat_map(described).collect()
        }
        Item::Mod(own) if is_public(&own.vis, &own.attrs) => match &own.content {
            Some((_, items)) => exports(items, &format!("{module}::{}", own.ident)),
            None => all_of(&format!("tilescope/src/{}", own.ident))
                .iter()
                .map(|line| format!("{module}::{}  {line}", own.ident))
                .collect(),
        },
        other => describe(other, &|_| true),
    };
    items.iter().flat_map(of_item).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|own| !own.is_empty())
}

/// The item that a line describes, and its member, if the line is of one.
fn subject(line: &str) -> Vec<&str> {
    let described =
        line.split_once("  ").map_or(line.rsplit("::").next().unwrap(), |parts| parts.1);
    let is_keyword = |word: &&str| ["struct", "enum", "type", "fn", "const", "_"].contains(word);
    let is_member = words(described).next().is_some_and(|first| !is_keyword(&first));
    words(described).filter(|word| !is_keyword(word)).take(1 + usize::from(is_member)).collect()
}

/// Only the names that the manual's Rust uses are promised.
#[test]
fn rust() {
    let library = read("crates/tilescope/src/lib.rs");
    let examples =
        ["normce", "custom_op"].map(|name| read(&format!("crates/tilescope/examples/{name}.rs")));
    let manual = examples.concat() + library.split("```").nth(1).unwrap();
    let code = manual.lines().filter(|line| !line.trim_start().starts_with("///"));
    let mut shown: BTreeSet<_> = code.flat_map(words).filter(|word| *word != "Debug").collect();
    // The examples use these without naming them.
    shown.extend(["Builder", "Interval", "Memory", "Model", "Number", "Registry", "Step"]);
    let mut lines = exports(&syn::parse_file(&library).unwrap().items, "tilescope");
    // A macro makes its fields.
    lines.extend(
        Settings::default()
            .entries()
            .iter()
            .map(|entry| format!("tilescope::Settings  Settings.{}", entry.camel_name())),
    );
    lines.retain(|line| subject(line).iter().all(|name| shown.contains(name)));
    hold("rust", lines);
}

fn command(arguments: &[&str]) -> String {
    let done = Command::new(env!("CARGO_BIN_EXE_tilescope"))
        .current_dir(crate::repository())
        .args(arguments)
        .output();
    String::from_utf8(done.unwrap().stdout).unwrap()
}

#[test]
fn flags() {
    let flags = |name: &str| {
        let help = command(&[name, "-h"]);
        let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        flags.map(|line| format!("{name} {}", line.split("  ").next().unwrap())).collect::<Vec<_>>()
    };
    hold("flags", ["run", "plan", "shapes", "check"].into_iter().flat_map(flags));
}

fn fields(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Array(items) => {
            items.iter().flat_map(|item| fields(item, &format!("{path}[]"))).collect()
        }
        Value::Object(entries) => {
            let is_by_name = path == ".tensors" || path == ".choices" || path.ends_with(".fields");
            entries
                .iter()
                .flat_map(|(key, value)| {
                    fields(value, &format!("{path}.{}", if is_by_name { "NAME" } else { key }))
                })
                .collect()
        }
        Value::Bool(_) => vec![format!("{path}: boolean")],
        Value::Number(_) => vec![format!("{path}: number")],
        _ => vec![format!("{path}: string")],
    }
}

#[test]
fn report_fields() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    let runs = [
        "run static/examples/transformer.onnxtxt --half --normce --tiles 4 --mapping y --vertices",
        "run static/examples/arange.onnxtxt --codelets static/examples/arange.cpp",
        "plan static/examples/overflow.onnxtxt --tiles 4 --dim batch=512",
        "plan tests/cases/torchscript/writes_in_branches/model.torchscript --inputs tests/cases/torchscript/writes_in_branches/inputs.npz",
        "plan static/examples/newton.torchscript",
    ];
    let report = |line: &str| {
        command(&[line.split(' ').collect(), vec!["--report", path.to_str().unwrap()]].concat());
        let report = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        std::fs::remove_file(&path).unwrap();
        fields(&report, "")
    };
    hold("report", runs.into_iter().flat_map(report));
}

#[test]
fn typescript() {
    let (mut owner, mut lines) = (String::new(), Vec::new());
    for line in read("crates/wasm/src/types.d.ts")
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("/*") && line.len() > 1)
    {
        if line.starts_with("export") {
            owner = line.split(' ').nth(2).unwrap().into();
        }
        lines.push(format!("{owner}  {line}"));
    }
    // The rest of the package's types are made from these.
    let is_exported =
        |line: &&str| line.starts_with("pub fn") || line.starts_with("#[wasm_bindgen(");
    lines.extend(
        (read("crates/wasm/src/session.rs") + &read("crates/wasm/src/images.rs"))
            .lines()
            .map(str::trim)
            .filter(is_exported)
            .map(|line| format!("Session  {line}")),
    );
    hold("typescript", lines);
}

#[test]
fn element_attributes() {
    let reader = read("web/src/figure.rs");
    let script = read("web/glue/embedded.ts");
    let is_read = |name: &&str| {
        reader.contains(&format!("\"{name}\"")) || script.contains(&format!("attributes.{name}"))
    };
    let panes =
        reader.split("const PANES").nth(1).unwrap().split('"').nth(1).unwrap().split([',', ';']);
    let mut attributes = Vec::from_iter(Settings::default().entries().iter().map(|own| own.flag));
    attributes.extend(["src", "files", "panes", "tensor", "colour"].into_iter().filter(is_read));
    let attributes = attributes.into_iter().map(String::from);
    hold("element", attributes.chain(panes.map(|pane| format!("panes={}", pane.trim()))));
}
