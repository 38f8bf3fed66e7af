//! Constants as handles. A plan passes them about, and only a run needs their elements.

use super::lanes::Lane;
use super::{Array, Buffer, DType, Number, Overflow, TensorType};
use crate::prelude::*;
use alloc::boxed::Box;
use bytemuck::cast_slice;
use core::fmt;
use once_cell::race::OnceBox;

/// How much of a stored weight is held at a time while it is only being looked through.
const CHUNK_BYTES: usize = 1 << 20;

/// Bytes that lie elsewhere, such as in a file.
pub trait Storage: Send + Sync {
    fn size(&self) -> u64;
    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()>;
}

type Make = Box<dyn Fn(&[Array]) -> Result<Array> + Send + Sync>;

enum Recipe {
    Held(Array),
    Stored { storage: Arc<dyn Storage>, offset: u64 },
    Derived { sources: Vec<Weight>, make: Make, depth: usize, is_reordering: bool },
}

struct Shared {
    ty: TensorType,
    recipe: Recipe,
    kept: OnceBox<Array>,
    largest: OnceBox<f32>,
    is_named: bool,
}

/// Cloning shares it.
#[derive(Clone)]
pub struct Weight(Arc<Shared>);

impl From<Array> for Weight {
    fn from(values: Array) -> Self {
        Self::new(values.ty().clone(), Recipe::Held(values))
    }
}

impl Weight {
    fn new(ty: TensorType, recipe: Recipe) -> Self {
        let kept = OnceBox::new();
        Self(Arc::new(Shared { ty, recipe, kept, largest: OnceBox::new(), is_named: false }))
    }

    /// Little-endian elements, which the caller has found to be within the storage.
    pub fn stored(ty: TensorType, storage: Arc<dyn Storage>, offset: u64) -> Self {
        Self::new(ty, Recipe::Stored { storage, offset })
    }

    /// `make` is given the sources' values each time that these are needed.
    /// A reordering holds just the elements that its one source does.
    pub fn derived(
        ty: TensorType,
        sources: Vec<Self>,
        is_reordering: bool,
        make: impl Fn(&[Array]) -> Result<Array> + Send + Sync + 'static,
    ) -> Self {
        let depth = 1 + sources.iter().map(Self::depth).max().unwrap_or(0);
        Self::new(ty, Recipe::Derived { sources, make: Box::new(make), depth, is_reordering })
    }

    /// Says what [`Self::largest_finite`] is at most, which spares making it.
    pub fn bounded(self, largest: f32) -> Self {
        _ = self.0.largest.set(Box::new(largest));
        self
    }

    /// Says of a new weight that its name, its type and its sources settle its values.
    pub fn named(mut self) -> Self {
        Arc::get_mut(&mut self.0).expect("it is new").is_named = true;
        self
    }

    /// How many derivations in turn a read takes.
    pub fn depth(&self) -> usize {
        match self.0.recipe {
            Recipe::Derived { depth, .. } => depth,
            _ => 0,
        }
    }

    pub fn ty(&self) -> &TensorType {
        &self.0.ty
    }

    pub fn dtype(&self) -> DType {
        self.0.ty.dtype
    }

    pub fn len(&self) -> usize {
        self.0.ty.elements()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether two weights that a model gives one name are the same, without reading any file.
    /// A part of a source could be another part, so it is only if [`Self::named`].
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.0.recipe, &other.0.recipe) {
            _ if Arc::ptr_eq(&self.0, &other.0) => true,
            _ if self.ty() != other.ty() => false,
            (Recipe::Held(own), Recipe::Held(other)) => own.bytes() == other.bytes(),
            (Recipe::Derived { sources: own, .. }, Recipe::Derived { sources, .. }) => {
                let is_whole = !own.is_empty() && own.iter().all(|own| own.len() <= self.len());
                (is_whole || self.0.is_named)
                    && own.len() == sources.len()
                    && own.iter().zip(sources).all(|(a, b)| a.is_same(b))
            }
            _ => false,
        }
    }

    /// Its elements, which it does not keep.
    pub fn read(&self) -> Result<Array> {
        match (self.0.kept.get(), &self.0.recipe) {
            (Some(values), _) | (_, Recipe::Held(values)) => Ok(values.clone()),
            (_, Recipe::Stored { storage, offset }) => {
                let mut data = Buffer::try_zeroed(self.ty().bytes())?;
                storage.read_at(*offset, &mut data)?;
                Array::new(self.ty().clone(), data)
            }
            (_, Recipe::Derived { sources, make, .. }) => {
                let sources = sources.iter().map(Self::read).collect::<Result<Vec<_>>>()?;
                Buffer::require_room(self.ty().bytes())?;
                make(&sources)
            }
        }
    }

    /// Its elements, which it keeps from now on. Nothing, if they cannot be read.
    pub fn values(&self) -> Option<&Array> {
        match &self.0.recipe {
            Recipe::Held(values) => Some(values),
            _ => self.0.kept.get_or_try_init(|| self.read().map(Box::new)).ok(),
        }
    }

    /// Its element, if it has just one.
    pub fn scalar(&self) -> Option<Number> {
        (self.len() == 1).then(|| Some(self.values()?.get(0)))?
    }

    /// Of floats. What is beyond float16 becomes infinite.
    pub fn halved(&self) -> Self {
        let ty = TensorType::new(DType::F16, self.ty().shape.clone());
        Self::derived(ty, vec![self.clone()], false, |floats| Ok(to_half(&floats[0])))
    }

    /// The largest finite magnitude among floats.
    pub fn largest_finite(&self) -> Result<f32> {
        let find = || match &self.0.recipe {
            Recipe::Derived { sources, is_reordering: true, .. } => sources[0].largest_finite(),
            Recipe::Stored { storage, offset } => {
                let mut chunk = Buffer::default();
                (0..self.ty().bytes()).step_by(CHUNK_BYTES).try_fold(0.0_f32, |most, start| {
                    chunk.reuse_for(CHUNK_BYTES.min(self.ty().bytes() - start))?;
                    storage.read_at(offset + start as u64, &mut chunk)?;
                    Ok(most.max(largest_finite(&chunk)))
                })
            }
            _ => Ok(largest_finite(self.read()?.bytes())),
        };
        self.0.largest.get_or_try_init(|| find().map(Box::new)).copied()
    }
}

fn largest_finite(floats: &[u8]) -> f32 {
    let magnitudes = cast_slice::<u8, u32>(floats).iter().map(|bits| bits & !(1 << 31));
    let finite = magnitudes.map(|bits| if bits < f32::INFINITY.to_bits() { bits } else { 0 });
    f32::from_bits(finite.max().unwrap_or(0))
}

/// `values` must be float. What is beyond float16 becomes infinite.
pub fn to_half(values: &Array) -> Array {
    let ty = TensorType::new(DType::F16, values.shape());
    let mut data = Buffer::zeroed(ty.bytes());
    f32::store(cast_slice(values.bytes()), DType::F16, Overflow::Infinity, &mut data);
    Array::from_parts(ty, data.into())
}

/// The long form, `{:#?}`, tells weights apart without reading them.
impl fmt::Debug for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a constant {}", self.ty())?;
        if f.alternate() { write!(f, " at {:p}", self.0) } else { Ok(()) }
    }
}
