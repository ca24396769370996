//! The nearest minimum of the energy, by FIRE (Bitzek, Koskinen, Gähler, Moseler and Gumbsch, 2006).
//!
//! An engine that never kicks holds each atom's next move as its velocity, so an iteration is one steering and one step.

use truesum::{Error, Op, Progress, Reduction, Result};
use truesum_simd::with_default_float_mode;

use crate::adjust::Steering;
use crate::atom::Atom;
use crate::engine::Engine;
use crate::fault::Fault;
use crate::field::Field;
use crate::limits::check_positive;
use crate::model::Model;
use crate::placement::engine_for;
use crate::{Precision, Simulation};

/// The paper's constants: the downhill iterations before the pace grows, how it grows and shrinks, how far it may grow, and the
/// first mixing of the force's direction into the motion, with its decay.
const DELAY: u32 = 5;
const GROWTH: f64 = 1.1;
const SHRINKING: f64 = 0.5;
const MOST_PACE: f64 = 10.0;
const MIXING: f64 = 0.1;
const MIXING_DECAY: f64 = 0.99;
/// The first timestep, in the potential's own reduced units. So the minimum depends on neither the masses nor the run's timestep.
const TIMESTEP: f64 = 0.005;
/// The least tolerance, in quanta. The rounding of an atom's pairs adds up to a few.
const FINEST: f64 = 4.0;
/// The longest move, as a part of the longest that a step may make.
const LONGEST: f64 = 0.1;

/// Where a search for a minimum ended.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Minimum {
    /// How many times it moved the atoms.
    pub iterations: u64,
    /// The greatest force on an atom.
    pub force: f64,
}

impl Minimum {
    /// The greatest force that the command and Python leave by default.
    #[doc(hidden)]
    pub const USUAL_TOLERANCE: f64 = 1e-6;
    /// The most iterations that they allow by default.
    #[doc(hidden)]
    pub const USUAL_ITERATIONS: u64 = 100_000;
}

/// Sums over the atoms' last moves and their forces, and the greatest of each.
struct Survey {
    moves: f64,
    power: f64,
    forces: f64,
    longest: f64,
    strongest: f64,
}

struct Fire {
    /// Its timestep, as a multiple of the first.
    pace: f64,
    mixing: f64,
    downhill: u32,
    /// The move that a quantum of force adds at a pace of 1, and the longest move.
    push: f64,
    longest: f64,
}

impl Fire {
    fn steering(&mut self, survey: &Survey) -> Steering {
        let before = self.pace;
        if survey.power > 0.0 {
            self.downhill += 1;
            if self.downhill > DELAY {
                (self.pace, self.mixing) = ((self.pace * GROWTH).min(MOST_PACE), self.mixing * MIXING_DECAY);
            }
        } else if survey.moves > 0.0 {
            (self.pace, self.mixing, self.downhill) = (self.pace * SHRINKING, MIXING, 0);
        }
        let (keep, push) =
            (if survey.power > 0.0 { self.pace / before } else { 0.0 }, self.push * self.pace * self.pace);
        let squared =
            keep * keep * survey.moves + 2.0 * keep * push * survey.power + push * push * survey.forces;
        let (keep, push) = (
            (1.0 - self.mixing) * keep,
            (1.0 - self.mixing) * push + self.mixing * (squared / survey.forces).sqrt(),
        );
        let limit = (self.longest / (keep * survey.longest + push * survey.strongest)).min(1.0);
        Steering { keep: keep * limit, push: push * limit, offsets: [0.0; 3] }
    }
}

