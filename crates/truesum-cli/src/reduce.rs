use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use truesum::{DType, Op, Reduction, Scalar};

use crate::options::{Common, Numbers, Source, open};
use crate::present;

/// Reduce an array in a .npy, .npz, safetensors, MATLAB, HDF5 or raw file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum reduce mean images.npy --axis 1,2
  truesum reduce norm2 model.safetensors --array lm_head.weight --dtype f64 --device cuda
  truesum reduce average prices.npy --with volumes.npy --axis 0 -o averages.npy")]
pub struct Reduce {
    /// The operation
    #[arg(value_parser = operations(), ignore_case = true)]
    op: Op,

    /// The file
    file: PathBuf,

    #[command(flatten)]
    source: Source,

    /// The axes to reduce, such as 1,2 or -1 [default: all]
    #[arg(long, visible_alias = "axes", value_name = "AXES", allow_hyphen_values = true)]
    axis: Option<Numbers<isize>>,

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

    /// For var and std: divide by the count less this
    #[arg(long, value_name = "N", default_value_t = 0)]
    ddof: u64,

    /// For min and max: one more element of every output
    #[arg(long, value_name = "X", value_parser = scalar, allow_hyphen_values = true)]
    initial: Option<Scalar>,

    /// For dot, the file of the other array; for average, of the weights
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
    #[allow(rustdoc::broken_intra_doc_links)]
    device: String,

    /// Write the result to this .npy file, and do not print it
    #[arg(short, long, value_name = "OUT.npy")]
    output: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

pub fn operations() -> impl TypedValueParser<Value = Op> {
    let value = |op: &Op| PossibleValue::new(op.name()).alias(op.name().replace('_', "-"));
    PossibleValuesParser::new(Op::ALL.iter().map(value)).try_map(|name| name.parse::<Op>())
}

fn scalar(text: &str) -> Result<Scalar, std::num::ParseFloatError> {
    (text.parse().map(Scalar::Int).or_else(|_| text.parse().map(Scalar::UInt)))
        .or_else(|_| text.parse().map(Scalar::Float))
}

impl Reduce {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let companion = |file: &Option<PathBuf>, name: &Option<String>, flag| {
            (file.is_some() || name.is_some())
                .then(|| open(file.as_ref().unwrap_or(&self.file), name.as_deref(), flag))
                .transpose()
        };
        let values = self.source.open(&self.file)?;
        let second = companion(&self.with, &self.with_array, "--with-array")?;
        let mask = companion(&self.mask, &self.mask_array, "--where-array")?;
        if self.op == Op::Dot && second.is_none() {
            bail!("dot needs a second array; give it with --with FILE or --with-array NAME");
        }
        let device = self.common.device(&self.device)?;

        let mut reduction = Reduction::new(self.op).device(device.clone());
        reduction = reduction.keepdims(self.keepdims).skip_nan(self.skip_nan).ddof(self.ddof);
        reduction = self.axis.iter().fold(reduction, |reduction, axes| reduction.axes(&axes.0));
        reduction = self.coarsen.iter().fold(reduction, |reduction, shape| reduction.coarsen(&shape.0));
        reduction = self.dtype.into_iter().fold(reduction, Reduction::dtype);
        reduction = self.initial.into_iter().fold(reduction, Reduction::initial);
        reduction = second.iter().map(|array| array.view()).fold(reduction, Reduction::with);
        reduction = mask.iter().map(|array| array.view()).fold(reduction, Reduction::mask);
        let result = reduction.run(values.view())?;

        if let Some(path) = &self.output {
            truesum_io::write_npy(path, &result)?;
        }
        if self.common.json {
            let (op, dtype, shape) = (self.op, result.dtype(), result.shape());
            write!(out, r#"{{"op":"{op}","device":"{device}","dtype":"{dtype}","shape":{shape:?}"#)?;
            if self.output.is_none() {
                write!(out, r#","result":"#)?;
                present::json_array(out, &result, shape, 0)?;
            }
            writeln!(out, "}}")?;
        } else if self.output.is_none() {
            present::array(out, &result)?;
        }
        Ok(())
    }
}
