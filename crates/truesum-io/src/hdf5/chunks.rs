//! Puts a dataset's chunks together. The library finds them, but would filter edge chunks that were stored plain,
//! and misnumber those of a dataset with room to grow.

use std::io::Write;
use std::ops::Range;

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use hdf5_reader::messages::layout::ChunkIndexing;
use hdf5_reader::{DEFAULT_MAX_CHUNK_BYTES, Dataset, Hdf5File};
use truesum_exact::try_filled;

use super::damaged;
use super::filters::Filters;
use crate::bytes::{Bytes, SLAB_BYTES};
use crate::slabs::regions;
use crate::{Cause, reject};

/// The most that is unpacked at a time, where chunks are too deep for a smaller slab to use them whole.
const LARGEST_SLAB: usize = 256 << 20;

pub(super) struct Chunks<'a> {
    pub file: &'a Hdf5File,
    pub dataset: &'a Dataset,
    /// A chunk's shape.
    pub dims: &'a [u32],
    /// Where the index is, and its kind unless it is HDF5 1.8's tree.
    pub address: u64,
    pub indexing: Option<&'a ChunkIndexing>,
    pub pipeline: &'a [FilterDescription],
    pub filters_edges: bool,
    /// An element of a chunk that was never written.
    pub fill: &'a [u8],
}

impl Chunks<'_> {
    /// Writes an array of `shape`, which is the dataset's or larger. Elements beyond the dataset are `padding`.
    pub fn write(
        &self,
        to: &mut dyn Write,
        shape: &[usize],
        padding: &[u8],
        file: &Bytes,
    ) -> Result<(), Cause> {
        let (dims, size) = (self.dims, self.fill.len());
        let chunk_size = dims.iter().fold(size, |size, &len| size.saturating_mul(len as usize));
        if dims.len() != shape.len() || dims.is_empty() || chunk_size == 0 {
            return Err(damaged("its chunks do not go with its shape"));
        } else if chunk_size > DEFAULT_MAX_CHUNK_BYTES {
            reject!("its chunks have {chunk_size} bytes, past the limit of {DEFAULT_MAX_CHUNK_BYTES}");
        }
        let filters = Filters::new(self.pipeline, size, chunk_size);
        let step = |axis: usize, inner: usize| {
            let (depth, row) = (dims[axis] as usize, inner * size);
            ((SLAB_BYTES / 4 / row / depth).max(1) * depth).min(LARGEST_SLAB / row)
        };
        for region in regions(shape, &step) {
            let mut slab = try_filled(0, size * region.iter().map(Range::len).product::<usize>())?;
            let within: Vec<_> = (region.iter().zip(self.dataset.shape()))
                .map(|(range, &len)| range.start..range.end.min(len as usize))
                .collect();
            if within != region {
                repeat(&mut slab, padding);
            }
            for_each_line(&within, [&region, &region], size, |line, _| repeat(&mut slab[line], self.fill));
            for entry in self.entries(&within)? {
                let (chunk, is_edge) = self.place_of(&entry)?;
                let shared: Vec<_> =
                    chunk.iter().zip(&within).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect();
                if shared.iter().any(Range::is_empty) {
                    continue;
                }
                let stored_size = if entry.size == 0 { chunk_size } else { entry.size as usize };
                let skipped = if is_edge && !self.filters_edges { u32::MAX } else { entry.filter_mask };
                let bytes =
                    filters.undo(&self.file.storage().read_range(entry.address, stored_size)?, skipped)?;
                if bytes.len() != chunk_size {
                    return Err(damaged(format!("a chunk has {} bytes, not {chunk_size}", bytes.len())));
                }
                for_each_line(&shared, [&region, &chunk], size, |to, from| {
                    slab[to].copy_from_slice(&bytes[from])
                });
            }
            to.write_all(&slab)?;
            file.release();
        }
        Ok(())
    }

    /// The indices that a chunk covers, and whether it reaches past the dataset.
    fn place_of(&self, entry: &ChunkEntry) -> Result<(Vec<Range<usize>>, bool), Cause> {
        let range = |(&start, &len): (&u64, &u32)| {
            start
                .is_multiple_of(len.into())
                .then_some(start as usize..start.checked_add(len.into())? as usize)
        };
        let place: Option<Vec<_>> = entry.offsets.iter().zip(self.dims).map(range).collect();
        let place = place
            .filter(|place| place.len() == self.dims.len())
            .ok_or_else(|| damaged("a chunk is out of place"))?;
        let is_edge = place.iter().zip(self.dataset.shape()).any(|(range, &len)| range.end > len as usize);
        Ok((place, is_edge))
    }

    /// The chunks in a region, and perhaps others.
    fn entries(&self, region: &[Range<usize>]) -> Result<Vec<ChunkEntry>, Cause> {
        let (storage, address, dims, rank) = (self.file.storage(), self.address, self.dims, self.dims.len());
        let (offsets, lengths) = (self.file.superblock().offset_size, self.file.superblock().length_size);
        if region.iter().any(Range::is_empty) || Cursor::is_undefined_offset(address, offsets) {
            return Ok(Vec::new());
        }
        let ends = |(range, &len): (&Range<usize>, &u32)| {
            (range.start as u64 / u64::from(len), (range.end as u64 - 1) / u64::from(len))
        };
        let (first, last): (Vec<_>, Vec<_>) = region.iter().zip(dims).map(ends).unzip();
        let (bounds, greatest) = (Some((&first[..], &last[..])), self.dataset.max_dims());
        // An array of chunks is numbered through the greatest shape.
        let numbered: Vec<_> = (self.dataset.shape().iter().zip(greatest.unwrap_or(self.dataset.shape())))
            .map(|(&len, &greatest)| if greatest == u64::MAX { len } else { greatest })
            .collect();
        if numbered.len() != rank
            || numbered.iter().zip(self.dataset.shape()).any(|(greatest, len)| greatest < len)
        {
            return Err(damaged("its shape is past its greatest shape"));
        }
        Ok(match self.indexing {
            None => {
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, offsets } if chunk_size > 0 => {
                        Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    _ => Err(damaged("its index of chunks holds something else")),
                };
                let leaves = collect_btree_v1_leaves_storage(
                    storage,
                    address,
                    offsets,
                    lengths,
                    Some(rank as u32),
                    dims,
                    bounds,
                )?;
                leaves.into_iter().map(entry).collect::<Result<_, _>>()?
            }
            Some(&ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                vec![chunk_index::single_chunk_entry(address, filtered_size, filters, rank)]
            }
            Some(ChunkIndexing::BTreeV2) => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                address,
                offsets,
                lengths,
                rank as u32,
                dims,
                bounds,
            )?,
            Some(ChunkIndexing::Implicit) => chunk_index::collect_implicit_chunk_entries(
                address,
                &numbered,
                dims,
                self.fill.len(),
                bounds,
                storage.len(),
            )?,
            Some(ChunkIndexing::FixedArray { .. }) => collect_fixed_array_chunk_entries_storage(
                storage, address, offsets, lengths, &numbered, dims, bounds,
            )?,
            Some(ChunkIndexing::ExtensibleArray { .. }) => collect_extensible_array_chunk_entries_storage(
                storage, address, offsets, lengths, &numbered, greatest, dims, bounds,
            )?,
        })
    }
}

