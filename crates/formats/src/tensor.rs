//! What both of ONNX's forms share: tensor types, and data kept in other files.

use crate::Bytes;
use std::collections::BTreeMap;
use std::sync::Arc;
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::numeric::{DType, Storage, TensorType, Weight};
use tilescope_core::{ensure, error};

/// The files that came with a model.
pub trait Files {
    /// `name` is relative, and never leads upward.
    fn read(&self, name: &str) -> Result<Bytes>;

    /// The same file, for reading only those parts that a run comes to need.
    #[doc(hidden)]
    fn open(&self, name: &str) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(InMemory(self.read(name)?)))
    }
}

pub struct InMemory(pub Bytes);

impl Storage for InMemory {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(&self.0[offset as usize..][..into.len()]);
        Ok(())
    }
}

/// A weight of `length` bytes, which must be within the storage.
pub fn stored(
    ty: TensorType,
    storage: Arc<dyn Storage>,
    offset: u64,
    length: usize,
) -> Result<Weight> {
    ensure!(length == ty.bytes(), "{ty} takes {} bytes, but its data has {length}", ty.bytes());
    Ok(Weight::stored(ty, storage, offset))
}

/// External data that is not there, which a plan can do without. Reading it gives this fault.
pub struct Absent(pub Diagnostic);

impl Storage for Absent {
    fn size(&self) -> u64 {
        u64::MAX
    }

    fn read_at(&self, _: u64, _: &mut [u8]) -> Result<()> {
        Err(self.0.clone())
    }
}

/// Some files, in which any that is lacking opens as [`Absent`].
pub struct OrAbsent<'a>(pub &'a dyn Files);

impl Files for OrAbsent<'_> {
    fn read(&self, name: &str) -> Result<Bytes> {
        self.0.read(name)
    }

    fn open(&self, name: &str) -> Result<Arc<dyn Storage>> {
        self.0.open(name).or_else(|fault| Ok(Arc::new(Absent(fault))))
    }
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
    pub offset: u64,
    pub length: Option<usize>,
}

impl External {
    pub fn from_entries<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let entries: BTreeMap<_, _> = entries.collect();
        let number = |key: &str| {
            let parsed = |text: &&str| {
                text.parse::<u64>().map_err(|_| {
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
            length: number("length")?.map(|length| usize::try_from(length).unwrap_or(usize::MAX)),
        })
    }

    pub fn load(&self, ty: TensorType, files: &dyn Files) -> Result<Weight> {
        let Self { location, offset, .. } = self;
        let escapes = location.starts_with('/')
            || location.contains(':')
            || location.split('/').any(|part| part == "..");
        ensure!(!escapes, "its data is in `{location}`, but only files beside the model are read");
        let file = files.open(location)?;
        let length = self.length.unwrap_or(ty.bytes());
        let size = file.size();
        let is_within = offset.checked_add(length as u64).is_some_and(|end| end <= size);
        ensure!(
            is_within,
            "`{location}` has {size} bytes, too few for {length} from offset {offset}"
        );
        stored(ty, file, *offset, length)
    }
}

/// The elements of a weight, for a writer. Its model must have been read from memory.
pub fn in_memory(weight: &Weight) -> tilescope_core::numeric::Array {
    weight.read().expect("a weight that is in memory can be read")
}
