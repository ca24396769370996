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

/// What kind of thing went wrong, with no details. Unlike an [`Error`], it can be compared and copied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// [`Error::Axis`].
    Axis,
    /// [`Error::Invalid`].
    Invalid,
    /// [`Error::Type`].
    Type,
    /// [`Error::Empty`].
    Empty,
    /// [`Error::Overflow`].
    Overflow,
    /// [`Error::ZeroWeights`].
    ZeroWeights,
    /// The host or a device is out of memory or threads, so less work at a time may succeed.
    Resources,
    /// [`Error::Unsupported`].
    Unsupported,
    /// [`Error::Unstable`].
    Unstable,
    /// [`Error::Interrupted`].
    Interrupted,
    /// A driver, a compiler or a device is missing or unfit.
    DeviceUnavailable,
    /// A device failed in any other way.
    DeviceFailed,
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        use truesum_device::Error::{OutOfMemory, Unavailable};
        match self {
            Error::Axis { .. } => ErrorKind::Axis,
            Error::Invalid(_) => ErrorKind::Invalid,
            Error::Type(_) => ErrorKind::Type,
            Error::Empty(_) => ErrorKind::Empty,
            Error::Overflow(_) => ErrorKind::Overflow,
            Error::ZeroWeights => ErrorKind::ZeroWeights,
            Error::Resources(_) | Error::Device(OutOfMemory { .. }) => ErrorKind::Resources,
            Error::Unsupported(_) => ErrorKind::Unsupported,
            Error::Unstable(_) => ErrorKind::Unstable,
            Error::Interrupted => ErrorKind::Interrupted,
            Error::Device(Unavailable { .. }) => ErrorKind::DeviceUnavailable,
            Error::Device(_) => ErrorKind::DeviceFailed,
        }
    }
}

pub fn no_room<T>(len: usize) -> Error {
    Error::Resources(format!("could not allocate {} bytes", len as u128 * size_of::<T>() as u128))
}

/// A vector of copies of `value`, or an error where the host has no room for it.
pub fn try_filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut filled = Vec::new();
    filled.try_reserve_exact(len).map_err(|_| no_room::<T>(len))?;
    filled.resize(len, value);
    Ok(filled)
}

/// Returns an [`Error`] of the given kind, with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::$kind(format!($($message)*)))
    };
}
