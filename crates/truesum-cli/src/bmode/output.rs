//! Writes frames as they come.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use truesum::DType;
use truesum_io::{PngWriter, WholeFile, npy_header};

use super::margins::Canvas;
use crate::paths::extension;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Png,
    Npy,
    Raw,
}

impl Format {
    pub fn of(path: &Path) -> Result<Format> {
        Ok(match extension(path).as_str() {
            "png" | "apng" => Format::Png,
            "npy" => Format::Npy,
            "raw" | "bin" | "rgba" => Format::Raw,
            _ => bail!("{}: the output's name must end in .png, .npy or .raw", path.display()),
        })
    }
}

/// The PNG encoder keeps its writer, so the file is borrowed, and is finished after it.
pub enum Output<'a> {
    Array(&'a mut WholeFile),
    Png(Box<PngWriter<&'a mut WholeFile>>, Canvas),
}

impl<'a> Output<'a> {
    /// `shape` is that of a frame or of a loop.
    pub fn start(
        file: &'a mut WholeFile,
        format: Format,
        dtype: DType,
        shape: &[usize],
        fps: f64,
        canvas: impl FnOnce() -> Result<Canvas>,
    ) -> Result<Output<'a>> {
        if format == Format::Png {
            let (canvas, frames) = (canvas()?, shape[..shape.len() - 2].iter().product());
            return Ok(Output::Png(PngWriter::new(file, canvas.picture.size(), frames, fps)?.into(), canvas));
        } else if format == Format::Npy {
            file.write_all(&npy_header(dtype, shape)?)?;
        }
        Ok(Output::Array(file))
    }

    pub fn frame(&mut self, levels: &[u8]) -> io::Result<()> {
        match self {
            Output::Array(file) => file.write_all(levels),
            Output::Png(png, canvas) => {
                canvas.picture.paste(canvas.corner, canvas.width, levels);
                png.frame(canvas.picture.pixels())
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        if let Output::Png(png, _) = self { png.finish() } else { Ok(()) }
    }
}
