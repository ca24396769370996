//! One reduction of generated data: laid out in memory in some way, run, and checked against the oracle.

use rand::Rng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use truesum::driver::Buffer;
use truesum::{Array, DType, Device, Error, Op, Prepared, Reduction, Report, Stream, View};

use crate::backends;
use truesum_testkit::data::{Style, generate};
use truesum_testkit::oracle::{Failure, Question, Value, answer, usual_output};

/// How a logical array lies in memory.
#[derive(Debug, Clone)]
pub struct Arrangement {
    /// The axes, outermost first.
    order: Vec<usize>,
    reversed: Vec<bool>,
    /// Elements of padding after each step along an axis.
    gaps: Vec<usize>,
    /// Bytes before the first element.
    lead: usize,
    swapped: bool,
}

impl Arrangement {
    pub fn plain(rank: usize) -> Arrangement {
        Arrangement {
            order: (0..rank).collect(),
            reversed: vec![false; rank],
            gaps: vec![0; rank],
            lead: 0,
            swapped: false,
        }
    }

    pub fn in_order(order: &[usize]) -> Arrangement {
        Arrangement { order: order.to_vec(), ..Arrangement::plain(order.len()) }
    }

    pub fn random(rng: &mut ChaCha8Rng, rank: usize) -> Arrangement {
        let mut order: Vec<_> = (0..rank).collect();
        if rng.random() {
            order.shuffle(rng);
        }
        Arrangement {
            order,
            reversed: (0..rank).map(|_| rng.random_ratio(1, 4)).collect(),
            gaps: (0..rank).map(|_| usize::from(rng.random_ratio(1, 4))).collect(),
            lead: [0, 8, 1, 24][rng.random_range(0..4)],
            swapped: rng.random_ratio(1, 6),
        }
    }

    pub fn lay_out(&self, dtype: DType, shape: &[usize], elements: &[u64]) -> Laid {
        let (size, mut strides, mut offset) = (dtype.size(), vec![0; shape.len()], self.lead);
        let mut span = size;
        for &axis in self.order.iter().rev() {
            let stride = span + self.gaps[axis] * size;
            strides[axis] = if self.reversed[axis] { -(stride as isize) } else { stride as isize };
            offset += if self.reversed[axis] { stride * shape[axis].saturating_sub(1) } else { 0 };
            span = stride * shape[axis].max(1);
        }
        // The padding is NaNs or huge numbers, which would spoil any result that read them.
        let mut bytes = vec![0xff; (self.lead + span).next_multiple_of(size)];
        for (flat, bits) in elements.iter().enumerate() {
            let at = offset as isize
                + index_of(flat, shape).iter().zip(&strides).map(|(&i, s)| i as isize * s).sum::<isize>();
            let element = &mut bytes[at as usize..][..size];
            element.copy_from_slice(&bits.to_le_bytes()[..size]);
            if self.swapped {
                element.reverse();
            }
        }
        Laid { bytes, dtype, shape: shape.to_vec(), strides, offset, swapped: self.swapped }
    }
}

pub struct Laid {
    bytes: Vec<u8>,
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    swapped: bool,
}

impl Laid {
    /// A copy of the bytes on a GPU, if it can read them as they lie.
    pub fn upload(&self, device: &Device) -> Option<Array> {
        let fits = matches!(device, Device::Gpu(_))
            && !self.swapped
            && self.offset.is_multiple_of(self.dtype.size());
        fits.then(|| View::from_bytes(&self.bytes, self.dtype).unwrap().to_device(device).unwrap())
    }

    /// The first of a stack of matrices.
    pub fn matrix<'a>(&'a self, resident: Option<&'a Array>) -> View<'a> {
        let flat = resident.map_or_else(|| View::from_bytes(&self.bytes, self.dtype).unwrap(), Array::view);
        flat.as_strided(&self.shape[1..], &self.strides[1..], self.offset).unwrap()
    }

    pub fn view<'a>(&'a self, resident: Option<&'a Array>) -> View<'a> {
        let flat = resident.map_or_else(|| View::from_bytes(&self.bytes, self.dtype).unwrap(), Array::view);
        let view = flat.as_strided(&self.shape, &self.strides, self.offset).unwrap();
        if self.swapped { view.swap_bytes() } else { view }
    }
}

pub fn index_of(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for axis in (0..shape.len()).rev() {
        (flat, index[axis]) = (flat / shape[axis], flat % shape[axis]);
    }
    index
}

