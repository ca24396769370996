//! Channel data on every back end: the same bits, whatever the layout and the other frames. Python's tests compare the
//! values with SciPy, PyMUST and physics.

use std::f64::consts::TAU;

use truesum::{Array, Complex, DType, Device, Error, Result, View};
use truesum_bmode::{Beamformer, Grid, Probe, Wave, demodulate, doppler};
use truesum_math::random::{normals, philox};
use truesum_testkit::devices::{self, cramped, is_webgpu};

const SAMPLES: usize = 90;
const LINEAR: Probe = probe_of(21, None);
const CONVEX: Probe = probe_of(21, Some(0.012));

const fn probe_of(elements: usize, radius: Option<f64>) -> Probe {
    let mut probe = Probe::new(elements, 3e-4, 5e6, 20e6 / 3.0, 1540.0, 2e-6);
    (probe.bandwidth, probe.prf, probe.radius) = (Some(40.0), Some(4e3), radius);
    probe
}

fn noise(shape: &[usize]) -> Vec<Complex<f32>> {
    let value = |at: usize| {
        let words = philox(7, [at as u32, 0, 0, 0]);
        let [re, im] = normals(words[0], words[1]);
        Complex::new(re, im)
    };
    (0..shape.iter().product()).map(value).collect()
}

fn shaped<T: truesum::Element>(values: &[T], shape: &[usize]) -> Array {
    View::from(values).reshape(shape).unwrap().to_device(&Device::CPU).unwrap()
}

fn bytes(view: View<'_>) -> Vec<u8> {
    view.to_device(&Device::CPU).unwrap().as_bytes().unwrap().into()
}

/// They go past the array's ends, and past both of the recording's.
fn axes() -> [Vec<f64>; 2] {
    [
        (0..37).map(|at| f64::from(at - 18) * 2.9e-4).collect(),
        (0..31).map(|at| f64::from(at) * 4.3e-4).collect(),
    ]
}

fn waves() -> Vec<Wave> {
    let delay = |at: i32| if at == 3 { f64::NAN } else { f64::from((at - 8).pow(2)) * 3e-9 };
    let wavelets = Wave::from_delays((0..21).map(delay).collect::<Vec<_>>());
    vec![
        wavelets.clone().delayed(1e-7),
        Wave::plane(-0.2),
        Wave::spherical(1e-3, 6e-3).delayed(4e-6),
        wavelets,
    ]
}

