//! Parquet's runs of short whole numbers, each run repeated or packed. They hold nulls, truths and places in dictionaries.

use bytes::Bytes;

#[derive(Default)]
pub struct Runs {
    bytes: Bytes,
    /// Of each number, in bits. It is at most 32.
    width: usize,
    /// The byte at which the next run starts.
    next: usize,
    /// The numbers that this run still has.
    left: usize,
    /// The number that it repeats, or else the bit at which its next one starts.
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    Packed(usize),
}

impl Default for Run {
    fn default() -> Run {
        Run::Repeated(0)
    }
}

/// Eight bytes from some place on, with zeros for any past the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn padded(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

/// Fills as many whole steps of `numbers` as it can, from a bit on, and returns the rest. A word has at least 56 bits after any
/// one of its first byte's, and each step is read from one word.
#[inline(always)]
fn unpack_by<'a, const STEP: usize>(
    bytes: &[u8],
    bit: &mut usize,
    width: usize,
    numbers: &'a mut [u32],
) -> &'a mut [u32] {
    if STEP * width > 56 {
        return numbers;
    }
    let (steps, rest) = numbers.as_chunks_mut::<STEP>();
    for step in steps {
        let word = word_at(bytes, *bit / 8) >> (*bit % 8);
        *step = std::array::from_fn(|at| (word >> (at * width) & ((1 << width) - 1)) as u32);
        *bit += STEP * width;
    }
    rest
}

/// Adds so many numbers of some width, from a bit on.
fn unpack(bytes: &[u8], (mut bit, width): (usize, usize), count: usize, numbers: &mut Vec<u32>) {
    let start = numbers.len();
    numbers.resize(start + count, 0);
    let rest = unpack_by::<8>(bytes, &mut bit, width, &mut numbers[start..]);
    let rest = unpack_by::<4>(bytes, &mut bit, width, rest);
    unpack_by::<1>(bytes, &mut bit, width, rest);
}

impl Runs {
    pub fn new(bytes: Bytes, width: u8) -> Option<Runs> {
        (width <= 32).then(|| Runs { bytes, width: width.into(), ..Runs::default() })
    }

    /// Single bits, with no runs.
    pub fn of_bits(bytes: Bytes) -> Runs {
        Runs { width: 1, next: bytes.len(), left: 8 * bytes.len(), run: Run::Packed(0), bytes }
    }

    fn start_run(&mut self) -> Option<()> {
        let rest = self.bytes.get(self.next..)?;
        let len = rest.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
        let header = rest[..len].iter().rev().fold(0, |header, byte| header << 7 | usize::from(byte & 0x7f));
        let (count, start, bits) = (header >> 1, self.next + len, 8 * (rest.len() - len));
        if header & 1 == 1 {
            // Some writers leave out the padding of the last run.
            self.left = (8 * count).min(bits.checked_div(self.width).unwrap_or(usize::MAX));
            (self.run, self.next) = (Run::Packed(8 * start), start + count * self.width);
        } else {
            self.next = start + self.width.div_ceil(8);
            let value = word_at(self.bytes.get(start..self.next)?, 0) as u32;
            (self.run, self.left) = (Run::Repeated(value), count);
        }
        Some(())
    }

    /// Passes over so many ones, if they are what comes next and are in one run.
    pub fn skip_ones(&mut self, count: usize) -> bool {
        let is_started = self.left > 0 || self.start_run().is_some();
        let are_ones = is_started && matches!(self.run, Run::Repeated(1)) && self.left >= count;
        self.left -= if are_ones { count } else { 0 };
        are_ones
    }

    /// The next so many numbers, unless there are too few.
    pub fn take(&mut self, count: usize) -> Option<Vec<u32>> {
        let mut numbers = Vec::with_capacity(count);
        while numbers.len() < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let (len, width, bytes) = (self.left.min(count - numbers.len()), self.width, &self.bytes[..]);
            match self.run {
                Run::Repeated(value) => numbers.resize(numbers.len() + len, value),
                Run::Packed(first) => {
                    unpack(bytes, (first, width), len, &mut numbers);
                    self.run = Run::Packed(first + len * width);
                }
            }
            self.left -= len;
        }
        Some(numbers)
    }
}
