//! A simulation's potential, with the scales that its grid, quanta and lists are made from.

use std::sync::Arc;

use truesum::{Result, refuse};

use crate::eam::splines::Splines;
use crate::setup::Setup;
use crate::{Interaction, Precision};

/// EAM has no sigma or epsilon. In Å and eV, these are about copper's, and any metal's are near enough.
const METAL_SIGMA: f64 = 2.3;
const METAL_EPSILON: f64 = 0.3;
/// In eV/Å.
const METAL_FORCE: f64 = 1.0;

pub enum Form {
    /// Every ordered pair of types, row by row.
    LennardJones(Vec<Interaction>),
    Eam(Arc<Splines>),
}

pub struct Field {
    pub form: Form,
    /// The arithmetic that it is made for.
    pub precision: Precision,
    /// The least and greatest sigma of the pairs that interact. An ideal gas has none.
    pub sigmas: Option<[f64; 2]>,
    pub cutoff: f64,
    /// The greatest `epsilon`, and the greatest `epsilon / sigma`.
    pub depth: f64,
    pub force: f64,
}

pub fn range(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values.map(|value| [value; 2]).reduce(|[least, most], [value, _]| [least.min(value), most.max(value)])
}

impl Field {
    pub fn new(setup: &Setup, precision: Precision) -> Result<Field> {
        if let Some(eam) = &setup.eam {
            let electronvolt = setup.system.units.electronvolt();
            return Ok(Field {
                form: Form::Eam(Arc::new(Splines::new(eam, electronvolt, precision.pair_limit().into()))),
                precision,
                sigmas: Some([METAL_SIGMA; 2]),
                cutoff: eam.cutoff(),
                depth: METAL_EPSILON * electronvolt,
                force: METAL_FORCE * electronvolt,
            });
        }
        let table = setup.potential.table(setup.system.species.len())?;
        let over =
            |value: fn(&Interaction) -> f64| range(table.iter().filter(|pair| pair.epsilon > 0.0).map(value));
        let [weakest, force] = over(|pair| pair.epsilon / pair.sigma).unwrap_or([1.0; 2]);
        if weakest < 1e-12 * force {
            refuse!(Invalid, "one pair's epsilon / sigma is less than 1e-12 of another's; make it 0");
        }
        let [[_, cutoff], [_, depth]] =
            [over(|pair| pair.cutoff), over(|pair| pair.epsilon)].map(Option::unwrap_or_default);
        Ok(Field {
            precision,
            sigmas: over(|pair| pair.sigma),
            cutoff,
            depth,
            force,
            form: Form::LennardJones(table),
        })
    }
}
