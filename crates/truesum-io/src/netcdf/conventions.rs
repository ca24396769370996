//! What a variable's attributes say of its stored numbers. Where the standards leave room, the reading is that of
//! netCDF4-python.

use truesum::DType;

use super::numbers::{Attribute, Number, default_number};
use crate::{Cause, reject};

/// Each one is compared with every element.
const MOST_MISSING_VALUES: usize = 256;

/// A step of unpacking, `x * factor` or `x + offset`, with the type that it is rounded to.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Times(f64, DType),
    Plus(f64, DType),
}

/// Which of a variable's numbers are missing, and what values the others stand for.
#[derive(Clone)]
pub(crate) struct Conventions {
    /// The type of the stored numbers, once `_Unsigned` is heeded.
    pub stored: DType,
    pub units: Option<String>,
    pub(super) missing: Vec<Number>,
    pub(super) valid: [Option<Number>; 2],
    pub(super) steps: Vec<Step>,
}

impl Conventions {
    /// The attributes that change a variable's values.
    pub const NAMES: [&str; 8] = [
        "_FillValue",
        "missing_value",
        "valid_range",
        "valid_min",
        "valid_max",
        "scale_factor",
        "add_offset",
        "_Unsigned",
    ];

    /// An attribute that cannot be used is named in `warnings`. Only NetCDF's own types have conventions.
    pub fn new(
        dtype: DType,
        attribute: &dyn Fn(&str) -> Option<Attribute>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Conventions>, Cause> {
        let Some(default_fill) = default_number(dtype) else { return Ok(None) };
        let mut numbers = |name: &str, count: Option<usize>| {
            let numbers: Option<Vec<_>> = match attribute(name)? {
                Attribute::Numbers(_, numbers) if count.is_none_or(|count| numbers.len() == count) => {
                    numbers.iter().map(|number| number.exactly(dtype)).collect()
                }
                _ => None,
            };
            if numbers.is_none() {
                let wanted = if count == Some(2) { "two numbers" } else { "a number" };
                warnings.push(format!(
                    "{name} is not used, since it is not {wanted} that the stored {dtype} can hold"
                ));
            }
            numbers
        };
        let stored = match attribute("_Unsigned") {
            Some(Attribute::Text(text)) if text.eq_ignore_ascii_case("true") => unsigned(dtype),
            _ => dtype,
        };
        let mut missing = numbers("missing_value", None).unwrap_or_default();
        if missing.len() > MOST_MISSING_VALUES {
            reject!("missing_value lists {} numbers, past the limit of {MOST_MISSING_VALUES}", missing.len());
        }
        // Bytes have too few numbers to spare one.
        let has_default = dtype.size() > 1;
        missing.extend(
            numbers("_FillValue", Some(1)).map(|fill| fill[0]).or(has_default.then_some(default_fill)),
        );
        let valid = match numbers("valid_range", Some(2)) {
            Some(range) => [Some(range[0]), Some(range[1])],
            None => ["valid_min", "valid_max"].map(|name| Some(numbers(name, Some(1))?[0])),
        };
        let units = match attribute("units") {
            Some(Attribute::Text(units)) => Some(units.trim().to_owned()).filter(|units| !units.is_empty()),
            _ => None,
        };
        Ok(Some(Conventions { stored, units, missing, valid, steps: steps(stored, attribute)? }))
    }

    pub fn is_packed(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The type of the values.
    pub fn dtype(&self) -> DType {
        self.steps.last().map_or(self.stored, |&(Step::Times(_, dtype) | Step::Plus(_, dtype))| dtype)
    }

    /// The same, but that whole values become f64. Even bytes do, since their totals would outgrow f32.
    pub fn giving_floats(mut self) -> Conventions {
        self.steps.extend((!self.dtype().is_float()).then_some(Step::Times(1.0, DType::F64)));
        self
    }
}

fn unsigned(dtype: DType) -> DType {
    let types = [DType::U8, DType::U16, DType::U32, DType::U64];
    types.into_iter().find(|twin| dtype.is_integer() && twin.size() == dtype.size()).unwrap_or(dtype)
}

fn steps(stored: DType, attribute: &dyn Fn(&str) -> Option<Attribute>) -> Result<Vec<Step>, Cause> {
    let number = |name: &str| match attribute(name) {
        None => Ok(None),
        Some(Attribute::Numbers(dtype, numbers)) if numbers.len() == 1 => {
            Ok(Some((numbers[0].real(), dtype)))
        }
        Some(_) => reject!("{name} is not one number, so the values cannot be unpacked"),
    };
    Ok(match (number("scale_factor")?, number("add_offset")?) {
        // Packing that changes nothing still gives the factor's type, unless that would cut fractions off.
        (Some((1.0, dtype)), Some((0.0, _))) if dtype.is_float() && dtype != stored => {
            vec![Step::Times(1.0, dtype)]
        }
        (None | Some((1.0, _)), None | Some((0.0, _))) => Vec::new(),
        (factor, offset) => {
            let scaled = factor.map_or(stored, |(_, dtype)| stored.promote(dtype));
            let times = factor.map(|(factor, _)| Step::Times(factor, scaled));
            let plus = offset.map(|(offset, dtype)| Step::Plus(offset, scaled.promote(dtype)));
            times.into_iter().chain(plus).collect()
        }
    })
}
