//! Numbers with a decimal point or comma, and perhaps grouped digits.

use truesum_frames::Decimal;

/// One cell of a column of numbers.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Empty,
    Whole(i64),
    Real(f64),
    Decimal(&'a Decimal),
}

/// The decimal marks that some cells show.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub point: bool,
    pub comma: bool,
}

/// How the numbers of a column are written.
#[derive(Clone, Copy)]
pub struct Notation {
    has_decimal_point: bool,
    has_decimal_comma: bool,
    /// Files with semicolons come from where a point may group digits.
    doubts_points: bool,
    /// The mark that needs no second thought, or else a digit.
    plain_mark: u8,
}

/// The whole part of a number, if `mark` groups it in threes.
fn is_grouped(whole: &str, mark: char) -> bool {
    let mut groups = whole.trim_start_matches(['-', '+']).split(mark);
    let first = groups.next().unwrap_or_default();
    whole.contains(mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The number, if its decimal mark is this one.
pub(super) fn with_mark(cell: &str, decimal: char) -> Option<f64> {
    if let Some(plain) = cell.parse().ok().filter(|_| decimal == '.' || !cell.contains('.')) {
        return Some(plain);
    }
    // Words, dates and times are told with nothing allocated.
    if !cell.ends_with(|last: char| last.is_ascii_digit() || last == decimal)
        || cell.starts_with(char::is_alphabetic)
        || cell.as_bytes().windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b'-' | b'/' | b':']))
    {
        return None;
    }
    let mut cell = cell.replace('−', "-");
    // Fortran's exponent. With neither a mark nor a sign, `1d3` is likelier a name.
    if let Some(at) =
        cell.find(['d', 'D']).filter(|&at| cell.contains(decimal) || cell[at + 1..].starts_with(['+', '-']))
    {
        cell.replace_range(at..=at, "e");
    }
    let (whole, fraction) = cell
        .split_once(decimal)
        .map_or((&cell[..], String::new()), |(whole, fraction)| (whole, format!(".{fraction}")));
    let grouping =
        ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'].into_iter().find(|&mark| is_grouped(whole, mark));
    let whole = grouping.map_or(whole.into(), |mark| whole.replace(mark, ""));
    format!("{whole}{fraction}").parse().ok().filter(|_| !whole.contains('.'))
}

/// The number with a decimal point, and with a decimal comma.
pub fn readings(cell: &str) -> [Option<f64>; 2] {
    ['.', ','].map(|decimal| with_mark(cell, decimal))
}

fn truth(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|value| value as f64)
}

pub fn resembles_one(cell: &str) -> bool {
    with_mark(cell, '.').or_else(|| with_mark(cell, ',')).or(truth(cell)).is_some()
}

/// Also a price, a share or a limit, which is then an error, and no heading or label.
pub fn is_meant_as_one(cell: &str) -> bool {
    resembles_one(cell.trim_matches(['$', '€', '£', '¥', '%', '<', '>', '~', ' ', '\u{a0}']))
}

/// Also a number as accounts write one, which no header is made of: `(200)`, `200-` or `USD 200`.
pub fn may_be_one(cell: &str) -> bool {
    const CODES: [&str; 5] = ["CHF", "EUR", "GBP", "JPY", "USD"];
    let bare =
        CODES.iter().find_map(|code| cell.strip_prefix(code).or(cell.strip_suffix(code))).unwrap_or(cell);
    let bare = bare
        .trim_matches(|mark: char| "()-$'= ".contains(mark) || !(mark.is_ascii() || mark.is_alphanumeric()));
    is_meant_as_one(cell) || (bare.starts_with(|first: char| first.is_ascii_digit()) && resembles_one(bare))
}

/// The number that `text` was read as, exactly, if it is a truth or a whole number in groups of digits.
pub fn as_whole(text: &str, read: f64) -> Option<i64> {
    if read.abs() < 1000.0 || read != read as i64 as f64 {
        return truth(text).map(|truth| truth as i64);
    }
    let digits: i64 = text.replace(|c: char| !c.is_ascii_digit(), "").parse().ok()?;
    (digits as f64 == read.abs()).then_some(if read < 0.0 { -digits } else { digits })
}

