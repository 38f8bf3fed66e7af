//! NumPy's archive of named arrays.

use crate::{FILE_LIMIT, archive, npy};
use std::io::{Seek, Write};
use tilescope_core::diagnostic::Result;
use tilescope_core::ensure;
use tilescope_core::numeric::Array;

/// Arrays of strings or of Python objects are passed over.
pub fn read(bytes: &[u8]) -> Result<Vec<(String, Array)>> {
    read_noting(bytes, &mut Vec::new())
}

/// [`read`], which also lists the names of the arrays that it passes over.
#[doc(hidden)]
pub fn read_noting(bytes: &[u8], passed_over: &mut Vec<String>) -> Result<Vec<(String, Array)>> {
    ensure!(
        !bytes.starts_with(b"\x93NUMPY"),
        "this is a single .npy array, which has no name, not an .npz archive"
    );
    let mut arrays = Vec::new();
    archive::read(bytes, ".npz archive", FILE_LIMIT, |name, contents| {
        let name = name.strip_suffix(".npy").unwrap_or(name);
        if npy::holds_no_numbers(&contents) {
            passed_over.push(name.into());
            return Ok(());
        }
        arrays.push((
            name.into(),
            npy::read(&contents).map_err(|fault| fault.about(format!("array `{name}`")))?,
        ));
        Ok(())
    })?;
    Ok(arrays)
}

/// Of two arrays with one name, the first is written.
pub fn write(arrays: &[(String, Array)], target: impl Write + Seek) -> std::io::Result<()> {
    let (mut archive, mut seen) = (archive::Writer::new(target), std::collections::BTreeSet::new());
    for (name, array) in arrays.iter().filter(|(name, _)| seen.insert(name)) {
        archive.store(&format!("{name}.npy"), &[&npy::header(array.ty()), array.bytes()])?;
    }
    archive.finish()
}
