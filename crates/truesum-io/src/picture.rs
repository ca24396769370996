//! Grey pictures with labels, and PNG files of them.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use embedded_graphics::mono_font::{MonoFont, MonoTextStyle, ascii};
use embedded_graphics::pixelcolor::Gray8;
use embedded_graphics::prelude::*;
use embedded_graphics::text::{Baseline, Text};

use truesum::{Array, Device, View};

use crate::{Cause, Error, reject, write_whole};

/// Past this many pixels, a picture is not read.
const MOST_PIXELS: usize = 1 << 28;

const FONT: &MonoFont<'_> = &ascii::FONT_7X13;

/// A picture of 8-bit grey levels. What is drawn outside it is left out.
#[derive(Clone)]
pub struct Picture {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Picture {
    /// The width and the height of a letter, before it is scaled.
    pub const LETTER: [usize; 2] = [7, 13];

    /// A picture of one level.
    pub fn new(width: usize, height: usize, level: u8) -> Picture {
        Picture { width, height, pixels: vec![level; width * height] }
    }

    /// Its width and height.
    pub fn size(&self) -> [usize; 2] {
        [self.width, self.height]
    }

    /// Its levels, row by row.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Fills a rectangle.
    pub fn fill(&mut self, [x, y]: [usize; 2], [width, height]: [usize; 2], level: u8) {
        for row in self.pixels.chunks_mut(self.width.max(1)).skip(y).take(height) {
            row.iter_mut().skip(x).take(width).for_each(|pixel| *pixel = level);
        }
    }

    /// Copies in rows of `width` levels, which must fit.
    pub fn paste(&mut self, [x, y]: [usize; 2], width: usize, levels: &[u8]) {
        for (row, levels) in self.pixels.chunks_mut(self.width).skip(y).zip(levels.chunks(width)) {
            row[x..][..width].copy_from_slice(levels);
        }
    }

    /// Writes it as a PNG, whole or not at all.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        write_whole(path, |file| {
            let mut png = PngWriter::new(file, self.size(), 1, 1.0)?;
            png.frame(&self.pixels)?;
            png.finish()
        })
    }

    /// Writes white text from its top left corner, with each dot of the font `scale` pixels wide.
    pub fn label(&mut self, corner: [usize; 2], text: &str, scale: usize) {
        let text =
            Text::with_baseline(text, Point::zero(), MonoTextStyle::new(FONT, Gray8::WHITE), Baseline::Top);
        let Ok(_) = text.draw(&mut Pen { picture: self, corner, scale });
    }
}

struct Pen<'a> {
    picture: &'a mut Picture,
    corner: [usize; 2],
    scale: usize,
}

impl OriginDimensions for Pen<'_> {
    fn size(&self) -> Size {
        Size::new(1 << 20, 1 << 20)
    }
}

impl DrawTarget for Pen<'_> {
    type Color = Gray8;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Gray8>>>(&mut self, dots: I) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, level) in dots {
            let at = [self.corner[0] + x as usize * self.scale, self.corner[1] + y as usize * self.scale];
            self.picture.fill(at, [self.scale; 2], level.luma());
        }
        Ok(())
    }
}

/// Writes a PNG a frame at a time: an animated one, if it has several.
pub struct PngWriter<W: Write>(png::Writer<W>);

impl<W: Write> PngWriter<W> {
    /// Writes the header. `per_second` is the rate of an animation, from 0.1 to 1000.
    pub fn new(to: W, size: [usize; 2], frames: usize, per_second: f64) -> io::Result<PngWriter<W>> {
        PngWriter::start(to, size, frames, per_second, png::ColorType::Grayscale)
    }

    /// The same for frames with a red, a green and a blue level for each pixel.
    pub fn in_colour(to: W, size: [usize; 2], frames: usize, per_second: f64) -> io::Result<PngWriter<W>> {
        PngWriter::start(to, size, frames, per_second, png::ColorType::Rgb)
    }

