//! The safetensors format: the length of a JSON header, the header, then little-endian elements.

use safetensors::{Dtype, SafeTensors};
use truesum::DType;

use crate::bytes::Bytes;
use crate::stored::{Description, StoredArray, choose};
use crate::{Cause, reject};

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    let damaged = |error| Cause::Contents(format!("it is a truncated or damaged safetensors file ({error})"));
    let (header_len, metadata) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    let tensors = metadata.tensors();
    let name = choose(tensors.keys().cloned().collect(), name)?;
    let info = tensors[&name];
    let dtype = match info.dtype {
        Dtype::BOOL => DType::Bool,
        Dtype::U8 => DType::U8,
        Dtype::I8 => DType::I8,
        Dtype::U16 => DType::U16,
        Dtype::I16 => DType::I16,
        Dtype::U32 => DType::U32,
        Dtype::I32 => DType::I32,
        Dtype::U64 => DType::U64,
        Dtype::I64 => DType::I64,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::C64,
        other => reject!("the type of {name}, {other}, is not supported"),
    };
    let (base, (start, end)) = (8 + header_len, info.data_offsets);
    let data = base + start..base + end;
    StoredArray::new(
        bytes,
        Description { dtype, shape: info.shape.clone(), fortran_order: false, big_endian: false, data },
    )
}
