//! Statistics of the groups of a table's rows. The command and `truesum.aggregate` are both built on it. It is part of
//! truesum, and may change in any release.
//!
//! A reader cuts a table into [`Batch`]es of columns. On each thread a [`Worker`] adds those to a [`Summary`], which is the
//! exact state of a [`Question`]. That is then finished, to an [`Outcome`] with a row for each group.

#![allow(missing_docs)]

mod cells;
mod decimal;
mod groups;
mod keys;
mod kind;
mod memory;
mod outcome;
mod question;
mod results;
mod saved;
mod scaled;
mod spelling;
mod summary;
mod tally;
mod worker;

pub use cells::{BATCH_ROWS, Batch, Cells, Value, Values};
pub use decimal::Decimal;
pub use keys::Order;
pub use kind::Kind;
pub use memory::check_room;
pub use outcome::{Failure, Finishing, Outcome};
pub use question::{Measure, Operation, Question};
pub use saved::Saved;
pub use spelling::spell;
pub use summary::Summary;
pub use worker::Worker;
