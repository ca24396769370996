//! Recomputes undecided outputs: sums on the device, and products on the host.

use bytemuck::{cast_slice, cast_slice_mut};
use truesum_device::Buffer;
use truesum_exact::{DType, Number, Product, Result, Terms};
use truesum_plan::{Dim, Dims, Grid, Layout, OUT, Offsets, Plan};

use super::Launcher;
use crate::exact::{BY_LIST, Elements, Job, Planes};
use crate::feed::{Feed, Piece};

/// Bytes of words or of factors on the device at a time.
const ROOM_BYTES: usize = 16 << 20;

impl Launcher<'_> {
    pub fn recompute(&self, feed: &Feed<'_>, outputs: &[usize], out: &Buffer) -> Result<()> {
        let room = ROOM_BYTES.min(self.gpu.limits().binding_bytes as usize) / 8;
        let mut job = Job::new(self.rule, self.masked.then_some(DType::Bool));
        job.index = BY_LIST;
        for outputs in outputs.chunks((room / 32).max(1)) {
            match self.rule.terms() {
                Terms::Factors => self.products(job, feed, outputs, room, out),
                _ => self.sums(job, feed, outputs, room, out),
            }?;
        }
        Ok(())
    }

    fn listed(&self, plan: &Plan, outputs: &[usize]) -> Result<Buffer> {
        Ok(self.gpu.upload(cast_slice(&Vec::from_iter(outputs.iter().map(|&output| plan.output(output)))))?)
    }

    fn sums(&self, job: Job, feed: &Feed<'_>, outputs: &[usize], room: usize, out: &Buffer) -> Result<()> {
        let visit_all = |outputs: &[usize], visit: &mut dyn FnMut(Elements<'_>) -> Result<()>| {
            feed.each(&mut |Piece { inputs, plan, .. }| {
                // Neighbouring threads read neighbouring memory.
                let (listed, mut dims) = (self.listed(plan, outputs)?, plan.reduced.clone());
                dims.insert(if plan.layout() == Layout::Columns { dims.len() } else { 0 }, entries(outputs));
                visit(Elements { inputs: *inputs, index: Some(&listed), start: Offsets::ZERO, dims: &dims })
            })
        };
        let mut planes =
            Planes::survey(self.gpu, self.rule, job, feed.positions(), &|visit| visit_all(outputs, visit))?;
        for outputs in outputs.chunks((room / planes.slots.len().max(1)).max(1)) {
            let words = planes.filled(outputs.len(), &|visit| visit_all(outputs, visit))?;
            let faults = planes.finish(&words, Some(&self.listed(feed.plan(), outputs)?), out)?;
            faults.output.map_or(Ok(()), |(_, error)| Err(error))?;
        }
        Ok(())
    }

    /// `room` is how many factors may be read back at a time.
    fn products(
        &self,
        mut job: Job,
        feed: &Feed<'_>,
        outputs: &[usize],
        room: usize,
        out: &Buffer,
    ) -> Result<()> {
        let results = Product::decide(self.rule, outputs, |outputs, empty| {
            let mut products = vec![empty.clone(); outputs.len()];
            feed.each(&mut |Piece { inputs, plan, .. }| {
                let listed = self.listed(plan, outputs)?;
                for (start, reduced) in Grid::at_most(&plan.reduced, room / outputs.len()).boxes() {
                    let dims: Dims = [entries(outputs)].into_iter().chain(reduced).collect();
                    let mut lanes = vec![0u64; dims.iter().map(|dim| dim.len).product()];
                    let (gathered, elements) = (
                        self.gpu.allocate(8 * lanes.len())?,
                        Elements { inputs: *inputs, index: Some(&listed), start, dims: &dims },
                    );
                    job.over_elements("gather", elements, &[&gathered], &|| Ok(()))?;
                    gathered.read(0, cast_slice_mut(&mut lanes))?;
                    for (product, lanes) in products.iter_mut().zip(lanes.chunks(lanes.len() / outputs.len()))
                    {
                        lanes
                            .iter()
                            .for_each(|&lane| product.multiply(Number::decode(self.rule.input.lane(), lane)));
                    }
                }
                Ok(())
            })?;
            Ok(products)
        })?;
        let placed: Vec<_> =
            results.iter().map(|&(output, bits)| [feed.plan().output(output)[OUT] as u64, bits]).collect();
        job.outputs = placed.len();
        job.over_outputs("store", &[&self.gpu.upload(cast_slice(&placed))?, out])?;
        Ok(self.gpu.finish()?)
    }
}

/// The axis along a list of outputs.
fn entries(outputs: &[usize]) -> Dim {
    Dim { len: outputs.len(), step: Offsets::of(OUT, 1) }
}
