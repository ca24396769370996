//! Sweeps on CUDA and OpenCL.

use bytemuck::{Pod, Zeroable};
use truesum::Result;
use truesum::driver::{Arg, BLOCK_SIZE, Buffer, File, Gpu, Source, kernel_file};

use super::graph::Graph;
use super::{FLIP_STREAM, PARTNER_STREAM, Rules, Spins, TRADE_STREAM};

/// A colour with more quads of sites than this is worth a launch of its own, if chains are few.
const QUADS_PER_BLOCK: usize = 8 * BLOCK_SIZE;

/// The host's side of `Job` in `kernels/moves.h`, which explains it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    rules: Rules,
    symmetry: f32,
    counts: [u32; 11],
}

impl Job {
    /// A launch takes these turns and colours, of sweeps from `first_sweep` on.
    pub fn new(
        graph: &Graph,
        rules: &Rules,
        first_sweep: u32,
        [turns, colours]: [[usize; 2]; 2],
        lanes: usize,
        parts: usize,
    ) -> Job {
        let (spins, sites, has_many_images) =
            (graph.held.len(), graph.sites.len(), graph.has_many_images.into());
        let counts = [
            first_sweep as usize,
            turns[0],
            turns[1],
            colours[0],
            colours[1],
            lanes,
            parts,
            spins,
            sites,
            has_many_images,
            0,
        ];
        Job { rules: *rules, symmetry: graph.symmetry, counts: counts.map(|count| count as u32) }
    }
}

pub fn kernel_source(is_counted: bool) -> Source {
    source_with_moves("sweep", kernel_file!("sweep.cl"), is_counted)
}

pub fn source_with_moves(entry: &'static str, file: File, is_counted: bool) -> Source {
    let streams =
        [("FLIP_STREAM", FLIP_STREAM), ("TRADE_STREAM", TRADE_STREAM), ("PARTNER_STREAM", PARTNER_STREAM)];
    let mut defines = vec![("IS_COUNTED", is_counted.into()), ("JOB_BYTES", size_of::<Job>() as i64)];
    defines.extend(streams.map(|(name, stream)| (name, i64::from(stream))));
    Source {
        entry,
        files: vec![truesum_math::C_HEADER, truesum_math::random::C_HEADER, kernel_file!("moves.h"), file],
        defines,
    }
}

/// The chains that a block takes side by side. A count ties all of a chain's sites, so it has one thread;
/// otherwise a block's other threads take other sites of the same colour.
pub fn lanes(gpu: &Gpu, graph: &Graph, rules: &Rules, chains: usize) -> usize {
    let quads = graph.colour_starts.get(1).map_or(1, |&sites| sites as usize / 4);
    let filling = (chains / (2 * gpu.info().compute_units)).clamp(1, 32);
    let wanted =
        if rules.count_weight == 0.0 { filling.max(BLOCK_SIZE / quads) } else { 32.max(chains / 1024) };
    wanted.min(chains).min(BLOCK_SIZE).next_power_of_two()
}

pub struct Resident<'a> {
    gpu: &'a Gpu,
    graph: &'a Graph,
    rules: &'a Rules,
    lanes: usize,
    bundles: usize,
    /// The sites, where each colour starts, the spins, and each chain's excess.
    buffers: [Buffer; 4],
}

impl<'a> Resident<'a> {
    pub fn new(gpu: &'a Gpu, graph: &'a Graph, rules: &'a Rules, spins: &Spins) -> Result<Resident<'a>> {
        use bytemuck::cast_slice;
        let [sites, starts, values, excess] = [
            cast_slice(&graph.sites),
            cast_slice(&graph.colour_starts),
            cast_slice(&spins.values),
            cast_slice(&spins.excess),
        ]
        .map(|bytes| gpu.upload(bytes));
        Ok(Resident {
            gpu,
            graph,
            rules,
            lanes: spins.lanes,
            bundles: spins.excess.len() / spins.lanes,
            buffers: [sites?, starts?, values?, excess?],
        })
    }

    pub fn sweep(&self, first_sweep: u32, temperatures: &[f32]) -> Result<()> {
        let (is_counted, colours) = (self.rules.count_weight != 0.0, self.graph.colour_starts.len() - 1);
        let (kernel, table) = (
            self.gpu.kernel(&kernel_source(is_counted))?,
            self.gpu.upload(bytemuck::cast_slice(temperatures))?,
        );
        let wanted = 8 * self.gpu.info().compute_units / self.bundles;
        let parts = if is_counted {
            1
        } else {
            wanted.min(self.graph.sites.len() / 4 / colours.max(1) * self.lanes / QUADS_PER_BLOCK).max(1)
        };
        let launch = |sweeps: [usize; 2], colours: [usize; 2]| {
            let job = Job::new(self.graph, self.rules, first_sweep, [sweeps, colours], self.lanes, parts);
            let buffers = Vec::from_iter(self.buffers.iter().chain([&table]).map(Arg::Buffer));
            // SAFETY: these are the kernel's parameters. Every site names a spin of the graph, and each
            // bundle has all of those for all its lanes.
            unsafe { kernel.launch(self.bundles * parts, bytemuck::bytes_of(&job), &buffers) }
        };
        if parts == 1 {
            launch([0, temperatures.len()], [0, colours])?;
        } else {
            let turns =
                (0..temperatures.len()).flat_map(|sweep| (0..colours).map(move |colour| (sweep, colour)));
            turns
                .into_iter()
                .try_for_each(|(sweep, colour)| launch([sweep, sweep + 1], [colour, colour + 1]))?;
        }
        Ok(self.gpu.finish()?)
    }

    /// Reads the spins of the first chains.
    pub fn read(&self, spins: &mut Spins, chains: usize) -> Result<()> {
        let len = chains.next_multiple_of(self.lanes) * self.graph.held.len();
        Ok(self.buffers[2].read(0, bytemuck::cast_slice_mut(&mut spins.values[..len]))?)
    }
}
