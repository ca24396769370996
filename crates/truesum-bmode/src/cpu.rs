//! The stages on the host: plain loops, which the compiler turns into each instruction set's vectors.

use std::marker::PhantomData;

use truesum::{Array, Cpu, DType, Device, Result, View, bf16, f16};
use truesum_simd::Level;
use truesum_simd::Threads;
use truesum_simd::vectorized;

use crate::Tally;
use crate::curve::{Curve, INFINITY_MARK, NAN_MARK};
use crate::real::Real;
use crate::stages::{Stages, Target};

/// The pixels in one thread's task.
const TASK: usize = 1 << 16;
/// A percentile is first narrowed down by this many of the top bits.
const BUCKET_BITS: u32 = 14;

struct Loops<T> {
    cpu: Cpu,
    level: Level,
    curve: Curve,
    working: PhantomData<T>,
}

pub fn stages(cpu: &Cpu, working: DType, curve: Curve) -> Result<Box<dyn Stages>> {
    let (cpu, level) = (*cpu, cpu.level()?);
    Ok(match working {
        DType::F64 => Box::new(Loops::<f64> { cpu, level, curve, working: PhantomData }),
        _ => Box::new(Loops::<f32> { cpu, level, curve, working: PhantomData }),
    })
}

fn elements<'a, T: Real>(view: &View<'a>) -> Option<&'a [T]> {
    bytemuck::try_cast_slice(view.as_bytes()?).ok()
}

/// Shows a view's bytes in C order: where they lie if it is dense, and otherwise in a copy.
pub fn with_bytes<R>(view: &View<'_>, visit: impl FnOnce(&[u8]) -> R) -> Result<R> {
    let packed = view.as_bytes().is_none().then(|| view.to_device(&Device::CPU)).transpose()?;
    Ok(visit(view.as_bytes().or(packed.as_ref().and_then(Array::as_bytes)).unwrap_or_default()))
}

/// The parts of a task that lie in one run of `len` pixels each: the run's number, and the part's range.
fn runs(first: usize, count: usize, len: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    (first / len..(first + count).div_ceil(len))
        .map(move |run| (run, (run * len).max(first) - first..((run + 1) * len - first).min(count)))
}

/// Evaluates `$body` with `$read` bound to the function from a real type's bytes to `T`.
macro_rules! with_reader {
    ($dtype:expr, $read:ident => $body:expr) => {
        with_reader!($dtype, $read, $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32)
    };
    ($dtype:expr, $read:ident, $body:expr; $($name:ident $type:ty),*) => {
        match $dtype {
            $(DType::$name => { let $read = |bytes| T::nearest(<$type>::from_le_bytes(bytes) as f64); $body })*
            DType::F16 => { let $read = |bytes| T::from(f16::from_le_bytes(bytes).to_f32_const()); $body }
            DType::BF16 => { let $read = |bytes| T::from(bf16::from_le_bytes(bytes).to_f32_const()); $body }
            _ => { let $read = |bytes| T::nearest(f64::from_le_bytes(bytes)); $body }
        }
    };
}

/// Turns any real or complex elements into signed values or moduli.
#[inline(always)]
pub fn decode<T: Real>(dtype: DType, bytes: &[u8], values: &mut [T]) {
    #[inline(always)]
    fn each<T, const SIZE: usize>(bytes: &[u8], values: &mut [T], read: impl Fn([u8; SIZE]) -> T) {
        for (value, element) in values.iter_mut().zip(bytes.as_chunks().0) {
            *value = read(*element);
        }
    }
    match dtype {
        DType::C64 => each(
            bytes,
            values,
            #[inline(always)]
            |pair: [u8; 8]| modulus(bytemuck::cast::<_, [f32; 2]>(pair).map(T::from)),
        ),
        DType::C128 => each(
            bytes,
            values,
            #[inline(always)]
            |pair: [u8; 16]| modulus(bytemuck::cast::<_, [f64; 2]>(pair).map(T::nearest)),
        ),
        _ => with_reader!(dtype, read => each(bytes, values, read)),
    }
}

/// Very large and very small parts are scaled by a power of two first, so that their squares are normal.
#[inline(always)]
fn modulus<T: Real>([re, im]: [T; 2]) -> T {
    let (size, edge, shift) = (re.abs() + im.abs(), T::BIAS * 3 / 8, T::BIAS * 3 / 4);
    let pick = |large: i32| {
        if size > T::two_to(edge) {
            T::two_to(large)
        } else if size < T::two_to(-edge) {
            T::two_to(-large)
        } else {
            1.0.into()
        }
    };
    let (re, im) = (re * pick(-shift), im * pick(-shift));
    re.fma(re, im * im).sqrt() * pick(shift)
}

/// Turns values into magnitudes and marks.
#[inline(always)]
fn clean<T: Real>(values: &mut [T], gain: T) -> Tally {
    let (infinity, mut counts) = (T::from(f32::INFINITY), [0u32; 3]);
    for value in values {
        let magnitude = value.abs() * gain;
        let (is_finite, is_infinite) = (magnitude < infinity, magnitude == infinity);
        counts[0] += u32::from(!is_finite & !is_infinite);
        counts[1] += u32::from(is_infinite);
        counts[2] += u32::from(is_finite & (*value < 0.0.into()));
        *value =
            if is_finite { magnitude } else { T::from(if is_infinite { INFINITY_MARK } else { NAN_MARK }) };
    }
    let [nan, infinite, negative] = counts.map(u64::from);
    Tally { nan, infinite, negative }
}

