//! NumPy's .npz format: a zip archive of .npy files.

use std::io::{Cursor, Read, Write};

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::bytes::{Bytes, SLAB_BYTES};
use crate::stored::{StoredArray, choose};
use crate::{Cause, npy, reject};

/// Deflate cannot shrink anything by more than this.
const BEST_RATIO: u64 = 1032;

/// Holds the header of any array of numbers.
const HEADER_BYTES: u64 = 1 << 17;

fn damaged(error: impl std::fmt::Display) -> Cause {
    Cause::Contents(format!("it is a truncated or damaged .npz archive ({error})"))
}

pub(crate) fn read(bytes: Bytes, name: Option<&str>) -> Result<StoredArray, Cause> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).map_err(damaged)?;
    let entries: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    if entries.iter().any(|entry| entry.ends_with("data.pkl")) {
        reject!("it is a PyTorch pickle, which is never run; save the tensors as safetensors");
    }
    // macOS adds a shadow of each file when it makes an archive.
    let arrays = entries
        .iter()
        .filter(|entry| !entry.starts_with("__MACOSX/"))
        .filter_map(|entry| entry.strip_suffix(".npy"));
    let name = choose(arrays.map(String::from).collect(), name)?;
    let mut entry = archive.by_name(&format!("{name}.npy")).map_err(|error| match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            Cause::Contents(error.to_string())
        }
        _ => damaged(error),
    })?;
    let (size, start) = (entry.size(), entry.data_start().unwrap_or_default() as usize);
    if entry.compressed_size() > bytes.len() as u64 || size / BEST_RATIO > entry.compressed_size() {
        return Err(damaged(format!("{name} claims {size} bytes")));
    }

    if entry.compression() == CompressionMethod::Stored {
        let (extent, checksum) = (start..start.saturating_add(size as usize), entry.crc32());
        drop(entry);
        let Some(stored) = bytes.get(extent.clone()).filter(|stored| checksum_of(&bytes, stored) == checksum)
        else {
            return Err(damaged(format!("the checksum of {name} is wrong")));
        };
        let description = npy::describe(stored, extent)?;
        return StoredArray::new(bytes, description);
    }

    // The header must agree with the archive before the rest is inflated.
    let mut slab = Vec::new();
    entry.by_ref().take(HEADER_BYTES).read_to_end(&mut slab).map_err(damaged)?;
    let description = npy::describe(&slab, 0..size as usize)?;
    let inflated = Bytes::spool(|spool| -> Result<(), Cause> {
        // The checksum is verified by the read that finds the end.
        let mut rest = entry.take(size.saturating_sub(slab.len() as u64) + 1);
        while !slab.is_empty() {
            spool.write_all(&slab)?;
            slab.clear();
            rest.by_ref().take(SLAB_BYTES as u64).read_to_end(&mut slab).map_err(damaged)?;
            bytes.release();
        }
        Ok(())
    })?;
    if inflated.len() as u64 != size {
        return Err(damaged(format!("{name} is not the {size} bytes that it claims")));
    }
    StoredArray::new(inflated, description)
}

fn checksum_of(file: &Bytes, stored: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for slab in stored.chunks(SLAB_BYTES) {
        hasher.update(slab);
        file.release();
    }
    hasher.finalize()
}
