//! Delay-and-sum on the host: a pixel's taps in vectors of elements, and then its sums in vectors of frames.
//! One or two frames go through [`across`] instead.

use std::ops::Range;

use truesum::{Array, Cpu, DType, Result, View};
use truesum_simd::{Level, Threads, vectorized};

use super::plan::{Batch, MOST_IN_A_BATCH, Plan};
use super::taps::{add_tap, finished, place, turned};
use super::{Summer, across};
use crate::channels::kernels::canonical;
use crate::channels::probe::LANES;
use crate::channels::wave::Front;
use crate::cpu::with_bytes;

/// The pixels in one thread's task.
const TASK: usize = 512;
/// The pixels whose sums are kept until they fill whole cache lines of every image.
const RUN: usize = across::PIXELS;
/// The samples of one frame that are gathered in one task.
const GATHERED_TOGETHER: usize = 2048;

pub struct Loops<'a> {
    plan: &'a Plan<'a>,
    threads: Threads,
    level: Level,
    /// As (group, sample, element, frame), from its first whole cache line on.
    gathered: Array,
}

/// A pixel's taps, each field in an array of its own.
struct Taps {
    /// Among a group's samples, or past their end for a tap that does not count.
    places: Vec<u32>,
    fractions: Vec<f32>,
    cosines: Vec<f32>,
    sines: Vec<f32>,
}

impl<'a> Loops<'a> {
    pub fn new(cpu: &Cpu, plan: &'a Plan<'a>) -> Result<Loops<'a>> {
        let taps = plan.grid.pixels().saturating_add(plan.samples).saturating_mul(plan.elements.count);
        let threads = Threads::for_work(cpu, taps.saturating_mul(8 + plan.batch))?;
        let gathered = Array::zeros(DType::C64, &[plan.batch * plan.samples * plan.elements.count + 8])?;
        Ok(Loops { plan, threads, level: cpu.level()?, gathered })
    }
}

impl Summer for Loops<'_> {
    fn add(&mut self, batch: Batch, iq: &View<'_>, images: &mut Array) -> Result<()> {
        let Loops { plan, ref threads, level, ref mut gathered } = *self;
        let (pixels, room) = (plan.grid.pixels(), gathered.elements_mut::<[f32; 2]>());
        let start = room.as_ptr().addr().wrapping_neg() % 64 / 8;
        let len = batch.frames.len().next_multiple_of(plan.width) * plan.samples * plan.elements.count;
        let gathered = &mut room[start..][..len];
        gather(plan, threads, iq, gathered)?;

        let mut tasks: Vec<_> = (0..pixels).step_by(TASK).map(|first| (first, Vec::new())).collect();
        for image in
            images.elements_mut().chunks_mut(pixels).skip(batch.frames.start).take(batch.frames.len())
        {
            tasks.iter_mut().zip(image.chunks_mut(TASK)).for_each(|((_, parts), part)| parts.push(part));
        }
        let (transmit, gathered) = (batch.transmit, gathered.as_flattened());
        let done = threads.map(tasks, |(first, mut parts)| {
            threads.check_interrupt().map(|()| add_pixels(level, plan, transmit, gathered, first, &mut parts))
        });
        done.into_iter().collect()
    }
}

/// The places of frames past the last keep what they had, and their sums are not used.
fn gather(plan: &Plan<'_>, threads: &Threads, iq: &View<'_>, gathered: &mut [[f32; 2]]) -> Result<()> {
    let (width, elements) = (plan.width, plan.elements.count);
    let rows = GATHERED_TOGETHER.div_ceil(elements);
    let tasks = gathered.chunks_mut(plan.samples * elements * width).enumerate().flat_map(|(group, all)| {
        all.chunks_mut(rows * elements * width)
            .enumerate()
            .map(move |(at, part)| (group * width, at * rows, part))
    });
    let done = threads.map(tasks, |(frame, row, part)| {
        let rows = iq.slice(2, row..row + part.len() / width / elements)?;
        for (lane, frame) in (frame..iq.shape()[1]).take(width).enumerate() {
            let places = part.chunks_exact_mut(width).map(|group| &mut group[lane]);
            with_bytes(&rows.slice(1, frame..frame + 1)?, |bytes| match iq.dtype() {
                DType::C64 => {
                    places.zip(bytes.as_chunks::<8>().0).for_each(|(to, x)| *to = bytemuck::cast(*x))
                }
                _ => places.zip(bytes.as_chunks::<16>().0).for_each(|(to, x)| {
                    *to = bytemuck::cast::<_, [f64; 2]>(*x).map(|part| part as f32);
                }),
            })?;
        }
        Ok(())
    });
    done.into_iter().collect()
}