/// The digits of four to eight bytes that have one decimal mark after the first, and how many are after that. It finds them
/// all at once, in a word.
#[inline(always)]
fn in_one_word(cell: &[u8], mark: u8) -> Option<(i64, usize)> {
    const EACH: u64 = u64::MAX / 0xff;
    let (first, last) = cell.first_chunk().zip(cell.last_chunk()).filter(|_| cell.len() <= 8)?;
    let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half) ^ 0x3030_3030));
    // The last byte is on top, and each digit is now its value.
    let word = first << (64 - 8 * cell.len()) | last << 32;
    let others = (word | ((word & (0x7f * EACH)) + 0x76 * EACH)) & (0x80 * EACH);
    let after = others.leading_zeros() as usize / 8;
    if !others.is_power_of_two() || after + 1 == cell.len() || cell[cell.len() - 1 - after] != mark {
        return None;
    }
    let below = (others >> 7) - 1;
    let digits = (word & below) << 8 | word & !(below << 8 | 0xff);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((((fours & 0xffff) * 10_000 + (fours >> 32)) as i64, after))
}

impl Notation {
    pub fn new(Marks { point, comma }: Marks, doubts_points: bool) -> Notation {
        let plain_mark = match (point, comma) {
            (false, true) => b',',
            (_, false) if point || !doubts_points => b'.',
            _ => b'0',
        };
        Notation { has_decimal_point: point, has_decimal_comma: comma, doubts_points, plain_mark }
    }

    pub fn stated(mark: char) -> Notation {
        Notation::new(Marks { point: mark == '.', comma: mark == ',' }, false)
    }

    pub fn mark(self) -> char {
        if self.has_only_commas() { ',' } else { '.' }
    }

    fn has_only_commas(self) -> bool {
        self.has_decimal_comma && !self.has_decimal_point
    }

    /// The commonest cells: at most 15 digits, with the file's mark. Both they and the power of ten are exact in
    /// f64, so one division rounds rightly.
    #[inline(always)]
    pub fn read_plainly(self, cell: &[u8]) -> Option<Cell<'static>> {
        const TENS: [f64; 15] =
            [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        // Signs come in no order, so there is no branch on one.
        let is_negative = *cell.first()? == b'-';
        let (sign, digits) = (1 - 2 * i64::from(is_negative), &cell[usize::from(is_negative)..]);
        if let Some((whole, decimals)) = in_one_word(digits, self.plain_mark) {
            return Some(Cell::Real(sign as f64 * (whole as f64 / TENS[decimals])));
        }
        let (mut whole, mut decimals) = (0, None);
        if !(1..=15).contains(&digits.len()) {
            return None;
        }
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
                _ if byte == self.plain_mark && decimals.is_none() && at > 0 => {
                    decimals = Some(digits.len() - 1 - at)
                }
                _ => return None,
            }
        }
        Some(decimals.map_or(Cell::Whole(sign * whole), |decimals| {
            Cell::Real(sign as f64 * (whole as f64 / TENS[decimals]))
        }))
    }

    /// Other plain numbers, with nothing allocated.
    #[inline]
    fn read_quickly(self, cell: &str) -> Option<f64> {
        if !self.has_decimal_comma {
            return cell.parse().ok().filter(|_| self.has_decimal_point || !self.doubts_points);
        }
        let mut room = [0; 32];
        let swapped = room.get_mut(..cell.len()).filter(|_| self.has_only_commas() && !cell.contains('.'))?;
        swapped
            .iter_mut()
            .zip(cell.bytes())
            .for_each(|(new, old)| *new = if old == b',' { b'.' } else { old });
        std::str::from_utf8(swapped).ok()?.parse().ok()
    }

    #[inline]
    pub fn read(self, cell: &str) -> Result<f64, String> {
        if let Some(number) = self.read_quickly(cell) {
            return Ok(number);
        }
        match (with_mark(cell, '.'), with_mark(cell, ',')) {
            (Some(point), Some(comma)) if point.to_bits() != comma.to_bits() => {
                match (self.has_decimal_point, self.has_decimal_comma) {
                    (true, false) if !(self.doubts_points && cell.contains(',')) => Ok(point),
                    (false, true) => Ok(comma),
                    _ => Err(format!("{cell:?} could be {point} or {comma}; settle it with --decimal-mark")),
                }
            }
            // Only the start of a stream decides, and what it took for granted may have been wrong.
            (None, Some(_)) if !self.has_decimal_comma && (self.has_decimal_point || !self.doubts_points) => {
                Err(format!(
                    "{cell:?} has a decimal comma, and its column is read with points; see --decimal-mark"
                ))
            }
            (Some(_), None) if self.has_only_commas() => Err(format!(
                "{cell:?} has a decimal point, and its column is read with commas; see --decimal-mark"
            )),
            _ if cell.is_empty() => Err("it is empty".into()),
            (point, comma) => {
                point.or(comma).or(truth(cell)).ok_or_else(|| format!("{cell:.40?} is not a number"))
            }
        }
    }
}
