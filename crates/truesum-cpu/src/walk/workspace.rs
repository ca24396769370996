//! Memory that one batch works in. It is kept for the thread's next batch.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use truesum_simd::lanes::Word;

use crate::estimates::Estimates;
use crate::load::{Patch, Scratch};

#[derive(Default)]
pub struct Workspace {
    /// One lane for each output.
    pub outputs: Estimates,
    /// Several lanes for each output, before they are joined.
    pub lanes: Estimates,
    /// One row of folded columns.
    pub fold_row: Estimates,
    pub spare: Vec<Word>,
    pub scratch: Scratch,
    pub patches: Vec<Patch>,
}

thread_local! {
    #[allow(clippy::vec_box)]
    static IDLE: RefCell<Vec<Box<Workspace>>> = const { RefCell::new(Vec::new()) };
}

/// A workspace that goes back to the thread which drops it.
pub struct Borrowed(Option<Box<Workspace>>);

impl Borrowed {
    pub fn take() -> Borrowed {
        Borrowed(Some(IDLE.try_with(|idle| idle.borrow_mut().pop()).ok().flatten().unwrap_or_default()))
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let _ = IDLE.try_with(|idle| {
            if idle.borrow().len() < 4 {
                idle.borrow_mut().extend(self.0.take());
            }
        });
    }
}

impl Deref for Borrowed {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        self.0.as_ref().expect("it is held until it is dropped")
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut Workspace {
        self.0.as_mut().expect("it is held until it is dropped")
    }
}
