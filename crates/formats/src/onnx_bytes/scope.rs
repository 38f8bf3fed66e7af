//! The note in which PyTorch lists the modules around a node, and last the call that made it:
//! `['', 'encoder', 'encoder.layer.0', 'add_3']`.

use super::proto::Note;

const KEY: &[u8] = b"pkg.torch.onnx.name_scopes";
/// Modules within this many others are drawn as one.
const DEEPEST: usize = 32;

/// Gives `encoder/layer.0/` for the note above.
pub fn read(notes: &[Note]) -> Option<String> {
    let note = notes.iter().find(|note| note.key == KEY)?;
    let list = String::from_utf8_lossy(&note.value);
    let mut modules: Vec<_> = list.split('\'').skip(1).step_by(2).collect();
    modules.pop();
    let mut scope = String::new();
    let mut outer = "";
    for module in modules.into_iter().filter(|module| !module.is_empty()).take(DEEPEST) {
        let within = module.strip_prefix(outer).and_then(|rest| rest.strip_prefix('.'));
        scope.extend([within.unwrap_or(module), "/"]);
        outer = module;
    }
    (!scope.is_empty()).then_some(scope)
}

pub fn write(scope: &str) -> Option<Note> {
    let ends = scope.match_indices('/').map(|(end, _)| end).take(DEEPEST);
    let modules: String =
        ends.map(|end| format!("'{}', ", scope[..end].replace('/', "."))).collect();
    let value = format!("['', {modules}'']").into();
    (!scope.is_empty()).then(|| Note { key: KEY.into(), value })
}
