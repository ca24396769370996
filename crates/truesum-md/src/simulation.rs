//! A run: its atoms on some device, and its step.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use truesum::{Device, Error, Progress, Result, refuse};
use truesum_simd::with_default_float_mode;

use crate::atom::Atom;
use crate::engine::Engine;
use crate::fault::Fault;
use crate::limits::check_velocity;
use crate::model::Model;
use crate::placement::{check_room, device_for, engine_for};
use crate::{Checkpoint, Langevin, LennardJones, Settings, System};

/// Steps run in batches that take about this long, between which progress is reported.
const BATCH_TIME: Duration = Duration::from_millis(100);
const LAST_STEP: u64 = 1 << 53;

/// Velocity Verlet on a system, with a trajectory whose bits depend on neither the device, the threads, the skin,
/// the order of the atoms nor a restart.
///
/// Once atoms have overlapped or run away, everything that needs them gives that error.
pub struct Simulation {
    /// The system and the atoms at step 0.
    pub(crate) initial: System,
    pub(crate) origin: Vec<Atom>,
    pub(crate) model: Model,
    /// The tail's energy and pressure.
    pub(crate) tail: [f64; 2],
    potential: LennardJones,
    settings: Settings,
    device: Device,
    engine: Result<Box<dyn Engine>>,
    step: u64,
    batch: u32,
    /// The lists that were made by engines before this one.
    earlier_builds: u64,
}

impl Simulation {
    /// A simulation at step 0, with its forces found.
    pub fn new(system: &System, potential: &LennardJones, settings: &Settings) -> Result<Simulation> {
        check_room(system.particles.len())?;
        with_default_float_mode(|| {
            let atoms = Atom::all_of(system, &Model::new(system, potential, settings)?);
            Simulation::at(Checkpoint {
                step: 0,
                system: system.clone(),
                potential: potential.clone(),
                settings: settings.clone(),
                origin: atoms.clone(),
                atoms,
                note: String::new(),
            })
        })
    }

    /// Goes on from a checkpoint, bit for bit. Of the settings, only the skin, device and kernel are read.
    pub fn resume(mut checkpoint: Checkpoint, settings: &Settings) -> Result<Simulation> {
        let Settings { skin, device, kernel, .. } = settings.clone();
        checkpoint.settings = Settings { skin, device, kernel, ..checkpoint.settings };
        with_default_float_mode(|| Simulation::at(checkpoint))
    }

    fn at(checkpoint: Checkpoint) -> Result<Simulation> {
        let Checkpoint { step, system: initial, potential, settings, origin, ref atoms, .. } = checkpoint;
        let (mut model, tail) = (
            Model::new(&initial, &potential, &settings)?,
            potential.tail_terms(&initial.census(), initial.volume())?,
        );
        // Runs that follow each other all start at step 0, and the same noise again would drive the atoms along.
        let mut digest = crc32fast::Hasher::new();
        origin.iter().for_each(|atom| digest.update(bytemuck::bytes_of(&atom.place)));
        model.motion.seed ^= u64::from(digest.finalize()) << 32;
        if let Some(fault) = Fault::pile_in(step, atoms, &model) {
            return Err(Error::Invalid(fault.describe(atoms, &model, &initial, true)));
        }
        let device = device_for(atoms.len(), &settings);
        let mut engine = engine_for(&model, atoms, &device, settings.kernel)?;
        if let Some(fault) = engine.start(step)? {
            return Err(Error::Invalid(fault.describe(atoms, &model, &initial, true)));
        }
        Ok(Simulation {
            initial,
            origin,
            model,
            tail,
            potential,
            settings,
            device,
            engine: Ok(engine),
            step,
            batch: 1,
            earlier_builds: 0,
        })
    }

    /// Gives it another bath, or none, from this step on.
    pub fn set_thermostat(&mut self, thermostat: Option<Langevin>) -> Result<()> {
        let mut checkpoint = self.checkpoint()?;
        checkpoint.settings.thermostat = thermostat;
        self.restart(checkpoint)
    }

