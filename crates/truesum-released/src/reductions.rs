use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{ControlFlow, Range};
use std::str::FromStr;

use ndarray::{Array2, ArrayD, ArrayView2};
use truesum::driver::{Buffer, Gpu};
use truesum::*;

fn _uses<'a>() {
    signatures! {
        MAX_RANK => usize;
        Array::to_ndarray => fn(&Array) -> Result<ArrayD<f32>>;
        Array::zeros => fn(DType, &[usize]) -> Result<Array>;
        Array::dtype => fn(&Array) -> DType;
        Array::shape => fn(&Array) -> &[usize];
        Array::len => fn(&Array) -> usize;
        Array::is_empty => fn(&Array) -> bool;
        Array::device => fn(&Array) -> Device;
        Array::view => fn(&Array) -> View<'_>;
        Array::into_device => fn(Array, &Device) -> Result<Array>;
        Array::as_bytes => fn(&Array) -> Option<&[u8]>;
        Array::as_bytes_mut => fn(&mut Array) -> Option<&mut [u8]>;
        Array::as_buffer => fn(&Array) -> Option<&Buffer>;
        Array::into_shape => fn(Array, &[usize]) -> Result<Array>;
        Array::as_slice => fn(&Array) -> Result<&[f32]>;
        Array::to_vec => fn(&Array) -> Result<Vec<f32>>;
        Array::item => fn(&Array) -> Result<f32>;
        View::from_bytes => fn(&'a [u8], DType) -> Result<View<'a>>;
        View::from_buffer => fn(&'a Buffer, DType) -> Result<View<'a>>;
        View::from_raw_parts => unsafe fn(*const u8, DType, &[usize], &[isize]) -> Result<View<'a>>;
        View::extent => fn(DType, &[usize], &[isize]) -> Result<Range<isize>>;
        View::reshape => fn(&View<'a>, &[usize]) -> Result<View<'a>>;
        View::as_strided => fn(&View<'a>, &[usize], &[isize], usize) -> Result<View<'a>>;
        View::transpose => fn(&View<'a>) -> View<'a>;
        View::move_axis => fn(&View<'a>, usize, usize) -> Result<View<'a>>;
        View::slice => fn(&View<'a>, usize, Range<usize>) -> Result<View<'a>>;
        View::as_bytes => fn(&View<'a>) -> Option<&'a [u8]>;
        View::swap_bytes => fn(&View<'a>) -> View<'a>;
        View::dtype => fn(&View<'a>) -> DType;
        View::shape => for<'b> fn(&'b View<'a>) -> &'b [usize];
        View::strides => for<'b> fn(&'b View<'a>) -> &'b [isize];
        View::len => fn(&View<'a>) -> usize;
        View::is_empty => fn(&View<'a>) -> bool;
        View::device => fn(&View<'a>) -> Device;
        View::to_device => fn(&View<'a>, &Device) -> Result<Array>;
        InstructionSet::available => fn() -> Vec<InstructionSet>;
        InstructionSet::best => fn() -> InstructionSet;
        InstructionSet::name => fn(InstructionSet) -> &'static str;
        set_threads => fn(usize) -> Result<()>;
        Cpu::new => fn() -> Cpu;
        Cpu::threads => fn(Cpu, usize) -> Cpu;
        Cpu::instruction_set => fn(Cpu, InstructionSet) -> Cpu;
        Cpu::threads_in_use => fn(&Cpu) -> Result<usize>;
        Cpu::instruction_set_in_use => fn(&Cpu) -> Result<InstructionSet>;
        Device::Cpu => fn(Cpu) -> Device;
        Device::Gpu => fn(Gpu) -> Device;
        Device::CPU => Device;
        Device::open => fn(&str) -> Result<Device>;
        Device::all => fn() -> Vec<Device>;
        Device::fastest => fn() -> Device;
        Device::gpu => fn(&Device) -> Option<&Gpu>;
        DType::is_float => fn(DType) -> bool;
        DType::is_integer => fn(DType) -> bool;
        DType::is_signed_integer => fn(DType) -> bool;
        DType::is_complex => fn(DType) -> bool;
        DType::part => fn(DType) -> DType;
        Scalar::Int => fn(i64) -> Scalar;
        Scalar::UInt => fn(u64) -> Scalar;
        Scalar::Float => fn(f64) -> Scalar;
        Error::Invalid => fn(String) -> Error;
        Error::Type => fn(String) -> Error;
        Error::Empty => fn(Op) -> Error;
        Error::Overflow => fn(DType) -> Error;
        Error::ZeroWeights => Error;
        Error::Resources => fn(String) -> Error;
        Error::Unsupported => fn(String) -> Error;
        Error::Unstable => fn(String) -> Error;
        Error::Interrupted => Error;
        Error::Device => fn(driver::Error) -> Error;
        Reduction::new => fn(Op) -> Reduction<'a>;
        Reduction::axes => fn(Reduction<'a>, &[isize]) -> Reduction<'a>;
        Reduction::coarsen => fn(Reduction<'a>, &[usize]) -> Reduction<'a>;
        Reduction::keepdims => fn(Reduction<'a>, bool) -> Reduction<'a>;
        Reduction::dtype => fn(Reduction<'a>, DType) -> Reduction<'a>;
        Reduction::device => fn(Reduction<'a>, Cpu) -> Reduction<'a>;
        Reduction::skip_nan => fn(Reduction<'a>, bool) -> Reduction<'a>;
        Reduction::ddof => fn(Reduction<'a>, u64) -> Reduction<'a>;
        Reduction::initial => fn(Reduction<'a>, f32) -> Reduction<'a>;
        Reduction::with => fn(Reduction<'a>, &'a [f32]) -> Reduction<'a>;
        Reduction::mask => fn(Reduction<'a>, &'a [f32]) -> Reduction<'a>;
        Reduction::run => fn(&Reduction<'a>, &'a [f32]) -> Result<Array>;
        Reduction::run_with_report => fn(&Reduction<'a>, &'a [f32]) -> Result<(Array, Report)>;
        sum => fn(&[f32]) -> f32;
        prod => fn(&[f32]) -> f32;
        mean => fn(&[f32]) -> f32;
        var => fn(&[f32]) -> f32;
        std => fn(&[f32]) -> f32;
        min => fn(&[f32]) -> Option<f32>;
        max => fn(&[f32]) -> Option<f32>;
        Accumulator::new => fn(Statistic) -> Accumulator;
        Accumulator::axes => fn(Accumulator, &[isize]) -> Accumulator;
        Accumulator::skip_nan => fn(Accumulator, bool) -> Accumulator;
        Accumulator::dtype => fn(Accumulator, DType) -> Accumulator;
        Accumulator::ddof => fn(Accumulator, u64) -> Accumulator;
        Accumulator::device => fn(Accumulator, Cpu) -> Accumulator;
        Accumulator::statistic => fn(&Accumulator) -> Statistic;
        Accumulator::memory => fn(&Accumulator) -> usize;
        Accumulator::add => fn(&mut Accumulator, &'a [f32]) -> Result<()>;
        Accumulator::merge => fn(&mut Accumulator, &Accumulator) -> Result<()>;
        Accumulator::result => fn(&Accumulator) -> Result<Array>;
        Accumulator::to_bytes => fn(&Accumulator) -> Result<Vec<u8>>;
        Accumulator::from_bytes => fn(&[u8]) -> Result<Accumulator>;
        Grouping::new => fn(Statistic) -> Grouping;
        Grouping::size => fn(Grouping, usize) -> Grouping;
        Grouping::dtype => fn(Grouping, DType) -> Grouping;
        Grouping::skip_nan => fn(Grouping, bool) -> Grouping;
        Grouping::ddof => fn(Grouping, u64) -> Grouping;
        Grouping::initial => fn(Grouping, f32) -> Grouping;
        Grouping::device => fn(Grouping, Cpu) -> Grouping;
        Grouping::by_keys => fn(&Grouping, &'a [f32], &'a [f32]) -> Result<Array>;
        Grouping::by_offsets => fn(&Grouping, &'a [f32], &'a [f32]) -> Result<Array>;
        Statistic::ALL => &[Statistic];
        Statistic::name => fn(Statistic) -> &'static str;
        Op::ALL => &[Op];
        Op::name => fn(Op) -> &'static str;
        DType::ALL => &[DType];
        DType::name => fn(DType) -> &'static str;
        DType::numpy_name => fn(DType) -> &'static str;
        DType::size => fn(DType) -> usize;
        sum => fn(&[i16]) -> Result<i64>;
        sum => fn(&[u8]) -> Result<u64>;
        mean => fn(&[i16]) -> f64;
        <()>::reached => fn(&mut (), u64, u64) -> ControlFlow<()>;
        <()>::report => fn(&mut (), u64, u64) -> Result<()>;
    }
    implements! { Array: Debug + Send + Sync }
    implements! {
        View<'a>: Debug + Clone + Send + Sync + From<&'a [u8]> + From<&'a [u8; 2]> + From<&'a Vec<u8>> +
        From<&'a Array> + From<&'a View<'a>> + From<ArrayView2<'a, u8>> + From<&'a Array2<u8>>
    }
    implements! {
        InstructionSet: Debug + Clone + Copy + PartialEq + Eq + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { Cpu: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync }
    implements! {
        Device: Debug + Clone + PartialEq + Send + Sync + From<Cpu> + From<Gpu> + FromStr<Err = Error> +
        Display
    }
    implements! {
        DType: Debug + Clone + Copy + PartialEq + Eq + Hash + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { Scalar: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! { Error: Debug + Clone + std::error::Error + Send + Sync + From<driver::Error> }
    implements! {
        Op: Debug + Clone + Copy + PartialEq + Eq + Hash + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { Reduction<'a>: Debug + Clone + Send + Sync }
    implements! { Report: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync }
    implements! { Accumulator: Clone + Send + Sync + Debug }
    implements! { Grouping: Debug + Clone + Send + Sync }
    implements! {
        Statistic: Debug + Clone + Copy + PartialEq + Eq + Hash + Send + Sync + Display + FromStr<Err = Error>
    }
    implements! { fn(u64, u64) -> ControlFlow<()>: Progress }
    variants! { InstructionSet: Scalar Neon Avx2 Avx512 }
    let _ = |axis: isize, rank: usize| Error::Axis { axis, rank };
    fields! { Report { recomputed: usize } }
    variants! { Statistic: Sum Mean Count Min Max Var Std }
    variants! {
        Op: Sum Mean Prod Min Max Var Std SumSquares Norm1 Norm2 Dot Average ArgMin ArgMax Any All
        CountNonzero LogSumExp LogSum
    }
    variants! { DType: Bool U8 I8 U16 I16 U32 I32 U64 I64 F16 BF16 F32 F64 C64 C128 }
    const _: (Cpu, usize) =
        (Cpu::new().threads(1).instruction_set(InstructionSet::Scalar), DType::F32.size());
    fn number<T: Real + Into<Scalar>>() -> DType {
        T::DTYPE
    }
    let _ = [
        number::<u8>,
        number::<u16>,
        number::<u32>,
        number::<u64>,
        number::<i8>,
        number::<i16>,
        number::<i32>,
        number::<i64>,
        number::<f16>,
        number::<bf16>,
        number::<f32>,
        number::<f64>,
    ];
    let _ = (Scalar::from(true), bool::DTYPE, Complex::<f32>::DTYPE, Complex::<f64>::DTYPE);
}
