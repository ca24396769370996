//! Scans, windows, quantiles and histograms.

mod bounds;
mod histograms;
mod quantiles;
mod sweeps;

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{
    Array, DType, Device, ErrorKind, Op, Prepared, Quantile, Reduction, Report, Rolling, Scan, View,
};
use truesum_testkit::data::{Style, generate};
use truesum_testkit::oracle::{self, Question, Value, answer, usual_output};

use crate::backends;
use crate::case::{Arrangement, Laid, bits_of, index_of};
use crate::properties::variable;

/// The longest that the oracle is asked about, and the most entries of one case.
const ORACLE_LEN: usize = 600;
const SAMPLED: usize = 24;

fn rng(stream: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(variable("TRUESUM_TEST_SEED", 0) << 32 | stream)
}

/// CUDA and OpenCL.
fn gpus() -> Vec<Device> {
    backends::gpus().into_iter().filter(|device| !backends::is_webgpu(device)).collect()
}

fn devices() -> Vec<Device> {
    [backends::cpus(), gpus()].concat()
}

/// Each series' elements, as indices in C order.
fn series_of(shape: &[usize], axes: &[usize]) -> Vec<Vec<usize>> {
    let kept = || (0..shape.len()).filter(|axis| !axes.contains(axis));
    let mut series = vec![Vec::new(); kept().map(|axis| shape[axis]).product()];
    for flat in 0..shape.iter().product() {
        let index = index_of(flat, shape);
        series[kept().fold(0, |series, axis| series * shape[axis] + index[axis])].push(flat);
    }
    series
}

/// Data in which each series has the style.
fn styled(rng: &mut ChaCha8Rng, dtype: DType, style: Style, series: &[Vec<usize>]) -> Vec<u64> {
    let mut all = vec![0; series.iter().map(Vec::len).sum()];
    for members in series {
        members.iter().zip(generate(rng, dtype, style, members.len())).for_each(|(&at, bits)| all[at] = bits);
    }
    all
}

fn dense(dtype: DType, elements: &[u64]) -> Vec<u8> {
    elements.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size())).collect()
}

fn nan_of(dtype: DType) -> u64 {
    oracle::quantile(&[], [0.0; 2], truesum::Method::Linear, dtype)
}

/// A scan, or with a window a moving statistic, apart from its data.
#[derive(Debug, Clone)]
struct Sweep {
    /// An operation's name, `count` or `median`.
    name: &'static str,
    input: DType,
    dtype: Option<DType>,
    shape: Vec<usize>,
    axis: usize,
    /// Its length and `min_count`.
    window: Option<[usize; 2]>,
    /// Reverses a scan, or centres a window.
    is_turned: bool,
    skip_nan: bool,
    ddof: u64,
    arrangement: Arrangement,
}

type Outcome = Result<Vec<u64>, ErrorKind>;

impl Sweep {
    fn new(
        name: &'static str,
        input: DType,
        shape: &[usize],
        axis: usize,
        window: Option<[usize; 2]>,
    ) -> Sweep {
        let (shape, arrangement) = (shape.to_vec(), Arrangement::plain(shape.len()));
        Sweep {
            name,
            input,
            dtype: None,
            shape,
            axis,
            window,
            is_turned: false,
            skip_nan: false,
            ddof: 0,
            arrangement,
        }
    }

    fn output(&self) -> DType {
        self.dtype.unwrap_or(match self.window {
            Some(_) if self.name == "count" || !self.input.is_float() => DType::F64,
            Some(_) => self.input,
            None => usual_output(self.name.parse().unwrap(), self.input, None),
        })
    }

    fn scan(&self) -> Scan {
        let scan = Scan::new(self.name.parse().unwrap()).axis(self.axis as isize).reverse(self.is_turned);
        self.dtype.into_iter().fold(scan.skip_nan(self.skip_nan).ddof(self.ddof), Scan::dtype)
    }

    fn rolling(&self, [len, min_count]: [usize; 2]) -> Rolling {
        let rolling = Rolling::named(self.name, len)
            .unwrap()
            .axis(self.axis as isize)
            .min_count(min_count)
            .center(self.is_turned);
        self.dtype.into_iter().fold(rolling.skip_nan(self.skip_nan).ddof(self.ddof), Rolling::dtype)
    }

    fn run(&self, laid: &Laid, device: &Device) -> truesum::Result<(Array, Report)> {
        let resident = laid.upload(device);
        match self.window {
            Some(window) => {
                self.rolling(window).device(device.clone()).run_with_report(laid.view(resident.as_ref()))
            }
            None => self.scan().device(device.clone()).run_with_report(laid.view(resident.as_ref())),
        }
    }

    fn prepare(&self, values: &View<'_>) -> Prepared {
        self.window
            .map_or_else(|| self.scan().prepare(values), |window| self.rolling(window).prepare(values))
            .unwrap()
    }

    fn covered_by(&self, entry: usize) -> Range<usize> {
        let len = self.shape[self.axis];
        match self.window {
            None if self.is_turned => entry..len,
            None => 0..entry + 1,
            Some([window, _]) => {
                let end = entry + 1 + if self.is_turned { (window - 1) / 2 } else { 0 };
                end.saturating_sub(window)..end.min(len)
            }
        }
    }