/// Everything about a reduction but its data. All data for one setting runs through the same kernels.
#[derive(Debug, Clone)]
pub struct Setting {
    pub op: Op,
    pub input: DType,
    pub second: Option<DType>,
    pub dtype: Option<DType>,
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
    /// Coarsens to this shape, in place of reducing `axes`.
    pub grid: Option<Vec<usize>>,
    pub masked: bool,
    pub skip_nan: bool,
    pub ddof: u64,
    pub initial: Option<u8>,
    pub arrangements: [Arrangement; 3],
}

impl Setting {
    pub fn new(op: Op, input: DType, shape: &[usize], axes: &[usize]) -> Setting {
        Setting {
            op,
            input,
            second: matches!(op, Op::Dot | Op::Average).then_some(input),
            dtype: None,
            shape: shape.to_vec(),
            axes: axes.to_vec(),
            grid: None,
            masked: false,
            skip_nan: false,
            ddof: 0,
            initial: None,
            arrangements: [(); 3].map(|()| Arrangement::plain(shape.len())),
        }
    }

    /// Each output's elements, as indices in C order.
    fn members(&self) -> Vec<Vec<usize>> {
        let by_axes =
            (0..self.shape.len()).map(|axis| if self.axes.contains(&axis) { 1 } else { self.shape[axis] });
        let grid = self.grid.clone().unwrap_or_else(|| by_axes.collect());
        let mut members = vec![Vec::new(); grid.iter().product()];
        for flat in 0..self.shape.iter().product() {
            let along = index_of(flat, &self.shape).into_iter().zip(&self.shape).zip(&grid);
            members[along
                .fold(0, |output, ((i, len), tiles)| output * tiles + (i / (len / tiles)).min(tiles - 1))]
            .push(flat);
        }
        members
    }

    fn reduction<'a>(&self) -> Reduction<'a> {
        let axes: Vec<_> = self.axes.iter().map(|&axis| axis as isize).collect();
        let mut reduction = Reduction::new(self.op).skip_nan(self.skip_nan).ddof(self.ddof);
        reduction = self.grid.as_ref().map_or(reduction.clone().axes(&axes), |grid| reduction.coarsen(grid));
        reduction = self.dtype.into_iter().fold(reduction, Reduction::dtype);
        self.initial.into_iter().fold(reduction, Reduction::initial)
    }

    fn output(&self) -> DType {
        self.dtype.unwrap_or(usual_output(self.op, self.input, self.second))
    }

    pub fn case(&self, rng: &mut ChaCha8Rng, style: Style) -> Case<'_> {
        let (members, len) = (self.members(), self.shape.iter().product());
        let mut scattered = |dtype, style| {
            let mut all = vec![0; len];
            for output in &members {
                output
                    .iter()
                    .zip(generate(rng, dtype, style, output.len()))
                    .for_each(|(&at, bits)| all[at] = bits);
            }
            all
        };
        let x = scattered(self.input, style);
        let partner_style = if matches!(style, Style::Cancelling | Style::BesideATie) {
            Style::NearlyConstant
        } else {
            style
        };
        let y = self.second.map(|dtype| scattered(dtype, partner_style));
        self.case_of(
            x,
            y,
            self.masked.then(|| (0..len).map(|_| [0, 1, 1, 7][rng.random_range(0..4)]).collect()),
            format!("{style:?}"),
        )
    }

    pub fn case_of(
        &self,
        x: Vec<u64>,
        y: Option<Vec<u64>>,
        mask: Option<Vec<u64>>,
        label: String,
    ) -> Case<'_> {
        let initial = self.initial.map(|initial| Value::of(DType::U8, initial.into()));
        let question =
            Question { op: self.op, input: self.input, output: self.output(), ddof: self.ddof, initial };
        let expect = |members: &Vec<usize>| {
            let kept =
                members.iter().enumerate().filter(|&(_, &at)| mask.as_ref().is_none_or(|mask| mask[at] != 0));
            let partner = |at: usize| y.as_ref().map(|y| Value::of(self.second.unwrap(), y[at]));
            let mut elements: Vec<_> =
                kept.map(|(index, &at)| (index, Value::of(self.input, x[at]), partner(at))).collect();
            let unmasked = elements.len();
            elements.retain(|(_, x, y)| {
                !(self.skip_nan && (x.is_nan() || y.as_ref().is_some_and(Value::is_nan)))
            });
            answer(&question, &elements, unmasked > 0)
        };
        let mut expected = self.members().iter().map(expect).collect();
        // As in NumPy, reducing an empty axis can fail even if there are no outputs.
        if self.axes.iter().any(|&axis| self.shape[axis] == 0) {
            expected = expect(&Vec::new()).and(expected);
        }
        let arrays =
            [(Some(self.input), Some(&x)), (self.second, y.as_ref()), (Some(DType::Bool), mask.as_ref())];
        let laid = std::array::from_fn(|slot| {
            Some(self.arrangements[slot].lay_out(arrays[slot].0?, &self.shape, arrays[slot].1?))
        });
        Case { setting: self, label, laid, expected }
    }
}

