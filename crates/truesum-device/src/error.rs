use crate::Api;

/// A result whose error is a device [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a device could not do what it was asked.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver, the compiler or the device is missing or unfit.
    #[error("{api} is not available: {reason}")]
    Unavailable {
        /// The API that was asked for.
        api: Api,
        /// What is missing, and what to install.
        reason: String,
    },
    /// An allocation failed.
    #[error("the device is out of memory: {bytes} more bytes were needed")]
    OutOfMemory {
        /// The size of the allocation.
        bytes: u64,
    },
    /// A kernel did not compile.
    #[error("kernel {kernel} did not compile:\n{log}")]
    Compile {
        /// The kernel's entry point.
        kernel: &'static str,
        /// The compiler's output.
        log: String,
    },
    /// Any other failure.
    #[error("{action} failed on the device: {reason}")]
    Failed {
        /// What was being done.
        action: &'static str,
        /// The driver's account.
        reason: String,
    },
}

impl Error {
    pub(crate) fn unavailable(api: Api, reason: impl ToString) -> Self {
        Self::Unavailable { api, reason: reason.to_string() }
    }

    pub(crate) fn failed(action: &'static str, reason: impl ToString) -> Self {
        Self::Failed { action, reason: reason.to_string() }
    }
}
