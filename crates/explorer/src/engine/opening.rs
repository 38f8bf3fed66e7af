//! Finds out what dropped files are.

use crate::answer::Opened;
use crate::ask::Saved;
use tilescope::project::{
    Attachments, Readers, extension, is_cpp, is_header, is_image, is_table, is_tokenizer,
    read_arrays,
};
use tilescope_core::diagnostic::Result;
use tilescope_formats::Bytes;

/// The page has made it UTF-8. The editor has one kind of line end, and places must agree with it.
fn editable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n")
}

/// No model's text does.
fn starts_with_number(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).to_lowercase();
    let first = text.split(|letter: char| !letter.is_alphanumeric()).find(|word| !word.is_empty());
    let is_number = |word: &str| {
        word.starts_with(|letter: char| letter.is_ascii_digit())
            || ["nan", "inf", "true", "false"].contains(&word)
    };
    !text.trim_start().starts_with(['#', '"']) && first.is_some_and(is_number)
}

/// Looks at each of some files that were dropped together.
pub fn open(files: &Attachments, readers: Readers) -> Result<Vec<(String, Opened)>> {
    let look = |name: &String, bytes: &Bytes| {
        Ok(match extension(name).as_str() {
            "onnx" => Opened::Model(
                (readers.onnx)(bytes.clone(), name, files).map_err(|fault| fault.about(name))?,
            ),
            _ if is_image(name) => {
                // A damaged file is refused before it can change anything.
                let tried = (readers.image)(bytes, &Default::default(), &Default::default());
                tried.map(|_| Opened::Image).map_err(|fault| fault.about(name))?
            }
            "txt" if starts_with_number(bytes) => Opened::Table,
            "onnxtxt" | "torchscript" | "txt" => Opened::Model(editable(bytes)),
            _ if is_table(name) => Opened::Table,
            _ if is_cpp(name) => Opened::Codelets(editable(bytes)),
            _ if is_header(name) => Opened::Header,
            _ if is_tokenizer(name) => Opened::Tokenizer,
            "npy" | "npz" => Opened::Arrays(
                read_arrays(name, bytes)?
                    .into_iter()
                    .map(|(name, array)| (name, array.shape().to_vec()))
                    .collect(),
            ),
            _ => Opened::Other,
        })
    };
    files
        .iter()
        .map(|(name, bytes)| look(name, bytes).map(|opened| (name.clone(), opened)))
        .collect()
}

/// Unpacks a project's file or link. Its attachments come back under new keys, which start with `prefix`.
pub fn unpack(bytes: &[u8], is_link: bool, prefix: &str) -> Result<(Saved, Attachments)> {
    let (mut saved, files) = if is_link {
        Saved::from_link(&String::from_utf8_lossy(bytes))
    } else {
        Saved::from_file(bytes)
    }?;
    let mut keyed = Attachments::new();
    for (name, contents) in files {
        let key = format!("{prefix}:{name}");
        saved.project.files.insert(name, key.clone());
        keyed.insert(key, contents);
    }
    Ok((saved, keyed))
}
