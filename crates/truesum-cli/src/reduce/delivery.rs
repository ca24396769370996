//! Where the results of `reduce` and `merge` go.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::Value;
use truesum::{Accumulator, Array};
use truesum_io::write_whole;

use super::alike;
use super::digest::Digest;
use super::heading::Heading;
use super::report::Report;
use super::state::is_a_state;
use crate::paths::{check_distinct, check_output, check_output_as, extension, is_within, start_of};
use crate::present;
use crate::stdout::is_unread;
use crate::tables::note;

const PARQUET: [&str; 2] = ["parquet", "pq"];

#[derive(clap::Args)]
pub struct Delivery {
    /// Write the result here, and do not print it: .npy for an array, and CSV or .parquet for a table
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// Write the exact partial result here, for `truesum merge`, and do not print it
    #[arg(long, value_name = "OUT.state")]
    pub save_state: Option<PathBuf>,
}

impl Delivery {
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.output
            .iter()
            .zip(&self.save_state)
            .try_for_each(|(output, state)| check_distinct(output, state))?;
        self.output.iter().try_for_each(|path| check_output(path, &[], inputs))?;
        for (output, folder) in
            self.output.iter().flat_map(|output| inputs.iter().map(move |input| (output, input)))
        {
            if folder.is_dir() && is_within(output, folder) {
                let (output, folder) = (output.display(), folder.display());
                bail!(
                    "{output} is in {folder}, and would be taken for one of its parts; give the output another place"
                );
            }
        }
        let Some(path) = &self.save_state else { return Ok(()) };
        check_output_as(path, "a state", &["state"], inputs)?;
        // With the state's name forgotten, the first input's is taken for it.
        if path.is_file() && start_of(path).is_ok_and(|start| !start.is_empty() && !is_a_state(&start)) {
            bail!("{} is not a state, and would be lost; give --save-state another name", path.display());
        }
        Ok(())
    }

    /// Once it is known which the result is.
    pub fn check_kind(&self, is_table: bool) -> Result<()> {
        let (what, own) = if is_table {
            ("a table's result", &["csv", "txt", PARQUET[0], PARQUET[1]][..])
        } else {
            ("an array's result", &["npy"][..])
        };
        self.output.iter().try_for_each(|path| truesum_io::check_name(path, what, own))?;
        Ok(self.parquet().into_iter().try_for_each(|path| truesum_io::check_writes_parquet(path))?)
    }

    fn parquet(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| PARQUET.contains(&extension(path).as_str()))
    }

    /// Saves any state, and says whether the result is wanted too.
    fn save(&self, bytes: impl FnOnce() -> Result<Vec<u8>>) -> Result<bool> {
        let Some(path) = &self.save_state else { return Ok(true) };
        let bytes = bytes()?;
        write_whole(path, |file| file.write_all(&bytes))?;
        Ok(self.output.is_some())
    }

    pub fn result_of(&self, accumulator: &Accumulator) -> Result<Option<Array>> {
        Ok(self.save(|| Ok(accumulator.to_bytes()?))?.then(|| accumulator.result()).transpose()?)
    }

    /// `files` says how each was read.
    pub fn deliver_table(
        &self,
        mut digest: Digest,
        files: &[Value],
        is_json: bool,
        out: &mut dyn Write,
    ) -> Result<()> {
        for Heading { name, empty, unit, .. } in &digest.headings {
            if *empty > 0 && !is_json {
                note(format_args!("{name:?}: skipped {empty} empty of {} cells", digest.rows));
            }
            unit.iter().for_each(|unit| note(format_args!("{name:?}: its cells are {unit}")));
        }
        let state = self.save_state.as_ref().map(|_| digest.saved()).transpose()?;
        // A state may be wanted of totals that their type could not hold.
        let is_reported = state.is_none() || self.output.is_some();
        let outcome = if is_reported { digest.finish()? } else { digest.summary(true)?.1.finish_keys()? };
        alike::warn_of_keys(&digest.question.by, &outcome)?;
        if !self.save(|| Ok(state.unwrap_or_default()))? {
            return Ok(());
        }
        let report = Report::of(&digest, &outcome);
        if let Some(path) = self.parquet() {
            report.write_parquet(path)?;
        } else if let Some(path) = &self.output {
            write_whole(path, |file| report.write_csv(file, || true))?;
        }
        if is_json && self.output.is_none() {
            report.check_names("JSON")?;
        }
        match (is_json, &self.output) {
            (true, _) => report.write_json(out, files, self.output.is_none())?,
            (_, Some(_)) => {}
            _ if let Some(result) = report.only_result() => writeln!(out, "{result}")?,
            _ if io::stdout().is_terminal() => present::rows(out, report.rows())?,
            _ => report.write_csv(out, || !is_unread())?,
        }
        Ok(())
    }
}
