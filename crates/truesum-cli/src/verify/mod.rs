mod ordinary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use sha2::{Digest, Sha256};
use truesum::{Array, Device, InstructionSet, Op, Reduction, View};
use truesum_io::Values;

use crate::options::{Common, Numbers, Source};
use crate::{missing, present};

/// Show every device's result and digest side by side, with an ordinary loop's error
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum verify
  truesum verify images.npy --op mean --axis 1,2")]
pub struct Verify {
    /// The file [default: a built-in sum of a million f32 that cancel to just above a tie]
    file: Option<PathBuf>,

    #[command(flatten)]
    source: Source,

    /// The operation; dot is of the array with itself
    #[arg(long, value_parser = crate::reduce::operations(), ignore_case = true, default_value = "sum")]
    op: Op,

    /// The axes to reduce, such as 1,2 or -1 [default: all]
    #[arg(long, visible_alias = "axes", value_name = "AXES", allow_hyphen_values = true)]
    axis: Option<Numbers<isize>>,

    #[command(flatten)]
    common: Common,
}

/// The exact sum of [`hard_case`], rounded once.
const HARD_SUM: f32 = 1.0 + f32::EPSILON;

/// Opposite pairs of many sizes, hiding 1 + 2^-24 + 2^-60.
fn hard_case() -> Vec<f32> {
    let mut rng = rand::rngs::SmallRng::seed_from_u64(1);
    let pairs =
        (0..500_000).map(|_| rng.random::<f32>() * 2f32.powi(rng.random_range(-40..8))).flat_map(|x| [x, -x]);
    let mut values: Vec<_> = pairs.chain([1.0, 2f32.powi(-24), 2f32.powi(-60)]).collect();
    values.shuffle(&mut rng);
    values
}

impl Verify {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let stored = match &self.file {
            Some(file) => Some(missing::values_of(&self.source.open(file)?, file)?),
            None => self.source.check_unused().map(|()| None)?,
        };
        let built_in = if stored.is_none() { hard_case() } else { Vec::new() };
        let values = stored.as_ref().map_or(View::from(&built_in), |stored| stored.view());
        let present = stored.as_ref().and_then(Values::present);
        let axes = self.axis.as_ref().map(|axes| &axes.0[..]);
        let reduction = axes.into_iter().fold(Reduction::new(self.op), Reduction::axes);
        let reduction = if self.op == Op::Dot { reduction.with(&values) } else { reduction };

        let (cpu, widest) = (self.common.cpu()?, self.common.cpu()?.instruction_set_in_use()?);
        let sets = InstructionSet::available().into_iter().filter(|&set| set as u8 <= widest as u8);
        let cpus = sets.map(|set| (format!("cpu ({set})"), Device::Cpu(cpu.instruction_set(set))));
        let gpus = Device::all().into_iter().skip(1).map(|gpu| (gpu.to_string(), gpu));

        let run = |device| {
            missing::reduce(reduction.clone().device(device), false, values.clone(), present.clone())
        };
        let reference = run(Device::Cpu(cpu))?;
        let record = |name: &str, result: &Array| {
            let bytes = result.as_bytes().unwrap_or_default();
            let first = (!result.is_empty())
                .then(|| present::element(result, 0) + if result.len() > 1 { " ..." } else { "" });
            let digest = format!("{:.16x}", Sha256::digest(bytes));
            json!({"device": name, "result": first, "digest": digest, "ulps": ordinary::worst_ulps(result, &reference)})
        };
        let (mut records, mut faults) = (Vec::new(), Vec::new());
        for (name, device) in cpus.chain(gpus) {
            match run(device) {
                Ok(result) => {
                    faults.extend(
                        (result.as_bytes() != reference.as_bytes())
                            .then(|| format!("{name} gave other bits")),
                    );
                    records.push(record(&name, &result));
                }
                Err(error) => {
                    faults.extend(
                        (!matches!(error.downcast_ref(), Some(truesum::Error::Unsupported(_))))
                            .then(|| format!("{name}: {error}")),
                    );
                    records.push(
                        json!({"device": name, "result": error.to_string(), "digest": null, "ulps": null}),
                    );
                }
            }
        }
        records.extend(
            ordinary::reduce(self.op, &values, present.as_ref(), axes, &reference)?
                .map(|result| record("ordinary loop", &result)),
        );
        present::records(out, records, self.common.json)?;

        if stored.is_none() && self.op == Op::Sum && reference.item().is_ok_and(|sum: f32| sum != HARD_SUM) {
            faults.push(format!("the sum should be {HARD_SUM}"));
        }
        if !faults.is_empty() {
            bail!("{}", faults.join("; "));
        }
        Ok(())
    }
}
