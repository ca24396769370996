//! Histograms, and counts of integer keys.

use truesum_exact::{Number, Options, Rule, refuse, try_filled};
use truesum_gpu::Schedule;
use truesum_plan::{Bins, Dim, Dims, Job, KEYS, OUT, Offsets, PerAxis, Place, Plan, VALUES};
use truesum_simd::with_default_float_mode;

use super::call::{self, Call, Inputs};
use crate::stream::streams_of;
use crate::{Array, Cpu, DType, Device, Grouping, Op, Prepared, Reduction, Result, Scalar, Statistic, View};

/// So many edges already take a gigabyte.
const MOST_BINS: usize = 1 << 27;

/// How many elements fall in each of some bins, or the exact sum of their weights.
///
/// A bin has the elements from its lower edge to just below its upper one, and the last has its upper edge too. Each element is compared
/// with the edges exactly. Those outside them, and NaNs, are left out. Counts are i64, and sums have the type of [`Op::Sum`].
///
/// ```
/// use truesum::Histogram;
///
/// let (totals, edges) = Histogram::new(2).weights(&[1e17, 3.0]).run(&[0.0, 1.0])?;
/// assert_eq!(totals.to_vec::<f64>()?, [1e17, 3.0]);
/// assert_eq!(edges.to_vec::<f64>()?, [0.0, 0.5, 1.0]);
/// # Ok::<(), truesum::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Histogram<'a> {
    bins: usize,
    edges: Option<View<'a>>,
    range: Option<[Scalar; 2]>,
    weights: Option<View<'a>>,
    dtype: Option<DType>,
    device: Option<Device>,
}

fn numbers_of(view: &View<'_>) -> Result<Vec<Number>> {
    let (dense, size) = (view.to_device(&Device::CPU)?, view.dtype.size());
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    Ok(dense
        .as_bytes()
        .unwrap_or_default()
        .chunks(size)
        .map(|bytes| Number::decode(view.dtype, bits(bytes)))
        .collect())
}

