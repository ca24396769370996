use truesum::Device;
pub use truesum::workload::testing::*;

/// Whether it ever recomputes a sum. WebGPU's one pass is exact, so it must never do so.
pub fn estimates_sums(device: &Device) -> bool {
    !is_webgpu(device)
}