pub struct Case<'a> {
    setting: &'a Setting,
    label: String,
    laid: [Option<Laid>; 3],
    expected: Result<Vec<u64>, Failure>,
}

impl Case<'_> {
    /// Checks every bit, and returns how many outputs took the exact path. If `resident`, the arrays are
    /// put on the device first.
    pub fn check(&self, device: &Device, resident: bool) -> usize {
        let uploads = self.uploads(device, resident);
        let (reduction, inputs) = self.request(device, &uploads);
        self.compare(reduction.run_with_report(&inputs[0]), device, resident)
    }

    /// The same on a stream, with a plan that is made for the first case and kept.
    pub fn check_queued(&self, device: &Device, stream: &Stream, prepared: &mut Option<Prepared>) {
        let uploads = self.uploads(device, true);
        let (reduction, inputs) = self.request(device, &uploads);
        let prepared = prepared.get_or_insert_with(|| reduction.prepare(&inputs[0]).unwrap());
        let (result, _scratch) = enqueue(prepared, stream, &inputs);
        self.compare(stream.synchronize().map(|()| (result, Report::default())), device, true);
    }

    fn uploads(&self, device: &Device, resident: bool) -> [Option<Array>; 3] {
        self.laid.each_ref().map(|laid| laid.as_ref().filter(|_| resident)?.upload(device))
    }

    fn request<'v>(
        &'v self,
        device: &Device,
        uploads: &'v [Option<Array>; 3],
    ) -> (Reduction<'v>, Vec<View<'v>>) {
        let views: [_; 3] =
            std::array::from_fn(|slot| Some(self.laid[slot].as_ref()?.view(uploads[slot].as_ref())));
        let reduction =
            views[1].iter().fold(self.setting.reduction().device(device.clone()), Reduction::with);
        (views[2].iter().fold(reduction, Reduction::mask), views.into_iter().flatten().collect())
    }

    fn compare(&self, outcome: truesum::Result<(Array, Report)>, device: &Device, resident: bool) -> usize {
        let context =
            || format!("{} data on {device:?}, resident: {resident}, {:?}", self.label, self.setting);
        if backends::is_webgpu(device) && matches!(self.setting.op, Op::LogSumExp | Op::LogSum) {
            let named =
                |message: &str| message.starts_with(self.setting.op.name()) && message.contains("use cpu");
            assert!(matches!(outcome, Err(Error::Unsupported(message)) if named(&message)), "{}", context());
            return 0;
        }
        match (outcome, &self.expected) {
            (Ok((result, report)), Ok(expected)) => {
                assert_eq!(result.dtype(), self.setting.output(), "{}", context());
                let actual = bits_of(result);
                assert_eq!(actual.len(), expected.len(), "{}", context());
                if let Some(at) = (0..actual.len()).find(|&at| actual[at] != expected[at]) {
                    panic!(
                        "output {at} is {:#x}, not {:#x}; {report:?}; {}",
                        actual[at],
                        expected[at],
                        context()
                    );
                }
                report.recomputed
            }
            (Err(Error::Empty(_)), Err(Failure::Empty))
            | (Err(Error::Overflow(_)), Err(Failure::Overflow))
            | (Err(Error::ZeroWeights), Err(Failure::ZeroWeights)) => 0,
            // With several faults among the outputs, any may be the one reported.
            (Err(Error::Empty(_)), Err(Failure::Overflow)) => 0,
            (outcome, expected) => {
                panic!("{:?}, not {:?}; {}", outcome.map(drop), expected.as_ref().map(drop), context())
            }
        }
    }
}

pub fn bits_of(array: Array) -> Vec<u64> {
    let array = array.into_device(&Device::CPU).unwrap();
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    array.as_bytes().unwrap().chunks(array.dtype().part().size()).map(bits).collect()
}

/// The result, and the scratch memory that must outlive the call. Both start as marks and junk.
pub fn enqueue(prepared: &Prepared, stream: &Stream, inputs: &[View<'_>]) -> (Array, Buffer) {
    let device = inputs[0].device();
    let out = Array::allocate(prepared.dtype(), prepared.shape(), &device).unwrap();
    let junk = |len: usize| Vec::from_iter((0..len).map(|at| [0xa7, 0xff, 0][at % 3]));
    let (buffer, scratch) =
        (out.as_buffer().unwrap(), device.gpu().unwrap().upload(&junk(prepared.scratch_bytes())).unwrap());
    buffer.write(0, &junk(buffer.len())).unwrap();
    prepared.enqueue(stream, inputs, buffer, &scratch).unwrap();
    (out, scratch)
}
