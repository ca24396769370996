//! Recomputes undecided outputs. The device makes their exact sums, and the host rounds each once; a
//! product's factors are multiplied on the host.

use truesum_device::{Buffer, GROUP_SIZE};

use super::Run;
use super::params::Params;
use crate::Result;
use crate::cpu::{Cpu, Team};
use crate::exact::{self, Number, Sums};
use crate::gpu::{Feed, Piece};
use crate::op::Family;
use crate::plan::{Dims, Layout, Offsets, Plan};

/// Bytes of exact sums or factors that are read back at a time.
const READ_BACK_BYTES: usize = 16 << 20;
/// Rounding one exact sum takes the host about as long as reducing this many elements.
const ROUNDING_COST: usize = 1 << 11;

impl Run<'_> {
    pub(super) fn recompute(&self, feed: &Feed<'_>, outputs: &[usize], out: &Buffer) -> Result<()> {
        let room = READ_BACK_BYTES.min(self.gpu.limits().binding_bytes as usize) / 8;
        let is_product = self.rule.op.family() == Family::Product;
        let words = if is_product { feed.positions().clamp(32, 1 << 12) } else { Sums::words(self.rule) };
        for outputs in outputs.chunks((room / words).max(1)) {
            let results = if is_product {
                self.products(feed, outputs, room)?
            } else {
                self.sums(feed, outputs, words)?
            };
            let placed: Vec<_> =
                results.iter().map(|&(output, bits)| [feed.place(output) as u64, bits]).collect();
            let placed = self.gpu.upload(bytemuck::cast_slice(&placed))?;
            let plan = Plan::new(Offsets::ZERO, Dims::new(), Dims::new(), false);
            let (mut params, _) = Params::new(self.rule, &plan, 1);
            params.outputs = results.len();
            let (groups, nothing) =
                (results.len().div_ceil(GROUP_SIZE), Piece { inputs: [None; 3], plan, first_index: 0 });
            self.launch(&self.variant().scatter(), groups, (params, &[]), &nothing, &[&placed, out])?;
        }
        Ok(self.gpu.finish()?)
    }

    fn sums(&self, feed: &Feed<'_>, outputs: &[usize], words: usize) -> Result<Vec<(usize, u64)>> {
        let (listed, totals) =
            (self.gpu.upload(bytemuck::cast_slice(outputs))?, self.gpu.allocate(8 * words * outputs.len())?);
        totals.zero()?;
        feed.each(&mut |piece| {
            let (mut params, spill) = Params::new(self.rule, &piece.plan, feed.positions());
            // Enough threads to fill the device, each with enough elements to repay clearing its words.
            let (positions, filling) =
                (piece.plan.positions(), self.gpu.info().compute_units * 4 * GROUP_SIZE);
            let lanes = (filling / outputs.len()).min(positions / 16).max(positions.div_ceil(1 << 27));
            (params.outputs, params.lanes) = (outputs.len(), lanes as u32);
            let source = self.variant().exact(piece.plan.layout() != Layout::Columns);
            self.launch(
                &source,
                (outputs.len() * lanes).div_ceil(GROUP_SIZE),
                (params, &spill),
                piece,
                &[&listed, &totals],
            )
        })?;
        let mut read = vec![0i64; words * outputs.len()];
        totals.read(0, bytemuck::cast_slice_mut(&mut read))?;

        let finish = |entry: usize| {
            let mut sums = Sums::new(self.rule);
            sums.add_words(&read[entry * words..][..words]);
            Ok((outputs[entry], sums.finish(self.rule)?))
        };
        let team = Team::for_work(&Cpu::new(), outputs.len() * ROUNDING_COST)?;
        let task = |task: usize| {
            (64 * task..outputs.len().min(64 * (task + 1))).map(finish).collect::<Result<Vec<_>>>()
        };
        team.enter(|| {
            team.fold(0..outputs.len().div_ceil(64), &task, &|head, tail| Ok([head?, tail?].concat()))
        })
    }

    /// `room` is how many factors may be read back at a time.
    fn products(&self, feed: &Feed<'_>, outputs: &[usize], room: usize) -> Result<Vec<(usize, u64)>> {
        exact::decide(self.rule, outputs, |outputs, empty| {
            let (listed, mut states) =
                (self.gpu.upload(bytemuck::cast_slice(outputs))?, vec![empty.clone(); outputs.len()]);
            feed.each(&mut |piece| {
                let (mut params, spill) = Params::new(self.rule, &piece.plan, feed.positions());
                let (positions, stride) = (piece.plan.positions(), (room / outputs.len()).max(1));
                for first in (0..positions).step_by(stride) {
                    let len = stride.min(positions - first);
                    (params.outputs, params.first_index, params.chunks) =
                        (outputs.len(), first as isize, len);
                    let mut factors = vec![0u64; outputs.len() * len];
                    let (gathered, groups) =
                        (self.gpu.allocate(8 * factors.len())?, factors.len().div_ceil(GROUP_SIZE));
                    self.launch(
                        &self.variant().gather(),
                        groups,
                        (params, &spill),
                        piece,
                        &[&listed, &gathered],
                    )?;
                    gathered.read(0, bytemuck::cast_slice_mut(&mut factors))?;
                    for (state, factors) in states.iter_mut().zip(factors.chunks(len)) {
                        factors
                            .iter()
                            .for_each(|&bits| state.add(Number::decode(self.rule.input, bits), Number::ONE));
                    }
                }
                Ok(())
            })?;
            Ok(states)
        })
    }
}
