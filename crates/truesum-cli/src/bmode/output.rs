//! Writes frames as they come.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use truesum::{Array, Cpu, DType, Device, Progress, View};
use truesum_bmode::Scan;
use truesum_io::{PngWriter, WholeFile, npy_header};

use super::margins::Canvas;
use crate::paths::extension;
use crate::present;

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

pub fn check_fps(fps: f64) -> Result<()> {
    if !(0.1..=1000.0).contains(&fps) {
        bail!("--fps must be from 0.1 to 1000, not {fps}");
    }
    Ok(())
}

/// Says what was written. Standard output has only the JSON report, or else a name that the user did not choose.
pub fn announce(
    out: &mut dyn Write,
    path: &Path,
    frames: usize,
    report: Option<Value>,
    is_named: bool,
) -> Result<()> {
    if let Some(Value::Object(rest)) = report {
        let fields = [("output".into(), json!(path.to_string_lossy()))].into_iter().chain(rest);
        return Ok(writeln!(out, "{}", Value::Object(fields.collect()))?);
    }
    present::say(format_args!("wrote {frames} frame{}", if frames == 1 { "" } else { "s" }));
    if !is_named {
        writeln!(out, "{}", path.display())?;
    }
    Ok(())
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
            let start = if canvas.planes.len() == 1 { PngWriter::new } else { PngWriter::in_colour };
            return Ok(Output::Png(start(file, canvas.planes[0].size(), frames, fps)?.into(), canvas));
        } else if format == Format::Npy {
            file.write_all(&npy_header(dtype, shape)?)?;
        }
        Ok(Output::Array(file))
    }

    /// A frame in colour has its planes one after the other.
    fn frame(&mut self, levels: &[u8]) -> io::Result<()> {
        let (png, Canvas { planes, corner, width }) = match self {
            Output::Array(file) => return file.write_all(levels),
            Output::Png(png, canvas) => (png, canvas),
        };
        let parts = levels.chunks(levels.len() / planes.len());
        planes.iter_mut().zip(parts).for_each(|(plane, part)| plane.paste(*corner, *width, part));
        if let [grey] = &planes[..] {
            return png.frame(grey.pixels());
        }
        let pixels =
            (0..planes[0].pixels().len()).flat_map(|at| planes.iter().map(move |plane| plane.pixels()[at]));
        png.frame(&pixels.collect::<Vec<_>>())
    }
}

/// Resamples frames on their way to an output, and shows how far it has come.
pub struct Writer<'a> {
    output: Output<'a>,
    scan: Option<Scan>,
    cpu: Cpu,
    progress: present::Bar,
    done: u64,
    frames: u64,
}

impl<'a> Writer<'a> {
    pub fn new(output: Output<'a>, scan: Option<Scan>, cpu: Cpu, frames: usize) -> Writer<'a> {
        Writer { output, scan, cpu, progress: present::Bar::new("frames"), done: 0, frames: frames as u64 }
    }

    /// `levels` is dense and on the host.
    pub fn frame(&mut self, levels: &View<'_>) -> Result<()> {
        let converted = self.scan.as_ref().map(|scan| scan.convert(levels, &self.cpu)).transpose()?;
        self.output
            .frame(converted.as_ref().and_then(Array::as_bytes).or(levels.as_bytes()).unwrap_or_default())?;
        self.done += 1;
        Ok(self.progress.report(self.done, self.frames)?)
    }

    pub fn frames(&mut self, batch: Array) -> Result<()> {
        let batch = batch.into_device(&Device::CPU)?;
        (0..batch.shape()[0]).try_for_each(|frame| self.frame(&batch.view().slice(0, frame..frame + 1)?))
    }

    pub fn finish(self) -> io::Result<()> {
        if let Output::Png(png, _) = self.output { png.finish() } else { Ok(()) }
    }
}
