//! A run: its atoms on some device, and its step.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use truesum::{Device, Error, Progress, Result, refuse};
use truesum_simd::with_default_float_mode;

use crate::atom::Atom;
use crate::diagnosis::Scene;
use crate::engine::Engine;
use crate::fault::Fault;
use crate::field::Field;
use crate::model::{Model, grid_for};
use crate::placement::{check_room, device_for, engine_for};
use crate::setup::{INTERVAL, Setup};
use crate::{Checkpoint, Eam, LennardJones, Settings, Species, System, Units};

/// Steps run in batches that take about this long, between which progress is reported.
const BATCH_TIME: Duration = Duration::from_millis(100);
pub const LAST_STEP: u64 = 1 << 53;

/// Velocity Verlet on a system, with a trajectory whose bits depend on neither the device, the threads, the skin,
/// the order of the atoms nor a restart.
///
/// Once atoms have overlapped or run away, everything that needs them gives that error.
pub struct Simulation {
    pub(crate) setup: Setup,
    /// The atoms at step 0.
    pub(crate) origin: Vec<Atom>,
    /// How many atoms each type has.
    pub(crate) census: Vec<f64>,
    pub(crate) field: Field,
    pub(crate) model: Model,
    /// Runs that follow each other all start at step 0, and the same noise again would drive the atoms along. So this digest of
    /// the origin goes into the seed.
    salt: u64,
    device: Device,
    engine: Result<Box<dyn Engine>>,
    step: u64,
    batch: u32,
    /// The lists that were made by engines before this one.
    earlier_builds: u64,
}

impl Simulation {
    /// A simulation of Lennard-Jones atoms at step 0, with its forces found.
    pub fn new(system: &System, potential: &LennardJones, settings: &Settings) -> Result<Simulation> {
        check_room(system.particles.len())?;
        Simulation::of(Setup::new(system.clone(), potential.clone(), None, settings.clone()))
    }

    /// The same for a metal, whose system is in `metal` or `real` units. Its types take the names of their elements, and where
    /// their masses are 1, the potential's masses.
    pub fn with_eam(system: &System, potential: &Eam, settings: &Settings) -> Result<Simulation> {
        check_room(system.particles.len())?;
        let (eam, system) = potential.fitted_to(system)?;
        Simulation::of(Setup::new(system, LennardJones::default(), Some(eam), settings.clone()))
    }

    fn of(setup: Setup) -> Result<Simulation> {
        with_default_float_mode(|| {
            let atoms = Atom::all_of(&setup.system, grid_for(setup.edges(), setup.settings.precision));
            Simulation::at(Checkpoint { step: 0, setup, origin: atoms.clone(), atoms, note: String::new() })
        })
    }

    /// Goes on from a checkpoint, bit for bit. Of the settings, only the skin, device and kernel are read.
    pub fn resume(mut checkpoint: Checkpoint, settings: &Settings) -> Result<Simulation> {
        let Settings { skin, device, kernel, .. } = settings.clone();
        checkpoint.setup.settings = Settings { skin, device, kernel, ..checkpoint.setup.settings };
        with_default_float_mode(|| Simulation::at(checkpoint))
    }

    fn at(Checkpoint { step, setup, origin, atoms, .. }: Checkpoint) -> Result<Simulation> {
        setup.check()?;
        let field = Field::new(&setup, setup.settings.precision)?;
        let mut digest = crc32fast::Hasher::new();
        origin.iter().for_each(|atom| digest.update(bytemuck::bytes_of(&atom.place)));
        let mut simulation = Simulation {
            census: setup.system.census(),
            model: Model::new(&setup, &field, step)?,
            salt: u64::from(digest.finalize()) << 32,
            device: device_for(atoms.len(), &setup.settings),
            engine: Err(Error::Interrupted),
            batch: 1,
            earlier_builds: 0,
            setup,
            origin,
            field,
            step,
        };
        simulation.model.motion.seed ^= simulation.salt;
        let Simulation { model, device, setup, .. } = &simulation;
        let mut fault = Fault::pile_in(step, &atoms, model);
        if fault.is_none() {
            let mut engine = engine_for(model, &atoms, device, setup.settings.kernel)?;
            fault = engine.start(step)?;
            simulation.engine = Ok(engine);
        }
        match fault {
            Some(fault) => Err(Error::Invalid(simulation.explain(fault, &atoms, true))),
            None => Ok(simulation),
        }
    }

    /// The constants for its box and temperature as they stand.
    pub(crate) fn model_now(&self) -> Result<Model> {
        let mut model = Model::new(&self.setup, &self.field, self.step)?;
        model.motion.seed ^= self.salt;
        Ok(model)
    }

