//! NumPy's file for one array.

use npyz::{Endianness, NpyHeader, Order, TypeChar};
use tilescope_core::diagnostic::Result;
use tilescope_core::numeric::{Array, Buffer, DType, TensorType};
use tilescope_core::tiles::View;
use tilescope_core::{ensure, error};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;

/// FP8 has no NumPy type, and travels as its bits.
fn type_char(dtype: DType) -> TypeChar {
    match dtype {
        DType::Bool => TypeChar::Bool,
        _ if dtype.is_fp8() || !dtype.is_signed() => TypeChar::Uint,
        _ if dtype.is_float() => TypeChar::Float,
        _ => TypeChar::Int,
    }
}

/// Keeps a hostile header from the parser, which would allocate and recurse as it is told.
fn check_header(bytes: &[u8]) -> Result<()> {
    crate::impostor::refuse_impostor(bytes)?;
    ensure!(!bytes.starts_with(b"PK"), "this is an .npz archive, not a single .npy array");
    ensure!(bytes.starts_with(MAGIC), "this is not an .npy file");
    let start = if bytes.get(MAGIC.len()) == Some(&1) { 10 } else { 12 };
    let length = bytes
        .get(8..start)
        .map(|field| field.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte)));
    ensure!(
        length.is_none_or(|length| length <= LONGEST_HEADER),
        "its header is past the limit of {LONGEST_HEADER} bytes"
    );
    let header = length
        .and_then(|length| bytes.get(start..start + length))
        .ok_or_else(|| error!("the file is cut short in its header"))?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 2, "it holds records, not plain numbers");
    Ok(())
}

/// Whether a file holds strings or Python objects, such as the sentences beside their tokens.
pub(crate) fn holds_no_numbers(mut bytes: &[u8]) -> bool {
    let header = check_header(bytes).ok().and_then(|()| NpyHeader::from_reader(&mut bytes).ok());
    header.is_some_and(|header| {
        let kinds = [TypeChar::ByteStr, TypeChar::UnicodeStr, TypeChar::Object];
        matches!(header.dtype(), npyz::DType::Plain(stored) if kinds.contains(&stored.type_char()))
    })
}

pub fn read(bytes: &[u8]) -> Result<Array> {
    check_header(bytes)?;
    let mut data = bytes;
    let header = NpyHeader::from_reader(&mut data)
        .map_err(|fault| error!("its header cannot be read: {fault}"))?;
    let unusable =
        || error!("its element type {} is not one that a tile can hold", header.dtype().descr());
    let npyz::DType::Plain(stored) = header.dtype() else { return Err(unusable()) };
    let matches = |dtype: &DType| {
        !dtype.is_fp8()
            && type_char(*dtype) == stored.type_char()
            && dtype.size() as u64 == stored.size_field()
    };
    let dtype = DType::ALL.iter().copied().find(matches).ok_or_else(unusable)?;

    let mut shape: Vec<_> =
        header.shape().iter().map(|&size| usize::try_from(size).unwrap_or(usize::MAX)).collect();
    let needed = TensorType::new(dtype, shape.clone()).checked()?.bytes();
    ensure!(
        data.len() >= needed,
        "the file is cut short: its shape needs {needed} bytes of data, but it has {}",
        data.len()
    );
    let mut buffer = Buffer::from(&data[..needed]);
    if stored.endianness() == Endianness::Big {
        buffer.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::C {
        return Array::new(TensorType::new(dtype, shape), buffer);
    }
    shape.reverse();
    let reversed: Vec<_> = (0..shape.len()).rev().collect();
    Ok(View::of_arrays(&[Array::new(TensorType::new(dtype, shape), buffer)?], |views| {
        views[0].transpose(&reversed)
    }))
}

/// All of the file that comes before the array's bytes.
pub(crate) fn header(ty: &TensorType) -> Vec<u8> {
    let (kind, size) = (type_char(ty.dtype).to_str(), ty.dtype.size());
    let shape: String = ty.shape.iter().map(|size| format!("{size},")).collect();
    let text = format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), format!("{text:0$}\n", length - 1).as_bytes()]
        .concat()
}

pub fn write(array: &Array) -> Vec<u8> {
    [&header(array.ty()), array.bytes()].concat()
}
