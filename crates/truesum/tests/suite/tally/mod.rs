//! Groups, segments and accumulators against the oracle, on the CPU, CUDA and OpenCL.

mod accumulators;
mod groups;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use truesum::{Array, DType, Device, Error, Op, Statistic};

use crate::backends;
use crate::case::{Arrangement, bits_of, index_of};
use crate::data::{STYLES, generate};
use crate::oracle::{Failure, Question, Value, answer};
use crate::properties::{TYPES, variable};

#[derive(Debug, Clone, Copy)]
struct Asked {
    statistic: Statistic,
    input: DType,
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
            let mut rng = ChaCha8Rng::seed_from_u64(variable("TRUESUM_TEST_SEED", 0) << 32 | round << 8 | at);
            let is_whole =
                !input.is_float() && matches!(statistic, Statistic::Sum | Statistic::Min | Statistic::Max);
            let others = match statistic {
                Statistic::Count => &[DType::U8, DType::I32][..],
                _ if is_whole => &[DType::I8, DType::U64, DType::F32],
                _ => &[DType::F16, DType::BF16, DType::F32, DType::F64],
            };
            let dtype = others.choose(&mut rng).copied().filter(|_| rng.random_ratio(1, 3));
            let ddof =
                if matches!(statistic, Statistic::Var | Statistic::Std) { rng.random_range(0..3) } else { 0 };
            check(Asked { statistic, input, dtype, skip_nan: rng.random(), ddof }, &mut rng);
        }
    }
}

impl Asked {
    fn output(self) -> DType {
        self.dtype.unwrap_or(match self.statistic {
            Statistic::Count => DType::I64,
            Statistic::Min | Statistic::Max => self.input,
            _ if self.input.is_float() => self.input,
            Statistic::Sum if self.input.is_signed_integer() || self.input == DType::Bool => DType::I64,
            Statistic::Sum => DType::U64,
            _ => DType::F64,
        })
    }

    fn answer(self, elements: &[u64], initial: Option<Value>) -> Result<u64, Failure> {
        let is_count = self.statistic == Statistic::Count;
        let values = elements
            .iter()
            .map(|&bits| Value::of(self.input, bits))
            .filter(|value| !(self.skip_nan && value.is_nan()));
        let kept: Vec<_> =
            values.map(|value| (0, if is_count { Value::of(DType::U8, 1) } else { value }, None)).collect();
        let op = if is_count { Op::Sum } else { self.statistic.name().parse().unwrap() };
        answer(
            &Question { op, input: self.input, output: self.output(), ddof: self.ddof, initial },
            &kept,
            self.input.is_float(),
        )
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
            | (Err(Error::Invalid(_)), Err(Failure::Empty)) => {}
            (found, expected) => panic!("{self:?} {context:?}: {found:?} is not {expected:?}"),
        }
    }
}
