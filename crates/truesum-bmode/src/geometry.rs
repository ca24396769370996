//! From the grid that a probe samples on to square pixels.

use truesum::{Array, Cpu, DType, Device, Result, View, refuse};
use truesum_simd::Threads;

/// Past this many pixels in a picture, the spacing is more likely wrong than meant.
const MOST_PIXELS: f64 = (1u64 << 27) as f64;

/// Where a frame's samples lie. All lengths are in one unit, such as millimetres.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Geometry {
    depth_spacing: f64,
    lines: Lines,
    pixel: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Lines {
    Parallel { spacing: f64 },
    Fan { degrees: f64, radius: f64 },
}

/// A [`Geometry`] worked out for frames of one shape: for each pixel, where in the frame it is.
pub struct Scan {
    frame: [usize; 2],
    picture: [usize; 2],
    pixel: f64,
    first_depth: f64,
    /// A fractional row and column, or NaN outside the frame.
    sources: Vec<[f32; 2]>,
}

impl Geometry {
    /// A linear probe: parallel lines.
    pub fn linear(depth_spacing: f64, lateral_spacing: f64) -> Geometry {
        Geometry { depth_spacing, lines: Lines::Parallel { spacing: lateral_spacing }, pixel: None }
    }

    /// Lines that fan out evenly, with `degrees` from the first to the last. The first row is `radius` from
    /// their apex: a convex probe's radius, or zero for a phased array that records from the skin.
    pub fn sector(depth_spacing: f64, degrees: f64, radius: f64) -> Geometry {
        Geometry { depth_spacing, lines: Lines::Fan { degrees, radius }, pixel: None }
    }

    /// The side of a pixel. By default it is the finer spacing, so that no sample is passed over.
    pub fn pixel(self, pixel: f64) -> Geometry {
        Geometry { pixel: Some(pixel), ..self }
    }

    /// Works out the picture for frames of this many rows and columns.
    pub fn scan(&self, rows: usize, columns: usize) -> Result<Scan> {
        let (step, last_row, last_column) = (self.depth_spacing, rows as f64 - 1.0, columns as f64 - 1.0);
        let across = if let Lines::Parallel { spacing } = self.lines { spacing } else { step };
        let pixel = self.pixel.unwrap_or(step.min(across));
        if let Some(length) =
            [step, across, pixel].into_iter().find(|length| !(*length > 0.0 && length.is_finite()))
        {
            refuse!(Invalid, "a spacing or a pixel's size must be positive and finite, not {length:?}");
        } else if rows == 0 || columns == 0 {
            refuse!(Invalid, "a frame of {rows} by {columns} has no picture");
        }
        match self.lines {
            // Each sample is the middle of a cell, and the picture covers the cells.
            Lines::Parallel { spacing } => {
                let size = [rows as f64 * step, columns as f64 * spacing]
                    .map(|length| (length / pixel).round().max(1.0));
                let source = |at: f64, samples: f64, pixels: f64| {
                    ((at + 0.5) * samples / pixels - 0.5).clamp(0.0, samples - 1.0)
                };
                let place = |y, x| [source(y, rows as f64, size[0]), source(x, columns as f64, size[1])];
                Scan::new([rows, columns], size, pixel, (pixel - step) / 2.0, place)
            }
            Lines::Fan { degrees, .. } if !(degrees > 0.0 && degrees <= 360.0) => {
                refuse!(Invalid, "a sector's angle is above 0 and at most 360 degrees, not {degrees:?}")
            }
            Lines::Fan { radius, .. } if !(radius >= 0.0 && radius.is_finite()) => {
                refuse!(Invalid, "a sector's radius must be finite and not negative, not {radius:?}")
            }
            Lines::Fan { .. } if rows < 2 || columns < 2 => {
                refuse!(Invalid, "a sector needs at least two rows and two lines")
            }
            Lines::Fan { degrees, radius } => {
                let (half, outer) = (degrees.to_radians() / 2.0, radius + last_row * step);
                let top = (radius * libm::cos(half)).min(outer * libm::cos(half));
                let half_width = outer * libm::sin(half.min(std::f64::consts::FRAC_PI_2));
                let size = [((outer - top) / pixel).round() + 1.0, 2.0 * (half_width / pixel).round() + 1.0];
                Scan::new([rows, columns], size, pixel, top - radius, |y, x| {
                    let (down, right) = (top + y * pixel, (x - (size[1] - 1.0) / 2.0) * pixel);
                    let row = ((down * down + right * right).sqrt() - radius) / step;
                    let column = (libm::atan2(right, down) / half + 1.0) / 2.0 * last_column;
                    let is_inside = (0.0..=last_row).contains(&row) && (0.0..=last_column).contains(&column);
                    if is_inside { [row, column] } else { [f64::NAN; 2] }
                })
            }
        }
    }
}

