//! The three structs of Arrow's C data and stream interfaces. Each is released when it is dropped.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use truesum::{Error, Result};

pub const NULLABLE: i64 = 2;

#[repr(C)]
pub struct ArrowSchema {
    pub format: *const c_char,
    pub name: *const c_char,
    pub metadata: *const c_char,
    pub flags: i64,
    pub n_children: i64,
    pub children: *mut *mut ArrowSchema,
    pub dictionary: *mut ArrowSchema,
    pub release: Option<unsafe extern "C" fn(*mut ArrowSchema)>,
    pub private_data: *mut c_void,
}

#[repr(C)]
pub struct ArrowArray {
    pub length: i64,
    pub null_count: i64,
    pub offset: i64,
    pub n_buffers: i64,
    pub n_children: i64,
    pub buffers: *mut *const c_void,
    pub children: *mut *mut ArrowArray,
    pub dictionary: *mut ArrowArray,
    pub release: Option<unsafe extern "C" fn(*mut ArrowArray)>,
    pub private_data: *mut c_void,
}

#[repr(C)]
pub struct ArrowArrayStream {
    get_schema: Option<unsafe extern "C" fn(*mut ArrowArrayStream, *mut ArrowSchema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut ArrowArrayStream, *mut ArrowArray) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut ArrowArrayStream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut ArrowArrayStream)>,
    private_data: *mut c_void,
}

macro_rules! released_on_drop {
    ($($name:ident),*) => {$(
        impl Default for $name {
            /// One that has been released.
            fn default() -> $name {
                // SAFETY: every field is a number, a pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: its owner calls this once, and the interface lets the struct have been moved.
                self.release.into_iter().for_each(|release| unsafe { release(self) });
            }
        }

        // SAFETY: the interface ties none of them to a thread.
        unsafe impl Send for $name {}
    )*};
}

released_on_drop!(ArrowSchema, ArrowArray, ArrowArrayStream);

// SAFETY: nothing changes an array while its consumer holds it.
unsafe impl Sync for ArrowArray {}

/// # Safety
/// It is null, or ends with a zero.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into() }
}

/// # Safety
/// There are so many pointers, each to a struct that lives as long as is asked.
unsafe fn all<'a, T: 'a>(first: *mut *mut T, count: i64) -> impl Iterator<Item = &'a T> {
    // SAFETY: the caller's promise.
    (0..count.max(0) as usize).map(move |at| unsafe { &**first.add(at) })
}

// Every struct here was filled in by a producer that keeps to the interface, which is what each of these relies on.
impl ArrowSchema {
    pub fn format(&self) -> String {
        // SAFETY: as above.
        unsafe { text(self.format) }
    }

    pub fn name(&self) -> String {
        // SAFETY: as above.
        unsafe { text(self.name) }
    }

    pub fn children(&self) -> impl Iterator<Item = &ArrowSchema> {
        // SAFETY: as above.
        unsafe { all(self.children, self.n_children) }
    }

    pub fn dictionary(&self) -> Option<&ArrowSchema> {
        // SAFETY: as above.
        unsafe { self.dictionary.as_ref() }
    }

    /// The keys and values of its metadata.
    pub fn metadata(&self) -> Vec<[&[u8]; 2]> {
        let mut next = self.metadata.cast::<u8>();
        // SAFETY: as above. There is a count, and each key and value follows its length.
        let mut take = |len: usize| unsafe {
            next = next.add(len);
            std::slice::from_raw_parts(next.sub(len), len)
        };
        let number = |bytes: &[u8]| bytemuck::pod_read_unaligned::<i32>(bytes).max(0) as usize;
        let count = if self.metadata.is_null() { 0 } else { number(take(4)) };
        let mut string = |_| {
            let len = number(take(4));
            take(len)
        };
        (0..count).map(|_| [0, 1].map(&mut string)).collect()
    }
}

impl ArrowArray {
    pub fn children(&self) -> impl Iterator<Item = &ArrowArray> {
        // SAFETY: as above.
        unsafe { all(self.children, self.n_children) }
    }

    pub fn dictionary(&self) -> Option<&ArrowArray> {
        // SAFETY: as above.
        unsafe { self.dictionary.as_ref() }
    }

    /// The start of a buffer, which is null if there is none.
    #[inline]
    pub fn buffer(&self, at: usize) -> *const u8 {
        // SAFETY: as above, and the place is checked.
        if (at as i64) < self.n_buffers { unsafe { *self.buffers.add(at) }.cast() } else { null_mut() }
    }
}

impl ArrowArrayStream {
    fn fill<T: Default>(
        &mut self,
        get: Option<unsafe extern "C" fn(*mut Self, *mut T) -> c_int>,
    ) -> Result<T> {
        let (Some(get), Some(explain), Some(_)) = (get, self.get_last_error, self.release) else {
            return Err(Error::Invalid("the frame's stream has already been read".into()));
        };
        let mut filled = T::default();
        // SAFETY: the stream is live, and is ours alone. Its message lasts until the next call.
        unsafe {
            match get(self, &mut filled) {
                0 => Ok(filled),
                code => Err(Error::Invalid(format!(
                    "the frame could not be read (error {code}): {}",
                    text(explain(self))
                ))),
            }
        }
    }

    pub fn schema(&mut self) -> Result<ArrowSchema> {
        self.fill(self.get_schema)
    }

    /// The next batch, unless there is no more.
    pub fn next(&mut self) -> Result<Option<ArrowArray>> {
        Ok(Some(self.fill(self.get_next)?).filter(|batch| batch.release.is_some()))
    }
}