impl<'a> Histogram<'a> {
    /// So many equal bins, from the least element to the greatest. The edges are NumPy's: they have the elements' type, or f64 for integers.
    pub fn new(bins: usize) -> Histogram<'a> {
        Histogram { bins, edges: None, range: None, weights: None, dtype: None, device: None }
    }

    /// The bins between these edges, which ascend.
    pub fn with_edges(edges: impl Into<View<'a>>) -> Histogram<'a> {
        Histogram { edges: Some(edges.into()), ..Histogram::new(0) }
    }

    /// The outer edges of equal bins. Integers that f64 would round still bound integer elements exactly.
    pub fn range(self, least: impl Into<Scalar>, greatest: impl Into<Scalar>) -> Self {
        Histogram { range: Some([least.into(), greatest.into()]), ..self }
    }

    /// Sums these, which have the elements' shape, in place of counting.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Self {
        Histogram { weights: Some(weights.into()), ..self }
    }

    /// The type of the totals.
    pub fn dtype(self, dtype: DType) -> Self {
        Histogram { dtype: Some(dtype), ..self }
    }

    /// Runs on this device, to which the arrays are copied if they are elsewhere.
    pub fn device(self, device: impl Into<Device>) -> Self {
        Histogram { device: Some(device.into()), ..self }
    }

    /// The totals and the edges, both where `elements` is.
    pub fn run<'v>(&self, elements: impl Into<View<'v>>) -> Result<(Array, Array)> {
        let elements = elements.into();
        let (binning, edges) = self.binning(&elements)?;
        let (totals, _) = call::run(&binning, &[self.weights.clone(), None, Some(elements.clone())])?;
        Ok((totals.into_device(&elements.device())?, edges.into_device(&elements.device())?))
    }

    /// Works out and compiles the launches of the totals, for arrays on CUDA or OpenCL that are laid out like `elements` and its own
    /// weights. The inputs are any weights, and then the elements. It needs edges or a range, since no element is read.
    pub fn prepare<'v>(&self, elements: impl Into<View<'v>>) -> Result<Prepared> {
        self.prepare_with_edges(&elements.into()).map(|(totals, _)| totals)
    }

    /// The same, and launches with no inputs that write the edges.
    #[doc(hidden)]
    pub fn prepare_with_edges(&self, elements: &View<'_>) -> Result<(Prepared, Prepared)> {
        if self.edges.is_none() && self.range.is_none() {
            refuse!(
                Invalid,
                "a histogram can be prepared or queued only with a range or edges, since otherwise the elements decide them"
            );
        }
        let (binning, edges) = self.binning(elements)?;
        let totals = call::prepare(&binning, &[self.weights.clone(), None, Some(elements.clone())])?;
        let mut schedule = Schedule::new(streams_of(&elements.device())?)?;
        schedule.write(Place::Array(OUT), edges.as_bytes().unwrap_or_default())?;
        Ok((totals, Prepared::new(schedule, Default::default(), edges.dtype(), edges.shape())))
    }

    fn range_of(&self, elements: &View<'_>) -> Result<[Number; 2]> {
        let extreme = |op| {
            Ok(numbers_of(
                &self
                    .device
                    .iter()
                    .cloned()
                    .fold(Reduction::new(op), Reduction::device)
                    .run(elements)?
                    .view(),
            )?[0])
        };
        match self.range {
            Some(range) => Ok(range.map(Number::from_scalar)),
            None if elements.is_empty() => Ok([0, 1].map(|end| Number::whole(false, end))),
            None => extreme(Op::Min).and_then(|least| Ok([least, extreme(Op::Max)?])),
        }
    }

    /// NumPy's `linspace`. It works in the elements' type if the range came from them.
    fn equal_edges(&self, range: [Number; 2], input: DType) -> Result<Array> {
        let (dtype, [mut first, mut last]) =
            (if input.is_float() { input } else { DType::F64 }, range.map(Number::to_f64));
        if !(1..=MOST_BINS).contains(&self.bins) {
            refuse!(Invalid, "a histogram has from 1 to 2^27 bins, not {}", self.bins);
        } else if !(first.is_finite() && last.is_finite() && first <= last) {
            refuse!(
                Invalid,
                "the range of a histogram must be finite and ascend, and it is from {first} to {last}; data with a NaN or an infinity needs a range to be given"
            );
        }
        let working = if self.range.is_none() { dtype } else { DType::F64 };
        let rounded = |x: f64| match working {
            DType::F64 => x,
            DType::F32 => f64::from(x as f32),
            _ => Number::from_f64(x).cast(working).map_or(x, |bits| Number::decode(working, bits).to_f64()),
        };
        let mut edges = try_filled(0.0, self.bins + 1)?;
        with_default_float_mode(|| {
            if first == last {
                (first, last) = (rounded(first - 0.5), rounded(last + 0.5));
            }
            let step = rounded(rounded(last - first) / rounded(self.bins as f64));
            edges
                .iter_mut()
                .zip(0u32..)
                .for_each(|(edge, index)| *edge = rounded(rounded(rounded(index.into()) * step) + first));
        });
        if edges[0].is_nan() {
            refuse!(
                Invalid,
                "the range from {first:e} to {last:e} is too wide for {working}; give the edges"
            );
        }
        edges[self.bins] = last;
        View::from(&edges).cast(dtype, &Device::CPU)
    }

    fn binning(&self, elements: &View<'_>) -> Result<(Binning<'_>, Array)> {
        call::check_device::<Binning<'_>>(self.device.as_ref().unwrap_or(&elements.device()))?;
        if elements.dtype.is_complex() || self.edges.as_ref().is_some_and(|edges| edges.dtype.is_complex()) {
            refuse!(Type, "a histogram does not take complex elements or edges, which have no order");
        }
        let (edges, range) = match &self.edges {
            Some(edges) if edges.shape.len() != 1 || edges.len() < 2 => {
                refuse!(
                    Invalid,
                    "a histogram's edges are a list of two or more, not of the shape {:?}",
                    edges.shape()
                )
            }
            Some(edges) => {
                (edges.to_device(&Device::CPU)?, self.range.map(|range| range.map(Number::from_scalar)))
            }
            None => self
                .range_of(elements)
                .and_then(|range| Ok((self.equal_edges(range, elements.dtype)?, Some(range))))?,
        };
        let (mut numbers, lane) = (numbers_of(&edges.view())?, edges.dtype().lane());
        // A zero of either sign is one edge.
        let key = |edge: Number| Bins::key(lane, edge.cast(lane).filter(|_| !edge.is_zero()).unwrap_or(0));
        let is_amiss = |pair: &[Number]| {
            pair.contains(&Number::Nan)
                || key(pair[0]) > key(pair[1])
                || (self.edges.is_none() && pair[0] == pair[1])
        };
        match numbers.windows(2).position(is_amiss) {
            Some(_) if self.edges.is_none() => refuse!(
                Invalid,
                "{} cannot tell {} equal bins of this range apart; use fewer",
                edges.dtype(),
                self.bins
            ),
            Some(at) => refuse!(
                Invalid,
                "a histogram's edges must ascend, and those at positions {at} and {} do not",
                at + 1
            ),
            None => {}
        }
        for (end, at) in range.into_iter().flatten().zip([0, numbers.len() - 1]) {
            if !elements.dtype.is_float() && end.to_f64() == numbers[at].to_f64() {
                numbers[at] = end;
            }
        }
        Ok((
            Binning {
                bins: Bins::new(&numbers, elements.dtype),
                dtype: self.dtype,
                device: self.device.as_ref(),
            },
            edges,
        ))
    }
}

