//! `reduce` on tables.

use std::io::Write;

use anyhow::{Result, bail};
use truesum::Statistic;
use truesum_frames::Operation;
use truesum_io::Input;

use super::Reduce;
use super::parts::{digest_of, parts_of};
use super::question::Question;
use crate::options::first_given;
use crate::tables::RowFlags;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    rows: RowFlags,

    /// Take each number in text as the decimal that was typed, so that 0.10 + 0.20 is 0.30 [default: the nearest f64]
    #[arg(long, help_heading = "Tables")]
    exact_decimals: bool,
}

impl Flags {
    pub fn first_given(&self) -> Option<&'static str> {
        self.rows.first_given().or(self.exact_decimals.then_some("--exact-decimals"))
    }
}

impl Reduce {
    fn question(&self) -> Result<Question> {
        let (quantiles, mut operations) = (self.quantiles.operations(), Vec::new());
        for name in &self.ops.0 {
            operations.extend(if name == "quantile" { quantiles.clone() } else { vec![name.parse()?] });
        }
        let usual_ddof = |only: Statistic| only.definition().usual_ddof();
        let question = Question {
            skip_nan: self.skip_nan,
            ddof: self.ddof.or(operations[0].statistic().filter(|_| operations.len() == 1).map(usual_ddof)),
            dtype: self.dtype,
            by: self.tables.rows.selection().keys,
            has_weights: self.with.is_some(),
            operations,
        };
        question.check().map(|()| question)
    }

    /// The first file is open, unless it is a folder.
    pub(super) fn reduce_tables(&self, first: Option<Input>, out: &mut dyn Write) -> Result<()> {
        let for_arrays = [
            ("--coarsen", self.coarsen.is_some()),
            ("--initial", self.initial.is_some()),
            ("--with-array", self.with_array.is_some()),
            ("--where", self.mask.is_some() || self.mask_array.is_some()),
            ("--axis", self.axis.is_some()),
            ("--keepdims", self.keepdims),
            ("--device", !self.device.eq_ignore_ascii_case("cpu")),
        ];
        if let Some(flag) = first_given(for_arrays) {
            bail!(
                "{} is a table, and {flag} is for arrays",
                first.as_ref().map_or(&*self.files[0], Input::path).display()
            );
        }
        self.common.chosen_device(None)?;
        let (question, flags, mut selection) = (self.question()?, &self.tables, self.tables.rows.selection());
        if self.delivery.save_state.is_some()
            && question.operations.iter().any(|each| each.statistic().is_none())
        {
            bail!("a median or a quantile needs every value, and so has no state for --save-state");
        }
        selection.weights =
            self.with.as_ref().map(|name| name.to_string_lossy().replace("\\,", ",").trim().into());
        selection.takes_text = question.operations == [Operation::COUNT];
        selection.takes_times = question.operations.iter().all(|each| each.takes_times());
        selection.has_exact_decimals = flags.exact_decimals && !selection.takes_text;
        let (digest, files) = digest_of(&parts_of(&self.files)?, first, question, &selection)?;
        self.delivery.deliver_table(digest, &files, self.common.json, out)
    }
}
