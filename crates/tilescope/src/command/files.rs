//! The command's reading of files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use tilescope::{Refusal, Source, ensure, error};
use tilescope_core::diagnostic::{Result, byte_size};
use tilescope_formats::{Bytes, FILE_LIMIT, Files, decode_text};

/// Remembers what it has read, so that nothing is written over it.
#[derive(Default)]
pub struct Reader(RefCell<Vec<PathBuf>>);

impl Reader {
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.read_at_most(path, FILE_LIMIT)
    }

    pub fn read_at_most(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let unreadable = |fault: io::Error| error!("{} cannot be read: {fault}", path.display());
        let file = fs::File::open(path).map_err(unreadable)?;
        let mut size = file.metadata().map_err(unreadable)?.len();
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.reserve_exact(size as usize);
            // A pipe does not say how long it is.
            size = file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64;
        }
        ensure!(
            size <= limit,
            "{} is past the limit of {} in one file",
            path.display(),
            byte_size(limit)
        );
        self.0.borrow_mut().push(path.into());
        Ok(bytes)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.borrow().clone()
    }
}

/// The files in a model's folder, each read once.
struct Beside<'a> {
    reader: &'a Reader,
    model: &'a Path,
    cache: RefCell<BTreeMap<String, Bytes>>,
}

impl Files for Beside<'_> {
    fn read(&self, name: &str) -> Result<Bytes> {
        let mut cache = self.cache.borrow_mut();
        if !cache.contains_key(name) {
            let path = self.model.with_file_name(name);
            // A model hub's cache links both files into one store, so the model's real folder counts too.
            let folders = [
                self.model.with_file_name(".").canonicalize(),
                self.model.canonicalize().map(|real| real.with_file_name("")),
            ];
            let is_beside =
                |real: PathBuf| folders.iter().flatten().any(|folder| real.starts_with(folder));
            ensure!(
                path.canonicalize().map_or(true, is_beside),
                "`{name}` is a link to another folder, but only files beside the model are read"
            );
            cache.insert(name.into(), self.reader.read(&path)?.into());
        }
        Ok(cache[name].clone())
    }
}

/// Leaves a text model's text in `text`, for messages to quote.
pub fn read_model(reader: &Reader, path: &Path, text: &mut String) -> Result<Source, Refusal> {
    let beside = Beside { reader, model: path, cache: RefCell::default() };
    let source = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("onnx") => Source::from_bytes(reader.read(path)?, &beside),
        Some("onnxtxt" | "txt") => {
            *text = decode_text(&reader.read(path)?);
            Source::from_text_with(text, &beside)
        }
        Some("torchscript") => {
            *text = decode_text(&reader.read(path)?);
            Source::from_torchscript(text)
        }
        Some("pt" | "pth") => Err(error!("PyTorch's archives are not read")
            .with_hint(
                "save what `print(torch.jit.script(f).inlined_graph)` gives as a .torchscript file",
            )
            .into()),
        _ => {
            Err(error!("a model's name must end in .onnx, .onnxtxt, .torchscript or .tilescope")
                .into())
        }
    };
    let named = |fault: tilescope::Diagnostic| {
        if fault.span.is_some() { fault } else { fault.about(path.display()) }
    };
    source.map_err(|refusal| Refusal(refusal.0.into_iter().map(named).collect()))
}
