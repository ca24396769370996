//! Kicks and drifts blocks of atoms, in loops that become vectors.

use super::block::{Block, SLOTS, Triples};
use crate::arithmetic::{Arithmetic, Mixed, total_as_real};
use crate::atom::{Stream, Tag, three_normals};
use crate::engine::Pass;
use crate::fault::Fault;
use crate::model::Model;

#[derive(Default)]
pub struct Outcome {
    pub is_stale: bool,
    pub fault: Option<Fault>,
}

impl Outcome {
    pub fn and(self, other: Outcome) -> Outcome {
        Outcome {
            is_stale: self.is_stale | other.is_stale,
            fault: self.fault.into_iter().chain(other.fault).min(),
        }
    }
}

/// The least index of the atoms for which `is_at_fault(axis, lane)`.
#[cold]
fn culprit(block: &Block, is_at_fault: impl Fn(usize, usize) -> bool) -> usize {
    let lanes = (0..SLOTS).filter(|&lane| (0..3).any(|axis| is_at_fault(axis, lane)));
    lanes.map(|lane| block.tag[lane].index()).min().unwrap_or_default()
}

/// What the bath adds to each velocity.
#[inline(always)]
fn pushes(block: &Block, model: &Model, step: u64) -> [[f64; SLOTS]; 3] {
    let (mut draws, mut pushes) = ([[0.0; SLOTS]; 3], [[0.0; SLOTS]; 3]);
    for (lane, tag) in block.tag.iter().enumerate() {
        [draws[0][lane], draws[1][lane], draws[2][lane]] =
            three_normals(model.motion.seed, Stream::Bath, tag.index() as u32, step);
    }
    let noises = block.tag.map(|tag| if tag == Tag::EMPTY { 0.0 } else { model.kinds[tag.kind()].noise });
    for axis in 0..3 {
        (0..SLOTS).for_each(|lane| pushes[axis][lane] = noises[lane] * f64::from(draws[axis][lane]));
    }
    pushes
}

#[inline(always)]
pub fn advance<A: Arithmetic>(
    model: &Model,
    Pass { step, kicks, drifts }: Pass,
    force: &Triples<A::Count>,
    (anchors, squared_leash): (&Triples<i32>, f32),
    block: &mut Block,
    places: &mut Triples<A::Place>,
) -> Outcome {
    let (motion, mut outcome) = (model.motion, Outcome::default());
    let is_too_great = |total: A::Count| (total.into() > A::TOTAL_LIMIT) | (total.into() < -A::TOTAL_LIMIT);
    if force.0.as_flattened().iter().fold(false, |any, &total| any | is_too_great(total)) {
        outcome.fault =
            Some(Fault::crushed(step, culprit(block, |axis, lane| is_too_great(force.0[axis][lane]))));
        return outcome;
    }
    if kicks == 0 {
        return outcome;
    }
    for (velocities, force) in block.velocity.iter_mut().zip(&force.0) {
        let mut kicked = *velocities;
        for lane in 0..SLOTS {
            let (force, kick) = (total_as_real(force[lane].into()), block.kick[lane]);
            let once = force.mul_add(kick, kicked[lane]);
            kicked[lane] = if kicks > 1 { force.mul_add(kick, once) } else { once };
        }
        *velocities = kicked;
    }
    if !drifts {
        return outcome;
    }
    let mut travels = block.velocity;
    if model.has_bath {
        let pushes = pushes(block, model, step);
        for (velocity, push) in block.velocity.as_flattened_mut().iter_mut().zip(pushes.as_flattened()) {
            *velocity = motion.bathed(*velocity, *push);
        }
    }
    let (mut wandered, mut has_runaway) = ([0f32; SLOTS], false);
    for axis in 0..3 {
        for lane in 0..SLOTS {
            let travel = motion.travel(travels[axis][lane], block.velocity[axis][lane]);
            has_runaway |= travel.abs() > motion.longest;
            travels[axis][lane] = travel;
            block.place[axis][lane] += travel;
            places.0[axis][lane] = A::place(block.place[axis][lane]);
            let away = Mixed::place(block.place[axis][lane]).wrapping_sub(anchors.0[axis][lane]) as f32;
            wandered[lane] += away * away;
        }
    }
    outcome.is_stale = wandered.iter().fold(false, |any, &squared| any | (squared > squared_leash));
    if has_runaway {
        let index = culprit(block, |axis, lane| travels[axis][lane].abs() > motion.longest);
        outcome.fault = Some(Fault::runaway(step + 1, index));
    }
    outcome
}
