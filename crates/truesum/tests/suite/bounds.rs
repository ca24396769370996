//! Attacks on the error bounds: data that loses much in rounding, steered to either side of the point where
//! the result changes. `scripts/check-bounds` shows that these fail when a bound is weakened.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{DType, Op};

use crate::backends;
use crate::case::Setting;
use crate::properties::variable;
use truesum_testkit::oracle::{Question, Value, answer};

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(variable("TRUESUM_TEST_SEED", 0))
}

pub fn rounds(usual: u64) -> u64 {
    usual * variable("TRUESUM_TEST_SCALE", 1)
}

pub fn bits_in(dtype: DType, x: f64) -> u64 {
    if dtype == DType::F64 { x.to_bits() } else { (x as f32).to_bits().into() }
}

/// Checks one output as a row, and twice over as columns. Outputs that differed would share a second pass,
/// which could mend what the first got wrong. GPUs, which compile for each shape, take only the row, and
/// outside the slow suite only the shortest.
fn check(op: Op, dtype: DType, x: &[u64], y: Option<&[u64]>) {
    for copies in [1, 2] {
        let repeated = |bits: &[u64]| bits.iter().flat_map(|&bits| vec![bits; copies]).collect();
        let setting = Setting::new(op, dtype, &[x.len(), copies], &[0]);
        let case = setting.case_of(repeated(x), y.map(repeated), None, format!("{x:x?} {y:x?}"));
        let has_gpus = copies == 1 && (x.len() <= 10 || rounds(1) > 1);
        let gpus = backends::in_both_arithmetics().into_iter().filter(|_| has_gpus);
        [backends::cpus(), gpus.collect()].concat().iter().for_each(|device| _ = case.check(device, true));
    }
}

/// Positive values that round at nearly every step. All kinds but the first repeat a value, which rounds the
/// same way each time: beside a large one, below the last place of a long sum, or below a small one.
pub fn lossy(rng: &mut ChaCha8Rng, kind: u64, len: usize) -> Vec<f64> {
    let (spread, repeated) = (*[0, 3, 30, 60].choose(rng).unwrap(), rng.random_range(1.0..2.0));
    let element = |at: usize| match (kind, at) {
        (_, 0) => rng.random_range(1.0..2.0),
        (0, _) => rng.random_range(1.0..2.0) / 2f64.powi(rng.random_range(0..=spread)),
        (1, _) => repeated / 2f64.powi(spread),
        (2, _) if at < len / 2 => rng.random_range(1.0..2.0),
        (2, _) => repeated * 2f64.powi(len.ilog2() as i32 - 55),
        (_, 1) => repeated * 2f64.powi(-28),
        _ => repeated * 2f64.powi(-66),
    };
    (0..len).map(element).collect()
}

/// Each of the last `slots`, in turn, is made as great as it can be without changing the result. Returns that data,
/// and the same with one more in the last place, which changes it. A variance takes opposite pairs, which leave its
/// mean alone.
pub fn steered(op: Op, dtype: DType, mut x: Vec<u64>, y: Option<&[u64]>, slots: usize) -> [Vec<u64>; 2] {
    let (len, question) = (x.len(), Question { op, input: dtype, output: dtype, ddof: 0, initial: None });
    let (width, sign) =
        (if matches!(op, Op::Var | Op::Std | Op::Sem) { 2 } else { 1 }, 1 << (8 * dtype.size() - 1));
    let first = len - slots.next_multiple_of(width);
    x[first..].fill(0);
    let result = |x: &[u64]| {
        let element = |at: usize| (at, Value::of(dtype, x[at]), y.map(|y| Value::of(dtype, y[at])));
        answer(&question, &(0..len).map(element).collect::<Vec<_>>(), true).unwrap()
    };
    let (unchanged, mut beyond) = (result(&x), Vec::new());
    for at in (first..len).step_by(width) {
        let with = |bits: u64| [&x[..at], &[bits, bits | sign][..width], &x[at + width..]].concat();
        let (mut within, mut past) = (0, bits_in(dtype, 1e30));
        while past - within > 1 {
            let middle = within.midpoint(past);
            *if result(&with(middle)) == unchanged { &mut within } else { &mut past } = middle;
        }
        (x, beyond) = (with(within), with(past));
    }
    assert_ne!(result(&beyond), unchanged);
    [x, beyond]
}

