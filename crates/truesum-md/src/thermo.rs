//! Energies, temperature and pressure, from sums that have no order.

use truesum::{Op, Reduction, Result};
use truesum_simd::with_default_float_mode;

use crate::Simulation;

/// The state of a simulation at a whole step. Energies are totals, and Boltzmann's constant is 1.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Thermo {
    /// The step.
    pub step: u64,
    /// The step times the timestep.
    pub time: f64,
    /// `2 ke / (3N - 3)`, or 0 for one atom.
    pub temp: f64,
    /// The potential energy, with any shift and tail.
    pub pe: f64,
    /// The kinetic energy.
    pub ke: f64,
    /// `pe + ke`.
    pub energy: f64,
    /// `(2 ke + virial) / 3V`, with any tail.
    pub press: f64,
    /// The pressure's xx, yy, zz, xy, xz and yz.
    pub pressure_tensor: [f64; 6],
    /// The sum of `r . f` over the pairs.
    pub virial: f64,
    /// The tail's part of `pe`.
    pub tail_energy: f64,
    /// The tail's part of `press`.
    pub tail_pressure: f64,
}

impl Simulation {
    /// Measures it, in f64 at either precision.
    pub fn thermo(&self) -> Result<Thermo> {
        with_default_float_mode(|| {
            let (engine, atoms, volume) =
                (self.engine()?, self.initial.particles.len(), self.initial.volume());
            let [pair_energy, virials @ ..] =
                engine.pair_sums()?.map(|quanta| quanta * self.model.energy_quantum);
            let motion = engine.motion()?;
            let momenta = motion.view().slice(0, 0..1)?.reshape(&[3, 1, atoms])?;
            let products = Reduction::new(Op::Dot).with(motion.view().slice(0, 1..2)?).axes(&[-1]);
            let products = products.device(self.device().clone()).run(momenta)?.to_vec::<f64>()?;
            let kinetic = [0, 4, 8, 1, 2, 5].map(|at| products[at]);

            let [tail_energy, tail_pressure] = self.tail;
            let [twice_ke, virial] = [kinetic, virials].map(|tensor| truesum::sum(&tensor[..3]));
            let pressure =
                |at: usize| (kinetic[at] + virials[at]) / volume + if at < 3 { tail_pressure } else { 0.0 };
            let (pe, ke) = (pair_energy + tail_energy, twice_ke / 2.0);
            Ok(Thermo {
                step: self.step(),
                time: self.step() as f64 * self.settings().timestep,
                temp: if atoms > 1 { twice_ke / (3 * atoms - 3) as f64 } else { 0.0 },
                pe,
                ke,
                energy: pe + ke,
                press: (twice_ke + virial) / (3.0 * volume) + tail_pressure,
                pressure_tensor: std::array::from_fn(pressure),
                virial,
                tail_energy,
                tail_pressure,
            })
        })
    }

    /// The mean squared displacement since step 0, through the box's walls. The centre of mass's own is taken
    /// off each atom's, since a drift of the whole is not diffusion.
    pub fn msd(&self) -> Result<f64> {
        with_default_float_mode(|| {
            let (atoms, masses) = (self.atoms()?, self.initial.masses());
            let mut moves = Vec::with_capacity(3 * atoms.len());
            for axis in 0..3 {
                moves.extend(atoms.iter().zip(&self.origin).map(|(atom, origin)| {
                    let turns = f64::from(atom.image[axis].wrapping_sub(origin.image[axis]));
                    (atom.place[axis] - origin.place[axis] + turns * self.model.edges[axis]) * self.model.grid
                }));
                let along = &mut moves[axis * atoms.len()..];
                let drift: f64 = Reduction::new(Op::Average).with(&masses).run(&*along)?.item()?;
                along.iter_mut().for_each(|moved| *moved -= drift);
            }
            Ok(Reduction::new(Op::SumSquares).run(&moves)?.item::<f64>()? / atoms.len() as f64)
        })
    }
}
