//! The native half of the `truesum` Python package. `python/truesum` adapts other libraries' arrays to
//! the forms that this takes: NumPy arrays, DLPack capsules, and arrays with DLPack's exchange interface.

mod arrays;
mod bmode;
mod channels;
mod dlpack;
mod errors;
mod formulas;
mod frames;
mod groups;
mod lattice;
mod matrix;
mod md;
mod ndarray;
mod queued;
mod reduce;
mod series;
mod signals;
mod soil;
mod sums;

use std::ffi::OsString;
use std::path::PathBuf;

use arrays::{Input, deliver};
use errors::translate;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use truesum::Device;

/// A NumPy array of another real type.
#[pyfunction]
fn cast<'py>(a: &Bound<'py, PyAny>, dtype: &str) -> PyResult<Bound<'py, PyAny>> {
    let input = Input::new(a)?;
    let values = input.view()?;
    deliver(a.py(), signals::watched(a.py(), || values.cast(dtype.parse()?, &Device::CPU))?, false)
}

/// The names of the devices that can be used, `cpu` first.
#[pyfunction]
fn devices(py: Python<'_>) -> Vec<String> {
    py.detach(|| Device::all().iter().map(Device::to_string).collect())
}

/// Sets how many threads the CPU uses, from 1 to 1024. No result depends on it.
#[pyfunction]
fn set_threads(n: i64) -> PyResult<()> {
    let n = n.try_into().map_err(|_| PyValueError::new_err("the number of threads must be positive"))?;
    truesum::set_threads(n).map_err(translate)
}

/// How many threads the CPU uses.
#[pyfunction]
fn get_threads() -> PyResult<usize> {
    truesum::Cpu::new().threads_in_use().map_err(translate)
}

#[pyfunction]
fn search_nvrtc_in(folder: PathBuf) {
    truesum::driver::nvrtc::search_in(folder);
}

#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| truesum_cli::run(args))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::bmode::{bmode_compress, bmode_phantom, bmode_scan_convert};
    #[pymodule_export]
    use super::channels::{
        bmode_beamform, bmode_demodulate, bmode_doppler, bmode_probe, bmode_read_probe, bmode_read_waves,
        bmode_simulate,
    };
    #[pymodule_export]
    use super::formulas::{Draws, formula};
    #[pymodule_export]
    use super::frames::aggregate;
    #[pymodule_export]
    use super::groups::{Accumulator, group};
    #[pymodule_export]
    use super::lattice::Lattice;
    #[pymodule_export]
    use super::matrix::{covariance, matmul};
    #[pymodule_export]
    use super::md::md_block_average;
    #[pymodule_export]
    use super::md::potentials::{MdEam, md_between};
    #[pymodule_export]
    use super::md::simulation::{MdRdf, MdSimulation};
    #[pymodule_export]
    use super::md::system::{MdSystem, md_ase_velocity};
    #[pymodule_export]
    use super::queued::{address_of, bytes_beside, synchronize};
    #[pymodule_export]
    use super::reduce::{reduce, warm_up};
    #[pymodule_export]
    use super::series::{bincount, histogram, quantile, rolling, scan};
    #[pymodule_export]
    use super::soil::{Soil, soil_parameters, soil_summary};
    #[pymodule_export]
    use super::sums::{ExactSums, copy_beside, round_quotients};
    #[pymodule_export]
    use super::{cast, devices, dlpack::DeviceArray, get_threads, run_command, search_nvrtc_in, set_threads};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
