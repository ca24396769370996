//! Running totals and moving windows, of arrays and of tables.

mod arrays;
mod output;
mod plot;
mod rows;
mod tables;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;
use truesum::{Array, DType, Device, Op, Rolling, RunningColumn, View};

use crate::dimensions::Axes;
use crate::options::{Common, Source, count};
use crate::paths::{check_distinct, check_output};
use crate::tables::RowFlags;

const OPERATIONS: [&str; 10] = ["sum", "prod", "mean", "var", "std", "sem", "min", "max", "count", "median"];

/// Find running totals or moving windows, with a result for each element of an array or row of a table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum scan sum images.npy --axis 0 -o totals.npy
  truesum scan std prices.csv --column close --window 30 --by ticker --keep day
  truesum scan mean prices.csv --column close --window 5 --by ticker -o means.csv --plot means.svg")]
pub struct Scan {
    /// The operation; count and median need a window, and prod cannot have one
    #[arg(value_parser = PossibleValuesParser::new(OPERATIONS), ignore_case = true)]
    op: String,

    /// The file, or - for standard input. Several tables are scanned as one, in this order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    source: Source,

    /// An array's axis, by its number or its NetCDF name [default: the last for a window, and otherwise all elements in C order]
    #[arg(long, value_name = "AXIS", allow_hyphen_values = true)]
    axis: Option<Axes>,

    /// Cover only the last N elements or rows [default: all so far]
    #[arg(long, value_name = "N", value_parser = count::<usize>, allow_hyphen_values = true)]
    window: Option<usize>,

    /// A window with fewer numbers than this gives NaN [default: its length]
    #[arg(long, value_name = "N", value_parser = count::<usize>, requires = "window")]
    min_count: Option<usize>,

    /// For an array: put each result in the middle of its window
    #[arg(long, visible_alias = "centre", requires = "window")]
    center: bool,

    /// For an array: cover each element and those after it
    #[arg(long, conflicts_with = "window")]
    reverse: bool,

    /// The type of the results, such as f64; the input is never cast first
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    /// Leave NaNs out
    #[arg(long)]
    skip_nan: bool,

    /// For var, std and sem: divide by the count less this. For sem it is 1 unless given [default: 0]
    #[arg(long, value_name = "N")]
    ddof: Option<u64>,

    /// For an array: cpu, cuda[:N] or opencl[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    #[command(flatten)]
    rows: RowFlags,

    /// More columns to copy beside the results, such as a date
    #[arg(long, value_name = "NAME", help_heading = "Tables")]
    keep: Vec<String>,

    /// Write the results here, and do not print them: .npy for an array, and CSV for a table
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Draw the results here too
    #[arg(long, value_name = "OUT.svg|png")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

enum Request {
    Scan(truesum::Scan),
    Rolling(Rolling),
}

/// Applies what a scan and a window both have.
macro_rules! each {
    ($request:expr, $either:ident => $body:expr) => {
        match $request {
            Request::Scan($either) => $body,
            Request::Rolling($either) => $body,
        }
    };
}

impl Request {
    fn run(
        self,
        values: View<'_>,
        axis: Option<isize>,
        skip_nan: bool,
        device: Device,
    ) -> truesum::Result<Array> {
        each!(self, either => axis.into_iter().fold(either, |either, axis| either.axis(axis)).skip_nan(skip_nan).device(device).run(values))
    }

    fn for_column(&self) -> truesum::Result<RunningColumn> {
        each!(self, either => either.for_column())
    }
}

impl Scan {
    pub fn run(mut self, out: &mut dyn Write) -> Result<()> {
        self.op.make_ascii_lowercase();
        let request = self.request()?;
        self.output.iter().try_for_each(|path| check_output(path, &[], &self.files))?;
        if let Some(path) = &self.plot {
            plot::check_is_built()?;
            self.output.iter().try_for_each(|output| check_distinct(output, path))?;
            check_output(path, truesum_io::PLOT_EXTENSIONS, &self.files)?;
        }
        if let Some(folder) = self.files.iter().find(|path| *path != "-" && path.is_dir()) {
            bail!(
                "{} is a folder, whose rows have no order; give its files in their order",
                folder.display()
            );
        }
        match self.source.open_either(&self.files[0])? {
            Ok(array) => self.scan_array(request, &array, out),
            Err(table) => self.scan_tables(&request, table, out),
        }
    }

    fn request(&self) -> Result<Request> {
        macro_rules! with_options {
            ($either:expr) => {{
                let either = self
                    .ddof
                    .into_iter()
                    .fold($either.skip_nan(self.skip_nan), |either, ddof| either.ddof(ddof));
                self.dtype.into_iter().fold(either, |either, dtype| either.dtype(dtype))
            }};
        }
        Ok(match (self.window, self.op.parse::<Op>()) {
            (Some(window), _) => {
                let rolling = Rolling::named(&self.op, window)?.center(self.center);
                Request::Rolling(with_options!(self.min_count.into_iter().fold(rolling, Rolling::min_count)))
            }
            (None, Ok(op)) => Request::Scan(with_options!(truesum::Scan::new(op).reverse(self.reverse))),
            (None, Err(_)) => bail!("a scan has a {} only with --window", self.op),
        })
    }

    /// What the results are, for a plot's axis.
    fn title(&self) -> String {
        self.window.map_or(format!("running {}", self.op), |window| format!("moving {} of {window}", self.op))
    }
}
