//! Energies. Each cell's or pair's term is an f32, and each total is their exact sum, rounded once.

use std::ops::Range;

use truesum::driver::{Arg, Gpu};
use truesum::{Cpu, Device, Op, Reduction, Result, View};
use truesum_simd::Threads;
use truesum_simd::vectorized;

use crate::boards::{Boards, buffer_of, cells_of};
use crate::kernels::{BYTES_PER_BOARD, Kernels, Stage};
use crate::sums::{SUMS, Sums, rounded, rounded_block_sums};
use crate::{Mirror, Model};
use truesum_simd::fearless_simd::Simd;

/// The cells in one thread's task, if boards are that small or rows that short.
const TASK: usize = 1 << 15;

/// A board's energy, term by term.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Energy {
    /// The sum of the cells, which is no term itself.
    pub sum: f64,
    pub symmetry: f64,
    pub count: f64,
    pub center: f64,
    pub binarize: f64,
    pub coupling: f64,
    pub field: f64,
    /// The six terms' exact sum, rounded once.
    pub total: f64,
}

impl Energy {
    /// The names of [`values`](Self::values).
    pub const NAMES: [&str; 8] =
        ["sum", "symmetry", "count", "center", "binarize", "coupling", "field", "total"];

    /// The fields in order.
    pub fn values(&self) -> [f64; 8] {
        [
            self.sum,
            self.symmetry,
            self.count,
            self.center,
            self.binarize,
            self.coupling,
            self.field,
            self.total,
        ]
    }

    pub(crate) fn mean(energies: &[Energy]) -> Energy {
        let mean =
            |at: usize| truesum::mean(&energies.iter().map(|energy| energy.values()[at]).collect::<Vec<_>>());
        let [sum, symmetry, count, center, binarize, coupling, field, total] = std::array::from_fn(mean);
        Energy { sum, symmetry, count, center, binarize, coupling, field, total }
    }
}

/// Terms wait until there are enough to fill vectors.
#[derive(Default)]
struct Gathered {
    terms: Vec<f32>,
}

impl Gathered {
    #[inline(always)]
    fn extend(&mut self, terms: impl Iterator<Item = f32>) {
        let known = self.terms.len();
        self.terms.resize(known + terms.size_hint().0, 0.0);
        for (place, term) in self.terms[known..].iter_mut().zip(terms) {
            *place = term;
        }
    }
}

