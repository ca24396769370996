//! Numbers as the decimals that were typed.

use truesum_frames::Decimal;

use super::numbers::with_mark;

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
