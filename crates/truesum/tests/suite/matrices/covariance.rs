use truesum::DType::*;
use truesum::{Covariance, DType, Device, ErrorKind, View};
use truesum_testkit::data::{STYLES, Style};
use truesum_testkit::oracle::covariance;

use super::{Stack, rng};
use crate::backends;
use crate::case::bits_of;

fn check(tables: &[Stack], output: DType, ddof: Option<u64>, devices: &[Device]) {
    let variables = tables.iter().flat_map(|table| {
        (0..table.shape[1]).map(move |row| Vec::from_iter((0..table.shape[2]).map(|k| table.at([0, row, k]))))
    });
    let variables = Vec::from_iter(variables);
    let expected = Vec::from_iter(
        variables.iter().flat_map(|x| variables.iter().map(|y| covariance(x, y, ddof, output))),
    );
    let laid = Vec::from_iter(tables.iter().map(Stack::laid));
    for device in devices {
        let uploads = Vec::from_iter(laid.iter().map(|laid| laid.upload(device)));
        let matrix = |at: usize| laid[at].matrix(uploads[at].as_ref());
        let request = ddof
            .map_or(Covariance::correlation(), |ddof| Covariance::new().ddof(ddof))
            .device(device.clone());
        let result = (1..tables.len()).map(matrix).fold(request, Covariance::with).run(matrix(0)).unwrap();
        assert_eq!((result.dtype(), result.shape()), (output, &[variables.len(); 2][..]));
        let actual = bits_of(result);
        if let Some(at) = (0..actual.len()).find(|&at| actual[at] != expected[at]) {
            panic!(
                "entry {at} is {:#x}, not {:#x}, with ddof {ddof:?} on {device:?}: {:x?}",
                actual[at], expected[at], tables[0].bits
            );
        }
    }
}

#[test]
fn every_style_of_data() {
    let rng = &mut rng();
    for (dtype, output) in [(F32, F32), (F64, F64), (F16, F16), (BF16, BF16), (U8, F64), (I64, F64)] {
        let devices =
            if matches!(dtype, F32 | F64 | BF16 | I64) { backends::reproducible() } else { backends::cpus() };
        for (style, count) in STYLES.into_iter().flat_map(|style| [(style, 2), (style, 41)]) {
            let table = [Stack::drawn(rng, dtype, [1, 4, count], style)];
            [Some(0), Some(1), None].into_iter().for_each(|ddof| check(&table, output, ddof, &devices));
        }
    }
}

/// There are two strips, and one of them has variables of both tables.
#[test]
fn two_tables_of_many_variables() {
    let rng = &mut rng();
    let tables = [
        Stack::drawn(rng, F32, [1, 45, 19], Style::Ordinary).in_fortran_order(),
        Stack::drawn(rng, F64, [1, 26, 19], Style::NearOne),
    ];
    [Some(1), None].into_iter().for_each(|ddof| check(&tables, F64, ddof, &backends::reproducible()));
}

/// The estimates cannot decide the huge variable's entries, which lie in every strip and on both sides of the diagonal.
#[test]
fn undecided_and_infinite_variables_among_many() {
    let table = Stack::of(F64, [70, 5], |row, k| match row {
        3 | 66 => (k * k + row) as f64 * 1e150,
        9 | 68 if k == 2 => f64::INFINITY,
        20 => 0.1,
        _ => ((row + 1) * (k + 2) * (k + 3) % 17) as f64 / 7.0,
    });
    for ddof in [Some(1), None] {
        check(std::slice::from_ref(&table), F64, ddof, &backends::reproducible());
    }
}

#[test]
fn many_observations_with_a_large_mean_and_a_constant() {
    let table = Stack::of(F64, [3, 5000], |row, k| 1e12 + (row * k * k % 1009) as f64 / 1024.0);
    [Some(1), None]
        .into_iter()
        .for_each(|ddof| check(std::slice::from_ref(&table), F64, ddof, &backends::reproducible()));
}

#[test]
fn too_few_observations_give_nan_and_bad_shapes_an_error() {
    let cpu = [Device::CPU];
    for (count, ddof) in [(0, Some(0)), (1, Some(1)), (3, Some(5)), (0, None), (1, None)] {
        check(&[Stack::drawn(&mut rng(), F32, [1, 2, count], Style::Ordinary)], F32, ddof, &cpu);
    }
    assert!(
        Covariance::new().with(&[1.0]).run(&[1.0, 2.0]).unwrap_err().to_string().contains("have 2 and 1")
    );
    assert!(
        Covariance::new()
            .run(View::from(&[1.0]).reshape(&[1, 1, 1]).unwrap())
            .unwrap_err()
            .to_string()
            .contains("3 dimensions")
    );
    for device in backends::gpus().into_iter().filter(backends::is_webgpu) {
        assert_eq!(
            Covariance::new().device(device).run(&[1.0, 2.0]).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
}
