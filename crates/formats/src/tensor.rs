//! What both of ONNX's forms share: tensor types, and data kept in other files.

use crate::Bytes;
use std::collections::BTreeMap;
use tilescope_core::diagnostic::Result;
use tilescope_core::numeric::{Array, Buffer, DType, TensorType};
use tilescope_core::{ensure, error};

/// The files that came with a model.
pub trait Files {
    /// `name` is relative, and never leads upward.
    fn read(&self, name: &str) -> Result<Bytes>;
}

pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, name: &str) -> Result<Bytes> {
        BTreeMap::new().read(name)
    }
}

impl Files for BTreeMap<String, Bytes> {
    fn read(&self, name: &str) -> Result<Bytes> {
        let found = self.get(name).or_else(|| self.get(name.rsplit('/').next()?));
        found.cloned().ok_or_else(|| error!("the file `{name}` was not given with the model"))
    }
}

pub fn tensor_type(dtype: DType, dims: &[i64]) -> Result<TensorType> {
    ensure!(dims.iter().all(|&size| size >= 0), "its shape {dims:?} has a negative size");
    let sizes = dims.iter().map(|&size| usize::try_from(size).unwrap_or(usize::MAX));
    TensorType::new(dtype, sizes.collect::<Vec<_>>()).checked()
}

/// Where a tensor's bytes are.
#[derive(Clone, Debug)]
pub struct External {
    pub location: String,
    pub offset: usize,
    pub length: Option<usize>,
}

impl External {
    pub fn from_entries<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let entries: BTreeMap<_, _> = entries.collect();
        let number = |key: &str| {
            let parsed = |text: &&str| {
                text.parse().map_err(|_| {
                    error!("its external `{key}` is \"{text}\", not a number of bytes")
                })
            };
            entries.get(key).map(parsed).transpose()
        };
        let location =
            entries.get("location").ok_or_else(|| error!("its external data has no `location`"))?;
        Ok(Self {
            location: location.replace('\\', "/"),
            offset: number("offset")?.unwrap_or(0),
            length: number("length")?,
        })
    }

    pub fn load(&self, ty: TensorType, files: &dyn Files) -> Result<Array> {
        let Self { location, offset, .. } = self;
        let escapes = location.starts_with('/')
            || location.contains(':')
            || location.split('/').any(|part| part == "..");
        ensure!(!escapes, "its data is in `{location}`, but only files beside the model are read");
        let (file, length) = (files.read(location)?, self.length.unwrap_or(ty.bytes()));
        let bytes = file.get(*offset..).and_then(|rest| rest.get(..length));
        let bytes = bytes.ok_or_else(|| {
            error!(
                "`{location}` has {} bytes, too few for {length} from offset {offset}",
                file.len()
            )
        })?;
        Array::new(ty, Buffer::from(bytes))
    }
}
