//! Undoes the filters of a chunk. Those that come with HDF5 are the library's, and the common plugins are here.

use hdf5_reader::FilterRegistry;
use hdf5_reader::filters::{FILTER_DEFLATE, FILTER_LZ4, FILTER_SCALEOFFSET};
use hdf5_reader::messages::filter_pipeline::FilterDescription;

use super::damaged;
use crate::{Cause, reject};

const FILTER_LZF: u16 = 32000;
const FILTER_ZSTANDARD: u16 = 32015;

/// The filters that a file need not name.
const OTHERS: [(u16, &str); 8] = [
    (305, "LZO"),
    (307, "bzip2"),
    (32001, "Blosc"),
    (32008, "bitshuffle"),
    (32013, "ZFP"),
    (32017, "SZ"),
    (32024, "SZ3"),
    (32026, "Blosc2"),
];

pub(super) struct Filters<'a> {
    /// In the order in which they were applied.
    pipeline: &'a [FilterDescription],
    built_in: FilterRegistry,
    element_size: usize,
    /// The most that a stage may give. Before the last, it may still have a checksum, or a poor compression.
    limit: usize,
}

impl Filters<'_> {
    pub fn new(pipeline: &[FilterDescription], element_size: usize, chunk_size: usize) -> Filters<'_> {
        Filters {
            pipeline,
            built_in: FilterRegistry::new(),
            element_size,
            limit: chunk_size + chunk_size / 8 + 1024,
        }
    }

    /// `skipped` has a bit for each filter that this chunk did not go through. Checksums are verified.
    pub fn undo(&self, stored: &[u8], skipped: u32) -> Result<Vec<u8>, Cause> {
        let mut bytes = stored.to_vec();
        for (_, filter) in
            self.pipeline.iter().take(32).enumerate().rev().filter(|(at, _)| skipped >> at & 1 == 0)
        {
            bytes = match filter.id {
                FILTER_DEFLATE..=FILTER_SCALEOFFSET => {
                    self.built_in.apply_with_limit(filter, &bytes, self.element_size, Some(self.limit))?
                }
                FILTER_LZF => lzf(&bytes, self.limit).ok_or_else(|| damaged("a chunk is not LZF"))?,
                FILTER_LZ4 => lz4(&bytes, self.limit).ok_or_else(|| damaged("a chunk is not LZ4"))?,
                FILTER_ZSTANDARD => zstd::bulk::decompress(&bytes, self.limit).map_err(damaged)?,
                id => {
                    let known = OTHERS.iter().find(|(other, _)| *other == id).map(|(_, name)| *name);
                    let name = known.or(filter.name.as_deref()).unwrap_or("unnamed").escape_debug();
                    reject!(
                        "it is compressed with HDF5's filter {id} ({name}), which cannot be read here; \
                         save it with gzip, LZF, LZ4 or Zstandard"
                    )
                }
            };
        }
        Ok(bytes)
    }
}

/// The top three bits of a byte are 0 before a run of literal bytes, and otherwise start the length of a copy.
fn lzf(mut stored: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(&first) = stored.split_off_first() {
        let (mut len, low) = (usize::from(first >> 5), usize::from(first & 31));
        if len == 0 {
            bytes.extend(stored.split_off(..low + 1)?);
        } else {
            len += if len == 7 { usize::from(*stored.split_off_first()?) } else { 0 };
            let start = bytes.len().checked_sub((low << 8 | usize::from(*stored.split_off_first()?)) + 1)?;
            // A copy may run into what it has itself written.
            (start..start + len + 2).for_each(|at| bytes.push(bytes[at]));
        }
        if bytes.len() > limit {
            return None;
        }
    }
    Some(bytes)
}

/// The size of the whole and of a block, and then each block after its stored size. One that did not shrink is
/// stored as it is. The library reads only chunks of one block.
fn lz4(mut stored: &[u8], limit: usize) -> Option<Vec<u8>> {
    fn number(stored: &mut &[u8], len: usize) -> Option<usize> {
        Some(stored.split_off(..len)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
    let mut bytes = vec![0; number(&mut stored, 8).filter(|&size| size <= limit)?];
    for block in bytes.chunks_mut(number(&mut stored, 4).filter(|&size| size > 0)?) {
        let len = number(&mut stored, 4)?;
        let packed = stored.split_off(..len)?;
        if len == block.len() {
            block.copy_from_slice(packed);
        } else if lz4_flex::block::decompress_into(packed, block).ok()? != block.len() {
            return None;
        }
    }
    Some(bytes)
}