/// `parts` has the pixels from `first` on, of each frame of the batch.
fn add_pixels(
    level: Level,
    plan: &Plan<'_>,
    transmit: usize,
    gathered: &[f32],
    first: usize,
    parts: &mut [&mut [[f32; 2]]],
) {
    let (zeros, count) = (|| vec![0.0; plan.elements.padded()], plan.elements.count);
    let mut taps = Taps {
        places: vec![0; plan.elements.padded()],
        fractions: zeros(),
        cosines: zeros(),
        sines: zeros(),
    };
    let (mut sums, len, front) = ([[[0.0; 2]; MOST_IN_A_BATCH]; RUN], parts[0].len(), &plan.fronts[transmit]);
    let groups: Vec<_> = gathered.chunks_exact(2 * plan.width * plan.samples * count).collect();
    for start in (0..len).step_by(RUN) {
        if plan.batch == 2 {
            let (samples, len) = (gathered.as_chunks().0, RUN.min(len - start));
            let pairs = vectorized!(level, across::sums(plan, front, samples, first + start, len));
            sums.iter_mut().zip(pairs).for_each(|(to, pair)| to[..2].copy_from_slice(pair.as_chunks().0));
        } else {
            for (pixel, sums) in (start..len).zip(&mut sums) {
                let seen =
                    vectorized!(level, find_taps(plan, front, plan.grid.point(first + pixel), &mut taps));
                match plan.width {
                    4 => vectorized!(level, sum::<8>(&taps, seen, &groups, count, sums)),
                    8 => vectorized!(level, sum::<16>(&taps, seen, &groups, count, sums)),
                    _ => vectorized!(level, sum::<32>(&taps, seen, &groups, count, sums)),
                }
            }
        }
        for (frame, part) in parts.iter_mut().enumerate() {
            let pixels = part[start..].iter_mut().zip(&sums);
            // Fresh pages that are read before they are written would fault twice.
            match transmit {
                0 => pixels.for_each(|(pixel, sums)| *pixel = added([0.0; 2], sums[frame])),
                _ => pixels.for_each(|(pixel, sums)| *pixel = added(*pixel, sums[frame])),
            }
        }
    }
}

fn added(earlier: [f32; 2], sum: [f32; 2]) -> [f32; 2] {
    [canonical(earlier[0] + sum[0]), canonical(earlier[1] + sum[1])]
}

/// Finds the taps from the first element that sees the point to the last, and gives their range in `taps`.
#[inline(always)]
fn find_taps(plan: &Plan<'_>, front: &Front, point: [f64; 2], taps: &mut Taps) -> Range<usize> {
    let ([xs, zs, sines, cosines], receiver) = (plan.elements.planes(), plan.receiver);
    let lanes_from = |at: usize| [lanes(xs, at), lanes(zs, at), lanes(sines, at), lanes(cosines, at)];
    let (mut first, mut end) = (xs.len(), 0);
    for at in (0..xs.len()).step_by(LANES) {
        let ([x, z, sine, cosine], mut seen) = (lanes_from(at), 0u64);
        for lane in 0..LANES {
            seen |= u64::from(receiver.sees(point, [x[lane], z[lane], sine[lane], cosine[lane]])) << lane;
        }
        if seen != 0 {
            (first, end) = (first.min(at + seen.trailing_zeros() as usize), at + seen.ilog2() as usize + 1);
        }
    }
    if end == 0 {
        return 0..0;
    }
    let start = first.min(xs.len() - (end - first).next_multiple_of(LANES));
    let (arrival, count) = (front.arrival(&plan.elements, point[0], point[1]), plan.elements.count as u32);
    for at in (start..end).step_by(LANES) {
        let ([x, z, sine, cosine], mut weights) = (lanes_from(at), [[0.0; LANES]; 3]);
        let [mut places, mut half_turns] = [[0; LANES]; 2];
        for lane in 0..LANES {
            let tap = receiver.tap(arrival, point, [x[lane], z[lane], sine[lane], cosine[lane]]);
            (places[lane], half_turns[lane]) = (tap.row, tap.half_turns);
            (weights[0][lane], weights[1][lane]) = (tap.fraction, tap.rest);
        }
        for lane in 0..LANES {
            places[lane] = place(places[lane], (at as u32).wrapping_add(lane as u32), count);
            [weights[1][lane], weights[2][lane]] = turned(half_turns[lane], weights[1][lane]);
        }
        taps.places[at - start..][..LANES].copy_from_slice(&places);
        taps.fractions[at - start..][..LANES].copy_from_slice(&weights[0]);
        taps.cosines[at - start..][..LANES].copy_from_slice(&weights[1]);
        taps.sines[at - start..][..LANES].copy_from_slice(&weights[2]);
    }
    first - start..end - start
}

#[inline(always)]
fn lanes(plane: &[f64], first: usize) -> &[f64; LANES] {
    plane[first..].first_chunk().expect("the planes are padded")
}

/// A pixel's sums, for groups of `PARTS / 2` frames.
#[inline(always)]
fn sum<const PARTS: usize>(
    taps: &Taps,
    seen: Range<usize>,
    groups: &[&[f32]],
    count: usize,
    sums: &mut [[f32; 2]],
) {
    let (places, fractions) = (&taps.places[seen.clone()], &taps.fractions[seen.clone()]);
    let (cosines, sines) = (&taps.cosines[seen.clone()], &taps.sines[seen]);
    for (group, sums) in groups.iter().zip(sums.as_flattened_mut().as_chunks_mut::<PARTS>().0) {
        let (samples, mut by_cosine, mut by_sine) =
            (group.as_chunks::<PARTS>().0, [0f32; PARTS], [0f32; PARTS]);
        let (befores, afters) = (&samples[..samples.len() - count], &samples[count..]);
        for (((&place, &fraction), &cosine), &sine) in places.iter().zip(fractions).zip(cosines).zip(sines) {
            let (Some(before), Some(after)) = (befores.get(place as usize), afters.get(place as usize))
            else {
                continue;
            };
            add_tap([before, after], [fraction, cosine, sine], &mut by_cosine, &mut by_sine);
        }
        // If the compiler saw through this, it would move the shuffles below into the loop.
        let (by_cosine, by_sine) = std::hint::black_box((by_cosine, by_sine));
        *sums = finished(&by_cosine, &by_sine);
    }
}
