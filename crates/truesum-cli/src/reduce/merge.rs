//! The `merge` command.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use truesum::{Accumulator, DType, Device};

use super::delivery::Delivery;
use super::digest::Digest;
use super::state;
use crate::options::Common;
use crate::paths::in_file;
use crate::present;

/// Join partial results that --save-state wrote
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum merge january.state february.state
  truesum merge months/*.state --save-state year.state")]
pub struct Merge {
    /// The states, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The type of the result [default: the states' own]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    /// For var, std and sem: divide by the count less this [default: the states' own]
    #[arg(long, value_name = "N")]
    ddof: Option<u64>,

    #[command(flatten)]
    delivery: Delivery,

    #[command(flatten)]
    common: Common,
}

/// All the states so far, of one kind or the other.
#[derive(Default)]
struct Merged {
    array: Option<Accumulator>,
    table: Option<Digest>,
    options: Option<(Option<DType>, Option<u64>)>,
}

impl Merge {
    fn take_in(&self, path: &Path, merged: &mut Merged) -> Result<()> {
        // Any other file, however long, is refused by its start.
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(state::MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if state::is_a_state(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        let (dtype, ddof);
        if bytes.starts_with(state::MAGIC) {
            let table = Digest::from_bytes(&bytes)?;
            (dtype, ddof) = (table.question.dtype, table.question.ddof);
            merged.table = Some(Digest::merged(merged.table.take(), table)?);
        } else {
            let array = Accumulator::from_bytes(&bytes)?;
            (dtype, ddof) = (array.result_options().0, Some(array.result_options().1));
            match &mut merged.array {
                Some(whole) => whole.merge(&array)?,
                None => merged.array = Some(array),
            }
        }
        let options = (self.dtype.or(dtype), self.ddof.or(ddof));
        if merged.array.is_some() && merged.table.is_some() {
            bail!("the state of a table cannot be merged with that of an array");
        } else if *merged.options.get_or_insert(options) != options {
            bail!("it was saved with another --dtype or --ddof than the first; give the one that you want");
        }
        Ok(())
    }

    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        self.delivery.check(&self.files)?;
        self.common.chosen_device(None)?;
        let mut merged = Merged::default();
        for path in &self.files {
            self.take_in(path, &mut merged).map_err(in_file(path))?;
        }
        self.delivery.check_kind(merged.table.is_some())?;
        let (dtype, ddof) = merged.options.unwrap_or_default();
        if let Some(mut table) = merged.table {
            (table.question.dtype, table.question.ddof) = (dtype, ddof);
            table.question.check()?;
            self.delivery.deliver_table(table, &[], self.common.json, out)?;
        } else if let Some(array) = merged.array {
            let array = dtype.into_iter().fold(array.ddof(ddof.unwrap_or_default()), Accumulator::dtype);
            if let Some(result) = self.delivery.result_of(&array)? {
                let (name, output) = (array.statistic().name(), self.delivery.output.as_deref());
                present::result(out, name, &Device::CPU, &result, output, self.common.json)?;
            }
        }
        Ok(())
    }
}