/// Runs everywhere, from the host and from the device, where the input is also read backwards and transposed.
#[track_caller]
fn everywhere(input: &Array, run: impl Fn(View<'_>, &Device) -> Result<Vec<Array>>) -> Vec<Array> {
    let first = run(input.view(), &Device::CPU).unwrap();
    let last = input.shape().len() - 1;
    for device in devices::reproducible() {
        let stored = input.view().flip(last).unwrap().transpose().to_device(&device).unwrap();
        let resident = stored.view().transpose().flip(last).unwrap();
        for (view, device) in [(input.view(), cramped(&device, u64::MAX)), (resident, device)] {
            for (result, first) in run(view.clone(), &device).unwrap().iter().zip(&first) {
                assert_eq!((result.device().gpu(), result.shape()), (view.device().gpu(), first.shape()));
                assert!(bytes(result.view()) == bytes(first.view()), "{device:?} differs");
            }
        }
    }
    first
}

#[test]
fn demodulation_has_the_same_bits_everywhere() {
    for shape in [&[5, 4, SAMPLES, 21][..], &[3, 19, 21], &[2, 21]] {
        let mut rf: Vec<_> = noise(shape).iter().map(|x| 900.0 * x.re).collect();
        let whole: Vec<_> = rf.iter().map(|&x| x as i16).collect();
        (rf[25], rf[30]) = (f32::NAN, f32::INFINITY);
        let run = |rf: View<'_>, device: &Device| Ok(vec![demodulate(rf, &LINEAR, Some(device))?]);
        everywhere(&shaped(&whole, shape), run);
        let iq = everywhere(&shaped(&rf, shape), run)[0].to_vec::<Complex<f32>>().unwrap();
        // Each spoils its own line, and no other.
        assert_eq!(iq.iter().filter(|x| x.re.is_nan()).count(), 2 * shape[shape.len() - 2]);
    }
}

#[test]
fn images_have_the_same_bits_everywhere_and_beside_any_frames() {
    let ([x, z], shape) = (axes(), [67, 4, SAMPLES, 21]);
    let mut iq = noise(&shape);
    (iq[900].re, iq[9000].im, iq[20_000].re) = (f32::NAN, f32::INFINITY, 1e-42);
    let iq = shaped(&iq, &shape);
    for (probe, f_number) in [(LINEAR, 1.0), (CONVEX, 0.0)] {
        let beamformer =
            Beamformer::new(&probe, Grid::new(&x, &z).unwrap()).waves(waves()).f_number(f_number);
        let run =
            |iq: View<'_>, device: &Device| Ok(vec![beamformer.clone().device(device.clone()).run(iq)?]);
        let all = beamformer.run(&iq).unwrap();
        // One and two frames, each width of a group, a group that is not full, and a second batch.
        let ranges = if f_number == 0.0 { [0..67, 66..67, 0..2] } else { [1..4, 5..13, 0..2] };
        for frames in ranges {
            let some = iq.view().slice(0, frames.clone()).unwrap().to_device(&Device::CPU).unwrap();
            assert!(bytes(everywhere(&some, run)[0].view()) == bytes(all.view().slice(0, frames).unwrap()));
        }
        let read = |frames: std::ops::Range<usize>, transmit: usize| {
            let some = iq.view().slice(0, frames.clone())?.slice(1, transmit..transmit + 1)?;
            some.to_device(&Device::CPU)?.into_shape(&[frames.len(), SAMPLES, 21])
        };
        assert!(beamformer.stream(67, SAMPLES, read).unwrap().as_bytes() == all.as_bytes());
    }
}

#[test]
fn any_points_and_wider_iq_give_the_images_of_axes() {
    let ([x, z], shape) = (axes(), [2, SAMPLES, 21]);
    let (iq, grid) = (noise(&shape), [z.len(), x.len()]);
    let expected = Beamformer::new(&LINEAR, Grid::new(&x, &z).unwrap()).run(&shaped(&iq, &shape)).unwrap();
    let spread = |axis, strides: [isize; 2]| View::as_strided(&axis, &grid, &strides, 0).unwrap();
    let points = Grid::new(spread((&x).into(), [0, 8]), spread((&z).into(), [8, 0])).unwrap();
    let wide: Vec<_> = iq.iter().map(|x| Complex::new(f64::from(x.re), x.im.into())).collect();
    let images = everywhere(&shaped(&wide, &shape), |iq, device| {
        Ok(vec![Beamformer::new(&LINEAR, points.clone()).device(device.clone()).run(iq)?])
    });
    assert!(images[0].as_bytes() == expected.as_bytes());
}

#[test]
fn a_spherical_wave_arrives_as_it_passes_its_source() {
    // One element at the origin hears a constant, so a pixel's phase is that of its path.
    let (probe, z) = (probe_of(1, None), [2e-3, 7e-3]);
    let iq = shaped(&[Complex::new(1f32, 0.0); SAMPLES], &[SAMPLES, 1]);
    for (source, ways) in [(-4e-3, [6e-3, 11e-3]), (5e-3, [-3e-3, 2e-3])] {
        let wave = Wave::spherical(0.0, source).delayed(3e-6);
        let image = Beamformer::new(&probe, Grid::new(&[0.0], &z).unwrap()).waves([wave]).run(&iq).unwrap();
        for ((pixel, way), z) in image.to_vec::<Complex<f32>>().unwrap().iter().zip(ways).zip(z) {
            let expected = Complex::from_polar(1.0, TAU * probe.fc * (3e-6 + (way + z) / probe.c));
            assert!((Complex::new(f64::from(pixel.re), pixel.im.into()) - expected).norm() < 3e-7);
        }
    }
}

#[test]
fn flow_has_the_same_bits_everywhere() {
    // The CPU cuts the second into rows, and the third into parts of rows.
    for (shape, wall) in [([2, 5, 7], None), ([9, 80, 61], Some(2)), ([300, 2, 130], Some(15))] {
        let mut images = noise(&shape);
        (images[3].re, images[4].im) = (f32::NAN, f32::INFINITY);
        images.iter_mut().step_by(shape[1] * shape[2]).for_each(|first| *first = 0.0.into());
        let flow = everywhere(&shaped(&images, &shape), |images, device| {
            doppler(images, &LINEAR, wall, Some(device)).map(|flow| vec![flow.power, flow.velocity])
        });
        let [power, velocity] = [0, 1].map(|map| flow[map].to_vec::<f32>().unwrap());
        assert_eq!([power[0], velocity[0]], [0.0; 2]);
        assert!(power[3].is_nan() && velocity[3].is_nan() && velocity[5..].iter().all(|v| v.is_finite()));
    }
}

#[test]
fn a_gpu_cuts_large_images_into_tiles() {
    let shape = [8, 3, 100_001];
    let images = shaped(&noise(&shape), &shape);
    let expected = doppler(&images, &LINEAR, Some(0), None).unwrap();
    for device in devices::gpus().iter().filter(|device| !is_webgpu(device)) {
        let flow = doppler(&images, &LINEAR, Some(0), Some(device)).unwrap();
        assert!(flow.power.as_bytes() == expected.power.as_bytes());
        assert!(flow.velocity.as_bytes() == expected.velocity.as_bytes());
    }
}

#[test]
fn later_releases_give_these_bits() {
    let ([x, z], shape) = (axes(), [5, 4, SAMPLES, 21]);
    let rf = shaped(&noise(&shape).iter().map(|x| x.re).collect::<Vec<_>>(), &shape);
    let iq = demodulate(&rf, &CONVEX, None).unwrap();
    let images = Beamformer::new(&CONVEX, Grid::new(&x, &z).unwrap()).waves(waves()).run(&iq).unwrap();
    let flow = doppler(&images, &CONVEX, Some(1), None).unwrap();
    let digest = |array: &Array| {
        bytes(array.view()).iter().fold(0u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    };
    assert_eq!(
        [&iq, &images, &flow.power, &flow.velocity].map(digest),
        [2622826315, 2824565034, 3844139881, 144730053]
    );
}

#[test]
fn webgpu_is_refused_and_so_is_a_reader_that_gives_other_frames() {
    let ([x, z], zeros) = (axes(), |dtype| Array::zeros(dtype, &[2, SAMPLES, 21]).unwrap());
    let beamformer = Beamformer::new(&LINEAR, Grid::new(&x, &z).unwrap());
    for device in devices::gpus().into_iter().filter(is_webgpu) {
        let errors = [
            demodulate(&zeros(DType::F32), &LINEAR, Some(&device)).err(),
            doppler(&zeros(DType::C64), &LINEAR, None, Some(&device)).err(),
            beamformer.clone().device(device).run(&zeros(DType::C64)).err(),
        ];
        assert!(
            errors.iter().all(|error| matches!(error, Some(Error::Unsupported(m)) if m.contains("use cpu")))
        );
    }
    let outcome = beamformer.stream::<Error>(3, SAMPLES, |_, _| Ok(zeros(DType::C64)));
    assert!(outcome.unwrap_err().to_string().contains("[3, 90, 21] was asked for"));
}
