//! A model from flags, from a TOML file, or from both.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Deserializer};
use truesum::{Array, DType, Device, Op, Reduction, View};
use truesum_io::{Grid, Stated};
use truesum_lattice::{Model, Terms};

use crate::options::Numbers;
use crate::paths::{extension, in_file};
use crate::present::warn;
use crate::settings;
use crate::tables::{TextFlags, report};

/// A TOML file has these keys too.
#[derive(clap::Args, Deserialize, Default, PartialEq)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Model (with none of these, the classic 5 x 5)")]
pub struct Description {
    /// A TOML file of the settings below; flags override it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    model: Option<PathBuf>,

    /// The side, or the rows and columns, such as 32 or 32x48 [default: that of the boards, field or pins]
    #[arg(long = "size", visible_alias = "shape", value_name = "SIZE")]
    #[serde(alias = "size")]
    shape: Option<Numbers<usize>>,

    /// left-right, top-bottom, transpose, half-turn or quarter-turn; several, with commas
    #[arg(long = "mirror", visible_alias = "mirrors", value_name = "MIRROR", value_delimiter = ',')]
    #[serde(alias = "mirror", default, deserialize_with = "names")]
    mirrors: Option<Vec<String>>,

    /// The weight of each pair of mirror cells [default: 1]
    #[arg(long, value_name = "W")]
    symmetry_weight: Option<f64>,

    /// How many cells are on
    #[arg(long = "count", visible_alias = "count-target", value_name = "N")]
    #[serde(alias = "count")]
    count_target: Option<f64>,

    /// [default: 0.2 with --count]
    #[arg(long, value_name = "W")]
    count_weight: Option<f64>,

    /// The value of the center cell
    #[arg(long = "center", visible_alias = "center-target", value_name = "X")]
    #[serde(alias = "center")]
    center_target: Option<f64>,

    /// [default: 1 with --center]
    #[arg(long, value_name = "W")]
    center_weight: Option<f64>,

    /// The weight of x (1 - x), which drives cells to 0 or 1
    #[arg(long = "binarize", visible_alias = "binarize-weight", value_name = "W")]
    #[serde(alias = "binarize")]
    binarize_weight: Option<f64>,

    /// The weight of each pair of neighbours; 2 is the Ising model with J = 1
    #[arg(long, value_name = "W")]
    coupling: Option<f64>,

    /// The edges wrap
    #[arg(long)]
    #[serde(default)]
    periodic: bool,

    /// Each cell's own weight, from .npy, CSV or PNG
    #[arg(long, value_name = "FILE")]
    field: Option<PathBuf>,

    /// Cells to hold at a value, from .npy (NaN is free), CSV (blank is free) or PNG (grey or clear is free)
    #[arg(long, value_name = "FILE")]
    pins: Option<PathBuf>,
}

fn is_text(path: &Path) -> bool {
    matches!(extension(path).as_str(), "csv" | "tsv" | "txt" | "dat" | "gz")
}

/// A board, a batch of them, a field or pins.
fn read_grid(path: &Path, kind: Grid, stated: Stated) -> Result<Array> {
    Ok(match extension(path).as_str() {
        "png" if kind == Grid::SharesWithGaps => {
            let levels = truesum_io::read_png(path)?;
            let pin = |&level: &f32| if (0.1..0.9).contains(&level) { f32::NAN } else { level.round() };
            View::from(&levels.as_slice()?.iter().map(pin).collect::<Vec<_>>())
                .reshape(levels.shape())?
                .to_device(&Device::CPU)?
        }
        "png" => truesum_io::read_png(path)?,
        _ if is_text(path) => {
            let (grid, findings) = truesum_io::read_grid(path, kind, stated).map_err(in_file(path))?;
            report(path, &findings);
            grid
        }
        _ => truesum_io::read_array(path, None)?.view().to_device(&Device::CPU)?,
    })
}

pub fn read_boards(path: &Path, text: &TextFlags) -> Result<Array> {
    let boards = read_grid(path, Grid::Shares, text.stated())?;
    let extreme = |op| Reduction::new(op).skip_nan(true).dtype(DType::F64).run(&boards)?.item::<f64>();
    if let [Ok(least), Ok(greatest)] = [Op::Min, Op::Max].map(extreme)
        && (least < 0.0 || greatest > 1.0)
    {
        warn(format_args!(
            "{}: its cells are from {least} to {greatest}, and a board's from 0 to 1",
            path.display()
        ));
    }
    Ok(boards)
}

