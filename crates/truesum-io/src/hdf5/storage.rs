//! Finds a dataset's stored bytes.

use std::collections::HashSet;
use std::io::Write;
use std::ops::Range;

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{Dataset, Hdf5File};

use super::chunks::Chunks;
use super::damaged;
use crate::bytes::Bytes;
use crate::{Cause, reject};

/// Chunks that were never written take no room, so a small file can claim any size. Past this, an array may
/// be only so many times its file as deflate allows.
const ALWAYS_UNPACKED: usize = 1 << 30;

const LAYOUT_MESSAGE: u64 = 8;
const CONTINUATION_MESSAGE: u64 = 16;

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
    let size = shape.iter().fold(element_size, |size, &len| size.saturating_mul(len));
    let zero = vec![0; element_size];
    let fill =
        dataset.fill_value().and_then(|fill| fill.value.as_deref()).filter(|fill| fill.len() == element_size);
    let fill = fill.unwrap_or(&zero);
    let copy = match layout {
        _ if size == 0 => Bytes::Owned(Default::default()),
        Some(DataLayout::Compact { data }) if data.len() == size => Bytes::Owned(data.clone().into()),
        Some(&DataLayout::Contiguous { address, .. })
            if !Cursor::is_undefined_offset(address, file.superblock().offset_size) =>
        {
            let start = address.saturating_add(file.superblock().base_address) as usize;
            let data = Some(start..start.saturating_add(size)).filter(|data| data.end <= bytes.len());
            return Ok((bytes.clone(), data.ok_or_else(|| damaged("its data runs past the end"))?));
        }
        _ if size > ALWAYS_UNPACKED.max(1032 * bytes.len()) => {
            reject!("it claims {size} bytes, which a file of {} cannot hold", bytes.len())
        }
        Some(DataLayout::Contiguous { .. }) => Bytes::spool(|spool| {
            let slab = fill.repeat(1 << 16);
            (0..size)
                .step_by(slab.len())
                .try_for_each(|done| spool.write_all(&slab[..slab.len().min(size - done)]))
        })?,
        Some(DataLayout::Chunked { address, chunk_indexing, .. }) => {
            let (address, indexing) = (*address, chunk_indexing.as_ref());
            let filters_edges = indexing.is_none() || layout_flags(file, dataset.address())? & 1 == 0;
            let chunks = Chunks { file, dataset, address, indexing, pipeline, filters_edges, fill };
            Bytes::spool(|spool| chunks.write(spool, shape, padding.unwrap_or(fill), bytes))?
        }
        _ => return Err(damaged("its data does not fill its shape")),
    };
    Ok((copy.clone(), 0..copy.len()))
}

/// The flags of a chunked layout of HDF5 1.10, which the library drops. It has checked this object's header.
fn layout_flags(file: &Hdf5File, address: u64) -> Result<u8, Cause> {
    let (storage, superblock) = (file.storage(), file.superblock());
    let number = |at: u64, len: u8| -> Result<u64, Cause> {
        Ok(storage
            .read_range(at, len.into())?
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    // A header of version 2 has a mark, optional fields and shorter messages, and a checksum after each block.
    let is_old = number(address, 1)? == 1;
    let (mut blocks, type_len, prefix_len) = if is_old {
        (vec![(address + 16, number(address + 8, 4)?)], 2, 8)
    } else {
        let flags = number(address + 5, 1)?;
        let (size_at, size_len) =
            (address + 6 + (flags >> 5 & 1) * 16 + (flags >> 4 & 1) * 4, 1 << (flags & 3));
        (vec![(size_at + u64::from(size_len), number(size_at, size_len)?)], 1, 4 + (flags >> 2 & 1) * 2)
    };
    let mut seen = HashSet::new();
    while let Some((mut at, len)) = blocks.pop() {
        let end = if seen.insert(at) { at.saturating_add(len) } else { at };
        while at.saturating_add(prefix_len) <= end {
            let (kind, body) = (number(at, type_len)?, at + prefix_len);
            if kind == LAYOUT_MESSAGE {
                return Ok(number(body + 2, 1)? as u8);
            } else if kind == CONTINUATION_MESSAGE {
                let start = number(body, superblock.offset_size)?;
                let len = number(body + u64::from(superblock.offset_size), superblock.length_size)?;
                blocks.push(if is_old {
                    (start, len)
                } else {
                    (start.saturating_add(4), len.saturating_sub(8))
                });
            }
            at = body + number(at + u64::from(type_len), 2)?;
        }
    }
    Err(damaged("it has no layout"))
}
