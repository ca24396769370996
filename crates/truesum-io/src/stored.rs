//! An array as it lies in a file of any format.

use std::ops::Range;

use truesum::{DType, View};

use crate::bytes::Bytes;
use crate::netcdf::Conventions;
use crate::{Cause, reject};

/// What a header says of an array, and where in the file its elements are.
#[derive(Clone)]
pub(crate) struct Description {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    pub big_endian: bool,
    pub data: Range<usize>,
}

/// An array in a file. The file is mapped, not read. What is compressed, or comes from a pipe, is first
/// unpacked: into a temporary file, if it is large.
#[derive(Clone)]
pub struct StoredArray {
    bytes: Bytes,
    description: Description,
    /// The bytes from one index of the first axis to the next, where other data lies between.
    row_stride: Option<usize>,
    from_matlab: bool,
    from_netcdf: bool,
    /// Those of a NetCDF variable, or why they cannot be applied. Its stored numbers can be read even then.
    conventions: Option<Result<Conventions, String>>,
    warnings: Vec<String>,
    dimensions: Vec<String>,
    /// The path of a NetCDF-4 variable's group, with a slash after each step.
    group: String,
}

impl StoredArray {
    pub(crate) fn new(bytes: Bytes, description: Description) -> Result<StoredArray, Cause> {
        StoredArray::with_rows_apart(bytes, description, None)
    }

    pub(crate) fn with_rows_apart(
        bytes: Bytes,
        description: Description,
        row_stride: Option<usize>,
    ) -> Result<StoredArray, Cause> {
        let stored = StoredArray {
            bytes,
            description,
            row_stride,
            from_matlab: false,
            from_netcdf: false,
            conventions: None,
            warnings: Vec::new(),
            dimensions: Vec::new(),
            group: String::new(),
        };
        stored.checked_view()?;
        Ok(stored)
    }

    /// Little-endian elements that fill the bytes.
    pub(crate) fn dense(
        bytes: Bytes,
        dtype: DType,
        shape: &[usize],
        fortran_order: bool,
    ) -> Result<StoredArray, Cause> {
        let data = 0..bytes.len();
        StoredArray::new(
            bytes,
            Description { dtype, shape: shape.into(), fortran_order, big_endian: false, data },
        )
    }

    pub(crate) fn by_conventions(
        self,
        conventions: Result<Option<Conventions>, Cause>,
        warnings: Vec<String>,
    ) -> StoredArray {
        let conventions = conventions.map_err(|cause| cause.to_string()).transpose();
        StoredArray { from_netcdf: conventions.is_some(), conventions, warnings, ..self }
    }

    pub(crate) fn with_warnings(self, warnings: Vec<String>) -> StoredArray {
        StoredArray { warnings, ..self }
    }

    pub(crate) fn with_dimensions(self, dimensions: Vec<String>) -> StoredArray {
        StoredArray { dimensions, ..self }
    }

    #[cfg(feature = "hdf5")]
    pub(crate) fn at_path(self, path: &str) -> StoredArray {
        StoredArray { group: path.trim_end_matches(|letter| letter != '/').into(), ..self }
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    /// The name of each axis, if it is a NetCDF variable whose file names them all.
    pub fn dimensions(&self) -> Option<&[String]> {
        Some(&self.dimensions[..]).filter(|names| !names.is_empty() && names.len() == self.shape().len())
    }

    pub(crate) fn conventions(&self) -> Result<Option<&Conventions>, Cause> {
        self.conventions
            .as_ref()
            .map(Result::as_ref)
            .transpose()
            .map_err(|what| Cause::Contents(what.clone()))
    }

    /// A NetCDF variable's attribute `units`.
    pub fn units(&self) -> Option<&str> {
        self.conventions().ok()??.units.as_deref()
    }

    /// The same with no conventions, so that its values are the stored numbers.
    pub fn into_stored(self) -> StoredArray {
        StoredArray { conventions: None, warnings: Vec::new(), ..self }
    }

    /// Whether it is a NetCDF variable.
    pub fn is_from_netcdf(&self) -> bool {
        self.from_netcdf
    }

    /// The reasons to doubt that its values are what the file's author meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    pub(crate) fn is_in_fortran_order(&self) -> bool {
        self.description.fortran_order
    }

    pub(crate) fn saved_by_matlab(self) -> StoredArray {
        StoredArray { from_matlab: true, ..self }
    }

    /// Whether it is in a .mat file.
    pub fn is_from_matlab(&self) -> bool {
        self.from_matlab
    }

    pub(crate) fn release(&self) {
        self.bytes.release();
    }

    /// Its stored numbers, where they lie.
    pub(crate) fn view(&self) -> View<'_> {
        self.checked_view().expect("it was checked when it was opened")
    }

    fn checked_view(&self) -> Result<View<'_>, Cause> {
        let Description { dtype, shape, fortran_order, big_endian, data } = &self.description;
        let dtype = self.conventions().ok().flatten().map_or(*dtype, |conventions| conventions.stored);
        // A view's bytes are a whole number of elements. Where rows are apart, a few more are taken in front.
        let lead = self.row_stride.map_or(0, |_| data.len().next_multiple_of(dtype.size()) - data.len());
        let Some(bytes) = self.bytes.get(data.start - lead..data.end) else {
            reject!("it is truncated");
        };
        let flat = View::from_bytes(bytes, dtype)?;
        let view = if let Some(row_stride) = self.row_stride {
            let inner =
                (1..shape.len()).map(|axis| dtype.size() * shape[axis + 1..].iter().product::<usize>());
            let strides: Vec<_> =
                [row_stride].into_iter().chain(inner).map(|stride| stride as isize).collect();
            flat.as_strided(shape, &strides, lead)?
        } else if *fortran_order {
            flat.reshape(&shape.iter().rev().copied().collect::<Vec<_>>())?.transpose()
        } else {
            flat.reshape(shape)?
        };
        Ok(if *big_endian { view.swap_bytes() } else { view })
    }
}

/// Reads one of an open file's arrays, by a name that it listed.
pub(crate) type Fetch = Box<dyn Fn(&str) -> Result<StoredArray, Cause>>;

/// The array that `wanted` names: exactly, or else as the only match in another letter case.
pub(crate) fn choose(mut names: Vec<String>, wanted: Option<&str>) -> Result<String, Cause> {
    names.sort();
    let alike: Vec<_> =
        names.iter().filter(|name| wanted.is_none_or(|wanted| name.eq_ignore_ascii_case(wanted))).collect();
    match (wanted, &alike[..]) {
        _ if names.is_empty() => reject!("it holds no arrays of numbers"),
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => Ok(wanted.into()),
        (_, [only]) => Ok((*only).clone()),
        (None, _) => Err(Cause::SeveralArrays(names)),
        (Some(wanted), _) => reject!("it has no array named {wanted:?}; it holds {}", names.join(", ")),
    }
}
