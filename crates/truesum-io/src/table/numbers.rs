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
fn with_mark(cell: &str, decimal: char) -> Option<f64> {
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

/// The commonest decimals: at most 18 digits, with one mark that cannot be grouping them.
fn plain_decimal(cell: &[u8], read: f64) -> Option<Decimal> {
    let digits = Some(cell.strip_prefix(b"-").unwrap_or(cell)).filter(|digits| digits.len() <= 19)?;
    let mark = digits.iter().position(|&byte| byte == b'.' || byte == b',')?;
    let (whole, fraction) = (&digits[..mark], &digits[mark + 1..]);
    let mut each = whole.iter().chain(fraction);
    let unscaled =
        each.try_fold(0, |sum, &byte| byte.is_ascii_digit().then(|| 10 * sum + i64::from(byte - b'0')))?;
    let is_grouped = fraction.len() == 3 && unscaled != 0 && read.abs() == unscaled as f64;
    (!is_grouped).then(|| {
        Decimal::new(if cell[0] == b'-' { -unscaled } else { unscaled }.into(), fraction.len() as u8)
    })
}

/// The decimal that was typed in a cell which was read as this float, unless it is a word such as `nan`.
pub fn typed_decimal(cell: &[u8], read: f64) -> Option<Result<Decimal, String>> {
    if let Some(plain) = plain_decimal(cell, read) {
        return Some(Ok(plain));
    }
    let text = std::str::from_utf8(cell).ok().filter(|text| text.contains(|c: char| c.is_ascii_digit()))?;
    let mark =
        if with_mark(text, '.').is_some_and(|point| point.to_bits() == read.to_bits()) { '.' } else { ',' };
    let (number, exponent) = text.split_once(['e', 'E', 'd', 'D']).unwrap_or((text, "0"));
    let places = number.split_once(mark).map_or(0, |(_, fraction)| fraction.len());
    let decimal = exponent.replace('−', "-").parse::<i16>().ok().and_then(|exponent| {
        let scale = places as isize - isize::from(exponent);
        let digits = number.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0');
        let zeros = std::iter::repeat_n(0, (-scale).max(0) as usize);
        Decimal::from_digits(read.is_sign_negative(), digits.chain(zeros), scale.max(0).try_into().ok()?)
    });
    let most = Decimal::MOST_DIGITS;
    Some(
        decimal.ok_or_else(|| {
            format!("{text:.40?} has more than the {most} digits or places of an exact decimal")
        }),
    )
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
        let (sign, digits) = if let [b'-', rest @ ..] = cell { (-1, rest) } else { (1, cell) };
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
