//! Takes the steps, and stops for each output.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;
use truesum::Progress;
use truesum_md::{Simulation, Units};

use super::options::Options;
use super::outputs::{Outputs, write_last};
use super::plan::Plan;
use super::plots::plotted;
use super::setup::Start;
use super::table::{Columns, Table};
use crate::present::{Bar, say};
use crate::signals::{self, Interrupted};
use crate::stdout::is_unread;

const SAVE_INTERVAL: Duration = Duration::from_secs(300);

struct Runner<'a> {
    options: &'a Options,
    simulation: Simulation,
    plan: Plan,
    columns: Columns,
    outputs: Outputs<'a>,
    table: Table<'a>,
    bar: Bar,
}

impl Runner<'_> {
    /// Writes what is due at this step. What a checkpoint has already counted is not `is_new`.
    fn record(&mut self, is_new: bool) -> Result<()> {
        let Runner { simulation, plan, columns, outputs, .. } = self;
        let step = simulation.step();
        if step.is_multiple_of(plan.trajectory_every) {
            outputs.add_frame(simulation)?;
        }
        let is_due = step.is_multiple_of(plan.thermo_every) || step == plan.end;
        if !is_due && is_new {
            return Ok(());
        }
        let row = columns.measure(simulation)?;
        if is_due {
            outputs.add_row(step, &row)?;
        }
        if is_new {
            plan.plot(plotted(columns).map(|name| columns.value(&row, name)));
        }
        if is_new && step.is_multiple_of(plan.thermo_every) {
            plan.histogram.iter_mut().try_for_each(|histogram| histogram.sample(simulation))?;
        }
        Ok(self.bar.aside(|| self.table.print(columns, &row))?)
    }

    fn take_steps(&mut self, is_resumed: bool) -> Result<()> {
        signals::defer();
        let (first, mut saved_at) = (self.simulation.step(), Instant::now());
        let Options { checkpoint, checkpoint_every, trajectory, .. } = self.options;
        let save_every = checkpoint_every.map(|every| every.0);
        let intervals = [
            Some(self.plan.thermo_every),
            trajectory.as_ref().map(|_| self.plan.trajectory_every),
            save_every,
        ];
        self.record(!is_resumed)?;
        // A run that writes files goes on when nobody reads its table.
        let has_files = !self.options.outputs().is_empty();
        while self.simulation.step() < self.plan.end && (has_files || !is_unread()) {
            let (step, whole) = (self.simulation.step(), self.plan.end - first);
            let next = intervals
                .iter()
                .flatten()
                .map(|&every| (step + 1).next_multiple_of(every))
                .fold(self.plan.end, u64::min);
            let is_overdue = || checkpoint.is_some() && saved_at.elapsed() > SAVE_INTERVAL;
            let outcome = self.simulation.run(next - step, &mut |done, _| {
                self.bar.reached(step - first + done, whole)?;
                if signals::were_received() || is_overdue() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            outcome.or_else(|error| {
                if matches!(error, truesum::Error::Interrupted) { Ok(()) } else { Err(error) }
            })?;
            self.record(true)?;
            let step = self.simulation.step();
            if step < self.plan.end && signals::were_received() {
                let saved = checkpoint.as_ref().map(|_| "; to go on, repeat the command with --resume");
                return Err(
                    Interrupted(format!("interrupted at step {step}{}", saved.unwrap_or_default())).into()
                );
            } else if step < self.plan.end
                && (is_overdue() || save_every.is_some_and(|every| step.is_multiple_of(every)))
            {
                self.outputs.save(&self.simulation, &mut self.plan)?;
                saved_at = Instant::now();
            }
        }
        Ok(())
    }
}

pub fn run<'a>(options: &'a Options, start: Start, table: Table<'a>) -> Result<()> {
    let columns = Columns::of(&start.simulation, &start.plan);
    let outputs = Outputs::open(options, &start, &columns)?;
    let (Start { simulation, plan, is_resumed }, started) = (start, Instant::now());
    let steps = plan.end - simulation.step();
    let mut runner = Runner { options, simulation, plan, columns, outputs, table, bar: Bar::new("steps") };
    let outcome = runner.take_steps(is_resumed);
    let Runner { simulation, mut plan, columns, outputs, mut table, bar, .. } = runner;
    drop(bar);

    // After any other error, this step's outputs may be missing, so the last checkpoint stays.
    let is_whole = outcome.as_ref().err().is_none_or(|error| error.is::<Interrupted>());
    let saved = if is_whole { outputs.save(&simulation, &mut plan) } else { Ok(()) };
    let (summarised, closed) = (outputs.summarise(&mut plan, &columns, &simulation), table.close());
    saved.and(outcome).and(summarised)?;
    options.last.iter().try_for_each(|path| write_last(path, &simulation))?;
    closed?;
    if simulation.step() < plan.end {
        return Ok(());
    }

    let (atoms, seconds) = (simulation.atom_count(), started.elapsed().as_secs_f64());
    let (device, rate) = (simulation.device(), atoms as f64 * steps as f64 / seconds / 1e6);
    let units = Some(simulation.units())
        .filter(|&units| units != Units::Lj)
        .map(|units| format!(" in {units} units"));
    let units = units.unwrap_or_default();
    say(format_args!(
        "{steps} step{} of {atoms} atoms{units} on {device} in {seconds:.1} s: {rate:.1} million atom-steps a second",
        if steps == 1 { "" } else { "s" }
    ));
    Ok(())
}
