//! Scans and moving windows.
//!
//! Each lane walks a segment of a series. A scan starts it from the totals of the segments before, which a first pass finds. Windows
//! go in blocks as long as one window: each is a suffix of one block of elements and a prefix of the next (van Herk, Gil and Werman).

mod cut;
mod mover;
mod settle;
mod tile;
mod transpose;
mod walk;

use std::sync::OnceLock;

use cut::Cut;
use mover::Mover;
use settle::Settler;
use truesum_exact::{Result, Terms};
use truesum_plan::{Memory, ScanJob};
use truesum_simd::{Cpu, Threads};
use walk::{Course, Walker};

use crate::shares::in_shares;
use crate::states::sweeps_for;

/// An entry costs about as much as this many elements of a plain sum.
const ENTRY_COST: usize = 8;

/// Writes every entry. Returns how many were recomputed.
pub fn scan(cpu: &Cpu, job: &ScanJob<'_>, out: Memory<'_>) -> Result<usize> {
    let (plan, level) = (&job.plan, cpu.level()?);
    let cost = ENTRY_COST << (u8::from(plan.window.is_some()) + u8::from(job.rule.terms() == Terms::Moments));
    let threads = Threads::helping_caller(cpu, cost * plan.count() * plan.along.len)?;
    let (sweeps, cut) = (sweeps_for(level, &job.rule, plan.min_count()), Cut::new(plan, &threads));
    let mover = Mover { job, level, lane: sweeps.lane(), out };
    let settler = Settler::new(job, cpu, &threads, cut.segment)?;
    let mut course = Course {
        mover,
        sweeps: &*sweeps,
        cut: &cut,
        threads: &threads,
        settler: &settler,
        totals: Vec::new(),
    };

    // Totals spare a long window's first block from being read whole by every lane.
    if plan.window.map_or(plan.along.len, |window| window.width() / 3) > cut.segment {
        let totals = vec![OnceLock::new(); cut.tasks()];
        in_shares(&threads, cut.tasks(), 1, &|mut tasks| {
            let mut walker = Walker::new(&course);
            tasks.try_for_each(|task| walker.total(task).map(|total| _ = totals[task].set(total))).map(|()| 0)
        })?;
        course.totals = totals.into_iter().filter_map(OnceLock::into_inner).collect();
    }
    in_shares(&threads, cut.tasks(), 1, &|mut tasks| {
        let mut walker = Walker::new(&course);
        tasks.try_for_each(|task| walker.walk(task)).map(|()| walker.recomputed)
    })
}
