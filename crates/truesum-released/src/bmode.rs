use std::fmt::{Debug, Display};
use std::ops::{AddAssign, Range};
use std::str::FromStr;

use truesum::{Array, Cpu, DType, Error, Result};
use truesum_bmode::*;

fn _uses<'a>() {
    signatures! {
        Reference::Frame => Reference;
        Reference::Loop => Reference;
        Reference::Percentile => fn(f64) -> Reference;
        Reference::Fixed => fn(f64) -> Reference;
        Compression::new => fn() -> Compression;
        Compression::dynamic_range => fn(Compression, f64) -> Compression;
        Compression::gain => fn(Compression, f64) -> Compression;
        Compression::mode => fn(Compression, Mode) -> Compression;
        Compression::reference => fn(Compression, Reference) -> Compression;
        Compression::dtype => fn(Compression, DType) -> Compression;
        Compression::time_gain => fn(Compression, f64, f64) -> Compression;
        Compression::rf => fn(Compression, bool) -> Compression;
        Compression::device => fn(Compression, Cpu) -> Compression;
        Compression::run => fn(&Compression, &'a [f32]) -> Result<Compressed>;
        Compression::stream => fn(&Compression, DType, [usize; 3], fn(Range<usize>) -> Result<Array>,
            fn(Array) -> Result<()>) -> Result<Tally>;
        Geometry::linear => fn(f64, f64) -> Geometry;
        Geometry::sector => fn(f64, f64, f64) -> Geometry;
        Geometry::pixel => fn(Geometry, f64) -> Geometry;
        Geometry::scan => fn(&Geometry, usize, usize) -> Result<Scan>;
        Scan::shape => fn(&Scan) -> [usize; 2];
        Scan::pixel => fn(&Scan) -> f64;
        Scan::first_depth => fn(&Scan) -> f64;
        Scan::convert => fn(&Scan, &'a [f32], &Cpu) -> Result<Array>;
        PHANTOM_SPACING => [f64; 2];
        phantom => fn() -> Result<Array>;
    }
    implements! { Mode: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync + FromStr<Err = Error> }
    implements! {
        Reference: Debug + Clone + Copy + Default + PartialEq + Send + Sync + FromStr<Err = Error> + Display
    }
    implements! { Tally: Debug + Clone + Copy + Default + PartialEq + Eq + Send + Sync + AddAssign }
    implements! { Compressed: Debug + Send + Sync }
    implements! { Compression: Debug + Clone + Send + Sync + Default }
    implements! { Geometry: Debug + Clone + Copy + PartialEq + Send + Sync }
    implements! { Scan: Send + Sync }
    variants! { Mode: Log Linear }
    fields! { Tally { nan: u64, infinite: u64, negative: u64 } }
    fields! { Compressed { grey: Array, tally: Tally } }
}
