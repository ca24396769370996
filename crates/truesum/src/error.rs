use crate::{DType, Op};

/// A result whose error is a truesum [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a reduction gave no result.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An axis that the array does not have.
    #[error("axis {axis} is out of range for an array with {rank} dimensions")]
    Axis {
        /// The axis as it was given.
        axis: isize,
        /// The array's number of dimensions.
        rank: usize,
    },
    /// A shape, option or setting that makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A type that the operation does not take or give.
    #[error("{0}")]
    Type(String),
    /// An operation that has no result for no elements was given none.
    #[error("{} of no elements has no result{}", .0, if matches!(.0, Op::Min | Op::Max) { "; give an initial value" } else { "" })]
    Empty(Op),
    /// An exact integer result that does not fit its type.
    #[error("the result does not fit in {0}; ask for a wider or a floating-point dtype")]
    Overflow(DType),
    /// The weights of an average sum to zero.
    #[error("the weights sum to zero")]
    ZeroWeights,
    /// The host could not give the memory or the threads.
    #[error("{0}")]
    Resources(String),
    /// A back end cannot keep the promise for this call. The message names one that can.
    #[error("{0}")]
    Unsupported(String),
    /// A simulation blew up. The message names the step and the atoms.
    #[error("{0}")]
    Unstable(String),
    /// A long run was told to stop.
    #[error("it was interrupted")]
    Interrupted,
    /// A device is missing, full or failing.
    #[error(transparent)]
    Device(#[from] truesum_device::Error),
}

/// Returns an [`Error`] of the given kind, with a formatted message.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::$kind(format!($($message)*)))
    };
}
pub(crate) use crate::refuse;
