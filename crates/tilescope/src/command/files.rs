//! The command's reading of files.

use rayon::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tilescope::{Refusal, Source, ensure, error};
use tilescope_core::diagnostic::{Diagnostic, Result, byte_size, counted};
use tilescope_core::graph::model::Model;
use tilescope_core::numeric::Storage;
use tilescope_formats::{Absent, Bytes, FILE_LIMIT, Files, decode_text, onnx_bytes};

/// Remembers what it has read, so that nothing is written over it.
#[derive(Default)]
pub struct Reader(RefCell<Vec<PathBuf>>);

impl Reader {
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.read_at_most(path, FILE_LIMIT)
    }

    pub fn read_at_most(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let unreadable = |fault| unreadable(path, fault);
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

    /// A file whose parts are read when they are needed.
    fn open(&self, path: &Path) -> Result<Arc<dyn Storage>> {
        let stamp = path.metadata().map_err(|fault| unreadable(path, fault))?;
        ensure!(stamp.is_file(), "{} is not a plain file", path.display());
        self.0.borrow_mut().push(path.into());
        Ok(Arc::new(OnDisk { path: path.into(), stamp }))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.borrow().clone()
    }
}

fn unreadable(path: &Path, fault: io::Error) -> Diagnostic {
    error!("{} cannot be read: {fault}", path.display())
}

/// It is opened for each read, as a model may have more files than can be open at once.
struct OnDisk {
    path: PathBuf,
    stamp: fs::Metadata,
}

impl Storage for OnDisk {
    fn size(&self) -> u64 {
        self.stamp.len()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        const LEAST_FOR_A_THREAD: usize = 1 << 19;
        let each = into.len().div_ceil(rayon::current_num_threads()).max(LEAST_FOR_A_THREAD);
        let read = |(number, part): (usize, &mut [u8])| {
            let mut file = fs::File::open(&self.path)?;
            let now = file.metadata()?;
            if (now.len(), now.modified().ok()) != (self.stamp.len(), self.stamp.modified().ok()) {
                return Err(io::Error::other("it has changed since the model was opened"));
            }
            file.seek(SeekFrom::Start(offset + (number * each) as u64))?;
            file.read_exact(part)
        };
        into.par_chunks_mut(each)
            .enumerate()
            .try_for_each(read)
            .map_err(|fault| unreadable(&self.path, fault))
    }
}

/// The files in a model's folder.
struct Beside<'a> {
    reader: &'a Reader,
    model: &'a Path,
    needs_values: bool,
    absent: RefCell<BTreeSet<String>>,
}

impl Beside<'_> {
    fn path(&self, name: &str) -> Result<PathBuf> {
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
        Ok(path)
    }

    fn warning(&self) -> Option<Diagnostic> {
        let absent = self.absent.borrow();
        let others = absent.len().checked_sub(1)?;
        let more = if others > 0 {
            format!(" and {}", counted(others, "other file"))
        } else {
            String::new()
        };
        let message =
            format!("the weights in `{}`{more} are absent, and `run` needs them", absent.first()?);
        Some(
            Diagnostic::warning(message)
                .with_hint("a plan does without, but --half then takes each weight to fit float16"),
        )
    }
}

impl Files for Beside<'_> {
    fn read(&self, name: &str) -> Result<Bytes> {
        Ok(self.reader.read(&self.path(name)?)?.into())
    }

    fn open(&self, name: &str) -> Result<Arc<dyn Storage>> {
        let path = self.path(name)?;
        match self.reader.open(&path) {
            Err(fault) if path.exists() => Err(fault),
            Err(fault) if self.needs_values => {
                Err(fault.with_hint("`plan` and `shapes` work without it"))
            }
            Err(fault) => {
                self.absent.borrow_mut().insert(name.into());
                Ok(Arc::new(Absent(fault)))
            }
            found => found,
        }
    }
}

fn read_binary(beside: &Beside) -> Result<Model> {
    let file = beside.reader.open(beside.model)?;
    ensure!(
        file.size() <= FILE_LIMIT,
        "it is past the limit of {} in one file",
        byte_size(FILE_LIMIT)
    );
    onnx_bytes::read_in_place(file, beside)
}

/// A model as the page holds it. `text` is that of a text model.
pub fn model_text(reader: &Reader, path: &Path, text: &str) -> Result<String> {
    if !text.is_empty() {
        return Ok(text.replace("\r\n", "\n"));
    }
    let beside = Beside { reader, model: path, needs_values: false, absent: RefCell::default() };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    onnx_bytes::to_text(reader.read(path)?.into(), &name, &beside)
}

/// Leaves a text model's text in `text`, for messages to quote.
pub fn read_model(
    reader: &Reader,
    path: &Path,
    needs_values: bool,
    text: &mut String,
) -> Result<Source, Refusal> {
    let beside = Beside { reader, model: path, needs_values, absent: RefCell::default() };
    let source = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("onnx") if path.is_file() => {
            read_binary(&beside).map(Source::of).map_err(Refusal::from)
        }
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
    let named = |fault: Diagnostic| {
        if fault.span.is_some() { fault } else { fault.about(path.display()) }
    };
    let mut source =
        source.map_err(|refusal| Refusal(refusal.0.into_iter().map(named).collect()))?;
    source.warnings.extend(beside.warning());
    Ok(source)
}
