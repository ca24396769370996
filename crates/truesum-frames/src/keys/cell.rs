//! One cell of a key. It starts with 0 for a null, or else with its length plus one, seven bits to a byte. Text and floats are
//! then their own bytes, and a whole number is the fewest bytes of its little-endian two's complement.

use truesum::Result;

use crate::memory::reserve;
use crate::{Decimal, Kind, Value};

/// A cell or a key in two words, with its length in the last byte.
pub type Packed = [u64; 2];

pub const MOST_PACKED: usize = 15;
pub const NULL: Packed = [0, 1 << 56];
/// What does not fit has all ones for its length.
pub const LONG: Packed = [0, 0xff << 56];

#[inline(always)]
pub fn len_of(packed: Packed) -> usize {
    (packed[1] >> 56) as usize
}

#[inline(always)]
fn with_len(bytes: u128, len: usize) -> Packed {
    [bytes as u64, (bytes >> 64) as u64 | (len as u64) << 56]
}

#[inline(always)]
fn cell_of(payload: u128, len: usize) -> Packed {
    with_len(payload << 8 | (len as u128 + 1), len + 1)
}

#[inline(always)]
pub fn joined(first: Packed, second: Packed) -> Packed {
    let bytes = |[low, high]: Packed| u128::from(high << 8 >> 8) << 64 | u128::from(low);
    let len = len_of(first) + len_of(second);
    let both = with_len(bytes(first) | bytes(second) << (8 * len_of(first) % 128), len % 256);
    std::hint::select_unpredictable(len <= MOST_PACKED, both, LONG)
}

#[inline(always)]
pub fn pack_whole(whole: i64) -> Packed {
    // The sign takes a bit, so the highest that differs from it is below this many.
    let len = (((whole ^ whole >> 63) as u64) << 1 | 1).ilog2() / 8 + 1;
    cell_of((whole as u64 & u64::MAX >> (64 - 8 * len)).into(), len as usize)
}

pub fn pack_long(whole: i128) -> Packed {
    i64::try_from(whole).map_or_else(|_| pack_bytes(shortened(&whole.to_le_bytes())), pack_whole)
}

/// The two zeros are one key, and so are all NaNs.
#[inline(always)]
fn bits_of(real: f64) -> u64 {
    match real.to_bits() {
        bits if bits << 1 == 0 => 0,
        _ if real.is_nan() => f64::NAN.to_bits(),
        bits => bits,
    }
}

#[inline(always)]
pub fn pack_real(real: f64) -> Packed {
    cell_of(bits_of(real).into(), 8)
}

/// At most 16 bytes as a little-endian number, from loads that may overlap.
#[inline(always)]
pub fn number_of(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << (8 * (len - 8))
    } else if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4)))
            .into()
    } else if len > 0 {
        let byte = |at: usize| u32::from(bytes[at]) << (8 * at);
        (byte(0) | byte(len / 2) | byte(len - 1)).into()
    } else {
        0
    }
}

#[inline(always)]
pub fn pack_bytes(bytes: &[u8]) -> Packed {
    let start = &bytes[..bytes.len().min(MOST_PACKED - 1)];
    std::hint::select_unpredictable(bytes.len() < MOST_PACKED, cell_of(number_of(start), start.len()), LONG)
}

/// Cells that have been written.
#[inline]
pub fn pack_key(key: &[u8]) -> Packed {
    if key.len() <= MOST_PACKED { with_len(number_of(key), key.len()) } else { LONG }
}

/// Without the last bytes of a two's complement that only repeat its sign.
fn shortened(mut bytes: &[u8]) -> &[u8] {
    while let [.., next, last] = *bytes
        && last == (next as i8 >> 7) as u8
    {
        bytes = &bytes[..bytes.len() - 1];
    }
    bytes
}

#[inline(always)]
pub fn write_payload(payload: &[u8], key: &mut Vec<u8>) -> Result<()> {
    reserve(key, payload.len() + 10)?;
    let mut header = payload.len() + 1;
    while header >= 0x80 {
        key.push(header as u8 | 0x80);
        header >>= 7;
    }
    key.push(header as u8);
    // Most that are too long to be packed are still short enough to be copied with no call.
    let (start, len) = (key.len(), payload.len());
    match payload.first_chunk::<16>().zip(payload.last_chunk::<16>()).filter(|_| len <= 32) {
        Some((first, last)) => {
            key.extend_from_slice(first);
            key.truncate(start + len - 16);
            key.extend_from_slice(last);
        }
        None => key.extend_from_slice(payload),
    }
    Ok(())
}

#[inline]
pub fn write_cell(value: Value<'_>, key: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Null => reserve(key, 1).map(|()| key.push(0)),
        Value::Whole(whole) if let Ok(short) = whole.try_into() => {
            let packed = pack_whole(short);
            reserve(key, 16)?;
            key.extend_from_slice(bytemuck::bytes_of(&packed));
            key.truncate(key.len() - 16 + len_of(packed));
            Ok(())
        }
        Value::Whole(whole) => write_payload(shortened(&whole.to_le_bytes()), key),
        Value::Real(real) => write_payload(&bits_of(real).to_le_bytes(), key),
        Value::Wide(decimal) => write_payload(shortened(&decimal.to_le_bytes()), key),
        Value::Bytes(bytes) => write_payload(bytes, key),
    }
}

#[inline]
fn read_cell<'a>(key: &mut &'a [u8], kind: Kind) -> Value<'a> {
    let (mut header, mut used) = (0, 0);
    while used == 0 || key[used - 1] >= 0x80 {
        (header, used) = (header | usize::from(key[used] & 0x7f) << (7 * used), used + 1);
    }
    let payload;
    (payload, *key) = key[used..].split_at(header.saturating_sub(1));
    match payload.len() {
        _ if header == 0 => Value::Null,
        _ if kind.is_bytes() => Value::Bytes(payload),
        _ if kind.is_float() => Value::Real(f64::from_bits(number_of(payload) as u64)),
        len @ 1..=16 => Value::Whole((number_of(payload) << (128 - 8 * len)) as i128 >> (128 - 8 * len)),
        _ => Value::Wide(Decimal::from_le_bytes(payload, kind.scale())),
    }
}

/// The cells of a key whose columns are of these kinds.
#[inline]
pub fn values_of<'a>(mut key: &'a [u8], kinds: &[Kind]) -> impl Iterator<Item = Value<'a>> {
    kinds.iter().map(move |&kind| read_cell(&mut key, kind))
}
