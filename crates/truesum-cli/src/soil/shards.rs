//! Reads the files of a sweep or of its shards, in any order.

use std::path::PathBuf;

use anyhow::{Result, bail};
use truesum_io::{Stated, Table};
use truesum_soil::{Outcome, Parameter, Parameters};

use super::baseline::Baseline;
use super::rows::FORMAT;
use super::summaries::Summaries;
use crate::paths::in_file;
use crate::present;
use crate::tables::report;

const FIRST: [&str; 5] = ["format", "world", "setting", "replicate", "paired"];
const PAIRED: usize = 4;
const PARAMETERS: usize = FIRST.len() + Outcome::MEASURES.len();
const LEN: usize = PARAMETERS + Parameter::ALL.len();
/// The columns that format 1 lacks, and which are zero there.
const SINCE_2: [usize; 2] = [PAIRED, PARAMETERS + Parameter::Depth as usize];

pub fn read(paths: &[PathBuf], baseline: Option<Baseline>) -> Result<Summaries> {
    let parameters = Parameter::ALL.iter().map(|parameter| parameter.name());
    let mut names = FIRST.into_iter().chain(Outcome::MEASURES).chain(parameters);
    let (names, mut rows, mut shared) =
        ([(); LEN].map(|()| names.next().unwrap_or_default()), Vec::new(), None);
    let mut old_names = names;
    SINCE_2.iter().for_each(|&at| old_names[at] = names[0]);
    for path in paths {
        let wanted = Vec::from_iter((0..LEN).filter(|at| !SINCE_2.contains(at)).map(|at| names[at]));
        let table = Table::read(path, &wanted, Stated::default()).map_err(in_file(path))?;
        for (line, cells) in table.cells(["worlds", "seed", "max_steps", "layout"]).map_err(in_file(path))? {
            if *shared.get_or_insert_with(|| cells.clone()) != cells {
                bail!(
                    "{}: line {line}: its worlds, seed, max_steps or layout is not that of the first row",
                    path.display()
                );
            }
        }
        let is_old = !SINCE_2.iter().any(|&at| table.has(names[at]));
        let (found, mut findings) =
            table.numbers(if is_old { old_names } else { names }).map_err(in_file(path))?;
        findings.left_out.clear();
        report(path, &findings);
        for (line, mut cells) in found {
            let place = || format!("{}: line {line}", path.display());
            if !(1..=FORMAT).any(|known| cells[0] == f64::from(known)) {
                bail!(
                    "{}: its format is {}, and this truesum reads formats 1 to {FORMAT}",
                    place(),
                    cells[0]
                );
            } else if is_old && cells[0] != 1.0 {
                bail!("{}: its format is {}, which needs the columns paired and depth", place(), cells[0]);
            }
            SINCE_2.iter().filter(|_| is_old).for_each(|&at| cells[at] = 0.0);
            rows.push((path, line, cells));
        }
    }
    if rows.is_empty() {
        bail!("there are no worlds to summarise: the files have only a header");
    }
    rows.sort_by(|a, b| a.2[1].total_cmp(&b.2[1]));
    let mut summaries =
        Summaries::new(baseline, rows.first().is_some_and(|(.., cells)| cells[PAIRED] != 0.0));
    for (at, (path, line, cells)) in rows.iter().enumerate() {
        let [_, world, setting, replicate, paired, co2, biomass, steps, dormant, values @ ..] = cells;
        let (place, before) =
            (|| format!("{}: line {line}", path.display()), at.checked_sub(1).map(|at| &rows[at].2));
        if before.is_some_and(|before| before[1] == *world) {
            bail!("{}: world {world} is there twice", place());
        } else if before.is_some_and(|before| {
            let is_unlike = before[PARAMETERS..] != *values || before[3] >= *replicate;
            before[PAIRED] != *paired || before[2] > *setting || (before[2] == *setting && is_unlike)
        }) {
            bail!("{}: it is not of the same sweep as the world before it", place());
        }
        let mut parameters = Parameters::default();
        Parameter::ALL.iter().zip(values).for_each(|(&parameter, &value)| parameters[parameter] = value);
        summaries.add(
            *setting as u64,
            *replicate as u64,
            || parameters,
            [*co2, *biomass, *steps, *dormant],
        )?;
    }
    let worlds = shared.and_then(|[worlds, ..]| worlds.parse().ok()).unwrap_or(0.0);
    let numbers = rows.iter().map(|(.., cells)| cells[1]).chain([worlds]);
    if let Some((first, next)) = (0u64..).zip(numbers).find(|&(world, number)| number > world as f64) {
        present::warn(format_args!(
            "{} worlds are missing, among them {first} to {}; is a shard absent or unfinished?",
            worlds - rows.len() as f64,
            next - 1.0
        ));
    }
    Ok(summaries)
}
