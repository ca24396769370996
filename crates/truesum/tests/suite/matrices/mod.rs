//! Matrix products, held to `dot` and to the oracle.

mod bounds;
mod covariance;
mod products;
mod sliced;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use truesum::{Array, DType, Device, Error, Matmul, Op, Reduction, Stream, View};
use truesum_testkit::data::{Style, generate};
use truesum_testkit::oracle::{Failure, Question, Value, answer, promoted, usual_output};

use crate::backends;
use crate::case::{Arrangement, Laid, bits_of, enqueue};
use crate::properties::variable;

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(variable("TRUESUM_TEST_SEED", 0))
}

/// The oracle takes every entry up to so many products, and beyond that a sample. It takes more with a bias, which `dot` cannot check.
const ORACLE_PRODUCTS: usize = 100_000;

/// A stack of matrices, in C order.
#[derive(Clone)]
struct Stack {
    dtype: DType,
    shape: [usize; 3],
    bits: Vec<u64>,
    arrangement: Arrangement,
}

impl Stack {
    fn new(dtype: DType, shape: [usize; 3], bits: Vec<u64>) -> Stack {
        Stack { dtype, shape, bits, arrangement: Arrangement::plain(3) }
    }

    /// Each row is drawn apart from the others.
    fn drawn(rng: &mut ChaCha8Rng, dtype: DType, shape: [usize; 3], style: Style) -> Stack {
        Stack::new(
            dtype,
            shape,
            (0..shape[0] * shape[1]).flat_map(|_| generate(rng, dtype, style, shape[2])).collect(),
        )
    }

    /// One matrix of f32 or f64.
    fn of(dtype: DType, [rows, columns]: [usize; 2], mut element: impl FnMut(usize, usize) -> f64) -> Stack {
        let bits =
            (0..rows * columns).map(|at| crate::bounds::bits_in(dtype, element(at / columns, at % columns)));
        Stack::new(dtype, [1, rows, columns], bits.collect())
    }

    /// Its rows lie across memory.
    fn in_fortran_order(self) -> Stack {
        Stack { arrangement: Arrangement::in_order(&[0, 2, 1]), ..self }
    }

    /// An axis of one element repeats.
    fn at(&self, index: [usize; 3]) -> Value {
        Value::of(
            self.dtype,
            self.bits[(0..3).fold(0, |flat, axis| flat * self.shape[axis] + index[axis] % self.shape[axis])],
        )
    }

    fn laid(&self) -> Laid {
        self.arrangement.lay_out(self.dtype, &self.shape, &self.bits)
    }
}

/// The second stack's rows are the second factor's columns.
struct Product {
    laid: [Option<Laid>; 3],
    dtype: Option<DType>,
    output: DType,
    label: String,
    /// Some entries' indices and bits.
    expected: Result<Vec<(usize, u64)>, Failure>,
}