fn attack(op: Op, dtype: DType) {
    let rng = &mut rng();
    for round in 0..rounds(48) {
        let (len, slots) = ([7, 15, 200][round as usize % 3], rng.random_range(1..=4));
        let mut draw =
            || lossy(rng, round / 3 % 4, len).into_iter().map(|x| bits_in(dtype, x)).collect::<Vec<_>>();
        let (x, y) = (draw(), matches!(op, Op::Dot | Op::Average).then(draw));
        steered(op, dtype, x, y.as_deref(), slots).iter().for_each(|x| check(op, dtype, x, y.as_deref()));
    }
}

macro_rules! attacks {
    ($($name:ident $op:ident,)*) => {$(
        #[test]
        fn $name() {
            [DType::F32, DType::F64].into_iter().for_each(|dtype| attack(Op::$op, dtype));
        }
    )*};
}

attacks! { sum Sum, mean Mean, var Var, std Std, norm2 Norm2, sum_squares SumSquares, dot Dot, average Average, rms Rms, sem Sem, }

/// Every square after the first is under half a last place of the sum, so that the low part takes it whole, and
/// rounds it the same way. With this many outputs, a GPU's thread has all sixteen elements in one tile.
#[test]
fn squares_that_round_one_way() {
    let (rng, setting) = (&mut rng(), Setting::new(Op::Norm2, DType::F64, &[256, 16], &[1]));
    let mut rows = Vec::new();
    for _ in 0..128 {
        let mut x = vec![(rng.random_range(1.2..1.41) * 2f64.powi(-27)).to_bits(); 16];
        x[0] = 1f64.to_bits();
        rows.extend(steered(Op::Norm2, DType::F64, x, None, 2).concat());
    }
    let case = setting.case_of(rows, None, None, "squares".into());
    backends::reproducible().iter().for_each(|device| _ = case.check(device, true));
}

/// The same in the CPU's longest tile, where each lane has a large square and then small ones.
#[test]
fn squares_that_round_one_way_for_long() {
    let rng = &mut rng();
    for _ in 0..rounds(4) {
        let mut x = vec![(rng.random_range(1.2..1.41) * 2f64.powi(-27)).to_bits(); 2000];
        x[..8].fill(1f64.to_bits());
        for x in steered(Op::Norm2, DType::F64, x, None, 2) {
            let setting = Setting::new(Op::Norm2, DType::F64, &[x.len()], &[0]);
            let case = setting.case_of(x, None, None, "long".into());
            backends::cpus().iter().for_each(|device| _ = case.check(device, true));
        }
    }
}

/// Large values, whose sum is stepped through a tie, and two small ones that differ by their last place alone. Near some
/// distance between them, a sum that is called exact would lose that place.
#[test]
fn the_last_place_of_the_least_element() {
    let rng = &mut rng();
    for (dtype, spans) in [(DType::F32, 13..32), (DType::F64, 46..56)] {
        for (span, len) in spans.flat_map(|span| [(span, 7), (span, 15)]) {
            for _ in 0..rounds(1) {
                let small = bits_in(dtype, 2f64.powi(-span));
                let mut x: Vec<_> = (2..len).map(|_| bits_in(dtype, rng.random_range(1.7..2.0))).collect();
                x.extend([small + 5, (small + 4) | 1 << (8 * dtype.size() - 1)]);
                for _ in 0..32 {
                    x[0] -= 1;
                    check(Op::Sum, dtype, &x, None);
                }
            }
        }
    }
}

