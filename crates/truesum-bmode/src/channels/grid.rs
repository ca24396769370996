//! The points of an image.

use std::borrow::Cow;

use truesum::{DType, Device, Result, View, refuse};

/// Where the pixels of an image lie, in metres.
#[derive(Debug, Clone)]
pub struct Grid<'a> {
    pub(crate) x: Cow<'a, [f64]>,
    pub(crate) z: Cow<'a, [f64]>,
    pub(crate) are_axes: bool,
    shape: [usize; 2],
}

impl<'a> Grid<'a> {
    /// One-dimensional `x` and `z` are the axes of an image (depth, lateral). Two-dimensional ones, of one shape, are
    /// any points.
    pub fn new(x: impl Into<View<'a>>, z: impl Into<View<'a>>) -> Result<Grid<'a>> {
        let (x, z) = (x.into(), z.into());
        let (shape, are_axes) = match (x.shape(), z.shape()) {
            (&[columns], &[rows]) => ([rows, columns], true),
            (&[rows, columns], other) if other == x.shape() => ([rows, columns], false),
            (x, z) => refuse!(
                Invalid,
                "x and z are two axes, or two-dimensional arrays of one shape; their shapes are {x:?} and {z:?}"
            ),
        };
        Ok(Grid { x: coordinates(&x, "x")?, z: coordinates(&z, "z")?, are_axes, shape })
    }

    /// An image's rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub(crate) fn pixels(&self) -> usize {
        self.shape[0].saturating_mul(self.shape[1])
    }

    #[inline(always)]
    pub(crate) fn point(&self, pixel: usize) -> [f64; 2] {
        let [column, row] =
            if self.are_axes { [pixel % self.shape[1], pixel / self.shape[1]] } else { [pixel; 2] };
        [self.x[column], self.z[row]]
    }

    /// The least and the greatest x, and z.
    pub(crate) fn bounds(&self) -> [[f64; 2]; 2] {
        let widen = |[least, most]: [f64; 2], &at: &f64| [least.min(at), most.max(at)];
        [&self.x, &self.z].map(|axis| axis.iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen))
    }
}

fn coordinates<'a>(view: &View<'a>, name: &str) -> Result<Cow<'a, [f64]>> {
    let bytes = view.as_bytes().filter(|_| view.dtype() == DType::F64);
    let values = match bytes.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok()) {
        Some(in_place) => Cow::Borrowed(in_place),
        None => Cow::Owned(view.cast(DType::F64, &Device::CPU)?.to_vec::<f64>()?),
    };
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) => refuse!(Invalid, "{name} must be finite, and holds {value}"),
        None => Ok(values),
    }
}
