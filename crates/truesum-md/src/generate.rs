//! Crystals and thermal velocities, with the same bits on every machine.

use truesum::{Op, Reduction, Result};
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

impl System {
    /// A face-centred cubic crystal of unit masses, with four atoms to a cell and velocities as
    /// [`thermalized`](Self::thermalized) gives them.
    pub fn fcc(cells: [u32; 3], density: f64, temperature: f64, seed: u64) -> Result<System> {
        check_positive("the density", density)?;
        let atoms = check_count(cells.iter().fold(4, |atoms, &cells| atoms * u128::from(cells)))?;
        let mut particles = try_filled(Particle::new(0, 1, [0.0; 3]), atoms)?;
        let upper = with_default_float_mode(|| {
            let (edge, [along_x, along_y, _]) = (cube_root(4.0 / density), cells);
            for (at, particle) in (0u32..).zip(&mut particles) {
                let cell = [at / 4 % along_x, at / 4 / along_x % along_y, at / 4 / along_x / along_y];
                let site = [[0.0; 3], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]][at as usize % 4];
                particle.id = u64::from(at) + 1;
                particle.position = [0, 1, 2].map(|axis| (f64::from(cell[axis]) + site[axis]) * edge);
            }
            cells.map(|cells| f64::from(cells) * edge)
        });
        System::new([[0.0; 3], upper], vec![Species::new(1.0)], particles)?.thermalized(temperature, seed)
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
            let wanted = temperature * (3 * masses.len() - 3) as f64;
            for (at, particle) in self.particles.iter_mut().enumerate() {
                let scaled = |axis: usize| velocities[axis][at] * (wanted / twice_kinetic).sqrt();
                particle.velocity = if wanted == 0.0 { [0.0; 3] } else { [0, 1, 2].map(scaled) };
            }
            Ok(self)
        })
    }
}