impl Simulation {
    /// Moves the atoms downhill until no force is greater than `tolerance`. The box, the velocities and the step stay as they are.
    ///
    /// It works in double precision, whatever the simulation's own. If it runs out of iterations or `progress` stops it, that is
    /// an error, and the atoms stay where they have got to.
    pub fn minimize(
        &mut self,
        tolerance: f64,
        most_iterations: u64,
        progress: &mut dyn Progress,
    ) -> Result<Minimum> {
        check_positive("the tolerance", tolerance)?;
        with_default_float_mode(|| {
            let mut checkpoint = self.checkpoint()?;
            let field = Field::new(&self.setup, Precision::Double)?;
            let mut model = Model::new(&self.setup, &field, self.step())?;
            if tolerance < FINEST * model.force_quantum {
                let finest = FINEST * model.force_quantum;
                truesum::refuse!(
                    Invalid,
                    "forces are rounded, so the tolerance must be at least {finest:.1e}"
                );
            }
            let stride = TIMESTEP * model.sigmas[0];
            let push =
                stride * stride * model.grid * model.force_quantum / field.depth.max(f64::MIN_POSITIVE);
            let fire = Fire {
                pace: 1.0,
                mixing: MIXING,
                downhill: 0,
                push,
                longest: LONGEST * model.motion.longest,
            };
            model.kinds.iter_mut().for_each(|kind| kind.kick = 0.0);
            (model.has_bath, model.has_barostat, model.motion.half_drift) = (false, false, 0.5);

            // Its own engine would double the memory.
            self.drop_engine();
            let descend = || {
                let at_rest =
                    Vec::from_iter(checkpoint.atoms.iter().map(|atom| Atom { velocity: [0.0; 3], ..*atom }));
                let mut engine = engine_for(&model, &at_rest, self.device(), self.setup.settings.kernel)?;
                let outcome =
                    self.descend(&mut *engine, &model, fire, (tolerance, most_iterations), progress)?;
                let moved = self.in_order(&*engine, &model)?.into_iter().zip(&mut checkpoint.atoms);
                moved.for_each(|(moved, atom)| *atom = Atom { velocity: atom.velocity, ..moved });
                outcome
            };
            let outcome = { descend }();
            if checkpoint.step == 0 {
                checkpoint.origin = checkpoint.atoms.clone();
            }
            self.restart(checkpoint).and(outcome)
        })
    }

    /// The inner error leaves the atoms sound.
    fn descend(
        &self,
        engine: &mut dyn Engine,
        model: &Model,
        mut fire: Fire,
        (tolerance, most): (f64, u64),
        progress: &mut dyn Progress,
    ) -> Result<Result<Minimum>> {
        let check = |fault: Option<Fault>, engine: &dyn Engine| {
            let Some(fault) = fault else { return Ok(()) };
            let event = fault.describe(&self.in_order(engine, model)?, model, &self.setup.system);
            Err(Error::Unstable(format!("on the way downhill, {event}; the atoms are left as they were")))
        };
        check(engine.start(0)?, engine)?;
        for iterations in 0.. {
            let survey = self.survey(engine)?;
            let force = survey.strongest * model.force_quantum;
            if force <= tolerance {
                return Ok(Ok(Minimum { iterations, force }));
            } else if iterations == most {
                return Ok(Err(Error::Unstable(format!(
                    "after {most} iterations a force is still {force:.3e}, above the tolerance of {tolerance:e}; allow more of either"
                ))));
            } else if let Err(stop) = progress.report(iterations, most) {
                return Ok(Err(stop));
            }
            engine.steer(&fire.steering(&survey))?;
            check(engine.run(iterations, 1)?, engine)?;
        }
        unreachable!("the iterations have a limit")
    }

    fn survey(&self, engine: &dyn Engine) -> Result<Survey> {
        let motion = engine.motion()?;
        let (both, reduction) =
            (motion.view().slice(0, 1..3)?, |op| Reduction::new(op).device(self.device().clone()));
        let sums =
            reduction(Op::Dot).with(both.slice(0, 0..1)?).axes(&[1, 2]).run(both.clone())?.to_vec::<f64>()?;
        let squares = reduction(Op::SumSquares).axes(&[1]).run(both)?;
        let peaks = reduction(Op::Max).axes(&[1]).run(squares.view())?.to_vec::<f64>()?;
        let forces = reduction(Op::Sum).run(squares.view().slice(0, 1..2)?)?.item()?;
        Ok(Survey {
            moves: sums[0],
            power: sums[1],
            forces,
            longest: peaks[0].sqrt(),
            strongest: peaks[1].sqrt(),
        })
    }
}
