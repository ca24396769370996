//! What an operation is made of. Back ends have code for these parts, and none for any one operation.

/// An operation as data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Definition {
    pub terms: Terms,
    pub pivot: Pivot,
    pub finisher: Finisher,
}

/// What is accumulated of each element x, beside the second array's y.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Terms {
    /// Only the count.
    Nothing,
    /// The sum of x.
    Values,
    /// The sum of |x|.
    Magnitudes,
    /// The count of x that are not zero.
    Nonzeros,
    /// The sum of e^(x - pivot), as `truesum_math` computes it in f64.
    Exponentials,
    /// The sum of x^2.
    Squares,
    /// The sums of x and of x^2, which stand for the spread, n sum(x^2) - sum(x)^2.
    Moments,
    /// The sum of x y.
    Products,
    /// The sums of y and of x y, which stand for their quotient.
    Weighted,
    /// The product of x.
    Factors,
    Least,
    Greatest,
}

/// What the elements of an output are measured from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pivot {
    Zero,
    /// Any of them. It changes no result, and keeps an estimate from cancelling.
    Element,
    /// The greatest of them, which a first pass finds and gives as the second array.
    Maximum,
}

/// The step from the terms to the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finisher {
    Ratio(Ratio),
    /// The number of elements.
    Count,
    /// Whether the sum is not zero.
    Any,
    /// Whether the sum is the count.
    All,
    /// The log of the sum, plus the pivot.
    Log,
    /// The least or the greatest element.
    Extreme,
    /// Its first index.
    Index,
}

/// What the terms stand for, divided by some counts, with its root taken or not, and rounded once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ratio {
    /// It is divided by n this many times, which is at most twice.
    pub counts: u8,
    /// If it is divided by n - ddof too, the default `ddof`.
    pub ddof: Option<u8>,
    pub root: bool,
}

impl Ratio {
    /// Nothing but the rounding.
    pub const TOTAL: Ratio = Ratio { counts: 0, ddof: None, root: false };
    pub const MEAN: Ratio = Ratio { counts: 1, ..Ratio::TOTAL };

    /// Whether it depends on the count. It is then NaN unless that is above `ddof`.
    #[inline]
    pub fn divides(self) -> bool {
        self.counts > 0 || self.ddof.is_some()
    }
}

impl Terms {
    /// Whether they have a sum of single numbers.
    pub fn has_linear_sum(self) -> bool {
        use Terms::*;
        matches!(self, Values | Magnitudes | Nonzeros | Exponentials | Moments | Weighted)
    }

    /// Whether they have a sum of products of two.
    pub fn has_quadratic_sum(self) -> bool {
        self.is_paired() || matches!(self, Terms::Squares | Terms::Moments)
    }

    /// Whether they take a second array from the caller.
    pub fn is_paired(self) -> bool {
        matches!(self, Terms::Products | Terms::Weighted)
    }

    pub fn is_extremum(self) -> bool {
        matches!(self, Terms::Least | Terms::Greatest)
    }
}

impl Definition {
    /// For a finisher that is no ratio, one that changes nothing.
    #[inline]
    pub fn ratio(self) -> Ratio {
        if let Finisher::Ratio(ratio) = self.finisher { ratio } else { Ratio::TOTAL }
    }

    pub fn usual_ddof(self) -> u64 {
        self.ratio().ddof.unwrap_or(0).into()
    }

    /// Whether its result is a count, an index or a truth, whatever the type of the elements.
    pub fn only_counts(self) -> bool {
        self.terms == Terms::Nonzeros || matches!(self.finisher, Finisher::Count | Finisher::Index)
    }

    /// Whether integers give an integer.
    pub fn is_total(self) -> bool {
        self.finisher == Finisher::Ratio(Ratio::TOTAL) && self.terms != Terms::Weighted
    }

    /// Whether a state of fixed size holds all that it needs of any elements, whatever their order.
    pub fn is_mergeable(self) -> bool {
        self.terms != Terms::Factors && self.pivot != Pivot::Maximum && self.finisher != Finisher::Index
    }
}
