//! Each lane operation against its scalar definition, on every instruction set.

use std::fmt::Debug;

use truesum::Device;
use truesum_math::random::philox;
use truesum_simd::with_token;
use truesum_testkit::devices;

use super::*;

fn draws(seed: u64) -> [i8; 16] {
    bytemuck::cast(philox(seed, [0; 4]))
}

fn check<const HALVES: bool, A, S: Simd, L: Lanes<A, S>>(simd: S, seed: u64)
where
    A: Arithmetic<Place: PartialEq + Debug, Real: Debug>,
{
    let (lanes, n) = (L::Reals::LEN, columns::<HALVES>(L::Reals::LEN));
    let atom_in = |row: usize, lane: usize| (row * lanes + lane) / n;
    let [low, high] = [seed, !seed].map(|seed| draws(seed).map(A::Place::from));
    let four = [high[0], high[1], high[2], high[3]];

    let loaded: L::Places = load::<HALVES, _, _>(simd, &low, &high);
    let expected: Vec<_> = (0..lanes).map(|lane| if lane < n { low[lane] } else { high[lane - n] }).collect();
    assert_eq!(loaded.as_slice(), expected);
    assert_eq!(L::reals(loaded).as_slice(), expected.into_iter().map(A::real).collect::<Vec<_>>());

    let pairs = u64::from_le_bytes(bytemuck::cast::<_, [[u8; 8]; 2]>(draws(seed))[1]);
    for row in 0..rows::<HALVES>() {
        let spread: L::Places = spread::<HALVES, _, _>(simd, four, row);
        assert_eq!(spread.as_slice(), (0..lanes).map(|lane| four[atom_in(row, lane)]).collect::<Vec<_>>());
        let (mask, is_set) =
            (mask_of::<S, L::Reals>(simd, pairs, row), |lane: usize| pairs >> (row * lanes + lane) & 1);
        assert_eq!(mask.to_bitmask(), (0..lanes).map(|lane| is_set(lane) << lane).sum());
        let kept = L::only(mask, L::Reals::splat(simd, f32::INFINITY.into()));
        let expected = (0..lanes).map(|lane| A::Real::from([0.0, f32::INFINITY][is_set(lane) as usize]));
        assert_eq!(kept.as_slice(), expected.collect::<Vec<_>>());
    }

    // Quarters of whole numbers, so that many products are ties.
    let factors = [seed, !seed].map(|seed| draws(seed).map(|draw| A::Real::from(f32::from(draw) / 4.0)));
    let [a, b] = factors.map(|factors| L::Reals::from_slice(simd, &factors[..lanes]));
    let rounded = L::rounded(a, b) - L::Counts::splat(simd, L::BIAS);
    for lane in 0..lanes {
        assert_eq!(rounded[lane].into(), A::rounded(factors[0][lane], factors[1][lane]).into());
    }

    let counts: [_; 4] = std::array::from_fn(|row| draws(seed + row as u64).map(i32::from));
    let vectors = counts.map(|row| L::Counts::from_slice(simd, &row.map(A::Count::from)[..lanes]));
    let mut expected = [0; 4];
    (0..rows::<HALVES>() * lanes)
        .for_each(|at| expected[at / n] += i64::from(counts[at / lanes][at % lanes]));
    assert_eq!(totals::<HALVES, _, _>(vectors).map(Into::into), expected);

    let (mut memory, mut expected) = (counts[1].map(A::Count::from), counts[1].map(i64::from));
    subtract::<HALVES, _, _>(&mut memory, vectors[0]);
    (0..lanes).for_each(|lane| expected[lane % n] -= i64::from(counts[0][lane]));
    assert_eq!(memory.map(Into::into), expected);
}

fn check_width<S: Simd, L: Lanes<Double, S> + Lanes<Mixed, S>>(simd: S, seed: u64) {
    check::<false, Double, S, L>(simd, seed);
    check::<true, Double, S, L>(simd, seed);
    check::<false, Mixed, S, L>(simd, seed);
    check::<true, Mixed, S, L>(simd, seed);
}

#[test]
fn each_operation_is_its_scalar_definition() {
    for device in devices::cpus() {
        let Device::Cpu(cpu) = device else { unreachable!() };
        for seed in 0..100 {
            with_token!(cpu.level().unwrap(), simd => {
                check_width::<_, Narrow>(simd, seed);
                check_width::<_, Wide>(simd, seed);
            });
        }
    }
}
