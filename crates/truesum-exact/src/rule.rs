//! An operation with its types and options: all that defines an output, apart from where the elements are.

use crate::{DType, Definition, Error, Finisher, Op, Pivot, Ratio, Terms};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rule {
    /// For messages.
    pub name: &'static str,
    pub definition: Definition,
    /// Of each part, for complex numbers.
    pub input: DType,
    /// The other factor of paired terms, or the pivot if that is the maximum. Beside any other terms, an array whose NaNs
    /// skip the elements too, such as the other part of a complex number.
    pub second: Option<DType>,
    pub output: DType,
    /// Set only where an input is a float.
    pub skip_nan: bool,
    pub ddof: u64,
    /// The bits of an extremum's initial value, in the input's type.
    pub initial: Option<u64>,
    /// Weights that sum to zero give NaN, and not an error.
    pub is_grouped: bool,
}

impl Rule {
    #[inline]
    pub fn terms(&self) -> Terms {
        self.definition.terms
    }

    /// The same types and options, for other terms.
    pub fn with_terms(self, terms: Terms) -> Rule {
        Rule { definition: Definition { terms, ..self.definition }, ..self }
    }

    /// The same rule, once its two arrays have traded places.
    pub fn with_factors_traded(self) -> Rule {
        Rule { input: self.second.unwrap_or(self.input), second: Some(self.input), ..self }
    }

    /// The second array's type, unless it is read only once for each output.
    pub fn second_of_each_element(&self) -> Option<DType> {
        self.second.filter(|_| self.definition.pivot != Pivot::Maximum)
    }

    /// Whether it is one sum of floats, divided by no more than the count.
    pub fn is_float_sum(&self) -> bool {
        let is_sum = matches!(self.terms(), Terms::Values | Terms::Magnitudes);
        is_sum && matches!(self.definition.ratio(), Ratio::TOTAL | Ratio::MEAN) && self.input.is_float()
    }

    /// Whether f32 holds every element of both arrays.
    pub fn has_narrow_inputs(&self) -> bool {
        self.input.fits_f32() && self.second.is_none_or(DType::fits_f32)
    }

    /// Whether f32 elements, accumulated in single f64s, can usually decide the result.
    pub fn is_narrow(&self) -> bool {
        self.has_narrow_inputs() && self.output.size() <= 4 && self.output.is_float()
    }

    /// Whether a matrix product in plain f64 can usually decide the result. Products of short integers are exact in it.
    pub fn suits_rough_product(&self) -> bool {
        let are_whole = !self.input.is_float() && !self.second.is_some_and(DType::is_float);
        self.is_narrow() || (self.has_narrow_inputs() && are_whole)
    }

    /// Whether a superaccumulator keeps the count. Every key of a long integer is in use, so only a count can show that
    /// there were none.
    #[inline]
    pub fn has_count(&self) -> bool {
        match self.definition.finisher {
            Finisher::Ratio(ratio) => ratio.divides() || self.terms() == Terms::Weighted,
            Finisher::Count | Finisher::All => true,
            Finisher::Any | Finisher::Log | Finisher::Index => false,
            Finisher::Extreme => self.input.lane() != DType::F64,
        }
    }

    /// Whether its result for two elements is half their difference, as a standard deviation's is. That is often a tie,
    /// which an estimate of a root could not decide.
    pub fn halves_a_pair(&self) -> bool {
        let Ratio { counts, ddof, root } = self.definition.ratio();
        let divisor = ddof.map_or(1, |_| 2u64.saturating_sub(self.ddof)) << counts;
        self.terms() == Terms::Moments && root && divisor == 4
    }

    /// The error for an extremum of no elements. An extremum is never estimated, so that is what an undecided one is.
    pub fn empty(&self) -> Error {
        let same = Op::ALL.iter().find(|op| op.definition() == self.definition);
        Error::Empty(*same.expect("only an operation's own extremum can be empty"))
    }
}

/// The error for a group that has no extremum.
pub fn empty_group(name: &str, group: usize) -> Error {
    Error::Invalid(format!("group {group} is empty, and has no {name}; give an initial value"))
}
