use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use truesum::{DType, View};
use truesum_io::{Input, Values};

use crate::options::{Common, array_in};
use crate::paths::{check_output_as, in_file};
use crate::present;

/// Multiply two matrices, or stacks of them, and round each entry once
#[derive(clap::Args)]
#[command(after_help = "Examples:
  truesum matmul a.npy b.npy -o product.npy
  truesum matmul a.npy b.npy --bias bias.npy --dtype f64 --device cuda -o product.npy")]
pub struct Matmul {
    /// The file of the first factor (.npy, .npz, safetensors, MATLAB, NetCDF or HDF5)
    a: PathBuf,

    /// The file of the second factor
    b: PathBuf,

    /// The file of an array that is added before the rounding; it broadcasts to the result
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,

    /// The first factor's name, in a file with several arrays
    #[arg(long, value_name = "NAME")]
    a_array: Option<String>,

    /// The second factor's name
    #[arg(long, value_name = "NAME")]
    b_array: Option<String>,

    /// The bias's name; in the second factor's file, unless --bias gives another
    #[arg(long, value_name = "NAME")]
    bias_array: Option<String>,

    /// Swap the first factor's last two axes
    #[arg(long)]
    transpose_a: bool,

    /// Swap the second factor's last two axes, as for the weights of a linear layer
    #[arg(long)]
    transpose_b: bool,

    /// The type of the result, such as f64; the factors are never cast first
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    /// cpu, cuda[:N], opencl[:N] or webgpu[:N]
    #[arg(long, value_name = "DEVICE", default_value = "cpu")]
    device: String,

    /// Write the result here, and do not print it
    #[arg(short, long, value_name = "OUT.npy")]
    output: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

/// `flag` is the one that names the array.
fn read(path: &Path, name: Option<&str>, flag: &str) -> Result<Values> {
    let input = Input::open(path)?;
    if input.is_table() {
        bail!("{} holds a table, and matmul takes arrays; save the matrix as .npy", path.display());
    }
    let array = array_in(input, name, flag, false)?;
    let values = array.values().map_err(in_file(path))?;
    match values.missing() {
        0 => Ok(values),
        count => bail!("{} has {count} missing values, and a matrix product cannot skip any", path.display()),
    }
}

fn oriented(values: &Values, is_transposed: bool) -> Result<View<'_>> {
    match values.view().shape().len() {
        rank @ 2.. if is_transposed => Ok(values.view().move_axis(rank - 1, rank - 2)?),
        _ => Ok(values.view()),
    }
}

impl Matmul {
    pub fn run(self, out: &mut dyn Write) -> Result<()> {
        let bias_path = self.bias.as_ref().or(self.bias_array.as_ref().map(|_| &self.b));
        let inputs = Vec::from_iter([&self.a, &self.b].into_iter().chain(bias_path).cloned());
        self.output
            .iter()
            .try_for_each(|path| check_output_as(path, "a matrix product", &["npy"], &inputs))?;
        let device = self.common.device(&self.device)?;
        let (a, b) = (
            read(&self.a, self.a_array.as_deref(), "--a-array")?,
            read(&self.b, self.b_array.as_deref(), "--b-array")?,
        );
        let bias =
            bias_path.map(|path| read(path, self.bias_array.as_deref(), "--bias-array")).transpose()?;

        let product = bias
            .iter()
            .map(Values::view)
            .fold(truesum::Matmul::new().device(device.clone()), truesum::Matmul::bias);
        let product = self.dtype.into_iter().fold(product, truesum::Matmul::dtype);
        let result = product.run(oriented(&a, self.transpose_a)?, oriented(&b, self.transpose_b)?)?;
        present::result(out, "matmul", &device, &result, self.output.as_deref(), self.common.json)
    }
}
