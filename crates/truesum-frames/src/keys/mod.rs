//! The keys of rows and of groups.
//!
//! A key is a string of bytes: for each of its cells, a length and then so many bytes. One of up to 15 bytes is *packed* in
//! two words, and needs no pointer to be followed. That is enough for a number, a short name, or a name and a date.

mod cell;
mod codes;
mod column;
mod list;
mod order;
mod table;

pub use cell::{values_of, write_cell};
pub use codes::Codes;
pub use list::KeyList;
pub use order::{Order, in_order};
pub use table::KeyTable;