/// A GPU that spares f64 cuts each element at a fixed place, and adds what is left in f32. These rests are all nearly as great
/// as they can be, beside one small element whose last place is the whole result's.
#[test]
fn rests_that_fill_an_f32() {
    let (rng, mut rows) = (&mut rng(), Vec::new());
    for row in 0..256 {
        let small = f32::from_bits(2f32.powi(-12 - row % 12).to_bits() | 1);
        let mut x: Vec<_> =
            (0..14).map(|_| f32::from_bits(rng.random_range(1.5f32..2.0).to_bits() & !63 | 31)).collect();
        x.extend([small, 0.0]);
        rows.extend(x.iter().map(|x| u64::from(x.to_bits())));
    }
    let setting = Setting { dtype: Some(DType::F64), ..Setting::new(Op::Sum, DType::F32, &[256, 16], &[1]) };
    let case = setting.case_of(rows, None, None, "rests".into());
    backends::in_both_arithmetics().iter().for_each(|device| _ = case.check(device, true));
}

/// The sum is held exactly, and only the division loses how far it is from seven times a tie.
#[test]
fn a_quotient_beside_a_tie() {
    for (whole, sign) in [(7.0, 1.0), (7.0, -1.0), (7.875, 1.0), (7.875, -1.0)] {
        let x = [whole, 7.0 * 2f64.powi(-53), sign * 2f64.powi(-106), 0.0, 0.0, 0.0, 0.0];
        check(Op::Mean, DType::F64, &x.map(f64::to_bits), None);
        // In a longer row, the CPU gives each its own lane.
        let mut long = x.map(|x| (8.0 * x).to_bits()).to_vec();
        long.resize(56, 0);
        check(Op::Mean, DType::F64, &long, None);
    }
}

/// 2^54 - 1, which is a tie, times the cyclotomic factors of 1 - x^30, in any order.
#[test]
fn prod() {
    let polynomials: [&[i8]; 8] = [
        &[1, -1],
        &[1, 1],
        &[1, 1, 1],
        &[1, -1, 1],
        &[1, 1, 1, 1, 1],
        &[1, -1, 1, -1, 1],
        &[1, -1, 0, 1, -1, 1, 0, -1, 1],
        &[1, 1, 0, -1, -1, -1, 0, 1, 1],
    ];
    let rng = &mut rng();
    for _ in 0..rounds(200) {
        let x = 2f64.powi(-rng.random_range(4..=6));
        let at_x = |terms: &[i8]| terms.iter().rev().fold(0.0, |sum, &term| sum * x + f64::from(term));
        let mut factors = [&polynomials.map(at_x)[..], &[2f64.powi(27) + 1.0, 2f64.powi(27) - 1.0]].concat();
        factors.shuffle(rng);
        check(Op::Prod, DType::F64, &factors.iter().map(|x| x.to_bits()).collect::<Vec<_>>(), None);
    }
}

/// Checks many outputs at once, so that a second pass is worth its while. Each has its own elements, and pairs that
/// cancel, at magnitudes of `hidden_by`.
fn check_hidden(op: Op, dtype: DType, elements: impl Fn(&mut ChaCha8Rng) -> Vec<f64>, hidden_by: &[i32]) {
    let (rng, outputs, len, mut rows) = (&mut rng(), 512, 32, Vec::new());
    for _ in 0..outputs {
        let mut row = elements(rng);
        let (lead, count) = (rng.random_range(0..=hidden_by.len()), rng.random_range(0..=hidden_by.len()));
        let large = hidden_by.iter().cycle().skip(lead).take(count).map(|&power| 2f64.powi(power));
        let large: Vec<_> = large.map(|large| large * f64::from(rng.random_range(1f32..2.0))).collect();
        let between = row.split_off(rng.random_range(0..=row.len()));
        row.extend(large.iter().copied().chain(between).chain(large.iter().map(|large| -large)));
        row.rotate_left(rng.random_range(0..3));
        if rng.random() {
            row.shuffle(rng);
        }
        row.resize(len, 0.0);
        rows.extend(row.into_iter().map(|x| bits_in(dtype, x)));
    }
    let (shape, axes) = ([outputs, len], [1]);
    let setting = Setting::new(op, dtype, &shape, &axes);
    let case = setting.case_of(rows, None, None, "hidden".into());
    backends::reproducible().iter().for_each(|device| _ = case.check(device, true));
}

