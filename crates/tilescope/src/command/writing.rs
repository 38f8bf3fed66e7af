//! The command's writing of files, which never destroys what it should not.

use same_file::{Handle, is_same_file};
use std::fs;
use std::io::{self, Cursor, Seek, Write};
use std::path::{Path, PathBuf};
use tilescope::{Result, error};

/// As many links as a system follows.
const MOST_LINKS: usize = 40;

/// A path with its folder's real name, and then each that it links to in turn.
fn hops(path: &Path) -> impl Iterator<Item = PathBuf> {
    let in_real_folder = |path: &Path| {
        let folder = path.with_file_name(".").canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    let next = move |path: &PathBuf| in_real_folder(&path.with_file_name(path.read_link().ok()?));
    std::iter::successors(in_real_folder(path), next).take(MOST_LINKS)
}

/// Whether it is a device, a pipe, or a descriptor that the shell has opened, such as `/dev/fd/3`.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = |hop: PathBuf| {
        let folder = hop.parent().unwrap_or(&hop);
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
    };
    path.metadata().is_ok_and(|found| !found.is_file()) || hops(path).any(is_descriptor)
}

/// Refuses, before any work is done, to write over what was read, or twice to one file.
pub fn require_apart(written: &[(&str, &Path)], read: &[PathBuf]) -> Result<()> {
    let is_file = |path: &Path| path.metadata().map_or(true, |found| found.is_file());
    for (index, &(flag, path)) in written.iter().enumerate().filter(|(_, own)| is_file(own.1)) {
        let shown = path.display();
        let real = hops(path)
            .last()
            .ok_or_else(|| error!("{shown} cannot be written: there is no such folder"))?;
        let is_same = |other: &Path| {
            is_file(other)
                && is_same_file(path, other)
                    .unwrap_or_else(|_| hops(other).last().as_ref() == Some(&real))
        };
        if let Some(source) = read.iter().find(|source| is_same(source)) {
            let fault = error!(
                "{flag} {shown} would overwrite {}, which this command reads",
                source.display()
            );
            return Err(fault.with_hint("write to another file"));
        }
        if let Some((other, _)) = written[..index].iter().find(|(_, other)| is_same(other)) {
            return Err(error!("{other} and {flag} name the same file, {shown}")
                .with_hint("give each its own"));
        }
    }
    Ok(())
}

/// What an archive can be written to.
pub trait Sink: Write + Seek {}

impl<T: Write + Seek> Sink for T {}

pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Sink) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let Some(mut stream) = stream(path)? else {
            return replace(&hops(path).last().unwrap_or(path.into()), contents);
        };
        let mut bytes = Cursor::new(Vec::new());
        contents(&mut bytes)?;
        stream.write_all(bytes.get_ref())?;
        stream.flush()
    };
    attempt().map_err(|fault| error!("{} cannot be written: {fault}", path.display()))
}

/// What is to be added to, and not replaced.
fn stream(path: &Path) -> io::Result<Option<Box<dyn Write>>> {
    // A file that holds our own output must be written where that has got to.
    let own = path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    Ok(Some(match own {
        Some(_) if own == Handle::stdout().ok() => Box::new(io::stdout()),
        Some(_) if own == Handle::stderr().ok() => Box::new(io::stderr()),
        _ if is_stream(path) => Box::new(fs::File::options().append(true).open(path)?),
        _ => return Ok(None),
    }))
}

/// Replaces the file only once all of it is written, so that a failure leaves the old one whole.
fn replace(path: &Path, contents: impl FnOnce(&mut dyn Sink) -> io::Result<()>) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .make_in(path.with_file_name("."), |draft| fs::File::create_new(draft))?;
    if let Ok(old) = path.metadata() {
        // A rename would get round a file's being read-only.
        fs::File::options().write(true).open(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and the group may not be ours.
            let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    let mut buffered = io::BufWriter::new(draft.as_file_mut());
    contents(&mut buffered)?;
    buffered.into_inner()?;
    draft.persist(path).map(drop).map_err(|fault| fault.error)
}
