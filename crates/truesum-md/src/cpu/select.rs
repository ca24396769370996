//! Compiles the kernels for each instruction set and layout, and picks one.

use std::marker::PhantomData;
use std::ops::Range;

use truesum_simd::{Level, is_scalar, vectorize, vectorized};

use super::block::{Block, Rows, Triples};
use super::columns::Columns;
use super::lanes::{Lanes, Narrow, Simd, SimdBase, columns};
use super::list::List;
use super::measure::{embedded_sums, pair_sums};
use super::search::{Boxes, Search};
use super::sweep::{Crossings, Inputs};
use super::{embedded, lennard_jones};
use crate::Kernel;
use crate::arithmetic::{Arithmetic, Double, Mixed, TERMS};
use crate::eam::arithmetic::Embedded;
use crate::model::Model;

/// The force kernels for one instruction set and layout.
pub trait Forces<A: Arithmetic>: Send + Sync {
    /// The j atoms that it takes at a time.
    fn width(&self) -> usize;

    /// Whether it has shorter loops for atoms of one type, which read no table of coefficients. Scalar code does not repay compiling them.
    fn has_plain_loops(&self) -> bool;

    fn find(
        &self,
        inputs: &Inputs<'_, A>,
        list: &List,
        forces: &mut [Triples<A::Count>],
    ) -> Option<Crossings>;

    fn find_densities(
        &self,
        inputs: &Inputs<'_, A>,
        metal: &Embedded,
        list: &List,
        densities: &mut [Rows<A::Count, 1>],
    );
}

/// Evaluates `$body` with the constant `TYPED`, which is whether it reads the table of coefficients.
macro_rules! with_types {
    ($token:ty, $inputs:expr, $body:expr) => {
        if const { !is_scalar::<$token>() } && $inputs.coefficients.is_empty() {
            const TYPED: bool = false;
            $body
        } else {
            const TYPED: bool = true;
            $body
        }
    };
}

struct Compiled<S, L, const HALVES: bool>(S, PhantomData<fn() -> L>);

impl<A: Arithmetic, S: Simd, L: Lanes<A, S>, const HALVES: bool> Forces<A> for Compiled<S, L, HALVES> {
    fn width(&self) -> usize {
        columns::<HALVES>(L::Reals::LEN)
    }

    fn has_plain_loops(&self) -> bool {
        !is_scalar::<S>()
    }

    fn find(
        &self,
        inputs: &Inputs<'_, A>,
        list: &List,
        forces: &mut [Triples<A::Count>],
    ) -> Option<Crossings> {
        let simd = self.0;
        with_types!(
            S,
            inputs,
            match &inputs.model.embedded {
                None => vectorize!(
                    simd,
                    lennard_jones::find::<A, S, L, HALVES, TYPED>(simd, inputs, list, forces)
                ),
                Some(metal) => {
                    vectorize!(
                        simd,
                        embedded::forces::<A, S, L, HALVES, TYPED>(simd, (inputs, metal), list, forces)
                    )
                }
            }
        )
    }

    fn find_densities(
        &self,
        inputs: &Inputs<'_, A>,
        metal: &Embedded,
        list: &List,
        densities: &mut [Rows<A::Count, 1>],
    ) {
        let simd = self.0;
        with_types!(
            S,
            inputs,
            vectorize!(
                simd,
                embedded::densities::<A, S, L, HALVES, TYPED>(simd, (inputs, metal), list, densities)
            )
        )
    }
}

fn in_layout<A: Arithmetic, S: Simd, L: Lanes<A, S> + 'static>(
    simd: S,
    kernel: Kernel,
) -> Box<dyn Forces<A>> {
    match kernel {
        Kernel::TwoByTwoN => Box::new(Compiled::<S, L, true>(simd, PhantomData)),
        _ => Box::new(Compiled::<S, L, false>(simd, PhantomData)),
    }
}

macro_rules! forces {
    ($name:ident, $arithmetic:ty, narrow: $narrow:ident, wide: $wide:ident) => {
        pub fn $name(level: Level, kernel: Option<Kernel>) -> Box<dyn Forces<$arithmetic>> {
            let narrow = kernel.unwrap_or(Kernel::$narrow);
            match level {
                Level::Scalar(simd) => in_layout::<_, _, Narrow>(simd, narrow),
                #[cfg(target_arch = "aarch64")]
                Level::Neon(simd) => in_layout::<_, _, Narrow>(simd, narrow),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2(simd) => in_layout::<_, _, Narrow>(simd, narrow),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512(simd) => {
                    in_layout::<_, _, super::lanes::Wide>(simd, kernel.unwrap_or(Kernel::$wide))
                }
            }
        }
    };
}

// The faster layout for each width, as `benchmarks/md.py layouts` measures it.
forces!(double, Double, narrow: TwoByTwoN, wide: TwoByTwoN);
forces!(mixed, Mixed, narrow: TwoByTwoN, wide: TwoByTwoN);

/// Evaluates `$body` with the constants `N`, a kernel's width, and `CLUSTER`, the slots of its j clusters.
macro_rules! with_width {
    ($width:expr, $body:expr) => {
        with_width!($width, $body, 2 4 8 16)
    };
    ($width:expr, $body:expr, $($n:literal)*) => {
        match $width {
            $($n => {
                const N: usize = $n;
                #[allow(dead_code)]
                const CLUSTER: usize = cluster_for(N);
                $body
            })*
            other => unreachable!("no vector holds {other} atoms"),
        }
    };
}

pub const fn cluster_for(width: usize) -> usize {
    if width < 4 { 4 } else { width }
}

pub fn measure_boxes(level: Level, width: usize, boxes: &mut Boxes, columns: &Columns) {
    with_width!(width, vectorized!(level, boxes.measure::<CLUSTER>(columns)))
}

pub fn search(level: Level, width: usize, search: &Search<'_>, share: Range<usize>, list: &mut List) {
    with_width!(width, vectorized!(level, simd => search.list::<_, N, CLUSTER>(simd, share, list)))
}

/// A metal has each slot's embedding slope beside the blocks.
pub fn measure(
    level: Level,
    width: usize,
    model: &Model,
    (blocks, slopes): (&[Block], &[f64]),
    list: &List,
) -> [i128; TERMS] {
    match (&model.embedded, model.kinds.len()) {
        (Some(metal), _) => vectorized!(level, embedded_sums((model, metal), (blocks, slopes), list, width)),
        (None, 1) => with_width!(width, vectorized!(level, pair_sums::<N, false>(model, blocks, list))),
        _ => with_width!(width, vectorized!(level, pair_sums::<N, true>(model, blocks, list))),
    }
}
