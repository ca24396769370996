//! The type of a column in Arrow: what its values mean, and how they are stored.

use truesum::{DType, Result, refuse};
use truesum_frames::{Decimal, Kind};

use super::abi::ArrowSchema;

const NUMBERS: [(&str, DType); 11] = [
    ("c", DType::I8),
    ("s", DType::I16),
    ("i", DType::I32),
    ("l", DType::I64),
    ("C", DType::U8),
    ("S", DType::U16),
    ("I", DType::U32),
    ("L", DType::U64),
    ("e", DType::F16),
    ("f", DType::F32),
    ("g", DType::F64),
];
const EXTENSION: &[u8] = b"ARROW:extension:";
pub const DAY_MILLISECONDS: i64 = 86_400_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Nulls,
    Bits,
    Numbers(DType),
    /// Dates as i64.
    Milliseconds,
    /// Two's complements of so many bytes.
    Decimals(usize),
    /// Strings, with offsets of so many bytes.
    Offsets(usize),
    Views,
    /// Strings of so many bytes each.
    Strings(usize),
    /// Only its nulls are read.
    Other,
}

#[derive(Clone)]
pub struct Field {
    pub kind: Kind,
    /// These two are of the entries, if it has a dictionary.
    pub format: String,
    pub layout: Layout,
    /// The type of each row's place in its dictionary.
    pub codes: Option<DType>,
    /// The metadata that give its values another library's meaning.
    pub extension: Vec<[Vec<u8>; 2]>,
}

fn dtype_of(format: &str) -> Option<DType> {
    NUMBERS.iter().find(|(own, _)| *own == format).map(|(_, dtype)| *dtype)
}

fn decimal(parameters: &str) -> Option<(Kind, Layout)> {
    let numbers =
        parameters.split(',').map(|number| number.parse::<u16>().ok()).collect::<Option<Vec<_>>>()?;
    let (&[digits, scale], bits) = numbers.split_first_chunk()?;
    let bytes = usize::from(*bits.first().unwrap_or(&128)) / 8;
    // The sum of a decimal256 is one too, however few its digits.
    let digits = if bytes > 16 { digits.max(u16::from(Decimal::USUAL_DIGITS) + 1) } else { digits };
    let [digits, scale] =
        [digits, scale].map(|n| u8::try_from(n).ok().filter(|&n| n <= Decimal::MOST_DIGITS));
    [4, 8, 16, 32]
        .contains(&bytes)
        .then_some((Kind::Decimal { digits: digits?, scale: scale? }, Layout::Decimals(bytes)))
}

fn parsed(format: &str) -> Option<(Kind, Layout)> {
    let places = |unit: &u8| b"smun".iter().position(|own| own == unit).map(|at| 3 * at as u32);
    let (int, long) = (Layout::Numbers(DType::I32), Layout::Numbers(DType::I64));
    Some(match format.as_bytes() {
        _ if let Some(dtype) = dtype_of(format) => (Kind::Number(dtype), Layout::Numbers(dtype)),
        b"n" => (Kind::Null, Layout::Nulls),
        b"b" => (Kind::Number(DType::Bool), Layout::Bits),
        [b'd', b':', ..] => decimal(&format[2..])?,
        // This is Polars' own Int128.
        b"_pli128" => decimal("38,0")?,
        b"tdD" => (Kind::Date, int),
        b"tdm" => (Kind::Date, Layout::Milliseconds),
        [b't', b't', unit] => {
            (Kind::Time { places: places(unit)? }, if places(unit)? < 6 { int } else { long })
        }
        [b't', b's', unit, b':', zone @ ..] => {
            (Kind::Instant { places: places(unit)?, is_zoned: !zone.is_empty() }, long)
        }
        [b't', b'D', unit] => (Kind::Duration { places: places(unit)? }, long),
        b"u" => (Kind::Text, Layout::Offsets(4)),
        b"U" => (Kind::Text, Layout::Offsets(8)),
        b"vu" => (Kind::Text, Layout::Views),
        b"z" => (Kind::Binary, Layout::Offsets(4)),
        b"Z" => (Kind::Binary, Layout::Offsets(8)),
        b"vz" => (Kind::Binary, Layout::Views),
        [b'w', b':', ..] => (Kind::Binary, Layout::Strings(format[2..].parse().ok()?)),
        [b'+', b'l' | b'L' | b'v' | b'w' | b's' | b'm', ..] => (Kind::Nested, Layout::Other),
        _ => return None,
    })
}

impl Field {
    fn of_format(format: String) -> Result<Field> {
        let Some((kind, layout)) = parsed(&format) else {
            refuse!(Type, "it has Arrow's format {format:?}, which is not read; cast it to a plain type")
        };
        Ok(Field { kind, format, layout, codes: None, extension: Vec::new() })
    }

    pub fn of(schema: &ArrowSchema) -> Result<Field> {
        let (entries, format) = (schema.dictionary(), schema.format());
        let codes = entries.and_then(|_| dtype_of(&format)).filter(|dtype| dtype.is_integer());
        if entries.is_some_and(|entries| codes.is_none() || entries.dictionary().is_some()) {
            refuse!(Type, "it is a dictionary of a kind that is not read; cast it to a plain type");
        }
        let own = entries.unwrap_or(schema);
        let pairs = own.metadata().into_iter().filter(|[key, _]| key.starts_with(EXTENSION));
        Ok(Field {
            codes,
            extension: pairs.map(|pair| pair.map(Vec::from)).collect(),
            ..Field::of_format(own.format())?
        })
    }

    /// The name of its extension type.
    pub fn extension_name(&self) -> Option<String> {
        let [_, name] = self.extension.iter().find(|[key, _]| key.ends_with(b":name"))?;
        Some(String::from_utf8_lossy(name).into())
    }

    /// That of its results of some kind.
    pub fn of_results(&self, kind: Kind) -> Result<Field> {
        Field::of_format(match kind {
            _ if kind == self.kind => self.format.clone(),
            Kind::Decimal { digits, scale } => {
                format!("d:{digits},{scale}{}", if digits > Decimal::USUAL_DIGITS { ",256" } else { "" })
            }
            _ => NUMBERS
                .iter()
                .find(|(_, dtype)| kind == Kind::Number(*dtype))
                .map_or("b", |(format, _)| format)
                .into(),
        })
    }
}
