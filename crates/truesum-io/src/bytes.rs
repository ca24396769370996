//! A file's contents, held so that memory need not grow with its size.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::sync::Arc;

use memmap2::Mmap;
use tempfile::{SpooledData, SpooledTempFile};

/// The most of a file that is in memory at a time, where it is gone through in order.
pub(crate) const SLAB_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) enum Bytes {
    Mapped(Arc<Mmap>),
    Owned(Arc<Vec<u8>>),
}

impl Bytes {
    pub fn map(file: &File) -> io::Result<Bytes> {
        // SAFETY: as with any mapped file, another program must not shorten it while it is read.
        Ok(Bytes::Mapped(Arc::new(unsafe { Mmap::map(file) }?)))
    }

    /// What `fill` writes: in memory if that is little, and otherwise in a temporary file.
    pub fn spool<E: From<io::Error>>(fill: impl FnOnce(&mut Spool) -> Result<(), E>) -> Result<Bytes, E> {
        let mut spool = Spool::new(SLAB_BYTES);
        fill(&mut spool)?;
        Ok(spool.finish()?)
    }

    /// Gives back the pages that were read. They are read again if they are wanted.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Bytes::Mapped(map) = self {
            // SAFETY: the map is shared and read-only, so its pages hold nothing that the file does not.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// Reads a part of these bytes in order, releasing as it goes.
    pub fn reader<'a>(&'a self, part: &'a [u8]) -> impl Read + 'a {
        Releasing { bytes: self, part, held: 0 }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Mapped(map) => map,
            Bytes::Owned(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub(crate) struct Spool(pub SpooledTempFile);

impl Spool {
    /// One that stays in memory up to so many bytes.
    pub fn new(in_memory: usize) -> Spool {
        Spool(SpooledTempFile::new(in_memory))
    }

    pub fn finish(self) -> io::Result<Bytes> {
        match self.0.into_inner() {
            SpooledData::InMemory(bytes) => Ok(Bytes::Owned(bytes.into_inner().into())),
            SpooledData::OnDisk(file) => Bytes::map(&file),
        }
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let folder = std::env::temp_dir;
        let explain =
            |error| io::Error::other(format!("it could not be unpacked in {}: {error}", folder().display()));
        self.0.write(bytes).map_err(explain)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Releasing<'a> {
    bytes: &'a Bytes,
    part: &'a [u8],
    held: usize,
}

impl Read for Releasing<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.part.read(into)?;
        self.held += len;
        if self.held >= SLAB_BYTES {
            self.bytes.release();
            self.held = 0;
        }
        Ok(len)
    }
}
