//! Reads echoes, however their axes are stored.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use truesum::{Array, DType, Device};
use truesum_io::{Frames, StoredArray};

use crate::options::Source;
use crate::paths::in_file;
use crate::present;

/// Frames two pixels wide are taken for a mistake if there are more than this many, with more than this many rows.
const TINY: usize = 4;

#[derive(clap::Args)]
pub struct Layout {
    #[command(flatten)]
    source: Source,

    /// The axis that counts a loop's frames [default: the last in a .mat file, and otherwise the first]
    #[arg(long, value_name = "AXIS", requires = "file")]
    frame_axis: Option<isize>,

    /// Each frame is stored as (lateral, depth)
    #[arg(long, requires = "file")]
    transpose: bool,

    /// The data is pairs of I and Q: a last axis of 2, or in a raw file one after the other
    #[arg(long, requires = "file")]
    iq: bool,
}

/// A loop, as (frame, depth, lateral).
pub enum Echoes {
    Stored { frames: Box<Frames>, is_transposed: bool },
    Phantom(Array),
}

impl Layout {
    pub fn open(&self, file: Option<&Path>) -> Result<Echoes> {
        let Some(file) = file else {
            self.source.check_unused()?;
            return Ok(Echoes::Phantom(truesum_bmode::phantom()?));
        };
        let array = self.source.open_with(file, if self.iq { &[2] } else { &[] })?;
        if !self.iq && !array.dtype().is_complex() {
            self.check_is_not_iq(&array, file)?;
        }
        let frames = Frames::new(&array, self.frame_axis, self.iq).map_err(in_file(file))?;
        Ok(Echoes::Stored { frames: frames.into(), is_transposed: self.transpose })
    }

    fn check_is_not_iq(&self, array: &StoredArray, file: &Path) -> Result<()> {
        let (file, shape) = (file.display(), array.shape());
        let advice = "if it holds pairs of I and Q, add --iq";
        match *shape {
            [_, _, _, 2] => bail!("{file}: its shape, {shape:?}, has four axes; {advice}"),
            _ if self.frame_axis.is_some() => {}
            [frames, rows, 2] if frames.min(rows) > TINY && !array.is_from_matlab() => bail!(
                "{file}: its shape, {shape:?}, would give frames two pixels wide; {advice}, and otherwise --frame-axis"
            ),
            [_, _, 2] => present::warn(format_args!("{file}: its shape is {shape:?}; {advice}")),
            [2, _, _] if self.source.is_raw() => present::warn(format_args!(
                "{file} is twice as long as --shape, and is taken for two frames; {advice}"
            )),
            _ => {}
        }
        Ok(())
    }
}

impl Echoes {
    pub fn dtype(&self) -> DType {
        match self {
            Echoes::Stored { frames, .. } => frames.dtype(),
            Echoes::Phantom(frame) => frame.dtype(),
        }
    }

    pub fn shape(&self) -> [usize; 3] {
        match self {
            Echoes::Stored { frames, is_transposed: true } => [0, 2, 1].map(|axis| frames.shape()[axis]),
            Echoes::Stored { frames, .. } => frames.shape(),
            Echoes::Phantom(frame) => [1, frame.shape()[0], frame.shape()[1]],
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Echoes::Stored { frames, .. } if frames.is_loop())
    }

    pub fn missing(&self) -> usize {
        if let Echoes::Stored { frames, .. } = self { frames.missing() } else { 0 }
    }

    pub fn read(&self, range: Range<usize>) -> Result<Array> {
        Ok(match self {
            Echoes::Stored { frames, is_transposed: true } => {
                frames.read(range)?.view().move_axis(1, 2)?.to_device(&Device::CPU)?
            }
            Echoes::Stored { frames, .. } => frames.read(range)?,
            Echoes::Phantom(frame) => frame.view().reshape(&self.shape())?.to_device(&Device::CPU)?,
        })
    }
}
