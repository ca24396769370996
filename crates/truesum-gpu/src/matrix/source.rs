//! Which files and constants make a product's kernels.

use truesum_device::{File, Source, kernel_file};
use truesum_exact::{DType, Op, Options, Rule};

use super::covariance;
use super::job::Job;
use super::tiling::{DEEP, FINE, Precision, ROUGH, SLICED, Tile};
use crate::exact::{REGION, TALLY_BYTES};
use crate::variant::{Variant, kind_of};

const PATCHES: File = kernel_file!("matrix/patches.h");

/// One pass over the factors.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub rule: &'a Rule,
    pub bias: Option<DType>,
    pub precision: Precision,
    /// It follows a less precise pass.
    pub refines: bool,
    /// It subtracts pivots, and leaves its estimates unrounded.
    pub is_centred: bool,
}

impl Pass<'_> {
    fn with_files(self, entry: &'static str, tile: Tile, is_split: bool, own: &[File]) -> Source {
        let shared = [
            truesum_math::C_HEADER,
            kernel_file!("dims.h"),
            kernel_file!("step.h"),
            kernel_file!("element.h"),
            kernel_file!("ball.h"),
            kernel_file!("round.h"),
            kernel_file!("matrix/job.h"),
            kernel_file!("marks.h"),
            kernel_file!("matrix/entry.h"),
            kernel_file!("matrix/retry.h"),
        ];
        let mut types = [Some(self.rule.input), self.rule.second, self.bias].into_iter().flatten();
        let numbers = [
            ("HAS_LONG_ELEMENTS", types.clone().any(|dtype| dtype.size() == 8).into()),
            ("HAS_LONG_INTEGERS", types.any(|dtype| dtype.lane() != DType::F64).into()),
            ("HAS_BIAS", self.bias.is_some().into()),
            ("BIAS_KIND", self.bias.map_or(0, kind_of) as usize),
            ("BIAS_SIZE", self.bias.map_or(0, DType::size)),
            ("ROUGH", (self.precision == Precision::Rough).into()),
            ("DEEP", (self.precision == Precision::Deep).into()),
            ("REFINES", self.refines.into()),
            ("CENTRED", self.is_centred.into()),
            ("SPLIT", is_split.into()),
            ("ROWS", tile.rows),
            ("COLUMNS", tile.columns),
            ("DEPTH", tile.depth),
            ("WARPS_DOWN", tile.warps_down),
            ("RESIDENT", tile.resident),
            ("OVERLAPS", 1),
            ("JOB_BYTES", size_of::<Job>()),
            ("REGION", REGION),
            ("TALLY_BYTES", TALLY_BYTES),
        ];
        let mut defines = Vec::from(numbers.map(|(name, value)| (name, value as i64)));
        defines.extend(Variant { rule: self.rule, masked: false }.element_defines());
        Source { entry, files: [&shared, own].concat(), defines }
    }

    /// `along_depth` says how each factor lies in memory.
    pub fn source(self, tile: Tile, along_depth: [bool; 2], is_split: bool) -> Source {
        let load = kernel_file!("matrix/load.h");
        let mut source = match self.precision == Precision::Rough {
            true => self.with_files(
                "rough",
                tile,
                is_split,
                &[load, PATCHES, kernel_file!("matrix/stage.h"), kernel_file!("matrix/rough.cl")],
            ),
            false => self.with_files("fine", tile, is_split, &[load, kernel_file!("matrix/fine.cl")]),
        };
        source
            .defines
            .extend(["FIRST_ALONG_DEPTH", "SECOND_ALONG_DEPTH"].into_iter().zip(along_depth.map(i64::from)));
        source
    }

    /// The kernel that cuts the factors, and the one that multiplies their slices.
    pub fn sliced(self, tile: Tile) -> [Source; 2] {
        let slices = kernel_file!("matrix/slices.h");
        [
            self.with_files("slice", tile, false, &[slices, kernel_file!("matrix/slice.cl")]),
            self.with_files("sliced", tile, false, &[slices, PATCHES, kernel_file!("matrix/sliced.cl")]),
        ]
    }

    /// It has no tiles, so any will do.
    pub fn merge(self) -> Source {
        self.with_files("merge", FINE[0], true, &[kernel_file!("matrix/merge.cl")])
    }
}

/// Each tile, with some of the other choices.
pub fn kernel_sources() -> Vec<Source> {
    use DType::*;
    let kinds = [
        (Precision::Rough, &ROUGH[..], &[F32, BF16, I8, F16][..]),
        (Precision::Fine, &FINE, &[F64, F32, I64]),
        (Precision::Deep, &DEEP, &[F64]),
        (Precision::Sliced, &SLICED, &[F64]),
    ];
    let each = kinds.into_iter().flat_map(|(precision, tiles, types)| {
        tiles.iter().zip(types.iter().cycle()).map(move |(&tile, &input)| (precision, tile, input))
    });
    let sources = each.enumerate().flat_map(|(at, (precision, tile, input))| {
        let (rule, _) =
            Options::default().rule("matmul", Op::Dot.definition(), input, Some(input)).expect("it is real");
        let refines = precision == Precision::Deep || (precision, input) == (Precision::Fine, F32);
        let pass = Pass {
            rule: &rule,
            bias: (at % 3 == 1).then_some(input),
            precision,
            refines,
            is_centred: input == I64,
        };
        if precision == Precision::Sliced {
            return pass.sliced(tile).map(Some);
        }
        let is_split = at % 2 == 0 && at > 2;
        [Some(pass.source(tile, [at % 2 == 0, at % 3 == 0], is_split)), is_split.then(|| pass.merge())]
    });
    let roundings = [("spreads", F64, true), ("covariances", F64, true), ("covariances", BF16, false)];
    let roundings =
        roundings.map(|(entry, output, is_correlation)| covariance::source(entry, output, is_correlation));
    sources.flatten().chain(roundings).collect()
}
