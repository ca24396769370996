//! Reads the files of a table, several at a time if they are many.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail};
use serde_json::Value;
use truesum::{Cpu, DType, Progress};
use truesum_frames::{Kind, Summary, Worker};
use truesum_io::{Chosen, Column, Folder, Input, Selection, columns_in_path};
use truesum_simd::Threads;

use super::collector::Collector;
use super::digest::{Digest, Summaries};
use super::heading::Heading;
use super::question::Question;
use crate::paths::in_file;
use crate::present::{Bar, warn};
use crate::tables::{as_json, note};
use crate::units::Units;

pub struct Part {
    path: PathBuf,
    /// Which of the names on the command line it came from.
    argument: usize,
}

/// Each file, and in the place of each folder its parts.
pub fn parts_of(arguments: &[PathBuf]) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for (argument, path) in arguments.iter().enumerate() {
        let folder = (path != "-" && path.is_dir()).then(|| Folder::open(path)).transpose()?;
        if let Some(Folder { others, .. }) = &folder
            && let Some(first) = others.first()
        {
            let more =
                Some(others.len() - 1).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
            note(format_args!(
                "left out {}{}, as neither Parquet nor CSV with rows",
                first.display(),
                more.unwrap_or_default()
            ));
        }
        parts.extend(
            folder
                .map_or(vec![path.clone()], |folder| folder.parts)
                .into_iter()
                .map(|path| Part { path, argument }),
        );
    }
    Ok(parts)
}

/// What one file turned out to have.
struct Read {
    /// As messages call it.
    path: PathBuf,
    chosen: Chosen,
    /// From each thread, its number of rows and what they held.
    shares: Vec<(u64, Vec<Heading>)>,
}

/// Types that are one in all but their storage.
fn alike(kind: Kind) -> Kind {
    match kind {
        Kind::Number(DType::U32) => Kind::Number(DType::I64),
        Kind::Number(DType::F16) => Kind::Number(DType::F32),
        _ => kind,
    }
}

fn names_of(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

struct Reader<'a> {
    question: &'a Question,
    asked: &'a Selection,
    /// With the columns by the names that the first file has for them, or nothing if that could not be read.
    found: OnceLock<Option<Selection>>,
    summaries: Mutex<Summaries>,
}

impl Reader<'_> {
    fn worker(&self, chosen: &Chosen) -> truesum::Result<Worker> {
        self.found.get_or_init(|| {
            let mut found = self.asked.clone();
            (found.keys, found.columns) = (names_of(&chosen.keys), names_of(&chosen.columns));
            found.weights = chosen.weights.as_ref().map(|weights| weights.name.clone());
            found.reports_others = self.asked.columns.is_empty();
            Some(found)
        });
        let kinds = Vec::from_iter(chosen.keys.iter().map(|key| key.kind.map_or(Kind::Text, alike)));
        let mut summaries = self.summaries.lock().unwrap_or_else(PoisonError::into_inner);
        let at = summaries.iter().position(|(own, _)| *own == kinds).unwrap_or(summaries.len());
        if at == summaries.len() {
            summaries.push((kinds, Summary::new(self.question.of_columns(chosen.columns.len()))?));
        }
        summaries[at].1.expect_rows(chosen.rows.unwrap_or(0))?;
        Ok(Worker::new(&summaries[at].1))
    }

    fn read(
        &self,
        input: Input,
        selection: &Selection,
        threads: usize,
        progress: &mut (dyn Progress + Send),
    ) -> Result<Read> {
        let (path, mut selection) = (input.path().to_owned(), selection.clone());
        if !input.is_table() {
            bail!("{} is not a table, as the first file is", path.display());
        }
        selection.constants = columns_in_path(&path);
        let collector =
            |chosen: &Chosen| Collector::new(self.worker(chosen), chosen, &selection, self.question.skip_nan);
        let (chosen, collectors) = input.into_rows(&selection, threads, progress, collector)?;
        let shares = collectors
            .into_iter()
            .map(Collector::finish)
            .collect::<Result<_, _>>()
            .map_err(in_file(&path))?;
        Ok(Read { path, chosen, shares })
    }

    /// The files in their order, at least as far as the first that fails. The first may be open already.
    fn read_all(&self, parts: &[Part], first: Option<Input>, threads: usize) -> Result<Vec<Result<Read>>> {
        // A file may be one row group, or in gzip, and so be work for one thread. Each takes whole files if that is even enough.
        let size =
            |part: &Part| part.path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
        let sizes = parts.iter().map(size).collect::<Option<Vec<_>>>().unwrap_or_default();
        let (largest, total) = (sizes.iter().max().map_or(1, |&size| size.max(1)), sizes.iter().sum::<u64>());
        let lanes = ((2 * total / largest).div_ceil(2) as usize).clamp(1, threads);
        let (next, first, bar) = (AtomicUsize::new(0), Mutex::new(first), Mutex::new(Bar::new("files")));
        let read = |at: usize| {
            let selection = if at == 0 { self.asked } else { self.found.wait().as_ref()? };
            let open = first.lock().unwrap_or_else(PoisonError::into_inner).take_if(|_| at == 0);
            let input = open.map_or_else(|| Input::open(&parts[at].path), Ok).map_err(Into::into);
            let read = input.and_then(|input| match lanes {
                1 => self.read(input, selection, threads, &mut Bar::new("MiB")),
                _ => {
                    let _ = bar.lock().map(|mut bar| bar.reached(at as u64, parts.len() as u64));
                    self.read(input, selection, threads.div_ceil(lanes), &mut ())
                }
            });
            self.found.get_or_init(|| None);
            next.fetch_max(if read.is_err() { parts.len() } else { 0 }, Relaxed);
            Some((at, read))
        };
        let lane = |_| {
            Vec::from_iter(
                std::iter::from_fn(|| Some(next.fetch_add(1, Relaxed)).filter(|&at| at < parts.len()))
                    .map_while(read),
            )
        };
        let work = if lanes > 1 { usize::MAX } else { 0 };
        let mut all =
            Vec::from_iter(Threads::for_work(&Cpu::new(), work)?.map(0..lanes, lane).into_iter().flatten());
        all.sort_unstable_by_key(|(at, _)| *at);
        Ok(all.into_iter().map(|(_, read)| read).collect())
    }
}

