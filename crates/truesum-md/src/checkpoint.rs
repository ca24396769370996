//! A simulation as bytes. `docs/md.md` gives the format.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use truesum::{Result, refuse};

use crate::atom::Atom;
use crate::bytes::{Reader, damaged, put_list};
use crate::model::grid_for;
use crate::setup::{Setup, Stiffness};
use crate::{
    Barostat, Bussi, Eam, Interaction, Langevin, LennardJones, Particle, Precision, Settings, Species,
    System, Units,
};

const MAGIC: &[u8] = b"\x89TRUEMD\n";

const IS_MIXED: u32 = 1;
const HAS_SHIFT: u32 = 2;
const HAS_TAIL: u32 = 4;
const HAS_LANGEVIN: u32 = 8;
// A checkpoint with none of the rest is written in version 1, which the first release can read.
const HAS_BUSSI: u32 = 16;
const HAS_BAROSTAT: u32 = 32;
const IS_ANISOTROPIC: u32 = 64;
const HAS_RAMP: u32 = 128;
const HAS_EAM: u32 = 256;
const IS_REAL: u32 = 512;
const IS_METAL: u32 = 1024;
const HAS_NEW_BOX: u32 = 2048;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    version: u32,
    flags: u32,
    step: u64,
    timestep: f64,
    bounds: [[f64; 3]; 2],
    bath: [f64; 2],
    seed: u64,
    atoms: u32,
    kinds: u32,
}

/// What follows the header in version 2. A number that is not yet known is zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Conditions {
    upper: [f64; 3],
    barostat: [f64; 2],
    stiffness: [f64; 2],
    ramp_to: f64,
    ramp: [u64; 2],
}

fn version_for(flags: u32) -> u32 {
    if flags < HAS_BUSSI { 1 } else { 2 }
}

/// A simulation at one step, which [`Simulation::resume`](crate::Simulation::resume) continues on any device.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub(crate) step: u64,
    pub(crate) setup: Setup,
    pub(crate) origin: Vec<Atom>,
    pub(crate) atoms: Vec<Atom>,
    /// Any text that its maker wants kept with it.
    pub note: String,
}

fn flags_of(Setup { system, bounds, potential, eam, settings, .. }: &Setup) -> u32 {
    let flags = [
        (IS_MIXED, settings.precision == Precision::Mixed),
        (HAS_SHIFT, potential.shift),
        (HAS_TAIL, potential.tail),
        (HAS_LANGEVIN, settings.thermostat.is_some()),
        (HAS_BUSSI, settings.bussi.is_some()),
        (HAS_BAROSTAT, settings.barostat.is_some()),
        (IS_ANISOTROPIC, settings.barostat.is_some_and(|barostat| barostat.is_anisotropic)),
        (HAS_RAMP, settings.ramp_to.is_some()),
        (HAS_EAM, eam.is_some()),
        (IS_REAL, system.units == Units::Real),
        (IS_METAL, system.units == Units::Metal),
        (HAS_NEW_BOX, *bounds != system.bounds),
    ];
    flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum()
}

fn settings_of(header: &Header, conditions: &Conditions) -> Settings {
    let (&Header { flags, timestep, bath: [temperature, damping], seed, .. }, [pressure, time]) =
        (header, conditions.barostat);
    let has = |flag| flags & flag != 0;
    Settings {
        timestep,
        precision: if has(IS_MIXED) { Precision::Mixed } else { Precision::Double },
        thermostat: has(HAS_LANGEVIN).then_some(Langevin { temperature, damping, seed }),
        bussi: has(HAS_BUSSI).then_some(Bussi { temperature, damping, seed }),
        ramp_to: has(HAS_RAMP).then_some(conditions.ramp_to),
        barostat: has(HAS_BAROSTAT).then_some(Barostat {
            pressure,
            damping: time,
            is_anisotropic: has(IS_ANISOTROPIC),
        }),
        ..Settings::default()
    }
}

/// Kernels index memory by places and tags, so a right checksum is not enough.
fn are_sound(atoms: &[Atom], system: &System, (_, edges): (f64, [f64; 3])) -> bool {
    atoms.iter().zip(&system.particles).enumerate().all(|(index, (atom, particle))| {
        let is_on_grid =
            |axis: usize| (0.0..edges[axis]).contains(&atom.place[axis]) && atom.place[axis].fract() == 0.0;
        (atom.tag.index(), atom.tag.kind() + 1) == (index, particle.kind as usize)
            && (0..3).all(is_on_grid)
            && atom.velocity.iter().all(|speed| speed.is_finite())
    })
}

impl Checkpoint {
    /// Whether a file that starts with these bytes means to be a checkpoint.
    pub fn is_one(start: &[u8]) -> bool {
        start.starts_with(MAGIC)
    }

