//! Many worlds in one launch. A warp or a block takes a world, makes it in a slab of memory, and takes its
//! steps. A world whose links turn out not to fit says how much it needs, and goes again in a larger slab.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use truesum::Result;
use truesum::driver::{Api, BLOCK_SIZE, Gpu, Source, kernel_file};

use super::launches;
use crate::ensemble::Vary;
use crate::layout::Scatter;
use crate::links::{MOST_LINKS, reach, too_many_links};
use crate::world::{NARROW_CARBON, Rates};
use crate::{Ensemble, Outcome, Parameter, Parameters, Stop};

const WARP: usize = 32;
/// A slab in a block's own memory: eight warps' fill what CUDA allows, and every OpenCL device has a block's.
const WARP_SLAB_BYTES: usize = 5632;
const BLOCK_SLAB_BYTES: usize = 16384;
/// Up to this many colonies, a warp is enough.
const WARP_COLONIES: u32 = 128;
/// From this size, a world is worth the whole device.
const LARGEST_SLAB_BYTES: usize = 4 << 20;
/// One thread follows all of a colony's links, so with more than this even a few steps are too long for a launch.
const MOST_LINKS_A_COLONY: usize = 1 << 15;

/// The host's side of `Plan` in `kernels/ensemble.cl`, which explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Plan {
    pub scatters: [Scatter; 2],
    rates: Rates,
    radius: f32,
    reach: f32,
    inverse: f32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant {
    pub is_wide: bool,
    pub is_shared: bool,
    pub is_warp: bool,
    pub is_deep: bool,
}

impl Variant {
    pub fn source(self, is_given: [bool; 2], has_own_rates: bool) -> Source {
        let defines = vec![
            ("IS_WIDE", self.is_wide.into()),
            ("IS_SHARED", self.is_shared.into()),
            ("AXES", self.axes() as i64),
            ("HAS_OWN_RATES", has_own_rates.into()),
            ("WORLD_THREADS", self.world_threads() as i64),
            ("SHARED_SLAB_BYTES", self.shared_bytes() as i64),
            ("GIVEN_KINDS", i64::from(is_given[0]) + 2 * i64::from(is_given[1])),
            ("PLAN_BYTES", size_of::<Plan>() as i64),
        ];
        Source {
            entry: "ensemble",
            files: vec![
                truesum_math::C_HEADER,
                truesum_math::random::C_HEADER,
                kernel_file!("rules.h"),
                kernel_file!("ensemble.cl"),
            ],
            defines,
        }
    }

    pub fn world_threads(self) -> usize {
        if self.is_warp { WARP } else { BLOCK_SIZE }
    }

    pub fn axes(self) -> usize {
        2 + usize::from(self.is_deep)
    }

    pub fn amount_bytes(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    pub fn shared_bytes(self) -> usize {
        if self.is_warp { WARP_SLAB_BYTES } else { BLOCK_SLAB_BYTES }
    }

    /// What `carve` in the kernel takes for a world with this many links.
    fn bytes(self, plan: &Plan, links: usize) -> usize {
        let (amount, index) = (self.amount_bytes(), if self.is_shared { 2 } else { 4 });
        let [colonies, deposits] = plan.scatters.map(|scatter| scatter.count as usize);
        let grid = 4 * (self.axes() + 1) * colonies + 4 * colonies.next_power_of_two().max(8);
        64 + (amount * (colonies + deposits) + (amount * deposits).max(grid)).next_multiple_of(8)
            + 8 * colonies
            + index * (deposits + links)
    }
}

/// Consecutive worlds with the same parameters, and what their outcomes start from.
#[derive(Clone)]
pub struct Planned {
    pub worlds: Range<u64>,
    pub plan: Plan,
    initial_co2: u64,
    is_wide: bool,
    is_deep: bool,
    /// A guess, until a launch has counted them.
    links: usize,
}

impl Planned {
    fn new(ensemble: &Ensemble, number: u64, parameters: Parameters) -> Result<Planned> {
        let ((scatters, carbon), radius) =
            (ensemble.scatters(&parameters)?, parameters[Parameter::Radius] as f32);
        let width = scatters[0].width.max(scatters[1].width);
        let depth = scatters[0].depth.max(scatters[1].depth);
        let inverse = 1.0 / reach(radius).max(width.max(depth) / (1 << 20) as f32);
        // As if places were uniform. Along an axis, linked agents are about 0.4 radii apart, so edges cut off that share of a side.
        let reached = |side: f32| radius / side * (1.0 - 0.4 * (radius / side).min(1.0));
        let share = (std::f32::consts::PI * reached(width) * reached(width)).min(1.0)
            * (4.0 / 3.0 * reached(depth)).min(1.0);
        // Few worlds have a tenth more than the mean.
        let share = (1.1 * share).min(1.0);
        Ok(Planned {
            worlds: number..number + 1,
            plan: Plan { scatters, rates: Rates::of(&parameters), radius, reach: reach(radius), inverse },
            initial_co2: parameters[Parameter::InitialCo2] as u64,
            is_wide: carbon[0] + carbon[1] >= NARROW_CARBON,
            is_deep: depth > 0.0,
            links: (share * scatters[0].count as f32 * scatters[1].count as f32) as usize,
        })
    }

