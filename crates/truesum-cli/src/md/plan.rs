//! What the command keeps in a checkpoint's note, so that a resumed run ends with the same outputs.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use truesum_md::{Rdf, Simulation};

use super::options::Options;
use super::pair::two;
use crate::present::warn;

/// A plot has between half this many points and this many.
const MOST_PLOTTED: usize = 2000;

/// An f64 by its bits, which JSON's readers keep.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bits(u64);

impl Bits {
    fn of(value: f64) -> Bits {
        Bits(value.to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Histogram {
    from: u64,
    range: Bits,
    types: Option<[u32; 2]>,
    counts: Vec<u64>,
    ideal: Bits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reach: Option<Bits>,
}

impl Histogram {
    fn of(rdf: Rdf, from: u64) -> Histogram {
        Histogram {
            from,
            range: Bits::of(rdf.range),
            types: rdf.types,
            ideal: Bits::of(rdf.ideal),
            reach: (rdf.reach < rdf.range).then(|| Bits::of(rdf.reach)),
            counts: rdf.counts,
        }
    }

    pub fn rdf(&self) -> Result<Rdf> {
        let mut rdf = Rdf::new(self.counts.len(), self.range.value(), self.types)?;
        (rdf.counts, rdf.ideal) = (self.counts.clone(), self.ideal.value());
        rdf.reach = self.reach.unwrap_or(self.range).value();
        Ok(rdf)
    }

    pub fn is_empty(&self) -> bool {
        self.ideal.value() == 0.0
    }

    /// Counts the pairs at this step, unless it is before the first.
    pub fn sample(&mut self, simulation: &Simulation) -> Result<()> {
        if simulation.step() >= self.from {
            let mut rdf = self.rdf()?;
            rdf.sample(simulation)?;
            *self = Histogram::of(rdf, self.from);
        }
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    /// A digest of the run at step 0.
    pub start: String,
    pub end: u64,
    pub thermo_every: u64,
    pub trajectory_every: u64,
    pub has_msd: bool,
    /// The first release left this out, and the drift of the whole in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_msd_centred: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_msd_by_type: bool,
    /// The flags of the files that were written.
    pub outputs: Vec<String>,
    /// The checksums of the table's last row and of the last frame, by which the run knows its own files.
    pub marks: [Option<u32>; 2],
    pub histogram: Option<Histogram>,
    /// What the plot shows, for one in 2^`halvings` rows.
    pub plotted: Vec<Vec<Bits>>,
    pub halvings: u32,
    pub rows: u64,
}

impl Plan {
    /// A checkpoint from a program has no note.
    pub fn of_note(note: &str) -> Result<Plan> {
        match serde_json::from_str::<Plan>(note) {
            Ok(plan) if plan.halvings < 64 => Ok(plan),
            _ if !note.starts_with("{\"start\"") => Ok(Plan::default()),
            _ => bail!("the checkpoint's record of its outputs is damaged"),
        }
    }

    /// Takes the settings that are given, and keeps the others.
    pub fn adopt(&mut self, options: &Options, simulation: &Simulation) -> Result<()> {
        let or = |kept: u64, usual: u64| if kept > 0 { kept } else { usual };
        self.thermo_every = options.thermo_every.map_or(or(self.thermo_every, 100), |every| every.0);
        self.trajectory_every =
            options.trajectory_every.map_or(or(self.trajectory_every, self.thermo_every), |every| every.0);
        if self.has_msd && !self.is_msd_centred {
            warn(format_args!(
                "the checkpoint's rows have the drift of the whole in their msd; from step {} it is about the centre of mass",
                simulation.step()
            ));
        }
        self.has_msd |= options.msd | options.msd_by_type;
        self.has_msd_by_type |= options.msd_by_type;
        self.is_msd_centred = self.has_msd;
        let earlier = std::mem::replace(
            &mut self.outputs,
            options.outputs().iter().map(|&(flag, _)| flag.into()).collect(),
        );
        let dropped: Vec<_> = earlier.into_iter().filter(|flag| !self.outputs.contains(flag)).collect();
        if !dropped.is_empty() {
            warn(format_args!("the run had {}, which this part of it will not write", dropped.join(", ")));
        }
        if options.rdf.is_none() {
            return Ok(());
        }
        let kept = self.histogram.as_ref();
        let rdf = Rdf::new(
            options.rdf_bins.or(kept.map(|kept| kept.counts.len())).unwrap_or(200),
            options.rdf_range.or(kept.map(|kept| kept.range.value())).unwrap_or(Rdf::usual_range(simulation)),
            options.rdf_types.as_ref().map(two).transpose()?.or(kept.and_then(|kept| kept.types)),
        )?;
        rdf.pairs_in(simulation)?;
        let from =
            options.rdf_from.map(|from| from.0).or(kept.map(|kept| kept.from)).unwrap_or(self.end.min(1));
        if from > self.end {
            bail!("--rdf-from is past the run's last step, {}", self.end);
        }
        // Other bins or another first step start a new average.
        let wanted = Histogram::of(rdf, from);
        let shape = |of: &Histogram| (of.from, of.range, of.types, of.counts.len());
        let has_counted = self.histogram.as_ref().is_some_and(|earlier| !earlier.is_empty());
        let kept = self.histogram.take().filter(|kept| shape(kept) == shape(&wanted));
        if kept.is_none() && options.rdf_from.is_some() && from < simulation.step() {
            bail!("--rdf-from is before the checkpoint's step, {}", simulation.step());
        } else if kept.is_none() && has_counted {
            warn("the settings of g(r) have changed, so its average starts again");
        }
        self.histogram = kept.or(Some(wanted));
        Ok(())
    }

    pub fn plot(&mut self, values: impl Iterator<Item = f64>) {
        if self.rows.is_multiple_of(1 << self.halvings) {
            self.plotted.push(values.map(Bits::of).collect());
        }
        self.rows += 1;
        if self.plotted.len() > MOST_PLOTTED {
            self.plotted = self.plotted.drain(..).step_by(2).collect();
            self.halvings += 1;
        }
    }
}