    fn start(
        to: W,
        [width, height]: [usize; 2],
        frames: usize,
        per_second: f64,
        colour: png::ColorType,
    ) -> io::Result<PngWriter<W>> {
        let [Ok(width), Ok(height), Ok(frames)] = [width, height, frames].map(i32::try_from) else {
            return Err(io::Error::other("a PNG has fewer than 2^31 rows, columns and frames"));
        };
        let mut encoder = png::Encoder::new(to, width as u32, height as u32);
        encoder.set_color(colour);
        encoder.set_compression(png::Compression::Fast);
        if frames > 1 {
            encoder.set_animated(frames as u32, 0)?;
            encoder.set_frame_delay(50, (50.0 * per_second).round() as u16)?;
        }
        Ok(PngWriter(encoder.write_header()?))
    }

    /// Writes the next frame's levels.
    pub fn frame(&mut self, levels: &[u8]) -> io::Result<()> {
        Ok(self.0.write_image_data(levels)?)
    }

    /// Ends the file.
    pub fn finish(self) -> io::Result<()> {
        Ok(self.0.finish()?)
    }
}

/// A PNG's brightness as f32, from 0 for black to 1 for white. A pixel that is mostly transparent is NaN.
pub fn read_png(path: &Path) -> Result<Array, Error> {
    let damaged = |error| Cause::Contents(format!("it is a truncated or damaged PNG ({error})"));
    let read = || {
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().map_err(damaged)?;
        let shape = [reader.info().height as usize, reader.info().width as usize];
        let Some(bytes) = reader.output_buffer_size().filter(|_| shape[0] * shape[1] <= MOST_PIXELS) else {
            reject!("its {} by {} pixels are past the limit of 2^28", shape[1], shape[0]);
        };
        let mut samples = vec![0; bytes];
        let frame = reader.next_frame(&mut samples).map_err(damaged)?;
        let (size, channels) = (frame.bit_depth as usize / 8, frame.color_type.samples());
        let brightness = |pixel: &[u8]| {
            let channel =
                |at: usize| f32::from(u16::from_be_bytes([pixel[at * size], pixel[at * size + size - 1]]));
            let colours = if channels > 2 { 3 } else { 1 };
            let is_clear = channels > colours && channel(colours) < 32768.0;
            if is_clear {
                f32::NAN
            } else {
                (0..colours).map(channel).sum::<f32>() / (65535.0 * colours as f32)
            }
        };
        let levels: Vec<_> = samples.chunks_exact(size * channels).map(brightness).collect();
        Ok(View::from(&levels).reshape(&shape)?.to_device(&Device::CPU)?)
    };
    read().map_err(|cause: Cause| cause.at(path))
}

/// Round values within a range, at most about `most` of them, each with its text.
pub fn ticks(least: f64, greatest: f64, most: usize) -> Vec<(f64, String)> {
    let rough = (greatest - least) / most.max(1) as f64;
    if !rough.is_normal() || rough < least.abs() * 1e-12 {
        return vec![(least, format!("{least}"))];
    }
    // Not the platform's own powers and logarithms, whose last bits could move a tick.
    let decade = format!("1e{}", libm::log10(rough).floor()).parse::<f64>().unwrap_or(rough);
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * decade)
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * decade);
    let (places, is_plain) =
        ((-libm::log10(step) - 1e-9).ceil().max(0.0) as usize, (1e-4..1e6).contains(&step));
    let digits = libm::log10(least.abs().max(greatest.abs()) / step).ceil().max(0.0) as usize;
    let multiples = (least / step - 1e-9).ceil() as i64..=(greatest / step + 1e-9).floor() as i64;
    let text = |value: f64| {
        if is_plain || value == 0.0 { format!("{value:.places$}") } else { format!("{value:.digits$e}") }
    };
    multiples.map(|multiple| multiple as f64 * step).map(|value| (value, text(value))).collect()
}
