use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use bytemuck::cast_slice;
use smallvec::SmallVec;
use truesum_device::{Buffer, Gpu};
use truesum_exact::refuse;
use truesum_gpu::{Buffers, Schedule};
use truesum_plan::{Memory, OUT, PerAxis};

use crate::stream::streams_of;
use crate::{DType, Device, Result, Stream, View};

/// Kernels load up to this many bytes at a time, where an array's address allows.
const ALIGNMENT: isize = 16;

/// All that launches depend on of an array.
#[derive(Debug, Clone)]
pub(crate) struct Outline {
    dtype: DType,
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    /// The remainder of its first element's address.
    misalignment: isize,
}

fn misalignment(view: &View<'_>) -> isize {
    (view.offset + view.as_buffer().map_or(0, |(buffer, _)| buffer.misalignment() as isize)) % ALIGNMENT
}

impl Outline {
    pub fn of(view: &View<'_>) -> Outline {
        let (shape, strides) = (view.shape.clone(), view.strides.clone());
        Outline { dtype: view.dtype, shape, strides, misalignment: misalignment(view) }
    }

    /// A view with no memory behind it.
    pub fn view(&self) -> View<'static> {
        let Outline { dtype, shape, strides, misalignment: offset } = self.clone();
        View { memory: Memory::Host(std::ptr::null_mut()), offset, dtype, swapped: false, shape, strides }
    }

    fn fits(&self, view: &View<'_>) -> bool {
        (self.dtype, &self.shape, &self.strides, self.misalignment)
            == (view.dtype, &view.shape, &view.strides, misalignment(view))
    }
}

