//! Every instruction set gives the oracle's bits. Five bytes choose the work, and the rest are its elements.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../../crates/truesum/tests/suite"]
mod suite {
    pub mod backends;
    pub mod case;
}

use suite::{backends, case};
use truesum::DType::*;
use truesum::Op;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choices, rest)) = bytes.split_first_chunk::<5>() else { return };
    let [op, input, output, width, flags] = choices.map(usize::from);
    let (op, input) = (Op::ALL[op % Op::ALL.len()], [F64, F32, F16, BF16, F64, F32, I64, U8][input % 8]);
    let element = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let mut x: Vec<_> = rest.chunks_exact(input.size()).map(element).collect();
    let (flag, outputs) = (|bit: usize| flags >> bit & 1 == 1, 1 + width % 12);
    // Opposites of most of the elements, which a fuzzer would seldom find.
    if flag(0) && input.is_float() {
        x.truncate(x.len() / outputs * outputs);
        x.extend(Vec::from_iter(x.iter().skip(3 * outputs).map(|bits| bits ^ 1 << (8 * input.size() - 1))));
    }
    let len = x.len() / outputs;
    x.truncate(len * outputs);
    let mut setting = match flag(1) {
        true => case::Setting::new(op, input, &[outputs, len], &[1]),
        false => case::Setting::new(op, input, &[len, outputs], &[0]),
    };
    let has_floats = !matches!(op, Op::ArgMin | Op::ArgMax | Op::Any | Op::All | Op::CountNonzero);
    setting.dtype = [F16, BF16, F32, F64].get(output % 8).copied().filter(|_| has_floats);
    (setting.skip_nan, setting.ddof) =
        (flag(2), u64::from(flag(3) && matches!(op, Op::Var | Op::Std | Op::Sem)));
    let y = setting.second.map(|_| x.iter().rev().copied().collect());
    let case = setting.case_of(x, y, None, "fuzzed".into());
    backends::cpus().iter().for_each(|device| _ = case.check(device, false));
});
