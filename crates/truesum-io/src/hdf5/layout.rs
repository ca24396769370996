//! What the library drops or misreads of a dataset's layout message, which is read again from the file.

use std::collections::HashSet;

use hdf5_reader::Hdf5File;
use hdf5_reader::messages::layout::DataLayout;

use super::damaged;
use crate::{Cause, reject};

const LAYOUT_MESSAGE: u64 = 8;
const CONTINUATION_MESSAGE: u64 = 16;

fn number_at(file: &Hdf5File, at: u64, len: u8) -> Result<u64, Cause> {
    Ok(file
        .storage()
        .read_range(at, len.into())?
        .iter()
        .rev()
        .fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The layout of the dataset at `address`, given the library's, and whether chunks at its edges are filtered.
pub(super) fn corrected(
    file: &Hdf5File,
    address: u64,
    layout: &DataLayout,
) -> Result<(DataLayout, bool), Cause> {
    let (at, offset_size) = (message_of(file, address)?, file.superblock().offset_size);
    let number = |offset: u64, len| number_at(file, at + offset, len);
    match (number(0, 1)?, layout) {
        // Before HDF5 1.6.3, which MATLAB used for years after, five reserved bytes came before the address.
        (1 | 2, DataLayout::Contiguous { .. }) => {
            Ok((DataLayout::Contiguous { address: number(8, offset_size)?, size: 0 }, true))
        }
        (1 | 2, DataLayout::Chunked { .. }) => {
            let len = |axis| Ok(number(8 + u64::from(offset_size) + 4 * (axis - 1), 4)? as u32);
            let (address, dims) =
                (number(8, offset_size)?, (1..number(1, 1)?).map(len).collect::<Result<_, Cause>>()?);
            Ok((DataLayout::Chunked { address, dims, element_size: 0, chunk_indexing: None }, true))
        }
        (1 | 2, _) => reject!("it has the compact layout of HDF5 before 1.6.3, which is not read"),
        (4.., DataLayout::Chunked { .. }) => Ok((layout.clone(), number(2, 1)? & 1 == 0)),
        _ => Ok((layout.clone(), true)),
    }
}

/// Where the layout message of an object is. The library has checked that object's header.
fn message_of(file: &Hdf5File, address: u64) -> Result<u64, Cause> {
    let (superblock, number) = (file.superblock(), |at, len| number_at(file, at, len));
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
                return Ok(body);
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