    /// An entry, from its own elements: by the plain reduction, and by the oracle too if that is asked.
    fn expected(&self, elements: &[u64], asks_oracle: bool) -> Result<u64, ErrorKind> {
        let (output, is_kept) = (self.output(), |&bits: &u64| !(self.skip_nan && is_nan(self.input, bits)));
        let (count, bytes) =
            (elements.iter().filter(|bits| is_kept(bits)).count(), dense(self.input, elements));
        let values = || elements.iter().filter(|bits| is_kept(bits)).map(|&bits| Value::of(self.input, bits));
        let view = View::from_bytes(&bytes, self.input).unwrap();
        let (plain, by_oracle) = match self.name.parse::<Op>() {
            _ if self.window.is_some_and(|[_, least]| count < least) => return Ok(nan_of(output)),
            Ok(op) => {
                let question = Question { op, input: self.input, output, ddof: self.ddof, initial: None };
                let by_oracle = asks_oracle
                    .then(|| answer(&question, &Vec::from_iter(values().map(|x| (0, x, None))), true).ok());
                (
                    Reduction::new(op).skip_nan(self.skip_nan).ddof(self.ddof).dtype(output).run(view),
                    by_oracle,
                )
            }
            Err(_) if self.name == "count" => (View::from(&[count as u64]).cast(output, &Device::CPU), None),
            Err(_) => {
                let by_oracle = asks_oracle.then(|| {
                    Some(oracle::quantile(&Vec::from_iter(values()), [0.5, 1.0], Default::default(), output))
                });
                (Quantile::median().skip_nan(self.skip_nan).dtype(output).run(view), by_oracle)
            }
        };
        let plain = plain.map(|result| bits_of(result)[0]).map_err(|error| error.kind());
        by_oracle.inspect(|&bits| {
            assert_eq!(plain.ok(), bits, "the plain reduction of {elements:x?} for {self:?}")
        });
        plain
    }

    /// Holds every entry to its own elements if that is quick, and otherwise a sample. The devices must agree on all. Returns the most
    /// that any of them recomputed.
    fn check(
        &self,
        rng: &mut ChaCha8Rng,
        elements: &[u64],
        devices: &[Device],
        label: impl std::fmt::Debug,
    ) -> usize {
        let (laid, mut recomputed) = (self.arrangement.lay_out(self.input, &self.shape, elements), 0);
        let mut outcome = |device: &Device| -> Outcome {
            let (result, report) = self.run(&laid, device).map_err(|error| error.kind())?;
            assert_eq!((result.dtype(), result.shape()), (self.output(), &self.shape[..]), "{self:?}");
            recomputed = recomputed.max(report.recomputed);
            Ok(bits_of(result))
        };
        let (first, len) = (outcome(&devices[0]), self.shape[self.axis]);
        let takes_all = elements.len() * self.window.map_or(len, |window| window[0].min(len)) <= 1 << 18;
        let mut fails = false;
        for members in series_of(&self.shape, &[self.axis]) {
            let series = Vec::from_iter(members.iter().map(|&at| elements[at]));
            for entry in 0..len {
                let (is_sampled, covered) =
                    (rng.random_range(0..elements.len()) < SAMPLED, self.covered_by(entry));
                let is_end = members[entry] + 1 == elements.len();
                if takes_all || is_sampled || is_end || (first.is_err() && !fails) {
                    let expected = self.expected(
                        &series[covered.clone()],
                        (is_sampled || is_end) && covered.len() <= ORACLE_LEN,
                    );
                    fails |= expected.is_err();
                    if let Ok(bits) = &first {
                        assert_eq!(
                            Ok(bits[members[entry]]),
                            expected,
                            "entry {entry} of {label:?} data, {self:?}"
                        );
                    }
                }
            }
        }
        assert_eq!(first.as_ref().err(), fails.then_some(&ErrorKind::Overflow), "{label:?} data, {self:?}");
        for device in &devices[1..] {
            assert_alike(&outcome(device), &first, || format!("{label:?} data on {device:?}, {self:?}"));
        }
        recomputed
    }

    fn check_styles(&self, rng: &mut ChaCha8Rng, styles: &[Style], devices: &[Device]) {
        let series = series_of(&self.shape, &[self.axis]);
        for &style in styles {
            let elements = styled(rng, self.input, style, &series);
            self.check(rng, &elements, devices, style);
        }
    }
}

fn is_nan(dtype: DType, bits: u64) -> bool {
    let magnitude = bits & (u64::MAX >> (65 - 8 * dtype.size()));
    oracle::layout(dtype).is_some_and(|(fraction, exponent)| magnitude > ((1 << exponent) - 1) << fraction)
}

fn assert_alike(actual: &Outcome, expected: &Outcome, context: impl Fn() -> String) {
    assert_eq!(actual.as_ref().map(Vec::len), expected.as_ref().map(Vec::len), "{}", context());
    if let (Ok(actual), Ok(expected)) = (actual, expected)
        && let Some(at) = (0..actual.len()).find(|&at| actual[at] != expected[at])
    {
        panic!("result {at} is {:#x}, not {:#x}; {}", actual[at], expected[at], context());
    }
}