    /// Goes on from a changed checkpoint of its own. After an error it is as it was.
    pub(crate) fn restart(&mut self, checkpoint: Checkpoint) -> Result<()> {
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
        self.plan_ramp(steps);
        let (first, last) = (self.step, self.step + steps);
        while self.step < last {
            let (batch, started) = (u64::from(self.batch).min(last - self.step) as u32, Instant::now());
            if let Err(error) = with_default_float_mode(|| self.run_batch(batch)) {
                self.engine = Err(error.clone());
                return Err(error);
            }
            let fitting = f64::from(batch) * BATCH_TIME.div_duration_f64(started.elapsed());
            self.batch = (fitting as u32).clamp(1, (8 * self.batch).min(1 << 20));
            progress.report(self.step - first, steps)?;
        }
        Ok(())
    }

    fn run_batch(&mut self, steps: u32) -> Result<()> {
        let (last, is_coupled) = (self.step + u64::from(steps), self.setup.is_coupled());
        while self.step < last {
            if is_coupled && self.step.is_multiple_of(INTERVAL) {
                self.couple()?;
            }
            let (first, end) = (
                self.step,
                if is_coupled { last.min((self.step + 1).next_multiple_of(INTERVAL)) } else { last },
            );
            let fault = self.engine_mut()?.run(first, (end - first) as u32)?;
            self.check(fault)?;
            self.step = end;
        }
        Ok(())
    }

    /// Finds the forces again, in the middle of a run.
    pub(crate) fn start(&mut self) -> Result<()> {
        let step = self.step;
        let fault = self.engine_mut()?.start(step)?;
        self.check(fault)
    }

    pub(crate) fn check(&self, fault: Option<Fault>) -> Result<()> {
        fault.map_or(Ok(()), |fault| Err(Error::Unstable(self.explain(fault, &self.atoms()?, false))))
    }

    fn explain(&self, fault: Fault, atoms: &[Atom], is_at_start: bool) -> String {
        let Simulation { setup, field, origin, model, .. } = self;
        let advice = Scene { setup, field, origin, fault, is_at_start }.advice();
        format!("step {}: {}; {advice}", fault.step, fault.describe(atoms, model, &setup.system))
    }

    pub(crate) fn engine(&self) -> Result<&dyn Engine> {
        self.engine.as_deref().map_err(Error::clone)
    }

    pub(crate) fn engine_mut(&mut self) -> Result<&mut Box<dyn Engine>> {
        self.engine.as_mut().map_err(|error| error.clone())
    }

    /// Frees its atoms and lists, until a restart.
    pub(crate) fn drop_engine(&mut self) {
        self.earlier_builds = self.builds();
        self.engine = Err(Error::Unstable("the simulation could not go on after it was minimized".into()));
    }

    /// In the box, and in the order of their ids.
    pub(crate) fn atoms(&self) -> Result<Vec<Atom>> {
        self.in_order(self.engine()?, &self.model)
    }

    pub(crate) fn in_order(&self, engine: &dyn Engine, model: &Model) -> Result<Vec<Atom>> {
        let (mut ordered, atoms) = (vec![Atom::zeroed(); self.origin.len()], engine.atoms()?);
        with_default_float_mode(|| {
            atoms.iter().for_each(|atom| ordered[atom.tag.index()] = atom.wrapped(model))
        });
        Ok(ordered)
    }

    /// The atoms as they stand, wrapped into the box.
    pub fn system(&self) -> Result<System> {
        let (Setup { system, bounds, potential, eam, .. }, atoms) = (&self.setup, self.atoms()?);
        let mut system = System { bounds: *bounds, ..system.clone() }
            .with_potential(eam.is_none().then(|| potential.clone()));
        with_default_float_mode(|| {
            for (particle, atom) in system.particles.iter_mut().zip(atoms) {
                particle.position =
                    [0, 1, 2].map(|axis| bounds[0][axis] + atom.place[axis] * self.model.grid);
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
            setup: self.setup.clone(),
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
        &self.setup.settings
    }

    /// Its Lennard-Jones interactions. A metal has none.
    pub fn potential(&self) -> &LennardJones {
        &self.setup.potential
    }

    /// A metal's potential, with only the elements that it uses.
    pub fn eam(&self) -> Option<&Eam> {
        self.setup.eam.as_ref()
    }

    /// What its numbers mean.
    pub fn units(&self) -> Units {
        self.setup.system.units
    }

    /// Its types, from type 1.
    pub fn species(&self) -> &[Species] {
        &self.setup.system.species
    }

    /// How many times it has made its lists of pairs, which a wider skin makes rarer.
    pub fn builds(&self) -> u64 {
        self.earlier_builds + self.engine().map_or(0, Engine::builds)
    }
}
