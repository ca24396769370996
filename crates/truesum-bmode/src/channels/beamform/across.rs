//! Delay-and-sum of one or two frames on the host. They are too few to share a tap's cost or to fill a vector, so the
//! taps are found in vectors of pixels, and those pixels' sums do not wait for each other.

use super::plan::Plan;
use super::taps::{add_tap, finished, place, turned};
use crate::channels::wave::Front;

/// The pixels that go through the elements together.
pub const PIXELS: usize = 32;
/// The elements whose taps are found before any is added, so that their roots overlap in time.
const ELEMENTS: usize = 8;

/// One element's taps.
#[derive(Clone, Copy, Default)]
struct Taps {
    /// Rows at first, and then places among the samples.
    places: [u32; PIXELS],
    fractions: [f32; PIXELS],
    half_turns: [u32; PIXELS],
    rests: [f32; PIXELS],
    cosines: [f32; PIXELS],
    sines: [f32; PIXELS],
}

/// Both frames' sums for `len` pixels from `first` on. `samples` is (sample, element), and each has both frames.
#[inline(always)]
pub fn sums(
    plan: &Plan<'_>,
    front: &Front,
    samples: &[[f32; 4]],
    first: usize,
    len: usize,
) -> [[f32; 4]; PIXELS] {
    let (receiver, count) = (plan.receiver, plan.elements.count);
    let [own_xs, own_zs, sines, cosines] = plan.elements.planes();
    // No element sees a point that is NaN.
    let [mut xs, mut zs, mut arrivals] = [[f64::NAN; PIXELS]; 3];
    for lane in 0..len {
        [xs[lane], zs[lane]] = plan.grid.point(first + lane);
        arrivals[lane] = front.arrival(&plan.elements, xs[lane], zs[lane]);
    }
    let (mut taps, mut owners, mut found) = ([Taps::default(); ELEMENTS], [0; ELEMENTS], 0);
    let mut sums = [[[0.0; 4]; 2]; PIXELS];
    for at in 0..count {
        let (element, mut is_seen) = ([own_xs[at], own_zs[at], sines[at], cosines[at]], false);
        for lane in 0..PIXELS {
            is_seen |= receiver.sees([xs[lane], zs[lane]], element);
        }
        if is_seen {
            let own = &mut taps[found];
            for lane in 0..PIXELS {
                let tap = receiver.tap(arrivals[lane], [xs[lane], zs[lane]], element);
                (own.places[lane], own.fractions[lane]) = (tap.row, tap.fraction);
                (own.half_turns[lane], own.rests[lane]) = (tap.half_turns, tap.rest);
            }
            (owners[found], found) = (at as u32, found + 1);
        }
        if found == ELEMENTS || at + 1 == count {
            add(&mut taps, &owners[..found], samples, count, &mut sums);
            found = 0;
        }
    }
    // If the compiler saw through this, it would move the shuffles below into the loop.
    std::hint::black_box(sums).map(|[by_cosine, by_sine]| finished(&by_cosine, &by_sine))
}

/// Adds the first taps, which are those of the elements in `owners`.
#[inline(always)]
fn add(
    taps: &mut [Taps; ELEMENTS],
    owners: &[u32],
    samples: &[[f32; 4]],
    count: usize,
    sums: &mut [[[f32; 4]; 2]; PIXELS],
) {
    for (own, &element) in taps.iter_mut().zip(owners) {
        for lane in 0..PIXELS {
            own.places[lane] = place(own.places[lane], element, count as u32);
            [own.cosines[lane], own.sines[lane]] = turned(own.half_turns[lane], own.rests[lane]);
        }
    }
    taps[owners.len()..].iter_mut().for_each(|unused| unused.places = [u32::MAX; PIXELS]);
    let (befores, afters) = (&samples[..samples.len() - count], &samples[count..]);
    for (lane, sums) in sums.iter_mut().enumerate() {
        let [mut by_cosine, mut by_sine] = *sums;
        for own in &*taps {
            let place = own.places[lane] as usize;
            let (Some(before), Some(after)) = (befores.get(place), afters.get(place)) else { continue };
            let weights = [own.fractions[lane], own.cosines[lane], own.sines[lane]];
            add_tap([before, after], weights, &mut by_cosine, &mut by_sine);
        }
        *sums = [by_cosine, by_sine];
    }
}
