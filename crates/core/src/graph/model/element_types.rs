//! ONNX's names and codes for element types.

use crate::numeric::DType;
use crate::prelude::*;

/// ONNX's element types, in the order of their codes from 0.
pub const ONNX_TYPE_NAMES: [&str; 29] = [
    "undefined",
    "float",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "string",
    "bool",
    "float16",
    "double",
    "uint32",
    "uint64",
    "complex64",
    "complex128",
    "bfloat16",
    "float8e4m3fn",
    "float8e4m3fnuz",
    "float8e5m2",
    "float8e5m2fnuz",
    "uint4",
    "int4",
    "float4e2m1",
    "float8e8m0",
    "uint2",
    "int2",
    "float6e2m3",
    "float6e3m2",
];

pub fn dtype_from_name(name: &str) -> Result<DType> {
    DType::from_name(name).ok_or_else(|| {
        let types = crate::diagnostic::joined(DType::ALL, ", ");
        error!("a tile cannot hold the element type `{name}`")
            .with_hint(format!("the types are {types}"))
    })
}

pub fn dtype_from_code(code: i64) -> Result<DType> {
    let name = usize::try_from(code).ok().and_then(|code| ONNX_TYPE_NAMES.get(code));
    dtype_from_name(name.ok_or_else(|| error!("{code} is not the code of an ONNX element type"))?)
}
