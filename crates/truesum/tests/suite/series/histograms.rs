//! Histograms, against exact comparisons and sums.

use rand::Rng;
use truesum::DType::*;
use truesum::{Complex, Device, Histogram, Op, Stream, View, bincount};
use truesum_testkit::data::{STYLES, generate};
use truesum_testkit::oracle::{Question, Value, answer, sorted};

use super::{assert_alike, dense, devices, gpus, rng};
use crate::case::{Arrangement, bits_of, enqueue};
use crate::properties::TYPES;

/// The indices of the elements in each bin.
fn members(elements: &[Value], edges: &[Value]) -> Vec<Vec<usize>> {
    let mut bins = vec![Vec::new(); edges.len() - 1];
    for (at, x) in
        elements.iter().enumerate().filter(|(_, x)| !x.is_nan() && x.cmp(&edges[edges.len() - 1]).is_le())
    {
        edges[..bins.len()]
            .iter()
            .rposition(|edge| edge.cmp(x).is_le())
            .into_iter()
            .for_each(|bin| bins[bin].push(at));
    }
    bins
}

#[test]
fn elements_are_compared_exactly_with_edges_of_any_type() {
    for (round, input) in TYPES.into_iter().enumerate() {
        let (rng, shape) = (&mut rng(round as u64), [7, 43]);
        for (style, edge_type) in STYLES.into_iter().zip([input, F64, I64, U64].into_iter().cycle()) {
            let (x, weights) = (generate(rng, input, style, 301), generate(rng, F64, style, 301));
            let values = Vec::from_iter(x.iter().map(|&bits| Value::of(input, bits)));
            // Some edges are elements, or what they round to.
            let mut edges = generate(rng, edge_type, style, 6);
            edges.extend(
                (0..3)
                    .filter_map(|at| {
                        [(input, x[at]), (F64, values[at].to_f64().to_bits())]
                            .into_iter()
                            .find(|own| own.0 == edge_type)
                    })
                    .map(|own| own.1),
            );
            edges.retain(|&bits| !Value::of(edge_type, bits).is_nan());
            edges.sort_by(|&a, &b| Value::of(edge_type, a).cmp(&Value::of(edge_type, b)));
            let (bytes, bins) = (
                dense(edge_type, &edges),
                members(&values, &Vec::from_iter(edges.iter().map(|&bits| Value::of(edge_type, bits)))),
            );
            let question = Question { op: Op::Sum, input: F64, output: F64, ddof: 0, initial: None };
            let sum = |bin: &Vec<usize>| {
                answer(
                    &question,
                    &Vec::from_iter(bin.iter().map(|&at| (0, Value::of(F64, weights[at]), None))),
                    true,
                )
                .unwrap()
            };
            let expected =
                [Vec::from_iter(bins.iter().map(|bin| bin.len() as u64)), bins.iter().map(sum).collect()];
            let [x, weights] = [(input, &x), (F64, &weights)]
                .map(|(dtype, bits)| Arrangement::random(rng, 2).lay_out(dtype, &shape, bits));
            for device in devices() {
                let counts = Histogram::with_edges(View::from_bytes(&bytes, edge_type).unwrap())
                    .device(device.clone());
                for (histogram, expected) in
                    [counts.clone(), counts.weights(weights.view(None))].iter().zip(&expected)
                {
                    let totals = bits_of(histogram.run(x.view(None)).unwrap().0);
                    assert_alike(&Ok(totals), &Ok(expected.clone()), || {
                        format!("{input} {style:?} in {edges:x?} of {edge_type} on {device:?}")
                    });
                }
            }
        }
    }
}

#[test]
fn equal_bins_hold_the_elements_at_and_beside_their_edges() {
    let rng = &mut rng(0);
    for bins in [1, 7, 1500] {
        let histogram = Histogram::new(bins).range(-0.3, 1e3);
        let edges = histogram.run(&[0.0]).unwrap().1.to_vec::<f64>().unwrap();
        let near = |_| {
            [f64::next_down, |x| x, f64::next_up][rng.random_range(0..3)](edges[rng.random_range(0..=bins)])
        };
        let (elements, mut expected) = (Vec::from_iter((0..90_000).map(near)), vec![0i64; bins]);
        for x in elements.iter().filter(|x| (-0.3..=1e3).contains(*x)) {
            expected[edges[..bins].partition_point(|edge| edge <= x) - 1] += 1;
        }
        for device in devices() {
            assert_eq!(
                histogram.clone().device(device).run(&elements).unwrap().0.to_vec::<i64>().unwrap(),
                expected
            );
        }
    }
}

#[test]
fn rounded_edges_lose_no_long_integer() {
    let times = [(1i64 << 60) + 255, (1 << 60) + 5000, (1 << 60) + 10_241];
    let (counts, edges) = Histogram::new(2).run(&times).unwrap();
    let ends = sorted(&Vec::from_iter(bits_of(edges).into_iter().map(|bits| Value::of(F64, bits))));
    assert!(
        ends[0].cmp(&Value::of(I64, times[0] as u64)).is_gt()
            && ends[2].cmp(&Value::of(I64, times[2] as u64)).is_lt()
    );
    assert_eq!(counts.to_vec::<i64>().unwrap(), [2, 1]);
}

#[test]
fn complex_weights_and_no_elements() {
    for device in devices() {
        let weights = [Complex::new(1e17, 1.0), Complex::new(3.0, 2.0), Complex::new(0.5, 4.0)];
        let totals = Histogram::new(2).weights(&weights).device(device.clone()).run(&[0u8, 9, 9]).unwrap().0;
        assert_eq!(totals.to_vec::<Complex<f64>>().unwrap(), [weights[0], Complex::new(3.5, 6.0)]);
        let (counts, edges) = Histogram::new(2).device(device).run(&[0f32; 0]).unwrap();
        assert_eq!(
            (counts.to_vec::<i64>().unwrap(), edges.to_vec::<f32>().unwrap()),
            (vec![0, 0], vec![0.0, 0.5, 1.0])
        );
    }
}

#[test]
fn it_is_queued_with_its_edges() {
    for device in gpus() {
        let (stream, elements) =
            (Stream::new(&device).unwrap(), View::from(&[0.5f32, 199.5, 0.25]).to_device(&device).unwrap());
        let (totals, edges) = Histogram::new(200).range(0, 200).prepare_with_edges(&elements.view()).unwrap();
        let (counts, _scratch) = enqueue(&totals, &stream, &[elements.view()]);
        let written = truesum::Array::allocate(F32, &[201], &device).unwrap();
        edges.run(&stream, &[], written.as_buffer().unwrap(), &_scratch).unwrap();
        assert_eq!(written.to_vec::<f32>().unwrap(), Vec::from_iter((0..=200u8).map(f32::from)));
        assert_eq!(counts.to_vec::<i64>().unwrap(), [&[2][..], &[0; 198], &[1]].concat());
        assert!(Histogram::new(2).prepare(&elements).unwrap_err().to_string().contains("range or edges"));
    }
}

#[test]
fn bincount_is_at_least_its_least_length() {
    for (least, expected) in [(0, &[1, 0, 2][..]), (2, &[1, 0, 2]), (4, &[1, 0, 2, 0])] {
        assert_eq!(bincount(&[2u8, 0, 2], None, least, None).unwrap().to_vec::<i64>().unwrap(), expected);
    }
    let sums = bincount(&[0, 1, 0], Some(View::from(&[1e17, 3.0, 1.0])), 0, Some(Device::CPU)).unwrap();
    assert_eq!(sums.to_vec::<f64>().unwrap(), [1e17, 3.0]);
}
