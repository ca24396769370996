//! LAMMPS's text dump.

use std::io::{self, Write};

use super::Spaced;
use crate::{Particle, System};

pub fn write(system: &System, step: u64, out: &mut dyn Write) -> io::Result<()> {
    let [lower, upper] = system.bounds;
    writeln!(out, "ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{}", system.particles.len())?;
    writeln!(out, "ITEM: BOX BOUNDS pp pp pp")?;
    (0..3).try_for_each(|axis| writeln!(out, "{:?} {:?}", lower[axis], upper[axis]))?;
    writeln!(out, "ITEM: ATOMS id type x y z vx vy vz ix iy iz")?;
    system.particles.iter().try_for_each(|&Particle { id, kind, position, velocity, image }| {
        writeln!(out, "{id} {kind}{}{}{}", Spaced(position), Spaced(velocity), Spaced(image))
    })
}
