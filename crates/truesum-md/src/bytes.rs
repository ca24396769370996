//! The parts that stored states are made of, all little-endian.

use bytemuck::{Pod, bytes_of, cast_slice};
use truesum::{Error, Result};

pub fn damaged() -> Error {
    Error::Invalid("the checkpoint is damaged or cut short".into())
}

pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn many<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let bytes = self.0.split_off(..count * size_of::<T>()).ok_or_else(damaged)?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn one<T: Pod>(&mut self) -> Result<T> {
        Ok(self.many(1)?[0])
    }

    /// What [`put_list`] wrote.
    pub fn list<T: Pod>(&mut self) -> Result<Vec<T>> {
        let len: u32 = self.one()?;
        self.many(len as usize)
    }

    pub fn text(&mut self) -> Result<String> {
        String::from_utf8(self.list()?).map_err(|_| damaged())
    }
}

/// Writes how many items there are, and then the items.
pub fn put_list<T: Pod>(bytes: &mut Vec<u8>, items: &[T]) {
    bytes.extend(bytes_of(&(items.len() as u32)).iter().chain(cast_slice(items)));
}
