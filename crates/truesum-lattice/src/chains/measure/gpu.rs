//! Rounds on CUDA and OpenCL. A block takes one chain at one temperature.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};
use truesum::Result;
use truesum::driver::{Arg, Buffer, Gpu, Source, kernel_file};
use truesum_exact::try_filled;

use super::super::gpu::{Job, source_with_moves};
use super::super::pairs::Tally;
use super::super::{BOND_STREAM, CLUSTER_STREAM, Spins};
use super::{SWEEPS_PER_ROUND, Study};

/// The host's side of `Rounds` in `kernels/measure.cl`, which explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rounds {
    job: Job,
    unit: f64,
    counts: [u32; 4],
}

pub fn kernel_source(is_counted: bool) -> Source {
    let mut source = source_with_moves("measure", kernel_file!("measure.cl"), is_counted);
    let own = [
        ("BOND_STREAM", BOND_STREAM),
        ("CLUSTER_STREAM", CLUSTER_STREAM),
        ("SWEEPS_PER_ROUND", SWEEPS_PER_ROUND),
    ];
    source.defines.extend(own.map(|(name, value)| (name, i64::from(value))));
    source
}

pub struct Resident<'a> {
    gpu: &'a Gpu,
    study: &'a Study<'a>,
    /// The kernel's parameters in order, but for the tallies.
    buffers: Vec<Buffer>,
}

impl<'a> Resident<'a> {
    /// The spins are in bundles of one.
    pub fn new(gpu: &'a Gpu, study: &'a Study<'a>, spins: &[Spins]) -> Result<Resident<'a>> {
        let (graph, pairs) = (&study.graph, &study.pairs);
        let values = Vec::from_iter(spins.iter().flat_map(|spins| &spins.values).copied());
        let excess = Vec::from_iter(spins.iter().flat_map(|spins| &spins.excess).copied());
        let contents: [&[u8]; 8] = [
            cast_slice(&graph.sites),
            cast_slice(&graph.colour_starts),
            cast_slice(&graph.held),
            cast_slice(&pairs.all),
            cast_slice(&pairs.biases),
            cast_slice(&study.baths),
            cast_slice(&values),
            cast_slice(&excess),
        ];
        let mut buffers = contents.iter().map(|bytes| Ok(gpu.upload(bytes)?)).collect::<Result<Vec<_>>>()?;
        let nodes = if study.is_counted() { 0 } else { excess.len() * (graph.held.len() + 1) };
        buffers.extend([
            gpu.allocate(4 * nodes)?,
            gpu.allocate(if pairs.biases.is_empty() { 0 } else { 8 * nodes })?,
        ]);
        Ok(Resident { gpu, study, buffers })
    }

    /// The tally after each round, by temperature, chain and round.
    pub fn advance(&self, rounds: Range<u32>) -> Result<Vec<Tally>> {
        let Study { graph, pairs, baths, chains } = self.study;
        let (blocks, most_blocks) = (baths.len() * chains, self.gpu.limits().groups);
        let mut tallies = try_filled(Tally::zeroed(), blocks * rounds.len())?;
        let (kernel, totals) = (
            self.gpu.kernel(&kernel_source(self.study.is_counted()))?,
            self.gpu.allocate(size_of_val(&tallies[..]))?,
        );
        totals.zero()?;
        let turns = [[rounds.start as usize, rounds.end as usize], [0, graph.colour_starts.len() - 1]];
        let job = Job::new(graph, &baths[0].rules, 0, turns, 1, 1);
        let buffers = Vec::from_iter(self.buffers.iter().chain([&totals]).map(Arg::Buffer));
        for first in (0..blocks).step_by(most_blocks) {
            let counts = [*chains, first, pairs.all.len() / 4, pairs.biases.len()].map(|count| count as u32);
            // SAFETY: these are the kernel's parameters. Every site and pair names a spin of the graph, and each chain
            // has all of those, a node for each, and a tally for each round. Absent biases and costs are never read.
            unsafe {
                kernel.launch(
                    most_blocks.min(blocks - first),
                    bytes_of(&Rounds { job, unit: pairs.unit, counts }),
                    &buffers,
                )
            }?;
        }
        totals.read(0, cast_slice_mut(&mut tallies))?;
        Ok(tallies)
    }
}
