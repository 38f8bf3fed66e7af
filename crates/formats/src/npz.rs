//! NumPy's archive of named arrays.

use crate::{FILE_LIMIT, npy};
use std::io::{Cursor, Read, Seek, Write};
use tilescope_core::diagnostic::Result;
use tilescope_core::numeric::Array;
use tilescope_core::{ensure, error};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

pub fn read(bytes: &[u8]) -> Result<Vec<(String, Array)>> {
    crate::refuse_impostor(bytes)?;
    ensure!(
        !bytes.starts_with(b"\x93NUMPY"),
        "this is a single .npy array, which has no name, not an .npz archive"
    );
    let damaged =
        |fault: &dyn std::fmt::Display| error!("this is not a whole .npz archive: {fault}");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|fault| damaged(&fault))?;
    let (mut arrays, mut expanded) = (Vec::new(), 0_u64);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|fault| damaged(&fault))?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if entry.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        let (name, size) = (name.strip_suffix(".npy").unwrap_or(&name), entry.size());
        expanded = expanded.saturating_add(size);
        ensure!(expanded <= FILE_LIMIT, "its arrays expand past the limit of 2 GiB");
        let mut contents = Vec::new();
        // One byte more, so that the reader reaches the end and checks the checksum.
        entry.take(size + 1).read_to_end(&mut contents).map_err(|fault| damaged(&fault))?;
        arrays.push((
            name.to_string(),
            npy::read(&contents).map_err(|fault| fault.about(format!("array `{name}`")))?,
        ));
    }
    Ok(arrays)
}

/// Of two arrays with one name, the first is written.
pub fn write(arrays: &[(String, Array)], target: impl Write + Seek) -> std::io::Result<()> {
    let (mut archive, mut seen) = (ZipWriter::new(target), std::collections::BTreeSet::new());
    for (name, array) in arrays.iter().filter(|(name, _)| seen.insert(name)) {
        archive.start_file(
            format!("{name}.npy"),
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        archive.write_all(&npy::header(array.ty()))?;
        archive.write_all(array.bytes())?;
    }
    archive.finish()?.flush()
}
