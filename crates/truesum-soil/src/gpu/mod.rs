//! The model on CUDA and OpenCL: many worlds in one launch, or one world over the whole device.

mod launches;
mod many;
mod single;

pub use many::outcomes;
pub use single::Stepped;
use truesum::driver::Source;

/// Variants that between them use every kernel, for checking that they compile.
pub fn kernel_sources() -> Vec<Source> {
    let variants = [(false, true, true, false), (true, false, false, true), (false, true, true, true)]
        .map(|(is_wide, is_shared, is_warp, is_deep)| many::Variant { is_wide, is_shared, is_warp, is_deep });
    variants
        .iter()
        .map(|variant| variant.source([variant.is_wide; 2], variant.is_wide))
        .chain([single::source("feed", true)])
        .collect()
}
