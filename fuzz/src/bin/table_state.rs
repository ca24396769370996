//! A table's state is refused, or else it works.
#![no_main]
#![allow(dead_code)]

#[path = "../../../crates/truesum-cli/src/reduce/keys.rs"]
mod keys;
#[path = "../../../crates/truesum-cli/src/reduce/state.rs"]
mod state;
#[path = "../../../crates/truesum-cli/src/reduce/summary.rs"]
mod summary;

use summary::Summary;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The accumulators within have checksums of their own.
    let (mut bytes, mut at) = (bytes.to_vec(), state::MAGIC.len() + 4);
    while let Some(len) =
        bytes.get(at..).and_then(|rest| rest.first_chunk().copied().map(usize::from_le_bytes))
        && let Some(part) = bytes[at + 8..].get_mut(..len)
    {
        if part.starts_with(b"\x89TRUEAC") {
            part.copy_from_slice(&truesum_fuzz::with_checksum(part));
        }
        at += 8 + len;
    }
    let read = || Summary::from_bytes(&truesum_fuzz::with_checksum(&bytes));
    if let (Ok(first), Ok(second)) = (read(), read()) {
        let _ = (first.results(), first.to_bytes());
        let _ = Summary::joined(Some(first), second).and_then(|both| both.results());
    }
});
