mod alike;
mod arrays;
mod collector;
mod companions;
mod delivery;
mod digest;
mod heading;
mod merge;
mod parts;
mod quantiles;
mod question;
mod report;
mod state;
mod tables;

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use delivery::Delivery;
pub use merge::Merge;
use truesum::{DType, Op, Scalar};

use crate::dimensions::Axes;
use crate::options::{Common, Numbers, Source, first_given};

/// Reduce arrays (.npy, .npz, safetensors, MATLAB, NetCDF, HDF5, raw) or tables (CSV, TSV, Parquet, folders of those)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum reduce mean images.npy --axis 1,2
  truesum reduce norm2 model.safetensors --array lm_head.weight --dtype f64 --device cuda
  truesum reduce average prices.npy --with volumes.npy --axis 0 -o averages.npy
  truesum reduce quantile images.npy --axis 0 --q 0.05,0.95 -o range.npy
  truesum reduce mean sales.csv --column price --by region
  truesum reduce sum,mean,std trades/ --column price --by region,year -o totals.parquet
  truesum reduce average sales.csv.gz --column price --weights units --by region --exact-decimals
  truesum reduce var january/*.parquet --column price,volume --by region,day --save-state january.state")]
pub struct Reduce {
    /// The operation, or for a table several, such as sum,mean
    #[arg(value_name = "OP", value_parser = Operations(Vec::new()), ignore_case = true)]
    ops: Operations,

    /// The file, a folder of a table's parts, or - for standard input. Several are reduced as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    source: Source,

    /// The axes to reduce, such as 1,2 or -1, or in NetCDF time or lat,lon [default: all]
    #[arg(long, visible_alias = "axes", value_name = "AXES", allow_hyphen_values = true)]
    axis: Option<Axes>,

    /// Keep each reduced axis, with a length of one
    #[arg(long)]
    keepdims: bool,

    /// Reduce tiles, to a coarser grid of this shape
    #[arg(long, value_name = "SHAPE", conflicts_with_all = ["axis", "keepdims"])]
    coarsen: Option<Numbers<usize>>,

    /// The type of the result, such as f64; the input is never cast first
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    /// Leave NaNs out
    #[arg(long)]
    skip_nan: bool,

    /// For var, std and sem: divide by the count less this. For sem it is 1 unless given [default: 0]
    #[arg(long, value_name = "N")]
    ddof: Option<u64>,

    /// For min and max: one more element of every output
    #[arg(long, value_name = "X", value_parser = scalar, allow_hyphen_values = true)]
    initial: Option<Scalar>,

    #[command(flatten)]
    quantiles: quantiles::Flags,

    /// For dot, the file of the other array; for average, of the weights. In a table, that column
    #[arg(long, visible_alias = "weights", value_name = "FILE")]
    with: Option<PathBuf>,

    /// That array's name; in the first file, unless --with gives another
    #[arg(long, visible_alias = "weights-array", value_name = "NAME")]
    with_array: Option<String>,

    /// The file of a mask of bool: only elements where it is true are taken
    #[arg(long = "where", value_name = "FILE")]
    mask: Option<PathBuf>,

    /// The mask's name; in the first file, unless --where gives another
    #[arg(long = "where-array", value_name = "NAME")]
    mask_array: Option<String>,

    /// cpu, cuda[:N], opencl[:N] or webgpu[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    #[command(flatten)]
    tables: tables::Flags,

    #[command(flatten)]
    delivery: Delivery,

    #[command(flatten)]
    common: Common,
}

fn operation_names() -> impl Iterator<Item = PossibleValue> {
    Op::ALL.iter().map(|op| PossibleValue::new(op.name()).alias(op.name().replace('_', "-")))
}

/// Names with commas between them. It is its own parser.
#[derive(Clone)]
struct Operations(Vec<String>);

fn all_names() -> impl Iterator<Item = PossibleValue> {
    operation_names().chain(["count", "median", "quantile"].map(Into::into))
}

impl TypedValueParser for Operations {
    type Value = Operations;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<Operations, clap::Error> {
        let name =
            |name: &str| PossibleValuesParser::new(all_names()).parse_ref(command, arg, name.trim().as_ref());
        text.to_string_lossy().to_lowercase().split(',').map(name).collect::<Result<_, _>>().map(Operations)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(all_names()))
    }
}

pub fn operations() -> impl TypedValueParser<Value = Op> {
    PossibleValuesParser::new(operation_names()).try_map(|name| name.parse::<Op>())
}

fn scalar(text: &str) -> Result<Scalar, std::num::ParseFloatError> {
    (text.parse().map(Scalar::Int).or_else(|_| text.parse().map(Scalar::UInt)))
        .or_else(|_| text.parse().map(Scalar::Float))
}

impl Reduce {
    pub fn run(mut self, out: &mut dyn Write) -> Result<()> {
        self.quantiles.check(&self.ops.0)?;
        // For a table, `--with` names a column.
        let companions = self.with.iter().chain(&self.mask).filter(|path| path.is_file());
        self.delivery.check(&Vec::from_iter(self.files.iter().chain(companions).cloned()))?;
        let first = match &self.files[0] {
            folder if folder != "-" && folder.is_dir() => {
                self.source.check_none_for_folder(folder).map(|()| Err(None))?
            }
            file => self.source.open_either(file)?.map_err(Some),
        };
        self.delivery.check_kind(first.is_err())?;
        match first {
            Ok(array) => {
                self.axis.iter_mut().try_for_each(|axes| axes.find_in(&array, &self.files[0]))?;
                self.reduce_arrays(array, out)
            }
            Err(table) => self.reduce_tables(table, out),
        }
    }

    /// The first flag that is given of those that only a plain reduction of one array has.
    fn plain_flag(&self) -> Option<&'static str> {
        first_given([
            ("--coarsen", self.coarsen.is_some()),
            ("--initial", self.initial.is_some()),
            ("--with", self.with.is_some() || self.with_array.is_some()),
            ("--where", self.mask.is_some() || self.mask_array.is_some()),
        ])
    }
}
