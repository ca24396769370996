//! Reads and writes the array files and pictures that truesum works on.
//!
//! ```no_run
//! use truesum::{Op, Reduction};
//!
//! let images = truesum_io::read_array("images.npy".as_ref(), None)?;
//! let means = Reduction::new(Op::Mean).axes(&[1, 2]).run(images.view())?;
//! truesum_io::write_npy("means.npy".as_ref(), &means)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The Cargo features `hdf5` (which NetCDF-4 and MATLAB 7.3 need too), `parquet` and `pictures` are on by default.

// What only a missing format uses is left to the linker.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports))]

mod archive;
mod atomic;
mod bytes;
mod convert;
mod coordinates;
mod decimal;
mod folder;
mod formats;
mod frames;
#[cfg(feature = "hdf5")]
mod hdf5;
mod input;
mod mat;
mod netcdf;
mod netcdf3;
mod npy;
mod npz;
#[cfg(feature = "pictures")]
mod picture;
#[cfg(feature = "pictures")]
mod plot;
mod raw;
mod rows;
mod safetensors;
mod slabs;
mod stored;
mod system;
mod table;
mod values;

use std::path::{Path, PathBuf};

pub use archive::Archive;
pub use atomic::{WholeFile, abandon_unfinished, check_name, write_whole};
pub use coordinates::{Coordinate, Coordinates};
pub use decimal::shortest_decimal;
pub use folder::{Folder, columns_in_path};
pub use frames::Frames;
pub use input::{Input, check_writes_parquet, read_array, write_parquet};
pub use npy::{npy_header, write_npy};
#[cfg(feature = "pictures")]
pub use picture::{Picture, PngWriter, read_png, ticks};
#[cfg(feature = "pictures")]
pub use plot::{Panel, Series, write_plot};
pub use raw::{packed_type, read_raw};
pub use rows::{BATCH_CELLS, Chosen, Column, EMPTY_TEXT, KEY_SEPARATOR, Selection, Sink};
pub use stored::StoredArray;
pub use system::{is_plain_file, is_special, try_lock};
pub use table::{
    Cell, Findings, Grid, Header, Lines, Separator, Stated, Table, Totals, read_grid, read_text,
};
pub use values::Values;

/// The extensions of a plot's file, which choose its format.
pub const PLOT_EXTENSIONS: &[&str] = &["svg", "png"];

/// A file that could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system could not open, read or write it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// It is damaged, or holds something that is not an array of numbers.
    #[error("{0}")]
    Contents(String),
    /// It holds these arrays, and none was named.
    #[error("it holds several arrays: {}", .0.join(", "))]
    SeveralArrays(Vec<String>),
}

impl Cause {
    /// The error that this is, in a file.
    pub fn at(self, path: &Path) -> Error {
        Error { path: path.into(), cause: self }
    }

    fn left_out(format: &str, feature: &str) -> Cause {
        Cause::Contents(format!("it is {format}, and this build leaves out the Cargo feature `{feature}`"))
    }
}

impl From<truesum::Error> for Cause {
    fn from(error: truesum::Error) -> Cause {
        Cause::Contents(error.to_string())
    }
}

/// Returns a [`Cause::Contents`] with a formatted message.
macro_rules! reject {
    ($($message:tt)*) => {
        return Err($crate::Cause::Contents(format!($($message)*)))
    };
}
use reject;
