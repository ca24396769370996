//! A simulation as bytes. `docs/md.md` gives the format.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use truesum::{Error, Result, refuse};

use crate::atom::Atom;
use crate::model::Model;
use crate::{Interaction, Langevin, LennardJones, Particle, Precision, Settings, Species, System};

const MAGIC: &[u8] = b"\x89TRUEMD\n";
const VERSION: u32 = 1;

const IS_MIXED: u32 = 1;
const HAS_SHIFT: u32 = 2;
const HAS_TAIL: u32 = 4;
const HAS_BATH: u32 = 8;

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

/// A simulation at one step, which [`Simulation::resume`](crate::Simulation::resume) continues on any device.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub(crate) step: u64,
    /// Only its box, types and ids matter.
    pub(crate) system: System,
    pub(crate) potential: LennardJones,
    pub(crate) settings: Settings,
    pub(crate) origin: Vec<Atom>,
    pub(crate) atoms: Vec<Atom>,
    /// Any text that its maker wants kept with it.
    pub note: String,
}

fn damaged() -> Error {
    Error::Invalid("the checkpoint is damaged or cut short".into())
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn many<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let bytes = self.0.split_off(..count * size_of::<T>()).ok_or_else(damaged)?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    fn one<T: Pod>(&mut self) -> Result<T> {
        Ok(self.many(1)?[0])
    }

    fn text(&mut self) -> Result<String> {
        let len: u32 = self.one()?;
        String::from_utf8(self.many(len as usize)?).map_err(|_| damaged())
    }
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend((text.len() as u32).to_le_bytes().iter().chain(text.as_bytes()));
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
        let Checkpoint { system, potential, settings, .. } = self;
        let flags = [
            (IS_MIXED, settings.precision == Precision::Mixed),
            (HAS_SHIFT, potential.shift),
            (HAS_TAIL, potential.tail),
            (HAS_BATH, settings.thermostat.is_some()),
        ];
        let bath = settings.thermostat.unwrap_or(Langevin { temperature: 0.0, damping: 0.0, seed: 0 });
        let header = Header {
            version: VERSION,
            flags: flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum(),
            step: self.step,
            timestep: settings.timestep,
            bounds: system.bounds,
            bath: [bath.temperature, bath.damping],
            seed: bath.seed,
            atoms: self.atoms.len() as u32,
            kinds: system.species.len() as u32,
        };
        let mut bytes = [MAGIC, bytes_of(&header)].concat();
        for (a, species) in (1..).zip(&system.species) {
            bytes.extend(species.mass.to_le_bytes());
            put_text(&mut bytes, &species.name);
            for b in 1..=a {
                let Interaction { epsilon, sigma, cutoff } = potential.between(a, b)?;
                bytes.extend(bytes_of(&[epsilon, sigma, cutoff]));
            }
        }
        bytes.extend(system.particles.iter().flat_map(|particle| particle.id.to_le_bytes()));
        [&self.origin, &self.atoms].into_iter().for_each(|atoms| bytes.extend(cast_slice::<_, u8>(atoms)));
        put_text(&mut bytes, &self.note);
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
        if version != VERSION {
            refuse!(
                Invalid,
                "the checkpoint is of version {version}, and this truesum reads version {VERSION}"
            );
        }
        let Header {
            flags, step, timestep, bounds, bath: [temperature, damping], seed, atoms, kinds, ..
        } = reader.one()?;
        let (mut potential, mut species) = (LennardJones::default(), Vec::new());
        (potential.shift, potential.tail) = (flags & HAS_SHIFT != 0, flags & HAS_TAIL != 0);
        for a in 1..=kinds {
            species.push(Species { mass: reader.one()?, name: reader.text()? });
            for b in 1..=a {
                let [epsilon, sigma, cutoff] = reader.one()?;
                potential.add([a, b], Interaction { epsilon, sigma, cutoff })?;
            }
        }
        let ids: Vec<u64> = reader.many(atoms as usize)?;
        let (origin, atoms): (Vec<Atom>, Vec<Atom>) = (reader.many(ids.len())?, reader.many(ids.len())?);
        let particle = |(&id, atom): (&u64, &Atom)| Particle::new(id, atom.tag.kind() as u32 + 1, bounds[0]);
        let system = System::new(bounds, species, ids.iter().zip(&atoms).map(particle).collect())?;
        let settings = Settings {
            timestep,
            precision: if flags & IS_MIXED != 0 { Precision::Mixed } else { Precision::Double },
            thermostat: (flags & HAS_BATH != 0).then_some(Langevin { temperature, damping, seed }),
            ..Settings::default()
        };

        // Kernels index memory by places and tags, so a right checksum is not enough.
        let edges = Model::new(&system, &potential, &settings)?.edges;
        let is_sound = |(index, atom): (usize, &Atom)| {
            let is_on_grid = |axis: usize| {
                (0.0..edges[axis]).contains(&atom.place[axis]) && atom.place[axis].fract() == 0.0
            };
            atom.tag.index() == index
                && (0..3).all(is_on_grid)
                && atom.velocity.iter().all(|speed| speed.is_finite())
        };
        let note = reader.text()?;
        let are_sound = [&origin, &atoms].iter().all(|atoms| atoms.iter().enumerate().all(is_sound));
        if !are_sound || !ids.is_sorted() || flags >= 2 * HAS_BATH || !reader.0.is_empty() {
            return Err(damaged());
        }
        Ok(Checkpoint { step, system, potential, settings, origin, atoms, note })
    }
}