/// The bits of magnitudes are in their order, and those of marks are above them all.
fn percentile<T: Real>(frame: &[T], share: u32) -> T {
    let bucket_of = |x: &T| (x.bits() >> (T::BITS - BUCKET_BITS)) as usize;
    let rank_in =
        |count: usize| ((count as u128 * u128::from(share)).div_ceil(100_000_000) as usize).saturating_sub(1);
    let (mut candidates, mut rank): (Vec<u64>, _);
    if frame.len() < 1 << BUCKET_BITS {
        candidates = frame.iter().map(|x| x.bits()).filter(|bits| bits >> (T::BITS - 1) == 0).collect();
        rank = rank_in(candidates.len());
    } else {
        let mut counts = vec![0; 1 << BUCKET_BITS];
        frame.iter().for_each(|x| counts[bucket_of(x)] += 1);
        let finite = &counts[..counts.len() / 2];
        rank = rank_in(finite.iter().sum());
        let bucket =
            finite.iter().position(|&count| rank.checked_sub(count).map(|left| rank = left).is_none());
        candidates = frame.iter().filter(|x| Some(bucket_of(x)) == bucket).map(|x| x.bits()).collect();
    }
    T::of_bits(if candidates.is_empty() { 0 } else { *candidates.select_nth_unstable(rank).1 })
}

impl<T: Real> Loops<T> {
    fn threads(&self, pixels: usize) -> Result<Threads> {
        Threads::for_work(&self.cpu, 4 * pixels)
    }

    fn levels_as<L: bytemuck::Pod + Send>(
        &self,
        magnitudes: &View<'_>,
        references: &[T],
        bytes: &mut [u8],
        store: impl Fn(T) -> L + Sync + Copy,
    ) -> Result<()> {
        let (all, curve, level) =
            (elements::<T>(magnitudes).expect("it is read in place"), self.curve, self.level);
        let tasks = all.chunks(TASK).zip(bytemuck::cast_slice_mut(bytes).chunks_mut(TASK)).enumerate();
        self.threads(all.len())?.map(tasks, |(task, (magnitudes, levels))| {
            for (frame, part) in runs(task * TASK, magnitudes.len(), all.len() / references.len()) {
                vectorized!(
                    level,
                    curve.apply(references[frame], &magnitudes[part.clone()], &mut levels[part], store)
                );
            }
        });
        Ok(())
    }
}

impl<T: Real> Stages for Loops<T> {
    fn reads_in_place(&self, magnitudes: &View<'_>) -> bool {
        elements::<T>(magnitudes).is_some()
    }

    fn magnitudes(&self, echoes: &View<'_>, gains: &[f64]) -> Result<(Array, Tally)> {
        let packed = echoes.as_bytes().is_none().then(|| echoes.to_device(&Device::CPU)).transpose()?;
        let bytes = echoes.as_bytes().or(packed.as_ref().and_then(Array::as_bytes)).unwrap_or_default();
        let (mut magnitudes, dtype, level) =
            (Array::allocate(T::DTYPE, echoes.shape(), &Device::CPU)?, echoes.dtype(), self.level);
        let (gains, run) =
            if gains.is_empty() { (&[1.0][..], echoes.len()) } else { (gains, echoes.shape()[2]) };
        let tasks = bytes.chunks(TASK * dtype.size()).zip(magnitudes.elements_mut::<T>().chunks_mut(TASK));
        let mut tally = Tally::default();
        let tallies = self.threads(echoes.len())?.map(tasks.enumerate(), |(task, (bytes, values))| {
            let mut tally = Tally::default();
            vectorized!(level, decode(dtype, bytes, values));
            for (row, part) in runs(task * TASK, values.len(), run) {
                tally += vectorized!(level, clean(&mut values[part], T::nearest(gains[row % gains.len()])));
            }
            tally
        });
        tallies.into_iter().for_each(|part| tally += part);
        Ok((magnitudes, tally))
    }

    fn percentiles(&self, magnitudes: &View<'_>, share: u32) -> Result<Array> {
        let all = elements::<T>(magnitudes).expect("it is read in place");
        let found = self
            .threads(all.len())?
            .map(all.chunks(all.len() / magnitudes.shape()[0]), |frame| percentile(frame, share));
        View::from(&found).to_device(&Device::CPU)
    }

    fn levels(&self, magnitudes: &View<'_>, references: &Array, target: &mut Target<'_>) -> Result<()> {
        let Target::Host(bytes) = target else { unreachable!("the host writes to the host") };
        let references = elements(&references.view()).expect("they are the pipeline's own");
        match self.curve.output {
            DType::U8 => self.levels_as(magnitudes, references, bytes, T::to_byte),
            DType::F32 => self.levels_as(magnitudes, references, bytes, |level| level.into() as f32),
            _ => self.levels_as(magnitudes, references, bytes, Into::<f64>::into),
        }
    }
}
