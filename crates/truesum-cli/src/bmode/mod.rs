mod beamform;
mod contrast;
mod input;
mod margins;
mod output;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
pub use beamform::probe_file::{probe_values, probe_waves};
use contrast::Contrast;
use input::Layout;
use margins::{Margins, Scale};
use output::{Format, Output, Writer, announce, check_fps};
use serde_json::json;
use truesum::DType;
use truesum_bmode::{Geometry, PHANTOM_SPACING, Scan, Tally};

use crate::options::{Common, Numbers};
use crate::paths::{check_distinct, check_is_no_job};

/// Turn ultrasound echoes into a picture or a cine loop
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    allow_negative_numbers = true,
    after_help = "Examples:
  truesum bmode
  truesum bmode frame.npy -o frame.png --dynamic-range 50 --gain 6
  truesum bmode rf.mat --array rf --rf --spacing 0.019,0.3 --tgc 0.5 --bar --scale
  truesum bmode heart.h5 --reference loop --spacing 0.2 --sector 75 --fps 50 -o heart.png
  truesum bmode frames.bin --raw i16 --shape 512x256 --iq
  truesum bmode frames.bin --raw rgba8 --shape 512x256 -o grey.npy
  truesum bmode beamform --angles -10:10:9 --dynamic-range 50
  truesum bmode beamform channels.mat --x -12.5:12.5:251 --z 10:35:251 -o cine.png
  truesum bmode beamform channels.mat --doppler velocity --wall 0 -o flow.png
  truesum bmode beamform rf.npy --probe probe.toml --c 1480 -o images.npy"
)]
pub struct Bmode {
    #[command(subcommand)]
    job: Option<Job>,

    /// A frame (depth, lateral) or a loop of envelope, complex IQ or RF [default: a synthetic phantom]
    file: Option<PathBuf>,

    #[command(flatten)]
    layout: Layout,

    /// The data is RF: find its envelope along depth
    #[arg(long, conflicts_with = "iq")]
    rf: bool,

    #[command(flatten)]
    contrast: Contrast,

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

    /// The depth of the first row, for the scale [default: 0]
    #[arg(long, value_name = "DEPTH", help_heading = "Geometry")]
    first_depth: Option<f64>,

    /// The unit of --spacing, for the scales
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

    /// Draw scales of depth and of width
    #[arg(long, help_heading = "Output")]
    axes: bool,

    /// The frames a second of an animation
    #[arg(long, default_value_t = 30.0, help_heading = "Output")]
    fps: f64,

    /// cpu, cuda[:N], opencl[:N] or webgpu[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Beamform channel data, to a picture, a cine loop or colour flow
    #[command(allow_negative_numbers = true)]
    Beamform(Box<beamform::Beamform>),
}

impl Bmode {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        if let Some(Job::Beamform(job)) = self.job {
            return job.run(out);
        }
        self.file.iter().try_for_each(|file| check_is_no_job(file, &["beamform"]))?;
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

        let compression = self.contrast.compression(spacing.map_or(1.0, |[depth, _]| depth));
        let compression = compression.dtype(self.dtype).rf(self.rf).device(device.clone());
        let scan = self.scan(spacing.unwrap_or([1.0; 2]), shape, format)?;
        let [height, width] = scan.as_ref().map_or([shape[1], shape[2]], Scan::shape);
        let canvas = || Ok(self.margins(spacing, shape, scan.as_ref())?.around([width, height]));
        let written = &[shape[0], height, width][usize::from(!is_loop)..];
        let mut file = truesum_io::WholeFile::create(&path)?;
        let output = Output::start(&mut file, format, self.dtype, written, self.fps, canvas)?;
        let mut writer = Writer::new(output, scan, cpu, shape[0]);
        let tally =
            compression.stream(dtype, shape, |frames| echoes.read(frames), |grey| writer.frames(grey))?;
        writer.finish()?;
        file.finish()?;

        let (missing, Tally { nan, infinite, negative, .. }) = (echoes.missing() as u64, tally);
        contrast::warn(tally, missing);
        let report = json!({
            "device": device.to_string(), "frames": shape[0], "height": height, "width": width,
            "missing": missing, "nan": nan, "infinite": infinite, "negative": negative,
        });
        announce(out, &path, shape[0], self.common.json.then_some(report), self.output.is_some())
    }

    fn margins(
        &self,
        spacing: Option<[f64; 2]>,
        [_, rows, columns]: [usize; 3],
        scan: Option<&Scan>,
    ) -> Result<Margins<'_>> {
        let ([height, width], [down, across]) =
            (scan.map_or([rows, columns], Scan::shape), spacing.unwrap_or([1.0; 2]));
        let (first, unit) =
            (self.first_depth.unwrap_or(0.0), |bare| if spacing.is_some() { &self.unit[..] } else { bare });
        let (depth, step) = match scan.filter(|_| self.sector.is_some()) {
            Some(fan) => (
                Scale { first: first + fan.first_depth(), step: fan.pixel(), unit: unit("rows") },
                fan.pixel(),
            ),
            None => (
                Scale::covering(first, down, rows, height, unit("rows")),
                across * columns as f64 / width as f64,
            ),
        };
        let lateral = Scale { first: -step * (width - 1) as f64 / 2.0, step, unit: unit("columns") };
        Ok(Margins {
            depth: (self.scale || self.axes).then_some(depth),
            lateral: self.axes.then_some(lateral),
            bars: self.bar.then(|| self.contrast.bar(height)).into_iter().collect::<Result<_>>()?,
            is_in_colour: false,
        })
    }

    fn format(&self, path: &Path) -> Result<Format> {
        let format = Format::of(path)?;
        if format == Format::Png && self.dtype != DType::U8 {
            bail!("a PNG holds 8-bit levels; write {} to a .npy or .raw file", self.dtype);
        } else if format != Format::Png && (self.bar || self.scale || self.axes) {
            bail!("--bar, --scale and --axes are drawn only in a PNG");
        } else if let Some(depth) =
            self.first_depth.filter(|depth| !depth.is_finite() || !(self.scale || self.axes))
        {
            bail!("--first-depth is a finite number, for --scale or --axes to start at; it is {depth}");
        }
        check_fps(self.fps).map(|()| format)
    }

    fn spacing(&self) -> Result<Option<[f64; 2]>> {
        Ok(match self.spacing.as_ref().map(|spacing| &spacing.0[..]) {
            None if self.file.is_none() => Some(PHANTOM_SPACING),
            None if self.contrast.tgc.or(self.pixel).or(self.first_depth).is_some() || self.radius != 0.0 => {
                bail!(
                    "--tgc, --radius, --pixel and --first-depth are in the unit of --spacing, which is missing; give 1 to count in rows"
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