    /// The variant for it, and its slab in global memory: a power of two, or zero for none. A world that is to have
    /// the whole device has neither.
    fn place(&self, gpu: &Gpu) -> Option<(Variant, usize)> {
        let is_warp = gpu.info().api == Api::Cuda && self.plan.scatters[0].count <= WARP_COLONIES;
        let shared = Variant { is_wide: self.is_wide, is_shared: true, is_warp, is_deep: self.is_deep };
        let global = Variant { is_shared: false, ..shared };
        if shared.bytes(&self.plan, self.links) <= shared.shared_bytes() {
            return Some((shared, 0));
        }
        let slab_bytes = global.bytes(&self.plan, self.links).next_power_of_two();
        let is_crowded = self.links > MOST_LINKS_A_COLONY * self.plan.scatters[0].count as usize;
        (slab_bytes <= LARGEST_SLAB_BYTES && !is_crowded).then_some((global, slab_bytes))
    }
}

/// `alone` runs a world that needs the whole device. `waiting` is called now and then, and may stop the work.
pub fn outcomes(
    gpu: &Gpu,
    ensemble: &Ensemble,
    worlds: Range<u64>,
    vary: Vary<'_>,
    alone: &dyn Fn(u64) -> Result<Outcome>,
    waiting: &mut dyn FnMut() -> Result<()>,
) -> Result<Vec<Outcome>> {
    let (mut open, mut latest) = (Vec::<Planned>::new(), None);
    for number in worlds.clone() {
        let parameters = ensemble.parameters_of(number, vary);
        match open.last_mut().filter(|_| latest == Some(parameters)) {
            Some(alike) => alike.worlds.end += 1,
            None => open.push(Planned::new(ensemble, number, *latest.insert(parameters))?),
        }
    }
    let unknown = Outcome { links: 0, steps: 0, stop: Stop::MaxSteps, co2: 0, biomass: 0, dormant: 0 };
    let mut outcomes = vec![unknown; (worlds.end - worlds.start) as usize];
    let mut record = |number: u64, outcome| outcomes[(number - worlds.start) as usize] = outcome;
    while !open.is_empty() {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        open.drain(..).for_each(|alike| by_place.entry(alike.place(gpu)).or_default().push(alike));
        for (place, planned) in by_place {
            let Some(place) = place else {
                for number in planned.iter().flat_map(|alike| alike.worlds.clone()) {
                    record(number, alone(number)?);
                }
                continue;
            };
            launches::run(gpu, ensemble, place, &planned, waiting, &mut |alike, number, end| {
                let (links, stop) =
                    (end.links as usize, if end.has_ended != 0 { Stop::NoCo2 } else { Stop::MaxSteps });
                if links > MOST_LINKS {
                    return too_many_links();
                } else if end.did_fit == 0 {
                    assert!(links > alike.links, "the kernel and the host agree on a slab's size");
                    open.push(Planned { worlds: number..number + 1, links, ..*alike });
                }
                let (co2, dormant) = (alike.initial_co2 + end.released, end.dormant.into());
                let (steps, biomass) = (end.steps, end.biomass);
                record(number, Outcome { links: links as u64, steps, stop, co2, biomass, dormant });
                Ok(())
            })?;
        }
    }
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of these worlds has about 730 links.
    #[test]
    fn the_guess_of_links_allows_for_edges_and_suits_a_warp() {
        for (depth, radius) in [(0.0, 30.0), (30.0, 32.5), (200.0, 54.8)] {
            let mut parameters = Parameters::default();
            (parameters[Parameter::Depth], parameters[Parameter::Radius]) = (depth, radius);
            let Planned { plan, links, is_wide, is_deep, .. } =
                Planned::new(&Ensemble::default(), 0, parameters).unwrap();
            assert!((770..850).contains(&links), "{links} at a depth of {depth}");
            assert!(
                Variant { is_wide, is_shared: true, is_warp: true, is_deep }.bytes(&plan, links)
                    <= WARP_SLAB_BYTES
            );
        }
    }
}