impl Model {
    /// The energy of a board, or of each of a batch. By default it is found where the boards are. Pins play
    /// no part.
    pub fn energy<'v>(&self, boards: impl Into<View<'v>>, device: Option<&Device>) -> Result<Vec<Energy>> {
        let all = self.batch(&boards.into())?;
        let (device, mut energies) = (device.cloned().unwrap_or(all.device()), Vec::new());
        for run in self.runs(&device, all.shape()[0])? {
            energies.extend(self.energy_of_run(
                &Boards::on(&device, &all.slice(0, run.clone())?)?.view(),
                &device,
                run.start,
            )?);
        }
        Ok(energies)
    }

    pub(crate) fn energy_of_run(
        &self,
        boards: &View<'_>,
        device: &Device,
        first_board: usize,
    ) -> Result<Vec<Energy>> {
        let sums = match device {
            Device::Cpu(cpu) => self.sums_on_cpu(cpu, cells_of(boards))?,
            _ => self.sums_on_gpu(buffer_of(boards).gpu(), boards)?,
        };
        if !sums.as_flattened().iter().all(|sum| sum.is_finite()) {
            return Err(self.not_finite(boards, first_board));
        }
        let terms_of = |&[sum, symmetry, binarize, coupling, field, center]: &[f64; SUMS]| {
            let excess = sum - self.terms.count_target;
            [symmetry, self.terms.count_weight * (excess * excess) + 0.0, center, binarize, coupling, field]
        };
        let terms: Vec<_> = sums.iter().map(terms_of).collect();
        let totals = Reduction::new(Op::Sum)
            .axes(&[1])
            .run(View::from(terms.as_flattened()).reshape(&[terms.len(), 6])?)?;
        let energy = |((sums, [symmetry, count, center, binarize, coupling, field]), &total): (
            (&[f64; SUMS], [f64; 6]),
            _,
        )| {
            Energy { sum: sums[0], symmetry, count, center, binarize, coupling, field, total }
        };
        Ok(sums.iter().zip(terms).zip(totals.as_slice()?).map(energy).collect())
    }

    fn sums_on_gpu(&self, gpu: &Gpu, boards: &View<'_>) -> Result<Vec<[f64; SUMS]>> {
        let count = boards.shape()[0];
        let (kernels, totals) = (Kernels::new(self, gpu, count)?, gpu.allocate(count * BYTES_PER_BOARD)?);
        totals.zero()?;
        kernels.launch(
            &kernels.compile(Stage::Energy)?,
            Default::default(),
            &[Arg::Buffer(buffer_of(boards)), Arg::Buffer(&totals)],
        )?;
        Ok(rounded_block_sums(&totals)?.as_chunks().0.to_vec())
    }

    fn sums_on_cpu(&self, cpu: &Cpu, cells: &[f32]) -> Result<Vec<[f64; SUMS]>> {
        let (threads, level, band) =
            (Threads::for_work(cpu, 8 * cells.len())?, cpu.level()?, (TASK / self.columns).max(1));
        let of_rows = |boards: &[f32], rows: Range<usize>| {
            let mut sums = Sums::default();
            for (board, cells) in boards.chunks(self.cells()).enumerate() {
                vectorized!(level, simd => self.add_rows(simd, cells, rows.clone(), (&mut sums, board * SUMS)));
            }
            sums.finished(boards.len() / self.cells() * SUMS)
        };
        let of_large_board = |board: &[f32]| {
            let of_band = |index: usize| of_rows(board, index * band..self.rows.min((index + 1) * band));
            rounded(&threads.enter(|| {
                threads.fold(0..self.rows.div_ceil(band), &of_band, &|mut head, tail| {
                    head.absorb(tail).map(|()| head)
                })
            })?)
        };
        let parts = match TASK / self.cells() {
            0 => cells.chunks(self.cells()).map(of_large_board).collect(),
            together => threads.map(cells.chunks(together * self.cells()), |boards| {
                rounded(&of_rows(boards, 0..self.rows)?)
            }),
        };
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat().as_chunks().0.to_vec())
    }

    /// A pair's term belongs to its first cell, or for neighbours to the one on the left or above. The twins
    /// are `kernels/energy.cl` and `energy.wgsl`.
    #[inline(always)]
    fn add_rows<S: Simd>(
        &self,
        simd: S,
        board: &[f32],
        rows: Range<usize>,
        (into, first): (&mut Sums, usize),
    ) {
        let (terms, columns, mut sums) = (&self.terms, self.columns, <[Gathered; SUMS]>::default());
        let squared = |weight: f64| move |(a, b): (&f32, &f32)| weight as f32 * ((a - b) * (a - b));
        let line = |row: usize| &board[row * columns..][..columns];
        for row in rows.clone() {
            let ([sum, symmetry, binarize, coupling, field, center], x) = (&mut sums, line(row));
            sum.extend(x.iter().copied());
            for mirror in self.mirrors() {
                let term = squared(terms.symmetry_weight);
                match mirror {
                    Mirror::LeftRight => {
                        symmetry.extend(x[..columns / 2].iter().zip(x.iter().rev()).map(term))
                    }
                    Mirror::TopBottom if row < self.rows / 2 => {
                        symmetry.extend(x.iter().zip(line(self.rows - 1 - row)).map(term))
                    }
                    Mirror::TopBottom => {}
                    Mirror::Transpose => symmetry
                        .extend((row + 1..columns).map(|column| term((&x[column], &line(column)[row])))),
                    Mirror::HalfTurn => {
                        let firsts = (self.cells() / 2).saturating_sub(row * columns).min(columns);
                        symmetry
                            .extend(x[..firsts].iter().zip(line(self.rows - 1 - row).iter().rev()).map(term))
                    }
                    // Each cell has the pair that it makes with the next one round.
                    Mirror::QuarterTurn => symmetry.extend(
                        (0..columns).map(|column| term((&x[column], &line(column)[columns - 1 - row]))),
                    ),
                }
            }
            if terms.binarize_weight != 0.0 {
                binarize.extend(x.iter().map(|x| terms.binarize_weight as f32 * (x * (1.0 - x))));
            }
            if terms.coupling != 0.0 {
                let last = (&x[columns - 1], &x[self.beside(columns - 1, columns)[1]]);
                coupling.extend(x.iter().zip(&x[1..]).map(squared(terms.coupling)));
                coupling
                    .extend(x.iter().zip(line(self.beside(row, self.rows)[1])).map(squared(terms.coupling)));
                coupling.terms.push(squared(terms.coupling)(last));
            }
            field.extend(
                self.field.get(row * columns..).unwrap_or_default().iter().zip(x).map(|(field, x)| field * x),
            );
            if row == self.rows / 2 {
                center
                    .terms
                    .push(squared(terms.center_weight)((&x[columns / 2], &(terms.center_target as f32))));
            }
            for (output, Gathered { terms }) in (first..).zip(&mut sums) {
                if terms.len() >= 1024 || row + 1 == rows.end {
                    into.add_all(simd, output, terms);
                    terms.clear();
                }
            }
        }
    }
}
