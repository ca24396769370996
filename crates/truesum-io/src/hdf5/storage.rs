//! Finds a dataset's stored bytes.

use std::io::Write;
use std::ops::Range;

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{Dataset, Hdf5File};

use super::chunks::Chunks;
use super::{damaged, layout};
use crate::bytes::Bytes;
use crate::{Cause, reject};

/// Chunks that were never written take no room, so a small file can claim any size. Past this, an array may
/// be only so many times its file as deflate allows.
const ALWAYS_UNPACKED: usize = 1 << 30;

/// The elements in C order, as a range of the file or of a copy. `shape` is the dataset's, or else the larger one
/// that NetCDF gives it, with `padding` in the rest.
pub(super) fn stored_bytes(
    (file, bytes): (&Hdf5File, &Bytes),
    dataset: &Dataset,
    shape: &[usize],
    padding: Option<&[u8]>,
) -> Result<(Bytes, Range<usize>), Cause> {
    let (header, element_size) = (file.get_or_parse_header(dataset.address())?, dataset.raw_element_size()?);
    let (mut layout, mut pipeline) = (None, &[][..]);
    for message in &header.messages {
        match message {
            HdfMessage::DataLayout(message) => layout = Some(&message.layout),
            HdfMessage::FilterPipeline(message) => pipeline = &message.filters,
            HdfMessage::ExternalFiles(_) => reject!("its data is in external files, which are not read"),
            _ => {}
        }
    }
    let layout = layout.ok_or_else(|| damaged("it has no layout"))?;
    let (layout, filters_edges) = layout::corrected(file, dataset.address(), layout)?;
    let size = shape.iter().fold(element_size, |size, &len| size.saturating_mul(len));
    let zero = vec![0; element_size];
    let fill =
        dataset.fill_value().and_then(|fill| fill.value.as_deref()).filter(|fill| fill.len() == element_size);
    let fill = fill.unwrap_or(&zero);
    let copy = match layout {
        _ if size == 0 => Bytes::Owned(Default::default()),
        DataLayout::Compact { data } if data.len() == size => Bytes::Owned(data.into()),
        DataLayout::Contiguous { address, .. }
            if !Cursor::is_undefined_offset(address, file.superblock().offset_size) =>
        {
            let start = address.saturating_add(file.superblock().base_address) as usize;
            let data = Some(start..start.saturating_add(size)).filter(|data| data.end <= bytes.len());
            return Ok((bytes.clone(), data.ok_or_else(|| damaged("its data runs past the end"))?));
        }
        _ if size > ALWAYS_UNPACKED.max(1032 * bytes.len()) => {
            reject!("it claims {size} bytes, which a file of {} cannot hold", bytes.len())
        }
        DataLayout::Contiguous { .. } => Bytes::spool(|spool| {
            let slab = fill.repeat(1 << 16);
            (0..size)
                .step_by(slab.len())
                .try_for_each(|done| spool.write_all(&slab[..slab.len().min(size - done)]))
        })?,
        DataLayout::Chunked { address, dims, chunk_indexing, .. } => {
            // One more length may follow, which is an element's.
            let (dims, indexing) = (&dims[..dims.len().min(shape.len())], chunk_indexing.as_ref());
            let chunks = Chunks { file, dataset, dims, address, indexing, pipeline, filters_edges, fill };
            Bytes::spool(|spool| chunks.write(spool, shape, padding.unwrap_or(fill), bytes))?
        }
        _ => return Err(damaged("its data does not fill its shape")),
    };
    Ok((copy.clone(), 0..copy.len()))
}
