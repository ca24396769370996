//! HDF5, and MATLAB's .mat files of version 7.3, which are HDF5 with the axes in reverse.

use std::collections::HashSet;
use std::io::Write;

use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{ByteOrder, Dataset, Datatype, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem};
use truesum::{DType, View};

use crate::bytes::{Bytes, SLAB_BYTES};
use crate::convert::{complex_of, write_as};
use crate::stored::{Description, StoredArray, choose};
use crate::{Cause, reject};

pub(crate) const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Chunks that were never written take no room, so a small file can claim any size. Past this, an array may
/// be only so many times its file as deflate allows.
const ALWAYS_UNPACKED: u64 = 1 << 30;
/// The most that is unpacked at a time, where chunks are too deep for a smaller slab to use them whole.
const LARGEST_SLAB: usize = 256 << 20;

fn damaged(error: hdf5_reader::error::Error) -> Cause {
    Cause::Contents(format!("it is a damaged or unsupported HDF5 file ({error})"))
}

/// How a dataset's elements are stored: one number, or a real and an imaginary part at these offsets.
struct Layout {
    part: DType,
    big_endian: bool,
    size: usize,
    offsets: Vec<usize>,
}

impl Layout {
    fn of(datatype: &Datatype) -> Option<Layout> {
        let number = |size: u8, order: &ByteOrder, is: &dyn Fn(DType) -> bool| {
            let part =
                DType::ALL.iter().copied().find(|&dtype| dtype.size() == usize::from(size) && is(dtype))?;
            Some(Layout {
                part,
                big_endian: *order == ByteOrder::BigEndian,
                size: size.into(),
                offsets: vec![0],
            })
        };
        match datatype {
            Datatype::FixedPoint { size, signed, byte_order } => {
                number(*size, byte_order, &|dtype| dtype.is_integer() && dtype.is_signed_integer() == *signed)
            }
            Datatype::FloatingPoint { size, byte_order } => number(*size, byte_order, &DType::is_float),
            Datatype::Enum { base, members }
                if members.iter().map(|member| &member.name).eq(["FALSE", "TRUE"]) =>
            {
                Layout::of(base)
                    .filter(|base| base.size == 1)
                    .map(|base| Layout { part: DType::Bool, ..base })
            }
            Datatype::Compound { size, fields }
                if fields.len() == 2 && fields[0].datatype == fields[1].datatype =>
            {
                let base = Layout::of(&fields[0].datatype)
                    .filter(|base| base.offsets.len() == 1 && base.part != DType::Bool)?;
                let offset = |name: &str| {
                    Some(
                        fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))?.byte_offset
                            as usize,
                    )
                };
                let names = [["r", "i"], ["re", "im"], ["real", "imag"], ["i", "q"]];
                let offsets = names.iter().find_map(|pair| pair.iter().map(|name| offset(name)).collect())?;
                Some(Layout { size: *size as usize, offsets, ..base })
                    .filter(|layout| layout.size == 2 * base.size)
            }
            _ => None,
        }
    }

    fn dtype(&self) -> DType {
        if self.offsets.len() == 2 { complex_of(self.part) } else { self.part }
    }

    /// The library tells numbers by their size alone. In the type's own message, each part has its size, the
    /// offset and the count of its bits, and for a float the place and the length of its exponent.
    fn is_stored_as(&self, part: DType, message: &[u8]) -> bool {
        let size = part.size() as u8;
        let exponents =
            [(DType::F16, [10, 5]), (DType::BF16, [7, 8]), (DType::F32, [23, 8]), (DType::F64, [52, 11])];
        let mut expected = vec![size, 0, 0, 0, 0, 0, 8 * size, 0];
        expected
            .extend(exponents.iter().filter(|(float, _)| *float == part).flat_map(|(_, exponent)| exponent));
        message.windows(expected.len()).filter(|bytes| *bytes == expected).count() >= self.offsets.len()
    }

    /// Whether the stored bytes are elements of [`dtype`](Self::dtype).
    fn is_plain(&self) -> bool {
        self.dtype().part() == self.part
            && self.offsets[0] == 0
            && self.offsets.last() == Some(&(self.size - self.part.size()))
    }
}

