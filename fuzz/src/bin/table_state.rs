//! A table's state is refused, or else it works.
#![no_main]
#![allow(dead_code)]

#[path = "../../../crates/truesum-cli/src/reduce/digest.rs"]
mod digest;
#[path = "../../../crates/truesum-cli/src/reduce/heading.rs"]
mod heading;
#[path = "../../../crates/truesum-cli/src/reduce/question.rs"]
mod question;
#[path = "../../../crates/truesum-cli/src/reduce/state.rs"]
mod state;

use digest::Digest;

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
    let read = || Digest::from_bytes(&truesum_fuzz::with_checksum(&bytes));
    if let (Ok(mut first), Ok(second)) = (read(), read()) {
        let _ = (first.finish(), first.saved());
        let _ = Digest::merged(Some(first), second).and_then(|mut both| both.finish());
    }
});