/// The kind of each column that is read of a folder, and the first part that had it.
#[derive(Default)]
struct Schema(Vec<Option<(Kind, PathBuf)>>);

impl Schema {
    fn check(&mut self, path: &Path, chosen: &Chosen) -> Result<()> {
        for (at, column) in chosen.keys.iter().chain(chosen.values()).enumerate() {
            self.0.resize(self.0.len().max(at + 1), None);
            let Some(kind) = column.kind.map(alike).filter(|&kind| kind != Kind::Null) else { continue };
            let (usual, first) = self.0[at].get_or_insert_with(|| (kind, path.into()));
            if *usual != kind {
                let (name, first) = (&column.name, first.display());
                bail!(
                    "its column {name:?} holds {kind}, and in {first} {usual}; if that is meant, give the parts as files"
                );
            }
        }
        Ok(())
    }
}

/// Returns also how each file was read.
pub fn digest_of(
    parts: &[Part],
    first: Option<Input>,
    question: Question,
    asked: &Selection,
) -> Result<(Digest, Vec<Value>)> {
    let reader = Reader { question: &question, asked, found: OnceLock::new(), summaries: Mutex::default() };
    let all = reader.read_all(parts, first, Cpu::new().threads_in_use()?)?;
    let summaries = reader.summaries.into_inner().unwrap_or_else(PoisonError::into_inner);
    let are_texts = vec![false; question.by.len()];
    let (mut digest, mut files) =
        (Digest { question, rows: 0, headings: Vec::new(), summaries, are_texts }, Vec::new());
    let (mut schema, mut noted, mut units) = (Schema::default(), Vec::new(), Units::default());
    for (at, read) in all.into_iter().enumerate() {
        let Read { path, chosen, shares } = read?;
        if at == 0 {
            digest.question.by = names_of(&chosen.keys);
        } else if parts[at].argument != parts[at - 1].argument {
            (schema, noted) = Default::default();
        }
        // What is so of one part of a folder is usually so of the next, and is said once.
        let notes = chosen.findings.notes();
        notes
            .iter()
            .filter(|words| !noted.contains(*words))
            .for_each(|words| note(format_args!("{}: {words}", path.display())));
        chosen.findings.warnings().iter().for_each(|words| warn(format_args!("{}: {words}", path.display())));
        noted = notes;
        units.compare_table(&path, &chosen);
        files.push(as_json(&path, &chosen.findings));
        digest
            .are_texts
            .iter_mut()
            .zip(&chosen.keys)
            .for_each(|(is_text, key)| *is_text |= key.kind.is_some_and(Kind::is_bytes));
        schema.check(&path, &chosen).map_err(in_file(&path))?;
        shares
            .into_iter()
            .try_for_each(|(rows, headings)| digest.join(rows, headings))
            .map_err(in_file(&path))?;
    }
    Ok((digest, files))
}