    /// Replaces every atom's velocity, by ascending id.
    pub fn set_velocities(&mut self, velocities: &[[f64; 3]]) -> Result<()> {
        let mut checkpoint = self.checkpoint()?;
        let atoms = &mut checkpoint.atoms;
        if velocities.len() != atoms.len() {
            refuse!(Invalid, "there are {} atoms and {} velocities", atoms.len(), velocities.len());
        }
        for ((atom, particle), velocity) in atoms.iter_mut().zip(&self.initial.particles).zip(velocities) {
            check_velocity(particle.id, velocity)?;
            atom.velocity = *velocity;
        }
        self.restart(checkpoint)
    }

    /// Goes on from a changed checkpoint of its own. After an error it is as it was.
    fn restart(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let restarted = with_default_float_mode(|| Simulation::at(checkpoint))?;
        *self = Simulation { earlier_builds: self.builds(), ..restarted };
        Ok(())
    }

    /// Takes so many steps. If `progress` stops it, it is at a whole step, and can go on.
    pub fn run(&mut self, steps: u64, progress: &mut dyn Progress) -> Result<()> {
        self.engine()?;
        if steps > LAST_STEP.saturating_sub(self.step) {
            refuse!(Invalid, "a run ends by step 2^53");
        }
        let (first, last) = (self.step, self.step + steps);
        while self.step < last {
            let (batch, started) = (u64::from(self.batch).min(last - self.step) as u32, Instant::now());
            if let Err(error) = self.run_batch(batch) {
                self.engine = Err(error.clone());
                return Err(error);
            }
            self.step += u64::from(batch);
            let fitting = f64::from(batch) * BATCH_TIME.div_duration_f64(started.elapsed());
            self.batch = (fitting as u32).clamp(1, (8 * self.batch).min(1 << 20));
            progress.report(self.step - first, steps)?;
        }
        Ok(())
    }

    fn run_batch(&mut self, steps: u32) -> Result<()> {
        match self.engine.as_mut().map_err(|error| error.clone())?.run(self.step, steps)? {
            None => Ok(()),
            Some(fault) => with_default_float_mode(|| {
                Err(Error::Unstable(fault.describe(&self.atoms()?, &self.model, &self.initial, false)))
            }),
        }
    }

    pub(crate) fn engine(&self) -> Result<&dyn Engine> {
        self.engine.as_deref().map_err(Error::clone)
    }

    /// In the box, and in the order of their ids.
    pub(crate) fn atoms(&self) -> Result<Vec<Atom>> {
        let mut ordered = vec![Atom::zeroed(); self.origin.len()];
        let atoms = self.engine()?.atoms()?;
        with_default_float_mode(|| {
            atoms.iter().for_each(|atom| ordered[atom.tag.index()] = atom.wrapped(&self.model))
        });
        Ok(ordered)
    }

    /// The atoms as they stand, wrapped into the box.
    pub fn system(&self) -> Result<System> {
        let mut system = self.initial.clone().with_potential(Some(self.potential.clone()));
        let (lower, atoms) = (system.bounds[0], self.atoms()?);
        with_default_float_mode(|| {
            for (particle, atom) in system.particles.iter_mut().zip(atoms) {
                particle.position = [0, 1, 2].map(|axis| lower[axis] + atom.place[axis] * self.model.grid);
                (particle.velocity, particle.image) = (atom.velocity, atom.image);
            }
        });
        Ok(system)
    }

    /// The force on each atom, by ascending id.
    pub fn forces(&self) -> Result<Vec<[f64; 3]>> {
        let mut forces = vec![[0.0; 3]; self.origin.len()];
        for (tag, quanta) in self.engine()?.forces()? {
            forces[tag.index()] = quanta.map(|quanta| quanta as f64 * self.model.force_quantum);
        }
        Ok(forces)
    }

    /// All that is needed to go on from here.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        Ok(Checkpoint {
            step: self.step,
            system: self.initial.clone(),
            potential: self.potential.clone(),
            settings: self.settings.clone(),
            origin: self.origin.clone(),
            atoms: self.atoms()?,
            note: String::new(),
        })
    }

    /// The step that it has reached.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// How many atoms it has.
    pub fn atom_count(&self) -> usize {
        self.origin.len()
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How it runs.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its interactions.
    pub fn potential(&self) -> &LennardJones {
        &self.potential
    }

    /// How many times it has made its lists of pairs, which a wider skin makes rarer.
    pub fn builds(&self) -> u64 {
        self.earlier_builds + self.engine().map_or(0, Engine::builds)
    }
}