impl Product {
    fn new(a: &Stack, b: &Stack, bias: Option<&Stack>, dtype: Option<DType>) -> Product {
        let all =
            bias.map_or(promoted(a.dtype, b.dtype), |bias| promoted(promoted(a.dtype, b.dtype), bias.dtype));
        let output = dtype.unwrap_or(usual_output(Op::Dot, all, None));
        let question = Question { op: Op::Dot, input: a.dtype, output, ddof: 0, initial: None };
        let ([_, rows, depth], columns) = (a.shape, b.shape[1]);
        let entries = a.shape[0].max(b.shape[0]) * rows * columns;
        let oracle = |entry: usize| {
            let (matrix, row, column) = (entry / columns / rows, entry / columns % rows, entry % columns);
            let terms = (0..depth).map(|k| (k, a.at([matrix, row, k]), Some(b.at([matrix, column, k]))));
            let bias =
                bias.map(|bias| (depth, bias.at([matrix, row, column]), Some(Value::of(DType::U8, 1))));
            Ok((entry, answer(&question, &Vec::from_iter(terms.chain(bias)), true)?))
        };
        let most = if bias.is_some() { 30 * ORACLE_PRODUCTS } else { ORACLE_PRODUCTS };
        let step = (entries * (depth + 100)).div_ceil(most).max(1) | 1;
        let mut expected: Result<Vec<_>, _> = (0..entries).step_by(step).map(oracle).collect();
        if bias.is_none() {
            let (a_plain, b_plain) =
                ([a, b].map(|x| Arrangement::plain(3).lay_out(x.dtype, &x.shape, &x.bits))).into();
            let (x, y) = (
                a_plain.view(None).reshape(&[a.shape[0], rows, 1, depth]),
                b_plain.view(None).reshape(&[b.shape[0], 1, columns, depth]),
            );
            match (
                Reduction::new(Op::Dot).with(y.unwrap()).axes(&[-1]).dtype(output).run(x.unwrap()),
                &mut expected,
            ) {
                (Ok(dots), Ok(expected)) => expected.extend(bits_of(dots).into_iter().enumerate()),
                (Err(Error::Overflow(_)), _) => expected = Err(Failure::Overflow),
                (dots, _) => panic!("dot gives {dots:?}, unlike the oracle"),
            }
        }
        let about = |x: &Stack| format!("{} {:?} {:?}", x.dtype, x.shape, x.arrangement);
        let label = format!("{} by {}, plus {:?}, as {output}", about(a), about(b), bias.map(about));
        Product { laid: [Some(a), Some(b), bias].map(|x| x.map(Stack::laid)), dtype, output, label, expected }
    }

    fn request<'v>(
        &'v self,
        device: &Device,
        uploads: &'v [Option<Array>; 3],
    ) -> (Matmul<'v>, Vec<View<'v>>) {
        let mut views = Vec::from_iter(
            (0..3).filter_map(|slot| Some(self.laid[slot].as_ref()?.view(uploads[slot].as_ref()))),
        );
        views[1] = views[1].move_axis(2, 1).unwrap();
        let request = views[2..].iter().fold(Matmul::new().device(device.clone()), Matmul::bias);
        (self.dtype.into_iter().fold(request, Matmul::dtype), views)
    }

    fn uploads(&self, device: &Device, resident: bool) -> [Option<Array>; 3] {
        self.laid.each_ref().map(|laid| laid.as_ref().filter(|_| resident)?.upload(device))
    }

    /// Checks every bit, and returns how many entries took the exact path.
    fn check(&self, device: &Device, resident: bool) -> usize {
        let uploads = self.uploads(device, resident);
        let (request, views) = self.request(device, &uploads);
        let outcome = request.run_with_report(&views[0], &views[1]);
        let recomputed = outcome.as_ref().map_or(0, |(_, report)| report.recomputed);
        self.compare(outcome.map(|(result, _)| result), device);
        recomputed
    }

    fn check_queued(&self, device: &Device) {
        let (uploads, stream) = (self.uploads(device, true), Stream::new(device).unwrap());
        let (request, views) = self.request(device, &uploads);
        let (result, _scratch) = enqueue(&request.prepare(&views[0], &views[1]).unwrap(), &stream, &views);
        self.compare(stream.synchronize().map(|()| result), device);
    }

    fn check_everywhere(&self) {
        backends::reproducible().iter().for_each(|device| _ = self.check(device, true));
    }

    fn compare(&self, outcome: truesum::Result<Array>, device: &Device) {
        match (outcome, &self.expected) {
            (Ok(result), Ok(expected)) => {
                assert_eq!(result.dtype(), self.output, "{}", self.label);
                let actual = bits_of(result);
                if let Some((at, bits)) = expected.iter().find(|&&(at, bits)| actual[at] != bits) {
                    panic!("entry {at} is {:#x}, not {bits:#x}, on {device:?}: {}", actual[*at], self.label);
                }
            }
            (Err(Error::Overflow(_)), Err(Failure::Overflow)) => {}
            (outcome, expected) => panic!(
                "{:?}, not {:?}, on {device:?}: {}",
                outcome.map(drop),
                expected.as_ref().map(drop),
                self.label
            ),
        }
    }
}
