mod input;
mod margins;
mod output;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use input::Layout;
use output::{Format, Output};
use serde_json::json;
use truesum::{Array, DType, Progress};
use truesum_bmode::{Compression, Geometry, Mode, PHANTOM_SPACING, Reference, Scan, Tally};

use crate::options::{Common, Numbers};
use crate::paths::check_distinct;
use crate::present;

/// Turn beamformed ultrasound echoes into a picture or a cine loop
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  truesum bmode
  truesum bmode frame.npy -o frame.png --dynamic-range 50 --gain 6
  truesum bmode rf.mat --array rf --rf --spacing 0.019,0.3 --tgc 0.5 --bar --scale
  truesum bmode heart.h5 --reference loop --spacing 0.2 --sector 75 --fps 50 -o heart.png
  truesum bmode frames.bin --raw i16 --shape 512x256 --iq
  truesum bmode frames.bin --raw rgba8 --shape 512x256 -o grey.npy"
)]
pub struct Bmode {
    /// A frame (depth, lateral) or a loop of envelope, complex IQ or RF [default: a synthetic phantom]
    file: Option<PathBuf>,

    #[command(flatten)]
    layout: Layout,

    /// The data is RF: find its envelope along depth
    #[arg(long, conflicts_with = "iq")]
    rf: bool,

    /// How far below the reference black is
    #[arg(long, value_name = "DB", default_value_t = 60.0, help_heading = "Contrast")]
    dynamic_range: f64,

    /// Brighten by this much, after the floor
    #[arg(long, value_name = "DB", default_value_t = 0.0, help_heading = "Contrast")]
    gain: f64,

    /// log or linear
    #[arg(long, default_value = "log", help_heading = "Contrast")]
    mode: Mode,

    /// What is white: the maximum of each `frame` or of the `loop`, a percentile such as p99.5, or a number
    #[arg(long, default_value = "frame", help_heading = "Contrast")]
    reference: Reference,

    /// Time-gain compensation, in dB for each unit of --spacing below the first row
    #[arg(long, visible_alias = "time-gain", value_name = "DB", help_heading = "Contrast")]
    tgc: Option<f64>,

    /// The distance between rows, and between columns if that differs, such as 0.05,0.3
    #[arg(long, value_name = "DEPTH[,LATERAL]", help_heading = "Geometry")]
    spacing: Option<Numbers<f64>>,

    /// Scan conversion: the lines fan out over this angle
    #[arg(long, value_name = "DEGREES", help_heading = "Geometry")]
    sector: Option<f64>,

    /// From the apex of the sector to the first row, such as a convex probe's radius
    #[arg(long, default_value_t = 0.0, requires = "sector", help_heading = "Geometry")]
    radius: f64,

    /// The side of a pixel in the picture [default: the finer spacing]
    #[arg(long, value_name = "SIZE", help_heading = "Geometry")]
    pixel: Option<f64>,

    /// The unit of --spacing, for the depth scale
    #[arg(long, default_value = "mm", help_heading = "Geometry")]
    unit: String,

    /// A .png (animated for a loop), .npy or .raw file [default: the input's name with .bmode.png]
    #[arg(short, long, value_name = "OUT", help_heading = "Output")]
    output: Option<PathBuf>,

    /// For .npy and .raw: u8, or unrounded as f32, f64, rgba8 or rgba16
    #[arg(long, value_name = "TYPE", value_parser = truesum_io::packed_type, default_value = "u8", help_heading = "Output")]
    dtype: DType,

    /// Draw a bar of the grey levels, in dB
    #[arg(long, help_heading = "Output")]
    bar: bool,

    /// Draw a scale of depth
    #[arg(long, help_heading = "Output")]
    scale: bool,

    /// The frames a second of an animation
    #[arg(long, default_value_t = 30.0, help_heading = "Output")]
    fps: f64,

    /// cpu, cuda[:N], opencl[:N] or webgpu[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    #[command(flatten)]
    common: Common,
}

impl Bmode {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let stem = self.file.as_deref().and_then(Path::file_stem).unwrap_or("phantom".as_ref());
        let path = self.output.clone().unwrap_or_else(|| Path::new(stem).with_added_extension("bmode.png"));
        let format = self.format(&path)?;
        let (device, cpu, spacing) = (self.common.device(&self.device)?, self.common.cpu()?, self.spacing()?);
        self.file.iter().try_for_each(|file| check_distinct(file, &path))?;
        let echoes = self.layout.open(self.file.as_deref())?;
        let (dtype, shape, is_loop) = (echoes.dtype(), echoes.shape(), echoes.is_loop());
        if shape.contains(&0) {
            bail!("the array is empty: its frames, rows and columns are {shape:?}");
        }

