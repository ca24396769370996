//! Elements as the shortest text that reads back to the same bits.

use half::{bf16, f16};
use truesum::DType;

/// One element, from its little-endian bytes. A complex number is written as `1.0+2.0j`.
pub fn shortest_decimal(dtype: DType, bytes: &[u8]) -> String {
    if dtype.is_complex() {
        let (real, imaginary) = bytes.split_at(bytes.len() / 2);
        let [real, imaginary] = [real, imaginary].map(|part| shortest_decimal(dtype.part(), part));
        return format!("{real}{}{imaginary}j", if imaginary.starts_with('-') { "" } else { "+" });
    }
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64 - 8 * dtype.size();
    match dtype {
        DType::Bool => (bits != 0).to_string(),
        DType::F16 => half(bits as u16, |bits| f16::from_bits(bits).to_f64()).to_lowercase(),
        DType::BF16 => half(bits as u16, |bits| bf16::from_bits(bits).to_f64()).to_lowercase(),
        DType::F32 => format!("{:?}", f32::from_bits(bits as u32)).to_lowercase(),
        DType::F64 => format!("{:?}", f64::from_bits(bits)).to_lowercase(),
        _ if dtype.is_signed_integer() => ((bits as i64) << unused >> unused).to_string(),
        _ => bits.to_string(),
    }
}

/// The decimal with the fewest digits that is nearer to this value than to either neighbour.
fn half(bits: u16, value_of: fn(u16) -> f64) -> String {
    let (signed, magnitude) = (value_of(bits), bits & 0x7fff);
    if signed == 0.0 || !signed.is_finite() {
        return format!("{signed:?}");
    }
    let (below, value, above) = (value_of(magnitude - 1), signed.abs(), value_of(magnitude + 1));
    let ties = (
        (below + value) / 2.0,
        if above.is_finite() { (value + above) / 2.0 } else { value + (value - below) / 2.0 },
    );
    let reads_back =
        |x: &f64| (ties.0 < *x && *x < ties.1) || (bits.is_multiple_of(2) && [ties.0, ties.1].contains(x));
    // At a power of two the interval is lopsided, so the decimal nearest its middle may fit where the one
    // nearest the value does not.
    let candidates =
        (0..6).flat_map(|digits| [value, (ties.0 + ties.1) / 2.0].map(|x| format!("{x:.digits$e}")));
    format!(
        "{:?}",
        candidates.flat_map(|text| text.parse()).find(reads_back).unwrap_or(value).copysign(signed)
    )
}
