//! From what a caller asks for to a rule.

use crate::{DType, Definition, Error, Finisher, Number, Op, Ratio, Result, Rule, Scalar, Terms, refuse};

/// What a caller may choose, besides the arrays.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Options {
    pub dtype: Option<DType>,
    pub skip_nan: bool,
    pub ddof: Option<u64>,
    pub initial: Option<Scalar>,
}

impl Options {
    /// The one that was chosen, or else the operation's default.
    pub fn ddof_of(&self, definition: Definition) -> u64 {
        self.ddof.unwrap_or(definition.usual_ddof())
    }

    /// Refuses what an operation has no use for, whatever the types.
    pub fn check(&self, name: &str, definition: Definition, has_second: bool) -> Result<()> {
        if definition.terms == Terms::Products && !has_second {
            refuse!(Invalid, "{name} needs a second array");
        } else if has_second && !definition.terms.is_paired() {
            refuse!(Invalid, "{name} takes one array; only dot and average take two");
        } else if self.ddof_of(definition) != 0 && definition.ratio().ddof.is_none() {
            refuse!(Invalid, "ddof is for var, std and sem, not {name}");
        } else if self.initial.is_some() && definition.finisher != Finisher::Extreme {
            refuse!(Invalid, "an initial value is for min and max, not {name}");
        }
        Ok(())
    }

    /// The rule for arrays of these types, and the type of its whole result, which may be complex.
    pub fn rule(
        &self,
        name: &'static str,
        mut definition: Definition,
        input: DType,
        second: Option<DType>,
    ) -> Result<(Rule, DType)> {
        self.check(name, definition, second.is_some())?;
        if definition.terms == Terms::Weighted && second.is_none() {
            definition = Op::Mean.definition();
        }
        let promoted = match second {
            Some(second) if second.is_complex() => second,
            // As in NumPy, an average of integers is f64 whatever the weights.
            Some(second) if input.is_float() || (definition.is_total() && !input.is_complex()) => {
                input.promote(second)
            }
            _ => input,
        };
        let output = output_type(name, definition, promoted, self.dtype)?;
        let rule = Rule {
            name,
            definition,
            input: input.part(),
            second,
            output: output.part(),
            skip_nan: self.skip_nan && (input.part().is_float() || second.is_some_and(DType::is_float)),
            ddof: self.ddof_of(definition),
            initial: self.initial.map(|initial| cast_initial(initial, input)).transpose()?,
            is_grouped: false,
        };
        Ok((rule, output))
    }
}

fn output_type(name: &str, definition: Definition, input: DType, wanted: Option<DType>) -> Result<DType> {
    let is_truth = matches!(definition.finisher, Finisher::Any | Finisher::All);
    let counts = definition.only_counts();
    let is_linear = matches!(definition.finisher, Finisher::Ratio(Ratio { root: false, .. }));
    let usual = match input {
        _ if input.is_complex() && definition.terms == Terms::Values && is_linear => input,
        _ if input.is_complex() => refuse!(Type, "{name} does not take complex numbers; sum and mean do"),
        _ if is_truth => DType::Bool,
        _ if counts => DType::I64,
        _ if input.is_float() || definition.finisher == Finisher::Extreme => input,
        _ if !definition.is_total() => DType::F64,
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => DType::U64,
        _ => DType::I64,
    };
    let Some(wanted) = wanted.filter(|&wanted| wanted != usual) else {
        return Ok(usual);
    };
    let (allowed, kinds) = match usual {
        _ if is_truth => (false, "bool"),
        _ if counts => (wanted.is_integer(), "an integer"),
        _ if usual.is_complex() => (wanted.is_complex(), "a complex type"),
        _ if usual.is_float() => (wanted.is_float(), "a float"),
        _ => (wanted.is_float() || wanted.is_integer(), "an integer or a float"),
    };
    if !allowed {
        refuse!(Type, "{name} of {input} gives {kinds}, not {wanted}");
    }
    Ok(wanted)
}

fn cast_initial(initial: Scalar, dtype: DType) -> Result<u64> {
    let initial = Number::from_scalar(initial);
    initial
        .cast(dtype)
        .ok_or_else(|| Error::Invalid(format!("the initial value {} is not a {dtype}", initial.to_f64())))
}
