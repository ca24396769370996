//! `truesum bmode beamform`: from channel data to a cine loop or a picture of flow.

mod field;
mod flow;
mod images;
mod must;
mod numeric;
mod points;
pub mod probe_file;
mod recording;
mod stated;
mod transmits;
mod uff;
mod units;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use field::{Field, Wanted};
use flow::{Doppler, Map};
use images::Images;
use recording::{Axis, Opened, Recording};
use serde_json::json;
use stated::Stated;
use truesum::{DType, Device};
use truesum_bmode::{Beamformer, Grid, Probe, Reference, Scan, Tally, Wave};
use units::{Degrees, Span};

use super::contrast::{self, Contrast};
use super::margins::Margins;
use super::output::{Format, Output, Writer, announce, check_fps};
use crate::options::{Common, Source};
use crate::paths::{check_distinct, in_file};
use crate::present;

#[derive(clap::Args)]
pub struct Beamform {
    /// Channel data, RF or complex IQ, in a MAT, UFF or any array file [default: simulated point targets]
    file: Option<PathBuf>,

    #[command(flatten)]
    source: Source,

    /// The data's axes as they are stored, such as frame,element,sample [default: by the file's format]
    #[arg(long, value_name = "AXES", value_delimiter = ',', ignore_case = true, requires = "file")]
    order: Vec<Axis>,

    /// A TOML file with the probe's flags as keys, or a MAT or UFF file. It overrules the data's file
    #[arg(long, value_name = "FILE")]
    probe: Option<PathBuf>,

    /// cpu, cuda[:N] or opencl[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    stated: Stated,

    #[command(flatten)]
    wanted: Wanted,

    #[command(flatten)]
    doppler: Doppler,

    #[command(flatten)]
    contrast: Contrast,

    /// A .png, or a .npy or .raw of complex images or of flow [default: the input's name with .bmode.png]
    #[arg(short, long, value_name = "OUT", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Draw no axes and no bars
    #[arg(long, help_heading = "Output")]
    bare: bool,

    /// The frames a second of an animation
    #[arg(long, default_value_t = 30.0, help_heading = "Output")]
    fps: f64,
}

impl Beamform {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let stem = self.file.as_deref().and_then(Path::file_stem).unwrap_or("points".as_ref());
        let path = self.output.clone().unwrap_or_else(|| Path::new(stem).with_added_extension("bmode.png"));
        let (format, device) = (Format::of(&path)?, self.common.device(&self.device)?);
        self.check(format)?;
        let (recording, probe, waves, stated) = self.open()?;
        [&self.file, &self.probe, &stated.delays]
            .into_iter()
            .flatten()
            .try_for_each(|own| check_distinct(own, &path))?;
        let field = self.wanted.field(&probe, recording.samples)?;
        let [x, z] = [field.x, field.z].map(|span| span.values().map(|mm| mm / 1e3).collect::<Vec<_>>());
        let beamformer =
            Beamformer::new(&probe, Grid::new(&x, &z)?).waves(waves.clone()).device(device.clone());
        let beamformer = stated.f_number.into_iter().fold(beamformer, Beamformer::f_number);
        let images = Images { recording, probe, waves, beamformer, shape: field.shape(), device };

        let Recording { frames: recorded, is_loop, .. } = images.recording;
        let ensemble = self.doppler.map.map(|_| self.doppler.ensemble(recorded)).transpose()?;
        let frames = recorded / ensemble.unwrap_or(1);
        let scan = if format == Format::Png { field.scan()? } else { None };
        let [height, width] = scan.as_ref().map_or(field.shape(), Scan::shape);
        let (dtype, is_loop) =
            if ensemble.is_some() { (DType::F32, frames > 1) } else { (DType::C64, is_loop) };
        let canvas = || Ok(self.margins(&field, &probe, [height, width])?.around([width, height]));
        let mut file = truesum_io::WholeFile::create(&path)?;
        let written = &[frames, height, width][usize::from(!is_loop)..];
        let output = Output::start(&mut file, format, dtype, written, self.fps, canvas)?;
        let mut writer = Writer::new(output, scan, self.common.cpu()?, frames);
        let tally = match ensemble {
            Some(len) => self.write_flow(&images, &field, len, format, &mut writer)?,
            None => self.write_images(&images, &field, format, &mut writer)?,
        };
        writer.finish()?;
        file.finish()?;

