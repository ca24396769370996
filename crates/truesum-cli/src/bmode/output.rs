//! Writes frames as they come.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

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

/// The PNG encoder keeps its writer, and the file must be finished after it.
#[derive(Clone)]
struct Shared(Rc<RefCell<WholeFile>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.borrow_mut().flush()
    }
}

pub struct Output {
    file: Shared,
    png: Option<(PngWriter<Shared>, Canvas)>,
}

impl Output {
    /// `shape` is that of a frame or of a loop.
    pub fn create(
        path: &Path,
        format: Format,
        dtype: DType,
        shape: &[usize],
        fps: f64,
        canvas: impl FnOnce() -> Result<Canvas>,
    ) -> Result<Output> {
        let (mut file, mut png) = (Shared(Rc::new(WholeFile::create(path)?.into())), None);
        if format == Format::Npy {
            file.write_all(&npy_header(dtype, shape)?)?;
        } else if format == Format::Png {
            let (canvas, frames) = (canvas()?, shape[..shape.len() - 2].iter().product());
            png = Some((PngWriter::new(file.clone(), canvas.picture.size(), frames, fps)?, canvas));
        }
        Ok(Output { file, png })
    }

    pub fn frame(&mut self, levels: &[u8]) -> io::Result<()> {
        let Some((png, canvas)) = &mut self.png else { return self.file.write_all(levels) };
        canvas.picture.paste(canvas.corner, canvas.width, levels);
        png.frame(canvas.picture.pixels())
    }

    pub fn finish(self) -> Result<()> {
        self.png.map(|(png, _)| png.finish()).transpose()?;
        Ok(Rc::into_inner(self.file.0).expect("the encoder is done with it").into_inner().finish()?)
    }
}