/// In a model file, a list of names or the text of their flag.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(Some(text.split(',').map(|name| name.trim().into()).collect())),
        list => list.try_into().map(Some).map_err(serde::de::Error::custom),
    }
}

impl Description {
    fn over(self, base: Description) -> Description {
        Description {
            model: self.model,
            shape: self.shape.or(base.shape),
            mirrors: self.mirrors.or(base.mirrors),
            symmetry_weight: self.symmetry_weight.or(base.symmetry_weight),
            count_target: self.count_target.or(base.count_target),
            count_weight: self.count_weight.or(base.count_weight),
            center_target: self.center_target.or(base.center_target),
            center_weight: self.center_weight.or(base.center_weight),
            binarize_weight: self.binarize_weight.or(base.binarize_weight),
            coupling: self.coupling.or(base.coupling),
            periodic: self.periodic || base.periodic,
            field: self.field.or(base.field),
            pins: self.pins.or(base.pins),
        }
    }

    /// The model, and the files that it and the boards were read from.
    pub fn build(self, boards: Option<(&Array, &Path)>, text: &TextFlags) -> Result<(Model, Vec<PathBuf>)> {
        let (model, mut inputs) = self.model(boards.map(|(boards, _)| boards), text.stated())?;
        inputs.extend(boards.map(|(_, path)| path.into()));
        text.check_used(inputs.iter().any(|path| is_text(path)))?;
        Ok((model, inputs))
    }

    fn model(mut self, boards: Option<&Array>, stated: Stated) -> Result<(Model, Vec<PathBuf>)> {
        if self == Description::default() {
            if let Some([rows, columns]) =
                boards.and_then(|boards| boards.shape().last_chunk()).filter(|&shape| *shape != [5, 5])
            {
                bail!(
                    "no model is given, and the classic one is 5 x 5, not {rows} x {columns}; give its terms, such as --mirror or --coupling"
                );
            }
            return Ok((Model::classic(), Vec::new()));
        } else if let Some(path) = &self.model {
            let mut base: Description = settings::read(path)?;
            [&mut base.field, &mut base.pins]
                .into_iter()
                .flatten()
                .for_each(|named| *named = settings::beside(path, named));
            self = self.over(base);
        }
        let read = |path: &Option<PathBuf>, kind| {
            path.as_deref().map(|path| read_grid(path, kind, stated)).transpose()
        };
        let (field, pins) = (read(&self.field, Grid::Numbers)?, read(&self.pins, Grid::SharesWithGaps)?);
        let shown = || {
            [field.as_ref(), pins.as_ref(), boards]
                .into_iter()
                .flatten()
                .find_map(|array| array.shape().last_chunk().copied())
        };
        let shape = match self.shape.as_ref().map(|shape| &shape.0[..]) {
            None => shown().context("the board needs a --size")?,
            Some(&[side]) => [side; 2],
            Some(&[rows, columns]) => [rows, columns],
            Some(other) => bail!("a size is a side, or rows and columns, not {other:?}"),
        };

        if let Some(path) = self.pins.as_ref().filter(|path| is_text(path) && shape[0] != shape[1])
            && self.shape.is_none()
            && field.is_none()
            && boards.is_none()
        {
            let [rows, columns] = shape;
            warn(format_args!(
                "{}: with its empty cells, which are free, it makes a board of {rows} x {columns}; if that is meant, add --size {rows}x{columns}",
                path.display()
            ));
        }

        let mut terms = Terms::default();
        terms.mirrors = self.mirrors.iter().flatten().map(|name| name.parse()).collect::<Result<_, _>>()?;
        terms.symmetry_weight = self.symmetry_weight.unwrap_or(terms.symmetry_weight);
        terms.set_count(self.count_target, self.count_weight);
        terms.set_center(self.center_target, self.center_weight);
        (terms.binarize_weight, terms.coupling, terms.periodic) =
            (self.binarize_weight.unwrap_or_default(), self.coupling.unwrap_or_default(), self.periodic);
        let mut model = Model::new(shape, terms)?;
        if let Some((field, path)) = field.zip(self.field.as_ref()) {
            model = model.with_field(&field).map_err(in_file(path))?;
        }
        if let Some((pins, path)) = pins.zip(self.pins.as_ref()) {
            model = model.with_pins(&pins).map_err(in_file(path))?;
        }
        Ok((model, [self.model, self.field, self.pins].into_iter().flatten().collect()))
    }
}