/// An element's stored bytes.
#[derive(Clone)]
struct Raw<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> H5Type for Raw<SIZE> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: SIZE as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> hdf5_reader::error::Result<Self> {
        let short = || hdf5_reader::error::Error::InvalidData("an element is cut short".into());
        bytes.first_chunk().copied().map(Raw).ok_or_else(short)
    }

    fn element_size(_: &Datatype) -> usize {
        SIZE
    }

    fn native_copy_compatible(_: &Datatype) -> bool {
        false
    }
}

fn matlab_class(dataset: &Dataset) -> Option<String> {
    dataset.attribute("MATLAB_class").and_then(|class| class.read_string()).ok()
}

/// Every dataset of numbers, by its path. MATLAB's own groups start with `#`, and its text is integers.
fn datasets(file: &Hdf5File, is_matlab: bool) -> Result<Vec<(String, Dataset, Layout)>, Cause> {
    let (mut waiting, mut seen, mut found) =
        (vec![(String::new(), file.root_group().map_err(damaged)?)], HashSet::new(), Vec::new());
    while let Some((path, group)) = waiting.pop() {
        if !seen.insert(group.address())
            || (is_matlab && (path.starts_with('#') || group.attribute("MATLAB_sparse").is_ok()))
        {
            continue;
        }
        let (groups, datasets) = group.member_names().map_err(damaged)?;
        let separator = if is_matlab { '.' } else { '/' };
        for name in groups {
            waiting.push((format!("{path}{name}{separator}"), group.group(&name).map_err(damaged)?));
        }
        for name in datasets {
            let dataset = group.dataset(&name).map_err(damaged)?;
            let is_number = |class: String| {
                class == "logical"
                    || ["double", "single", "int", "uint"].iter().any(|kind| class.starts_with(kind))
            };
            let is_other = is_matlab
                && (dataset.attribute("MATLAB_empty").is_ok()
                    || !matlab_class(&dataset).is_none_or(is_number));
            if let Some(layout) = Layout::of(dataset.dtype()).filter(|_| !is_other) {
                found.push((format!("{path}{name}"), dataset, layout));
            }
        }
    }
    Ok(found)
}

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    open(bytes, name.map(|name| name.trim_start_matches('/')), false)
}

pub(crate) fn read_matlab(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    Ok(open(bytes, name, true)?.saved_by_matlab())
}

fn open(bytes: Bytes, name: Option<&str>, is_matlab: bool) -> Result<StoredArray, Cause> {
    let options = OpenOptions::default().with_chunk_cache_bytes(0);
    let file = Hdf5File::from_owner(bytes.clone(), options).map_err(damaged)?;
    // A group with a member that cannot be opened, such as a virtual dataset, cannot be listed.
    let named = || {
        let dataset = file.dataset(name?).ok()?;
        let layout = Layout::of(dataset.dtype())?;
        Some(vec![(name?.to_owned(), dataset, layout)])
    };
    let found = datasets(&file, is_matlab).or_else(|unlisted| named().ok_or(unlisted))?;
    let name = choose(found.iter().map(|(name, ..)| name.clone()).collect(), name)?;
    let (_, dataset, mut layout) =
        found.into_iter().find(|(path, ..)| *path == name).expect("it was chosen from these");
    let stored_type = dataset.raw_datatype().map_err(damaged)?;
    let alike = [layout.part].into_iter().chain((layout.part == DType::F16).then_some(DType::BF16));
    let Some(part) = alike.into_iter().find(|&part| layout.is_stored_as(part, &stored_type)) else {
        reject!(
            "the numbers of {name} leave some of their bits unused, or are an unusual float; save them in a standard type"
        );
    };
    layout.part = part;
    if layout.part == DType::U8 && layout.size == 1 && matlab_class(&dataset).as_deref() == Some("logical") {
        layout.part = DType::Bool;
    }
    let mut shape: Vec<_> = dataset.shape().iter().map(|&len| len as usize).collect();
    if is_matlab {
        shape.reverse();
    }
    let size = dataset.raw_byte_len().map_err(damaged)?;
    let described = |big_endian, data| Description {
        dtype: layout.dtype(),
        shape,
        fortran_order: is_matlab,
        big_endian,
        data,
    };

    let header = file.get_or_parse_header(dataset.address()).map_err(damaged)?;
    let storage = header.messages.iter().find_map(|message| {
        if let HdfMessage::DataLayout(message) = message { Some(&message.layout) } else { None }
    });
    let address = match storage {
        Some(&DataLayout::Contiguous { address, .. }) => {
            address.checked_add(file.superblock().base_address).filter(|_| address != u64::MAX)
        }
        Some(DataLayout::Chunked { dims, chunk_indexing: Some(indexing), .. })
            if is_misnumbered(&dataset, dims, indexing) =>
        {
            reject!(
                "{name} has room to grow, up to a maxshape, in a form that cannot be read here; save it with no maxshape, or an unlimited one"
            )
        }
        _ => None,
    };
    if let Some(start) = address.filter(|_| layout.is_plain()).map(|address| address as usize) {
        return StoredArray::new(bytes, described(layout.big_endian, start..start.saturating_add(size)));
    } else if size as u64 > ALWAYS_UNPACKED.max(1032 * bytes.len() as u64) {
        reject!("{name} claims {size} bytes, which a file of {} cannot hold", bytes.len());
    }
    let unpacked =
        Bytes::spool(|spool| if size == 0 { Ok(()) } else { unpack(spool, &dataset, &layout, &bytes) })?;
    StoredArray::new(unpacked.clone(), described(false, 0..unpacked.len()))
}