/// Fills bytes with copies of an element.
fn repeat(bytes: &mut [u8], element: &[u8]) {
    let mut done = element.len().min(bytes.len());
    bytes[..done].copy_from_slice(&element[..done]);
    while done < bytes.len() {
        let more = done.min(bytes.len() - done);
        bytes.copy_within(..more, done);
        done += more;
    }
}

/// Goes through a region's lines along its last axis, with the bytes that each has in two dense boxes around it.
fn for_each_line(
    region: &[Range<usize>],
    boxes: [&[Range<usize>]; 2],
    size: usize,
    mut visit: impl FnMut(Range<usize>, Range<usize>),
) {
    let Some((last, outer)) = region.split_last().filter(|_| !region.iter().any(Range::is_empty)) else {
        return;
    };
    let mut index: Vec<_> = region.iter().map(|range| range.start).collect();
    loop {
        let [a, b] = boxes.map(|around| {
            let start = around
                .iter()
                .zip(&index)
                .fold(0, |at, (range, index)| at * range.len() + index - range.start);
            start * size..(start + last.len()) * size
        });
        visit(a, b);
        let Some(axis) = (0..outer.len()).rfind(|&axis| index[axis] + 1 < outer[axis].end) else { return };
        index[axis] += 1;
        (axis + 1..outer.len()).for_each(|later| index[later] = outer[later].start);
    }
}
