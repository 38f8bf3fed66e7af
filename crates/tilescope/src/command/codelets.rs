//! The command's C++ files: finding their headers, compiling them and listing their vertices.

use crate::arguments::Preprocessing;
use crate::files::Reader;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use tilescope_codelet::limits::FILE_BYTES;
use tilescope_codelet::{Includes, Library, Settings};
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_formats::decode_text;

struct Folders<'a> {
    reader: &'a Reader,
    folders: &'a [PathBuf],
    /// Why a header that is there could not be read.
    fault: OnceCell<Diagnostic>,
}

fn read_source(reader: &Reader, path: &Path) -> Result<String> {
    Ok(decode_text(&reader.read_at_most(path, FILE_BYTES as u64)?))
}

impl Includes for Folders<'_> {
    fn find(&self, name: &str, from: Option<&str>) -> Option<(String, String)> {
        let beside = from.and_then(|from| Path::new(from).parent());
        let folders = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let path = folders.map(|folder| folder.join(name)).find(|path| path.is_file())?;
        let text = read_source(self.reader, &path).map_err(|fault| self.fault.set(fault)).ok()?;
        Some((path.display().to_string(), text))
    }
}

/// Adds some files to a library.
pub fn compile(
    reader: &Reader,
    mut library: Library,
    paths: &[PathBuf],
    preprocessing: &Preprocessing,
) -> Result<Library> {
    let mut settings = Settings::default();
    settings.define = preprocessing.define.clone();
    settings.undefine = preprocessing.undefine.clone();
    let headers = Folders { reader, folders: &preprocessing.include, fault: OnceCell::new() };

    for path in paths {
        library.add(&path.display().to_string(), &read_source(reader, path)?, &settings, &headers);
    }
    headers.fault.into_inner().map_or(Ok(library), Err)
}

pub fn listing(library: &Library) -> Vec<String> {
    let mut lines = Vec::new();
    for vertex in &library.vertices {
        lines.push(format!("{} : {}", vertex.name, vertex.kind.base()));
        lines.extend(
            vertex.members.iter().map(|member| format!("    {} {}", member.declared, member.name)),
        );
    }
    lines
}