/// A histogram whose edges are known. Its values are the weights, and its keys the elements.
struct Binning<'a> {
    bins: Bins,
    dtype: Option<DType>,
    device: Option<&'a Device>,
}

impl Binning<'_> {
    fn rule(&self, weights: Option<&View<'_>>) -> Result<(Rule, DType)> {
        let statistic = if weights.is_some() { Statistic::Sum } else { Statistic::Count };
        let options = Options { dtype: self.dtype, ..Options::default() };
        options.rule("histogram", statistic.definition(), weights.map_or(DType::U8, View::dtype), None)
    }

    /// With no weights, the values are never read.
    fn job<'v>(&self, [weights, _, elements]: &Inputs<'v>) -> Result<Job<'v>> {
        let ((rule, dtype), elements) =
            (self.rule(weights.as_ref())?, elements.as_ref().expect("they were given"));
        let values = weights.as_ref().unwrap_or(elements);
        let offsets = |of: &dyn Fn(&View<'_>) -> isize| {
            Offsets::of(VALUES, of(values)) + Offsets::of(KEYS, of(elements))
        };
        let dims = (0..elements.shape.len())
            .map(|axis| Dim { len: elements.shape[axis], step: offsets(&|view| view.strides[axis]) });
        let parts = Dim {
            len: dtype.size() / rule.output.size(),
            step: Offsets::of(VALUES, rule.input.size() as isize) + Offsets::of(OUT, 1),
        };
        let plan = Plan::new(offsets(&|view| view.offset), Dims::from_slice(&[parts]), dims.collect(), false);
        let rule = Rule { input: values.dtype.part(), ..rule };
        Ok(Job { rule, inputs: [Some(values.operand()), None, Some(elements.operand())], plan })
    }
}

impl Call for Binning<'_> {
    const NAME: &'static str = "histograms";

    fn chosen_device(&self) -> Option<&Device> {
        self.device
    }

    fn outline(&self, [weights, _, elements]: &Inputs<'_>) -> Result<(DType, PerAxis<usize>)> {
        if let Some((weights, elements)) =
            weights.as_ref().zip(elements.as_ref()).filter(|(a, b)| a.shape != b.shape)
        {
            refuse!(
                Invalid,
                "the weights have the shape {:?}, and the elements {:?}",
                weights.shape(),
                elements.shape()
            );
        }
        Ok((self.rule(weights.as_ref())?.1, PerAxis::from_slice(&[self.bins.count()])))
    }

    fn on_cpu(&self, cpu: &Cpu, inputs: &Inputs<'_>, out: &mut Array) -> Result<usize> {
        truesum_series::histogram(cpu, &self.job(inputs)?, &self.bins, out.elements_mut()).map(|()| 0)
    }

    fn schedule(&self, schedule: &mut Schedule, inputs: &Inputs<'_>) -> Result<()> {
        truesum_gpu::schedule_histogram(schedule, &self.job(inputs)?, &self.bins)
    }

    fn options(&self) -> Option<Vec<u64>> {
        None
    }
}

/// How often each integer from zero up occurs in `keys`, or the exact sum of its weights. The result has at least `min_length` elements, and
/// is where the weights are, or else the keys. It is a [`Grouping`], which has more options.
pub fn bincount<'a>(
    keys: impl Into<View<'a>>,
    weights: Option<View<'a>>,
    min_length: usize,
    device: Option<Device>,
) -> Result<Array> {
    let (keys, statistic) = (keys.into(), if weights.is_some() { Statistic::Sum } else { Statistic::Count });
    if let Some(weights) = weights.as_ref().filter(|weights| weights.shape != keys.shape) {
        refuse!(Invalid, "the weights have the shape {:?}, and the keys {:?}", weights.shape(), keys.shape());
    }
    let mut grouping = device.iter().cloned().fold(Grouping::new(statistic), Grouping::device);
    if min_length > 0 && (keys.dtype.range().is_some() || keys.is_empty()) {
        let greatest =
            device.into_iter().fold(Reduction::new(Op::Max), Reduction::device).initial(0u8).run(&keys)?;
        let size = numbers_of(&greatest.view())?[0]
            .cast(DType::U64)
            .map_or(0, |key| (key as usize).saturating_add(usize::from(!keys.is_empty())));
        grouping = grouping.size(size.max(min_length));
    }
    grouping.by_keys(weights.unwrap_or(keys.clone()), keys)
}
