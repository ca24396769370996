//! The host's side of `kernels/series/job.h`, where each field is explained. The kernels check its size.

use bytemuck::{Pod, Zeroable};
use truesum_device::{BLOCK_SIZE, Source};
use truesum_exact::{Result, Rule};
use truesum_plan::{Dim, OUT, Offsets, Place, ScanPlan};

use crate::exact;
use crate::schedule::{NOWHERE, Schedule};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub exact: exact::Job,
    pub tasks: usize,
    pub blocks: usize,
    pub segment: usize,
    pub segments: usize,
    pub behind: usize,
    pub ahead: usize,
    pub min_count: usize,
    pub totals: usize,
    pub span: usize,
    pub spans: usize,
    pub nodes: usize,
    pub level: usize,
    pub level_len: usize,
    pub has_undecided: usize,
    pub fractions: usize,
    pub fraction_count: usize,
    pub fraction_step: isize,
    pub method: usize,
    pub whole: f64,
    pub ddof: f64,
}

/// Some tasks, and the blocks that have a thread for each.
pub fn by_threads(tasks: usize) -> [usize; 2] {
    [tasks, tasks.div_ceil(BLOCK_SIZE)]
}

impl Job {
    pub fn new(schedule: &mut Schedule, rule: &Rule, start: Offsets, loops: [&[Dim]; 2]) -> Result<Job> {
        let mut exact = exact::Job::new(rule, None);
        (exact.header.start, exact.loops) = (start, schedule.loops(loops)?);
        [exact.outputs, exact.elements] = loops.map(|dims| dims.iter().map(|dim| dim.len).product());
        Ok(Job { exact, totals: NOWHERE, ddof: rule.ddof as f64, ..Job::zeroed() })
    }

    pub fn along(schedule: &mut Schedule, rule: &Rule, plan: &ScanPlan) -> Result<Job> {
        let (behind, ahead) = plan.window.map_or((plan.along.len, 0), |window| (window.behind, window.ahead));
        Ok(Job {
            behind,
            ahead,
            min_count: plan.min_count(),
            ..Job::new(schedule, rule, plan.start, [&plan.series, &[plan.along]])?
        })
    }

    /// The same job, with each series cut into segments of this length.
    pub fn in_segments(self, segment: usize) -> Job {
        let segment = segment.min(self.exact.elements);
        Job { segment, segments: self.exact.elements.div_ceil(segment), ..self }
    }

    /// Adds a launch of at most so many blocks. They, or their threads, take turns over some tasks.
    pub fn launch(
        self,
        schedule: &mut Schedule,
        source: &Source,
        [tasks, blocks]: [usize; 2],
        values: Place,
    ) -> Result<()> {
        let blocks = blocks.min(schedule.gpu().limits().groups);
        schedule.push(
            source,
            blocks,
            false,
            &Job { tasks, blocks, ..self },
            [Some(values), None, None, Some(Place::Array(OUT))],
        )
    }

    /// The same, with a thread for each segment.
    pub fn over_segments(self, schedule: &mut Schedule, source: &Source, values: Place) -> Result<()> {
        self.launch(schedule, source, by_threads(self.segments * self.exact.outputs), values)
    }
}
