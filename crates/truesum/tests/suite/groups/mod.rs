//! Groups, segments and accumulators against the oracle, on the CPU, CUDA and OpenCL.

mod accumulators;
mod grouping;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{Array, DType, Device, Error, Op, Statistic};

use crate::backends;
use crate::case::{Arrangement, Laid, bits_of, index_of};
use crate::properties::{TYPES, variable};
use truesum_testkit::data::{STYLES, Style, generate};
use truesum_testkit::oracle::{Failure, Question, Value, answer, usual_output};

#[derive(Debug, Clone, Copy)]
struct Asked {
    statistic: Statistic,
    input: DType,
    /// Their type and style.
    weights: Option<(DType, Style)>,
    dtype: Option<DType>,
    skip_nan: bool,
    ddof: u64,
}

/// Each statistic of each type, several times, with its own random numbers.
fn each_case(rounds: u64, mut check: impl FnMut(Asked, &mut ChaCha8Rng)) {
    let types = [&TYPES[..], &[DType::I16, DType::U32]].concat();
    for round in 0..rounds * variable("TRUESUM_TEST_SCALE", 1) {
        for (at, (&statistic, &input)) in (0..).zip(
            Statistic::ALL.iter().flat_map(|statistic| types.iter().map(move |input| (statistic, input))),
        ) {
            let mut rng =
                ChaCha8Rng::seed_from_u64(variable("TRUESUM_TEST_SEED", 0) << 32 | round << 16 | at);
            let weights = matches!(statistic, Statistic::Dot | Statistic::Average).then(|| {
                (
                    *[input, *TYPES.choose(&mut rng).unwrap()].choose(&mut rng).unwrap(),
                    *STYLES.choose(&mut rng).unwrap(),
                )
            });
            let ddof = if matches!(statistic, Statistic::Var | Statistic::Std | Statistic::Sem) {
                rng.random_range(0..3)
            } else {
                0
            };
            let asked = Asked { statistic, input, weights, dtype: None, skip_nan: rng.random(), ddof };
            let others = match statistic {
                Statistic::Any | Statistic::All => &[][..],
                Statistic::Count | Statistic::CountNonzero => &[DType::U8, DType::I32],
                _ if !asked.output().is_float() => &[DType::I8, DType::U64, DType::F32],
                _ => &[DType::F16, DType::BF16, DType::F32, DType::F64],
            };
            let dtype = others.choose(&mut rng).copied().filter(|_| rng.random_ratio(1, 3));
            check(Asked { dtype, ..asked }, &mut rng);
        }
    }
}

impl Asked {
    fn output(self) -> DType {
        let op = self.statistic.op().unwrap_or(Op::CountNonzero);
        self.dtype.unwrap_or(usual_output(op, self.input, self.weights.map(|(dtype, _)| dtype)))
    }

    /// An element's weight follows from its bits, so that the two stay together in any order.
    fn weight(self, element: u64) -> Option<(DType, u64)> {
        let (dtype, style) = self.weights?;
        Some((dtype, generate(&mut ChaCha8Rng::seed_from_u64(element), dtype, style, 8)[0]))
    }

    fn weights_of(self, elements: &[u64], shape: &[usize], arrangement: &Arrangement) -> Option<Laid> {
        let weights: Vec<_> =
            elements.iter().flat_map(|&bits| self.weight(bits)).map(|(_, bits)| bits).collect();
        Some(arrangement.lay_out(self.weights?.0, shape, &weights))
    }

    fn answer(self, elements: &[u64], initial: Option<Value>) -> Result<u64, Failure> {
        let is_count = self.statistic == Statistic::Count;
        let pairs = elements.iter().map(|&bits| {
            (Value::of(self.input, bits), self.weight(bits).map(|(dtype, bits)| Value::of(dtype, bits)))
        });
        let kept =
            pairs.filter(|(x, y)| !(self.skip_nan && (x.is_nan() || y.as_ref().is_some_and(Value::is_nan))));
        let kept: Vec<_> =
            kept.map(|(x, y)| (0, if is_count { Value::of(DType::U8, 1) } else { x }, y)).collect();
        let op = self.statistic.op().unwrap_or(Op::Sum);
        answer(
            &Question { op, input: self.input, output: self.output(), ddof: self.ddof, initial },
            &kept,
            self.input.is_float(),
        )
    }

    /// A group whose weights sum to zero is NaN.
    fn answer_of_group(self, elements: &[u64], initial: Option<Value>) -> Result<u64, Failure> {
        match self.answer(elements, initial) {
            Err(Failure::ZeroWeights) => self.answer(&[], None),
            other => other,
        }
    }

    /// The elements of each output, all in one style or each in its own.
    fn elements(self, rng: &mut ChaCha8Rng, lens: impl Iterator<Item = usize>) -> Vec<Vec<u64>> {
        let (shared, is_mixed) =
            (*[STYLES[0], *STYLES.choose(rng).unwrap()].choose(rng).unwrap(), rng.random_ratio(1, 4));
        let of_output = |len| {
            let style = if is_mixed { *STYLES.choose(rng).unwrap() } else { shared };
            if len == 0 { Vec::new() } else { generate(rng, self.input, style, len) }
        };
        lens.map(of_output).collect()
    }

    #[track_caller]
    fn assert_is(
        self,
        found: truesum::Result<Array>,
        expected: &Result<Vec<u64>, Failure>,
        context: impl std::fmt::Debug,
    ) {
        match (found, expected) {
            (Ok(found), Ok(expected)) => {
                assert_eq!(found.dtype(), self.output());
                let mask = u64::MAX >> (64 - 8 * self.output().size());
                assert_eq!(
                    bits_of(found),
                    Vec::from_iter(expected.iter().map(|bits| bits & mask)),
                    "{self:?} {context:?}"
                );
            }
            (Err(Error::Overflow(_)), Err(Failure::Overflow))
            | (Err(Error::ZeroWeights), Err(Failure::ZeroWeights))
            | (Err(Error::Invalid(_)), Err(Failure::Empty)) => {}
            (found, expected) => panic!("{self:?} {context:?}: {found:?} is not {expected:?}"),
        }
    }
}
