//! A potential as checkpoints and pickles hold it. `docs/materials.md` gives the format.

use bytemuck::{bytes_of, cast_slice};
use truesum::Result;

use super::{Eam, Element, LEAST_KNOTS, Tables};
use crate::MOST_TYPES;
use crate::bytes::{Reader, damaged, put_list};

const VERSION: u32 = 1;

impl Eam {
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        let Tables { ref elements, ref pairs, density_step, distance_step, most_density, cutoff } =
            *self.tables;
        let counts =
            [elements.len(), elements[0].densities.len(), elements[0].embedding.len(), pairs[0].len()];
        let sizes = [density_step, distance_step, most_density, cutoff];
        let mut bytes =
            [bytes_of(&VERSION), bytes_of(&counts.map(|count| count as u32)), bytes_of(&sizes)].concat();
        for Element { name, mass, embedding, densities } in elements {
            put_list(&mut bytes, name.as_bytes());
            bytes.extend(bytes_of(mass));
            [embedding]
                .into_iter()
                .chain(densities)
                .for_each(|table| bytes.extend(cast_slice::<_, u8>(table)));
        }
        pairs.iter().for_each(|table| bytes.extend(cast_slice::<_, u8>(table)));
        put_list(&mut bytes, &Vec::from_iter(self.types.iter().map(|&at| at as u32)));
        bytes.extend(self.lacks_units.then_some(1));
        bytes
    }

    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Eam> {
        let mut reader = Reader(bytes);
        let (version, counts): (u32, [u32; 4]) = (reader.one()?, reader.one()?);
        let [count, given, density_knots, knots] = counts.map(|count| count as usize);
        let [density_step, distance_step, most_density, cutoff] = reader.one()?;
        let has_shape = (1..=MOST_TYPES).contains(&count) && [1, count].contains(&given);
        if version != VERSION || !has_shape || knots.min(density_knots) < LEAST_KNOTS {
            return Err(damaged());
        }
        let table = |reader: &mut Reader<'_>, len| {
            reader
                .many(len)
                .ok()
                .filter(|table: &Vec<f64>| table.iter().all(|x| x.is_finite()))
                .ok_or_else(damaged)
        };
        let mut elements = Vec::new();
        for _ in 0..count {
            let (name, mass, embedding) = (reader.text()?, reader.one()?, table(&mut reader, density_knots)?);
            let densities = (0..given).map(|_| table(&mut reader, knots)).collect::<Result<_>>()?;
            elements.push(Element { name, mass, embedding, densities });
        }
        let pairs = (0..count * (count + 1) / 2).map(|_| table(&mut reader, knots)).collect::<Result<_>>()?;
        let types = Vec::from_iter(reader.list::<u32>()?.into_iter().map(|at| at as usize));
        if types.iter().any(|&at| at >= count) || !matches!(reader.0, [] | [1]) {
            return Err(damaged());
        }
        Ok(Eam {
            types,
            lacks_units: !reader.0.is_empty(),
            ..Eam::new(Tables { elements, pairs, density_step, distance_step, most_density, cutoff })?
        })
    }
}
