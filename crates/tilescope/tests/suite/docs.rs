//! The manual's commands run. `docs/ops.md` is made from the registry. `UPDATE=1 cargo test docs` writes it.

use std::collections::BTreeMap;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::{OpDef, Presence};

const MARK: &str = "<!-- The table is made from the registry: UPDATE=1 cargo test docs -->\n";

fn row(versions: &[u32], def: &OpDef) -> String {
    let flag = |holds, mark| if holds { mark } else { "" };
    let inputs = def.inputs.iter().map(|port| {
        format!(
            "{}{}{}{}",
            port.name,
            flag(port.is_optional, "?"),
            flag(port.is_repeated, "…"),
            flag(port.is_sizing, "†")
        )
    });
    let attributes = def.attributes.iter().map(|attribute| match attribute.presence {
        Presence::Default(default) => format!("{} = {default}", attribute.name),
        Presence::Required(_) => attribute.name.into(),
        Presence::Optional => format!("{}?", attribute.name),
    });
    let name = format!("{}.{}", def.domain, def.op_type);
    let cells = [
        name.trim_start_matches('.').into(),
        joined(versions, ", "),
        joined(inputs, ", "),
        joined(attributes, ", "),
    ];
    format!("| {} | {} |\n", cells.join(" | "), def.summary)
}

#[test]
fn the_list_of_ops_is_current() {
    let (registry, mut ops) = (tilescope::registry(Default::default()), BTreeMap::new());
    for (version, def) in registry.entries() {
        let (versions, newest) = ops.entry((def.domain, def.op_type)).or_insert((Vec::new(), def));
        versions.push(version);
        *newest = def;
    }
    let rows: String = ops.values().map(|(versions, def)| row(versions, def)).collect();
    let path = crate::repository().join("docs/ops.md");
    let old = std::fs::read_to_string(&path).unwrap();
    let head = "\n| op | versions | inputs | attributes | what it gives |\n| --- | --- | --- | --- | --- |\n";
    let new = [old.split_once(MARK).unwrap().0, MARK, head, &rows].concat();
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(path, new).unwrap();
    }
    assert_eq!(old, new);
}

#[test]
fn the_manuals_commands_run() {
    let pages = std::fs::read_dir(crate::repository().join("docs"))
        .unwrap()
        .filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok());
    let text: String = pages.collect();
    let lines: Vec<_> = text
        .split("```sh\n")
        .skip(1)
        .flat_map(|block| block.lines().take_while(|line| *line != "```"))
        .collect();
    for line in &lines {
        let arguments = line.strip_prefix("tilescope ").unwrap().split(' ');
        let done = std::process::Command::new(env!("CARGO_BIN_EXE_tilescope"))
            .current_dir(crate::repository())
            .args(arguments)
            .output()
            .unwrap();
        assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    }
    assert!(lines.len() >= 5);
}

#[test]
fn each_setting_is_in_the_manual_and_the_types() {
    for entry in tilescope::Settings::default().entries() {
        let lines = [
            ("docs/command.md", format!("`--{}", entry.flag)),
            ("docs/embedding.md", format!("`{}`", entry.flag)),
            ("docs/javascript.md", format!("`{}`", entry.camel_name())),
            ("crates/wasm/src/types.d.ts", format!("  {}?: ", entry.camel_name())),
        ];
        for (path, line) in lines {
            let text = std::fs::read_to_string(crate::repository().join(path)).unwrap();
            assert!(text.contains(&line), "{path} lacks {line}");
        }
    }
}
