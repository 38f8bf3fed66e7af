//! Zip archives, as `.npz` and project files are.

use crate::FILE_LIMIT;
use std::io::{Cursor, Read, Seek, Write};
use tilescope_core::diagnostic::{Result, byte_size};
use tilescope_core::{ensure, error};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// Larger entries are weights or arrays, which hardly shrink.
const LARGEST_COMPRESSED: usize = 4 << 20;

/// Visits each file with its name. `kind` is what the archive should be, for messages.
pub fn read(
    bytes: &[u8],
    kind: &str,
    limit: u64,
    mut visit: impl FnMut(&str, Vec<u8>) -> Result<()>,
) -> Result<()> {
    crate::impostor::refuse_impostor(bytes)?;
    let damaged = |fault: &dyn std::fmt::Display| {
        error!("this is not a whole {kind}: {fault}")
            .with_hint("it may have been cut short or changed")
    };
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|fault| damaged(&fault))?;
    let (limit, mut expanded) = (limit.min(FILE_LIMIT), 0_u64);
    for index in 0..archive.len() {
        expanded = expanded
            .saturating_add(archive.by_index_raw(index).map_err(|fault| damaged(&fault))?.size());
        ensure!(expanded <= limit, "its contents expand past the limit of {}", byte_size(limit));
    }
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|fault| damaged(&fault))?;
        let (name, size) = (String::from_utf8_lossy(entry.name_raw()).into_owned(), entry.size());
        if entry.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        let mut contents = Vec::new();
        // One byte more, so that the reader reaches the end and checks the checksum.
        entry.take(size + 1).read_to_end(&mut contents).map_err(|fault| damaged(&fault))?;
        ensure!(
            contents.len() as u64 == size,
            "this is not a whole {kind}: `{name}` is not as long as it says"
        );
        visit(&name, contents)?;
    }
    Ok(())
}

pub struct Writer<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> Writer<W> {
    pub fn new(target: W) -> Self {
        Self(ZipWriter::new(target))
    }

    pub fn store(&mut self, name: &str, parts: &[&[u8]]) -> std::io::Result<()> {
        self.0.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        parts.iter().try_for_each(|part| self.0.write_all(part))
    }

    pub fn compress(&mut self, name: &str, contents: &[u8]) -> std::io::Result<()> {
        if contents.len() > LARGEST_COMPRESSED {
            return self.store(name, &[contents]);
        }
        self.0.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Deflated),
        )?;
        self.0.write_all(contents)
    }

    pub fn finish(self) -> std::io::Result<()> {
        self.0.finish()?.flush()
    }
}
