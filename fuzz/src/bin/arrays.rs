//! An array file is refused, or else all of it can be read.
#![no_main]

use truesum::{Op, Reduction};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = truesum_fuzz::file_of(bytes);
    if let Ok(array) = truesum_io::read_array(file.path(), None) {
        let _ = Reduction::new(Op::Sum).run(array.view());
    }
});
