//! Random settings, each with every style of data, against the oracle.
//!
//! Each setting costs a GPU a compile, so GPUs take the first few and CPUs take many more.
//! `TRUESUM_TEST_SCALE` multiplies both, and `TRUESUM_TEST_SEED` picks other settings.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{DType, Op};

use crate::backends;
use crate::case::{Arrangement, Setting};
use truesum_testkit::data::STYLES;

const CPU_SETTINGS: u64 = 52;
const GPU_SETTINGS: u64 = 3;

pub const TYPES: [DType; 13] = {
    use DType::*;
    [F32, F64, F16, I64, BF16, U8, F64, I32, F32, U64, Bool, I8, U16]
};

pub fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A shape and its reduced axes, from the kinds that take different paths.
fn geometry(rng: &mut ChaCha8Rng) -> (Vec<usize>, Vec<usize>) {
    let mut among = |lens: &[usize]| *lens.choose(rng).unwrap();
    match among(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) {
        0 => (vec![among(&[1, 2, 7, 25, 100, 2049, 4096, 5003])], vec![0]),
        1 => (vec![among(&[2, 9, 17]), among(&[25, 64, 100, 257, 512])], vec![1]),
        2 => (vec![among(&[5, 256, 300]), among(&[1, 2, 3, 4, 5, 8, 16])], vec![1]),
        3 => (vec![among(&[1, 2, 4, 9]), among(&[3, 64, 260, 515])], vec![0]),
        4 => (vec![among(&[33, 64, 300]), among(&[8, 13, 16, 36])], vec![0]),
        5 => (vec![among(&[1, 2]), among(&[700, 1024]), among(&[2, 3, 4, 5])], vec![1]),
        6 => (vec![among(&[3, 8]), among(&[2, 5]), among(&[3, 49, 130])], vec![0, 2]),
        7 => (vec![among(&[0, 1, 3]), among(&[0, 2, 5])], vec![among(&[0, 1])]),
        _ => {
            let shape: Vec<_> = (0..among(&[0, 2, 3, 4, 6])).map(|_| among(&[1, 2, 3, 4])).collect();
            let axes = (0..shape.len()).filter(|_| among(&[0, 1]) == 1).collect();
            (shape, axes)
        }
    }
}

fn setting(rng: &mut ChaCha8Rng, op: Op, input: DType) -> Setting {
    let (shape, axes) = geometry(rng);
    let mut setting = Setting::new(op, input, &shape, &axes);
    if rng.random() {
        setting.arrangements = [(); 3].map(|()| Arrangement::random(rng, shape.len()));
    }
    if rng.random_ratio(1, 10) && !shape.contains(&0) {
        setting.grid = Some(shape.iter().map(|&len| rng.random_range(1..=len.min(20))).collect());
    }
    if setting.second.is_some() && rng.random_ratio(1, 3) {
        setting.second = TYPES.choose(rng).copied();
    }
    if !matches!(op, Op::ArgMin | Op::ArgMax | Op::Any | Op::All | Op::CountNonzero) && rng.random_ratio(1, 4)
    {
        let is_whole = |dtype: DType| !dtype.is_float();
        let totals = matches!(op, Op::Sum | Op::Prod | Op::Norm1 | Op::SumSquares | Op::Min | Op::Max);
        let types = [DType::F16, DType::BF16, DType::F32, DType::F64, DType::I16, DType::U32, DType::I64];
        setting.dtype = types[..if totals && is_whole(input) { 7 } else { 4 }].choose(rng).copied();
    }
    (setting.masked, setting.skip_nan) = (rng.random_ratio(1, 4), rng.random_ratio(1, 4));
    setting.ddof = if matches!(op, Op::Var | Op::Std | Op::Sem) { rng.random_range(0..5) / 2 } else { 0 };
    setting.initial =
        (matches!(op, Op::Min | Op::Max) && rng.random_ratio(1, 3)).then(|| rng.random_range(0..2));
    setting
}

fn matches_the_oracle(op: Op) {
    let (scale, seed) = (variable("TRUESUM_TEST_SCALE", 1), variable("TRUESUM_TEST_SEED", 0));
    for round in 0..CPU_SETTINGS * scale {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed << 32 | (op as u64) << 24 | round);
        // The commonest two types come first; the rest start elsewhere for each operation.
        let input = match (round, rng.random_ratio(1, 12)) {
            (0..2, _) => TYPES[round as usize],
            (_, true) => *[DType::I16, DType::U32].choose(rng).unwrap(),
            _ => TYPES[(round as usize + 3 * op as usize) % TYPES.len()],
        };
        let setting = setting(rng, op, input);
        let gpus = if round < GPU_SETTINGS * scale { backends::gpus() } else { Vec::new() };
        let gpus = if round < 2 { gpus } else { backends::in_turn(gpus, op as usize + round as usize) };
        for style in STYLES {
            let case = setting.case(rng, style);
            for device in backends::cpus().iter().chain(&gpus) {
                case.check(device, round % 3 != 2);
            }
        }
    }
}

macro_rules! properties {
    ($($name:ident $op:ident,)*) => {
        $(
            #[test]
            fn $name() {
                matches_the_oracle(Op::$op);
            }
        )*

        #[test]
        fn every_operation_is_listed() {
            assert_eq!([$(Op::$op),*], Op::ALL);
        }
    };
}

properties! {
    sum Sum, mean Mean, prod Prod, min Min, max Max, var Var, std Std, sum_squares SumSquares, norm1 Norm1,
    norm2 Norm2, dot Dot, average Average, argmin ArgMin, argmax ArgMax, any Any, all All,
    count_nonzero CountNonzero, logsumexp LogSumExp, log_sum LogSum, rms Rms, sem Sem,
}