        contrast::warn(tally, 0);
        images.beamformer.doubt(images.recording.samples)?.into_iter().for_each(present::warn);
        if let Some(left) = ensemble.map(|len| recorded % len).filter(|&left| left > 0) {
            present::warn(format_args!(
                "the last {left} of {recorded} frames fill no --ensemble, and are left out"
            ));
        }
        let span = |span: Span| json!([span.first, span.last, span.count]);
        let report = json!({
            "device": images.device.to_string(), "frames": frames, "height": height, "width": width,
            "x": span(field.x), "z": span(field.z),
        });
        announce(out, &path, frames, self.common.json.then_some(report), self.output.is_some())
    }

    fn check(&self, format: Format) -> Result<()> {
        if format != Format::Png && self.wanted.pixel.is_some() {
            bail!("--pixel is for a PNG; an array has the points of --x and --z");
        } else if format != Format::Png && self.doppler.threshold != flow::USUAL_THRESHOLD {
            bail!("--threshold is for a PNG; an array has the flow at every point");
        } else if format != Format::Png && !self.contrast.is_usual() {
            bail!(
                "the flags of contrast are for a PNG; an array holds complex images or flow, with no grey levels"
            );
        } else if self.doppler.map.is_some() && self.contrast.reference == Reference::Loop {
            bail!("with --doppler each picture has its own reference; for one that stays, give a number");
        }
        check_fps(self.fps)
    }

    fn open(&self) -> Result<(Recording, Probe, Vec<Wave>, Stated)> {
        let from_file = self.probe.as_deref().map(|path| probe_file::read(path, None)).transpose()?;
        let (given, is_doppler) =
            (self.stated.clone().or(from_file.unwrap_or_default()), self.doppler.map.is_some());
        let opened = self.file.as_deref().map(|file| Opened::new(file, &self.source)).transpose()?;
        let stated =
            given.or(opened.as_ref().map_or_else(points::usual_probe, |opened| opened.stated.clone()));
        let probe = stated.probe(opened.as_ref().is_none_or(Opened::is_rf), is_doppler)?;
        let waves = stated.waves(&probe)?;
        let recording = match opened.zip(self.file.as_deref()) {
            Some((opened, file)) => {
                opened.arranged(&self.order, &probe, waves.len()).map_err(in_file(file))?
            }
            None => self.source.check_unused().and_then(|()| Recording::simulated(&probe, is_doppler))?,
        };
        probe
            .aliasing()
            .into_iter()
            .chain(stated.angles.as_ref().and_then(Degrees::doubt))
            .for_each(present::warn);
        Ok((recording, probe, waves, stated))
    }

    fn margins(&self, field: &Field, probe: &Probe, picture: [usize; 2]) -> Result<Margins<'static>> {
        let is_in_colour = self.doppler.map.is_some();
        if self.bare {
            return Ok(Margins { is_in_colour, ..Margins::default() });
        }
        let ([depth, lateral], flow) =
            (field.scales(picture).map(Some), is_in_colour.then(|| self.doppler.bar(probe, picture[0])));
        let bars = flow.into_iter().chain([self.contrast.bar(picture[0])]).collect::<Result<_>>()?;
        Ok(Margins { depth, lateral, bars, is_in_colour })
    }

    fn write_images(&self, images: &Images, field: &Field, format: Format, to: &mut Writer) -> Result<Tally> {
        let ([rows, columns], frames) = (images.shape, images.recording.frames);
        let mut write = |batch| to.frames(batch);
        if format != Format::Png {
            return images
                .batches(0..frames)
                .try_for_each(|some| write(images.read(some)?))
                .map(|()| Tally::default());
        }
        let compression = self.contrast.compression(field.steps[0]).device(images.device.clone());
        compression.batch(images.batch()).stream(
            DType::C64,
            [frames, rows, columns],
            |some| images.read(some),
            write,
        )
    }

    fn write_flow(
        &self,
        images: &Images,
        field: &Field,
        len: usize,
        format: Format,
        to: &mut Writer,
    ) -> Result<Tally> {
        let compression = self.contrast.compression(field.steps[0]).device(images.device.clone());
        let mut tally = Tally::default();
        for first in (0..images.recording.frames / len).map(|ensemble| ensemble * len) {
            let flow = images.ensemble(first..first + len, self.doppler.wall)?;
            let frame = match self.doppler.map {
                _ if format == Format::Png => {
                    let behind = compression.run(flow.images.view().slice(0, 0..1)?)?;
                    tally += behind.tally;
                    self.doppler.over(&behind.grey.to_vec()?, &flow, &images.probe, &images.device)?
                }
                Some(Map::Power) => flow.power,
                _ => flow.velocity,
            };
            to.frame(&frame.into_device(&Device::CPU)?.view())?;
        }
        Ok(tally)
    }
}
