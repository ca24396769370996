//! Quantiles, against sorting in big integers.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use truesum::DType::{self, *};
use truesum::{Device, Method, Quantile};
use truesum_testkit::data::Style::*;
use truesum_testkit::data::{STYLES, Style};
use truesum_testkit::oracle::{self, Value};

use super::{assert_alike, devices, rng, series_of, styled};
use crate::backends;
use crate::bounds::rounds;
use crate::case::{Arrangement, bits_of};
use crate::properties::TYPES;

#[derive(Debug)]
struct Setting {
    input: DType,
    dtype: Option<DType>,
    shape: Vec<usize>,
    axes: Vec<usize>,
    qs: Vec<f64>,
    whole: f64,
    method: Method,
    skip_nan: bool,
    arrangement: Arrangement,
}

impl Setting {
    fn new(input: DType, shape: &[usize], axes: &[usize], qs: &[f64]) -> Setting {
        let (shape, axes, qs, arrangement) =
            (shape.to_vec(), axes.to_vec(), qs.to_vec(), Arrangement::plain(shape.len()));
        Setting {
            input,
            dtype: None,
            shape,
            axes,
            qs,
            whole: 1.0,
            method: Method::Linear,
            skip_nan: false,
            arrangement,
        }
    }

    fn check(&self, elements: &[u64], devices: &[Device], label: impl std::fmt::Debug) {
        let picks = matches!(self.method, Method::Lower | Method::Higher | Method::Nearest);
        let output = self.dtype.unwrap_or(if self.input.is_float() || picks { self.input } else { F64 });
        let sorted = |members: &Vec<usize>| {
            let values = members.iter().map(|&at| Value::of(self.input, elements[at]));
            oracle::sorted(&Vec::from_iter(values.filter(|x| !(self.skip_nan && x.is_nan()))))
        };
        let series = Vec::from_iter(series_of(&self.shape, &self.axes).iter().map(sorted));
        let each = |&q: &f64| {
            series
                .iter()
                .map(move |values| oracle::quantile_of_sorted(values, [q, self.whole], self.method, output))
        };
        let expected = Ok(Vec::from_iter(self.qs.iter().flat_map(each)));
        let quantile =
            Quantile::each(&self.qs).percent(self.whole == 100.0).method(self.method).skip_nan(self.skip_nan);
        let quantile = self.dtype.into_iter().fold(
            quantile.axes(&Vec::from_iter(self.axes.iter().map(|&axis| axis as isize))),
            Quantile::dtype,
        );
        let laid = self.arrangement.lay_out(self.input, &self.shape, elements);
        for device in devices {
            let resident = laid.upload(device);
            let result = quantile.clone().device(device.clone()).run(laid.view(resident.as_ref())).unwrap();
            assert_eq!(result.dtype(), output);
            assert_alike(&Ok(bits_of(result)), &expected, || {
                format!("{label:?} data on {device:?}, {self:?}")
            });
        }
    }

    fn check_styles(&self, rng: &mut ChaCha8Rng, styles: &[Style], devices: &[Device]) {
        let series = series_of(&self.shape, &self.axes);
        styles.iter().for_each(|&style| self.check(&styled(rng, self.input, style, &series), devices, style));
    }
}

#[test]
fn every_method_agrees_with_the_oracle() {
    for round in 0..rounds(65) {
        let rng = &mut rng(round);
        let mut among = |lens: &[usize]| *lens.choose(rng).unwrap();
        let (shape, axes) = match among(&[0, 1, 2, 3]) {
            0 => (vec![among(&[1, 2, 11, 33, 64, 65, 129, 700])], vec![0]),
            1 => (vec![among(&[2, 9, 20]), among(&[1, 2, 5, 21, 64])], vec![1]),
            2 => (vec![among(&[2, 6, 41]), among(&[3, 17])], vec![0]),
            _ => (vec![3, 2, among(&[2, 9]), 2, 2], vec![0, 2, 4]),
        };
        let whole = [1.0, 100.0][round as usize / 5 % 2];
        let qs =
            [0.5, *[0.0, 1.0, 1e-300, 0.25].choose(rng).unwrap(), f64::from(rng.random_range(1..10)) / 10.0]
                .map(|q| q * whole);
        let setting = Setting {
            dtype: rng.random_ratio(1, 4).then(|| *[F16, BF16, F32, F64].choose(rng).unwrap()),
            whole,
            method: Method::ALL[round as usize % 5],
            skip_nan: rng.random(),
            arrangement: Arrangement::random(rng, shape.len()),
            ..Setting::new(TYPES[round as usize % TYPES.len()], &shape, &axes, &qs)
        };
        setting.check_styles(rng, &STYLES, &if round < rounds(11) { devices() } else { backends::cpus() });
    }
}

#[test]
fn long_series_are_sifted_split_and_taken_abreast() {
    let many = Vec::from_iter((0..=100).map(|percent| f64::from(percent) / 100.0));
    let cases: [(_, &[usize], _, &[f64]); 7] = [
        (F32, &[70_000], 0, &[0.5]),
        (F32, &[70_001], 0, &[0.0, 0.001, 0.3, 1.0]),
        (F64, &[2, 9000], 1, &[0.5]),
        (F64, &[9000, 3], 0, &[0.5]),
        (I8, &[40_000], 0, &[0.5]),
        (F32, &[17, 1000], 1, &[0.5, 0.9]),
        (F64, &[3000], 0, &many),
    ];
    for (at, (input, shape, axis, qs)) in cases.into_iter().enumerate() {
        let setting = Setting { skip_nan: input == F32, ..Setting::new(input, shape, &[axis], qs) };
        setting.check_styles(
            &mut rng(at as u64),
            &[Ordinary, Coarse, Special, MostlyZero, NearlyConstant],
            &devices(),
        );
    }
}

/// The two middle elements then differ in their first digit, and no sample finds a narrow bracket.
#[test]
fn neighbours_may_be_far_apart() {
    let elements = Vec::from_iter(
        (0..70_000u32).map(|at| u64::from(([-1.0, 1.0][at as usize % 2] * (1.0 + at as f32)).to_bits())),
    );
    Setting { skip_nan: true, ..Setting::new(F32, &[elements.len()], &[0], &[0.5]) }.check(
        &elements,
        &devices(),
        "alternating",
    );
}

/// The sample then says little of the few numbers.
#[test]
fn a_series_may_be_nearly_all_nans() {
    let rng = &mut rng(1);
    let elements = Vec::from_iter(
        (0..70_000)
            .map(|_| u64::from(if rng.random_ratio(1, 3000) { rng.random() } else { f32::NAN }.to_bits())),
    );
    Setting { skip_nan: true, ..Setting::new(F32, &[elements.len()], &[0], &[0.5]) }.check(
        &elements,
        &devices(),
        "sparse",
    );
}
