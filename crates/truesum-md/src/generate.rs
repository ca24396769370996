//! Crystals and thermal velocities, with the same bits on every machine.

use std::str::FromStr;

use truesum::{Error, Op, Reduction, Result, refuse};
use truesum_exact::try_filled;
use truesum_simd::with_default_float_mode;

use crate::atom::{Stream, three_normals};
use crate::limits::{check_count, check_not_negative, check_positive};
use crate::{Particle, Species, System};

/// By Newton's method, since the platform's `cbrt` may differ in the last place.
fn cube_root(x: f64) -> f64 {
    // A third of the exponent is within 6% of the root, and each round squares the error.
    let guess = f64::from_bits(x.to_bits() / 3 + 1f64.to_bits() / 3 * 2);
    (0..6).fold(guess, |root, _| root - (root - x / (root * root)) / 3.0)
}

/// How a crystal's atoms are stacked.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Lattice {
    /// Face-centred cubic, with four atoms to a cell.
    Fcc,
    /// Body-centred cubic, with two.
    Bcc,
    /// Hexagonal close-packed, with this ratio of c to a. Its cell is a by sqrt(3) a by c, and has four atoms.
    Hcp(f64),
}

impl Lattice {
    /// The atoms of a cell in parts of its edges, and those edges in lattice constants.
    fn cell(self) -> (&'static [[f64; 3]], [f64; 3]) {
        match self {
            Lattice::Fcc => (&[[0.0; 3], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]], [1.0; 3]),
            Lattice::Bcc => (&[[0.0; 3], [0.5; 3]], [1.0; 3]),
            Lattice::Hcp(ratio) => (
                &[[0.0; 3], [0.5, 0.5, 0.0], [0.5, 5.0 / 6.0, 0.5], [0.0, 1.0 / 3.0, 0.5]],
                [1.0, 3f64.sqrt(), ratio],
            ),
        }
    }

    /// The lattice constant that gives so many atoms to a unit of volume.
    pub fn constant_for(self, density: f64) -> Result<f64> {
        check_positive("the density", density)?;
        let (sites, shape) = self.cell();
        check_positive("c / a", shape[2])?;
        Ok(with_default_float_mode(|| {
            cube_root(sites.len() as f64 / shape.iter().product::<f64>() / density)
        }))
    }
}

/// `hcp` has the ideal ratio, of touching spheres.
impl FromStr for Lattice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Lattice> {
        match &text.trim().to_lowercase()[..] {
            "fcc" => Ok(Lattice::Fcc),
            "bcc" => Ok(Lattice::Bcc),
            "hcp" => Ok(Lattice::Hcp((8f64 / 3.0).sqrt())),
            _ => refuse!(Invalid, "the crystal must be fcc, bcc or hcp, not {text:?}"),
        }
    }
}

impl System {
    /// A face-centred cubic crystal of unit masses, with four atoms to a cell and velocities as
    /// [`thermalized`](Self::thermalized) gives them.
    pub fn fcc(cells: [u32; 3], density: f64, temperature: f64, seed: u64) -> Result<System> {
        System::crystal(Lattice::Fcc, cells, Lattice::Fcc.constant_for(density)?)?
            .thermalized(temperature, seed)
    }

    /// A crystal of unit masses at rest, with this lattice constant.
    pub fn crystal(lattice: Lattice, cells: [u32; 3], constant: f64) -> Result<System> {
        let (sites, shape) = lattice.cell();
        check_positive("the lattice constant", constant)?;
        check_positive("c / a", shape[2])?;
        let atoms =
            check_count(cells.iter().fold(sites.len() as u128, |atoms, &cells| atoms * u128::from(cells)))?;
        let mut particles = try_filled(Particle::new(0, 1, [0.0; 3]), atoms)?;
        let upper = with_default_float_mode(|| {
            let (edges, [along_x, along_y, _]) = (shape.map(|edge| edge * constant), cells);
            for (at, particle) in particles.iter_mut().enumerate() {
                let (cell, site) = ((at / sites.len()) as u32, sites[at % sites.len()]);
                let cell = [cell % along_x, cell / along_x % along_y, cell / along_x / along_y];
                particle.id = at as u64 + 1;
                particle.position = [0, 1, 2].map(|axis| (f64::from(cell[axis]) + site[axis]) * edges[axis]);
            }
            [0, 1, 2].map(|axis| f64::from(cells[axis]) * edges[axis])
        });
        System::new([[0.0; 3], upper], vec![Species::new(1.0)], particles)
    }

    /// The same atoms with normal velocities, less their centre of mass's, scaled to this temperature.
    pub fn thermalized(mut self, temperature: f64, seed: u64) -> Result<System> {
        check_not_negative("the temperature", temperature)?;
        let masses = self.masses();
        with_default_float_mode(|| {
            let (mut velocities, mut twice_kinetic) = (Vec::new(), 0.0);
            for axis in 0..3 {
                let draw = |(index, mass): (u32, &f64)| {
                    f64::from(three_normals(seed, Stream::Start, index, 0)[axis]) / mass.sqrt()
                };
                let mut along: Vec<f64> = (0..).zip(&masses).map(draw).collect();
                let drift: f64 = Reduction::new(Op::Average).with(&masses).run(&along)?.item()?;
                along.iter_mut().for_each(|speed| *speed -= drift);
                let squares: Vec<f64> = along.iter().map(|speed| speed * speed).collect();
                twice_kinetic += Reduction::new(Op::Dot).with(&masses).run(&squares)?.item::<f64>()?;
                velocities.push(along);
            }
            let wanted =
                temperature * (3 * masses.len() - 3) as f64 * (self.units.boltzmann() / self.units.inertia());
            for (at, particle) in self.particles.iter_mut().enumerate() {
                let scaled = |axis: usize| velocities[axis][at] * (wanted / twice_kinetic).sqrt();
                particle.velocity = if wanted == 0.0 { [0.0; 3] } else { [0, 1, 2].map(scaled) };
            }
            Ok(self)
        })
    }
}
