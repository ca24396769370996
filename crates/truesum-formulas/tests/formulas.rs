//! Every device gives the scalar CPU's bits. `python/tests/test_torch_functions.py` checks the values themselves.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{Array, DType, Device, ErrorKind, View};
use truesum_formulas::{Formula, Operand, Operands};
use truesum_testkit::data::{STYLES, Style, generate};
use truesum_testkit::devices;

const FLOATS: [DType; 4] = [DType::F64, DType::F32, DType::BF16, DType::F16];

fn array(rng: &mut ChaCha8Rng, dtype: DType, shape: &[usize], styles: &[Style]) -> Array {
    let (row, mut made) = (shape.last().copied().unwrap_or(1), Array::zeros(dtype, shape).unwrap());
    let rows = styles.iter().cycle().take(made.len() / row);
    let elements: Vec<_> = rows.flat_map(|&style| generate(rng, dtype, style, row)).collect();
    for (bytes, bits) in made.as_bytes_mut().unwrap().chunks_mut(dtype.size()).zip(elements) {
        bytes.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
    made
}

/// The bytes of the outputs, all of one type and shape. The arrays go through `arrange`, and then the `others` are more inputs.
fn results(
    formula: &Formula,
    (arrays, others): (&[Array], &[Operand<'static>]),
    (dtype, shape): (DType, &[usize]),
    arrange: impl Fn(View<'_>) -> View<'_>,
    device: &Device,
) -> Vec<Vec<u8>> {
    let inputs: Vec<_> = arrays.iter().map(|array| array.view().to_device(device).unwrap()).collect();
    let outputs =
        Vec::from_iter((0..formula.outputs()).map(|_| Array::allocate(dtype, shape, device).unwrap()));
    let inputs =
        inputs.iter().map(|array| Operand::Array(arrange(array.view()))).chain(others.iter().cloned());
    let all: Vec<_> = inputs.chain(outputs.iter().map(|array| Operand::Array(array.view()))).collect();
    // SAFETY: the outputs are new.
    unsafe { formula.apply(&Operands { all: &all, key: 7 }, device, None) }.unwrap();
    drop(all);
    outputs
        .into_iter()
        .map(|array| array.into_device(&Device::CPU).unwrap().as_bytes().unwrap().to_vec())
        .collect()
}

fn assert_all_agree(what: &str, devices: &[Device], run: impl Fn(&Device) -> Vec<Vec<u8>>) {
    let expected = run(&devices::cpus()[0]).concat();
    for device in devices {
        let differing = run(device).concat().iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(differing, None, "{what} differs at this byte on {device:?}");
    }
}

/// A result in f64 shows every bit of the arithmetic. The other types take turns.
fn check_formulas(part: usize, parts: usize) {
    for (index, formula) in Formula::all().enumerate().skip(part).step_by(parts) {
        let mut rng = ChaCha8Rng::seed_from_u64(index as u64);
        let shape = [2 * STYLES.len(), 37 + 11 * index];
        let input = |slot: usize| {
            // Where all inputs are hard at once, nearly every result is NaN.
            let others = [Style::NearOne, Style::Ordinary, STYLES[(index + slot) % STYLES.len()]];
            let dtype = if slot == 0 { DType::F64 } else { FLOATS[(index + slot) % 4] };
            array(&mut rng, dtype, &shape, if slot == 0 { &STYLES } else { &others })
        };
        let arrays: Vec<_> = (0..formula.inputs()).map(input).collect();
        assert_all_agree(formula.name(), &devices::reproducible(), |device| {
            results(formula, (&arrays, &[]), (DType::F64, &shape), |view| view, device)
        });
    }
}

#[test]
fn half_of_the_formulas_agree_on_hard_data() {
    check_formulas(0, 2);
}

#[test]
fn the_other_half_do_too() {
    check_formulas(1, 2);
}

#[test]
fn every_type_is_read_and_rounded_as_a_cast_does() {
    let (copy, mut rng, shape) = (Formula::named("copy").unwrap(), ChaCha8Rng::seed_from_u64(0), [26, 301]);
    let narrowing = FLOATS.map(|output| (DType::F64, output)).into_iter().chain([(DType::F32, DType::BF16)]);
    let widening = [DType::F16, DType::BF16, DType::Bool, DType::I8, DType::U32, DType::I64, DType::U64];
    for (input, output) in narrowing.chain(widening.map(|input| (input, DType::F64))) {
        let mut arrays = [array(&mut rng, input, &shape, &STYLES)];
        if input == DType::F64 {
            // On and beside the output's own ties, down to its subnormals and up to its overflow.
            let own = array(&mut rng, output, &shape, &STYLES).view().cast(input, &Device::CPU).unwrap();
            let half_gap = 1 << (52 - output.format().unwrap().precision.min(52));
            for (bits, own) in
                arrays[0].elements_mut::<u64>().iter_mut().zip(own.to_vec::<f64>().unwrap()).step_by(2)
            {
                *bits = own.to_bits() + half_gap - 1 + rng.random_range(0..3);
            }
        }
        let cast = arrays[0].view().cast(output, &Device::CPU).unwrap();
        let as_f64 = |bytes: &[u8]| {
            let wide = View::from_bytes(bytes, output).unwrap().cast(DType::F64, &Device::CPU).unwrap();
            Vec::from_iter(
                wide.to_vec::<f64>().unwrap().into_iter().map(|x| (!x.is_nan()).then(|| x.to_bits())),
            )
        };
        let run = |device: &Device| results(copy, (&arrays, &[]), (output, &shape), |view| view, device);
        let (ours, cast) = (as_f64(&run(&Device::CPU)[0]), as_f64(cast.as_bytes().unwrap()));
        let differing = ours.iter().zip(&cast).position(|(a, b)| a != b);
        assert_eq!(differing, None, "{input} to {output}");
        assert_all_agree(&format!("{input} to {output}"), &devices::reproducible(), run);
    }
}

#[test]
fn rows_of_every_length_agree_in_few_blocks_too() {
    let mut devices = devices::reproducible();
    devices.extend(Vec::from_iter(
        devices.iter().filter(|device| device.gpu().is_some()).map(|gpu| devices::cramped(gpu, 1 << 24)),
    ));
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let others =
        [0.125, 0.0, 1.0].map(Operand::Number).into_iter().chain([Operand::Draws(5), Operand::Number(0.25)]);
    let others: Vec<_> = others.collect();
    for len in [1, 2, 3, 5, 8, 9, 31, 64, 65, 127, 129, 255, 257, 512, 513, 1023, 1024, 1025, 2049, 20_011] {
        let shape = [3, 1 + 2000 / len, len];
        let arrays = [0, 1].map(|_| {
            array(&mut rng, DType::F32, &shape, &[Style::Ordinary, Style::NearOne, Style::Cancelling])
        });
        let cases = [
            ("attention", &arrays[..1], &others[..]),
            ("softmax_backward", &arrays, &[]),
            ("product", &arrays, &[]),
        ];
        for (name, arrays, others) in cases {
            assert_all_agree(&format!("{name} of {shape:?}"), &devices, |device| {
                results(
                    Formula::named(name).unwrap(),
                    (arrays, others),
                    (DType::F64, &shape),
                    |view| view,
                    device,
                )
            });
        }
    }
}

#[test]
fn strides_and_broadcasting_change_nothing() {
    let (mut rng, shape) = (ChaCha8Rng::seed_from_u64(2), [3, 2, 3, 2, 3, 2, 5]);
    let arrays = [[5, 2, 3, 2, 3, 2, 3], [5, 1, 3, 1, 3, 1, 3]]
        .map(|shape| array(&mut rng, DType::F32, &shape, &[Style::Ordinary]));
    let dense = arrays.each_ref().map(|array| {
        let view = array.view().transpose();
        let strides = Vec::from_iter(
            view.shape().iter().zip(view.strides()).map(|(&len, &stride)| if len == 1 { 0 } else { stride }),
        );
        array.view().as_strided(&shape, &strides, 0).unwrap().to_device(&Device::CPU).unwrap()
    });
    for (name, others) in
        [("product", &[][..]), ("softmax_backward", &[]), ("scaled_sum", &[Operand::Draws(0)])]
    {
        let formula = Formula::named(name).unwrap();
        let expected = results(formula, (&dense, others), (DType::F64, &shape), |view| view, &Device::CPU);
        for device in devices::reproducible() {
            let strided =
                results(formula, (&arrays, others), (DType::F64, &shape), |view| view.transpose(), &device);
            assert!(strided == expected, "{name} on {device:?}");
        }
    }
}

#[test]
fn a_row_depends_on_neither_its_order_nor_its_padding() {
    let (mut rng, softmax) = (ChaCha8Rng::seed_from_u64(3), Formula::named("softmax").unwrap());
    let row: Vec<f64> = (0..700).map(|_| rng.random_range(-20.0..20.0)).collect();
    let weights = |row: &[f64], device: &Device| {
        let arrays = [View::from(row).to_device(&Device::CPU).unwrap()];
        let bytes =
            results(softmax, (&arrays, &[]), (DType::F64, &[row.len()]), |view| view, device).concat();
        let mut weights: Vec<u64> = bytemuck::pod_collect_to_vec(&bytes);
        weights.retain(|&bits| bits != 0);
        weights.sort_unstable();
        weights
    };
    for device in devices::reproducible() {
        for padding in [0, 1, 5000] {
            let mut padded = [row.clone(), vec![-1e4; padding], vec![f64::NEG_INFINITY; padding]].concat();
            padded.shuffle(&mut rng);
            assert!(weights(&padded, &device) == weights(&row, &Device::CPU), "{padding} on {device:?}");
        }
    }
}

#[test]
fn one_element_on_the_host_may_join_arrays_on_any_device() {
    let arrays = [View::from(&[3.0f32]).to_device(&Device::CPU).unwrap()];
    for device in devices::reproducible() {
        let inputs = (&arrays[..], &[Operand::Array(View::from(&[-0.0f32]))][..]);
        let product =
            results(Formula::named("product").unwrap(), inputs, (DType::F32, &[1]), |view| view, &device);
        assert_eq!(product, [(-0.0f32).to_le_bytes()], "on {device:?}");
    }
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let (three, two) = (Array::zeros(DType::F32, &[3]).unwrap(), Array::zeros(DType::F32, &[2]).unwrap());
    let (whole, repeated) =
        (Array::zeros(DType::I32, &[3]).unwrap(), three.view().as_strided(&[3], &[0], 0).unwrap());
    let refusal = |views: &[View<'_>]| {
        let all: Vec<_> = views.iter().cloned().map(Operand::Array).collect();
        // SAFETY: nothing else uses the arrays.
        let outcome = unsafe {
            Formula::named("copy").unwrap().apply(&Operands { all: &all, key: 0 }, &Device::CPU, None)
        };
        outcome.unwrap_err()
    };
    assert!(refusal(&[three.view()]).to_string().contains("takes 1 inputs"));
    assert!(refusal(&[two.view(), three.view()]).to_string().contains("does not broadcast"));
    assert!(refusal(&[whole.view(), repeated]).to_string().contains("share their memory"));
    assert_eq!(refusal(&[three.view(), whole.view()]).kind(), ErrorKind::Type);
    assert!(Formula::named("four_terms").is_err());
}

#[test]
fn the_kernels_compile_for_cuda() {
    devices::compile_for_cuda(&truesum_formulas::kernel_sources());
}
