//! A beamformer worked out for recordings of one length.

use std::ops::Range;

use truesum::{Result, refuse};

use super::taps::{NO_ROW, Receiver};
use crate::channels::grid::Grid;
use crate::channels::probe::{Elements, Probe};
use crate::channels::wave::{Front, Wave};

/// A batch's samples are gathered into at most this much, unless two frames need more.
const GATHERED_BYTES: usize = 16 << 20;
pub const WIDEST_GROUP: usize = 16;
pub const MOST_IN_A_BATCH: usize = 64;
/// A grid that goes so many times as far as the recording is in another unit.
const TOO_FAR: f64 = 20.0;

pub struct Plan<'a> {
    pub grid: &'a Grid<'a>,
    pub elements: Elements,
    pub fronts: Vec<Front>,
    pub receiver: Receiver,
    pub samples: usize,
    /// The frames that lie side by side and are summed together: 2, 4, 8 or 16. No result depends on it.
    pub width: usize,
    /// The frames that are gathered at a time: a whole number of such groups.
    pub batch: usize,
}

/// Some frames of one transmit.
#[derive(Clone)]
pub struct Batch {
    pub frames: Range<usize>,
    pub transmit: usize,
}

impl<'a> Plan<'a> {
    pub fn new(
        probe: &Probe,
        grid: &'a Grid<'a>,
        waves: &[Wave],
        f_number: f64,
        [frames, samples]: [usize; 2],
    ) -> Result<Plan<'a>> {
        let elements = probe.laid_out()?;
        probe.check_shape(&[samples, probe.elements])?;
        if !(f_number >= 0.0 && f_number.is_finite()) {
            refuse!(Invalid, "the f-number must be finite and not negative, not {f_number:?}");
        } else if waves.is_empty() {
            refuse!(Invalid, "there must be at least one transmit, with its angle or its delays");
        }
        let fronts = waves.iter().map(|wave| wave.front(probe, &elements)).collect::<Result<_>>()?;
        let fitting = (GATHERED_BYTES / (8 * samples * elements.count)).clamp(2, MOST_IN_A_BATCH);
        let width = frames.clamp(2, WIDEST_GROUP).next_power_of_two().min(1 << fitting.ilog2());
        let batch = (fitting / width).min(frames.div_ceil(width)).max(1) * width;
        let receiver = Receiver::new(probe, samples, f_number);
        Ok(Plan { grid, elements, fronts, receiver, samples, width, batch })
    }

    pub fn batches(&self, frames: usize) -> impl Iterator<Item = Batch> {
        (0..frames).step_by(self.batch).flat_map(move |first| {
            let frames = first..frames.min(first + self.batch);
            (0..self.fronts.len()).map(move |transmit| Batch { frames: frames.clone(), transmit })
        })
    }

    /// Refuses a grid whose image would be all zero, or nearly.
    pub fn check_reach(&self, probe: &Probe) -> Result<()> {
        let ([x, z], [first, last]) = (self.grid.bounds(), probe.depths(self.samples));
        let farthest = x.into_iter().chain(z).map(f64::abs).fold(0.0, f64::max);
        let is_too_far = farthest > TOO_FAR * (last.abs() - self.elements.get(0)[0]);
        if is_too_far && farthest > 1.0 {
            refuse!(
                Invalid,
                "the grid reaches {farthest:?} m from the probe, and the recording {last:.4} m; \
                 were millimetres given as metres?"
            );
        }
        // From the middle on, since that is likeliest to be heard.
        let pixels = self.grid.pixels();
        for pixel in (pixels / 2..pixels).chain(0..pixels / 2) {
            truesum_simd::check_interrupt()?;
            if self.fronts.iter().any(|front| self.hears(front, self.grid.point(pixel))) {
                return Ok(());
            }
        }
        let [x, z, depths] =
            [x, z, [first, last]].map(|[a, b]| format!("{:.2} to {:.2} mm", a * 1e3, b * 1e3));
        refuse!(
            Invalid,
            "the grid is wholly outside the recording: it covers x from {x} and z from {z}, and the {} samples cover \
             depths from {depths} below the array; check t0, the f-number and the order of the axes",
            self.samples
        )
    }

    /// A warning, if the recording ends within the first quarter of the grid's depths, or that quarter is behind the array.
    pub fn doubt(&self, probe: &Probe) -> Option<String> {
        let ([[left, right], [top, bottom]], [_, last]) = (self.grid.bounds(), probe.depths(self.samples));
        let point = [left.max(0.0).min(right), top + (bottom - top) / 4.0];
        if probe.radius.is_none() && point[1] < 0.0 {
            return Some(format!(
                "much of the grid is behind the array, from a z of {:.2} mm; are x and z in each other's place?",
                top * 1e3
            ));
        }
        (self.grid.pixels() > 0 && self.fronts.iter().all(|front| self.is_too_deep(front, point))).then(|| {
            format!(
                "most of the grid is beyond the {} samples, which end at a depth of {:.2} mm; check the order of the axes",
                self.samples,
                last * 1e3
            )
        })
    }

    /// No way back is shorter than the depth below the middle element.
    fn is_too_deep(&self, front: &Front, [x, z]: [f64; 2]) -> bool {
        let apex = self.elements.get(self.elements.count / 2)[1];
        self.receiver.has_ended(front.arrival(&self.elements, x, z) + (z - apex))
    }

    fn hears(&self, front: &Front, point: [f64; 2]) -> bool {
        let (elements, arrival) = (&self.elements, front.arrival(&self.elements, point[0], point[1]));
        !self.is_too_deep(front, point)
            && (0..elements.count).any(|at| self.receiver.tap(arrival, point, elements.get(at)).row != NO_ROW)
    }
}