/// The one GPU that has all of a call's arrays: the one that was chosen, or else the first array's.
pub(crate) fn resident(
    chosen: Option<&Device>,
    first: &View<'_>,
    inputs: [Option<&View<'_>>; 3],
) -> Result<Gpu> {
    let home = first.device();
    let gpu = streams_of(chosen.unwrap_or(&home))?;
    inputs.into_iter().flatten().try_for_each(|view| view.check_on(gpu)).map(|()| gpu.clone())
}

/// A program that goes through more kinds of call than this prepares some again.
const MOST_CACHED: usize = 1024;

/// All that a call's launches depend on, as lists of words, which are quick to compare.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u64; 36]>);

fn cache() -> MutexGuard<'static, HashMap<Key, Arc<Prepared>>> {
    static CACHE: LazyLock<Mutex<HashMap<Key, Arc<Prepared>>>> = LazyLock::new(Mutex::default);
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Key {
    /// Each kind of call then adds its options, beginning with a list of a length of its own.
    pub fn new(gpu: &Gpu, inputs: [Option<&View<'_>>; 3]) -> Key {
        let (info, limits) = (gpu.info(), gpu.limits());
        let choices = [info.api as u8, gpu.specialises().into(), gpu.spares_f64().map_or(2, u8::from), 0];
        let device = (info.index as u64) << 32 | u64::from(u32::from_le_bytes(choices));
        let mut key = Key(SmallVec::from_slice(&[device, limits.binding_bytes, limits.groups as u64]));
        for view in inputs {
            key.list(view.map(|view| (view.dtype as u64) << 8 | misalignment(view) as u64).as_slice());
            view.inspect(|view| {
                [cast_slice(view.shape()), cast_slice(view.strides())]
                    .into_iter()
                    .for_each(|words| key.list(words))
            });
        }
        key
    }

    pub fn list(&mut self, words: &[u64]) {
        self.0.push(words.len() as u64);
        self.0.extend_from_slice(words);
    }

    pub fn found(&self) -> Option<Arc<Prepared>> {
        cache().get(self).cloned()
    }

    pub fn found_or_else(self, prepare: impl FnOnce() -> Result<Prepared>) -> Result<Arc<Prepared>> {
        if let Some(prepared) = self.found() {
            return Ok(prepared);
        }
        let (prepared, mut cache) = (Arc::new(prepare()?), cache());
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        cache.insert(self, prepared.clone());
        Ok(prepared)
    }
}

/// A reduction or a matrix product whose kernels are compiled and whose launches are worked out, for arrays of one layout on CUDA or OpenCL.
///
/// Queuing it allocates nothing on the device, reads nothing back and never waits, so it can be captured in a CUDA graph. Any
/// data gives its own exact result, however hard it is.
///
/// ```no_run
/// use truesum::{Array, Device, Op, Reduction, Stream, View};
///
/// let device = Device::open("cuda")?;
/// let table = View::from(&vec![1.5f32; 4096]).reshape(&[64, 64])?.to_device(&device)?;
/// let sums = Reduction::new(Op::Sum).axes(&[0]).prepare(&table)?;
/// let out = Array::allocate(sums.dtype(), sums.shape(), &device)?;
/// let scratch = device.gpu().unwrap().allocate(sums.scratch_bytes())?;
///
/// let stream = Stream::new(&device)?;
/// sums.enqueue(&stream, &[table.view()], out.as_buffer().unwrap(), &scratch)?;
/// stream.synchronize()?;
/// assert_eq!(out.to_vec::<f32>()?, [96.0; 64]);
/// # Ok::<(), truesum::Error>(())
/// ```
pub struct Prepared {
    schedule: Schedule,
    /// Of the values, the second array, and the mask, the keys or the bias.
    outlines: [Option<Outline>; 3],
    dtype: DType,
    shape: PerAxis<usize>,
}

impl Prepared {
    pub(crate) fn new(
        schedule: Schedule,
        outlines: [Option<Outline>; 3],
        dtype: DType,
        shape: &[usize],
    ) -> Prepared {
        Prepared { schedule, outlines, dtype, shape: shape.into() }
    }

    /// The type of the result.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape of the result, which is written in C order.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The scratch memory that a call needs, which may hold anything. Calls on one stream may share it.
    pub fn scratch_bytes(&self) -> usize {
        self.schedule.scratch_bytes()
    }

    /// Queues it, and returns at once.
    ///
    /// `inputs` are the values, then any second array, then any mask, keys or bias. Each must have the type, shape and strides that
    /// it was prepared for, and the same remainder of its address by 16.
    ///
    /// An output that has no result, such as an integer sum that overflows, becomes NaN, or zero if the operation gives
    /// integers. The error comes from the next [`Stream::synchronize`], or from the next call that waits on this stream.
    pub fn enqueue(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        out: &Buffer,
        scratch: &Buffer,
    ) -> Result<()> {
        let buffers = self.buffers(inputs, out, scratch)?;
        // SAFETY: the arrays and the scratch memory were just checked.
        unsafe { self.schedule.enqueue(&stream.0, buffers) }
    }

    /// The same, but it waits for the stream and returns any error, unless the stream is being captured.
    pub fn run(&self, stream: &Stream, inputs: &[View<'_>], out: &Buffer, scratch: &Buffer) -> Result<()> {
        let buffers = self.buffers(inputs, out, scratch)?;
        // SAFETY: the arrays and the scratch memory were just checked.
        unsafe { self.schedule.run(&stream.0, buffers) }.map(drop)
    }

    /// Runs on the default stream. Returns how many outputs were recomputed.
    pub(crate) fn run_alone(&self, inputs: &[View<'_>], out: &Buffer) -> Result<usize> {
        let arrays = self.arrays(inputs, out)?;
        // SAFETY: the arrays were just checked.
        unsafe { self.schedule.run_alone(arrays) }
    }

    fn buffers<'a>(&self, inputs: &[View<'a>], out: &'a Buffer, scratch: &'a Buffer) -> Result<Buffers<'a>> {
        let (arrays, needed) = (self.arrays(inputs, out)?, self.scratch_bytes());
        let is_shared = arrays.iter().flatten().any(|(buffer, _)| std::ptr::eq(*buffer, scratch));
        if needed > 0 && (scratch.len() < needed || scratch.misalignment() != 0 || is_shared) {
            refuse!(
                Invalid,
                "the scratch memory must be {needed} bytes of its own, at a multiple of 16, and it is {scratch:?}"
            );
        }
        Ok(Buffers { arrays, scratch: (needed > 0).then_some(scratch) })
    }

    fn arrays<'a>(&self, inputs: &[View<'a>], out: &'a Buffer) -> Result<[Option<(&'a Buffer, isize)>; 4]> {
        let (mut arrays, count) = ([None; 4], self.outlines.iter().flatten().count());
        if inputs.len() != count {
            refuse!(Invalid, "it was prepared for {count} arrays, and was given {}", inputs.len());
        }
        let outlines =
            self.outlines.iter().enumerate().filter_map(|(slot, outline)| Some((slot, outline.as_ref()?)));
        for ((slot, outline), view) in outlines.zip(inputs) {
            match view.as_buffer() {
                Some((buffer, _)) if std::ptr::eq(buffer, out) => {
                    refuse!(Invalid, "the result cannot overwrite an input")
                }
                Some((buffer, _)) if outline.fits(view) => {
                    arrays[slot] = Some((buffer, view.offset - outline.misalignment))
                }
                _ => refuse!(
                    Invalid,
                    "it was prepared for {outline:?} on {}, and was given {:?} on {}",
                    self.schedule.gpu(),
                    Outline::of(view),
                    view.device()
                ),
            }
        }
        let bytes = self.shape.iter().product::<usize>() * self.dtype.size();
        if out.len() < bytes || !out.misalignment().is_multiple_of(self.dtype.part().size()) {
            refuse!(Invalid, "the result needs {bytes} aligned bytes, and was given {out:?}");
        }
        arrays[OUT] = Some((out, 0));
        Ok(arrays)
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Prepared({}, shape {:?}, on {})", self.dtype, self.shape(), self.schedule.gpu())
    }
}