    /// The step that it was made at.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Its bytes, which are the same from every device.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Setup { system, bounds, potential, eam, settings, ramp, stiffness } = &self.setup;
        let (flags, (temperature, damping, seed)) =
            (flags_of(&self.setup), settings.bath().unwrap_or_default());
        let header = Header {
            version: version_for(flags),
            flags,
            step: self.step,
            timestep: settings.timestep,
            bounds: system.bounds,
            bath: [temperature, damping],
            seed,
            atoms: self.atoms.len() as u32,
            kinds: system.species.len() as u32,
        };
        let conditions = Conditions {
            upper: bounds[1],
            barostat: settings.barostat.map_or([0.0; 2], |barostat| [barostat.pressure, barostat.damping]),
            stiffness: stiffness.map_or([0.0; 2], |stiffness| [stiffness.modulus, stiffness.volume]),
            ramp_to: settings.ramp_to.unwrap_or_default(),
            ramp: ramp.unwrap_or_default(),
        };
        let mut bytes =
            [MAGIC, bytes_of(&header), if header.version > 1 { bytes_of(&conditions) } else { &[] }].concat();
        eam.iter().for_each(|eam| put_list(&mut bytes, &eam.to_bytes()));
        for (a, species) in (1..).zip(&system.species) {
            bytes.extend(species.mass.to_le_bytes());
            put_list(&mut bytes, species.name.as_bytes());
            for b in (1..=a).filter(|_| eam.is_none()) {
                let Interaction { epsilon, sigma, cutoff } = potential.between(a, b)?;
                bytes.extend(bytes_of(&[epsilon, sigma, cutoff]));
            }
        }
        bytes.extend(system.particles.iter().flat_map(|particle| particle.id.to_le_bytes()));
        [&self.origin, &self.atoms].into_iter().for_each(|atoms| bytes.extend(cast_slice::<_, u8>(atoms)));
        put_list(&mut bytes, self.note.as_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, and refuses it if it is damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Checkpoint> {
        if !Checkpoint::is_one(bytes) {
            refuse!(Invalid, "it is not a checkpoint of truesum md");
        }
        let (checked, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*sum) {
            return Err(damaged());
        }
        let mut reader = Reader(checked.get(MAGIC.len()..).ok_or_else(damaged)?);
        let version: u32 = Reader(reader.0).one()?;
        if !(1..=2).contains(&version) {
            refuse!(
                Invalid,
                "the checkpoint is of version {version}, and this truesum reads versions 1 and 2"
            );
        }
        let header @ Header { flags, step, bounds, .. } = reader.one()?;
        let conditions =
            if version > 1 { reader.one()? } else { Conditions { upper: bounds[1], ..Conditions::zeroed() } };
        let eam = (flags & HAS_EAM != 0).then(|| Eam::from_bytes(&reader.list()?)).transpose()?;
        let (mut potential, mut species) = (LennardJones::default(), Vec::new());
        (potential.shift, potential.tail) = (flags & HAS_SHIFT != 0, flags & HAS_TAIL != 0);
        for a in 1..=header.kinds {
            species.push(Species { mass: reader.one()?, name: reader.text()? });
            for b in (1..=a).filter(|_| eam.is_none()) {
                let [epsilon, sigma, cutoff] = reader.one()?;
                potential.add([a, b], Interaction { epsilon, sigma, cutoff })?;
            }
        }
        let ids: Vec<u64> = reader.many(header.atoms as usize)?;
        let (origin, atoms): (Vec<Atom>, Vec<Atom>) = (reader.many(ids.len())?, reader.many(ids.len())?);
        let particle = |(&id, atom): (&u64, &Atom)| Particle::new(id, atom.tag.kind() as u32 + 1, bounds[0]);
        let units = [(IS_REAL, Units::Real), (IS_METAL, Units::Metal)]
            .into_iter()
            .find(|(flag, _)| flags & flag != 0);
        let system = System::new(bounds, species, ids.iter().zip(&atoms).map(particle).collect())?;
        let (system, [modulus, volume]) =
            (System { units: units.unwrap_or_default().1, ..system }, conditions.stiffness);
        let setup = Setup {
            bounds: [bounds[0], conditions.upper],
            ramp: (conditions.ramp[0] < conditions.ramp[1]).then_some(conditions.ramp),
            stiffness: (volume > 0.0 && modulus >= 0.0).then_some(Stiffness { modulus, volume }),
            ..Setup::new(system, potential, eam, settings_of(&header, &conditions))
        };
        setup.check()?;

        let (note, Setup { system, eam, settings, .. }) = (reader.text()?, &setup);
        let is_sound = are_sound(&origin, system, grid_for(system.edges(), settings.precision))
            && are_sound(&atoms, system, grid_for(setup.edges(), settings.precision))
            && eam.as_ref().is_none_or(|eam| eam.types.len() == system.species.len())
            && (flags, version) == (flags_of(&setup), version_for(flags));
        if !is_sound || !ids.is_sorted() || !reader.0.is_empty() {
            return Err(damaged());
        }
        Ok(Checkpoint { step, setup, origin, atoms, note })
    }
}
