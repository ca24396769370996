//! An array file is refused, or else all of it can be read.
#![no_main]

use truesum::{Op, Reduction};
use truesum_io::Input;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = truesum_fuzz::file_of(bytes);
    // The seeds with several arrays have one of this name.
    for name in [None, Some("v")] {
        let Ok(array) = Input::open(file.path()).and_then(|input| input.into_array(name)) else { continue };
        if let Ok(values) = array.values() {
            let _ = values
                .present()
                .into_iter()
                .fold(Reduction::new(Op::Sum), Reduction::mask)
                .run(values.view());
        }
    }
});
