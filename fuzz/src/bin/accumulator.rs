//! A state is refused, or else it works and is saved as bytes that read back the same.
#![no_main]

use truesum::Accumulator;

/// A few bytes are the sound state of any number of zeros, whose result takes as long as it is large.
fn is_large(state: &Accumulator) -> bool {
    state.shape().unwrap_or_default().iter().product::<usize>() > 10_000
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(state) = Accumulator::from_bytes(&truesum_fuzz::with_checksum(bytes)) else { return };
    let saved = state.to_bytes().unwrap();
    let mut again = Accumulator::from_bytes(&saved).unwrap();
    assert_eq!(again.to_bytes().unwrap(), saved);
    if is_large(&state) {
        return;
    }
    let _ = (again.result(), again.merge(&state), again.add(&[1.5f32, -2.0]), again.add(&[3.0]));
    let _ = (again.result(), again.to_bytes());
});