fn signed_power(rng: &mut ChaCha8Rng, powers: std::ops::Range<i32>) -> f64 {
    2f64.powi(rng.random_range(powers)) * if rng.random() { 1.0 } else { -1.0 }
}

/// Two elements far below a tie pull it opposite ways, and either may be lost among the large ones.
#[test]
fn ties_that_far_smaller_elements_break() {
    for (scale, hidden_by) in
        [(1.0, &[480, 420, 360, 300, 240, 180, 120, 60][..]), (2f64.powi(-820), &[-700])]
    {
        let elements = |rng: &mut _| {
            let tie = [1.0, 2f64.powi(-53), signed_power(rng, -200..-110), signed_power(rng, -200..-110)];
            tie.map(|x| x * scale).to_vec()
        };
        check_hidden(Op::Sum, DType::F64, elements, hidden_by);
    }
}

/// Below a power of two, the nearest tie is half as far as above it. The estimate is one, and has lost just enough to pass that.
#[test]
fn a_sum_just_below_a_power_of_two() {
    for lost in [1.01, 1.5, 1.99] {
        let terms = [2f64.powi(31), -lost * 2f64.powi(-25), -2f64.powi(31), 1.0];
        let x = terms.iter().flat_map(|&term| [bits_in(DType::F32, term); 512]).collect();
        let ones = vec![bits_in(DType::F32, 1.0); 4 * 512];
        let setting = Setting::new(Op::Dot, DType::F32, &[4, 512], &[0]);
        let case = setting.case_of(x, Some(ones), None, "below".into());
        backends::reproducible().iter().for_each(|device| _ = case.check(device, true));
    }
}

/// The sign is in doubt.
#[test]
fn sums_beside_zero() {
    let near_zero = |rng: &mut _| vec![signed_power(rng, -400..-380), signed_power(rng, -400..-380)];
    let (rng, setting) = (&mut rng(), Setting::new(Op::Sum, DType::F64, &[8], &[0]));
    for _ in 0..rounds(64) {
        let mut x = [
            near_zero(rng),
            [-200, -260, -320]
                .into_iter()
                .flat_map(|power| [1.0, -1.0].map(|sign| sign * 2f64.powi(power)))
                .collect(),
        ]
        .concat();
        x.shuffle(rng);
        let narrowed = Setting { dtype: Some(DType::F32), ..setting.clone() };
        let case = narrowed.case_of(x.iter().map(|x| x.to_bits()).collect(), None, None, "zero".into());
        backends::reproducible().iter().for_each(|device| _ = case.check(device, false));
    }
}

/// Products of 106 bits that pile up and then cancel, and leave a small total that their estimate has lost.
#[test]
fn a_whole_total_under_huge_terms() {
    let (rng, setting) = (&mut rng(), Setting::new(Op::Dot, DType::I64, &[4097], &[0]));
    for _ in 0..rounds(4) {
        let mut pairs: Vec<_> =
            (0..2048).map(|_| [(); 2].map(|()| rng.random_range(1i64 << 52..1 << 53))).collect();
        let mut opposites: Vec<_> = pairs.iter().map(|&[x, y]| [-x, y]).collect();
        opposites.shuffle(rng);
        pairs.extend(opposites.into_iter().chain([[rng.random_range(1..100), 1]]));
        let [x, y] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side] as u64).collect());
        let case = setting.case_of(x, Some(y), None, "whole".into());
        backends::reproducible().iter().for_each(|device| _ = case.check(device, false));
    }
}