impl Scan {
    fn new(
        frame: [usize; 2],
        size: [f64; 2],
        pixel: f64,
        first_depth: f64,
        place: impl Fn(f64, f64) -> [f64; 2],
    ) -> Result<Scan> {
        if !(..=MOST_PIXELS).contains(&(size[0] * size[1])) {
            refuse!(
                Invalid,
                "the picture would be {:.3e} by {:.3e} pixels, past the limit of 2^27; check the spacing, or give a larger pixel",
                size[1],
                size[0]
            );
        }
        let [height, width] = size.map(|len| len as usize);
        let sources = (0..height * width)
            .map(|at| place((at / width) as f64, (at % width) as f64).map(|x| x as f32))
            .collect();
        Ok(Scan { frame, picture: [height, width], pixel, first_depth, sources })
    }

    /// The picture's height and width.
    pub fn shape(&self) -> [usize; 2] {
        self.picture
    }

    /// The side of a pixel.
    pub fn pixel(&self) -> f64 {
        self.pixel
    }

    /// How far the picture's first row lies below the frame's, along the middle line. It is negative where
    /// a convex probe's edges rise above its middle.
    pub fn first_depth(&self) -> f64 {
        self.first_depth
    }

    /// The pictures of a frame or a loop of grey levels, by bilinear interpolation, and black outside. The
    /// host does the work, and the result goes where the levels are.
    pub fn convert<'v>(&self, grey: impl Into<View<'v>>, cpu: &Cpu) -> Result<Array> {
        let grey = grey.into();
        let Some(frames) = grey.shape().strip_suffix(&self.frame[..]).filter(|frames| frames.len() <= 1)
        else {
            refuse!(Invalid, "the shape {:?} is not that of frames of {:?}", grey.shape(), self.frame);
        };
        let mut pictures = Array::allocate(grey.dtype(), &[frames, &self.picture].concat(), &Device::CPU)?;
        let (levels, threads) = (grey.to_device(&Device::CPU)?, Threads::for_work(cpu, 16 * pictures.len())?);
        match grey.dtype() {
            DType::U8 => {
                self.interpolate(&threads, levels.as_slice()?, &mut pictures, |level| (level + 0.5) as u8)
            }
            DType::F32 => self.interpolate(&threads, levels.as_slice()?, &mut pictures, |level| level as f32),
            DType::F64 => self.interpolate(&threads, levels.as_slice()?, &mut pictures, |level| level),
            other => refuse!(Type, "grey levels are u8, f32 or f64, not {other}"),
        }
        pictures.into_device(&grey.device())
    }

    fn interpolate<T: bytemuck::Pod + Into<f64> + Send + Sync>(
        &self,
        threads: &Threads,
        levels: &[T],
        pictures: &mut Array,
        store: impl Fn(f64) -> T + Sync,
    ) {
        const TASK: usize = 1 << 14;
        let [rows, columns] = self.frame;
        let frames =
            levels.chunks(rows * columns).zip(pictures.elements_mut::<T>().chunks_mut(self.sources.len()));
        let tasks = frames.flat_map(|(frame, picture)| {
            self.sources.chunks(TASK).zip(picture.chunks_mut(TASK)).map(move |task| (frame, task))
        });
        threads.map(tasks, |(frame, (sources, pixels))| {
            for (&[row, column], pixel) in sources.iter().zip(pixels).filter(|([row, _], _)| !row.is_nan()) {
                let (top, left) = ((row as usize).min(rows - 1), (column as usize).min(columns - 1));
                // A neighbour with no share may be infinite, or NaN.
                let mix = |a: f64, b: f64, share: f32| {
                    if share == 0.0 { a } else { a + (b - a) * f64::from(share) }
                };
                let along = |row: usize| {
                    let line = &frame[row.min(rows - 1) * columns..][..columns];
                    mix(line[left].into(), line[(left + 1).min(columns - 1)].into(), column - left as f32)
                };
                *pixel = store(mix(along(top), along(top + 1), row - top as f32));
            }
        });
    }
}
