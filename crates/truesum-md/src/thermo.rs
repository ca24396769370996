//! Energies, temperature and pressure, from sums that have no order.

use truesum::{Op, Reduction, Result};
use truesum_simd::with_default_float_mode;

use crate::arithmetic::TERMS;
use crate::field::Field;
use crate::model::{Model, grid_for};
use crate::placement::engine_for;
use crate::{Precision, Simulation};

/// The state of a simulation at a whole step. Energies are totals, and everything is in the system's units.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Thermo {
    /// The step.
    pub step: u64,
    /// The step times the timestep.
    pub time: f64,
    /// `2 ke / (3N - 3)` over Boltzmann's constant, or 0 for one atom.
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
    /// The box's volume.
    pub volume: f64,
    /// The box's edges.
    pub edges: [f64; 3],
}

impl Simulation {
    /// The tail's energy, and its pressure as an energy over a volume.
    pub(crate) fn tail(&self) -> Result<[f64; 2]> {
        let potential = self.potential();
        if potential.tail { potential.tail_terms(&self.census, self.setup.volume()) } else { Ok([0.0; 2]) }
    }

    /// A metal's densities are too coarse in mixed precision. The atoms of a crystal all round theirs alike, so that would swamp
    /// a defect's energy.
    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        if self.eam().is_none() || self.model.precision == Precision::Double {
            return self.engine()?.pair_sums();
        }
        let model = Model::new(&self.setup, &Field::new(&self.setup, Precision::Double)?, self.step())?;
        let mut engine = engine_for(&model, &self.atoms()?, self.device(), self.settings().kernel)?;
        self.check(engine.start(self.step())?)?;
        engine.pair_sums()
    }

    /// Measures it, in f64 at either precision.
    pub fn thermo(&self) -> Result<Thermo> {
        with_default_float_mode(|| {
            let (engine, atoms, volume, units) =
                (self.engine()?, self.atom_count(), self.setup.volume(), self.units());
            let [pair_energy, virials @ ..] =
                self.pair_sums()?.map(|quanta| quanta * self.model.energy_quantum);
            let motion = engine.motion()?;
            let momenta = motion.view().slice(0, 0..1)?.reshape(&[3, 1, atoms])?;
            let products = Reduction::new(Op::Dot).with(motion.view().slice(0, 1..2)?).axes(&[-1]);
            let products = products.device(self.device().clone()).run(momenta)?.to_vec::<f64>()?;
            let kinetic = [0, 4, 8, 1, 2, 5].map(|at| products[at]);

            let [tail_energy, tail_pressure] = self.tail()?;
            let [twice_ke, virial] = [kinetic, virials].map(|tensor| truesum::sum(&tensor[..3]));
            let pressure = |at: usize| {
                ((kinetic[at] + virials[at]) / volume + if at < 3 { tail_pressure } else { 0.0 })
                    * units.pressure()
            };
            let (pe, ke) = (pair_energy + tail_energy, twice_ke / 2.0);
            Ok(Thermo {
                step: self.step(),
                time: self.step() as f64 * self.settings().timestep,
                temp: if atoms > 1 { twice_ke / (3 * atoms - 3) as f64 / units.boltzmann() } else { 0.0 },
                pe,
                ke,
                energy: pe + ke,
                press: ((twice_ke + virial) / (3.0 * volume) + tail_pressure) * units.pressure(),
                pressure_tensor: std::array::from_fn(pressure),
                virial,
                tail_energy,
                tail_pressure: tail_pressure * units.pressure(),
                volume,
                edges: self.setup.edges(),
            })
        })
    }

    /// The mean squared displacement since step 0, through the box's walls. The centre of mass's own is taken
    /// off each atom's, since a drift of the whole is not diffusion. Neither is a change of the box.
    pub fn msd(&self) -> Result<f64> {
        with_default_float_mode(|| {
            Ok(Reduction::new(Op::SumSquares).run(&self.moves()?)?.item::<f64>()? / self.atom_count() as f64)
        })
    }

    /// The same for each type, about the centre of mass of all the atoms. It is NaN for a type that has none.
    pub fn msd_by_type(&self) -> Result<Vec<f64>> {
        with_default_float_mode(|| {
            let mut moves = vec![Vec::new(); self.census.len()];
            self.moves()?
                .into_iter()
                .zip(self.origin.iter().cycle())
                .for_each(|(moved, atom)| moves[atom.tag.kind()].push(moved));
            let mean = |(moves, count): (&Vec<f64>, &f64)| {
                Ok(Reduction::new(Op::SumSquares).run(moves)?.item::<f64>()? / count)
            };
            moves.iter().zip(&self.census).map(mean).collect()
        })
    }

    /// Every atom's displacement along x, and then along y and z.
    fn moves(&self) -> Result<Vec<f64>> {
        let (atoms, masses, edges) = (self.atoms()?, self.setup.system.masses(), self.model.edges);
        let (_, first_edges) = grid_for(self.setup.system.edges(), self.settings().precision);
        let mut moves = Vec::with_capacity(3 * atoms.len());
        for axis in 0..3 {
            let stretch = edges[axis] / first_edges[axis];
            moves.extend(atoms.iter().zip(&self.origin).map(|(atom, origin)| {
                let turns = f64::from(atom.image[axis].wrapping_sub(origin.image[axis]));
                (atom.place[axis] - origin.place[axis] * stretch + turns * edges[axis]) * self.model.grid
            }));
            let along = &mut moves[axis * atoms.len()..];
            let drift: f64 = Reduction::new(Op::Average).with(&masses).run(&*along)?.item()?;
            along.iter_mut().for_each(|moved| *moved -= drift);
        }
        Ok(moves)
    }
}
