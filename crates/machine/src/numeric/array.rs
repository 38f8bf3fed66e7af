use super::lanes::Lane;
use super::{DType, Number, Overflow};
use crate::diagnostic::joined;
use crate::limits;
use crate::prelude::*;
use core::fmt;
use core::ops::{Deref, DerefMut};

/// Bytes that are aligned for any element type.
#[derive(Clone, Default)]
pub struct Buffer {
    words: Vec<u64>,
    len: usize,
}

impl Buffer {
    pub fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(8)], len }
    }

    /// For a size that a model chooses, which the host may not have.
    #[doc(hidden)]
    pub fn try_zeroed(len: usize) -> Result<Self> {
        let words = bytemuck::try_zeroed_vec(len.div_ceil(8)).map_err(|()| {
            error!("the host has no room for its {}", crate::diagnostic::byte_size(len as u64))
                .with_hint("`tilescope plan` needs no values")
        })?;
        Ok(Self { words, len })
    }

    /// Asks the host ahead of an allocation that cannot fail gracefully. Pages that are never touched cost nothing.
    #[doc(hidden)]
    pub fn require_room(len: usize) -> Result<()> {
        const SURE_BYTES: usize = 16 << 20;
        if len < SURE_BYTES {
            Ok(())
        } else {
            Self::try_zeroed(len).map(|room| drop(core::hint::black_box(room)))
        }
    }

    /// How long it could be without new memory.
    pub(crate) fn capacity(&self) -> usize {
        8 * self.words.len()
    }

    /// Gives it another length, and contents that mean nothing.
    pub(crate) fn reuse_for(&mut self, len: usize) -> Result<()> {
        if self.capacity() < len {
            *self = Self::default();
            *self = Self::try_zeroed(len)?;
        }
        self.len = len;
        Ok(())
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Buffer {}

impl core::hash::Hash for Buffer {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        let mut buffer = Self::zeroed(bytes.len());
        buffer.copy_from_slice(bytes);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

/// An element type and a shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub dtype: DType,
    pub shape: Vec<usize>,
}

impl TensorType {
    pub fn new(dtype: DType, shape: impl Into<Vec<usize>>) -> Self {
        Self { dtype, shape: shape.into() }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.elements() * self.dtype.size()
    }

    /// Refuses a type past the [`limits`]. After this, its sizes cannot overflow.
    pub fn checked(self) -> Result<Self> {
        let (rank, most) = (self.shape.len(), limits::RANK);
        ensure!(rank <= most, "rank {rank} is past the limit of {most}");
        // An empty axis does not excuse the others, whose product still makes strides.
        let extent =
            self.shape.iter().fold(1, |n: u64, &size| n.saturating_mul(size.max(1) as u64));
        ensure!(
            extent <= limits::ELEMENTS as u64
                && extent * self.dtype.size() as u64 <= limits::TENSOR_BYTES,
            "{self} is past the limit of {} elements or 2 GiB in one tensor",
            limits::ELEMENTS
        );
        Ok(self)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype, joined(&self.shape, ", "))
    }
}

/// How far apart neighbours along each axis are.
pub fn row_major_strides(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1);
    }
    strides
}

/// Values on the host, in row-major order. Cloning shares the data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Array {
    ty: TensorType,
    data: Arc<Buffer>,
}

impl Array {
    /// Takes little-endian elements.
    pub fn new(ty: TensorType, data: impl Into<Arc<Buffer>>) -> Result<Self> {
        let (ty, data) = (ty.checked()?, data.into());
        let (need, have) = (ty.bytes(), data.len());
        ensure!(need == have, "{ty} takes {need} bytes, but its data has {have}");
        Ok(Self { ty, data })
    }

    pub(crate) fn from_parts(ty: TensorType, data: Arc<Buffer>) -> Self {
        debug_assert_eq!(ty.bytes(), data.len());
        Self { ty, data }
    }

    /// Casts each number to the type, with overflow as in IEEE. Missing elements are zero.
    pub fn from_numbers<N: Into<Number>>(
        ty: TensorType,
        numbers: impl IntoIterator<Item = N>,
    ) -> Self {
        let mut data = Buffer::zeroed(ty.bytes());
        for (number, element) in numbers.into_iter().zip(data.chunks_exact_mut(ty.dtype.size())) {
            number.into().encode(ty.dtype, Overflow::Infinity, element);
        }
        Self { ty, data: data.into() }
    }

    pub fn scalar(dtype: DType, number: impl Into<Number>) -> Self {
        Self::from_numbers(TensorType::new(dtype, []), [number])
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn dtype(&self) -> DType {
        self.ty.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.dtype().size()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Its storage, for use again, unless that is shared.
    #[doc(hidden)]
    pub fn into_buffer(self) -> Option<Buffer> {
        Arc::into_inner(self.data)
    }

    pub(crate) fn buffer(&self) -> &Arc<Buffer> {
        &self.data
    }

    pub fn get(&self, index: usize) -> Number {
        let size = self.dtype().size();
        Number::decode(self.dtype(), &self.data[index * size..][..size])
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn reals(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.len()];
        f64::load(self.dtype(), &self.data, &mut values);
        values
    }

    /// The same bytes as another type of the same size.
    pub fn reinterpret(&self, ty: TensorType) -> Result<Self> {
        Self::new(ty, self.data.clone())
    }

    pub fn cast(&self, dtype: DType, overflow: Overflow) -> Self {
        if dtype == self.dtype() {
            return self.clone();
        }
        let ty = TensorType::new(dtype, self.shape());
        let mut data = Buffer::zeroed(ty.bytes());
        for (number, element) in self.numbers().zip(data.chunks_exact_mut(dtype.size())) {
            number.encode(dtype, overflow, element);
        }
        Self { ty, data: data.into() }
    }
}

/// The long form, `{:#?}`, differs for any two arrays that do.
impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write!(f, "{} ", self.ty)?;
            return self.bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"));
        }
        let more = if self.len() > 8 { ", ..." } else { "" };
        write!(f, "{} {{{}{more}}}", self.ty, joined(self.numbers().take(8), ", "))
    }
}
