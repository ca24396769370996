//! The range of every quantity that a caller gives.

use truesum::{Result, refuse};

/// The most atoms in a system.
pub const MOST_ATOMS: usize = (1 << 26) - 1;
/// The most types of atom in a system.
pub const MOST_TYPES: usize = 64;

/// Keeps a quantity far enough from f64's limits that no product of a few overflows.
pub fn check_positive(name: impl std::fmt::Display, value: f64) -> Result<()> {
    if !(1e-40..=1e40).contains(&value) {
        refuse!(Invalid, "{name} must be positive, from 1e-40 to 1e40, not {value:?}");
    }
    Ok(())
}

pub fn check_not_negative(name: impl std::fmt::Display, value: f64) -> Result<()> {
    if value != 0.0 && check_positive("", value).is_err() {
        refuse!(Invalid, "{name} must be 0, or from 1e-40 to 1e40, not {value:?}");
    }
    Ok(())
}

pub fn check_velocity(id: u64, velocity: &[f64; 3]) -> Result<()> {
    if !velocity.iter().all(|speed| speed.abs() <= 1e40) {
        refuse!(Invalid, "atom {id} has the velocity {velocity:?}, which is not within 1e40");
    }
    Ok(())
}

pub fn check_count(atoms: u128) -> Result<usize> {
    if !(1..=MOST_ATOMS as u128).contains(&atoms) {
        refuse!(Invalid, "there must be from 1 to {MOST_ATOMS} atoms, not {atoms}");
    }
    Ok(atoms as usize)
}