/// HDF5 1.10's arrays of chunks are numbered through the greatest shape, and the library numbers them through
/// the present one. That matters along every axis but the slowest, which is the unlimited one or else the
/// first.
fn is_misnumbered(dataset: &Dataset, chunk: &[u32], indexing: &ChunkIndexing) -> bool {
    let (shape, greatest) = (dataset.shape(), dataset.max_dims().unwrap_or_default());
    let slowest = greatest.iter().position(|&len| len == u64::MAX).unwrap_or(0);
    let mut axes = shape.iter().zip(greatest).zip(chunk).enumerate().filter(|(axis, _)| *axis != slowest);
    !matches!(indexing, ChunkIndexing::BTreeV2 | ChunkIndexing::SingleChunk { .. })
        && axes.any(|(_, ((len, greatest), &chunk))| {
            len.div_ceil(chunk.max(1).into()) != greatest.div_ceil(chunk.max(1).into())
        })
}

/// Goes along the first axis, a whole number of chunks at a time.
fn unpack(to: &mut dyn Write, dataset: &Dataset, layout: &Layout, file: &Bytes) -> Result<(), Cause> {
    let Some((&len, inner)) = dataset.shape().split_first() else {
        return write_slab(to, &dataset.read_raw_bytes().map_err(damaged)?, layout);
    };
    let row_bytes = inner.iter().product::<u64>() as usize * layout.size;
    let depth =
        dataset.chunks().and_then(|chunk| chunk.first().copied()).map_or(1, |depth| depth.max(1) as usize);
    let step = ((SLAB_BYTES / 4 / row_bytes / depth).max(1) * depth).min(LARGEST_SLAB / row_bytes).max(1);
    for start in (0..len).step_by(step) {
        let mut slab = SliceInfo::all(dataset.ndim());
        slab.selections[0] = SliceInfoElem::Slice { start, end: len.min(start + step as u64), step: 1 };
        macro_rules! stored_bytes {
            ($($size:literal),*) => {
                match layout.size {
                    $($size => {
                        let elements = dataset.read_slice::<Raw<$size>>(&slab).map_err(damaged)?;
                        elements.iter().flat_map(|raw| raw.0).collect()
                    })*
                    _ => Vec::new(),
                }
            };
        }
        write_slab(to, &stored_bytes!(1, 2, 4, 8, 16), layout)?;
        file.release();
    }
    Ok(())
}

fn write_slab(to: &mut dyn Write, stored: &[u8], layout: &Layout) -> Result<(), Cause> {
    if layout.is_plain() && !layout.big_endian {
        return Ok(to.write_all(stored)?);
    }
    let part = |&offset: &usize| {
        let view = View::from_bytes(stored, layout.part)?.as_strided(
            &[stored.len() / layout.size],
            &[layout.size as isize],
            offset,
        )?;
        Ok(if layout.big_endian { view.swap_bytes() } else { view })
    };
    write_as(to, &layout.offsets.iter().map(part).collect::<truesum::Result<Vec<_>>>()?, layout.dtype())
}
