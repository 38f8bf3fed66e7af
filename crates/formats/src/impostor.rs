use tilescope_core::diagnostic::Result;
use tilescope_core::{ensure, error};

/// Names the usual reasons why a file is not what its name says.
pub fn refuse_impostor(bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.trim_ascii().is_empty(), "the file is empty");
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(error!("the file is a Git LFS pointer, not the data itself")
            .with_hint("fetch it with `git lfs pull`"));
    }
    Ok(())
}
