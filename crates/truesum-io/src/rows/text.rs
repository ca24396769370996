//! CSV and its relatives, a block to a thread.

use std::io::Read;

use super::parser::{Parser, Seen};
use super::{Chosen, Selection, Sink, share_out};
use crate::table::text::{Request, Text};
use crate::table::totals::doubt_of_last_row;
use crate::{Cause, Totals, reject};

pub fn read<S: Sink>(
    bytes: impl Read + Send,
    selection: &Selection,
    threads: usize,
    sink: impl Fn(&Chosen) -> S,
) -> Result<(Chosen, Vec<S>), Cause> {
    let &Selection { stated, totals, ref missing, .. } = selection;
    let names = selection.columns.iter().chain(&selection.keys).chain(&selection.weights);
    let names = names.map(String::as_str).filter(|name| selection.constant(name).is_none()).collect();
    let Text { layout, findings, sample, rest, judged: (rows, is_all) } =
        Text::open(bytes, &Request { stated, names, missing, totals, ..Request::default() })?;
    // The stump of any file could pass for a header.
    if rows == 0 && selection.columns.is_empty() {
        reject!("it is truncated, or a table with no rows; for such a table, name its columns with --column");
    }
    // A column with any number is taken, so that a mistyped cell is an error and does not drop the rest.
    let has_numbers = |at: usize| layout.columns[at].has_number || !layout.columns[at].has_value;
    let is_void = |at: usize| is_all && !layout.columns[at].has_value;
    let mut chosen = selection.find(&layout.headings, has_numbers, is_void).map_err(|cause| {
        let header = findings.header.map_or("no header".into(), |line| format!("its header on line {line}"));
        Cause::Contents(format!(
            "{cause}. It was read with the separator {} and {header}; see --separator and --header",
            layout.separator
        ))
    })?;
    chosen.findings = crate::Findings { left_out: chosen.findings.left_out, ..findings };
    let parser = Parser::new(selection, layout, &mut chosen);

    let read = Vec::from_iter(chosen.values().filter(|column| column.constant.is_none()));
    let mut parts = Vec::from_iter((0..threads).map(|_| (sink(&chosen), Seen::new(read.len()))));
    share_out(sample.into_iter().map(Ok).chain(rest), &mut parts, |block, (sink, seen)| {
        parser.read(&block, sink, seen)
    })?;
    let (sinks, seen): (_, Vec<_>) = parts.into_iter().unzip();
    if let Some((_, last)) = seen.iter().filter_map(|seen| seen.last.as_ref()).max_by_key(|(line, _)| *line)
        && totals != Some(Totals::Keep)
    {
        let columns = read
            .iter()
            .enumerate()
            .map(|(at, column)| (&column.name[..], seen.iter().map(|seen| seen.sums[at]).sum(), last[at]));
        let doubt = doubt_of_last_row(seen.iter().map(|seen| seen.rows).sum(), columns);
        chosen.findings.doubts.extend(doubt);
    }
    seen.iter().for_each(|seen| chosen.findings.lines.merge(&seen.lines));
    Ok((chosen, sinks))
}