        let contrast = Compression::new().dynamic_range(self.dynamic_range).gain(self.gain).mode(self.mode);
        let compression =
            contrast.clone().reference(self.reference).dtype(self.dtype).rf(self.rf).device(device.clone());
        let compression =
            compression.time_gain(self.tgc.unwrap_or(0.0), spacing.map_or(1.0, |[depth, _]| depth));
        let scan = self.scan(spacing.unwrap_or([1.0; 2]), shape, format)?;
        let [height, width] = scan.as_ref().map_or([shape[1], shape[2]], Scan::shape);
        let depths = self.scale.then(|| margins::Depths {
            first: scan.as_ref().map_or(0.0, Scan::first_depth),
            per_row: scan.as_ref().map_or(spacing.map_or(1.0, |[depth, _]| depth), Scan::pixel),
            unit: if spacing.is_some() { &self.unit } else { "rows" },
        });
        let canvas =
            || margins::draw([width, height], depths, self.bar.then_some((&contrast, self.dynamic_range)));
        let written = &[shape[0], height, width][usize::from(!is_loop)..];
        let mut file = truesum_io::WholeFile::create(&path)?;
        let mut output = Output::start(&mut file, format, self.dtype, written, self.fps, canvas)?;

        let (mut progress, mut done) = (present::Bar::new("frames"), 0);
        let read = |frames| echoes.read(frames);
        let tally = compression.stream(dtype, shape, read, |grey| {
            for frame in 0..grey.shape()[0] {
                let levels = grey.view().slice(0, frame..frame + 1)?;
                let converted = scan.as_ref().map(|scan| scan.convert(&levels, &cpu)).transpose()?;
                output
                    .frame(converted.as_ref().map_or(levels, Array::view).as_bytes().unwrap_or_default())?;
                done += 1;
                progress.report(done, shape[0] as u64)?;
            }
            Ok(())
        })?;
        output.finish()?;
        file.finish()?;
        drop(progress);

        let missing = echoes.missing() as u64;
        warn(tally, missing);
        if self.common.json {
            let Tally { nan, infinite, negative, .. } = tally;
            let report = json!({
                "output": path.to_string_lossy(), "device": device.to_string(), "frames": shape[0], "height": height, "width": width,
                "missing": missing, "nan": nan, "infinite": infinite, "negative": negative,
            });
            writeln!(out, "{report}")?;
        } else if self.output.is_none() {
            writeln!(out, "{}", path.display())?;
        }
        Ok(())
    }

    fn format(&self, path: &Path) -> Result<Format> {
        let format = Format::of(path)?;
        if format == Format::Png && self.dtype != DType::U8 {
            bail!("a PNG holds 8-bit levels; write {} to a .npy or .raw file", self.dtype);
        } else if format != Format::Png && (self.bar || self.scale) {
            bail!("--bar and --scale are drawn only in a PNG");
        } else if !(0.1..=1000.0).contains(&self.fps) {
            bail!("--fps must be from 0.1 to 1000, not {}", self.fps);
        }
        Ok(format)
    }

    fn spacing(&self) -> Result<Option<[f64; 2]>> {
        Ok(match self.spacing.as_ref().map(|spacing| &spacing.0[..]) {
            None if self.file.is_none() => Some(PHANTOM_SPACING),
            None if self.tgc.is_some() || self.radius != 0.0 || self.pixel.is_some() => {
                bail!(
                    "--tgc, --radius and --pixel are in the unit of --spacing, which is missing; give 1 to count in rows"
                )
            }
            None => None,
            Some(lengths) if lengths.iter().any(|length| !(*length > 0.0 && length.is_finite())) => {
                bail!("--spacing must be positive, with points for decimals, not {lengths:?}")
            }
            Some(&[both]) => Some([both; 2]),
            Some([_, _]) if self.sector.is_some() => {
                bail!("a sector's lines are an angle apart, so --spacing takes only that of the rows")
            }
            Some(&[depth, lateral]) => Some([depth, lateral]),
            Some(lengths) => {
                bail!("--spacing takes one or two lengths, with points for decimals, not {lengths:?}")
            }
        })
    }

    /// Arrays keep the probe's grid unless a sector or a pixel is asked for. Pictures get square pixels.
    fn scan(
        &self,
        [depth, lateral]: [f64; 2],
        [_, rows, columns]: [usize; 3],
        format: Format,
    ) -> Result<Option<Scan>> {
        let geometry = match self.sector {
            Some(degrees) => Geometry::sector(depth, degrees, self.radius),
            None if self.pixel.is_some() || (format == Format::Png && depth != lateral) => {
                Geometry::linear(depth, lateral)
            }
            None => return Ok(None),
        };
        Ok(Some(self.pixel.into_iter().fold(geometry, Geometry::pixel).scan(rows, columns)?))
    }
}

/// The tally counts the missing values among its NaNs.
fn warn(tally: Tally, missing: u64) {
    let notes = [
        (missing, "missing, shown black"),
        (tally.nan.saturating_sub(missing), "NaN, shown black"),
        (tally.infinite, "infinite, shown white"),
        (tally.negative, "negative, taken by magnitude; if the data is RF, add --rf"),
    ];
    for (count, what) in notes.into_iter().filter(|(count, _)| *count > 0) {
        present::warn(format_args!("{count} {} {what}", if count == 1 { "value is" } else { "values are" }));
    }
}
