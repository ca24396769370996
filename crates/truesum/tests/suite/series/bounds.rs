//! Attacks on the error bounds of the running states. The last entry is steered to either side of a rounding boundary.

use rand::Rng;
use truesum::DType::{self, *};
use truesum::Op;

use super::{Sweep, devices, rng};
use crate::bounds::{bits_in, lossy, rounds, steered};

/// As one series, whose segments are joined, and as columns, which each lane or thread walks further.
fn check(name: &'static str, input: DType, dtype: DType, x: &[u64]) {
    for window in [None, Some([x.len(); 2])].into_iter().filter(|window| window.is_none() || name != "prod") {
        for copies in [1, 4] {
            let elements = Vec::from_iter(x.iter().flat_map(|&bits| vec![bits; copies]));
            let sweep =
                Sweep { dtype: Some(dtype), ..Sweep::new(name, input, &[x.len(), copies], 0, window) };
            sweep.check(&mut rng(0), &elements, &devices(), x.last());
        }
    }
}

fn attack(op: Op, dtype: DType, slots: usize) {
    for round in 0..rounds(8) {
        let rng = &mut rng(round);
        let len = if round % 8 < 4 { 12 } else { 260 };
        let x = Vec::from_iter(lossy(rng, round % 4, len).into_iter().map(|x| bits_in(dtype, x)));
        steered(op, dtype, x, None, slots).iter().for_each(|x| check(op.name(), dtype, dtype, x));
    }
}

#[test]
fn sums_and_means() {
    [(Op::Sum, F32), (Op::Mean, F32), (Op::Sum, F64), (Op::Mean, F64)]
        .into_iter()
        .for_each(|(op, dtype)| attack(op, dtype, 4));
}

#[test]
fn spreads() {
    [(Op::Var, F64), (Op::Std, F64), (Op::Std, F32)].into_iter().for_each(|(op, dtype)| attack(op, dtype, 6));
}

/// Squares that underflow are all that breaks the tie.
#[test]
fn tiny_deviations() {
    let large = f64::from((1 << 12) + 1);
    for tiny in [0.0, 1e-170] {
        check("var", F64, F32, &[0.0, large, -large, tiny, -tiny, 0.0, 0.0, 0.0].map(f64::to_bits));
    }
}

/// After a spike has cancelled, a scan goes on from two f64s near the exact sum. What they leave out then breaks a tie.
#[test]
fn a_restarted_sum() {
    let mut x = vec![0.0; 6000];
    x[..6].copy_from_slice(&[1e200, 1e100, 1.0, 2f64.powi(-60), 2f64.powi(-200), -1e200]);
    (x[6], x[600], x[601]) = (-1e100, -(2f64.powi(-60)), 2f64.powi(-53));
    check("sum", F64, F64, &Vec::from_iter(x.into_iter().map(f64::to_bits)));
}

/// A GPU takes 32 narrow floats at a time, and each list here starts such a tile.
fn check_tiles(tiles: &[&[f32]]) {
    let tile = |start: &&[f32]| Vec::from_iter((0..32).map(|at| start.get(at).copied().unwrap_or(0.0)));
    check("sum", F32, F32, &Vec::from_iter(tiles.iter().flat_map(tile).map(|x| u64::from(x.to_bits()))));
}

#[test]
fn tiles_that_are_nearly_exact() {
    let two_to = |power| 2f32.powi(power);
    // The last bit of a small element is lost beside the others, which then cancel.
    for power in -28..-22 {
        let (large, small) = (2.0 - two_to(-20), (1.0 + two_to(-23)) * two_to(power));
        check_tiles(&[&[&[large; 15][..], &[small]].concat(), &[-large; 15]]);
    }
    // What came before breaks a tie: from the second f64 of the sum, or from the end of the first.
    check_tiles(&[&[two_to(24), two_to(-40)], &[1.0]]);
    check_tiles(&[&[two_to(24), two_to(-28)], &[two_to(24) + 2.0]]);
    check_tiles(&[&[1.0, two_to(-52)], &[&[3.0 / 64.0; 21][..], &[1.0 / 64.0, two_to(-23)]].concat()]);
    // It was lost from both, and all that they held cancels.
    let lossy = [two_to(100), two_to(40), two_to(-20)];
    check_tiles(&[&lossy, &[-two_to(100)], &[two_to(16) - two_to(40)], &[1.0 - two_to(16)]]);
}

/// (1 - t)(1 + t)(1 + t^2) is 1 - t^4, which two f64s take for one. Each of those pulls a tie down.
#[test]
fn products() {
    for round in 0..rounds(12) {
        let rng = &mut rng(round);
        let tie = [0, 1].map(|_| f64::from(rng.random_range(3 << 24..1 << 26) * 2 + 1));
        let t = 2f64.powi(-26);
        let near_one = [1.0 - t, 1.0 + t, 1.0 + t * t];
        let x = [&tie[..], &near_one, &[-1.0, 0.5]].concat();
        check("prod", F64, F64, &Vec::from_iter(x.into_iter().map(f64::to_bits)));
    }
}

/// Four factors make 1 - 2^-120, and are rounded alike each time, so the estimate drifts to one side of a tie.
#[test]
fn products_that_drift() {
    let (s, t) = (2f64.powi(-20), 2f64.powi(-30));
    let near_one = [1.0 + s, 1.0 - t, 1.0 - s + s * s, 1.0 + t];
    for round in 0..rounds(12) {
        let rng = &mut rng(round);
        let tie = [0, 1].map(|_| f64::from(rng.random_range(3 << 25..1 << 27) | 1));
        let x = tie.into_iter().chain(near_one.repeat(60));
        check("prod", F64, F64, &Vec::from_iter(x.map(f64::to_bits)));
    }
}
